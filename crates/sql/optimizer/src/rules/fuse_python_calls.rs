//! Makes one trip to Python for scalar UDFs that are evaluated straight after each other.
//!
//! A column that several of them read is then sent once, and a result that the next one reads stays
//! in the worker. Each function still sees the same rows, since no operator lay between them.
//!
//! It runs last, because no other rule can drop or move one call of a fused operator. It leaves
//! alone a function that is not deterministic, and one that takes an iterator, which reads its
//! input at its own pace.

use firesteel_plan::{CallInput, FusedCall, Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("FusePythonCalls", Phase::Cost, |plan, _| plan.rewrite_up(&mut fuse_with_input));

fn fuse_with_input(plan: &mut Plan) {
    let Operator::Python { call, arguments, output, .. } = &plan.op else { return };
    let Operator::Python { call: fused, arguments: sent, output: results, .. } =
        &mut plan.inputs[0].op
    else {
        return;
    };
    if !call.can_be_fused() || !call.fused.is_empty() || !fused.can_be_fused() {
        return;
    }
    let mut inputs = Vec::new();
    for argument in arguments {
        if let Some(position) = results.iter().position(|result| result.id == argument.id) {
            inputs.push(CallInput::Result(position));
        } else if let Some(position) = sent.iter().position(|column| column.id == argument.id) {
            inputs.push(CallInput::Sent(position));
        } else {
            inputs.push(CallInput::Sent(sent.len()));
            sent.push(argument.clone());
        }
    }
    fused.fused.push(FusedCall { call: call.clone(), inputs });
    results.extend_from_slice(output);
    *plan = plan.inputs.remove(0);
}
