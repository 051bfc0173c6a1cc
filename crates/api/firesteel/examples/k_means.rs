//! Groups points around K centres, by Lloyd's method.
//!
//! Each line is a point's coordinates, separated by spaces or commas.
//!
//!     cargo run --release --example k_means [-- points.txt [K]]

#[path = "support/points.rs"]
mod points;
mod support;

use firesteel::Error;

const MOST_ITERATIONS: usize = 100;
const SEED: u64 = 1;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let k = std::env::args().nth(2).map_or(Ok(2), |k| k.parse());
    let k = k.ok().filter(|k| *k > 0).ok_or_else(|| Error::other("K must be 1 or more"))?;
    let (points, _) = points::parse(&support::input(&cx, include_str!("data/points.txt"))?)?;

    let mut centres = points.take_sample(k, SEED)?;
    for _ in 0..MOST_ITERATIONS {
        let totals = points
            .with(centres.clone())
            .map(|centres, point| (nearest(centres, &point), (point, 1.0)))
            .reduce_by_key(|(mut sum, count), (point, more)| {
                points::add(&mut sum, 1.0, &point);
                (sum, count + more)
            });
        let before = centres.clone();
        for (cluster, (sum, count)) in totals.collect()? {
            centres[cluster] = sum.iter().map(|x| x / count).collect();
        }
        if centres == before {
            break;
        }
    }
    centres.iter().for_each(|centre| println!("{centre:.3?}"));
    Ok(())
}

fn nearest(centres: &[Vec<f64>], point: &[f64]) -> usize {
    let distance = |centre: &Vec<f64>| centre.iter().zip(point).map(|(c, x)| (c - x).powi(2)).sum();
    let distances = centres.iter().map(distance).enumerate();
    distances.min_by(|a, b| f64::total_cmp(&a.1, &b.1)).map_or(0, |(cluster, _)| cluster)
}
