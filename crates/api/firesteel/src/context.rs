//! [`Context`]: an application, its executors and its jobs.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use firesteel_engine::{Driver, GROUP_PROPERTY};
use parking_lot::Mutex;

use crate::{Config, Event, ExecutorStatus, Result};

/// A running application: the way to make datasets, and to watch and cancel jobs.
///
/// It is cheap to clone, and several threads may run jobs at once. Its executors end when the last
/// clone and the last dataset have been dropped.
#[derive(Clone)]
pub struct Context(Arc<Application>);

struct Application {
    driver: Driver,
    checkpoint_dir: Mutex<Option<PathBuf>>,
}

impl Context {
    /// Starts an application with the master and settings of [`Config::from_env`].
    pub fn from_env() -> Result<Self> {
        Self::new(Config::from_env()?)
    }

    /// Starts an application that runs `threads` tasks at a time in this process.
    pub fn local(threads: usize) -> Result<Self> {
        Self::new(Config::new().master(format_args!("local[{threads}]")))
    }

    /// Starts an application and waits for its executors.
    ///
    /// On `local-cluster`, each executor is this same binary, which turns to its work before `main`.
    ///
    /// ```
    /// use firesteel::{Config, Context};
    ///
    /// let config = Config::new().master("local-cluster[2,1,256]").set("spark.locality.wait", "1s");
    /// let cx = Context::new(config)?;
    /// let processes = cx.range(0..2, 2).map(|_| std::process::id()).collect()?;
    /// assert!(!processes.contains(&std::process::id()));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn new(config: Config) -> Result<Self> {
        let unknown: Vec<_> = config.unknown_keys().collect();
        if !unknown.is_empty() {
            crate::warn(format_args!("these settings have no effect: {}", unknown.join(", ")));
        }
        Driver::start(config, None).map(Self::from_driver)
    }

    /// For front ends that start the engine themselves.
    #[doc(hidden)]
    pub fn from_driver(driver: Driver) -> Self {
        let checkpoint_dir = Mutex::new(driver.checkpoint_dir());
        Self(Arc::new(Application { driver, checkpoint_dir }))
    }

    /// The settings that it started with.
    pub fn config(&self) -> &Config {
        self.driver().config()
    }

    /// The address of its web UI, with the token if that asks for one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.ui_url().unwrap().starts_with("http://localhost:"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn ui_url(&self) -> Option<String> {
        self.driver().monitor().url()
    }

    /// Chooses the least level of message that this process reports, such as `INFO` or `ERROR`.
    pub fn set_log_level(&self, level: &str) -> Result<()> {
        firesteel_engine::log::set_level(level)
    }

    /// `spark.default.parallelism`, or else the cores of all executors.
    pub fn default_parallelism(&self) -> usize {
        self.driver().default_parallelism()
    }

    /// Sets the folder under which [`Rdd::checkpoint`](crate::Rdd::checkpoint) writes.
    pub fn set_checkpoint_dir(&self, directory: impl AsRef<Path>) {
        *self.0.checkpoint_dir.lock() = Some(directory.as_ref().to_owned());
    }

    /// Sets or removes a property of the jobs that this thread submits, which their tasks can read.
    ///
    /// `spark.scheduler.pool` chooses their pool under FAIR scheduling.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// use firesteel::TaskContext;
    ///
    /// cx.set_local_property("team", Some("blue"));
    /// let seen = cx.range(0..1, 1).map(|_| TaskContext::get()?.local_property("team").map(String::from));
    /// assert_eq!(seen.collect()?, [Some("blue".into())]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn set_local_property(&self, key: &str, value: Option<&str>) {
        self.driver().set_local_property(key, value);
    }

    /// Puts the jobs that this thread submits into a group, or into none.
    pub fn set_job_group(&self, group: Option<&str>) {
        self.set_local_property(GROUP_PROPERTY, group);
    }

    /// Cancels the running jobs of a group. Their actions return an error at once.
    ///
    /// Tasks stop at their next batch of records. Stages that other jobs need go on.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let events = cx.events();
    /// let outcome = std::thread::scope(|threads| {
    ///     let job = threads.spawn(|| {
    ///         cx.set_job_group(Some("endless"));
    ///         cx.range(0..i64::MAX, 2).count()
    ///     });
    ///     events.iter().find(|it| matches!(it.kind, firesteel::EventKind::JobStarted { .. }));
    ///     cx.cancel_job_group("endless");
    ///     job.join().unwrap()
    /// });
    /// assert_eq!(outcome.unwrap_err().kind(), firesteel::ErrorKind::Cancelled);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn cancel_job_group(&self, group: &str) {
        let reason = format!("its job group {group:?} was cancelled");
        self.driver()
            .cancel_jobs(&reason, |job| job.get(GROUP_PROPERTY).is_some_and(|id| id == group));
    }

    /// Cancels every running job.
    pub fn cancel_all_jobs(&self) {
        self.driver().cancel_jobs("all jobs were cancelled", |_| true);
    }

    /// Everything that happens from now on: jobs, tasks and their locality, losses, cached blocks.
    ///
    /// Events wait in the channel until they are read, so drop it when you have seen enough.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let events = cx.events();
    /// cx.range(0..100, 4).count()?;
    /// let started = |event: &firesteel::Event| {
    ///     matches!(event.kind, firesteel::EventKind::TaskStarted { .. })
    /// };
    /// assert_eq!(events.try_iter().filter(started).count(), 4);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn events(&self) -> mpsc::Receiver<Event> {
        self.driver().events()
    }

    /// Asks each live executor what it holds, once it has freed what was dropped or unpersisted.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbers = cx.range(0..100, 4).cache();
    /// numbers.count()?;
    /// assert_eq!(cx.executors()[0].cached_blocks, 4);
    /// drop(numbers);
    /// assert_eq!(cx.executors()[0].cached_blocks, 0);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn executors(&self) -> Vec<ExecutorStatus> {
        self.driver().executors()
    }

    /// Cancels every job and ends the executors now. Later actions fail.
    pub fn stop(&self) {
        self.driver().stop();
    }

    /// The engine underneath, for Firesteel's own front ends and tests.
    #[doc(hidden)]
    pub fn driver(&self) -> &Driver {
        &self.0.driver
    }

    pub(crate) fn checkpoint_dir(&self) -> Option<PathBuf> {
        self.0.checkpoint_dir.lock().clone()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let master = self.config().get("spark.master").unwrap_or_default();
        formatter.debug_struct("Context").field("master", &master).finish()
    }
}
