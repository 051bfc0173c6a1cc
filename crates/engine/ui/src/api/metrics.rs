//! Prometheus's text format: Spark's metrics of executors, and some of the whole application.

use std::fmt::Write;

use super::resources;
use crate::model::Model;

/// Each field of an executor, and what follows it in the metric's name.
const OF_EXECUTORS: [(&str, &str); 14] = [
    ("rddBlocks", ""),
    ("memoryUsed", "_bytes"),
    ("diskUsed", "_bytes"),
    ("maxMemory", "_bytes"),
    ("totalCores", ""),
    ("maxTasks", ""),
    ("activeTasks", ""),
    ("failedTasks", "_total"),
    ("completedTasks", "_total"),
    ("totalTasks", "_total"),
    ("totalDuration", "_seconds_total"),
    ("totalInputBytes", "_bytes_total"),
    ("totalShuffleRead", "_bytes_total"),
    ("totalShuffleWrite", "_bytes_total"),
];

pub(crate) fn prometheus(model: &Model) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let (id, name) = (quoted(&model.application.id), quoted(&model.application.name));
    let (labels, mut text) =
        (format!("application_id=\"{id}\", application_name=\"{name}\""), String::new());
    let executors = Vec::from_iter(resources::executors(model).filter(|it| it["isActive"] == true));
    for (field, suffix) in OF_EXECUTORS {
        for executor in &executors {
            let unit = if suffix.starts_with("_seconds") { 1000.0 } else { 1.0 };
            let (value, id) = (executor[field].as_f64().unwrap_or(0.0) / unit, &executor["id"]);
            let _ = writeln!(
                text,
                "metrics_executor_{field}{suffix}{{{labels}, executor_id={id}}} {value}"
            );
        }
    }
    let waiting = model
        .active_stages
        .iter()
        .filter_map(|key| model.stages.get(key))
        .map(|stage| stage.waiting());
    for (metric, value) in [
        ("jobs_started_total", model.jobs_started()),
        ("jobs_running", model.jobs_running()),
        ("stages_running", model.active_stages.len()),
        ("tasks_waiting", waiting.sum()),
        ("executors", executors.len()),
    ] {
        let _ = writeln!(text, "firesteel_{metric}{{{labels}}} {value}");
    }
    text
}
