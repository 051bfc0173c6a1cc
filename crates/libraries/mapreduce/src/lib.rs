//! MapReduce, and HaLoop's loops of it, on Firesteel's public API.
//!
//! Start from [`map_reduce`] for one job, and from [`Loop`] for one that repeats. Closures capture
//! nothing, as in [`firesteel::Rdd`].

mod job;
mod looping;
mod values;

pub use job::{MapReduce, map_reduce};
pub use looping::{Loop, Outcome};
pub use values::Values;
