//! Text is the commonest key, and comparing it means following two pointers. So sorts first compare
//! eight of its bytes, as a number.

use std::any::Any;

/// The bytes of a value that is a `String`.
#[inline]
pub(crate) fn text<T: Any>(value: &T) -> Option<&[u8]> {
    (value as &dyn Any).downcast_ref::<String>().map(String::as_bytes)
}

/// Of two texts, the one with the lesser prefix is the lesser. Equal prefixes say nothing.
#[inline]
pub(crate) fn prefix(text: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
    u64::from_be_bytes(text.first_chunk().copied().unwrap_or_else(padded))
}
