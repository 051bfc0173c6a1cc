//! Spark's expressions: how they are typed, and how they are computed over Arrow arrays.
//!
//! A [`Builder`] turns a function's name and arguments into an [`Expr`] by Spark's rules, with every
//! cast explicit. A [`Frame`] of columns evaluates it. Arrays have one of a few [`physical`] layouts
//! and say nothing of their Spark type, which the expression knows.
//!
//! This crate is internal: programs use `firesteel`.

#![allow(missing_docs, reason = "internal, and mostly named after SQL's own words")]

mod aggregation;
mod arrays;
mod binding;
mod builder;
pub mod calendar;
pub mod cast;
pub mod coercion;
mod decimal;
mod encoding;
mod eval;
mod expr;
pub mod formats;
mod functions;
pub mod interchange;
mod java_regex;
mod kernel;
mod key_set;
pub mod layouts;
mod pattern;
mod properties;
pub mod random;
pub mod registry;
mod sharing;
mod signature;
pub mod sizes;
pub mod sketches;

pub use aggregation::{Preference, Primitive, Ranking, sortable_double};
pub use arrays::{
    Flat, build, child, narrow_decimals, nulls, physical, relaid_decimals, repeat, value_at,
    wide_decimals,
};
pub use builder::Builder;
pub use eval::{Frame, Place};
pub use expr::{Attribute, ColumnId, Env, Expr, ExprKind, Settings};
pub use functions::lambda_parameters;
pub use java_regex::compile as compile_regex;
pub use key_set::KeySet;
pub use properties::{Comparison, Meaning};
