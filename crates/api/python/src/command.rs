//! The commands that the package shares with the Rust binary.

use std::collections::BTreeMap;
use std::ffi::OsString;

use firesteel_cli::Defaults;
use pyo3::prelude::*;

/// Gives the exit status, once the command has been stopped.
#[pyfunction]
pub fn run_command(
    py: Python<'_>,
    arguments: Vec<OsString>,
    python: String,
    settings: BTreeMap<String, String>,
) -> u8 {
    py.detach(|| firesteel_cli::run(arguments, Defaults { python: Some(python), settings }))
}
