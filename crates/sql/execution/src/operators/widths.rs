//! Keeps batches of wide rows short.
//!
//! A join or a window can copy one value to every row of a batch. With 8,192 rows, a value of
//! 300 KB then passes the 2 GiB that Arrow's offsets address. Such operators therefore choose their
//! batches' length by the widest row that they might copy.

use arrow::array::RecordBatch;
use firesteel_functions::sizes::{is_variable, widest_value};
use firesteel_tables::batches::BATCH_ROWS;

/// The size that a batch would have if all its rows were the widest. Rows of up to 8 KiB make no
/// difference, so ordinary data keeps its full batches.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// No row's text, binary values and arrays take more bytes than this.
pub(super) fn widest_row(batch: &RecordBatch) -> usize {
    let variable = batch.columns().iter().filter(|column| is_variable(column.data_type()));
    variable.map(|column| widest_value(column)).sum()
}

/// How many rows of this width a batch may have.
pub(super) fn rows_of_width(width: usize) -> usize {
    (MAX_COPIED_BYTES / width.max(1)).clamp(1, BATCH_ROWS)
}
