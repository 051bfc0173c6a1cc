//! Runs executors and drivers in YARN containers, speaking Hadoop's RPC with no JVM.
//!
//! The ApplicationMaster is a part of the driver: an unmanaged one in client mode, and in cluster
//! mode the one that YARN launched. Programs, variables and the secret reach containers as files
//! in a private staging folder, because YARN copies a container's own command and variables to logs.

mod client;
mod master;
mod messages;
mod registration;
mod staging;
mod submit;

pub use client::{Yarn, clear_up};
pub use submit::{finish_after_driver, submit};

/// Spark's settings, with their defaults.
pub type Settings = std::collections::BTreeMap<String, String>;
