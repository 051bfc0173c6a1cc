//! Judges the scheduler from the outside.
//!
//! The audit sees what the driver sees: each event, the commands that follow, and the answers to the
//! public queries. From the events and commands alone it keeps its own [`Books`], and each command
//! must be justified by those books before it is entered in them.

mod answers;
mod books;
mod budgets;
mod exclusions;
mod locality;
mod order;
mod work;

use std::rc::Rc;
use std::time::Duration;

use books::{Books, News};
use firesteel_scheduler::{Block, Command, Event, Scheduler, Settings};

use crate::compute::Value;
use crate::program::Program;
use crate::report::{Tally, Verdict, ensure};
use crate::scenario::Scenario;

/// One event and all that could be seen straight after it.
pub(crate) struct Observation<'a> {
    pub now: Duration,
    pub event: &'a Event,
    pub value: Option<&'a Rc<Value>>,
    pub commands: &'a [Command],
    pub scheduler: &'a Scheduler,
    pub program: &'a Program,
    pub scenario: &'a Scenario,
}

pub(crate) struct Audit {
    books: Books,
    /// A second scheduler that is spared every repeated or stale message, and must not differ.
    twin: Scheduler,
}

impl Audit {
    pub fn new(settings: &Settings) -> Self {
        Self { books: Books::default(), twin: Scheduler::new(settings.clone()) }
    }

    pub fn observe(&mut self, seen: &Observation, tally: &mut Tally) -> Verdict {
        self.books.check_no_slot_idled(seen)?;
        self.compare_with_twin(seen, tally)?;
        let books = &mut self.books;
        let mut news = books.enter_event(seen, tally);
        for command in seen.commands {
            books.judge(command, &mut news, seen, tally)?;
            books.enter_command(command, seen, tally);
        }
        books.check_nothing_is_owed(&news)?;
        books.check_gangs(seen)?;
        books.watch_for_idle_slots(seen);
        books.check_registries(seen)?;
        books.check_progress(seen)
    }

    fn compare_with_twin(&mut self, seen: &Observation, tally: &mut Tally) -> Verdict {
        let is_lost = |executor| !self.books.executors.contains_key(executor);
        let substitute = match seen.event {
            Event::TaskEnded { executor, .. }
            | Event::Heartbeat { executor, .. }
            | Event::BlockStored { executor, .. }
            | Event::BlockDropped { executor, .. }
                if is_lost(executor) =>
            {
                Some(Event::Tick)
            }
            Event::ExecutorLost { executor, .. }
                if is_lost(executor) && !self.books.starting.contains(executor) =>
            {
                Some(Event::Tick)
            }
            Event::TaskEnded { task, executor, .. } if !self.books.tasks.contains_key(task) => {
                Some(Event::Heartbeat { executor: *executor, progress: Vec::new() })
            }
            _ => None,
        };
        let stale = substitute.is_some();
        self.twin.handle(substitute.unwrap_or_else(|| seen.event.clone()), seen.now);
        let expected: Vec<_> = std::iter::from_fn(|| self.twin.poll_command()).collect();
        if stale {
            tally.count("stale or repeated messages");
            ensure!(
                Fencing,
                expected == seen.commands,
                "without this message the commands are {expected:?}"
            );
        }
        ensure!(
            CleanEndAndReplay,
            expected == seen.commands,
            "a second scheduler gave {expected:?}"
        );
        Ok(())
    }
}

impl Books {
    fn judge(
        &mut self,
        command: &Command,
        news: &mut News,
        seen: &Observation,
        tally: &mut Tally,
    ) -> Verdict {
        match command {
            &Command::StartAttempt { stage, root, job, .. } => {
                self.check_start(root, job, seen)?;
                self.check_attempt_limits(stage, seen)
            }
            Command::Launch(launch) => {
                self.check_launch(launch, seen)?;
                self.check_task_limit(launch, seen)?;
                self.check_not_excluded(launch, seen)?;
                self.check_locality(launch, seen, tally)?;
                self.check_order(launch, seen)
            }
            &Command::EndAttempt { attempt } => {
                ensure!(
                    Slots,
                    self.attempts.contains_key(&attempt),
                    "attempt {attempt} ended twice"
                );
                ensure!(
                    Slots,
                    self.tasks_of(attempt).next().is_none(),
                    "attempt {attempt} still has tasks"
                );
                Ok(())
            }
            &Command::Kill { task, .. } => self.check_kill(task, news, seen),
            &Command::DropMapOutput { writer, output } => {
                self.check_drop(writer, output, news, seen)
            }
            &Command::DropBlocks { node, before_epoch } => {
                self.check_block_drop(node, before_epoch, news, seen)
            }
            &Command::AcceptResult { job, partition } => self.accept(job, partition, news),
            &Command::CountUpdates { job, stage } => self.count_updates(job, stage, news),
            &Command::RollBack { job, stage, results } => {
                self.roll_back(job, stage, results, news, seen)
            }
            Command::EndJob { job, outcome } => {
                ensure!(Progress, self.jobs.contains_key(job), "job {job} ended twice");
                match outcome {
                    Ok(()) => self.check_answer(*job, seen, tally),
                    Err(failure) => self.check_failure(*job, failure, news, seen, tally),
                }
            }
            Command::ReleaseExecutor { .. } => unreachable!("no scenario allocates dynamically"),
            Command::StartExecutor { .. } => {
                let wanted = seen.scenario.settings.executors;
                ensure!(
                    Budgets,
                    self.executors.len() + self.starting.len() < wanted,
                    "too many executors"
                );
                Ok(())
            }
            Command::RemoveExecutor { executor, reason } => {
                self.check_removal(*executor, reason, seen)
            }
            Command::DropShuffle { writer } => {
                ensure!(
                    LeastWork,
                    seen.program[*writer].references == 0,
                    "shuffle {writer} is still in use"
                );
                Ok(())
            }
        }
    }

    /// The scheduler's answers to the driver's queries must be what the books say.
    fn check_registries(&self, seen: &Observation) -> Verdict {
        let in_slots = seen.scheduler.table_sizes().tasks;
        ensure!(
            Slots,
            in_slots == self.tasks.len(),
            "{in_slots} slots are taken by {} tasks",
            self.tasks.len()
        );
        for node in seen.program.live() {
            let id = node.spec.id;
            for (map, &output) in seen.scheduler.map_outputs(id).iter().enumerate() {
                let expected = self.outputs.get(&(id, map)).map(|registered| registered.output);
                ensure!(
                    Fencing,
                    output == expected,
                    "map {map} of node {id} is {output:?}, not {expected:?}"
                );
            }
            let Some(epoch) = seen.scheduler.cache_epoch(id) else { continue };
            for partition in 0..node.spec.partitions {
                let mut holders =
                    seen.scheduler.block_holders(Block { node: id, epoch, partition });
                holders.sort_unstable();
                let agree = self.holders(id, partition).eq(holders.iter().copied());
                ensure!(
                    Fencing,
                    agree,
                    "block {partition} of node {id} is said to be on {holders:?}"
                );
            }
        }
        Ok(())
    }

    fn check_progress(&self, seen: &Observation) -> Verdict {
        let deadline = seen.scheduler.next_deadline();
        ensure!(Progress, deadline.is_none_or(|at| at >= seen.now), "a timer is set for the past");
        let waiting = !self.tasks.is_empty() || !self.starting.is_empty() || deadline.is_some();
        ensure!(
            Progress,
            waiting || self.jobs.is_empty(),
            "jobs {:?} wait for nothing",
            self.jobs.keys()
        );
        Ok(())
    }
}
