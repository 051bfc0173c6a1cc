//! What the operators of a query measure inside a task: rows, time and named counts.
//!
//! A task keeps its own readings, and reports their totals so far. So a report that is lost or
//! repeated does no harm, and the driver can leave out an attempt that did not count.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::chores::Errand;
use super::{Executor, Task};
use crate::QUERY_PROPERTY;
use crate::events::{MeterId, Reading};
use crate::protocol::{Measurement, ToDriver};

/// How often the readings of running tasks go to the driver.
pub(crate) const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// A task's handle on one meter. Each call costs about as much as reading the clock.
#[derive(Clone)]
pub struct Meter {
    task: Task,
    /// Its place among the task's readings.
    index: usize,
}

/// The readings of one task.
#[derive(Default)]
pub(super) struct TaskMeters {
    readings: Vec<(MeterId, Reading)>,
    /// The meter whose clock is running, and when it was last started.
    timing: Option<(usize, Instant)>,
}

impl TaskMeters {
    /// Charges the running clock to its meter and starts that of `next`. Returns the meter that was
    /// being timed.
    fn switch_clock(&mut self, next: Option<usize>) -> Option<usize> {
        let now = Instant::now();
        let (previous, since) = mem::replace(&mut self.timing, next.map(|index| (index, now)))?;
        self.readings[previous].1.add_time(now - since);
        Some(previous)
    }

    /// The readings as of now, including the time of a call that has not returned yet.
    fn snapshot(&self) -> Vec<(MeterId, Reading)> {
        let mut readings = self.readings.clone();
        if let Some((index, since)) = self.timing {
            readings[index].1.add_time(since.elapsed());
        }
        readings
    }
}

impl Meter {
    /// Meter `id` of the task that this thread is running, if there is one.
    pub fn current(id: MeterId) -> Option<Self> {
        Task::current().map(|task| task.meter(id))
    }

    /// Counts rows that the operator has produced.
    pub fn add_rows(&self, rows: usize) {
        self.update(|reading| reading.rows += rows as u64);
    }

    /// Adds time that was measured some other way than by [`time`](Self::time).
    pub fn add_time(&self, time: Duration) {
        self.update(|reading| reading.add_time(time));
    }

    /// Adds to a named count, such as `row groups pruned`.
    pub fn count(&self, name: &'static str, amount: u64) {
        self.update(|reading| reading.count(name.into(), amount));
    }

    /// Runs `work`, and charges its time to this meter.
    ///
    /// The clock stops while `work` is inside another call of `time`. So an operator that pulls from
    /// its input is charged only for its own time. The calls must all be on the task's thread.
    pub fn time<R>(&self, work: impl FnOnce() -> R) -> R {
        let meters = &self.task.0.meters;
        let outer = meters.lock().switch_clock(Some(self.index));
        let result = work();
        meters.lock().switch_clock(outer);
        result
    }

    fn update(&self, change: impl FnOnce(&mut Reading)) {
        change(&mut self.task.0.meters.lock().readings[self.index].1);
    }
}

impl Task {
    /// This task's handle on meter `id`. Get it once for a partition, not once for each batch.
    pub fn meter(&self, id: MeterId) -> Meter {
        let mut meters = self.0.meters.lock();
        let known = meters.readings.iter().position(|(known, _)| *known == id);
        let index = known.unwrap_or_else(|| {
            meters.readings.push((id, Reading::default()));
            meters.readings.len() - 1
        });
        drop(meters);
        self.0.executor.schedule_progress_report();
        Meter { task: self.clone(), index }
    }

    /// What it has measured so far, if it has meters and its job belongs to a query.
    pub(super) fn measurement(&self) -> Option<Measurement> {
        let readings = self.0.meters.lock().snapshot();
        if readings.is_empty() {
            return None;
        }
        Some(Measurement {
            query: self.properties().get(QUERY_PROPERTY)?.parse().ok()?,
            stage: self.0.stage.plan.header.stage,
            partition: self.partition(),
            readings,
        })
    }
}

impl Executor {
    fn schedule_progress_report(&self) {
        if !self.is_progress_scheduled.swap(true, Relaxed) {
            self.send_errand(Errand::ScheduleProgress);
        }
    }

    /// Reports the running tasks' readings. It goes on doing so only while there are any, so an
    /// executor that runs no query is never woken for this.
    pub(super) fn report_progress(&self) {
        self.is_progress_scheduled.store(false, Relaxed);
        let tasks: Vec<Task> = self.running.lock().values().cloned().collect();
        let live_tasks = tasks.iter().filter(|task| !task.is_killed());
        let measurements: Vec<Measurement> = live_tasks.filter_map(Task::measurement).collect();
        if !measurements.is_empty() {
            (self.uplink)(ToDriver::Progress(measurements));
            self.schedule_progress_report();
        }
    }
}
