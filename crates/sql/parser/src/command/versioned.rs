//! The statements that only a versioned table, such as Delta Lake's, can carry out.

use firesteel_types::Field;

use crate::ast::{Expr, Name, Query};

/// The reader's option that `VERSION AS OF` stands for.
pub const VERSION_AS_OF: &str = "versionasof";
/// The reader's option that `TIMESTAMP AS OF` stands for.
pub const TIMESTAMP_AS_OF: &str = "timestampasof";

/// The name of the Delta table at a path. Only a name with a slash is taken for a path.
pub fn delta_table_at(path: &str) -> Name {
    let path = if path.contains('/') { path.to_owned() } else { format!("./{path}") };
    vec!["delta".to_owned(), path]
}

/// A `MERGE`, an `UPDATE` or a `DELETE`. The last two have no source, and one `Matched` clause.
#[derive(Clone, Debug)]
pub struct EditRows {
    /// The table whose rows change, perhaps with an alias.
    pub target: Query,
    /// The rows to merge in, and the condition by which they match the target's.
    pub source: Option<(Query, Expr)>,
    /// For each row, the first clause that applies decides.
    pub clauses: Vec<EditClause>,
    /// Whether the target gains the source's columns that it lacks.
    pub evolves_schema: bool,
}

/// `WHEN … [AND condition] THEN action`.
#[derive(Clone, Debug)]
pub struct EditClause {
    /// The rows that it is about.
    pub matching: Matching,
    /// What else they must meet.
    pub condition: Option<Expr>,
    /// What happens to them.
    pub action: EditAction,
}

/// How a row of a `MERGE` has fared in the join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// `MATCHED`: a row of each side.
    Both,
    /// `NOT MATCHED`: a row of the source alone.
    SourceOnly,
    /// `NOT MATCHED BY SOURCE`: a row of the target alone.
    TargetOnly,
}

/// What a clause does.
#[derive(Clone, Debug)]
pub enum EditAction {
    /// `DELETE`.
    Delete,
    /// `UPDATE SET`.
    Update(Assignments),
    /// `INSERT`.
    Insert(Assignments),
}

/// The values that an action gives the target's columns.
#[derive(Clone, Debug)]
pub enum Assignments {
    /// `*`: each column takes the source's of the same name.
    All,
    /// Columns or their fields, each with its value.
    Listed(Vec<(Name, Expr)>),
}

impl EditRows {
    /// An `UPDATE` or a `DELETE` of the rows that meet `condition`.
    pub fn of_rows(target: Query, condition: Option<Expr>, action: EditAction) -> Self {
        let clauses = vec![EditClause { matching: Matching::Both, condition, action }];
        Self { target, source: None, clauses, evolves_schema: false }
    }
}

/// A question about a table's versions, or a piece of upkeep.
#[derive(Clone, Debug)]
pub enum Maintenance {
    /// `DESCRIBE HISTORY`, of at most this many of the latest versions.
    History(Option<usize>),
    /// `DESCRIBE DETAIL`. The resolver adds the table's full name, if a catalog has it.
    Detail(Option<String>),
    /// `VACUUM` deletes the files that only old versions need.
    Vacuum {
        /// Versions that are newer than this stay readable. Without it, the table decides.
        retain_hours: Option<f64>,
        /// Whether it only lists those files.
        is_dry_run: bool,
    },
    /// `OPTIMIZE` joins small files.
    Optimize {
        /// Only the partitions that meet all these are rewritten.
        conditions: Vec<Expr>,
        /// The columns of `ZORDER BY`.
        order_by: Vec<Name>,
    },
    /// `RESTORE` brings back the version that a reader's option and its value choose.
    Restore(&'static str, Expr),
}

/// Where a column goes among the others, or a field among those of its struct.
#[derive(Clone, Debug)]
pub enum Placement {
    /// `FIRST`.
    First,
    /// `AFTER name`.
    After(String),
}

/// One column or field of `ADD COLUMNS`.
#[derive(Clone, Debug)]
pub struct NewColumn {
    /// The struct that gains it, or nothing if the table itself does.
    pub within: Name,
    /// Its name, type and comment.
    pub field: Field,
    /// Without this, it goes last.
    pub placement: Option<Placement>,
}

/// A change to a table's columns, constraints or comment.
#[derive(Clone, Debug)]
pub enum Revision {
    /// `ADD COLUMNS`.
    AddColumns(Vec<NewColumn>),
    /// `ALTER COLUMN … FIRST`, or `AFTER` another.
    MoveColumn(Name, Placement),
    /// Hive's `CHANGE COLUMN old new type`, which spells the whole column out again.
    RestateColumn(Name, Field, Option<Placement>),
    /// `COMMENT ON TABLE`.
    SetTableComment(Option<String>),
    /// `ADD CONSTRAINT name CHECK (condition)`, with the condition as it was written.
    AddConstraint(String, String),
    /// `DROP CONSTRAINT`.
    DropConstraint {
        /// Its name.
        name: String,
        /// Whether `IF EXISTS` lets it be missing.
        if_exists: bool,
    },
    /// `RENAME COLUMN`, of a column or a field.
    RenameColumn(Name, String),
    /// `DROP COLUMNS`.
    DropColumns(Vec<Name>),
    /// `ALTER COLUMN … COMMENT`.
    SetComment(Name, String),
    /// `ALTER COLUMN … SET DEFAULT`, with the value as it was written, or `DROP DEFAULT`.
    SetDefault(Name, Option<String>),
    /// `ALTER COLUMN … DROP NOT NULL`.
    AllowNulls(Name),
}
