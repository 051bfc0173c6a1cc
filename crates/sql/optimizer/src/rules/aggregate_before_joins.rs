//! Aggregates one side of a join before it is joined, if that leaves far fewer rows.
//!
//! To total sales by each customer's name and address, it is cheaper to total them by the customer's
//! key first, and join those totals. The side is grouped by every column of it that is read later, so
//! the rows of a group would all have met the same partners and ended in the same groups. The
//! aggregate above then combines the totals.
//!
//! The first step also sees rows that the join would have dropped. So it does not apply if an argument
//! or a total can fail.

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{AggregateCall, ColumnSet, Operator, Plan, Side, ids};
use firesteel_types::{Type, with_stack};

use crate::{Estimate, Estimator, Phase, Rule};

pub(super) const RULE: Rule = Rule::new("AggregateBeforeJoins", Phase::Cost, |plan, context| {
    if plan.nodes().any(|node| join_below(node).is_some()) {
        let estimate = context.estimator.estimate(plan);
        rewrite(plan, &estimate, context.estimator);
    }
});

/// The first step must be expected to leave at most one row in this many.
const LEAST_REDUCTION: f64 = 4.0;
/// A smaller other side is broadcast, and an aggregate then groups by its rows at little cost.
const LEAST_OTHER_SIDE_ROWS: f64 = 200_000.0;
/// A sum of decimals is given ten more digits than they have, and can overflow if it lacks those.
const MOST_SUMMED_DIGITS: u8 = 28;

fn rewrite(plan: &mut Plan, estimate: &Estimate, estimator: &Estimator) {
    for (input, estimate) in plan.inputs.iter_mut().zip(&estimate.inputs) {
        with_stack(|| rewrite(input, estimate, estimator));
    }
    let Some(join) = join_below(plan) else { return };
    let has_projection = matches!(plan.inputs[0].op, Operator::Project(_));
    let joined = if has_projection { &estimate.inputs[0].inputs[0] } else { &estimate.inputs[0] };
    let rows = |side: Side| joined.inputs[side.index()].rows;
    let side = if rows(Side::Left) >= rows(Side::Right) { Side::Left } else { Side::Right };

    let is_padded = side == Side::Right && !is_inner(join);
    let drops_most_rows = joined.rows < rows(side) / 2.0;
    if is_padded || drops_most_rows || rows(side.opposite()) < LEAST_OTHER_SIDE_ROWS {
        return;
    }
    let Some(step) = FirstStep::of(plan, join, side) else { return };
    let groups = estimator.combinations(&step.keys, joined.inputs[side.index()].size());
    if groups * LEAST_REDUCTION <= rows(side) {
        step.insert(plan, side);
    }
}

/// The join that `plan` aggregates, with at most a projection between them.
fn join_below(plan: &Plan) -> Option<&Plan> {
    let Operator::Aggregate { keys, calls } = &plan.op else { return None };
    let input = &plan.inputs[0];
    let join = if let Operator::Project(_) = input.op { &input.inputs[0] } else { input };
    let Operator::Join { kind: JoinKind::Inner | JoinKind::Left, conditions, .. } = &join.op else {
        return None;
    };
    let is_volatile = input.op.is_volatile() || conditions.iter().any(Expr::is_volatile);
    (!keys.is_empty() && !is_volatile && calls.iter().all(can_start_early)).then_some(join)
}

fn is_inner(join: &Plan) -> bool {
    matches!(join.op, Operator::Join { kind: JoinKind::Inner, .. })
}

fn can_start_early(call: &AggregateCall) -> bool {
    let is_too_long = |argument: &Attribute| matches!(argument.ty, Type::Decimal(digits, _) if digits > MOST_SUMMED_DIGITS);
    call.primitive.combiner().is_some() && !call.args.iter().any(is_too_long)
}

/// What is done to one side before the join.
struct FirstStep {
    /// The projection's columns that the calls need.
    arguments: ColumnSet,
    keys: Vec<Attribute>,
}

impl FirstStep {
    /// `None` unless the calls' arguments can be computed from `side` alone, and without failing.
    fn of(aggregate: &Plan, join: &Plan, side: Side) -> Option<Self> {
        let Operator::Aggregate { keys, calls } = &aggregate.op else { return None };
        let projected = match &aggregate.inputs[0].op {
            Operator::Project(columns) => &columns[..],
            _ => &[],
        };
        let mut read_before =
            ids(calls.iter().flat_map(|call| call.args.iter().chain(&call.filter)));
        let mut read_after = keys.clone();
        let mut arguments = ColumnSet::default();
        for (column, value) in projected.iter().rev() {
            if !read_before.remove(&column.id) {
                read_after.extend(value.attrs());
            } else if value.may_fail() {
                return None;
            } else {
                arguments.insert(column.id);
                read_before.extend(ids(&value.attrs()));
            }
        }
        read_after.extend(join.op.exprs().into_iter().flat_map(Expr::attrs));

        let mut available = join.input(side).output();
        let redefines = projected.iter().any(|(column, _)| available.contains(&column.id));
        if redefines || !read_before.is_subset(&available) {
            return None;
        }
        available.extend(&arguments);
        read_after.retain(|column| available.remove(&column.id));
        let can_group = !read_after.is_empty() && !read_after.iter().any(|key| key.ty.is_nested());
        can_group.then_some(Self { arguments, keys: read_after })
    }

    fn insert(self, aggregate: &mut Plan, side: Side) {
        let Operator::Aggregate { calls, .. } = &mut aggregate.op else { return };
        let split = |call: &mut AggregateCall| {
            call.split_off_first_step(call.primitive.combiner().expect("it can start early"))
        };
        let first_step =
            Operator::Aggregate { keys: self.keys, calls: calls.iter_mut().map(split).collect() };

        let mut join = aggregate.inputs[0].take();
        let mut projected = Vec::new();
        let projection_origin = join.origin.clone();
        if let Operator::Project(columns) = &mut join.op {
            projected = std::mem::take(columns);
            join = join.into_input();
        }
        let (before, after) =
            projected.into_iter().partition(|(column, _)| self.arguments.contains(&column.id));
        let rows = join.input_mut(side).take();
        *join.input_mut(side) = rows
            .then_from(Operator::Project(before), &projection_origin)
            .then_from(first_step, &aggregate.origin);
        aggregate.inputs[0] = join.then_from(Operator::Project(after), &projection_origin);
    }
}
