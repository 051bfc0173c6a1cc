//! Checks that work starts only when it is ready and needed, and is thrown away only for a reason.

use std::collections::BTreeSet;

use firesteel_scheduler::{Command, Event, JobId, Launch, MapOutput, NodeId, TaskId};

use super::Observation;
use super::books::{Books, News};
use crate::program::Node;
use crate::report::{Verdict, ensure};

impl Books {
    pub(super) fn check_start(&self, root: NodeId, job: JobId, seen: &Observation) -> Verdict {
        ensure!(
            LeastWork,
            self.jobs.contains_key(&job),
            "an attempt started for job {job}, which has ended"
        );
        for writer in seen.program.pipeline(root, |node| self.is_fully_cached(node)).writers {
            let complete = seen.scheduler.map_outputs(writer).iter().all(Option::is_some);
            ensure!(
                Readiness,
                complete,
                "node {root} started before shuffle {writer} was complete"
            );
        }
        // Later on, a cache may have filled since the job was planned, or may have let a task down.
        let trust_cache = matches!(seen.event, Event::Submit(_))
            && self.jobs.len() == 1
            && self.attempts.is_empty();
        let needed = self.needs(job, root, seen, |node| trust_cache && self.is_fully_cached(node));
        ensure!(LeastWork, needed, "job {job} has no need of node {root}");
        Ok(())
    }

    pub(super) fn check_launch(&self, launch: &Launch, seen: &Observation) -> Verdict {
        let Launch { task, executor, partition, .. } = *launch;
        let slots = self.executors.get(&executor).map_or(0, |executor| executor.slots);
        ensure!(
            Slots,
            self.tasks_on(executor).count() < slots,
            "executor {executor} has no slot for task {task}"
        );
        let is_latest =
            |attempt: &&super::books::Attempt| self.stages[&attempt.stage].latest == launch.attempt;
        let attempt = self.attempts.get(&launch.attempt).filter(is_latest);
        ensure!(
            Readiness,
            attempt.is_some(),
            "task {task} belongs to an attempt that has given way"
        );
        let Some(attempt) = attempt else { return Ok(()) };

        let unfinished = self.unfinished_partitions(attempt.stage, seen).contains(&partition);
        ensure!(Readiness, unfinished, "task {task} is for a finished partition");
        let root = self.stages[&attempt.stage].root;
        let needed = self.jobs.keys().any(|&job| self.needs(job, root, seen, |_| false));
        ensure!(LeastWork, needed, "no job needs task {task}");

        let copies: Vec<_> = self.live_copies(attempt.stage, partition).collect();
        ensure!(
            Slots,
            copies.len() == usize::from(launch.speculative),
            "task {task} joins {} copies",
            copies.len()
        );
        let apart = copies.iter().all(|copy| copy.launch.executor != executor && !attempt.barrier);
        ensure!(Slots, apart, "task {task} is a copy beside its original, or in a barrier stage");
        Ok(())
    }

    pub(super) fn check_gangs(&self, seen: &Observation) -> Verdict {
        for (id, attempt) in self.attempts.iter().filter(|(_, attempt)| attempt.barrier) {
            let width = seen.program[self.stages[&attempt.stage].root].spec.partitions;
            let launched = attempt.launched;
            ensure!(
                Readiness,
                launched == 0 || launched == width,
                "barrier attempt {id} launched {launched} of {width}"
            );
        }
        Ok(())
    }

    pub(super) fn check_kill(&self, id: TaskId, news: &News, seen: &Observation) -> Verdict {
        let task = self.tasks.get(&id).filter(|task| !task.killed);
        ensure!(Fencing, task.is_some(), "task {id} is not running, or was killed before");
        let Some(task) = task else { return Ok(()) };
        let stage = &self.stages[&task.stage];
        let lost_to_copy = news.success.as_ref().is_some_and(|(winner, _)| {
            (winner.stage, winner.launch.partition) == (task.stage, task.launch.partition)
        });
        if lost_to_copy
            || self.attempts[&task.launch.attempt].barrier
            || self.is_tainted(stage.root, news, seen)
        {
            return Ok(());
        }
        let is_ending = |id| {
            seen.commands.iter().any(|it| matches!(it, Command::EndJob { job, .. } if *job == id))
        };
        for (&job, record) in self.jobs.iter().filter(|(job, _)| !is_ending(**job)) {
            // A job surely needs a shuffle if nothing on the way there is cached or has ever run.
            let has_run =
                |node: &Node| self.stages.values().any(|stage| stage.root == node.spec.id);
            let needed = match stage.results_of {
                Some(owner) => owner == job,
                None => self.needs(record.spec.job, stage.root, seen, |node| {
                    node.ever_cached || has_run(node)
                }),
            };
            ensure!(CleanEndAndReplay, !needed, "task {id} was killed though job {job} needs it");
        }
        Ok(())
    }

    pub(super) fn check_drop(
        &self,
        writer: NodeId,
        output: MapOutput,
        news: &News,
        seen: &Observation,
    ) -> Verdict {
        if self.outputs.values().all(|registered| registered.output != output) {
            return Ok(());
        }
        let whole_host = seen.scenario.settings.unregister_output_on_host;
        let suspect = news.unreadable.is_some_and(|(bad, host)| {
            bad.executor == output.executor
                || whole_host && self.executors[&output.executor].host == host
        });
        let gang =
            self.is_gang_restarting(writer, seen) && !self.is_complete(&seen.program[writer]);
        let justified = suspect || gang || self.is_tainted(writer, news, seen);
        ensure!(LeastWork, justified, "{output:?} of node {writer} was dropped for no reason");
        Ok(())
    }

    pub(super) fn check_block_drop(
        &self,
        id: NodeId,
        before_epoch: u64,
        news: &News,
        seen: &Observation,
    ) -> Verdict {
        let node = &seen.program[id];
        let unwanted = !node.cached || node.references == 0;
        let justified =
            unwanted || before_epoch <= self.epoch(id) || self.is_tainted(id, news, seen);
        ensure!(LeastWork, justified, "the blocks of node {id} were dropped for no reason");
        Ok(())
    }

    pub(super) fn is_tainted(&self, node: NodeId, news: &News, seen: &Observation) -> bool {
        news.rewritten.is_some_and(|writer| seen.program.depends_on(node, writer))
    }

    pub(super) fn is_gang_restarting(&self, node: NodeId, seen: &Observation) -> bool {
        let starts = |command: &Command| matches!(command, Command::StartAttempt { root, .. } if *root == node);
        seen.program.is_barrier(node) && seen.commands.iter().any(starts)
    }

    /// Whether a job reaches `target` through incomplete shuffles, passing no node that is `opaque`.
    pub(super) fn needs(
        &self,
        job: JobId,
        target: NodeId,
        seen: &Observation,
        opaque: impl Fn(&Node) -> bool,
    ) -> bool {
        let mut stack = vec![self.jobs[&job].spec.root];
        let mut reached = BTreeSet::new();
        while let Some(id) = stack.pop() {
            let node = &seen.program[id];
            if id == target {
                return true;
            }
            if reached.insert(id) && !(opaque(node) || node.is_writer() && self.is_complete(node)) {
                stack.extend(node.parents());
            }
        }
        false
    }
}
