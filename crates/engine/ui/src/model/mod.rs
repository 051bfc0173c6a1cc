//! An application as its events describe it. What it keeps is bounded by its [`Limits`].
//!
//! An event that names something unknown is passed over, since that may have been forgotten.

mod jobs;
mod lineage;
mod queries;
mod resources;
mod tasks;

use std::collections::BTreeMap;

use foldhash::HashMap;

pub(crate) use self::jobs::StageKey;
pub use self::jobs::{Job, Stage, Status};
pub(crate) use self::lineage::{Lineage, Node};
pub(crate) use self::queries::Query;
pub(crate) use self::resources::{Cache, Executor};
use self::tasks::TaskEnd;
pub(crate) use self::tasks::{Counts, Task};
use crate::events::{Application, Event, EventKind};

/// Since the application started.
pub(crate) type Micros = u64;

/// Spark's `spark.ui.retained*` keys.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub jobs: usize,
    pub stages: usize,
    /// In all stages together.
    pub tasks: usize,
    pub executors: usize,
}

/// Everything that the pages show.
pub struct Model {
    pub(crate) application: Application,
    pub(crate) limits: Limits,
    /// Of the latest event, or of the latest look at a live application.
    pub(crate) now: Micros,
    pub(crate) has_ended: bool,
    /// The retained jobs, by id.
    pub jobs: BTreeMap<u64, Job>,
    /// The retained attempts at stages, by stage and attempt.
    pub stages: BTreeMap<StageKey, Stage>,
    pub(crate) active_stages: Vec<StageKey>,
    pub(crate) running: HashMap<u64, (StageKey, Task)>,
    pub(crate) retained_tasks: usize,
    /// When slots last changed hands.
    pub(crate) idle_as_of: Micros,
    pub(crate) slots: usize,
    pub(crate) executors: BTreeMap<u64, Executor>,
    pub(crate) caches: BTreeMap<u64, Cache>,
    pub(crate) lineage: Lineage,
    pub(crate) queries: BTreeMap<u64, Query>,
    /// How many cached partitions have been computed again after the loss of their executor.
    pub(crate) recovered_partitions: u64,
    /// The time that tasks spent on that, in stages that were running for the first time.
    pub(crate) recovery_time: Micros,
    /// For a replayed log, the lines that could not be read.
    pub(crate) damaged_lines: u64,
    /// For a replayed log, whether its driver is known to be writing it still.
    pub(crate) is_log_growing: bool,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            application: Application::default(),
            limits: Limits { jobs: 1000, stages: 1000, tasks: 100_000, executors: 100 },
            now: 0,
            has_ended: false,
            jobs: BTreeMap::new(),
            stages: BTreeMap::new(),
            active_stages: Vec::new(),
            running: HashMap::default(),
            retained_tasks: 0,
            idle_as_of: 0,
            slots: 0,
            executors: BTreeMap::new(),
            caches: BTreeMap::new(),
            lineage: Lineage::default(),
            queries: BTreeMap::new(),
            recovered_partitions: 0,
            recovery_time: 0,
            damaged_lines: 0,
            is_log_growing: false,
        }
    }
}

impl Model {
    /// How many tasks an executor is running.
    pub fn running_on(&self, executor: u64) -> usize {
        self.executors.get(&executor).map_or(0, |executor| executor.counts.running as usize)
    }

    pub(crate) fn host_of(&self, executor: u64) -> Option<&str> {
        self.executors.get(&executor).map(|it| &*it.host)
    }

    /// Forgotten jobs count too.
    pub(crate) fn jobs_started(&self) -> usize {
        self.jobs.keys().next_back().map_or(0, |last| *last as usize + 1)
    }

    pub(crate) fn jobs_running(&self) -> usize {
        self.jobs.values().filter(|job| job.status == Status::Running).count()
    }

    pub(crate) fn fold(&mut self, Event { at, kind }: Event) {
        self.now = at.as_micros() as Micros;
        self.note(kind);
    }

    fn note(&mut self, event: EventKind) -> Option<()> {
        use EventKind::*;
        match event {
            ApplicationStarted(application) => self.begin(*application),
            ApplicationEnded => self.end(),
            ExecutorAdded { executor, host, slots, budget } => {
                self.add_executor(executor, host, slots, budget)
            }
            ExecutorReleased { executor } => self.remove_executor(executor, None)?,
            ExecutorLost { executor, reason } => self.remove_executor(executor, Some(reason))?,
            DatasetDefined(dataset) => self.lineage.define(*dataset),
            DatasetNamed { dataset, name } => self.lineage.get_mut(dataset)?.name = Some(name),
            DatasetPersisted { dataset, level } => self.persist(dataset, level)?,
            DatasetCut { dataset } => self.lineage.get_mut(dataset)?.cut_at = Some(self.now),
            DatasetForgotten { dataset } => {
                self.persist(dataset, None);
                self.lineage.forget(dataset, self.now);
            }
            JobStarted { job, site, group, root, about } => {
                self.start_job(job, site, group, root, *about)
            }
            JobEnded { job, succeeded, cancelled, error } => {
                let failed = if cancelled { Status::Cancelled } else { Status::Failed };
                self.end_job(job, if succeeded { Status::Succeeded } else { failed }, error)?;
            }
            StageStarted { job, stage, attempt, tasks, missing, site, root } => {
                self.start_stage(
                    (stage, attempt),
                    Stage::new(job, site, root, tasks, missing, self.now),
                );
            }
            StageEnded { stage, attempt } => self.end_stage((stage, attempt))?,
            StageRolledBack { .. } => {}
            TaskStarted {
                task,
                stage,
                stage_attempt,
                partition,
                attempt,
                executor,
                locality,
                speculative,
            } => {
                let task = Task::new(task, partition, attempt, executor, locality, speculative);
                self.start_task((stage, stage_attempt), task);
            }
            TaskEnded { task, error, bytes, records } => {
                self.end_task(task, TaskEnd::reported(error, bytes, records))?
            }
            BlockStored { dataset, partition, executor, epoch, memory, disk } => {
                self.store_block(
                    dataset,
                    (partition, executor),
                    resources::Block { epoch, memory, disk },
                )?;
            }
            BlockRefused { dataset, .. } => self.caches.get_mut(&dataset)?.refused += 1,
            BlockDropped { dataset, partition, executor } => {
                let cache = self.caches.get_mut(&dataset)?;
                cache.blocks.remove(&(partition, executor))?;
                cache.evicted += 1;
            }
            BlocksDiscarded { dataset, before_epoch } => {
                self.caches
                    .get_mut(&dataset)?
                    .blocks
                    .retain(|_, block| block.epoch >= before_epoch);
            }
            QueryStarted { query, site, text } => self.start_query(query, site, text),
            QueryPlanned { query, plan, adaptations, .. } => {
                self.queries.get_mut(&query)?.set_plan(plan, adaptations, self.now);
            }
            QueryMeasured { query, readings, timing } => {
                self.queries.get_mut(&query)?.set_readings(readings, timing, self.now);
            }
            QueryEnded { query, plan, adaptations, status, error } => {
                let query = self.queries.get_mut(&query)?;
                query.set_plan(plan, adaptations, self.now);
                query.end(status, error, self.now);
            }
        }
        Some(())
    }

    fn begin(&mut self, application: Application) {
        let limits = &mut self.limits;
        for (key, value) in &application.settings {
            let limit = match key.strip_prefix("spark.ui.retained") {
                Some("Jobs") => &mut limits.jobs,
                Some("Stages") => &mut limits.stages,
                Some("Tasks") => &mut limits.tasks,
                Some("DeadExecutors") => &mut limits.executors,
                _ => continue,
            };
            *limit = value.trim().parse().unwrap_or(*limit);
        }
        self.application = application;
    }

    fn end(&mut self) {
        self.has_ended = true;
        self.abandon(Status::Cancelled, "its context was stopped");
    }

    /// Ends whatever is under way.
    pub(crate) fn abandon(&mut self, status: Status, why: &str) {
        for job in
            Vec::from_iter(self.jobs.iter().filter(|(_, it)| it.ended.is_none()).map(|(id, _)| *id))
        {
            self.end_job(job, status, Some(why.to_owned()));
        }
        for task in Vec::from_iter(self.running.keys().copied()) {
            self.end_task(task, TaskEnd::unreported(status, None));
        }
        for stage in self.active_stages.clone() {
            self.end_stage(stage);
        }
        for query in self.queries.values_mut().filter(|query| query.ended.is_none()) {
            query.end(Some(status), Some(why.to_owned()), self.now);
        }
    }
}

/// Removes the oldest rows that have ended until there are `limit`, and gives them.
fn forget_oldest<K: Ord, T>(
    rows: &mut BTreeMap<K, T>,
    limit: usize,
    has_ended: impl Fn(&T) -> bool,
) -> Vec<T> {
    let excess = rows.len().saturating_sub(limit);
    rows.extract_if(.., |_, row| has_ended(row)).take(excess).map(|(_, row)| row).collect()
}
