//! Gives each distinct key a group number, counting up from 0.

mod dense;
mod keys;

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take_arrays;
use firesteel_engine::algorithms::{Index, LOOKAHEAD};
use firesteel_functions::layouts::to_standard;
use firesteel_functions::{Attribute, physical};
use firesteel_types::Result;

use self::dense::DenseCache;
use self::keys::{KeyColumn, key_column};
use crate::operators::hashing::{Purpose, hash_rows};

/// The keys of an aggregate's groups, stored by column, and a hash index over them.
pub(super) struct GroupTable {
    columns: Vec<Box<dyn KeyColumn>>,
    index: Index,
    len: usize,
    cache: DenseCache,
}

impl GroupTable {
    pub(super) fn new(keys: &[Attribute]) -> Result<Self> {
        let columns =
            keys.iter().map(|key| key_column(physical(&key.ty))).collect::<Result<_>>()?;
        Ok(Self { columns, index: Index::default(), len: 0, cache: DenseCache::default() })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        let key_bytes: usize = self.columns.iter().map(|column| column.bytes()).sum();
        key_bytes + self.index.bytes() + self.cache.bytes()
    }

    /// No group's key takes more bytes than this.
    pub(super) fn widest_key(&self) -> usize {
        self.columns.iter().map(|column| column.widest_value()).sum()
    }

    pub(super) fn keys(&self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(|column| column.values(groups.clone())).collect()
    }

    /// The group of each row, which is a new one if its key is. The keys may have any layout.
    pub(super) fn assign(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let Some(mut slots) = self.cache.slots_of(keys) else { return self.assign_by_hash(keys) };
        let missed_rows = UInt32Array::from(self.cache.first_misses(&slots));
        if !missed_rows.is_empty() {
            let groups = self.assign_by_hash(&take_arrays(keys, &missed_rows, None)?)?;
            for (row, group) in missed_rows.values().iter().zip(groups) {
                self.cache.set(slots[*row as usize], group);
            }
        }
        self.cache.replace_with_groups(&mut slots);
        Ok(slots)
    }

    /// It first takes an equal hash for an equal key, and then compares the keys a column at a time.
    /// Neither loop waits for one row's cache miss before it starts on the next row.
    fn assign_by_hash(&mut self, keys: &[ArrayRef]) -> Result<Vec<u32>> {
        let keys = keys.iter().map(to_standard).collect::<Result<Vec<_>>>()?;
        let keys = self.columns.iter().zip(keys).map(|(column, key)| column.encode(key));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let hashes = hash_rows(&keys, keys[0].len(), Purpose::Table)?;
        let hashes: Vec<u32> = hashes.into_iter().map(|hash| (hash >> 32) as u32).collect();
        self.index.reserve(self.len + hashes.len());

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
