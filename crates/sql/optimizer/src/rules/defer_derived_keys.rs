//! Computes a grouping key after the aggregate, if it is a constant or depends only on other keys.
//!
//! `GROUP BY day, year(day)` makes the same groups as `GROUP BY day`, so `year` need run only once for
//! each. It sees the same values, so it cannot newly fail. One key always stays, since an
//! aggregate without keys gives a row even if there are none.

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Operator, Plan, ids};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("DeferDerivedKeys", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut rewrite));

fn rewrite(plan: &mut Plan) {
    let Operator::Aggregate { keys, calls } = &mut plan.op else { return };
    let Operator::Project(columns) = &mut plan.inputs[0].op else { return };
    let all_keys = ids(&*keys);
    let plain_keys = &all_keys - &ids(columns.iter().map(|(column, _)| column));
    if plain_keys.is_empty() {
        return;
    }
    let mut needed_first = ids(calls.iter().flat_map(|call| call.args.iter().chain(&call.filter)));
    for (_, value) in columns.iter() {
        needed_first.extend(ids(&value.attrs()));
    }

    let is_derived = |(column, value): &mut (Attribute, Expr)| {
        all_keys.contains(&column.id)
            && !needed_first.contains(&column.id)
            && !value.is_volatile()
            && !value.reads(|read| !plain_keys.contains(&read.id))
    };
    let derived: Vec<(Attribute, Expr)> = columns.extract_if(.., is_derived).collect();
    let derived_keys = ids(derived.iter().map(|(column, _)| column));
    keys.retain(|key| !derived_keys.contains(&key.id));
    if columns.is_empty() {
        plan.inputs[0] = plan.inputs[0].take().into_input();
    }
    let origin = plan.origin.clone();
    *plan = plan.take().then_from(Operator::Project(derived), &origin);
}
