//! Finds the order of rows that are in memory.
//!
//! A row's key is read as a string of 64-bit *digits*, which sort as the key does. The rows are
//! sorted by their first digit, each run of ties by the next one, and so on. So every comparison is
//! of two integers that lie side by side, and a later key is read only where the earlier ones tie.

use std::slice;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use firesteel_functions::sortable_double;
use firesteel_tables::batches::check_cancelled;
use firesteel_types::Result;

use crate::operators::columns::{as_bytes, fixed_values};

/// What sorting holds for each row, beside the rows: an entry, a digit, and the result or half an entry.
pub(super) const ORDER_BYTES_PER_ROW: usize = 32;
/// A digit of text has this many bytes of it, and then a byte that says how many were there.
const TEXT_BYTES_PER_DIGIT: usize = 7;
/// Fewer strings than this are compared whole, which is quicker than taking them a digit at a time.
const FEW_STRINGS: usize = 16;
/// Sorting more rows than this takes long enough to be worth a look at whether it is cancelled.
const MANY_ROWS: usize = 1024;

/// The numbers of the rows, in the order of `keys`. Rows that tie keep their order.
pub(super) fn sorted_order(keys: &[(ArrayRef, SortOptions)], rows: usize) -> Result<Vec<u32>> {
    let mut levels = Levels::default();
    for (column, options) in keys {
        levels.add_key(column, *options)?;
    }
    let mut entries: Vec<Entry> = (0..rows as u32).map(|row| Entry { digit: 0, row }).collect();
    // The runs still to be sorted are on a stack of their own, since long strings go very deep.
    let mut unsorted = vec![Run { start: 0, end: rows, level: 0, offset: 0 }];
    while let Some(run) = unsorted.pop() {
        if run.end - run.start > MANY_ROWS {
            check_cancelled()?;
        }
        levels.sort_run(&mut entries[run.start..run.end], run, &mut unsorted);
    }
    Ok(entries.iter().map(|entry| entry.row).collect())
}

#[derive(Clone, Copy)]
struct Entry {
    digit: u64,
    row: u32,
}

/// Entries that tie in everything before this byte offset of this level.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    end: usize,
    level: usize,
    offset: usize,
}

enum Level {
    /// One digit for each row, of which only the lowest `bits` are used.
    Digits {
        digits: Vec<u64>,
        bits: u32,
    },
    Bytes {
        values: BinaryArray,
        is_descending: bool,
    },
}

/// What the rows are sorted by, the most significant first.
#[derive(Default)]
struct Levels(Vec<Level>);

impl Levels {
    fn add_key(&mut self, column: &ArrayRef, options: SortOptions) -> Result<()> {
        if column.data_type().is_nested() {
            let field = SortField::new_with_options(column.data_type().clone(), options);
            let rows = RowConverter::new(vec![field])?.convert_columns(slice::from_ref(column))?;
            self.0.push(Level::Bytes { values: rows.try_into_binary()?, is_descending: false });
            return Ok(());
        }
        let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(nulls) = nulls {
            self.add_integers(nulls.iter().map(i64::from), None, !options.nulls_first);
        }
        let is_descending = options.descending;
        match column.data_type() {
            DataType::Utf8 | DataType::Binary => {
                self.0.push(Level::Bytes { values: as_bytes(column), is_descending });
            }
            DataType::Boolean => {
                let values = column.as_boolean().values().iter().map(i64::from);
                self.add_integers(values, nulls, is_descending);
            }
            DataType::Int32 => {
                let values = fixed_values::<i32>(column);
                self.add_integers(values.iter().copied().map(i64::from), nulls, is_descending);
            }
            DataType::Float64 => {
                let bits = fixed_values::<i64>(column);
                self.add_integers(bits.iter().copied().map(sortable_double), nulls, is_descending);
            }
            DataType::Decimal128(..) => {
                let values = fixed_values::<i128>(column);
                let high_halves = values.iter().map(|value| (value >> 64) as i64);
                self.add_integers(high_halves, nulls, is_descending);
                let low_halves = values.iter().map(|value| *value as i64 ^ i64::MIN);
                self.add_integers(low_halves, nulls, is_descending);
            }
            _ => {
                let values = fixed_values::<i64>(column);
                self.add_integers(values.iter().copied(), nulls, is_descending);
            }
        }
        Ok(())
    }

    /// Counts each value from the first in their order, so that several keys can share one digit.
    fn add_integers(
        &mut self,
        values: impl Iterator<Item = i64> + Clone,
        nulls: Option<&NullBuffer>,
        is_descending: bool,
    ) {
        let widen = |(low, high): (i64, i64), value: i64| (low.min(value), high.max(value));
        let (lowest, highest) = values.clone().fold((i64::MAX, i64::MIN), widen);
        if lowest >= highest {
            return;
        }
        let own_bits = u64::BITS - highest.abs_diff(lowest).leading_zeros();
        let first = if is_descending { highest } else { lowest };
        // Nulls must tie, whatever is stored under them.
        let own_digits = values.enumerate().map(|(row, value)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0 } else { value.abs_diff(first) }
        });
        match self.0.last_mut() {
            Some(Level::Digits { digits, bits }) if *bits + own_bits <= u64::BITS => {
                for (digit, own_digit) in digits.iter_mut().zip(own_digits) {
                    *digit = *digit << own_bits | own_digit;
                }
                *bits += own_bits;
            }
            _ => self.0.push(Level::Digits { digits: own_digits.collect(), bits: own_bits }),
        }
    }

    /// Sorts a run by its next digit, and adds the ties that are left to `unsorted`.
    fn sort_run(&self, entries: &mut [Entry], run: Run, unsorted: &mut Vec<Run>) {
        let level = self.0.get(run.level);
        match level {
            None => return entries.sort_unstable_by_key(|entry| entry.row),
            Some(Level::Digits { digits, .. }) => {
                entries.iter_mut().for_each(|entry| entry.digit = digits[entry.row as usize]);
            }
            Some(Level::Bytes { values, is_descending }) => {
                let rest = |entry: &Entry| match values.is_valid(entry.row as usize) {
                    true => &values.value(entry.row as usize)[run.offset..],
                    false => &[],
                };
                if entries.len() < FEW_STRINGS {
                    entries.sort_unstable_by(|first, second| match is_descending {
                        true => rest(second).cmp(rest(first)),
                        false => rest(first).cmp(rest(second)),
                    });
                    let ties = entries.chunk_by(|first, second| rest(first) == rest(second));
                    return add_ties(ties, run, |_| false, unsorted);
                }
                let flip = if *is_descending { u64::MAX } else { 0 };
                entries.iter_mut().for_each(|entry| entry.digit = text_digit(rest(entry)) ^ flip);
            }
        }
        // Where there will be many ties, keeping their order saves sorting them by row at the end.
        match level {
            Some(Level::Digits { bits, .. }) if *bits >= entries.len().max(1).ilog2() => {
                entries.sort_unstable_by_key(|entry| entry.digit);
            }
            _ => entries.sort_by_key(|entry| entry.digit),
        }
        let has_more_bytes = |entry: &Entry| match level {
            Some(Level::Bytes { is_descending, .. }) => {
                let length = if *is_descending { !entry.digit } else { entry.digit } as u8;
                usize::from(length) > TEXT_BYTES_PER_DIGIT
            }
            _ => false,
        };
        let ties = entries.chunk_by(|first, second| first.digit == second.digit);
        add_ties(ties, run, has_more_bytes, unsorted);
    }
}

/// `ties` divide `run`. Those of several entries go on to their next bytes, or to the next level.
fn add_ties<'a>(
    ties: impl Iterator<Item = &'a [Entry]>,
    run: Run,
    has_more_bytes: impl Fn(&Entry) -> bool,
    unsorted: &mut Vec<Run>,
) {
    let mut start = run.start;
    for tie in ties {
        let end = start + tie.len();
        if tie.len() > 1 {
            unsorted.push(match has_more_bytes(&tie[0]) {
                true => Run { start, end, offset: run.offset + TEXT_BYTES_PER_DIGIT, ..run },
                false => Run { start, end, level: run.level + 1, offset: 0 },
            });
        }
        start = end;
    }
}

/// The first bytes, and then their count, which is one more if others follow. The count puts a
/// string before the longer ones that continue it with zeros.
#[inline]
fn text_digit(bytes: &[u8]) -> u64 {
    if let Some(first) = bytes.first_chunk::<8>() {
        return u64::from_be_bytes(*first) & !0xff | 8;
    }
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_be_bytes(padded) | bytes.len() as u64
}
