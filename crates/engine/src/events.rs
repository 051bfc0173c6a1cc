//! What happens in an application, for whoever wants to watch.

use std::time::Duration;

pub use firesteel_scheduler::Locality;

/// Something that the driver saw or did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// The time since the context started.
    pub at: Duration,
    /// What happened.
    pub kind: EventKind,
}

/// What an [`Event`] reports. Jobs, stages, tasks, executors and datasets are named by their ids.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names say all there is")]
pub enum EventKind {
    /// An executor is ready for tasks.
    ExecutorAdded { executor: u64, host: String },
    /// An idle executor has been let go.
    ExecutorReleased { executor: u64 },
    /// An executor has gone, with its blocks and tasks.
    ExecutorLost { executor: u64, reason: String },
    /// An action was called. `site` is its name, file and line.
    JobStarted { job: u64, site: String, group: Option<String> },
    /// A job has its results, or has failed.
    JobEnded { job: u64, succeeded: bool },
    /// A stage has begun, for the first time if `attempt` is 0. The whole stage has `tasks` tasks.
    StageStarted { job: u64, stage: u64, attempt: u32, tasks: usize, site: String },
    /// No task of an attempt at a stage is running, and none will start.
    StageEnded { stage: u64, attempt: u32 },
    /// A stage read a map output that came out differently when it was rebuilt, and starts over.
    StageRolledBack { job: u64, stage: u64 },
    /// A task was given a slot.
    TaskStarted {
        task: u64,
        stage: u64,
        partition: usize,
        executor: u64,
        locality: Locality,
        speculative: bool,
    },
    /// A task has left its slot. `error` is `None` if it succeeded.
    TaskEnded { task: u64, records: u64, error: Option<String> },
    /// An executor has cached a partition.
    BlockStored { dataset: u64, partition: usize, executor: u64 },
    /// An executor has evicted a partition, or found it damaged.
    BlockDropped { dataset: u64, partition: usize, executor: u64 },
}
