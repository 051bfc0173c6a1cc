//! The driver's side of broadcasts and accumulators.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_codec::Value;
use firesteel_scheduler::ExecutorId;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::relay_tree::RelayTree;
use super::{Alarm, Driver, Release};
use crate::Result;
use crate::protocol::{Answer, BROADCAST_PIECE_BYTES, Chore, Peer};
use crate::shipping::encode_retaining;

/// Shared by all applications, so that a handle used in the wrong one names nothing.
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A broadcast's encoded value. Executors drop their copies when it goes.
pub struct BroadcastData {
    id: u64,
    bytes: Bytes,
    bytes_sent: AtomicU64,
    relays: Mutex<RelayTree>,
    alarm: Arc<Alarm>,
    _retained: Vec<Arc<dyn Any + Send + Sync>>,
}

impl BroadcastData {
    /// What tasks know it by.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// A copy of the value.
    pub fn value<T: Value>(&self) -> Result<T> {
        Ok(firesteel_codec::decode(&self.bytes)?)
    }

    /// How much of it the driver itself has sent to executors, over all of them.
    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent.load(Ordering::Relaxed)
    }

    /// Gives `asker` the value, or tells it where to fetch it. `peer` finds a live executor's address.
    pub(super) fn answer(
        &self,
        asker: ExecutorId,
        failed_source: Option<ExecutorId>,
        peer: impl Fn(ExecutorId) -> Option<Peer>,
    ) -> Answer {
        // An executor inside the driver has no address, and shares these very bytes.
        if self.bytes.len() <= BROADCAST_PIECE_BYTES || peer(asker).is_none() {
            return self.send(self.bytes.clone());
        }
        let mut relays = self.relays.lock();
        if let Some(failed_source) = failed_source {
            relays.note_failure(failed_source);
        }
        let source = relays.choose_source(asker, |executor| peer(executor).is_some());
        Answer::BroadcastSource { bytes: self.bytes.len(), peer: source.and_then(peer) }
    }

    pub(super) fn send_piece(&self, index: usize) -> Option<Answer> {
        let piece = self.bytes.chunks(BROADCAST_PIECE_BYTES).nth(index)?;
        Some(self.send(self.bytes.slice_ref(piece)))
    }

    fn send(&self, bytes: Bytes) -> Answer {
        self.bytes_sent.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Answer::Bytes(bytes)
    }
}

impl Drop for BroadcastData {
    fn drop(&mut self) {
        self.alarm.release(Release::Broadcast(self.id), true);
    }
}

/// An accumulator's total.
pub trait AccumulatorCell: Send + Sync {
    /// Adds what one task added. Runs on the thread that submitted the job.
    fn merge(&self, update: &[u8]) -> Result<()>;
}

#[derive(Default)]
pub(super) struct Accumulators(Mutex<HashMap<u64, Weak<dyn AccumulatorCell>>>);

impl Accumulators {
    pub(super) fn merge(&self, mut updates: impl Iterator<Item = (u64, Bytes)>) -> Result<()> {
        updates.try_for_each(|(id, update)| {
            let cell = self.0.lock().get(&id).and_then(Weak::upgrade);
            cell.map_or(Ok(()), |cell| cell.merge(&update))
        })
    }
}

impl Driver {
    /// Encodes `value` for executors to fetch, each at most once.
    pub fn broadcast<T: Value>(&self, value: &T) -> Result<Arc<BroadcastData>> {
        let (bytes, _retained) = encode_retaining(value)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let data = Arc::new(BroadcastData {
            id,
            bytes,
            bytes_sent: AtomicU64::new(0),
            relays: Mutex::default(),
            alarm: self.core.alarm.clone(),
            _retained,
        });
        self.core.state.lock().broadcasts.insert(id, Arc::downgrade(&data));
        Ok(data)
    }

    /// Has executors drop their copies of a broadcast. A task that needs it fetches it again.
    pub fn unpersist_broadcast(&self, data: &BroadcastData) {
        data.relays.lock().note_unpersisted();
        self.core.state.lock().tell_all(&Chore::DropBroadcast(data.id));
    }

    /// Has tasks' updates merged into `cell` for as long as it lives. Returns its id.
    pub fn register_accumulator(&self, cell: Weak<dyn AccumulatorCell>) -> u64 {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let mut cells = self.core.accumulators.0.lock();
        if cells.len() == cells.capacity() {
            cells.retain(|_, cell| cell.strong_count() > 0);
            let live = cells.len();
            cells.reserve(live);
        }
        cells.insert(id, cell);
        id
    }

    /// Whether any accumulator is alive, so that a task might add to it.
    pub fn has_accumulators(&self) -> bool {
        self.core.accumulators.0.lock().values().any(|cell| cell.strong_count() > 0)
    }
}
