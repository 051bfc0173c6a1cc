//! Lets one thread run several jobs at once, and wait for whichever ends first.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use bytes::Bytes;
use firesteel_scheduler::{Event, JobId, StageId};
use foldhash::HashMap;

use super::{Driver, Job, JobResults};
use crate::{Result, Site, log};

/// How often a waiting thread asks whether the user has interrupted it.
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// Jobs that have been submitted, and whose results have not been taken yet.
///
/// Dropping the set cancels them, so an early return leaves nothing running.
pub struct JobSet<'a> {
    driver: &'a Driver,
    running: HashMap<JobId, RunningJob>,
    sender: Sender<(JobId, Option<Ended>)>,
    /// Each job's end. There is no outcome if the driver stopped first.
    ends: Receiver<(JobId, Option<Ended>)>,
}

/// Says which of a [`JobSet`]'s jobs has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobTicket(JobId);

struct RunningJob {
    partitions: Vec<usize>,
    site: Site,
    started: Instant,
}

/// A job's outcome, still encoded.
pub(super) struct Ended {
    pub(super) results: Result<HashMap<usize, Bytes>>,
    pub(super) updates: Vec<(StageId, Vec<(u64, Bytes)>)>,
    pub(super) generation: u64,
}

/// Tells a set that its job has ended. It does so when dropped, so no job can vanish in silence.
pub(super) struct Notifier {
    job: JobId,
    outcome: Option<Ended>,
    sender: Sender<(JobId, Option<Ended>)>,
}

impl<'a> JobSet<'a> {
    /// An empty set.
    pub fn new(driver: &'a Driver) -> Self {
        let (sender, ends) = mpsc::channel();
        Self { driver, running: HashMap::default(), sender, ends }
    }

    /// Starts a job with this thread's properties, and returns without waiting for it.
    ///
    /// It does wait for work that the job's lineage has put off, such as an RDD sort's sample.
    pub fn submit(&mut self, job: Job) -> Result<JobTicket> {
        self.driver.prepare(&job)?;
        Ok(self.submit_prepared(job))
    }

    pub(super) fn submit_prepared(&mut self, job: Job) -> JobTicket {
        let running = RunningJob {
            partitions: job.partitions.clone(),
            site: job.root.site.clone(),
            started: Instant::now(),
        };
        let core = &self.driver.core;
        let properties = self.driver.local_properties();
        let id = core.state.lock().submit(core, job, properties, self.sender.clone());
        self.running.insert(id, running);
        JobTicket(id)
    }

    /// How many jobs it has.
    pub fn len(&self) -> usize {
        self.running.len()
    }

    /// Whether it has no job.
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Takes the next job to end, and merges its accumulators' updates on this thread.
    ///
    /// Returns `None` if the set is empty, or if no job ends within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<(JobTicket, Result<JobResults>)> {
        let interrupted = self.driver.core.interrupted.get();
        let longest_nap = interrupted.map_or(Duration::MAX, |_| INTERRUPT_POLL);
        let started = Instant::now();
        while !self.is_empty() {
            let remaining = timeout.saturating_sub(started.elapsed());
            if let Ok((id, outcome)) = self.ends.recv_timeout(remaining.min(longest_nap)) {
                return Some((JobTicket(id), self.finish(id, outcome)));
            }
            if !remaining.is_zero() && interrupted.is_some_and(|ask| ask()) {
                self.cancel_all("it was interrupted");
            }
            if remaining <= longest_nap {
                break;
            }
        }
        None
    }

    fn finish(&mut self, id: JobId, outcome: Option<Ended>) -> Result<JobResults> {
        let core = &self.driver.core;
        let job = self.running.remove(&id).expect("a job ends once");
        let Some(Ended { results, updates, generation }) = outcome else {
            return Err(core.state.lock().why_stopped());
        };
        core.monitor.clear_progress();
        let verb = if results.is_ok() { "finished" } else { "failed" };
        log::info(format_args!("job {id}, {}, {verb} in {:.1?}", job.site, job.started.elapsed()));

        let merged = core.accumulators.merge(updates.into_iter().flat_map(|(_, each)| each));
        let mut results = results?;
        merged?;
        let take = |partition| results.remove(partition).expect("a job returns every partition");
        Ok(JobResults { partitions: job.partitions.iter().map(take).collect(), generation })
    }

    fn cancel_all(&self, reason: &str) {
        let mut jobs: Vec<JobId> = self.running.keys().copied().collect();
        // Latest first, or a later job would take the slots of one that was just cancelled.
        jobs.sort_unstable();
        for job in jobs.into_iter().rev() {
            self.driver.core.handle(Event::Cancel { job, reason: reason.to_owned() });
        }
    }
}

impl Drop for JobSet<'_> {
    fn drop(&mut self) {
        self.cancel_all("its results are no longer needed");
    }
}

impl Notifier {
    pub(super) fn new(job: JobId, sender: Sender<(JobId, Option<Ended>)>) -> Self {
        Self { job, outcome: None, sender }
    }

    pub(super) fn notify(mut self, outcome: Ended) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        // The set has gone if it was dropped before its job ended.
        let _ = self.sender.send((self.job, self.outcome.take()));
    }
}
