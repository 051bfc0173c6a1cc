//! The main function of an executor process.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use firesteel_cluster::{Connection, Invitation, Listener, Patience, Sender, exit_with_group};
use firesteel_scheduler::ExecutorId;
use parking_lot::Mutex;
use signal_hook::consts::SIGPIPE;

use super::Executor;
use crate::protocol::{self, Hello, ToDriver};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);

/// Set in the environment by a front end whose executors must finish starting up first, and which
/// then calls [`serve_if_invited`] itself.
pub const STARTS_ITSELF: &str = "FIRESTEEL_EXECUTOR_STARTS_ITSELF";

pub(crate) fn serve_if_started_as_this_program() {
    if std::env::var_os(STARTS_ITSELF).is_none() {
        serve_if_invited();
    }
}

/// If a driver started this process as an executor, serves it and never returns.
pub fn serve_if_invited() {
    let Some(invitation) = Invitation::receive().transpose() else { return };
    let Err(error) = invitation.and_then(serve);
    // A driver that has gone is the ordinary end of an executor.
    if !matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) {
        eprintln!("firesteel: an executor cannot go on: {error}");
    }
    exit_with_group()
}

fn serve(Invitation { executor, driver, credentials }: Invitation) -> io::Result<Infallible> {
    // Rust's runtime has not run, so writing to a closed pipe would still end the process.
    signal_hook::flag::register(SIGPIPE, Arc::default())?;
    let id = ExecutorId(executor);
    let started = Arc::<OnceLock<Arc<Executor>>>::default();
    let serving = started.clone();
    let listener = Listener::start(&credentials, move |connection| {
        if let Err(error) = serving.wait().serve_peer(connection) {
            tracing::debug!(%error, "a peer's connection ended");
        }
    })?;

    let patience = Patience { silence: CONNECT_TIMEOUT, abort: &|| false };
    let (sender, mut receiver) = Connection::open(driver, &credentials, patience)?.split();
    let sender = Mutex::new(sender);
    send(&sender, &Hello { executor: id, address: listener.address() })?;
    let settings = protocol::read(&mut receiver, Some(patience))?;
    let uplink = move |message: ToDriver| {
        if send(&sender, &message).is_err() {
            exit_with_group();
        }
    };
    let executor = Executor::start(id, settings, Arc::new(uplink), Some(credentials))?;
    let executor = started.get_or_init(|| executor);

    let beating = executor.clone();
    thread::Builder::new().name("firesteel-beat".into()).spawn(move || beating.beat())?;
    loop {
        executor.receive(protocol::read(&mut receiver, None)?);
    }
}

fn send<M: firesteel_codec::Value>(sender: &Mutex<Sender>, message: &M) -> io::Result<()> {
    let mut sender = sender.lock();
    protocol::write(&mut sender, message, None)?;
    sender.flush(None)
}

impl Executor {
    fn beat(&self) {
        loop {
            thread::sleep(self.settings.heartbeat_interval);
            let running = self.running.lock();
            let progress = running.iter().map(|(id, task)| (*id, task.0.records.load(Relaxed)));
            let heartbeat = ToDriver::Heartbeat(progress.collect());
            drop(running);
            (self.uplink)(heartbeat);
        }
    }
}
