//! Estimates the share of rows that pass a condition.

use firesteel_functions::{Attribute, Comparison, Expr, ExprKind, Meaning};

use super::{Estimator, Size, number};

/// The share that passes a condition of which nothing is known.
pub(super) const UNKNOWN_SELECTIVITY: f64 = 0.25;
/// The share that matches a pattern.
const TEXT_MATCH_SELECTIVITY: f64 = 0.05;
/// A column without statistics that is compared with a constant is taken for a category.
const VALUES_IN_A_CATEGORY: f64 = 20.0;

/// A condition such as `column < 5`.
struct Bound<'a> {
    column: &'a Attribute,
    value: f64,
    is_upper: bool,
}

impl<'a> Bound<'a> {
    fn of(condition: &'a Expr) -> Option<Self> {
        let (column, comparison, constant) = match (&condition.args[..], condition.comparison()?) {
            ([constant, column], comparison) if constant.value().is_some() => {
                (column, comparison.swapped(), constant)
            }
            ([column, constant], comparison) => (column, comparison, constant),
            _ => return None,
        };
        let is_upper = match comparison {
            Comparison::Less | Comparison::LessOrEqual => true,
            Comparison::Greater | Comparison::GreaterOrEqual => false,
            Comparison::Equal | Comparison::NullSafeEqual => return None,
        };
        Some(Self { column: column.attr()?, value: number(constant.value()?)?, is_upper })
    }
}

/// The column that `condition` allows only some constants for, and how many those are.
fn listed_values(condition: &Expr) -> Option<(&Attribute, usize)> {
    match (&condition.kind, &condition.args[..]) {
        (ExprKind::In(keys), [column]) => Some((column.attr()?, keys.count)),
        (ExprKind::Or, alternatives) => {
            let column = equated_column(alternatives.first()?)?;
            let is_alike = |other| equated_column(other) == Some(column);
            alternatives.iter().all(is_alike).then_some((column, alternatives.len()))
        }
        _ => None,
    }
}

/// The column in a condition such as `column = 5`.
fn equated_column(condition: &Expr) -> Option<&Attribute> {
    let [column, constant] = &condition.args[..] else { return None };
    column.attr().filter(|_| condition.is_equality() && constant.value().is_some())
}

impl Estimator {
    /// The size of what passes all the conditions. It also notes the values that they leave.
    pub(super) fn filtered<'a>(
        &mut self,
        mut size: Size,
        conditions: impl IntoIterator<Item = &'a Expr>,
    ) -> Size {
        for condition in conditions {
            let selectivity = self.selectivity(condition, size);
            size = size.with_rows(size.rows * selectivity);
            if selectivity < 1.0 {
                self.narrow_values(condition);
            }
        }
        size
    }

    fn narrow_values(&mut self, condition: &Expr) {
        // The other end of a range is then judged by what this one leaves.
        if let Some(bound) = Bound::of(condition)
            && let Some(values) = self.columns.get_mut(&bound.column.id)
            && let Some((low, high)) = &mut values.range
        {
            *(if bound.is_upper { high } else { low }) = bound.value;
        }
        if let Some((column, listed)) = listed_values(condition)
            && let Some(values) = self.columns.get_mut(&column.id)
        {
            let listed = listed.max(1) as f64;
            values.distinct = Some(values.distinct.map_or(listed, |known| known.min(listed)));
            values.range = None;
        }
    }

    fn selectivity(&self, condition: &Expr, input: Size) -> f64 {
        let of_operands = || condition.args.iter().map(|operand| self.selectivity(operand, input));
        let selectivity = match (&condition.kind, condition.meaning()) {
            (ExprKind::Literal(value), _) => f64::from(u8::from(value.is_true())),
            (ExprKind::RuntimeFilter(_), _) | (_, Some(Meaning::IsNotNull)) => 1.0,
            (ExprKind::Advisory | ExprKind::And, _) => of_operands().product(),
            (ExprKind::Or, _) => of_operands().sum(),
            (ExprKind::In(keys), _) => {
                keys.count as f64 * self.of_one_value(&condition.args[0], input)
            }
            (_, Some(Meaning::Not)) => 1.0 - self.selectivity(&condition.args[0], input),
            (_, Some(Meaning::TextMatch)) => TEXT_MATCH_SELECTIVITY,
            // Decorrelating a subquery leaves such a test for null behind.
            _ if condition.is_equality() && condition.args[0] == condition.args[1] => 1.0,
            _ if condition.is_equality() => {
                let compared = condition.args.iter().find(|operand| operand.value().is_none());
                self.of_one_value(compared.unwrap_or(&condition.args[0]), input)
            }
            _ => Bound::of(condition)
                .and_then(|bound| self.of_range(&bound))
                .unwrap_or(UNKNOWN_SELECTIVITY),
        };
        // An infinite range gives no number.
        if selectivity.is_nan() { UNKNOWN_SELECTIVITY } else { selectivity.clamp(0.0, 1.0) }
    }

    fn of_one_value(&self, expr: &Expr, input: Size) -> f64 {
        let distinct = self.values(expr).and_then(|values| values.distinct);
        1.0 / distinct.unwrap_or(input.table_rows.min(VALUES_IN_A_CATEGORY))
    }

    fn of_range(&self, bound: &Bound<'_>) -> Option<f64> {
        let (low, high) = self.columns.get(&bound.column.id)?.range?;
        let kept = if bound.is_upper { bound.value - low } else { high - bound.value };
        (high > low).then(|| kept / (high - low))
    }
}
