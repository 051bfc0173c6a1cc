//! Passes rows on unchanged, from one or several partitions of its inputs.

use std::fmt::{self, Display};
use std::sync::Arc;

use firesteel_tables::batches::flattened;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// Gives the rows of each partition that the plan maps to its own, one after another.
///
/// With different mappings this is a union, a `coalesce`, or a node that only reorders columns.
#[derive(Serialize, Deserialize)]
pub(crate) struct Concatenate {
    pub(crate) inputs: usize,
}

impl PhysicalOperator for Concatenate {
    fn name(&self) -> &'static str {
        if self.inputs > 1 { "Union" } else { "Project" }
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let mut parents = Vec::new();
        for input in 0..self.inputs {
            parents.extend(context.scope.parents(input).map(|partition| (input, partition)));
        }
        let context = context.clone();
        let opened =
            parents.into_iter().map(move |(input, partition)| context.open(input, partition));
        Ok(Output::Batches(flattened(opened)))
    }
}

impl Display for Concatenate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
