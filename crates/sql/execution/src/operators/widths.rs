//! Keeps batches of wide rows short.
//!
//! A join or a window can copy one value to every row of a batch. With 8,192 rows, a value of
//! 300 KB then passes the 2 GiB that Arrow's offsets address. Such operators therefore choose their
//! batches' length by the widest row that they might copy.

use std::cell::RefCell;
use std::iter::{self, Peekable};
use std::rc::Rc;

use arrow::array::RecordBatch;
use firesteel_functions::sizes::{is_variable, widest_value};
use firesteel_tables::batches::{BATCH_ROWS, Batches};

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

/// A batch in pieces of at most this many rows.
pub(super) fn slices(batch: RecordBatch, max_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(max_rows).map(move |start| batch.slice(start, max_rows.min(rows - start)))
}

/// An input that several readers take from in turn, each for as long as its rows are narrow enough.
#[derive(Clone)]
pub(super) struct MeasuredInput(Rc<RefCell<Peekable<Measured>>>);

/// Each batch, with its widest row.
type Measured = Box<dyn Iterator<Item = (firesteel_types::Result<RecordBatch>, usize)>>;

impl MeasuredInput {
    pub(super) fn new(input: Batches) -> Self {
        let measured = input.fuse().map(|batch| {
            let width = batch.as_ref().map_or(0, widest_row);
            (batch, width)
        });
        Self(Rc::new(RefCell::new((Box::new(measured) as Measured).peekable())))
    }

    /// The widest row of the next batch, or none at the end. It computes that batch.
    pub(super) fn next_width(&self) -> Option<usize> {
        self.0.borrow_mut().peek().map(|(_, width)| *width)
    }

    /// Takes batches up to the first whose widest row fails `fits`.
    pub(super) fn take_while(&self, fits: impl Fn(usize) -> bool + 'static) -> Batches {
        let shared = self.0.clone();
        Box::new(iter::from_fn(move || {
            shared.borrow_mut().next_if(|(_, width)| fits(*width)).map(|(batch, _)| batch)
        }))
    }

    /// Takes all the batches that are left.
    pub(super) fn rest(&self) -> Batches {
        self.take_while(|_| true)
    }
}
