//! Measures the scheduler on clusters far larger than the machine at hand.
//!
//! There are no faults and no audit here: tasks end in the order in which they were launched. Events
//! are built beforehand and timed in batches, so the figures are for the scheduler and not the clock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use firesteel_scheduler::{
    Command, Dependency, Event, ExecutorId, JobId, JobSpec, Launch, Mapping, NodeId, NodeSpec,
    Outcome, Scheduler, Settings,
};

use crate::scenario::host_name;

const EXECUTORS_PER_HOST: usize = 4;
const HOSTS_PER_RACK: usize = 20;

/// A scheduler with its executors up, and a stopwatch that runs while it works.
pub struct Cluster {
    scheduler: Scheduler,
    hosts: usize,
    /// With whether each is a map task.
    running: VecDeque<(Launch, bool)>,
    /// Whether the stage that is running writes a shuffle.
    mapping: bool,
    commands: Vec<Command>,
    jobs_ended: u64,
    next_node: u64,
    now: Duration,
    spent: Duration,
}

impl Cluster {
    /// A cluster of `executors` with `cores` each.
    pub fn new(executors: usize, cores: usize) -> Self {
        let settings = Settings { executors, network_timeout: None, ..Settings::default() };
        let hosts = executors.div_ceil(EXECUTORS_PER_HOST);
        let mut cluster = Self {
            scheduler: Scheduler::new(settings),
            hosts,
            running: VecDeque::new(),
            mapping: false,
            commands: Vec::new(),
            jobs_ended: 0,
            next_node: 0,
            now: Duration::ZERO,
            spent: Duration::ZERO,
        };
        let mut events = vec![Event::Start];
        let rack =
            |host| Event::Rack { host: host_name(host), rack: (host / HOSTS_PER_RACK).to_string() };
        events.extend((0..hosts).map(rack));
        events.extend((0..executors).map(|index| Event::ExecutorAdded {
            executor: ExecutorId(index as u64),
            host: host_name(index / EXECUTORS_PER_HOST),
            cores,
        }));
        cluster.handle(events);
        cluster
    }

    /// The time for one stage of `tasks`. If `located`, each prefers three hosts, as with HDFS.
    pub fn run_stage(&mut self, tasks: usize, located: bool) -> Duration {
        let mut source = self.node(tasks, None, None);
        if located {
            let replicas = |task: usize| {
                [0, 7, 131].map(|step| host_name((task + step) % self.hosts)).to_vec()
            };
            source.preferred_hosts = (0..tasks).map(replicas).collect();
        }
        self.run_job(vec![source], true)
    }

    /// The time for a shuffle of `width` maps by `width` reducers, which is not forgotten afterwards.
    pub fn run_shuffle(&mut self, width: usize) -> Duration {
        let writer = self.node(width, None, Some(width));
        let reader = self.node(width, Some(Dependency::Shuffle { writer: writer.id }), None);
        self.run_job(vec![writer, reader], false)
    }

    /// The time to define, run and forget a chain of `nodes` with two partitions each.
    pub fn run_chain(&mut self, nodes: usize, shuffles: bool) -> Duration {
        let mut chain = vec![self.node(2, None, None)];
        for _ in 1..nodes {
            let parent = NodeId(self.next_node - 1);
            let mut input = Dependency::Narrow { parent, mapping: Mapping::OneToOne };
            if shuffles {
                let writer = self.node(2, Some(input), Some(2));
                input = Dependency::Shuffle { writer: writer.id };
                chain.push(writer);
            }
            chain.push(self.node(2, Some(input), None));
        }
        self.run_job(chain, true)
    }

    fn node(
        &mut self,
        partitions: usize,
        input: Option<Dependency>,
        reducers: Option<usize>,
    ) -> NodeSpec {
        let id = NodeId(self.next_node);
        self.next_node += 1;
        let dependencies = input.into_iter().collect();
        NodeSpec {
            id,
            partitions,
            dependencies,
            preferred_hosts: Vec::new(),
            reducers,
            barrier: false,
        }
    }

    /// Runs a job on the last of `nodes`.
    fn run_job(&mut self, nodes: Vec<NodeSpec>, forget: bool) -> Duration {
        self.spent = Duration::ZERO;
        let (job, root) = (JobId(self.jobs_ended), &nodes[nodes.len() - 1]);
        let partitions = (0..root.partitions).collect();
        let submit = Event::Submit(JobSpec {
            job,
            root: root.id,
            partitions,
            pool: None,
            side_effects: false,
        });
        let forgets = nodes
            .iter()
            .rev()
            .filter(|_| forget)
            .map(|node| Event::Forget { node: node.id })
            .collect();
        self.handle(nodes.into_iter().map(Event::Define).chain([submit]).collect());
        while self.jobs_ended == job.0 {
            let mut events: Vec<_> = self.running.drain(..).map(report).collect();
            if events.is_empty() {
                self.now = self
                    .scheduler
                    .next_deadline()
                    .expect("an unfinished job has a task or a timer");
                events.push(Event::Tick);
            }
            self.now += Duration::from_millis(100);
            self.handle(events);
        }
        self.handle(forgets);
        self.spent
    }

    fn handle(&mut self, events: Vec<Event>) {
        let started = Instant::now();
        for event in events {
            self.scheduler.handle(event, self.now);
            self.commands.extend(std::iter::from_fn(|| self.scheduler.poll_command()));
            std::hint::black_box(self.scheduler.next_deadline());
        }
        self.spent += started.elapsed();
        for command in self.commands.drain(..) {
            match command {
                Command::StartAttempt { root, .. } => self.mapping = root.0 + 1 < self.next_node,
                Command::Launch(launch) => self.running.push_back((launch, self.mapping)),
                Command::EndJob { outcome, .. } => {
                    assert_eq!(outcome, Ok(()));
                    self.jobs_ended += 1;
                }
                _ => {}
            }
        }
    }
}

fn report((launch, is_map): (Launch, bool)) -> Event {
    let outcome = match is_map {
        true => Outcome::MapOutput { fingerprint: 0, sizes: Vec::new() },
        false => Outcome::Result,
    };
    Event::TaskEnded { task: launch.task, executor: launch.executor, records: 0, outcome }
}
