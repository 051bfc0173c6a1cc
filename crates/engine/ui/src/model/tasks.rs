//! Tasks, and the slots that they take.

use super::{Micros, Model, StageKey, Status};
use crate::events::{Locality, TaskBytes};

const KILLED: &str = "killed";
/// Failures are kept beyond the limit on tasks, but not without end.
const MOST_EXTRA_FAILURES: u32 = 1000;
const LONGEST_ERROR: usize = 8000;

/// Tasks, by how they stand.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Counts {
    /// In a slot.
    pub running: u32,
    /// With a result.
    pub succeeded: u32,
    /// With an error, or lost with their executor.
    pub failed: u32,
    /// Stopped on request.
    pub killed: u32,
}

#[derive(Clone)]
pub(crate) struct Task {
    pub id: u64,
    pub partition: usize,
    pub attempt: u32,
    pub executor: u64,
    pub slot: u32,
    pub locality: Locality,
    pub speculative: bool,
    pub status: Status,
    pub started: Micros,
    pub time: Micros,
    pub bytes: TaskBytes,
    /// Read from sources, shuffles and the cache. Zero if they were not counted.
    pub records: u64,
    /// How long it spent on cached partitions that a lost executor had held, if it computed any.
    pub recovery_time: Option<Micros>,
    pub error: Option<Box<str>>,
}

/// How a task has ended, and what it had done by then.
pub(super) struct TaskEnd {
    status: Status,
    error: Option<Box<str>>,
    bytes: TaskBytes,
    records: u64,
}

impl TaskEnd {
    /// As its executor reports it.
    pub(super) fn reported(error: Option<String>, bytes: TaskBytes, records: u64) -> Self {
        let (status, error) = match error {
            None => (Status::Succeeded, None),
            Some(error) if error == KILLED => (Status::Cancelled, None),
            Some(error) => (Status::Failed, Some(shortened(&error).into())),
        };
        Self { status, error, bytes, records }
    }

    /// For a task whose report will never come.
    pub(super) fn unreported(status: Status, error: Option<&str>) -> Self {
        Self { status, error: error.map(Box::from), bytes: TaskBytes::default(), records: 0 }
    }
}

impl Task {
    pub(super) fn new(
        id: u64,
        partition: usize,
        attempt: u32,
        executor: u64,
        locality: Locality,
        speculative: bool,
    ) -> Self {
        Self {
            id,
            partition,
            attempt,
            executor,
            slot: 0,
            locality,
            speculative,
            status: Status::Running,
            started: 0,
            time: 0,
            bytes: TaskBytes::default(),
            records: 0,
            recovery_time: None,
            error: None,
        }
    }
}

impl Counts {
    fn end(&mut self, status: Status) {
        self.running = self.running.saturating_sub(1);
        match status {
            Status::Succeeded => self.succeeded += 1,
            Status::Failed => self.failed += 1,
            Status::Cancelled => self.killed += 1,
            Status::Running | Status::Unknown => {}
        }
    }
}

impl Model {
    /// Those of a stage that have ended and are retained, then those that are running.
    pub(crate) fn tasks_of(&self, key: StageKey) -> Vec<std::borrow::Cow<'_, Task>> {
        let ended = self.stages.get(&key).into_iter().flat_map(|stage| &stage.tasks);
        let running = self.running.values().filter(|(of, _)| *of == key);
        let so_far =
            |(_, task): &(_, Task)| Task { time: self.elapsed(task.started, None), ..task.clone() };
        ended
            .map(std::borrow::Cow::Borrowed)
            .chain(running.map(so_far).map(std::borrow::Cow::Owned))
            .collect()
    }

    pub(super) fn start_task(&mut self, key: StageKey, mut task: Task) {
        self.count_idle_slots();
        task.started = self.now;
        if let Some(executor) = self.executors.get_mut(&task.executor) {
            task.slot = executor.free_slots.pop().unwrap_or(0);
            executor.counts.running += 1;
        }
        if let Some(stage) = self.stages.get_mut(&key) {
            stage.counts.running += 1;
            self.jobs.get_mut(&stage.job).into_iter().for_each(|job| job.counts.running += 1);
        }
        self.running.insert(task.id, (key, task));
    }

    pub(super) fn end_task(&mut self, id: u64, end: TaskEnd) -> Option<()> {
        self.count_idle_slots();
        let (key, task) = self.running.remove(&id)?;
        let TaskEnd { status, error, bytes, records } = end;
        let task =
            Task { status, time: self.elapsed(task.started, None), bytes, records, error, ..task };
        if let Some(executor) = self.executors.get_mut(&task.executor) {
            executor.free_slots.push(task.slot);
            executor.counts.end(status);
            executor.task_time += task.time;
            executor.bytes += bytes;
        }
        // A later attempt at the stage need not run this partition after all.
        for later in self.active_stages.iter().filter(|it| it.0 == key.0 && it.1 > key.1) {
            if let Some(later) = self.stages.get_mut(later).filter(|_| status == Status::Succeeded)
            {
                later.to_run = later.to_run.saturating_sub(1);
            }
        }
        self.make_room_for_a_task(key);
        let stage = self.stages.get_mut(&key)?;
        self.jobs.get_mut(&stage.job).into_iter().for_each(|job| job.counts.end(status));
        stage.counts.end(status);
        stage.task_time += task.time;
        stage.bytes += bytes;
        if status == Status::Succeeded {
            stage.records += records;
        }
        let is_extra = status == Status::Failed && stage.counts.failed <= MOST_EXTRA_FAILURES;
        if self.retained_tasks < self.limits.tasks || is_extra {
            stage.tasks.push(task);
            self.retained_tasks += 1;
        }
        Some(())
    }

    /// Notes that a task on `executor` has just computed a cached partition that had been lost.
    pub(super) fn note_recovered_partition(&mut self, partition: usize, executor: u64) {
        self.recovered_partitions += 1;
        // The event does not name the task, but a task's partition nearly always has the same number.
        let candidates = self.running.values_mut().filter(|(_, task)| task.executor == executor);
        let likeliest = candidates.min_by_key(|(_, task)| (task.partition != partition, task.id));
        let Some(((_, stage_attempt), task)) = likeliest else { return };
        let time = self.now.saturating_sub(task.started);
        let counted_before = task.recovery_time.replace(time).unwrap_or(0);
        // A stage that runs again is counted as a whole.
        if *stage_attempt == 0 {
            self.recovery_time += time.saturating_sub(counted_before);
        }
    }

    /// The oldest stages keep their totals and lose their tasks.
    fn make_room_for_a_task(&mut self, key: StageKey) {
        let own = || self.stages.get(&key).map_or(0, |stage| stage.tasks.len());
        if self.retained_tasks < self.limits.tasks || own() == self.retained_tasks {
            return;
        }
        for stage in self.stages.values_mut().filter(|stage| stage.ended.is_some()) {
            self.retained_tasks -= std::mem::take(&mut stage.tasks).len();
            if self.retained_tasks < self.limits.tasks / 10 * 9 {
                break;
            }
        }
    }

    /// Puts the time since slots last changed hands down to the first stage that had tasks waiting.
    pub(super) fn count_idle_slots(&mut self) {
        let since = std::mem::replace(&mut self.idle_as_of, self.now);
        let free = self.slots.saturating_sub(self.running.len());
        if free == 0 || since >= self.now {
            return;
        }
        let is_waiting =
            |key: &&StageKey| self.stages.get(key).is_some_and(|stage| stage.waiting() > 0);
        if let Some(stage) = self
            .active_stages
            .iter()
            .find(is_waiting)
            .copied()
            .and_then(|key| self.stages.get_mut(&key))
        {
            stage.idle_time += (self.now - since) * free.min(stage.waiting()) as u64;
        }
    }
}

/// A traceback says the most at its two ends.
fn shortened(error: &str) -> String {
    if error.len() <= LONGEST_ERROR {
        return error.to_owned();
    }
    let (head, tail) = (
        error.floor_char_boundary(LONGEST_ERROR / 2),
        error.ceil_char_boundary(error.len() - LONGEST_ERROR / 2),
    );
    format!("{}\n...\n{}", &error[..head], &error[tail..])
}
