//! Tells a table how many rows a `LIMIT` needs, so that a source such as a database can send fewer.
//!
//! The limit itself stays, so the table is free to give more. Only projections may lie between the
//! two, since anything else could drop rows or order them.

use firesteel_plan::{Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("PushLimitIntoScan", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut push));

fn push(plan: &mut Plan) {
    let Operator::Limit { skip, count: Some(count) } = plan.op else { return };
    let mut below = &mut plan.inputs[0];
    while let Operator::Project(_) = below.op {
        below = &mut below.inputs[0];
    }
    if let Operator::Scan(scan) = &mut below.op {
        scan.limit = Some(skip.saturating_add(count));
    }
}
