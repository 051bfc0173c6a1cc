//! How many executors an application has, how large they are, and how they reach it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use firesteel_cluster::{Master, Size, machine_memory};
use firesteel_scheduler::Dynamic;

use super::values::{
    address, count, factor, flag, fraction, limit, mebibytes, millis, path, port, positive,
    seconds, text,
};
use super::{Config, invalid};
use crate::Result;

const MIB: u64 = 1 << 20;
const LEAST_MEMORY: u64 = 16 * MIB;
const LEAST_OVERHEAD: u64 = 384 * MIB;

/// A driver's or an executor's share of a machine.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) cores: usize,
    pub(crate) memory: u64,
    overhead: u64,
}

pub(crate) struct Fleet {
    pub(crate) shape: Shape,
    /// With `dynamic`, at the start.
    pub(crate) executors: usize,
    pub(crate) dynamic: Option<Dynamic>,
}

/// What only a master with other machines has.
pub(crate) struct Network {
    pub(crate) secret_file: Option<PathBuf>,
    pub(crate) host: Option<String>,
    pub(crate) bind_address: Option<IpAddr>,
    pub(crate) port: u16,
    pub(crate) port_retries: u16,
    pub(crate) timeout: Duration,
    pub(crate) wait_for_all: Duration,
    pub(crate) resource_timeout: Duration,
}

impl Network {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            secret_file: config.optional("spark.authenticate.secret.file", path)?,
            host: config.optional("spark.driver.host", text)?,
            bind_address: config.optional("spark.driver.bindAddress", address)?,
            port: config.value("spark.driver.port", port)?,
            port_retries: config.value("spark.port.maxRetries", port)?,
            timeout: config.value("spark.network.timeout", seconds)?.max(Duration::from_secs(2)),
            wait_for_all: config
                .value("spark.scheduler.maxRegisteredResourcesWaitingTime", millis)?,
            resource_timeout: config.value("spark.firesteel.resourceTimeout", seconds)?,
        })
    }
}

impl Shape {
    /// What to ask a cluster for.
    pub(crate) fn size(self) -> Size {
        Size { cores: self.cores, memory_mib: (self.memory + self.overhead).div_ceil(MIB) }
    }

    pub(crate) fn of_driver(config: &Config, is_python: bool) -> Result<Self> {
        let cores = config.value("spark.driver.cores", positive)? as usize;
        Self::in_cluster(config, "driver", is_python, cores, None)
    }

    /// With no memory set, it takes `room` with its overhead.
    fn in_cluster(
        config: &Config,
        role: &str,
        is_python: bool,
        cores: usize,
        room: Option<u64>,
    ) -> Result<Self> {
        let key = |name| format!("spark.{role}.{name}");
        let share = config.optional(&key("memoryOverheadFactor"), factor)?;
        let share = share.unwrap_or(if is_python { 0.4 } else { 0.1 });
        let given = config.optional(&key("memoryOverhead"), mebibytes)?;
        let overhead =
            |memory: u64| given.unwrap_or(((memory as f64 * share) as u64).max(LEAST_OVERHEAD));
        let memory = match (config.optional(&key("memory"), mebibytes)?, room) {
            (Some(memory), _) => memory,
            (None, Some(room)) => {
                let overhead = overhead((room as f64 / (1.0 + share)) as u64);
                let overhead = given.unwrap_or(overhead.min(room / 2));
                return checked(
                    &key("memory"),
                    Self { cores, memory: room.saturating_sub(overhead), overhead },
                );
            }
            (None, None) => 1024 * MIB * if role == "driver" { 1 } else { cores as u64 },
        };
        checked(&key("memory"), Self { cores, memory, overhead: overhead(memory) })
    }
}

impl Fleet {
    /// `workers` has the size of each listed one that has answered.
    pub(crate) fn new(
        config: &Config,
        master: &Master,
        is_python: bool,
        workers: &[Option<Size>],
    ) -> Result<Self> {
        let number =
            |key| Ok::<_, crate::Error>(config.optional(key, positive)?.map(|it| it as usize));
        let given = config.optional("spark.executor.instances", count)?.map(|it| it as usize);
        let (shape, usual, most) = match *master {
            Master::Local { threads, .. } => {
                return Ok(Self {
                    shape: local(config, master, threads)?,
                    executors: 1,
                    dynamic: None,
                });
            }
            Master::LocalCluster { executors, cores, .. } => {
                (local(config, master, cores)?, executors, executors)
            }
            Master::Hosts(_) => {
                let (known, cap) = (workers.iter().flatten(), number("spark.cores.max")?);
                let fewest = known.clone().map(|size| size.cores).chain(cap).min().unwrap_or(1);
                let cores = number("spark.executor.cores")?.unwrap_or(fewest);
                let rooms = known
                    .map(|size| size.memory_mib * cores.min(size.cores) as u64 / size.cores as u64);
                let shape = Shape::in_cluster(
                    config,
                    "executor",
                    is_python,
                    cores,
                    rooms.min().map(|it| it * MIB),
                )?;
                // One that is away is taken to be like the largest, for when it comes back.
                let held = Vec::from_iter(
                    workers.iter().map(|size| size.map(|it| it.holds(shape.size()))),
                );
                let largest = held.iter().flatten().max().copied().unwrap_or(0);
                let all: usize = held.iter().map(|it| it.unwrap_or(largest)).sum();
                let most = cap.map_or(usize::MAX, |cap| cap / cores);
                if most == 0 {
                    return Err(invalid(
                        "spark.cores.max",
                        format_args!("one executor has {cores} cores"),
                    ));
                }
                (shape, given.unwrap_or(all).min(most), all.max(1).min(most))
            }
            Master::Kubernetes(_) | Master::Yarn => {
                let cores = number("spark.executor.cores")?.unwrap_or(1);
                (
                    Shape::in_cluster(config, "executor", is_python, cores, None)?,
                    given.unwrap_or(2),
                    usize::MAX,
                )
            }
        };
        let Some(dynamic) = dynamic(config, shape.cores, most)? else {
            return Ok(Self { shape, executors: usual, dynamic: None });
        };
        let initial = config.value("spark.dynamicAllocation.initialExecutors", count)? as usize;
        let executors = initial.max(given.unwrap_or(0)).clamp(dynamic.least, dynamic.most);
        Ok(Self { shape, executors, dynamic: Some(dynamic) })
    }
}

fn local(config: &Config, master: &Master, cores: usize) -> Result<Shape> {
    let setting =
        |key| Ok::<_, crate::Error>(config.optional(key, mebibytes)?.map(|bytes| (key, bytes)));
    let (driver, executor) = (setting("spark.driver.memory")?, setting("spark.executor.memory")?);
    let (key, memory) = match *master {
        Master::LocalCluster { memory_mib, .. } => {
            let offered = memory_mib.saturating_mul(MIB);
            let (key, memory) = executor.unwrap_or(("spark.master", offered));
            if memory > offered {
                return Err(invalid(
                    key,
                    format_args!("it is more than {master} gives an executor"),
                ));
            }
            (key, memory)
        }
        _ => {
            driver.or(executor).unwrap_or_else(|| ("spark.driver.memory", machine_memory() / 4 * 3))
        }
    };
    checked(key, Shape { cores, memory, overhead: 0 })
}

fn checked(key: &str, shape: Shape) -> Result<Shape> {
    let why = format!("an executor needs {} MiB or more", LEAST_MEMORY / MIB);
    if shape.memory < LEAST_MEMORY { Err(invalid(key, why)) } else { Ok(shape) }
}

fn dynamic(config: &Config, cores: usize, room: usize) -> Result<Option<Dynamic>> {
    if !config.value("spark.dynamicAllocation.enabled", flag)? {
        return Ok(None);
    }
    let key = |name| format!("spark.dynamicAllocation.{name}");
    let least = config.value(&key("minExecutors"), count)? as usize;
    let most = config.value(&key("maxExecutors"), limit)? as usize;
    if most < least.max(1) {
        return Err(invalid(
            &key("maxExecutors"),
            format_args!("it must be {} or more", least.max(1)),
        ));
    }
    let slots = (cores / config.value("spark.task.cpus", positive)? as usize).max(1);
    let backlog_timeout = config.value(&key("schedulerBacklogTimeout"), seconds)?;
    let optional =
        |name, unset| Ok::<_, crate::Error>(config.optional(&key(name), seconds)?.unwrap_or(unset));
    Ok(Some(Dynamic {
        least: least.min(room),
        most: most.min(room),
        tasks_per_executor: slots as f64
            / config.value(&key("executorAllocationRatio"), fraction)?.max(1e-6),
        backlog_timeout,
        sustained_backlog_timeout: optional("sustainedSchedulerBacklogTimeout", backlog_timeout)?,
        idle_timeout: config.value(&key("executorIdleTimeout"), seconds)?,
        cached_idle_timeout: optional("cachedExecutorIdleTimeout", Duration::MAX)?,
        shuffle_idle_timeout: optional("shuffleTracking.timeout", Duration::MAX)?,
    }))
}
