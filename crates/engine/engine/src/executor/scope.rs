//! An operator's view of its place in the plan: its partition, its inputs and its output.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_store::OutputWriter;

use super::{Executor, ShuffleReader, Task};
use crate::plan::{Plan, PlanInput, PlanNode};
use crate::protocol::{Answer, Question};
use crate::{Computed, Operator, Records, Result};

/// An operator and the user's closure may count on this much stack, however long the lineage.
const STACK_HEADROOM: usize = 1 << 20;
const STACK_SEGMENT: usize = 16 << 20;

/// A plan, with each operator decoded when a task first needs it.
pub(super) struct Stage {
    pub(super) plan: Arc<Plan>,
    operators: Vec<OnceLock<Result<Arc<dyn Operator>>>>,
}

impl Stage {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self { operators: plan.nodes.iter().map(|_| OnceLock::new()).collect(), plan }
    }
}

/// One partition of one node, within a task.
#[derive(Clone)]
pub struct Scope {
    task: Task,
    node: usize,
    partition: usize,
    is_rereading: bool,
}

impl Scope {
    pub(super) fn root(task: Task) -> Self {
        Self { partition: task.partition(), node: 0, task, is_rereading: false }
    }

    /// The task that this is part of.
    #[inline]
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The node's partition, which may differ from the task's.
    pub fn partition(&self) -> usize {
        self.partition
    }

    /// For a [`Format`](crate::Format): whether this task has itself just computed the stored parts
    /// that it is given. Their records are then not input, and should not be counted.
    pub fn is_rereading(&self) -> bool {
        self.is_rereading
    }

    pub(super) fn rereading(&self) -> Self {
        Self { is_rereading: true, ..self.clone() }
    }

    /// The partitions of narrow input number `input` that this partition reads.
    pub fn parents(&self, input: usize) -> impl Iterator<Item = usize> {
        match &self.node().inputs[input] {
            PlanInput::Narrow(_, mapping) => mapping.parents(self.partition),
            PlanInput::Shuffle(_) => unreachable!("input {input} is a shuffle"),
        }
    }

    /// The records of a partition of narrow input number `input`, from the cache if it has them.
    pub fn open(&self, input: usize, partition: usize) -> Result<Records> {
        let PlanInput::Narrow(node, _) = self.node().inputs[input] else {
            unreachable!("input {input} is a shuffle")
        };
        let parent = Self { task: self.task.clone(), node, partition, is_rereading: false };
        parent.enter(|| match &parent.node().cache {
            Some(cache) => parent.through_cache(cache),
            None => parent.compute_records(),
        })
    }

    /// What the map tasks of shuffle input number `input` wrote for this partition, in map order.
    pub fn read_shuffle(&self, input: usize) -> ShuffleReader {
        let PlanInput::Shuffle(shuffle) = self.node().inputs[input] else {
            unreachable!("input {input} is narrow")
        };
        ShuffleReader::new(self.task.clone(), shuffle, self.partition)
    }

    /// Where the map side of a shuffle writes, and for how many reducers.
    pub fn write_shuffle(&self) -> (OutputWriter, usize) {
        let reducers = self.node().reducers.expect("the node is the map side of a shuffle");
        let store = &self.executor().store;
        (store.output_writer(self.task.output_key(), reducers, &self.task.memory()), reducers)
    }

    /// What this partition of a source is made from.
    pub fn slice(&self) -> Result<Bytes> {
        if let Some(slices) = &self.node().slices {
            return Ok(slices[self.partition].clone());
        }
        let attempt = self.task.0.launch.attempt;
        let question = Question::Slice { attempt, node: self.node, partition: self.partition };
        match self.executor().ask(question) {
            Answer::Bytes(slice) => Ok(slice),
            _ => Err(super::task::killed()),
        }
    }

    /// Runs some of this node's code. A killed task stops here, a failure is put down to this node,
    /// and the stack grows if the lineage is long.
    #[inline]
    pub fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.task.check()?;
        let running = &self.task.0.node;
        let outer = running.load(Relaxed);
        running.store(self.node, Relaxed);
        let result = Self::with_stack(work)?;
        running.store(outer, Relaxed);
        Ok(result)
    }

    /// Runs `work`, which may recurse along the lineage, on a stack with room for it.
    #[inline]
    pub fn with_stack<R>(work: impl FnOnce() -> R) -> R {
        stacker::maybe_grow(STACK_HEADROOM, STACK_SEGMENT, work)
    }

    pub(super) fn compute(&self) -> Result<Computed> {
        self.task.check()?;
        if let Some(size) = self.node().sizes.get(self.partition) {
            self.task.0.bytes.lock().input += size;
        }
        let decode = || self.node().operator.as_ref().map_err(Clone::clone)?.open();
        match self.task.0.stage.operators[self.node].get_or_init(decode) {
            Ok(operator) => operator.compute(self),
            Err(error) => Err(error.clone().permanent()),
        }
    }

    pub(super) fn compute_records(&self) -> Result<Records> {
        match self.compute()? {
            Computed::Records(records) => Ok(records),
            _ => unreachable!("only a dataset is read"),
        }
    }

    pub(super) fn node(&self) -> &PlanNode {
        &self.task.0.stage.plan.nodes[self.node]
    }

    pub(super) fn executor(&self) -> &Arc<Executor> {
        &self.task.0.executor
    }
}
