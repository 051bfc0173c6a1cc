//! Firesteel's authenticated transport and executor launchers.
//!
//! A driver generates [`Credentials`], starts a [`Listener`], and launches each [`ExecutorProcess`]
//! with an [`Invitation`]. The executor opens a [`Connection`] back, and the two exchange frames.
//! Everything runs on plain threads and blocking sockets.
//!
//! On other machines a [`Manager`] starts the executors, connections use TLS, and a [`Courier`]
//! fetches the driver's binary and files from its [`Depot`]. The manager of listed hosts is here,
//! with their [`Worker`]; those of Kubernetes and YARN are crates of their own.
//!
//! Invariant: no frame is read from a peer until it has proved the secret. Only the depot and a
//! worker talk to another build. This crate never decides where a task runs.

#[cfg(feature = "blocking")]
pub mod blocking;
mod certificate;
mod connection;
mod courier;
mod credentials;
mod depot;
mod frames;
mod handshake;
mod hosts;
mod invitation;
mod janitor;
mod listener;
mod manager;
mod master;
mod memory;
mod patience;
mod process;
mod role;
mod tls;
mod worker;

use std::fmt::Display;
use std::fs::DirBuilder;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub use certificate::Certificate;
pub use connection::{Closer, Connection, resolve, route_to};
pub use courier::Courier;
pub use credentials::Credentials;
pub use depot::{Depot, Digest};
pub use frames::{Receiver, Sender};
pub use hosts::Workers;
pub use hosts::list::WORKER_PORT;
pub use invitation::Invitation;
pub use janitor::Janitor;
pub use listener::{Listener, Port};
pub use manager::{
    Application, Cluster, HOST_VARIABLE, MEMORY_HINT, Manager, Payload, Report, Size, Submission,
    Submitted,
};
pub use master::{Master, MasterError};
pub use memory::machine_memory;
pub use patience::{Abort, Patience};
pub use process::{ExecutorProcess, Program, describe_ending, exit_with_group, last_words};
pub use role::{ROLE_ARGUMENT, ROLE_VARIABLE, role};
pub use worker::{Worker, WorkerOptions};

/// This machine's name.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A host's name without its domain, since the services on one machine seldom agree on that.
pub fn short_host_name(host: &str) -> String {
    let is_address = host.parse::<IpAddr>().is_ok();
    host.split('.').next().filter(|_| !is_address).unwrap_or(host).to_ascii_lowercase()
}

/// Puts what was being done in front of an error.
pub fn because(context: impl Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{context}: {error}"))
}

/// Makes a folder, and any that are missing above it, for this user alone.
fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
