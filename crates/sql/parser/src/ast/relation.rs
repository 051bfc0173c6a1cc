//! Unresolved relations: the sources of rows, and the operators that combine several inputs.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_types::Type;
use serde::{Deserialize, Serialize};

use super::{Call, Expr, Grouping, Name, Options, Order, PlanId, PythonFunction, Step, Window};
use crate::command::Command;

/// A relation that can be shared, so that a view or a CTE is not copied where it is used.
pub type Query = Arc<Rel>;

/// A relation whose tables, columns and functions have not been looked up.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "each is allocated by itself, as a `Query`")]
pub enum Rel {
    /// One row with no columns, which is the input of a `SELECT` without `FROM`.
    OneRow,
    /// A table, view or CTE by name.
    Table(Name),
    /// A versioned table by name, with a reader's options, such as the version to read.
    Versioned(Name, Vec<(String, Expr)>),
    /// Files, as `spark.read` names them.
    Read(Read),
    /// Rows from the client as an Arrow IPC stream, and a schema that overrides the stream's own.
    Local(Option<Bytes>, Option<Type>),
    /// The rows of a `VALUES` list.
    Values(Vec<Vec<Expr>>),
    /// A call of a table function, such as `range(10)`.
    Function(Call),
    /// The relation that the session holds under this id, such as a checkpoint.
    Stored(String),
    /// A command, whose rows are what it reports.
    Command(Box<Command>),
    /// A query marked with the id of its DataFrame, so that columns can refer to it.
    Frame(PlanId, Query),
    /// A query, with every column that it takes from a particular DataFrame, as in `df.name`.
    /// `None` in the place of a name stands for all the columns of that DataFrame.
    Naming(Vec<(PlanId, Option<String>)>, Query),
    /// A query, with the name and the value of each of its parameter markers.
    Parameters(Vec<(String, Expr)>, Query),
    /// A query with common table expressions (CTEs).
    With {
        /// The name and the query of each CTE. Later ones may read earlier ones.
        tables: Vec<(String, Query)>,
        /// Whether `RECURSIVE` lets a CTE read itself.
        is_recursive: bool,
        /// The query that reads them.
        body: Query,
    },
    /// A projection or an aggregate.
    Select(Box<Select>),
    /// A join of two inputs.
    Join(Box<Join>),
    /// A `UNION`, `INTERSECT` or `EXCEPT`.
    Set {
        /// Which of them it is.
        operator: SetOperator,
        /// Whether `ALL` keeps duplicate rows.
        all: bool,
        /// The first input, which names the columns.
        left: Query,
        /// The second input.
        right: Query,
    },
    /// Two inputs with their grouping keys, and a Python function that gets each key's rows of both.
    CoGroup([(Query, Vec<Expr>); 2], Arc<PythonFunction>),
    /// An input, and one operation on it.
    Then(Query, Step),
}

/// What a `DataFrameReader` has been told.
#[derive(Clone, Debug, Default)]
pub struct Read {
    /// The name of the format, or `None` for the session's default.
    pub format: Option<String>,
    /// The files, folders or glob patterns to read.
    pub paths: Vec<String>,
    /// The schema, or `None` to infer it.
    pub schema: Option<Type>,
    /// The format's options.
    pub options: Options,
}

/// The clauses of a `SELECT` that can refer to each other's names.
#[derive(Clone, Debug)]
pub struct Select {
    /// The rows of `FROM`, after `WHERE`.
    pub input: Query,
    /// The select list.
    pub items: Vec<Expr>,
    /// The `GROUP BY` clause.
    pub grouping: Option<Grouping>,
    /// The condition of `HAVING`, which filters groups.
    pub having: Option<Expr>,
    /// The condition of `QUALIFY`, which filters rows after window functions.
    pub qualify: Option<Expr>,
    /// Whether it is `SELECT DISTINCT`.
    pub distinct: bool,
    /// The keys of `ORDER BY`, which may read the input's columns as well as the select list's.
    pub order: Vec<Order>,
    /// The named windows of the `WINDOW` clause.
    pub windows: Vec<(String, Window)>,
}

/// A join of two inputs.
#[derive(Clone, Debug)]
pub struct Join {
    /// The input that was written first.
    pub left: Query,
    /// The input that was written second.
    pub right: Query,
    /// Which rows it gives.
    pub kind: JoinKind,
    /// Which rows match.
    pub on: JoinOn,
    /// Whether the right input may read the columns of the left.
    pub is_lateral: bool,
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JoinKind {
    /// The pairs that match. A cross join is an inner join with no condition.
    Inner,
    /// The pairs that match, and each unmatched left row beside nulls.
    Left,
    /// The pairs that match, and each unmatched right row beside nulls.
    Right,
    /// The pairs that match, and the unmatched rows of both sides beside nulls.
    Full,
    /// The left rows that have a match, once each.
    Semi,
    /// The left rows that have no match.
    Anti,
}

/// How a join says which rows match.
#[derive(Clone, Debug)]
pub enum JoinOn {
    /// `ON condition`. Without one, every pair matches.
    Condition(Option<Expr>),
    /// `USING (columns)`: those columns are equal, and appear once in the result.
    Using(Vec<String>),
    /// `NATURAL`: the same as `USING` every column that both sides have.
    Natural,
}

/// An operator that combines the rows of two inputs with the same columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    /// The rows of either input, with columns matched by position.
    Union,
    /// A union with columns matched by name. The flag lets a side lack a column, which is then null.
    UnionByName(bool),
    /// The rows that are in both inputs.
    Intersect,
    /// The rows of the left input that are not in the right.
    Except,
}

impl Rel {
    /// The query that applies `step` to `input`.
    pub fn then(input: Query, step: Step) -> Query {
        Arc::new(Self::Then(input, step))
    }
}

impl Select {
    /// `SELECT items FROM input`, with no other clause.
    pub fn new(input: Query, items: Vec<Expr>) -> Self {
        Self {
            input,
            items,
            grouping: None,
            having: None,
            qualify: None,
            distinct: false,
            order: Vec::new(),
            windows: Vec::new(),
        }
    }

    /// Wraps it as a query.
    pub fn query(self) -> Query {
        Arc::new(Rel::Select(Box::new(self)))
    }
}

impl Join {
    /// Wraps it as a query.
    pub fn query(self) -> Query {
        Arc::new(Rel::Join(Box::new(self)))
    }
}
