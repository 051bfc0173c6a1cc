//! What happens in an application, for whoever wants to watch.
//!
//! These are also the records of an event log, so a change to them is a change to that format.

use std::borrow::Cow;
use std::time::Duration;

pub use firesteel_scheduler::Locality;
use serde::{Deserialize, Serialize};

use crate::Status;

/// Something that the driver saw or did.
#[derive(Clone, Debug)]
pub struct Event {
    /// The time since the context started.
    pub at: Duration,
    /// What happened.
    pub kind: EventKind,
}

/// What an [`Event`] reports. Jobs, stages, tasks, executors and datasets are named by their ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names say all there is")]
pub enum EventKind {
    /// The first event.
    ApplicationStarted(Box<Application>),
    /// The last, unless the driver is killed.
    ApplicationEnded,
    /// An executor is ready for tasks. `budget` is its memory for the cache and operators.
    ExecutorAdded { executor: u64, host: String, slots: usize, budget: u64 },
    /// An idle executor has been let go.
    ExecutorReleased { executor: u64 },
    /// An executor has gone, with its blocks and tasks.
    ExecutorLost { executor: u64, reason: String },
    /// An operator has been added to the lineage.
    DatasetDefined(Box<Dataset>),
    /// A dataset has been given a name.
    DatasetNamed { dataset: u64, name: String },
    /// A dataset is to be cached, or with no level no longer.
    DatasetPersisted { dataset: u64, level: Option<String> },
    /// A checkpoint has cut a dataset's lineage.
    DatasetCut { dataset: u64 },
    /// Nothing refers to a dataset any more.
    DatasetForgotten { dataset: u64 },
    /// An action was called. `site` is its name, file and line, and `root` its node in the lineage.
    JobStarted { job: u64, site: String, group: Option<String>, root: u64, about: Box<About> },
    /// A job has its results, or has failed.
    JobEnded { job: u64, succeeded: bool, cancelled: bool, error: Option<String> },
    /// A stage has begun, for the first time if `attempt` is 0. The whole stage has `tasks` tasks,
    /// of which `missing` are to run.
    StageStarted {
        job: u64,
        stage: u64,
        attempt: u32,
        tasks: usize,
        missing: usize,
        site: String,
        root: u64,
    },
    /// No task of an attempt at a stage is running, and none will start.
    StageEnded { stage: u64, attempt: u32 },
    /// A stage read a map output that came out differently when it was rebuilt, and starts over.
    StageRolledBack { job: u64, stage: u64 },
    /// A task was given a slot. `attempt` counts the tasks for its partition that came before it.
    TaskStarted {
        task: u64,
        stage: u64,
        stage_attempt: u32,
        partition: usize,
        attempt: u32,
        executor: u64,
        locality: Locality,
        speculative: bool,
    },
    /// A task has left its slot. `error` is `None` if it succeeded, and `killed` if it was stopped.
    TaskEnded {
        task: u64,
        records: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        bytes: TaskBytes,
    },
    /// An executor has cached a partition.
    BlockStored {
        dataset: u64,
        partition: usize,
        executor: u64,
        epoch: u64,
        memory: u64,
        disk: u64,
    },
    /// A partition was computed for the cache, and there was no room for it.
    BlockRefused { dataset: u64, partition: usize, executor: u64 },
    /// An executor has evicted a partition, or found it damaged.
    BlockDropped { dataset: u64, partition: usize, executor: u64 },
    /// Every executor drops a dataset's blocks of earlier epochs.
    BlocksDiscarded { dataset: u64, before_epoch: u64 },
    /// A SQL or DataFrame query has begun.
    QueryStarted { query: u64, site: String, text: Option<String> },
    /// A query has a plan, or a new one in place of the last. `revision` counts them from 1.
    QueryPlanned { query: u64, revision: u32, plan: Vec<Operator>, adaptations: Vec<String> },
    /// What a running query's meters read. The clocks of those in `timing` are running on the driver.
    QueryMeasured { query: u64, readings: Vec<(MeterId, Reading)>, timing: Vec<MeterId> },
    /// A query has ended, with its last plan and readings. A log of version 1 has no `status`.
    QueryEnded {
        query: u64,
        plan: Vec<Operator>,
        adaptations: Vec<String>,
        #[serde(default)]
        status: Option<Status>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
}

/// An application, with nothing secret in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Application {
    /// A name that no other has.
    pub id: String,
    /// The user's name for it.
    pub name: String,
    /// Who runs it.
    pub user: String,
    /// When it started, in milliseconds since 1970.
    pub started: u64,
    /// The keys that are set.
    pub settings: Vec<(String, String)>,
    /// Such as versions and the working folder.
    pub runtime: Vec<(String, String)>,
}

/// A dataset, the map side of a shuffle, or an action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dataset {
    /// Unique within the application.
    pub id: u64,
    /// Where the program asked for it.
    pub site: Site,
    /// How many partitions it has.
    pub partitions: usize,
    /// What it reads.
    pub parents: Vec<u64>,
    /// Whether it is the map side of a shuffle.
    pub shuffles: bool,
    /// Whether it is only a step of a larger operator.
    pub hidden: bool,
    /// Datasets that lie between its parents and it, and run as a part of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fused: Vec<(u64, Site)>,
}

/// An operator's name and the place in the user's program that called it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Such as `map`.
    pub operator: Cow<'static, str>,
    /// The user's source file.
    pub file: Cow<'static, str>,
    /// The line in that file, or 0 for an operator of a query.
    pub line: u32,
}

impl Site {
    /// The caller's site.
    #[track_caller]
    pub fn here(operator: &'static str) -> Self {
        let location = std::panic::Location::caller();
        Self { operator: operator.into(), file: location.file().into(), line: location.line() }
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "`{}` at {}:{}", self.operator, self.file, self.line)
    }
}

/// What a job's local properties say of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct About {
    /// The user's words for it.
    pub description: Option<String>,
    /// The query that it is a part of.
    pub query: Option<u64>,
    /// Its pool.
    pub pool: Option<String>,
    /// How many partitions it asks for.
    pub tasks: usize,
}

/// The bytes that a task has moved. It is stored as a list, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 6]", into = "[u64; 6]")]
pub struct TaskBytes {
    /// The size of its splits and cached blocks, whether or not it needed all of them.
    pub input: u64,
    /// From shuffles.
    pub shuffle_read: u64,
    /// The part of that which came from other executors.
    pub shuffle_remote: u64,
    /// To a shuffle.
    pub shuffle_written: u64,
    /// To scratch files, for want of memory.
    pub spilled: u64,
    /// To the driver.
    pub result: u64,
}

impl From<[u64; 6]> for TaskBytes {
    fn from(
        [input, shuffle_read, shuffle_remote, shuffle_written, spilled, result]: [u64; 6],
    ) -> Self {
        Self { input, shuffle_read, shuffle_remote, shuffle_written, spilled, result }
    }
}

impl From<TaskBytes> for [u64; 6] {
    fn from(it: TaskBytes) -> Self {
        [it.input, it.shuffle_read, it.shuffle_remote, it.shuffle_written, it.spilled, it.result]
    }
}

impl std::ops::AddAssign for TaskBytes {
    fn add_assign(&mut self, more: Self) {
        let [ours, theirs]: [[u64; 6]; 2] = [(*self).into(), more.into()];
        *self = std::array::from_fn(|at| ours[at].saturating_add(theirs[at])).into();
    }
}

/// One line of a query's plan. Its inputs follow it, one level deeper.
///
/// Whoever makes a plan leaves `rows`, `nanos` and `counts` empty. They come from the meter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Operator {
    /// 0 for the result, or for a write.
    pub depth: usize,
    /// As `explain` has it. Its first word is the operator's name.
    pub label: String,
    /// The call in the user's program that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// What measures it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meter: Option<MeterId>,
    /// For a later use of a shared subplan, the index in the plan of the line that shows it. Such a
    /// line has no inputs and no meter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuses: Option<usize>,
    /// What was known of it when it was planned, such as `files read: 3`.
    #[serde(alias = "pruned", skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// How many rows it has produced.
    pub rows: Option<u64>,
    /// Its own time without its inputs', summed over tasks.
    pub nanos: Option<u64>,
    /// Its meter's named counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<(Cow<'static, str>, u64)>,
}

impl Operator {
    /// Shows `reading` in place of the last one.
    pub fn set_reading(&mut self, reading: &Reading) {
        self.rows = Some(reading.rows);
        self.nanos = Some(reading.nanos);
        self.counts.clone_from(&reading.counts);
    }
}

/// Names the place where one operator's rows and time are added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MeterId(pub u64);

/// What a meter has measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The rows that its operator has produced.
    pub rows: u64,
    /// The operator's own time.
    pub nanos: u64,
    /// Other amounts, such as `row groups pruned`, in the order in which they were first counted.
    pub counts: Vec<(Cow<'static, str>, u64)>,
}

impl Reading {
    /// Adds everything that `other` has measured.
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.nanos += other.nanos;
        for (name, amount) in &other.counts {
            self.count(name.clone(), *amount);
        }
    }

    /// Adds to the operator's time.
    pub fn add_time(&mut self, time: Duration) {
        self.nanos += time.as_nanos() as u64;
    }

    /// Adds to the count called `name`.
    pub fn count(&mut self, name: Cow<'static, str>, amount: u64) {
        match self.counts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += amount,
            None => self.counts.push((name, amount)),
        }
    }
}
