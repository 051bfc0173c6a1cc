//! The optimized plan in the form that the physical planner works from.
//!
//! The planner goes over a query again each time a stage ends. What cannot change meanwhile is
//! therefore worked out once, here: each node's columns and estimated size, each join's keys, and
//! which nodes compute the same rows.

mod equivalence;
mod joins;

use std::ops::Index;
use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId};
use firesteel_optimizer::{Estimate, Estimator, row_bytes};
use firesteel_plan::{
    Cache, CachedRows, ColumnSet, Operator, Plan, SharedPlan, SortKey, Stored, ids,
};
use firesteel_types::{Origin, Result, with_stack};
use foldhash::HashMap;

use self::equivalence::EquivalenceClasses;
pub(super) use self::joins::{JoinNode, Placeholder};
use crate::QueryContext;
use crate::operators::limit::Limit;

/// Up to this many rows, a sort under a limit keeps its best rows instead of sorting them all.
pub(super) const MAX_TOP_ROWS: usize = 100_000;
/// Pushing a placeholder down goes over a join's whole input. This many operators are gone over for
/// one query, so that thousands of joins are still planned in linear time.
const PUSH_DOWN_BUDGET: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(usize);

pub(super) struct QueryNode {
    pub(super) kind: NodeKind,
    pub(super) inputs: Vec<NodeId>,
    /// Exactly the columns that its physical plan gives, in order.
    pub(super) columns: Vec<Attribute>,
    pub(super) estimated_rows: f64,
    pub(super) origin: Origin,
    /// The first node that gives the same rows. It may call the columns by other names.
    pub(super) class: NodeId,
}

#[derive(Clone)]
pub(super) enum NodeKind {
    /// An operator that needs no more than what the logical plan says of it.
    Logical(Operator),
    Join(JoinNode),
    /// Gives its first input, in which placeholders stand for the one row of its second.
    WithSubquery,
    /// A sort of the whole input, under a limit.
    TopRows {
        keys: Vec<SortKey>,
        limit: Limit,
    },
    /// Gives these columns of each input in turn. The inputs run once, whoever else reads them.
    Shared {
        sources: Vec<Vec<Attribute>>,
    },
    /// Gives these columns of a cache. If the cache has no rows yet, its query is the input.
    Cached {
        cache: Arc<Cache>,
        rows: Option<CachedRows>,
        sources: Vec<Attribute>,
    },
    Recursive(Rc<RecursiveNode>),
}

/// A recursive union. Its levels are added to the graph as it runs.
pub(super) struct RecursiveNode {
    pub(super) output: Vec<Attribute>,
    pub(super) anchor: Plan,
    pub(super) anchor_columns: Vec<Attribute>,
    pub(super) step: Plan,
    pub(super) step_columns: Vec<Attribute>,
    pub(super) is_distinct: bool,
    /// It may stop once it has this many rows, so that a limit ends an endless recursion.
    pub(super) enough_rows: Option<usize>,
}

/// A node, and the columns of it that a reader takes.
pub(super) type Selection = (NodeId, Vec<Attribute>);

#[derive(Clone)]
pub(super) struct QueryGraph<'a> {
    context: &'a dyn QueryContext,
    nodes: Vec<Rc<QueryNode>>,
    classes: EquivalenceClasses,
    /// The node of each shared plan. The plan is held so that nothing else can take its address.
    shared_plans: HashMap<*const SharedPlan, (Arc<SharedPlan>, NodeId)>,
    caches: HashMap<*const Cache, CacheUse>,
    /// What each working table stands for in the plan that is being added, by its recursion's id.
    pub(super) working_tables: HashMap<ColumnId, Vec<Selection>>,
    /// What each placeholder in an expression stands for, by its id.
    pub(super) placeholders: HashMap<u64, Placeholder>,
    push_down_budget: usize,
}

#[derive(Clone, Copy)]
struct CacheUse {
    query: Option<NodeId>,
    readers: usize,
}

/// A plan on its way into the graph, with the estimated rows of each of its operators.
struct Estimated {
    plan: Plan,
    rows: RowEstimates,
}

struct RowEstimates {
    own: f64,
    /// Those of the largest table that it reads, before any filter.
    largest_table: f64,
    inputs: Vec<RowEstimates>,
}

impl RowEstimates {
    fn of(estimate: &Estimate) -> Self {
        let inputs = with_stack(|| estimate.inputs.iter().map(Self::of).collect());
        Self { own: estimate.rows, largest_table: estimate.table_rows, inputs }
    }
}

impl Estimated {
    fn new(plan: Plan) -> Self {
        Self { rows: RowEstimates::of(&Estimator::default().estimate(&plan)), plan }
    }

    /// The top operator, and its inputs.
    fn split(self) -> (Operator, Vec<Self>) {
        let inputs = self.plan.inputs.into_iter().zip(self.rows.inputs);
        (self.plan.op, inputs.map(|(plan, rows)| Self { plan, rows }).collect())
    }

    fn into_input(self) -> Self {
        self.split().1.remove(0)
    }

    /// Puts `op` on top, which gives `rows` rows.
    fn then(self, op: Operator, rows: f64, origin: &Origin) -> Self {
        let plan = Plan::new(op, vec![self.plan]).with_origin(origin);
        let largest_table = self.rows.largest_table;
        Self { plan, rows: RowEstimates { own: rows, largest_table, inputs: vec![self.rows] } }
    }
}

impl QueryNode {
    pub(super) fn estimated_bytes(&self) -> f64 {
        self.estimated_rows * row_bytes(&self.columns)
    }
}

impl Index<NodeId> for QueryGraph<'_> {
    type Output = Rc<QueryNode>;

    fn index(&self, id: NodeId) -> &Rc<QueryNode> {
        &self.nodes[id.0]
    }
}

impl<'a> QueryGraph<'a> {
    pub(super) fn new(context: &'a dyn QueryContext) -> Self {
        Self {
            context,
            nodes: Vec::new(),
            classes: EquivalenceClasses::default(),
            shared_plans: HashMap::default(),
            caches: HashMap::default(),
            working_tables: HashMap::default(),
            placeholders: HashMap::default(),
            push_down_budget: PUSH_DOWN_BUDGET,
        }
    }

    /// Adds an optimized plan. Its node has `columns`, though perhaps in another order.
    pub(super) fn add_query(
        &mut self,
        plan: Plan,
        columns: &[Attribute],
        origin: &Origin,
    ) -> Result<NodeId> {
        self.add(Estimated::new(plan), ids(columns), origin)
    }

    /// How many nodes of the graph read `cache`.
    pub(super) fn readers_of(&self, cache: &Arc<Cache>) -> usize {
        self.caches[&Arc::as_ptr(cache)].readers
    }

    /// An operator that does not know where it was written takes the `origin` of the one above it.
    fn add(&mut self, plan: Estimated, wanted: ColumnSet, origin: &Origin) -> Result<NodeId> {
        let origin = plan.plan.origin.or(origin);
        with_stack(|| self.add_top(plan, wanted, origin))
    }

    fn add_top(
        &mut self,
        mut plan: Estimated,
        wanted: ColumnSet,
        origin: Origin,
    ) -> Result<NodeId> {
        match plan.plan.op {
            _ if plan.plan.is_idle(&wanted) => return self.add(plan.into_input(), wanted, &origin),
            Operator::BroadcastHint => return self.add(plan.into_input(), wanted, &origin),
            Operator::Join { .. } => return self.add_join(plan, wanted, origin),
            Operator::Limit { skip, count } => {
                return self.add_limit(plan, Limit { offset: skip, count }, wanted, origin);
            }
            Operator::Recursive { .. } => {
                return Ok(self.add_recursion(plan, None, &wanted, origin));
            }
            _ => {}
        }
        let needed = plan.plan.narrow(wanted.clone());
        let rows = plan.rows.own;
        let (op, input_plans) = plan.split();
        let mut inputs = Vec::new();
        for (input, needed) in input_plans.into_iter().zip(needed) {
            inputs.push(self.add(input, needed, &origin)?);
        }

        let passed_on = match &op {
            Operator::Aggregate { keys, .. } => keys.clone(),
            _ if op.passes_columns_on() => self.columns_of(&inputs),
            _ => Vec::new(),
        };
        let columns = wanted_once(passed_on.iter().chain(op.defined()), &wanted);
        let kind = self.kind_of(op, &columns, &mut inputs, &origin)?;
        Ok(self.push(kind, inputs, columns, rows, origin))
    }

    /// A leaf that reads another plan gets that plan's node for an input.
    fn kind_of(
        &mut self,
        op: Operator,
        columns: &[Attribute],
        inputs: &mut Vec<NodeId>,
        origin: &Origin,
    ) -> Result<NodeKind> {
        Ok(match &op {
            Operator::Shared { plan, columns } => {
                inputs.push(self.add_shared(plan, origin)?);
                NodeKind::Shared {
                    sources: vec![columns.iter().map(|column| column.source.clone()).collect()],
                }
            }
            Operator::WorkingTable { recursion, columns: all } => {
                let positions = crate::operators::positions_of(columns, all);
                let mut sources = Vec::new();
                for (level, level_columns) in &self.working_tables[&recursion.id] {
                    inputs.push(*level);
                    sources.push(positions.iter().map(|at| level_columns[*at].clone()).collect());
                }
                NodeKind::Shared { sources }
            }
            Operator::Stored { data, columns } => match &**data {
                Stored::Cached(cache) => {
                    let rows = cache.rows.lock().clone();
                    inputs.extend(self.add_cache_reader(cache, rows.is_none(), origin)?);
                    let sources =
                        columns.iter().map(|column| cache.columns[column.position].clone());
                    NodeKind::Cached { cache: cache.clone(), rows, sources: sources.collect() }
                }
                _ => NodeKind::Logical(op),
            },
            _ => NodeKind::Logical(op),
        })
    }

    fn add_shared(&mut self, shared: &Arc<SharedPlan>, origin: &Origin) -> Result<NodeId> {
        if let Some((_, node)) = self.shared_plans.get(&Arc::as_ptr(shared)) {
            return Ok(*node);
        }
        let node = self.add_query(shared.plan().clone(), shared.columns(), origin)?;
        self.shared_plans.insert(Arc::as_ptr(shared), (shared.clone(), node));
        Ok(node)
    }

    /// Gives the node of the cache's query, if that has to be planned.
    fn add_cache_reader(
        &mut self,
        cache: &Arc<Cache>,
        is_empty: bool,
        origin: &Origin,
    ) -> Result<Option<NodeId>> {
        let known = self.caches.get(&Arc::as_ptr(cache));
        let mut usage = known.copied().unwrap_or(CacheUse { query: None, readers: 0 });
        if is_empty && usage.query.is_none() {
            let plan = self.context.optimize(cache.plan.clone(), &cache.columns, Some(cache))?;
            usage.query = Some(self.add_query(plan, &cache.columns, origin)?);
        }
        usage.readers += 1;
        self.caches.insert(Arc::as_ptr(cache), usage);
        Ok(usage.query.filter(|_| is_empty))
    }

    fn add_limit(
        &mut self,
        plan: Estimated,
        limit: Limit,
        wanted: ColumnSet,
        origin: Origin,
    ) -> Result<NodeId> {
        let rows = plan.rows.own;
        let limit_op = plan.plan.op.clone();
        let input = plan.into_input();
        let input_origin = input.plan.origin.or(&origin);
        let mut needed = wanted.clone();

        let (kind, input) = match (&input.plan.op, limit.end()) {
            // Only the rows that are kept need their columns computed.
            (Operator::Project(_), _) if !input.plan.op.is_volatile() => {
                let (project, mut below) = input.split();
                let limited = below.remove(0).then(limit_op, rows, &origin);
                return self.add(limited.then(project, rows, &input_origin), wanted, &origin);
            }
            (Operator::Sort { keys, is_global: true }, Some(1..=MAX_TOP_ROWS)) => {
                needed.extend(keys.iter().map(|key| key.attr.id));
                let kind = NodeKind::TopRows { keys: keys.clone(), limit };
                (kind, self.add(input.into_input(), needed, &input_origin)?)
            }
            (Operator::Recursive { .. }, end) => {
                (NodeKind::Logical(limit_op), self.add_recursion(input, end, &needed, input_origin))
            }
            _ => (NodeKind::Logical(limit_op), self.add(input, needed, &origin)?),
        };
        let columns = wanted_once(&self[input].columns, &wanted);
        Ok(self.push(kind, vec![input], columns, rows, origin))
    }

    fn add_recursion(
        &mut self,
        plan: Estimated,
        enough_rows: Option<usize>,
        wanted: &ColumnSet,
        origin: Origin,
    ) -> NodeId {
        let rows = plan.rows.own;
        let (op, mut inputs) = plan.split();
        let Operator::Recursive { output, anchor_columns, step_columns, is_distinct } = op else {
            unreachable!("it is a recursion")
        };
        let step = inputs.remove(1).plan;
        let anchor = inputs.remove(0).plan;
        let columns = wanted_once(&output, wanted);
        let recursion = RecursiveNode {
            output,
            anchor,
            anchor_columns,
            step,
            step_columns,
            is_distinct,
            enough_rows,
        };
        self.push(NodeKind::Recursive(Rc::new(recursion)), Vec::new(), columns, rows, origin)
    }

    fn columns_of(&self, nodes: &[NodeId]) -> Vec<Attribute> {
        nodes.iter().flat_map(|node| self[*node].columns.iter().cloned()).collect()
    }

    fn push(
        &mut self,
        kind: NodeKind,
        inputs: Vec<NodeId>,
        columns: Vec<Attribute>,
        estimated_rows: f64,
        origin: Origin,
    ) -> NodeId {
        let id = NodeId(self.nodes.len());
        let mut node = QueryNode { kind, inputs, columns, estimated_rows, origin, class: id };
        node.class = self.classes.classify(&node, &self.nodes);
        self.nodes.push(Rc::new(node));
        id
    }
}

/// Those of `columns` that are wanted. A projection may define a column of its input anew, and it is
/// still one column.
fn wanted_once<'a>(
    columns: impl IntoIterator<Item = &'a Attribute>,
    wanted: &ColumnSet,
) -> Vec<Attribute> {
    let mut missing = wanted.clone();
    columns.into_iter().filter(|column| missing.remove(&column.id)).cloned().collect()
}
