//! A simulated executor process: it runs tasks, holds data, and knows only what it has been told.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use firesteel_scheduler::{Event, ExecutorId, Launch, NodeId, Outcome, TaskId};

use crate::compute::{Failure, Plan, Value};
use crate::memory::Memory;
use crate::random::mix;
use crate::report::Verdict;
use crate::scenario::host_name;
use crate::world::{Happening, World};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Something for an executor to do.
#[derive(Clone)]
pub(crate) enum Step {
    Heartbeat,
    Launch(Launch, Rc<Plan>),
    /// The moment at which a task reads all its input.
    Read(TaskId),
    Finish(TaskId),
    Kill(TaskId),
    DropBlocks(NodeId, u64),
    DropOutput(TaskId),
    DropShuffle(NodeId),
    Exit,
}

struct Running {
    launch: Launch,
    plan: Rc<Plan>,
    value: Option<Rc<Value>>,
}

pub(crate) struct Process {
    pub host: usize,
    pub memory: Memory,
    pub frozen_until: Duration,
    /// Until then it fails every task at once, as with a full disk.
    pub broken_until: Duration,
    /// When the driver's last message arrives. Its messages share a connection, so they keep their order.
    told_until: Duration,
    running: BTreeMap<TaskId, Running>,
}

impl World<'_> {
    pub(crate) fn start_process(&mut self, executor: ExecutorId) {
        let mut delay = self.random.millis(0..=300);
        if self.is_unlucky(self.scenario.chances.failed_start) {
            match (self.random.below(4), self.scenario.settings.network_timeout) {
                (0, Some(_)) => return,
                (1, Some(timeout)) => delay += timeout,
                _ => {
                    let lost = Event::ExecutorLost {
                        executor,
                        reason: "exit code 1".to_owned(),
                        crashed: true,
                    };
                    return self.schedule(delay, Happening::Message(lost, None));
                }
            }
        }
        let host = self.random.below(self.scenario.hosts);
        let cores =
            if self.random.percent(85) { self.scenario.cores } else { self.random.within(1..=4) };
        let process = Process {
            host,
            memory: Memory::new(self.scenario.memory, cores),
            frozen_until: Duration::ZERO,
            broken_until: Duration::ZERO,
            told_until: Duration::ZERO,
            running: BTreeMap::new(),
        };
        self.processes.insert(executor, process);
        let added = Event::ExecutorAdded { executor, host: host_name(host), cores };
        self.schedule(delay, Happening::Message(added, None));
        if self.scenario.settings.network_timeout.is_some() {
            self.schedule(delay, Happening::OnExecutor(executor, Step::Heartbeat));
        }
    }

    /// Sends an executor a message from the driver.
    pub(crate) fn tell(&mut self, executor: ExecutorId, step: Step) {
        let arrival = self.now + self.latency();
        let Some(process) = self.processes.get_mut(&executor) else { return };
        process.told_until = process.told_until.max(process.frozen_until).max(arrival);
        let delay = process.told_until - self.now;
        self.schedule(delay, Happening::OnExecutor(executor, step));
    }

    /// Ends a process, and has its connection close.
    pub(crate) fn end_process(&mut self, executor: ExecutorId, reason: &str, crashed: bool) {
        self.processes.remove(&executor);
        self.send(Event::ExecutorLost { executor, reason: reason.to_owned(), crashed }, None);
    }

    pub(crate) fn step_executor(&mut self, executor: ExecutorId, step: Step) -> Verdict {
        let Some(process) = self.processes.get_mut(&executor) else { return Ok(()) };
        if process.frozen_until > self.now {
            let delay = process.frozen_until - self.now;
            self.schedule(delay, Happening::OnExecutor(executor, step));
            return Ok(());
        }
        match step {
            Step::Heartbeat => {
                let progress =
                    process.running.keys().map(|&task| (task, self.random.next() % 100)).collect();
                self.send(Event::Heartbeat { executor, progress }, None);
                self.schedule(HEARTBEAT_INTERVAL, Happening::OnExecutor(executor, Step::Heartbeat));
            }
            Step::Launch(launch, plan) => {
                process.running.insert(launch.task, Running { launch, plan, value: None });
                process.memory.start_task(launch.task, self.random.next() % 60)?;
                let delay = if process.broken_until > self.now {
                    Duration::ZERO
                } else {
                    self.half_a_task()
                };
                self.schedule(delay, Happening::OnExecutor(executor, Step::Read(launch.task)));
            }
            Step::Read(task) => self.read(executor, task)?,
            Step::Finish(task) => self.finish(executor, task)?,
            // Some code ignores the request, and reports as if nothing had happened.
            Step::Kill(_) if self.random.percent(40) => {}
            Step::Kill(task) => self.end_task(executor, task, Outcome::Killed, None),
            Step::DropBlocks(node, before_epoch) => {
                process
                    .memory
                    .drop_blocks(|block| block.node == node && block.epoch < before_epoch);
            }
            Step::DropOutput(dropped) => process.memory.drop_outputs(|task, _| task == dropped),
            Step::DropShuffle(dropped) => {
                process.memory.drop_outputs(|_, writer| writer == dropped)
            }
            Step::Exit => self.end_process(executor, "told to exit", false),
        }
        let Some(process) = self.processes.get_mut(&executor) else { return Ok(()) };
        process.memory.check()?;
        for block in std::mem::take(&mut process.memory.evicted) {
            self.tally.count("blocks evicted");
            self.send(Event::BlockDropped { executor, block }, None);
        }
        Ok(())
    }

    fn half_a_task(&mut self) -> Duration {
        let slowdown = if self.is_unlucky(self.scenario.chances.straggler) { 10 } else { 1 };
        self.random.millis(1..=self.scenario.longest_task_millis / 2) * slowdown
    }

    fn read(&mut self, executor: ExecutorId, task: TaskId) -> Verdict {
        let process = &self.processes[&executor];
        let Some(running) = process.running.get(&task) else { return Ok(()) };
        let (launch, plan) = (running.launch, running.plan.clone());
        let failed = |message: &str| Outcome::Failed { message: message.to_owned(), retry: true };
        let result = if process.broken_until > self.now {
            Err(Failure::Task(failed("no space left on device")))
        } else if self.is_unlucky(self.scenario.chances.task_failure) {
            Err(Failure::Task(match self.random.below(8) {
                0 => Outcome::BlockLost { message: "bad spill file".to_owned() },
                1 => Outcome::Killed,
                _ => failed("bad luck"),
            }))
        } else {
            self.compute(&launch, &plan)
        };
        match result {
            Ok(value) => {
                if let Some(running) =
                    self.processes.get_mut(&executor).and_then(|it| it.running.get_mut(&task))
                {
                    running.value = Some(value);
                }
                let delay = self.half_a_task();
                self.schedule(delay, Happening::OnExecutor(executor, Step::Finish(task)));
            }
            Err(Failure::Task(outcome)) => self.end_task(executor, task, outcome, None),
            Err(Failure::Crash) => {
                self.end_process(executor, "killed by signal 11 (SIGSEGV)", true)
            }
            Err(Failure::Violation(violation)) => return Err(violation),
        }
        Ok(())
    }

    fn finish(&mut self, executor: ExecutorId, task: TaskId) -> Verdict {
        let Some(process) = self.processes.get_mut(&executor) else { return Ok(()) };
        let Some(Running { plan, value: Some(value), .. }) = process.running.get(&task) else {
            return Ok(());
        };
        let value = value.clone();
        let outcome = match self.program[plan.root].spec.reducers {
            None => Outcome::Result,
            Some(reducers) => {
                let reported = if plan.wants_sizes { reducers as u64 } else { 0 };
                let sizes =
                    (0..reported).map(|reducer| (mix(value.hash, reducer) % 8).pow(3)).collect();
                process.memory.store_output(task, value.clone())?;
                Outcome::MapOutput { fingerprint: value.hash, sizes }
            }
        };
        self.end_task(executor, task, outcome, Some(value));
        Ok(())
    }

    fn end_task(
        &mut self,
        executor: ExecutorId,
        task: TaskId,
        outcome: Outcome,
        value: Option<Rc<Value>>,
    ) {
        let Some(process) = self.processes.get_mut(&executor) else { return };
        if process.running.remove(&task).is_some() {
            process.memory.end_task(task);
            let records = self.random.next() % 100;
            self.send(Event::TaskEnded { task, executor, records, outcome }, value);
        }
    }
}
