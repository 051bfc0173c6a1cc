//! Computes columns that may fail after a filter or a semi join, when that does not read them.
//!
//! A guard usually moves below the columns that it guards. One that reads a random number or a
//! Python function's result cannot, and neither can a semi join, so the columns move above it. They
//! are then computed only for the rows that are kept, and no value changes.

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{ColumnSet, Operator, Plan, ids};

/// Takes such columns out of the top of `input`, in the order in which to compute them.
pub(super) fn take_fallible_columns<'a>(
    input: &mut Plan,
    guard: impl IntoIterator<Item = &'a Expr>,
) -> Vec<(Attribute, Expr)> {
    let mut needed: ColumnSet =
        guard.into_iter().flat_map(|condition| ids(&condition.attrs())).collect();
    let mut taken = Vec::new();
    let mut plan = input;
    loop {
        match &mut plan.op {
            Operator::Project(columns) => taken.extend(take_unneeded(columns, &mut needed)),
            Operator::Python { call, arguments, keeps_input: true, .. } if call.keeps_rows() => {
                needed.extend(ids(&*arguments));
            }
            _ => break,
        }
        plan = &mut plan.inputs[0];
    }
    taken.reverse();
    taken
}

/// Takes the columns that are not `needed`, the last first, if any of them may fail. What the
/// columns that stay read becomes needed too.
fn take_unneeded(
    columns: &mut Vec<(Attribute, Expr)>,
    needed: &mut ColumnSet,
) -> Vec<(Attribute, Expr)> {
    let has_fallible =
        columns.iter().any(|(attr, expr)| !needed.contains(&attr.id) && expr.may_fail());
    let mut taken = Vec::new();
    for (attr, expr) in std::mem::take(columns).into_iter().rev() {
        if has_fallible && !needed.contains(&attr.id) && !expr.is_volatile() {
            taken.push((attr, expr));
        } else {
            needed.extend(ids(&expr.attrs()));
            columns.push((attr, expr));
        }
    }
    columns.reverse();
    taken
}
