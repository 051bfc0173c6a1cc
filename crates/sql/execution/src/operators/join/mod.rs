//! Joins a partition of each side.
//!
//! A hash join holds its *build side* in a [`JoinTable`], and streams its *probe side* past it. A
//! nested loop join is the same with no keys, so that every pair of rows is a candidate unless the
//! condition has inequalities to search by. A table that does not fit is joined [in parts](external).

mod external;
mod index;
mod packing;
mod probe;
mod ranges;
mod table;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::Side;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{Batches, check_cancelled, coalesced, lazily};
use firesteel_types::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::external::ExternalJoin;
use self::probe::Probe;
use self::table::{JoinTable, Load};
use super::{OperatorContext, Output, PhysicalOperator};

/// How often a task that waits for a broadcast table looks whether it has been killed.
const CANCELLATION_POLL: Duration = Duration::from_millis(50);

/// One value for each side of a join.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Sides<T> {
    pub(crate) left: T,
    pub(crate) right: T,
}

impl<T> Sides<T> {
    pub(crate) fn from_fn(mut value: impl FnMut(Side) -> T) -> Self {
        Self { left: value(Side::Left), right: value(Side::Right) }
    }

    /// The value of `side`, and that of the opposite side.
    pub(crate) fn into_pair(self, side: Side) -> (T, T) {
        match side {
            Side::Left => (self.left, self.right),
            Side::Right => (self.right, self.left),
        }
    }

    pub(crate) fn try_map<U, E>(
        self,
        mut change: impl FnMut(Side, T) -> Result<U, E>,
    ) -> Result<Sides<U>, E> {
        Ok(Sides { left: change(Side::Left, self.left)?, right: change(Side::Right, self.right)? })
    }

    /// Gives `side` its value, and the opposite side the other.
    pub(crate) fn with(side: Side, own: T, opposite: T) -> Self {
        match side {
            Side::Left => Self { left: own, right: opposite },
            Side::Right => Self { left: opposite, right: own },
        }
    }
}

impl<T> std::ops::Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Left => &self.left,
            Side::Right => &self.right,
        }
    }
}

impl<T> std::ops::IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Left => &mut self.left,
            Side::Right => &mut self.right,
        }
    }
}

/// Which rows a join gives, however it finds them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JoinSpec {
    /// It is never a right join, which the resolver turns around.
    pub(crate) kind: JoinKind,
    /// With this column, a semi join keeps every left row and says whether it had a match.
    pub(crate) mark: Option<Attribute>,
    /// The columns that must be equal, in pairs.
    pub(crate) keys: Sides<Vec<Attribute>>,
    /// Whether a null key equals another null.
    pub(crate) matches_nulls: bool,
    /// What else a pair of rows must meet.
    pub(crate) residual: Option<Expr>,
}

impl JoinSpec {
    pub(crate) fn has_keys(&self) -> bool {
        !self.keys.left.is_empty()
    }

    /// Whether each task may be given all of `side`, and only a part of the other side. It may not
    /// if the join gives rows of `side` that depend on all of the other side, such as unmatched ones.
    pub(crate) fn can_replicate(&self, side: Side) -> bool {
        self.kind == JoinKind::Inner || (side == Side::Right && self.kind != JoinKind::Full)
    }

    /// Whether the rows of `side` that match nothing make no difference to the result.
    pub(crate) fn ignores_unmatched(&self, side: Side) -> bool {
        self.can_replicate(side) || (self.kind == JoinKind::Semi && self.mark.is_none())
    }
}

/// How a join finds its pairs.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum JoinAlgorithm {
    /// Each task builds a table from its own partition of this side.
    Partitioned(Side),
    /// This side is one partition. Each executor builds one table from it, which its tasks share.
    Broadcast(Side),
}

/// What came of reading a build side.
enum Build {
    Table(Arc<JoinTable>),
    /// The memory budget refused it. These are all its rows, read or not.
    TooLarge(Batches),
}

/// Its inputs are the left side and the right side, in that order.
#[derive(Serialize, Deserialize)]
pub(crate) struct Join {
    spec: JoinSpec,
    algorithm: JoinAlgorithm,
    inputs: Sides<Vec<Attribute>>,
    output: Vec<Attribute>,
    /// A broadcast's table, which lives as long as this stage does in this executor.
    #[serde(skip)]
    shared_table: Mutex<Option<Arc<JoinTable>>>,
}

impl Join {
    pub(crate) fn new(
        spec: JoinSpec,
        algorithm: JoinAlgorithm,
        inputs: Sides<Vec<Attribute>>,
        output: Vec<Attribute>,
    ) -> Self {
        Self { spec, algorithm, inputs, output, shared_table: Mutex::default() }
    }

    fn join(self: Arc<Self>, context: &OperatorContext) -> Result<Batches> {
        let (build_side, build) = match self.algorithm {
            JoinAlgorithm::Partitioned(side) => (side, self.build(context, side)?),
            JoinAlgorithm::Broadcast(side) => (side, self.build_once(context, side)?),
        };
        let probe_side = build_side.opposite();
        let probe_rows = context.input_in_any_layout(probe_side.index())?;
        match build {
            Build::Table(table) => Ok(Box::new(Probe::new(self, table, build_side, probe_rows))),
            Build::TooLarge(build_rows) => {
                let task = context.scope.task().clone();
                ExternalJoin { join: self, task, build_side }.run(build_rows, probe_rows)
            }
        }
    }

    fn build(&self, context: &OperatorContext, side: Side) -> Result<Build> {
        let mut rows = context.input(side.index())?;
        let load = Load::read(self, &mut rows, context.scope.task())?;
        if load.is_complete {
            load.into_table(self, side).map(Build::Table)
        } else {
            Ok(Build::TooLarge(load.put_back(rows)))
        }
    }

    /// The first task builds the table while the others wait. If it fails, the next one tries.
    fn build_once(&self, context: &OperatorContext, side: Side) -> Result<Build> {
        let mut shared = loop {
            match self.shared_table.try_lock_for(CANCELLATION_POLL) {
                Some(shared) => break shared,
                None => check_cancelled()?,
            }
        };
        if let Some(table) = &*shared {
            return Ok(Build::Table(table.clone()));
        }
        let build = self.build(context, side)?;
        if let Build::Table(table) = &build {
            *shared = Some(table.clone());
        }
        Ok(build)
    }
}

impl PhysicalOperator for Join {
    fn name(&self) -> &'static str {
        "Join"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let context = context.clone();
        Ok(Output::Batches(coalesced(lazily(move || self.join(&context)))))
    }
}

impl Display for Join {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.algorithm {
            _ if !self.spec.has_keys() => "NestedLoopJoin",
            JoinAlgorithm::Partitioned(_) => "ShuffledHashJoin",
            JoinAlgorithm::Broadcast(_) => "BroadcastHashJoin",
        };
        let keys = Sides::from_fn(|side| abbreviated_list(&self.spec.keys[side]));
        write!(out, "{name} {}, {}, {:?}", keys.left, keys.right, self.spec.kind)?;
        let (JoinAlgorithm::Partitioned(side) | JoinAlgorithm::Broadcast(side)) = self.algorithm;
        write!(out, ", Build{side:?}")?;
        match &self.spec.residual {
            Some(residual) => write!(out, ", {residual}"),
            None => Ok(()),
        }
    }
}
