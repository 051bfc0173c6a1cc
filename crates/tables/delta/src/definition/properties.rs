//! A table's `delta.*` properties.

use std::time::Duration;

use firesteel_parser::ast::Options;
use firesteel_tables::SessionSettings;
use firesteel_types::{Error, Result, analysis, nearest, unsupported};

use super::protocol::Request;
use super::{Definition, Mapping};

pub(super) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
pub(super) const LAST_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
const PREFIX: &str = "delta.";
const FEATURE_PREFIX: &str = "delta.feature.";
const DEFAULTS_PREFIX: &str = "spark.databricks.delta.properties.defaults.";
const MAPPING: &str = "delta.columnMapping.mode";
const DEFAULT_CHECKPOINT_INTERVAL: i64 = 10;
const DEFAULT_COLUMNS_WITH_STATISTICS: i64 = 32;
const DAY: u64 = 24 * 3600;
pub(crate) const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * DAY);

/// The values that a property may be given.
#[derive(Clone, Copy)]
enum Values {
    Flag,
    Number,
    /// Such as `interval 30 days`.
    Duration,
    OneOf(&'static [&'static str]),
    Any,
    /// It turns on something that is not implemented, so it may only be false.
    Refused,
}

/// Each property after `delta.`. Those that only tune another engine are kept for it.
const KNOWN: [(&str, Values); 29] = [
    ("appendOnly", Values::Flag),
    ("autoOptimize.autoCompact", Values::Any),
    ("autoOptimize.optimizeWrite", Values::Flag),
    ("checkpoint.writeStatsAsJson", Values::Flag),
    ("checkpoint.writeStatsAsStruct", Values::Flag),
    ("checkpointInterval", Values::Number),
    ("checkpointPolicy", Values::OneOf(&["classic", "v2"])),
    ("checkpointRetentionDuration", Values::Duration),
    ("columnMapping.maxColumnId", Values::Number),
    ("columnMapping.mode", Values::OneOf(&["none", "name", "id"])),
    ("compatibility.symlinkFormatManifest.enabled", Values::Refused),
    ("dataSkippingNumIndexedCols", Values::Number),
    ("dataSkippingStatsColumns", Values::Any),
    ("deletedFileRetentionDuration", Values::Duration),
    ("enableChangeDataFeed", Values::Flag),
    ("enableDeletionVectors", Values::Flag),
    ("enableExpiredLogCleanup", Values::Flag),
    ("enableIcebergCompatV1", Values::Refused),
    ("enableIcebergCompatV2", Values::Refused),
    ("enableInCommitTimestamps", Values::Refused),
    ("enableRowTracking", Values::Refused),
    ("enableTypeWidening", Values::Refused),
    ("isolationLevel", Values::OneOf(&["Serializable"])),
    ("logRetentionDuration", Values::Duration),
    ("minReaderVersion", Values::OneOf(&["1", "2", "3"])),
    ("minWriterVersion", Values::OneOf(&["1", "2", "3", "4", "5", "6", "7"])),
    ("randomizeFilePrefixes", Values::Flag),
    ("targetFileSize", Values::Any),
    ("universalFormat.enabledFormats", Values::Refused),
];

impl Values {
    fn allow(self, value: &str) -> bool {
        let is_one_of = |choices: &[&str]| choices.iter().any(|it| it.eq_ignore_ascii_case(value));
        match self {
            Self::Flag => is_one_of(&["true", "false"]),
            Self::Number => value.parse::<i32>().is_ok(),
            Self::Duration => duration_of(value).is_some(),
            Self::OneOf(choices) => is_one_of(choices),
            Self::Any => true,
            Self::Refused => is_one_of(&["false"]),
        }
    }
}

/// Reads a period as Spark does: perhaps `interval`, and then counts of units that are added up.
fn duration_of(text: &str) -> Option<Duration> {
    const SECONDS: [(&str, u64); 5] =
        [("week", 7 * DAY), ("day", DAY), ("hour", 3600), ("minute", 60), ("second", 1)];
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().skip_while(|word| *word == "interval").collect();
    let terms = words.chunks(2).map(|term| {
        let [count, unit] = term else { return None };
        let (_, seconds) = SECONDS.iter().find(|(name, _)| *name == unit.trim_end_matches('s'))?;
        Some(Duration::from_secs(u64::from(count.parse::<u32>().ok()?) * seconds))
    });
    terms.sum::<Option<Duration>>().filter(|_| !words.is_empty())
}

/// A period in the one spelling that every reader knows, such as `interval 30 days`.
fn plain_period(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split_whitespace().skip_while(|word| *word == "interval").collect();
    match (&words[..], duration_of(&text)) {
        ([_, _, _, ..], Some(sum)) => format!("interval {} seconds", sum.as_secs()),
        _ => format!("interval {}", words.join(" ")),
    }
}

/// The properties of a new table: the session's defaults, the writer's `delta.*` options, and its own.
pub(crate) fn initial_properties(
    settings: &dyn SessionSettings,
    options: &Options,
    own: &Options,
) -> Options {
    let mut properties = Options::new();
    for (name, _) in KNOWN {
        if let Some(value) = settings.chosen(&format!("{DEFAULTS_PREFIX}{name}")) {
            properties.insert(format!("{PREFIX}{name}"), value);
        }
    }
    let given = options.iter().filter(|(key, _)| key.starts_with(PREFIX)).chain(own);
    properties.extend(given.map(|(key, value)| (usual_spelling(key), value.clone())));
    properties
}

fn known(key: &str) -> Option<(&'static str, Values)> {
    let name = key.get(PREFIX.len()..).filter(|_| key.to_lowercase().starts_with(PREFIX))?;
    KNOWN.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

fn usual_spelling(key: &str) -> String {
    known(key).map_or_else(|| key.to_owned(), |(name, _)| format!("{PREFIX}{name}"))
}

/// Checks the properties that differ from those of `old`, and takes out those that ask for a protocol.
pub(super) fn check(properties: &mut Options, old: Option<&Definition>) -> Result<Request> {
    let is_old = |key: &String, value: &String| {
        old.is_some_and(|old| old.metadata.configuration.get(key) == Some(value))
    };
    let changed: Vec<(String, String)> =
        properties.extract_if(.., |key, value| !is_old(key, value)).collect();
    let mut request = Request::default();
    for (key, value) in changed {
        if let Some(feature) = key.strip_prefix(FEATURE_PREFIX) {
            request.add_feature(feature)?;
            continue;
        }
        let mut value = value;
        match known(&key) {
            Some((name, values)) if values.allow(&value) => match (name, values) {
                ("minReaderVersion", _) => request.reader_version = value.parse().unwrap_or(1),
                ("minWriterVersion", _) => request.writer_version = value.parse().unwrap_or(1),
                (_, Values::Flag) | ("columnMapping.mode" | "checkpointPolicy", _) => {
                    value.make_ascii_lowercase()
                }
                (_, Values::Duration) => value = plain_period(&value),
                _ => {}
            },
            Some((_, Values::Refused)) => {
                return Err(unsupported!("the Delta property {key}={value}"));
            }
            Some((_, Values::Duration)) => return Err(not_a_period(&key, &value)),
            Some(_) => {
                return Err(analysis!(
                    "DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED",
                    "'{value}' is not a value of {key}."
                ));
            }
            None if key.starts_with(PREFIX) && !key.starts_with(CONSTRAINT_PREFIX) => {
                let suggestion = nearest(&key, KNOWN.map(|(name, _)| format!("{PREFIX}{name}")));
                return Err(analysis!(
                    "DELTA_UNKNOWN_CONFIGURATION",
                    "There is no Delta property called {key}.{suggestion}"
                ));
            }
            None => {}
        }
        if !matches!(known(&key), Some(("minReaderVersion" | "minWriterVersion", _))) {
            properties.insert(usual_spelling(&key), value);
        }
    }

    let mapping = mapping_of(properties);
    let old_mapping = old.map_or(mapping, Definition::mapping);
    if old_mapping != mapping && (old_mapping, mapping) != (Mapping::None, Mapping::Name) {
        return Err(unsupported!("any change of {MAPPING} but from none to name"));
    }
    Ok(request)
}

fn not_a_period(key: &str, value: &str) -> Error {
    analysis!(
        "DELTA_INVALID_INTERVAL",
        "{key} is '{value}', which is not a period. Set it to one such as 'interval 30 days'."
    )
}

pub(super) fn mapping_of(properties: &Options) -> Mapping {
    match properties.get(MAPPING).map(|mode| mode.to_lowercase()).as_deref() {
        Some("name") => Mapping::Name,
        Some("id") => Mapping::Id,
        _ => Mapping::None,
    }
}

impl Definition {
    pub(super) fn property(&self, name: &str) -> Option<&str> {
        self.metadata.configuration.get(&format!("{PREFIX}{name}")).map(String::as_str)
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.property(name)?.parse().ok()
    }

    /// The property counts only if the protocol allows it.
    pub(crate) fn mapping(&self) -> Mapping {
        if self.protocol.min_reader_version == 1 {
            Mapping::None
        } else {
            mapping_of(&self.metadata.configuration)
        }
    }

    /// What a replacement of the table must keep, since its old files are read by it.
    pub(crate) fn lasting_properties(&self) -> Options {
        let is_lasting =
            |key: &String| key == MAPPING || key.to_lowercase().contains("incommittimestamp");
        self.metadata.configuration.clone().into_iter().filter(|(key, _)| is_lasting(key)).collect()
    }

    pub(crate) fn has_change_feed(&self) -> bool {
        self.is_on("enableChangeDataFeed")
    }

    pub(crate) fn writes_deletion_vectors(&self) -> bool {
        self.is_on("enableDeletionVectors") && self.protocol.features().contains("deletionVectors")
    }

    /// Whether each entry says when it was committed, rather than leaving that to its file's time.
    pub(crate) fn has_commit_times(&self) -> bool {
        self.is_on("enableInCommitTimestamps")
    }

    /// How long a file must stay after it has left the table.
    pub(crate) fn retention(&self) -> Result<Duration> {
        const NAME: &str = "deletedFileRetentionDuration";
        let Some(text) = self.property(NAME) else { return Ok(DEFAULT_RETENTION) };
        duration_of(text).ok_or_else(|| not_a_period(&format!("{PREFIX}{NAME}"), text))
    }

    pub(crate) fn checkpoint_interval(&self) -> i64 {
        self.number("checkpointInterval")
            .filter(|count| *count > 0)
            .unwrap_or(DEFAULT_CHECKPOINT_INTERVAL)
    }

    /// How many of the first columns have their bounds in the log. A negative number means all.
    pub(crate) fn columns_with_statistics(&self) -> usize {
        let count =
            self.number("dataSkippingNumIndexedCols").unwrap_or(DEFAULT_COLUMNS_WITH_STATISTICS);
        usize::try_from(count).unwrap_or(usize::MAX)
    }

    pub(super) fn last_column_id(&self) -> i64 {
        self.number("columnMapping.maxColumnId").unwrap_or(0)
    }

    /// The name and the condition of each `CHECK` constraint.
    pub(crate) fn constraints(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.metadata.configuration.iter();
        properties.filter_map(|(key, condition)| {
            Some((key.strip_prefix(CONSTRAINT_PREFIX)?, condition.as_str()))
        })
    }

    pub(crate) fn check_allows_removal(&self) -> Result<()> {
        if self.is_on("appendOnly") {
            return Err(analysis!(
                "DELTA_CANNOT_MODIFY_APPEND_ONLY",
                "The table only takes new rows. Set its property delta.appendOnly to false to change or remove any."
            ));
        }
        Ok(())
    }
}
