//! The audit's own record of the application, kept from events and commands alone.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use firesteel_scheduler::{
    AttemptId, Command, Event, ExecutorId, JobId, JobSpec, Launch, MapOutput, NodeId, Outcome,
    StageId, TaskId,
};

use super::Observation;
use super::budgets::Faults;
use super::exclusions::Exclusions;
use super::locality::Preference;
use crate::compute::Value;
use crate::program::Node;
use crate::report::Tally;
use crate::scenario::host_name;

pub(super) struct Executor {
    pub host: usize,
    pub slots: usize,
    pub last_heard: Duration,
    pub free_since: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(super) struct Task {
    pub launch: Launch,
    pub stage: StageId,
    pub killed: bool,
}

pub(super) struct Attempt {
    pub stage: StageId,
    pub job: JobId,
    pub pool: String,
    pub barrier: bool,
    pub started: Duration,
    pub launched: usize,
    /// Whether something that could have retired it has happened since it last launched a task.
    pub in_doubt: bool,
    /// Whether the executors are still those that it started with.
    pub same_cluster: bool,
    /// The partitions that have been waiting since it started.
    pub untried: BTreeMap<usize, Preference>,
    pub wanting_since: Option<Duration>,
    /// Partition, executor and host of each error in a task's own code.
    pub errors: Vec<(usize, ExecutorId, usize)>,
    /// For each partition, how many of `errors` came before its last success.
    pub forgiven: BTreeMap<usize, usize>,
}

pub(super) struct Stage {
    pub root: NodeId,
    /// The job whose results it computes, unless it is a map stage.
    pub results_of: Option<JobId>,
    pub latest: AttemptId,
    pub counted: BTreeMap<usize, (JobId, Rc<Value>)>,
    pub faults: Faults,
}

pub(super) struct Job {
    pub spec: JobSpec,
    pub accepted: BTreeMap<usize, Rc<Value>>,
}

pub(super) struct Registered {
    pub output: MapOutput,
    pub sizes: Vec<u64>,
}

/// What the event under judgement entitles or obliges the scheduler to do.
#[derive(Default)]
pub(super) struct News {
    /// A task has succeeded that had not been killed.
    pub success: Option<(Task, Rc<Value>)>,
    pub owes_accept: bool,
    pub owes_count: bool,
    /// A map of this shuffle has given different output from last time.
    pub rewritten: Option<NodeId>,
    /// A registered output could not be read, from an executor on this host.
    pub unreadable: Option<(MapOutput, usize)>,
}

#[derive(Default)]
pub(super) struct Books {
    pub starting: BTreeSet<ExecutorId>,
    pub executors: BTreeMap<ExecutorId, Executor>,
    /// Crashes and failed starts.
    pub losses: u32,
    /// The tasks in slots.
    pub tasks: BTreeMap<TaskId, Task>,
    pub attempts: BTreeMap<AttemptId, Attempt>,
    pub stages: BTreeMap<StageId, Stage>,
    pub jobs: BTreeMap<JobId, Job>,
    pub outputs: BTreeMap<(NodeId, usize), Registered>,
    fingerprints: BTreeMap<(NodeId, usize), u64>,
    blocks: BTreeSet<(NodeId, usize, ExecutorId)>,
    pub epochs: BTreeMap<NodeId, u64>,
    pub exclusions: Exclusions,
}

impl Books {
    pub fn enter_event(&mut self, seen: &Observation, tally: &mut Tally) -> News {
        if let Event::Heartbeat { executor, .. }
        | Event::TaskEnded { executor, .. }
        | Event::BlockStored { executor, .. }
        | Event::BlockDropped { executor, .. } = seen.event
        {
            match self.executors.get_mut(executor) {
                Some(executor) => executor.last_heard = seen.now,
                None => return News::default(),
            }
        }
        match seen.event {
            Event::ExecutorAdded { executor, host, cores } if self.starting.contains(executor) => {
                self.starting.remove(executor);
                let host = (0..seen.scenario.hosts).find(|&it| host_name(it) == *host).unwrap_or(0);
                let slots = cores / seen.scenario.settings.task_cpus;
                self.executors.insert(
                    *executor,
                    Executor { host, slots, last_heard: seen.now, free_since: None },
                );
                for attempt in self.attempts.values_mut() {
                    (attempt.same_cluster, attempt.wanting_since) = (false, None);
                }
            }
            Event::Submit(spec) => {
                self.jobs.insert(spec.job, Job { spec: spec.clone(), accepted: BTreeMap::new() });
            }
            Event::BlockStored { executor, block } | Event::BlockDropped { executor, block } => {
                let (node, key) =
                    (&seen.program[block.node], (block.node, block.partition, *executor));
                if node.cached && node.references > 0 && block.epoch == self.epoch(block.node) {
                    match seen.event {
                        Event::BlockStored { .. } => self.blocks.insert(key),
                        _ => self.blocks.remove(&key),
                    };
                }
            }
            Event::TaskEnded { task, outcome, .. } => {
                if let Some(task) = self.tasks.remove(task).filter(|task| !task.killed) {
                    return self.enter_report(task, outcome, seen, tally);
                }
            }
            _ => {}
        }
        News::default()
    }

    fn enter_report(
        &mut self,
        task: Task,
        outcome: &Outcome,
        seen: &Observation,
        tally: &mut Tally,
    ) -> News {
        let Launch { partition, executor, .. } = task.launch;
        let stage = &self.stages[&task.stage];
        let mut news = News::default();
        if stage.latest != task.launch.attempt {
            tally.count("reports from superseded attempts");
        }
        if let Some(value) = seen.value {
            news.success = Some((task, value.clone()));
            news.owes_accept = stage.results_of.is_some();
            news.owes_count = !stage.counted.contains_key(&partition);
        }
        match outcome {
            Outcome::MapOutput { fingerprint, sizes } => {
                let (key, output) =
                    ((stage.root, partition), MapOutput { executor, task: task.launch.task });
                self.outputs.insert(key, Registered { output, sizes: sizes.clone() });
                let former = self.fingerprints.insert(key, *fingerprint);
                news.rewritten = former.filter(|former| former != fingerprint).map(|_| key.0);
            }
            Outcome::FetchFailed { writer, map, output, .. } => {
                tally.count(if output.is_some() {
                    "fetch failures"
                } else {
                    "fetch failures behind a cache"
                });
                let registered =
                    self.outputs.get(&(*writer, *map)).map(|registered| registered.output);
                let named = registered.filter(|_| registered == *output);
                news.unreadable =
                    named.map(|output| (output, self.executors[&output.executor].host));
                self.attempts.values_mut().for_each(|attempt| attempt.in_doubt = true);
            }
            _ => {}
        }
        self.enter_faults(&task, outcome, &news);
        self.enter_exclusions(&task, outcome, seen);
        news
    }

    pub fn enter_command(&mut self, command: &Command, seen: &Observation, tally: &mut Tally) {
        match *command {
            Command::StartExecutor { executor } => drop(self.starting.insert(executor)),
            Command::RemoveExecutor { executor, ref reason } => {
                self.enter_loss(executor, reason, seen, tally);
                self.starting.remove(&executor);
                self.executors.remove(&executor);
                self.tasks.retain(|_, task| task.launch.executor != executor);
                self.outputs.retain(|_, registered| registered.output.executor != executor);
                self.blocks.retain(|&(_, _, holder)| holder != executor);
                for attempt in self.attempts.values_mut() {
                    (attempt.in_doubt, attempt.same_cluster, attempt.wanting_since) =
                        (true, false, None);
                }
            }
            Command::StartAttempt { attempt, stage, root, job, .. } => {
                self.enter_attempt(attempt, stage, root, job, seen)
            }
            Command::EndAttempt { attempt } => drop(self.attempts.remove(&attempt)),
            Command::Launch(launch) => {
                let Some(attempt) = self.attempts.get_mut(&launch.attempt) else { return };
                attempt.launched += 1;
                attempt.in_doubt = false;
                attempt.untried.remove(&launch.partition);
                self.tasks
                    .insert(launch.task, Task { launch, stage: attempt.stage, killed: false });
                tally.count(match (launch.speculative, attempt.barrier) {
                    (true, _) => "tasks, speculative",
                    (_, true) => "tasks, barrier",
                    _ => "tasks, ordinary",
                });
            }
            Command::Kill { task, .. } => {
                self.tasks.entry(task).and_modify(|task| task.killed = true);
            }
            Command::EndJob { job, .. } => drop(self.jobs.remove(&job)),
            Command::DropMapOutput { output, .. } => {
                self.outputs.retain(|_, it| it.output != output)
            }
            Command::DropBlocks { node, before_epoch } if before_epoch > self.epoch(node) => {
                self.epochs.insert(node, before_epoch);
                self.blocks.retain(|&(cached, ..)| cached != node);
            }
            Command::RollBack { results: true, .. } => tally.count("rollbacks of results"),
            Command::RollBack { results: false, .. } => tally.count("rollbacks of map stages"),
            _ => {}
        }
    }

    fn enter_attempt(
        &mut self,
        id: AttemptId,
        stage: StageId,
        root: NodeId,
        job: JobId,
        seen: &Observation,
    ) {
        let results_of = (!seen.program[root].is_writer()).then_some(job);
        let fresh = || Stage {
            root,
            results_of,
            latest: id,
            counted: BTreeMap::new(),
            faults: Faults::default(),
        };
        let record = self.stages.entry(stage).or_insert_with(fresh);
        record.latest = id;
        record.faults.attempt_started();
        let waiting = self.waiting_partitions(stage, seen);
        let attempt = Attempt {
            stage,
            job,
            pool: self.jobs[&job].spec.pool.clone().unwrap_or_else(|| "default".to_owned()),
            barrier: seen.program.is_barrier(root),
            started: seen.now,
            launched: 0,
            in_doubt: false,
            same_cluster: true,
            untried: waiting.into_iter().map(|it| (it, self.preference(root, it, seen))).collect(),
            wanting_since: None,
            errors: Vec::new(),
            forgiven: BTreeMap::new(),
        };
        self.attempts.insert(id, attempt);
    }

    pub fn epoch(&self, node: NodeId) -> u64 {
        self.epochs.get(&node).copied().unwrap_or(0)
    }

    pub fn holders(&self, node: NodeId, partition: usize) -> impl Iterator<Item = ExecutorId> + '_ {
        let all = (node, partition, ExecutorId(0))..=(node, partition, ExecutorId(u64::MAX));
        self.blocks.range(all).map(|&(_, _, holder)| holder)
    }

    pub fn is_fully_cached(&self, node: &Node) -> bool {
        node.cached
            && (0..node.spec.partitions).all(|it| self.holders(node.spec.id, it).next().is_some())
    }

    pub fn is_complete(&self, writer: &Node) -> bool {
        (0..writer.spec.partitions).all(|map| self.outputs.contains_key(&(writer.spec.id, map)))
    }

    pub fn tasks_of(&self, attempt: AttemptId) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(move |task| task.launch.attempt == attempt)
    }

    pub fn tasks_on(&self, executor: ExecutorId) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(move |task| task.launch.executor == executor)
    }

    pub fn live_copies(&self, stage: StageId, partition: usize) -> impl Iterator<Item = &Task> {
        self.tasks
            .values()
            .filter(move |it| !it.killed && it.stage == stage && it.launch.partition == partition)
    }

    pub fn unfinished_partitions(&self, stage: StageId, seen: &Observation) -> Vec<usize> {
        let Stage { root, results_of, .. } = self.stages[&stage];
        match results_of.map(|job| self.jobs.get(&job)) {
            None => (0..seen.program[root].spec.partitions)
                .filter(|&map| !self.outputs.contains_key(&(root, map)))
                .collect(),
            Some(Some(job)) => job
                .spec
                .partitions
                .iter()
                .copied()
                .filter(|it| !job.accepted.contains_key(it))
                .collect(),
            Some(None) => Vec::new(),
        }
    }

    /// Those that are neither finished nor running.
    pub fn waiting_partitions(&self, stage: StageId, seen: &Observation) -> Vec<usize> {
        let mut partitions = self.unfinished_partitions(stage, seen);
        partitions.retain(|&partition| self.live_copies(stage, partition).next().is_none());
        partitions
    }

    /// Whether an attempt can be told from the outside to be one that may launch tasks.
    pub fn is_surely_active(&self, id: AttemptId) -> bool {
        let Some(attempt) = self.attempts.get(&id) else { return false };
        // A retired attempt would have ended with its last task.
        self.tasks_of(id).next().is_none()
            || self.stages[&attempt.stage].latest == id
                && !attempt.in_doubt
                && self.tasks_of(id).any(|task| !task.killed)
    }
}
