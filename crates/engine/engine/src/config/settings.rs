//! A [`Config`], checked and turned into what the scheduler, the driver and the executors use.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use firesteel_cluster::Master;
use firesteel_scheduler::{Exclusion, LocalityWaits, Speculation};
use serde::{Deserialize, Serialize};

use super::values::{
    bytes, count, factor, flag, fraction, limit, mebibytes, millis, path, period, port, positive,
    seconds, text, timeout,
};
use super::{Config, Fleet, Topology, invalid, pools};
use crate::{Error, Result};

const MIB: u64 = 1 << 20;
/// About what the socket buffers of one connection hold.
const BYTES_IN_FLIGHT_PER_SOURCE: u64 = 4 * MIB;

pub(crate) struct Settings {
    pub(crate) master: Master,
    pub(crate) scheduler: firesteel_scheduler::Settings,
    pub(crate) executor: ExecutorSettings,
    pub(crate) parallelism: Option<usize>,
    pub(crate) checkpoint_dir: Option<PathBuf>,
    pub(crate) topology: Topology,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExecutorSettings {
    pub(crate) application_id: String,
    pub(crate) cores: usize,
    pub(crate) task_cpus: usize,
    pub(crate) budget: u64,
    pub(crate) storage_fraction: f64,
    pub(crate) unroll_threshold: u64,
    /// Empty if each executor is to find its own.
    pub(crate) local_dirs: Vec<PathBuf>,
    pub(crate) port: u16,
    pub(crate) port_retries: u16,
    pub(crate) max_result_size: u64,
    pub(crate) max_direct_result_size: u64,
    pub(crate) heartbeat_interval: Duration,
    pub(crate) network_timeout: Duration,
    pub(crate) fetch_retries: u32,
    pub(crate) fetch_retry_wait: Duration,
    pub(crate) fetch_sources: usize,
    pub(crate) kill_timeout: Duration,
    pub(crate) reaper_timeout: Duration,
}

impl ExecutorSettings {
    /// On another machine, its manager's choice of folders comes first, and its own folder last.
    pub(crate) fn choose_local_dirs(&mut self) -> std::io::Result<()> {
        let named = |name| env::var(name).ok().filter(|list| !list.is_empty());
        if let Some(list) = named("SPARK_LOCAL_DIRS").or(named("LOCAL_DIRS")) {
            self.local_dirs = list.split(',').map(|folder| folder.trim().into()).collect();
        }
        if self.local_dirs.is_empty() {
            self.local_dirs.push(env::current_dir()?);
        }
        Ok(())
    }

    /// The driver knows this too, so it can clear up after an executor that was killed.
    pub(crate) fn scratch_dir(&self, executor: u64) -> PathBuf {
        let parent = &self.local_dirs[executor as usize % self.local_dirs.len()];
        parent.join(format!("firesteel-{}-{executor}", self.application_id))
    }
}

impl Settings {
    pub(crate) fn new(config: &Config, master: Master, fleet: &Fleet) -> Result<Self> {
        if let Some((key, _)) = config.entries().find(|(key, it)| super::is_refused(key, it)) {
            return Err(super::invalid(key, "Firesteel does not implement it"));
        }
        let executor = executor(config, &master, fleet)?;
        Ok(Self {
            scheduler: scheduler(config, &master, fleet, &executor)?,
            parallelism: config
                .optional("spark.default.parallelism", positive)?
                .map(|n| n as usize),
            checkpoint_dir: config.optional("spark.checkpoint.dir", text)?.map(PathBuf::from),
            topology: Topology::new(config)?,
            master,
            executor,
        })
    }
}

fn executor(config: &Config, master: &Master, fleet: &Fleet) -> Result<ExecutorSettings> {
    let (cores, memory) = (fleet.shape.cores, fleet.shape.memory);
    let task_cpus = config.value("spark.task.cpus", positive)? as usize;
    if task_cpus > cores {
        let why =
            format!("a task needs {task_cpus} cores, but an executor of {master} has {cores}");
        return Err(invalid("spark.task.cpus", why));
    }
    let heartbeat_interval = config.value("spark.executor.heartbeatInterval", period)?;
    let network_timeout = config.value("spark.network.timeout", seconds)?;
    if network_timeout <= heartbeat_interval {
        let why = format!(
            "it must be longer than spark.executor.heartbeatInterval ({heartbeat_interval:?})"
        );
        return Err(invalid("spark.network.timeout", why));
    }
    let reserve = (300 * MIB).min(memory / 10 * 3);
    let share = config.value("spark.memory.fraction", fraction)?;
    let in_flight = config.value("spark.reducer.maxSizeInFlight", mebibytes)?;
    Ok(ExecutorSettings {
        application_id: format!("{:016x}", getrandom::u64().map_err(Error::other)?),
        cores,
        task_cpus,
        budget: ((memory - reserve) as f64 * share) as u64,
        storage_fraction: config.value("spark.memory.storageFraction", fraction)?,
        unroll_threshold: config.value("spark.storage.unrollMemoryThreshold", bytes)?,
        local_dirs: local_dirs(config, master)?,
        port: config.value("spark.blockManager.port", port)?,
        port_retries: config.value("spark.port.maxRetries", port)?,
        max_result_size: match config.value("spark.driver.maxResultSize", bytes)? {
            0 => u64::MAX,
            limit => limit,
        },
        max_direct_result_size: config.value("spark.task.maxDirectResultSize", bytes)?,
        heartbeat_interval,
        network_timeout,
        fetch_retries: config.value("spark.shuffle.io.maxRetries", count)?,
        fetch_retry_wait: config.value("spark.shuffle.io.retryWait", seconds)?,
        fetch_sources: (in_flight / BYTES_IN_FLIGHT_PER_SOURCE).max(1) as usize,
        kill_timeout: config.value("spark.python.task.killTimeout", millis)?,
        reaper_timeout: config.value("spark.task.reaper.killTimeout", timeout)?,
    })
}

fn local_dirs(config: &Config, master: &Master) -> Result<Vec<PathBuf>> {
    let from_environment =
        env::var("SPARK_LOCAL_DIRS").ok().filter(|list| !list.is_empty() && !master.is_remote());
    let Some(list) = from_environment.or(config.optional("spark.local.dir", text)?) else {
        return Ok(Vec::from_iter((!master.is_remote()).then(env::temp_dir)));
    };
    let parse = |item: &str| {
        let why = |expected| invalid("spark.local.dir", format_args!("{item:?} is not {expected}"));
        path(item.trim()).map_err(why)
    };
    list.split(',').map(parse).collect()
}

fn scheduler(
    config: &Config,
    master: &Master,
    fleet: &Fleet,
    executor: &ExecutorSettings,
) -> Result<firesteel_scheduler::Settings> {
    let max_failures = config.value("spark.task.maxFailures", positive)?;
    let (task_max_failures, network_timeout) = match *master {
        Master::Local { max_failures, .. } => (max_failures, None),
        _ => (max_failures, Some(executor.network_timeout)),
    };
    let wait = config.value("spark.locality.wait", millis)?;
    let wait_at = |key| Ok::<_, Error>(config.optional(key, millis)?.unwrap_or(wait));
    let (speculation, exclusion) = (speculation(config)?, exclusion(config)?);
    Ok(firesteel_scheduler::Settings {
        executors: fleet.executors,
        dynamic: fleet.dynamic,
        managed: master.is_remote(),
        seed: 0,
        task_cpus: executor.task_cpus,
        task_max_failures,
        stage_max_consecutive_attempts: config
            .value("spark.stage.maxConsecutiveAttempts", positive)?,
        stage_max_attempts: config.value("spark.stage.maxAttempts", limit)?,
        max_executor_retries: config.value("spark.deploy.maxExecutorRetries", limit)?,
        network_timeout,
        network_timeout_interval: config.value("spark.network.timeoutInterval", period)?,
        revive_interval: config.value("spark.scheduler.revive.interval", period)?,
        reduce_locality: config.value("spark.shuffle.reduceLocality.enabled", flag)?,
        unregister_output_on_host: config
            .value("spark.files.fetchFailure.unRegisterOutputOnHost", flag)?,
        locality: LocalityWaits {
            process: wait_at("spark.locality.wait.process")?,
            node: wait_at("spark.locality.wait.node")?,
            rack: wait_at("spark.locality.wait.rack")?,
            legacy_reset: config.value("spark.locality.wait.legacyResetOnTaskLaunch", flag)?,
        },
        speculation: config.value("spark.speculation", flag)?.then_some(speculation),
        exclusion: config.value("spark.excludeOnFailure.enabled", flag)?.then_some(exclusion),
        mode: config.value("spark.scheduler.mode", pools::mode)?,
        pools: match config.optional("spark.scheduler.allocation.file", path)? {
            Some(file) => pools::read(&file)?,
            None => Vec::new(),
        },
    })
}

fn speculation(config: &Config) -> Result<Speculation> {
    Ok(Speculation {
        interval: config.value("spark.speculation.interval", period)?,
        quantile: config.value("spark.speculation.quantile", fraction)?,
        multiplier: config.value("spark.speculation.multiplier", factor)?,
        min_task_runtime: config.value("spark.speculation.minTaskRuntime", millis)?,
        efficiency: config.value("spark.speculation.efficiency.enabled", flag)?,
        duration_threshold: config.optional("spark.speculation.task.duration.threshold", millis)?,
    })
}

fn exclusion(config: &Config) -> Result<Exclusion> {
    let most = |key: &str| config.value(&format!("spark.excludeOnFailure.{key}"), positive);
    Ok(Exclusion {
        task_attempts_per_executor: most("task.maxTaskAttemptsPerExecutor")?,
        task_attempts_per_node: most("task.maxTaskAttemptsPerNode")?,
        stage_tasks_per_executor: most("stage.maxFailedTasksPerExecutor")?,
        stage_executors_per_node: most("stage.maxFailedExecutorsPerNode")?,
        application_tasks_per_executor: most("application.maxFailedTasksPerExecutor")?,
        application_executors_per_node: most("application.maxFailedExecutorsPerNode")?,
        timeout: config.value("spark.excludeOnFailure.timeout", millis)?,
        unschedulable_timeout: config
            .value("spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout", seconds)?,
    })
}
