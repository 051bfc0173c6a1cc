//! The engine's errors as Python exceptions.

use firesteel_engine::{Error, ErrorKind};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Adds `.or_raise()` to any result whose error the engine knows.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error.into()))
    }
}

pub fn exception(error: &Error) -> PyErr {
    if error.kind() == ErrorKind::Config {
        return PyValueError::new_err(error.to_string());
    }
    Python::attach(|py| {
        let errors = py.import("firesteel.errors")?;
        errors.call_method1("job_error", (error.to_string(),)).map(PyErr::from_value)
    })
    .unwrap_or_else(|failure| failure)
}
