//! Stores a partition as it is produced, so that one too large for memory is never held whole.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use bytes::Bytes;

use crate::block::StoredBlock;
use crate::frame::FrameWriter;
use crate::store::Pin;
use crate::{Block, BlockKey, Content, Error, Frame, Item, Level, Piece, Store};

/// Builds one cached block. Dropping it unfinished, as one must after an error, leaves nothing behind.
pub struct BlockWriter {
    store: Store,
    key: BlockKey,
    level: Level,
    /// Each part, with the memory that it takes.
    contents: Vec<(Content, u64)>,
    pin: Pin,
    memory_bytes: u64,
    granted_bytes: u64,
    target: Target,
}

enum Target {
    Memory,
    Disk(FrameWriter),
    /// Memory ran out and the level forbids disk.
    Nowhere,
}

/// What became of a block.
pub enum Written {
    /// It is in the store. If its key was there already, this is the earlier block.
    Stored(Block),
    /// There was no room. Here is what was pushed.
    Unstored(Unstored),
}

impl Store {
    /// Starts a block, which nobody sees until [`BlockWriter::finish`].
    pub fn writer(&self, key: BlockKey, level: Level) -> BlockWriter {
        BlockWriter {
            store: self.clone(),
            key,
            level,
            contents: Vec::new(),
            pin: Pin::open(self, Item::Block(key)),
            memory_bytes: 0,
            granted_bytes: 0,
            target: if level.memory || level.disk { Target::Memory } else { Target::Nowhere },
        }
    }
}

impl BlockWriter {
    /// Adds records. When memory runs out the block moves to disk, if its level allows.
    ///
    /// If not, this takes the piece all the same and returns false. Stop pushing then, and call
    /// [`finish`](Self::finish) to get the pieces back.
    pub fn push(&mut self, piece: Arc<dyn Piece>) -> Result<bool, Error> {
        if self.level.serialized || !self.level.memory && self.level.disk {
            return self.push_frame(Content::Objects(piece).to_frame()?);
        }
        let bytes = piece.memory_size() as u64;
        self.add(Content::Objects(piece), bytes)
    }

    /// Adds records that are already encoded. Otherwise as [`push`](Self::push).
    pub fn push_encoded(&mut self, bytes: Bytes) -> Result<bool, Error> {
        self.push_frame(Frame::in_memory(bytes))
    }

    fn push_frame(&mut self, frame: Frame) -> Result<bool, Error> {
        let bytes = frame.len();
        self.add(Content::Encoded(frame), bytes)
    }

    fn add(&mut self, content: Content, bytes: u64) -> Result<bool, Error> {
        if let Target::Disk(file) = &mut self.target {
            self.contents.push((Content::Encoded(file.append(&content.to_frame()?)?), 0));
            return Ok(true);
        }
        self.contents.push((content, bytes));
        self.memory_bytes += bytes;
        if matches!(self.target, Target::Memory) && !self.fits_in_memory() {
            self.target =
                if self.level.disk { Target::Disk(self.move_to_disk()?) } else { Target::Nowhere };
        }
        Ok(!matches!(self.target, Target::Nowhere))
    }

    fn fits_in_memory(&mut self) -> bool {
        let needed = self.memory_bytes;
        if self.level.memory && needed > self.granted_bytes {
            let wanted = (needed + needed / 2).max(self.store.shared.unroll_threshold);
            self.granted_bytes = self.pin.grow(needed, wanted).unwrap_or(self.granted_bytes);
        }
        self.level.memory && needed <= self.granted_bytes
    }

    fn move_to_disk(&mut self) -> Result<FrameWriter, Error> {
        let mut file = FrameWriter::create(&self.store.shared.scratch, "block")?;
        for part in &mut self.contents {
            *part = (Content::Encoded(file.append(&part.0.to_frame()?)?), 0);
        }
        self.pin.shrink(0);
        Ok(file)
    }

    /// Makes the block visible, or hands back its contents if it did not fit.
    pub fn finish(self) -> Result<Written, Error> {
        let Self { store, key, level, contents, pin, memory_bytes, target, .. } = self;
        pin.shrink(memory_bytes);
        let entry = match target {
            Target::Memory => Some(pin.entry),
            Target::Disk(file) => file.finish().map(|()| None)?,
            Target::Nowhere => {
                return Ok(Written::Unstored(Unstored {
                    contents: contents.into_iter(),
                    pin,
                    memory_bytes,
                }));
            }
        };
        let contents = contents.into_iter().map(|(content, _)| content).collect();
        // Declared before the lock is taken, so that a losing copy is dropped after it is released.
        let block = StoredBlock { contents, entry, may_use_disk: level.disk };
        let mut guard = store.lock();
        let state = &mut *guard;
        let stored = match state.blocks.entry(key) {
            Entry::Occupied(earlier) => earlier.into_mut(),
            Entry::Vacant(place) => {
                if let Some(entry) = entry {
                    state.ledger.store(entry);
                }
                place.insert(block.clone())
            }
        };
        Ok(Written::Stored(stored.pinned(&store, &mut state.ledger)))
    }
}

/// The contents of a block that did not fit, in the order pushed. Its memory is released as they are taken.
pub struct Unstored {
    contents: std::vec::IntoIter<(Content, u64)>,
    pin: Pin,
    memory_bytes: u64,
}

impl Iterator for Unstored {
    type Item = Content;

    fn next(&mut self) -> Option<Content> {
        let (content, bytes) = self.contents.next()?;
        self.memory_bytes -= bytes;
        self.pin.shrink(self.memory_bytes);
        Some(content)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.contents.size_hint()
    }
}
