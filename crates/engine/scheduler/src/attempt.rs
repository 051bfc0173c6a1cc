//! The life of a stage attempt: a set of tasks that share one snapshot of the map outputs.
//!
//! An attempt is active until it is retired, and ends when the last of its tasks has left its slot.
//! A partition that a retired attempt is still running is not started again unless that task fails.

use crate::admission::{Admission, Restriction};
use crate::delay::Delay;
use crate::exclusion::{StageExclusions, Stranded};
use crate::graph::Inputs;
use crate::offers::Turn;
use crate::pending::Pending;
use crate::pools::{PoolId, Rank};
use crate::preferences::Search;
use crate::recovery::Setback;
use crate::speculation::Successes;
use crate::stage::Work;
use crate::topology::Site;
use crate::{AttemptId, Command, ExecutorId, JobId, NodeId, Scheduler, StageId, TaskId};

pub(crate) struct Attempt {
    pub stage: StageId,
    pub root: NodeId,
    pub job: JobId,
    pub pool: PoolId,
    pub barrier: bool,
    pub active: bool,
    /// Why its snapshot is out of date. The tasks that are running may have read all they need, so
    /// it stays active until it has another task to launch.
    pub stale: Option<Setback>,
    /// How many partitions were missing when it started.
    pub size: usize,
    /// Whether any of its tasks can have a preference.
    located: bool,
    pub launched: bool,
    /// How many of its tasks are in slots, killed ones included.
    pub occupied: usize,
    pub pending: Pending,
    pub delay: Delay,
    /// How far it has got in the offer round that is under way.
    pub turn: Option<Turn>,
    /// Where it stands in its pool's queue.
    pub rank: Option<Rank>,
    pub exclusions: StageExclusions,
    pub stranded: Option<Stranded>,
    pub successes: Successes,
}

impl Scheduler {
    pub(crate) fn start_attempt(&mut self, stage_id: StageId, inputs: &Inputs) {
        let root = self.stages[stage_id].root;
        let barrier = self.graph.is_barrier(root);
        if barrier {
            self.discard_finished(stage_id);
        }
        let mut located = inputs.located;
        for &parent in &inputs.shuffles {
            let shuffle = self.stages.shuffle_mut(parent);
            shuffle.consumed = true;
            located |= shuffle.wants_sizes();
        }

        let stage = &mut self.stages[stage_id];
        let Some(&job) = stage.run.jobs.first() else { return };
        let id = self.next_attempt;
        self.next_attempt.0 += 1;
        self.commands.push_back(Command::StartAttempt {
            attempt: id,
            stage: stage_id,
            number: stage.attempts,
            root,
            job,
            wants_sizes: matches!(&stage.work, Work::Map(shuffle) if shuffle.wants_sizes()),
        });
        stage.attempts += 1;
        stage.run.active = Some(id);
        stage.run.progressed = false;
        for history in stage.run.histories.values_mut() {
            history.failures = history.lasting;
            history.failed_on.clear();
        }

        let width = stage.width();
        let mut attempt = Box::new(Attempt {
            stage: stage_id,
            root,
            job,
            pool: self.pools.join(self.jobs[&job].pool.as_deref()),
            barrier,
            active: true,
            stale: None,
            size: stage.missing(),
            located,
            launched: false,
            occupied: 0,
            pending: Pending::new(width),
            delay: Delay::default(),
            turn: None,
            rank: None,
            exclusions: StageExclusions::default(),
            stranded: None,
            successes: Successes::default(),
        });
        let mut search = Search::default();
        for index in (0..width).filter(|&index| self.stages[stage_id].needs_task(index)) {
            self.push_task(&mut attempt, index, None, &mut search);
        }
        attempt.delay.restart(attempt.pending.best_level(), self.now);
        self.pools.requeue(id, &mut attempt);
        self.attempts.insert(id, attempt);
        self.offers.everything = true;
    }

    /// Sees to it that a partition runs, if it is neither finished nor running and a job needs it.
    pub(crate) fn rerun(&mut self, stage_id: StageId, index: usize) {
        let Some(stage) = self.stages.get_mut(stage_id) else { return };
        // With no active attempt, the next one will find the partition missing.
        let Some(id) = stage.run.active.filter(|_| stage.needs_task(index)) else { return };
        let attempt = self.attempt_mut(id);
        if attempt.barrier || attempt.stale.is_some() {
            let setback = attempt.stale.take().unwrap_or(Setback::Blameless);
            self.interrupt(stage_id, setback);
        } else {
            self.enqueue(id, index, None);
        }
    }

    /// Queues a task in an active attempt. A speculative copy names where its `original` runs.
    pub(crate) fn enqueue(&mut self, id: AttemptId, index: usize, original: Option<Site>) {
        let Some(mut attempt) = self.attempts.remove(&id) else { return };
        self.push_task(&mut attempt, index, original, &mut Search::default());
        self.pools.requeue(id, &mut attempt);
        self.attempts.insert(id, attempt);
        self.offers.everything = true;
    }

    fn push_task(
        &self,
        attempt: &mut Attempt,
        index: usize,
        original: Option<Site>,
        search: &mut Search,
    ) {
        let stage = &self.stages[attempt.stage];
        let history = stage.run.histories.get(&index);
        let restriction = Restriction::new(history, original, self.settings.task_max_failures);
        let mut places = None;
        if attempt.located
            && let Some(found) = search.places(self, attempt.root, stage.partition(index))
        {
            if let Some(restriction) = &restriction {
                // Do not wait for a place that the task would turn down.
                let admission = Admission::new(&self.cluster, &self.settings, &attempt.exclusions);
                found.retain(|&place| admission.suits_somewhere_in(restriction, place));
            }
            places = Some(found.as_slice());
        }
        attempt.pending.push(index, restriction, places, &self.cluster);
    }

    /// Replaces a stage's active attempt: it launches nothing more, and its jobs are planned again.
    pub(crate) fn interrupt(&mut self, stage: StageId, setback: Setback) {
        let Some(id) = self.stages[stage].run.active else { return };
        let attempt = &self.attempts[&id];
        let never_had_a_chance =
            !attempt.launched && matches!(setback, Setback::ExecutorLost { .. });
        if attempt.barrier {
            self.kill_running(stage);
        }
        self.retire_attempt(stage);
        self.stages[stage].run.setback = (!never_had_a_chance).then_some(setback);
        self.replan_jobs_of(stage);
    }

    pub(crate) fn retire_attempt(&mut self, stage: StageId) {
        let Some(id) = self.stages[stage].run.active.take() else { return };
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        attempt.active = false;
        attempt.pending = Pending::new(0);
        self.pools.requeue(id, attempt);
        self.end_attempt_if_over(id);
    }

    /// Books that one of an attempt's tasks has left its slot.
    pub(crate) fn release(&mut self, id: AttemptId) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        attempt.occupied -= 1;
        self.pools.task_ended(attempt.pool);
        self.pools.requeue(id, attempt);
        if !attempt.active {
            self.end_attempt_if_over(id);
        }
    }

    fn end_attempt_if_over(&mut self, id: AttemptId) {
        if self.attempts[&id].occupied == 0
            && let Some(attempt) = self.attempts.remove(&id)
        {
            self.pools.leave(attempt.pool);
            self.commands.push_back(Command::EndAttempt { attempt: id });
        }
    }

    /// Kills every task of a stage, whichever attempt it belongs to.
    pub(crate) fn kill_running(&mut self, stage: StageId) {
        let running = self.stages[stage].run.running.drain();
        let copies = running.flat_map(|(_, copies)| [Some(copies.first), copies.second]);
        let mut tasks: Vec<_> = copies.flatten().collect();
        tasks.sort_unstable();
        for (task, executor) in tasks {
            self.kill(task, executor);
        }
    }

    pub(crate) fn kill(&mut self, task: TaskId, executor: ExecutorId) {
        if self.cluster.get(executor).is_some() {
            self.commands.push_back(Command::Kill { task, executor });
        }
    }

    pub(crate) fn attempt_mut(&mut self, id: AttemptId) -> &mut Attempt {
        self.attempts.get_mut(&id).expect("an attempt outlives its tasks and its time as active")
    }
}
