//! The physical operators: what each node of a query does inside a task.
//!
//! An operator is a struct that describes itself for `EXPLAIN`, travels to executors by serde, and
//! turns one partition of each input into one partition of output. Operators pull Arrow batches
//! from their inputs, so a stage's operators run as one pipeline on the task's thread.

pub(crate) mod aggregate;
pub(crate) mod cache;
mod columns;
pub(crate) mod exchange;
pub(crate) mod filter;
mod hashing;
pub(crate) mod interchange;
pub(crate) mod join;
pub(crate) mod limit;
mod memory;
pub(crate) mod observe;
pub(crate) mod pages;
pub(crate) mod parse;
pub(crate) mod project;
pub(crate) mod sample;
mod shipping;
pub(crate) mod sinks;
pub(crate) mod sort;
pub(crate) mod sources;
mod spill;
pub(crate) mod union;
pub(crate) mod unnest;
mod widths;
pub(crate) mod window;

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use firesteel_engine::{Meter, Scope};
use firesteel_functions::Attribute;
use firesteel_store::OutputWriter;
use firesteel_tables::batches::{Batches, Frames, standardized};
use firesteel_types::{OrFail, Result};

pub use self::shipping::to_engine_error;
pub(crate) use self::shipping::{Ship, Wiring};

/// One step of a query. Its `Display` is its line in `EXPLAIN` and in the UI.
///
/// An executor decodes an operator once for each stage, and all that stage's tasks share it.
pub(crate) trait PhysicalOperator: Ship + Display + Send + Sync {
    /// The word for it in pictures of the lineage, and in the engine's errors.
    fn name(&self) -> &'static str;

    /// Starts on the partition that `context` names.
    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output>;
}

/// What an operator gives for one partition.
pub(crate) enum Output {
    /// Rows for the next operator.
    Batches(Batches),
    /// Encoded rows, which come from a shuffle or go to Python.
    Frames(Frames),
    /// The map side of a shuffle, which ends its stage.
    Shuffle(OutputWriter),
    /// The bytes that the task sends to the driver.
    Result(Bytes),
}

/// An operator's place in a task.
#[derive(Clone)]
pub(crate) struct OperatorContext {
    scope: Scope,
    /// Where its rows and time are counted. Operators that no plan shows have none.
    meter: Option<Meter>,
}

impl OperatorContext {
    /// The partition that the operator is computing.
    fn partition(&self) -> usize {
        self.scope.partition()
    }

    /// The rows of an input, of which this partition reads exactly one partition. Their columns have
    /// the standard layouts.
    fn input(&self, input: usize) -> Result<Batches> {
        self.input_in_any_layout(input).map(standardized)
    }

    /// The same, for an operator that can pass dictionaries and views on without decoding them.
    fn input_in_any_layout(&self, input: usize) -> Result<Batches> {
        let partition = self.scope.parents(input).next().expect("the input has a partition here");
        self.open(input, partition)
    }

    /// One partition of an input, which gives either [`Batches`] or [`Frames`].
    fn open<T: Any>(&self, input: usize, partition: usize) -> Result<T> {
        let records = self.scope.open(input, partition).or_fail()?;
        Ok(*records.downcast().expect("the planner connects operators that fit"))
    }

    /// Counts rows for an operator that consumes them, and so has no output to be counted.
    fn count_rows(&self, input: Batches) -> Batches {
        let Some(meter) = self.meter.clone() else { return input };
        Box::new(input.inspect(move |batch| {
            if let Ok(batch) = batch {
                meter.add_rows(batch.num_rows());
            }
        }))
    }
}

/// Where `columns` has each of `wanted`.
pub(crate) fn positions_of<'a>(
    wanted: impl IntoIterator<Item = &'a Attribute>,
    columns: &[Attribute],
) -> Vec<usize> {
    let positions: foldhash::HashMap<&Attribute, usize> = columns.iter().zip(0..).collect();
    let position = |column: &Attribute| match positions.get(column) {
        Some(position) => *position,
        None => panic!("the plan has lost its column {column}"),
    };
    wanted.into_iter().map(position).collect()
}

/// The columns of `batch` at `positions`.
fn columns_at(batch: &RecordBatch, positions: &[usize]) -> Vec<ArrayRef> {
    positions.iter().map(|position| batch.column(*position).clone()).collect()
}
