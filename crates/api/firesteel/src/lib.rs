//! Lazy, immutable, partitioned datasets that stay in memory across a cluster and are rebuilt from
//! their lineage when a machine dies: Apache Spark's model, with ordinary Rust closures.
//!
//! ```
//! let cx = firesteel::Context::from_env()?; // FIRESTEEL_MASTER, else local[*]
//! let lines = cx.parallelize(["ERROR node-7", "INFO node-7", "ERROR node-2"].map(String::from), 2);
//! let errors = lines.filter(|line| line.starts_with("ERROR")).cache();
//! assert_eq!(errors.count()?, 2);
//!
//! let host = String::from("node-7");
//! let on_host = errors.with(host).filter(|host, line| line.contains(host.as_str()));
//! assert_eq!(on_host.collect()?, ["ERROR node-7"]);
//! # Ok::<(), firesteel::Error>(())
//! ```
//!
//! A [`Context`] makes an [`Rdd`] from files or a collection. Transformations make others from it
//! and run nothing; an action runs a job and returns a [`Result`].
//!
//! Closures run in executors, which may be other processes, so they capture nothing. Values reach
//! them through [`Rdd::with`] or a [`Broadcast`]. A closure that captures does not build:
//!
//! ```compile_fail,E0080
//! let cx = firesteel::Context::local(2)?;
//! let least = 5;
//! cx.range(0..10, 2).filter(|n| *n >= least).count()?;
//! # Ok::<(), firesteel::Error>(())
//! ```

#[macro_use]
mod closure;

mod action;
#[cfg(feature = "mimalloc")]
mod allocator;
mod context;
mod group;
mod iterate;
mod partitioner;
mod persist;
mod range_bounds;
mod rdd;
mod record;
mod sharing;
mod shuffle;
mod source;
mod spill;
#[cfg(feature = "sql")]
pub mod sql;
mod stream;
mod text_key;
mod transform;

pub use action::{LocalIter, Stats};
pub use context::Context;
pub use firesteel_engine::events::{Event, EventKind};
pub use firesteel_engine::log::warn;
pub use firesteel_engine::{
    Config, Error, ErrorKind, ExecutorStatus, Locality, Result, StorageLevel,
};
pub use firesteel_files::{Compression, CsvOptions};
pub use group::{Group, GroupIntoIter, GroupIter};
pub use iterate::Rounds;
pub use partitioner::Partitioner;
pub use rdd::{Rdd, With};
pub use record::{Key, Record, Shared, SortKey};
pub use sharing::{Accumulate, Accumulator, Broadcast, TaskContext};
pub use source::Source;
pub use stream::Records;

/// The manual's Rust programs run from this crate's folder.
#[cfg(all(doctest, feature = "sql"))]
mod manual {
    #[doc = include_str!("../../../../docs/rust.md")]
    struct Guide;
    #[doc = include_str!("../../../../docs/configuration.md")]
    struct Configuration;
}
