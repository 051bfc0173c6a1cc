//! The values of an `IN` list, or the keys that one side of a join has.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use firesteel_types::{Result, Type, Value};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::calendar::Zone;
use crate::keys::{Key, Keys};
use crate::value_at;

/// A bitmap of any range up to this size is quicker than anything else.
const ALWAYS_MAPPED: u64 = 1 << 23;
const MOST_BITS: u64 = 1 << 27;
const BITS_PER_KEY: u64 = 16;
const MOST_LISTED: usize = 4096;
/// A bitmap of a range up to this size is worth making for a single batch.
const MAPPED_FOR_A_BATCH: u64 = 1 << 16;
/// Comparing with up to this many strings is quicker than hashing.
const MOST_COMPARED: usize = 4;

/// A set of values of one type, against which whole columns are tested.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeySet {
    members: Members,
    /// The least and greatest members, unless it is empty.
    pub bounds: Option<(Value, Value)>,
    /// About how many members it has.
    pub count: usize,
    /// True if it only saves a join some work, so that it may pass other keys or be left out.
    pub is_optional: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Members {
    Sorted(Vec<Value>),
    /// A bit for each integer from this one on.
    Mapped(i64, Vec<u64>),
    /// A Bloom filter of integers, with each one's bits in one word.
    Hashed(Vec<u64>),
}

#[inline]
fn bloom_bits(key: i64, words: usize) -> (usize, u64) {
    let product = u128::from(key as u64 ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    let hash = (product >> 64) as u64 ^ product as u64;
    (
        (hash >> 24) as usize & (words - 1),
        1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63),
    )
}

fn bitmap(keys: &[i64], low: i64, high: i64) -> Vec<u64> {
    let mut words = vec![0; (high.abs_diff(low) / 64 + 1) as usize];
    keys.iter()
        .map(|key| key.abs_diff(low))
        .for_each(|bit| words[(bit / 64) as usize] |= 1 << (bit % 64));
    words
}

/// False only if a bitmap that starts at `first` has no key from `low` to `high`. It goes by whole
/// words.
fn has_bit_between(first: i64, words: &[u64], low: i64, high: i64) -> bool {
    let word_of = |key: i64| (key.max(first).abs_diff(first) / 64).min(words.len() as u64) as usize;
    let end = words.len().min(word_of(high) + 1);
    high >= first && words.get(word_of(low)..end).is_some_and(|part| part.iter().any(|it| *it != 0))
}

impl KeySet {
    /// Exactly these values, of which none is null.
    pub(crate) fn exact(mut values: Vec<Value>) -> Self {
        values.sort();
        values.dedup();
        let (bounds, count) = (values.first().cloned().zip(values.last().cloned()), values.len());
        Self { members: Members::Sorted(values), bounds, count, is_optional: false }
    }

    /// The keys in these columns of a join's side. None if there are too many to be of use.
    pub fn of_keys(columns: &[ArrayRef]) -> Option<Self> {
        let (mut numbers, mut others) = (Vec::new(), HashSet::default());
        for column in columns {
            match column.data_type() {
                DataType::Int32 => numbers
                    .extend(column.as_primitive::<Int32Type>().iter().flatten().map(i64::from)),
                DataType::Int64 => {
                    numbers.extend(column.as_primitive::<Int64Type>().iter().flatten())
                }
                _ => others.extend(
                    (0..column.len()).map(|row| value_at(column, row)).filter(|it| !it.is_null()),
                ),
            }
            (others.len() <= MOST_LISTED).then_some(())?;
        }
        let Some((&low, &high)) = numbers.iter().min().zip(numbers.iter().max()) else {
            return Some(Self { is_optional: true, ..Self::exact(others.into_iter().collect()) });
        };
        let (range, bits) = (high.abs_diff(low), numbers.len() as u64 * BITS_PER_KEY);
        let members = if range < ALWAYS_MAPPED.max(bits * 8).min(MOST_BITS) {
            Members::Mapped(low, bitmap(&numbers, low, high))
        } else {
            let mut words =
                vec![0; (bits.clamp(1 << 16, MOST_BITS) / 64).next_power_of_two() as usize];
            for key in &numbers {
                let (word, bits) = bloom_bits(*key, words.len());
                words[word] |= bits;
            }
            Members::Hashed(words)
        };
        let count = match &members {
            Members::Mapped(_, words) => words.iter().map(|word| word.count_ones() as usize).sum(),
            _ => numbers.len(),
        };
        Some(Self { members, bounds: Some((low.into(), high.into())), count, is_optional: true })
    }

    /// Its members in order, if it keeps them as a list.
    pub fn listed(&self) -> Option<&[Value]> {
        if let Members::Sorted(values) = &self.members { Some(values) } else { None }
    }

    /// False only if it has nothing from `low` to `high`.
    pub fn overlaps(&self, low: &Value, high: &Value) -> bool {
        match &self.members {
            Members::Sorted(values) => {
                values.get(values.partition_point(|it| it < low)).is_some_and(|it| it <= high)
            }
            Members::Mapped(first, words)
                if let (Value::Int(low), Value::Int(high)) = (low, high) =>
            {
                has_bit_between(*first, words, *low, *high)
            }
            _ => self
                .bounds
                .as_ref()
                .is_some_and(|(least, greatest)| least <= high && low <= greatest),
        }
    }

    /// Whether each of a column's values is a member. It is null for null.
    pub(crate) fn test(&self, column: &ArrayRef) -> Result<BooleanArray> {
        let found = match &self.members {
            Members::Mapped(low, words) => test_bitmap(column, *low, words),
            Members::Hashed(words) => test_integers(column, |key| {
                let (word, bits) = bloom_bits(key, words.len());
                words[word] & bits == bits
            }),
            Members::Sorted(values) => test_list(column, values)?,
        };
        Ok(BooleanArray::new(found, column.nulls().cloned()))
    }

    /// How a plan shows it.
    pub(crate) fn describe(&self, ty: &Type) -> String {
        let printer = crate::cast::Printer::new(Zone::UTC);
        match &self.members {
            _ if self.is_optional => format!("dynamic({} keys of a join)", self.count),
            Members::Sorted(values) if values.len() <= 20 => {
                format!(
                    "({})",
                    Vec::from_iter(values.iter().map(|it| printer.shown(it, ty))).join(",")
                )
            }
            _ => format!("({} values)", self.count),
        }
    }
}

fn test_integers(column: &ArrayRef, is_member: impl Fn(i64) -> bool) -> BooleanBuffer {
    match column.as_primitive_opt::<Int64Type>() {
        Some(longs) => {
            let longs = &longs.values()[..];
            BooleanBuffer::collect_bool(longs.len(), |row| is_member(longs[row]))
        }
        None => {
            let ints = &column.as_primitive::<Int32Type>().values()[..];
            BooleanBuffer::collect_bool(ints.len(), |row| is_member(ints[row].into()))
        }
    }
}

fn test_bitmap(column: &ArrayRef, low: i64, words: &[u64]) -> BooleanBuffer {
    test_integers(column, |key| {
        let bit = key.wrapping_sub(low) as u64;
        words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    })
}

/// Tests against sorted values, which are first put in whatever form is quickest to search.
fn test_list(column: &ArrayRef, values: &[Value]) -> Result<BooleanBuffer> {
    let rows = column.len();
    Ok(match column.data_type() {
        DataType::Int32 | DataType::Int64 => {
            let numbers = Vec::from_iter(values.iter().filter_map(Value::int));
            match numbers[..] {
                [low, .., high] | [low @ high] if high.abs_diff(low) < MAPPED_FOR_A_BATCH => {
                    test_bitmap(column, low, &bitmap(&numbers, low, high))
                }
                _ => {
                    let members = HashSet::from_iter(numbers);
                    test_integers(column, |key| members.contains(&key))
                }
            }
        }
        DataType::Utf8 => {
            let keys = Keys::new(column)?;
            let texts = values.iter().filter_map(Value::text);
            let members = texts.map(|text| Some(Key::of_bytes(text.as_bytes())));
            if values.len() <= MOST_COMPARED {
                let members = Vec::from_iter(members);
                BooleanBuffer::collect_bool(rows, |row| {
                    let key = keys.get(row as u32);
                    members.iter().fold(false, |is_found, member| is_found | (*member == key))
                })
            } else {
                let members = HashSet::from_iter(members);
                BooleanBuffer::collect_bool(rows, |row| members.contains(&keys.get(row as u32)))
            }
        }
        _ => BooleanBuffer::collect_bool(rows, |row| {
            values.binary_search(&value_at(column, row)).is_ok()
        }),
    })
}
