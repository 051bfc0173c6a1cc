//! What cluster mode runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use firesteel_engine::Launch;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// A driver that has been handed to a cluster.
#[pyclass(frozen)]
pub struct Submitted(Mutex<Box<dyn firesteel_cluster::Submitted>>);

#[pymethods]
impl Submitted {
    #[new]
    fn new(
        py: Python<'_>,
        settings: BTreeMap<String, String>,
        commands: (Vec<String>, Vec<String>),
        files: BTreeMap<String, PathBuf>,
        environment: BTreeMap<String, String>,
        is_python: bool,
    ) -> PyResult<Self> {
        let (command, role_command) = commands;
        let launch = Launch { command, role_command, files, environment, is_python };
        let submitted = py.detach(|| firesteel_engine::submit(&super::config(settings), launch));
        Ok(Self(Mutex::new(submitted.or_raise()?)))
    }

    /// Prints what is new, and says whether the driver has ended well.
    fn poll(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(py.detach(|| self.0.lock().poll(&mut |news| eprintln!("firesteel: {news}")))?)
    }
}
