//! A recursive-descent parser. It never backtracks, so its time is linear in the text's length.
//!
//! Each rule of the grammar is a method of [`Parser`], named for what it reads, and the rules are
//! divided among the files by topic. `cursor.rs` has the methods that they are all written with.

mod commands;
mod cursor;
mod ddl;
mod edits;
mod expressions;
mod functions;
mod grouping;
mod insert;
mod literals;
mod partitions;
mod predicates;
mod queries;
mod relations;
mod settings;
mod types;
mod versions;

use firesteel_types::{ErrorKind, Result, Type, analysis};

use self::cursor::Parser;
use crate::ast::{Expr, Name, Query};

/// How deeply parentheses, subqueries and calls may be nested.
pub const DEEPEST_NESTING: usize = 500;

/// Parses one statement. A command comes back as a [`Rel::Command`](crate::ast::Rel::Command).
pub fn parse_statement(sql: &str) -> Result<Query> {
    let (statement, _) = calls_in_statement(sql)?;
    Ok(statement)
}

/// Parses one statement, and also gives the names of the functions that it calls, in lower case.
pub fn calls_in_statement(sql: &str) -> Result<(Query, Vec<String>)> {
    Parser::parse_all(sql, |parser| {
        let statement = parser.statement()?;
        while parser.eat(";") {}
        Ok((statement, std::mem::take(&mut parser.called_functions)))
    })
}

/// The names of the functions that an expression calls, in lower case.
pub fn calls_in_expression(sql: &str) -> Result<Vec<String>> {
    Parser::parse_all(sql, |parser| {
        parser.select_item()?;
        Ok(std::mem::take(&mut parser.called_functions))
    })
}

/// Parses an expression with an optional alias, as `selectExpr` takes it.
pub fn parse_expression(sql: &str) -> Result<Expr> {
    Parser::parse_all(sql, Parser::select_item)
}

/// Parses a type, such as `ARRAY<DECIMAL(9, 2)>`.
pub fn parse_type(sql: &str) -> Result<Type> {
    Parser::parse_all(sql, Parser::data_type)
}

/// Parses a type, a list of columns such as `id INT, name STRING`, or the JSON form of either.
pub fn parse_type_or_schema(text: &str) -> Result<Type> {
    if text.trim_start().starts_with(['{', '"']) {
        return crate::parse_type_json(text);
    }
    let type_error = match parse_type(text) {
        Ok(ty) => return Ok(ty),
        Err(error) => error,
    };
    match Parser::parse_all(text, |parser| parser.comma_separated(Parser::column_definition)) {
        Ok(columns) => Ok(Type::record(columns)),
        // That a type is not implemented says more than that it is no list of columns.
        Err(_) if type_error.kind() == ErrorKind::Unsupported => Err(type_error),
        Err(schema_error) => Err(schema_error),
    }
}

/// Splits a DataFrame's column name at the dots that are outside backticks.
pub fn parse_name(text: &str) -> Result<Name> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut is_quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '`' if is_quoted && characters.next_if_eq(&'`').is_some() => part.push('`'),
            '`' => is_quoted = !is_quoted,
            '.' if !is_quoted => parts.push(std::mem::take(&mut part)),
            other => part.push(other),
        }
    }
    if is_quoted || (!parts.is_empty() && text.ends_with('.')) {
        return Err(analysis!(
            "INVALID_ATTRIBUTE_NAME_SYNTAX",
            "{text} is not a valid name. Put backticks around a part with a dot, and double a \
             backtick inside it."
        ));
    }
    parts.push(part);
    Ok(parts)
}
