//! The one table of keys. Defaults are read from it, and the manual is checked against it.

/// A setting that Firesteel understands.
pub struct Key {
    /// Spark's name for it.
    pub name: &'static str,
    /// Its value when it is not set, if that is fixed.
    pub default: Option<&'static str>,
    /// What it does, in Markdown.
    pub meaning: &'static str,
}

impl Key {
    pub(super) fn find(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    pub(super) fn is_in_sparks_namespace(name: &str) -> bool {
        fn family(name: &str) -> Option<&str> {
            name.strip_prefix("spark.")?.split('.').next()
        }
        let mut families =
            KEYS.iter().filter_map(|key| family(key.name)).chain(FAMILIES.split(' '));
        family(name).is_some_and(|wanted| families.any(|family| family == wanted))
    }
}

/// The families of Spark's keys in which Firesteel has none.
const FAMILIES: &str = "authenticate barrier blockManager broadcast cleaner cores decommission \
    dynamicAllocation eventLog extraListeners history io jars kryo kryoserializer kubernetes log \
    logConf metrics plugins port rdd rpc serializer ssl streaming yarn";

const fn key(name: &'static str, default: &'static str, meaning: &'static str) -> Key {
    Key { name, default: if default.is_empty() { None } else { Some(default) }, meaning }
}

/// Every setting.
#[rustfmt::skip]
pub const KEYS: &[Key] = &[
    key("spark.master", "local[*]",
        "Where tasks run: `local[N]`, `local[*]`, `local[N,F]` or `local-cluster[W,C,MiB]`."),
    key("spark.app.name", "",
        "The application's name."),
    key("spark.default.parallelism", "",
        "The number of partitions of a shuffle that is given none. Unset, that is its largest \
         input's."),
    key("spark.local.dir", "",
        "Where scratch files go. Executors take turns over a comma list. Unset, the temporary \
         folder; `SPARK_LOCAL_DIRS` overrides it."),
    key("spark.checkpoint.dir", "",
        "Where reliable checkpoints are written."),
    key("spark.executor.memory", "",
        "The memory of each executor. Unset, what `local-cluster` names."),
    key("spark.driver.memory", "",
        "The memory of a `local` master, before `spark.executor.memory`. With neither, three \
         quarters of the machine's or cgroup's."),
    key("spark.memory.fraction", "0.6",
        "The share of an executor's memory, less a reserve of 300 MiB or 30% if that is \
         smaller, for the cache, shuffles and operators together."),
    key("spark.memory.storageFraction", "0.5",
        "The share of that budget from which operators cannot evict the cache."),
    key("spark.storage.unrollMemoryThreshold", "1m",
        "The first reservation for a partition that is being cached."),
    key("spark.driver.maxResultSize", "1g",
        "The most that one job's encoded results may total. 0 is no limit."),
    key("spark.task.maxDirectResultSize", "1m",
        "A larger result is sent only after the driver has checked that it has room."),
    key("spark.task.cpus", "1",
        "The cores that each task takes."),
    key("spark.task.maxFailures", "4",
        "The failures of one task that fail its job. A `local` master has its own: 1, or F."),
    key("spark.stage.maxConsecutiveAttempts", "4",
        "The attempts in a row at a stage that may end in a fetch failure."),
    key("spark.stage.maxAttempts", "-1",
        "The attempts at a stage in all. -1 is no limit."),
    key("spark.deploy.maxExecutorRetries", "10",
        "The executor losses in a row, with no task succeeding, after which none is replaced. \
         -1 is no limit."),
    key("spark.executor.heartbeatInterval", "10s",
        "How often an executor says that it is alive."),
    key("spark.network.timeout", "120s",
        "The silence after which an executor or a fetch is given up."),
    key("spark.network.timeoutInterval", "60s",
        "The longest time between two checks for silence."),
    key("spark.shuffle.io.maxRetries", "3",
        "How often a fetch is tried again after an I/O error."),
    key("spark.shuffle.io.retryWait", "5s",
        "The pause before each such retry. It ends early if the source is declared lost."),
    key("spark.reducer.maxSizeInFlight", "48m",
        "Bounds what a reducer has asked for and not read: it streams from one executor for \
         each 4 MiB."),
    key("spark.files.fetchFailure.unRegisterOutputOnHost", "false",
        "Whether an unreachable executor costs its whole host's map outputs."),
    key("spark.files", "",
        "A comma list of files for `SparkFiles.get`."),
    key("spark.archives", "",
        "A comma list of archives to unpack there, each with an optional `#name`."),
    key("spark.submit.pyFiles", "",
        "A comma list of modules and zipped packages for Python tasks to import."),
    key("spark.pyspark.python", "",
        "The interpreter of Python workers, before `PYSPARK_PYTHON`. With neither, the driver's."),
    key("spark.python.worker.reuse", "true",
        "Whether a Python worker serves one task after another."),
    key("spark.ui.enabled", "true",
        "Whether a Python context's `uiWebUrl` serves a status page."),
    key("spark.ui.port", "4040",
        "The first port on which it tries to."),
    key("spark.python.task.killTimeout", "2s",
        "How long a killed task, in any language, may keep its slot."),
    key("spark.task.reaper.killTimeout", "60s",
        "How long a killed task may go on running before its executor process is replaced. -1 \
         is for ever."),
    key("spark.locality.wait", "3s",
        "How long tasks wait for a slot at one locality level before they accept the next."),
    key("spark.locality.wait.process", "",
        "The wait for an executor that caches the data. Unset, `spark.locality.wait`."),
    key("spark.locality.wait.node", "",
        "The wait for a host that has the data. Unset, `spark.locality.wait`."),
    key("spark.locality.wait.rack", "",
        "The wait for a rack that has the data. Unset, `spark.locality.wait`."),
    key("spark.locality.wait.legacyResetOnTaskLaunch", "false",
        "Whether every launch restarts the wait."),
    key("spark.shuffle.reduceLocality.enabled", "true",
        "Whether a reducer prefers the hosts that hold a fifth or more of its input."),
    key("spark.hadoop.net.topology.table.file.name", "",
        "A file with a host and its rack on each line."),
    key("spark.hadoop.net.topology.script.file.name", "",
        "A program that prints the rack of each host among its arguments."),
    key("spark.scheduler.mode", "FIFO",
        "The order in which jobs get slots: FIFO or FAIR."),
    key("spark.scheduler.allocation.file", "",
        "The pools of FAIR scheduling, in Spark's `fairscheduler.xml` form."),
    key("spark.scheduler.revive.interval", "1s",
        "How often free slots are offered to tasks that are waiting."),
    key("spark.speculation", "false",
        "Whether slow tasks get a copy on another executor."),
    key("spark.speculation.interval", "100ms",
        "How often slow tasks are looked for."),
    key("spark.speculation.quantile", "0.9",
        "The share of a stage's tasks that must have finished first."),
    key("spark.speculation.multiplier", "3",
        "How many times the median a task must have run."),
    key("spark.speculation.minTaskRuntime", "100ms",
        "The least that it must have run."),
    key("spark.speculation.efficiency.enabled", "true",
        "Whether a task that reads records at a good rate is spared for longer."),
    key("spark.speculation.task.duration.threshold", "",
        "In a stage that fits one executor, the time after which any task gets a copy."),
    key("spark.excludeOnFailure.enabled", "false",
        "Whether executors and hosts that fail tasks are avoided."),
    key("spark.excludeOnFailure.task.maxTaskAttemptsPerExecutor", "1",
        "The failures on an executor after which a task avoids it."),
    key("spark.excludeOnFailure.task.maxTaskAttemptsPerNode", "2",
        "The failures on a host after which a task avoids it."),
    key("spark.excludeOnFailure.stage.maxFailedTasksPerExecutor", "2",
        "The failed tasks after which a stage avoids an executor."),
    key("spark.excludeOnFailure.stage.maxFailedExecutorsPerNode", "2",
        "The avoided executors after which a stage avoids a host."),
    key("spark.excludeOnFailure.application.maxFailedTasksPerExecutor", "2",
        "The failed tasks, in stages that succeeded, after which every job avoids an executor."),
    key("spark.excludeOnFailure.application.maxFailedExecutorsPerNode", "2",
        "The avoided executors after which every job avoids a host."),
    key("spark.excludeOnFailure.timeout", "1h",
        "How long every job avoids them."),
    key("spark.scheduler.excludeOnFailure.unschedulableTaskSetTimeout", "120s",
        "How long a task with nowhere left to run waits for a new executor."),
];
