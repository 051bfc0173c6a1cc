//! Reasons about conditions, apart from the operators that they pass.

use firesteel_functions::{Attribute, Expr, ExprKind, Meaning};
use firesteel_types::with_stack;
use foldhash::HashMap;

/// A condition stays above a computed column rather than grow past this many parts.
const LARGEST_SUBSTITUTED: usize = 100;

/// Takes the conditions that can go below an operator, in the form that `below` gives them there.
///
/// One that may fail is guarded by any before it that stays, and by the operator if `is_guarded`.
/// It then stays too, and an advisory copy goes in its place.
pub(super) fn take_movable(
    conditions: &mut Vec<Expr>,
    mut is_guarded: bool,
    below: impl Fn(&Expr) -> Option<Expr>,
) -> Vec<Expr> {
    let mut moved = Vec::new();
    conditions.retain(|condition| {
        let Some(rewritten) = below(condition) else {
            is_guarded = true;
            return true;
        };
        let stays = is_guarded && condition.may_fail();
        moved.push(if stays { rewritten.advisory() } else { rewritten });
        stays
    });
    moved
}

/// Adds conditions to a list. Each pass over a plan derives the same advisory and implied
/// conditions, which are added only once.
pub(super) fn add_conditions(known: &mut Vec<Expr>, more: Vec<Expr>) {
    for condition in more {
        let may_be_derived = matches!(condition.kind, ExprKind::Advisory | ExprKind::Or);
        if !(may_be_derived && known.contains(&condition)) {
            known.push(condition);
        }
    }
}

/// The condition with each of these columns replaced by its definition, unless that is too large.
pub(super) fn substituted(
    condition: &Expr,
    definitions: &HashMap<&Attribute, &Expr>,
) -> Option<Expr> {
    let mut condition = condition.clone();
    while condition.reads(|attr| definitions.contains_key(attr)) {
        condition.replace(&mut |part| definitions.get(part.attr()?).map(|&value| value.clone()));
        if condition.size() > LARGEST_SUBSTITUTED {
            return None;
        }
    }
    Some(condition)
}

/// Splits a condition into conjuncts, and takes out of an `OR` what all its alternatives demand.
/// So `(a AND b) OR (a AND c)` gives `a` and `b OR c`.
pub(super) fn factored(condition: Expr) -> Vec<Expr> {
    if condition.kind != ExprKind::Or {
        return condition.conjuncts();
    }
    let mut alternatives: Vec<Vec<Expr>> =
        condition.args.into_iter().map(Expr::conjuncts).collect();
    let mut common = alternatives[0].clone();
    common.retain(|part| !part.may_fail() && alternatives.iter().all(|other| other.contains(part)));
    for alternative in &mut alternatives {
        alternative.retain(|part| !common.contains(part));
    }
    // An alternative with nothing left is true, and so is the `OR`.
    if !alternatives.iter().any(Vec::is_empty) {
        common.push(Expr::any(alternatives.into_iter().map(Expr::all)));
    }
    common
}

/// What an `OR` demands, whichever alternative holds, in conditions that `can_move`.
/// So `(a = 1 AND b = 2) OR a = 3` implies `a = 1 OR a = 3`.
pub(super) fn implied(condition: &Expr, can_move: &impl Fn(&Expr) -> bool) -> Option<Expr> {
    if condition.kind != ExprKind::Or {
        return None;
    }
    let mut demands = Vec::new();
    for alternative in &condition.args {
        let mut parts = alternative.clone().conjuncts();
        parts.retain(|part| can_move(part) && !part.may_fail() && !part.is_volatile());
        if parts.is_empty() {
            return None;
        }
        let demand = Expr::all(parts);
        if !demands.contains(&demand) {
            demands.push(demand);
        }
    }
    Some(Expr::any(demands))
}

/// Whether the condition drops every row in which the columns that `is_null` picks are all null.
pub(super) fn rejects_nulls(condition: &Expr, is_null: &dyn Fn(&Attribute) -> bool) -> bool {
    match (&condition.kind, condition.meaning()) {
        (_, Some(Meaning::IsNotNull)) => becomes_null(&condition.args[0], is_null),
        (ExprKind::And, _) => condition.args.iter().any(|part| rejects_nulls(part, is_null)),
        (ExprKind::Or, _) => condition.args.iter().all(|part| rejects_nulls(part, is_null)),
        (ExprKind::Let(variable), _) => {
            let is_variable_null = becomes_null(&condition.args[0], is_null);
            let within =
                |attr: &Attribute| if attr == variable { is_variable_null } else { is_null(attr) };
            rejects_nulls(&condition.args[1], &within)
        }
        _ => becomes_null(condition, is_null),
    }
}

fn becomes_null(expr: &Expr, is_null: &dyn Fn(&Attribute) -> bool) -> bool {
    match &expr.kind {
        ExprKind::Column(attr) => is_null(attr),
        _ if expr.is_strict() || expr.kind == ExprKind::Advisory => {
            expr.args.iter().any(|arg| with_stack(|| becomes_null(arg, is_null)))
        }
        _ => false,
    }
}
