//! What `firesteel check` asks about SQL.

use firesteel_session::lacking;
use firesteel_types::{Error, ErrorKind};
use pyo3::prelude::*;

/// Each method gives the messages with which a run would refuse its arguments.
#[pyclass(frozen)]
pub struct Lacking;

fn messages(errors: impl IntoIterator<Item = Error>) -> Vec<String> {
    errors.into_iter().map(|error| error.message().to_owned()).collect()
}

/// Text with holes in it may fail to parse only because of them.
fn of_text(errors: Vec<Error>, is_whole: bool) -> Vec<String> {
    messages(errors.into_iter().filter(|error| is_whole || error.kind() == ErrorKind::Unsupported))
}

#[pymethods]
impl Lacking {
    #[staticmethod]
    fn function(name: &str) -> Vec<String> {
        messages(lacking::function(name))
    }

    #[staticmethod]
    fn format(name: &str) -> Vec<String> {
        messages(lacking::format(name))
    }

    #[staticmethod]
    fn option(name: &str, value: &str) -> Vec<String> {
        messages(lacking::option(name, value))
    }

    #[staticmethod]
    fn setting(key: &str, value: &str) -> Vec<String> {
        messages(lacking::setting(key, value))
    }

    #[staticmethod]
    fn statement(sql: &str, is_whole: bool, own: Vec<String>) -> Vec<String> {
        of_text(firesteel_types::on_large_stack(|| lacking::statement(sql, &own)), is_whole)
    }

    #[staticmethod]
    fn expression(sql: &str, is_whole: bool, own: Vec<String>) -> Vec<String> {
        of_text(firesteel_types::on_large_stack(|| lacking::expression(sql, &own)), is_whole)
    }
}
