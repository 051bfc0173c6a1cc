//! Makes one projection of two that follow each other.
//!
//! A projection's columns may read those before them, so no expression is copied. It also lets a
//! `CASE` in the upper one guard a column of the lower one, as it does in Spark.

use firesteel_plan::{Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("MergeProjections", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut merge_into_input))
        .in_group(super::SIMPLIFY);

/// Merges the top two operators, if both are projections.
pub(super) fn merge_into_input(plan: &mut Plan) {
    if let Operator::Project(later) = &mut plan.op
        && let Operator::Project(earlier) = &mut plan.inputs[0].op
    {
        earlier.append(later);
        let origin = plan.origin.or(&plan.inputs[0].origin);
        *plan = plan.take().into_input().with_origin(&origin);
    }
}
