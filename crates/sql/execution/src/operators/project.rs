//! Computes new columns from a row's others.
//!
//! An expression may make values of any size, so these operators choose how many rows to compute at
//! a time by the bytes that the last batch came to.

use std::fmt::{self, Display};
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use firesteel_functions::layouts::is_standard;
use firesteel_functions::sizes::{bytes_in, is_too_large};
use firesteel_functions::{Attribute, Expr, Frame, Place};
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{BATCH_BYTES, Batches, check_cancelled, most_bytes, new_batch};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// Expressions are tried on this many rows before they get whole batches.
const FIRST_BATCH_ROWS: usize = 128;
/// Rows that gave too large a column are tried again in this many parts.
const RETRY_PARTS: usize = 8;

/// Gives one row for each row of its input.
#[derive(Serialize, Deserialize)]
pub(crate) struct Project {
    /// Each expression may read the columns that are computed before it.
    pub(crate) computed: Vec<(Attribute, Expr)>,
    pub(crate) input: Vec<Attribute>,
    pub(crate) output: Vec<Attribute>,
}

impl PhysicalOperator for Project {
    fn name(&self) -> &'static str {
        "Project"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let compute = move |batch: &RecordBatch, _: usize, place: &Place| {
            let mut frame = Frame::new(&self.input, batch.columns(), batch.num_rows(), place);
            frame.extend(&self.computed, &self.output)?;
            Ok(self.output.iter().map(|column| frame.get(column).clone()).collect())
        };
        Evaluation::start(context, 1, compute)
    }
}

impl Display for Project {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.computed.iter().map(|(column, value)| format!("{value} AS {column}"));
        write!(out, "Project {}", abbreviated_list(columns))
    }
}

/// Gives each row once for each list of expressions, with their values as new columns. Grouping
/// sets are made of this.
#[derive(Serialize, Deserialize)]
pub(crate) struct Expand {
    pub(crate) copies: Vec<Vec<Expr>>,
    pub(crate) input: Vec<Attribute>,
}

impl PhysicalOperator for Expand {
    fn name(&self) -> &'static str {
        "Expand"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let copies = self.copies.len();
        let compute = move |batch: &RecordBatch, copy: usize, place: &Place| {
            let frame = Frame::new(&self.input, batch.columns(), batch.num_rows(), place);
            let mut columns = batch.columns().to_vec();
            for value in &self.copies[copy] {
                columns.push(frame.column(value)?);
            }
            Ok(columns)
        };
        Evaluation::start(context, copies, compute)
    }
}

impl Display for Expand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Expand {}", abbreviated_list(self.copies.iter().map(abbreviated_list)))
    }
}

/// Calls `compute` on as many rows at a time as give a batch of a good size.
struct Evaluation<F> {
    /// From some rows, and which copy of them they are, to the output's columns.
    compute: F,
    copies: usize,
    input: Batches,
    place: Place,
    /// Rows that are waiting to be computed, the next last, each with which copy they are.
    waiting: Vec<(RecordBatch, usize)>,
    batch_rows: usize,
    /// Lowered when a value on the way to the result proves too large, which the result may not show.
    max_batch_rows: usize,
}

impl<F: Fn(&RecordBatch, usize, &Place) -> Result<Vec<ArrayRef>> + 'static> Evaluation<F> {
    fn start(context: &OperatorContext, copies: usize, compute: F) -> Result<Output> {
        let mut evaluation = Self {
            compute,
            copies,
            input: context.input_in_any_layout(0)?,
            place: Place::new(context.partition(), check_cancelled),
            waiting: Vec::new(),
            batch_rows: FIRST_BATCH_ROWS,
            max_batch_rows: usize::MAX,
        };
        Ok(Output::Batches(Box::new(iter::from_fn(move || evaluation.next_batch().transpose()))))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some((batch, copy)) = self.next_rows()? else { return Ok(None) };
            let rows = batch.num_rows();
            match (self.compute)(&batch, copy, &self.place) {
                Ok(columns) => {
                    let result = new_batch(columns, rows);
                    self.adjust_batch_rows(&batch, &result);
                    return Ok(Some(result));
                }
                Err(error) if is_too_large(&error) && rows > 1 => {
                    self.max_batch_rows = rows.div_ceil(RETRY_PARTS);
                    self.batch_rows = self.max_batch_rows;
                    self.waiting.push((batch, copy));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The next rows to compute, and which copy of them.
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        if self.waiting.is_empty() {
            let Some(batch) = self.input.next().transpose()? else { return Ok(None) };
            self.waiting.extend((0..self.copies).rev().map(|copy| (batch.clone(), copy)));
        }
        let Some((batch, copy)) = self.waiting.pop() else { return Ok(None) };
        if batch.num_rows() <= self.batch_rows {
            return Ok(Some((batch, copy)));
        }
        let rest = batch.slice(self.batch_rows, batch.num_rows() - self.batch_rows);
        self.waiting.push((rest, copy));
        Ok(Some((batch.slice(0, self.batch_rows), copy)))
    }

    fn adjust_batch_rows(&mut self, input: &RecordBatch, result: &RecordBatch) {
        // The limit creeps back up, so that one wide row does not slow all that follow.
        self.max_batch_rows = self.max_batch_rows.saturating_add(self.max_batch_rows / 16 + 1);
        let added_bytes = decoded_bytes(result).saturating_sub(decoded_bytes(input)).max(1);
        let fitting_rows =
            most_bytes(BATCH_BYTES, result.num_columns()) * input.num_rows() / added_bytes;
        self.batch_rows = fitting_rows.clamp(1, self.max_batch_rows);
    }
}

/// The size of a batch's standard columns. The others are only ever passed on, and add nothing.
fn decoded_bytes(batch: &RecordBatch) -> usize {
    let decoded = batch.columns().iter().filter(|column| is_standard(column.data_type()));
    decoded.map(|column| bytes_in(column, 0..column.len())).sum()
}
