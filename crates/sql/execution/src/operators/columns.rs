//! Views of whole columns that several operators need, whatever the columns' types.

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BinaryArray, RecordBatch, make_array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::concat;
use arrow::datatypes::{ArrowNativeType, DataType};
use firesteel_types::Result;

/// The stored values of a fixed-width column, as any native type of that width. A null's value
/// means nothing.
pub(super) fn fixed_values<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The column of this fixed-width layout that stores `values`.
pub(super) fn fixed_column<T: ArrowNativeType>(
    layout: &DataType,
    values: Vec<T>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let builder = ArrayData::builder(layout.clone()).len(values.len()).nulls(nulls);
    Ok(make_array(builder.add_buffer(values.into()).build()?))
}

/// The bytes of a text or binary column, without a copy.
pub(super) fn as_bytes(column: &dyn Array) -> BinaryArray {
    match column.as_string_opt::<i32>() {
        Some(texts) => texts.clone().into(),
        None => column.as_binary().clone(),
    }
}

/// Joins batches, of which there is at least one, into one array for each column.
///
/// It lets go of each column's pieces as soon as they are copied, so few rows are held twice.
pub(super) fn concatenate(batches: Vec<RecordBatch>) -> Result<Vec<ArrayRef>> {
    let mut pieces_by_column = vec![Vec::new(); batches[0].num_columns()];
    for batch in batches {
        for (pieces, piece) in pieces_by_column.iter_mut().zip(batch.columns()) {
            pieces.push(piece.clone());
        }
    }
    let joined = |pieces: Vec<ArrayRef>| Ok(concat(&borrowed(&pieces))?);
    pieces_by_column.into_iter().map(joined).collect()
}

/// Arrays in the form that Arrow's kernels take several in.
pub(super) fn borrowed(arrays: &[ArrayRef]) -> Vec<&dyn Array> {
    arrays.iter().map(|array| &**array).collect()
}

/// The memory that a batch keeps alive. Columns that were decoded together share one allocation,
/// which counts once.
pub(super) fn allocated_bytes(batch: &RecordBatch) -> usize {
    let mut allocations = foldhash::HashMap::default();
    let mut unvisited: Vec<ArrayData> = batch.columns().iter().map(Array::to_data).collect();
    while let Some(data) = unvisited.pop() {
        for buffer in data.buffers().iter().chain(data.nulls().map(NullBuffer::buffer)) {
            allocations.insert(buffer.data_ptr(), buffer.capacity());
        }
        unvisited.extend_from_slice(data.child_data());
    }
    allocations.values().sum()
}
