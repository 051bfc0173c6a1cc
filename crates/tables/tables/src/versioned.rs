//! Tables that keep their own definitions and histories, as Delta Lake's do, and whose rows can change.
//!
//! `MERGE`, `UPDATE` and `DELETE` are planned once, for any such table, as a query that gives a row
//! for each change. The table decides how to store those changes.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use firesteel_parser::ast::Options;
use firesteel_parser::command::Maintenance;
use firesteel_types::{Field, Result, Value};

use crate::{NewTable, Table, TableChange, TableContext, TableDefinition, TableWrite};

/// A kind of versioned table. A catalog needs to remember only where each one is.
pub trait TableFormat: Send + Sync {
    /// Whether one of its tables is at `location`.
    fn is_table(&self, context: &dyn TableContext, location: &Path) -> Result<bool>;

    /// Opens the table that is there.
    fn open_at(
        &self,
        context: &dyn TableContext,
        location: &Path,
    ) -> Result<Arc<dyn VersionedTable>>;

    /// Creates an empty table, replaces one, or checks that the one there is as described.
    fn create(&self, context: &dyn TableContext, location: &Path, table: &NewTable) -> Result<()>;

    /// Checks a write that creates or replaces a table, without starting it.
    fn create_as(
        &self,
        context: &dyn TableContext,
        location: &Path,
        table: &NewTable,
    ) -> Result<Option<Arc<dyn TableWrite>>>;
}

/// A table with a history. Each change is one commit, and makes a new version.
pub trait VersionedTable: Table {
    /// What it says of itself. Only a catalog knows whether it is managed.
    fn definition(&self) -> TableDefinition;

    /// Reads it as the options ask, such as at an earlier version.
    fn with_options(&self, context: &dyn TableContext, options: &Options)
    -> Result<Arc<dyn Table>>;

    /// Changes its columns, constraints or properties, or empties it.
    fn alter(&self, context: &dyn TableContext, change: TableChange) -> Result<()>;

    /// The names of the partitions that have rows, such as `year=2024/month=1`.
    fn partition_names(&self, context: &dyn TableContext) -> Result<Vec<String>>;

    /// Checks a change to its rows, without starting it.
    fn edit(&self, context: &dyn TableContext, request: EditRequest) -> Result<Edit>;

    /// Describes it, or does some upkeep. The request's values are literals.
    fn maintain(&self, context: &dyn TableContext, request: &Maintenance) -> Result<Report>;
}

/// What a `MERGE`, an `UPDATE` or a `DELETE` wants of a table.
#[derive(Clone, Debug)]
pub struct EditRequest {
    /// The statement's first word, for the history.
    pub operation: &'static str,
    /// Each kind of change that the query may give.
    pub changes: Vec<RowChange>,
    /// Whether several changes may name one row. If not, the commit fails when they do.
    pub allows_repeats: bool,
    /// Columns that the table is to gain, or whose structs are to gain fields.
    pub new_fields: Vec<Field>,
}

/// What happens to one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// It is new.
    Insert,
    /// It has new values.
    Update,
    /// It goes.
    Delete,
    /// It has a match that changes nothing. It is given so that a second match can be noticed.
    Keep,
}

impl RowChange {
    /// All the kinds, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Insert, Self::Update, Self::Delete, Self::Keep];

    /// Whether the row's new values are stored.
    pub fn has_values(self) -> bool {
        matches!(self, Self::Insert | Self::Update)
    }
}

/// A change to a table's rows that has been checked.
pub struct Edit {
    /// The table's rows, with any new columns, and then two `BIGINT`s that identify each: the
    /// number of its file, and its position there.
    pub rows: Arc<dyn Table>,
    /// Takes a row for each change: the new values, the same two identifiers, which are null for an
    /// insert, and the [`RowChange`] as an `INT`.
    pub write: Arc<dyn TableWrite>,
    /// The commit sets this.
    pub counts: Arc<OnceLock<EditCounts>>,
}

/// How many rows an edit has changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct EditCounts {
    /// New rows.
    pub inserted: u64,
    /// Rows with new values.
    pub updated: u64,
    /// Rows that have gone.
    pub deleted: u64,
}

/// The answer of a statement such as `DESCRIBE HISTORY`.
pub struct Report {
    /// Its columns.
    pub fields: Vec<Field>,
    /// Its rows.
    pub rows: Vec<Vec<Value>>,
}

impl Report {
    /// `schema` lists the columns as `CREATE TABLE` does.
    pub fn new(schema: &str, rows: Vec<Vec<Value>>) -> Result<Self> {
        let fields = firesteel_parser::parse_type_or_schema(schema)?.fields().to_vec();
        Ok(Self { fields, rows })
    }
}
