//! `DESCRIBE HISTORY` and `DESCRIBE DETAIL`, with the columns that Delta Lake gives them.

use firesteel_tables::{Report, TableContext};
use firesteel_types::{Field, Result, Value};
use serde_json::Value as Json;

use crate::NAME;
use crate::log::Log;

const HISTORY_COLUMNS: &str = "version bigint, timestamp timestamp, userId string, userName string, \
    operation string, operationParameters map<string, string>, \
    job struct<jobId: string, jobName: string, jobRunId: string, runId: string, jobOwnerId: string, \
    triggerType: string>, notebook struct<notebookId: string>, clusterId string, readVersion bigint, \
    isolationLevel string, isBlindAppend boolean, operationMetrics map<string, string>, \
    userMetadata string, engineInfo string";
const DETAIL_COLUMNS: &str = "format string, id string, name string, description string, \
    location string, createdAt timestamp, lastModified timestamp, partitionColumns array<string>, \
    clusteringColumns array<string>, numFiles bigint, sizeInBytes bigint, \
    properties map<string, string>, minReaderVersion int, minWriterVersion int, \
    tableFeatures array<string>";

/// The latest versions that still have entries, from the newest.
pub(super) fn history(context: &dyn TableContext, log: &Log, limit: usize) -> Result<Report> {
    let mut report = Report::new(HISTORY_COLUMNS, Vec::new())?;
    for (version, file_millis) in log.list()?.times_millis().into_iter().rev().take(limit) {
        context.check_cancelled()?;
        let info = log
            .actions(version)?
            .into_iter()
            .find_map(|action| action.commit_info)
            .unwrap_or_default();
        let millis = info["inCommitTimestamp"].as_i64().unwrap_or(file_millis);
        let cell = |field: &Field| {
            let json = &info[&field.name];
            match field.name.as_str() {
                "version" => version.into(),
                "timestamp" => (millis * 1000).into(),
                "readVersion" => json.as_i64().into(),
                "isBlindAppend" => json.as_bool().into(),
                "operationParameters" | "operationMetrics" => json
                    .as_object()
                    .map(|entries| {
                        Value::from_iter(
                            entries
                                .iter()
                                .map(|(key, value)| Value::pair(key.as_str(), text_of(value))),
                        )
                    })
                    .into(),
                "job" | "notebook" if json.is_object() => {
                    field.ty.fields().iter().map(|inner| text_of(&json[&inner.name])).collect()
                }
                "job" | "notebook" => Value::Null,
                _ => text_of(json),
            }
        };
        report.rows.push(report.fields.iter().map(cell).collect());
    }
    Ok(report)
}

fn text_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::String(text) => text.as_str().into(),
        other => other.to_string().into(),
    }
}

pub(super) fn detail(
    context: &dyn TableContext,
    log: &Log,
    name: Option<&String>,
) -> Result<Report> {
    let snapshot = log.basis(context)?.existing(log)?;
    let files = snapshot.files(log)?;
    let metadata = snapshot.definition.metadata.clone();
    let protocol = &snapshot.definition.protocol;
    let row = vec![
        NAME.into(),
        metadata.id.into(),
        name.cloned().or(metadata.name).into(),
        metadata.description.into(),
        firesteel_files::uri(&log.location).into(),
        metadata.created_time.map(|millis| millis * 1000).into(),
        (snapshot.time_millis(log)? * 1000).into(),
        metadata.partition_columns.into_iter().collect(),
        // Those of a clustered table are not looked up, and so are unknown.
        (!protocol.is_clustered()).then(|| Value::List(Vec::new())).into(),
        (files.len() as i64).into(),
        files.iter().map(|file| file.bytes() as i64).sum::<i64>().into(),
        metadata.configuration.into_iter().map(|(key, value)| Value::pair(key, value)).collect(),
        protocol.min_reader_version.into(),
        protocol.min_writer_version.into(),
        protocol.features().into_iter().collect(),
    ];
    Report::new(DETAIL_COLUMNS, vec![row])
}
