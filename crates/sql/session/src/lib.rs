//! Spark SQL on Firesteel's engine.
//!
//! A query goes through four steps:
//!
//! 1. [`resolve`] looks its names up by Spark's rules, and gives a [`Plan`](firesteel_plan::Plan).
//! 2. [`firesteel_optimizer`] puts caches in, moves filters down and orders joins.
//! 3. [`planner`] turns the plan into nodes of the lineage graph. It runs each shuffle as it comes to
//!    it, and plans what follows from the measured sizes.
//! 4. In tasks, [`operators`] pass each other Arrow batches. Those that join, aggregate and sort are
//!    DataFusion's.
//!
//! This crate is internal: programs use `firesteel`.

#![allow(missing_docs, reason = "internal, and mostly named after SQL's own words")]

mod files;
pub mod lacking;
mod operators;
mod planner;
mod resolve;
mod session;

pub use firesteel_functions::registry::functions;
pub use firesteel_plan::PythonCall;
pub use operators::batches::{Frames, decode, encode};
pub use operators::for_the_engine;
pub use planner::Observed;
pub use resolve::Relation;
pub use session::{Application, Interpreter, Request, Session};
