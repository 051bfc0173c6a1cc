//! How many bytes rows take, and how many an expression may make.
//!
//! Arrow's offsets have 32 bits, so a column of one batch holds at most 2 GiB. Copying one wide
//! value to every row passes that easily. Whatever copies values therefore measures first, and
//! raises [`too_large`] before it allocates. Its caller then tries again with half the rows.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::DataType;
use firesteel_types::{Error, Result, Value, runtime};

use crate::layouts::as_dictionary;

/// The most that an expression makes for several rows at once.
const MOST_BATCH_BYTES: usize = 128 << 20;
/// The most that offsets can address, which only a single row may use.
const MOST_COLUMN_BYTES: usize = i32::MAX as usize;
/// The longest text, binary value or array that a function such as `repeat` makes on request.
const MOST_VALUE_BYTES: usize = 512 << 20;
const MOST_ELEMENTS: usize = 50_000_000;

const SIZE_LIMIT_CLASS: &str = "COLLECTION_SIZE_LIMIT_EXCEEDED";

/// The error for a value that Arrow's offsets cannot address.
#[cold]
pub fn too_large() -> Error {
    runtime!(
        SIZE_LIMIT_CLASS,
        "One value would pass 2 GiB or 2 billion elements. Spread its data over several rows."
    )
}

/// Whether fewer rows at a time might succeed.
pub fn is_too_large(error: &Error) -> bool {
    error.class() == SIZE_LIMIT_CLASS
}

/// The most bytes that a column of this many rows may be given.
pub(crate) fn most_bytes_for(rows: usize) -> usize {
    if rows > 1 { MOST_BATCH_BYTES } else { MOST_COLUMN_BYTES }
}

pub(crate) fn check_column(bytes: usize, rows: usize) -> Result<()> {
    if bytes > most_bytes_for(rows) { Err(too_large()) } else { Ok(()) }
}

/// Refuses a value of this many bytes before `function` makes it.
#[inline]
pub(crate) fn check_bytes(function: &str, bytes: usize) -> Result<()> {
    if bytes <= MOST_VALUE_BYTES {
        return Ok(());
    }
    Err(runtime!(
        SIZE_LIMIT_CLASS,
        "`{function}` would make a value of {bytes} bytes, and the limit is 512 MiB. Check its arguments, or spread the data over several rows."
    ))
}

/// Refuses an array of this many elements before `function` makes it. A negative count is zero.
#[inline]
pub(crate) fn checked_elements(function: &str, count: i64) -> Result<usize> {
    let count = usize::try_from(count).unwrap_or(0);
    if count <= MOST_ELEMENTS {
        return Ok(count);
    }
    Err(runtime!(
        SIZE_LIMIT_CLASS,
        "`{function}` would make an array of {count} elements, and the limit is 50 million. Check its arguments, or make rows with `range` instead."
    ))
}

/// The memory that a value takes while it is outside an array.
pub(crate) fn boxed_bytes(value: &Value) -> usize {
    let contents = match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        other => other.items().iter().map(boxed_bytes).sum(),
    };
    size_of::<Value>() + contents
}

/// Whether its rows can differ in size.
pub fn is_variable(layout: &DataType) -> bool {
    match layout {
        DataType::Utf8 | DataType::Utf8View | DataType::Binary | DataType::List(_) => true,
        DataType::Dictionary(_, values) => is_variable(values),
        DataType::Struct(fields) => fields.iter().any(|field| is_variable(field.data_type())),
        _ => false,
    }
}

/// The bytes that some of a column's rows take in its standard layout. If the column has that
/// layout, this takes constant time.
pub fn bytes_in(column: &dyn Array, rows: Range<usize>) -> usize {
    let contents = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let offset_bytes = rows.len() * size_of::<i32>();
    match column.data_type() {
        DataType::Utf8 => offset_bytes + contents(column.as_string::<i32>().value_offsets()).len(),
        DataType::Binary => {
            offset_bytes + contents(column.as_binary::<i32>().value_offsets()).len()
        }
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            offset_bytes + bytes_in(lists.values(), contents(lists.value_offsets()))
        }
        DataType::Struct(_) => {
            column.as_struct().columns().iter().map(|child| bytes_in(child, rows.clone())).sum()
        }
        DataType::Utf8View => {
            let lengths =
                column.as_string_view().views()[rows].iter().map(|view| *view as u32 as usize);
            offset_bytes + lengths.sum::<usize>()
        }
        DataType::Dictionary(_, layout) => {
            let dictionary = as_dictionary(column).expect("every dictionary has one type of key");
            if !is_variable(layout) {
                return rows.len()
                    * bytes_in(dictionary.values(), 0..dictionary.values().len().min(1));
            }
            let keys = dictionary.keys().slice(rows.start, rows.len());
            let keys = keys.iter().flatten().map(|key| key as usize);
            match dictionary.values().as_string_opt::<i32>() {
                Some(texts) => {
                    offset_bytes + keys.map(|key| texts.value_length(key) as usize).sum::<usize>()
                }
                None => keys.map(|key| bytes_in(dictionary.values(), key..key + 1)).sum(),
            }
        }
        fixed => rows.len() * fixed.primitive_width().unwrap_or(1),
    }
}

/// None of a column's values takes more bytes than this.
pub fn widest_value(column: &dyn Array) -> usize {
    let longest = |offsets: &[i32]| {
        let lengths = offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start);
        size_of::<i32>() + lengths.fold(0, i32::max) as usize
    };
    if let Some(dictionary) = as_dictionary(column) {
        let values = dictionary.values();
        // A value that no row has only makes this cautious, so it goes through whichever are fewer.
        let Some(texts) = values.as_string_opt::<i32>().filter(|_| values.len() > column.len())
        else {
            return widest_value(values);
        };
        let length =
            |key: &u32| texts.value_offsets().get(*key as usize..=*key as usize + 1).map(longest);
        return dictionary.keys().values().iter().filter_map(length).max().unwrap_or(0);
    }
    match column.data_type() {
        DataType::Utf8 => longest(column.as_string::<i32>().value_offsets()),
        DataType::Utf8View => {
            size_of::<i32>() + column.as_string_view().lengths().max().unwrap_or(0) as usize
        }
        DataType::Binary => longest(column.as_binary::<i32>().value_offsets()),
        DataType::Struct(_) => {
            column.as_struct().columns().iter().map(|child| widest_value(child)).sum()
        }
        layout if is_variable(layout) => {
            (0..column.len()).map(|row| bytes_in(column, row..row + 1)).max().unwrap_or(0)
        }
        _ => bytes_in(column, 0..column.len().min(1)),
    }
}

/// Copies the values at `indices`, which may repeat, to make a column of `rows` rows.
pub(crate) fn take(column: &ArrayRef, indices: &UInt32Array, rows: usize) -> Result<ArrayRef> {
    if widest_value(column).saturating_mul(indices.len()) > most_bytes_for(rows) {
        let sizes =
            indices.iter().flatten().map(|at| bytes_in(column, at as usize..at as usize + 1));
        check_column(sizes.sum(), rows)?;
    }
    Ok(arrow::compute::take(column, indices, None)?)
}

/// Joins pieces to make a column of `rows` rows, or the elements of its lists.
pub(crate) fn concat(pieces: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    check_column(pieces.iter().map(|piece| bytes_in(piece, 0..piece.len())).sum(), rows)?;
    Ok(arrow::compute::concat(&Vec::from_iter(pieces.iter().map(|piece| &**piece)))?)
}

/// Checks that `columns` can be merged into one, when each constant is copied to all `rows`.
pub(crate) fn check_merged(columns: &[ArrayRef], rows: usize) -> Result<()> {
    let bytes = |column: &ArrayRef| {
        let copies = if column.len() == 1 { rows } else { 1 };
        bytes_in(column, 0..column.len()) * copies
    };
    check_column(columns.iter().map(bytes).sum(), rows)
}
