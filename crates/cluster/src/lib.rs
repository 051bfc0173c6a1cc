//! Firesteel's authenticated transport and executor launchers.
//!
//! A driver generates [`Credentials`], starts a [`Listener`], and launches each [`ExecutorProcess`]
//! with an [`Invitation`]. The executor opens a [`Connection`] back, and the two exchange frames.
//! Everything runs on plain threads and blocking sockets.
//!
//! Invariant: no frame is read from a peer until it has proved the secret and shown the same build.
//! This crate never decides where a task runs, and does not know what a frame holds.

mod connection;
mod credentials;
mod frames;
mod handshake;
mod invitation;
mod listener;
mod master;
mod memory;
mod patience;
mod process;

pub use connection::{Closer, Connection};
pub use credentials::Credentials;
pub use frames::{Receiver, Sender};
pub use invitation::Invitation;
pub use listener::Listener;
pub use master::{Master, MasterError};
pub use memory::machine_memory;
pub use patience::{Abort, Patience};
pub use process::{ExecutorProcess, Program, describe_ending, exit_with_group};
