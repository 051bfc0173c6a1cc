//! Computes totals over a window's whole partitions with an aggregate, and joins them to the rows.
//!
//! `sum(x) OVER (PARTITION BY key)` shuffles and sorts every row, only to give all of a key's rows one
//! value. Here the table is read twice instead: once for the totals, and once for the rows, which stay
//! where they are. Each row finds exactly one total, since null keys are matched too.
//!
//! It does not apply to a small table. A window leaves its rows in the order of its keys, and programs
//! that print a few rows show that. Nor does it apply if the keys are nearly unique, since the totals
//! would be as large as the table.

use firesteel_functions::{Builder, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{
    AggregateCall, Bound, NewIds, Operator, Plan, Window, WindowCall, WindowFunction, renumber,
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

/// The window at the top of `plan`, if it computes only totals of a table that may be read twice.
fn window_of_totals(plan: &Plan) -> Option<&Window> {
    let Operator::Window(window) = &plan.op else { return None };
    let applies = window.order.is_empty()
        && window.calls.iter().all(|call| as_total(call).is_some())
        && !window.partition.iter().any(|key| key.ty.is_nested() || key.ty.is_floating())
        && rereadable_scan(&plan.inputs[0]).is_some();
    applies.then_some(window)
}

/// The same call as an aggregate's, if it covers its whole partition and its result is small.
fn as_total(call: &WindowCall) -> Option<AggregateCall> {
    let WindowFunction::Aggregate(primitive) = call.function else { return None };
    let is_whole = call.frame == [Bound::Unbounded, Bound::Unbounded];
    let is_small = !call.output.ty.is_nested();
    let (output, args) = (call.output.clone(), call.args.clone());
    (is_whole && is_small).then_some(AggregateCall { output, primitive, args, filter: None })
}

fn pays(plan: &Plan, window: &Window, estimator: &mut Estimator) -> bool {
    let input = estimator.estimate(&plan.inputs[0]);
    let keys = estimator.combinations(&window.partition, input.size());
    input.rows >= LEAST_ROWS && keys * LEAST_ROWS_PER_KEY <= input.rows
}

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
    let calls = calls_on_twin(window, &new_ids);
    let totals = second_read.then_from(Operator::Aggregate { keys, calls }, &plan.origin);
    Ok(rows.clone().join(totals, JoinKind::Left, conditions).with_origin(&plan.origin))
}

fn calls_on_twin(window: &Window, new_ids: &NewIds) -> Vec<AggregateCall> {
    let mut calls: Vec<AggregateCall> = window.calls.iter().filter_map(as_total).collect();
    for argument in calls.iter_mut().flat_map(|call| &mut call.args) {
        renumber(argument, new_ids);
    }
    calls
}
