//! Arrays as records and as totals.

use std::ops::AddAssign;

/// The first `N` numbers of a line, which are separated by spaces.
pub fn parse<const N: usize>(mut line: &str) -> Result<[f64; N], fast_float2::Error> {
    let mut numbers = [0.0; N];
    for number in &mut numbers {
        let length;
        (*number, length) = fast_float2::parse_partial(line)?;
        line = line.get(length + 1..).unwrap_or_default();
    }
    Ok(numbers)
}

pub fn add<T: AddAssign, const N: usize>(total: &mut [T; N], other: [T; N]) {
    total.iter_mut().zip(other).for_each(|(total, other)| *total += other);
}
