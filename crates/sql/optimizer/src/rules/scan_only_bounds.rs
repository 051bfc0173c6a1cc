//! Tells a table that only `count(*)`, `min` and `max` are wanted of it, which its metadata may have.
//!
//! The aggregate stays, so the table is free to give its real rows. It does not apply if rows are
//! filtered or grouped by anything but partition columns, since that needs each row's own values.

use firesteel_functions::{Attribute, Expr, Primitive};
use firesteel_plan::{AggregateCall, ColumnSet, Operator, Plan, ids};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("ScanOnlyBounds", Phase::Cost, |plan, _| plan.rewrite_up(&mut rewrite));

fn rewrite(plan: &mut Plan) {
    let Operator::Aggregate { keys, calls } = &plan.op else { return };
    let mut below = &mut plan.inputs[0];
    // `count(*)` counts a constant.
    let mut constants = ColumnSet::default();
    if let Operator::Project(columns) = &below.op {
        if columns.iter().any(|(_, value)| value.value().is_none()) {
            return;
        }
        constants = ids(columns.iter().map(|(column, _)| column));
        below = &mut below.inputs[0];
    }
    let Operator::Scan(scan) = &mut below.op else { return };
    constants.extend(ids(&scan.request().partition_columns(&*scan.table)));

    let is_constant = |column: &Attribute| constants.contains(&column.id);
    let is_bound = |call: &AggregateCall| matches!(call.primitive, Primitive::Min | Primitive::Max);
    let needs_only_bounds = |call: &AggregateCall| {
        call.filter.iter().all(is_constant) && (is_bound(call) || call.args.iter().all(is_constant))
    };
    let keeps_whole_partitions =
        |filter: &Expr| !filter.is_volatile() && !filter.reads(|column| !is_constant(column));
    scan.wants_only_bounds = calls.iter().any(is_bound)
        && calls.iter().all(needs_only_bounds)
        && keys.iter().all(is_constant)
        && scan.filters.iter().all(keeps_whole_partitions);
}
