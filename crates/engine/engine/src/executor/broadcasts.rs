//! An executor's copies of broadcast values, each fetched and decoded once.
//!
//! A small value comes from the driver in one message. A large one comes in pieces from the source
//! that the driver names, which is usually another executor. If that source fails, the driver names
//! another, and the fetch goes on from the next piece. The driver itself is the last resort.

use std::any::Any;
use std::io;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_codec::{Value, heap_size};
use firesteel_store::SetAside;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::peers::{Exchange, Reply, Request, Requester};
use super::relay::{Relay, RelayWriter};
use super::{Executor, POLL, Task};
use crate::protocol::{Answer, BROADCAST_PIECE_BYTES, Peer, Question};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct Broadcasts(Mutex<HashMap<u64, Arc<Entry>>>);

#[derive(Default)]
struct Entry {
    /// Locked while the value is fetched.
    copy: Mutex<Option<LocalCopy>>,
    /// What peers read of the latest fetch.
    relay: Mutex<Option<Arc<Relay>>>,
}

struct LocalCopy {
    value: Arc<dyn Any + Send + Sync>,
    memory: SetAside,
}

impl Broadcasts {
    pub(super) fn remove(&self, id: u64) {
        let _dropped_outside_the_lock = self.0.lock().remove(&id);
    }

    /// The pieces of broadcast `id` that this executor has, or is about to have.
    pub(super) fn relay(&self, id: u64) -> Option<Arc<Relay>> {
        self.0.lock().get(&id)?.relay.lock().clone()
    }
}

/// Reads broadcasts on an executor, from any thread.
#[derive(Clone)]
pub struct BroadcastReader(Weak<Executor>);

impl BroadcastReader {
    /// The reader of this thread's task.
    pub fn current() -> Option<Self> {
        Task::current().map(|task| Self(Arc::downgrade(&task.0.executor)))
    }

    /// The value of broadcast `id`. The executor's copy counts against its memory budget.
    pub fn get<T: Value + Send + Sync>(&self, id: u64) -> Result<Arc<T>> {
        let executor = self.0.upgrade().ok_or_else(|| gone(id))?;
        let entry = executor.broadcasts.0.lock().entry(id).or_default().clone();
        let requester = Requester { executor, task: Task::current() };
        let mut copy = loop {
            match entry.copy.try_lock_for(POLL) {
                Some(copy) => break copy,
                None => requester.check()?,
            }
        };
        if let Some(LocalCopy { value, memory }) = &mut *copy {
            memory.top_up();
            return value.clone().downcast().map_err(|_| gone(id));
        }

        // The driver may send peers here as soon as it has been asked, so the relay comes first.
        let relay = RelayWriter::new(&requester.executor.store);
        *entry.relay.lock() = Some(relay.reader());
        let mut memory = requester.executor.store.set_aside();
        let fetch = Fetch { id, requester: &requester, relay, received: Vec::new() };
        let Some(encoded) = fetch.run(&mut memory)? else {
            requester.executor.broadcasts.remove(id);
            return Err(gone(id));
        };
        let value = Arc::new(firesteel_codec::decode::<T>(&encoded)?);
        drop(encoded);
        memory.resize(heap_size(&*value) as u64);
        *copy = Some(LocalCopy { value: value.clone(), memory });
        Ok(value)
    }
}

fn gone(id: u64) -> Error {
    let message = format!("broadcast {id} was dropped, or belongs to another context");
    Error::new(ErrorKind::InvalidArgument, message).permanent()
}

struct Fetch<'a> {
    id: u64,
    requester: &'a Requester,
    relay: RelayWriter,
    /// The whole pieces that have arrived.
    received: Vec<u8>,
}

impl Fetch<'_> {
    /// The encoded value, or `None` if the driver no longer has it.
    fn run(mut self, memory: &mut SetAside) -> Result<Option<Bytes>> {
        let mut failed_source = None;
        loop {
            self.requester.check()?;
            let question = Question::Broadcast { id: self.id, failed_source };
            let (bytes, peer) = match self.requester.executor.ask(question) {
                Answer::Bytes(whole) => return Ok(Some(whole)),
                Answer::BroadcastSource { bytes, peer } => (bytes, peer),
                _ => return Ok(None),
            };
            memory.resize(bytes as u64);
            self.received.reserve_exact(bytes - self.received.len());
            if let Some(peer) = peer {
                if let Err(error) = self.receive_from_peer(peer) {
                    tracing::debug!(%error, source = %peer.executor, "a broadcast's source failed");
                    failed_source = Some(peer.executor);
                }
            } else if !self.receive_from_driver(bytes)? {
                return Ok(None);
            }
            if self.received.len() == bytes {
                self.relay.finish();
                return Ok(Some(self.received.into()));
            }
        }
    }

    fn receive_from_peer(&mut self, peer: Peer) -> io::Result<()> {
        let request = Request::Broadcast { id: self.id, first_piece: self.next_piece() };
        let mut exchange = Exchange::start(self.requester.clone(), peer, &request)?;
        loop {
            match exchange.next()? {
                Reply::Data(_) if self.requester.check().is_err() => {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                Reply::Data(piece) => self.add(&piece),
                Reply::Failed(cause) => return Err(io::Error::other(cause)),
                Reply::End => break,
            }
        }
        exchange.finish();
        Ok(())
    }

    /// Returns false if the driver no longer has the value.
    fn receive_from_driver(&mut self, bytes: usize) -> Result<bool> {
        while self.received.len() < bytes {
            self.requester.check()?;
            let question = Question::BroadcastPiece { id: self.id, piece: self.next_piece() };
            let Answer::Bytes(piece) = self.requester.executor.ask(question) else {
                return Ok(false);
            };
            self.add(&piece);
        }
        Ok(true)
    }

    fn next_piece(&self) -> usize {
        self.received.len() / BROADCAST_PIECE_BYTES
    }

    fn add(&mut self, piece: &[u8]) {
        self.relay.push(piece);
        self.received.extend_from_slice(piece);
    }
}
