//! What a query would be refused for, as far as that is known with no session, table or file.
//!
//! `firesteel check` asks here, so that it gives the refusals that a run would.

use firesteel_functions::formats::check_options;
use firesteel_functions::registry;
use firesteel_parser::ast::Rel;
use firesteel_parser::command::Command;
use firesteel_parser::{calls_in_expression, calls_in_statement};
use firesteel_types::{Error, ErrorKind};

use crate::application::{built_in_sources, source_named};
use crate::settings::check_setting;
use firesteel_resolver::missing_function;

/// The refusal of a function. There is none for a name that Spark lacks too, since that may be the program's own.
pub fn function(name: &str) -> Option<Error> {
    let name = name.to_lowercase();
    missing_function(&name).filter(|_| registry::role(&name).is_none())
}

/// The refusal of a format.
pub fn format(name: &str) -> Option<Error> {
    source_named(name, &built_in_sources()).err()
}

/// The refusal of one of the options for reading that every format has.
pub fn option(name: &str, value: &str) -> Option<Error> {
    check_options("files", &[(name.to_lowercase(), value.to_owned())].into()).err()
}

/// The refusal of a setting's value.
pub fn setting(key: &str, value: &str) -> Option<Error> {
    check_setting(key, value).err().filter(|error| error.kind() == ErrorKind::Unsupported)
}

/// The refusals of a statement. `own` names the program's functions, in lower case.
pub fn statement(sql: &str, own: &[String]) -> Vec<Error> {
    match calls_in_statement(sql) {
        Ok((query, calls)) => command(&query).into_iter().chain(functions(calls, own)).collect(),
        Err(error) => vec![error],
    }
}

/// The same for an expression.
pub fn expression(sql: &str, own: &[String]) -> Vec<Error> {
    calls_in_expression(sql).map_or_else(|error| vec![error], |calls| functions(calls, own))
}

fn functions(calls: Vec<String>, own: &[String]) -> Vec<Error> {
    calls.iter().filter(|name| !own.contains(name)).filter_map(|name| function(name)).collect()
}

fn command(query: &Rel) -> Option<Error> {
    let Rel::Command(command) = query else { return None };
    match &**command {
        Command::CreateTable(create) => format(create.format.as_deref()?),
        Command::Set(Some(key), Some(value)) => setting(key, value),
        _ => None,
    }
}
