//! Finds the inputs that a rule may read twice, with the same rows both times.

use firesteel_plan::{Operator, Plan, Scan};

/// The first node, from `plan` down, that is not a plain projection, and how far down it is.
pub(crate) fn below_projections(plan: &Plan) -> (usize, &Plan) {
    let is_passed = |node: &Plan| matches!(node.op, Operator::Project(_)) && !node.op.is_volatile();
    plan.nodes().enumerate().find(|(_, node)| !is_passed(node)).expect("a plan has a leaf")
}

/// The scan that `plan` projects, if nothing is volatile and its table stores its columns apart.
pub(crate) fn rereadable_scan(plan: &Plan) -> Option<&Scan> {
    let Operator::Scan(scan) = &below_projections(plan).1.op else { return None };
    let is_volatile = scan.filters.iter().any(|filter| filter.is_volatile());
    (scan.table.is_columnar() && !is_volatile).then_some(scan)
}
