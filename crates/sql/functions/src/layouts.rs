//! The other ways in which a batch may hold a column.
//!
//! Each Spark type has one *standard* layout, which [`physical`](crate::physical) gives and every
//! kernel reads. A reader or a join may hold a column more cheaply:
//!
//! | Layout | Holds | Saves |
//! |---|---|---|
//! | Dictionary | Distinct values, and a key into them for each row | Copying values, and computing a function of one more than once |
//! | Constant | A dictionary of one value | The same, for a partition's value |
//! | String view | Where each string is in a file's page | Copying the strings of rows that a filter drops |
//!
//! Only whole columns have these layouts, never the parts of nested ones. Code that does not know
//! them calls [`to_standard`] first, so a column is decoded when something first needs its values.
//!
//! Invariant: whoever makes such a column has seen to it that it fits its standard layout.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, UInt32Array, new_null_array};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, UInt32Type};
use firesteel_types::Result;

/// A column of keys into an array of values, which have their standard layout.
pub type Dictionary = DictionaryArray<UInt32Type>;

/// Whether kernels can read a column of this layout as it is.
pub fn is_standard(layout: &DataType) -> bool {
    !matches!(layout, DataType::Dictionary(..) | DataType::Utf8View)
}

/// The same values, in their type's standard layout.
pub fn to_standard(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(match as_dictionary(column) {
        Some(dictionary) => take(dictionary.values(), dictionary.keys(), None)?,
        None if *column.data_type() == DataType::Utf8View => cast(column, &DataType::Utf8)?,
        None => column.clone(),
    })
}

/// The column's keys and values, if it is a dictionary or a constant.
pub fn as_dictionary(column: &dyn Array) -> Option<&Dictionary> {
    column.as_dictionary_opt()
}

/// Whether both are the same values in the same memory, as a dictionary that batches share is.
pub fn is_same_array(first: &ArrayRef, second: &ArrayRef) -> bool {
    Arc::ptr_eq(first, second) || first.to_data().ptr_eq(&second.to_data())
}

/// The `values` at `keys`, without copying any. A null key gives null.
pub fn dictionary(keys: UInt32Array, values: ArrayRef) -> Result<ArrayRef> {
    debug_assert!(is_standard(values.data_type()), "a dictionary's values are standard");
    Ok(Arc::new(Dictionary::try_new(keys, values)?))
}

/// A column that has the only row of `value` in each of its `rows` rows.
pub fn constant(value: ArrayRef, rows: usize) -> Result<ArrayRef> {
    dictionary(UInt32Array::from_value(0, rows), value)
}

/// The same column with no null key, so that a function of each value gives every row's result.
pub(crate) fn with_null_as_a_value(dictionary: &Dictionary) -> Result<(UInt32Array, ArrayRef)> {
    let (keys, values) = (dictionary.keys(), dictionary.values());
    if keys.null_count() == 0 {
        return Ok((keys.clone(), values.clone()));
    }
    let null_key = values.len() as u32;
    let keys = UInt32Array::from_iter_values(keys.iter().map(|key| key.unwrap_or(null_key)));
    Ok((keys, concat(&[values, &new_null_array(values.data_type(), 1)])?))
}
