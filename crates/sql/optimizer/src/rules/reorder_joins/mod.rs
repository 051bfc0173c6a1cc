//! Orders joins by their estimated sizes: always the smallest result next, and cross joins last.
//!
//! Inner joins can be done in any order. A left, semi or anti join only looks rows of its left
//! input up in its right one. So it can be done at any time once the tables that its conditions
//! read have been joined: `(a JOIN b) LEFT JOIN c ON a.x = c.x` is `(a LEFT JOIN c) JOIN b`.
//!
//! Nothing moves across a full join, into the right input of an outer join, or past a volatile
//! condition. A condition that may fail waits for the joins written before it, which may guard it.

mod graph;

use firesteel_functions::Expr;
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{Operator, Plan};
use firesteel_types::with_stack;

use self::graph::{Condition, InputSet, JoinGraph, Lookup, Movable};
use crate::estimate::Size;
use crate::{Estimator, Phase, Rule};

pub(super) const RULE: Rule = Rule::new("ReorderJoins", Phase::Cost, |plan, context| {
    // Estimates read tables' statistics, which a plan without a choice of order can do without.
    if plan.nodes().any(|node| Movable::for_joins_at(node).is_some()) {
        reorder(plan, context.estimator);
    }
});

/// Orders the joins within `plan`, and gives its size.
fn reorder(plan: &mut Plan, estimator: &mut Estimator) -> Size {
    with_stack(|| {
        let Some(movable) = Movable::for_joins_at(plan) else {
            let inputs: Vec<Size> =
                plan.inputs.iter_mut().map(|input| reorder(input, estimator)).collect();
            return estimator.size_of(&plan.op, &inputs);
        };
        let graph = JoinGraph::new(plan.take(), movable, &mut |input| reorder(input, estimator));
        let joined = order(graph, estimator);
        *plan = joined.plan;
        joined.size
    })
}

/// Some inputs that have been joined.
struct Joined {
    plan: Plan,
    size: Size,
    inputs: InputSet,
}

/// A join that could be done next, with its operands' positions.
#[derive(Clone, Copy)]
enum Step {
    Inner { left: usize, right: usize },
    Lookup { left: usize, lookup: usize },
}

/// How much is to be said against a step. The fields count in their order.
#[derive(PartialEq, PartialOrd)]
struct Cost {
    lacks_keys: bool,
    lacks_conditions: bool,
    rows: f64,
}

fn order(mut graph: JoinGraph, estimator: &mut Estimator) -> Joined {
    while graph.joined.len() > 1 || !graph.lookups.is_empty() {
        let costs = possible_steps(&graph).map(|step| (cost(&graph, step, estimator), step));
        let best = costs.reduce(|best, next| if next.0 < best.0 { next } else { best });
        match best.expect("the order that was written is always possible").1 {
            Step::Inner { left, right } => join_inner(&mut graph, left, right, estimator),
            Step::Lookup { left, lookup } => join_lookup(&mut graph, left, lookup, estimator),
        }
    }
    graph.joined.remove(0)
}

fn possible_steps(graph: &JoinGraph) -> impl Iterator<Item = Step> {
    let count = graph.joined.len();
    let inner =
        (1..count).flat_map(|right| (0..right).map(move |left| Step::Inner { left, right }));
    let lookups = graph.lookups.iter().enumerate().filter_map(|(position, lookup)| {
        let left = graph.joined.iter().position(|joined| joined.inputs.contains(lookup.needs))?;
        Some(Step::Lookup { left, lookup: position })
    });
    inner.chain(lookups)
}

fn cost(graph: &JoinGraph, step: Step, estimator: &mut Estimator) -> Cost {
    match step {
        Step::Inner { left, right } => {
            let left = &graph.joined[left];
            let right = &graph.joined[right];
            let inputs = left.inputs.with(right.inputs);
            let ready =
                graph.conditions.iter().filter(|condition| inputs.contains(condition.needs));
            let conditions: Vec<&Expr> = ready.map(|condition| &condition.expr).collect();
            // A join with a single row multiplies nothing.
            let has_single_row = left.size.rows.min(right.size.rows) <= 1.0;
            Cost {
                lacks_keys: !has_single_row && !conditions.iter().any(|expr| expr.is_equality()),
                lacks_conditions: conditions.is_empty(),
                rows: estimator.joined(JoinKind::Inner, left.size, right.size, conditions).rows,
            }
        }
        Step::Lookup { left, lookup } => {
            let Lookup { join, right, .. } = &graph.lookups[lookup];
            let left = graph.joined[left].size;
            // A large right input is best left until a runtime filter can rule most of it out.
            let rows = estimator.size_of(join, &[left, right.size]).rows + right.size.rows;
            // A small one that drops most rows is a filter in all but name, and cannot come too soon.
            let is_a_filter = rows < left.rows / 2.0;
            Cost {
                lacks_keys: false,
                lacks_conditions: false,
                rows: if is_a_filter { 0.0 } else { rows },
            }
        }
    }
}

fn join_inner(
    graph: &mut JoinGraph,
    left_position: usize,
    right_position: usize,
    estimator: &mut Estimator,
) {
    let right = graph.joined.remove(right_position);
    let left = graph.joined.remove(left_position);
    let inputs = left.inputs.with(right.inputs);
    let (conditions, origin) = take_ready(graph, inputs);
    let join = Operator::join(JoinKind::Inner, conditions);
    let size = estimator.size_of(&join, &[left.size, right.size]);
    let plan = Plan::new(join, vec![left.plan, right.plan]).with_origin(&origin);
    graph.joined.insert(left_position, Joined { plan, size, inputs });
}

fn join_lookup(
    graph: &mut JoinGraph,
    left_position: usize,
    lookup: usize,
    estimator: &mut Estimator,
) {
    let Lookup { join, right, origin, .. } = graph.lookups.remove(lookup);
    let left = graph.joined.remove(left_position);
    let inputs = left.inputs.with(right.inputs);
    let size = estimator.size_of(&join, &[left.size, right.size]);
    let plan = Plan::new(join, vec![left.plan, right.plan]).with_origin(&origin);

    // A condition of an inner join may have been waiting for the columns that this adds.
    let (conditions, origin) = take_ready(graph, inputs);
    let filter = Operator::Filter(conditions);
    let size = estimator.size_of(&filter, &[size]);
    let plan = plan.then_from(filter, &origin);
    graph.joined.insert(left_position, Joined { plan, size, inputs });
}

/// Takes the conditions that need only `inputs`, and gives the origin of the first.
fn take_ready(graph: &mut JoinGraph, inputs: InputSet) -> (Vec<Expr>, firesteel_types::Origin) {
    let ready: Vec<Condition> =
        graph.conditions.extract_if(.., |condition| inputs.contains(condition.needs)).collect();
    let origin = ready.first().map_or(&graph.origin, |condition| &condition.origin).clone();
    (ready.into_iter().map(|condition| condition.expr).collect(), origin)
}
