//! Arrays as records and as totals.

use std::num::ParseFloatError;
use std::ops::AddAssign;

/// The first `N` numbers of a line, which are separated by spaces.
pub fn parse<const N: usize>(line: &str) -> Result<[f64; N], ParseFloatError> {
    let (mut numbers, mut fields) = ([0.0; N], line.split_ascii_whitespace());
    for number in &mut numbers {
        *number = fields.next().unwrap_or_default().parse()?;
    }
    Ok(numbers)
}

pub fn add<T: AddAssign, const N: usize>(total: &mut [T; N], other: [T; N]) {
    total.iter_mut().zip(other).for_each(|(total, other)| *total += other);
}
