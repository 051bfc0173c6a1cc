//! The pages of jobs, and the list of stages.

use serde_json::{Value, json};

use super::findings::Finding;
use super::{Parameters, dag, paged};
use crate::model::{Job, Model, Stage, StageKey, Status};
use crate::units::short_site;

/// What is running comes first, then the latest.
pub(super) fn list(model: &Model, given: &Parameters) -> Value {
    let mut jobs = Vec::from_iter(model.jobs.iter().rev());
    jobs.sort_by_key(|(_, job)| job.status != Status::Running);
    if given.text("sort") == "time" {
        jobs.sort_by_key(|(_, job)| std::cmp::Reverse(model.elapsed(job.started, job.ended)));
    }
    let started = model.jobs_started();
    json!({"jobs": paged(jobs.into_iter(), given, |(id, job)| job_row(model, *id, job)), "started": started})
}

pub(super) fn one(
    model: &Model,
    id: u64,
    given: &Parameters,
    findings: &[Finding],
) -> Option<Value> {
    let job = model.jobs.get(&id)?;
    let stages = Vec::from_iter(
        job.stages.iter().rev().filter_map(|key| Some((*key, model.stages.get(key)?))),
    );
    let is_its = |finding: &&Finding| finding.stage.is_some_and(|key| job.stages.contains(&key));
    Some(json!({
        "job": job_row(model, id, job),
        "error": job.error,
        "stages": stage_table(model, stages, given),
        "dag": dag::of_job(model, job),
        "findings": Vec::from_iter(findings.iter().filter(is_its)),
    }))
}

pub(super) fn stages(model: &Model, given: &Parameters) -> Value {
    json!({"stages": stage_table(model, model.stages.iter().map(|(key, stage)| (*key, stage)).collect(), given)})
}

fn stage_table(model: &Model, mut stages: Vec<(StageKey, &Stage)>, given: &Parameters) -> Value {
    stages.sort_by_key(|(_, stage)| {
        (stage.status != Status::Running, std::cmp::Reverse(stage.started))
    });
    if given.text("sort") == "time" {
        stages
            .sort_by_key(|(_, stage)| std::cmp::Reverse(model.elapsed(stage.started, stage.ended)));
    }
    paged(stages.into_iter(), given, |(key, stage)| stage_row(model, key, stage))
}

pub(super) fn job_row(model: &Model, id: u64, job: &Job) -> Value {
    let not_run = model.not_run(job);
    let has_run = |root: &u64| model.lineage.get(*root).is_some_and(|node| node.stage.is_some());
    let is_skipped = |(root, _): &&(u64, usize)| job.status == Status::Succeeded || has_run(root);
    let (skipped, ahead): (Vec<_>, Vec<_>) = not_run.iter().partition(is_skipped);
    let last = (!job.ran.contains(&job.root) && job.about.tasks > 0).then_some(job.about.tasks);
    let ahead = Vec::from_iter(ahead.iter().map(|(_, width)| *width).chain(last));
    let unfinished = job
        .stages
        .iter()
        .filter(|key| model.stages.get(key).is_some_and(|it| it.status != Status::Succeeded));
    let done = match job.status {
        Status::Succeeded => job.ran.len(),
        _ => (job.stages.len() - unfinished.count()).min(job.ran.len()),
    };
    json!({
        "id": id, "name": short_site(&job.site), "site": job.site, "description": job.about.description,
        "group": job.group, "query": job.about.query, "status": job.status,
        "started": job.started, "time": model.elapsed(job.started, job.ended),
        "counts": job.counts, "tasks": job.to_run + ahead.iter().sum::<usize>() as u64,
        "stages": job.ran.len() + ahead.len(),
        "stagesDone": done,
        "retries": job.stages.len() - job.ran.len(),
        "skipped": skipped.len(), "skippedTasks": skipped.iter().map(|(_, width)| width).sum::<usize>(),
    })
}

pub(super) fn stage_row(model: &Model, (id, attempt): StageKey, stage: &Stage) -> Value {
    let description = model.jobs.get(&stage.job).and_then(|job| job.about.description.as_ref());
    json!({
        "id": id, "attempt": attempt, "job": stage.job, "name": short_site(&stage.site), "site": stage.site,
        "description": description, "status": stage.status,
        "started": stage.started, "time": model.elapsed(stage.started, stage.ended), "taskTime": stage.task_time,
        "counts": stage.counts, "tasks": stage.to_run, "width": stage.width,
        "records": stage.records, "input": stage.bytes.input, "shuffleRead": stage.bytes.shuffle_read,
        "shuffleWrite": stage.bytes.shuffle_written, "spilled": stage.bytes.spilled,
    })
}
