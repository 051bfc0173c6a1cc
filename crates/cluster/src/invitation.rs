//! How a new executor learns that it is one, and whom to call.
//!
//! The invitation waits in a pipe that is the executor's standard input, so the secret is never in
//! its arguments or environment. A variable names that pipe. A program that a task starts inherits
//! the variable, but has another standard input or finds the pipe empty.
//!
//! The parent's process id would not do as the mark: an executor whose driver died early would take
//! itself for an ordinary program, and run the user's `main`.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, str};

use crate::credentials::Credentials;
use crate::process;

const PIPE_VARIABLE: &str = "FIRESTEEL_INVITATION_PIPE";

/// The pipe can be read only once.
static RECEIVED: OnceLock<Invitation> = OnceLock::new();

/// What a new executor is told.
#[derive(Clone, Debug)]
pub struct Invitation {
    /// The number by which the driver knows this executor.
    pub executor: u64,
    /// Where the driver listens.
    pub driver: SocketAddr,
    /// The application's secret, with the build id of the process that holds this value.
    pub credentials: Credentials,
}

impl Invitation {
    /// The invitation, if [`ExecutorProcess::start`](crate::ExecutorProcess::start) started this
    /// process. It may be called before `main`, and again later.
    pub fn receive() -> io::Result<Option<Self>> {
        if let Some(invitation) = RECEIVED.get() {
            return Ok(Some(invitation.clone()));
        }
        let Ok(pipe) = env::var(PIPE_VARIABLE) else { return Ok(None) };
        let mut message = Vec::new();
        if identify(io::stdin()).is_ok_and(|input| input == pipe) {
            io::stdin().read_to_end(&mut message)?;
        }
        if message.is_empty() {
            return Ok(None);
        }
        let invitation = Self::decode(&message)?;
        process::restore_name();
        Ok(Some(RECEIVED.get_or_init(|| invitation).clone()))
    }

    pub(crate) fn was_received() -> bool {
        RECEIVED.get().is_some()
    }

    /// Writes the invitation before the child exists, so the write can neither block nor break.
    pub(crate) fn attach(&self, command: &mut Command) -> io::Result<()> {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(&self.credentials.secret)?;
        write!(writer, "{} {}", self.executor, self.driver)?;
        command.env(PIPE_VARIABLE, identify(&reader)?).stdin(reader);
        Ok(())
    }

    fn decode(message: &[u8]) -> io::Result<Self> {
        let fields = || {
            let (secret, text) = message.split_first_chunk()?;
            let (executor, driver) = str::from_utf8(text).ok()?.split_once(' ')?;
            Some((*secret, executor.parse().ok()?, driver.parse().ok()?))
        };
        let (secret, executor, driver) = fields().ok_or_else(|| {
            io::Error::new(ErrorKind::InvalidData, "the executor's invitation is damaged")
        })?;
        Ok(Self { executor, driver, credentials: Credentials::with_secret(secret)? })
    }
}

fn identify(file: impl AsFd) -> io::Result<String> {
    let status = rustix::fs::fstat(file)?;
    Ok(format!("{}:{}", status.st_dev, status.st_ino))
}
