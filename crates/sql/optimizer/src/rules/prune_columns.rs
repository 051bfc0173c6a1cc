//! Drops the columns that nothing reads, and the operators that only made those.
//!
//! It cannot be turned off, since answers depend on it: as in Spark, a column that would fail does
//! no harm if it is not read. An operator that changes the number of rows always stays.

use firesteel_plan::{ColumnSet, Plan, ids};
use firesteel_types::with_stack;

use crate::{Phase, Rule};

pub(super) const RULE: Rule =
    Rule::new("PruneColumns", Phase::Rewrite, |plan, context| prune(plan, ids(context.output)))
        .required();

fn prune(plan: &mut Plan, wanted: ColumnSet) {
    while plan.is_idle(&wanted) {
        *plan = plan.take().into_input();
    }
    let needed = plan.narrow(wanted);
    for (input, wanted) in plan.inputs.iter_mut().zip(needed) {
        with_stack(|| prune(input, wanted));
    }
}
