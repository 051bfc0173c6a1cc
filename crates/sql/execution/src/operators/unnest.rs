//! Repeats each row for each struct in its list, as `explode` does.

use std::fmt::{self, Display};
use std::iter;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array, new_null_array};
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
            let mut cursor = Cursor {
                batch_rows: rows_of_width(widest_row(&repeated)),
                repeated,
                lists: Flat::new(batch.column(self.list))?,
                keeps_empty: self.keeps_empty,
                next_row: 0,
                next_element: 0,
            };
            Ok(Box::new(iter::from_fn(move || cursor.next_batch().transpose())) as Batches)
        });
        Ok(Output::Batches(flattened(unnested)))
    }
}

impl Display for Unnest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Generate outer={}", self.keeps_empty)
    }
}

/// One batch of input, and how far its lists have been read.
struct Cursor {
    repeated: RecordBatch,
    lists: Flat,
    keeps_empty: bool,
    batch_rows: usize,
    next_row: usize,
    next_element: usize,
}

impl Cursor {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (rows, elements) = self.next_indices();
        if rows.is_empty() {
            return Ok(None);
        }
        let structs = if self.lists.values.is_empty() {
            new_null_array(self.lists.values.data_type(), rows.len())
        } else {
            take(&self.lists.values, &elements, None)?
        };
        let mut columns = take_arrays(self.repeated.columns(), &rows, None)?;
        for field in 0..structs.as_struct().num_columns() {
            columns.push(child(&structs, field)?);
        }
        Ok(Some(new_batch(columns, rows.len())))
    }

    /// The input row and the element behind each of the next output rows.
    fn next_indices(&mut self) -> (UInt32Array, UInt32Array) {
        let mut rows = Vec::new();
        let mut elements = Vec::new();
        while self.next_row < self.repeated.num_rows() && rows.len() < self.batch_rows {
            let start = self.lists.offsets[self.next_row] as usize;
            let end = self.lists.offsets[self.next_row + 1] as usize;
            if start == end && self.keeps_empty {
                elements.push(None);
            }
            let stop = end.min(self.next_element + self.batch_rows - rows.len());
            elements.extend((self.next_element as u32..stop as u32).map(Some));
            rows.resize(elements.len(), self.next_row as u32);
            self.next_element = stop;
            if stop == end {
                self.next_row += 1;
            }
        }
        (rows.into(), elements.into())
    }
}
