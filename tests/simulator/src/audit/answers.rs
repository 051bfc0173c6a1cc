//! Checks results and accumulator updates: each once, and all from one execution.

use std::collections::BTreeMap;

use firesteel_scheduler::{JobId, StageId};

use super::Observation;
use super::books::{Books, News};
use crate::compute::Value;
use crate::report::{Tally, Verdict, ensure};

impl Books {
    pub(super) fn accept(&mut self, job: JobId, partition: usize, news: &mut News) -> Verdict {
        let earned = news.success.as_ref().filter(|(task, _)| {
            task.launch.partition == partition && self.stages[&task.stage].results_of == Some(job)
        });
        let first = earned.zip(self.jobs.get_mut(&job)).is_some_and(|((_, value), job)| {
            job.accepted.insert(partition, value.clone()).is_none()
        });
        ensure!(
            Once,
            first,
            "partition {partition} of job {job} was accepted twice, or from a killed task"
        );
        news.owes_accept = false;
        Ok(())
    }

    pub(super) fn count_updates(&mut self, job: JobId, stage: StageId, news: &mut News) -> Verdict {
        ensure!(
            Once,
            self.jobs.contains_key(&job),
            "updates were counted for job {job}, which has ended"
        );
        let earned = news.success.as_ref().filter(|(task, _)| task.stage == stage);
        let first =
            earned.zip(self.stages.get_mut(&stage)).is_some_and(|((task, value), stage)| {
                stage.counted.insert(task.launch.partition, (job, value.clone())).is_none()
            });
        ensure!(
            Once,
            first,
            "a partition of stage {stage} was counted twice, or from a killed task"
        );
        news.owes_count = false;
        Ok(())
    }

    pub(super) fn check_nothing_is_owed(&self, news: &News) -> Verdict {
        ensure!(Once, !news.owes_accept, "the first result for a partition was not accepted");
        ensure!(Once, !news.owes_count, "the first updates from a partition were not counted");
        Ok(())
    }

    pub(super) fn roll_back(
        &mut self,
        id: JobId,
        stage: StageId,
        results: bool,
        news: &News,
        seen: &Observation,
    ) -> Verdict {
        let (root, results_of) = (self.stages[&stage].root, self.stages[&stage].results_of);
        ensure!(
            Once,
            results == (results_of == Some(id)),
            "stage {stage} was mistaken for another"
        );
        let justified =
            self.is_tainted(root, news, seen) || results && self.is_gang_restarting(root, seen);
        ensure!(
            LeastWork,
            justified,
            "stage {stage} was rolled back though its input has not changed"
        );
        if results && let Some(job) = self.jobs.get_mut(&id) {
            ensure!(Once, !job.spec.side_effects, "job {id} is to repeat its side effects");
            job.accepted.clear();
        }
        if let Some(stage) = self.stages.get_mut(&stage) {
            stage.counted.retain(|_, (job, _)| *job != id);
        }
        Ok(())
    }

    pub(super) fn check_answer(&self, id: JobId, seen: &Observation, tally: &mut Tally) -> Verdict {
        tally.count("jobs succeeded");
        let job = &self.jobs[&id];
        for &partition in &job.spec.partitions {
            let value = job.accepted.get(&partition).map(|value| (value.node, value.partition));
            ensure!(
                Answer,
                value == Some((job.spec.root, partition)),
                "job {id} has {value:?} for partition {partition}"
            );
        }
        let mut stack: Vec<&Value> = job.accepted.values().map(|value| &**value).collect();
        // The updates of a map that was rerun are those of its first run, so only its inputs must match.
        for stage in self.stages.values().filter(|stage| seen.program[stage.root].references > 0) {
            let counted =
                stage.counted.values().filter(|(job, _)| *job == id && stage.results_of.is_none());
            stack.extend(counted.flat_map(|(_, value)| &value.inputs).map(|input| &**input));
        }

        let mut versions = BTreeMap::new();
        while let Some(&Value { node, partition, hash, ref inputs }) = stack.pop() {
            let checkpoint =
                seen.program[node].checkpoint.as_ref().map(|values| values[partition].hash);
            let earlier = versions.insert((node, partition), hash).or(checkpoint);
            ensure!(
                Answer,
                earlier.is_none_or(|earlier| earlier == hash),
                "job {id} depends on two versions of partition {partition} of node {node}"
            );
            if earlier.is_none() {
                stack.extend(inputs.iter().map(|input| &**input));
            }
        }
        Ok(())
    }
}
