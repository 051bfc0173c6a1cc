//! Reads a scan's filter columns ahead, so that the other columns are decoded only for rows that pass.
//!
//! A page with no such row is then not even decompressed. The filter columns are read twice if any
//! row passes. So this is done only while few do, and while those columns are a small part of the scan
//! or most row groups have no such row. If the filters read most of the columns, the strongest of them
//! runs ahead alone.

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use firesteel_functions::sizes::is_variable;
use firesteel_functions::{Attribute, Expr, Frame, Place, physical};
use firesteel_tables::FileScan;
use firesteel_tables::batches::check_cancelled;
use firesteel_types::Result;
use parquet::arrow::arrow_reader::RowSelection;

use super::batch_reader::{BatchReader, SelectedRows};

/// All the columns must be at least this many times the size of the filter columns.
const LEAST_SIZE_RATIO: i64 = 2;
/// From this ratio on, reading the filter columns twice costs little.
const SAFE_SIZE_RATIO: i64 = 4;
/// It pays while at most one row in this many passes.
const LEAST_ROWS_PER_PASS: usize = 16;
/// Each skip has a cost, so there must also be this many rows for each run that passes.
const LEAST_ROWS_PER_RUN: usize = 64;
/// A smaller row group is not worth reading a batch of, just to compare the conditions.
const LEAST_BYTES_TO_COMPARE: i64 = 512 << 10;

pub(super) struct Prefilter {
    /// Reads the columns of `attrs`.
    reader: BatchReader,
    attrs: Vec<Attribute>,
    conditions: Vec<Expr>,
    /// The least that it has kept from being read, less what it has read twice at some cost.
    saved_bytes: i64,
}

/// Whether a filter can run ahead of the others, on the columns that a file stores.
fn can_run_ahead(filter: &Expr, stored: &[Attribute]) -> bool {
    !filter.may_fail() && !filter.is_volatile() && !filter.reads(|attr| !stored.contains(attr))
}

/// How thinly the rows that pass are spread.
#[derive(Default)]
struct Density {
    rows: usize,
    passed: usize,
    runs: usize,
}

impl Density {
    fn add(&mut self, mask: &BooleanBuffer) {
        self.rows += mask.len();
        self.passed += mask.count_set_bits();
        self.runs += mask.set_slices().count();
    }

    fn is_worth_skipping(&self) -> bool {
        self.passed * LEAST_ROWS_PER_PASS <= self.rows
            && self.runs * LEAST_ROWS_PER_RUN <= self.rows
    }
}

impl Prefilter {
    /// The prefilter that suits a scan, if any may. `make` gives one for some conditions.
    pub(super) fn choose(
        scan: &FileScan<'_>,
        first_rows: &SelectedRows,
        all_columns: &BatchReader,
        make: &dyn Fn(Vec<Expr>) -> Result<Self>,
    ) -> Result<Option<Self>> {
        let early_filters = scan.filters.iter().filter(|filter| can_run_ahead(filter, scan.attrs));
        let conditions: Vec<Expr> = early_filters.cloned().collect();
        if conditions.iter().all(|condition| condition.attrs().is_empty()) || scan.attrs.len() < 2 {
            return Ok(None);
        }
        let whole = make(conditions)?;
        let all_bytes = all_columns.bytes_in(first_rows.row_group);
        let is_cheap = whole.reader.bytes_in(first_rows.row_group) <= all_bytes / LEAST_SIZE_RATIO;
        if is_cheap || whole.attrs.len() == 1 || all_bytes < LEAST_BYTES_TO_COMPARE {
            return Ok(Some(whole));
        }
        // Even one batch of text can mean decompressing a page of many megabytes.
        let reads_only_numbers = |condition: &&Expr| {
            let is_number = |attr: &Attribute| !is_variable(&physical(&attr.ty));
            matches!(&condition.attrs()[..], [attr] if is_number(attr))
        };
        let candidates = whole.conditions.iter().filter(reads_only_numbers).cloned().collect();
        match make(candidates)?.strongest_condition(first_rows)? {
            Some(condition) => make(vec![condition]).map(Some),
            None => Ok(Some(whole)),
        }
    }

    /// The condition that passes the fewest of the first of `rows`, if it pays by itself.
    fn strongest_condition(&mut self, rows: &SelectedRows) -> Result<Option<Expr>> {
        self.reader.start(rows.clone())?;
        let Some(batch) = self.reader.next_batch()? else { return Ok(None) };
        let place = Place::new(0, check_cancelled);
        let frame = Frame::new(&self.attrs, batch.columns(), batch.num_rows(), &place);
        let mut paying = Vec::new();
        for condition in &self.conditions {
            let mut density = Density::default();
            density.add(&frame.matches(condition)?);
            if density.is_worth_skipping() {
                paying.push((density.runs, condition));
            }
        }
        Ok(paying.into_iter().min_by_key(|(runs, _)| *runs).map(|(_, condition)| condition.clone()))
    }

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
        let mut density = Density::default();
        while let Some(batch) = self.reader.next_batch()? {
            check_cancelled()?;
            let frame = Frame::new(&self.attrs, batch.columns(), batch.num_rows(), &place);
            let mut mask = BooleanBuffer::new_set(batch.num_rows());
            for condition in &self.conditions {
                if mask.count_set_bits() > 0 {
                    mask = &mask & &frame.matches(condition)?;
                }
            }
            density.add(&mask);
            // Giving up at once wastes only one batch on a filter that passes many rows.
            if !density.is_worth_skipping() {
                return Ok(None);
            }
            masks.push(BooleanArray::new(mask, None));
        }
        if density.passed == 0 {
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
