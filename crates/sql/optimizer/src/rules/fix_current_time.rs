//! Replaces each `current_timestamp()` with the time at which the query started.
//!
//! It cannot be turned off, since every row of a query must see the same time.

use firesteel_functions::{Expr, Meaning};
use firesteel_plan::Plan;

use crate::{Phase, Rule, RuleContext};

pub(super) const RULE: Rule = Rule::new("FixCurrentTime", Phase::Rewrite, apply).required();

fn apply(plan: &mut Plan, context: &mut RuleContext<'_>) {
    let mut fixed = |part: &Expr| {
        let is_the_time = part.meaning() == Some(Meaning::CurrentTime);
        is_the_time.then(|| Expr::literal(context.now.clone(), part.ty.clone()))
    };
    plan.walk_mut(&mut |op| op.exprs_mut().into_iter().for_each(|expr| expr.replace(&mut fixed)));
}
