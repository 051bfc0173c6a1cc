//! What each page shows, as JSON. Times are microseconds since the application started.

pub(crate) mod dag;
mod findings;
mod jobs;
mod queries;
mod resources;
pub(crate) mod tasks;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::Model;

const ROWS_ON_A_PAGE: usize = 50;

/// The query string of a request.
#[derive(Default)]
pub(crate) struct Parameters(pub BTreeMap<String, String>);

impl Parameters {
    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub(crate) fn number(&self, name: &str) -> Option<usize> {
        self.text(name).parse().ok()
    }
}

/// Nothing, if there is no such page or its subject has been forgotten.
pub(crate) fn view(model: &Model, path: &[&str], given: &Parameters) -> Option<Value> {
    let findings = findings::all(model);
    let id = || path.get(1)?.parse::<u64>().ok();
    let page = match path {
        ["jobs"] => jobs::list(model, given),
        ["jobs", _] => jobs::one(model, id()?, given, &findings)?,
        ["stages"] => jobs::stages(model, given),
        ["stages", _, attempt] => {
            tasks::stage(model, (id()?, attempt.parse().ok()?), given, &findings)?
        }
        ["rdd", _] => json!({"dag": dag::of_dataset(model, id()?)?}),
        ["storage"] => resources::storage(model, given),
        ["storage", _] => resources::cache(model, id()?, given)?,
        ["executors"] => resources::executors(model, given),
        ["environment"] => {
            json!({"settings": model.application.settings, "runtime": model.application.runtime})
        }
        ["sql"] => queries::list(model, given),
        ["sql", _] => queries::one(model, id()?, given)?,
        ["findings"] => json!({"findings": findings}),
        _ => return None,
    };
    let running = model.jobs_running();
    Some(
        json!({"application": application(model), "findings": findings.len(), "running": running, "page": page}),
    )
}

pub(crate) fn application(model: &Model) -> Value {
    let it = &model.application;
    let master =
        it.settings.iter().find(|(key, _)| key == "spark.master").map(|(_, master)| master);
    json!({
        "id": it.id, "name": it.name, "user": it.user, "master": master,
        "started": it.started, "time": model.now, "ended": model.has_ended,
        "running": model.is_log_growing, "damagedLines": model.damaged_lines,
    })
}

/// The rows of the page that is asked for, with how many there are in all.
fn paged<T>(
    rows: impl ExactSizeIterator<Item = T>,
    given: &Parameters,
    show: impl FnMut(T) -> Value,
) -> Value {
    let total = rows.len();
    let page = given.number("page").unwrap_or(1).clamp(1, total.div_ceil(ROWS_ON_A_PAGE).max(1));
    let rows =
        Vec::from_iter(rows.skip((page - 1) * ROWS_ON_A_PAGE).take(ROWS_ON_A_PAGE).map(show));
    json!({"rows": rows, "total": total, "page": page, "size": ROWS_ON_A_PAGE})
}
