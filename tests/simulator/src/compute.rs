//! Runs a task against its attempt's snapshot, reading what the executors really hold.
//!
//! A value records every value that went into it, so the audit can tell which version of each map
//! output a result was computed from.

use std::collections::BTreeMap;
use std::rc::Rc;

use firesteel_scheduler::{
    Block, Dependency, Event, ExecutorId, Launch, MapOutput, NodeId, Outcome, Scheduler,
};

use crate::executor::Process;
use crate::program::{Poison, Program};
use crate::random::mix;
use crate::report::Violation;
use crate::world::World;

/// The contents of one partition.
pub(crate) struct Value {
    pub node: NodeId,
    pub partition: usize,
    pub hash: u64,
    pub inputs: Vec<Rc<Value>>,
}

/// What the driver knew when an attempt started.
pub(crate) struct Plan {
    pub root: NodeId,
    pub wants_sizes: bool,
    steps: BTreeMap<NodeId, PlanStep>,
    outputs: BTreeMap<NodeId, Vec<Option<MapOutput>>>,
}

#[derive(Clone, Copy)]
struct PlanStep {
    cache_epoch: Option<u64>,
    checkpointed: bool,
}

impl Plan {
    pub fn new(root: NodeId, wants_sizes: bool, program: &Program, scheduler: &Scheduler) -> Self {
        let pipeline = program.pipeline(root, |_| false);
        let step = |id| PlanStep {
            cache_epoch: scheduler.cache_epoch(id),
            checkpointed: program[id].checkpoint.is_some(),
        };
        Self {
            root,
            wants_sizes,
            steps: pipeline.nodes.into_iter().map(|id| (id, step(id))).collect(),
            outputs: pipeline
                .writers
                .into_iter()
                .map(|id| (id, scheduler.map_outputs(id).to_vec()))
                .collect(),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.steps.keys().chain(self.outputs.keys()).copied()
    }
}

pub(crate) enum Failure {
    Task(Outcome),
    Crash,
    Violation(Violation),
}

type Computed = Result<Rc<Value>, Failure>;

struct Computation<'a> {
    launch: &'a Launch,
    plan: &'a Plan,
    done: BTreeMap<(NodeId, usize), Rc<Value>>,
}

impl World<'_> {
    pub(crate) fn compute(&mut self, launch: &Launch, plan: &Plan) -> Computed {
        self.partition(
            &mut Computation { launch, plan, done: BTreeMap::new() },
            plan.root,
            launch.partition,
        )
    }

    fn partition(&mut self, task: &mut Computation, node: NodeId, partition: usize) -> Computed {
        if let Some(value) = task.done.get(&(node, partition)) {
            return Ok(value.clone());
        }
        let step = task.plan.steps[&node];
        let block = step.cache_epoch.map(|epoch| Block { node, epoch, partition });
        if let Some(value) = block.and_then(|block| self.read_block(task.launch, block)) {
            return Ok(value);
        }
        let value = match &self.program[node].checkpoint {
            Some(values) if step.checkpointed => values[partition].clone(),
            _ => self.derive(task, node, partition)?,
        };
        let executor = task.launch.executor;
        if let Some(block) = block
            && let Some(process) = self.processes.get_mut(&executor)
            && process.memory.store_block(block, value.clone()).map_err(Failure::Violation)?
        {
            self.send(Event::BlockStored { executor, block }, None);
        }
        task.done.insert((node, partition), value.clone());
        Ok(value)
    }

    fn derive(&mut self, task: &mut Computation, node: NodeId, partition: usize) -> Computed {
        let mut inputs = Vec::new();
        for dependency in self.program[node].spec.dependencies.clone() {
            match dependency {
                Dependency::Narrow { parent, mapping } => {
                    for partition in mapping.parents(partition) {
                        inputs.push(self.partition(task, parent, partition)?);
                    }
                }
                Dependency::Shuffle { writer } => {
                    for (map, &output) in task.plan.outputs[&writer].iter().enumerate() {
                        inputs.push(self.fetch(writer, map, output)?);
                    }
                }
            }
        }
        let failed =
            |retry| Failure::Task(Outcome::Failed { message: "bad record".to_owned(), retry });
        match self.program[node].poison.filter(|&(poisoned, _)| poisoned == partition) {
            Some((_, Poison::Fails)) => return Err(failed(true)),
            Some((_, Poison::FailsForGood)) => return Err(failed(false)),
            Some((_, Poison::Crashes)) => return Err(Failure::Crash),
            None => {}
        }
        // Few enough versions that a rerun sometimes gives the old one again.
        let version = if self.program[node].nondeterministic { self.random.next() % 3 } else { 0 };
        let own = mix(mix(node.0, partition as u64), version);
        let hash = inputs.iter().fold(own, |hash, input| mix(hash, input.hash));
        Ok(Rc::new(Value { node, partition, hash, inputs }))
    }

    fn read_block(&mut self, launch: &Launch, block: Block) -> Option<Rc<Value>> {
        let local = self.processes.get_mut(&launch.executor)?.memory.pin_block(launch.task, block);
        local.or_else(|| {
            let holders = self.scheduler.block_holders(block);
            holders.into_iter().find_map(|holder| self.reach(holder)?.memory.block(block))
        })
    }

    fn fetch(&self, writer: NodeId, map: usize, output: Option<MapOutput>) -> Computed {
        let holder = output.map(|output| (output, self.reach(output.executor)));
        holder.and_then(|(output, process)| process?.memory.output(output.task)).ok_or_else(|| {
            let unreachable = matches!(holder, Some((_, None)));
            let message = "could not fetch".to_owned();
            Failure::Task(Outcome::FetchFailed { writer, map, output, unreachable, message })
        })
    }

    fn reach(&self, executor: ExecutorId) -> Option<&Process> {
        self.processes.get(&executor).filter(|process| process.frozen_until <= self.now)
    }
}
