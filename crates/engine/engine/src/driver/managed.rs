//! Executors on other machines. One thread passes the driver's wishes to the cluster's manager, so
//! that nothing under the driver's lock waits for the network.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, io};

use firesteel_cluster::{
    Application, Cluster, Credentials, Janitor, Listener, Manager, Payload, Port, Program, Report,
    Size, route_to, short_host_name,
};
use firesteel_scheduler::{Event, ExecutorId};

use super::commands::State;
use super::{Core, Executors};
use crate::config::Network;
use crate::{Error, clusters, log};

pub(super) enum Wish {
    Start(ExecutorId, Option<String>),
    End(ExecutorId),
    /// An executor has hung up, and the driver would like to know why.
    Explain,
    /// With why the application failed, if it did.
    Finish(Option<String>),
}

/// How long a loss waits for the manager's account of it.
pub(super) const TIME_TO_EXPLAIN: Duration = Duration::from_secs(5);

pub(super) struct Managed {
    wishes: mpsc::Sender<Wish>,
    thread: JoinHandle<()>,
    _listener: Listener,
    /// How many executors have nowhere to run, and why.
    pub(super) waiting: (usize, String),
    pub(super) failed_starts: usize,
    /// Since when jobs have had no task running.
    starved_since: Option<Instant>,
    /// The hosts that waiting tasks would like, as of the event that is being handled.
    demand: Option<(Duration, Vec<(String, usize)>)>,
}

impl Managed {
    pub(super) fn start(
        core: &Arc<Core>,
        cluster: Box<dyn Cluster>,
        network: &Network,
        executors: Executors,
        size: Size,
    ) -> io::Result<Self> {
        let (listener, driver, credentials) = listen(core, &*cluster, network)?;
        let payload = match executors.python {
            Some((interpreter, arguments)) => Payload::Python { interpreter, arguments },
            None => {
                let running = &executors.program.path;
                let digest = core.depot.offer_file(running)?;
                // The file may be rebuilt or removed while the application runs.
                let name = env::current_exe()?
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                Payload::Binary {
                    path: running.clone(),
                    name: name.replace(" (deleted)", ""),
                    digest,
                }
            }
        };
        let text = |text: &std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut environment = BTreeMap::from_iter(core.config.under("spark.executorEnv."));
        environment
            .extend(executors.program.environment.iter().map(|(name, it)| (text(name), text(it))));
        let weak = Arc::downgrade(core);
        let report = move |report| {
            weak.upgrade().into_iter().zip([report]).for_each(|(core, it)| core.hear(it))
        };
        let manager = cluster.manage(Application {
            id: core.settings.executor.application_id.clone(),
            name: core.config.get("spark.app.name").unwrap_or("firesteel").to_owned(),
            payload,
            size,
            environment,
            driver,
            credentials,
            report: Arc::new(report),
        })?;
        let janitor = hire_janitor(core, &*manager, &executors.program);
        let (wishes, inbox) = mpsc::channel();
        let (core, timeout) = (Arc::downgrade(core), network.resource_timeout);
        let attend = move || attend(&core, manager, &inbox, janitor, timeout);
        Ok(Self {
            wishes,
            thread: thread::Builder::new().name("firesteel-cluster".into()).spawn(attend)?,
            _listener: listener,
            waiting: Default::default(),
            failed_starts: 0,
            starved_since: None,
            demand: None,
        })
    }

    pub(super) fn wish(&self, wish: Wish) {
        // Nobody listens once the cluster has ended the application.
        let _ = self.wishes.send(wish);
    }

    pub(super) fn finish(self, failure: Option<String>) {
        self.wish(Wish::Finish(failure));
        if self.thread.thread().id() != thread::current().id() {
            let _ = self.thread.join();
        }
    }
}

fn listen(
    core: &Arc<Core>,
    cluster: &dyn Cluster,
    network: &Network,
) -> io::Result<(Listener, String, Credentials)> {
    let (host, usual): (String, IpAddr) = match &network.host {
        None => route_to(cluster.landmark()?).map(|own| (own.to_string(), own))?,
        Some(host) => match host.parse::<IpAddr>() {
            Ok(address) if address.is_loopback() => (host.clone(), address),
            Ok(IpAddr::V6(_)) => (host.clone(), Ipv6Addr::UNSPECIFIED.into()),
            _ if host == "localhost" => (host.clone(), Ipv4Addr::LOCALHOST.into()),
            _ => (host.clone(), Ipv4Addr::UNSPECIFIED.into()),
        },
    };
    let credentials = Credentials::generate_encrypted()?;
    let port =
        Port::bind(network.bind_address.unwrap_or(usual), network.port, network.port_retries)?;
    let listener = port.serve(&credentials, Some(core.depot.clone()), Core::server(core))?;
    let port = listener.address().port();
    let address =
        host.parse().map_or(format!("{host}:{port}"), |it| SocketAddr::new(it, port).to_string());
    Ok((listener, address, credentials))
}

fn hire_janitor(core: &Core, manager: &dyn Manager, program: &Program) -> Option<Janitor> {
    let janitor =
        Janitor::start(program, &clusters::janitors_note(&core.config, &manager.leftovers()?));
    janitor
        .inspect_err(|it| {
            log::warn(format_args!("nothing will clear up if this driver is killed: {it}"))
        })
        .ok()
}

fn attend(
    core: &Weak<Core>,
    mut manager: Box<dyn Manager>,
    wishes: &mpsc::Receiver<Wish>,
    janitor: Option<Janitor>,
    resource_timeout: Duration,
) {
    let (mut pause, mut awaited_until) = (Duration::from_secs(1), Instant::now());
    let failure = 'attending: loop {
        for wish in wishes.recv_timeout(pause).into_iter().chain(wishes.try_iter()) {
            match wish {
                Wish::Start(executor, near) => manager.start(executor.0, near),
                Wish::End(executor) => manager.end(executor.0),
                Wish::Explain => awaited_until = Instant::now() + TIME_TO_EXPLAIN,
                Wish::Finish(failure) => break 'attending failure,
            }
        }
        let polled = manager.poll(Instant::now() < awaited_until);
        let Some(core) = core.upgrade() else { break None };
        match polled {
            Ok(next) => pause = next,
            Err(error) => {
                core.stop(Some(Error::of_cluster(&error)));
                break Some(error.to_string());
            }
        }
        core.state.lock().end_starved_jobs(&core, resource_timeout);
    };
    if let Err(error) = manager.finish(failure) {
        log::warn(format_args!("cannot release what the application held: {error}"));
    }
    drop(janitor);
}

impl Core {
    fn hear(&self, report: Report) {
        let mut state = self.state.lock();
        match report {
            Report::Ended { executor, reason, crashed } => {
                let executor = ExecutorId(executor);
                state.handle(self, Event::ExecutorLost { executor, reason, crashed });
            }
            Report::Rack { host, rack } => {
                state.handle(self, Event::Rack { host: short_host_name(&host), rack })
            }
            Report::Warning(message) => log::warn(message),
            Report::Waiting { executors, reason } => {
                let is_idle = state.ready_executors().next().is_none();
                let Some(managed) = state.launcher.managed() else { return };
                if is_idle && executors > 0 && managed.waiting.0 == 0 {
                    log::warn(format_args!("waiting for an executor: {reason}"));
                }
                managed.waiting = (executors, reason);
                self.executors_changed.notify_all();
            }
        }
    }
}

impl State {
    /// The host where one more executor would serve the most waiting tasks.
    pub(super) fn host_in_demand(&mut self) -> Option<String> {
        let (managed, now) = (self.launcher.managed()?, self.now);
        if managed.demand.as_ref().is_none_or(|(at, _)| *at != now) {
            let hosts = self.scheduler.hosts_in_demand().into_iter();
            managed.demand =
                Some((now, hosts.map(|(host, tasks)| (host.to_owned(), tasks)).collect()));
        }
        let mut present = BTreeMap::<&str, usize>::new();
        self.links.values().for_each(|link| *present.entry(&link.host).or_default() += 1);
        let gain = |(host, tasks): &&(String, usize)| {
            tasks * 1000 / (1 + present.get(&**host).unwrap_or(&0))
        };
        managed.demand.as_ref()?.1.iter().max_by_key(gain).map(|(host, _)| host.clone())
    }

    fn end_starved_jobs(&mut self, core: &Core, timeout: Duration) {
        let is_starved = !self.jobs.is_empty()
            && self.ready_executors().count() < self.links.len()
            && self.scheduler.table_sizes().tasks == 0;
        let Some(managed) = self.launcher.managed() else { return };
        managed.starved_since =
            is_starved.then(|| managed.starved_since.unwrap_or_else(Instant::now));
        if managed.starved_since.take_if(|since| since.elapsed() >= timeout).is_some() {
            let why = if managed.waiting.0 > 0 {
                &managed.waiting.1
            } else {
                "they have not called the driver"
            };
            let message = format!(
                "no executor has come for {timeout:?} (spark.firesteel.resourceTimeout): {why}"
            );
            self.refuse_all_jobs(core, &Error::of_cluster(message));
        }
    }
}
