//! What follows from the way a task ended.

use crate::cluster::Task;
use crate::recovery::{FetchFailure, Setback};
use crate::stage::Work;
use crate::topology::Site;
use crate::{Command, ExecutorId, JobFailure, MapOutput, Outcome, Scheduler, TaskId};

/// A way to fail that uses up some limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The task's own code failed there.
    Error(Site),
    /// The same, and another attempt cannot help.
    Fatal,
    /// Its executor died.
    Crash,
    BlockLost,
}

impl Scheduler {
    pub(crate) fn end_task(
        &mut self,
        id: TaskId,
        executor: ExecutorId,
        records: u64,
        outcome: Outcome,
    ) {
        let Some((site, task)) = self.cluster.vacate(executor, id, self.now) else { return };
        self.offers.freed = Some(executor);
        let output = MapOutput { executor, task: id };
        if !self.take_report(&task) {
            if matches!(outcome, Outcome::MapOutput { .. }) {
                let writer = self.attempts[&task.attempt].root;
                self.commands.push_back(Command::DropMapOutput { writer, output });
            }
            return self.release(task.attempt);
        }

        let is_map = matches!(self.stages[task.stage].work, Work::Map(_));
        match outcome {
            Outcome::Result if !is_map => {
                self.accept_result(&task);
                self.succeed(&task, records);
            }
            Outcome::MapOutput { fingerprint, sizes } if is_map => {
                let differs = self.register_output(&task, output, fingerprint, &sizes);
                let writer = self.stages[task.stage].root;
                self.succeed(&task, records);
                if differs {
                    self.roll_back_readers(writer, task.index);
                }
            }
            Outcome::Result | Outcome::MapOutput { .. } => {
                let message = "the task's report is of the wrong kind for its stage".to_owned();
                self.fail_task(&task, Fault::Fatal, message);
            }
            Outcome::Failed { message, retry } => {
                self.fail_task(
                    &task,
                    if retry { Fault::Error(site) } else { Fault::Fatal },
                    message,
                );
            }
            Outcome::BlockLost { message } => self.fail_task(&task, Fault::BlockLost, message),
            Outcome::FetchFailed { writer, map, output, unreachable, message } => {
                self.fail_fetch(&task, FetchFailure { writer, map, output, unreachable, message });
            }
            Outcome::Killed => self.rerun(task.stage, task.index),
        }
        self.release(task.attempt);
    }

    /// Takes a task off its stage's list. False if it was killed, so that its end means nothing.
    pub(crate) fn take_report(&mut self, task: &Task) -> bool {
        self.stages
            .get_mut(task.stage)
            .is_some_and(|stage| stage.run.remove_running(task.index, task.id))
    }

    fn accept_result(&mut self, task: &Task) {
        let Work::Result(results) = &mut self.stages[task.stage].work else { return };
        results.accepted[task.index] = true;
        results.missing -= 1;
        let (job, partition) = (results.job, results.partitions[task.index]);
        self.commands.push_back(Command::AcceptResult { job, partition });
        self.commands.push_back(Command::CountUpdates { job, stage: task.stage });
    }

    /// True if the output differs from an earlier one that something may have read.
    fn register_output(
        &mut self,
        task: &Task,
        output: MapOutput,
        fingerprint: u64,
        sizes: &[u64],
    ) -> bool {
        let job = self.stages[task.stage].run.jobs.first().copied();
        let shuffle = self.stages.shuffle_mut(task.stage);
        if let Some(job) = job
            && shuffle.count_once(task.index, job)
        {
            self.commands.push_back(Command::CountUpdates { job, stage: task.stage });
        }
        if !shuffle.is_held_by(output.executor) {
            self.cluster.set_holds_output(output.executor, task.stage, true);
        }
        shuffle.current_from = self.next_attempt;
        shuffle.register(task.index, output, fingerprint, sizes) && shuffle.consumed
    }

    fn succeed(&mut self, task: &Task, records: u64) {
        self.trust_executors_again();
        let stage = &mut self.stages[task.stage];
        let run = &mut stage.run;
        run.progressed = true;
        if !run.histories.is_empty() {
            run.histories.remove(&task.index);
        }
        if self.settings.speculation.is_some() {
            let loser = run.running.remove(&task.index);
            if let Some(id) = run.active
                && let Some(attempt) = self.attempts.get_mut(&id)
            {
                attempt.successes.add(self.now - task.started, records);
                attempt.pending.remove(task.index);
                self.pools.requeue(id, attempt);
            }
            if let Some(copies) = loser {
                self.kill(copies.first.0, copies.first.1);
            }
        }
        if self.stages[task.stage].missing() == 0 {
            self.complete(task.stage);
        }
    }

    /// Counts a fault against a task, then retries it or gives up.
    pub(crate) fn fail_task(&mut self, task: &Task, fault: Fault, message: String) {
        let stage = &mut self.stages[task.stage];
        let partition = stage.partition(task.index);
        let attempt = self.attempts.get_mut(&task.attempt).expect("an attempt outlives its tasks");
        if attempt.barrier && fault != Fault::Fatal {
            return self.interrupt(task.stage, Setback::BarrierTaskFailed { partition, message });
        }
        if !attempt.active && matches!(fault, Fault::Error(_)) {
            return self.rerun(task.stage, task.index);
        }

        let history = stage.run.histories.entry(task.index).or_default();
        history.last_message = message;
        match fault {
            Fault::Error(site) => {
                history.failures += 1;
                history.failed_on.push(site);
                history.failed_on.sort_unstable();
                if let Some(rules) = &self.settings.exclusion {
                    attempt.exclusions.record(site, task.index, rules);
                }
            }
            Fault::Fatal => history.failures += 1,
            Fault::Crash => {
                history.failures += 1;
                history.lasting += 1;
                history.crashed = true;
                // This limit will end a stage that only ever crashes, and with a better message.
                stage.run.progressed = true;
            }
            Fault::BlockLost => history.blocks_lost += 1,
        }
        let failures = match fault {
            Fault::Fatal => history.failures,
            Fault::BlockLost
                if history.blocks_lost > self.settings.stage_max_consecutive_attempts =>
            {
                history.blocks_lost
            }
            Fault::Error(_) | Fault::Crash
                if history.failures >= self.settings.task_max_failures =>
            {
                history.failures
            }
            _ => return self.rerun(task.stage, task.index),
        };
        let message = std::mem::take(&mut history.last_message);
        self.fail_stage(
            task.stage,
            JobFailure::Task { stage: task.stage, partition, failures, message },
        );
        if fault == Fault::Crash {
            self.trust_executors_again();
        }
    }
}
