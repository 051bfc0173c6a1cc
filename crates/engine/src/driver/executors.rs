//! Starts executors, keeps a link to each, and notices when one goes.
//!
//! However a loss is noticed (its process ends, its socket closes, it falls silent), the scheduler
//! declares it, and `remove_executor` is the one place that acts on it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::{fs, io, iter, mem};

use firesteel_cluster::{
    Closer, Connection, Credentials, ExecutorProcess, Invitation, Listener, Program, Sender,
};
use firesteel_scheduler::{Event, ExecutorId};
use firesteel_store::Usage;

use super::commands::State;
use super::{Core, Driver};
use crate::events::EventKind;
use crate::executor::Executor;
use crate::protocol::{self, Chore, Hello, ToExecutor};

/// Where the executors of a local master run.
pub(super) const HOST: &str = "localhost";

/// What it takes to start executor processes.
pub(super) struct Launcher {
    program: Arc<Program>,
    credentials: Credentials,
    listener: Listener,
    supervisors: Vec<JoinHandle<()>>,
}

#[derive(Default)]
pub(super) struct Link {
    /// `None` until the executor has said hello.
    channel: Option<Channel>,
    process: Option<Arc<ExecutorProcess>>,
    /// Where other executors fetch its blocks.
    pub(super) address: Option<SocketAddr>,
}

enum Channel {
    Inside(Arc<Executor>),
    /// A thread does the writing, because the executor may have stopped reading.
    Socket(mpsc::Sender<ToExecutor>, Closer),
}

/// A live executor and what it holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExecutorStatus {
    /// Its id, which no later executor takes.
    pub id: u64,
    /// Its process: the driver's own on a `local` master.
    pub process_id: u32,
    /// The bytes that the cache, shuffle output and operators may use together.
    pub budget: u64,
    /// How many partitions it caches, in memory or on disk.
    pub cached_blocks: u64,
    /// The memory that they take.
    pub cached_bytes: u64,
    /// How many map outputs it holds, in memory or on disk.
    pub shuffle_outputs: u64,
    /// The memory that they take.
    pub shuffle_bytes: u64,
    /// The memory that running tasks have reserved.
    pub reserved_bytes: u64,
    /// The size of its scratch files.
    pub disk_bytes: u64,
}

/// The executors that have yet to answer. The caller waits until every sender has gone.
pub(super) type UsageRequest = BTreeMap<ExecutorId, mpsc::Sender<ExecutorStatus>>;

impl Driver {
    /// Asks each live executor what it holds, once it has dropped what it was told to drop.
    pub fn executors(&self) -> Vec<ExecutorStatus> {
        let (sender, answers) = mpsc::channel();
        let mut state = self.core.state.lock();
        state.release(&self.core);
        let request = state.next_usage_request;
        state.next_usage_request += 1;
        let asked = state.ready_executors().zip(iter::repeat(sender)).collect::<UsageRequest>();
        state.usage_requests.insert(request, asked);
        state.tell_all(&Chore::ReportUsage { request });
        drop(state);
        let mut executors: Vec<_> = answers.iter().collect();
        self.core.state.lock().usage_requests.remove(&request);
        executors.sort_by_key(|executor| executor.id);
        executors
    }
}

impl Launcher {
    pub(super) fn new(core: &Arc<Core>, program: Option<Program>) -> io::Result<Self> {
        let program = Arc::new(program.map_or_else(Program::this_program, Ok)?);
        let credentials = Credentials::generate()?;
        let core = Arc::downgrade(core);
        let listener = Listener::start(&credentials, move |connection| {
            if let Some(core) = core.upgrade()
                && let Err(error) = core.serve(connection)
            {
                tracing::debug!(%error, "an executor's connection ended");
            }
        })?;
        Ok(Self { program, credentials, listener, supervisors: Vec::new() })
    }

    fn launch(&mut self, core: Arc<Core>, executor: ExecutorId) -> io::Result<()> {
        let program = self.program.clone();
        let (driver, credentials) = (self.listener.address(), self.credentials.clone());
        let invitation = Invitation { executor: executor.0, driver, credentials };
        let supervise = move || core.supervise(executor, &program, &invitation);
        self.supervisors.retain(|supervisor| !supervisor.is_finished());
        self.supervisors
            .push(thread::Builder::new().name("firesteel-watch".into()).spawn(supervise)?);
        Ok(())
    }
}

impl Link {
    pub(super) fn send(&self, message: ToExecutor) {
        match &self.channel {
            Some(Channel::Inside(executor)) => executor.receive(message),
            // If the writer has gone, the loss is on its way to the scheduler.
            Some(Channel::Socket(outbox, _)) => drop(outbox.send(message)),
            None => {}
        }
    }

    fn close(self) {
        if let Some(process) = self.process {
            process.kill();
        }
        match self.channel {
            Some(Channel::Inside(executor)) => executor.stop(),
            Some(Channel::Socket(_, closer)) => closer.close(),
            None => {}
        }
    }
}

impl State {
    pub(super) fn start_executor(&mut self, core: &Core, executor: ExecutorId) {
        self.links.insert(executor, Link::default());
        let started = match (&mut self.launcher, self.core.upgrade()) {
            (Some(launcher), Some(shared)) => launcher.launch(shared, executor),
            _ => start_inside(core, self.core.clone(), executor).map(|inside| {
                let added = self.connect(core, executor, Channel::Inside(inside), None);
                self.follow_ups.extend(added);
            }),
        };
        if let Err(error) = started {
            self.follow_ups.push_back(could_not_start(executor, &error));
        }
    }

    /// `None` if the executor is not expected, or no longer.
    fn connect(
        &mut self,
        core: &Core,
        executor: ExecutorId,
        channel: Channel,
        address: Option<SocketAddr>,
    ) -> Option<Event> {
        let link = self.links.get_mut(&executor).filter(|link| link.channel.is_none())?;
        (link.channel, link.address) = (Some(channel), address);
        self.announce(core, || EventKind::ExecutorAdded { executor: executor.0 });
        core.executors_changed.notify_all();
        let cores = core.settings.executor.cores;
        Some(Event::ExecutorAdded { executor, host: HOST.to_owned(), cores })
    }

    pub(super) fn remove_executor(&mut self, core: &Core, executor: ExecutorId, reason: String) {
        let Some(link) = self.links.remove(&executor) else { return };
        tracing::warn!(%executor, %reason, "lost an executor");
        link.close();
        self.links.values().for_each(|link| link.send(ToExecutor::PeerLost(executor)));
        self.usage_requests.values_mut().for_each(|request| drop(request.remove(&executor)));
        self.any_executor_lost = true;
        core.executors_changed.notify_all();
        self.announce(core, || EventKind::ExecutorLost { executor: executor.0, reason });
    }

    pub(super) fn note_usage(&mut self, request: u64, executor: ExecutorId, usage: Usage) {
        let request = self.usage_requests.get_mut(&request);
        let Some(caller) = request.and_then(|request| request.remove(&executor)) else { return };
        let process = self.links.get(&executor).and_then(|link| link.process.as_ref());
        let _ = caller.send(ExecutorStatus {
            id: executor.0,
            process_id: process.map_or_else(std::process::id, |process| process.id()),
            budget: usage.budget,
            cached_blocks: usage.cached_blocks,
            cached_bytes: usage.cached_bytes,
            shuffle_outputs: usage.shuffle_outputs,
            shuffle_bytes: usage.shuffle_bytes,
            reserved_bytes: usage.reserved_bytes,
            disk_bytes: usage.disk_bytes,
        });
    }

    fn ready_executors(&self) -> impl Iterator<Item = ExecutorId> {
        self.links.iter().filter(|(_, link)| link.channel.is_some()).map(|(id, _)| *id)
    }
}

fn start_inside(core: &Core, driver: Weak<Core>, id: ExecutorId) -> io::Result<Arc<Executor>> {
    let uplink = move |message| {
        if let Some(driver) = driver.upgrade() {
            driver.receive(id, message);
        }
    };
    Executor::start(id, core.settings.executor.clone(), Arc::new(uplink), None)
}

fn could_not_start(executor: ExecutorId, error: &io::Error) -> Event {
    Event::ExecutorLost {
        executor,
        reason: format!("could not be started: {error}"),
        crashed: true,
    }
}

impl Core {
    /// So that the first job is spread over all executors. After a loss, jobs say what went wrong.
    pub(super) fn await_executors(&self) {
        let wanted = self.settings.scheduler.executors;
        self.executors_changed.wait_while(&mut self.state.lock(), |state| {
            state.ready_executors().count() < wanted && !state.any_executor_lost
        });
    }

    fn supervise(&self, executor: ExecutorId, program: &Program, invitation: &Invitation) {
        let process = match ExecutorProcess::start(program, invitation) {
            Ok(process) => Arc::new(process),
            Err(error) => return self.handle(could_not_start(executor, &error)),
        };
        match self.state.lock().links.get_mut(&executor) {
            Some(link) => link.process = Some(process.clone()),
            None => process.kill(),
        }
        self.executors_changed.notify_all();
        let reason = process.wait();
        self.handle(Event::ExecutorLost { executor, reason, crashed: true });
        // Most executors never make the folder.
        let _ = fs::remove_dir_all(self.settings.executor.scratch_dir(executor.0));
    }

    fn serve(&self, connection: Connection) -> io::Result<()> {
        let (mut sender, mut receiver) = connection.split();
        let Hello { executor, address } = protocol::read(&mut receiver, None)?;
        protocol::write(&mut sender, &self.settings.executor, None)?;
        sender.flush(None)?;
        let (outbox, messages) = mpsc::channel();
        let channel = Channel::Socket(outbox, sender.closer());
        let writer = thread::Builder::new().name("firesteel-write".into());
        writer.spawn(move || write_all(sender, &messages))?;

        let mut state = self.state.lock();
        // The executor can be quicker than the thread that started it.
        self.executors_changed.wait_while(&mut state, |state| {
            state.links.get(&executor).is_some_and(|link| link.process.is_none())
        });
        let Some(added) = state.connect(self, executor, channel, Some(address)) else {
            return Ok(());
        };
        let process = state.links[&executor].process.clone();
        state.handle(self, added);
        drop(state);

        let error = loop {
            match protocol::read(&mut receiver, None) {
                Ok(message) => self.receive(executor, message),
                Err(error) => break error,
            }
        };
        // Its supervisor reports the loss, with how the process ended.
        process.inspect(|process| process.kill());
        Err(error)
    }

    pub(super) fn stop(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        let (links, launcher) = (mem::take(&mut state.links), state.launcher.take());
        let abandoned = (mem::take(&mut state.jobs), mem::take(&mut state.attempts));
        state.usage_requests.clear();
        state.watchers.clear();
        drop(state);
        self.executors_changed.notify_all();
        self.alarm.stop();
        links.into_values().for_each(Link::close);
        for supervisor in launcher.into_iter().flat_map(|launcher| launcher.supervisors) {
            let _ = supervisor.join();
        }
        drop(abandoned);
    }
}

fn write_all(mut sender: Sender, messages: &mpsc::Receiver<ToExecutor>) {
    let written = messages.iter().try_for_each(|first| {
        let mut waiting = iter::once(first).chain(messages.try_iter());
        waiting.try_for_each(|message| protocol::write(&mut sender, &message, None))?;
        sender.flush(None)
    });
    if written.is_err() {
        sender.closer().close();
    }
}
