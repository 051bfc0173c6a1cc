//! Estimates the memory that a Python object takes, with all that it holds.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyFunction, PyList, PyModule, PyTuple, PyType};

use crate::object::{Obj, float, py, small_int, text};

const NUMBER_BYTES: usize = 32;
const HEADER_BYTES: usize = 56;
const POINTER_BYTES: usize = 8;
/// How many items of a container stand for all, and how many objects are looked at in all.
const SAMPLE: usize = 8;
const VISITS: usize = 512;

#[inline]
pub fn size_of_object(object: &Obj) -> usize {
    size_within(object, VISITS)
}

/// Its size, if nothing can change it.
#[inline(always)]
pub fn size_of_scalar(object: &Obj) -> Option<usize> {
    if small_int(object).is_some() || float(object).is_some() || object.is_none() {
        return Some(NUMBER_BYTES);
    }
    let bytes = || object.cast_exact::<PyBytes>().ok().map(|bytes| bytes.as_bytes());
    text(object)
        .map(|text| text.as_bytes().len())
        .or_else(|| Some(bytes()?.len()))
        .map(|len| len + HEADER_BYTES)
}

#[inline]
fn size_within(object: &Obj, visits: usize) -> usize {
    size_of_scalar(object)
        .unwrap_or_else(|| size_of_composite(object, visits).unwrap_or(HEADER_BYTES))
}

fn size_of_composite(object: &Obj, visits: usize) -> PyResult<usize> {
    static REFERENTS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static SIZE_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let of_items = |len: usize, item: &dyn Fn(usize) -> PyResult<Obj>| {
        let sample = len.min(SAMPLE).min(visits);
        let size = |at| Ok(size_within(&item(at * len / sample)?, visits / sample.max(2)));
        let sampled = (0..sample).map(size).sum::<PyResult<usize>>()?;
        Ok::<_, PyErr>(sampled.saturating_mul(len) / sample.max(1))
    };
    let bare = |len| HEADER_BYTES + len * POINTER_BYTES;
    if let Ok(tuple) = object.cast::<PyTuple>() {
        return Ok(bare(tuple.len()) + of_items(tuple.len(), &|at| tuple.get_item(at))?);
    }
    if let Ok(list) = object.cast::<PyList>() {
        return Ok(bare(list.len()) + of_items(list.len(), &|at| list.get_item(at))?);
    }
    let is_code = object.is_instance_of::<PyType>() || object.is_instance_of::<PyFunction>();
    if is_code || object.is_instance_of::<PyModule>() {
        return Ok(0);
    }
    let own: usize = SIZE_OF.import(py(), "sys", "getsizeof")?.call1((object,))?.extract()?;
    if let Ok(dict) = object.cast::<PyDict>() {
        let some: Vec<_> = dict.iter().take(SAMPLE).flat_map(<[Obj; 2]>::from).collect();
        let sampled = of_items(some.len(), &|at| Ok(some[at].clone()))?;
        return Ok(own + sampled.saturating_mul(2 * dict.len()) / some.len().max(1));
    }
    let held =
        REFERENTS.import(py(), "gc", "get_referents")?.call1((object,))?.cast_into::<PyList>()?;
    if held.is_empty() {
        // An array that is a view does not count the memory that it keeps alive.
        let viewed =
            object.getattr_opt(intern!(py(), "nbytes"))?.and_then(|bytes| small_int(&bytes));
        return Ok(own.max(viewed.unwrap_or(0) as usize));
    }
    Ok(own + of_items(held.len(), &|at| held.get_item(at))?)
}
