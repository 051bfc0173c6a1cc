//! Estimates the size of a join.

use firesteel_functions::Expr;
use firesteel_parser::ast::JoinKind;

use super::selectivity::UNKNOWN_SELECTIVITY;
use super::{Estimator, Size};

impl Estimator {
    pub(crate) fn joined<'a>(
        &self,
        kind: JoinKind,
        left: Size,
        right: Size,
        conditions: impl IntoIterator<Item = &'a Expr>,
    ) -> Size {
        let matches = left.rows * right.rows * self.join_selectivity(left, right, conditions);
        let both = Size { table_rows: left.table_rows.max(right.table_rows), ..left };
        match kind {
            JoinKind::Inner => both.with_rows(matches),
            JoinKind::Left => both.with_rows(matches.max(left.rows)),
            JoinKind::Right => both.with_rows(matches.max(right.rows)),
            JoinKind::Full => both.with_rows(matches.max(left.rows + right.rows)),
            JoinKind::Semi => left.with_rows(matches.min(left.rows)),
            JoinKind::Anti => left,
        }
    }

    /// The share of all pairs of rows that meet the conditions.
    fn join_selectivity<'a>(
        &self,
        left: Size,
        right: Size,
        conditions: impl IntoIterator<Item = &'a Expr>,
    ) -> f64 {
        let smaller_table_rows = left.table_rows.min(right.table_rows);
        let mut of_other_conditions = 1.0;
        let mut independent_keys = 1.0;
        let mut largest_key = 1.0_f64;
        for condition in conditions {
            if condition.may_fail() && condition.attrs().len() == 1 {
                // Its advisory copy has been counted in one of the inputs.
                continue;
            }
            if !condition.is_equality() {
                of_other_conditions *= UNKNOWN_SELECTIVITY;
                continue;
            }
            let distinct = self.values_of_key(&condition.args).unwrap_or(smaller_table_rows);
            independent_keys *= distinct;
            largest_key = largest_key.max(distinct);
        }
        // Several keys are seldom independent: together they are at most the smaller table's key.
        of_other_conditions / f64::min(independent_keys, largest_key.max(smaller_table_rows))
    }

    /// Among how many values the operands of an equality are spread.
    ///
    /// Each value of the side that has fewer is taken to be among those of the other. But a filter on
    /// a wide table is taken to aim at the range that both share: a calendar may span centuries, and
    /// a query asks for the years that have sales.
    fn values_of_key(&self, operands: &[Expr]) -> Option<f64> {
        let sides = || operands.iter().filter_map(|operand| self.values(operand));
        let most = sides().filter_map(|side| side.distinct).reduce(f64::max)?;
        let most_after_filters = sides()
            .filter_map(|side| Some(side.distinct?.min(side.source.filtered_rows)))
            .fold(1.0, f64::max);
        let widths = sides().filter_map(|side| side.range).map(|(low, high)| high - low + 1.0);
        Some(widths.fold(most, f64::min).max(most_after_filters))
    }
}
