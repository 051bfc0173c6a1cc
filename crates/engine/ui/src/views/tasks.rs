//! The page of one stage: its tasks, their quantiles, and their timeline.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::findings::Finding;
use super::{Parameters, jobs, paged};
use crate::events::Locality;
use crate::model::{Micros, Model, StageKey, Status, Task};

/// Tasks that are closer together than one part in this many of the stage are drawn as one bar.
const RESOLUTION: u64 = 400;
const MOST_LANES: usize = 128;

pub(crate) type Measure = fn(&Task) -> u64;

const MEASURES: [(&str, Measure); 6] = [
    ("time", |task| task.time),
    ("records", |task| task.records),
    ("input", |task| task.bytes.input),
    ("shuffleRead", |task| task.bytes.shuffle_read),
    ("shuffleWrite", |task| task.bytes.shuffle_written),
    ("spilled", |task| task.bytes.spilled),
];
const OTHER_ORDERS: [(&str, Measure); 7] = [
    ("id", |task| task.id),
    ("partition", |task| task.partition as u64),
    ("attempt", |task| task.attempt.into()),
    ("status", |task| task.status as u64),
    ("locality", |task| task.locality as u64),
    ("executor", |task| task.executor),
    ("started", |task| task.started),
];

pub(super) fn stage(
    model: &Model,
    key: StageKey,
    given: &Parameters,
    findings: &[Finding],
) -> Option<Value> {
    let (stage, tasks) = (model.stages.get(&key)?, model.tasks_of(key));
    let mut tasks = Vec::from_iter(tasks.iter().map(|task| &**task));
    let quantiles = MEASURES.map(|(name, measure)| {
        (name, quantiles(&tasks, measure, &[0.0, 0.25, 0.5, 0.75, 0.95, 1.0]))
    });
    let mut localities = BTreeMap::<_, u64>::new();
    tasks.iter().for_each(|task| *localities.entry(locality(task.locality)).or_default() += 1);
    tasks.sort_by_key(|task| task.id);
    let span = (stage.started, model.elapsed(stage.started, stage.ended).max(1));
    let (lanes, busy) = (lanes(model, &tasks, span), busy_slots(&tasks, span));

    match MEASURES.iter().chain(&OTHER_ORDERS).find(|(name, _)| *name == given.text("sort")) {
        Some((_, measure)) if given.text("order") == "up" => {
            tasks.sort_by_key(|task| measure(task))
        }
        Some((_, measure)) => tasks.sort_by_key(|task| std::cmp::Reverse(measure(task))),
        None => tasks
            .sort_by_key(|task| (task.status != Status::Failed, task.status != Status::Running)),
    }
    let attempts = model.stages.range((key.0, 0)..=(key.0, u32::MAX)).map(|(key, _)| key.1);
    Some(json!({
        "stage": jobs::stage_row(model, key, stage), "attempts": Vec::from_iter(attempts), "slots": stage.slots,
        "quantiles": BTreeMap::from(quantiles), "localities": localities, "lanes": lanes, "busy": busy,
        "tasks": paged(tasks.into_iter(), given, |task| row(model, task)),
        "findings": Vec::from_iter(findings.iter().filter(|finding| finding.stage == Some(key))),
    }))
}

/// Over the tasks that succeeded. Empty if none has.
pub(crate) fn quantiles(tasks: &[&Task], measure: Measure, shares: &[f64]) -> Vec<u64> {
    let succeeded = tasks.iter().filter(|task| task.status == Status::Succeeded);
    let mut values = Vec::from_iter(succeeded.map(|task| measure(task)));
    values.sort_unstable();
    let at = |share: &f64| {
        values.get(((share * values.len() as f64) as usize).min(values.len().checked_sub(1)?))
    };
    shares.iter().filter_map(at).copied().collect()
}

pub(crate) fn locality(level: Locality) -> &'static str {
    match level {
        Locality::ProcessLocal => "PROCESS_LOCAL",
        Locality::NodeLocal => "NODE_LOCAL",
        Locality::NoPref => "NO_PREF",
        Locality::RackLocal => "RACK_LOCAL",
        Locality::Any => "ANY",
    }
}

fn row(model: &Model, task: &Task) -> Value {
    let mut row = json!({
        "id": task.id, "partition": task.partition, "attempt": task.attempt, "status": task.status,
        "locality": locality(task.locality), "executor": task.executor, "speculative": task.speculative,
        "host": model.host_of(task.executor), "started": task.started, "error": task.error,
    });
    MEASURES.iter().for_each(|(name, measure)| row[name] = measure(task).into());
    row
}

/// For each slot, bars of a start, an end, a status, how many tasks, and the first one's partition.
fn lanes(model: &Model, in_order: &[&Task], (start, length): (Micros, Micros)) -> Value {
    let (mut lanes, finest) =
        (BTreeMap::<_, Vec<(Micros, Micros, Status, u32, usize)>>::new(), length / RESOLUTION);
    for task in in_order {
        let (from, bars) = (
            task.started.saturating_sub(start),
            lanes.entry((task.executor, task.slot)).or_default(),
        );
        let is_fine = |first: Micros, last: Micros| {
            last - first < finest && task.time < finest && from < last + finest
        };
        match bars.last_mut() {
            Some((first, last, status, count, _))
                if *status == task.status && is_fine(*first, *last) =>
            {
                (*last, *count) = ((from + task.time).max(*last), *count + 1);
            }
            _ => bars.push((from, from + task.time, task.status, 1, task.partition)),
        }
    }
    let total = lanes.len();
    let lane = |((executor, slot), bars): ((u64, u32), _)| {
        let host = model.host_of(executor);
        json!({"executor": executor, "slot": slot, "host": host, "bars": bars})
    };
    json!({"rows": Vec::from_iter(lanes.into_iter().take(MOST_LANES).map(lane)), "total": total})
}

/// The mean number of running tasks in each of some equal steps.
fn busy_slots(tasks: &[&Task], (start, length): (Micros, Micros)) -> Vec<f64> {
    const STEPS: usize = 200;
    let (mut busy, step) = (vec![0.0; STEPS], length as f64 / STEPS as f64);
    for task in tasks {
        let from = task.started.saturating_sub(start) as f64 / step;
        let to = (from + task.time as f64 / step).min(STEPS as f64);
        for (at, share) in busy.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
        {
            *share += to.min(at as f64 + 1.0) - from.max(at as f64);
        }
    }
    busy.into_iter().map(|mean| (mean * 100.0).round() / 100.0).collect()
}
