//! The simulated clock and network, and the loop that runs everything else.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use firesteel_scheduler::{Event, ExecutorId, NodeId, Scheduler};

use crate::audit::Audit;
use crate::compute::Value;
use crate::driver::Driver;
use crate::executor::{Process, Step};
use crate::program::Program;
use crate::random::Random;
use crate::report::{Tally, Verdict, Violation, ensure};
use crate::scenario::{Scenario, host_name};
use crate::user::User;

/// How long the jobs may take to end once the faults have stopped.
const TIME_TO_FINISH: Duration = Duration::from_secs(3600);
/// More events than this in one run are a loop in which no time passes.
const MOST_EVENTS: usize = 200_000;

pub(crate) enum Happening {
    UserAction,
    Fault,
    /// The user drops every handle.
    Calm,
    /// A message reaches the driver, with the task's value if it reports a success.
    Message(Event, Option<Rc<Value>>),
    /// The files of a checkpoint are durable, as computed in this generation of the node.
    Checkpoint(NodeId, u64, Vec<Rc<Value>>),
    OnExecutor(ExecutorId, Step),
}

pub(crate) struct World<'a> {
    pub random: Random,
    pub scenario: Scenario,
    pub now: Duration,
    agenda: BTreeMap<(Duration, u64), Happening>,
    scheduled: u64,
    pub scheduler: Scheduler,
    pub program: Program,
    pub user: User,
    pub driver: Driver,
    pub processes: BTreeMap<ExecutorId, Process>,
    pub audit: Audit,
    pub tally: Tally,
    trace: Option<&'a mut dyn FnMut(String)>,
}

impl<'a> World<'a> {
    pub fn new(seed: u64, trace: Option<&'a mut (dyn FnMut(String) + '_)>) -> Self {
        let mut random = Random(seed);
        let scenario = Scenario::new(&mut random);
        Self {
            now: Duration::ZERO,
            agenda: BTreeMap::new(),
            scheduled: 0,
            scheduler: Scheduler::new(scenario.settings.clone()),
            program: Program::default(),
            user: User::default(),
            driver: Driver::default(),
            processes: BTreeMap::new(),
            audit: Audit::new(&scenario.settings),
            tally: Tally::default(),
            trace: trace.map(|trace| trace as &mut dyn FnMut(String)),
            random,
            scenario,
        }
    }

    pub fn run(mut self) -> Result<Tally, Violation> {
        self.begin()?;
        let limit = self.scenario.calm_from + TIME_TO_FINISH;
        for _ in 0..MOST_EVENTS {
            if self.is_over() {
                self.check_nothing_is_left()?;
                return Ok(self.tally);
            }
            let next = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let tick =
                self.scheduler.next_deadline().filter(|&at| next.is_none_or(|next| at < next));
            let Some(at) = tick.or(next).filter(|&at| at <= limit) else { break };
            self.now = self.now.max(at);
            if tick.is_some() {
                self.handle(Event::Tick)?;
            } else if let Some((_, happening)) = self.agenda.pop_first() {
                self.dispatch(happening)?;
            }
            for node in std::mem::take(&mut self.program.unreferenced) {
                self.handle(Event::Forget { node })?;
            }
        }
        let (jobs, tables) = (self.driver.jobs.keys(), self.scheduler.table_sizes());
        Err(Violation {
            invariant: crate::Invariant::Progress,
            detail: format!("stuck at {:?} with jobs {jobs:?} and {tables:?}", self.now),
        })
    }

    fn begin(&mut self) -> Verdict {
        if let Some(trace) = &mut self.trace {
            trace(format!("{:#?}", self.scenario));
        }
        for host in 0..=self.scenario.hosts {
            if let Some(rack) = self.scenario.rack_of(host) {
                self.handle(Event::Rack { host: host_name(host), rack: format!("rack-{rack}") })?;
            }
        }
        let span = self.scenario.calm_from.as_millis() as usize - 1;
        for count in 0..self.scenario.user_actions + self.scenario.faults {
            let at = self.random.millis(0..=span);
            let is_user = count < self.scenario.user_actions;
            self.schedule(at, if is_user { Happening::UserAction } else { Happening::Fault });
        }
        self.schedule(self.scenario.calm_from, Happening::Calm);
        self.handle(Event::Start)
    }

    fn dispatch(&mut self, happening: Happening) -> Verdict {
        match happening {
            Happening::UserAction => return self.act_as_user(),
            Happening::Fault => self.inject_fault(),
            Happening::Calm => self.drop_all_handles(),
            Happening::Message(event, value) => return self.receive(event, value),
            Happening::Checkpoint(node, generation, values) => {
                return self.cut(node, generation, values);
            }
            Happening::OnExecutor(executor, step) => return self.step_executor(executor, step),
        }
        Ok(())
    }

    /// Whether every job has ended and nothing is left to happen but heartbeats.
    fn is_over(&self) -> bool {
        let is_heartbeat = |happening: &Happening| {
            matches!(
                happening,
                Happening::OnExecutor(_, Step::Heartbeat)
                    | Happening::Message(Event::Heartbeat { .. }, _)
            )
        };
        self.is_calm() && self.driver.is_idle() && self.agenda.values().all(is_heartbeat)
    }

    fn check_nothing_is_left(&self) -> Verdict {
        let tables = self.scheduler.table_sizes();
        ensure!(CleanEndAndReplay, tables.total() == 0, "the scheduler still has {tables:?}");
        for (id, process) in &self.processes {
            ensure!(CleanEndAndReplay, process.memory.is_empty(), "executor {id} still holds data");
        }
        Ok(())
    }

    pub fn is_calm(&self) -> bool {
        self.now >= self.scenario.calm_from
    }

    /// True `chance` times in a hundred, until the faults stop.
    pub fn is_unlucky(&mut self, chance: usize) -> bool {
        !self.is_calm() && self.random.percent(chance)
    }

    pub fn schedule(&mut self, delay: Duration, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), happening);
    }

    /// Sends the driver a message, which may be overtaken by later ones and may arrive twice.
    pub fn send(&mut self, event: Event, value: Option<Rc<Value>>) {
        if self.is_unlucky(self.scenario.chances.repeated_message) {
            let delay = self.random.millis(0..=3000);
            self.schedule(delay, Happening::Message(event.clone(), value.clone()));
        }
        let delay = self.latency();
        self.schedule(delay, Happening::Message(event, value));
    }

    pub fn latency(&mut self) -> Duration {
        let slow = self.is_unlucky(self.scenario.chances.slow_message);
        self.random.millis(if slow { 0..=2000 } else { 0..=3 })
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace(format!("{:>9.3} {}", self.now.as_secs_f64(), line()));
        }
    }
}
