//! Logistic regression by gradient descent. A record is the label followed by the point.

use firesteel::{Rdd, Result};

use crate::vectors;

const DIMENSIONS: usize = 10;

type Vector = [f64; DIMENSIONS];

/// Gives the weights.
pub fn run(lines: &Rdd<String>, iterations: usize, mut lap: impl FnMut()) -> Result<Vector> {
    let records = lines.try_map_ref(|line| vectors::parse::<{ DIMENSIONS + 1 }>(line)).cache();
    let mut weights = Vector::default();
    for _ in 0..iterations {
        let (gradient, count) = records.with(weights).aggregate(
            (Vector::default(), 0.0),
            |weights, (gradient, count), [label, point @ ..]| {
                let dot: f64 = weights.iter().zip(point).map(|(w, x)| w * x).sum();
                let scale = (1.0 / (1.0 + (-label * dot).exp()) - 1.0) * label;
                vectors::add(gradient, point.map(|x| scale * x));
                *count += 1.0;
            },
            |(gradient, count), other| {
                vectors::add(gradient, other.0);
                *count += other.1;
            },
        )?;
        vectors::add(&mut weights, gradient.map(|sum| -sum / count));
        lap();
    }
    Ok(weights)
}
