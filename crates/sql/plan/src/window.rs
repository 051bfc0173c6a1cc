//! Window functions and their frames.

use firesteel_functions::{Attribute, Primitive, Ranking};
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
