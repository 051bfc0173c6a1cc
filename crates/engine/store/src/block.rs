//! Cached blocks: what they hold, and how they are read and dropped.

use std::any::Any;
use std::ops::RangeBounds;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::store::Pin;
use crate::{BlockKey, EntryId, Error, Frame, Ledger, Store};

/// Where and how a block may be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    /// In memory, while there is room.
    pub memory: bool,
    /// On disk, when it is not in memory.
    pub disk: bool,
    /// Encoded even in memory, rather than as live objects.
    pub serialized: bool,
}

/// Some records of a cached partition, as live objects. About a megabyte is a good size.
pub trait Piece: Any + Send + Sync {
    /// The bytes that the records take in memory.
    fn memory_size(&self) -> usize;

    /// The records as bytes. If this fails or panics during an eviction, the block is dropped.
    fn encode(&self) -> Result<Vec<u8>, String>;
}

/// One part of a block.
#[derive(Clone)]
pub enum Content {
    /// Records as they were pushed.
    Objects(Arc<dyn Piece>),
    /// What [`Piece::encode`] gave, or bytes that were pushed as such.
    Encoded(Frame),
}

impl Content {
    pub(crate) fn to_frame(&self) -> Result<Frame, Error> {
        match self {
            Self::Encoded(frame) => Ok(frame.clone()),
            Self::Objects(piece) => {
                let mut bytes = piece.encode().map_err(Error::Encode)?;
                bytes.shrink_to_fit();
                Ok(Frame::in_memory(bytes.into()))
            }
        }
    }
}

/// A cached partition. It is not evicted while this or a clone is alive.
#[derive(Clone)]
pub struct Block {
    contents: Arc<[Content]>,
    _pin: Option<Arc<Pin>>,
}

impl Block {
    /// The block's parts, in the order they were pushed.
    pub fn contents(&self) -> &[Content] {
        &self.contents
    }

    /// Its bytes in memory and on disk.
    pub fn size(&self) -> (u64, u64) {
        self.contents.iter().fold((0, 0), |(memory, disk), content| match content {
            Content::Objects(piece) => (memory + piece.memory_size() as u64, disk),
            Content::Encoded(frame) if frame.is_on_disk() => (memory, disk + frame.len()),
            Content::Encoded(frame) => (memory + frame.len(), disk),
        })
    }
}

#[derive(Clone)]
pub(crate) struct StoredBlock {
    pub contents: Arc<[Content]>,
    /// Its memory, or `None` if it is on disk.
    pub entry: Option<EntryId>,
    pub may_use_disk: bool,
}

impl StoredBlock {
    pub fn pinned(&self, store: &Store, ledger: &mut Ledger) -> Block {
        let pin = self.entry.map(|entry| Arc::new(Pin::existing(store, ledger, entry)));
        Block { contents: self.contents.clone(), _pin: pin }
    }
}

impl Store {
    /// The cached block of this key, if there is one.
    pub fn get(&self, key: BlockKey) -> Option<Block> {
        let state = &mut *self.lock();
        Some(state.blocks.get(&key)?.pinned(self, &mut state.ledger))
    }

    /// Removes a block that turned out to be damaged, and reports it to `on_drop`.
    pub fn discard(&self, key: BlockKey) {
        if !self.take_blocks(key..=key).is_empty() {
            (self.shared.on_drop)(key);
        }
    }

    /// Removes a dataset's blocks of epochs below `before_epoch`, without reporting them.
    ///
    /// Readers keep what they hold. A block that is still being written is not affected.
    pub fn drop_blocks(&self, dataset: u64, before_epoch: u64) {
        let first_of = |epoch| BlockKey { dataset, epoch, partition: 0 };
        self.take_blocks(first_of(0)..first_of(before_epoch));
    }

    fn take_blocks(&self, keys: impl RangeBounds<BlockKey>) -> Vec<StoredBlock> {
        let state = &mut *self.lock();
        let blocks: Vec<_> =
            state.blocks.extract_if(keys, |_, _| true).map(|(_, block)| block).collect();
        for entry in blocks.iter().filter_map(|block| block.entry) {
            state.ledger.remove(entry);
        }
        blocks
    }
}
