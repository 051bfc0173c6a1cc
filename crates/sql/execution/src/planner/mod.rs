//! The physical planner: chooses how each operator of an optimized plan runs.
//!
//! Many choices depend on sizes that only running a stage can tell. So the planner goes as far as
//! the finished stages allow, and notes each stage that it would need next. The runner runs those,
//! and calls it again. The planner itself starts no job and changes nothing outside itself.
//!
//! Invariant: once a node's plan is settled it never changes, and each stage is asked for once.

mod aggregates;
mod exchanges;
mod graph;
mod joins;
mod operators;
mod placeholders;
mod recursion;
mod sizing;
mod sorts;
mod sources;
mod windows;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use arrow::array::RecordBatch;
use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Plan, Side};
use firesteel_types::{Error, Origin, Result, with_stack};
use foldhash::HashMap;

use self::graph::{NodeId, NodeKind, QueryGraph, QueryNode, Selection};
use self::sizing::Sizing;
use crate::QueryContext;
use crate::physical::{PhysicalPlan, Stage, StageKind, StageOutput};

/// Why a part of the query has no plan.
enum Stall {
    /// It depends on a stage that has not ended.
    Waiting,
    Failed(Error),
}

impl From<Error> for Stall {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// To let independent stages run together, ask for all of them before the first `?`.
type Planned<T> = Result<T, Stall>;

/// What the planner does about a stage that has not ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// It waits.
    Running,
    /// It goes on from estimates, for `EXPLAIN`.
    Explaining,
    /// The same, for the UI. It lists no table, since a runtime filter may yet spare it that.
    Previewing,
}

/// Says which stage of a node is meant. With the node's class, it identifies the stage.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Role {
    /// The node's rows, kept in their order.
    Materialized,
    /// The node's rows, hashed by the columns at these positions.
    Hashed { keys: Vec<usize>, buckets: usize },
    /// The node's rows, in the driver.
    Collected,
    /// The one exchange that the node's operator needs.
    Exchange,
    /// A sample of a sort's keys.
    Sample,
    /// The keys of a join's first side.
    JoinKeys,
    /// A side of a join, sent to where the other side's rows are.
    Aligned { side: Side, keys: Vec<usize>, buckets: usize, is_hashed: bool },
    /// The cache at this address, being defined.
    DefinedCache(usize),
}

#[derive(Clone)]
pub(crate) struct PhysicalPlanner<'a> {
    context: &'a dyn QueryContext,
    sizing: Sizing,
    mode: Mode,
    graph: QueryGraph<'a>,
    root: Selection,
    settled: HashMap<NodeId, Rc<PhysicalPlan>>,
    /// The nodes that are waiting, each with the nodes that wait for it. A node is planned again only
    /// when something that it waits for is there, or a long chain would be walked after each stage.
    waiting: HashMap<NodeId, Vec<NodeId>>,
    /// The stages that have not ended, each with a node that waits for it.
    awaited_stages: Vec<(Rc<Stage>, NodeId)>,
    /// The node that is being planned.
    current: Option<NodeId>,
    stages: HashMap<(NodeId, Role), Rc<Stage>>,
    /// The stage that fills each cache, by the cache's address.
    cache_fills: HashMap<usize, Rc<Stage>>,
    /// The stages that the runner has not been given yet.
    ready: Vec<Rc<Stage>>,
    /// What each placeholder has come to, by its id.
    placeholder_values: HashMap<u64, placeholders::Value>,
    /// The levels so far of each recursion.
    recursion_levels: HashMap<NodeId, Vec<Selection>>,
}

impl<'a> PhysicalPlanner<'a> {
    /// Prepares to plan `columns` of an optimized `plan`, which the call at `origin` has asked for.
    pub(crate) fn new(
        context: &'a dyn QueryContext,
        plan: Plan,
        columns: &[Attribute],
        origin: &Origin,
    ) -> Result<Self> {
        let mut graph = QueryGraph::new(context);
        let root = graph.add_query(plan, columns, origin)?;
        Ok(Self {
            context,
            sizing: Sizing::new(context)?,
            mode: Mode::Running,
            graph,
            root: (root, columns.to_vec()),
            settled: HashMap::default(),
            waiting: HashMap::default(),
            awaited_stages: Vec::new(),
            current: None,
            stages: HashMap::default(),
            cache_fills: HashMap::default(),
            ready: Vec::new(),
            placeholder_values: HashMap::default(),
            recursion_levels: HashMap::default(),
        })
    }

    /// Plans as much as it can. It gives the plan of the query's last stage once that waits for no other.
    pub(crate) fn advance(&mut self) -> Result<Option<Rc<PhysicalPlan>>> {
        self.plan_woken_nodes()?;
        match self.plan(self.root.0) {
            Ok(plan) => Ok(Some(PhysicalPlan::select(&plan, &self.root.1))),
            Err(Stall::Waiting) => Ok(None),
            Err(Stall::Failed(error)) => Err(error),
        }
    }

    /// Plans the nodes whose stages have ended, and in turn those that waited for these.
    fn plan_woken_nodes(&mut self) -> Result<()> {
        let ended = self.awaited_stages.extract_if(.., |(stage, _)| stage.output.get().is_some());
        let mut woken: VecDeque<NodeId> = ended.map(|(_, node)| node).collect();
        while let Some(id) = woken.pop_front() {
            let Some(waiters) = self.waiting.remove(&id) else { continue };
            match self.plan(id) {
                Ok(_) => woken.extend(waiters),
                Err(Stall::Waiting) => self.waiting.entry(id).or_default().extend(waiters),
                Err(Stall::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }

    /// The stages that have become ready to run since the last call.
    pub(crate) fn take_ready_stages(&mut self) -> Vec<Rc<Stage>> {
        std::mem::take(&mut self.ready)
    }

    /// The whole plan, as it will be if the estimates hold for the stages that have not ended.
    pub(crate) fn predict(&self, mode: Mode) -> Result<Rc<PhysicalPlan>> {
        let (waiting, awaited_stages) = Default::default();
        let plan = Self { mode, waiting, awaited_stages, ..self.clone() }.advance()?;
        Ok(plan.expect("a prediction waits for nothing"))
    }

    fn plan(&mut self, id: NodeId) -> Planned<Rc<PhysicalPlan>> {
        if let Some(plan) = self.settled.get(&id) {
            return Ok(plan.clone());
        }
        if let Some(waiters) = self.waiting.get_mut(&id) {
            waiters.extend(self.current);
            return Err(Stall::Waiting);
        }
        let node = self.graph[id].clone();
        let caller = self.current.replace(id);
        let outcome = with_stack(|| self.plan_node(id, &node));
        self.current = caller;
        match outcome {
            Ok(plan) => {
                let plan = Rc::new(PhysicalPlan {
                    origin: node.origin.clone(),
                    ..plan.selecting(&node.columns)
                });
                self.settled.insert(id, plan.clone());
                Ok(plan)
            }
            Err(Stall::Waiting) => {
                self.waiting.entry(id).or_default().extend(caller);
                Err(Stall::Waiting)
            }
            Err(Stall::Failed(error)) => Err(Stall::Failed(error.raised_by(&node.origin))),
        }
    }

    /// The plan may give more columns than the node's, and in any order.
    fn plan_node(&mut self, id: NodeId, node: &QueryNode) -> Planned<PhysicalPlan> {
        match &node.kind {
            NodeKind::Logical(op) => self.plan_operator(node, op),
            NodeKind::Join(join) => self.plan_join(node, join),
            NodeKind::WithSubquery => self.plan_with_subquery(node),
            NodeKind::TopRows { keys, limit } => self.plan_top_rows(node, keys, *limit),
            NodeKind::Shared { sources } => self.plan_shared(node, sources),
            NodeKind::Cached { cache, rows, sources } => {
                self.plan_cached(node, cache, rows.clone(), sources)
            }
            NodeKind::Recursive(recursion) => self.plan_recursion(id, node, recursion),
        }
    }

    fn plan_inputs(&mut self, node: &QueryNode) -> Planned<Vec<Rc<PhysicalPlan>>> {
        let inputs: Vec<_> = node.inputs.iter().map(|input| self.plan(*input)).collect();
        inputs.into_iter().collect()
    }

    /// The stage of `node` that has this role. If there is none yet, `define` gives its plan.
    fn stage(
        &mut self,
        node: &QueryNode,
        role: Role,
        define: impl FnOnce(&mut Self) -> Planned<(Rc<PhysicalPlan>, StageKind)>,
    ) -> Planned<Rc<Stage>> {
        let key = (node.class, role);
        if !self.stages.contains_key(&key) {
            let (plan, kind) = define(self)?;
            let stage = self.new_stage(plan, kind, &node.origin);
            self.stages.insert(key.clone(), stage);
        }
        self.when_ended(self.stages[&key].clone())
    }

    fn new_stage(&mut self, plan: Rc<PhysicalPlan>, kind: StageKind, origin: &Origin) -> Rc<Stage> {
        let origin = origin.clone();
        let stage =
            Rc::new(Stage { plan, kind, origin, output: OnceCell::new(), meter: OnceCell::new() });
        self.ready.push(stage.clone());
        stage
    }

    fn when_ended(&mut self, stage: Rc<Stage>) -> Planned<Rc<Stage>> {
        if self.mode == Mode::Running && stage.output.get().is_none() {
            self.awaited_stages.extend(self.current.map(|node| (stage, node)));
            return Err(Stall::Waiting);
        }
        Ok(stage)
    }
}

/// The rows that a stage has brought to the driver. In a prediction there may be none yet.
fn collected_rows(stage: &Stage) -> Option<&[RecordBatch]> {
    match stage.output.get() {
        Some(StageOutput::Rows(batches)) => Some(batches),
        _ => None,
    }
}

/// Whether an expression is the constant `true`, as a filter that was given up is.
fn is_true(condition: &Expr) -> bool {
    *condition == Expr::boolean(true)
}
