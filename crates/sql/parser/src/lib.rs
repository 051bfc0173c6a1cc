//! Spark SQL before any name is looked up: its types, values and errors, the tree that both SQL
//! text and Spark Connect plans become, and the parser.
//!
//! This crate is internal: programs use `firesteel`.

#![allow(missing_docs, reason = "internal, and mostly named after SQL's own words")]

pub mod ast;
pub mod command;
mod error;
pub mod interval;
mod lexer;
mod outline;
mod parser;
mod type_json;
mod types;
mod value;

pub use error::{Error, ErrorKind, Result, nearest};
pub use lexer::split_statements;
pub use parser::{
    DEEPEST_NESTING, TextBound, calls_in_expression, calls_in_statement, parse_expression,
    parse_name, parse_statement, parse_type, parse_type_or_schema,
};
pub use types::{Field, MAX_PRECISION, Type, quote, quote_all};
pub use value::{Value, compare_floats, normal};

/// The version of Spark whose behaviour this has.
pub const SPARK_VERSION: &str = "4.3.0";

/// Runs `work`, which may recurse along a plan or an expression, on a stack with room for it.
#[inline]
pub fn with_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 16 << 20, work)
}

/// For work whose recursion cannot call [`with_stack`], such as cloning, encoding and dropping.
pub fn on_large_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 20, 512 << 20, work)
}
