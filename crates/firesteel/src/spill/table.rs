//! A hash table of one running total per key, which knows about how much memory it takes.
//!
//! Keys come out in the order in which they first came in, so a rerun gives the same output.

use std::mem;

use firesteel_codec::heap_size;
use firesteel_store::Reservation;
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use indexmap::map::Entry;

use crate::stream::record_size;
use crate::{Key, Record};

/// The index's word and control byte at its lowest load, and the stored hash.
const ENTRY_OVERHEAD: usize = 28;

pub(crate) struct Table<K, C> {
    /// A total is `None` only while a closure has it by value.
    totals: IndexMap<K, Option<C>, FixedState>,
    key_bytes: usize,
    /// The totals' heap when it was last measured.
    measured_bytes: usize,
    /// The size of the values that have been added since, which they may or may not have kept.
    added_bytes: usize,
}

impl<K: Key, C: Record> Table<K, C> {
    pub(crate) fn new() -> Self {
        let totals = IndexMap::with_hasher(FixedState::default());
        Self { totals, key_bytes: 0, measured_bytes: 0, added_bytes: 0 }
    }

    #[inline]
    pub(crate) fn update<V: Record>(
        &mut self,
        key: K,
        value: V,
        create: impl FnOnce(V) -> C,
        add: impl FnOnce(C, V) -> C,
    ) {
        match self.totals.entry(key) {
            Entry::Occupied(entry) => {
                if mem::needs_drop::<C>() {
                    self.added_bytes += record_size(&value).max(1);
                }
                let total = entry.into_mut();
                *total = total.take().map(|total| add(total, value));
            }
            Entry::Vacant(entry) => {
                let total = create(value);
                self.key_bytes += heap_size(entry.key());
                self.measured_bytes += heap_size(&total);
                entry.insert(Some(total));
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.totals.len()
    }

    /// Whether `reservation` could be made to cover the table.
    ///
    /// Measuring walks the table, so it waits until a share of the table's size has been added.
    pub(crate) fn fits(&mut self, reservation: &mut Reservation) -> bool {
        if self.added_bytes > self.size() / 4 {
            self.measure();
        }
        reservation.try_resize(self.size())
    }

    pub(crate) fn size(&self) -> usize {
        let entries = self.totals.capacity() * (size_of::<(K, Option<C>)>() + ENTRY_OVERHEAD);
        entries + self.key_bytes + self.measured_bytes + self.added_bytes
    }

    pub(crate) fn measure(&mut self) {
        self.measured_bytes = self.totals.values().map(heap_size).sum();
        self.added_bytes = 0;
    }

    pub(crate) fn totals_mut(&mut self) -> impl Iterator<Item = &mut C> {
        self.totals.values_mut().flatten()
    }

    /// Leaves it empty.
    pub(crate) fn take(&mut self) -> Entries<K, C> {
        Entries(mem::replace(self, Self::new()).totals.into_iter())
    }
}

pub(crate) struct Entries<K, C>(indexmap::map::IntoIter<K, Option<C>>);

impl<K, C> Entries<K, C> {
    pub(crate) fn read(&mut self, limit: usize) -> Option<Vec<(K, C)>> {
        let mut batch = Vec::with_capacity(limit.min(self.0.len()));
        batch.extend(self.take(limit));
        if batch.is_empty() {
            self.0 = indexmap::map::IntoIter::default();
            return None;
        }
        Some(batch)
    }
}

impl<K, C> Iterator for Entries<K, C> {
    type Item = (K, C);

    #[inline]
    fn next(&mut self) -> Option<(K, C)> {
        self.0.next().map(|(key, total)| (key, total.expect("a panic ends the task")))
    }
}
