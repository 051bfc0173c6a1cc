//! What the driver and an executor say to each other.
//!
//! An executor inside the driver exchanges these same values without encoding them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_cluster::{Patience, Receiver, Sender};
use firesteel_codec::Value;
use firesteel_scheduler::{AttemptId, ExecutorId, Launch, NodeId, Outcome, StageId, TaskId};
use firesteel_store::{BlockKey, OutputKey, Usage};
use serde::{Deserialize, Serialize};

use crate::events::{MeterId, Reading, TaskBytes};
use crate::plan::Plan;

/// A broadcast that is larger than this travels in pieces of this size, and between executors.
pub(crate) const BROADCAST_PIECE_BYTES: usize = 1 << 20;

/// A new executor's first message, once it has been sent its settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) executor: ExecutorId,
    /// Where other executors fetch its blocks.
    pub(crate) address: SocketAddr,
    pub(crate) host: String,
    pub(crate) process_id: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToExecutor {
    Plan(Arc<Plan>),
    Launch(Launch),
    Kill(TaskId),
    Answer {
        question: u64,
        answer: Answer,
    },
    /// Fetches from this executor are to give up.
    PeerLost(ExecutorId),
    Chore(Chore),
}

/// Work that may take a while or run a user's destructor. Chores are done in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Chore {
    EndAttempt(AttemptId),
    DropBlocks { node: NodeId, before_epoch: u64 },
    DropOutput(OutputKey),
    DropShuffle(NodeId),
    DropBroadcast(u64),
    ReportUsage { request: u64 },
    SendLog { request: u64 },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToDriver {
    Heartbeat(Vec<(TaskId, u64)>),
    /// The readings of the running tasks that have meters.
    Progress(Vec<Measurement>),
    TaskEnded(TaskReport),
    /// With its bytes in memory and on disk.
    BlockStored(BlockKey, (u64, u64)),
    BlockRefused(BlockKey),
    BlockDropped(BlockKey),
    Ask {
        id: u64,
        question: Question,
    },
    /// Answered like a question, once the task's whole gang has arrived.
    Arrive {
        id: u64,
        arrival: Arrival,
    },
    Usage {
        request: u64,
        usage: Usage,
    },
    /// The end of its output, if that goes to a file.
    Log {
        request: u64,
        text: Option<String>,
    },
    /// A killed task will not stop, so only ending the process frees its core.
    Stuck(TaskId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskReport {
    pub(crate) task: TaskId,
    pub(crate) outcome: Outcome,
    pub(crate) records: u64,
    pub(crate) bytes: TaskBytes,
    pub(crate) result: Bytes,
    /// What the task added to each accumulator.
    pub(crate) updates: Vec<(u64, Bytes)>,
    pub(crate) measurement: Option<Measurement>,
}

/// What one task of a query has measured since it started.
#[derive(Serialize, Deserialize)]
pub(crate) struct Measurement {
    pub(crate) query: u64,
    pub(crate) stage: StageId,
    pub(crate) partition: usize,
    pub(crate) readings: Vec<(MeterId, Reading)>,
}

impl TaskReport {
    pub(crate) fn bare(task: TaskId, outcome: Outcome, records: u64) -> Self {
        Self {
            task,
            outcome,
            records,
            bytes: TaskBytes::default(),
            result: Bytes::new(),
            updates: Vec::new(),
            measurement: None,
        }
    }
}

/// A task of a barrier stage has come to a barrier or, without a message, to its end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub(crate) attempt: AttemptId,
    pub(crate) partition: usize,
    pub(crate) message: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// What a partition of a source is made from. `node` indexes the plan.
    Slice {
        attempt: AttemptId,
        node: usize,
        partition: usize,
    },
    /// A small broadcast's value, or where to get a large one other than from `failed_source`.
    Broadcast {
        id: u64,
        failed_source: Option<ExecutorId>,
    },
    BroadcastPiece {
        id: u64,
        piece: usize,
    },
    /// Which other executors cache this block.
    Holders(BlockKey),
    /// Where to put copies of a block.
    ReplicaTargets {
        partition: usize,
        count: usize,
    },
    /// Whether the job has room for a result of this size.
    Deliver {
        attempt: AttemptId,
        partition: usize,
        bytes: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Bytes(Bytes),
    /// A large broadcast's size, and the peer to fetch it from. With none, the driver gives the pieces.
    BroadcastSource {
        bytes: usize,
        peer: Option<Peer>,
    },
    Messages(Vec<Bytes>),
    Peers(Vec<Peer>),
    Yes,
    No,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub(crate) executor: ExecutorId,
    pub(crate) address: SocketAddr,
}

/// Buffers one message. The caller flushes.
pub(crate) fn write<M: Value>(
    sender: &mut Sender,
    message: &M,
    patience: Option<Patience>,
) -> io::Result<()> {
    sender.send(&[&firesteel_codec::encode(message).map_err(io::Error::other)?], patience)
}

pub(crate) fn read<M: Value>(receiver: &mut Receiver, patience: Option<Patience>) -> io::Result<M> {
    firesteel_codec::decode(&receiver.receive(patience)?).map_err(io::Error::other)
}
