//! Makes a column of text from bytes, with Arrow's own checks done by vector instructions.
//!
//! Arrow checks with the standard library, which takes ten times as long for text that is not ASCII.

#![allow(unsafe_code)]

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use firesteel_types::Result;

/// The same values as text. It fails unless each is UTF-8.
pub fn checked_text(column: BinaryArray) -> Result<ArrayRef> {
    let is_valid = simdutf8::basic::from_utf8(column.value_data()).is_ok_and(|all| {
        let starts_a_character = |offset: &i32| all.is_char_boundary(*offset as usize);
        all.is_ascii() || column.value_offsets().iter().all(starts_a_character)
    });
    if !is_valid {
        // Arrow's error says where.
        return Ok(Arc::new(StringArray::try_from_binary(column)?));
    }
    let (offsets, bytes, nulls) = column.into_parts();
    // SAFETY: the parts come from a valid array, the bytes are UTF-8, and no offset divides a character.
    Ok(Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) }))
}
