//! What the scheduler is told.

use serde::{Deserialize, Serialize};

use crate::{ExecutorId, JobId, NodeId, NodeSpec, TaskId};

/// Something that happened. Events from executors may be late, repeated or out of order.
#[derive(Clone, Debug)]
pub enum Event {
    /// The application has begun: the scheduler asks for its executors.
    Start,
    /// The time given by `Scheduler::next_deadline` has come.
    Tick,
    /// An executor that [`Command::StartExecutor`](crate::Command::StartExecutor) asked for is up.
    ExecutorAdded {
        /// Which one.
        executor: ExecutorId,
        /// The machine that it runs on.
        host: String,
        /// How many cores it offers.
        cores: usize,
    },
    /// An executor's connection closed, or it never came up.
    ExecutorLost {
        /// Which one.
        executor: ExecutorId,
        /// For the user, such as "killed by signal 9 (SIGKILL)".
        reason: String,
        /// False if it was ended on purpose, which costs its tasks no retry.
        crashed: bool,
    },
    /// An executor is alive. Any other event from it says so too.
    Heartbeat {
        /// Which one.
        executor: ExecutorId,
        /// How many records each of its running tasks has read.
        progress: Vec<(TaskId, u64)>,
    },
    /// A host's rack. Given before the host is first used; without any there are no racks.
    Rack {
        /// The machine.
        host: String,
        /// Its rack.
        rack: String,
    },
    /// A new node of the lineage graph.
    Define(NodeSpec),
    /// A node's partitions are now to be cached, or no longer.
    SetCached {
        /// Which node.
        node: NodeId,
        /// False also drops its blocks.
        cached: bool,
    },
    /// A node has been checkpointed, so it has no dependencies or preferred hosts any more.
    Cut {
        /// Which node.
        node: NodeId,
    },
    /// The program wants a shuffle's output freed, though it may yet need it again.
    Discard {
        /// The map side of the shuffle.
        writer: NodeId,
    },
    /// Nothing refers to a node any more: no handle, child, job or attempt.
    Forget {
        /// Which node.
        node: NodeId,
    },
    /// A new job.
    Submit(JobSpec),
    /// Ends a job, if it has not ended.
    Cancel {
        /// Which job.
        job: JobId,
        /// For the user.
        reason: String,
    },
    /// A task has left its slot.
    TaskEnded {
        /// Which task.
        task: TaskId,
        /// Where it ran.
        executor: ExecutorId,
        /// How many records it read.
        records: u64,
        /// How it ended.
        outcome: Outcome,
    },
    /// An executor has cached a partition.
    BlockStored {
        /// The holder.
        executor: ExecutorId,
        /// The partition.
        block: Block,
    },
    /// An executor has evicted a partition, or found it damaged.
    BlockDropped {
        /// The former holder.
        executor: ExecutorId,
        /// The partition.
        block: Block,
    },
}

/// A cached partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block {
    /// The cached node.
    pub node: NodeId,
    /// `Scheduler::cache_epoch` of the node when the task's attempt started.
    pub epoch: u64,
    /// Which partition.
    pub partition: usize,
}

/// An action to run.
#[derive(Clone, Debug)]
pub struct JobSpec {
    /// Its name.
    pub job: JobId,
    /// The node whose tasks give the results. It is not the map side of a shuffle.
    pub root: NodeId,
    /// The distinct partitions of `root` to run. May be empty.
    pub partitions: Vec<usize>,
    /// Its pool under FAIR scheduling.
    pub pool: Option<String>,
    /// Whether a finished result task has done something that running it again cannot undo.
    pub side_effects: bool,
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// A result task has its result.
    Result,
    /// A map task has stored its output on its executor.
    MapOutput {
        /// Equal for two attempts only if they wrote the same bytes for every reducer.
        fingerprint: u64,
        /// The bytes for each reducer. Empty unless the attempt `wants_sizes`.
        sizes: Vec<u64>,
    },
    /// The task's own code failed. Counts towards `spark.task.maxFailures`.
    Failed {
        /// For the user.
        message: String,
        /// False if another attempt cannot help, which ends the job at once.
        retry: bool,
    },
    /// A map output could not be read.
    FetchFailed {
        /// The map side of the shuffle.
        writer: NodeId,
        /// The map partition.
        map: usize,
        /// The output that the attempt's plan named; `None` if the plan had none for this map.
        output: Option<MapOutput>,
        /// True if its executor could not be reached; false if this output alone is bad or gone.
        unreachable: bool,
        /// For the user.
        message: String,
    },
    /// A cached block or spill file went bad while it was being read. The task runs again without
    /// counting a failure, at most `spark.stage.maxConsecutiveAttempts` times.
    BlockLost {
        /// For the user.
        message: String,
    },
    /// It was stopped on request.
    Killed,
}

/// Where one map task's output lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapOutput {
    /// The holder.
    pub executor: ExecutorId,
    /// The task that wrote it.
    pub task: TaskId,
}
