//! Lloyd's k-means.

use std::array;

use firesteel::{Rdd, Result};

use crate::vectors;

const CLUSTERS: usize = 10;
const DIMENSIONS: usize = 10;

type Point = [f64; DIMENSIONS];
/// For each cluster, the sum of its points and their number.
type Totals = [(Point, u64); CLUSTERS];

/// Gives the centres, one after another.
pub fn run(lines: &Rdd<String>, iterations: usize, mut lap: impl FnMut()) -> Result<Vec<f64>> {
    let parse = |line: &String| vectors::parse(line.split_once(' ').unwrap_or_default().1);
    let points = lines.try_map_ref(parse).cache();
    let mut centres: [Point; CLUSTERS] =
        array::from_fn(|c| array::from_fn(|d| (((c + 1) * (d + 1)) as f64).sin()));
    for _ in 0..iterations {
        let columns = array::from_fn(|d| centres.map(|centre| centre[d]));
        let totals = points.with(columns).aggregate(
            Totals::default(),
            |columns, totals, point| add(&mut totals[nearest(columns, point)], (*point, 1)),
            |totals, others| totals.iter_mut().zip(others).for_each(|(a, b)| add(a, b)),
        )?;
        for (centre, (sum, count)) in centres.iter_mut().zip(totals) {
            if count > 0 {
                *centre = sum.map(|x| x / count as f64);
            }
        }
        lap();
    }
    Ok(centres.concat())
}

/// `columns` holds the centres a dimension at a time, so that all distances grow side by side.
fn nearest(columns: &[[f64; CLUSTERS]; DIMENSIONS], point: &Point) -> usize {
    let mut distances = [0.0; CLUSTERS];
    for (column, x) in columns.iter().zip(point) {
        distances = array::from_fn(|c| distances[c] + (x - column[c]) * (x - column[c]));
    }
    // Distances are not negative, so their bits have their order.
    (0..CLUSTERS).min_by_key(|&c| distances[c].to_bits()).unwrap_or_default()
}

fn add((sum, count): &mut (Point, u64), other: (Point, u64)) {
    vectors::add(sum, other.0);
    *count += other.1;
}
