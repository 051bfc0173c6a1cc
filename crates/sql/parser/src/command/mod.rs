//! Commands: the statements that change or describe a session, its catalog or its tables.

mod versioned;

use std::sync::Arc;

use firesteel_types::Type;

pub use self::versioned::{
    Assignments, EditAction, EditClause, EditRows, Maintenance, Matching, NewColumn, Placement,
    Revision, TIMESTAMP_AS_OF, VERSION_AS_OF, delta_table_at,
};
use crate::ast::{Expr, Name, Options, Query, Rel};

/// A statement that is not a query. Its names have not been looked up.
#[derive(Clone, Debug)]
pub enum Command {
    /// `EXPLAIN` describes the plan of a statement.
    Explain(ExplainMode, Query),
    /// `SET key = value`. Without a value it shows the setting, and without a key all of them.
    Set(Option<String>, Option<String>),
    /// `RESET` restores the default of one setting, or of all of them.
    Reset(Option<String>),
    /// `USE` makes a database the current one.
    Use(Name),
    /// `CREATE DATABASE`.
    CreateDatabase {
        /// The new database.
        name: Name,
        /// Whether `IF NOT EXISTS` lets it exist already.
        if_absent: bool,
        /// The text of its `COMMENT`.
        comment: Option<String>,
        /// The folder for its managed tables, if that is not in the warehouse.
        location: Option<String>,
    },
    /// `DROP DATABASE`.
    DropDatabase {
        /// The database to drop.
        name: Name,
        /// Whether `IF EXISTS` lets it be missing.
        if_exists: bool,
        /// Whether `CASCADE` drops its tables too. Otherwise it must be empty.
        cascade: bool,
    },
    /// `CREATE TABLE`, or a DataFrame's `saveAsTable`.
    CreateTable(Box<CreateTable>),
    /// `CREATE TABLE … LIKE`, with the table whose columns, partitions and format it takes.
    CreateTableLike(Box<CreateTable>, Name),
    /// `ALTER VIEW … AS` replaces a view that exists, and keeps its lifetime.
    RedefineView(Box<CreateView>),
    /// `CREATE VIEW`, or a DataFrame's `createTempView`.
    CreateView(Box<CreateView>),
    /// `DROP TABLE` or `DROP VIEW`.
    Drop {
        /// The table or view to drop.
        name: Name,
        /// Whether the statement says `VIEW`.
        is_view: bool,
        /// Whether `IF EXISTS` lets it be missing.
        if_exists: bool,
    },
    /// `INSERT`, or a DataFrame's `insertInto`.
    Insert(Box<Insert>),
    /// `MERGE`, `UPDATE` or `DELETE`.
    Edit(Box<EditRows>),
    /// `DESCRIBE HISTORY`, `VACUUM` and their like, of this table.
    Maintain(Name, Maintenance),
    /// A DataFrame's `save`, which writes files that belong to no table.
    Save(Box<Save>),
    /// `TRUNCATE TABLE` deletes the rows of a table, or of the partitions that match.
    Truncate(Name, PartitionSpec),
    /// `ALTER TABLE` or `ALTER VIEW`.
    Alter(Name, Alteration),
    /// `CACHE TABLE`.
    Cache {
        /// The table or view to cache.
        name: Name,
        /// The query after `AS`, which first becomes a temporary view of that name.
        query: Option<Query>,
        /// Whether the cache is filled by its first use, as opposed to now.
        is_lazy: bool,
        /// Where the rows are kept, if not at the default level.
        level: Option<StorageLevel>,
    },
    /// `UNCACHE TABLE`.
    Uncache {
        /// The table or view whose cache is dropped.
        name: Name,
        /// Whether `IF EXISTS` lets it be missing.
        if_exists: bool,
    },
    /// `CLEAR CACHE` drops every cache.
    ClearCache,
    /// `REFRESH TABLE` forgets what is known of a table's files.
    Refresh(Name),
    /// `REFRESH 'path'` forgets what is known of the files under a path.
    RefreshPath(String),
    /// `ANALYZE TABLE`.
    Analyze(Analysis),
    /// `ANALYZE TABLES`, for every table of a database. An empty name means the current one.
    AnalyzeDatabase(Name),
    /// `REPAIR TABLE` makes a table's list of partitions agree with its folders.
    Repair(Name, Repair),
    /// `SHOW`: what to list, the database or table that has it, and a pattern for the names.
    Show(Listing, Name, Option<String>),
    /// `DESCRIBE TABLE`.
    Describe {
        /// The table or view to describe.
        name: Name,
        /// Whether `EXTENDED` asks for its details as well as its columns.
        is_extended: bool,
    },
    /// `DESCRIBE QUERY` lists the columns of a query.
    DescribeQuery(Query),
    /// `DESCRIBE DATABASE`.
    DescribeDatabase(Name),
    /// A method of `spark.catalog`, the name that it is about, and a pattern if it lists names.
    Ask(Question, Name, Option<String>),
}

/// How much `EXPLAIN` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainMode {
    /// Only the physical plan.
    Simple,
    /// The parsed, analyzed, optimized and physical plans.
    Extended,
    /// `EXPLAIN CODEGEN`, which is accepted although no code is generated.
    Codegen,
    /// The optimized plan with its estimates.
    Cost,
    /// `EXPLAIN FORMATTED`, which is Spark's other layout of the physical plan.
    Formatted,
    /// Runs the query, and shows what its operators did.
    Analyze,
}

/// What a write or a `CREATE` does if its target exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveMode {
    /// It fails.
    Error,
    /// It does nothing.
    Ignore,
    /// It adds its rows to those that are there.
    Append,
    /// It replaces the target.
    Overwrite,
}

/// Where a cache keeps its rows, in the terms of Spark's `StorageLevel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageLevel {
    /// Whether they may be on disk.
    pub disk: bool,
    /// Whether they may be in memory.
    pub memory: bool,
    /// Whether Spark would hold them in memory as objects, as opposed to bytes.
    pub deserialized: bool,
    /// How many executors hold each partition.
    pub replicas: usize,
}

/// The columns and values of a `PARTITION (…)` clause. A column without a value is dynamic: its
/// values come from the rows.
pub type PartitionSpec = Vec<(String, Option<Expr>)>;

/// An `ANALYZE TABLE` statement.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The table to analyze.
    pub name: Name,
    /// The partitions to analyze, or nothing for the whole table.
    pub partition: PartitionSpec,
    /// The statistics that it asks for.
    pub measured: Measured,
}

/// The statistics that `ANALYZE TABLE` asks for.
#[derive(Clone, Debug)]
pub enum Measured {
    /// Only the table's size.
    Size,
    /// `FOR ALL COLUMNS`.
    AllColumns,
    /// `FOR COLUMNS`, with their names.
    Columns(Vec<String>),
}

/// What `REPAIR TABLE` does where a table's partitions and its folders differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    /// It adds a partition for each new folder.
    Add,
    /// It drops the partitions whose folders have gone.
    Drop,
    /// It does both.
    Sync,
}

/// A table to create, and perhaps to fill from a query.
#[derive(Clone, Debug)]
pub struct CreateTable {
    /// The new table.
    pub name: Name,
    /// What happens if it exists.
    pub mode: SaveMode,
    /// Whether it is `CREATE OR REPLACE`, as opposed to a save in the mode `overwrite`.
    pub is_replacement: bool,
    /// Whether it is `REPLACE TABLE`, which fails if there is none.
    pub must_exist: bool,
    /// Whether it is a temporary view of files, as in `CREATE TEMPORARY VIEW … USING`.
    pub is_temporary: bool,
    /// Its columns, unless they come from `query` or from its files.
    pub schema: Option<Type>,
    /// The name of its file format, or `None` for the session's default.
    pub format: Option<String>,
    /// The format's options. `path` holds the table's `LOCATION`.
    pub options: Options,
    /// The columns whose values name its folders.
    pub partition_by: Vec<String>,
    /// The text of its `COMMENT`.
    pub comment: Option<String>,
    /// Its `TBLPROPERTIES`, whose keys keep their case.
    pub properties: Options,
    /// The query that supplies its columns and its first rows.
    pub query: Option<Query>,
}

/// A view to create.
#[derive(Clone, Debug)]
pub struct CreateView {
    /// The new view.
    pub name: Name,
    /// How long it lasts, and which sessions see it.
    pub lifetime: Lifetime,
    /// What happens if it exists.
    pub mode: SaveMode,
    /// New names for the query's columns, or nothing to keep theirs.
    pub columns: Vec<String>,
    /// The query that it stands for.
    pub query: Query,
    /// The query as it was written, which is what the catalog keeps. A DataFrame has no text.
    pub text: String,
}

/// How long a view lasts, and which sessions see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// A temporary view, which belongs to one session.
    Session,
    /// A global temporary view, which all the sessions of an application share.
    Application,
    /// A permanent view, which is in the catalog beside the tables.
    Lasting,
}

/// Rows to write to a table that exists.
#[derive(Clone, Debug)]
pub struct Insert {
    /// The table to write to.
    pub table: Name,
    /// The `PARTITION` clause.
    pub partition: PartitionSpec,
    /// The table's columns that the query fills, or nothing for all of them.
    pub columns: Vec<String>,
    /// Whether the query's columns are matched to the table's by name, as opposed to by position.
    pub by_name: bool,
    /// Whether the rows replace those that are there.
    pub overwrite: bool,
    /// Whether it does nothing if its partition exists.
    pub if_absent: bool,
    /// An overwrite replaces only the rows that meet this.
    pub replace_where: Option<Expr>,
    /// The writer's options.
    pub options: Options,
    /// The rows to write.
    pub query: Query,
}

/// Rows to write to a path, as a `DataFrameWriter` has been told.
#[derive(Clone, Debug)]
pub struct Save {
    /// The folder to write, unless the option `path` names it or the format needs none.
    pub path: Option<String>,
    /// What happens if the folder exists.
    pub mode: SaveMode,
    /// The name of the file format, or `None` for the session's default.
    pub format: Option<String>,
    /// The format's options.
    pub options: Options,
    /// The columns whose values name the folders inside.
    pub partition_by: Vec<String>,
    /// The rows to write.
    pub query: Query,
}

/// The change that an `ALTER` statement makes.
#[derive(Clone, Debug)]
pub enum Alteration {
    /// `RENAME TO`.
    Rename(Name),
    /// A change to columns or constraints that exist.
    Revise(Revision),
    /// `SET TBLPROPERTIES`.
    SetProperties(Options),
    /// `UNSET TBLPROPERTIES`, with their keys.
    UnsetProperties(Vec<String>),
    /// `ADD PARTITION`.
    AddPartitions {
        /// The partitions to add.
        specs: Vec<PartitionSpec>,
        /// Whether `IF NOT EXISTS` lets them exist already.
        if_absent: bool,
    },
    /// `DROP PARTITION`.
    DropPartitions {
        /// The partitions to drop. A spec that leaves a column out may match several.
        specs: Vec<PartitionSpec>,
        /// Whether `IF EXISTS` lets them be missing.
        if_exists: bool,
    },
}

/// A kind of thing that `SHOW` or `spark.catalog` lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// The session's catalogs.
    Catalogs,
    /// The catalog's databases.
    Databases,
    /// A database's tables and views.
    Tables,
    /// The same, with all that is known of each.
    TablesInDetail,
    /// A database's views.
    Views,
    /// The built-in and registered functions.
    Functions,
    /// A table's columns.
    Columns,
    /// A table's partitions.
    Partitions,
    /// A table's properties.
    Properties,
    /// The statement that would create a table again.
    CreateTable,
}

/// A method of `spark.catalog` whose result no SQL statement gives in the same form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// `currentDatabase`.
    CurrentDatabase,
    /// `listTables` and the like, which describe everything of a kind.
    List(Listing),
    /// `getTable` and the like, which describe one thing or fail.
    Get(Listing),
    /// `tableExists` and the like.
    Exists(Listing),
    /// `isCached`.
    IsCached,
    /// `dropTempView` or `dropGlobalTempView`, which say whether there was such a view.
    DropView(Lifetime),
}

impl Command {
    /// Wraps it as a query, which is the form that every statement has.
    pub fn query(self) -> Query {
        Arc::new(Rel::Command(Box::new(self)))
    }
}

impl StorageLevel {
    /// The level of `df.cache()`: in memory while there is room, and otherwise on disk.
    pub const DEFAULT: Self = Self { disk: true, memory: true, deserialized: true, replicas: 1 };
    /// The level that is reported for what is not cached.
    pub const NONE: Self = Self { disk: false, memory: false, deserialized: false, replicas: 1 };
}

impl CreateTable {
    /// A permanent table with none of the optional clauses.
    pub fn new(name: Name, mode: SaveMode) -> Self {
        Self {
            name,
            mode,
            is_replacement: false,
            must_exist: false,
            is_temporary: false,
            schema: None,
            format: None,
            options: Options::new(),
            partition_by: Vec::new(),
            comment: None,
            properties: Options::new(),
            query: None,
        }
    }
}

impl Insert {
    /// An insert that fills all the table's columns by position.
    pub fn new(table: Name, query: Query, overwrite: bool) -> Self {
        Self {
            table,
            partition: Vec::new(),
            columns: Vec::new(),
            by_name: false,
            overwrite,
            if_absent: false,
            replace_where: None,
            options: Options::new(),
            query,
        }
    }
}
