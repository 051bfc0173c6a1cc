//! What `StatusTracker` reports, and `firesteel history`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use firesteel_engine::{Model, Status};
use pyo3::prelude::*;

use crate::error::OrRaise;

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

/// Serves a folder of event logs for as long as it lives.
#[pyclass(frozen)]
pub struct History(firesteel_engine::Server);

#[pymethods]
impl History {
    #[new]
    fn new(py: Python<'_>, settings: BTreeMap<String, String>, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| firesteel_engine::serve_history(&super::config(settings), &folder))
            .map(Self)
            .or_raise()
    }

    #[getter]
    fn url(&self) -> &str {
        self.0.url()
    }
}
