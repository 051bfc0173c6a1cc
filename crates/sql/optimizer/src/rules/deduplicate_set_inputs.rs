//! Removes duplicates from both inputs of an `INTERSECT` or an `EXCEPT` before they are joined.
//!
//! Each is a distinct aggregate over a semi or anti join on all its columns. The result is distinct
//! anyway, so no answer changes, and a row with m and n copies costs one probe instead of m × n.
//! It does not apply with `ALL`, which counts the copies and so has no aggregate on top.

use firesteel_functions::{Attribute, Comparison};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{ColumnSet, JoinSides, Operator, Plan, Side, ids};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("DeduplicateSetInputs", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut deduplicate));

fn deduplicate(plan: &mut Plan) {
    let Operator::Aggregate { keys, calls } = &plan.op else { return };
    if !calls.is_empty() {
        return;
    }
    let distinct_keys = ids(keys);
    let join = &mut plan.inputs[0];
    let Some((left_keys, right_keys)) = compared_columns(join) else { return };
    if distinct_keys != ids(&left_keys) {
        return;
    }
    make_distinct(join.input_mut(Side::Left), left_keys);
    make_distinct(join.input_mut(Side::Right), right_keys);
    // The join only drops rows of its left input, so the aggregate above has nothing left to do.
    *plan = plan.take().into_input();
}

/// Each side's columns, if `plan` is a semi or anti join that only compares columns with `<=>`.
fn compared_columns(plan: &Plan) -> Option<(Vec<Attribute>, Vec<Attribute>)> {
    let Operator::Join { kind: JoinKind::Semi | JoinKind::Anti, conditions, mark: None } = &plan.op
    else {
        return None;
    };
    let is_null_safe = |condition: &firesteel_functions::Expr| {
        condition.comparison() == Some(Comparison::NullSafeEqual)
    };
    if conditions.is_empty() || !conditions.iter().all(is_null_safe) {
        return None;
    }
    let sides = JoinSides::of(plan);
    let columns = conditions.iter().map(|condition| {
        let key = sides.key(condition)?;
        Some((key.left.attr()?.clone(), key.right.attr()?.clone()))
    });
    columns.collect()
}

fn make_distinct(plan: &mut Plan, columns: Vec<Attribute>) {
    if !is_unique(plan, &ids(&columns)) {
        let origin = plan.origin.clone();
        *plan = plan.take().distinct_on(columns).with_origin(&origin);
    }
}

/// Whether no two of its rows can agree in all of `columns`.
fn is_unique(mut plan: &Plan, columns: &ColumnSet) -> bool {
    loop {
        match &plan.op {
            Operator::Aggregate { keys, .. } => return ids(keys).is_subset(columns),
            Operator::Filter(_) | Operator::Join { kind: JoinKind::Semi | JoinKind::Anti, .. } => {
                plan = &plan.inputs[0];
            }
            _ => return false,
        }
    }
}
