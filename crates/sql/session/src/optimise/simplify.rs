//! Computes constants, and joins neighbouring operators of one kind.

use firesteel_functions::sizes::bytes_in;
use firesteel_functions::{Expr, ExprKind, value_at};
use firesteel_types::{Value, with_stack};

use crate::plan::{Operator, Plan};

/// A larger constant is cheaper to compute in each task than to copy with the plan.
const LARGEST_FOLDED_BYTES: usize = 8 << 20;

/// Every row of a query sees the same current time.
pub(super) fn fix_the_time(plan: &mut Plan, now: &Value) {
    plan.walk_mut(&mut |op| {
        for expr in op.exprs_mut() {
            expr.replace(&mut |part| {
                (part.function() == "now").then(|| Expr::literal(now.clone(), part.ty.clone()))
            });
        }
    });
}

pub(super) fn simplify(plan: &mut Plan) {
    plan.inputs.iter_mut().for_each(|input| with_stack(|| simplify(input)));
    plan.op.exprs_mut().into_iter().for_each(fold);
    match (&mut plan.op, &mut plan.inputs[..]) {
        (Operator::Project(later), [Plan { op: Operator::Project(earlier), .. }]) => {
            earlier.append(later);
            *plan = plan.take().into_input();
        }
        (Operator::Union(..), _) => flatten(plan),
        // Only the last sort shows.
        (
            Operator::Sort { is_global: true, .. },
            [input @ Plan { op: Operator::Sort { .. }, .. }],
        ) => *input = input.take().into_input(),
        _ => {}
    }
}

/// A constant that fails is left for a row to reach, or not.
fn fold(expr: &mut Expr) {
    expr.args.iter_mut().for_each(|arg| with_stack(|| fold(arg)));
    match &expr.kind {
        ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Lambda(_) => {}
        _ if expr.args.iter().all(|arg| arg.value().is_some()) && expr.is_constant() => {
            if let Ok(result) = expr.evaluate_to_array()
                && bytes_in(&result, 0..1) <= LARGEST_FOLDED_BYTES
            {
                *expr = Expr::literal(value_at(&result, 0), expr.ty.clone());
            }
        }
        _ => {}
    }
}

fn flatten(plan: &mut Plan) {
    let Operator::Union(_, sources) = &mut plan.op else { return };
    for (mut input, source) in
        std::mem::take(&mut plan.inputs).into_iter().zip(std::mem::take(sources))
    {
        let (mut inputs, mut columns) = match &mut input.op {
            Operator::Union(output, inner) if *output == source => {
                (input.inputs, std::mem::take(inner))
            }
            _ => (vec![input].into(), vec![source]),
        };
        // A chain of unions grows at its left, which is then not copied.
        if plan.inputs.is_empty() {
            (plan.inputs, *sources) = (inputs, columns);
        } else {
            plan.inputs.append(&mut inputs);
            sources.append(&mut columns);
        }
    }
}
