//! The unresolved tree: queries and expressions whose names have not been looked up.
//!
//! A [`Query`] is a tree of relations ([`Rel`]) that hold expressions ([`Expr`]). SQL's `SELECT`
//! keeps its clauses together in a [`Select`], because they see each other's names. Every other
//! operation on one input, which covers most DataFrame methods, is a [`Step`].

mod expression;
mod grouping;
mod relation;
mod step;

use std::collections::BTreeMap;

pub use self::expression::{
    Bound, Call, Direction, Expr, Frame, Mode, Order, PythonFunction, Subquery, Window,
};
pub use self::grouping::Grouping;
pub use self::relation::{Join, JoinKind, JoinOn, Query, Read, Rel, Select, SetOperator};
pub use self::step::{Layout, Pivot, Sample, Statistic, Step, Unpivot};

/// The parts of a dotted name, such as `["sales", "orders"]` for `sales.orders`.
pub type Name = Vec<String>;
/// The options of a reader, a writer or a table. Their keys are in lower case.
pub type Options = BTreeMap<String, String>;
/// The number by which a Spark Connect client refers to one of its DataFrames.
pub type PlanId = i64;
