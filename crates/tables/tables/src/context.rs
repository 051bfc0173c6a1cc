//! What tables and catalogs may ask of the session that uses them.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_files::Storage;
use firesteel_functions::{Attribute, Builder, Expr};
use firesteel_parser::ast::{self, Query};
use firesteel_types::{Error, Result, Value, analysis};

use crate::{DataSource, NotesId, PartitionWriter, Portable, Table, WriteLayout};

/// A session's `spark.sql.*` settings, by their full names.
pub trait SessionSettings {
    /// The value that the user has set, or `None` if it has been left to its default.
    fn chosen(&self, key: &str) -> Option<String>;

    /// The value, or else the default.
    fn text(&self, key: &str) -> String;

    /// A setting that is true or false.
    fn flag(&self, key: &str) -> Result<bool>;

    /// A setting that is a count.
    fn number(&self, key: &str) -> Result<usize>;

    /// A setting that is a size, such as `128m`. A negative one gives `None`.
    fn bytes(&self, key: &str) -> Result<Option<u64>>;
}

/// The request that a table is working for, in the driver.
pub trait TableContext {
    /// The settings that are in force.
    fn settings(&self) -> &dyn SessionSettings;

    /// Builds expressions under those settings.
    fn builder(&self) -> &Builder;

    /// Local and remote files.
    fn storage(&self) -> &Storage;

    /// How many tasks can run at once.
    fn slots(&self) -> usize;

    /// Where this request's tasks send their remarks on bad input.
    fn notes(&self) -> NotesId;

    /// Shows the user a warning.
    fn warn(&self, message: &str);

    /// Fails once the request has been cancelled. Every long loop calls it.
    fn check_cancelled(&self) -> Result<()>;

    /// The source that has this name, in any case.
    fn data_source(&self, name: &str) -> Result<Arc<dyn DataSource>>;

    /// Reads all of `table` in the executors, and brings its rows here. Schema inference uses it.
    fn collect(&self, table: Arc<dyn Table>) -> Result<Vec<Vec<Value>>>;

    /// Runs a query of `table`, stages its rows with `writer`, and gives what each task returned.
    /// `shape` makes that query from one that reads the whole table.
    fn stage(
        &self,
        table: Arc<dyn Table>,
        shape: &dyn Fn(Query) -> Query,
        writer: Portable<dyn PartitionWriter>,
        layout: WriteLayout,
    ) -> Result<Vec<Bytes>>;

    /// Resolves a condition on a row of `columns`. It may have no subquery or Python function.
    fn condition(&self, written: &ast::Expr, columns: &[Attribute]) -> Result<Expr>;

    /// The state of the table at `location` that all of this request reads. Only the first call
    /// for it calls `load`.
    fn pinned(&self, location: &Path, load: &dyn Fn() -> Result<Pinned>) -> Result<Pinned>;

    /// Tells the application's caches that files at `path` are no longer what they were.
    fn files_changed(&self, path: &Path, change: FileChange);

    /// The full form of a path or URI that the user wrote.
    fn absolute_path(&self, path: &str) -> Result<PathBuf> {
        self.storage().resolve(Path::new(path)).map_err(file_error)
    }
}

/// A table's state, in a form that only its source knows.
pub type Pinned = Arc<dyn Any + Send + Sync>;

/// What has happened to a table's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileChange {
    /// They have other rows. What was cached from them is cached again when it is next read.
    Rewritten,
    /// The table has gone from there, and so do its caches.
    Removed,
}

/// Gives an error from storage the class that Spark would.
pub fn file_error(error: firesteel_files::Error) -> Error {
    if error.is_missing_input() {
        analysis!("PATH_NOT_FOUND", "{error}")
    } else if error.is_existing_output() {
        analysis!("PATH_ALREADY_EXISTS", "{error}")
    } else {
        Error::from_text(&error.to_string())
    }
}
