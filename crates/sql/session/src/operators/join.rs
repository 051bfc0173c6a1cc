//! Joins a partition of each side.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, iter};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion_common::{JoinSide, JoinType, NullEquality, Result as FusionResult};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use firesteel_engine::Scope;
use firesteel_functions::sizes::is_variable;
use firesteel_functions::{Attribute, Expr, Frame, Place, physical};
use firesteel_parser::ast::{Direction, JoinKind};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::batches::widths::{MeasuredInput, rows_of_width, slices, widest_row};
use super::batches::{
    BATCH_ROWS, Batches, check_cancelled, coalesced, flattened, lazily, listed, picked,
};
use super::datafusion::{self, column, ours, theirs};

/// The lengths that a join's batches step down through as wider rows come.
const BATCH_LENGTHS: [usize; 4] = [BATCH_ROWS, 512, 32, 1];

type Operator = Arc<dyn ExecutionPlan>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Joining {
    pub(crate) kind: JoinKind,
    pub(crate) mark: Option<Attribute>,
    pub(crate) keys: [Vec<Attribute>; 2],
    pub(crate) matches_nulls: bool,
    /// What else a pair must pass.
    pub(crate) residual: Option<Expr>,
    /// The side that is held in memory, which is DataFusion's left.
    pub(crate) build: usize,
    pub(crate) algorithm: Algorithm,
    pub(crate) output: Vec<Attribute>,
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
        columns: &[Vec<Attribute>],
    ) -> Result<Batches> {
        inputs.rotate_left(self.build);
        let [build, probe] = inputs;
        let join = Join {
            joining: self.clone(),
            scope: scope.clone(),
            build_columns: columns[self.build].clone(),
            probe_columns: columns[1 - self.build].clone(),
            kept: self.output_positions(columns),
        };
        Ok(coalesced(lazily(move || match join.joining.algorithm {
            Algorithm::Merge => join.merge(build, probe),
            Algorithm::Hash | Algorithm::Loop => join.hold_and_probe(build, probe),
        })))
    }

    /// Where its output's columns are among those that DataFusion gives.
    fn output_positions(&self, columns: &[Vec<Attribute>]) -> Vec<usize> {
        let all = match self.kind {
            JoinKind::Semi | JoinKind::Anti => Vec::from_iter(columns[0].iter().chain(&self.mark)),
            _ => columns[self.build].iter().chain(&columns[1 - self.build]).collect(),
        };
        let position = |attr| all.iter().position(|it| *it == attr).expect("the join has it");
        self.output.iter().map(position).collect()
    }
}

/// A join in one task.
struct Join {
    joining: Joining,
    scope: Scope,
    build_columns: Vec<Attribute>,
    probe_columns: Vec<Attribute>,
    kept: Vec<usize>,
}

impl Join {
    /// DataFusion fixes the length of a partition's batches before it has seen a row, and wide rows
    /// need short ones. So the probe side is given to it as several partitions, which share the
    /// build side and run in turn. Each ends at the first row that is too wide for it.
    fn hold_and_probe(self, build: Batches, probe: Batches) -> Result<Batches> {
        let held = build.collect::<Result<Vec<_>>>()?;
        let build_width = held.iter().map(widest_row).max().unwrap_or(0);
        let has_wide_types = self.probe_columns.iter().any(|it| is_variable(&physical(&it.ty)));
        let partitions = if has_wide_types { BATCH_LENGTHS.len() } else { 1 };

        let probe = MeasuredInput::new(probe);
        let batch_rows = Rc::new(Cell::new(BATCH_ROWS));
        let partition = |_| {
            let (limit, length) = (batch_rows.clone(), batch_rows.clone());
            let fitting = probe.take_while(move |it| batch_length(build_width + it) >= limit.get());
            // A nested loop copies a build row to a whole probe batch.
            flattened(
                fitting.map(move |batch| {
                    Ok(Box::new(slices(batch?, length.get()).map(Ok)) as Batches)
                }),
            )
        };
        let left = datafusion::input(listed(held), datafusion::schema(&self.build_columns))?;
        let right = datafusion::inputs(
            (0..partitions).map(partition),
            datafusion::schema(&self.probe_columns),
        )?;
        let plan = self.plan(left, right)?;

        let scope = self.scope.clone();
        let runs = iter::repeat_n(plan, partitions).enumerate().map(move |(partition, plan)| {
            let probe_width = if has_wide_types { probe.next_width().unwrap_or(0) } else { 0 };
            batch_rows.set(batch_length(build_width + probe_width));
            datafusion::run_partition(&scope, plan, partition, false, batch_rows.get())
        });
        let joined = flattened(runs);
        Ok(if self.joining.algorithm == Algorithm::Hash {
            joined
        } else {
            picked(joined, self.kept)
        })
    }

    /// Both sides stream, so their first batches must stand for the width of the others.
    fn merge(self, left: Batches, right: Batches) -> Result<Batches> {
        let (left, right) = (MeasuredInput::new(left), MeasuredInput::new(right));
        let width = left.next_width().unwrap_or(0) + right.next_width().unwrap_or(0);
        let plan = self.plan(
            datafusion::input(left.rest(), datafusion::schema(&self.build_columns))?,
            datafusion::input(right.rest(), datafusion::schema(&self.probe_columns))?,
        )?;
        let joined = datafusion::run_partition(&self.scope, plan, 0, true, rows_of_width(width))?;
        Ok(picked(joined, self.kept))
    }

    fn plan(&self, left: Operator, right: Operator) -> Result<Operator> {
        let Joining { keys, build, .. } = &self.joining;
        let on =
            Vec::from_iter(keys[*build].iter().zip(&keys[1 - build]).map(|(held, probing)| {
                (column(&self.build_columns, held), column(&self.probe_columns, probing))
            }));
        let filter = self.joining.residual.as_ref().map(|condition| self.filter(condition));
        let kind = self.joining.join_type();
        let nulls = if self.joining.matches_nulls {
            NullEquality::NullEqualsNull
        } else {
            NullEquality::NullEqualsNothing
        };
        Ok(match self.joining.algorithm {
            Algorithm::Hash => {
                let (kept, mode) = (Some(self.kept.clone()), PartitionMode::CollectLeft);
                let join =
                    HashJoinExec::try_new(left, right, on, filter, &kind, kept, mode, nulls, false);
                Arc::new(join.map_err(ours)?)
            }
            Algorithm::Loop => Arc::new(
                NestedLoopJoinExec::try_new(left, right, filter, &kind, None).map_err(ours)?,
            ),
            Algorithm::Merge => {
                let order = vec![super::sort::options(Direction::ASCENDING); on.len()];
                let join = SortMergeJoinExec::try_new(left, right, on, filter, kind, order, nulls);
                Arc::new(join.map_err(ours)?)
            }
        })
    }

    fn filter(&self, condition: &Expr) -> JoinFilter {
        let read = condition.attrs();
        let locate = |attr: &Attribute| match self.build_columns.iter().position(|it| it == attr) {
            Some(index) => ColumnIndex { index, side: JoinSide::Left },
            None => ColumnIndex {
                index: self
                    .probe_columns
                    .iter()
                    .position(|it| it == attr)
                    .expect("one side has it"),
                side: JoinSide::Right,
            },
        };
        let (indices, schema) = (read.iter().map(locate).collect(), datafusion::schema(&read));
        JoinFilter::new(Arc::new(Condition(condition.clone(), read)), indices, schema)
    }
}

/// The longest of [`BATCH_LENGTHS`] that suits pairs of rows of this width.
fn batch_length(width: usize) -> usize {
    let most = rows_of_width(width);
    BATCH_LENGTHS.into_iter().find(|length| *length <= most).unwrap_or(1)
}

/// One of our conditions, and the columns that it is given.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Condition(Expr, Vec<Attribute>);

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
        // A join may test pairs for hours without giving a row, so this is where it is cancelled.
        check_cancelled().map_err(theirs)?;
        let place = Place::new(0, check_cancelled);
        let frame = Frame::new(&self.1, batch.columns(), batch.num_rows(), &place);
        let matches = frame.matches(&self.0).map_err(theirs)?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(matches, None))))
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
