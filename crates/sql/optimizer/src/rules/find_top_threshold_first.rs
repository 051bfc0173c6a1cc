//! Reads a wide table twice for `ORDER BY … LIMIT n`, in order to decode almost none of it.
//!
//! The first read takes only the first sort key, and finds its value in the nth row. The second takes
//! all the columns, but only of the rows that reach that threshold. Those include the first n, and
//! the sort and the limit stay, so no answer changes. It applies only to a table that stores its
//! columns apart, and not if anything is volatile, since the two reads could then differ.

use firesteel_functions::{Attribute, Builder, Primitive};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{AggregateCall, Operator, Plan, Scan, SortKey, ids, renumber};
use firesteel_types::Result;

use crate::rereading::{below_projections, rereadable_scan};
use crate::{Phase, Rule, row_bytes};

pub(super) const RULE: Rule = Rule::new("FindTopThresholdFirst", Phase::Cost, |plan, context| {
    if plan.nodes().any(|node| top_rows_of_wide_scan(node).is_some()) {
        plan.rewrite_up(&mut |node| rewrite(node, context.builder));
    }
});

/// The table must have this many rows for each that is wanted, or most pages would have one.
const LEAST_ROWS_PER_WANTED_ROW: f64 = 10_000.0;
/// Its rows must be this many times as wide as what the first read takes of them.
const LEAST_WIDTH_RATIO: f64 = 4.0;

/// If the rule applies to the limit at the top of `plan`: how many rows it needs, how far below it
/// the sort is, and the sort's first key.
fn top_rows_of_wide_scan(plan: &Plan) -> Option<(usize, usize, &SortKey)> {
    let Operator::Limit { skip, count: Some(count @ 1..) } = plan.op else { return None };
    let (projections, sort) = below_projections(&plan.inputs[0]);
    let Operator::Sort { keys, is_global: true } = &sort.op else { return None };
    let scan = rereadable_scan(&sort.inputs[0])?;
    let wanted = skip.saturating_add(count);
    let applies = !keys[0].attr.ty.is_nested()
        && is_wide(scan, &keys[0].attr)
        && scan.table.statistics(&scan.request()).rows?
            >= wanted as f64 * LEAST_ROWS_PER_WANTED_ROW;
    applies.then_some((wanted, projections + 1, &keys[0]))
}

fn is_wide(scan: &Scan, key: &Attribute) -> bool {
    let filtered: Vec<Attribute> = scan.filters.iter().flat_map(|filter| filter.attrs()).collect();
    let filtered = ids(&filtered);
    let columns = scan.columns.iter().map(|column| &column.attr);
    let read_first =
        columns.clone().filter(|column| filtered.contains(&column.id) && *column != key);
    row_bytes(columns) >= LEAST_WIDTH_RATIO * row_bytes(read_first.chain([key]))
}

fn rewrite(plan: &mut Plan, builder: &Builder) {
    let Some((wanted, depth, key)) = top_rows_of_wide_scan(plan) else { return };
    let key = key.clone();
    let sort = (0..depth).fold(plan, |node, _| &mut node.inputs[0]);
    if let Ok(filtered) = reaching_threshold(&sort.inputs[0], &key, wanted, builder) {
        sort.inputs[0] = filtered.with_origin(&sort.origin);
    }
}

/// The rows of `input` whose `key` sorts no later than that of row number `wanted`, or is null.
fn reaching_threshold(
    input: &Plan,
    key: &SortKey,
    wanted: usize,
    builder: &Builder,
) -> Result<Plan> {
    let (first_read, new_ids) = input.twin();
    let mut first_key = key.clone();
    renumber(&mut first_key.attr, &new_ids);
    let threshold = Attribute::new("threshold", key.attr.ty.clone());
    let last_key = AggregateCall {
        output: threshold.clone(),
        primitive: Primitive::Last { skips_nulls: true },
        args: vec![first_key.attr.clone()],
        filter: None,
    };
    let steps = [
        Operator::Sort { keys: vec![first_key], is_global: true },
        Operator::limit(wanted),
        Operator::Aggregate { keys: Vec::new(), calls: vec![last_key] },
    ];
    let one_row =
        steps.into_iter().fold(first_read, |below, op| below.then_from(op, &input.origin));
    let template = match key.direction.descending {
        true => "a >= b or a is null or b is null",
        false => "a <= b or a is null or b is null",
    };
    let reaches = builder.expand(template, &[key.attr.expr(), threshold.expr()])?;
    Ok(input.clone().join(one_row, JoinKind::Inner, vec![reaches]))
}
