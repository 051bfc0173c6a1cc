//! Queries and expressions whose names have not been looked up.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_types::{Type, Value};
use serde::{Deserialize, Serialize};

use crate::command::Command;

/// The parts of a dotted name.
pub type Name = Vec<String>;
/// Keys are in lower case.
pub type Options = BTreeMap<String, String>;
/// How a Spark Connect client names a DataFrame.
pub type PlanId = i64;

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value, Type),
    /// A date or timestamp, which is read in the session's time zone.
    Typed(Type, String),
    Column(Name, Option<PlanId>),
    /// The input's column at this position.
    Position(usize),
    Star {
        target: Name,
        plan: Option<PlanId>,
        except: Vec<Name>,
    },
    /// The columns whose names match.
    Regex(String),
    Call(Box<Call>),
    /// A generator takes several names. The last part is metadata.
    Alias(Box<Expr>, Vec<String>, Option<String>),
    Cast(Box<Expr>, Type, Option<Mode>),
    Lambda(Vec<String>, Box<Expr>),
    /// A field, an element or a map's value.
    Extract(Box<Expr>, Box<Expr>),
    /// Sets a struct's field, or drops it.
    UpdateField(Box<Expr>, Name, Option<Box<Expr>>),
    Subquery(Subquery, Query),
    /// An argument that is passed by name.
    Named(String, Box<Expr>),
    /// A positional one is named by its number, from 0.
    Parameter(String),
    Ordered(Box<Order>),
}

/// What a bad value leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    Ansi,
    Legacy,
    Try,
}

#[derive(Clone, Debug)]
pub enum Subquery {
    Scalar,
    Exists,
    In(Vec<Expr>),
    Table,
}

/// A function or an operator, with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub name: String,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Expr>,
    pub within_group: Vec<Order>,
    pub over: Option<Window>,
    pub python: Option<Arc<PythonFunction>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PythonFunction {
    pub name: String,
    pub pickle: Bytes,
    /// Of the client that pickled it, such as `3.12`.
    pub python_version: String,
    /// PySpark's number for how it is called.
    pub convention: i32,
    pub returns: Type,
    pub is_deterministic: bool,
}

#[derive(Clone, Debug)]
pub struct Order {
    pub expr: Expr,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Window {
    /// One from the `WINDOW` clause.
    pub name: Option<String>,
    pub partition: Vec<Expr>,
    pub order: Vec<Order>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub by_rows: bool,
    pub start: Bound,
    pub end: Bound,
}

#[derive(Clone, Debug)]
pub enum Bound {
    Unbounded,
    Current,
    /// Negative for one that precedes.
    Offset(Expr),
}

pub type Query = Arc<Rel>;

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "each is allocated by itself, as a `Query`")]
pub enum Rel {
    OneRow,
    Table(Name),
    Read(Read),
    /// An Arrow stream, and a schema that overrides its own.
    Local(Option<Bytes>, Option<Type>),
    Values(Vec<Vec<Expr>>),
    Function(Call),
    /// What the session holds under this id.
    Stored(String),
    /// What a command gives.
    Command(Box<Command>),
    /// A DataFrame, which columns may name.
    Frame(PlanId, Query),
    /// The DataFrames' columns that the query names, with `None` for all of one's columns.
    Naming(Vec<(PlanId, Option<String>)>, Query),
    Parameters(Vec<(String, Expr)>, Query),
    With {
        tables: Vec<(String, Query)>,
        is_recursive: bool,
        body: Query,
    },
    Select(Box<Select>),
    Join(Box<Join>),
    Set {
        operator: SetOperator,
        all: bool,
        left: Query,
        right: Query,
    },
    /// Calls a Python function with each key's rows of both.
    CoGroup([(Query, Vec<Expr>); 2], Arc<PythonFunction>),
    Then(Query, Step),
}

#[derive(Clone, Debug, Default)]
pub struct Read {
    pub format: Option<String>,
    pub paths: Vec<String>,
    pub schema: Option<Type>,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub struct Select {
    pub input: Query,
    pub items: Vec<Expr>,
    pub grouping: Option<Grouping>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub distinct: bool,
    pub order: Vec<Order>,
    pub windows: Vec<(String, Window)>,
}

#[derive(Clone, Debug)]
pub enum Grouping {
    /// By every item without an aggregate.
    All,
    Keys(Vec<Expr>),
    Sets(Vec<Vec<Expr>>),
    /// Sets, after a list of all their keys. That may have more, and its order is `grouping_id`'s.
    KeysAndSets(Vec<Expr>, Vec<Vec<Expr>>),
}

#[derive(Clone, Debug)]
pub struct Join {
    pub left: Query,
    pub right: Query,
    pub kind: JoinKind,
    pub on: JoinOn,
    pub is_lateral: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Clone, Debug)]
pub enum JoinOn {
    Condition(Option<Expr>),
    Using(Vec<String>),
    Natural,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    /// With whether a side may lack a column.
    UnionByName(bool),
    Intersect,
    Except,
}

/// What is done to one input.
#[derive(Clone, Debug)]
pub enum Step {
    Filter(Expr),
    Sort {
        order: Vec<Order>,
        is_global: bool,
    },
    Limit(Expr),
    Offset(Expr),
    Tail(usize),
    Alias(String),
    /// New names for all columns.
    Names(Vec<String>),
    Rename(Vec<(String, String)>),
    /// Each is an alias.
    WithColumns(Vec<Expr>),
    Drop(Vec<Expr>),
    ToSchema(Type),
    /// By these columns, or by all.
    Distinct(Option<Vec<String>>),
    Repartition {
        count: Option<usize>,
        by: Vec<Expr>,
    },
    Coalesce(usize),
    Hint(String, Vec<Expr>),
    Sample(Sample),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
    Transpose(Option<Expr>),
    FillNulls(Vec<String>, Vec<Expr>),
    DropNulls(Vec<String>, Option<usize>),
    Replace(Vec<String>, Vec<(Expr, Expr)>),
    Statistic(Statistic),
    Show {
        rows: usize,
        width: usize,
        layout: Layout,
    },
    /// Reads a column of text in a file format.
    Parse(Read),
    Observe(String, Vec<Expr>),
    /// Calls a Python function with each partition or, given keys, with each key's rows.
    Python {
        keys: Option<Vec<Expr>>,
        function: Arc<PythonFunction>,
        is_barrier: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub low: f64,
    pub high: f64,
    pub with_replacement: bool,
    pub seed: Option<i64>,
    /// Whether each partition is sorted first, so that several samples share no row.
    pub sorts_first: bool,
}

impl std::hash::Hash for Sample {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        let bounds = [self.low, self.high].map(f64::to_bits);
        (bounds, self.with_replacement, self.seed, self.sorts_first).hash(hasher);
    }
}

#[derive(Clone, Debug)]
pub struct Pivot {
    /// Otherwise, every column that is not mentioned.
    pub keys: Option<Vec<Expr>>,
    pub column: Expr,
    /// If there are none, the column's values in order.
    pub values: Vec<Expr>,
    pub aggregates: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Unpivot {
    pub ids: Option<Vec<Expr>>,
    /// The columns that make each row, and its label.
    pub values: Option<Vec<(Vec<Expr>, Option<String>)>>,
    pub label_name: String,
    pub value_names: Vec<String>,
    pub keeps_nulls: bool,
}

#[derive(Clone, Debug)]
pub enum Statistic {
    Summary { columns: Vec<String>, statistics: Vec<String> },
    Crosstab(String, String),
    FrequentItems(Vec<String>, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Table,
    Vertical,
    Html,
}

impl Direction {
    pub const ASCENDING: Self = Self { descending: false, nulls_first: true };
}

impl Expr {
    pub fn call(name: &str, args: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(Box::new(Call::new(name, args)))
    }

    /// The column with exactly this name, dots and all.
    pub fn column(name: &str) -> Self {
        Self::Column(vec![name.to_owned()], None)
    }

    pub fn star() -> Self {
        Self::Star { target: Vec::new(), plan: None, except: Vec::new() }
    }

    pub fn null() -> Self {
        Self::Literal(Value::Null, Type::Null)
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Literal(Value::Text(text.into()), Type::String)
    }

    pub fn int(number: i32) -> Self {
        Self::Literal(number.into(), Type::Int)
    }

    pub fn long(number: i64) -> Self {
        Self::Literal(number.into(), Type::Long)
    }

    pub fn double(number: f64) -> Self {
        Self::Literal(number.into(), Type::Double)
    }

    pub fn boolean(flag: bool) -> Self {
        Self::Literal(flag.into(), Type::Boolean)
    }

    pub fn alias(self, name: impl Into<String>) -> Self {
        Self::Alias(Box::new(self), vec![name.into()], None)
    }

    pub fn cast(self, ty: Type) -> Self {
        Self::Cast(Box::new(self), ty, None)
    }

    pub fn ascending(self) -> Order {
        match self {
            Self::Ordered(order) => *order,
            expr => Order { expr, direction: Direction::ASCENDING },
        }
    }

    pub fn without_alias(&self) -> &Self {
        if let Self::Alias(inner, ..) = self { inner.without_alias() } else { self }
    }

    /// Whether it or a part of it passes `test`. Subqueries are not entered.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || firesteel_types::with_stack(|| match self {
                Self::Call(call) => {
                    let ordered =
                        call.over.iter().flat_map(|it| &it.order).chain(&call.within_group);
                    let partition = call.over.iter().flat_map(|it| &it.partition);
                    let mut parts = call
                        .args
                        .iter()
                        .chain(&call.filter)
                        .chain(partition)
                        .chain(ordered.map(|it| &it.expr));
                    parts.any(|part| part.any(test))
                }
                Self::Alias(inner, ..)
                | Self::Cast(inner, ..)
                | Self::Lambda(_, inner)
                | Self::Named(_, inner) => inner.any(test),
                Self::Extract(whole, key) => whole.any(test) || key.any(test),
                Self::UpdateField(whole, _, value) => {
                    whole.any(test) || value.iter().any(|it| it.any(test))
                }
                Self::Subquery(Subquery::In(values), _) => values.iter().any(|it| it.any(test)),
                Self::Ordered(order) => order.expr.any(test),
                _ => false,
            })
    }
}

impl Call {
    pub fn new(name: &str, args: impl IntoIterator<Item = Expr>) -> Self {
        Self { name: name.to_owned(), args: args.into_iter().collect(), ..Self::default() }
    }
}

impl Rel {
    pub fn then(input: Query, step: Step) -> Query {
        Arc::new(Self::Then(input, step))
    }
}

impl Select {
    pub fn new(input: Query, items: Vec<Expr>) -> Self {
        let (order, windows) = Default::default();
        Self {
            input,
            items,
            grouping: None,
            having: None,
            qualify: None,
            distinct: false,
            order,
            windows,
        }
    }

    pub fn query(self) -> Query {
        Arc::new(Rel::Select(Box::new(self)))
    }
}

impl Grouping {
    pub fn has_sets(&self) -> bool {
        matches!(self, Self::Sets(_) | Self::KeysAndSets(..))
    }

    /// The most grouping sets that a query may have.
    const MOST_SETS: usize = 4096;

    pub fn rollup(groups: &[Vec<Expr>]) -> Vec<Vec<Expr>> {
        (0..=groups.len()).rev().map(|kept| groups[..kept].concat()).collect()
    }

    pub fn cube(groups: &[Vec<Expr>]) -> firesteel_types::Result<Vec<Vec<Expr>>> {
        Self::product(groups.iter().map(|group| vec![group.clone(), Vec::new()]))
    }

    /// Every way to take one set from each factor.
    pub(crate) fn product(
        factors: impl Iterator<Item = Vec<Vec<Expr>>>,
    ) -> firesteel_types::Result<Vec<Vec<Expr>>> {
        let mut sets = vec![Vec::new()];
        for factor in factors {
            if sets.len() * factor.len() > Self::MOST_SETS {
                return Err(firesteel_types::unsupported!(
                    "more than {} grouping sets",
                    Self::MOST_SETS
                ));
            }
            sets = sets
                .iter()
                .flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat()))
                .collect();
        }
        Ok(sets)
    }
}
