//! Reads a scan's filter columns ahead, so that the other columns are decoded only for rows that pass.
//!
//! A page with no such row is then not even decompressed. The filter columns are read twice if any
//! row passes. So this is done only while few do, and while those columns are a small part of the scan
//! or most row groups have no such row.

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use firesteel_functions::{Attribute, Expr, Frame, Place};
use firesteel_tables::batches::check_cancelled;
use firesteel_types::Result;
use parquet::arrow::arrow_reader::RowSelection;

use super::batch_reader::{BatchReader, SelectedRows};

/// All the columns must be at least this many times the size of the filter columns.
const LEAST_SIZE_RATIO: i64 = 2;
/// From this ratio on, reading the filter columns twice costs little.
const SAFE_SIZE_RATIO: i64 = 4;
/// It pays while at most one row in this many passes.
const LEAST_ROWS_PER_PASS: usize = 64;

pub(super) struct Prefilter {
    /// Reads the columns of `attrs`.
    reader: BatchReader,
    attrs: Vec<Attribute>,
    conditions: Vec<Expr>,
    /// The least that it has kept from being read, less what it has read twice at some cost.
    saved_bytes: i64,
}

/// Whether a filter can run ahead of the others, on the columns that a file stores.
pub(super) fn can_run_ahead(filter: &Expr, stored: &[Attribute]) -> bool {
    !filter.may_fail() && !filter.is_volatile() && !filter.reads(|attr| !stored.contains(attr))
}

impl Prefilter {
    pub(super) fn new(reader: BatchReader, attrs: Vec<Attribute>, conditions: Vec<Expr>) -> Self {
        Self { reader, attrs, conditions, saved_bytes: 0 }
    }

    /// Those of `rows` that pass, or `None` if finding them is not worth it. `all_columns` is the
    /// scan's own reader.
    pub(super) fn narrow(
        &mut self,
        rows: &SelectedRows,
        all_columns: &BatchReader,
    ) -> Result<Option<RowSelection>> {
        let filter_bytes = self.reader.bytes_in(rows.row_group);
        let all_bytes = all_columns.bytes_in(rows.row_group);
        let size_ratio = all_bytes / filter_bytes.max(1);
        if size_ratio < LEAST_SIZE_RATIO || self.saved_bytes < -filter_bytes.max(0) {
            return Ok(None);
        }
        self.reader.start(rows.clone())?;
        let place = Place::new(0, check_cancelled);
        let mut masks = Vec::new();
        let (mut rows_seen, mut rows_passed) = (0, 0);
        while let Some(batch) = self.reader.next_batch()? {
            check_cancelled()?;
            let frame = Frame::new(&self.attrs, batch.columns(), batch.num_rows(), &place);
            let mut mask = BooleanBuffer::new_set(batch.num_rows());
            for condition in &self.conditions {
                if mask.count_set_bits() > 0 {
                    mask = &mask & &frame.matches(condition)?;
                }
            }
            rows_seen += mask.len();
            rows_passed += mask.count_set_bits();
            // Giving up at once wastes only one batch on a filter that passes many rows.
            if rows_passed * LEAST_ROWS_PER_PASS > rows_seen {
                return Ok(None);
            }
            masks.push(BooleanArray::new(mask, None));
        }
        if rows_passed == 0 {
            self.saved_bytes = self.saved_bytes.saturating_add(all_bytes / 2);
        } else if size_ratio < SAFE_SIZE_RATIO {
            self.saved_bytes = self.saved_bytes.saturating_sub(filter_bytes);
        }
        let passing = RowSelection::from_filters(&masks);
        Ok(Some(match &rows.selection {
            Some(selection) => selection.and_then(&passing),
            None => passing,
        }))
    }
}
