//! Joins a partition of each side.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use datafusion_common::{JoinSide, JoinType, NullEquality, Result as FusionResult};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use firesteel_engine::Scope;
use firesteel_scalar::{Attr, Expr, Frame, Place};
use firesteel_syntax::Result;
use firesteel_syntax::ast::{Direction, JoinKind};
use serde::{Deserialize, Serialize};

use super::batches::{Batches, coalesced, picked};
use super::datafusion::{self, column, ours, theirs};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Joining {
    pub(crate) kind: JoinKind,
    pub(crate) mark: Option<Attr>,
    pub(crate) keys: [Vec<Attr>; 2],
    pub(crate) matches_nulls: bool,
    /// What else a pair must pass.
    pub(crate) residual: Option<Expr>,
    /// The side that is held in memory, which is DataFusion's left.
    pub(crate) build: usize,
    pub(crate) algorithm: Algorithm,
    pub(crate) output: Vec<Attr>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Algorithm {
    Hash,
    /// Of sorted sides.
    Merge,
    Loop,
}

impl Joining {
    fn join_type(&self) -> JoinType {
        let [when_left, when_right] = match self.kind {
            JoinKind::Inner => [JoinType::Inner; 2],
            JoinKind::Full => [JoinType::Full; 2],
            JoinKind::Semi if self.mark.is_some() => [JoinType::LeftMark, JoinType::RightMark],
            JoinKind::Semi => [JoinType::LeftSemi, JoinType::RightSemi],
            JoinKind::Anti => [JoinType::LeftAnti, JoinType::RightAnti],
            JoinKind::Left | JoinKind::Right => [JoinType::Left, JoinType::Right],
        };
        if self.build == 0 { when_left } else { when_right }
    }

    pub(super) fn run(
        &self,
        scope: &Scope,
        mut inputs: [Batches; 2],
        columns: &[Vec<Attr>],
    ) -> Result<Batches> {
        let (held, streamed) = (&columns[self.build], &columns[1 - self.build]);
        inputs.rotate_left(self.build);
        let [left, right] = inputs;
        let (left, right) = (
            datafusion::input(left, datafusion::schema(held))?,
            datafusion::input(right, datafusion::schema(streamed))?,
        );
        let on = Vec::from_iter(
            self.keys[self.build]
                .iter()
                .zip(&self.keys[1 - self.build])
                .map(|(a, b)| (column(held, a), column(streamed, b))),
        );
        let filter = self.residual.as_ref().map(|condition| {
            let (read, place) = (condition.attrs(), |side: &[Attr], attr: &Attr| {
                side.iter().position(|it| it == attr)
            });
            let index = |attr| match place(held, attr) {
                Some(index) => ColumnIndex { index, side: JoinSide::Left },
                None => ColumnIndex {
                    index: place(streamed, attr).expect("one side has it"),
                    side: JoinSide::Right,
                },
            };
            let (indices, schema) = (read.iter().map(index).collect(), datafusion::schema(&read));
            JoinFilter::new(Arc::new(Condition(condition.clone(), read)), indices, schema)
        });
        let all = match self.kind {
            JoinKind::Semi | JoinKind::Anti => Vec::from_iter(columns[0].iter().chain(&self.mark)),
            _ => held.iter().chain(streamed).collect(),
        };
        let kept = Vec::from_iter(
            self.output
                .iter()
                .map(|attr| all.iter().position(|it| *it == attr).expect("the join has it")),
        );
        let (kind, nulls) = (
            self.join_type(),
            if self.matches_nulls {
                NullEquality::NullEqualsNull
            } else {
                NullEquality::NullEqualsNothing
            },
        );
        Ok(coalesced(match self.algorithm {
            Algorithm::Hash => {
                let join = HashJoinExec::try_new(
                    left,
                    right,
                    on,
                    filter,
                    &kind,
                    Some(kept),
                    PartitionMode::CollectLeft,
                    nulls,
                    false,
                );
                datafusion::run(scope, join.map_err(ours)?, false)?
            }
            Algorithm::Loop => picked(
                datafusion::run(
                    scope,
                    NestedLoopJoinExec::try_new(left, right, filter, &kind, None).map_err(ours)?,
                    false,
                )?,
                kept,
            ),
            Algorithm::Merge => {
                let order = vec![super::sort::options(Direction::ASCENDING); on.len()];
                picked(
                    datafusion::run(
                        scope,
                        SortMergeJoinExec::try_new(left, right, on, filter, kind, order, nulls)
                            .map_err(ours)?,
                        true,
                    )?,
                    kept,
                )
            }
        }))
    }
}

/// One of our conditions, and the columns that it is given.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Condition(Expr, Vec<Attr>);

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl PhysicalExpr for Condition {
    fn data_type(&self, _: &Schema) -> FusionResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> FusionResult<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> FusionResult<ColumnarValue> {
        Frame::new(&self.1, batch.columns(), batch.num_rows(), &Place::default())
            .column(&self.0)
            .map(ColumnarValue::Array)
            .map_err(theirs)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> FusionResult<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
