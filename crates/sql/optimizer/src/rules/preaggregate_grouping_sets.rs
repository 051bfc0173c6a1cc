//! Aggregates the input of a `ROLLUP`, `CUBE` or `GROUPING SETS` by all its keys first.
//!
//! Each grouping set gets a copy of every row. After this rule it gets a copy of every group of the
//! finest set instead, and combines those groups' results. That needs each call's result to be enough
//! to go on from, as a sum's or a count's is and a variance's is not.

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{AggregateCall, Operator, Plan, ids};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("PreaggregateGroupingSets", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut rewrite));

fn rewrite(plan: &mut Plan) {
    let Operator::Aggregate { keys, calls } = &mut plan.op else { return };
    let expand = &mut plan.inputs[0];
    let Operator::Expand { output, rows } = &expand.op else { return };
    let added = ids(output);
    let reads_added = |call: &AggregateCall| {
        call.args.iter().chain(&call.filter).any(|column| added.contains(&column.id))
    };
    let is_plain = |value: &Expr| value.attr().is_some() || value.value().is_some();
    if rows.len() < 2 || calls.iter().any(reads_added) || !rows.iter().flatten().all(is_plain) {
        return;
    }
    let combiners = calls.iter().map(|call| call.primitive.combiner());
    let Some(combiners) = combiners.collect::<Option<Vec<_>>>() else { return };

    let copied = rows.iter().flatten().filter_map(Expr::attr);
    let mut finest_keys: Vec<Attribute> = Vec::new();
    for key in keys.iter().filter(|key| !added.contains(&key.id)).chain(copied) {
        if !finest_keys.contains(key) {
            finest_keys.push(key.clone());
        }
    }
    // Without keys there would be a group even of no rows. The copies that `UNPIVOT` makes are not
    // all keys, and grouping by those would seldom pay.
    if finest_keys.is_empty() || !added.is_subset(&ids(&*keys)) {
        return;
    }

    let mut finest_calls = Vec::new();
    for (call, primitive) in calls.iter_mut().zip(combiners) {
        finest_calls.push(call.split_off_first_step(primitive));
    }
    let finest = Operator::Aggregate { keys: finest_keys, calls: finest_calls };
    expand.inputs[0] = expand.inputs[0].take().then_from(finest, &plan.origin);
}
