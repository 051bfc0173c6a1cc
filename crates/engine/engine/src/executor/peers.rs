//! Asks other executors for blocks, over connections that are kept for the next request.
//!
//! A request is answered by a stream of frames, each a tag, a checksum and some bytes. Every wait
//! ends when the peer falls silent or is declared lost, or the task is killed.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_cluster::{Connection, Credentials, Patience, Receiver, Sender};
use firesteel_scheduler::ExecutorId;
use firesteel_store::{Block, BlockKey, Content, Frame, Level, checksum};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Executor, Task};
use crate::protocol::{self, Peer};

const DATA: u8 = 0;
const END: u8 = 1;
const FAILED: u8 = 2;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Each listed map task's frames for one reducer, with an end after each task. The first
    /// `skip` frames of the first task have been received already.
    MapOutputs {
        shuffle: u64,
        reducer: usize,
        tasks: Vec<u64>,
        skip: usize,
    },
    Block(BlockKey),
    /// Followed by the block's frames.
    Replicate(BlockKey, Level),
    /// The pieces of a broadcast from `first_piece` on, as the peer itself gets them.
    Broadcast {
        id: u64,
        first_piece: usize,
    },
}

pub(super) enum Reply {
    Data(Bytes),
    End,
    /// The peer does not have good data. Nothing follows.
    Failed(String),
}

pub(super) struct Peers {
    credentials: Option<Credentials>,
    idle: Mutex<HashMap<ExecutorId, Vec<(Sender, Receiver)>>>,
    lost: Mutex<HashSet<ExecutorId>>,
}

impl Peers {
    pub(super) fn new(credentials: Option<Credentials>) -> Self {
        Self { credentials, idle: Mutex::default(), lost: Mutex::default() }
    }

    pub(super) fn forget(&self, peer: ExecutorId) {
        self.lost.lock().insert(peer);
        self.idle.lock().remove(&peer);
    }

    pub(super) fn is_connected(&self, peer: ExecutorId) -> bool {
        self.idle.lock().get(&peer).is_some_and(|idle| !idle.is_empty())
    }
}

/// Who waits for a peer.
#[derive(Clone)]
pub(super) struct Requester {
    pub(super) executor: Arc<Executor>,
    /// A thread that a task has started has none, and can still read a broadcast.
    pub(super) task: Option<Task>,
}

impl Task {
    pub(super) fn requester(&self) -> Requester {
        Requester { executor: self.0.executor.clone(), task: Some(self.clone()) }
    }
}

impl Requester {
    /// Fails if its task has been killed.
    pub(super) fn check(&self) -> crate::Result<()> {
        self.task.as_ref().map_or(Ok(()), Task::check)
    }

    pub(super) fn gives_up_on(&self, peer: ExecutorId) -> bool {
        self.task.as_ref().is_some_and(Task::is_killed)
            || self.executor.peers.lost.lock().contains(&peer)
    }

    fn patiently<R>(&self, peer: ExecutorId, wait: impl FnOnce(Patience) -> R) -> R {
        let silence = self.executor.settings.network_timeout;
        wait(Patience { silence, abort: &|| self.gives_up_on(peer) })
    }
}

/// One request to a peer. Dropping it unfinished closes its connection.
pub(super) struct Exchange {
    requester: Requester,
    peer: ExecutorId,
    sender: Sender,
    receiver: Receiver,
}

impl Exchange {
    pub(super) fn start(requester: Requester, peer: Peer, request: &Request) -> io::Result<Self> {
        let peers = &requester.executor.peers;
        let idle = peers.idle.lock().get_mut(&peer.executor).and_then(Vec::pop);
        requester.patiently(peer.executor, |patience| {
            let (mut sender, receiver) = match (idle, &peers.credentials) {
                (Some(idle), _) => idle,
                (None, Some(credentials)) if !(patience.abort)() => {
                    Connection::open(peer.address, credentials, patience)?.split()
                }
                (None, _) => return Err(io::Error::other("it has been lost")),
            };
            protocol::write(&mut sender, request, Some(patience))?;
            sender.flush(Some(patience))?;
            Ok(Self { requester: requester.clone(), peer: peer.executor, sender, receiver })
        })
    }

    pub(super) fn next(&mut self) -> io::Result<Reply> {
        self.requester.patiently(self.peer, |patience| receive(&mut self.receiver, Some(patience)))
    }

    /// Sends a block, and waits until the peer has stored it.
    pub(super) fn upload(mut self, block: &Block) -> io::Result<()> {
        self.requester.patiently(self.peer, |patience| {
            send_block(&mut self.sender, block, Some(patience))?;
            self.sender.flush(Some(patience))
        })?;
        if let Reply::Failed(cause) = self.next()? {
            return Err(io::Error::other(cause));
        }
        self.finish();
        Ok(())
    }

    /// Keeps the connection, whose replies have all been read.
    pub(super) fn finish(self) {
        let mut idle = self.requester.executor.peers.idle.lock();
        if !self.requester.gives_up_on(self.peer) {
            idle.entry(self.peer).or_default().push((self.sender, self.receiver));
        }
    }
}

pub(super) fn receive(receiver: &mut Receiver, patience: Option<Patience>) -> io::Result<Reply> {
    decode(&receiver.receive(patience)?)
}

fn decode(frame: &Bytes) -> io::Result<Reply> {
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "a frame was damaged on its way");
    match frame.split_first().ok_or_else(damaged)? {
        (&END, []) => Ok(Reply::End),
        (&FAILED, cause) => Ok(Reply::Failed(String::from_utf8_lossy(cause).into_owned())),
        (&DATA, rest) => match rest.split_first_chunk() {
            Some((sum, bytes)) if u64::from_le_bytes(*sum) == checksum(bytes) => {
                Ok(Reply::Data(frame.slice_ref(bytes)))
            }
            _ => Err(damaged()),
        },
        _ => Err(damaged()),
    }
}

pub(super) fn send_end(sender: &mut Sender, patience: Option<Patience>) -> io::Result<()> {
    sender.send(&[&[END]], patience)
}

pub(super) fn send_failure(
    sender: &mut Sender,
    cause: impl ToString,
    patience: Option<Patience>,
) -> io::Result<()> {
    sender.send(&[&[FAILED], cause.to_string().as_bytes()], patience)
}

/// False if the frame is damaged, in which case the peer has been told.
pub(super) fn send_frame(
    sender: &mut Sender,
    frame: &Frame,
    patience: Option<Patience>,
) -> io::Result<bool> {
    match frame.read() {
        Ok(bytes) => send_data(sender, &bytes, frame.checksum(), patience).map(|()| true),
        Err(error) => send_failure(sender, error, patience).map(|()| false),
    }
}

/// False if the block cannot be sent whole, in which case the peer has been told.
pub(super) fn send_block(
    sender: &mut Sender,
    block: &Block,
    patience: Option<Patience>,
) -> io::Result<bool> {
    for content in block.contents() {
        let sent = match content {
            Content::Encoded(frame) => send_frame(sender, frame, patience)?,
            Content::Objects(piece) => match piece.encode() {
                Ok(bytes) => {
                    send_data(sender, &bytes, checksum(&bytes), patience).map(|()| true)?
                }
                Err(cause) => send_failure(sender, cause, patience).map(|()| false)?,
            },
        };
        if !sent {
            return Ok(false);
        }
    }
    send_end(sender, patience).map(|()| true)
}

pub(super) fn send_data(
    sender: &mut Sender,
    bytes: &[u8],
    checksum: u64,
    patience: Option<Patience>,
) -> io::Result<()> {
    sender.send(&[&[DATA], &checksum.to_le_bytes(), bytes], patience)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Hello, ToDriver};

    #[test]
    fn no_change_to_a_frame_passes_for_other_data() {
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let data = Vec::from_iter((0..random.usize(..64)).map(|_| random.u8(..)));
            let mut frame = [&[DATA], &checksum(&data).to_le_bytes()[..], &data].concat();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..frame.len());
                frame[at] = random.u8(..);
            }
            frame.resize(frame.len() + 2 - random.usize(..5), 0);
            if let Ok(Reply::Data(read)) = decode(&frame.into()) {
                assert_eq!(read, data, "seed {seed}");
            }
        }
    }

    #[test]
    fn random_bytes_are_a_message_or_an_error_and_never_a_panic() {
        let mut refused = 0;
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            // Small numbers are valid tags and lengths, so they lead deeper.
            let byte = |random: &mut fastrand::Rng| {
                if random.u8(..4) > 0 { random.u8(..4) } else { random.u8(..) }
            };
            let bytes = Vec::from_iter((0..random.usize(..80)).map(|_| byte(&mut random)));
            refused += usize::from(firesteel_codec::decode::<Request>(&bytes).is_err());
            refused += usize::from(firesteel_codec::decode::<ToDriver>(&bytes).is_err());
            refused += usize::from(firesteel_codec::decode::<Hello>(&bytes).is_err());
        }
        assert!(refused > 50_000, "only {refused} were refused");
    }
}
