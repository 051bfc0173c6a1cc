//! Keeps the rows that meet some conditions.

use std::fmt::{self, Display};
use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, Place};
use firesteel_tables::batches::{check_cancelled, coalesced};
use firesteel_tables::{Conditions, abbreviated_list};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

#[derive(Serialize, Deserialize)]
pub(crate) struct Filter {
    /// A condition that can fail sees only the rows that pass those before it.
    pub(crate) conditions: Vec<Expr>,
    pub(crate) input: Vec<Attribute>,
    /// The columns that go on. The others are not worth copying.
    pub(crate) output: Vec<Attribute>,
}

impl PhysicalOperator for Filter {
    fn name(&self) -> &'static str {
        "Filter"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let place = Place::new(context.partition(), check_cancelled);
        let mut state = Conditions::new(self.conditions.len());
        let filtered = context.input_in_any_layout(0)?.map(move |batch| {
            state.apply(&self.conditions, &self.input, &batch?, &self.output, &place)
        });
        Ok(Output::Batches(coalesced(Box::new(filtered))))
    }
}

impl Display for Filter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Filter {}", abbreviated_list(&self.conditions))
    }
}
