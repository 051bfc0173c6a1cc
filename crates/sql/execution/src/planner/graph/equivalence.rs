//! Finds the nodes that give the same rows, so that an exchange of theirs runs only once.
//!
//! Two nodes are equivalent if their inputs are, and if their operators are equal once each column
//! is named by its position among the inputs' columns. Two runtime filters are equal if their keys come
//! from equivalent nodes.

use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr, ExprKind};
use firesteel_plan::{Operator, Side};
use foldhash::HashMap;

use super::{NodeId, NodeKind, QueryNode};
use crate::operators::positions_of;

#[derive(Clone, Default)]
pub(super) struct EquivalenceClasses {
    classes: HashMap<Rc<CanonicalNode>, NodeId>,
    /// The id of the first runtime filter from each source.
    filters: HashMap<FilterSource, u64>,
    /// For each runtime filter, the id of the first that has the same source.
    first_equal_filters: HashMap<u64, u64>,
}

/// Where a runtime filter's keys come from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FilterSource {
    class: NodeId,
    column: usize,
    matches_nulls: bool,
}

#[derive(PartialEq, Hash)]
struct CanonicalNode {
    operator: CanonicalOperator,
    input_classes: Vec<NodeId>,
    /// The columns that it gives, and any others that its kind names outside an operator.
    columns: Vec<ColumnId>,
}

impl Eq for CanonicalNode {}

#[derive(PartialEq, Hash)]
enum CanonicalOperator {
    Logical(Operator),
    /// Its operator has the residual condition. The flag says whether null keys match.
    Join(Operator, bool),
    /// Rows that are known by their address, with the positions of the columns that are read.
    Stored(usize, Vec<usize>),
    Shared,
}

impl EquivalenceClasses {
    /// The first node that is equivalent to `node`, whose own id is its class so far.
    pub(super) fn classify(&mut self, node: &QueryNode, earlier: &[Rc<QueryNode>]) -> NodeId {
        match canonical(node, earlier, &self.first_equal_filters) {
            Some(canonical) => *self.classes.entry(Rc::new(canonical)).or_insert(node.class),
            None => node.class,
        }
    }

    /// Notes that the runtime filter `id` will hold the values that `key` has in `source`.
    pub(super) fn note_filter(
        &mut self,
        id: u64,
        source: &QueryNode,
        key: &Attribute,
        matches_nulls: bool,
    ) {
        let column = positions_of([key], &source.columns)[0];
        let source = FilterSource { class: source.class, column, matches_nulls };
        self.first_equal_filters.insert(id, *self.filters.entry(source).or_insert(id));
    }
}

/// `None` for a node that is like no other.
fn canonical(
    node: &QueryNode,
    earlier: &[Rc<QueryNode>],
    first_equal_filters: &HashMap<u64, u64>,
) -> Option<CanonicalNode> {
    let inputs = node.inputs.iter().map(|input| &earlier[input.0]);
    let mut positions = HashMap::default();
    for (position, column) in (0..).zip(inputs.clone().flat_map(|input| &input.columns)) {
        positions.insert(column.id, position);
    }
    // The columns that the node makes are numbered after those, as they are met.
    let mut next_position = inputs.clone().map(|input| input.columns.len() as ColumnId).sum();
    let mut position_of = |column: &Attribute| {
        *positions.entry(column.id).or_insert_with(|| {
            next_position += 1;
            next_position
        })
    };
    let mut renamed = |mut op: Operator| {
        op.rename(&mut |column| column.id = position_of(column));
        for expr in op.exprs_mut() {
            if let ExprKind::RuntimeFilter(id) = &mut expr.kind {
                *id = first_equal_filters[id];
            }
        }
        op
    };

    let mut named_columns: Vec<&Attribute> = Vec::new();
    let operator = match &node.kind {
        NodeKind::Logical(op) if op.is_nondeterministic() || matches!(op, Operator::Observe(_)) => {
            return None;
        }
        NodeKind::Logical(Operator::Stored { data, columns }) => {
            let positions = columns.iter().map(|column| column.position).collect();
            CanonicalOperator::Stored(Arc::as_ptr(data).addr(), positions)
        }
        NodeKind::Logical(op) => CanonicalOperator::Logical(renamed(op.clone())),
        NodeKind::Join(join) => {
            let spec = &join.spec;
            named_columns.extend(spec.keys[Side::Left].iter().chain(&spec.keys[Side::Right]));
            let conditions: Vec<Expr> = spec.residual.iter().cloned().collect();
            let op = Operator::Join { kind: spec.kind, conditions, mark: spec.mark.clone() };
            CanonicalOperator::Join(renamed(op), spec.matches_nulls)
        }
        NodeKind::Shared { sources } if sources.len() == 1 => {
            named_columns.extend(&sources[0]);
            CanonicalOperator::Shared
        }
        NodeKind::Cached { cache, sources, .. } => {
            let positions = positions_of(sources, &cache.columns);
            CanonicalOperator::Stored(Arc::as_ptr(cache).addr(), positions)
        }
        _ => return None,
    };
    Some(CanonicalNode {
        operator,
        input_classes: inputs.map(|input| input.class).collect(),
        columns: named_columns.into_iter().chain(&node.columns).map(position_of).collect(),
    })
}
