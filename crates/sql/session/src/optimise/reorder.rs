//! Orders inner joins: always the pair of inputs whose join looks smallest, and cross joins last.
//!
//! A condition that may fail waits for the joins that were written before it, which may guard it.

use firesteel_functions::Expr;
use firesteel_parser::ast::JoinKind;
use firesteel_types::with_stack;

use super::estimate::{Estimate, estimate};
use crate::plan::{ColumnSet, Operator, Plan, ids};

/// More inputs than this keep the order that they were written in.
const MOST_ORDERED: usize = 32;

struct Input {
    plan: Plan,
    columns: ColumnSet,
    estimate: Estimate,
}

struct Condition {
    expr: Expr,
    /// It can be applied once these columns have been joined.
    needs: ColumnSet,
}

/// Finds what each condition needs: its own columns and, if it may fail, those of every earlier
/// condition that is linked to its inputs.
fn with_needs(exprs: Vec<Expr>, inputs: &[Input]) -> Vec<Condition> {
    // The columns of each group of inputs that the conditions so far have linked.
    let mut groups = Vec::from_iter(inputs.iter().map(|input| input.columns.clone()));
    let mut conditions = Vec::new();
    for expr in exprs {
        let mut needs = ids(&expr.attrs());
        let touched = groups.extract_if(.., |group| !group.is_disjoint(&needs));
        let linked: ColumnSet = touched.flatten().collect();
        if expr.may_fail() {
            needs.extend(&linked);
        }
        groups.push(linked);
        conditions.push(Condition { expr, needs });
    }
    conditions
}

fn is_movable(plan: &Plan) -> bool {
    matches!(&plan.op, Operator::Join { kind: JoinKind::Inner, conditions, .. } if !conditions.iter().any(|it| it.is_volatile()))
}

fn count_inputs(plan: &Plan) -> usize {
    if is_movable(plan) {
        plan.inputs.iter().map(|it| with_stack(|| count_inputs(it))).sum()
    } else {
        1
    }
}

fn gather(mut plan: Plan, inputs: &mut Vec<Input>, all: &mut Vec<Expr>) {
    match (is_movable(&plan), &mut plan.op) {
        (true, Operator::Join { conditions, .. }) => {
            std::mem::take(&mut plan.inputs)
                .into_iter()
                .for_each(|input| gather(input, inputs, all));
            all.append(conditions);
        }
        _ => {
            reorder(&mut plan);
            inputs.push(Input { columns: plan.output(), estimate: estimate(&plan), plan });
        }
    }
}

pub(super) fn reorder(plan: &mut Plan) {
    if !(3..=MOST_ORDERED).contains(&count_inputs(plan)) {
        return plan.inputs.iter_mut().for_each(|input| with_stack(|| reorder(input)));
    }
    let (mut inputs, mut conditions) = (Vec::new(), Vec::new());
    gather(plan.take(), &mut inputs, &mut conditions);
    let mut conditions = with_needs(conditions, &inputs);
    while inputs.len() > 1 {
        let fits = |condition: &Condition, a: &Input, b: &Input| {
            condition.needs.iter().all(|id| a.columns.contains(id) || b.columns.contains(id))
        };
        let trial = |(a, b): (usize, usize)| {
            let own = || {
                conditions.iter().filter(|it| fits(it, &inputs[a], &inputs[b])).map(|it| &it.expr)
            };
            let is_cross = !own().any(|it| matches!(it.function(), "=" | "<=>"))
                && inputs[a].estimate.rows.min(inputs[b].estimate.rows) > 1.0;
            (
                is_cross,
                own().next().is_none(),
                inputs[a].estimate.clone().joined(&inputs[b].estimate, own()),
                a,
                b,
            )
        };
        let trials = (1..inputs.len()).flat_map(|b| (0..b).map(move |a| (a, b))).map(trial);
        let (.., estimate, a, b) = trials
            .min_by(|x, y| (x.0, x.1).cmp(&(y.0, y.1)).then(x.2.rows.total_cmp(&y.2.rows)))
            .expect("there are two inputs");
        let (right, left) = (inputs.remove(b), inputs.remove(a));
        let own =
            conditions.extract_if(.., |it| fits(it, &left, &right)).map(|it| it.expr).collect();
        inputs.insert(
            a,
            Input {
                columns: &left.columns | &right.columns,
                estimate,
                plan: left.plan.join(right.plan, JoinKind::Inner, own),
            },
        );
    }
    *plan = inputs
        .remove(0)
        .plan
        .then(Operator::Filter(conditions.into_iter().map(|it| it.expr).collect()));
}
