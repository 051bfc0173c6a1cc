//! The driver: turns calls and executors' messages into scheduler events, and does what it says.
//!
//! There is no event-loop thread. Whoever has an event takes the lock and handles it, so a task
//! that ends inside the driver's process starts the next without waking anyone.
//!
//! Invariant: under that lock nothing blocks and no user code runs.

mod alarm;
mod commands;
mod executors;
mod gangs;
mod job_set;
mod jobs;
mod local;
mod managed;
mod messages;
mod queries;
mod relay_tree;
mod shared;
mod watching;

use std::iter;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use firesteel_cluster::{Depot, Master, Program, short_host_name};
use firesteel_files::Storage;
use firesteel_scheduler::{Event, NodeId, NodeSpec};
use parking_lot::{Condvar, Mutex};

pub(crate) use self::alarm::{Alarm, Release};
pub use self::commands::DriverTables;
use self::commands::State;
pub use self::executors::ExecutorStatus;
use self::executors::Launcher;
pub use self::job_set::{JobSet, JobTicket};
pub use self::jobs::{GROUP_PROPERTY, Job, JobResults, Properties, QUERY_PROPERTY, SITE_PROPERTY};
use self::local::Children;
use self::managed::Managed;
pub use self::queries::{EnteredQuery, Query, Readings};
use self::shared::Accumulators;
pub use self::shared::{AccumulatorCell, BroadcastData};
use self::watching::Secrets;
pub use self::watching::serve_history;
use crate::checkpoint::Checkpoint;
use crate::config::{Fleet, Network, Settings};
use crate::events::{Dataset, EventKind};
use crate::executor::LOCAL_HOST;
use crate::lineage::{Body, NodeState};
use crate::{
    Config, Error, Format, Input, Monitor, Node, NodeBuilder, Operator, Result, Shipped,
    StorageLevel, clusters,
};

/// A running application. It stops when the last clone goes.
#[derive(Clone)]
pub struct Driver {
    core: Arc<Core>,
    _stopper: Arc<Stopper>,
}

/// What executor processes run.
pub struct Executors {
    /// On this machine. Its variables go to other machines too.
    pub program: Program,
    /// On other machines, the interpreter if one was chosen, and its arguments. With none, they
    /// get a copy of `program`.
    pub python: Option<(Option<String>, Vec<String>)>,
}

struct Stopper(Arc<Core>);

impl Drop for Stopper {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.state.lock().verdict = Some("The driver panicked.".to_owned());
        }
        self.0.stop(None);
    }
}

struct Core {
    config: Config,
    settings: Settings,
    started: Instant,
    monitor: Arc<Monitor>,
    secrets: Secrets,
    storage: Storage,
    depot: Arc<Depot>,
    state: Mutex<State>,
    /// Signalled when an executor comes or goes.
    executors_changed: Condvar,
    alarm: Arc<Alarm>,
    accumulators: Accumulators,
    next_node: AtomicU64,
    next_query: AtomicU64,
    next_meter: AtomicU64,
    /// Each waiting preparation holds a clone, so jobs need not look for any when there is none.
    preparations: Arc<()>,
    interrupted: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Driver {
    /// Starts an application and its executors, whose processes by default run this binary.
    pub fn start(config: Config, executors: Option<Executors>) -> Result<Self> {
        let this_program =
            || Program::this_program().map(|program| Executors { program, python: None });
        let (master, executors) =
            (config.parsed_master()?, executors.map_or_else(this_program, Ok)?);
        let is_in_cluster = std::env::var_os("FIRESTEEL_IN_CLUSTER").is_some();
        if config.get("spark.submit.deployMode") == Some("cluster") && !is_in_cluster {
            let message = "a program cannot move itself into a cluster\n\
                           hint: run it with `firesteel submit --deploy-mode cluster`";
            return Err(Error::new(crate::ErrorKind::Config, message));
        }
        let (mut remote, mut workers) = (None, Vec::new());
        if master.is_remote() {
            let network = Network::new(&config)?;
            let (cluster, sizes) =
                clusters::reach(&config, &master, &network).map_err(Error::of_cluster)?;
            (remote, workers) = (Some((cluster, network)), sizes);
        }
        let fleet = Fleet::new(&config, &master, executors.python.is_some(), &workers)?;
        let settings = Settings::new(&config, master, &fleet)?;
        let (started, application) = (Instant::now(), watching::application(&config, &settings));
        let id = application.id.clone();
        let core = Arc::new_cyclic(|core| Core {
            state: Mutex::new(State::new(core.clone(), settings.scheduler.clone())),
            storage: Storage::new(config.under("spark.hadoop.")),
            depot: Arc::default(),
            monitor: Monitor::new(started, application),
            secrets: Secrets::of(&config),
            config,
            settings,
            started,
            executors_changed: Condvar::new(),
            alarm: Arc::default(),
            accumulators: Accumulators::default(),
            next_node: AtomicU64::new(0),
            next_query: AtomicU64::new(0),
            next_meter: AtomicU64::new(0),
            preparations: Arc::new(()),
            interrupted: OnceLock::new(),
        });
        let driver = Self { _stopper: Arc::new(Stopper(core.clone())), core };
        let core = &driver.core;
        watching::start(core, &id)?;
        let (launcher, wait_for_all) = match (remote, &core.settings.master) {
            (Some((cluster, network)), _) => {
                let managed =
                    Managed::start(core, cluster, &network, executors, fleet.shape.size());
                (Launcher::Managed(managed.map_err(Error::of_cluster)?), Some(network.wait_for_all))
            }
            (None, Master::Local { .. }) => (Launcher::Inside, None),
            (None, _) => (Launcher::Children(Children::new(core, executors.program)?), None),
        };
        core.state.lock().launcher = launcher;
        core.learn_racks(iter::once(LOCAL_HOST).filter(|_| wait_for_all.is_none()))?;
        alarm::start(core)?;
        core.handle(Event::Start);
        match wait_for_all {
            Some(longest) => core
                .await_managed_executors(longest)
                .inspect_err(|it| core.stop(Some(it.clone())))?,
            None => core.await_executors(),
        }
        Ok(driver)
    }

    /// Cancels every job and ends the executors. Later jobs fail.
    ///
    /// YARN is told that the application failed if its last job did.
    pub fn stop(&self) {
        self.core.stop(None);
    }

    /// The same, for a front end that knows whether the program has failed.
    pub fn stop_with(&self, failure: Option<String>) {
        self.core.state.lock().verdict = failure;
        self.stop();
    }

    /// Whether executors may be on other machines.
    pub fn is_remote(&self) -> bool {
        self.core.settings.master.is_remote()
    }

    /// The application's file systems.
    pub fn storage(&self) -> &Storage {
        &self.core.storage
    }

    /// What executors on other machines can fetch.
    pub fn depot(&self) -> &Depot {
        &self.core.depot
    }

    /// The settings that the application started with.
    pub fn config(&self) -> &Config {
        &self.core.config
    }

    /// A name that no other application has.
    pub fn application_id(&self) -> &str {
        &self.core.settings.executor.application_id
    }

    /// `spark.default.parallelism`, if it is set.
    pub fn configured_parallelism(&self) -> Option<usize> {
        self.core.settings.parallelism
    }

    /// `spark.default.parallelism`, or else the cores of all executors.
    pub fn default_parallelism(&self) -> usize {
        let settings = &self.core.settings;
        settings.parallelism.unwrap_or(match settings.master {
            Master::Local { threads, .. } => threads,
            Master::LocalCluster { executors, cores, .. } => (executors * cores).max(2),
            _ => {
                let executors =
                    self.core.state.lock().links.len().max(settings.scheduler.executors);
                (executors * settings.executor.cores).max(2)
            }
        })
    }

    /// The memory budget of one of an executor's slots.
    pub fn memory_of_a_task(&self) -> u64 {
        let settings = &self.core.settings.executor;
        settings.budget / (settings.cores / settings.task_cpus) as u64
    }

    /// `spark.checkpoint.dir`, if it is set.
    pub fn checkpoint_dir(&self) -> Option<PathBuf> {
        self.core.settings.checkpoint_dir.clone()
    }

    /// Adds a node to the lineage graph.
    pub fn define(&self, builder: NodeBuilder) -> Arc<Node> {
        let NodeBuilder {
            site, partitions, inputs, mut preferred_hosts, reducers, barrier, ..
        } = builder;
        assert!(
            inputs.iter().all(|input| input.parent().belongs_to(self)),
            "{site} combines datasets of different contexts",
        );
        let core = &self.core;
        let racks = core.learn_racks(preferred_hosts.iter().flatten().map(String::as_str));
        preferred_hosts.iter_mut().flatten().for_each(|host| *host = short_host_name(host));
        let id = NodeId(core.next_node.fetch_add(1, Ordering::Relaxed));
        let dependencies = inputs.iter().map(Input::dependency).collect();
        let operator = racks.and(builder.operator);
        let refusal = operator.as_ref().err().cloned();
        let defined = Dataset {
            id: id.0,
            site: site.clone(),
            partitions,
            parents: inputs.iter().map(|input| input.parent().id()).collect(),
            shuffles: reducers.is_some(),
            hidden: builder.hidden,
            fused: builder.fused,
        };
        let body = Arc::new(Body {
            operator,
            inputs,
            slices: builder.slices.into(),
            sizes: builder.sizes.into(),
        });
        let node = Arc::new(Node {
            id,
            site,
            partitions,
            reducers,
            barrier,
            hidden: builder.hidden,
            state: Mutex::new(NodeState {
                body,
                name: None,
                cache: None,
                checkpoint: Checkpoint::None,
            }),
            preparations: Mutex::default(),
            alarm: core.alarm.clone(),
            monitor: Arc::downgrade(&core.monitor),
        });
        if let Some(refusal) = refusal {
            self.before_first_job(&node, move |_, _| Err(refusal.clone()));
        }
        let mut state = core.state.lock();
        state.release(core);
        if reducers.is_some() {
            state.writers.insert(id, Arc::downgrade(&node));
        }
        let spec = NodeSpec { id, partitions, dependencies, preferred_hosts, reducers, barrier };
        state.announce(core, EventKind::DatasetDefined(defined.into()));
        state.handle(core, Event::Define(spec));
        node
    }

    /// Adds a node whose operator takes jobs of its own to make, such as a sort that samples its
    /// keys. `make` replaces the builder's operator just before a job first needs the node.
    pub fn define_lazily(
        &self,
        builder: NodeBuilder,
        make: impl Fn() -> Result<Shipped<dyn Operator>> + Send + Sync + 'static,
    ) -> Arc<Node> {
        let node = self.define(builder);
        node.preparations.lock().clear();
        self.before_first_job(&node, move |_, node| {
            let operator = Ok(make()?);
            let old = node.body();
            let body = Body {
                operator,
                inputs: old.inputs.clone(),
                slices: old.slices.clone(),
                sizes: old.sizes.clone(),
            };
            node.state.lock().body = Arc::new(body);
            Ok(())
        });
        node
    }

    /// Has the partitions of `node` kept from now on. Those already stored stay as they are.
    pub fn persist(&self, node: &Node, level: StorageLevel, format: Shipped<dyn Format>) {
        let level = if node.is_locally_checkpointed() { level.with_disk() } else { level };
        self.set_cache(node, Some((level, format)));
    }

    /// Drops the stored partitions of `node`, and stores no more.
    pub fn unpersist(&self, node: &Node) {
        self.set_cache(node, None);
    }

    /// Frees the output of every shuffle in the lineage of `node`. A job that needs one runs it again.
    pub fn discard_shuffles(&self, node: &Arc<Node>) {
        for writer in node.lineage().iter().filter(|node| node.reducers.is_some()) {
            self.core.handle(Event::Discard { writer: writer.id });
        }
    }

    fn set_cache(&self, node: &Node, cache: Option<(StorageLevel, Shipped<dyn Format>)>) {
        let mut state = self.core.state.lock();
        let (cached, level) = (cache.is_some(), cache.as_ref().map(|(level, _)| level.to_string()));
        state.announce(&self.core, EventKind::DatasetPersisted { dataset: node.id(), level });
        node.state.lock().cache = cache;
        state.handle(&self.core, Event::SetCached { node: node.id, cached });
    }

    pub(crate) fn before_first_job(
        &self,
        node: &Node,
        prepare: impl Fn(&Self, &Arc<Node>) -> Result<()> + Send + Sync + 'static,
    ) {
        let waiting = self.core.preparations.clone();
        node.preparations.lock().push_back(Box::new(move |driver, node| {
            let _ = &waiting;
            prepare(driver, node)
        }));
    }

    /// Makes `node` a source.
    pub(crate) fn cut(
        &self,
        node: &Node,
        operator: Result<Shipped<dyn Operator>>,
        slices: Vec<Bytes>,
        checkpoint: Checkpoint,
    ) {
        let _dropped_after_the_cut = node.body();
        let mut state = self.core.state.lock();
        {
            let mut node = node.state.lock();
            node.body = Arc::new(Body {
                operator,
                inputs: Vec::new(),
                slices: slices.into(),
                sizes: Arc::default(),
            });
            node.checkpoint = checkpoint;
        }
        state.announce(&self.core, EventKind::DatasetCut { dataset: node.id() });
        state.handle(&self.core, Event::Cut { node: node.id });
    }

    pub(crate) fn alarm(&self) -> &Arc<Alarm> {
        &self.core.alarm
    }
}

impl Core {
    fn handle(&self, event: Event) {
        self.state.lock().handle(self, event);
    }

    fn learn_racks<'a>(&self, hosts: impl Iterator<Item = &'a str>) -> Result<()> {
        let learn = |host: &str, rack: &str| {
            self.handle(Event::Rack { host: short_host_name(host), rack: rack.to_owned() });
        };
        // The user's own table comes before what HDFS says.
        let from_hdfs = self.storage.take_new_racks().into_iter();
        from_hdfs
            .filter(|_| self.settings.topology.is_empty())
            .for_each(|(host, rack)| learn(&host, &rack));
        self.settings.topology.resolve(hosts, learn)
    }
}
