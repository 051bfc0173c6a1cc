//! The pages of SQL and DataFrame queries.

use serde_json::{Value, json};

use super::{Parameters, jobs, paged};
use crate::events::Operator;
use crate::model::{Model, Query};
use crate::units::short_site;

pub(super) fn list(model: &Model, given: &Parameters) -> Value {
    json!({"queries": paged(model.queries.iter().rev(), given, |(id, query)| row(model, *id, query))})
}

pub(super) fn one(model: &Model, id: u64, given: &Parameters) -> Option<Value> {
    let query = model.queries.get(&id)?;
    let retained =
        Vec::from_iter(query.jobs.iter().filter_map(|id| Some((*id, model.jobs.get(id)?))));
    let plan = query.plan_at(model.now);
    Some(json!({
        "query": row(model, id, query), "bottleneck": bottleneck(&plan), "plan": plan, "adaptations": query.adaptations,
        "error": query.error,
        "jobs": paged(retained.into_iter(), given, |(id, job)| jobs::job_row(model, id, job)),
    }))
}

/// The index of the operator that has taken more time than all the others together, if one has.
pub(super) fn bottleneck(plan: &[Operator]) -> Option<usize> {
    let total: u64 = plan.iter().filter_map(|operator| operator.nanos).sum();
    plan.iter().position(|operator| operator.nanos.is_some_and(|nanos| nanos > total / 2))
}

fn row(model: &Model, id: u64, query: &Query) -> Value {
    let first_job = query.jobs.first().and_then(|job| model.jobs.get(job));
    json!({
        "id": id, "name": short_site(&query.site), "site": query.site, "text": query.text,
        "description": first_job.and_then(|job| job.about.description.as_ref()),
        "status": query.status,
        "started": query.started, "time": model.elapsed(query.started, query.ended), "jobs": query.jobs.len(),
        "rows": query.rows(),
    })
}
