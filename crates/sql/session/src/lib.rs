//! Spark SQL on Firesteel's engine.
//!
//! A query goes through three steps:
//!
//! 1. [`resolve`] looks its names up by Spark's rules, and gives a [`Plan`](firesteel_plan::Plan).
//! 2. [`firesteel_optimizer`] puts caches in, moves filters down and orders joins.
//! 3. [`firesteel_execution`] plans its stages and runs them.
//!
//! This crate is internal: programs use `firesteel`.

#![allow(missing_docs, reason = "internal, and mostly named after SQL's own words")]

mod files;
pub mod lacking;
mod resolve;
mod session;

pub use firesteel_execution::{Observed, to_engine_error};
pub use firesteel_functions::registry::functions;
pub use firesteel_plan::PythonCall;
pub use firesteel_tables::batches::{Frames, decode, encode};
pub use resolve::Relation;
pub use session::{Application, Interpreter, Request, Session};
