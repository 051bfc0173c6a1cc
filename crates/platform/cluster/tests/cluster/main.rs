//! The cluster crate's promises, checked against real sockets and processes.

mod encryption;
mod master;
mod process;
mod transport;

use std::time::Duration;

use firesteel_cluster::Patience;

/// Long enough for a loaded machine. No passing test waits this long.
const PATIENT: Patience = Patience { silence: Duration::from_secs(30), abort: &|| false };
