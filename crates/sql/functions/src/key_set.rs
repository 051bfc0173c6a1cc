//! The values of an `IN` list, or the keys that one side of a join has.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use firesteel_types::{Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::calendar::Zone;
use crate::value_at;

/// A bitmap of any range up to this size is quicker than anything else.
const ALWAYS_MAPPED: u64 = 1 << 23;
const MOST_BITS: u64 = 1 << 27;
const BITS_PER_KEY: u64 = 16;
const MOST_LISTED: usize = 4096;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeySet {
    members: Members,
    /// The least and greatest, unless it is empty.
    pub bounds: Option<(Value, Value)>,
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

fn bitmap(keys: &[i64], low: i64, high: i64) -> Members {
    let mut words = vec![0; (high.abs_diff(low) / 64 + 1) as usize];
    keys.iter()
        .map(|key| key.abs_diff(low))
        .for_each(|bit| words[(bit / 64) as usize] |= 1 << (bit % 64));
    Members::Mapped(low, words)
}

impl KeySet {
    /// None of `values` is null.
    pub(crate) fn exact(mut values: Vec<Value>) -> Self {
        values.sort();
        values.dedup();
        let (bounds, count) = (values.first().cloned().zip(values.last().cloned()), values.len());
        Self { members: Members::Sorted(values), bounds, count, is_optional: false }
    }

    /// For a join's keys. None if there are too many to be of use.
    pub fn of_keys(columns: &[ArrayRef]) -> Option<Self> {
        let (mut numbers, mut others) = (Vec::new(), foldhash::HashSet::default());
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
            bitmap(&numbers, low, high)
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

    /// False only if it has nothing from `low` to `high`.
    pub fn overlaps(&self, low: &Value, high: &Value) -> bool {
        match &self.members {
            Members::Sorted(values) => {
                values.get(values.partition_point(|it| it < low)).is_some_and(|it| it <= high)
            }
            _ => self
                .bounds
                .as_ref()
                .is_some_and(|(least, greatest)| least <= high && low <= greatest),
        }
    }

    pub(crate) fn test(&self, column: &ArrayRef) -> Result<BooleanArray> {
        fn numbers(column: &ArrayRef, test: impl Fn(i64) -> bool) -> BooleanBuffer {
            match column.as_primitive_opt::<Int64Type>() {
                Some(longs) => {
                    BooleanBuffer::collect_bool(longs.len(), |row| test(longs.values()[row]))
                }
                None => {
                    let ints = column.as_primitive::<Int32Type>().values();
                    BooleanBuffer::collect_bool(ints.len(), |row| test(ints[row].into()))
                }
            }
        }
        let found = match (&self.members, column.data_type()) {
            (Members::Mapped(low, words), _) => numbers(column, |key| {
                let bit = key.wrapping_sub(*low) as u64;
                words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
            }),
            (Members::Hashed(words), _) => numbers(column, |key| {
                let (word, bits) = bloom_bits(key, words.len());
                words[word] & bits == bits
            }),
            (Members::Sorted(values), DataType::Int32 | DataType::Int64) => {
                let keys: Vec<_> = values.iter().filter_map(Value::int).collect();
                numbers(column, |key| keys.binary_search(&key).is_ok())
            }
            (Members::Sorted(values), DataType::Utf8) => {
                let (keys, texts) = (
                    Vec::from_iter(values.iter().filter_map(Value::text)),
                    column.as_string::<i32>(),
                );
                let has = |text: &str| {
                    if keys.len() <= 12 {
                        keys.contains(&text)
                    } else {
                        keys.binary_search(&text).is_ok()
                    }
                };
                BooleanBuffer::collect_bool(texts.len(), |row| has(texts.value(row)))
            }
            (Members::Sorted(values), _) => BooleanBuffer::collect_bool(column.len(), |row| {
                values.binary_search(&value_at(column, row)).is_ok()
            }),
        };
        Ok(BooleanArray::new(found, column.nulls().cloned()))
    }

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
