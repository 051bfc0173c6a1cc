//! Makes one union of a union of unions.
//!
//! The inputs keep their order. An inner union stays if the outer one takes its columns in another
//! order, or only some of them.

use firesteel_plan::{Operator, Plan};

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("FlattenUnions", Phase::Rewrite, |plan, _| plan.rewrite_up(&mut flatten))
        .in_group(super::SIMPLIFY);

fn flatten(plan: &mut Plan) {
    let Operator::Union { sources, .. } = &mut plan.op else { return };
    let old_inputs = std::mem::take(&mut plan.inputs);
    for (mut input, source) in old_inputs.into_iter().zip(std::mem::take(sources)) {
        let (mut new_inputs, mut new_sources) = match &mut input.op {
            Operator::Union { output, sources: inner } if *output == source => {
                (input.inputs, std::mem::take(inner))
            }
            _ => (vec![input].into(), vec![source]),
        };
        // A chain of unions grows at its left, which is taken over whole to keep this linear.
        if plan.inputs.is_empty() {
            plan.inputs = new_inputs;
            *sources = new_sources;
        } else {
            plan.inputs.append(&mut new_inputs);
            sources.append(&mut new_sources);
        }
    }
}
