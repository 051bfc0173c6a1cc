//! Compares and hashes values of any type where they lie, without boxing them.
//!
//! Functions that search, sort or deduplicate elements are written once, over [`Key`]s. A key
//! starts with 64 bits that order as its value does. They are the whole of a number or of a short
//! string, so most comparisons are of two integers.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal64Type, Float64Type, Int32Type, Int64Type};
use arrow::row::{RowConverter, SortField};
use firesteel_types::{Result, normal};

use crate::arrays::{byte_parts, list, record};
use crate::{Flat, child};

/// How many of a string's bytes its head holds. The eighth byte is for its length.
const HEAD_BYTES: usize = 7;
const SIGN_BIT: u64 = 1 << 63;

/// Stands for a value that is not null. Only those of one type may be compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key<'a> {
    head: u64,
    /// What follows the bytes in the head.
    tail: &'a [u8],
}

impl<'a> Key<'a> {
    /// The key of a string or a binary value.
    pub(crate) fn of_bytes(bytes: &'a [u8]) -> Self {
        Self { head: head_of(bytes, bytes.len()), tail: bytes.get(HEAD_BYTES..).unwrap_or(&[]) }
    }
}

impl PartialEq for Key<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // Equal heads have tails either both or neither.
        self.head == other.head && (self.tail.is_empty() || self.tail == other.tail)
    }
}

impl Eq for Key<'_> {}

impl Ord for Key<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.head == other.head && !self.tail.is_empty() {
            return self.tail.cmp(other.tail);
        }
        self.head.cmp(&other.head)
    }
}

impl PartialOrd for Key<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Key<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.head);
        if !self.tail.is_empty() {
            state.write(self.tail);
        }
    }
}

/// The head of the value that is the first `length` of `bytes`.
///
/// Its last byte is the length, or 8 for any value with a tail. That puts a value before those
/// that continue it with zeros.
#[inline]
fn head_of(bytes: &[u8], length: usize) -> u64 {
    let word = match bytes.first_chunk() {
        Some(eight) => u64::from_be_bytes(*eight),
        None => padded_word(bytes),
    };
    let own_bits = !(u64::MAX >> (8 * length.min(HEAD_BYTES)));
    word & own_bits | length.min(HEAD_BYTES + 1) as u64
}

/// Fewer than eight bytes, followed by zeros. Only the last values of a column need this.
#[cold]
#[inline(never)]
fn padded_word(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_be_bytes(word)
}

/// The key of each row of a column.
pub(crate) struct Keys {
    heads: Vec<u64>,
    /// The offsets and the bytes of the values, if one of them is too long for its head.
    long_values: Option<(ScalarBuffer<i32>, ScalarBuffer<u8>)>,
    nulls: Option<NullBuffer>,
}

impl Keys {
    /// Values are equal as in Spark: NaN equals itself, and the two zeros are equal.
    pub(crate) fn new(column: &ArrayRef) -> Result<Self> {
        let of_integer = |number: &i64| *number as u64 ^ SIGN_BIT;
        let of_double = |number: &f64| {
            let bits = normal(*number).to_bits();
            if bits & SIGN_BIT == 0 { bits | SIGN_BIT } else { !bits }
        };
        let heads = match column.data_type() {
            DataType::Boolean => column.as_boolean().values().iter().map(u64::from).collect(),
            DataType::Int32 => {
                let ints = column.as_primitive::<Int32Type>().values();
                ints.iter().map(|number| of_integer(&i64::from(*number))).collect()
            }
            DataType::Int64 => {
                column.as_primitive::<Int64Type>().values().iter().map(of_integer).collect()
            }
            DataType::Decimal64(..) => {
                column.as_primitive::<Decimal64Type>().values().iter().map(of_integer).collect()
            }
            DataType::Float64 => {
                column.as_primitive::<Float64Type>().values().iter().map(of_double).collect()
            }
            DataType::Utf8 => return Ok(Self::of_bytes(&column.as_string::<i32>().clone().into())),
            DataType::Binary => return Ok(Self::of_bytes(column.as_binary())),
            _ => return Ok(Self::of_bytes(&ordered_bytes(&with_normal_floats(column)?)?)),
        };
        Ok(Self { heads, long_values: None, nulls: nulls_of(column) })
    }

    fn of_bytes(column: &BinaryArray) -> Self {
        let (offsets, bytes) = byte_parts(column);
        let ends = offsets.iter().zip(&offsets[1..]);
        let head =
            |(start, end): (&i32, &i32)| head_of(&bytes[*start as usize..], (end - start) as usize);
        let has_tails =
            ends.clone().fold(false, |any, (start, end)| any | (end - start > HEAD_BYTES as i32));
        let buffers = || (column.offsets().inner().clone(), column.values().clone().into());
        Self {
            heads: ends.map(head).collect(),
            long_values: has_tails.then(buffers),
            nulls: nulls_of(column),
        }
    }

    /// The key at a position, or `None` for null. That sorts first, as null does.
    #[inline(always)]
    pub(crate) fn get(&self, at: u32) -> Option<Key<'_>> {
        let at = at as usize;
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(at)) {
            return None;
        }
        let tail = match &self.long_values {
            Some((offsets, bytes)) => {
                let end = offsets[at + 1] as usize;
                &bytes[end.min(offsets[at] as usize + HEAD_BYTES)..end]
            }
            None => &[],
        };
        Some(Key { head: self.heads[at], tail })
    }

    /// The key of a row of an argument, which may be constant.
    #[inline(always)]
    pub(crate) fn of_row(&self, row: usize) -> Option<Key<'_>> {
        self.get(row.min(self.heads.len() - 1) as u32)
    }
}

fn nulls_of(column: &dyn Array) -> Option<NullBuffer> {
    column.nulls().filter(|nulls| nulls.null_count() > 0).cloned()
}

/// Arrow's row format for columns of this layout.
pub(crate) fn row_format(layout: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(layout.clone())])?)
}

/// Bytes that sort as the values do, with any null inside a value first.
pub(crate) fn ordered_bytes(column: &ArrayRef) -> Result<BinaryArray> {
    let rows = row_format(column.data_type())?.convert_columns(std::slice::from_ref(column))?;
    let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
    Ok(BinaryArray::try_new(offsets, bytes, column.logical_nulls())?)
}

/// The same values, with one bit pattern for both zeros and one for all NaNs, at every level.
pub(crate) fn with_normal_floats(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(match column.data_type() {
        DataType::Float64 => {
            Arc::new(column.as_primitive::<Float64Type>().unary::<_, Float64Type>(normal))
        }
        DataType::List(_) => {
            let flat = Flat::new(column)?;
            list(flat.offsets, with_normal_floats(&flat.values)?, flat.nulls)
        }
        DataType::Struct(fields) => {
            let children = (0..fields.len()).map(|at| with_normal_floats(&child(column, at)?));
            record(children.collect::<Result<_>>()?, column.nulls().cloned(), column.len())?
        }
        _ => column.clone(),
    })
}

/// Numbers the distinct keys of one row, in the order in which they come.
///
/// Most arrays are so short that searching a list is quicker than hashing.
#[derive(Default)]
pub(crate) struct Distinct<'a> {
    first_keys: Vec<Option<Key<'a>>>,
    later_keys: foldhash::HashMap<Option<Key<'a>>, usize>,
}

impl<'a> Distinct<'a> {
    const MOST_LISTED: usize = 12;

    /// Forgets every key, for the next row.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.first_keys.clear();
        if !self.later_keys.is_empty() {
            // Clearing costs as much as the table is large, so one long row must not keep it so.
            let used = self.later_keys.len();
            self.later_keys.clear();
            self.later_keys.shrink_to(4 * used);
        }
    }

    /// The number of a key that has been added.
    #[inline]
    pub(crate) fn find(&self, key: Option<Key<'a>>) -> Option<usize> {
        let listed = self.first_keys.iter().position(|known| *known == key);
        if listed.is_some() || self.later_keys.is_empty() {
            return listed;
        }
        self.later_keys.get(&key).copied()
    }

    /// Adds a key if it is new. Otherwise it gives the number that the key has.
    #[inline]
    pub(crate) fn add(&mut self, key: Option<Key<'a>>) -> Option<usize> {
        let known = self.find(key);
        if known.is_none() {
            if self.first_keys.len() < Self::MOST_LISTED {
                self.first_keys.push(key);
            } else {
                self.later_keys.insert(key, Self::MOST_LISTED + self.later_keys.len());
            }
        }
        known
    }
}
