//! Spark SQL before any name is looked up: the tree that both SQL text and Spark Connect plans
//! become, and the parser.
//!
//! This crate is internal: programs use `firesteel`.

#![allow(missing_docs, reason = "internal, and mostly named after SQL's own words")]

pub mod ast;
pub mod command;
mod lexer;
mod outline;
mod parser;
mod type_json;

pub use lexer::split_statements;
pub use parser::{
    DEEPEST_NESTING, TextBound, calls_in_expression, calls_in_statement, parse_expression,
    parse_name, parse_statement, parse_type, parse_type_or_schema, text_bounds,
};
pub use type_json::parse_type_json;
