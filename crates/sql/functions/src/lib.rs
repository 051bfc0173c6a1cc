//! Spark's expressions: how they are typed, and how they are computed over Arrow arrays.
//!
//! An expression passes through three things:
//!
//! 1. A [`Builder`] makes it from a function's name and arguments. It finds the function in the
//!    [`registry`], picks the overload whose signature fits, and makes every cast explicit.
//! 2. It is then an [`Expr`]: a tree in which each node knows its type. Plans hold these, and the
//!    optimizer asks them what it may assume.
//! 3. A [`Frame`], which is one batch's columns, evaluates it. Each function runs as a *kernel*,
//!    which computes a whole column. The `kernel` module shows how to write one.
//!
//! Arrays have one of a few [`physical`] layouts, and say nothing of their Spark type. Only the
//! expression knows that.
//!
//! This crate is internal: programs use `firesteel`.

mod aggregation;
mod arrays;
mod binding;
mod buffer;
mod builder;
pub mod calendar;
pub mod cast;
mod choice;
pub mod coercion;
mod decimal;
mod display;
mod encoding;
mod eval;
mod expr;
pub mod formats;
mod functions;
pub mod interchange;
mod java_regex;
mod kernel;
mod key_set;
mod keys;
pub mod layouts;
mod pattern;
mod properties;
pub mod random;
pub mod registry;
mod settings;
mod sharing;
mod signature;
pub mod sizes;
pub mod sketches;
mod text;

pub use aggregation::{Preference, Primitive, Ranking, sortable_double};
pub use arrays::{
    Flat, build, child, narrow_decimals, nulls, physical, relaid_decimals, repeat, value_at,
    wide_decimals,
};
pub use builder::Builder;
pub use eval::{Frame, Place};
pub use expr::{Attribute, ColumnId, Expr, ExprKind};
pub use functions::lambda_parameters;
pub use java_regex::{Regex, compile as compile_regex};
pub use key_set::KeySet;
pub use properties::{Comparison, Meaning};
pub use settings::{Env, Settings};
pub use text::checked_text;
