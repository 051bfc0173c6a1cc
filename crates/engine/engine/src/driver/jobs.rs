//! A job's life on the driver, from the caller's thread to its results.
//!
//! Results and accumulator updates wait here, still encoded, until the job ends. So a rollback can
//! take them back, and the user's decoding and merging run on the caller's thread.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use firesteel_scheduler::{Event, JobFailure, JobId, JobSpec, StageId};
use foldhash::HashMap;

use super::commands::State;
use super::job_set::{Ended, JobSet, Notifier};
use super::{Core, Driver};
use crate::events::{About, EventKind};
use crate::{Error, ErrorKind, Node, Result, Task};

/// The local properties of the thread that submitted a job, such as its group and pool.
pub type Properties = BTreeMap<String, String>;

/// The property that names a job's group.
pub const GROUP_PROPERTY: &str = "spark.jobGroup.id";
/// The property that says which query a job is a part of.
pub const QUERY_PROPERTY: &str = "spark.sql.execution.id";
/// The property that says where the program asked for a query's rows.
pub const SITE_PROPERTY: &str = "firesteel.sql.site";
const DESCRIPTION_PROPERTY: &str = "spark.job.description";
const POOL_PROPERTY: &str = "spark.scheduler.pool";

thread_local! {
    /// By application.
    static PROPERTIES: RefCell<BTreeMap<String, Arc<Properties>>> = RefCell::default();
}

/// An action to run.
pub struct Job {
    /// A node whose operator gives results.
    pub root: Arc<Node>,
    /// Which of its partitions to run, each at most once.
    pub partitions: Vec<usize>,
    /// Whether its tasks change the world, so that a finished one cannot be taken back.
    pub side_effects: bool,
}

impl Job {
    /// Every partition of `root`, without side effects.
    pub fn all(root: Arc<Node>) -> Self {
        Self { partitions: (0..root.partitions).collect(), root, side_effects: false }
    }
}

/// What a job gives.
pub struct JobResults {
    /// One for each of the job's partitions, in their order.
    pub partitions: Vec<Bytes>,
    /// Two jobs over one dataset saw the same shuffle outputs if their generations are equal.
    pub generation: u64,
}

pub(super) struct JobState {
    pub(super) root: Arc<Node>,
    pub(super) tasks: usize,
    pub(super) properties: Arc<Properties>,
    results: HashMap<usize, Bytes>,
    /// The size of each result that has arrived or been promised room.
    sizes: HashMap<usize, u64>,
    total_size: u64,
    updates: Vec<(StageId, Vec<(u64, Bytes)>)>,
    /// Why the driver itself is ending the job.
    refusal: Option<Error>,
    notifier: Notifier,
}

impl Driver {
    /// Runs a job, after whatever its lineage has put off until now, and waits for it.
    pub fn run(&self, job: Job) -> Result<JobResults> {
        self.prepare(&job)?;
        self.run_prepared(job)
    }

    pub(crate) fn run_prepared(&self, job: Job) -> Result<JobResults> {
        let mut jobs = JobSet::new(self);
        jobs.submit_prepared(job);
        let (_, results) =
            jobs.wait(Duration::MAX).expect("a wait without a limit ends with a job");
        results
    }

    /// Does the work that a job's lineage has put off, such as a sort's sample.
    pub(super) fn prepare(&self, job: &Job) -> Result<()> {
        if Task::current().is_some() {
            let message = format!(
                "{} was called inside a task, and only the driver runs jobs\n\
                 hint: collect or broadcast the other dataset first, or join the two",
                job.root.site,
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message).permanent());
        }
        if Arc::strong_count(&self.core.preparations) > 1 {
            for node in job.root.lineage() {
                let mut preparations = node.preparations.lock();
                while let Some(prepare) = preparations.front() {
                    prepare(self, &node)?;
                    preparations.pop_front();
                }
            }
        }
        Ok(())
    }

    /// Has each thread that waits for a job call `interrupted` now and then, and cancel its job if
    /// that says so. Only the first call has an effect.
    pub fn poll_for_interrupts(&self, interrupted: impl Fn() -> bool + Send + Sync + 'static) {
        self.core.interrupted.get_or_init(|| Box::new(interrupted));
    }

    /// Cancels the running jobs whose properties `select` picks.
    pub fn cancel_jobs(&self, reason: &str, select: impl Fn(&Properties) -> bool) {
        let mut state = self.core.state.lock();
        let jobs = state.jobs.iter().filter(|(_, job)| select(&job.properties));
        // Latest first, or a later job would take the slots of one that was just cancelled.
        for job in jobs.map(|(id, _)| *id).rev().collect::<Vec<_>>() {
            state.handle(&self.core, Event::Cancel { job, reason: reason.to_owned() });
        }
    }

    /// The properties of the jobs that this thread submits.
    pub fn local_properties(&self) -> Arc<Properties> {
        PROPERTIES.with_borrow(|all| all.get(self.application_id()).cloned().unwrap_or_default())
    }

    /// Sets or removes a property of the jobs that this thread submits.
    pub fn set_local_property(&self, key: &str, value: Option<&str>) {
        PROPERTIES.with_borrow_mut(|all| {
            let properties =
                Arc::make_mut(all.entry(self.application_id().to_owned()).or_default());
            match value {
                Some(value) => properties.insert(key.to_owned(), value.to_owned()),
                None => properties.remove(key),
            };
        });
    }
}

impl State {
    pub(super) fn why_stopped(&self) -> Error {
        let message = "the job was cancelled because its context was stopped";
        self.fatal.clone().unwrap_or(Error::new(ErrorKind::Cancelled, message))
    }

    pub(super) fn refuse_all_jobs(&mut self, core: &Core, refusal: &Error) {
        self.jobs.values_mut().for_each(|job| job.refusal = Some(refusal.clone()));
        for job in Vec::from_iter(self.jobs.keys().copied()) {
            self.handle(core, Event::Cancel { job, reason: String::new() });
        }
    }

    pub(super) fn submit(
        &mut self,
        core: &Core,
        Job { root, partitions, side_effects }: Job,
        properties: Arc<Properties>,
        ends: mpsc::Sender<(JobId, Option<Ended>)>,
    ) -> JobId {
        let job = JobId(self.next_job);
        self.next_job += 1;
        let notifier = Notifier::new(job, ends);
        if self.stopped {
            return job;
        }
        let property = |key: &str| properties.get(key).cloned();
        let pool = property(POOL_PROPERTY);
        let tasks = partitions.len();
        let is_of_a_query = properties.contains_key(QUERY_PROPERTY);
        let about = About {
            description: property(DESCRIPTION_PROPERTY)
                .filter(|it| !it.is_empty())
                .map(|it| core.secrets.removed_from(&it)),
            query: property(QUERY_PROPERTY).and_then(|id| id.parse().ok()),
            pool: pool.clone(),
            tasks,
        };
        self.announce(
            core,
            EventKind::JobStarted {
                job: job.0,
                site: property(SITE_PROPERTY)
                    .filter(|_| is_of_a_query)
                    .unwrap_or_else(|| root.site.to_string()),
                group: property(GROUP_PROPERTY),
                root: root.id(),
                about: about.into(),
            },
        );
        let spec = JobSpec { job, root: root.id, partitions, pool, side_effects };
        let state = JobState {
            root,
            tasks,
            properties,
            results: HashMap::default(),
            sizes: HashMap::default(),
            total_size: 0,
            updates: Vec::new(),
            refusal: None,
            notifier,
        };
        self.jobs.insert(job, state);
        self.handle(core, Event::Submit(spec));
        job
    }

    /// Counts a result against `spark.driver.maxResultSize`. Past it, returns the event that ends
    /// the job.
    pub(super) fn make_room(
        &mut self,
        core: &Core,
        id: JobId,
        partition: usize,
        bytes: u64,
    ) -> Result<(), Event> {
        let Some(job) = self.jobs.get_mut(&id) else { return Ok(()) };
        job.total_size -= job.sizes.insert(partition, bytes).unwrap_or(0);
        job.total_size += bytes;
        let limit = core.settings.executor.max_result_size;
        if job.total_size <= limit {
            return Ok(());
        }
        let message = format!(
            "{} was stopped: its results come to at least {} bytes, over \
             spark.driver.maxResultSize ({limit} bytes)\n\
             hint: raise that setting, save the data instead, or read it a partition at a time",
            job.root.site, job.total_size,
        );
        job.refusal = Some(Error::new(ErrorKind::Aborted, message));
        Err(Event::Cancel { job: id, reason: String::new() })
    }

    pub(super) fn accept_result(&mut self, core: &Core, id: JobId, partition: usize) {
        let result = self.report.as_ref().expect("a task has just ended").result.clone();
        if let Err(cancel) = self.make_room(core, id, partition, result.len() as u64) {
            self.follow_ups.push_back(cancel);
        } else if let Some(job) = self.jobs.get_mut(&id) {
            job.results.insert(partition, result);
        }
    }

    pub(super) fn count_updates(&mut self, job: JobId, stage: StageId) {
        let updates = mem::take(&mut self.report.as_mut().expect("a task has just ended").updates);
        if let Some(job) = self.jobs.get_mut(&job).filter(|_| !updates.is_empty()) {
            job.updates.push((stage, updates));
        }
    }

    pub(super) fn roll_back(&mut self, job: JobId, stage: StageId, results: bool) {
        let Some(job) = self.jobs.get_mut(&job) else { return };
        job.updates.retain(|(counted, _)| *counted != stage);
        if results {
            job.results.clear();
            job.sizes.clear();
            job.total_size = 0;
        }
    }

    pub(super) fn end_job(&mut self, core: &Core, id: JobId, outcome: Result<(), JobFailure>) {
        let Some(job) = self.jobs.remove(&id) else { return };
        let results = match (job.refusal, outcome) {
            (Some(refusal), _) => Err(refusal),
            (None, Err(failure)) => Err(explain(&job.root, failure)),
            (None, Ok(())) => Ok(job.results),
        };
        self.announce(
            core,
            EventKind::JobEnded {
                job: id.0,
                succeeded: results.is_ok(),
                cancelled: results
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::Cancelled),
                error: results
                    .as_ref()
                    .err()
                    .map(|error| core.secrets.removed_from(&error.to_string())),
            },
        );
        // A job that is cancelled because another has failed must not hide that failure.
        if !results.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
            self.verdict = results.as_ref().err().map(Error::to_string);
        }
        // An action's node is new for each job, so it is the dataset that has a history.
        let datasets = job.root.body();
        let generations = datasets.inputs.iter().map(|i| self.scheduler.generation(i.parent().id));
        let ended = Ended { results, updates: job.updates, generation: generations.sum() };
        drop((datasets, job.root));
        job.notifier.notify(ended);
    }
}

fn explain(root: &Node, failure: JobFailure) -> Error {
    let site = &root.site;
    match failure {
        JobFailure::Cancelled { reason } => {
            Error::new(ErrorKind::Cancelled, format_args!("{site} was cancelled: {reason}"))
        }
        JobFailure::Task { stage, partition, failures, message } => {
            let attempts = if failures == 1 { "attempt" } else { "attempts" };
            let last_line = message.rfind('\n').filter(|at| message[*at..].starts_with("\nhint:"));
            let (cause, hint) = message.split_at(last_line.unwrap_or(message.len()));
            let message = format!(
                "{cause}\n  {site} gave up on partition {partition} of stage {stage} after \
                 {failures} {attempts}{hint}"
            );
            Error::new(ErrorKind::TaskFailed, message)
        }
        JobFailure::Aborted { message } => {
            Error::new(ErrorKind::Aborted, format_args!("{site} was aborted: {message}"))
        }
    }
}
