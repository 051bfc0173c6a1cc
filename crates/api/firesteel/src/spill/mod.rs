//! Tables, groups and sorts that move to scratch files when the task's share of memory runs out.

mod combiner;
mod gather;
mod sorter;
mod table;
mod unsorted;

use std::vec;

use bytes::Bytes;
use firesteel_codec::Encoder;
use firesteel_engine::Task;
use firesteel_store::{Extent, SpillFile};

pub(crate) use self::combiner::{Combiner, Merge};
pub(crate) use self::gather::{Gather, Gathered, Values};
pub(crate) use self::sorter::sort;
pub(crate) use self::table::Table;
use crate::stream::Decoded;
use crate::{Record, Result};

/// Small, because a merge holds one chunk of each run, and a spill one of each bucket.
const CHUNK_BYTES: usize = 32 << 10;
const RECORDS_READ_AHEAD: usize = 128;

/// Records in a scratch file, in the order in which they were written.
#[derive(Clone)]
pub(crate) struct Run {
    file: SpillFile,
    extents: Vec<Extent>,
}

impl Run {
    fn batches<T: Record>(self) -> Decoded<T, Chunks> {
        Decoded::new(Chunks { file: self.file, extents: self.extents.into_iter() })
    }

    pub(crate) fn records<T: Record>(&self) -> RunReader<T> {
        RunReader { batches: self.clone().batches(), ahead: vec::IntoIter::default() }
    }
}

pub(crate) struct RunReader<T> {
    batches: Decoded<T, Chunks>,
    ahead: vec::IntoIter<T>,
}

impl<T: Record> RunReader<T> {
    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<T>> {
        if self.ahead.len() == 0 {
            self.ahead = self.batches.read(RECORDS_READ_AHEAD)?.unwrap_or_default().into_iter();
        }
        Ok(self.ahead.next())
    }
}

struct Chunks {
    file: SpillFile,
    extents: vec::IntoIter<Extent>,
}

impl Iterator for Chunks {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = self.file.read(self.extents.next()?);
        Some(chunk.map_err(|error| match Task::current() {
            Some(task) => task.block_lost(error),
            None => error.into(),
        }))
    }
}

struct RunWriter<T> {
    run: Run,
    encoder: Encoder<T>,
}

impl<T: Record> RunWriter<T> {
    fn new(file: &SpillFile) -> Self {
        Self { run: Run { file: file.clone(), extents: Vec::new() }, encoder: Encoder::new() }
    }

    fn push(&mut self, record: &T) -> Result<()> {
        self.encoder.push(record)?;
        if self.encoder.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.encoder.is_empty() {
            self.run.extents.push(self.run.file.append(&self.encoder.take())?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Run> {
        self.flush()?;
        Ok(self.run)
    }
}
