//! `observe`, whose metrics are aggregates of the rows that pass.

use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_parser::ast;
use firesteel_plan::{ColumnSet, Metrics, Observation, Operator, Plan};
use firesteel_types::{Result, analysis, unsupported};

use crate::{Relation, Resolver};

impl Resolver<'_> {
    /// The metrics are resolved as a query of their own. What that does before its first aggregate
    /// joins the observed plan, and the rest waits until the rows have passed.
    pub(super) fn observe(
        &mut self,
        input: Relation,
        name: &str,
        metrics: &[ast::Expr],
    ) -> Result<Relation> {
        metrics.iter().try_for_each(check_metric)?;
        let query = self.group(input.clone(), Vec::new(), metrics.to_vec())?;
        let output = query.attrs();
        let fields = query.fields();
        let mut operators = operators_above(query.plan, &input.plan)?.into_iter();

        let Relation { mut plan, scope } = input;
        // Some aggregates see a copy of each row for each of their arguments. One copy goes on.
        let mut is_first_copy = Vec::new();
        let (keys, calls) = loop {
            let op = operators.next().expect("the metrics have an aggregate");
            match op {
                Operator::Aggregate { keys, calls } => break (keys, calls),
                Operator::Expand { ref output, ref rows } => {
                    is_first_copy
                        .push(self.builder.call("=", [output[0].expr(), rows[0][0].clone()])?);
                }
                _ => {}
            }
            plan = plan.then(op);
        };

        let read_by_calls = calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        let mut seen = ColumnSet::default();
        let arguments: Vec<Attribute> =
            keys.iter().chain(read_by_calls).filter(|attr| seen.insert(attr.id)).cloned().collect();
        let metrics = Arc::new(Metrics {
            name: name.to_owned(),
            frame: self.current_frame,
            arguments: arguments.clone(),
            keys,
            calls,
            finish: operators.collect(),
            output,
            fields,
        });
        let observed = plan.then(Operator::Observe(Observation { arguments, metrics }));
        Ok(Relation { plan: observed.then(Operator::Filter(is_first_copy)), scope })
    }
}

/// The operators that `plan` has put on top of `input`, from the lowest up.
fn operators_above(mut plan: Plan, input: &Plan) -> Result<Vec<Operator>> {
    let mut operators = Vec::new();
    while plan.size > input.size {
        if plan.inputs.len() != 1 {
            return Err(unsupported!("a subquery in an observed metric"));
        }
        let (op, below) = plan.pop();
        operators.push(op);
        plan = below;
    }
    operators.reverse();
    Ok(operators)
}

fn check_metric(metric: &ast::Expr) -> Result<()> {
    if metric.any(&mut |part| matches!(part, ast::Expr::Call(call) if call.over.is_some())) {
        return Err(analysis!(
            "INVALID_OBSERVED_METRICS.WINDOW_EXPRESSIONS_UNSUPPORTED",
            "An observed metric cannot have a window. Compute it as a column first."
        ));
    }
    Ok(())
}
