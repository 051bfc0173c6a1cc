//! Removes a sort whose result goes straight into a global sort.
//!
//! Only the last order shows, and SQL promises nothing about rows that tie in it. A sort below a
//! sort within partitions stays, since it decides which rows each partition has.

use firesteel_plan::{Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("RemoveRedundantSorts", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut remove))
        .in_group(super::SIMPLIFY);

fn remove(plan: &mut Plan) {
    if let Operator::Sort { is_global: true, .. } = plan.op
        && let Operator::Sort { .. } = plan.inputs[0].op
    {
        plan.inputs[0] = plan.inputs[0].take().into_input();
    }
}
