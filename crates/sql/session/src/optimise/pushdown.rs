//! Moves conditions towards the scans.
//!
//! A condition that may fail, such as a cast, must not see rows that it would not have seen where
//! it was written: an earlier condition or a join may be there to keep them from it. It stays behind
//! such a guard, and an advisory copy, which cannot fail, goes on to skip partitions and rows early.

mod defer;

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_parser::ast::JoinKind;
use firesteel_types::with_stack;
use foldhash::HashMap;

use self::defer::take_fallible_columns;
use crate::plan::{ColumnSet, Distribution, JoinKey, Operator, Plan, ids, renumber};

/// A condition stays above a computed column rather than grow past this.
const LARGEST_INLINED: usize = 100;
/// Past this, carrying each condition through each step of a long chain would cost more than it saves.
const MOST_CARRIED: usize = 64;

fn is_within(condition: &Expr, columns: &ColumnSet) -> bool {
    !condition.reads(|attr| !columns.contains(&attr.id))
}

fn substituted(condition: &Expr, values: &HashMap<&Attribute, &Expr>) -> Option<Expr> {
    let mut condition = condition.clone();
    while condition.reads(|attr| values.contains_key(attr)) {
        condition.replace(&mut |part| values.get(part.attr()?).map(|it| (*it).clone()));
        (condition.size() <= LARGEST_INLINED).then_some(())?;
    }
    Some(condition)
}

/// Whether it could become the key of a join further down, which a copy of it could not.
fn equates_columns(condition: &Expr) -> bool {
    matches!(condition.function(), "=" | "<=>")
        && condition.args.iter().all(|side| side.reads(|_| true))
}

/// Takes the conditions that can go below an operator, in the form that `through` gives them there.
/// If the operator `drops_rows`, it guards them all.
fn take_movable(
    conditions: &mut Vec<Expr>,
    drops_rows: bool,
    through: impl Fn(&Expr) -> Option<Expr>,
) -> Vec<Expr> {
    let mut moved = Vec::new();
    let mut is_guarded = drops_rows;
    conditions.retain(|condition| {
        let Some(below) = through(condition) else {
            is_guarded = true;
            return true;
        };
        let stays = is_guarded && condition.may_fail();
        moved.push(if stays { below.advisory() } else { below });
        stays
    });
    moved
}

/// A plan may be pushed into several times, and each time makes the same advisory copies.
fn add_conditions(known: &mut Vec<Expr>, more: Vec<Expr>) {
    for condition in more {
        if condition.kind != ExprKind::Advisory || !known.contains(&condition) {
            known.push(condition);
        }
    }
}

/// Applies `conditions` as early as they can be.
pub(crate) fn push_down(plan: Plan, conditions: Vec<Expr>) -> Plan {
    with_stack(|| push(plan, conditions))
}

fn push(mut plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    let (mut passed, carried) = (vec![Vec::new(); plan.inputs.len()], conditions.len());
    let drops_rows = matches!(plan.op, Operator::Unnest { keeps_empty: false, .. });
    let mut pass = |through: &dyn Fn(&Expr) -> Option<Expr>| {
        passed[0] = take_movable(&mut conditions, drops_rows, through);
    };
    let without = |columns: ColumnSet| {
        move |it: &Expr| (!it.reads(|attr| columns.contains(&attr.id))).then(|| it.clone())
    };
    let only = |columns: ColumnSet| move |it: &Expr| is_within(it, &columns).then(|| it.clone());
    let (is_volatile, defined) = (plan.op.is_volatile(), ids(plan.op.defined()));
    match &mut plan.op {
        _ if is_volatile => {}
        Operator::Filter(own) if carried <= MOST_CARRIED => {
            let mut all = std::mem::take(own).into_iter().flat_map(factored).collect();
            add_conditions(&mut all, conditions);
            return push_down(plan.into_input(), all);
        }
        Operator::Scan(scan) => add_conditions(&mut scan.filters, std::mem::take(&mut conditions)),
        Operator::Join { .. } => return push_into_join(plan, conditions),
        Operator::Project(columns) => {
            let values = HashMap::from_iter(columns.iter().map(|(attr, expr)| (attr, expr)));
            pass(&|condition| substituted(condition, &values));
        }
        Operator::Union(output, sources) => {
            let renamed = |source: &Vec<Attribute>| {
                let (new_ids, mut own) = (
                    HashMap::from_iter(
                        output.iter().zip(source).map(|(old, new)| (old.id, new.id)),
                    ),
                    conditions.clone(),
                );
                own.iter_mut().for_each(|it| it.rename(&mut |attr| renumber(attr, &new_ids)));
                own
            };
            passed = sources.iter().map(renamed).collect();
            conditions.clear();
        }
        Operator::Aggregate { keys, .. } if !keys.is_empty() => pass(&only(ids(&*keys))),
        Operator::Window(window) => pass(&only(ids(&window.partition))),
        Operator::Python { call, keeps_input: true, .. }
            if call.keeps_rows() && call.shape != "window" =>
        {
            pass(&without(defined))
        }
        Operator::Repartition(_, Distribution::Evenly | Distribution::Ranges(_)) => {}
        Operator::Expand(..)
        | Operator::Unnest { .. }
        | Operator::Sort { .. }
        | Operator::Repartition(..)
        | Operator::Coalesce(_)
        | Operator::Broadcast => pass(&without(defined)),
        _ => {}
    }
    let mut plan = push_into_inputs(plan, passed);
    if conditions.is_empty() {
        return merge_projections(plan);
    }
    let deferred = take_fallible_columns(&mut plan, &conditions);
    plan.then(Operator::Filter(conditions)).then(Operator::Project(deferred))
}

/// Joins two projections that a filter has left, so that a CASE in one can guard the other.
fn merge_projections(mut plan: Plan) -> Plan {
    if let Operator::Project(later) = &mut plan.op
        && let Operator::Project(earlier) = &mut plan.inputs[0].op
    {
        earlier.append(later);
        return plan.into_input();
    }
    plan
}

fn push_into_inputs(mut plan: Plan, passed: impl IntoIterator<Item = Vec<Expr>>) -> Plan {
    let inputs = plan.inputs.into_iter().zip(passed);
    plan.inputs = inputs.map(|(input, conditions)| push_down(input, conditions)).collect();
    plan
}

/// Takes what all the alternatives of an `OR` demand out of it.
fn factored(condition: Expr) -> Vec<Expr> {
    if condition.kind != ExprKind::Or {
        return condition.conjuncts();
    }
    let mut alternatives = Vec::from_iter(condition.args.into_iter().map(Expr::conjuncts));
    let mut shared = alternatives[0].clone();
    shared.retain(|it| !it.may_fail() && alternatives.iter().all(|other| other.contains(it)));
    alternatives.iter_mut().for_each(|parts| parts.retain(|it| !shared.contains(it)));
    shared.extend(
        (!alternatives.iter().any(Vec::is_empty))
            .then(|| Expr::any(alternatives.into_iter().map(Expr::all))),
    );
    shared
}

/// What an `OR` demands of one side, whichever alternative holds.
fn implied(condition: &Expr, side: &ColumnSet) -> Option<Expr> {
    let demands = |alternative: &Expr| {
        let own = Vec::from_iter(
            alternative
                .clone()
                .conjuncts()
                .into_iter()
                .filter(|it| is_within(it, side) && !it.may_fail()),
        );
        (!own.is_empty()).then(|| Expr::all(own))
    };
    (condition.kind == ExprKind::Or)
        .then(|| condition.args.iter().map(demands).collect::<Option<Vec<_>>>())
        .flatten()
        .map(Expr::any)
}

/// Whether it is null when all the columns of `side` are.
fn is_nulled_by(expr: &Expr, side: &ColumnSet) -> bool {
    const STRICT: &str = "= < <= > >= not like __+ __- __* __/ __total";
    match &expr.kind {
        ExprKind::Column(attr) => side.contains(&attr.id),
        ExprKind::Cast(_) | ExprKind::In(_) | ExprKind::Advisory => {
            is_nulled_by(&expr.args[0], side)
        }
        _ if expr.function() == "__mean" => is_nulled_by(&expr.args[0], side),
        _ => {
            STRICT.split(' ').any(|name| name == expr.function())
                && expr.args.iter().any(|arg| with_stack(|| is_nulled_by(arg, side)))
        }
    }
}

fn rejects_nulls(condition: &Expr, side: &ColumnSet) -> bool {
    is_nulled_by(
        if condition.function() == "isnotnull" { &condition.args[0] } else { condition },
        side,
    )
}

fn push_into_join(mut plan: Plan, mut above: Vec<Expr>) -> Plan {
    let sides = [plan.inputs[0].output(), plan.inputs[1].output()];
    let Operator::Join { kind, conditions, mark } = &mut plan.op else {
        unreachable!("it is a join")
    };
    if *kind == JoinKind::Left && above.iter().any(|it| rejects_nulls(it, &sides[1])) {
        *kind = JoinKind::Inner;
    }
    let mut own = Vec::from_iter(std::mem::take(conditions).into_iter().flat_map(factored));
    if *kind == JoinKind::Inner {
        own.append(&mut above);
    }
    let mut passed = [Vec::new(), Vec::new()];
    let mut pass = |from: &mut Vec<Expr>, side: usize, drops_rows: bool| {
        let can_move = |it: &Expr| is_within(it, &sides[side]) && !it.is_volatile();
        // `FROM a, b, c WHERE a.x = b.y + 1` has to become a key of the join of a and b.
        let is_a_key = |it: &mut Expr| can_move(it) && it.may_fail() && equates_columns(it);
        let mut keys = Vec::from_iter(from.extract_if(.., is_a_key));
        passed[side].extend(take_movable(from, drops_rows, |it| can_move(it).then(|| it.clone())));
        passed[side].append(&mut keys);
        let new = Vec::from_iter(from.iter().filter_map(|it| implied(it, &sides[side])));
        passed[side].extend(new);
    };
    if *kind != JoinKind::Full {
        let keeps_left_rows = *kind == JoinKind::Left || mark.is_some();
        pass(if *kind == JoinKind::Inner { &mut own } else { &mut above }, 0, !keeps_left_rows);
        pass(&mut own, 1, true);
        // What is known of one side's key holds for the other's.
        for key in own.iter().filter_map(|it| JoinKey::of(it, &sides)) {
            for (from, to) in
                [(0, 1), (1, 0)].into_iter().take(if *kind == JoinKind::Inner { 2 } else { 1 })
            {
                let (Some(known), Some(_)) = (key.sides[from].attr(), key.sides[to].attr()) else {
                    continue;
                };
                let is_about_the_key = |it: &&Expr| {
                    !it.may_fail()
                        && !known.ty.holds(firesteel_types::Type::is_floating)
                        && it.attrs() == [known.clone()]
                };
                let copies = passed[from].iter().filter(is_about_the_key).filter_map(|it| {
                    substituted(it, &HashMap::from_iter([(known, &key.sides[to])]))
                });
                let copies = Vec::from_iter(copies.filter(|it| !passed[to].contains(it)));
                passed[to].extend(copies);
            }
        }
    }
    let is_a_filter = matches!(kind, JoinKind::Semi | JoinKind::Anti) && mark.is_none();
    let mut plan = push_into_inputs(plan, passed);
    let mut deferred = Vec::new();
    if is_a_filter {
        deferred = take_fallible_columns(&mut plan.inputs[0], &[&own[..], &above].concat());
    }
    if let Operator::Join { conditions, .. } = &mut plan.op {
        *conditions = own;
    }
    plan.then(Operator::Filter(above)).then(Operator::Project(deferred))
}
