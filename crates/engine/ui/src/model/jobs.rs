//! Jobs and their stages.

use std::sync::OnceLock;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{Counts, Micros, Model, Task, forget_oldest};
use crate::events::{About, TaskBytes};

/// A stage's id and the number of an attempt at it.
pub(crate) type StageKey = (u64, u32);

/// How a query, job, stage or task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has not ended.
    Running,
    /// It has its results.
    Succeeded,
    /// It gave up.
    Failed,
    /// It was stopped.
    Cancelled,
    /// Its log ends before it does: the driver was killed, or may still be running.
    Unknown,
}

/// An action.
pub struct Job {
    /// Its name, file and line.
    pub site: String,
    /// Its job group.
    pub group: Option<String>,
    /// How it stands.
    pub status: Status,
    /// The attempts that were started for it, by stage and attempt.
    pub stages: Vec<StageKey>,
    pub(crate) about: About,
    pub(crate) root: u64,
    pub(crate) error: Option<String>,
    pub(crate) started: Micros,
    pub(crate) ended: Option<Micros>,
    /// Over its stages, which may be forgotten before it is.
    pub(crate) counts: Counts,
    pub(crate) to_run: u64,
    pub(crate) ran: HashSet<u64>,
    /// The map sides of the shuffles that it did not have to run, once it has ended.
    pub(crate) skipped: OnceLock<Vec<(u64, usize)>>,
}

/// One attempt at a stage.
pub struct Stage {
    /// The name, file and line of its last operator.
    pub site: String,
    /// How many tasks the whole stage has.
    pub width: usize,
    /// How it stands.
    pub status: Status,
    /// Its tasks, by how they stand.
    pub counts: Counts,
    pub(crate) job: u64,
    pub(crate) root: u64,
    pub(crate) to_run: usize,
    pub(crate) started: Micros,
    pub(crate) ended: Option<Micros>,
    pub(crate) bytes: TaskBytes,
    /// Read by the tasks that succeeded.
    pub(crate) records: u64,
    /// Summed over its tasks.
    pub(crate) task_time: Micros,
    /// Summed over slots that were free while it had tasks waiting.
    pub(crate) idle_time: Micros,
    /// The cluster's, when it started.
    pub(crate) slots: usize,
    /// Those that have ended, or as many as are retained.
    pub(crate) tasks: Vec<Task>,
    /// The median time, and the slowest task, once it has ended. A task that made up for a loss was
    /// slow for a known reason, and is not a candidate.
    pub(crate) spread: Option<(Micros, Task)>,
}

impl Stage {
    pub(super) fn new(
        job: u64,
        site: String,
        root: u64,
        width: usize,
        to_run: usize,
        started: Micros,
    ) -> Self {
        Self {
            site,
            width,
            status: Status::Running,
            counts: Counts::default(),
            job,
            root,
            to_run,
            started,
            ended: None,
            bytes: TaskBytes::default(),
            records: 0,
            task_time: 0,
            idle_time: 0,
            slots: 0,
            tasks: Vec::new(),
            spread: None,
        }
    }

    pub(crate) fn waiting(&self) -> usize {
        self.to_run.saturating_sub((self.counts.succeeded + self.counts.running) as usize)
    }
}

impl Model {
    pub(crate) fn elapsed(&self, started: Micros, ended: Option<Micros>) -> Micros {
        ended.unwrap_or(self.now).saturating_sub(started)
    }

    pub(super) fn start_job(
        &mut self,
        id: u64,
        site: String,
        group: Option<String>,
        root: u64,
        about: About,
    ) {
        if let Some(query) = about.query.and_then(|query| self.queries.get_mut(&query)) {
            query.jobs.push(id);
        }
        let job = Job {
            site,
            group,
            status: Status::Running,
            stages: Vec::new(),
            about,
            root,
            error: None,
            started: self.now,
            ended: None,
            counts: Counts::default(),
            to_run: 0,
            ran: HashSet::default(),
            skipped: OnceLock::new(),
        };
        self.jobs.insert(id, job);
        forget_oldest(&mut self.jobs, self.limits.jobs, |job| job.ended.is_some());
        self.lineage
            .clear_forgotten_before(self.jobs.values().next().map_or(self.now, |job| job.started));
    }

    pub(super) fn end_job(&mut self, id: u64, status: Status, error: Option<String>) -> Option<()> {
        let job = self.jobs.get_mut(&id)?;
        (job.status, job.error, job.ended) = (status, error, Some(self.now));
        if status == Status::Succeeded {
            // An attempt that was given up may still count tasks that the next has run.
            job.to_run = job.counts.succeeded.into();
        }
        let failure = job.error.clone().map(|error| (status, error));
        let query = self.queries.get_mut(&job.about.query?)?;
        query.job_failure = query.job_failure.take().or(failure);
        Some(())
    }

    pub(super) fn start_stage(&mut self, key: StageKey, stage: Stage) {
        self.count_idle_slots();
        let mut stage = Stage { slots: self.slots, ..stage };
        if let Some(job) = self.jobs.get_mut(&stage.job) {
            job.stages.push(key);
            job.ran.insert(stage.root);
            job.to_run += stage.to_run as u64;
            // A query's operators have no line of their own.
            if stage.site.ends_with(" at SQL:0") {
                stage.site = job.site.clone();
            }
        }
        if let Some(node) = self.lineage.get_mut(stage.root) {
            node.stage = Some(key.0);
        }
        self.stages.insert(key, stage);
        self.active_stages.push(key);
        let forgotten =
            forget_oldest(&mut self.stages, self.limits.stages, |stage| stage.ended.is_some());
        self.retained_tasks -= forgotten.iter().map(|stage| stage.tasks.len()).sum::<usize>();
    }

    pub(super) fn end_stage(&mut self, key: StageKey) -> Option<()> {
        self.count_idle_slots();
        self.active_stages.retain(|active| *active != key);
        let stage = self.stages.get_mut(&key)?;
        let job = self.jobs.get_mut(&stage.job);
        stage.ended = Some(self.now);
        stage.status = match job.as_ref().map(|job| job.status) {
            _ if stage.counts.succeeded as usize >= stage.to_run => Status::Succeeded,
            Some(Status::Unknown) => Status::Unknown,
            _ if stage.counts.failed > 0 => Status::Failed,
            _ => Status::Cancelled,
        };
        // What it left undone is counted again by the next attempt.
        if let Some(job) = job.filter(|job| job.ended.is_none()) {
            job.to_run = job.to_run.saturating_sub(stage.waiting() as u64);
        }
        let succeeded = || stage.tasks.iter().filter(|task| task.status == Status::Succeeded);
        let mut times = Vec::from_iter(succeeded().map(|task| task.time));
        let middle = times.len().checked_sub(1)? / 2;
        let median = *times.select_nth_unstable(middle).1;
        let slowest =
            succeeded().filter(|task| task.recovery_time.is_none()).max_by_key(|task| task.time);
        stage.spread = slowest.map(|slowest| (median, slowest.clone()));
        if let Some(node) = self.lineage.get_mut(stage.root).filter(|_| key.1 == 0) {
            node.shuffled_bytes = stage.bytes.shuffle_written;
            if stage.status == Status::Succeeded && stage.to_run == node.partitions {
                self.lineage.count_computation(stage.root, stage.task_time);
            }
        }
        Some(())
    }

    /// The map sides of the shuffles behind a job that have not run for it, with their widths.
    /// While it runs, some of those are yet to.
    pub(crate) fn not_run(&self, job: &Job) -> Vec<(u64, usize)> {
        let find = || {
            let nodes = self.lineage.behind(job.root, job.started, usize::MAX).into_iter();
            let writers = nodes.filter(|(id, node)| node.shuffles && !job.ran.contains(id));
            writers.map(|(id, node)| (id, node.partitions)).collect()
        };
        if job.ended.is_some() { job.skipped.get_or_init(find).clone() } else { find() }
    }
}
