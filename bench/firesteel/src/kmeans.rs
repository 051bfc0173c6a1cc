//! Lloyd's k-means.

use std::array;

use firesteel::{Rdd, Result};

use crate::clock::Clock;
use crate::vectors;

const CLUSTERS: usize = 10;
const DIMENSIONS: usize = 10;

type Point = [f64; DIMENSIONS];
/// For each cluster, the sum of its points and their number.
type Totals = [(Point, u64); CLUSTERS];

pub fn run(lines: &Rdd<String>, iterations: usize, clock: &mut Clock) -> Result<Vec<f64>> {
    let parse = |line: &String| vectors::parse(line.split_once(' ').unwrap_or_default().1);
    let points = lines.try_map_ref(parse).cache();
    let mut centres: [Point; CLUSTERS] =
        array::from_fn(|c| array::from_fn(|d| (((c + 1) * (d + 1)) as f64).sin()));
    for _ in 0..iterations {
        let totals = points.with(centres).aggregate(
            Totals::default(),
            |centres, totals, point| add(&mut totals[nearest(centres, point)], (*point, 1)),
            |totals, others| totals.iter_mut().zip(others).for_each(|(a, b)| add(a, b)),
        )?;
        for (centre, (sum, count)) in centres.iter_mut().zip(totals) {
            if count > 0 {
                *centre = sum.map(|x| x / count as f64);
            }
        }
        clock.lap();
    }
    Ok(centres.concat())
}

fn nearest(centres: &[Point; CLUSTERS], point: &Point) -> usize {
    let (mut nearest, mut least) = (0, f64::INFINITY);
    for (cluster, centre) in centres.iter().enumerate() {
        let distance: f64 = centre.iter().zip(point).map(|(c, x)| (x - c) * (x - c)).sum();
        if distance < least {
            (nearest, least) = (cluster, distance);
        }
    }
    nearest
}

fn add((sum, count): &mut (Point, u64), other: (Point, u64)) {
    vectors::add(sum, other.0);
    *count += other.1;
}
