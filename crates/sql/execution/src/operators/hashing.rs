//! Hashes rows by their keys, a column at a time.
//!
//! A hash depends only on the values and the seed, so every executor sends a key to the same place.
//! Each use has its own seed. Otherwise the keys that one step has brought together would crowd
//! into a few slots of the next step's table.

use std::hash::{BuildHasher, Hasher};
use std::slice;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use firesteel_types::Result;
use foldhash::fast::FixedState;

use super::columns::{as_bytes, fixed_values};

/// What a hash is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Choosing a shuffle's bucket.
    Shuffle,
    /// Choosing a slot in a hash table.
    Table,
    /// Choosing a spill partition, for rows that have been spilled this many times before.
    Spill(u32),
}

/// An odd number whose bits have no pattern: 2^64 divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// What stands for a null. A value that shares it only shares a hash.
const NULL_WORD: u64 = 0x6a09_e667_f3bc_c908;

/// The hash of each of `rows` rows. The columns have their standard layouts.
pub(super) fn hash_rows(columns: &[ArrayRef], rows: usize, purpose: Purpose) -> Result<Vec<u64>> {
    let seed = match purpose {
        Purpose::Shuffle => 1,
        Purpose::Table => 2,
        Purpose::Spill(depth) => 3 + u64::from(depth),
    };
    let mut hashes = vec![mix(seed); rows];
    for column in columns {
        add_column(&mut hashes, column)?;
    }
    Ok(hashes)
}

/// Which of `parts` equal parts a hash is in. Scaling is quicker than taking a remainder.
pub(super) fn part_of(hash: u64, parts: usize) -> u32 {
    (((hash >> 32) * parts as u64) >> 32) as u32
}

fn add_column(hashes: &mut [u64], column: &ArrayRef) -> Result<()> {
    let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
    match column.data_type() {
        DataType::Boolean => {
            add_words(hashes, nulls, column.as_boolean().values().iter().map(u64::from));
        }
        DataType::Int32 => {
            let values = fixed_values::<u32>(column);
            add_words(hashes, nulls, values.iter().map(|value| u64::from(*value)));
        }
        DataType::Int64 | DataType::Float64 | DataType::Decimal64(..) => {
            add_words(hashes, nulls, fixed_values::<u64>(column).iter().copied());
        }
        DataType::Decimal128(..) => {
            let halves_mixed = |value: &i128| mix((value >> 64) as u64) ^ *value as u64;
            add_words(hashes, nulls, fixed_values::<i128>(column).iter().map(halves_mixed));
        }
        DataType::Utf8 | DataType::Binary => {
            let values = as_bytes(column);
            add_words(hashes, nulls, (0..values.len()).map(|row| hash_bytes(values.value(row))));
        }
        nested => {
            let converter = RowConverter::new(vec![SortField::new(nested.clone())])?;
            let rows = converter.convert_columns(slice::from_ref(column))?;
            add_words(hashes, None, rows.iter().map(|row| hash_bytes(row.data())));
        }
    }
    Ok(())
}

fn add_words(hashes: &mut [u64], nulls: Option<&NullBuffer>, words: impl Iterator<Item = u64>) {
    let add = |hash: &mut u64, word: u64| *hash = mix(mix(*hash ^ word));
    let pairs = hashes.iter_mut().zip(words);
    match nulls {
        None => pairs.for_each(|(hash, word)| add(hash, word)),
        Some(nulls) => {
            for ((hash, word), is_valid) in pairs.zip(nulls) {
                add(hash, if is_valid { word } else { NULL_WORD });
            }
        }
    }
}

#[inline]
fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

/// Folds the two halves of a product together, so that each bit affects all the others.
#[inline]
fn mix(word: u64) -> u64 {
    let product = u128::from(word) * u128::from(MULTIPLIER);
    (product >> 64) as u64 ^ product as u64
}
