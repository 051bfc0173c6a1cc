//! Spark SQL before any name is looked up: the parser, and the tree that both SQL text and Spark
//! Connect plans become.
//!
//! The lexer cuts the text into tokens, and a recursive-descent parser builds an [`ast::Query`] of
//! them. Nothing here knows a table, a column or a function; the resolver gives the names meaning.
//!
//! Any text gives a tree or an error. Nesting is bounded, so later passes may recurse over a tree.
//!
//! This crate is internal: programs use `firesteel`.

pub mod ast;
mod bounded_text;
pub mod command;
mod lexer;
mod outline;
mod parser;
mod type_json;

pub use bounded_text::{TextBound, text_bounds};
pub use lexer::split_statements;
pub use parser::{
    DEEPEST_NESTING, calls_in_expression, calls_in_statement, parse_expression, parse_name,
    parse_statement, parse_type, parse_type_or_schema,
};
pub use type_json::parse_type_json;
