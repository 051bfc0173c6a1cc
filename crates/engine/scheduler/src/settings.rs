//! The scheduler's settings. Each field is named after its Spark key and has Spark's default.

use std::time::Duration;

/// Everything that can be tuned.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How many executors to keep running, or with `dynamic` to start with.
    pub executors: usize,
    /// `spark.dynamicAllocation.*`, if that is on.
    pub dynamic: Option<Dynamic>,
    /// Whether a cluster manager starts executors, and so may take any time over it.
    pub managed: bool,
    /// Seeds the order in which executors are offered.
    pub seed: u64,
    /// `spark.task.cpus`.
    pub task_cpus: usize,
    /// `spark.task.maxFailures`.
    pub task_max_failures: u32,
    /// `spark.stage.maxConsecutiveAttempts`.
    pub stage_max_consecutive_attempts: u32,
    /// `spark.stage.maxAttempts`.
    pub stage_max_attempts: u32,
    /// `spark.deploy.maxExecutorRetries`: losses in a row with no task succeeding in between.
    pub max_executor_retries: u32,
    /// `spark.network.timeout`: the silence after which an executor is lost, and the time that it
    /// has to come up. `None` for an executor inside the driver, which sends no heartbeats.
    pub network_timeout: Option<Duration>,
    /// `spark.network.timeoutInterval`: the longest time between two checks for silence.
    pub network_timeout_interval: Duration,
    /// `spark.scheduler.revive.interval`.
    pub revive_interval: Duration,
    /// `spark.shuffle.reduceLocality.enabled`.
    pub reduce_locality: bool,
    /// `spark.files.fetchFailure.unRegisterOutputOnHost`.
    pub unregister_output_on_host: bool,
    /// `spark.locality.wait.*`.
    pub locality: LocalityWaits,
    /// `spark.speculation.*`, if speculation is on.
    pub speculation: Option<Speculation>,
    /// `spark.excludeOnFailure.*`, if exclusion is on.
    pub exclusion: Option<Exclusion>,
    /// `spark.scheduler.mode`.
    pub mode: Mode,
    /// The pools of `spark.scheduler.allocation.file`.
    pub pools: Vec<Pool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            executors: 1,
            dynamic: None,
            managed: false,
            seed: 0,
            task_cpus: 1,
            task_max_failures: 4,
            stage_max_consecutive_attempts: 4,
            stage_max_attempts: u32::MAX,
            max_executor_retries: 10,
            network_timeout: Some(Duration::from_secs(120)),
            network_timeout_interval: Duration::from_secs(60),
            revive_interval: Duration::from_secs(1),
            reduce_locality: true,
            unregister_output_on_host: false,
            locality: LocalityWaits::default(),
            speculation: None,
            exclusion: None,
            mode: Mode::Fifo,
            pools: Vec::new(),
        }
    }
}

/// When executors are added and released. Keys are under `spark.dynamicAllocation`.
#[derive(Clone, Copy, Debug)]
pub struct Dynamic {
    /// `minExecutors`.
    pub least: usize,
    /// `maxExecutors`.
    pub most: usize,
    /// An executor's slots, divided by `executorAllocationRatio`.
    pub tasks_per_executor: f64,
    /// `schedulerBacklogTimeout`.
    pub backlog_timeout: Duration,
    /// `sustainedSchedulerBacklogTimeout`.
    pub sustained_backlog_timeout: Duration,
    /// `executorIdleTimeout`.
    pub idle_timeout: Duration,
    /// `cachedExecutorIdleTimeout`.
    pub cached_idle_timeout: Duration,
    /// `shuffleTracking.timeout`.
    pub shuffle_idle_timeout: Duration,
}

/// How long a set of tasks waits at each level before it accepts the next.
#[derive(Clone, Copy, Debug)]
pub struct LocalityWaits {
    /// `spark.locality.wait.process`.
    pub process: Duration,
    /// `spark.locality.wait.node`.
    pub node: Duration,
    /// `spark.locality.wait.rack`.
    pub rack: Duration,
    /// `spark.locality.wait.legacyResetOnTaskLaunch`.
    pub legacy_reset: bool,
}

impl Default for LocalityWaits {
    fn default() -> Self {
        let wait = Duration::from_secs(3);
        Self { process: wait, node: wait, rack: wait, legacy_reset: false }
    }
}

/// When a slow task gets a copy.
#[derive(Clone, Copy, Debug)]
pub struct Speculation {
    /// `spark.speculation.interval`.
    pub interval: Duration,
    /// `spark.speculation.quantile`.
    pub quantile: f64,
    /// `spark.speculation.multiplier`.
    pub multiplier: f64,
    /// `spark.speculation.minTaskRuntime`.
    pub min_task_runtime: Duration,
    /// `spark.speculation.efficiency.enabled`.
    pub efficiency: bool,
    /// `spark.speculation.task.duration.threshold`.
    pub duration_threshold: Option<Duration>,
}

impl Default for Speculation {
    fn default() -> Self {
        Self {
            interval: Duration::from_millis(100),
            quantile: 0.9,
            multiplier: 3.0,
            min_task_runtime: Duration::from_millis(100),
            efficiency: true,
            duration_threshold: None,
        }
    }
}

/// When failing executors and hosts are avoided. Keys are under `spark.excludeOnFailure`.
#[derive(Clone, Copy, Debug)]
pub struct Exclusion {
    /// `task.maxTaskAttemptsPerExecutor`.
    pub task_attempts_per_executor: u32,
    /// `task.maxTaskAttemptsPerNode`.
    pub task_attempts_per_node: u32,
    /// `stage.maxFailedTasksPerExecutor`.
    pub stage_tasks_per_executor: u32,
    /// `stage.maxFailedExecutorsPerNode`.
    pub stage_executors_per_node: u32,
    /// `application.maxFailedTasksPerExecutor`.
    pub application_tasks_per_executor: u32,
    /// `application.maxFailedExecutorsPerNode`.
    pub application_executors_per_node: u32,
    /// `timeout`.
    pub timeout: Duration,
    /// `spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout`.
    pub unschedulable_timeout: Duration,
}

impl Default for Exclusion {
    fn default() -> Self {
        Self {
            task_attempts_per_executor: 1,
            task_attempts_per_node: 2,
            stage_tasks_per_executor: 2,
            stage_executors_per_node: 2,
            application_tasks_per_executor: 2,
            application_executors_per_node: 2,
            timeout: Duration::from_secs(3600),
            unschedulable_timeout: Duration::from_secs(120),
        }
    }
}

/// The order in which waiting tasks get slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The earliest job first.
    Fifo,
    /// By shares.
    Fair,
}

/// A share of the slots under FAIR scheduling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    /// What jobs call it. Those that name none go to `default`.
    pub name: String,
    /// The order within the pool.
    pub mode: Mode,
    /// Its share, relative to other pools.
    pub weight: u32,
    /// It goes first while it runs fewer tasks than this.
    pub min_share: u32,
}
