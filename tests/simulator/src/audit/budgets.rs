//! Checks that a job fails only at a limit that faults have really reached, and passes none.

use std::collections::{BTreeMap, BTreeSet};

use firesteel_scheduler::{Event, ExecutorId, JobFailure, JobId, Launch, Outcome, StageId};

use super::Observation;
use super::books::{Books, News, Task};
use crate::report::{Tally, Verdict, ensure};

/// The most that a stage can fairly have been charged with.
#[derive(Default)]
pub(super) struct Faults {
    /// Errors and crashes of each partition since it last succeeded.
    failures: BTreeMap<usize, u32>,
    blocks_lost: BTreeMap<usize, u32>,
    /// Partitions whose next task may be choosy about its executor.
    pub troubled: BTreeSet<usize>,
    attempts: u32,
    /// The attempts during which something happened that counts, one each however much it was.
    spoiled_attempts: u32,
    latest_is_spoiled: bool,
}

impl Faults {
    pub fn attempt_started(&mut self) {
        self.attempts += 1;
        self.latest_is_spoiled = false;
    }

    fn spoil(&mut self) {
        self.spoiled_attempts += u32::from(!std::mem::replace(&mut self.latest_is_spoiled, true));
    }

    fn fail(&mut self, partition: usize) {
        *self.failures.entry(partition).or_default() += 1;
        self.troubled.insert(partition);
    }
}

const REPLACED: &str = "excluded from every executor";

impl Books {
    pub(super) fn enter_faults(&mut self, task: &Task, outcome: &Outcome, news: &News) {
        let Launch { partition, attempt: id, executor, .. } = task.launch;
        let (Some(stage), Some(attempt)) =
            (self.stages.get_mut(&task.stage), self.attempts.get_mut(&id))
        else {
            return;
        };
        let (faults, is_latest) = (&mut stage.faults, stage.latest == id);
        match outcome {
            Outcome::Failed { .. } | Outcome::BlockLost { .. } if attempt.barrier => faults.spoil(),
            Outcome::Failed { .. } if is_latest => {
                faults.fail(partition);
                attempt.errors.push((partition, executor, self.executors[&executor].host));
            }
            Outcome::BlockLost { .. } => *faults.blocks_lost.entry(partition).or_default() += 1,
            Outcome::FetchFailed { .. } if is_latest && news.unreadable.is_some() => faults.spoil(),
            Outcome::Result | Outcome::MapOutput { .. } => {
                faults.failures.remove(&partition);
                faults.blocks_lost.remove(&partition);
                if let Some(latest) = self.attempts.get_mut(&stage.latest) {
                    latest.forgiven.insert(partition, latest.errors.len());
                }
            }
            _ => {}
        }
    }

    pub(super) fn enter_loss(
        &mut self,
        id: ExecutorId,
        reason: &str,
        seen: &Observation,
        tally: &mut Tally,
    ) {
        let on_purpose = reason.contains(REPLACED)
            || matches!(seen.event, Event::ExecutorLost { executor, crashed: false, .. } if *executor == id);
        if self.starting.contains(&id) {
            self.losses += 1;
            tally.count("executors that did not start");
        } else if self.executors.contains_key(&id) && !on_purpose {
            self.losses += 1;
            tally.count("executors crashed or silent");
            self.stages.values_mut().for_each(|stage| stage.faults.spoil());
            for task in
                self.tasks.values().filter(|task| task.launch.executor == id && !task.killed)
            {
                self.stages
                    .entry(task.stage)
                    .and_modify(|stage| stage.faults.fail(task.launch.partition));
            }
        }
    }

    pub(super) fn check_removal(
        &self,
        id: ExecutorId,
        reason: &str,
        seen: &Observation,
    ) -> Verdict {
        let Some(executor) = self.executors.get(&id) else { return Ok(()) };
        let settings = &seen.scenario.settings;
        let reported =
            matches!(seen.event, Event::ExecutorLost { executor, .. } if *executor == id);
        let silent = settings
            .network_timeout
            .is_some_and(|timeout| seen.now - executor.last_heard >= timeout);
        let replaced = reason.contains(REPLACED)
            && self.may_exclude(seen)
            && self.tasks_on(id).next().is_none();
        ensure!(
            Budgets,
            reported || silent || replaced,
            "executor {id} was removed while alive and well"
        );
        Ok(())
    }

    pub(super) fn check_task_limit(&self, launch: &Launch, seen: &Observation) -> Verdict {
        let errors = self.errors_of(launch).count() as u32;
        let limit = seen.scenario.settings.task_max_failures;
        ensure!(Budgets, errors < limit, "task {} follows {errors} failures", launch.task);
        Ok(())
    }

    pub(super) fn check_attempt_limits(&self, stage: StageId, seen: &Observation) -> Verdict {
        let attempts = self.stages.get(&stage).map_or(0, |stage| stage.faults.attempts);
        let limit = seen.scenario.settings.stage_max_attempts;
        ensure!(Budgets, attempts < limit, "stage {stage} has already had {attempts} attempts");
        Ok(())
    }

    pub(super) fn check_failure(
        &mut self,
        job: JobId,
        failure: &JobFailure,
        news: &News,
        seen: &Observation,
        tally: &mut Tally,
    ) -> Verdict {
        let (kind, justified) = match failure {
            JobFailure::Cancelled { .. } => (
                "jobs cancelled",
                matches!(seen.event, Event::Cancel { job: cancelled, .. } if *cancelled == job),
            ),
            &JobFailure::Task { stage, partition, .. } => {
                ("jobs failed by a task", self.may_blame_task(job, stage, partition, seen))
            }
            JobFailure::Aborted { message } => self.classify_abort(job, message, news, seen),
        };
        tally.count(kind);
        ensure!(Budgets, justified, "job {job} failed short of any limit: {failure:?}");
        Ok(())
    }

    fn has_visible_effects(&self, job: JobId) -> bool {
        self.jobs[&job].spec.side_effects && !self.jobs[&job].accepted.is_empty()
    }

    fn may_blame_task(
        &self,
        job: JobId,
        stage: StageId,
        partition: usize,
        seen: &Observation,
    ) -> bool {
        let (record, settings) = (&self.stages[&stage], &seen.scenario.settings);
        let count = |counts: &BTreeMap<usize, u32>| counts.get(&partition).copied().unwrap_or(0);
        let (faults, stage_limit) = (&record.faults, settings.stage_max_consecutive_attempts);
        let fatal = matches!(
            seen.event,
            Event::TaskEnded { outcome: Outcome::Failed { retry: false, .. }, .. }
        );
        let was_gang = seen.program.is_barrier(record.root) || self.was_gang(stage, seen);
        let reached = fatal
            || count(&faults.failures) >= settings.task_max_failures
            || count(&faults.blocks_lost) > stage_limit
            || was_gang
                && (faults.spoiled_attempts >= stage_limit || self.has_visible_effects(job));
        reached && self.needs(job, record.root, seen, |_| false)
    }

    /// A checkpoint can lift a barrier from a stage while an attempt at it still runs as a gang.
    fn was_gang(&self, stage: StageId, seen: &Observation) -> bool {
        let root = self.stages[&stage].root;
        seen.program
            .pipeline(root, |_| false)
            .nodes
            .iter()
            .any(|&id| seen.program[id].checkpoint.is_some())
    }

    fn classify_abort(
        &mut self,
        job: JobId,
        message: &str,
        news: &News,
        seen: &Observation,
    ) -> (&'static str, bool) {
        let (settings, spec) = (&seen.scenario.settings, &self.jobs[&job].spec);
        let named = message
            .split("stage ")
            .nth(1)
            .and_then(|rest| rest.split(' ').next()?.parse().ok())
            .map(StageId);
        let faults = named.and_then(|stage| self.stages.get(&stage)).map(|stage| &stage.faults);
        let slots: usize = self.executors.values().map(|executor| executor.slots).sum();
        let settled = self.starting.is_empty();
        let says = |words| message.contains(words);
        if says("spark.stage.maxConsecutiveAttempts") {
            let reached = faults
                .is_some_and(|it| it.spoiled_attempts >= settings.stage_max_consecutive_attempts);
            ("jobs out of consecutive attempts", reached)
        } else if says("spark.stage.maxAttempts") {
            // The count starts again, so it is zero for all but the first of the jobs that share the stage.
            let reached = faults
                .is_some_and(|it| it.attempts == 0 || it.attempts >= settings.stage_max_attempts);
            if let Some(stage) = named.and_then(|stage| self.stages.get_mut(&stage)) {
                stage.faults.attempts = 0;
            }
            ("jobs out of attempts", reached)
        } else if says("spark.deploy.maxExecutorRetries") {
            let spent = self.losses > settings.max_executor_retries;
            ("jobs out of executors", settled && self.executors.is_empty() && spent)
        } else if says("spark.task.cpus") {
            ("jobs with too few cores", settled && slots == 0)
        } else if says("spark.excludeOnFailure") {
            ("jobs with nowhere to run", self.may_exclude(seen))
        } else if says("side effects") {
            let cause =
                self.is_tainted(spec.root, news, seen) || seen.program.is_barrier(spec.root);
            ("jobs that could not roll back", cause && self.has_visible_effects(job))
        } else if says("tasks at once") {
            let too_wide = seen.program.live().any(|node| {
                let id = node.spec.id;
                node.spec.partitions > slots
                    && seen.program.is_barrier(id)
                    && self.needs(job, id, seen, |_| false)
            });
            ("jobs with too wide a barrier", settled && too_wide)
        } else {
            let partial = spec.partitions.len() < seen.program[spec.root].spec.partitions;
            ("jobs on part of a barrier", partial && seen.program.is_barrier(spec.root))
        }
    }
}
