//! Plans `observe`, and finishes its metrics once the query has run.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_parser::ast::PlanId;
use firesteel_plan::{Metrics, Observation, Plan, Stored};
use firesteel_types::{Field, Result, Value};

use super::{Dataset, Planner, Purpose, Step};
use crate::operators::{AggregateMode, Observing, PartialMetrics, Work};
use crate::resolve::Column;
use crate::{Relation, Request};

/// An `observe` that has been planned, and what its tasks have reported.
pub(crate) struct Observer {
    metrics: Arc<Metrics>,
    partial: Arc<PartialMetrics>,
}

/// The metrics of one `observe`.
pub struct Observed {
    pub name: String,
    pub frame: Option<PlanId>,
    pub fields: Vec<Field>,
    /// An error here is the observation's alone: the query has succeeded, and may have committed.
    pub values: Result<Vec<Value>>,
}

impl Planner<'_> {
    pub(super) fn observe(&self, input: Dataset, observation: Observation) -> Step {
        let Observation { arguments, metrics } = observation;
        let (partial, accumulator) = PartialMetrics::register(self.run.driver());
        let observing = Observing {
            accumulator,
            positions: input.positions(&arguments),
            arguments: metrics.arguments.clone(),
            keys: metrics.keys.clone(),
            calls: metrics.calls.clone(),
        };
        if self.purpose != Purpose::Explaining {
            self.run.observers.lock().push(Observer { metrics, partial });
        }
        Step::after(input, Work::Observe(Box::new(observing)), [])
    }

    /// The result of the metrics' first aggregate.
    fn merged(&self, Observer { metrics, partial }: &Observer) -> Result<Plan> {
        let outputs = metrics.calls.iter().map(|call| &call.output);
        let columns = Vec::from_iter(metrics.keys.iter().chain(outputs).cloned());
        if columns.is_empty() {
            return Ok(Plan::one_row());
        }
        let states = self.add_unseen(self.literal_rows(&[partial.states()], metrics.keys.clone())?);
        let work = Work::Aggregate {
            mode: AggregateMode::Final,
            raw: metrics.arguments.clone(),
            keys: metrics.keys.clone(),
            calls: metrics.calls.clone(),
        };
        let step = Step { columns: columns.clone(), ..Step::after(states, work, []) };
        Ok(Stored::Node(self.add_unseen(step).node).plan(&columns))
    }
}

impl Request<'_> {
    /// The metrics of each `observe` in what this request has run.
    pub fn observations(&self) -> Vec<Observed> {
        let mut observers = std::mem::take(&mut *self.observers.lock());
        // A DataFrame that is used twice is measured twice, and the fuller measurement stands.
        observers.sort_by_key(|observer| observer.partial.rows());
        let by_name = BTreeMap::from_iter(observers.iter().map(|it| (&it.metrics.name, it)));
        let finish = |observer: &Observer| Observed {
            name: observer.metrics.name.clone(),
            frame: observer.metrics.frame,
            fields: observer.metrics.fields.clone(),
            values: self.values_of(observer),
        };
        by_name.into_values().map(finish).collect()
    }

    fn values_of(&self, observer: &Observer) -> Result<Vec<Value>> {
        let merged = Planner::new(self, Purpose::Running)?.merged(observer)?;
        let plan = observer.metrics.finish.iter().cloned().fold(merged, Plan::then);
        let column = |attr: &Attribute| Column::new(&attr.name, attr.clone(), true);
        let columns = observer.metrics.output.iter().map(column).collect();
        Ok(self.rows(Relation::new(plan, columns))?.concat())
    }
}
