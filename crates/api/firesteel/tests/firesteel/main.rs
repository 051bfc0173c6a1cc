//! Whole programs on real threads and real executor processes, which run this same binary.

mod bad_input;
mod chains;
mod checkpoints;
mod execution;
mod files;
mod losses;
mod memory;
mod output;
mod placement;
mod records;
mod retries;
mod rollback;
mod size;
#[cfg(feature = "sql")]
mod sql;
mod support;
