//! Tells from the bounds of a file, a row group or a page that no row of it can pass a condition.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_types::Value;

/// What is known of one column in some rows. A null or `None` is not known.
#[derive(Clone, Default)]
pub struct Bounds {
    /// No value is less than this.
    pub min: Value,
    /// No value is greater than this.
    pub max: Value,
    /// How many of the rows are null.
    pub nulls: Option<u64>,
    /// How many rows there are.
    pub rows: u64,
}

impl Bounds {
    pub(super) fn forget_min_and_max(&mut self) {
        self.min = Value::Null;
        self.max = Value::Null;
    }

    /// Whether it has both bounds, or is sure that there is no value to bound.
    pub(super) fn is_known(&self) -> bool {
        [&self.min, &self.max].iter().all(|bound| bound.is_null() != self.has_values())
    }

    fn has_values(&self) -> bool {
        self.nulls != Some(self.rows)
    }

    /// Whether some value may pass a `test`, which is given the least and the greatest.
    fn may_have(&self, test: impl Fn(&Value, &Value) -> bool) -> bool {
        self.has_values()
            && (self.min.is_null() || self.max.is_null() || test(&self.min, &self.max))
    }

    /// Whether `value operator constant` may hold for some value.
    fn may_compare(&self, operator: &str, constant: &Value) -> bool {
        match operator {
            "=" | "<=>" => self.may_have(|min, max| min <= constant && constant <= max),
            "<" => self.may_have(|min, _| min < constant),
            "<=" => self.may_have(|min, _| min <= constant),
            ">" => self.may_have(|_, max| max > constant),
            ">=" => self.may_have(|_, max| max >= constant),
            _ => true,
        }
    }
}

/// False only if no row can meet `condition`. `bounds_of` gives what is known of a column.
pub fn may_pass<'a>(
    condition: &Expr,
    bounds_of: &dyn Fn(&Attribute) -> Option<&'a Bounds>,
) -> bool {
    let bounds = |operand: &Expr| bounds_of(operand.attr()?);
    let compares = |column: &Expr, operator: &str, constant: &Expr| {
        let constant = constant.value().filter(|value| !value.is_null())?;
        Some(bounds(column)?.may_compare(operator, constant))
    };
    match (&condition.kind, condition.function(), &condition.args[..]) {
        (ExprKind::Literal(constant), ..) => constant.is_true(),
        (ExprKind::And, _, operands) => operands.iter().all(|operand| may_pass(operand, bounds_of)),
        (ExprKind::Or, _, operands) => operands.iter().any(|operand| may_pass(operand, bounds_of)),
        (ExprKind::In(keys), _, [column]) => {
            bounds(column).is_none_or(|known| known.may_have(|min, max| keys.overlaps(min, max)))
        }
        (_, "isnull", [column]) => bounds(column).is_none_or(|known| known.nulls != Some(0)),
        (_, "isnotnull", [column]) => bounds(column).is_none_or(Bounds::has_values),
        (_, operator, [left, right]) => compares(left, operator, right)
            .or_else(|| compares(right, mirrored(operator), left))
            .unwrap_or(true),
        _ => true,
    }
}

/// The comparison that says the same once its operands have changed places.
fn mirrored(operator: &str) -> &str {
    match operator {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        other => other,
    }
}
