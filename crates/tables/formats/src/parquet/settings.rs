//! The session's settings, and the options, that decide how Parquet is read and written.

use firesteel_functions::formats::Chosen;
use firesteel_types::{Result, analysis};
use serde::{Deserialize, Serialize};

use super::calendars::RebaseMode;
use firesteel_tables::SessionSettings;

/// How a TIMESTAMP is written.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum TimestampType {
    Int96,
    Micros,
    Millis,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) binary_as_string: bool,
    /// Whether a timestamp that is not adjusted to UTC is a TIMESTAMP_NTZ.
    pub(super) infers_local_times: bool,
    pub(super) nanos_as_long: bool,
    pub(super) converts_int96_zone: bool,
    pub(super) reads_field_ids: bool,
    pub(super) ignores_missing_field_ids: bool,
    pub(super) writes_field_ids: bool,
    pub(super) datetime_in_read: RebaseMode,
    pub(super) int96_in_read: RebaseMode,
    pub(super) datetime_in_write: RebaseMode,
    pub(super) int96_in_write: RebaseMode,
    pub(super) timestamp_type: TimestampType,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            binary_as_string: false,
            infers_local_times: true,
            nanos_as_long: false,
            converts_int96_zone: false,
            reads_field_ids: false,
            ignores_missing_field_ids: false,
            writes_field_ids: true,
            datetime_in_read: RebaseMode::Corrected,
            int96_in_read: RebaseMode::Corrected,
            datetime_in_write: RebaseMode::Corrected,
            int96_in_write: RebaseMode::Corrected,
            timestamp_type: TimestampType::Micros,
        }
    }
}

impl Settings {
    pub(super) fn new(session: &dyn SessionSettings, options: Chosen<'_>) -> Result<Self> {
        let flag = |name: &str| session.flag(&format!("spark.sql.parquet.{name}"));
        let mode = |name: &str| {
            let key = format!("spark.sql.parquet.{name}");
            RebaseMode::named(&session.text(&key), &key)
        };
        let mode_in_read = |option: &str| match options.text(option) {
            Some(value) => RebaseMode::named(value, option),
            None => mode(&format!("{option}InRead")),
        };
        let datetime_in_write = mode("datetimeRebaseModeInWrite")?;
        let int96_in_write = mode("int96RebaseModeInWrite")?;
        let rebases = [datetime_in_write, int96_in_write] != [RebaseMode::Corrected; 2];
        Ok(Self {
            binary_as_string: flag("binaryAsString")?,
            infers_local_times: flag("inferTimestampNTZ.enabled")?,
            nanos_as_long: session.flag("spark.sql.legacy.parquet.nanosAsLong")?,
            converts_int96_zone: flag("int96TimestampConversion")?,
            reads_field_ids: flag("fieldId.read.enabled")?,
            ignores_missing_field_ids: flag("fieldId.read.ignoreMissing")?,
            writes_field_ids: flag("fieldId.write.enabled")?,
            datetime_in_read: mode_in_read("datetimeRebaseMode")?,
            int96_in_read: mode_in_read("int96RebaseMode")?,
            datetime_in_write,
            int96_in_write,
            timestamp_type: timestamp_type(session, rebases)?,
        })
    }
}

/// Spark's default is INT96, which Parquet has deprecated and which has no statistics. So it is used
/// only on request, or if the rebase modes show that the files are meant for older readers.
fn timestamp_type(session: &dyn SessionSettings, rebases: bool) -> Result<TimestampType> {
    const KEY: &str = "spark.sql.parquet.outputTimestampType";
    match session.chosen(KEY).map(|value| value.trim().to_uppercase()).as_deref() {
        None if rebases => Ok(TimestampType::Int96),
        None | Some("TIMESTAMP_MICROS") => Ok(TimestampType::Micros),
        Some("INT96") => Ok(TimestampType::Int96),
        Some("TIMESTAMP_MILLIS") => Ok(TimestampType::Millis),
        Some(other) => Err(analysis!(
            "INVALID_CONF_VALUE",
            "{KEY} must be INT96, TIMESTAMP_MICROS or TIMESTAMP_MILLIS, not '{other}'."
        )),
    }
}
