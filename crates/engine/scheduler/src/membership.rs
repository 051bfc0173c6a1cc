//! Executors coming and going.
//!
//! A disconnect, a silence, a start that never finished and a deliberate replacement all go through
//! [`Scheduler::lose_executor`], so none of them can leave a job waiting.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::cluster::Executor;
use crate::outcomes::Fault;
use crate::recovery::Setback;
use crate::topology::Site;
use crate::{Command, ExecutorId, JobFailure, Scheduler, StageId, TaskId};

/// The executors that have been asked for, and the budget for asking again.
#[derive(Default)]
pub(crate) struct Supply {
    started: bool,
    /// How many there should be, running or starting.
    pub wanted: usize,
    next: u64,
    /// When each was asked for.
    starting: BTreeMap<ExecutorId, Duration>,
    /// Losses since a task last succeeded.
    losses: u32,
    /// Starts in a row that came to nothing. Tasks that succeed elsewhere do not clear this, or an
    /// executor that cannot start would be started for ever.
    failed_starts: u32,
    /// Whether a new job has asked for executors beyond the budget.
    on_probation: bool,
    last_loss: Option<(Duration, String)>,
    /// When to look for silent executors.
    pub check_at: Option<Duration>,
}

impl Supply {
    pub fn is_starting_any(&self) -> bool {
        !self.starting.is_empty()
    }
}

impl Scheduler {
    pub(crate) fn start(&mut self) {
        (self.supply.started, self.supply.wanted) = (true, self.settings.executors);
        self.allocation.at = self.settings.dynamic.map(|_| self.now);
        self.start_missing_executors();
        self.replan_all_jobs();
    }

    pub(crate) fn add_executor(&mut self, executor: ExecutorId, host: &str, cores: usize) {
        if self.supply.starting.remove(&executor).is_none() {
            if self.cluster.hear(executor, self.now).is_none() {
                let reason = "it came up after it had been given up for lost".to_owned();
                self.commands.push_back(Command::RemoveExecutor { executor, reason });
            }
            return;
        }
        let site = Site { executor, host: self.cluster.topology.host_id(host) };
        let excluded = self.exclusions.excludes(site);
        self.cluster.add(site, cores / self.settings.task_cpus, excluded, self.now);
        self.update_places(site);
        self.offers.everything = true;

        self.watch_for_silence();
        self.supply.failed_starts = 0;
        if std::mem::take(&mut self.supply.on_probation) {
            self.supply.losses = 0;
        }
        if !self.supply.is_starting_any() {
            // The cluster is as large as it will get, which may be too small for some stage.
            self.replan_all_jobs();
        }
    }

    pub(crate) fn heartbeat(&mut self, executor: ExecutorId, progress: &[(TaskId, u64)]) {
        let Some(executor) = self.cluster.hear(executor, self.now) else { return };
        for &(id, records) in progress {
            if let Some(task) = executor.tasks.iter_mut().find(|task| task.id == id) {
                task.records = task.records.max(records);
            }
        }
    }

    pub(crate) fn lose_executor(&mut self, id: ExecutorId, reason: String, crashed: bool) {
        let executor = self.cluster.remove(id);
        if executor.is_none() && self.supply.starting.remove(&id).is_none() {
            return;
        }
        let description = format!("executor {id} was lost: {reason}");
        self.commands.push_back(Command::RemoveExecutor { executor: id, reason });
        let supply = &mut self.supply;
        supply.losses += u32::from(crashed || executor.is_none());
        supply.failed_starts = if executor.is_none() { supply.failed_starts + 1 } else { 0 };
        supply.last_loss = Some((self.now, description.clone()));

        if let Some(executor) = executor {
            self.write_off(executor, description, crashed);
        }
        self.replace_within_budget();
        if !self.supply.is_starting_any() {
            self.replan_all_jobs();
        }
    }

    /// Lets an idle executor go, which is no loss.
    pub(crate) fn dismiss(&mut self, id: ExecutorId) {
        self.commands.push_back(Command::ReleaseExecutor { executor: id });
        if let Some(executor) = self.cluster.remove(id) {
            self.write_off(executor, format!("executor {id} was released"), false);
        }
    }

    /// Takes back the latest requests, beyond what is `needed` in all.
    pub(crate) fn withdraw_requests(&mut self, needed: usize) {
        // The initial executors are meant for the first job.
        if self.next_attempt.0 == 0 {
            return;
        }
        let live = self.cluster.executors().len();
        self.supply.wanted = self.supply.wanted.min(needed.max(live));
        while live + self.supply.starting.len() > self.supply.wanted
            && let Some((executor, _)) = self.supply.starting.pop_last()
        {
            self.commands.push_back(Command::ReleaseExecutor { executor });
        }
    }

    /// Forgets what a lost executor held, and reruns what it was doing.
    fn write_off(&mut self, mut executor: Executor, description: String, crashed: bool) {
        let id = executor.site.executor;
        self.update_places(executor.site);
        self.exclusions.forget(id);
        self.blocks.remove_executor(id);
        let mut lost = Vec::new();
        for &stage in &executor.shuffles {
            self.unregister_outputs(stage, id, &mut lost);
        }

        executor.tasks.sort_unstable_by_key(|task| (!task.suspect, task.id));
        for task in &executor.tasks {
            match self.take_report(task) {
                true if crashed => self.fail_task(task, Fault::Crash, description.clone()),
                true => self.rerun(task.stage, task.index),
                false => {}
            }
            self.release(task.attempt);
        }

        let setback = match crashed {
            true => Setback::ExecutorLost { reason: description },
            false => Setback::Blameless,
        };
        self.end_holds_on(id, &setback);
        self.recover(&lost, &setback);
        // A retry that was holding out for this executor must now make do with another.
        self.offers.everything = true;
    }

    /// Tells the waiting tasks which of a site's places have an executor now.
    fn update_places(&mut self, site: Site) {
        for attempt in self.attempts.values_mut().filter(|attempt| attempt.active) {
            let best_before = attempt.pending.best_level();
            for place in self.cluster.topology.places(site) {
                attempt.pending.set_live(place, self.cluster.is_live(place));
            }
            let best = attempt.pending.best_level();
            if best < best_before {
                attempt.delay.restart(best, self.now);
            }
        }
    }

    pub(crate) fn check_for_silence(&mut self) {
        let Some(timeout) = self.settings.network_timeout else { return };
        let live = self
            .cluster
            .executors()
            .map(|it| (it.site.executor, it.last_heard, "sent no heartbeat for"));
        let starting = self
            .supply
            .starting
            .iter()
            .filter(|_| !self.settings.managed)
            .map(|(&id, &since)| (id, since, "did not come up within"));
        let (mut silent, waiting): (Vec<_>, Vec<_>) =
            live.chain(starting).partition(|&(_, since, _)| self.now - since >= timeout);
        let earliest = waiting.iter().map(|&(_, since, _)| since.saturating_add(timeout)).min();
        self.supply.check_at =
            earliest.map(|at| at.min(self.after(self.settings.network_timeout_interval)));
        silent.sort_unstable();
        for (executor, _, what) in silent {
            self.lose_executor(
                executor,
                format!("it {what} {timeout:?} (spark.network.timeout)"),
                true,
            );
        }
    }

    /// Renews the budget: a task has succeeded, or the losses have been traced to one task.
    pub(crate) fn trust_executors_again(&mut self) {
        if self.supply.losses > 0 {
            self.supply.losses = 0;
            self.replace_within_budget();
        }
    }

    /// Starts the missing executors once for a new job, though the budget is spent.
    pub(crate) fn give_executors_another_chance(&mut self) {
        if self.supply.started && self.settings.dynamic.is_some() {
            self.supply.wanted = self.supply.wanted.max(1);
        }
        if self.missing_executors() == 0 {
            return;
        }
        // A cluster that works without them should not pay for a hopeless start with every job.
        let pause = self.settings.network_timeout_interval;
        let hopeless = self.supply.failed_starts > self.settings.max_executor_retries
            && self.supply.last_loss.as_ref().is_some_and(|(at, _)| self.now - *at < pause);
        if !hopeless || self.cluster.executors().len() == 0 {
            self.supply.on_probation = true;
            self.start_missing_executors();
        }
    }

    pub(crate) fn replace_within_budget(&mut self) {
        if self.has_budget() {
            self.start_missing_executors();
        }
    }

    fn has_budget(&self) -> bool {
        self.supply.losses.max(self.supply.failed_starts) <= self.settings.max_executor_retries
    }

    fn missing_executors(&self) -> usize {
        self.supply
            .wanted
            .saturating_sub(self.cluster.executors().len() + self.supply.starting.len())
    }

    fn start_missing_executors(&mut self) {
        for _ in 0..self.missing_executors() {
            let executor = ExecutorId(self.supply.next);
            self.supply.next += 1;
            self.supply.starting.insert(executor, self.now);
            self.commands.push_back(Command::StartExecutor { executor });
            self.watch_for_silence();
        }
    }

    fn watch_for_silence(&mut self) {
        if let (None, Some(timeout)) = (self.supply.check_at, self.settings.network_timeout) {
            self.supply.check_at =
                Some(self.after(timeout.min(self.settings.network_timeout_interval)));
        }
    }

    /// Fails if no more executors are coming and those that there are can never run the stage.
    pub(crate) fn check_cluster_can_run(&self, id: StageId) -> Result<(), JobFailure> {
        let can_grow = self.settings.dynamic.is_some_and(|rules| self.supply.wanted < rules.most);
        if !self.supply.started || self.supply.is_starting_any() || can_grow && self.has_budget() {
            return Ok(());
        }
        let (stage, slots) = (&self.stages[id], self.cluster.slots());
        let message = if self.cluster.executors().len() == 0 {
            match &self.supply.last_loss {
                Some((_, loss)) => format!(
                    "no executor is left, and the {} replacements that \
                     spark.deploy.maxExecutorRetries allows are used up; {loss}",
                    self.settings.max_executor_retries,
                ),
                None => "the application has no executors; set spark.executor.instances".to_owned(),
            }
        } else if slots == 0 {
            format!(
                "spark.task.cpus is {}, but no executor has that many cores; lower it or raise \
                 spark.executor.cores",
                self.settings.task_cpus,
            )
        } else if stage.width() > slots
            && self.graph.is_barrier(stage.root)
            && !self.is_under_way(id)
        {
            format!(
                "barrier stage {id} must run its {} tasks at once, but the cluster has {slots} slots; \
                 use fewer partitions or more executors",
                stage.width(),
            )
        } else {
            return Ok(());
        };
        Err(JobFailure::Aborted { message })
    }

    fn is_under_way(&self, stage: StageId) -> bool {
        self.stages[stage].run.active.is_some_and(|attempt| self.attempts[&attempt].launched)
    }
}
