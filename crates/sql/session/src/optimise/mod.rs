//! Rewrites a plan into one that gives the same rows with less work.

mod estimate;
mod pushdown;
mod reorder;
mod simplify;

use firesteel_functions::Attribute;
use firesteel_types::{Result, with_stack};

pub(crate) use self::estimate::{estimate, row_bytes};
pub(crate) use self::pushdown::push_down;
use crate::Request;
use crate::plan::{ColumnSet, Plan, ids};
use crate::session::Lookup;

/// A comma list of rewrites to leave out, or `all`. It is for finding one that changes an answer.
const EXCLUDED_REWRITES: &str = "spark.firesteel.sql.excludedRewrites";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rewrite {
    Simplify,
    PushDownFilters,
    ReorderJoins,
    RuntimeFilters,
}

impl Request<'_> {
    pub(crate) fn uses(&self, rewrite: Rewrite) -> bool {
        let Some(excluded) = self.session.chosen(EXCLUDED_REWRITES) else { return true };
        let name = format!("{rewrite:?}");
        !excluded.split(',').any(|it| it == "all" || it.trim().eq_ignore_ascii_case(&name))
    }
}

pub(crate) fn optimise(
    run: &Request<'_>,
    mut plan: Plan,
    output: &[Attribute],
    caches: &Lookup,
) -> Result<Plan> {
    prune(&mut plan, ids(output), caches);
    simplify::fix_the_time(&mut plan, &run.builder.call("now", [])?.evaluate_once()?);
    if run.uses(Rewrite::Simplify) {
        simplify::simplify(&mut plan);
    }
    if run.uses(Rewrite::PushDownFilters) {
        plan = push_down(plan, Vec::new());
    }
    if run.uses(Rewrite::ReorderJoins) {
        reorder::reorder(&mut plan);
    }
    Ok(plan)
}

/// Drops what nothing reads, and reads from a cache wherever one has all that is wanted.
fn prune(plan: &mut Plan, wanted: ColumnSet, caches: &Lookup) {
    loop {
        if let Some(cached) = caches.substitute(plan, &wanted) {
            *plan = cached;
        }
        if !plan.is_idle(&wanted) {
            break;
        }
        *plan = plan.take().into_input();
    }
    for (at, wanted) in plan.narrow(wanted).into_iter().enumerate() {
        with_stack(|| prune(&mut plan.inputs[at], wanted, caches));
    }
}
