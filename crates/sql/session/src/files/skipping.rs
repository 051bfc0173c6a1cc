//! Tells from a row group's or page's statistics that no row of it can pass a condition.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_types::Value;

/// Of one column. A null or `None` is not known.
#[derive(Clone, Default)]
pub(super) struct Statistics {
    pub(super) low: Value,
    pub(super) high: Value,
    pub(super) nulls: Option<u64>,
    pub(super) rows: u64,
}

impl Statistics {
    pub(super) fn forget_bounds(&mut self) {
        self.low = Value::Null;
        self.high = Value::Null;
    }
}

pub(super) fn may_pass<'a>(
    condition: &Expr,
    of: &dyn Fn(&Attribute) -> Option<&'a Statistics>,
) -> bool {
    let column = condition.args.iter().position(|arg| arg.attr().is_some());
    let known = column.and_then(|at| of(condition.args[at].attr()?));
    let (column, known) = match (&condition.kind, column.zip(known)) {
        (ExprKind::Literal(constant), _) => return constant.is_true(),
        (ExprKind::And, _) => return condition.args.iter().all(|it| may_pass(it, of)),
        (ExprKind::Or, _) => return condition.args.iter().any(|it| may_pass(it, of)),
        (_, Some(found)) => found,
        (_, None) => return true,
    };
    let Statistics { low, high, nulls, rows } = known;
    let has_values = *nulls != Some(*rows);
    let within =
        |test: &dyn Fn() -> bool| has_values && (low.is_null() || high.is_null() || test());
    let constant =
        condition.args.get(1 - column.min(1)).and_then(Expr::value).filter(|it| !it.is_null());
    match (&condition.kind, condition.function(), column, constant) {
        (ExprKind::In(keys), ..) => within(&|| keys.overlaps(low, high)),
        (_, "isnull", ..) => *nulls != Some(0),
        (_, "isnotnull", ..) => has_values,
        (_, "=" | "<=>", _, Some(it)) => within(&|| low <= it && it <= high),
        (_, "<", 0, Some(it)) | (_, ">", 1, Some(it)) => within(&|| low < it),
        (_, "<=", 0, Some(it)) | (_, ">=", 1, Some(it)) => within(&|| low <= it),
        (_, ">", 0, Some(it)) | (_, "<", 1, Some(it)) => within(&|| high > it),
        (_, ">=", 0, Some(it)) | (_, "<=", 1, Some(it)) => within(&|| high >= it),
        _ => true,
    }
}
