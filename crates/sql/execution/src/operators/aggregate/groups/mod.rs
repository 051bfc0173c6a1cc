//! Gives each distinct key a group number, counting up from 0.

mod dense;
mod interned;
mod keys;

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::DataType;
use firesteel_engine::algorithms::{Index, LOOKAHEAD};
use firesteel_tables::batches::BATCH_ROWS;
use firesteel_types::Result;

use self::dense::{DenseCache, Fit};
use self::interned::InternedKeys;
use self::keys::{KeyColumn, key_column};
use crate::operators::hashing::{Purpose, hash_rows};

/// The keys of an aggregate's groups, stored by column, and a hash index over them.
pub(in crate::operators) struct GroupTable {
    columns: Vec<Box<dyn KeyColumn>>,
    index: Index,
    len: usize,
    /// The groups from this one on are not in the index yet, because the cache alone has served.
    indexed: usize,
    cache: DenseCache,
}

impl GroupTable {
    /// A table for keys of these standard layouts.
    pub(in crate::operators) fn new(layouts: impl IntoIterator<Item = DataType>) -> Result<Self> {
        let columns = layouts.into_iter().map(key_column).collect::<Result<_>>()?;
        Ok(Self { columns, index: Index::default(), len: 0, indexed: 0, cache: DenseCache::new() })
    }

    pub(in crate::operators) fn len(&self) -> usize {
        self.len
    }

    pub(in crate::operators) fn bytes(&self) -> usize {
        let key_bytes: usize = self.columns.iter().map(|column| column.bytes()).sum();
        key_bytes + self.index.bytes() + self.cache.bytes()
    }

    /// No group's key takes more bytes than this.
    pub(super) fn widest_key(&self) -> usize {
        self.columns.iter().map(|column| column.widest_value()).sum()
    }

    pub(super) fn keys(&self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let groups = Vec::from_iter(groups.start as u32..groups.end as u32);
        self.columns.iter().map(|column| column.values(&groups)).collect()
    }

    /// The group of each row, which is a new one if its key is. The keys may have any layout.
    pub(in crate::operators) fn assign(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        if self.len == 0 && keys.len() > 1 {
            for (column, key) in self.columns.iter_mut().zip(keys) {
                if InternedKeys::suits(key) {
                    *column = Box::new(InternedKeys::new()?);
                }
            }
        }
        match self.cache.prepare_for(keys, self.len) {
            Fit::TooManyValues => return self.assign_by_hash(keys),
            Fit::NeedsEveryGroup => self.fill_cache()?,
            Fit::Ready => {}
        }
        let mut slots = self.cache.slots_of(keys);
        let missed_rows = UInt32Array::from(self.cache.first_misses(&slots));
        if !missed_rows.is_empty() {
            let groups = self.assign_misses(keys, &missed_rows)?;
            for (row, group) in missed_rows.values().iter().zip(groups) {
                self.cache.set(slots[*row as usize], group);
            }
        }
        self.cache.replace_with_groups(&mut slots);
        Ok(slots)
    }

    fn assign_misses(&mut self, keys: &[ArrayRef], rows: &UInt32Array) -> Result<Vec<u32>> {
        if !self.cache.is_complete() {
            return self.assign_by_hash(&take_arrays(keys, rows, None)?);
        }
        let first_new_group = self.len as u32;
        let keys = self.encode(keys)?;
        self.append(&keys, rows.values());
        Ok((first_new_group..self.len as u32).collect())
    }

    fn fill_cache(&mut self) -> Result<()> {
        for groups in in_batches(0..self.len) {
            let slots = self.cache.slots_of(&self.keys(groups.clone())?);
            for (slot, group) in slots.into_iter().zip(groups) {
                self.cache.set(slot, group as u32);
            }
        }
        Ok(())
    }

    /// Adds the groups that it lacks, and makes room for this many more.
    fn fill_index(&mut self, more_groups: usize) -> Result<()> {
        self.index.reserve(self.len + more_groups);
        for groups in in_batches(self.indexed..self.len) {
            let keys = self.encode(&self.keys(groups.clone())?)?;
            for (hash, group) in short_hashes(&keys)?.into_iter().zip(groups) {
                self.index.find_or_insert(hash, group, |_| false);
            }
        }
        Ok(())
    }

    fn encode(&mut self, keys: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        self.columns.iter_mut().zip(keys).map(|(column, key)| column.encode(key)).collect()
    }

    /// It first takes an equal hash for an equal key, and then compares the keys a column at a time.
    /// Neither loop waits for one row's cache miss before it starts on the next row.
    fn assign_by_hash(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let keys = self.encode(keys)?;
        let hashes = short_hashes(&keys)?;
        self.fill_index(hashes.len())?;

        let mut groups = Vec::with_capacity(hashes.len());
        let mut new_rows = Vec::with_capacity(hashes.len());
        let mut guessed_rows = Vec::with_capacity(hashes.len());
        for (row, hash) in hashes.iter().enumerate() {
            if let Some(later) = hashes.get(row + LOOKAHEAD) {
                self.index.prefetch(*later);
            }
            let next_group = self.len + new_rows.len();
            let known_group = self.index.find_or_insert(*hash, next_group, |_| true);
            match known_group {
                Some(_) => guessed_rows.push(row as u32),
                None => new_rows.push(row as u32),
            }
            groups.push(known_group.unwrap_or(next_group) as u32);
        }
        self.append(&keys, &new_rows);

        for row in differing_rows(&self.columns, &keys, &guessed_rows, &groups) {
            self.assign_exactly(&keys, row, hashes[row as usize], &mut groups);
        }
        self.indexed = self.len;
        Ok(groups)
    }

    /// Finds the group of a row whose hash another key has too.
    fn assign_exactly(&mut self, keys: &[ArrayRef], row: u32, hash: u32, groups: &mut [u32]) {
        let columns = &self.columns;
        let has_same_key = |group: usize| {
            let mut pairs = columns.iter().zip(keys);
            pairs.all(|(column, key)| column.is_equal(group, key, row as usize))
        };
        let known_group = self.index.find_or_insert(hash, self.len, has_same_key);
        groups[row as usize] = known_group.unwrap_or(self.len) as u32;
        if known_group.is_none() {
            self.append(keys, &[row]);
        }
    }

    fn append(&mut self, keys: &[ArrayRef], rows: &[u32]) {
        for (column, key) in self.columns.iter_mut().zip(keys) {
            column.append(key, rows);
        }
        self.len += rows.len();
    }
}

fn short_hashes(keys: &[ArrayRef]) -> Result<Vec<u32>> {
    let hashes = hash_rows(keys, keys[0].len(), Purpose::Table)?;
    Ok(hashes.iter().map(|hash| (hash >> 32) as u32).collect())
}

fn in_batches(groups: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = groups.end;
    groups.step_by(BATCH_ROWS).map(move |start| start..end.min(start + BATCH_ROWS))
}

/// Those of `rows` whose keys are not their groups'.
fn differing_rows(
    columns: &[Box<dyn KeyColumn>],
    keys: &[ArrayRef],
    rows: &[u32],
    groups: &[u32],
) -> Vec<u32> {
    let mut differing = Vec::new();
    for (column, key) in columns.iter().zip(keys) {
        column.find_differences(key, rows, groups, &mut differing);
    }
    differing.sort_unstable();
    differing.dedup();
    differing
}
