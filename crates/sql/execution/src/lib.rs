//! Runs a logical plan on the engine.
//!
//! ```text
//!   optimized plan --> physical planner --> stages that are ready --> runner --> engine's jobs
//!                             ^                                          |
//!                             +------------- measured sizes -------------+
//! ```
//!
//! - The **planner** chooses exchanges and join algorithms, as far as the sizes so far allow.
//! - Its result is a **physical plan**: a DAG of stages, each a tree of operators that share a task.
//! - The **runner** turns each ready stage into nodes of the lineage graph, and submits them all at
//!   once. Recovery, locality and caching are therefore the engine's own, as for any RDD.
//! - In tasks, **operators** pull Arrow batches from each other.
//!
//! This crate is internal: programs use `firesteel`.

mod context;
mod operators;
mod physical;
mod planner;
mod runner;

pub use context::QueryContext;
pub use operators::cache::columnar_format;
pub use operators::to_engine_error;
pub use runner::{
    Observed, Observer, calling_origin, discard, explain, explain_analyze, export, import, persist,
    stream, to_node,
};
