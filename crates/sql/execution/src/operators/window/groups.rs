//! Cuts sorted rows only where their keys change.

use std::iter::Fuse;
use std::mem;

use arrow::array::RecordBatch;
use arrow::compute::partition;
use firesteel_functions::value_at;
use firesteel_tables::batches::Batches;
use firesteel_types::Result;

use crate::operators::columns_at;

/// Gives lists of batches, each of which holds one or more whole groups.
pub(super) struct WholeGroups {
    input: Fuse<Batches>,
    key_positions: Vec<usize>,
    /// The rows so far of a group that the next batch may continue.
    open_group: Vec<RecordBatch>,
}

impl WholeGroups {
    pub(super) fn new(input: Batches, key_positions: Vec<usize>) -> Self {
        Self { input: input.fuse(), key_positions, open_group: Vec::new() }
    }

    fn next_groups(&mut self) -> Result<Vec<RecordBatch>> {
        while let Some(batch) = self.input.next().transpose()? {
            let last_start = self.start_of_last_group(&batch)?;
            let mut complete = Vec::new();
            if last_start > 0 {
                complete = mem::take(&mut self.open_group);
                complete.push(batch.slice(0, last_start));
            } else if self.ends_open_group(&batch) {
                complete = mem::take(&mut self.open_group);
            }
            self.open_group.push(batch.slice(last_start, batch.num_rows() - last_start));
            if !complete.is_empty() {
                return Ok(complete);
            }
        }
        Ok(mem::take(&mut self.open_group))
    }

    fn start_of_last_group(&self, batch: &RecordBatch) -> Result<usize> {
        if self.key_positions.is_empty() {
            return Ok(0);
        }
        let groups = partition(&columns_at(batch, &self.key_positions))?.ranges();
        Ok(groups.last().map_or(0, |group| group.start))
    }

    fn ends_open_group(&self, batch: &RecordBatch) -> bool {
        let Some(previous) = self.open_group.last() else { return false };
        self.key_positions.iter().any(|position| {
            let previous_key = value_at(previous.column(*position), previous.num_rows() - 1);
            previous_key != value_at(batch.column(*position), 0)
        })
    }
}

impl Iterator for WholeGroups {
    type Item = Result<Vec<RecordBatch>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.next_groups() {
            Ok(batches) if batches.is_empty() => None,
            result => Some(result),
        }
    }
}
