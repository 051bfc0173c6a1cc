//! A hash table of one running total per key, which knows about how much memory it takes.
//!
//! Keys come out in the order in which they first came in, so a rerun gives the same output.

use std::hash::{BuildHasher, Hasher};
use std::{mem, vec};

use firesteel_codec::heap_size;
use firesteel_engine::algorithms::{Index, LOOKAHEAD, ShortText, prefetch};
use firesteel_store::Reservation;
use foldhash::fast::RandomState;

use crate::stream::record_size;
use crate::{Key, Record};

/// A table of fewer keys is in the processor's cache anyway.
const CACHED_KEYS: usize = 8 << 10;

pub(crate) struct Table<K, C> {
    /// A total is `None` only while a closure has it by value.
    entries: Vec<(K, Option<C>)>,
    /// One for each entry if the keys are text, otherwise none.
    texts: Vec<ShortText>,
    index: Index,
    hasher: RandomState,
    key_bytes: usize,
    /// The totals' heap when it was last measured.
    measured_bytes: usize,
    /// The size of the values that have been added since, which they may or may not have kept.
    added_bytes: usize,
}

impl<K: Key, C: Record> Table<K, C> {
    pub(crate) fn new() -> Self {
        Self {
            entries: Vec::new(),
            texts: Vec::new(),
            index: Index::default(),
            hasher: RandomState::default(),
            key_bytes: 0,
            measured_bytes: 0,
            added_bytes: 0,
        }
    }

    /// Adds each value to its key's total, or creates the total from it.
    #[inline]
    pub(crate) fn update<V: Record>(
        &mut self,
        batch: Vec<(K, V)>,
        create: impl Fn(V) -> C,
        add: impl Fn(C, V) -> C,
    ) {
        self.index.reserve(self.entries.len() + batch.len());
        let (hashes, texts) = self.hash(&batch);
        let is_large = self.entries.len() > CACHED_KEYS;
        for (place, (key, value)) in batch.into_iter().enumerate() {
            let hash = hashes[place];
            if is_large {
                self.look_ahead(&hashes[place..]);
            }
            let entries = &mut self.entries;
            let text = if ShortText::suits::<K>() { texts[place] } else { ShortText::LONG };
            let is_it = |at: usize| match text {
                ShortText::LONG => entries[at].0 == key,
                _ => self.texts[at] == text,
            };
            if let Some(at) = self.index.find_or_insert(hash, entries.len(), is_it) {
                if mem::needs_drop::<C>() {
                    self.added_bytes += record_size(&value).max(1);
                }
                let total = &mut entries[at].1;
                *total = total.take().map(|total| add(total, value));
            } else {
                let total = create(value);
                self.key_bytes += heap_size(&key);
                self.measured_bytes += heap_size(&total);
                entries.push((key, Some(total)));
                self.texts.extend(ShortText::suits::<K>().then_some(text));
            }
        }
    }

    /// Where each record's key is, for [`total`](Self::total).
    pub(crate) fn places<V>(&self, batch: &[(K, V)]) -> Vec<Option<u32>> {
        let (hashes, texts) = self.hash(batch);
        let is_large = self.entries.len() > CACHED_KEYS;
        let find = |(place, (key, _)): (usize, &(K, V))| {
            if is_large {
                self.look_ahead(&hashes[place..]);
            }
            let text = if ShortText::suits::<K>() { texts[place] } else { ShortText::LONG };
            let is_it = |at: usize| match text {
                ShortText::LONG => self.entries[at].0 == *key,
                _ => self.texts[at] == text,
            };
            self.index.find(hashes[place], is_it).map(|at| at as u32)
        };
        batch.iter().enumerate().map(find).collect()
    }

    #[inline]
    pub(crate) fn total(&self, place: u32) -> &C {
        self.entries[place as usize].1.as_ref().expect("a panic ends the task")
    }

    fn hash<V>(&self, batch: &[(K, V)]) -> (Vec<u32>, Vec<ShortText>) {
        let (mut hashes, mut texts) = (Vec::with_capacity(batch.len()), Vec::new());
        if ShortText::suits::<K>() {
            texts.extend(batch.iter().map(|(key, _)| ShortText::of(key)));
        }
        hashes.extend(batch.iter().enumerate().map(|(place, (key, _))| {
            let hash = match texts.get(place).filter(|text| **text != ShortText::LONG) {
                Some(text) => self.hasher.hash_one(text),
                None => self.hasher.hash_one(key),
            };
            (hash >> 32) as u32
        }));
        (hashes, texts)
    }

    /// Starts loading the slot of a record that is far ahead, the entry of one that is nearer, and
    /// the key of one that is nearer still, so that none has to be waited for.
    #[inline]
    fn look_ahead(&self, coming: &[u32]) {
        if let Some(hash) = coming.get(3 * LOOKAHEAD) {
            self.index.prefetch(*hash);
        }
        if let Some(hash) = coming.get(2 * LOOKAHEAD) {
            let at = self.index.guess(*hash);
            let entry = self.entries.as_ptr().wrapping_add(at);
            prefetch(entry);
            prefetch(entry.wrapping_add(1).wrapping_byte_sub(1));
            if ShortText::suits::<K>() {
                prefetch(self.texts.as_ptr().wrapping_add(at));
            }
        }
        if mem::needs_drop::<K>()
            && !ShortText::suits::<K>()
            && let Some(hash) = coming.get(LOOKAHEAD)
        {
            self.entries[self.index.guess(*hash)].0.hash(&mut Prefetcher);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether `reservation` could be made to cover the table.
    ///
    /// Measuring walks the table, so it waits until a share of the table's size has been added.
    pub(crate) fn fits(&mut self, reservation: &mut Reservation) -> bool {
        if self.added_bytes > self.size() / 4 {
            self.measure();
        }
        self.len() < Index::MOST_ENTRIES / 2 && reservation.try_resize(self.size())
    }

    pub(crate) fn size(&self) -> usize {
        let entries = self.entries.capacity() * size_of::<(K, Option<C>)>() + self.index.bytes();
        let texts = self.texts.capacity() * size_of::<ShortText>();
        entries + texts + self.key_bytes + self.measured_bytes + self.added_bytes
    }

    pub(crate) fn measure(&mut self) {
        self.measured_bytes = self.entries.iter().map(|(_, total)| heap_size(total)).sum();
        self.added_bytes = 0;
    }

    pub(crate) fn totals_mut(&mut self) -> impl Iterator<Item = &mut C> {
        self.entries.iter_mut().filter_map(|(_, total)| total.as_mut())
    }

    /// Leaves it empty.
    pub(crate) fn take(&mut self) -> Entries<K, C> {
        Entries(mem::replace(self, Self::new()).entries.into_iter())
    }
}

/// Starts loading each part of a key, wherever the key keeps it.
struct Prefetcher;

impl Hasher for Prefetcher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        prefetch(bytes.as_ptr());
    }

    fn finish(&self) -> u64 {
        0
    }
}

pub(crate) struct Entries<K, C>(vec::IntoIter<(K, Option<C>)>);

impl<K, C> Default for Entries<K, C> {
    fn default() -> Self {
        Self(vec::IntoIter::default())
    }
}

impl<K, C> Entries<K, C> {
    pub(crate) fn read(&mut self, limit: usize) -> Option<Vec<(K, C)>> {
        let mut batch = Vec::with_capacity(limit.min(self.0.len()));
        batch.extend(self.take(limit));
        if batch.is_empty() {
            self.0 = vec::IntoIter::default();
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
