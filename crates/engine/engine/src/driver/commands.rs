//! The driver's tables, and what each of the scheduler's commands does to them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use firesteel_scheduler::{
    AttemptId, Command, Event, ExecutorId, JobId, Launch, NodeId, Scheduler, Settings,
};
use firesteel_store::OutputKey;
use foldhash::{HashMap, HashSet};

use super::executors::{Launcher, Link, UsageRequest};
use super::gangs::Gang;
use super::jobs::JobState;
use super::queries::QueryState;
use super::{BroadcastData, Core, Driver, Release};
use crate::Node;
use crate::events::{self, EventKind};
use crate::lineage::Body;
use crate::plan::{Header, Plan};
use crate::protocol::{Chore, TaskReport, ToExecutor};

pub(super) struct State {
    pub(super) core: Weak<Core>,
    pub(super) scheduler: Scheduler,
    /// Events that carrying out a command gave rise to.
    pub(super) follow_ups: VecDeque<Event>,
    /// The report behind the `TaskEnded` event that is being handled.
    pub(super) report: Option<TaskReport>,
    /// The deadline that the alarm is set for.
    pub(super) armed: Option<Duration>,
    /// The time of the event that is being handled.
    pub(super) now: Duration,
    pub(super) launcher: Launcher,
    pub(super) links: BTreeMap<ExecutorId, Link>,
    pub(super) last_loss: Option<String>,
    pub(super) writers: HashMap<NodeId, Weak<Node>>,
    pub(super) attempts: HashMap<AttemptId, Attempt>,
    pub(super) jobs: BTreeMap<JobId, JobState>,
    pub(super) next_job: u64,
    pub(super) queries: HashMap<u64, QueryState>,
    pub(super) broadcasts: HashMap<u64, Weak<BroadcastData>>,
    pub(super) usage_requests: HashMap<u64, UsageRequest>,
    pub(super) log_requests: HashMap<u64, mpsc::Sender<Option<String>>>,
    pub(super) next_request: u64,
    pub(super) watchers: Vec<mpsc::Sender<events::Event>>,
    pub(super) stopped: bool,
    /// Why the cluster ended the application.
    pub(super) fatal: Option<crate::Error>,
    /// Why it would count as failed if it stopped now.
    pub(super) verdict: Option<String>,
}

pub(super) struct Attempt {
    pub(super) plan: Arc<Plan>,
    pub(super) bodies: Vec<Arc<Body>>,
    pub(super) gang: Gang,
    /// The executors that have the plan.
    informed: HashSet<ExecutorId>,
    _root: Arc<Node>,
}

/// How much the driver is keeping track of. All is zero once no job runs and no handle is left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DriverTables {
    /// Entries of the scheduler's tables.
    pub scheduler: usize,
    /// Jobs, stage attempts, shuffles and broadcasts.
    pub driver: usize,
}

impl Driver {
    /// How much the driver is keeping track of.
    pub fn tables(&self) -> DriverTables {
        let mut state = self.core.state.lock();
        state.release(&self.core);
        let State { jobs, attempts, writers, broadcasts, .. } = &*state;
        DriverTables {
            scheduler: state.scheduler.table_sizes().total(),
            driver: jobs.len() + attempts.len() + writers.len() + broadcasts.len(),
        }
    }
}

impl State {
    pub(super) fn new(core: Weak<Core>, settings: Settings) -> Self {
        Self {
            core,
            scheduler: Scheduler::new(settings),
            follow_ups: VecDeque::new(),
            report: None,
            armed: None,
            now: Duration::ZERO,
            launcher: Launcher::Inside,
            links: BTreeMap::new(),
            last_loss: None,
            writers: HashMap::default(),
            attempts: HashMap::default(),
            jobs: BTreeMap::new(),
            next_job: 0,
            queries: HashMap::default(),
            broadcasts: HashMap::default(),
            usage_requests: HashMap::default(),
            log_requests: HashMap::default(),
            next_request: 0,
            watchers: Vec::new(),
            stopped: false,
            fatal: None,
            verdict: None,
        }
    }

    pub(super) fn handle(&mut self, core: &Core, event: Event) {
        if self.stopped {
            return;
        }
        self.now = core.started.elapsed();
        let mut next = Some(event);
        while let Some(event) = next {
            self.scheduler.handle(event, self.now);
            while let Some(command) = self.scheduler.poll_command() {
                self.carry_out(core, command);
            }
            self.report = None;
            next = self.follow_ups.pop_front();
        }
        if let Some(deadline) = self.scheduler.next_deadline()
            && self.armed.is_none_or(|armed| deadline < armed)
        {
            self.armed = Some(deadline);
            core.alarm.set(core.started + deadline);
        }
    }

    /// Frees what has been dropped since the last call.
    pub(super) fn release(&mut self, core: &Core) {
        for release in core.alarm.take_releases() {
            match release {
                Release::Node(node) => {
                    self.writers.remove(&node);
                    self.handle(core, Event::Forget { node });
                    self.announce(core, EventKind::DatasetForgotten { dataset: node.0 });
                }
                Release::Broadcast(id) => {
                    self.broadcasts.remove(&id);
                    self.tell_all(&Chore::DropBroadcast(id));
                }
            }
        }
    }

    pub(super) fn announce(&mut self, core: &Core, kind: EventKind) {
        if !self.stopped {
            let event = events::Event { at: core.started.elapsed(), kind };
            self.watchers.retain(|watcher| watcher.send(event.clone()).is_ok());
            core.monitor.record(event);
        }
    }

    pub(super) fn tell(&self, executor: ExecutorId, message: ToExecutor) {
        if let Some(link) = self.links.get(&executor) {
            link.send(message);
        }
    }

    pub(super) fn tell_all(&self, chore: &Chore) {
        self.links.values().for_each(|link| link.send(ToExecutor::Chore(chore.clone())));
    }

    fn carry_out(&mut self, core: &Core, command: Command) {
        match command {
            Command::StartExecutor { executor } => self.start_executor(core, executor),
            Command::RemoveExecutor { executor, reason } => {
                self.remove_executor(core, executor, Some(reason));
            }
            Command::ReleaseExecutor { executor } => self.remove_executor(core, executor, None),
            Command::StartAttempt { attempt, stage, number, root, job, wants_sizes } => {
                let properties = self.jobs[&job].properties.clone();
                let header = Header { attempt, stage, number, job, wants_sizes, properties };
                self.start_attempt(core, header, root);
            }
            Command::EndAttempt { attempt } => {
                let Some(Attempt { plan, informed, .. }) = self.attempts.remove(&attempt) else {
                    return;
                };
                let Header { stage, number, .. } = plan.header;
                self.announce(core, EventKind::StageEnded { stage: stage.0, attempt: number });
                for executor in informed {
                    self.tell(executor, ToExecutor::Chore(Chore::EndAttempt(attempt)));
                }
            }
            Command::Launch(launch) => self.launch(core, launch),
            Command::Kill { task, executor } => self.tell(executor, ToExecutor::Kill(task)),
            Command::AcceptResult { job, partition } => self.accept_result(core, job, partition),
            Command::CountUpdates { job, stage } => {
                self.count_updates(job, stage);
                self.accept_readings(core);
            }
            Command::RollBack { job, stage, results } => {
                self.roll_back(job, stage, results);
                self.roll_back_readings(stage);
                self.announce(core, EventKind::StageRolledBack { job: job.0, stage: stage.0 });
            }
            Command::EndJob { job, outcome } => {
                self.publish_readings(core);
                self.end_job(core, job, outcome);
            }
            Command::DropBlocks { node, before_epoch } => {
                self.tell_all(&Chore::DropBlocks { node, before_epoch });
                self.announce(core, EventKind::BlocksDiscarded { dataset: node.0, before_epoch });
            }
            Command::DropMapOutput { writer, output } => {
                let key = OutputKey { shuffle: writer.0, task: output.task.0 };
                self.tell(output.executor, ToExecutor::Chore(Chore::DropOutput(key)));
            }
            Command::DropShuffle { writer } => self.tell_all(&Chore::DropShuffle(writer)),
        }
    }

    fn start_attempt(&mut self, core: &Core, header: Header, root: NodeId) {
        let job = &self.jobs[&header.job];
        let writer = self.writers.get(&root);
        let writer = writer.map(|it| it.upgrade().expect("the job that needs a shuffle holds it"));
        let tasks = writer.as_ref().map_or(job.tasks, |writer| writer.partitions);
        let root = writer.unwrap_or_else(|| job.root.clone());
        self.announce(
            core,
            EventKind::StageStarted {
                job: header.job.0,
                stage: header.stage.0,
                attempt: header.number,
                tasks,
                missing: self.scheduler.size_of_attempt(header.attempt).unwrap_or(tasks),
                site: root.site.to_string(),
                root: root.id(),
            },
        );
        let id = header.attempt;
        let address_of = |executor| self.links.get(&executor)?.address;
        let (plan, bodies) = Plan::new(header, &root, &self.scheduler, address_of);
        let (plan, gang, informed) = (Arc::new(plan), Gang::default(), HashSet::default());
        self.attempts.insert(id, Attempt { plan, bodies, gang, informed, _root: root });
    }

    fn launch(&mut self, core: &Core, launch: Launch) {
        let attempt = self.attempts.get_mut(&launch.attempt).expect("tasks launch in an attempt");
        let Header { stage, number: stage_attempt, .. } = attempt.plan.header;
        if attempt.informed.insert(launch.executor) {
            let plan = attempt.plan.clone();
            self.tell(launch.executor, ToExecutor::Plan(plan));
        }
        self.tell(launch.executor, ToExecutor::Launch(launch));
        self.announce(
            core,
            EventKind::TaskStarted {
                task: launch.task.0,
                stage: stage.0,
                stage_attempt,
                partition: launch.partition,
                attempt: launch.number,
                executor: launch.executor.0,
                locality: launch.locality,
                speculative: launch.speculative,
            },
        );
    }
}
