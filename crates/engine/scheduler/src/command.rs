//! What the scheduler asks for.

use serde::{Deserialize, Serialize};

use crate::{AttemptId, ExecutorId, JobId, MapOutput, NodeId, StageId, TaskId};

/// Something for the driver to do. Commands are carried out in order, before the next event.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Start an executor under this id, then report `ExecutorAdded` or `ExecutorLost`.
    StartExecutor {
        /// Its id.
        executor: ExecutorId,
    },
    /// An executor is gone for good, whoever noticed: end its process and tell the others.
    /// Its tasks get no further command.
    RemoveExecutor {
        /// Which one.
        executor: ExecutorId,
        /// For the log.
        reason: String,
    },
    /// An executor that is idle, or has not come up yet, is no longer wanted.
    ReleaseExecutor {
        /// Which one.
        executor: ExecutorId,
    },
    /// Build an attempt's plan from the scheduler's present `map_outputs` and `cache_epoch`s.
    StartAttempt {
        /// Its id.
        attempt: AttemptId,
        /// The stage that it attempts.
        stage: StageId,
        /// How many attempts at the stage came before it.
        number: u32,
        /// The node that its tasks compute.
        root: NodeId,
        /// The job on whose behalf it runs.
        job: JobId,
        /// Whether map tasks should report their bytes for each reducer.
        wants_sizes: bool,
    },
    /// No task of the attempt is running and none will start, so its plan can go.
    EndAttempt {
        /// Which one.
        attempt: AttemptId,
    },
    /// Run a task.
    Launch(Launch),
    /// Stop a task. Its slot stays taken until it reports `TaskEnded`.
    Kill {
        /// Which one.
        task: TaskId,
        /// Where it runs.
        executor: ExecutorId,
    },
    /// The task whose `TaskEnded` is being handled gives the job's result for this partition.
    /// This is also the commit grant: only the accepted attempt's files are published.
    AcceptResult {
        /// Which job.
        job: JobId,
        /// The partition of the job's root.
        partition: usize,
    },
    /// Keep the accumulator updates of the task whose `TaskEnded` is being handled, to be applied
    /// when `job` ends.
    CountUpdates {
        /// Which job.
        job: JobId,
        /// The task's stage.
        stage: StageId,
    },
    /// The stage read a map output that has been replaced by a different one. Throw away the
    /// updates that `job` keeps for it and, if it is the job's last stage, the accepted results.
    RollBack {
        /// Which job.
        job: JobId,
        /// The stage, which runs again from the start.
        stage: StageId,
        /// Whether it is the job's last stage.
        results: bool,
    },
    /// A job has ended. Sent exactly once for each job.
    EndJob {
        /// Which job.
        job: JobId,
        /// `Ok` once every partition has an accepted result.
        outcome: Result<(), JobFailure>,
    },
    /// Every executor drops its cached blocks of `node` with an epoch below `before_epoch`.
    DropBlocks {
        /// Which node.
        node: NodeId,
        /// `u64::MAX` for a forgotten node.
        before_epoch: u64,
    },
    /// One executor drops one map output, which lost to a copy, came late or was rolled back.
    DropMapOutput {
        /// The map side of the shuffle.
        writer: NodeId,
        /// Which output.
        output: MapOutput,
    },
    /// Every executor drops every map output of a forgotten shuffle.
    DropShuffle {
        /// The map side of the shuffle.
        writer: NodeId,
    },
}

/// A task and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// Its id.
    pub task: TaskId,
    /// Where it runs.
    pub executor: ExecutorId,
    /// The attempt whose plan it runs.
    pub attempt: AttemptId,
    /// The partition of the attempt's root.
    pub partition: usize,
    /// How many tasks for this partition came before it in this attempt.
    pub number: u32,
    /// How near its data it runs. As in Spark, `NoPref` is reported as `ProcessLocal`.
    pub locality: Locality,
    /// Whether it is a copy of a slow task.
    pub speculative: bool,
}

/// How near to its data a task runs, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Locality {
    /// On an executor that caches its data.
    ProcessLocal,
    /// On a host that has its data.
    NodeLocal,
    /// It has no preference.
    NoPref,
    /// In a rack that has its data.
    RackLocal,
    /// Anywhere else.
    Any,
}

/// Why a job ended without its results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobFailure {
    /// By [`Event::Cancel`](crate::Event::Cancel).
    Cancelled {
        /// As the event gave it.
        reason: String,
    },
    /// A task used up its attempts, or failed in a way that allows no other.
    Task {
        /// Its stage.
        stage: StageId,
        /// Its partition.
        partition: usize,
        /// How many of its attempts failed.
        failures: u32,
        /// The last failure's message, unchanged, or how its executor died.
        message: String,
    },
    /// Another limit was reached: stage attempts, executor restarts, nowhere to run, or a rollback
    /// after side effects.
    Aborted {
        /// The cause and the next step, naming the setting where there is one.
        message: String,
    },
}
