//! A process that outlives a killed driver, to release what the driver held in a cluster manager.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use crate::process::Program;
use crate::role::{ROLE_ARGUMENT, ROLE_VARIABLE, role};

/// Waits for this process to end. Dropping it sends it away with nothing done.
#[derive(Debug)]
pub struct Janitor(Child);

impl Janitor {
    /// Starts `program` with a note of what there is to release, which may hold secrets.
    pub fn start(program: &Program, note: &str) -> io::Result<Self> {
        let mut command = program.command();
        command.arg(ROLE_ARGUMENT).env(ROLE_VARIABLE, "janitor ").process_group(0);
        // Holding our output open would keep whoever reads it waiting.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let janitor = Self(command.spawn()?);
        janitor.0.stdin.as_ref().expect("it is piped").write_all(note.as_bytes())?;
        Ok(janitor)
    }

    /// In a janitor, gives the note once the driver has gone. Anywhere else, nothing.
    pub fn await_note() -> Option<io::Result<String>> {
        role("janitor").map(|_| io::read_to_string(io::stdin()))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
