//! Joins two sorted sides with DataFusion's merge join, which spills a key that has many rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion_common::{JoinSide, JoinType, NullEquality};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::joins::SortMergeJoinExec;
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, Expr, Frame, Place};
use firesteel_parser::ast::{Direction, JoinKind};
use firesteel_plan::Side;
use firesteel_tables::batches::{Batches, check_cancelled, picked};
use firesteel_types::Result;

use super::{Join, Sides};
use crate::operators::datafusion::{self, unwrap_error, wrap_error};
use crate::operators::memory::OnRefusal;
use crate::operators::positions_of;
use crate::operators::sort::sort_options;
use crate::operators::widths::{MeasuredInput, rows_of_width};

/// Both sides ascend in their keys, with nulls first.
pub(super) fn merge_join(join: &Join, scope: &Scope, sorted: Sides<Batches>) -> Result<Batches> {
    let Join { spec, inputs, .. } = join;
    let sorted =
        Sides { left: MeasuredInput::new(sorted.left), right: MeasuredInput::new(sorted.right) };
    let input =
        |side: Side| datafusion::input(sorted[side].rest(), datafusion::schema(&inputs[side]));
    let key_columns = |side: Side| {
        positions_of(&spec.keys[side], &inputs[side]).into_iter().map(datafusion::column)
    };
    let join_type = match spec.kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Right => JoinType::Right,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi if spec.mark.is_some() => JoinType::LeftMark,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
    };
    let null_equality = if spec.matches_nulls {
        NullEquality::NullEqualsNull
    } else {
        NullEquality::NullEqualsNothing
    };
    let plan = SortMergeJoinExec::try_new(
        input(Side::Left)?,
        input(Side::Right)?,
        key_columns(Side::Left).zip(key_columns(Side::Right)).collect(),
        spec.residual.as_ref().map(|residual| join_filter(residual, inputs)),
        join_type,
        vec![sort_options(Direction::ASCENDING); spec.keys.left.len()],
        null_equality,
    );

    // Both sides stream, so their first batches must stand for the width of the others.
    let width = sorted.left.next_width().unwrap_or(0) + sorted.right.next_width().unwrap_or(0);
    let joined = datafusion::run(
        scope,
        plan.map_err(unwrap_error)?,
        OnRefusal::Spill,
        rows_of_width(width),
    )?;
    let after_left = match spec.kind {
        JoinKind::Semi | JoinKind::Anti => spec.mark.as_slice(),
        _ => &inputs.right,
    };
    let joined_columns = [&inputs.left, after_left].concat();
    Ok(picked(joined, positions_of(&join.output, &joined_columns)))
}

fn join_filter(condition: &Expr, inputs: &Sides<Vec<Attribute>>) -> JoinFilter {
    let columns = condition.attrs();
    let locate = |column: &Attribute| {
        let position_in = |side: Side| inputs[side].iter().position(|known| known == column);
        match position_in(Side::Left) {
            Some(index) => ColumnIndex { index, side: JoinSide::Left },
            None => ColumnIndex {
                index: position_in(Side::Right).expect("one side has it"),
                side: JoinSide::Right,
            },
        }
    };
    let indices = columns.iter().map(locate).collect();
    let schema = datafusion::schema(&columns);
    JoinFilter::new(Arc::new(Residual { condition: condition.clone(), columns }), indices, schema)
}

/// One of our conditions, as an expression of DataFusion's.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Residual {
    condition: Expr,
    /// The columns of the batches that it is given.
    columns: Vec<Attribute>,
}

impl fmt::Display for Residual {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.condition.fmt(out)
    }
}

impl PhysicalExpr for Residual {
    fn data_type(&self, _: &Schema) -> datafusion_common::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> datafusion_common::Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> datafusion_common::Result<ColumnarValue> {
        // A join may test pairs for hours without giving a row, so this is where it is cancelled.
        check_cancelled().map_err(wrap_error)?;
        let place = Place::new(0, check_cancelled);
        let frame = Frame::new(&self.columns, batch.columns(), batch.num_rows(), &place);
        let passes = frame.matches(&self.condition).map_err(wrap_error)?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(passes, None))))
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> datafusion_common::Result<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
