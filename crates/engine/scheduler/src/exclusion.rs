//! Keeps work off executors and hosts where tasks fail, and helps a task that has nowhere left.
//!
//! Only failures of a task's own code count. A crashed executor is gone anyway, and holding it
//! against the host would shut out its replacement.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::admission::Admission;
use crate::topology::{HostId, Site};
use crate::{AttemptId, Exclusion, ExecutorId, JobFailure, Scheduler, StageId};

/// What one stage attempt avoids.
#[derive(Default)]
pub(crate) struct StageExclusions {
    /// The indexes of the tasks that failed on each executor.
    failed: BTreeMap<Site, BTreeSet<usize>>,
    executors: BTreeSet<Site>,
    hosts: BTreeSet<HostId>,
}

impl StageExclusions {
    pub fn record(&mut self, site: Site, index: usize, rules: &Exclusion) {
        let failed = self.failed.entry(site).or_default();
        failed.insert(index);
        if failed.len() >= rules.stage_tasks_per_executor as usize && self.executors.insert(site) {
            let on_host = self.executors.iter().filter(|other| other.host == site.host).count();
            if on_host >= rules.stage_executors_per_node as usize {
                self.hosts.insert(site.host);
            }
        }
    }

    pub fn excludes(&self, site: Site) -> bool {
        self.executors.contains(&site) || self.hosts.contains(&site.host)
    }
}

/// What every stage avoids. Each time in here is when that entry is forgotten.
#[derive(Default)]
pub(crate) struct ApplicationExclusions {
    failed_tasks: BTreeMap<ExecutorId, Vec<Duration>>,
    executors: BTreeMap<ExecutorId, Duration>,
    failed_executors: BTreeMap<HostId, Vec<Duration>>,
    hosts: BTreeMap<HostId, Duration>,
    pub expire_at: Option<Duration>,
}

impl ApplicationExclusions {
    pub fn excludes(&self, site: Site) -> bool {
        self.executors.contains_key(&site.executor) || self.hosts.contains_key(&site.host)
    }

    pub fn forget(&mut self, executor: ExecutorId) {
        self.failed_tasks.remove(&executor);
        self.executors.remove(&executor);
    }

    fn record(&mut self, site: Site, tasks: usize, rules: &Exclusion, now: Duration) {
        let until = now.saturating_add(rules.timeout);
        let add = |times: &mut Vec<Duration>, count: usize| {
            times.retain(|&time| time > now);
            times.extend(std::iter::repeat_n(until, count));
            times.len() as u32
        };
        let failed = add(self.failed_tasks.entry(site.executor).or_default(), tasks);
        if failed >= rules.application_tasks_per_executor
            && !self.executors.contains_key(&site.executor)
        {
            self.executors.insert(site.executor, until);
            let failed = add(self.failed_executors.entry(site.host).or_default(), 1);
            if failed >= rules.application_executors_per_node {
                self.hosts.insert(site.host, until);
            }
        }
    }
}

/// An attempt with a task that every executor is excluded from running.
#[derive(Clone, Copy)]
pub(crate) struct Stranded {
    since: Duration,
    asked_for_executor: bool,
}

impl Scheduler {
    /// Now that a stage has succeeded, its failures can be put down to the executors.
    pub(crate) fn remember_failing_executors(&mut self, stage: StageId) {
        let (Some(rules), Some(attempt)) =
            (&self.settings.exclusion, self.stages[stage].run.active)
        else {
            return;
        };
        let failed = &self.attempts[&attempt].exclusions.failed;
        for (&site, tasks) in
            failed.iter().filter(|(site, _)| self.cluster.get(site.executor).is_some())
        {
            self.exclusions.record(site, tasks.len(), rules, self.now);
        }
        if !failed.is_empty() {
            self.apply_exclusions();
        }
    }

    /// Lifts the exclusions that have run out, and takes the excluded executors out of all offers.
    pub(crate) fn apply_exclusions(&mut self) {
        let exclusions = &mut self.exclusions;
        exclusions.executors.retain(|_, until| *until > self.now);
        exclusions.hosts.retain(|_, until| *until > self.now);
        exclusions.expire_at =
            exclusions.executors.values().chain(exclusions.hosts.values()).min().copied();
        let mut sites: Vec<_> = self.cluster.executors().map(|executor| executor.site).collect();
        sites.sort_unstable();
        for site in sites {
            self.cluster.set_excluded(site.executor, exclusions.excludes(site));
        }
        self.offers.everything = true;
    }

    pub(crate) fn rescue_stranded_tasks(&mut self) {
        let Some(rules) = self.settings.exclusion else { return };
        for id in self.active_attempts() {
            // Rescuing one attempt can end others.
            if self.attempts.get(&id).is_some_and(|attempt| attempt.active) {
                match self.stranded_task(id) {
                    Some(index) => self.rescue(id, index, rules.unschedulable_timeout),
                    None => self.attempt_mut(id).stranded = None,
                }
            }
        }
    }

    fn stranded_task(&mut self, id: AttemptId) -> Option<usize> {
        let attempt = &mut **self.attempts.get_mut(&id)?;
        let needed = if attempt.barrier { attempt.pending.len() } else { 1 };
        if self.cluster.slots() < needed {
            // A want of executors is not exclusion's doing.
            return None;
        }
        let admission = Admission::new(&self.cluster, &self.settings, &attempt.exclusions);
        attempt.pending.find(|task| {
            let mut slots = 0;
            !self.cluster.executors().filter(|executor| admission.permits(task, executor)).any(
                |executor| {
                    slots += executor.slots;
                    slots >= needed
                },
            )
        })
    }

    /// Swaps an idle executor for a new one, and gives up if that does not help or takes too long.
    fn rescue(&mut self, id: AttemptId, index: usize, timeout: Duration) {
        let fresh = Stranded { since: self.now, asked_for_executor: false };
        let attempt = self.attempt_mut(id);
        let (stage, stranded) = (attempt.stage, *attempt.stranded.get_or_insert(fresh));
        let deadline = stranded.since.saturating_add(timeout);
        // An executor with no heartbeat runs inside the driver, and has no replacement.
        let can_replace = !stranded.asked_for_executor && self.settings.network_timeout.is_some();
        if self.now >= deadline || !can_replace && !self.supply.is_starting_any() {
            return self.abort_stranded(stage, index);
        }
        self.offers.no_later_than(deadline);

        let attempt = &self.attempts[&id];
        let idle = self.cluster.executors().filter(|executor| executor.tasks.is_empty());
        let excluded = idle.filter(|executor| !attempt.barrier || !executor.is_usable());
        let victim =
            excluded.map(|executor| (executor.shuffles.len(), executor.site.executor)).min();
        if let Some((_, victim)) = victim
            && !self.supply.is_starting_any()
        {
            self.attempt_mut(id).stranded = Some(Stranded { asked_for_executor: true, ..stranded });
            // The victim's map outputs may take this attempt with them, which must not wipe the slate.
            for history in self.stages[stage].run.histories.values_mut() {
                history.lasting = history.failures;
            }
            let reason =
                format!("it was replaced because stage {stage} is excluded from every executor");
            self.lose_executor(victim, reason, false);
        }
    }

    fn abort_stranded(&mut self, id: StageId, index: usize) {
        let stage = &self.stages[id];
        let mut message = format!(
            "partition {} of stage {id} has nowhere to run, because failures have excluded too many \
             executors; see spark.excludeOnFailure.enabled and the limits under it",
            stage.partition(index),
        );
        if let Some(history) = stage.run.histories.get(&index) {
            message = format!("{message}; its last failure: {}", history.last_message);
        }
        self.fail_stage(id, JobFailure::Aborted { message });
    }
}
