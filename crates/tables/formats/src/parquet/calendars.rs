//! Which calendar a Parquet file's dates and timestamps are in.
//!
//! Spark 2 and Hive count days before 15 October 1582 in the Julian calendar, and know no zone's
//! history before 1900. Converting their values is called rebasing.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::min;
use arrow::datatypes::{Int32Type, Int64Type};
use firesteel_functions::calendar::Zone;
use firesteel_functions::formats::julian::{self, FIRST_GREGORIAN_DAY, HybridZone, START_OF_1900};
use firesteel_types::{Error, Result, analysis, runtime};
use serde::{Deserialize, Serialize};

use super::footer::Footer;

pub(super) const VERSION_KEY: &str = "org.apache.spark.version";
pub(super) const ZONE_KEY: &str = "org.apache.spark.timeZone";
pub(super) const LEGACY_DATETIME_KEY: &str = "org.apache.spark.legacyDateTime";
pub(super) const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum RebaseMode {
    /// Values are in the proleptic Gregorian calendar, as ours are.
    Corrected,
    /// Values are in the old calendar.
    Legacy,
    /// A value on which the calendars differ is an error.
    Exception,
}

impl RebaseMode {
    pub(super) fn named(value: &str, setting: &str) -> Result<Self> {
        match &*value.trim().to_uppercase() {
            "CORRECTED" => Ok(Self::Corrected),
            "LEGACY" => Ok(Self::Legacy),
            "EXCEPTION" => Ok(Self::Exception),
            _ => Err(analysis!(
                "INVALID_CONF_VALUE",
                "{setting} must be CORRECTED, LEGACY or EXCEPTION, not '{value}'."
            )),
        }
    }

    /// A file from Spark says which calendar it has, so `self` applies only to other writers.
    pub(super) fn for_file(self, footer: &Footer, first_version: &str, legacy_key: &str) -> Self {
        match footer.note(VERSION_KEY) {
            None => self,
            Some(version) if version < first_version => Self::Legacy,
            Some(_) if footer.note(legacy_key).is_some() => Self::Legacy,
            Some(_) => Self::Corrected,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Reading,
    Writing,
}

/// Converts the values of one kind of column.
#[derive(Clone)]
pub(super) struct Rebase {
    pub(super) mode: RebaseMode,
    direction: Direction,
    /// `datetime` or `int96`, as in the names of the settings.
    kind: &'static str,
    zone_name: Option<String>,
}

impl Rebase {
    /// Without `zone_name`, timestamps were written in this machine's zone, as Spark assumes.
    pub(super) fn new(
        mode: RebaseMode,
        direction: Direction,
        kind: &'static str,
        zone_name: Option<&str>,
    ) -> Self {
        Self { mode, direction, kind, zone_name: zone_name.map(str::to_owned) }
    }

    pub(super) fn days(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let days = array.as_primitive::<Int32Type>();
        if !self.is_needed(|| min(days).is_some_and(|day| i64::from(day) < FIRST_GREGORIAN_DAY))? {
            return Ok(array.clone());
        }
        let convert = match self.direction {
            Direction::Reading => julian::days_from_hybrid,
            Direction::Writing => julian::days_to_hybrid,
        };
        Ok(Arc::new(days.unary::<_, Int32Type>(|day| convert(day.into()) as i32)))
    }

    pub(super) fn micros(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let micros = array.as_primitive::<Int64Type>();
        if !self.is_needed(|| min(micros).is_some_and(|instant| instant < START_OF_1900))? {
            return Ok(array.clone());
        }
        let name = self.zone_name.clone().unwrap_or_else(Zone::system_name);
        let zone = HybridZone::new(Zone::new(&name)?);
        Ok(Arc::new(micros.unary::<_, Int64Type>(|instant| match self.direction {
            Direction::Reading => zone.read(instant),
            Direction::Writing => zone.write(instant),
        })))
    }

    fn is_needed(&self, has_ancient_value: impl Fn() -> bool) -> Result<bool> {
        match self.mode {
            RebaseMode::Corrected => Ok(false),
            RebaseMode::Legacy => Ok(has_ancient_value()),
            RebaseMode::Exception if has_ancient_value() => Err(self.ambiguity()),
            RebaseMode::Exception => Ok(false),
        }
    }

    fn ambiguity(&self) -> Error {
        let (class, action) = match self.direction {
            Direction::Reading => {
                ("INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME", "Read")
            }
            Direction::Writing => {
                ("INCONSISTENT_BEHAVIOR_CROSS_VERSION.WRITE_ANCIENT_DATETIME", "Write")
            }
        };
        runtime!(
            class,
            "A date before 1582-10-15, or a timestamp before 1900, means another day to Spark 2 and Hive. Set spark.sql.parquet.{}RebaseModeIn{action} to LEGACY for their calendar, or to CORRECTED.",
            self.kind
        )
    }
}
