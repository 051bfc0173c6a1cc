//! The build side of a join, in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use firesteel_engine::Task;
use firesteel_functions::nulls;
use firesteel_plan::Side;
use firesteel_tables::batches::{Batches, listed, size};
use firesteel_types::Result;

use super::Join;
use super::index::{INDEX_BYTES_PER_ROW, KeyIndex};
use super::ranges::{RANGE_BYTES_PER_ROW, RangeIndex};
use crate::operators::columns::concatenate;
use crate::operators::memory::OperatorMemory;
use crate::operators::positions_of;
use crate::operators::widths::widest_row;

/// Each column of a table is one array, whose offsets have 32 bits.
const MAX_TABLE_BYTES: usize = 1800 << 20;

/// It does not change once it is built, so any number of tasks can probe it.
pub(super) struct JoinTable {
    pub(super) columns: Vec<ArrayRef>,
    pub(super) rows: usize,
    pub(super) widest_row: usize,
    pub(super) index: KeyIndex,
    /// It serves instead of `index` where it narrows a probe row's candidates further.
    pub(super) ranges: Option<RangeIndex>,
    _memory: OperatorMemory,
}

/// As much of a build side as the memory budget has room for.
pub(super) struct Load {
    batches: Vec<RecordBatch>,
    memory: OperatorMemory,
    /// Whether that is all of it.
    pub(super) is_complete: bool,
}

impl Load {
    pub(super) fn read(join: &Join, input: &mut Batches, task: &Task) -> Result<Self> {
        let memory = OperatorMemory::up_to(task, MAX_TABLE_BYTES);
        let mut load = Self { batches: Vec::new(), memory, is_complete: true };
        let mut column_bytes = Vec::new();
        let mut rows = 0;
        while load.is_complete
            && let Some(batch) = input.next().transpose()?
        {
            rows += batch.num_rows();
            column_bytes.resize(batch.num_columns(), 0);
            for (position, bytes) in column_bytes.iter_mut().enumerate() {
                *bytes += size(&batch.project(&[position])?);
            }
            load.batches.push(batch);
            // A column is held twice while its pieces are joined, and the index comes after that.
            let largest_column = column_bytes.iter().copied().max().unwrap_or(0);
            let extra_bytes =
                largest_column.max(rows * index_bytes_per_row(join.spec.residual.is_some()));
            load.is_complete =
                load.memory.try_resize(column_bytes.iter().sum::<usize>() + extra_bytes);
        }
        Ok(load)
    }

    /// Its rows, and then the `rest` that it had no room for.
    pub(super) fn put_back(self, rest: Batches) -> Batches {
        Box::new(self.memory.held_until_the_end_of(listed(self.batches)).chain(rest))
    }

    pub(super) fn into_table(self, join: &Join, side: Side) -> Result<Arc<JoinTable>> {
        let Self { batches, mut memory, .. } = self;
        let attributes = &join.inputs[side];
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let bytes: usize = batches.iter().map(size).sum();
        let widest_row = batches.iter().map(widest_row).max().unwrap_or(0);
        let columns = if batches.is_empty() {
            attributes.iter().map(|column| nulls(&column.ty, 0)).collect()
        } else {
            concatenate(batches)?
        };

        let key_positions = positions_of(&join.spec.keys[side], attributes);
        let keys = key_positions.iter().map(|position| columns[*position].clone()).collect();
        let index = KeyIndex::new(keys, rows, join.spec.matches_nulls)?;
        let ranges = RangeIndex::new(join, side, &columns, &index);
        memory.resize(bytes + rows * index_bytes_per_row(ranges.is_some()));
        Ok(Arc::new(JoinTable { columns, rows, widest_row, index, ranges, _memory: memory }))
    }
}

fn index_bytes_per_row(has_ranges: bool) -> usize {
    INDEX_BYTES_PER_ROW + if has_ranges { RANGE_BYTES_PER_ROW } else { 0 }
}
