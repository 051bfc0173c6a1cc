//! Finds the nodes that give the same rows, so that an exchange of theirs runs only once.
//!
//! Two nodes are equivalent if their inputs are, and if their operators are equal once each column
//! is named by its position among the inputs' columns.

use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr};
use firesteel_plan::{Operator, Side};
use foldhash::HashMap;

use super::{NodeId, NodeKind, QueryNode};

#[derive(Clone, Default)]
pub(super) struct EquivalenceClasses(HashMap<Rc<CanonicalNode>, NodeId>);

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
        match canonical(node, earlier) {
            Some(canonical) => *self.0.entry(Rc::new(canonical)).or_insert(node.class),
            None => node.class,
        }
    }
}

/// `None` for a node that is like no other.
fn canonical(node: &QueryNode, earlier: &[Rc<QueryNode>]) -> Option<CanonicalNode> {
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
            let positions = crate::operators::positions_of(sources, &cache.columns);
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
