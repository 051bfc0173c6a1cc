//! k-means and logistic regression from `firesteel-ml`.

use firesteel::{Error, Rdd, Result};
use firesteel_ml::{Dataset, KMeans, LogisticRegression};

use crate::vectors;

const CLUSTERS: usize = 10;
const DIMENSIONS: usize = 10;

/// Gives the centres, one after another.
pub fn k_means(lines: &Rdd<String>, iterations: usize) -> Result<Vec<f64>> {
    let points = lines.try_map_ref(|line| {
        vectors::parse::<DIMENSIONS>(line.split_once(' ').unwrap_or_default().1)
    });
    let centre = |c: usize| (1..=DIMENSIONS).map(|d| ((c * d) as f64).sin()).collect();
    let k_means = KMeans::from_centres((1..=CLUSTERS).map(centre).collect());
    let fit =
        k_means.max_iterations(iterations).tolerance(0.0).fit(&Dataset::unlabelled(&points)?)?;
    Ok(fit.model.centres().concat())
}

/// Gives the loss at the optimum.
pub fn logistic_regression(lines: &Rdd<String>, iterations: usize) -> Result<f64> {
    let rows = lines.try_map_ref(|line| {
        vectors::parse::<{ DIMENSIONS + 1 }>(line).map(|[label, point @ ..]| (label, point))
    });
    let regression = LogisticRegression::new().l2(1e-3).max_iterations(iterations);
    let fit = regression.fit(&Dataset::labelled(&rows)?)?;
    if fit.converged { Ok(fit.loss) } else { Err(Error::other("it did not converge")) }
}
