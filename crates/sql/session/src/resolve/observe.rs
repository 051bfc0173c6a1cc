//! `observe`, whose metrics are aggregates of the rows that pass.

use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_parser::ast::{self, Call};
use firesteel_plan::{Metrics, Observation, Operator, ids};
use firesteel_types::{Result, analysis, unsupported};

use super::{Relation, Resolver};

impl Resolver<'_> {
    /// The metrics are resolved as a query of their own. What that does before its first aggregate
    /// joins the observed plan, and the rest waits until the rows have passed.
    pub(super) fn observe(
        &mut self,
        mut input: Relation,
        name: &str,
        metrics: &[ast::Expr],
    ) -> Result<Relation> {
        metrics.iter().try_for_each(check_metric)?;
        let Relation { mut plan, scope } =
            self.group(input.clone(), Vec::new(), metrics.to_vec())?;
        let mut steps = Vec::new();
        while plan.size > input.plan.size {
            if plan.inputs.len() != 1 {
                return Err(unsupported!("a subquery in an observed metric"));
            }
            let step;
            (step, plan) = plan.pop();
            steps.push(step);
        }
        // Some aggregates see a copy of each row for each of their arguments. One copy goes on.
        let mut only_first_copy = Vec::new();
        let (keys, calls) = loop {
            match steps.pop().expect("the metrics have an aggregate") {
                Operator::Aggregate { keys, calls } => break (keys, calls),
                step => {
                    if let Operator::Expand { output: added, rows: copies } = &step {
                        let first = [added[0].expr(), copies[0][0].clone()];
                        only_first_copy.push(self.b.call("=", first)?);
                    }
                    plan = plan.then(step);
                }
            }
        };
        steps.reverse();
        let read = calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        let mut seen = ids([]);
        let arguments: Vec<Attribute> =
            keys.iter().chain(read).filter(|attr| seen.insert(attr.id)).cloned().collect();
        let metrics = Arc::new(Metrics {
            name: name.to_owned(),
            frame: self.frame,
            arguments: arguments.clone(),
            keys,
            calls,
            finish: steps,
            output: super::scope::attrs(&scope.columns),
            fields: scope.columns.iter().map(super::Column::field).collect(),
        });
        input.plan = plan.then(Operator::Observe(Observation { arguments, metrics }));
        Ok(input.then(Operator::Filter(only_first_copy)))
    }
}

fn check_metric(metric: &ast::Expr) -> Result<()> {
    let has = |test: fn(&Call) -> bool| {
        metric.any(&mut |part| matches!(part, ast::Expr::Call(call) if test(call)))
    };
    if has(|call| call.over.is_some()) {
        return Err(analysis!(
            "INVALID_OBSERVED_METRICS.WINDOW_EXPRESSIONS_UNSUPPORTED",
            "An observed metric cannot have a window. Compute it as a column first."
        ));
    }
    Ok(())
}
