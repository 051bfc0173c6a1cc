//! The state machine's front door: events in, commands and answers out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::allocation::Allocation;
use crate::attempt::Attempt;
use crate::blocks::Blocks;
use crate::cluster::Cluster;
use crate::exclusion::ApplicationExclusions;
use crate::graph::Graph;
use crate::jobs::Job;
use crate::membership::Supply;
use crate::offers::Offers;
use crate::pools::Pools;
use crate::recovery::Hold;
use crate::stage::Stages;
use crate::{
    AttemptId, Block, Command, Event, ExecutorId, JobId, MapOutput, NodeId, Settings, StageId,
};

/// Turns jobs into tasks, places them, and recovers from what goes wrong.
///
/// Call [`handle`](Self::handle) with each event, then [`poll_command`](Self::poll_command) until
/// it gives `None`, then wait for the next event or [`next_deadline`](Self::next_deadline).
pub struct Scheduler {
    pub(crate) settings: Settings,
    pub(crate) now: Duration,
    pub(crate) commands: VecDeque<Command>,

    pub(crate) graph: Graph,
    pub(crate) blocks: Blocks,
    pub(crate) stages: Stages,
    pub(crate) jobs: BTreeMap<JobId, Job>,
    pub(crate) attempts: BTreeMap<AttemptId, Box<Attempt>>,
    pub(crate) next_attempt: AttemptId,
    pub(crate) pools: Pools,

    pub(crate) cluster: Cluster,
    pub(crate) supply: Supply,
    pub(crate) allocation: Allocation,
    pub(crate) exclusions: ApplicationExclusions,
    pub(crate) offers: Offers,
    /// Oldest first, which is also the order in which they end.
    pub(crate) holds: VecDeque<Hold>,
    pub(crate) speculate_at: Option<Duration>,

    /// Jobs whose needs may have changed during this event.
    pub(crate) unplanned: BTreeSet<JobId>,
    /// Stages that may be able to start at the end of this event.
    pub(crate) ready: BTreeSet<StageId>,
}

/// How much the scheduler remembers. All zero once every job and task has ended and every node is
/// forgotten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableSizes {
    /// Nodes of the lineage graph.
    pub nodes: usize,
    /// Pairs of a parent and a child.
    pub edges: usize,
    /// Copies of cached partitions.
    pub blocks: usize,
    /// Shuffles, and the last stages of live jobs.
    pub stages: usize,
    /// Pairs of an executor and a shuffle for which it holds output.
    pub shuffle_holders: usize,
    /// Jobs that have not ended.
    pub jobs: usize,
    /// Attempts that have not ended.
    pub attempts: usize,
    /// Tasks in slots.
    pub tasks: usize,
    /// Pools that an attempt is in.
    pub pools: usize,
    /// Stages that are waiting for more fetch failures.
    pub holds: usize,
}

impl TableSizes {
    /// The sum over all tables.
    pub fn total(&self) -> usize {
        let lineage = self.nodes + self.edges + self.blocks + self.stages + self.shuffle_holders;
        lineage + self.jobs + self.attempts + self.tasks + self.pools + self.holds
    }
}

impl Scheduler {
    /// A scheduler with no executors. It asks for them on [`Event::Start`].
    pub fn new(mut settings: Settings) -> Self {
        // A timer with no interval would fire for ever without time passing.
        let shortest = Duration::from_millis(1);
        settings.revive_interval = settings.revive_interval.max(shortest);
        settings.network_timeout_interval = settings.network_timeout_interval.max(shortest);
        if let Some(speculation) = &mut settings.speculation {
            speculation.interval = speculation.interval.max(shortest);
        }
        settings.task_cpus = settings.task_cpus.max(1);
        Self {
            now: Duration::ZERO,
            commands: VecDeque::new(),
            graph: Graph::default(),
            blocks: Blocks::default(),
            stages: Stages::default(),
            jobs: BTreeMap::new(),
            attempts: BTreeMap::new(),
            next_attempt: AttemptId(0),
            pools: Pools::new(&settings),
            cluster: Cluster::default(),
            supply: Supply::default(),
            allocation: Allocation::default(),
            exclusions: ApplicationExclusions::default(),
            offers: Offers::new(settings.seed),
            holds: VecDeque::new(),
            speculate_at: None,
            unplanned: BTreeSet::new(),
            ready: BTreeSet::new(),
            settings,
        }
    }

    /// Takes in one event. `now` is the time since the start, and never goes back.
    ///
    /// Timers that are due fire with any event, so a busy driver need not fit in a `Tick`.
    pub fn handle(&mut self, event: Event, now: Duration) {
        self.now = self.now.max(now);
        match event {
            Event::Start => self.start(),
            Event::Tick => {}
            Event::ExecutorAdded { executor, host, cores } => {
                self.add_executor(executor, &host, cores);
            }
            Event::ExecutorLost { executor, reason, crashed } => {
                self.lose_executor(executor, reason, crashed);
            }
            Event::Heartbeat { executor, progress } => self.heartbeat(executor, &progress),
            Event::Rack { host, rack } => self.cluster.topology.set_rack(&host, rack),
            Event::Define(spec) => self.define(spec),
            Event::SetCached { node, cached } => self.set_cached(node, cached),
            Event::Cut { node } => self.cut(node),
            Event::Discard { writer } => self.discard_shuffle(writer),
            Event::Forget { node } => self.forget(node),
            Event::Submit(spec) => self.submit(spec),
            Event::Cancel { job, reason } => self.cancel(job, reason),
            Event::TaskEnded { task, executor, records, outcome } => {
                self.end_task(task, executor, records, outcome);
            }
            Event::BlockStored { executor, block } => self.store_block(executor, block),
            Event::BlockDropped { executor, block } => self.drop_block(executor, block),
        }
        self.fire_timers();
        // No map output that an attempt needs is unregistered after this point, so an attempt that
        // starts now reads what the driver finds once `handle` has returned.
        self.plan_and_start();
        self.make_offers();
        self.arm_speculation();
    }

    /// The next thing for the driver to do.
    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// When to send [`Event::Tick`] if nothing else happens first. `None` if no timer is needed.
    pub fn next_deadline(&self) -> Option<Duration> {
        let hold = self.holds.front().map(|hold| hold.until);
        [
            self.offers.at,
            self.supply.check_at,
            self.speculate_at,
            self.exclusions.expire_at,
            self.allocation.at,
            hold,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// The registered outputs of a shuffle, by map partition. Empty if `writer` is not the map side
    /// of a shuffle.
    pub fn map_outputs(&self, writer: NodeId) -> &[Option<MapOutput>] {
        self.graph.stage_of(writer).map_or(&[], |stage| self.stages.shuffle(stage).outputs())
    }

    /// The epoch of a node's blocks, or `None` if it is not cached. It rises on unpersist and on
    /// rollback.
    pub fn cache_epoch(&self, node: NodeId) -> Option<u64> {
        self.graph.get(node).filter(|_| self.blocks.is_cached(node)).map(|node| node.epoch)
    }

    /// How many tasks an attempt had to run when it started, if it is still known.
    pub fn size_of_attempt(&self, attempt: AttemptId) -> Option<usize> {
        self.attempts.get(&attempt).map(|attempt| attempt.size)
    }

    /// The executors that hold a block, the earliest first. Empty if its epoch is stale.
    pub fn block_holders(&self, block: Block) -> Vec<ExecutorId> {
        if self.cache_epoch(block.node) != Some(block.epoch) {
            return Vec::new();
        }
        self.blocks.holders(block.node, block.partition).to_vec()
    }

    /// Rises whenever a rollback reaches this node. Two jobs saw the same data in it if this did
    /// not change from the end of the first to the end of the second.
    pub fn generation(&self, node: NodeId) -> u64 {
        self.graph.get(node).map_or(0, |node| node.generation)
    }

    /// How much is remembered, for finding leaks.
    pub fn table_sizes(&self) -> TableSizes {
        TableSizes {
            nodes: self.graph.node_count(),
            edges: self.graph.edge_count(),
            blocks: self.blocks.len(),
            stages: self.stages.len(),
            shuffle_holders: self.cluster.executors().map(|executor| executor.shuffles.len()).sum(),
            jobs: self.jobs.len(),
            attempts: self.attempts.len(),
            tasks: self.cluster.executors().map(|executor| executor.tasks.len()).sum(),
            pools: self.pools.in_use(),
            holds: self.holds.len(),
        }
    }

    /// The time that is `delay` from now. A setting may be as long as a `Duration` can hold.
    pub(crate) fn after(&self, delay: Duration) -> Duration {
        self.now.saturating_add(delay)
    }

    fn fire_timers(&mut self) {
        let now = self.now;
        let due = |timer: &mut Option<Duration>| timer.take_if(|at| *at <= now).is_some();
        if due(&mut self.supply.check_at) {
            self.check_for_silence();
        }
        if due(&mut self.allocation.at) {
            self.allocate();
        }
        if due(&mut self.exclusions.expire_at) {
            self.apply_exclusions();
        }
        while let Some(hold) = self.holds.pop_front_if(|hold| hold.until <= now) {
            self.replan_jobs_of(hold.stage);
        }
        if due(&mut self.speculate_at) {
            self.speculate();
        }
        if due(&mut self.offers.at) {
            self.offers.everything = true;
        }
        if self.offers.everything {
            self.rescue_stranded_tasks();
        }
    }

    /// The attempts that may launch tasks.
    pub(crate) fn active_attempts(&self) -> Vec<AttemptId> {
        self.attempts.iter().filter(|(_, attempt)| attempt.active).map(|(id, _)| *id).collect()
    }

    fn plan_and_start(&mut self) {
        while !self.unplanned.is_empty() || !self.ready.is_empty() {
            let mut dropped = Vec::new();
            while let Some(job) = self.unplanned.pop_first() {
                self.plan(job, &mut dropped);
            }
            // Only now, because a stage that one job has dropped may be what the next one needs.
            for stage in dropped {
                self.stand_down_if_unneeded(stage);
            }
            while let Some(stage) = self.ready.pop_first() {
                self.start_if_ready(stage);
            }
        }
    }
}
