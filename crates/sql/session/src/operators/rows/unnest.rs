//! Repeats each row for each struct in its list, as `explode` does.

use std::iter;

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use firesteel_functions::{Flat, child};
use firesteel_types::Result;

use super::taken;
use crate::operators::batches::widths::{rows_of_width, widest_row};
use crate::operators::batches::{Batches, flattened, new_batch};

/// One batch of input, and how far its lists have been read.
struct Unnesting {
    /// The columns that are repeated beside the elements.
    repeated: RecordBatch,
    lists: Flat,
    /// Whether a null or empty list gives a row of nulls.
    keeps_empty: bool,
    most_rows: usize,
    next_row: usize,
    next_element: usize,
}

pub(crate) fn unnest(input: Batches, list: usize, kept: Vec<usize>, keeps_empty: bool) -> Batches {
    flattened(input.map(move |batch| {
        let batch = batch?;
        let repeated = batch.project(&kept)?;
        let mut unnesting = Unnesting {
            most_rows: rows_of_width(widest_row(&repeated)),
            repeated,
            lists: Flat::new(batch.column(list))?,
            keeps_empty,
            next_row: 0,
            next_element: 0,
        };
        Ok(Box::new(iter::from_fn(move || unnesting.next_batch().transpose())) as Batches)
    }))
}

impl Unnesting {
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
        let mut columns = taken(&self.repeated, &rows)?;
        for field in 0..structs.as_struct().num_columns() {
            columns.push(child(&structs, field)?);
        }
        Ok(Some(new_batch(columns, rows.len())))
    }

    /// The input row and the element behind each of the next output rows.
    fn next_indices(&mut self) -> (UInt32Array, UInt32Array) {
        let mut rows = Vec::new();
        let mut elements = Vec::new();
        while self.next_row < self.repeated.num_rows() && rows.len() < self.most_rows {
            let start = self.lists.offsets[self.next_row] as usize;
            let end = self.lists.offsets[self.next_row + 1] as usize;
            if start == end && self.keeps_empty {
                elements.push(None);
            }
            let stop = end.min(self.next_element + self.most_rows - rows.len());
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
