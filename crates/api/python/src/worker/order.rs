//! Python's order of keys, with a short cut for the common kinds.

use pyo3::prelude::*;
use pyo3::types::PyStringData;

use crate::object::{Obj, float, small_int, text};

/// A key, with a number that orders keys of the same kind wherever two such numbers differ.
pub(super) struct SortKey {
    pub(super) kind: Kind,
    pub(super) prefix: u64,
    pub(super) key: Obj,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Int,
    Float,
    Text,
    Other,
}

impl SortKey {
    /// The key of a pair's first item, through `function` if there is one.
    #[inline]
    pub(super) fn new(key: Obj, function: Option<&Obj>) -> PyResult<Self> {
        let key = match function {
            Some(function) => function.call1((key,))?,
            None => key,
        };
        let (kind, prefix) = if let Some(text) = text(&key) {
            (Kind::Text, text_prefix(text))
        } else if let Some(int) = small_int(&key) {
            (Kind::Int, int as u64 ^ 1 << 63)
        } else if let Some(float) = float(&key).filter(|float| !float.is_nan()) {
            // Adding zero makes the two zeros one.
            let bits = (float + 0.0).to_bits();
            (Kind::Float, if float < 0.0 { !bits } else { bits | 1 << 63 })
        } else {
            (Kind::Other, 0)
        };
        Ok(Self { kind, prefix, key })
    }

    #[inline]
    pub(super) fn is_before(&self, other: &Self) -> PyResult<bool> {
        if self.kind == other.kind && self.prefix != other.prefix {
            return Ok(self.prefix < other.prefix);
        }
        self.key.lt(&other.key)
    }
}

/// A byte for each of the first eight characters. From one that needs more, all bytes are 255.
#[inline]
fn text_prefix(text: PyStringData<'_>) -> u64 {
    fn narrow<C: Copy + Into<u32>>(characters: &[C]) -> u64 {
        let mut bytes = [0; 8];
        for (at, character) in characters.iter().take(8).enumerate() {
            match u8::try_from((*character).into()) {
                Ok(byte) if byte < u8::MAX => bytes[at] = byte,
                _ => return u64::from_be_bytes(bytes) | u64::MAX >> (8 * at),
            }
        }
        u64::from_be_bytes(bytes)
    }
    match text {
        PyStringData::Ucs1(characters) => narrow(characters),
        PyStringData::Ucs2(characters) => narrow(characters),
        PyStringData::Ucs4(characters) => narrow(characters),
    }
}

/// How many of `sorted` are `is_before`, by bisection.
#[inline]
pub(super) fn count_before<T>(
    sorted: &[T],
    is_before: impl Fn(&T) -> PyResult<bool>,
) -> PyResult<usize> {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(&sorted[middle])? { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low)
}
