//! Shuffle output: for each map task, its frames indexed by reducer, all in memory or all in one file.

use std::hash::Hasher;
use std::ops::RangeInclusive;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use crate::frame::FrameWriter;
use crate::store::Pin;
use crate::{EntryId, Error, Frame, Item, OutputKey, Purpose, Reservation, Store, TaskMemory};

/// What a frame in memory costs beyond its bytes: its index entry, its reference count and the allocator's headers.
const FRAME_OVERHEAD: usize = size_of::<(usize, Frame)>() + 48;

#[derive(Clone)]
pub(crate) struct StoredOutput {
    /// Sorted by reducer, then in the order pushed. An empty reducer has no entry.
    pub frames: Arc<[(usize, Frame)]>,
    /// Its memory, or `None` if it is on disk.
    pub entry: Option<EntryId>,
}

/// Builds one map task's output. Dropping it unfinished, as one must after an error, leaves nothing behind.
pub struct OutputWriter {
    store: Store,
    key: OutputKey,
    reducers: usize,
    frames: Vec<(usize, Frame)>,
    reservation: Reservation,
    memory_bytes: usize,
    file: Option<FrameWriter>,
}

/// What the driver needs to know of a finished map output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputSummary {
    /// A hash of each reducer's chunks in order. It does not depend on how pushes for different reducers were
    /// interleaved or on where the output is kept, but it does depend on where one chunk ends and the next begins.
    pub fingerprint: u64,
    /// The bytes for each reducer if they were asked for, otherwise empty.
    pub sizes: Vec<u64>,
    /// The bytes for all reducers.
    pub bytes: u64,
}

impl Store {
    /// Starts a map output, which nobody sees until [`OutputWriter::finish`].
    pub fn output_writer(
        &self,
        key: OutputKey,
        reducers: usize,
        memory: &TaskMemory,
    ) -> OutputWriter {
        OutputWriter {
            store: self.clone(),
            key,
            reducers,
            frames: Vec::new(),
            reservation: memory.reservation_for(Purpose::Output),
            memory_bytes: 0,
            file: None,
        }
    }

    /// The chunks that a map task pushed for `reducer`, in order.
    pub fn output(&self, key: OutputKey, reducer: usize) -> Result<Vec<Frame>, Error> {
        let frames = self.lock().outputs.get(&key).ok_or(Error::Missing { key })?.frames.clone();
        let first = frames.partition_point(|(owner, _)| *owner < reducer);
        let own = frames[first..].iter().take_while(|(owner, _)| *owner == reducer);
        Ok(own.map(|(_, frame)| frame.clone()).collect())
    }

    /// Removes one map output. Frames already handed out stay readable.
    pub fn drop_output(&self, key: OutputKey) {
        self.take_outputs(key..=key);
    }

    /// Removes every finished output of a shuffle. Frames already handed out stay readable.
    pub fn drop_shuffle(&self, shuffle: u64) {
        self.take_outputs(OutputKey { shuffle, task: 0 }..=OutputKey { shuffle, task: u64::MAX });
    }

    fn take_outputs(&self, keys: RangeInclusive<OutputKey>) -> Vec<StoredOutput> {
        let state = &mut *self.lock();
        let outputs: Vec<_> =
            state.outputs.extract_if(keys, |_, _| true).map(|(_, output)| output).collect();
        for entry in outputs.iter().filter_map(|output| output.entry) {
            state.ledger.remove(entry);
        }
        outputs
    }

    /// Returns the output that had this key before, for the caller to drop outside the lock.
    fn insert_output(&self, key: OutputKey, output: StoredOutput) -> Option<StoredOutput> {
        let mut state = self.lock();
        if let Some(entry) = output.entry {
            state.ledger.store(entry);
        }
        let replaced = state.outputs.insert(key, output)?;
        if let Some(entry) = replaced.entry {
            state.ledger.remove(entry);
        }
        Some(replaced)
    }
}

impl OutputWriter {
    /// Adds a chunk for one reducer. An empty chunk is ignored.
    ///
    /// # Panics
    /// If there is no such reducer.
    pub fn push(&mut self, reducer: usize, mut chunk: Vec<u8>) -> Result<(), Error> {
        assert!(
            reducer < self.reducers,
            "reducer {reducer} is out of range: there are {}",
            self.reducers
        );
        if chunk.is_empty() {
            return Ok(());
        }
        if let Some(file) = &mut self.file {
            self.frames.push((reducer, file.append(&Frame::in_memory(chunk.into()))?));
            return Ok(());
        }
        if chunk.len() < chunk.capacity() / 2 {
            chunk.shrink_to_fit();
        }
        self.memory_bytes += chunk.capacity() + FRAME_OVERHEAD;
        self.frames.push((reducer, Frame::in_memory(chunk.into())));
        if !self.reservation.try_resize(self.memory_bytes) {
            self.move_to_disk()?;
        }
        Ok(())
    }

    fn move_to_disk(&mut self) -> Result<(), Error> {
        let mut file = FrameWriter::create(&self.store.shared.scratch, "shuffle")?;
        for (_, frame) in &mut self.frames {
            *frame = file.append(frame)?;
        }
        self.file = Some(file);
        self.reservation.clear();
        Ok(())
    }

    /// Makes the output visible, in place of any that had its key.
    pub fn finish(mut self, wants_sizes: bool) -> Result<OutputSummary, Error> {
        self.frames.sort_by_key(|(reducer, _)| *reducer);
        let summary = self.summary(wants_sizes);
        let pin = if self.file.is_none() { self.settle_in_memory()? } else { None };
        if let Some(file) = self.file {
            file.finish()?;
        }
        let output =
            StoredOutput { frames: self.frames.into(), entry: pin.as_ref().map(|pin| pin.entry) };
        self.store.insert_output(self.key, output);
        Ok(summary)
    }

    /// Trades the task's reservation for stored memory. That can fail, since a small reservation was never counted.
    fn settle_in_memory(&mut self) -> Result<Option<Pin>, Error> {
        let pin = Pin::open(&self.store, Item::Output(self.key));
        let bytes = self.memory_bytes as u64;
        self.reservation.clear();
        match pin.grow(bytes, bytes) {
            Some(_) => Ok(Some(pin)),
            None => self.move_to_disk().map(|()| None),
        }
    }

    fn summary(&self, wants_sizes: bool) -> OutputSummary {
        let mut hasher = XxHash3_64::new();
        let mut sizes = vec![0; if wants_sizes { self.reducers } else { 0 }];
        let mut bytes = 0;
        for (reducer, frame) in &self.frames {
            let words = [*reducer as u64, frame.len(), frame.checksum()];
            hasher.write(words.map(u64::to_le_bytes).as_flattened());
            bytes += frame.len();
            if wants_sizes {
                sizes[*reducer] += frame.len();
            }
        }
        OutputSummary { fingerprint: hasher.finish(), sizes, bytes }
    }
}
