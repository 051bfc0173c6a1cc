//! Starts executors, keeps a link to each, and notices when one goes.
//!
//! However a loss is noticed (its process ends, its socket closes, it falls silent), the scheduler
//! declares it, and `remove_executor` is the one place that acts on it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};
use std::{io, iter, mem, thread};

use firesteel_cluster::{Closer, Connection, ExecutorProcess, Sender, short_host_name};
use firesteel_scheduler::{Event, ExecutorId};
use firesteel_store::Usage;

use super::commands::State;
use super::local::Children;
use super::managed::{Managed, TIME_TO_EXPLAIN, Wish};
use super::{Core, Driver};
use crate::events::EventKind;
use crate::executor::{Executor, LOCAL_HOST};
use crate::protocol::{self, Chore, Hello, ToExecutor};
use crate::{Error, Result, log};

/// Where executors come from.
#[derive(Default)]
pub(super) enum Launcher {
    #[default]
    Inside,
    Children(Children),
    Managed(Managed),
}

#[derive(Default)]
pub(super) struct Link {
    /// `None` until the executor has said hello.
    channel: Option<Channel>,
    pub(super) process: Option<Arc<ExecutorProcess>>,
    /// Where other executors fetch its blocks.
    pub(super) address: Option<SocketAddr>,
    /// Until it has said hello, where it was asked for, if anywhere.
    pub(super) host: String,
    process_id: u32,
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
    /// Its machine's name, without the domain.
    pub host: String,
    /// Its process on that machine: the driver's own on a `local` master.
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
    /// The memory that its copies of broadcasts take from the budget.
    pub broadcast_bytes: u64,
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
        let request = state.next_request;
        state.next_request += 1;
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
    pub(super) fn managed(&mut self) -> Option<&mut Managed> {
        if let Self::Managed(managed) = self { Some(managed) } else { None }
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
        let near = self.host_in_demand();
        self.links
            .insert(executor, Link { host: near.clone().unwrap_or_default(), ..Link::default() });
        let started = match (&mut self.launcher, self.core.upgrade()) {
            (Launcher::Managed(managed), _) => return managed.wish(Wish::Start(executor, near)),
            (Launcher::Children(children), Some(shared)) => children.launch(shared, executor),
            _ => start_inside(core, self.core.clone(), executor).map(|inside| {
                let link = Link {
                    channel: Some(Channel::Inside(inside)),
                    host: LOCAL_HOST.to_owned(),
                    process_id: std::process::id(),
                    ..Link::default()
                };
                let added = self.connect(core, executor, link);
                self.follow_ups.extend(added);
            }),
        };
        if let Err(error) = started {
            self.follow_ups.push_back(could_not_start(executor, &error));
        }
    }

    /// `None` if the executor is not expected, or no longer.
    fn connect(&mut self, core: &Core, executor: ExecutorId, link: Link) -> Option<Event> {
        let expected = self.links.get_mut(&executor).filter(|link| link.channel.is_none())?;
        let (host, cores) = (link.host.clone(), core.settings.executor.cores);
        *expected = Link { process: expected.process.take(), ..link };
        self.announce(
            core,
            EventKind::ExecutorAdded {
                executor: executor.0,
                host: host.clone(),
                slots: cores / core.settings.executor.task_cpus,
                budget: core.settings.executor.budget,
            },
        );
        core.executors_changed.notify_all();
        Some(Event::ExecutorAdded { executor, host, cores })
    }

    /// With no `loss`, it was released.
    pub(super) fn remove_executor(
        &mut self,
        core: &Core,
        executor: ExecutorId,
        loss: Option<String>,
    ) {
        let Some(link) = self.links.remove(&executor) else { return };
        let (had_come, has_others) =
            (link.channel.is_some(), self.ready_executors().next().is_some());
        if let Some(managed) = self.launcher.managed() {
            managed.wish(Wish::End(executor));
            managed.failed_starts += usize::from(!had_come && loss.is_some());
            // If none can start, that is the application's error.
            if let Some(reason) = loss.as_ref().filter(|_| had_come || has_others) {
                log::warn(format_args!("executor {executor} {reason}"));
            }
        }
        link.close();
        self.links.values().for_each(|link| link.send(ToExecutor::PeerLost(executor)));
        self.usage_requests.values_mut().for_each(|request| drop(request.remove(&executor)));
        core.executors_changed.notify_all();
        let executor = executor.0;
        match loss {
            Some(reason) => {
                self.last_loss = Some(format!("executor {executor} {reason}"));
                let reason = core.secrets.removed_from(&reason);
                self.announce(core, EventKind::ExecutorLost { executor, reason });
            }
            None if had_come => self.announce(core, EventKind::ExecutorReleased { executor }),
            None => {}
        }
    }

    pub(super) fn note_usage(&mut self, request: u64, executor: ExecutorId, usage: Usage) {
        let request = self.usage_requests.get_mut(&request);
        let Some(caller) = request.and_then(|request| request.remove(&executor)) else { return };
        let Some(link) = self.links.get(&executor) else { return };
        let _ = caller.send(ExecutorStatus {
            id: executor.0,
            host: link.host.clone(),
            process_id: link.process_id,
            budget: usage.budget,
            cached_blocks: usage.cached_blocks,
            cached_bytes: usage.cached_bytes,
            shuffle_outputs: usage.shuffle_outputs,
            shuffle_bytes: usage.shuffle_bytes,
            reserved_bytes: usage.reserved_bytes,
            broadcast_bytes: usage.set_aside_bytes,
            disk_bytes: usage.disk_bytes,
        });
    }

    pub(super) fn ready_executors(&self) -> impl Iterator<Item = ExecutorId> {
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

pub(super) fn could_not_start(executor: ExecutorId, error: &io::Error) -> Event {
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
            state.ready_executors().count() < wanted && state.last_loss.is_none()
        });
    }

    /// The same for those that a cluster has room for. It fails if none of them can start.
    pub(super) fn await_managed_executors(&self, longest: Duration) -> Result<()> {
        let (wanted, deadline) = (self.settings.scheduler.executors, Instant::now() + longest);
        let mut state = self.state.lock();
        loop {
            let (ready, last_loss) = (state.ready_executors().count(), state.last_loss.clone());
            let Some(managed) = state.launcher.managed() else { return Err(state.why_stopped()) };
            let (waiting, failed) = (managed.waiting.0, managed.failed_starts);
            if ready == 0 && failed > 0 && failed + waiting >= wanted {
                let why = last_loss.unwrap_or_default();
                return Err(Error::of_cluster(format_args!("no executor can start: {why}")));
            }
            if ready + waiting + failed.min(ready) >= wanted
                || self.executors_changed.wait_until(&mut state, deadline).timed_out()
            {
                return Ok(());
            }
        }
    }

    /// What a listener does with each executor that calls.
    pub(super) fn server(core: &Arc<Self>) -> impl Fn(Connection) + Send + Sync + use<> {
        let core = Arc::downgrade(core);
        move |connection| {
            if let Some(Err(error)) = core.upgrade().map(|core| core.serve(connection)) {
                tracing::debug!(%error, "an executor's connection ended");
            }
        }
    }

    fn serve(&self, connection: Connection) -> io::Result<()> {
        let (mut sender, mut receiver) = connection.split();
        protocol::write(&mut sender, &self.settings.executor, None)?;
        sender.flush(None)?;
        let Hello { executor, address, host, process_id } = protocol::read(&mut receiver, None)?;
        let (outbox, messages) = mpsc::channel();
        let channel = Some(Channel::Socket(outbox, sender.closer()));
        let writer = thread::Builder::new().name("firesteel-write".into());
        writer.spawn(move || write_all(sender, &messages))?;
        if let Err(error) = self.learn_racks(iter::once(&*host)) {
            log::warn(error);
        }

        let mut state = self.state.lock();
        // The executor can be quicker than the thread that started it.
        self.executors_changed.wait_while(&mut state, |state| {
            matches!(state.launcher, Launcher::Children(_))
                && state.links.get(&executor).is_some_and(|link| link.process.is_none())
        });
        let (address, host) = (Some(address), short_host_name(&host));
        let link = Link { channel, process: None, address, host, process_id };
        let Some(added) = state.connect(self, executor, link) else { return Ok(()) };
        let process = state.links[&executor].process.clone();
        state.handle(self, added);
        drop(state);

        let error = loop {
            match protocol::read(&mut receiver, None) {
                Ok(message) => self.receive(executor, message),
                Err(error) => break error,
            }
        };
        match process {
            // Its supervisor reports the loss, with how the process ended.
            Some(process) => process.kill(),
            None => self.lose_once_explained(executor, &error),
        }
        Err(error)
    }

    /// Only the manager knows whether it was killed for its memory, or evicted, or crashed.
    fn lose_once_explained(&self, executor: ExecutorId, error: &io::Error) {
        let mut state = self.state.lock();
        state.launcher.managed().inspect(|managed| managed.wish(Wish::Explain));
        let is_unexplained = |state: &mut State| state.links.contains_key(&executor);
        self.executors_changed.wait_while_for(&mut state, is_unexplained, TIME_TO_EXPLAIN);
        let reason = format!("lost its connection to the driver: {error}");
        state.handle(self, Event::ExecutorLost { executor, reason, crashed: true });
    }

    /// `failure` is what jobs fail with from now on.
    pub(super) fn stop(&self, failure: Option<Error>) {
        let mut state = self.state.lock();
        if !mem::replace(&mut state.stopped, true) {
            state.fatal = failure;
        }
        let verdict = state.fatal.as_ref().map(Error::to_string).or(state.verdict.take());
        let (links, launcher) = (mem::take(&mut state.links), mem::take(&mut state.launcher));
        let abandoned = (mem::take(&mut state.jobs), mem::take(&mut state.attempts));
        state.usage_requests.clear();
        state.log_requests.clear();
        state.watchers.clear();
        drop(state);
        self.monitor.stop();
        self.executors_changed.notify_all();
        self.alarm.stop();
        links.into_values().for_each(Link::close);
        match launcher {
            Launcher::Inside => {}
            Launcher::Children(children) => children.finish(),
            Launcher::Managed(managed) => managed.finish(verdict),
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
