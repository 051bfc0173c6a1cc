//! Removes a sort whose order nothing can see: one below a global sort, or below an aggregate such
//! as `count` that gives the same for any order.
//!
//! Only the last order shows, and SQL promises nothing about rows that tie in it. Projections and
//! filters may lie between, unless they are volatile and so depend on where a row is. A sort below a
//! sort within partitions stays, since it decides which rows each partition has.

use firesteel_plan::{Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("RemoveRedundantSorts", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut remove))
        .in_group(super::SIMPLIFY);

fn remove(plan: &mut Plan) {
    let hides_order = match &plan.op {
        Operator::Sort { is_global, .. } => *is_global,
        // Groups come out in the order of their first rows, so a sort by the user may show in them.
        Operator::Aggregate { keys, calls } => {
            keys.is_empty() && calls.iter().all(|call| call.primitive.ignores_order())
        }
        _ => false,
    };
    if !hides_order {
        return;
    }
    // Going down by mutable references would copy each node that another plan shares.
    let passes_order_on = |op: &Operator| {
        matches!(op, Operator::Project(_) | Operator::Filter(_)) && !op.is_volatile()
    };
    let below = plan.nodes().skip(1);
    let depth = below.take_while(|node| passes_order_on(&node.op)).count();
    if matches!(plan.nodes().nth(depth + 1), Some(Plan { op: Operator::Sort { .. }, .. })) {
        let sort = (0..=depth).fold(plan, |node, _| &mut node.inputs[0]);
        *sort = sort.take().into_input();
    }
}
