//! Turns a key of one or more integers into one number, so that equal numbers mean equal keys.
//!
//! Each column gives a digit: its value's distance from the least that the build side has.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Int32Type, Int64Type};

/// The code of a key that has a column outside the build side's range.
const OUT_OF_RANGE: u64 = u64::MAX;

#[derive(Default)]
pub(super) struct Packing {
    digits: Vec<Digit>,
    /// How many codes the build side's keys could have.
    pub(super) codes: u64,
}

#[derive(Clone, Copy)]
struct Digit {
    lowest: i64,
    radix: u64,
}

impl Packing {
    /// `None` unless the build side's keys are integers that together fit in 64 bits.
    pub(super) fn of(keys: &[ArrayRef]) -> Option<Self> {
        let digits: Vec<Digit> = keys.iter().map(Digit::of).collect::<Option<_>>()?;
        let codes = digits.iter().map(|digit| digit.radix).fold(1, u64::saturating_mul);
        // One integer always fits, whatever its range.
        (digits.len() == 1 || codes < OUT_OF_RANGE).then_some(Self { digits, codes })
    }

    /// Each row's code. That of a row with a null means nothing.
    pub(super) fn codes_of(&self, keys: &[ArrayRef]) -> Vec<u64> {
        let mut codes = self.digits[0].values(&keys[0]);
        let mut earlier_codes = self.digits[0].radix;
        for (digit, key) in self.digits.iter().zip(keys).skip(1) {
            for (code, value) in codes.iter_mut().zip(digit.values(key)) {
                let is_in_range = *code < earlier_codes && value < digit.radix;
                *code = if is_in_range { *code * digit.radix + value } else { OUT_OF_RANGE };
            }
            earlier_codes *= digit.radix;
        }
        codes
    }
}

impl Digit {
    fn of(column: &ArrayRef) -> Option<Self> {
        let bounds = match column.data_type() {
            DataType::Int32 => {
                let values = column.as_primitive::<Int32Type>();
                min(values).map(i64::from).zip(max(values).map(i64::from))
            }
            DataType::Int64 => {
                let values = column.as_primitive::<Int64Type>();
                min(values).zip(max(values))
            }
            _ => return None,
        };
        let (lowest, highest) = bounds.unwrap_or_default();
        Some(Self { lowest, radix: highest.abs_diff(lowest).saturating_add(1) })
    }

    /// A key below the lowest wraps around, to a value that no build row has.
    fn values(self, column: &ArrayRef) -> Vec<u64> {
        let distance = |key: i64| key.wrapping_sub(self.lowest) as u64;
        match column.as_primitive_opt::<Int64Type>() {
            Some(longs) => longs.values().iter().map(|key| distance(*key)).collect(),
            None => {
                let ints = column.as_primitive::<Int32Type>().values();
                ints.iter().map(|key| distance(i64::from(*key))).collect()
            }
        }
    }
}
