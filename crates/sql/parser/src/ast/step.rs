//! Unresolved operations on one input. Most are the DataFrame method of a similar name.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use firesteel_types::Type;
use serde::{Deserialize, Serialize};

use super::{Expr, Order, PythonFunction, Read};

/// An operation on one input.
#[derive(Clone, Debug)]
pub enum Step {
    /// Keeps the rows for which the condition is true.
    Filter(Expr),
    /// Sorts the rows.
    Sort {
        /// The sort keys, from the most significant.
        order: Vec<Order>,
        /// Whether the whole input is sorted, as opposed to each partition by itself.
        is_global: bool,
    },
    /// Keeps this many of the first rows.
    Limit(Expr),
    /// Skips this many of the first rows.
    Offset(Expr),
    /// Keeps this many of the last rows.
    Tail(usize),
    /// Gives the relation a name that can qualify its columns.
    Alias(String),
    /// Renames all the columns by position, as `toDF` does.
    Names(Vec<String>),
    /// Renames some columns. Each pair is an old name and a new one.
    Rename(Vec<(String, String)>),
    /// Adds columns, or replaces those of the same names. Each expression is an [`Expr::Alias`].
    WithColumns(Vec<Expr>),
    /// Drops columns. A string literal stands for every column of that name.
    Drop(Vec<Expr>),
    /// Picks, reorders and casts the columns to fit a schema, as `df.to` does.
    ToSchema(Type),
    /// Keeps one row for each value of these columns, or of all columns if none are given.
    Distinct(Option<Vec<String>>),
    /// Shuffles the rows into new partitions.
    Repartition {
        /// How many partitions there are to be, or `None` to let the engine choose.
        count: Option<usize>,
        /// The keys. Sort keys ask for ranges, others for hashing, and none for an even spread.
        by: Vec<Expr>,
    },
    /// Merges partitions until there are at most this many, without a shuffle.
    Coalesce(usize),
    /// A hint's name and arguments, such as `BROADCAST(t)`.
    Hint(String, Vec<Expr>),
    /// Keeps a random sample of the rows.
    Sample(Sample),
    /// Turns the values of a column into columns.
    Pivot(Box<Pivot>),
    /// Turns columns into rows.
    Unpivot(Box<Unpivot>),
    /// Swaps rows and columns. The given column, or else the first, supplies the new names.
    Transpose(Option<Expr>),
    /// `fillna`: the columns to fill, and either one value for all of them or a value for each.
    FillNulls(Vec<String>, Vec<Expr>),
    /// `dropna`: the columns to test, and how many must not be null for a row to stay.
    DropNulls(Vec<String>, Option<usize>),
    /// `replace`: the columns to change, and pairs of an old value and a new one.
    Replace(Vec<String>, Vec<(Expr, Expr)>),
    /// Computes a table of statistics about the input.
    Statistic(Statistic),
    /// Prints the first rows into a single string, as `df.show` does.
    Show {
        /// How many rows are printed.
        rows: usize,
        /// How many characters a cell is cut to, or 0 for no limit.
        width: usize,
        /// How the cells are arranged.
        layout: Layout,
    },
    /// Parses a column of text as if its values were the lines of a CSV, JSON or XML file.
    Parse(Read),
    /// Passes the rows on, and reports these aggregates of them under a name.
    Observe(String, Vec<Expr>),
    /// Replaces the rows with those that a Python function makes of them.
    Python {
        /// With keys the function gets each group, and without them each partition.
        keys: Option<Vec<Expr>>,
        /// The function, whose return type is the new schema.
        function: Arc<PythonFunction>,
        /// Whether all its tasks must run at the same time.
        is_barrier: bool,
    },
}

/// A random sample. Each row draws a number from 0 to 1, and is kept if that is in `low..high`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The start of the range, which is 0 except for the later parts of a `randomSplit`.
    pub low: f64,
    /// The end of the range.
    pub high: f64,
    /// Whether a row may be taken several times, with `high - low` copies on average.
    pub with_replacement: bool,
    /// The seed, or `None` for a random one.
    pub seed: Option<i64>,
    /// Whether each partition is sorted first, so that the parts of a `randomSplit` share no row.
    pub sorts_first: bool,
}

impl Hash for Sample {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let bounds = [self.low, self.high].map(f64::to_bits);
        (bounds, self.with_replacement, self.seed, self.sorts_first).hash(hasher);
    }
}

/// An aggregate with a column of results for each value of the pivot column.
#[derive(Clone, Debug)]
pub struct Pivot {
    /// The grouping keys. SQL gives none, and groups by every column that the pivot does not read.
    pub keys: Option<Vec<Expr>>,
    /// The pivot column.
    pub column: Expr,
    /// The values that become columns. If none are given, they are all its values in order.
    pub values: Vec<Expr>,
    /// The aggregates to compute for each of those values.
    pub aggregates: Vec<Expr>,
}

/// The reverse of a pivot: each input row gives a labelled row for each of several columns.
#[derive(Clone, Debug)]
pub struct Unpivot {
    /// The columns that every output row repeats, or `None` for all that are not in `values`.
    pub ids: Option<Vec<Expr>>,
    /// For each output row, the columns that supply its values and its label. `None` stands for
    /// one row for each column that is not in `ids`.
    pub values: Option<Vec<(Vec<Expr>, Option<String>)>>,
    /// The name of the column of labels.
    pub label_name: String,
    /// The names of the columns of values.
    pub value_names: Vec<String>,
    /// Whether a row is kept when all its values are null.
    pub keeps_nulls: bool,
}

/// A method of `df.stat` whose result is a table.
#[derive(Clone, Debug)]
pub enum Statistic {
    /// `describe` or `summary`.
    Summary {
        /// The columns to describe. If none are given, all the numbers and strings.
        columns: Vec<String>,
        /// The name of each row of the result, such as `mean` or `25%`.
        statistics: Vec<String>,
    },
    /// `crosstab`: how often each pair of values of two columns occurs.
    Crosstab(String, String),
    /// `freqItems`: the values of these columns that make up at least this share of the rows.
    FrequentItems(Vec<String>, f64),
}

/// How [`Step::Show`] arranges its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A grid of text, with a line for each row.
    Table,
    /// A block of text for each row, with a line for each column.
    Vertical,
    /// An HTML table, for notebooks.
    Html,
}
