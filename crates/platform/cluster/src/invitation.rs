//! How a new executor learns that it is one, and whom to call.
//!
//! The invitation waits in a pipe that is the executor's standard input, so the secret is never in
//! its arguments or environment. A variable names that pipe. A program that a task starts inherits
//! the variable, but has another standard input or finds the pipe empty.
//!
//! The parent's process id would not do as the mark: an executor whose driver died early would take
//! itself for an ordinary program, and run the user's `main`.
//!
//! Kubernetes and YARN cannot pass a pipe. They give a role, which names a file with the secret.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, str};

use crate::connection::{Connection, resolve};
use crate::credentials::{Credentials, Token};
use crate::patience::Patience;
use crate::process;
use crate::role::role;

pub(crate) const CALLING_THE_DRIVER: Patience =
    Patience { silence: Duration::from_secs(60), abort: &|| false };
const PIPE_VARIABLE: &str = "FIRESTEEL_INVITATION_PIPE";

/// The pipe can be read only once.
static RECEIVED: OnceLock<Invitation> = OnceLock::new();

/// What a new executor is told.
#[derive(Clone, Debug)]
pub struct Invitation {
    /// The number by which the driver knows this executor.
    pub executor: u64,
    /// The host and port at which the driver listens.
    pub driver: String,
    /// The application's secret, with the build id of the process that holds this value.
    pub credentials: Credentials,
}

impl Invitation {
    /// The invitation, if this process was started as an executor. It may be called before `main`, and again later.
    pub fn receive() -> io::Result<Option<Self>> {
        if let Some(invitation) = RECEIVED.get() {
            return Ok(Some(invitation.clone()));
        }
        if let Some(details) = role("executor") {
            let invitation = Self::from_role(&details)?;
            return Ok(Some(RECEIVED.get_or_init(|| invitation).clone()));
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

    /// The role of an executor that a cluster manager starts.
    pub fn role(executor: impl std::fmt::Display, driver: &str, secret_file: &str) -> String {
        format!("executor {executor} {driver} {secret_file}")
    }

    /// Whether the driver may be on another machine.
    pub fn is_remote(&self) -> bool {
        self.credentials.tls.is_some()
    }

    /// Connects to the driver.
    pub fn call(&self) -> io::Result<Connection> {
        let open = |address| Connection::open(address, &self.credentials, CALLING_THE_DRIVER);
        resolve(&self.driver).and_then(open).map_err(|error| {
            let hint = match error.kind() {
                _ if !self.is_remote() => return error,
                ErrorKind::Unsupported => {
                    "install the driver's own wheel, or its own binary, wherever executors run"
                }
                _ => {
                    "executors call the driver; set spark.driver.host and spark.driver.port to an \
                     address that they can reach"
                }
            };
            io::Error::other(format!("{error}\nhint: {hint}"))
        })
    }

    pub(crate) fn was_received() -> bool {
        RECEIVED.get().is_some()
    }

    /// Writes the invitation before the child exists, so the write can neither block nor break.
    pub(crate) fn attach(&self, command: &mut Command) -> io::Result<()> {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(&self.credentials.secret)?;
        write!(writer, "{} {} {}", self.executor, self.driver, self.is_remote())?;
        command.env(PIPE_VARIABLE, identify(&reader)?).stdin(reader);
        Ok(())
    }

    fn decode(message: &[u8]) -> io::Result<Self> {
        let (secret, text) = message.split_first_chunk().ok_or_else(damaged)?;
        let (executor, driver, is_remote) = fields(str::from_utf8(text).map_err(|_| damaged())?)?;
        let credentials = Credentials::with_secret(*secret, is_remote == "true")?;
        Ok(Self { executor, driver, credentials })
    }

    fn from_role(details: &str) -> io::Result<Self> {
        let (executor, driver, file) = fields(details)?;
        let text = fs::read(file).map_err(crate::because(format_args!("cannot read {file}")))?;
        let mut secret = Token::default();
        hex::decode_to_slice(text, &mut secret).map_err(|_| damaged())?;
        Ok(Self { executor, driver, credentials: Credentials::with_secret(secret, true)? })
    }
}

fn fields(text: &str) -> io::Result<(u64, String, &str)> {
    let (executor, rest) = text.split_once(' ').ok_or_else(damaged)?;
    let (driver, last) = rest.split_once(' ').ok_or_else(damaged)?;
    Ok((executor.parse().map_err(|_| damaged())?, driver.to_owned(), last))
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the executor's invitation is damaged")
}

fn identify(file: impl AsFd) -> io::Result<String> {
    let status = rustix::fs::fstat(file)?;
    Ok(format!("{}:{}", status.st_dev, status.st_ino))
}
