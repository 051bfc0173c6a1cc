//! Works out which stages a job needs, and when each can start.
//!
//! A job is planned from its last stage backwards when it arrives and after each fault. In between,
//! a finished stage only wakes those that wait for it, so a long chain of stages takes linear time.

use std::collections::BTreeSet;
use std::mem::take;

use crate::graph::Inputs;
use crate::stage::{Run, Work};
use crate::{JobFailure, JobId, Scheduler, StageId};

impl Scheduler {
    /// Signs a job up for the stages that it needs now, and adds the others to `dropped`.
    pub(crate) fn plan(&mut self, id: JobId, dropped: &mut Vec<StageId>) {
        let Some(job) = self.jobs.get(&id) else { return };
        let pass = self.stages.next_pass();
        let mut needed = vec![job.last_stage];
        let mut failure = None;
        let mut visited = 0;
        while failure.is_none()
            && let Some(&stage) = needed.get(visited)
        {
            visited += 1;
            self.stages[stage].pass = pass;
            self.stages[stage].run.jobs.insert(id);
            if let Err(cause) = self.plan_stage(stage) {
                failure = Some((stage, cause));
            }
            for parent in self.stages[stage].run.waiting_on.clone() {
                let parent_stage = &mut self.stages[parent];
                parent_stage.run.waiters.insert(stage);
                if parent_stage.pass != pass {
                    parent_stage.pass = pass;
                    needed.push(parent);
                }
            }
        }

        let Some(job) = self.jobs.get_mut(&id) else { return };
        for former in std::mem::replace(&mut job.stages, needed) {
            if let Some(stage) = self.stages.get_mut(former)
                && stage.pass != pass
                && stage.run.jobs.remove(&id)
            {
                dropped.push(former);
            }
        }
        if let Some((stage, cause)) = failure {
            self.fail_stage(stage, cause);
        }
    }

    /// Decides what an incomplete stage waits for.
    fn plan_stage(&mut self, id: StageId) -> Result<(), JobFailure> {
        self.check_cluster_can_run(id)?;
        if self.stages[id].run.active.is_some() || self.is_held(id) {
            return Ok(());
        }
        self.count_setback(id)?;
        let parents = self.inputs_of(id).shuffles.into_iter();
        let missing: BTreeSet<_> =
            parents.filter(|&parent| self.stages[parent].missing() > 0).collect();
        if missing.is_empty() {
            self.ready.insert(id);
        }
        let run = &mut self.stages[id].run;
        if run.waiting_on != missing {
            run.waiting_on = missing;
            // The other jobs that share this stage need whatever it needs.
            if run.jobs.len() > 1 {
                self.replan_jobs_of(id);
            }
        }
        Ok(())
    }

    pub(crate) fn start_if_ready(&mut self, id: StageId) {
        let Some(stage) = self.stages.get_mut(id) else { return };
        let run = &stage.run;
        if run.jobs.is_empty() || run.active.is_some() || !run.waiting_on.is_empty() {
            return;
        }
        // A block may have been evicted since the job was planned, uncovering another shuffle.
        let inputs = self.inputs_of(id);
        if inputs.shuffles.iter().any(|&parent| self.stages[parent].missing() > 0) {
            return self.replan_jobs_of(id);
        }
        let stage = &mut self.stages[id];
        let limit = self.settings.stage_max_attempts;
        if stage.attempts - stage.attempts_forgiven >= limit {
            stage.attempts_forgiven = stage.attempts;
            let message = format!(
                "stage {id} needs another attempt, but has had the {limit} that \
                 spark.stage.maxAttempts allows"
            );
            return self.fail_stage(id, JobFailure::Aborted { message });
        }
        self.start_attempt(id, &inputs);
    }

    /// What a stage's tasks would read if they started now.
    pub(crate) fn inputs_of(&mut self, id: StageId) -> Inputs {
        let stage = &self.stages[id];
        let mut inputs = self.graph.inputs(stage.root, Some(&self.blocks));
        if stage.run.required.iter().any(|parent| inputs.shuffles.binary_search(parent).is_err()) {
            // Those that a checkpoint has cut off since are not reached by this walk.
            let reachable = self.graph.inputs(stage.root, None).shuffles;
            inputs.shuffles.extend(reachable.iter().filter(|id| stage.run.required.contains(id)));
            inputs.shuffles.sort_unstable();
            inputs.shuffles.dedup();
        }
        inputs
    }

    /// Follows up on a stage's last partition, whichever attempt finished it.
    pub(crate) fn complete(&mut self, id: StageId) {
        self.remember_failing_executors(id);
        let stage = &mut self.stages[id];
        if let Work::Result(results) = &stage.work {
            let job = results.job;
            return self.end_job(job, Ok(()));
        }
        let waiters = take(&mut stage.run.waiters);
        if !stage.run.waiting_on.is_empty() {
            // An old attempt got there first, so the maps that were rerunning for it can stop.
            self.replan_jobs_of(id);
        }
        self.stand_down(id);
        for waiter in waiters {
            if let Some(stage) = self.stages.get_mut(waiter)
                && stage.run.waiting_on.remove(&id)
                && stage.run.waiting_on.is_empty()
            {
                self.ready.insert(waiter);
            }
        }
    }

    pub(crate) fn stand_down_if_unneeded(&mut self, id: StageId) {
        if self.stages.get_mut(id).is_some_and(|stage| stage.run.jobs.is_empty()) {
            self.stand_down(id);
        }
    }

    /// Stops all work on a stage and forgets its troubles. Its finished partitions stay.
    pub(crate) fn stand_down(&mut self, id: StageId) {
        self.kill_running(id);
        self.retire_attempt(id);
        self.holds.retain(|hold| hold.stage != id);
        self.stages[id].run = Run::default();
    }
}
