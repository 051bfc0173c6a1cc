//! Rows of numbers, for the examples that learn from them.

use firesteel::{Error, Rdd, Result};

/// The cached rows, and how many numbers each has.
pub fn parse(lines: &Rdd<String>) -> Result<(Rdd<Vec<f64>>, usize)> {
    let rows = lines.try_map_ref(|line| {
        let fields = line.split([' ', ',', '\t']).filter(|field| !field.is_empty());
        let numbers: Result<Vec<f64>, _> = fields.map(str::parse).collect();
        numbers.map_err(|error| format!("{line:?} is not a row of numbers: {error}"))
    });
    let rows = rows.filter(|row| !row.is_empty()).cache();
    match rows.map_ref(Vec::len).distinct().take_ordered(2)?[..] {
        [width] => Ok((rows, width)),
        [some, others] => Err(Error::other(format!("rows have {some} and {others} numbers"))),
        _ => Err(Error::other("the input has no rows")),
    }
}

/// Adds `scale` times `other` to `total`.
pub fn add(total: &mut [f64], scale: f64, other: &[f64]) {
    total.iter_mut().zip(other).for_each(|(total, x)| *total += scale * x);
}
