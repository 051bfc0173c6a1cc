//! Plays the driver and the executors by hand. A task is named by its root and partition: "map 1".

mod lineage;

use std::collections::BTreeMap;
use std::time::Duration;

pub use firesteel_scheduler::*;

pub const NOTHING: [&str; 0] = [];

/// Spark's defaults, less the two that put a timer or a preference into every test.
pub fn settings() -> Settings {
    Settings { network_timeout: None, reduce_locality: false, ..Settings::default() }
}

pub fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

pub fn narrow(parent: NodeId) -> Dependency {
    Dependency::Narrow { parent, mapping: Mapping::OneToOne }
}

#[derive(Clone)]
pub struct Task {
    pub name: String,
    pub launch: Launch,
    root: NodeId,
    killed: bool,
}

struct Plan {
    root: NodeId,
    outputs: BTreeMap<NodeId, Vec<Option<MapOutput>>>,
}

pub struct Sim {
    pub scheduler: Scheduler,
    pub now: Duration,
    /// Every command so far.
    pub log: Vec<Command>,
    nodes: Vec<(String, NodeSpec)>,
    plans: BTreeMap<AttemptId, Plan>,
    tasks: Vec<Task>,
    launched: Vec<String>,
    starting: Vec<ExecutorId>,
    outcomes: BTreeMap<JobId, Result<(), JobFailure>>,
    jobs: u64,
}

impl Sim {
    /// Executor 0 is on host "h0", and so on.
    pub fn new(executors: usize, cores: usize) -> Self {
        Self::with(settings(), executors, cores)
    }

    pub fn with(settings: Settings, executors: usize, cores: usize) -> Self {
        let mut sim = Self::starting(Settings { executors, ..settings });
        (0..executors).for_each(|host| drop(sim.add_executor(&format!("h{host}"), cores)));
        sim
    }

    /// With one core on each executor.
    pub fn on_hosts(settings: Settings, hosts: &[&str]) -> Self {
        let mut sim = Self::starting(Settings { executors: hosts.len(), ..settings });
        hosts.iter().for_each(|host| drop(sim.add_executor(host, 1)));
        sim
    }

    /// The executors have been asked for, and none is up.
    pub fn starting(settings: Settings) -> Self {
        let mut sim = Self {
            scheduler: Scheduler::new(settings),
            now: Duration::ZERO,
            log: Vec::new(),
            nodes: Vec::new(),
            plans: BTreeMap::new(),
            tasks: Vec::new(),
            launched: Vec::new(),
            starting: Vec::new(),
            outcomes: BTreeMap::new(),
            jobs: 0,
        };
        sim.send(Event::Start);
        sim
    }

    /// Returns the commands that follow.
    pub fn send(&mut self, event: Event) -> Vec<Command> {
        self.scheduler.handle(event, self.now);
        let commands: Vec<_> = std::iter::from_fn(|| self.scheduler.poll_command()).collect();
        commands.iter().for_each(|command| self.obey(command));
        self.log.extend(commands.iter().cloned());
        commands
    }

    fn obey(&mut self, command: &Command) {
        match *command {
            Command::StartExecutor { executor } => self.starting.push(executor),
            Command::RemoveExecutor { executor, .. } | Command::ReleaseExecutor { executor } => {
                self.starting.retain(|&starting| starting != executor);
                self.tasks.retain(|task| task.launch.executor != executor);
            }
            Command::StartAttempt { attempt, root, .. } => {
                // The nodes just before the root are enough for any test, and keep long chains cheap.
                let nearby = (root.0.saturating_sub(12)..root.0).map(NodeId);
                let outputs =
                    nearby.map(|id| (id, self.scheduler.map_outputs(id).to_vec())).collect();
                self.plans.insert(attempt, Plan { root, outputs });
            }
            Command::EndAttempt { attempt } => assert!(self.plans.remove(&attempt).is_some()),
            Command::Launch(launch) => {
                let root = self.plans[&launch.attempt].root;
                let name = format!("{} {}", self.nodes[root.0 as usize].0, launch.partition);
                self.launched.push(name.clone());
                self.tasks.push(Task { name, launch, root, killed: false });
            }
            Command::Kill { task, .. } => {
                self.tasks.iter_mut().find(|it| it.launch.task == task).unwrap().killed = true;
            }
            Command::EndJob { job, ref outcome } => {
                assert!(self.outcomes.insert(job, outcome.clone()).is_none())
            }
            _ => {}
        }
    }

    /// Lets time pass, firing each timer on the way.
    pub fn wait(&mut self, time: f64) {
        let end = self.now + seconds(time);
        while let Some(at) = self.scheduler.next_deadline().filter(|&at| at <= end) {
            self.now = self.now.max(at);
            self.send(Event::Tick);
        }
        self.now = end;
    }

    // Executors.

    /// Brings up the executor that was asked for first.
    pub fn add_executor(&mut self, host: &str, cores: usize) -> Vec<Command> {
        let executor = self.starting.remove(0);
        self.send(Event::ExecutorAdded { executor, host: host.to_owned(), cores })
    }

    pub fn executors_starting(&self) -> Vec<u64> {
        self.starting.iter().map(|executor| executor.0).collect()
    }

    pub fn crash(&mut self, executor: u64) -> Vec<Command> {
        let reason = "killed by signal 9 (SIGKILL)".to_owned();
        self.send(Event::ExecutorLost { executor: ExecutorId(executor), reason, crashed: true })
    }

    /// Ends an executor on purpose.
    pub fn dismiss(&mut self, executor: u64) -> Vec<Command> {
        let reason = "a task would not stop".to_owned();
        self.send(Event::ExecutorLost { executor: ExecutorId(executor), reason, crashed: false })
    }

    pub fn heartbeat(&mut self, executor: u64) -> Vec<Command> {
        self.send(Event::Heartbeat { executor: ExecutorId(executor), progress: Vec::new() })
    }

    // Jobs.

    pub fn submit(&mut self, root: NodeId) -> JobId {
        self.submit_with(root, |_| {})
    }

    pub fn submit_with(&mut self, root: NodeId, change: impl FnOnce(&mut JobSpec)) -> JobId {
        let (job, partitions) = (JobId(self.jobs), (0..self.width(root)).collect());
        self.jobs += 1;
        let mut spec = JobSpec { job, root, partitions, pool: None, side_effects: false };
        change(&mut spec);
        self.send(Event::Submit(spec));
        job
    }

    /// A job of one stage whose tasks are called "task".
    pub fn submit_tasks(&mut self, count: usize) -> JobId {
        let root = self.source("task", count);
        self.submit(root)
    }

    /// Runs a job to its end, and clears the list of launches.
    pub fn run(&mut self, root: NodeId) {
        let job = self.submit(root);
        self.run_to_end(job);
    }

    pub fn cancel(&mut self, job: JobId) -> Vec<Command> {
        self.send(Event::Cancel { job, reason: "enough".to_owned() })
    }

    pub fn outcome(&self, job: JobId) -> Option<Result<(), JobFailure>> {
        self.outcomes.get(&job).cloned()
    }

    pub fn abort_message(&self, job: JobId) -> String {
        match self.outcome(job) {
            Some(Err(JobFailure::Aborted { message })) => message,
            other => panic!("job {job} was not aborted: {other:?}"),
        }
    }

    /// The partition, the number of failures and the message.
    pub fn task_failure(&self, job: JobId) -> (usize, u32, String) {
        match self.outcome(job) {
            Some(Err(JobFailure::Task { partition, failures, message, .. })) => {
                (partition, failures, message)
            }
            other => panic!("job {job} was not failed by a task: {other:?}"),
        }
    }

    /// Lets every task succeed until the job has, and returns the launches.
    pub fn run_to_end(&mut self, job: JobId) -> Vec<String> {
        while self.outcome(job).is_none() {
            if self.tasks.is_empty() {
                let deadline =
                    self.scheduler.next_deadline().expect("the job is waiting for nothing");
                assert!(deadline < seconds(1e4), "the job is getting nowhere");
                self.now = self.now.max(deadline);
                self.send(Event::Tick);
            }
            self.finish_running();
        }
        assert_eq!(self.outcome(job), Some(Ok(())));
        self.launched()
    }

    // Tasks.

    /// The tasks launched since the last call, in order.
    pub fn launched(&mut self) -> Vec<String> {
        std::mem::take(&mut self.launched)
    }

    /// The tasks that are running and have not been killed, sorted.
    pub fn running(&self) -> Vec<String> {
        self.list(false, |task| task.name.clone())
    }

    /// The same with their executors: "map 1 on 0".
    pub fn placed(&self) -> Vec<String> {
        self.list(false, |task| format!("{} on {}", task.name, task.launch.executor))
    }

    pub fn killed(&self) -> Vec<String> {
        self.list(true, |task| task.name.clone())
    }

    fn list(&self, killed: bool, describe: impl Fn(&Task) -> String) -> Vec<String> {
        let mut list: Vec<_> =
            self.tasks.iter().filter(|task| task.killed == killed).map(describe).collect();
        list.sort();
        list
    }

    /// The latest task of that name that is still in a slot.
    pub fn task(&self, name: &str) -> Task {
        let task = self.tasks.iter().rfind(|task| task.name == name);
        task.unwrap_or_else(|| panic!("{name} is not among {:?}", self.running())).clone()
    }

    pub fn executor_of(&self, name: &str) -> u64 {
        self.task(name).launch.executor.0
    }

    pub fn report(&mut self, task: &Task, outcome: Outcome) -> Vec<Command> {
        let Launch { task, executor, .. } = task.launch;
        self.tasks.retain(|running| running.launch.task != task);
        self.send(Event::TaskEnded { task, executor, records: 100, outcome })
    }

    pub fn end(&mut self, name: &str, outcome: Outcome) -> Vec<Command> {
        self.report(&self.task(name), outcome)
    }

    pub fn succeed(&mut self, task: &Task) -> Vec<Command> {
        let is_map = self.nodes[task.root.0 as usize].1.reducers.is_some();
        let output = Outcome::MapOutput { fingerprint: 0, sizes: Vec::new() };
        self.report(task, if is_map { output } else { Outcome::Result })
    }

    pub fn finish(&mut self, name: &str) -> Vec<Command> {
        self.succeed(&self.task(name))
    }

    /// Finishes a map with other output than `finish` gives.
    pub fn finish_differently(&mut self, name: &str) -> Vec<Command> {
        self.end(name, Outcome::MapOutput { fingerprint: 1, sizes: Vec::new() })
    }

    /// Finishes the tasks that are in slots now, and not those that take their places.
    pub fn finish_running(&mut self) {
        self.tasks.clone().iter().for_each(|task| drop(self.succeed(task)));
    }

    pub fn stop_killed(&mut self) {
        for task in self.tasks.clone().iter().filter(|task| task.killed) {
            self.report(task, Outcome::Killed);
        }
    }

    pub fn fail(&mut self, name: &str) -> Vec<Command> {
        self.end(name, Outcome::Failed { message: "ValueError: n/a".to_owned(), retry: true })
    }

    /// Fails a task for want of the output that its attempt's plan names.
    pub fn fail_fetch(
        &mut self,
        name: &str,
        (writer, map): (NodeId, usize),
        unreachable: bool,
    ) -> Vec<Command> {
        let output = self.plans[&self.task(name).launch.attempt].outputs[&writer][map];
        let message = "connection reset".to_owned();
        self.end(name, Outcome::FetchFailed { writer, map, output, unreachable, message })
    }

    // The log.

    pub fn count(&self, test: impl Fn(&Command) -> bool) -> usize {
        self.log.iter().filter(|command| test(command)).count()
    }

    pub fn attempts_at(&self, node: NodeId) -> usize {
        self.count(|command| matches!(command, Command::StartAttempt { root, .. } if *root == node))
    }

    pub fn updates_counted(&self) -> usize {
        self.count(|command| matches!(command, Command::CountUpdates { .. }))
    }

    /// The executor that holds each map's output.
    pub fn holders(&self, writer: NodeId) -> Vec<Option<u64>> {
        self.scheduler
            .map_outputs(writer)
            .iter()
            .map(|output| output.map(|it| it.executor.0))
            .collect()
    }
}
