//! The operators of a logical plan.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, Primitive};
use firesteel_parser::ast::{Direction, JoinKind, Sample};
use firesteel_tables::{Portable, RecordParser};
use serde::{Deserialize, Serialize};

use crate::{
    Observation, PythonCall, Scan, SharedColumn, SharedPlan, Stored, StoredColumn, Window, Write,
};

/// One step of a query. Unless it says otherwise, it passes on all the columns of its inputs.
#[derive(Clone, PartialEq, Hash)]
pub enum Operator {
    /// A sequence of whole numbers.
    Range {
        /// The column of numbers.
        id: Attribute,
        /// The first number.
        start: i64,
        /// The bound, which is not included.
        end: i64,
        /// The distance between two numbers. It is never 0.
        step: i64,
        /// How many partitions the numbers are divided into.
        partitions: usize,
    },
    /// Reads a table.
    Scan(Scan),
    /// Reads rows that are in the driver, in the lineage graph or in a cache.
    Stored {
        /// The rows.
        data: Arc<Stored>,
        /// The columns to read.
        columns: Vec<StoredColumn>,
    },
    /// Reads the result of a plan that other leaves may read too.
    Shared {
        /// That plan.
        plan: Arc<SharedPlan>,
        /// The columns to read.
        columns: Vec<SharedColumn>,
    },
    /// Computes new columns, each of which may read those before it.
    ///
    /// Above an aggregate, one may take the id of a column that the aggregate did not pass on.
    Project(Vec<(Attribute, Expr)>),
    /// Keeps the rows that meet all the conditions. One that may fail can count on those before it.
    Filter(Vec<Expr>),
    /// Gives a row for each group, with only the keys and the calls' results.
    Aggregate {
        /// What rows are grouped by. With no keys there is one group, even of no rows.
        keys: Vec<Attribute>,
        /// What is computed for each group.
        calls: Vec<AggregateCall>,
    },
    /// Repeats each row, as grouping sets and `UNPIVOT` need.
    Expand {
        /// The new columns.
        output: Vec<Attribute>,
        /// Their values in each copy of a row.
        rows: Vec<Vec<Expr>>,
    },
    /// Computes functions over neighbouring rows.
    Window(Window),
    /// Repeats each row for each struct in an array.
    Unnest {
        /// The array of structs.
        list: Attribute,
        /// The new columns, one for each field of those structs.
        fields: Vec<Attribute>,
        /// Whether an empty or null array gives a row of nulls, instead of no row.
        keeps_empty: bool,
    },
    /// Joins two inputs. A semi or anti join passes on only the left one's columns.
    Join {
        /// It is never a right join, which is a left join with its inputs swapped.
        kind: JoinKind,
        /// What a pair of rows must meet. One that may fail can count on those before it.
        conditions: Vec<Expr>,
        /// With this, a semi join keeps every left row, and says here whether it had a match.
        mark: Option<Attribute>,
    },
    /// Gives the rows of all its inputs, with only its own columns.
    Union {
        /// Its columns.
        output: Vec<Attribute>,
        /// For each input, the columns that become those.
        sources: Vec<Vec<Attribute>>,
    },
    /// A recursive CTE. It gives the rows of its first input, the anchor. It then runs its second,
    /// the step, on the rows that came last, until there are none.
    Recursive {
        /// Its only columns.
        output: Vec<Attribute>,
        /// The columns of the anchor that become those.
        anchor_columns: Vec<Attribute>,
        /// The columns of the step that become those.
        step_columns: Vec<Attribute>,
        /// Whether a row that has come before is dropped.
        is_distinct: bool,
    },
    /// Within the step of a recursion, the rows that came last.
    WorkingTable {
        /// The first output column of that recursion, which says which one it is.
        recursion: Attribute,
        /// The rows' columns.
        columns: Vec<Attribute>,
    },
    /// Orders rows.
    Sort {
        /// The most significant key comes first.
        keys: Vec<SortKey>,
        /// Whether the order holds across partitions, and not only within each.
        is_global: bool,
    },
    /// `LIMIT` and `OFFSET`.
    Limit {
        /// How many rows are dropped first.
        skip: usize,
        /// The most rows to give after those.
        count: Option<usize>,
    },
    /// Shuffles rows into new partitions.
    Repartition {
        /// How many. Without a count, measured sizes decide.
        count: Option<usize>,
        /// Where each row goes.
        distribution: Distribution,
    },
    /// Merges neighbouring partitions, without a shuffle, until there are at most this many.
    Coalesce(usize),
    /// Keeps a random part of the rows.
    Sample(Sample),
    /// Passes its rows on, and measures them.
    Observe(Observation),
    /// Asks that a join above it broadcast this side.
    BroadcastHint,
    /// Calls a Python function.
    Python {
        /// The function, and how it takes its arguments.
        call: PythonCall,
        /// The columns that are sent to it.
        arguments: Vec<Attribute>,
        /// The columns that come back.
        output: Vec<Attribute>,
        /// Whether the input's columns are passed on beside those.
        keeps_input: bool,
    },
    /// Reads the records of a text format that are in a column, and gives only their fields.
    Parse {
        /// The format's name.
        format: &'static str,
        /// What reads the records.
        parser: Portable<dyn RecordParser>,
        /// The column of text.
        text: Attribute,
        /// The records' fields.
        output: Vec<Attribute>,
    },
    /// Writes its input to a table, and gives no rows. It is always the root.
    Write(Write),
}

/// How a shuffle chooses each row's partition.
#[derive(Clone, PartialEq, Hash)]
pub enum Distribution {
    /// Rows are dealt to the partitions in turn.
    RoundRobin,
    /// This column has the number of the partition.
    Numbered(Attribute),
    /// Rows that agree in these columns go together.
    Hash(Vec<Attribute>),
    /// Each partition gets a range of these keys, in order.
    Range(Vec<SortKey>),
}

/// A column to order rows by.
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct SortKey {
    /// The column.
    pub attr: Attribute,
    /// Which way it is ordered, and where its nulls go.
    pub direction: Direction,
}

/// One of the values that an aggregate computes for each group.
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct AggregateCall {
    /// The column of results.
    pub output: Attribute,
    /// What is computed.
    pub primitive: Primitive,
    /// The columns that it is computed from.
    pub args: Vec<Attribute>,
    /// If there is one, only the rows in which this column is true count.
    pub filter: Option<Attribute>,
}

impl SortKey {
    /// Orders by `attr` from the least value up, with nulls first.
    pub fn ascending(attr: Attribute) -> Self {
        Self { attr, direction: Direction::ASCENDING }
    }
}

impl Operator {
    /// A join without a mark.
    pub fn join(kind: JoinKind, conditions: Vec<Expr>) -> Self {
        Self::Join { kind, conditions, mark: None }
    }

    /// Keeps the first `count` rows.
    pub fn limit(count: usize) -> Self {
        Self::Limit { skip: 0, count: Some(count) }
    }

    /// Whether running it again might give other rows, or moving a filter past it would.
    pub fn is_volatile(&self) -> bool {
        match self {
            Self::Project(columns) => columns.iter().any(|(_, expr)| expr.is_volatile()),
            Self::Filter(conditions) => conditions.iter().any(Expr::is_volatile),
            _ => self.is_nondeterministic(),
        }
    }

    /// Whether it may give other values for the very same input. `rand()` does not, since it has a
    /// seed.
    pub fn is_nondeterministic(&self) -> bool {
        matches!(self, Self::Python { call, .. } if !call.function.is_deterministic)
    }

    /// Whether the columns of its inputs are still there above it.
    pub fn passes_columns_on(&self) -> bool {
        !matches!(
            self,
            Self::Aggregate { .. }
                | Self::Union { .. }
                | Self::Recursive { .. }
                | Self::Parse { .. }
                | Self::Write(_)
                | Self::Python { keeps_input: false, .. }
        )
    }

    /// Its expressions.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Scan(Scan { filters: conditions, .. })
            | Self::Filter(conditions)
            | Self::Join { conditions, .. } => conditions.iter().collect(),
            Self::Project(columns) => columns.iter().map(|(_, expr)| expr).collect(),
            Self::Expand { rows, .. } => rows.iter().flatten().collect(),
            _ => Vec::new(),
        }
    }

    /// Its expressions, to be changed.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Scan(Scan { filters: conditions, .. })
            | Self::Filter(conditions)
            | Self::Join { conditions, .. } => conditions.iter_mut().collect(),
            Self::Project(columns) => columns.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Expand { rows, .. } => rows.iter_mut().flatten().collect(),
            _ => Vec::new(),
        }
    }
}

impl AggregateCall {
    /// Gives a call that does this one's work for smaller groups. This one becomes a call of
    /// `combiner` on the results of that.
    pub fn split_off_first_step(&mut self, combiner: Primitive) -> Self {
        let first = Self { output: self.output.twin(), ..self.clone() };
        let args = vec![first.output.clone()];
        *self = Self { output: self.output.clone(), primitive: combiner, args, filter: None };
        first
    }
}
