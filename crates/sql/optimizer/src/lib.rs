//! Rewrites a logical plan into one that gives the same rows with less work.
//!
//! [`optimize`] takes four steps.
//!
//! 1. It replaces each part of the query that has been cached with a read of that cache.
//! 2. It finds the subplans that occur several times, and decides which to compute once. The query
//!    is then a main plan and some shared plans, each of them a tree.
//! 3. It applies the [`Phase::Rewrite`] rules to each tree, readers before what they read. So a
//!    shared plan knows which columns and rows its readers want.
//! 4. It applies the [`Phase::Cost`] rules in the opposite order, so that they know the sizes of
//!    the shared plans that they read.
//!
//! The rules are listed in [`RULES`], and each has a file of its own.
//!
//! No rule may make a query fail that Spark would answer. An expression that can fail, such as a
//! cast, must therefore never see a row that a condition or a join written before it would have
//! removed. The rules call such a condition or join its *guard*.
//!
//! This crate is internal: programs use `firesteel`.

mod caches;
mod estimate;
mod rereading;
mod rule;
mod rules;
mod sharing;
mod validate;

use std::sync::Arc;

use firesteel_functions::{Attribute, Builder};
use firesteel_plan::{Cache, Plan};
use firesteel_types::Value;

pub use self::estimate::{Estimate, Estimator, row_bytes};
pub use self::rule::{Excluded, Phase, Rule, RuleContext};
pub use self::rules::RULES;
pub use self::rules::fold_constants::fold_constants;
pub use self::rules::push_down_filters::push_down_filters;
use self::sharing::{Query, Sharing};
pub use self::validate::validate;

/// What the optimizer needs to know beside the plan.
#[derive(Clone)]
pub struct Context<'a> {
    /// The caches that the query may read, the oldest first.
    pub caches: &'a [Arc<Cache>],
    /// Makes expressions, under the session's settings.
    pub builder: &'a Builder,
    /// What `current_timestamp()` gives in this query.
    pub now: Value,
    /// The rewrites that the user has turned off.
    pub excluded: Excluded,
}

/// Gives a plan that has the same values in the columns of `output`, and needs less work.
pub fn optimize(plan: Plan, output: &[Attribute], context: &Context<'_>) -> Plan {
    optimize_with(RULES, plan, output, context)
}

/// The same, with another list of rules.
pub fn optimize_with(
    rules: &[Rule],
    plan: Plan,
    output: &[Attribute],
    context: &Context<'_>,
) -> Plan {
    let plan = caches::read_caches(plan, output, context);
    let sharing = if context.excluded.contains(Excluded::SHARE_SUBPLANS) {
        Sharing::OnlyIfNeeded
    } else {
        Sharing::IfCheaper
    };
    let plan = sharing::find_shared_subplans(plan, output, sharing);

    let mut estimator = Estimator::default();
    let mut apply = |phase: Phase, plan: &mut Plan, output: &[Attribute]| {
        let Context { builder, now, .. } = context;
        let mut rule_context = RuleContext { output, now, builder, estimator: &mut estimator };
        let is_due = |rule: &&Rule| rule.phase == phase && !context.excluded.has_rule(rule);
        for rule in rules.iter().filter(is_due) {
            (rule.apply)(plan, &mut rule_context);
            if cfg!(debug_assertions)
                && let Err(fault) = validate(plan, output)
            {
                panic!("after the rule {}, {fault}:\n{plan}", rule.name);
            }
        }
    };
    let query =
        Query::rewrite(plan, output, &mut |plan, output| apply(Phase::Rewrite, plan, output));
    query.link(&mut |plan, output| apply(Phase::Cost, plan, output))
}
