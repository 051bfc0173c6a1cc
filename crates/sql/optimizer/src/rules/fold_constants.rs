//! Computes the parts of expressions that are the same for every row.
//!
//! A constant that fails, such as `1 / 0`, is left as it is: it is an error only if a row reaches
//! it. `AND` and `OR` lose the operands that cannot matter, and become a constant if one decides
//! them, as they do when they are evaluated.

use firesteel_functions::sizes::bytes_in;
use firesteel_functions::{Expr, ExprKind, value_at};
use firesteel_types::{Value, with_stack};

use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("FoldConstants", Phase::Rewrite, |plan, _| {
    plan.walk_mut(&mut |op| op.exprs_mut().into_iter().for_each(fold_constants));
})
.in_group(super::SIMPLIFY);

/// A larger constant is cheaper to compute in each task than to send with the plan.
const LARGEST_FOLDED_BYTES: usize = 8 << 20;

/// Replaces each part of `expr` that can be computed now with its value.
pub fn fold_constants(expr: &mut Expr) {
    expr.args.iter_mut().for_each(|arg| with_stack(|| fold_constants(arg)));
    let is_literal = |arg: &Expr| arg.value().is_some();
    let has_literal_inputs = match &expr.kind {
        ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Lambda(_) => return,
        ExprKind::Let(_) => is_literal(&expr.args[0]),
        _ => expr.args.iter().all(is_literal),
    };
    if has_literal_inputs && expr.is_constant() {
        if let Ok(result) = expr.evaluate_to_array()
            && bytes_in(&result, 0..1) <= LARGEST_FOLDED_BYTES
        {
            *expr = Expr::literal(value_at(&result, 0), expr.ty.clone());
        }
    } else if matches!(expr.kind, ExprKind::And | ExprKind::Or) {
        simplify_logic(expr);
    }
}

fn simplify_logic(expr: &mut Expr) {
    let decisive = expr.kind == ExprKind::Or;
    let is = |operand: &Expr, flag: bool| operand.value() == Some(&Value::Bool(flag));
    if expr.args.iter().any(|operand| is(operand, decisive)) {
        *expr = Expr::boolean(decisive);
    } else if expr.args.iter().any(|operand| is(operand, !decisive)) {
        let operands = std::mem::take(&mut expr.args);
        let remaining = operands.into_iter().filter(|operand| !is(operand, !decisive));
        *expr = if decisive { Expr::any(remaining) } else { Expr::all(remaining) };
    }
}
