//! Unresolved expressions. Operators are calls like any other: `a + b` is a call of `+`.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_types::{Type, Value, with_stack};
use serde::{Deserialize, Serialize};

use super::{Name, PlanId, Query};

/// An expression whose columns and functions have not been looked up.
#[derive(Clone, Debug)]
pub enum Expr {
    /// A constant and its type.
    Literal(Value, Type),
    /// A literal such as `DATE '2025-01-31'`. It stays text, since reading it needs the session's
    /// time zone.
    Typed(Type, String),
    /// A column by name, with the DataFrame that it was taken from if it was written as `df.name`.
    Column(Name, Option<PlanId>),
    /// The input's column at this position, counted from 0.
    Position(usize),
    /// `*` or `target.*`, which stands for several columns.
    Star {
        /// The table or struct whose columns are meant. It is empty for a bare `*`.
        target: Name,
        /// The DataFrame whose columns are meant, for `df["*"]`.
        plan: Option<PlanId>,
        /// The columns that `EXCEPT (…)` leaves out.
        except: Vec<Name>,
    },
    /// The columns whose names match a regular expression, as in `df.colRegex`.
    Regex(String),
    /// A call of a function or an operator.
    Call(Box<Call>),
    /// An expression, its names, and any metadata in JSON. Only a generator has several names.
    Alias(Box<Expr>, Vec<String>, Option<String>),
    /// A cast to a type. Without a mode, it follows the session's ANSI setting.
    Cast(Box<Expr>, Type, Option<Mode>),
    /// The parameters and the body of a lambda, as in `(x, i) -> x + i`.
    Lambda(Vec<String>, Box<Expr>),
    /// `value[key]` or `value.key`: a struct's field, an array's element or a map's value.
    Extract(Box<Expr>, Box<Expr>),
    /// A struct with the named field set to a value, or dropped if there is no value.
    UpdateField(Box<Expr>, Name, Option<Box<Expr>>),
    /// A query inside an expression, and how it is used.
    Subquery(Subquery, Query),
    /// An argument that is passed by name, as in `name => value`.
    Named(String, Box<Expr>),
    /// A parameter marker: `:name`, or a `?`, which is named by its number from 0.
    Parameter(String),
    /// A sort key in the place of an expression, as in `df.a.desc()`.
    Ordered(Box<Order>),
}

/// What a cast or an arithmetic operator does with a value that is malformed or out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    /// It raises an error.
    Ansi,
    /// It gives null or wraps around, as Spark does with ANSI mode off.
    Legacy,
    /// It gives null wherever ANSI mode would raise an error.
    Try,
}

/// How an expression uses a subquery.
#[derive(Clone, Debug)]
pub enum Subquery {
    /// It takes the single value that the subquery gives.
    Scalar,
    /// `EXISTS (…)` tests whether the subquery has any row.
    Exists,
    /// `(values) IN (…)` tests whether these values are one of the subquery's rows.
    In(Vec<Expr>),
    /// `TABLE (…)` passes the subquery's rows to a table function.
    Table,
}

/// A function or an operator, with its arguments and the clauses that may follow them.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The function's name as it was written, or the operator's symbol.
    pub name: String,
    /// The arguments, in order.
    pub args: Vec<Expr>,
    /// Whether `DISTINCT` comes before the arguments.
    pub distinct: bool,
    /// Whether the call has `IGNORE NULLS`.
    pub ignore_nulls: bool,
    /// The condition of an aggregate's `FILTER (WHERE …)`.
    pub filter: Option<Expr>,
    /// The sort keys of an aggregate's `WITHIN GROUP (ORDER BY …)`.
    pub within_group: Vec<Order>,
    /// The window that follows `OVER`.
    pub over: Option<Window>,
    /// The function itself, if a DataFrame's call carries a UDF that has not been registered.
    pub python: Option<Arc<PythonFunction>>,
}

/// A user-defined function, as a PySpark client sends it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PythonFunction {
    /// The name that plans and generated column names show.
    pub name: String,
    /// The pickled function, which only a Python worker can read.
    pub pickle: Bytes,
    /// The Python version of the client that pickled it, such as `3.12`.
    pub python_version: String,
    /// PySpark's `PythonEvalType`, which says whether it takes values, pandas or Arrow.
    pub convention: i32,
    /// The declared type of its result.
    pub returns: Type,
    /// Whether the same arguments always give the same result.
    pub is_deterministic: bool,
}

/// One sort key of an `ORDER BY`.
#[derive(Clone, Debug)]
pub struct Order {
    /// The value to sort by.
    pub expr: Expr,
    /// Which way it is sorted.
    pub direction: Direction,
}

/// Which way a key is sorted, and where its nulls go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Direction {
    /// Whether the largest value comes first.
    pub descending: bool,
    /// Whether nulls come before all other values.
    pub nulls_first: bool,
}

/// A window specification: what follows `OVER`.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// The definition in the `WINDOW` clause that it refers to, if any.
    pub name: Option<String>,
    /// The keys of `PARTITION BY`.
    pub partition: Vec<Expr>,
    /// The keys of `ORDER BY`.
    pub order: Vec<Order>,
    /// The frame, if one was given. The default depends on the function and on `order`.
    pub frame: Option<Frame>,
}

/// A window frame: the rows around the current one that a function sees.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Whether offsets count rows (`ROWS`), as opposed to the sort key's values (`RANGE`).
    pub by_rows: bool,
    /// The first row of the frame.
    pub start: Bound,
    /// The last row of the frame.
    pub end: Bound,
}

/// One end of a window frame.
#[derive(Clone, Debug)]
pub enum Bound {
    /// The partition's first row for a start, and its last for an end.
    Unbounded,
    /// `CURRENT ROW`.
    Current,
    /// A distance from the current row, which is negative for `PRECEDING`.
    Offset(Expr),
}

impl Direction {
    /// SQL's default: ascending, with nulls first.
    pub const ASCENDING: Self = Self { descending: false, nulls_first: true };
}

impl Expr {
    /// A call of the function or operator `name`, with no further clauses.
    pub fn call(name: &str, args: impl IntoIterator<Item = Self>) -> Self {
        Self::Call(Box::new(Call::new(name, args)))
    }

    /// The column with exactly this name, in which a dot is an ordinary character.
    pub fn column(name: &str) -> Self {
        Self::Column(vec![name.to_owned()], None)
    }

    /// A bare `*`.
    pub fn star() -> Self {
        Self::Star { target: Vec::new(), plan: None, except: Vec::new() }
    }

    /// The literal `NULL`, which has no type of its own.
    pub fn null() -> Self {
        Self::Literal(Value::Null, Type::Null)
    }

    /// A literal of the type `STRING`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Literal(Value::Text(text.into()), Type::String)
    }

    /// A literal of the type `INT`.
    pub fn int(number: i32) -> Self {
        Self::Literal(number.into(), Type::Int)
    }

    /// A literal of the type `BIGINT`.
    pub fn long(number: i64) -> Self {
        Self::Literal(number.into(), Type::Long)
    }

    /// A literal of the type `DOUBLE`.
    pub fn double(number: f64) -> Self {
        Self::Literal(number.into(), Type::Double)
    }

    /// The literal `TRUE` or `FALSE`.
    pub fn boolean(flag: bool) -> Self {
        Self::Literal(flag.into(), Type::Boolean)
    }

    /// This expression `AS name`.
    pub fn alias(self, name: impl Into<String>) -> Self {
        Self::Alias(Box::new(self), vec![name.into()], None)
    }

    /// This expression cast to `ty`, in the session's mode.
    pub fn cast(self, ty: Type) -> Self {
        Self::Cast(Box::new(self), ty, None)
    }

    /// This expression as a sort key, which ascends unless it has a direction already.
    pub fn ascending(self) -> Order {
        match self {
            Self::Ordered(order) => *order,
            expr => Order { expr, direction: Direction::ASCENDING },
        }
    }

    /// The expression beneath any aliases.
    pub fn without_alias(&self) -> &Self {
        match self {
            Self::Alias(inner, ..) => inner.without_alias(),
            other => other,
        }
    }

    /// Whether this expression or any inside it passes `test`. Subqueries are not entered.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || with_stack(|| self.children().into_iter().any(|child| child.any(test)))
    }

    /// The expressions directly inside this one.
    fn children(&self) -> Vec<&Self> {
        match self {
            Self::Call(call) => call.expressions().collect(),
            Self::Alias(inner, ..)
            | Self::Cast(inner, ..)
            | Self::Lambda(_, inner)
            | Self::Named(_, inner)
            | Self::UpdateField(inner, _, None) => vec![inner],
            Self::Extract(container, key) => vec![container, key],
            Self::UpdateField(record, _, Some(value)) => vec![record, value],
            Self::Subquery(Subquery::In(values), _) => values.iter().collect(),
            Self::Ordered(order) => vec![&order.expr],
            _ => Vec::new(),
        }
    }
}

impl Call {
    /// A call with no clauses beyond its arguments.
    pub fn new(name: &str, args: impl IntoIterator<Item = Expr>) -> Self {
        Self { name: name.to_owned(), args: args.into_iter().collect(), ..Self::default() }
    }

    /// Its arguments, its filter, and the keys of its window and of `WITHIN GROUP`.
    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let partition_keys = self.over.iter().flat_map(|window| &window.partition);
        let window_order = self.over.iter().flat_map(|window| &window.order);
        let sort_keys = window_order.chain(&self.within_group).map(|order| &order.expr);
        self.args.iter().chain(&self.filter).chain(partition_keys).chain(sort_keys)
    }
}
