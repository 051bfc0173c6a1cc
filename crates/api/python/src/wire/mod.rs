//! What an executor and a worker say to each other, over a socket pair that nobody else has.
//!
//! Either side may make a call while it is serving the other's, so calls nest like those of one
//! thread.

mod frame;

use bytes::Bytes;
use firesteel_engine::{Error, Properties};
use firesteel_store::Extent;
use serde::{Deserialize, Serialize};

pub use self::frame::{Incoming, Payload, read, send_descriptors, write, write_sealed};

/// Names a stream, a reservation or a spill file. Each side has numbers of its own.
pub type Id = u64;

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// Needs no reply.
    Begin(Facts),
    /// Starts the program in the payload.
    Open {
        stream: Id,
        partition: usize,
        inputs: Vec<Inlet>,
    },
    Pull(Id),
    /// The reply's payload is what the task added to accumulators.
    End,
    Answer(Result<Answer, Error>),
}

#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub stage: u64,
    pub partition: usize,
    pub partitions: usize,
    pub attempt: u32,
    pub task: u64,
    pub cpus: usize,
    pub is_barrier: bool,
    pub properties: Properties,
    pub dropped_broadcasts: Vec<u64>,
}

/// Where a program's input comes from.
#[derive(Serialize, Deserialize)]
pub enum Inlet {
    /// Another program in the worker, whose records are never encoded.
    Worker(Id),
    /// If `is_counted`, its records are the task's input.
    Executor { id: Id, is_counted: bool },
}

#[derive(Serialize, Deserialize)]
pub enum ToExecutor {
    Ask(Question),
    /// Frees a reservation or a spill file. Needs no answer.
    Release(Id),
    Reply(Result<Pulled, Error>),
}

/// What the payload of a reply holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Pulled {
    /// For the map side of a shuffle, the reducer and the length of each chunk.
    pub shares: Vec<(usize, usize)>,
    /// How many input records the task has read since the last reply.
    pub records_read: usize,
    pub more: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Answered by chunks, and whether more may follow.
    Pull(Id),
    Reserve(Id, usize),
    Spill(Id),
    Unspill(Id, Extent),
    Broadcast(u64),
    AllGather,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Flag(bool),
    Extent(Extent),
    Messages(Vec<Bytes>),
}
