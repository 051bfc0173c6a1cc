//! Window functions and their frames.

use std::sync::LazyLock;

use firesteel_functions::{Attribute, ColumnId, Expr, ExprKind, Primitive, Ranking};
use serde::{Deserialize, Serialize};

use crate::SortKey;

/// Functions that are computed over the same partitions of rows, in the same order.
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The columns of `PARTITION BY`.
    pub partition: Vec<Attribute>,
    /// The keys of `ORDER BY`.
    pub order: Vec<SortKey>,
    /// The functions.
    pub calls: Vec<WindowCall>,
    /// If there is one, the rows beyond it will be dropped, and need not be given.
    pub rank_limit: Option<RankLimit>,
}

/// Only the first rows of each of a window's partitions are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct RankLimit {
    /// The greatest rank that is wanted. It is at least 1.
    pub rank: usize,
    /// Whether rows that tie count as one, as they do for `dense_rank`.
    pub is_dense: bool,
}

/// One function of a [`Window`].
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct WindowCall {
    /// The column of results.
    pub output: Attribute,
    /// What is computed.
    pub function: WindowFunction,
    /// The columns that it is computed from.
    pub args: Vec<Attribute>,
    /// Where each row's frame starts, and where it ends.
    pub frame: [Bound; 2],
    /// If there is one, the results are what it makes of the aggregate's.
    pub last_step: Option<LastStep>,
}

/// Turns an aggregate's [large result](Primitive::has_large_result) into a function's, as a median
/// comes from a list of values. It runs once for each frame, however many rows share that.
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct LastStep {
    /// The aggregate's result.
    pub input: Attribute,
    /// It reads no other column.
    pub value: Expr,
}

impl LastStep {
    /// Splits `function` into an aggregate with a large result and the rest, if the rest has only
    /// constants besides.
    pub fn split(function: &Expr) -> Option<(Expr, Self)> {
        // No plan has this column. One id for it everywhere keeps equal calls equal.
        static INPUT_ID: LazyLock<ColumnId> = LazyLock::new(Attribute::new_id);
        let mut found = Vec::new();
        let mut value = function.clone();
        value.replace(&mut |part| {
            let ExprKind::Aggregate { primitive, .. } = part.kind else { return None };
            let input = Attribute { id: *INPUT_ID, name: "state".into(), ty: part.ty.clone() };
            found.push((part.clone(), input.clone()));
            primitive.has_large_result().then(|| input.expr())
        });
        let [(aggregate, input)] = <[_; 1]>::try_from(found).ok()?;
        let is_other_leaf = |part: &Expr| {
            part.args.is_empty() && part.value().is_none() && part.attr() != Some(&input)
        };
        let is_last_step = !value.args.is_empty()
            && value.reads(|column| *column == input)
            && !value.has(&mut |part| is_other_leaf(part));
        is_last_step.then_some((aggregate, Self { input, value }))
    }
}

/// What a [`WindowCall`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum WindowFunction {
    /// A function of the row's place, such as `rank` or `lag`.
    Ranking(Ranking),
    /// An aggregate of the rows in the frame.
    Aggregate(Primitive),
}

/// One end of a frame.
#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub enum Bound {
    /// That end of the partition.
    Unbounded,
    /// This many rows after the current one, or before it if the number is negative.
    Rows(i64),
    /// That end of the rows that sort the same as the current one.
    Peers,
    /// Where the current row's value of the second column would sort among the first column's.
    Value(Attribute, Attribute),
}
