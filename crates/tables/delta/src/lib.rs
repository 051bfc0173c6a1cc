//! Delta Lake tables: Parquet files, and a log whose entries say which of them make each version.
//!
//! `delta_kernel` replays the log, checks that the table may be read, and writes checkpoints. The
//! rest is here, so that rows go through Firesteel's own Parquet reader and writer.
//!
//! | Module | Its job |
//! |---|---|
//! | `log` | Reads the log, and makes a commit unless it conflicts with another |
//! | `definition` | A table's columns, properties and protocol, and how they change |
//! | `read` | Chooses the files that a query needs, and reads them |
//! | `write` | Stages new files for a save or an edit, and commits them |
//! | `upkeep` | `ALTER`, `DESCRIBE`, `OPTIMIZE`, `RESTORE` and `VACUUM` |
//!
//! This crate is internal: programs use `firesteel`.

mod definition;
mod log;
mod read;
mod table;
mod upkeep;
mod write;

use std::path::Path;
use std::sync::Arc;

use firesteel_parser::ast::Read;
use firesteel_parser::command::{SaveMode, VERSION_AS_OF};
use firesteel_tables::{
    DataSource, NewTable, SaveRequest, Table, TableContext, TableFormat, TableWrite, VersionedTable,
};
use firesteel_types::{Result, analysis};

use self::log::Log;
use self::table::DeltaTable;
use self::write::Saving;

const NAME: &str = "delta";
const SETTINGS_PREFIX: &str = "spark.databricks.delta.";

/// One of Delta Lake's settings, by the rest of its name.
fn setting(context: &dyn TableContext, name: &str) -> Option<String> {
    context.settings().chosen(&format!("{SETTINGS_PREFIX}{name}"))
}

/// One that is true or false.
fn switch(context: &dyn TableContext, name: &str, default: bool) -> bool {
    let opposite = (!default).to_string();
    default != setting(context, name).is_some_and(|value| value.eq_ignore_ascii_case(&opposite))
}

/// The source `delta`.
pub struct Delta;

impl DataSource for Delta {
    fn name(&self) -> &str {
        NAME
    }

    fn open(&self, context: &dyn TableContext, read: &Read) -> Result<Arc<dyn Table>> {
        let paths: Vec<&String> = read.paths.iter().chain(read.options.get("path")).collect();
        let [path] = paths[..] else {
            return Err(analysis!(
                "DELTA_MULTIPLE_LOAD_PATHS",
                "A Delta table is read by one path, its own. Use a filter to choose partitions."
            ));
        };
        if read.schema.is_some() {
            return Err(analysis!(
                "DELTA_UNSUPPORTED_SCHEMA_DURING_READ",
                "A Delta table has its own schema. Leave the reader's out."
            ));
        }
        let log_at = |path| Log::new(context.storage(), &context.absolute_path(path)?);
        let mut log = log_at(path)?;
        let mut options = read.options.clone();
        // `path@v3` means version 3, unless a table has that very path.
        if let Some((table, version)) = path.rsplit_once("@v")
            && version.parse::<u64>().is_ok()
            && !options.contains_key(VERSION_AS_OF)
            && !log.exists()?
        {
            log = log_at(table)?;
            options.insert(VERSION_AS_OF.to_owned(), version.to_owned());
        }
        DeltaTable::latest(context, log)?.with_options(context, &options)
    }

    fn save(
        &self,
        context: &dyn TableContext,
        request: SaveRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        let path = request.path.as_ref().or(request.options.get("path"));
        let Some(path) = path.filter(|path| !path.is_empty()) else {
            return Err(analysis!("INVALID_OPTIONS", "A save needs a path."));
        };
        let log = Log::new(context.storage(), &context.absolute_path(path)?)?;
        Saving::of_save(request).check(context, log)
    }

    fn table_format(&self) -> Option<&'static dyn TableFormat> {
        Some(&Self)
    }
}

impl TableFormat for Delta {
    fn is_table(&self, context: &dyn TableContext, location: &Path) -> Result<bool> {
        Log::new(context.storage(), location)?.exists()
    }

    fn open_at(
        &self,
        context: &dyn TableContext,
        location: &Path,
    ) -> Result<Arc<dyn VersionedTable>> {
        Ok(Arc::new(DeltaTable::latest(context, Log::new(context.storage(), location)?)?))
    }

    fn create(&self, context: &dyn TableContext, location: &Path, table: &NewTable) -> Result<()> {
        upkeep::create(context, &Log::new(context.storage(), location)?, table)
    }

    fn create_as(
        &self,
        context: &dyn TableContext,
        location: &Path,
        table: &NewTable,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        let log = Log::new(context.storage(), location)?;
        if matches!(table.mode, SaveMode::Error | SaveMode::Ignore) {
            log.check_has_no_data()?;
        }
        Saving::of_table(table).check(context, log)
    }
}
