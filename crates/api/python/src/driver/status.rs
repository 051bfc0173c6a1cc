//! What `StatusTracker` reports.

use std::collections::BTreeMap;

use firesteel_engine::{Model, Status};
use pyo3::prelude::*;

#[derive(IntoPyObject)]
pub struct JobRow {
    group: Option<String>,
    stages: Vec<u64>,
    succeeded: Option<bool>,
}

#[derive(IntoPyObject)]
pub struct StageRow {
    site: String,
    attempt: u32,
    is_active: bool,
    tasks: usize,
    running: u32,
    completed: u32,
    failed: u32,
}

pub fn jobs(model: &Model) -> BTreeMap<u64, JobRow> {
    let rows = model.jobs.iter().map(|(id, job)| {
        let mut stages = Vec::from_iter(job.stages.iter().map(|(stage, _)| *stage));
        stages.sort_unstable();
        stages.dedup();
        let succeeded = (job.status != Status::Running).then_some(job.status == Status::Succeeded);
        (*id, JobRow { group: job.group.clone(), stages, succeeded })
    });
    rows.collect()
}

/// The latest attempt at each.
pub fn stages(model: &Model) -> BTreeMap<u64, StageRow> {
    let rows = model.stages.iter().map(|(&(id, attempt), stage)| {
        let row = StageRow {
            site: stage.site.clone(),
            attempt,
            is_active: stage.status == Status::Running,
            tasks: stage.width,
            running: stage.counts.running,
            completed: stage.counts.succeeded,
            failed: stage.counts.failed,
        };
        (id, row)
    });
    rows.collect()
}
