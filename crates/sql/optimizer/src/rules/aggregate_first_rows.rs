//! Finds the first row of each key with a hash aggregate, in place of a window and a filter.
//!
//! `row_number() OVER (PARTITION BY key ORDER BY time DESC) = 1` is how the latest row of each key is
//! asked for. The window shuffles and sorts every row, while the aggregate drops most of them before
//! the shuffle. Of rows that tie, both keep the first. It does not apply if the window computes
//! anything else, which may need the other rows.

use firesteel_functions::{Attribute, Builder, Expr, Preference, Primitive, Ranking};
use firesteel_plan::{
    AggregateCall, ColumnSet, Operator, Plan, SortKey, Window, WindowFunction, ids,
};
use firesteel_types::{Result, with_stack};

use super::limit_ranks::greatest_passing;
use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("AggregateFirstRows", Phase::Rewrite, |plan, context| {
    let is_numbering = |node: &Plan| row_numbering(&node.op).is_some();
    if plan.nodes().any(is_numbering) {
        rewrite(plan, ids(context.output), context.builder);
    }
});

/// `wanted` are the columns that are read above `plan`.
fn rewrite(plan: &mut Plan, wanted: ColumnSet, builder: &Builder) {
    let needed = plan.narrow(wanted);
    if let Operator::Filter(conditions) = &plan.op
        && let Some((window, number)) = row_numbering(&plan.inputs[0].op)
        && !plan.op.is_volatile()
        && conditions.iter().any(|condition| greatest_passing(condition, number) == Some(1))
        && let Ok(first_rows) = first_rows(&plan.inputs[0], window, &needed[0], builder)
    {
        plan.inputs[0] = first_rows;
    }
    for (input, wanted) in plan.inputs.iter_mut().zip(needed) {
        with_stack(|| rewrite(input, wanted, builder));
    }
}

/// The window and its column of numbers, if all that `op` does is to number each key's rows.
fn row_numbering(op: &Operator) -> Option<(&Window, &Attribute)> {
    let Operator::Window(window) = op else { return None };
    let [call] = &window.calls[..] else { return None };
    let is_numbering = call.function == WindowFunction::Ranking(Ranking::RowNumber);
    // Without keys, an aggregate would give a row even if there were none.
    (is_numbering && !window.partition.is_empty()).then_some((window, &call.output))
}

/// A plan with the rows that the window at the top of `plan` numbers 1, and its `wanted` columns.
fn first_rows(plan: &Plan, window: &Window, wanted: &ColumnSet, builder: &Builder) -> Result<Plan> {
    let input = &plan.inputs[0];
    let mut unseen = wanted & &input.output();
    unseen.retain(|id| !window.partition.iter().any(|key| key.id == *id));
    let defined = input.nodes().flat_map(|node| node.op.defined());
    let carried: Vec<&Attribute> = defined.filter(|column| unseen.remove(&column.id)).collect();

    // The columns travel as one struct, so that each row's place in the order is found once.
    let row = builder.call("struct", Vec::from_iter(carried.iter().map(|column| column.expr())))?;
    let row_column = Attribute::new("row", row.ty.clone());
    let first_row = row_column.twin();
    let mut arguments = vec![(row_column, row)];
    let mut primitive = Primitive::First { skips_nulls: false };
    if !window.order.is_empty() {
        let key =
            builder.sort_key(window.order.iter().map(|key| (key.attr.expr(), key.direction)))?;
        arguments.push((Attribute::new("order", key.ty.clone()), key));
        primitive = Primitive::Best(Preference::FirstLeast);
    }
    let args = arguments.iter().map(|(column, _)| column.clone()).collect();
    let call = AggregateCall { output: first_row.clone(), primitive, args, filter: None };

    let mut results = vec![(window.calls[0].output.clone(), Expr::int(1))];
    for (position, column) in carried.into_iter().enumerate() {
        results.push((column.clone(), builder.field(first_row.expr(), position)?));
    }
    let mut keys = window.partition.clone();
    let mut seen = ColumnSet::default();
    keys.retain(|key| seen.insert(key.id));
    // A window leaves each partition in the order of its keys, and programs that print it show that.
    let order = keys.iter().cloned().map(SortKey::ascending).collect();
    let steps = [
        Operator::Project(arguments),
        Operator::Aggregate { keys, calls: vec![call] },
        Operator::Sort { keys: order, is_global: false },
        Operator::Project(results),
    ];
    Ok(steps.into_iter().fold(input.clone(), |below, op| below.then_from(op, &plan.origin)))
}
