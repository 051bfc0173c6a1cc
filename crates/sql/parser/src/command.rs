//! Statements that change or describe a session and its catalogue.

use firesteel_types::{Field, Type};

use crate::ast::{Expr, Name, Options, Query};

#[derive(Clone, Debug)]
pub enum Command {
    Explain(ExplainMode, Query),
    /// Without a value it shows the setting, and without a key all of them.
    Set(Option<String>, Option<String>),
    Reset(Option<String>),
    Use(Name),
    CreateDatabase {
        name: Name,
        if_absent: bool,
        comment: Option<String>,
        location: Option<String>,
    },
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    CreateTable(Box<CreateTable>),
    CreateView(Box<CreateView>),
    Drop {
        name: Name,
        is_view: bool,
        if_exists: bool,
    },
    Insert(Box<Insert>),
    Save(Box<Save>),
    Truncate(Name, PartitionSpec),
    Alter(Name, Alteration),
    Cache {
        name: Name,
        query: Option<Query>,
        is_lazy: bool,
        level: Option<StorageLevel>,
    },
    Uncache {
        name: Name,
        if_exists: bool,
    },
    ClearCache,
    Refresh(Name),
    RefreshPath(String),
    Analyse(Analysis),
    /// Every table of a database. An empty name means the current one.
    AnalyseDatabase(Name),
    Repair(Name, Repair),
    Show(Listing, Name, Option<String>),
    Describe {
        name: Name,
        is_extended: bool,
    },
    DescribeQuery(Query),
    DescribeDatabase(Name),
    /// A question from `spark.catalog`.
    Ask(Question, Name, Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainMode {
    Simple,
    Extended,
    Codegen,
    Cost,
    Formatted,
    Analyze,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveMode {
    Error,
    Ignore,
    Append,
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageLevel {
    pub disk: bool,
    pub memory: bool,
    pub deserialized: bool,
    pub replicas: usize,
}

/// A value of `None` comes from the rows.
pub type PartitionSpec = Vec<(String, Option<Expr>)>;

#[derive(Clone, Debug)]
pub struct Analysis {
    pub name: Name,
    pub partition: PartitionSpec,
    pub measured: Measured,
}

/// What `ANALYZE TABLE` asks for.
#[derive(Clone, Debug)]
pub enum Measured {
    Size,
    AllColumns,
    Columns(Vec<String>),
}

/// What `REPAIR TABLE` does where a table's partitions and its folders differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    Add,
    Drop,
    Sync,
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: Name,
    /// What happens if it exists.
    pub mode: SaveMode,
    /// Whether it is `CREATE OR REPLACE`, as opposed to a save in the mode `overwrite`.
    pub is_replacement: bool,
    pub is_temporary: bool,
    pub schema: Option<Type>,
    pub format: Option<String>,
    pub options: Options,
    pub partition_by: Vec<String>,
    pub comment: Option<String>,
    pub properties: Options,
    pub query: Option<Query>,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: Name,
    pub lifetime: Lifetime,
    pub mode: SaveMode,
    pub columns: Vec<String>,
    pub query: Query,
    /// The query as it was written, which is what a lasting view keeps.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Session,
    Application,
    Lasting,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: Name,
    pub partition: PartitionSpec,
    pub columns: Vec<String>,
    pub by_name: bool,
    pub overwrite: bool,
    /// Whether it does nothing if its partition exists.
    pub if_absent: bool,
    pub options: Options,
    pub query: Query,
}

#[derive(Clone, Debug)]
pub struct Save {
    pub path: Option<String>,
    pub mode: SaveMode,
    pub format: Option<String>,
    pub options: Options,
    pub partition_by: Vec<String>,
    pub query: Query,
}

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(Name),
    AddColumns(Vec<Field>),
    SetProperties(Options),
    UnsetProperties(Vec<String>),
    AddPartitions { specs: Vec<PartitionSpec>, if_absent: bool },
    DropPartitions { specs: Vec<PartitionSpec>, if_exists: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Catalogs,
    Databases,
    Tables,
    Views,
    Functions,
    Columns,
    Partitions,
    Properties,
    CreateTable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    CurrentDatabase,
    List(Listing),
    Get(Listing),
    Exists(Listing),
    IsCached,
    DropView(Lifetime),
}

impl StorageLevel {
    pub const DEFAULT: Self = Self { disk: true, memory: true, deserialized: true, replicas: 1 };
}

impl CreateTable {
    pub fn new(name: Name, mode: SaveMode) -> Self {
        let (schema, format, options, partition_by, comment, properties, query) =
            Default::default();
        Self {
            name,
            mode,
            is_replacement: false,
            is_temporary: false,
            schema,
            format,
            options,
            partition_by,
            comment,
            properties,
            query,
        }
    }
}

impl Insert {
    pub fn new(table: Name, query: Query, overwrite: bool) -> Self {
        let (partition, columns, options) = Default::default();
        Self {
            table,
            partition,
            columns,
            by_name: false,
            overwrite,
            if_absent: false,
            options,
            query,
        }
    }
}
