//! How records flow through the operators of a task: pulled, a batch at a time.
//!
//! There is one virtual call per batch. A batch is owned, or lent by the cache or a read buffer,
//! and a lent record is cloned only by an operator that must own it.

use std::panic;
use std::vec;

use bytes::Bytes;
use firesteel_codec::{Decoder, heap_size};
use firesteel_engine::algorithms::prefetch_whole;
use firesteel_engine::{Scope, Task};

use crate::{Error, Record, Result, text_key};

/// The most records that a consumer asks for at once.
pub(crate) const BATCH_RECORDS: usize = 1024;
/// A batch of about this size is still in the processor's cache when the next operator reads it.
const BATCH_BYTES: usize = 96 << 10;

pub(crate) enum Batch<'a, T> {
    Owned(Vec<T>),
    Lent(&'a [T]),
    /// The records at these indexes.
    Picked(&'a [T], &'a [u32]),
}

impl<T: Clone> Batch<'_, T> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Owned(records) => records.len(),
            Self::Lent(records) => records.len(),
            Self::Picked(_, picks) => picks.len(),
        }
    }

    #[inline]
    pub(crate) fn into_vec(self) -> Vec<T> {
        match self {
            Self::Owned(records) => records,
            Self::Lent(records) => records.to_vec(),
            Self::Picked(records, picks) => {
                picks.iter().map(|&at| records[at as usize].clone()).collect()
            }
        }
    }

    /// Cached text lies apart from its record, where the processor does not look ahead.
    #[inline]
    pub(crate) fn prefetch_text(&self, at: usize)
    where
        T: 'static,
    {
        if let Self::Lent(records) = self
            && let Some(text) = records.get(at).and_then(text_key::text)
        {
            prefetch_whole(text);
        }
    }

    /// One loop for every kind of batch, so that the caller's closure is inlined once.
    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        let (records, picks) = match self {
            Self::Owned(records) => (&records[..], None),
            Self::Lent(records) => (*records, None),
            Self::Picked(records, picks) => (*records, Some(*picks)),
        };
        (0..self.len()).map(move |at| &records[picks.map_or(at, |picks| picks[at] as usize)])
    }
}

pub(crate) trait Producer<T> {
    /// The next batch, which may be empty, or `None` from the end on. `limit` is how many records
    /// the consumer would like, and is at least 1.
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>>;

    /// Passes over up to `limit` records, if that is cheaper than making them, and says how many.
    fn skip(&mut self, _limit: usize) -> Result<usize> {
        Ok(0)
    }
}

struct FromFn<F>(F);

impl<T, F: FnMut(usize) -> Result<Option<Vec<T>>>> Producer<T> for FromFn<F> {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        Ok(self.0(limit)?.map(Batch::Owned))
    }
}

/// The records of one partition of one dataset.
pub(crate) struct Stream<T> {
    scope: Scope,
    producer: Option<Box<dyn Producer<T>>>,
}

impl<T: Record> Stream<T> {
    pub(crate) fn new(scope: &Scope, producer: impl Producer<T> + 'static) -> Self {
        Self { scope: scope.clone(), producer: Some(Box::new(producer)) }
    }

    pub(crate) fn from_fn(
        scope: &Scope,
        next: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static,
    ) -> Self {
        Self::new(scope, FromFn(next))
    }

    /// A source's stream, whose records count as the task's progress.
    pub(crate) fn counted(
        scope: &Scope,
        mut next: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static,
    ) -> Self {
        let task = scope.task().clone();
        Self::from_fn(scope, move |limit| {
            Ok(next(limit)?.inspect(|records| task.count_records(records.len())))
        })
    }

    pub(crate) fn from_iter(scope: &Scope, records: impl Iterator<Item = T> + 'static) -> Self {
        let (mut records, mut pace) = (records.fuse(), Pace::default());
        Self::from_fn(scope, move |limit| {
            let limit = pace.cap(limit);
            let mut batch = Vec::with_capacity(limit);
            batch.extend(records.by_ref().take(limit));
            // Measuring walks the record, which may be a whole partition's block.
            if records.size_hint().1 != Some(0) {
                pace.observe(batch.len(), &batch);
            }
            Ok(Some(batch).filter(|batch| !batch.is_empty()))
        })
    }

    /// The same partition of the node's first input.
    pub(crate) fn input(scope: &Scope) -> Result<Self> {
        Self::open(scope, 0, scope.partition())
    }

    pub(crate) fn open(scope: &Scope, input: usize, partition: usize) -> Result<Self> {
        scope.open(input, partition).map(Self::from_engine)
    }

    pub(crate) fn from_engine(records: firesteel_engine::Records) -> Self {
        *records.downcast().expect("a dataset's type fixes its stream's")
    }

    pub(crate) fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let producer = self.producer.as_mut().expect("only the drop takes it");
        self.scope.enter(|| producer.next(limit))
    }

    /// See [`Producer::skip`].
    pub(crate) fn skip(&mut self, limit: usize) -> Result<usize> {
        let producer = self.producer.as_mut().expect("only the drop takes it");
        self.scope.enter(|| producer.skip(limit))
    }

    pub(crate) fn for_each_batch(
        mut self,
        mut visit: impl FnMut(Batch<'_, T>) -> Result<()>,
    ) -> Result<()> {
        while let Some(batch) = self.next(BATCH_RECORDS)? {
            visit(batch)?;
        }
        Ok(())
    }

    pub(crate) fn into_records(self) -> Records<T> {
        Records { stream: self, batch: vec::IntoIter::default(), limit: 1 }
    }
}

impl<T> Drop for Stream<T> {
    fn drop(&mut self) {
        Scope::with_stack(|| drop(self.producer.take()));
    }
}

/// Keeps an operator's batches near [`BATCH_BYTES`], however much it makes of each input.
pub(crate) struct Pace(usize);

impl Default for Pace {
    fn default() -> Self {
        Self(1)
    }
}

impl Pace {
    pub(crate) fn cap(&self, limit: usize) -> usize {
        self.0.min(limit)
    }

    pub(crate) fn observe<T: Record>(&mut self, inputs: usize, outputs: &[T]) {
        if inputs == 0 {
            return;
        }
        let bytes = outputs.last().map_or(0, |last| outputs.len() * record_size(last));
        let fitting = BATCH_BYTES / bytes.div_ceil(inputs).max(1);
        self.0 = fitting.clamp(1, (self.0 * 8).min(BATCH_RECORDS));
    }
}

#[inline]
pub(crate) fn record_size<T: serde::Serialize>(record: &T) -> usize {
    size_of::<T>() + heap_size(record)
}

/// Decodes a series of chunks a batch at a time.
pub(crate) struct Decoded<T, C> {
    chunks: C,
    decoder: Option<Decoder<T>>,
}

impl<T: Record, C: Iterator<Item = Result<Bytes>>> Decoded<T, C> {
    pub(crate) fn new(chunks: C) -> Self {
        Self { chunks, decoder: None }
    }

    pub(crate) fn read(&mut self, limit: usize) -> Result<Option<Vec<T>>> {
        let mut records = Vec::new();
        loop {
            if let Some(decoder) = &mut self.decoder
                && decoder.read(limit, &mut records)? > 0
            {
                return Ok(Some(records));
            }
            self.decoder = self.chunks.next().transpose()?.map(Decoder::new);
            if self.decoder.is_none() {
                return Ok(None);
            }
        }
    }
}

/// The records of one partition, computed as they are read.
///
/// If they cannot be computed, the iterator unwinds and the task fails, so it never ends early.
pub struct Records<T> {
    stream: Stream<T>,
    batch: vec::IntoIter<T>,
    /// Grows from 1, so a reader that stops early has had little computed for nothing.
    limit: usize,
}

impl<T: Record> Records<T> {
    #[inline]
    pub(crate) fn try_next(&mut self) -> Result<Option<T>> {
        match self.batch.next() {
            Some(record) => Ok(Some(record)),
            None => self.refill(),
        }
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<Option<T>> {
        while let Some(batch) = self.stream.next(self.limit)? {
            self.limit = (self.limit * 4).min(BATCH_RECORDS);
            self.batch = batch.into_vec().into_iter();
            if let Some(record) = self.batch.next() {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

impl<T: Record> Iterator for Records<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.try_next().unwrap_or_else(|error| unwind(error))
    }
}

/// Fails the task from where there is no `Result` to return.
#[cold]
pub(crate) fn unwind(error: Error) -> ! {
    let Some(task) = Task::current() else { panic!("{error}") };
    task.fail(error);
    panic::resume_unwind(Box::new(()))
}
