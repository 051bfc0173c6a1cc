//! The benchmark's workloads, written on Firesteel's public API as a user would write them.
//!
//! Those that iterate call `lap` at the end of each iteration.

pub mod graphs;
pub mod kmeans;
pub mod learning;
pub mod logmine;
pub mod logreg;
pub mod pagerank;
pub mod sort;
pub mod tasks;
mod vectors;
pub mod wordcount;
