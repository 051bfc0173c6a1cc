//! `firesteel._native`: everything that the Python package does for each record or each task.
//!
//! One library plays three parts, often in different processes:
//!
//! - The [`driver`] turns the package's pickled programs into nodes of the engine's graph.
//! - In an [`executor`], those nodes' operators hand their programs to a worker, and move chunks of
//!   encoded records between it and the store. No Python runs there.
//! - A [`worker`] is a Python process that runs one task at a time.

mod chunk;
mod command;
mod driver;
mod error;
mod executor;
mod freed;
mod hash;
mod object;
mod sealed;
mod shipment;
mod size;
#[cfg(feature = "sql")]
mod sql;
mod wire;
mod worker;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::command::run_command;
    #[pymodule_export]
    use crate::driver::ranges::{bound_positions, partition_sample_size};
    #[pymodule_export]
    use crate::driver::{BroadcastHandle, Engine, Node, Save, ScratchFolder, Storage, Submitted};
    #[pymodule_export]
    use crate::executor::serve_as_executor;
    #[pymodule_export]
    use crate::hash::portable_hash;
    #[pymodule_export]
    use crate::object::steady_the_hash_of_none;
    #[pymodule_export]
    use crate::shipment::fetch_binary;
    #[cfg(feature = "sql")]
    #[pymodule_export]
    use crate::sql::{Lacking, Server, Session, split_statements, sql_functions};
    #[pymodule_export]
    use crate::worker::{ResultIterable, all_gather, fetch_broadcast, serve_as_worker};
}
