//! Finds a line that separates two classes of points, by gradient descent over a cached dataset.
//!
//! Each line is a label, 1 or -1, and then the point's coordinates, separated by spaces or commas.
//!
//!     cargo run --release --example logistic_regression [-- points.txt]

#[path = "support/points.rs"]
mod points;
mod support;

const ITERATIONS: usize = 50;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let (rows, width) = points::parse(&support::input(&cx, include_str!("data/points.txt"))?)?;
    let count = rows.count()? as f64;

    let mut weights = vec![0.0; width - 1];
    for _ in 0..ITERATIONS {
        let gradient = rows.with(weights.clone()).aggregate(
            vec![0.0; width - 1],
            |weights, gradient, row| {
                let slope = (1.0 / (1.0 + (-margin(weights, row)).exp()) - 1.0) * row[0];
                points::add(gradient, slope, &row[1..]);
            },
            |gradient, other| points::add(gradient, 1.0, &other),
        )?;
        points::add(&mut weights, -1.0 / count, &gradient);
    }
    let right = rows.with(weights.clone()).filter(|weights, row| margin(weights, row) > 0.0);
    println!("weights {weights:.3?} classify {} of {count} points", right.count()?);
    Ok(())
}

/// Positive if the point is on its label's side.
fn margin(weights: &[f64], row: &[f64]) -> f64 {
    row[0] * weights.iter().zip(&row[1..]).map(|(w, x)| w * x).sum::<f64>()
}
