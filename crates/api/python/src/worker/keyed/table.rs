//! A hash table of one running total per key, in which keys are equal when Python says so.
//!
//! Keys come out in the order in which they first came in, as from a `dict`.

use std::cell::Cell;
use std::collections::VecDeque;
use std::{mem, vec};

use firesteel_engine::algorithms::{Index, ShortText};
use pyo3::prelude::*;
use pyo3::types::{PyStringData, PyTuple};

use super::Totals;
use crate::hash::scramble;
use crate::object::{LOOKAHEAD, Obj, prefetch, prefetch_object, small_int, text};
use crate::size::{size_of_object, size_of_scalar};
use crate::worker::memory::Reservation;
use crate::worker::source::Source;

const BATCH_RECORDS: usize = 256;
const BATCH_BYTES: usize = 128 << 10;
/// A table of fewer keys is in the processor's cache anyway.
const CACHED_KEYS: usize = 4 << 10;
/// No short text has this length.
const INT_MARK: u128 = 0x80 << 120;

struct Entry<T> {
    image: ShortText,
    key: Obj,
    total: T,
}

struct Waiting {
    hash: u32,
    entry: Entry<(Obj, usize)>,
}

/// A pair, and the place of its key in a table if it is there.
pub(super) struct Lookup {
    pub(super) key: Obj,
    pub(super) value: Obj,
    pub(super) place: Option<usize>,
}

impl<T> Entry<T> {
    /// If Python's comparison raises, that is noted in `failure` and the search ends here.
    #[inline(always)]
    fn has_key(&self, image: ShortText, key: &Obj, failure: &Cell<Option<PyErr>>) -> bool {
        if image != ShortText::LONG && self.image != ShortText::LONG {
            return image == self.image;
        }
        let raised = |error| failure.replace(Some(error)).is_none();
        self.key.is(key) || self.key.eq(key).unwrap_or_else(raised)
    }
}

pub(super) struct Table<T: Totals> {
    entries: Vec<Entry<T::Total>>,
    index: Index,
    batch: Vec<Waiting>,
    key_bytes: usize,
    /// The totals' size when it was last measured.
    measured_bytes: usize,
    /// The size of the values that have been added since, which they may or may not have kept.
    added_bytes: usize,
}

impl<T: Totals> Default for Table<T> {
    fn default() -> Self {
        let (entries, index, batch) = Default::default();
        Self { entries, index, batch, key_bytes: 0, measured_bytes: 0, added_bytes: 0 }
    }
}

/// A small int or a short text, in a form that compares without reading the object.
#[inline(always)]
fn image(key: &Obj) -> ShortText {
    match (small_int(key), text(key)) {
        (Some(int), _) => ShortText(INT_MARK | u128::from(int as u64)),
        (_, Some(PyStringData::Ucs1(bytes))) => ShortText::new(bytes),
        _ => ShortText::LONG,
    }
}

/// Its size, if the steps before cannot change it by going on to their next record.
#[inline]
fn size_if_settled(value: &Obj) -> Option<usize> {
    size_of_scalar(value).or_else(|| {
        let items = value.cast_exact::<PyTuple>().ok()?.as_slice();
        Some(items.iter().map(size_of_scalar).sum::<Option<usize>>()? + 56 + size_of_val(items))
    })
}

impl<T: Totals> Table<T> {
    /// Adds a batch of pairs, whose waits for memory overlap. False if the input had none.
    #[inline]
    pub(super) fn absorb_some(
        &mut self,
        input: &mut dyn Source,
        create: impl Fn(Obj, usize) -> PyResult<T::Total>,
        add: impl Fn(&mut T::Total, Obj, usize) -> PyResult<()>,
    ) -> PyResult<bool> {
        self.read_batch(input)?;
        self.index.reserve(self.entries.len() + self.batch.len());
        self.prefetch_entries();
        let Self { entries, index, batch, .. } = self;
        let any = !batch.is_empty();
        for Waiting { hash, entry: Entry { image, key, total: (value, bytes) } } in batch.drain(..)
        {
            let failure = Cell::new(None);
            let is_it = |at: usize| entries[at].has_key(image, &key, &failure);
            let found = index.find_or_insert(hash, entries.len(), is_it);
            failure.into_inner().map_or(Ok(()), Err)?;
            self.added_bytes += bytes;
            match found {
                Some(at) => add(&mut entries[at].total, value, bytes)?,
                None => {
                    self.key_bytes += size_of_object(&key);
                    entries.push(Entry { image, key, total: create(value, bytes)? });
                }
            }
        }
        Ok(any)
    }

    /// Looks up a batch of pairs, and adds them to `found`. It adds none if the input had none.
    pub(super) fn look_up_some(
        &mut self,
        input: &mut dyn Source,
        found: &mut VecDeque<Lookup>,
    ) -> PyResult<()> {
        self.read_batch(input)?;
        self.prefetch_entries();
        for Waiting { hash, entry: Entry { image, key, total: (value, _) } } in self.batch.drain(..)
        {
            let failure = Cell::new(None);
            let place = self.index.find(hash, |at| self.entries[at].has_key(image, &key, &failure));
            failure.into_inner().map_or(Ok(()), Err)?;
            if let Some(place) = place {
                T::prefetch(&self.entries[place].total);
            }
            found.push_back(Lookup { key, value, place });
        }
        Ok(())
    }

    /// The total at the place that a [`Lookup`] gave.
    #[inline]
    pub(super) fn total(&self, place: usize) -> &T::Total {
        &self.entries[place].total
    }

    /// Starts loading the entries that the batch's keys most likely have.
    #[inline]
    fn prefetch_entries(&self) {
        if self.entries.len() > CACHED_KEYS {
            for waiting in &self.batch {
                let entry = &raw const self.entries[self.index.guess(waiting.hash)];
                prefetch(entry);
                prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
            }
        }
    }

    #[inline]
    fn read_batch(&mut self, input: &mut dyn Source) -> PyResult<()> {
        let (is_fresh, mut total_bytes) = (input.is_fresh(), 0);
        while self.batch.len() < BATCH_RECORDS
            && total_bytes < BATCH_BYTES
            && let Some((key, value)) = input.next_pair()?
        {
            let settled = size_if_settled(&value);
            let bytes = settled.unwrap_or_else(|| size_of_object(&value));
            let hash = (scramble(key.hash()?, 0) >> 32) as u32;
            self.index.prefetch(hash);
            self.batch.push(Waiting {
                hash,
                entry: Entry { image: image(&key), key, total: (value, bytes) },
            });
            total_bytes += bytes;
            if settled.is_none() && !is_fresh {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether `reservation` could be made to cover the table.
    ///
    /// Measuring walks the table, so it waits until as much again as the table holds has been added.
    #[inline]
    pub(super) fn fits(&mut self, reservation: &mut Reservation) -> PyResult<bool> {
        if self.added_bytes > (self.size() - self.added_bytes).max(BATCH_BYTES) {
            self.measure();
        }
        Ok(self.len() < Index::MOST_ENTRIES / 2 && reservation.covers(self.size())?)
    }

    pub(super) fn size(&self) -> usize {
        let entries = self.entries.capacity() * size_of::<Entry<T::Total>>() + self.index.bytes();
        entries + self.key_bytes + self.measured_bytes + self.added_bytes
    }

    pub(super) fn measure(&mut self) {
        self.measured_bytes = self.entries.iter().map(|entry| T::size(&entry.total)).sum();
        self.added_bytes = 0;
    }

    pub(super) fn totals_mut(&mut self) -> impl Iterator<Item = &mut T::Total> {
        self.entries.iter_mut().map(|entry| &mut entry.total)
    }

    /// Leaves it empty.
    pub(super) fn take(&mut self) -> Entries<T> {
        Entries(mem::take(self).entries.into_iter())
    }
}

pub(super) struct Entries<T: Totals>(vec::IntoIter<Entry<T::Total>>);

impl<T: Totals> Default for Entries<T> {
    fn default() -> Self {
        Self(vec::IntoIter::default())
    }
}

impl<T: Totals> Iterator for Entries<T> {
    type Item = (Obj, T::Total);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(coming) = self.0.as_slice().get(LOOKAHEAD) {
            prefetch_object(&coming.key);
            T::prefetch(&coming.total);
        }
        self.0.next().map(|entry| (entry.key, entry.total))
    }
}
