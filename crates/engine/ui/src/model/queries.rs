//! SQL and DataFrame queries: their plans, what their operators have measured, and how they ended.

use foldhash::HashMap;

use super::{Micros, Model, Status, forget_oldest};
use crate::events::{MeterId, Operator, Reading};

pub(crate) struct Query {
    pub site: String,
    pub text: Option<String>,
    pub status: Status,
    pub error: Option<String>,
    pub started: Micros,
    pub ended: Option<Micros>,
    pub jobs: Vec<u64>,
    pub adaptations: Vec<String>,
    /// How its first unsuccessful job ended. A log of version 1 tells no more of its status.
    pub(super) job_failure: Option<(Status, String)>,
    plan: Vec<Operator>,
    /// When the plan's readings were taken.
    measured: Micros,
    /// The meters whose clocks were running on the driver then.
    timing: Vec<MeterId>,
}

impl Query {
    /// Its plan, with the clocks that are running on the driver read at `now`.
    pub(crate) fn plan_at(&self, now: Micros) -> Vec<Operator> {
        let nanos_since = self.ended.unwrap_or(now).saturating_sub(self.measured) * 1000;
        let mut plan = self.plan.clone();
        for operator in &mut plan {
            if operator.meter.is_some_and(|meter| self.timing.contains(&meter)) {
                *operator.nanos.get_or_insert(0) += nanos_since;
            }
        }
        plan
    }

    /// How many rows its topmost measured operator has produced.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.plan.iter().find_map(|operator| operator.rows)
    }

    pub(super) fn set_plan(&mut self, plan: Vec<Operator>, adaptations: Vec<String>, now: Micros) {
        self.plan = plan;
        self.adaptations = adaptations;
        self.measured = now;
    }

    pub(super) fn set_readings(
        &mut self,
        readings: Vec<(MeterId, Reading)>,
        timing: Vec<MeterId>,
        now: Micros,
    ) {
        let readings: HashMap<MeterId, Reading> = readings.into_iter().collect();
        for operator in &mut self.plan {
            if let Some(reading) = operator.meter.and_then(|meter| readings.get(&meter)) {
                operator.set_reading(reading);
            }
        }
        self.timing = timing;
        self.measured = now;
    }

    /// A log of version 1 gives no `status`.
    pub(super) fn end(&mut self, status: Option<Status>, error: Option<String>, now: Micros) {
        (self.status, self.error) = match (status, self.job_failure.take()) {
            (Some(status), _) => (status, error),
            (None, Some((status, error))) => (status, Some(error)),
            (None, None) => (Status::Succeeded, None),
        };
        self.ended = Some(now);
    }
}

impl Model {
    pub(super) fn start_query(&mut self, id: u64, site: String, text: Option<String>) {
        let query = Query {
            site,
            text,
            status: Status::Running,
            error: None,
            started: self.now,
            ended: None,
            jobs: Vec::new(),
            adaptations: Vec::new(),
            job_failure: None,
            plan: Vec::new(),
            measured: self.now,
            timing: Vec::new(),
        };
        self.queries.insert(id, query);
        forget_oldest(&mut self.queries, self.limits.jobs, |query| query.ended.is_some());
    }
}
