//! Computes totals over a window's whole partitions with an aggregate, and joins them to the rows.
//!
//! `sum(x) OVER (PARTITION BY key)` shuffles and sorts every row, only to give all of a key's rows one
//! value. Here the table is read twice instead: once for the totals, and once for the rows, which stay
//! where they are. Each row finds exactly one total, since null keys are matched too.
//!
//! It does not apply to a small table. A window leaves its rows in the order of its keys, and programs
//! that print a few rows show that. Nor does it apply if the keys are nearly unique, since the totals
//! would be as large as the table, or if the keys and arguments are costly to compute twice.

use firesteel_functions::{Attribute, Builder, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{
    AggregateCall, Bound, NewIds, Operator, Plan, Window, WindowCall, WindowFunction, ids, renumber,
};
use firesteel_types::Result;

use crate::rereading::rereadable_scan;
use crate::{Estimator, Phase, Rule};

pub(super) const RULE: Rule = Rule::new("JoinGroupTotals", Phase::Cost, |plan, context| {
    if plan.nodes().any(|node| window_of_totals(node).is_some()) {
        plan.rewrite_up(&mut |node| {
            if let Some(window) = window_of_totals(node)
                && pays(node, window, context.estimator)
                && let Ok(joined) = joined_with_totals(node, window, context.builder)
            {
                *node = joined;
            }
        });
    }
});

/// Sorting fewer rows than this takes hardly longer than a second read.
const LEAST_ROWS: f64 = 200_000.0;
const LEAST_ROWS_PER_KEY: f64 = 16.0;
/// In additions. One regular expression, digest or parse costs more than this.
const MOST_REPEATED_COST: usize = 30;

/// The window at the top of `plan`, if it computes only totals of a table that may be read twice.
fn window_of_totals(plan: &Plan) -> Option<&Window> {
    let Operator::Window(window) = &plan.op else { return None };
    // With these, values that are one key can differ, as 0.0 and -0.0 do.
    let is_inexact = |key: &Attribute| key.ty.is_nested() || key.ty.is_floating();
    let applies = window.order.is_empty()
        && window.calls.iter().all(is_total)
        && !window.partition.iter().any(is_inexact)
        && rereadable_scan(&plan.inputs[0]).is_some();
    applies.then_some(window)
}

/// Whether it is an aggregate of its whole partition, whose result is cheap to copy to each row.
fn is_total(call: &WindowCall) -> bool {
    let WindowFunction::Aggregate(primitive) = call.function else { return false };
    call.frame == [Bound::Unbounded, Bound::Unbounded]
        && (!primitive.has_large_result() || call.last_step.is_some())
        && !call.output.ty.is_nested()
}

fn pays(plan: &Plan, window: &Window, estimator: &mut Estimator) -> bool {
    let input = estimator.estimate(&plan.inputs[0]);
    let keys = estimator.combinations(&window.partition, input.size());
    input.rows >= LEAST_ROWS
        && keys * LEAST_ROWS_PER_KEY <= input.rows
        && cost_of_second_read(&plan.inputs[0], window) <= MOST_REPEATED_COST
}

/// What the filters, the keys and the arguments take for each row.
fn cost_of_second_read(input: &Plan, window: &Window) -> usize {
    let arguments = window.calls.iter().flat_map(|call| &call.args);
    let mut needed = ids(arguments.chain(&window.partition));
    let mut cost = 0;
    for node in input.nodes() {
        let Operator::Project(columns) = &node.op else {
            cost += node.op.exprs().into_iter().map(Expr::cost).sum::<usize>();
            continue;
        };
        for (column, value) in columns.iter().rev() {
            if needed.contains(&column.id) {
                cost += value.cost();
                needed.extend(ids(&value.attrs()));
            }
        }
    }
    cost
}

/// It fails if a key's type cannot be compared.
fn joined_with_totals(plan: &Plan, window: &Window, builder: &Builder) -> Result<Plan> {
    let rows = &plan.inputs[0];
    let (second_read, new_ids) = rows.twin();
    let mut keys = Vec::new();
    let mut conditions: Vec<Expr> = Vec::new();
    for key in &window.partition {
        let mut own_key = key.clone();
        renumber(&mut own_key, &new_ids);
        if !keys.contains(&own_key) {
            conditions.push(builder.call("<=>", [key.expr(), own_key.expr()])?);
            keys.push(own_key);
        }
    }
    let (calls, last_steps): (Vec<_>, Vec<_>) =
        window.calls.iter().map(|call| as_aggregate(call, &new_ids)).unzip();
    let totals = second_read
        .then_from(Operator::Aggregate { keys, calls }, &plan.origin)
        .then_from(Operator::Project(last_steps.into_iter().flatten().collect()), &plan.origin);
    Ok(rows.clone().join(totals, JoinKind::Left, conditions).with_origin(&plan.origin))
}

/// The same call on the second read, and the column that its last step then computes.
fn as_aggregate(call: &WindowCall, new_ids: &NewIds) -> (AggregateCall, Option<(Attribute, Expr)>) {
    let WindowFunction::Aggregate(primitive) = call.function else { unreachable!("it is a total") };
    let mut args = call.args.clone();
    args.iter_mut().for_each(|argument| renumber(argument, new_ids));
    let mut aggregate =
        AggregateCall { output: call.output.clone(), primitive, args, filter: None };
    let Some(step) = &call.last_step else { return (aggregate, None) };
    aggregate.output = step.input.twin();
    let mut value = step.value.clone();
    value.rename(&mut |input| *input = aggregate.output.clone());
    (aggregate, Some((call.output.clone(), value)))
}
