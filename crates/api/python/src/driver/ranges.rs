//! The engine's choice of range bounds, for a sample that Python has sorted.

use firesteel_engine::algorithms;
use pyo3::prelude::*;

/// How many keys to draw from each partition.
#[pyfunction]
pub fn partition_sample_size(ranges: usize, partitions: usize) -> usize {
    algorithms::partition_sample_size(ranges, partitions)
}

/// The positions of the bounds in a sorted sample whose keys have these weights.
#[pyfunction]
pub fn bound_positions(weights: Vec<f64>, ranges: usize) -> Vec<usize> {
    algorithms::bound_positions(&weights, ranges)
}
