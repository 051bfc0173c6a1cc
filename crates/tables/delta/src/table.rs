//! A Delta table, as queries and statements see it.
//!
//! As in Spark, a DataFrame keeps the columns that it was made with, and each of its actions reads
//! the latest rows, unless it has asked for a version.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_formats::folder_name;
use firesteel_functions::formats::Chosen;
use firesteel_parser::ast::Options;
use firesteel_parser::command::{Maintenance, TIMESTAMP_AS_OF, VERSION_AS_OF};
use firesteel_tables::{
    Edit, EditRequest, Report, ScanRequest, Statistics, Table, TableChange, TableColumn,
    TableContext, TableDefinition, TableScan, TableWrite, Version, VersionedTable, WriteRequest,
};
use firesteel_types::{Result, Type, Value, analysis, unsupported};
use parking_lot::Mutex;

use crate::log::{Log, Snapshot};
use crate::read::{Choice, ChosenFiles, Extras, ScannedFile, Scanner, change_feed};
use crate::write::{self, Saving};
use crate::{NAME, SETTINGS_PREFIX, switch, upkeep};

const ALLOWS_LATE_START: &str = "changeDataFeed.timestampOutOfRange.enabled";

pub(crate) struct DeltaTable {
    scanner: Scanner,
    /// The version that it was last read at, which serves for estimates.
    snapshot: Mutex<Arc<Snapshot>>,
    /// Whether it stays at that version.
    is_fixed: bool,
}

impl DeltaTable {
    pub(crate) fn latest(context: &dyn TableContext, log: Log) -> Result<Self> {
        let snapshot = log.latest()?.ok_or_else(|| log.missing())?;
        Self::new(context, &log, snapshot, false)
    }

    fn new(
        context: &dyn TableContext,
        log: &Log,
        snapshot: Arc<Snapshot>,
        is_fixed: bool,
    ) -> Result<Self> {
        let scanner = Scanner::new(context, log, &snapshot.definition, Extras::Metadata)?;
        Ok(Self { scanner, snapshot: Mutex::new(snapshot), is_fixed })
    }

    fn log(&self) -> &Log {
        &self.scanner.log
    }

    fn last_read(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    /// The version that this request reads.
    fn current(&self, context: &dyn TableContext) -> Result<Arc<Snapshot>> {
        if self.is_fixed {
            return Ok(self.last_read());
        }
        let snapshot = self.log().basis(context)?.existing(self.log())?;
        if !self.scanner.definition.is_within(&snapshot.definition) {
            return Err(analysis!(
                "DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS",
                "The columns or partitions of {} have changed since this DataFrame was made. Read the table again.",
                self.log().location.display()
            ));
        }
        *self.snapshot.lock() = snapshot.clone();
        Ok(snapshot)
    }

    fn check_is_latest(&self) -> Result<()> {
        if self.is_fixed {
            return Err(analysis!(
                "DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS",
                "An old version cannot be changed. Use RESTORE."
            ));
        }
        Ok(())
    }

    /// The versions that a change feed's options ask for.
    fn feed(&self, context: &dyn TableContext, options: Chosen<'_>) -> Result<Arc<dyn Table>> {
        let (log, latest) = (self.log(), self.last_read());
        let first = match moment(context, options, "startingVersion", "startingTimestamp")? {
            Some(Moment::Version(version)) => version,
            Some(Moment::Millis(millis)) if millis > latest.time_millis(log)? => latest.version + 1,
            Some(Moment::Millis(millis)) => log.version_from(millis, &latest)?,
            None => {
                return Err(analysis!(
                    "DELTA_NO_START_FOR_CDC_READ",
                    "A change feed needs startingVersion or startingTimestamp."
                ));
            }
        };
        if first > latest.version {
            if !switch(context, ALLOWS_LATE_START, false) {
                return Err(analysis!(
                    "DELTA_CDC_START_VERSION_AFTER_LATEST",
                    "The change feed would start after the table's latest version, {}. To get no \
                     rows instead, set {SETTINGS_PREFIX}{ALLOWS_LATE_START} to true.",
                    latest.version
                ));
            }
            let scanner = Scanner::new(context, log, &latest.definition, Extras::Feed)?;
            return Ok(ChosenFiles::table(scanner, Choice::Listed(Vec::new())));
        }
        let last = match moment(context, options, "endingVersion", "endingTimestamp")? {
            Some(Moment::Version(version)) => version.min(latest.version),
            Some(Moment::Millis(millis)) => log.version_at(millis, &latest)?,
            None => latest.version,
        };
        if first > last {
            return Err(analysis!(
                "DELTA_INVALID_CDC_RANGE",
                "The change feed would start at version {first}, and end at {last}."
            ));
        }
        change_feed(context, log, &latest, first..=last)
    }
}

/// A point in a table's history.
pub(crate) enum Moment {
    Version(i64),
    Millis(i64),
}

/// The one that either of two options gives.
pub(crate) fn moment(
    context: &dyn TableContext,
    options: Chosen<'_>,
    version: &str,
    time: &str,
) -> Result<Option<Moment>> {
    match (options.parsed::<i64>(version, "a version's number")?, options.text(time)) {
        (Some(_), Some(_)) => Err(analysis!(
            "DELTA_PROVIDE_ONE_OF_IN_TIME_TRAVEL",
            "Give {version} or {time}, not both."
        )),
        (Some(version), None) => Ok(Some(Moment::Version(version))),
        (None, Some(text)) => match context
            .builder()
            .typed_literal(&Type::Timestamp, text)
            .ok()
            .as_ref()
            .and_then(|it| it.value())
        {
            Some(Value::Int(micros)) => Ok(Some(Moment::Millis(micros.div_euclid(1000)))),
            _ => Err(analysis!(
                "DELTA_TIMESTAMP_INVALID",
                "'{text}' is not a time. Write it as in 2024-01-31 12:00:00."
            )),
        },
        (None, None) => Ok(None),
    }
}

impl Table for DeltaTable {
    fn name(&self) -> String {
        self.scanner.name()
    }

    fn columns(&self) -> &[TableColumn] {
        &self.scanner.columns
    }

    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        let files = self.current(context)?.files(self.log())?;
        let basis = (!self.is_fixed).then(|| self.log().basis(context)).transpose()?;
        let wanted = self.scanner.select(request, &files, basis.as_deref())?;
        let scanned: Vec<ScannedFile> =
            wanted.iter().map(|at| ScannedFile::live_rows(&files[*at])).collect();
        let mut scan = self.scanner.scan(context, request, &scanned)?;
        scan.counts.push(("files pruned", (files.len() - wanted.len()) as u64));
        Ok(scan)
    }

    fn statistics(&self, request: &ScanRequest) -> Statistics {
        // A log that cannot be read is left for the scan to report.
        let files = self.last_read().files(self.log());
        files.and_then(|files| self.scanner.statistics(request, &files)).unwrap_or_default()
    }

    fn write(
        &self,
        context: &dyn TableContext,
        request: WriteRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        Saving::of_insert(request, self.scanner.definition.shown_fields())?
            .check(context, self.log().clone())
    }

    fn identify(&self, mut hasher: &mut dyn Hasher) {
        let version = self.is_fixed.then(|| self.last_read().fingerprint);
        (NAME, &self.log().location, version, &self.scanner.definition.fields, &self.scanner.env)
            .hash(&mut hasher);
    }

    fn version(&self, context: &dyn TableContext) -> Option<Version> {
        self.current(context).ok().map(|snapshot| Version(snapshot.fingerprint))
    }

    fn as_versioned(&self) -> Option<&dyn VersionedTable> {
        Some(self)
    }

    fn locations(&self) -> &[PathBuf] {
        std::slice::from_ref(&self.log().location)
    }

    fn input_files(&self) -> Result<Vec<PathBuf>> {
        let latest = if self.is_fixed { None } else { self.log().latest()? };
        let files = latest.unwrap_or_else(|| self.last_read()).files(self.log())?;
        files.iter().map(|file| self.log().path_of(&file.path)).collect()
    }

    fn is_columnar(&self) -> bool {
        true
    }
}

impl VersionedTable for DeltaTable {
    fn definition(&self) -> TableDefinition {
        let definition = &self.scanner.definition;
        let mut properties = definition.metadata.configuration.clone();
        properties.insert(
            "delta.minReaderVersion".to_owned(),
            definition.protocol.min_reader_version.to_string(),
        );
        properties.insert(
            "delta.minWriterVersion".to_owned(),
            definition.protocol.min_writer_version.to_string(),
        );
        TableDefinition {
            fields: definition.shown_fields(),
            partition_by: definition.partition_by.clone(),
            source: NAME.to_owned(),
            options: Options::new(),
            location: Some(self.log().location.clone()),
            is_managed: false,
            comment: definition.metadata.description.clone(),
            properties,
        }
    }

    fn with_options(
        &self,
        context: &dyn TableContext,
        options: &Options,
    ) -> Result<Arc<dyn Table>> {
        let options = Chosen(options);
        if options.flag("readChangeFeed readChangeData", false)? {
            return self.feed(context, options);
        }
        if let Some(option) = ["startingVersion", "startingTimestamp"]
            .into_iter()
            .find(|it| options.text(it).is_some())
        {
            return Err(unsupported!("the option {option} without readChangeFeed"));
        }
        let (log, latest) = (self.log(), self.last_read());
        let version = match moment(context, options, VERSION_AS_OF, TIMESTAMP_AS_OF)? {
            None => return Ok(Arc::new(Self::new(context, log, latest, self.is_fixed)?)),
            Some(Moment::Version(version)) => version,
            // A later commit could still come before such a time, so the answer would not last.
            Some(Moment::Millis(millis)) if millis > latest.time_millis(log)? => {
                return Err(analysis!(
                    "DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
                    "That time is after the table's last commit. Read version {}, which is the latest.",
                    latest.version
                ));
            }
            Some(Moment::Millis(millis)) => log.version_at(millis, &latest)?,
        };
        Ok(Arc::new(Self::new(context, log, log.at_version(version, &latest)?, true)?))
    }

    fn alter(&self, context: &dyn TableContext, change: TableChange) -> Result<()> {
        upkeep::alter(context, self.log(), change)
    }

    fn partition_names(&self, context: &dyn TableContext) -> Result<Vec<String>> {
        let definition = &self.scanner.definition;
        let columns: Vec<_> = definition
            .partition_by
            .iter()
            .map(|at| (&definition.fields[*at].name, definition.physical_name(*at)))
            .collect();
        let mut names = std::collections::BTreeSet::new();
        for file in self.current(context)?.files(self.log())?.iter() {
            let segments = columns
                .iter()
                .map(|(name, physical)| folder_name(name, file.partition_value(physical)));
            names.insert(segments.collect::<Vec<_>>().join("/"));
        }
        Ok(names.into_iter().collect())
    }

    fn edit(&self, context: &dyn TableContext, request: EditRequest) -> Result<Edit> {
        self.check_is_latest()?;
        let current = self.current(context)?;
        // The statement knows this table's columns by their positions, so any new ones must follow.
        let own = &self.scanner.definition.fields;
        if !own.iter().map(|it| &it.name).eq(current
            .definition
            .fields
            .iter()
            .take(own.len())
            .map(|it| &it.name))
        {
            return Err(analysis!(
                "DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS",
                "The table's columns have been renamed or reordered. Read it again."
            ));
        }
        write::edit(context, self.log(), request)
    }

    fn maintain(&self, context: &dyn TableContext, request: &Maintenance) -> Result<Report> {
        upkeep::maintain(context, self.log(), request)
    }
}
