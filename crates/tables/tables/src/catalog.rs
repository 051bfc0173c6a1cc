//! A catalog: namespaces, and the tables and views that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_parser::ast::{Options, Query};
use firesteel_parser::command::{Repair, Revision, SaveMode};
use firesteel_types::{Field, Result, analysis, quote_all, unsupported};

use crate::{PartitionSpec, Table, TableContext, TableWrite};

/// The name of the catalog that a session starts in.
pub const SESSION_CATALOG: &str = "spark_catalog";
/// The namespace of that catalog that a session starts in.
pub const DEFAULT_NAMESPACE: &str = "default";

/// Whether a name has only letters, digits and underscores, so that it needs no quotes.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Keeps tables and views by name. All names reach it in lower case.
///
/// A catalog that only reads needs the first six methods.
pub trait Catalog: Send + Sync {
    /// The first part of its tables' full names.
    fn name(&self) -> &str;

    /// The names of its namespaces, in order.
    fn namespaces(&self, context: &dyn TableContext) -> Result<Vec<Vec<String>>>;

    /// Describes a namespace. It fails with `SCHEMA_NOT_FOUND` if there is none.
    fn namespace(&self, context: &dyn TableContext, name: &[String]) -> Result<Namespace>;

    /// The names of a namespace's tables and views, in order.
    fn list(&self, context: &dyn TableContext, namespace: &[String]) -> Result<Vec<String>>;

    /// Describes a table or a view, if there is one.
    fn entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<CatalogEntry>>;

    /// Opens a table that [`entry`](Self::entry) has found.
    fn open_table(&self, context: &dyn TableContext, name: &Identifier) -> Result<Arc<dyn Table>>;

    /// Adds a namespace, unless it exists. It says whether it did.
    fn create_namespace(
        &self,
        _context: &dyn TableContext,
        _name: &[String],
        _namespace: Namespace,
    ) -> Result<bool> {
        Err(unsupported!("creating a namespace in {}", self.name()))
    }

    /// Removes a namespace whose tables and views have been dropped.
    fn drop_namespace(&self, _context: &dyn TableContext, _name: &[String]) -> Result<()> {
        Err(unsupported!("dropping a namespace of {}", self.name()))
    }

    /// Creates a table that is empty, or that has the rows which are at its location.
    fn create_table(&self, _context: &dyn TableContext, _table: NewTable) -> Result<()> {
        Err(unsupported!("creating a table in {}", self.name()))
    }

    /// Checks a `CREATE TABLE AS`, without starting it. The table appears when the write commits.
    fn create_table_as(
        self: Arc<Self>,
        _context: &dyn TableContext,
        _table: NewTable,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        Err(unsupported!("creating a table in {}", self.name()))
    }

    /// Records a view. `mode` says what happens if there is one of that name.
    fn create_view(
        &self,
        _context: &dyn TableContext,
        _name: &Identifier,
        _view: Arc<ViewDefinition>,
        _mode: SaveMode,
    ) -> Result<()> {
        Err(unsupported!("creating a view in {}", self.name()))
    }

    /// Changes a table or a view. It checks the whole change before it makes any of it.
    fn alter(
        &self,
        _context: &dyn TableContext,
        _name: &Identifier,
        _change: TableChange,
    ) -> Result<()> {
        Err(unsupported!("altering a table of {}", self.name()))
    }

    /// Removes a table or a view, and a managed table's rows.
    fn drop_entry(&self, _context: &dyn TableContext, _name: &Identifier) -> Result<()> {
        Err(unsupported!("dropping a table of {}", self.name()))
    }

    /// The names, such as `year=2024/month=1`, of a table's partitions that have the given values.
    /// It fails if values are given and no partition has them.
    fn partitions(
        &self,
        _context: &dyn TableContext,
        _name: &Identifier,
        _spec: &PartitionSpec,
    ) -> Result<Vec<String>> {
        Err(unsupported!("listing the partitions of a table of {}", self.name()))
    }
}

/// The name of a table or a view within its catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identifier {
    /// The namespace, which has one part in Spark's own catalog and may have more in others.
    pub namespace: Vec<String>,
    /// The last part.
    pub name: String,
}

impl Identifier {
    /// All of its parts.
    pub fn parts(&self) -> Vec<String> {
        self.namespace.iter().chain([&self.name]).cloned().collect()
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&quote_all(&self.parts()))
    }
}

/// What SQL also calls a database or a schema.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    /// What the user wrote about it.
    pub comment: String,
    /// The folder of its managed tables. For a new namespace, `None` lets the catalog choose.
    pub location: Option<PathBuf>,
}

/// What a name in a catalog stands for.
#[derive(Clone)]
pub enum CatalogEntry {
    /// Stored rows.
    Table(TableDefinition),
    /// A query, with the properties that have been set on it.
    View(Arc<ViewDefinition>, Options),
}

/// What a catalog records about a table.
#[derive(Clone, Debug)]
pub struct TableDefinition {
    /// Its columns. In a plain folder of files, those that partition it come last.
    pub fields: Vec<Field>,
    /// The positions of the columns that partition it.
    pub partition_by: Vec<usize>,
    /// The name of its [`DataSource`](crate::DataSource).
    pub source: String,
    /// The source's options.
    pub options: Options,
    /// Where its files are, if it has any.
    pub location: Option<PathBuf>,
    /// Whether its rows go when it is dropped.
    pub is_managed: bool,
    /// What the user wrote about it.
    pub comment: Option<String>,
    /// Its `TBLPROPERTIES`.
    pub properties: Options,
}

impl TableDefinition {
    /// The columns that are stored with the rows.
    pub fn data_fields(&self) -> Vec<Field> {
        let positions = (0..self.fields.len()).filter(|it| !self.partition_by.contains(it));
        positions.map(|position| self.fields[position].clone()).collect()
    }

    /// Whether any column partitions it.
    pub fn is_partitioned(&self) -> bool {
        !self.partition_by.is_empty()
    }

    /// Fails if every column partitions it.
    pub fn check_has_data_column(&self) -> Result<()> {
        if self.is_partitioned() && self.data_fields().is_empty() {
            return Err(analysis!(
                "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                "A table needs a column that it is not partitioned by."
            ));
        }
        Ok(())
    }

    /// The columns that partition it.
    pub fn partition_fields(&self) -> Vec<Field> {
        self.partition_by.iter().map(|position| self.fields[*position].clone()).collect()
    }
}

/// A view's query, and what gave its names their meanings when it was made.
pub struct ViewDefinition {
    /// The query as it was written.
    pub text: String,
    /// The query as it was parsed.
    pub query: Query,
    /// The catalog that was current.
    pub catalog: String,
    /// The namespace that was current.
    pub namespace: Vec<String>,
    /// The settings that had been chosen.
    pub settings: BTreeMap<String, String>,
    /// The temporary views that it read. One that was made later does not hide a table from it.
    pub temporary_views: BTreeSet<String>,
    /// The names of the query's columns, by which they are found again.
    pub query_columns: Vec<String>,
    /// The view's own columns.
    pub fields: Vec<Field>,
    /// Whether it belongs to a session or an application, rather than to a catalog.
    pub is_temporary: bool,
}

/// What `CREATE TABLE` or `saveAsTable` asks for.
#[derive(Clone, Debug)]
pub struct NewTable {
    /// Its name.
    pub name: Identifier,
    /// With `Overwrite` it replaces a table of that name. With `Append` it may keep rows that are
    /// at its location.
    pub mode: SaveMode,
    /// Whether it is `CREATE OR REPLACE`, as opposed to a save in the mode `overwrite`.
    pub is_replacement: bool,
    /// Its columns, ordered as in [`TableDefinition`]. `None` asks for them to be inferred.
    pub fields: Option<Vec<Field>>,
    /// The positions of the columns that partition it.
    pub partition_by: Vec<usize>,
    /// The name of its [`DataSource`](crate::DataSource).
    pub source: String,
    /// The source's options.
    pub options: Options,
    /// Where the user wants it. Without a path, the catalog chooses, and manages the files.
    pub path: Option<String>,
    /// What the user wrote about it.
    pub comment: Option<String>,
    /// Its `TBLPROPERTIES`.
    pub properties: Options,
}

/// A change to a table that exists.
#[derive(Clone, Debug)]
pub enum TableChange {
    /// Gives it another name in its namespace.
    Rename(String),
    /// Changes its columns or its constraints in a way that only a versioned table can.
    Revise(Revision),
    /// Adds or replaces properties.
    SetProperties(Options),
    /// Removes properties.
    UnsetProperties(Vec<String>),
    /// Adds empty partitions, or ones whose files are there already.
    AddPartitions {
        /// The partitions.
        specs: Vec<PartitionSpec>,
        /// Whether one that exists is passed over, rather than being an error.
        if_absent: bool,
    },
    /// Removes partitions, and a managed table's rows in them.
    DropPartitions {
        /// The partitions.
        specs: Vec<PartitionSpec>,
        /// Whether one that does not exist is passed over, rather than being an error.
        if_exists: bool,
    },
    /// Brings its list of partitions into step with its folders.
    RepairPartitions(Repair),
    /// Removes the rows of the partitions that have these values. They stay partitions.
    Truncate(PartitionSpec),
}
