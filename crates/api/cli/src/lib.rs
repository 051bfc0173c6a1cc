//! `firesteel worker` and `firesteel history`, for both this crate's binary and the Python package.
//!
//! This crate's library is internal: programs use `firesteel`.

mod history;
mod worker;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// What the Python package knows, and the binary does not. Flags come before these.
#[derive(Default)]
pub struct Defaults {
    /// The interpreter of Python applications that choose none.
    pub python: Option<String>,
    /// The history server's settings.
    pub settings: BTreeMap<String, String>,
}

/// Firesteel's servers. The Python package's command also has submit, shell, sql and more.
#[derive(Parser)]
#[command(name = "firesteel", version)]
enum Command {
    /// Offer this machine to drivers
    Worker(worker::Flags),
    /// Show applications' event logs
    History(history::Flags),
}

/// Serves until SIGINT or SIGTERM, and gives the exit status. `arguments` start with the command.
pub fn run(arguments: impl IntoIterator<Item = OsString>, defaults: Defaults) -> u8 {
    let outcome = match Command::try_parse_from(["firesteel".into()].into_iter().chain(arguments)) {
        Ok(Command::Worker(flags)) => worker::run(flags, defaults.python),
        Ok(Command::History(flags)) => history::run(flags, defaults.settings),
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    outcome.inspect_err(|error| eprintln!("firesteel: {error}")).is_err().into()
}

/// The handlers come first, so that whoever has read `greeting` can stop the server cleanly.
fn serve_until_stopped(greeting: &str) -> Outcome {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    writeln!(io::stdout(), "{greeting}")?;
    signals.forever().next();
    Ok(())
}
