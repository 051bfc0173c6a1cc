//! Brings each bucket's rows of a batch together.
//!
//! Fetching one bucket's values after another's would read all of a column for each bucket. So a column of
//! numbers is read once, and each value is written to its place.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::ArrowNativeType;
use firesteel_tables::batches::with_schema;
use firesteel_types::Result;

use crate::operators::columns::{fixed_column, fixed_values};

/// A batch whose rows are read in the order of their buckets. Within a bucket they keep their order.
pub(super) struct Dealt<'a> {
    batch: &'a RecordBatch,
    /// Where each bucket starts in that order, and where the last one ends.
    starts: Vec<usize>,
    /// The batch's row for each place in that order.
    rows: UInt32Array,
    /// Each column in that order, if it is of numbers.
    reordered: Vec<Option<ArrayRef>>,
}

impl<'a> Dealt<'a> {
    /// `assigned` has each row's bucket.
    pub(super) fn new(batch: &'a RecordBatch, assigned: &[u32], buckets: usize) -> Result<Self> {
        let mut starts = vec![0; buckets + 1];
        for bucket in assigned {
            starts[*bucket as usize + 1] += 1;
        }
        for bucket in 0..buckets {
            starts[bucket + 1] += starts[bucket];
        }
        let mut next_places = starts.clone();
        let place_in = |bucket: &u32| {
            let next = &mut next_places[*bucket as usize];
            *next += 1;
            *next as u32 - 1
        };
        let places: Vec<u32> = assigned.iter().map(place_in).collect();
        let rows = scatter(0..places.len() as u32, &places);

        let reorder = |column: &ArrayRef| match column.data_type().primitive_width() {
            Some(4) => reordered::<u32>(column, &places, &rows).map(Some),
            Some(8) => reordered::<u64>(column, &places, &rows).map(Some),
            _ => Ok(None),
        };
        let reordered = batch.columns().iter().map(reorder).collect::<Result<_>>()?;
        Ok(Self { batch, starts, rows: rows.into(), reordered })
    }

    /// The places that a bucket's rows have.
    pub(super) fn places_of(&self, bucket: usize) -> Range<usize> {
        self.starts[bucket]..self.starts[bucket + 1]
    }

    /// The rows at these places.
    pub(super) fn rows_at(&self, places: Range<usize>) -> Result<RecordBatch> {
        let rows = self.rows.slice(places.start, places.len());
        let mut columns = Vec::new();
        for (column, reordered) in self.batch.columns().iter().zip(&self.reordered) {
            columns.push(match reordered {
                Some(reordered) => reordered.slice(places.start, places.len()),
                None => take(column, &rows, None)?,
            });
        }
        with_schema(self.batch.schema(), columns, places.len())
    }
}

fn reordered<T: ArrowNativeType>(
    column: &ArrayRef,
    places: &[u32],
    rows: &[u32],
) -> Result<ArrayRef> {
    let values = scatter(fixed_values::<T>(column).iter().copied(), places);
    let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| {
        let is_valid = |place: usize| nulls.is_valid(rows[place] as usize);
        NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), is_valid))
    });
    fixed_column(column.data_type(), values, nulls)
}

/// Puts each value at its place.
fn scatter<T: Copy + Default>(values: impl Iterator<Item = T>, places: &[u32]) -> Vec<T> {
    let mut placed = vec![T::default(); places.len()];
    for (value, place) in values.zip(places) {
        placed[*place as usize] = value;
    }
    placed
}
