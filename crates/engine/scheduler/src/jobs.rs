//! The beginning and the end of a job.

use crate::stage::{Results, Work};
use crate::{Command, JobFailure, JobId, JobSpec, Scheduler, StageId};

pub(crate) struct Job {
    pub last_stage: StageId,
    /// The stages that it needed when it was last planned. Some may have finished or gone since.
    pub stages: Vec<StageId>,
    pub pool: Option<String>,
}

impl Scheduler {
    pub(crate) fn submit(&mut self, spec: JobSpec) {
        let JobSpec { job, root, mut partitions, pool, side_effects } = spec;
        partitions.sort_unstable();
        let checked = match self.graph.get(root) {
            None => Err(format!("job {job} runs node {root}, which is not defined")),
            Some(node) if partitions.last().is_some_and(|&last| last >= node.partitions) => {
                let (asked, count) = (partitions[partitions.len() - 1], node.partitions);
                Err(format!("job {job} asks for partition {asked} of a dataset that has {count}"))
            }
            Some(node) if node.barrier && (1..node.partitions).contains(&partitions.len()) => {
                Err(format!(
                    "a barrier stage runs all its tasks together, but job {job} asks for only {} of \
                     its {} partitions; use an action that reads them all, such as collect",
                    partitions.len(),
                    node.partitions,
                ))
            }
            Some(_) => Ok(()),
        };
        if checked.is_err() || partitions.is_empty() {
            let outcome = checked.map_err(|message| JobFailure::Aborted { message });
            self.commands.push_back(Command::EndJob { job, outcome });
            return;
        }

        let missing = partitions.len();
        let results =
            Results { job, partitions, accepted: vec![false; missing], missing, side_effects };
        let last_stage = self.stages.insert(root, Work::Result(results));
        self.jobs.insert(job, Job { last_stage, stages: Vec::new(), pool });
        self.unplanned.insert(job);
        self.give_executors_another_chance();
    }

    pub(crate) fn cancel(&mut self, job: JobId, reason: String) {
        self.end_job(job, Err(JobFailure::Cancelled { reason }));
    }

    /// Ends a job, if it has not ended, and stops the stages that no other job needs.
    pub(crate) fn end_job(&mut self, id: JobId, outcome: Result<(), JobFailure>) {
        let Some(job) = self.jobs.remove(&id) else { return };
        self.stand_down(job.last_stage);
        self.stages.remove(job.last_stage);
        for stage in job.stages {
            if self.stages.get_mut(stage).is_some_and(|stage| stage.run.jobs.remove(&id)) {
                self.stand_down_if_unneeded(stage);
            }
        }
        self.commands.push_back(Command::EndJob { job: id, outcome });
    }

    /// Ends every job that needs a stage.
    pub(crate) fn fail_stage(&mut self, stage: StageId, failure: JobFailure) {
        for job in self.stages[stage].run.jobs.clone() {
            self.end_job(job, Err(failure.clone()));
        }
    }

    pub(crate) fn replan_jobs_of(&mut self, stage: StageId) {
        self.unplanned.extend(&self.stages[stage].run.jobs);
    }

    pub(crate) fn replan_all_jobs(&mut self) {
        self.unplanned.extend(self.jobs.keys());
    }
}
