//! Logistic and linear regression, k-means and ALS, on Firesteel's public API.
//!
//! ```
//! use firesteel_ml::{Dataset, LinearRegression};
//!
//! let cx = firesteel::Context::local(2)?;
//! let rows = cx.range(0..100, 2).map(|n| (3.0 * n as f64 + 1.0, [n as f64]));
//! let fit = LinearRegression::new().fit(&Dataset::labelled(&rows)?)?;
//! assert!(fit.converged && (fit.model.predict(&[200.0])? - 601.0).abs() < 1e-3);
//! # Ok::<(), firesteel::Error>(())
//! ```
//!
//! A [`Dataset`] checks its rows once and keeps them as matrices. An iteration is then one job of
//! matrix products, whose totals are merged in a fixed order, so a lost executor changes no digit.

mod als;
mod block;
mod dataset;
mod features;
mod fit;
mod kmeans;
mod libsvm;
mod linear;
mod moments;
mod saving;

pub use als::{Als, AlsModel, Rating, RatingScores};
pub use dataset::Dataset;
pub use features::{Features, SparseVector};
use firesteel::{Error, ErrorKind, StorageLevel};
pub use fit::Fit;
pub use kmeans::{KMeans, KMeansModel};
pub use libsvm::Libsvm;
pub use linear::{
    ClassScores, LinearModel, LinearRegression, LogisticModel, LogisticRegression, RegressionScores,
};

/// The most features that a row may have, and the most numbers in a linear or k-means model.
const MOST_PARAMETERS: usize = 1 << 24;

const KEPT: StorageLevel = StorageLevel::MEMORY_AND_DISK;

fn invalid(what: &str, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, format_args!("{what}: {why}"))
}
