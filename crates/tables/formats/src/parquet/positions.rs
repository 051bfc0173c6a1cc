//! Gives each row that is read its position in its file, whichever rows have been skipped.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use firesteel_tables::batches::new_batch;
use parquet::file::metadata::RowGroupMetaData;

use super::batch_reader::SelectedRows;

pub(super) struct Positions {
    /// The positions of each row group's rows.
    row_groups: Vec<Range<i64>>,
    /// Those of the selected rows that have not been read yet.
    unread: VecDeque<Range<i64>>,
}

impl Positions {
    pub(super) fn new(row_groups: &[RowGroupMetaData]) -> Self {
        let mut end = 0;
        let rows_of = |group: &RowGroupMetaData| {
            let start = end;
            end += group.num_rows();
            start..end
        };
        Self { row_groups: row_groups.iter().map(rows_of).collect(), unread: VecDeque::new() }
    }

    pub(super) fn start(&mut self, rows: &SelectedRows) {
        let group = self.row_groups[rows.row_group].clone();
        self.unread.clear();
        let Some(selection) = &rows.selection else { return self.unread.push_back(group) };
        let mut start = group.start;
        for run in selection.iter() {
            let end = start + run.row_count as i64;
            if !run.skip {
                self.unread.push_back(start..end);
            }
            start = end;
        }
    }

    /// Adds a last column to the next of those rows.
    pub(super) fn append_to(&mut self, batch: &RecordBatch) -> RecordBatch {
        let rows = batch.num_rows();
        let mut positions: Vec<i64> = Vec::with_capacity(rows);
        while positions.len() < rows {
            let run = self.unread.pop_front().expect("only selected rows are read");
            let end = run.end.min(run.start + (rows - positions.len()) as i64);
            positions.extend(run.start..end);
            if end < run.end {
                self.unread.push_front(end..run.end);
            }
        }
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(Int64Array::from(positions)));
        new_batch(columns, rows)
    }
}
