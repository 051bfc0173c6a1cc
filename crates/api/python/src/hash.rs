//! The hash that places a key in a partition.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// A hash that is the same in every process of an application, and equal for equal keys.
///
/// For None and tuples it gives PySpark's values. A class is hashed by its name.
#[pyfunction]
pub fn portable_hash(x: &Bound<'_, PyAny>) -> PyResult<isize> {
    hash_within(x, 0)
}

/// Deeper tuples are left to Python, which knows when to stop.
const DEEPEST: usize = 200;

#[inline]
fn hash_within(key: &Bound<'_, PyAny>, depth: usize) -> PyResult<isize> {
    if key.is_none() {
        return Ok(0);
    }
    if let Some(tuple) = key.cast::<PyTuple>().ok().filter(|_| depth < DEEPEST) {
        let mut hash: isize = 0x34_5678;
        for item in tuple.as_slice() {
            hash = (hash ^ hash_within(item, depth + 1)?).wrapping_mul(1_000_003) & isize::MAX;
        }
        return Ok(hash ^ tuple.len() as isize);
    }
    if key.is_instance_of::<PyType>() {
        return key.getattr(intern!(key.py(), "__qualname__"))?.hash();
    }
    key.hash()
}

/// Spreads a Python hash, which for an int is the int, over all 64 bits.
#[inline]
pub fn scramble(hash: isize, seed: u64) -> u64 {
    let fold = |value: u64, factor: u64| {
        let product = u128::from(value) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    fold(
        fold(hash as u64 ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15) ^ seed,
        0xbf58_476d_1ce4_e5b9,
    )
}
