//! Adds a rule from outside the crate, with this one file and one line.

use firesteel_functions::{Attribute, Builder, Env, Settings};
use firesteel_optimizer::{Context, Excluded, Phase, RULES, Rule, optimize_with};
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Type, Value};

/// Makes one limit of two that follow each other, since only the smaller shows. It does not apply
/// if either skips rows.
const MERGE_LIMITS: Rule =
    Rule::new("MergeLimits", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut merge_limits));

fn merge_limits(plan: &mut Plan) {
    if let Operator::Limit { skip: 0, count: Some(outer) } = plan.op
        && let Operator::Limit { skip: 0, count: Some(inner) } = &mut plan.inputs[0].op
    {
        *inner = outer.min(*inner);
        *plan = plan.take().into_input();
    }
}

/// The operators that are left of two limits over a range, from the top down.
fn optimized(rule: Rule, excluded: &str) -> Vec<Operator> {
    let id = Attribute::new("id", Type::Long);
    let range = Operator::Range { id: id.clone(), start: 0, end: 100, step: 1, partitions: 1 };
    let plan = Plan::leaf(range).then(Operator::limit(10)).then(Operator::limit(3));
    let builder = Builder::new(Env::new(Settings {
        ansi: true,
        zone: "UTC".to_owned(),
        is_case_sensitive: false,
        last_key_wins: false,
        null_has_a_size: false,
        corrupt_record_column: "_corrupt_record".to_owned(),
        ignores_null_fields: true,
    }));
    let context = Context {
        caches: &[],
        builder: &builder,
        now: Value::Int(0),
        excluded: Excluded::parse(Some(excluded)),
    };

    let rules = [RULES, &[rule]].concat();

    optimize_with(&rules, plan, &[id], &context).nodes().map(|node| node.op.clone()).collect()
}

#[test]
fn a_new_rule_rewrites_plans() {
    let operators = optimized(MERGE_LIMITS, "");
    assert!(matches!(
        operators[..],
        [Operator::Limit { count: Some(3), .. }, Operator::Range { .. }]
    ));
}

#[test]
fn a_new_rule_can_be_excluded_by_its_name() {
    assert_eq!(optimized(MERGE_LIMITS, "ReorderJoins, mergelimits").len(), 3);
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "after the rule Forgetful, the plan has lost its result id")]
fn a_rule_that_breaks_the_plan_is_named() {
    optimized(Rule::new("Forgetful", Phase::Rewrite, |plan, _| *plan = Plan::one_row()), "");
}
