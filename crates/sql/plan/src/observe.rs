//! The metrics of `DataFrame.observe`.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_parser::ast::PlanId;
use firesteel_types::Field;

use crate::{AggregateCall, Operator};

/// Measures the rows that pass. Tasks start the metrics' first aggregate, and the driver does the
/// rest once the query has run.
#[derive(Clone)]
pub struct Observation {
    /// The input's columns that the first aggregate reads. It knows them as [`Metrics::arguments`].
    pub arguments: Vec<Attribute>,
    /// What is measured.
    pub metrics: Arc<Metrics>,
}

/// A small query of its own, whose columns keep their ids when the plan around it is renumbered.
pub struct Metrics {
    /// The name that the user gave.
    pub name: String,
    /// The DataFrame that is observed.
    pub frame: Option<PlanId>,
    /// The columns that the first aggregate reads.
    pub arguments: Vec<Attribute>,
    /// That aggregate's keys, which distinct aggregates need.
    pub keys: Vec<Attribute>,
    /// That aggregate's calls.
    pub calls: Vec<AggregateCall>,
    /// What turns that aggregate's result into the metrics, from the lowest operator up.
    pub finish: Vec<Operator>,
    /// The columns that hold the metrics in the end.
    pub output: Vec<Attribute>,
    /// Those columns as the user sees them.
    pub fields: Vec<Field>,
}

/// A name stands for one set of metrics.
impl PartialEq for Observation {
    fn eq(&self, other: &Self) -> bool {
        self.metrics.name == other.metrics.name && self.arguments == other.arguments
    }
}

impl Hash for Observation {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.metrics.name, &self.arguments).hash(hasher);
    }
}
