//! Checks that tasks stay off the executors and hosts where they or their peers have failed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use firesteel_scheduler::{Exclusion, ExecutorId, Launch, Outcome};

use super::Observation;
use super::books::{Attempt, Books, Task};
use crate::report::{Verdict, ensure};

/// What the whole application avoids. Each time is when the entry runs out.
#[derive(Default)]
pub(super) struct Exclusions {
    any_error: bool,
    /// Set once a stage has succeeded with errors that may or may not have been held against anyone.
    unknown: bool,
    failed_tasks: Vec<(ExecutorId, Duration)>,
    executors: Vec<(ExecutorId, usize, Duration)>,
    hosts: Vec<(usize, Duration)>,
}

impl Exclusions {
    fn excludes(&self, executor: ExecutorId, now: Duration) -> bool {
        self.executors.iter().any(|&(excluded, _, until)| excluded == executor && until > now)
    }

    fn record(
        &mut self,
        (executor, host): (ExecutorId, usize),
        tasks: usize,
        rules: &Exclusion,
        now: Duration,
    ) {
        let until = now + rules.timeout;
        self.failed_tasks.extend(std::iter::repeat_n((executor, until), tasks));
        let failed =
            self.failed_tasks.iter().filter(|&&(on, until)| on == executor && until > now).count();
        if failed as u32 >= rules.application_tasks_per_executor && !self.excludes(executor, now) {
            self.executors.push((executor, host, until));
            let failed =
                self.executors.iter().filter(|&&(_, on, until)| on == host && until > now).count();
            if failed as u32 >= rules.application_executors_per_node {
                self.hosts.push((host, until));
            }
        }
    }
}

/// How many different tasks of an attempt have failed on each executor, with its host.
fn failed_tasks(attempt: &Attempt) -> BTreeMap<(ExecutorId, usize), usize> {
    let mut counts = BTreeMap::new();
    for &(_, executor, host) in attempt.errors.iter().collect::<BTreeSet<_>>() {
        *counts.entry((executor, host)).or_default() += 1;
    }
    counts
}

impl Books {
    /// Whether anything at all may be excluded.
    pub(super) fn may_exclude(&self, seen: &Observation) -> bool {
        seen.scenario.settings.exclusion.is_some() && self.exclusions.any_error
    }

    pub(super) fn enter_exclusions(&mut self, task: &Task, outcome: &Outcome, seen: &Observation) {
        let Some(rules) = &seen.scenario.settings.exclusion else { return };
        self.exclusions.any_error |= matches!(outcome, Outcome::Failed { .. });
        let latest = self.stages[&task.stage].latest;
        let left = self.unfinished_partitions(task.stage, seen);
        let succeeded = seen.value.is_some()
            && left.iter().all(|&partition| partition == task.launch.partition);
        let Some(attempt) =
            self.attempts.get(&latest).filter(|it| succeeded && !it.errors.is_empty())
        else {
            return;
        };
        self.exclusions.unknown |= latest != task.launch.attempt || attempt.in_doubt;
        for (site, tasks) in failed_tasks(attempt) {
            if self.executors.contains_key(&site.0) {
                self.exclusions.record(site, tasks, rules, seen.now);
            }
        }
    }

    /// Executor and host of each error of this task's forerunners in its attempt.
    pub(super) fn errors_of(&self, launch: &Launch) -> impl Iterator<Item = (ExecutorId, usize)> {
        let attempt = &self.attempts[&launch.attempt];
        let errors =
            attempt.errors[attempt.forgiven.get(&launch.partition).copied().unwrap_or(0)..].iter();
        errors
            .filter(|error| error.0 == launch.partition)
            .map(|&(_, executor, host)| (executor, host))
    }

    pub(super) fn check_not_excluded(&self, launch: &Launch, seen: &Observation) -> Verdict {
        let Launch { task, executor, .. } = *launch;
        let host = self.executors[&executor].host;
        let errors_on =
            |executor| self.errors_of(launch).filter(|error| error.0 == executor).count() as u32;
        let Some(rules) = &seen.scenario.settings.exclusion else {
            let better = self
                .executors
                .iter()
                .find(|(id, it)| it.slots > 0 && errors_on(**id) < errors_on(executor));
            ensure!(
                Slots,
                better.is_none(),
                "task {task} went back to where it failed, with a choice"
            );
            return Ok(());
        };

        let errors_on_host = self.errors_of(launch).filter(|error| error.1 == host).count() as u32;
        let by_task = errors_on(executor) >= rules.task_attempts_per_executor
            || errors_on_host >= rules.task_attempts_per_node;
        ensure!(Slots, !by_task, "task {task} is excluded from executor {executor}");

        let mut bad = failed_tasks(&self.attempts[&launch.attempt]);
        bad.retain(|site, tasks| site.1 == host && *tasks as u32 >= rules.stage_tasks_per_executor);
        let by_stage = bad.contains_key(&(executor, host))
            || bad.len() as u32 >= rules.stage_executors_per_node;
        ensure!(Slots, !by_stage, "the stage of task {task} is excluded from executor {executor}");

        let exclusions = &self.exclusions;
        let by_application = exclusions.excludes(executor, seen.now)
            || exclusions
                .hosts
                .iter()
                .any(|&(excluded, until)| excluded == host && until > seen.now);
        ensure!(
            Slots,
            exclusions.unknown || !by_application,
            "every task is excluded from executor {executor}"
        );
        Ok(())
    }
}
