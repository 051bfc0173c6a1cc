//! Batches that an operator has moved to disk, because the memory budget has no room for them.

use std::slice;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use firesteel_engine::Task;
use firesteel_store::{Extent, SpillFile};
use firesteel_tables::batches::{Batches, decode, encode};
use firesteel_types::{OrFail, Result};

use super::columns_at;
use super::hashing::{Purpose, hash_rows, part_of};

/// How many ways rows are split at once. Each round of spilling divides a table's size by this.
const PARTITIONS: usize = 32;

/// A list of batches in a scratch file, which is deleted when the last list in it is dropped.
#[derive(Clone)]
pub(super) struct SpilledBatches {
    task: Task,
    file: SpillFile,
    extents: Vec<Extent>,
    rows: usize,
    largest_bytes: usize,
}

impl SpilledBatches {
    /// An empty list in a new file.
    pub(super) fn new(task: &Task) -> Result<Self> {
        Ok(Self::in_file(task, task.spill_file().or_fail()?))
    }

    /// An empty list in a file that other lists may share.
    pub(super) fn in_file(task: &Task, file: SpillFile) -> Self {
        Self { task: task.clone(), file, extents: Vec::new(), rows: 0, largest_bytes: 0 }
    }

    /// Adds a batch of standard layouts, and gives its number.
    pub(super) fn push(&mut self, batch: &RecordBatch) -> Result<usize> {
        self.task.check().or_fail()?;
        let encoded = encode(slice::from_ref(batch))?;
        self.extents.push(self.file.append(&encoded).or_fail()?);
        self.rows += batch.num_rows();
        self.largest_bytes = self.largest_bytes.max(encoded.len());
        Ok(self.extents.len() - 1)
    }

    pub(super) fn push_all(&mut self, batches: Batches) -> Result<()> {
        for batch in batches {
            self.push(&batch?)?;
        }
        Ok(())
    }

    pub(super) fn get(&self, number: usize) -> Result<RecordBatch> {
        self.task.check().or_fail()?;
        let read = self.file.read(self.extents[number]);
        let (_, mut batches) =
            decode(read.map_err(|error| self.task.block_lost(error)).or_fail()?)?;
        Ok(batches.pop().expect("each extent holds one batch"))
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// The encoded size of its largest batch.
    pub(super) fn largest_bytes(&self) -> usize {
        self.largest_bytes
    }

    /// The batches, exactly as they were added.
    pub(super) fn read(self) -> Batches {
        Box::new((0..self.extents.len()).map(move |number| self.get(number)))
    }
}

/// Rows on disk, split by the hash of their keys so that each part can be finished by itself. One
/// key's rows keep their order.
pub(super) struct SpilledPartitions {
    partitions: Vec<SpilledBatches>,
    key_positions: Vec<usize>,
    depth: u32,
}

impl SpilledPartitions {
    /// `depth` is how many times these rows have been split already.
    pub(super) fn new(task: &Task, key_positions: Vec<usize>, depth: u32) -> Result<Self> {
        let partitions = vec![SpilledBatches::new(task)?; PARTITIONS];
        Ok(Self { partitions, key_positions, depth })
    }

    pub(super) fn push_all(&mut self, batches: Batches) -> Result<()> {
        for batch in batches {
            self.push(&batch?)?;
        }
        Ok(())
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys = columns_at(batch, &self.key_positions);
        let hashes = hash_rows(&keys, batch.num_rows(), Purpose::Spill(self.depth))?;
        let mut members = vec![Vec::new(); PARTITIONS];
        for (hash, row) in hashes.into_iter().zip(0_u32..) {
            members[part_of(hash, PARTITIONS) as usize].push(row);
        }
        for (partition, rows) in self.partitions.iter_mut().zip(members) {
            if !rows.is_empty() {
                partition.push(&take_record_batch(batch, &UInt32Array::from(rows))?)?;
            }
        }
        Ok(())
    }

    pub(super) fn into_partitions(self) -> Vec<SpilledBatches> {
        self.partitions
    }
}
