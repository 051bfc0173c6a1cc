//! Tells a window that a filter above it keeps only the first rows of each partition.
//!
//! With `rank() OVER (…) <= 10`, most rows can then be dropped before they are shuffled and sorted.
//! A rank depends only on the rows before its own, so those that stay keep theirs. It does not apply if
//! the window computes anything else, which may need the later rows.

use firesteel_functions::{Attribute, Comparison, Expr, Ranking};
use firesteel_plan::{Operator, Plan, RankLimit, WindowCall, WindowFunction};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("LimitRanks", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut rewrite));

/// Each task keeps this many keys in order for each partition.
const GREATEST_LIMIT: i64 = 1000;

fn rewrite(plan: &mut Plan) {
    if plan.op.is_volatile() {
        return;
    }
    let Operator::Filter(conditions) = &plan.op else { return };
    let Operator::Window(window) = &mut plan.inputs[0].op else { return };
    if window.order.is_empty() || !window.calls.iter().all(is_rank) {
        return;
    }
    // A row beyond the limit may get too low a rank, which must not make an earlier condition fail.
    let mut harmless = conditions.iter().take_while(|condition| !condition.may_fail());
    window.rank_limit = harmless.find_map(|condition| {
        window.calls.iter().find_map(|call| {
            let rank = greatest_passing(condition, &call.output)?;
            let is_dense = call.function == WindowFunction::Ranking(Ranking::DenseRank);
            (1..=GREATEST_LIMIT)
                .contains(&rank)
                .then_some(RankLimit { rank: rank as usize, is_dense })
        })
    });
}

fn is_rank(call: &WindowCall) -> bool {
    matches!(
        call.function,
        WindowFunction::Ranking(Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank)
    )
}

/// The greatest value of `rank` that passes `condition`, if that compares it with a constant.
pub(super) fn greatest_passing(condition: &Expr, rank: &Attribute) -> Option<i64> {
    let (comparison, [left, right]) = (condition.comparison()?, &condition.args[..]) else {
        return None;
    };
    let (comparison, bound) = match (left.attr(), right.attr()) {
        (Some(column), _) if column == rank => (comparison, right),
        (_, Some(column)) if column == rank => (comparison.swapped(), left),
        _ => return None,
    };
    let bound = bound.value()?.int()?;
    match comparison {
        Comparison::Equal | Comparison::LessOrEqual => Some(bound),
        Comparison::Less => bound.checked_sub(1),
        _ => None,
    }
}
