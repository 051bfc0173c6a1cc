//! Jobs, stages and tasks.

use serde_json::{Value, json};

use super::{date, without_nulls};
use crate::model::{Job, Model, Stage, StageKey, Status, Task};
use crate::units::short_site;
use crate::views::Parameters;
use crate::views::tasks::{Measure, locality, quantiles};

pub(super) fn job(model: &Model, id: u64, job: &Job) -> Value {
    let skipped =
        Vec::from_iter(model.not_run(job).into_iter().filter(|_| job.status == Status::Succeeded));
    let mut stages = Vec::from_iter(job.stages.iter().map(|(stage, _)| *stage));
    stages.extend(skipped.iter().filter_map(|(root, _)| model.lineage.get(*root)?.stage));
    stages.sort_unstable();
    stages.dedup();
    let having = |status| {
        job.stages
            .iter()
            .filter(|key| model.stages.get(key).is_some_and(|it| it.status == status))
            .count()
    };
    let skipped_tasks: u64 = skipped.iter().map(|(_, width)| *width as u64).sum();
    let status = match job.status {
        Status::Running => "RUNNING",
        Status::Succeeded => "SUCCEEDED",
        Status::Failed | Status::Cancelled => "FAILED",
        Status::Unknown => "UNKNOWN",
    };
    without_nulls(json!({
        "jobId": id, "name": short_site(&job.site), "description": job.about.description, "jobGroup": job.group,
        "submissionTime": date(model, job.started), "completionTime": job.ended.map(|at| date(model, at)),
        "stageIds": stages, "status": status, "numTasks": job.to_run + skipped_tasks,
        "numActiveTasks": job.counts.running, "numCompletedTasks": job.counts.succeeded,
        "numSkippedTasks": skipped_tasks, "numFailedTasks": job.counts.failed, "numKilledTasks": job.counts.killed,
        "numCompletedIndices": u64::from(job.counts.succeeded).min(job.to_run),
        "numActiveStages": having(Status::Running), "numCompletedStages": having(Status::Succeeded),
        "numSkippedStages": skipped.len(), "numFailedStages": having(Status::Failed) + having(Status::Cancelled),
    }))
}

pub(super) fn stage(model: &Model, (id, attempt): StageKey, stage: &Stage) -> Value {
    let (about, bytes) = (model.jobs.get(&stage.job).map(|job| &job.about), stage.bytes);
    let status = match stage.status {
        Status::Running | Status::Unknown => "ACTIVE",
        Status::Succeeded => "COMPLETE",
        _ => "FAILED",
    };
    without_nulls(json!({
        "status": status, "stageId": id, "attemptId": attempt, "name": short_site(&stage.site), "details": stage.site,
        "description": about.and_then(|it| it.description.as_ref()),
        "schedulingPool": about.and_then(|it| it.pool.as_deref()).unwrap_or("default"),
        "numTasks": stage.to_run, "numActiveTasks": stage.counts.running, "numCompleteTasks": stage.counts.succeeded,
        "numFailedTasks": stage.counts.failed, "numKilledTasks": stage.counts.killed,
        "numCompletedIndices": (stage.counts.succeeded as usize).min(stage.to_run),
        "submissionTime": date(model, stage.started), "completionTime": stage.ended.map(|at| date(model, at)),
        "firstTaskLaunchedTime": stage.tasks.iter().map(|task| task.started).min().map(|at| date(model, at)),
        "executorRunTime": stage.task_time / 1000, "resultSize": bytes.result, "diskBytesSpilled": bytes.spilled,
        "inputBytes": bytes.input, "shuffleReadBytes": bytes.shuffle_read,
        "shuffleRemoteBytesRead": bytes.shuffle_remote,
        "shuffleLocalBytesRead": bytes.shuffle_read.saturating_sub(bytes.shuffle_remote),
        "shuffleWriteBytes": bytes.shuffle_written,
    }))
}

pub(super) fn task_list(model: &Model, key: StageKey, given: &Parameters) -> Option<Value> {
    model.stages.get(&key)?;
    let mut tasks = model.tasks_of(key);
    tasks.retain(|task| {
        given.text("status").is_empty() || given.text("status").eq_ignore_ascii_case(status(task))
    });
    match &*given.text("sortBy").to_ascii_lowercase() {
        "runtime" | "increasing_runtime" => tasks.sort_by_key(|task| task.time),
        "-runtime" | "decreasing_runtime" => tasks.sort_by_key(|task| std::cmp::Reverse(task.time)),
        _ => tasks.sort_by_key(|task| task.id),
    }
    let page = tasks
        .iter()
        .skip(given.number("offset").unwrap_or(0))
        .take(given.number("length").unwrap_or(20));
    Some(page.map(|each| task(model, each)).collect())
}

pub(super) fn task_summary(model: &Model, key: StageKey, given: &Parameters) -> Option<Value> {
    let asked = Some(given.text("quantiles"))
        .filter(|it| !it.is_empty())
        .unwrap_or("0.05,0.25,0.5,0.75,0.95");
    let shares = asked
        .split(',')
        .take(100)
        .map(|it| it.trim().parse().ok())
        .collect::<Option<Vec<f64>>>()?;
    let tasks = Vec::from_iter(&model.stages.get(&key)?.tasks);
    let of = |measure: Measure| {
        Vec::from_iter(quantiles(&tasks, measure, &shares).into_iter().map(|it| it as f64))
    };
    let time = of(|task| task.time / 1000);
    Some(json!({
        "quantiles": shares, "duration": time, "executorRunTime": time, "resultSize": of(|it| it.bytes.result),
        "diskBytesSpilled": of(|it| it.bytes.spilled),
        "inputMetrics": {"bytesRead": of(|it| it.bytes.input)},
        "shuffleReadMetrics": {"readBytes": of(|it| it.bytes.shuffle_read), "remoteBytesRead": of(|it| it.bytes.shuffle_remote)},
        "shuffleWriteMetrics": {"writeBytes": of(|it| it.bytes.shuffle_written)},
    }))
}

fn task(model: &Model, task: &Task) -> Value {
    let (bytes, millis) = (task.bytes, task.time / 1000);
    let local = bytes.shuffle_read.saturating_sub(bytes.shuffle_remote);
    without_nulls(json!({
        "taskId": task.id, "index": task.partition, "partitionId": task.partition, "attempt": task.attempt,
        "launchTime": date(model, task.started), "duration": millis, "executorId": task.executor.to_string(),
        "host": model.host_of(task.executor), "status": status(task),
        "taskLocality": locality(task.locality), "speculative": task.speculative, "errorMessage": task.error,
        "taskMetrics": {
            "executorRunTime": millis, "resultSize": bytes.result, "diskBytesSpilled": bytes.spilled,
            "inputMetrics": {"bytesRead": bytes.input},
            "shuffleReadMetrics": {"remoteBytesRead": bytes.shuffle_remote, "localBytesRead": local},
            "shuffleWriteMetrics": {"bytesWritten": bytes.shuffle_written},
        },
    }))
}

fn status(task: &Task) -> &'static str {
    match task.status {
        Status::Running => "RUNNING",
        Status::Succeeded => "SUCCESS",
        Status::Failed => "FAILED",
        Status::Cancelled => "KILLED",
        Status::Unknown => "UNKNOWN",
    }
}
