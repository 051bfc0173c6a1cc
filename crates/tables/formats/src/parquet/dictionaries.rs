//! Decides from a file's first rows which of its leaves are worth a dictionary.
//!
//! The `parquet` crate gives a dictionary up only once it has grown to a megabyte, and tries again in
//! each row group. For values that hardly repeat, that takes longer than writing them does.

use std::slice;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use firesteel_tables::batches::BATCH_ROWS;
use firesteel_types::Result;
use foldhash::HashSet;

/// Fewer values than this say too little.
const LEAST_SAMPLE: usize = BATCH_ROWS / 2;
/// Values that are drawn at random from more than about this many would overflow a dictionary.
const MAX_DISTINCT_VALUES: usize = 1 << 17;

/// For each leaf of `columns`, in the file's order, whether its values are nearly all different.
pub(super) fn leaves_without_repeats(columns: &[ArrayRef]) -> Result<Vec<bool>> {
    let mut verdicts = Vec::new();
    let mut unvisited: Vec<ArrayRef> = columns.iter().rev().cloned().collect();
    while let Some(array) = unvisited.pop() {
        match array.data_type() {
            DataType::Struct(_) => {
                unvisited.extend(array.as_struct().columns().iter().rev().cloned());
            }
            DataType::List(_) => unvisited.push(array.as_list::<i32>().values().clone()),
            DataType::Map(..) => {
                unvisited.extend([array.as_map().values().clone(), array.as_map().keys().clone()]);
            }
            _ => verdicts.push(lacks_repeats(&array.slice(0, array.len().min(BATCH_ROWS)))?),
        }
    }
    Ok(verdicts)
}

fn lacks_repeats(sample: &ArrayRef) -> Result<bool> {
    let values = sample.len() - sample.logical_null_count();
    if values < LEAST_SAMPLE {
        return Ok(false);
    }
    let converter = RowConverter::new(vec![SortField::new(sample.data_type().clone())])?;
    let rows = converter.convert_columns(slice::from_ref(sample))?;
    let present = (0..sample.len()).filter(|row| sample.is_valid(*row));
    let distinct: HashSet<&[u8]> = present.map(|row| rows.row(row).data()).collect();
    // Among n draws from d values, about n² / 2d repeat an earlier one.
    Ok(values - distinct.len() < values * values / (2 * MAX_DISTINCT_VALUES))
}
