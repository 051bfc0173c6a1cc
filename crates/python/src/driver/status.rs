//! Folds the driver's events into what `StatusTracker` reports.

use std::collections::BTreeMap;
use std::sync::mpsc::Receiver;

use firesteel_engine::Driver;
use firesteel_engine::events::{Event, EventKind};
use foldhash::{HashMap, HashSet};
use pyo3::IntoPyObject;

/// Older jobs and stages are forgotten once they have ended.
const RETAINED: usize = 1000;

#[derive(Clone, IntoPyObject)]
pub struct JobRow {
    site: String,
    group: Option<String>,
    stages: Vec<u64>,
    succeeded: Option<bool>,
}

#[derive(Clone, Default, IntoPyObject)]
pub struct StageRow {
    site: String,
    attempt: u32,
    is_active: bool,
    tasks: usize,
    running: usize,
    completed: usize,
    failed: usize,
}

pub struct Status {
    events: Receiver<Event>,
    pub jobs: BTreeMap<u64, JobRow>,
    pub stages: BTreeMap<u64, StageRow>,
    /// Each running task's stage and executor.
    tasks: HashMap<u64, (u64, u64)>,
}

impl Status {
    pub fn new(driver: &Driver) -> Self {
        Self {
            events: driver.events(),
            jobs: BTreeMap::new(),
            stages: BTreeMap::new(),
            tasks: HashMap::default(),
        }
    }

    pub fn catch_up(&mut self) -> &Self {
        while let Ok(event) = self.events.try_recv() {
            self.note(event.kind);
        }
        forget_oldest(&mut self.jobs, |job| job.succeeded.is_some());
        forget_oldest(&mut self.stages, |stage| !stage.is_active);
        self
    }

    pub fn running_on(&self, executor: u64) -> usize {
        self.tasks.values().filter(|(_, on)| *on == executor).count()
    }

    fn note(&mut self, event: EventKind) -> Option<()> {
        match event {
            EventKind::JobStarted { job, site, group } => {
                self.jobs.insert(job, JobRow { site, group, stages: Vec::new(), succeeded: None });
            }
            EventKind::JobEnded { job, succeeded } => {
                self.jobs.get_mut(&job)?.succeeded = Some(succeeded)
            }
            EventKind::StageStarted { job, stage, attempt, tasks, site } => {
                let running = self.stages.get(&stage).map_or(0, |earlier| earlier.running);
                let row = StageRow {
                    site,
                    attempt,
                    is_active: true,
                    tasks,
                    running,
                    ..StageRow::default()
                };
                let is_new = self.stages.insert(stage, row).is_none();
                let stages = &mut self.jobs.get_mut(&job)?.stages;
                if is_new || !stages.contains(&stage) {
                    stages.push(stage);
                }
            }
            EventKind::StageEnded { stage, attempt } => {
                self.stages.get_mut(&stage).filter(|row| row.attempt == attempt)?.is_active = false;
            }
            EventKind::TaskStarted { task, stage, executor, .. } => {
                self.tasks.insert(task, (stage, executor));
                self.stages.get_mut(&stage)?.running += 1;
            }
            EventKind::TaskEnded { task, error, .. } => self.end_task(task, error.is_none())?,
            EventKind::ExecutorLost { executor, .. } => {
                let there = self.tasks.iter().filter(|(_, (_, on))| *on == executor);
                for task in there.map(|(task, _)| *task).collect::<HashSet<_>>() {
                    self.end_task(task, false);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn end_task(&mut self, task: u64, succeeded: bool) -> Option<()> {
        let stage = self.stages.get_mut(&self.tasks.remove(&task)?.0)?;
        stage.running = stage.running.saturating_sub(1);
        *(if succeeded { &mut stage.completed } else { &mut stage.failed }) += 1;
        Some(())
    }
}

fn forget_oldest<T>(rows: &mut BTreeMap<u64, T>, has_ended: impl Fn(&T) -> bool) {
    let excess = rows.len().saturating_sub(RETAINED);
    rows.extract_if(.., |_, row| has_ended(row)).take(excess).for_each(drop);
}
