//! The driver's side of `observe`: it finishes the metrics once the query has run.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::{Attribute, value_at};
use firesteel_parser::ast::PlanId;
use firesteel_plan::{Metrics, Observation, Plan, Stored};
use firesteel_types::{Field, Result, Value};

use super::lineage::Lineage;
use crate::QueryContext;
use crate::operators::aggregate::{AggregateMode, HashAggregate};
use crate::operators::observe::{Observe, ObservedStates};
use crate::physical::PhysicalPlan;

/// An `observe` that has been planned, and what its tasks have reported.
pub struct Observer {
    metrics: Arc<Metrics>,
    states: Arc<ObservedStates>,
}

/// The metrics of one `observe`.
pub struct Observed {
    /// The name that the user gave.
    pub name: String,
    /// The DataFrame that was observed.
    pub frame: Option<PlanId>,
    /// The metrics' names and types.
    pub fields: Vec<Field>,
    /// An error here is the observation's alone: the query has succeeded, and may have committed.
    pub values: Result<Vec<Value>>,
}

/// The operator that measures `input`. The request keeps what its tasks report.
pub(super) fn start_observing(
    context: &dyn QueryContext,
    observation: &Observation,
    input: &PhysicalPlan,
) -> Observe {
    let metrics = &observation.metrics;
    let (states, accumulator) = ObservedStates::register(context.driver());
    context.add_observer(Observer { metrics: metrics.clone(), states });
    Observe {
        name: metrics.name.clone(),
        accumulator,
        argument_positions: input.positions(&observation.arguments),
        aggregate: first_aggregate(metrics, AggregateMode::Partial),
    }
}

fn first_aggregate(metrics: &Metrics, mode: AggregateMode) -> HashAggregate {
    HashAggregate {
        mode,
        row_columns: metrics.arguments.clone(),
        keys: metrics.keys.clone(),
        calls: metrics.calls.clone(),
    }
}

impl Observer {
    /// The metrics under each name. Where a DataFrame was measured twice, the fuller measurement stands.
    pub fn finish_all(context: &dyn QueryContext, mut observers: Vec<Self>) -> Vec<Observed> {
        observers.sort_by_key(|observer| observer.states.rows());
        let by_name: BTreeMap<&str, &Self> =
            observers.iter().map(|observer| (&*observer.metrics.name, observer)).collect();
        let finish = |observer: &Self| Observed {
            name: observer.metrics.name.clone(),
            frame: observer.metrics.frame,
            fields: observer.metrics.fields.clone(),
            values: observer.values(context),
        };
        by_name.into_values().map(finish).collect()
    }

    fn values(&self, context: &dyn QueryContext) -> Result<Vec<Value>> {
        let plan = self.metrics.finish.iter().cloned().fold(self.aggregated(context)?, Plan::then);
        let mut values = Vec::new();
        super::stream(context, plan, &self.metrics.output, |only_row| {
            values = only_row.columns().iter().map(|column| value_at(column, 0)).collect();
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(values)
    }

    /// The result of the metrics' first aggregate.
    fn aggregated(&self, context: &dyn QueryContext) -> Result<Plan> {
        let metrics = &self.metrics;
        let results = metrics.calls.iter().map(|call| &call.output);
        let columns: Vec<Attribute> = metrics.keys.iter().chain(results).cloned().collect();
        if columns.is_empty() {
            return Ok(Plan::one_row());
        }
        let states = Rc::new(PhysicalPlan::local(&[self.states.batches()], metrics.keys.clone())?);
        let node = Lineage::new(context)
            .define_over(&states, &first_aggregate(metrics, AggregateMode::Final))?;
        Ok(Stored::Node(node).plan(&columns))
    }
}
