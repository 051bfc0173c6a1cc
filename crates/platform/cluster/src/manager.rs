//! What a driver needs from whatever owns the machines: listed workers, Kubernetes or YARN.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::credentials::Credentials;
use crate::depot::Digest;

/// Holds the name of an executor's machine, as a file system's blocks would name it.
pub const HOST_VARIABLE: &str = "FIRESTEEL_HOST";
/// The next step after a process has been killed for its memory.
pub const MEMORY_HINT: &str =
    "hint: raise spark.executor.memoryOverhead, or have tasks hold less at a time";

/// Cores and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// How many cores.
    pub cores: usize,
    /// In MiB, with any overhead.
    pub memory_mib: u64,
}

impl Size {
    /// How many of `part` fit in it.
    pub fn holds(self, part: Self) -> usize {
        (self.cores / part.cores.max(1)).min((self.memory_mib / part.memory_mib.max(1)) as usize)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cores = if self.cores == 1 { "core" } else { "cores" };
        write!(out, "{} {cores} and {} MiB", self.cores, self.memory_mib)
    }
}

/// What an executor on another machine runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Payload {
    /// The driver's own binary, which is in its depot.
    Binary {
        /// Where the driver has it.
        path: PathBuf,
        /// Its file's name.
        name: String,
        /// What to ask the depot for.
        digest: Digest,
    },
    /// A Python that has the same build of Firesteel installed.
    Python {
        /// The one that the user chose, if any.
        interpreter: Option<String>,
        /// What to run it with.
        arguments: Vec<String>,
    },
}

/// An application, as a manager sees it.
#[derive(Clone)]
pub struct Application {
    /// Sixteen hexadecimal digits.
    pub id: String,
    /// The user's name for it.
    pub name: String,
    /// What its executors run.
    pub payload: Payload,
    /// What each of them takes.
    pub size: Size,
    /// Their variables, which may hold secrets.
    pub environment: BTreeMap<String, String>,
    /// The host and port that they call.
    pub driver: String,
    /// What they prove themselves with.
    pub credentials: Credentials,
    /// Tells the driver. It takes the driver's lock.
    pub report: Arc<dyn Fn(Report) + Send + Sync>,
}

/// News for the driver.
#[derive(Debug)]
pub enum Report {
    /// An executor has gone, or will never come.
    Ended {
        /// Which one.
        executor: u64,
        /// Follows "it", as in "was killed for using too much memory".
        reason: String,
        /// False if it was taken away through no fault of its tasks.
        crashed: bool,
    },
    /// Some executors have nowhere to run for now.
    Waiting {
        /// How many. Zero when that is over.
        executors: usize,
        /// The cause and the next step.
        reason: String,
    },
    /// Something that the user should hear of, though the application goes on.
    Warning(String),
    /// A host's rack.
    Rack {
        /// The machine.
        host: String,
        /// Its rack.
        rack: String,
    },
}

/// A cluster that has been reached, and holds nothing of ours yet.
pub trait Cluster {
    /// One of its machines. The driver listens on the address from which it would reach that.
    fn landmark(&self) -> io::Result<SocketAddr>;

    /// Registers an application.
    fn manage(self: Box<Self>, application: Application) -> io::Result<Box<dyn Manager>>;
}

/// Starts and ends one application's executors. Its methods are called from one thread.
pub trait Manager: Send {
    /// Notes that an executor is wanted, if possible on the host `near`.
    fn start(&mut self, executor: u64, near: Option<String>);

    /// Notes that an executor, which may not have started, is no longer wanted.
    fn end(&mut self, executor: u64);

    /// Acts on the notes, reports what has happened, and says when to call again.
    ///
    /// `is_awaited` if the driver is waiting to hear why an executor has gone. An error is the end
    /// of the application.
    fn poll(&mut self, is_awaited: bool) -> io::Result<Duration>;

    /// What a [`Janitor`](crate::Janitor) would need to release all that it holds.
    fn leftovers(&self) -> Option<String> {
        None
    }

    /// Releases all that it holds. `failure` is why the application failed, if it did.
    fn finish(self: Box<Self>, failure: Option<String>) -> io::Result<()>;
}

/// A driver to run inside a cluster.
#[derive(Clone, Debug)]
pub struct Submission {
    /// The user's name for it.
    pub name: String,
    /// The program and its arguments. It starts in the folder that has `files`.
    pub command: Vec<String>,
    /// Makes a process of the same program, or of the same Python, that takes a role.
    pub role_command: Vec<String>,
    /// Files of this machine, by the names that they get there.
    pub files: BTreeMap<String, PathBuf>,
    /// Its variables, which may hold secrets.
    pub environment: BTreeMap<String, String>,
    /// What it takes.
    pub size: Size,
    /// How long it may wait for a place.
    pub patience: Duration,
}

/// Follows a submitted driver.
pub trait Submitted: Send {
    /// Says what is new, and whether the driver has ended well. An error says how it ended badly.
    fn poll(&mut self, say: &mut dyn FnMut(&str)) -> io::Result<bool>;
}
