//! Repeats each row for each struct in its list, as `explode` does.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{take, take_arrays};
use firesteel_functions::{Flat, child};
use firesteel_tables::batches::{Batches, flattened, new_batch};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::widths::{rows_of_width, widest_row};
use super::{OperatorContext, Output, PhysicalOperator};

/// Gives the columns that are repeated, and then the struct's fields.
#[derive(Serialize, Deserialize)]
pub(crate) struct Unnest {
    /// Where the input has the list.
    pub(crate) list: usize,
    /// Where it has the columns that are repeated beside the elements.
    pub(crate) repeated: Vec<usize>,
    /// Whether a null or empty list gives a row of nulls.
    pub(crate) keeps_empty: bool,
}

impl PhysicalOperator for Unnest {
    fn name(&self) -> &'static str {
        "Generate"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let unnested = context.input(0)?.map(move |batch| {
            let batch = batch?;
            let repeated = batch.project(&self.repeated)?;
            let batch_rows = rows_of_width(widest_row(&repeated));
            let lists = Flat::new(batch.column(self.list))?;
            let sources = Sources::new(&lists, self.keeps_empty);
            let starts = (0..sources.rows.len()).step_by(batch_rows);
            let batches = starts.map(move |start| {
                let count = batch_rows.min(sources.rows.len() - start);
                sources.batch(&repeated, &lists.values, start, count)
            });
            Ok(Box::new(batches) as Batches)
        });
        Ok(Output::Batches(flattened(unnested)))
    }
}

impl Display for Unnest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Generate outer={}", self.keeps_empty)
    }
}

/// Where each output row of one input batch comes from.
struct Sources {
    /// Its input row.
    rows: UInt32Array,
    /// Its struct, or null for an empty list. If this is `None`, the structs are simply in order.
    elements: Option<UInt32Array>,
}

impl Sources {
    fn new(lists: &Flat, keeps_empty: bool) -> Self {
        if !keeps_empty || lists.offsets.lengths().all(|length| length > 0) {
            return Self { rows: lists.owners(), elements: None };
        }
        let mut rows = Vec::new();
        let mut elements = UInt32Array::builder(lists.values.len());
        for (ends, row) in lists.offsets.windows(2).zip(0_u32..) {
            if ends[0] == ends[1] {
                rows.push(row);
                elements.append_null();
            }
            for element in ends[0]..ends[1] {
                rows.push(row);
                elements.append_value(element as u32);
            }
        }
        Self { rows: rows.into(), elements: Some(elements.finish()) }
    }

    /// Makes `count` output rows, from the one numbered `start`.
    fn batch(
        &self,
        repeated: &RecordBatch,
        structs: &ArrayRef,
        start: usize,
        count: usize,
    ) -> Result<RecordBatch> {
        let structs = match &self.elements {
            None => structs.slice(start, count),
            Some(_) if structs.is_empty() => new_null_array(structs.data_type(), count),
            Some(elements) => take(structs, &elements.slice(start, count), None)?,
        };
        let mut columns = take_arrays(repeated.columns(), &self.rows.slice(start, count), None)?;
        for field in 0..structs.as_struct().num_columns() {
            columns.push(child(&structs, field)?);
        }
        Ok(new_batch(columns, count))
    }
}
