//! Checks that a plan is well formed. Debug builds do so after each rule, to name the one at fault.

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{ColumnSet, Operator, Plan, ids};
use firesteel_types::{Type, with_stack};

/// Says what is wrong with `plan`, if anything is. It must give the columns of `output`.
pub fn validate(plan: &Plan, output: &[Attribute]) -> Result<(), String> {
    let available = check(plan)?;
    match output.iter().find(|attr| !available.contains(&attr.id)) {
        Some(lost) => Err(format!("the plan has lost its result {lost}")),
        None => Ok(()),
    }
}

/// Checks a node and those below it, and gives the columns that it has.
fn check(plan: &Plan) -> Result<ColumnSet, String> {
    let fault = |what: String| format!("`{}` {what}", plan.op);
    check_shape(plan).map_err(|what| fault(what.to_owned()))?;

    let mut inputs = Vec::new();
    for input in &plan.inputs {
        inputs.push(with_stack(|| check(input))?);
    }
    let defined = ids(plan.op.defined());
    let reads_its_own = matches!(plan.op, Operator::Project(_) | Operator::Scan(_));
    let mut missing = None;
    plan.op.each_read(&mut |attr| {
        let is_own = reads_its_own && defined.contains(&attr.id);
        if !is_own && !inputs.iter().any(|input| input.contains(&attr.id)) {
            missing = Some(attr.clone());
        }
    });
    if let Some(attr) = missing {
        return Err(fault(format!("reads {attr}, which its inputs do not give")));
    }
    if let (Operator::Join { .. }, [left, right]) = (&plan.op, &inputs[..])
        && !left.is_disjoint(right)
    {
        return Err(fault("has one column on both sides".to_owned()));
    }

    // Adding the smaller sets to the largest keeps a long chain linear.
    inputs.truncate(plan.visible_inputs().len());
    inputs.sort_by_key(ColumnSet::len);
    let mut available = inputs.pop().unwrap_or_default();
    available.extend(inputs.into_iter().flatten().chain(defined));
    if let Operator::Aggregate { keys, .. } = &plan.op {
        available.extend(ids(keys));
    }
    Ok(available)
}

fn check_shape(plan: &Plan) -> Result<(), &'static str> {
    let is_condition = |expr: &Expr| matches!(expr.ty, Type::Boolean | Type::Null);
    let expected_inputs = match &plan.op {
        Operator::Range { .. }
        | Operator::Scan(_)
        | Operator::Stored { .. }
        | Operator::Shared { .. }
        | Operator::WorkingTable { .. } => 0,
        Operator::Join { .. } | Operator::Recursive { .. } => 2,
        Operator::Union { sources, .. } => sources.len(),
        _ => 1,
    };
    if plan.inputs.len() != expected_inputs {
        return Err("has the wrong number of inputs");
    }
    match &plan.op {
        Operator::Join { kind: JoinKind::Right, .. } => Err("is a right join"),
        Operator::Filter(conditions) | Operator::Join { conditions, .. }
            if !conditions.iter().all(is_condition) =>
        {
            Err("has a condition that is not a boolean")
        }
        Operator::Union { output, sources }
            if sources.iter().any(|source| source.len() != output.len()) =>
        {
            Err("has inputs of different widths")
        }
        _ => Ok(()),
    }
}
