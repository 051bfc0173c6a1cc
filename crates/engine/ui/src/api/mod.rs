//! Spark's `/api/v1`, under its field names. What Firesteel does not measure is left out.

mod metrics;
mod resources;
mod work;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

pub(crate) use self::metrics::prometheus;
use crate::model::{Micros, Model};
use crate::views::Parameters;

/// The version of Spark whose API this is.
pub(crate) const SPARK_VERSION: &str = "4.3.0";

/// `path` follows the application's id.
pub(crate) fn answer(model: &Model, path: &[&str], given: &Parameters) -> Option<Value> {
    let id = || path.get(1)?.parse::<u64>().ok();
    let attempt = || Some((id()?, path.get(2)?.parse::<u32>().ok()?));
    let list = |rows: &mut dyn Iterator<Item = Value>| {
        let wanted = given.text("status");
        let is_wanted = |row: &Value| {
            wanted.is_empty()
                || row["status"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(wanted))
        };
        Value::from_iter(rows.filter(is_wanted))
    };
    let stage = |(key, stage): (&_, _)| work::stage(model, *key, stage);
    Some(match path {
        [] => application(model),
        ["jobs"] => list(&mut model.jobs.iter().rev().map(|(id, job)| work::job(model, *id, job))),
        ["jobs", _] => work::job(model, id()?, model.jobs.get(&id()?)?),
        ["stages"] => list(&mut model.stages.iter().rev().map(stage)),
        ["stages", _] => {
            let attempts =
                Vec::from_iter(model.stages.range((id()?, 0)..=(id()?, u32::MAX)).map(stage));
            (!attempts.is_empty()).then_some(attempts)?.into()
        }
        ["stages", _, _] => stage(model.stages.get_key_value(&attempt()?)?),
        ["stages", _, _, "taskList"] => work::task_list(model, attempt()?, given)?,
        ["stages", _, _, "taskSummary"] => work::task_summary(model, attempt()?, given)?,
        ["executors"] => resources::executors(model).filter(|it| it["isActive"] == true).collect(),
        ["allexecutors"] => resources::executors(model).collect(),
        ["storage", "rdd"] => {
            let stored = model.caches.iter().filter(|(_, cache)| !cache.blocks.is_empty());
            stored.map(|(id, cache)| resources::rdd(model, *id, cache)).collect()
        }
        ["storage", "rdd", id] => {
            resources::rdd(model, id.parse().ok()?, model.caches.get(&id.parse().ok()?)?)
        }
        ["environment"] => resources::environment(model),
        _ => return None,
    })
}

pub(crate) fn application(model: &Model) -> Value {
    let it = &model.application;
    let (started, updated) = (it.started as i64, (it.started + model.now / 1000) as i64);
    let ended = if model.has_ended {
        date(model, model.now)
    } else {
        "1969-12-31T23:59:59.999GMT".to_owned()
    };
    json!({"id": it.id, "name": it.name, "attempts": [{
        "startTime": date(model, 0), "endTime": ended, "lastUpdated": date(model, model.now),
        "duration": model.now / 1000, "sparkUser": it.user, "completed": model.has_ended,
        "appSparkVersion": SPARK_VERSION, "startTimeEpoch": started, "lastUpdatedEpoch": updated,
        "endTimeEpoch": if model.has_ended { updated } else { -1 },
    }]})
}

fn date(model: &Model, at: Micros) -> String {
    // The last millisecond of the year 9999, which is as far as the format goes.
    let millis = model.application.started.saturating_add(at / 1000).min(253_402_300_799_999);
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis))
        .to_string()
        .replace('Z', "GMT")
}

/// Spark leaves out a field that has no value.
fn without_nulls(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
