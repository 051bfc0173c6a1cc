//! The build side of a join, in memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::concat;
use firesteel_engine::Task;
use firesteel_functions::nulls;
use firesteel_plan::Side;
use firesteel_tables::batches::{Batches, listed, size};
use firesteel_types::Result;

use super::Join;
use super::index::{INDEX_BYTES_PER_ROW, KeyIndex};
use crate::operators::memory::{OnRefusal, OperatorMemory};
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
    _memory: OperatorMemory,
}

/// What came of reading a build side.
pub(super) enum Build {
    Table(Arc<JoinTable>),
    /// The memory budget refused it. These are all its rows, read or not.
    TooLarge(Batches),
}

impl JoinTable {
    /// A join without keys cannot merge, so its side is held even if the budget has no room.
    pub(super) fn build(join: &Join, side: Side, mut input: Batches, task: &Task) -> Result<Build> {
        let mut memory = if join.spec.has_keys() {
            OperatorMemory::up_to(task, MAX_TABLE_BYTES)
        } else {
            OperatorMemory::new(task, OnRefusal::Continue)
        };
        let mut batches = Vec::new();
        while let Some(batch) = input.next().transpose()? {
            let needed = size(&batch) + batch.num_rows() * INDEX_BYTES_PER_ROW;
            batches.push(batch);
            if !memory.try_grow(needed) {
                return Ok(Build::TooLarge(Box::new(listed(batches).chain(input))));
            }
        }

        let attributes = &join.inputs[side];
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let widest_row = batches.iter().map(widest_row).max().unwrap_or(0);
        let columns = if batches.is_empty() {
            attributes.iter().map(|column| nulls(&column.ty, 0)).collect()
        } else {
            concatenate(batches)?
        };
        let key_positions = positions_of(&join.spec.keys[side], attributes);
        let keys = key_positions.iter().map(|position| columns[*position].clone()).collect();
        let index = KeyIndex::new(keys, rows, join.spec.matches_nulls)?;
        Ok(Build::Table(Arc::new(Self { columns, rows, widest_row, index, _memory: memory })))
    }
}

/// Goes a column at a time, and lets go of each column's pieces as soon as they are copied.
fn concatenate(batches: Vec<RecordBatch>) -> Result<Vec<ArrayRef>> {
    let mut pieces_by_column = vec![Vec::new(); batches[0].num_columns()];
    for batch in batches {
        for (pieces, piece) in pieces_by_column.iter_mut().zip(batch.columns()) {
            pieces.push(piece.clone());
        }
    }
    let joined = |pieces: Vec<ArrayRef>| {
        let pieces: Vec<&dyn Array> = pieces.iter().map(|piece| &**piece).collect();
        Ok(concat(&pieces)?)
    };
    pieces_by_column.into_iter().map(joined).collect()
}
