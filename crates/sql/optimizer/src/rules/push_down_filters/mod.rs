//! Moves conditions towards the scans, so that rows are dropped as early as they can be.
//!
//! A condition passes an operator if it means the same below it. It never passes a limit, a sample
//! or anything volatile, whose result depends on which rows it sees.
//!
//! A condition that may fail, such as a cast, must not see rows that it would not have seen where
//! it was written: an earlier condition or a join may be there to guard it. It stays behind such a
//! guard. An advisory copy, which is true where it fails, goes on to skip partitions and rows.

mod conditions;
mod defer;
mod joins;

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{CallShape, ColumnSet, Distribution, NewIds, Operator, Plan, ids, renumber};
use firesteel_types::{Origin, with_stack};

use self::conditions::{add_conditions, factored, implied, substituted, take_movable};
use self::defer::take_fallible_columns;
use super::merge_projections::merge_into_input;
use crate::{Phase, Rule};

pub(super) const RULE: Rule = Rule::new("PushDownFilters", Phase::Rewrite, |plan, _| {
    *plan = push_down_filters(plan.take(), Vec::new());
});

/// Past this, carrying each condition through each step of a long chain costs more than it saves.
const MOST_CARRIED: usize = 64;

/// Filters `plan` by `conditions`, and applies those and its own as early as they can be.
///
/// A plan may go through this several times. It does not enter shared plans.
pub fn push_down_filters(plan: Plan, conditions: Vec<Expr>) -> Plan {
    let origin = plan.origin.clone();
    push(plan, conditions, &origin)
}

/// `origin` is that of the filter or the join which the first of the conditions came from.
fn push(mut plan: Plan, mut conditions: Vec<Expr>, origin: &Origin) -> Plan {
    with_stack(|| {
        let passed = match &mut plan.op {
            op if op.is_volatile() => Vec::new(),
            Operator::Filter(own) if conditions.len() <= MOST_CARRIED => {
                let mut all = std::mem::take(own).into_iter().flat_map(factored).collect();
                add_conditions(&mut all, conditions);
                let origin = plan.origin.or(origin);
                return push(plan.into_input(), all, &origin);
            }
            Operator::Scan(scan) => {
                add_conditions(&mut scan.filters, conditions);
                return plan;
            }
            Operator::Join { .. } => return joins::push_into_join(plan, conditions, origin),
            Operator::Union { output, sources } => {
                let all = std::mem::take(&mut conditions);
                sources.iter().map(|source| for_union_input(&all, output, source)).collect()
            }
            op => vec![take_passing(&mut conditions, op)],
        };
        let mut plan = push_into_inputs(plan, passed, origin);
        if conditions.is_empty() {
            // A filter may have left two projections next to each other.
            merge_into_input(&mut plan);
            return plan;
        }
        let deferred = take_fallible_columns(&mut plan, &conditions);
        let projection_origin = plan.origin.clone();
        plan.then_from(Operator::Filter(conditions), origin)
            .then_from(Operator::Project(deferred), &projection_origin)
    })
}

/// Gives each input its conditions. An input beyond the end of `passed` gets none.
fn push_into_inputs(mut plan: Plan, passed: Vec<Vec<Expr>>, origin: &Origin) -> Plan {
    let mut passed = passed.into_iter();
    for input in plan.inputs.iter_mut() {
        *input = push(input.take(), passed.next().unwrap_or_default(), origin);
    }
    plan
}

fn for_union_input(conditions: &[Expr], output: &[Attribute], source: &[Attribute]) -> Vec<Expr> {
    let new_ids: NewIds = output.iter().zip(source).map(|(old, new)| (old.id, new.id)).collect();
    let mut renamed = conditions.to_vec();
    for condition in &mut renamed {
        condition.rename(&mut |attr| renumber(attr, &new_ids));
    }
    renamed
}

/// Takes the conditions that can go below `op`, in the form that they have there.
fn take_passing(conditions: &mut Vec<Expr>, op: &Operator) -> Vec<Expr> {
    if conditions.is_empty() {
        return Vec::new();
    }
    match op {
        Operator::Project(columns) => {
            let definitions = columns.iter().map(|(attr, expr)| (attr, expr)).collect();
            take_movable(conditions, false, |condition| substituted(condition, &definitions))
        }
        // A condition on the keys keeps or drops whole groups. Without keys there is always a row.
        Operator::Aggregate { keys, .. } if !keys.is_empty() => {
            take_on_keys(conditions, &ids(keys))
        }
        Operator::Window(window) => take_on_keys(conditions, &ids(&window.partition)),
        Operator::Python { call, keeps_input: true, .. }
            if call.keeps_rows() && call.shape != CallShape::Window =>
        {
            take_on_input(conditions, op)
        }
        // Where these send a row depends on the other rows.
        Operator::Repartition {
            distribution: Distribution::RoundRobin | Distribution::Range(_),
            ..
        } => Vec::new(),
        Operator::Expand { .. }
        | Operator::Unnest { .. }
        | Operator::Sort { .. }
        | Operator::Repartition { .. }
        | Operator::Coalesce(_)
        | Operator::BroadcastHint => take_on_input(conditions, op),
        _ => Vec::new(),
    }
}

fn take_on_keys(conditions: &mut Vec<Expr>, keys: &ColumnSet) -> Vec<Expr> {
    take_reading(conditions, false, |attr| keys.contains(&attr.id))
}

/// Takes the conditions that read no column which `op` makes.
fn take_on_input(conditions: &mut Vec<Expr>, op: &Operator) -> Vec<Expr> {
    let defined = ids(op.defined());
    let drops_rows = matches!(op, Operator::Unnest { keeps_empty: false, .. });
    take_reading(conditions, drops_rows, |attr| !defined.contains(&attr.id))
}

/// Takes the conditions that read only columns which are there below, and adds what the others
/// imply about those.
fn take_reading(
    conditions: &mut Vec<Expr>,
    is_guarded: bool,
    is_below: impl Fn(&Attribute) -> bool,
) -> Vec<Expr> {
    let can_move = |condition: &Expr| !condition.reads(|attr| !is_below(attr));
    let mut moved = take_movable(conditions, is_guarded, |condition| {
        can_move(condition).then(|| condition.clone())
    });
    moved.extend(conditions.iter().filter_map(|condition| implied(condition, &can_move)));
    moved
}
