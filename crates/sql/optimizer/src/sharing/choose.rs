//! Decides which of a query's repeated subplans are computed once.
//!
//! Sharing has a price. The result must be stored, and what surrounds one reader can no longer
//! reach into it: a runtime filter, a join order or a limit. So a subplan is copied when running it
//! again is cheap, or when each copy is likely to do only a small part of the work.
//!
//! The largest subplans are decided first. Copying one adds to the uses of its inputs, which get
//! their own turn later.

use std::collections::BTreeMap;

use firesteel_parser::ast::JoinKind;
use firesteel_plan::{Fingerprint, Operator, Plan, Side};
use foldhash::HashMap;

use super::{Indexes, Place};

/// Joins of more operators than this are shared, even if each reader wants only some rows.
const LARGEST_COPIED_JOIN: usize = 40;
/// Copies of a cheap subplan may have this many operators in all. The bound is what keeps a plan
/// that doubles at each step from growing.
const MOST_COPIED_OPERATORS: usize = 128;
/// A cross join is copied for at most this many readers.
const MOST_COPIED_CROSS_JOINS: usize = 16;

/// When a repeated subplan is shared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// Whenever that looks cheaper.
    IfCheaper,
    /// Only when copies would make the plan too large, or could change an answer.
    OnlyIfNeeded,
}

/// All the uses of one subplan.
struct Uses<'a> {
    /// One of them.
    example: Place<'a>,
    count: usize,
    /// Whether every one of them is below a filter, a join or a limit that may reach into it.
    are_all_restricted: bool,
}

/// Gives one place at which each of the subplans to be shared occurs.
pub(super) fn choose<'a>(
    root: Place<'a>,
    indexes: &mut Indexes<'a>,
    sharing: Sharing,
) -> HashMap<Fingerprint, Place<'a>> {
    let order = |place: &Place<'_>| (place.summary().height, place.summary().fingerprint);
    let mut chosen = HashMap::default();
    let mut undecided = BTreeMap::new();
    undecided.insert(order(&root), Uses { example: root, count: 1, are_all_restricted: false });

    // Whatever reads a subplan is higher than it, so the highest has had all its uses counted.
    while let Some(((_, fingerprint), mut uses)) = undecided.pop_last() {
        uses.example = indexes.resolve(uses.example);
        if should_share(&uses, indexes, sharing) {
            chosen.insert(fingerprint, uses.example.clone());
            uses.count = 1;
            uses.are_all_restricted = false;
        }
        for (position, input) in uses.example.inputs().enumerate() {
            let is_restricted = restricts(uses.example.plan(), position, uses.are_all_restricted);
            let no_uses = Uses { example: input.clone(), count: 0, are_all_restricted: true };
            let of_input = undecided.entry(order(&input)).or_insert(no_uses);
            of_input.count = of_input.count.saturating_add(uses.count);
            of_input.are_all_restricted &= is_restricted;
            // Reading a shared plan would mean indexing it, which another example can save.
            if matches!(of_input.example.plan().op, Operator::Shared { .. }) {
                of_input.example = input;
            }
        }
    }
    chosen
}

/// Whether `plan` may need only some rows of its input at `position`.
fn restricts(plan: &Plan, position: usize, is_restricted_itself: bool) -> bool {
    match &plan.op {
        Operator::Filter(_) | Operator::Limit { .. } => true,
        Operator::Join { kind: JoinKind::Inner | JoinKind::Semi, mark: None, .. } => true,
        Operator::Join { kind, .. } => {
            is_restricted_itself || (*kind != JoinKind::Full && position == Side::Right.index())
        }
        Operator::Aggregate { keys, .. } if keys.is_empty() => false,
        _ => is_restricted_itself,
    }
}

fn should_share<'a>(uses: &Uses<'a>, indexes: &mut Indexes<'a>, sharing: Sharing) -> bool {
    let plan = uses.example.plan();
    let summary = uses.example.summary();
    // Spark calls a function that is not deterministic again for each use of a DataFrame.
    if uses.count == 1 || summary.is_nondeterministic || summary.is_within_recursion {
        return false;
    }
    // Copies may see their rows in different orders, and would then draw different numbers.
    if plan.op.is_volatile() && summary.has_costly_operator {
        return true;
    }
    match &plan.op {
        // A reader's own conditions may guard these columns, and a hint is meant for its join.
        Operator::Project(_) | Operator::BroadcastHint => return false,
        // In `FROM a, b WHERE …`, it is each reader that brings the join's keys.
        Operator::Join { kind: JoinKind::Inner, conditions, .. }
            if !conditions.iter().any(|condition| condition.is_equality())
                && uses.are_all_restricted
                && uses.count <= MOST_COPIED_CROSS_JOINS =>
        {
            return false;
        }
        _ => {}
    }

    if !summary.has_costly_operator || sharing == Sharing::OnlyIfNeeded {
        let copied_operators = summary.size.saturating_mul(uses.count);
        return summary.has_branches && copied_operators > MOST_COPIED_OPERATORS;
    }
    summary.calls_python
        || !uses.are_all_restricted
        || summary.size > LARGEST_COPIED_JOIN
        || gives_few_rows(uses.example.clone(), indexes)
}

/// Whether its result is likely to be much smaller than what it reads, and so cheap to store.
fn gives_few_rows<'a>(place: Place<'a>, indexes: &mut Indexes<'a>) -> bool {
    let place = indexes.resolve(place);
    match place.plan().op {
        Operator::Aggregate { .. } | Operator::Limit { .. } | Operator::Recursive { .. } => true,
        Operator::Join { .. } | Operator::Unnest { .. } => false,
        _ => {
            let mut inputs = place.inputs().peekable();
            inputs.peek().is_some() && inputs.all(|input| gives_few_rows(input, indexes))
        }
    }
}
