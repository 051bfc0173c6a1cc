//! The main function of an executor process.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::{env, io, process, thread};

use firesteel_cluster::{HOST_VARIABLE, Invitation, Port, Sender, exit_with_group, host_name};
use firesteel_scheduler::ExecutorId;
use parking_lot::Mutex;
use signal_hook::consts::SIGPIPE;

use super::Executor;
use crate::config::ExecutorSettings;
use crate::protocol::{self, Hello, ToDriver};

/// Where the executors of a local master run.
pub(crate) const LOCAL_HOST: &str = "localhost";

/// Set in the environment by a front end whose executors must finish starting up first, and which
/// then calls [`serve_if_invited`] itself.
pub const STARTS_ITSELF: &str = "FIRESTEEL_EXECUTOR_STARTS_ITSELF";

pub(crate) fn serve_if_started_as_this_program() {
    if env::var_os(STARTS_ITSELF).is_none() {
        serve_if_invited();
    }
}

/// If this process was started as an executor or for an errand, does that and never returns.
pub fn serve_if_invited() {
    crate::clusters::run_errand_if_given();
    let Some(invitation) = Invitation::receive().transpose() else { return };
    let started = Arc::<OnceLock<Arc<Executor>>>::default();
    let Err(error) = invitation.and_then(|invitation| serve(invitation, &started));
    // A driver that has gone is the ordinary end of an executor.
    let is_ordinary =
        matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset);
    if !is_ordinary {
        eprintln!("firesteel: an executor cannot go on: {error}");
    }
    // A status says more than a kill. All that a container's first process started ends with it.
    if started.get().is_none() || process::id() == 1 {
        process::exit((!is_ordinary).into());
    }
    exit_with_group()
}

fn serve(invitation: Invitation, started: &Arc<OnceLock<Arc<Executor>>>) -> io::Result<Infallible> {
    // Rust's runtime has not run, so writing to a closed pipe would still end the process.
    signal_hook::flag::register(SIGPIPE, Arc::default())?;
    let (id, connection) = (ExecutorId(invitation.executor), invitation.call()?);
    // The network that leads to the driver is the one that the other executors are on.
    let own_address = connection.local_address()?.ip();
    let (sender, mut receiver) = connection.split();
    let mut settings: ExecutorSettings = protocol::read(&mut receiver, None)?;
    let mut host = LOCAL_HOST.to_owned();
    if invitation.is_remote() {
        sender.hang_up_after(settings.network_timeout)?;
        settings.choose_local_dirs()?;
        host = env::var(HOST_VARIABLE).unwrap_or_else(|_| host_name());
    }
    let (credentials, serving) = (invitation.credentials, started.clone());
    let port = Port::bind(own_address, settings.port, settings.port_retries)?;
    let listener = port.serve(&credentials, None, move |connection| {
        if let Err(error) = serving.wait().serve_peer(connection) {
            tracing::debug!(%error, "a peer's connection ended");
        }
    })?;
    let sender = Mutex::new(sender);
    send(
        &sender,
        &Hello { executor: id, address: listener.address(), host, process_id: process::id() },
    )?;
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
