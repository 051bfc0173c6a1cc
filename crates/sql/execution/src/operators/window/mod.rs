//! Window functions, over rows that are sorted by the window's partition and order.
//!
//! A *group* here is the rows of one `PARTITION BY` key, since "partition" already means a task's
//! share of the data. Ranks stream. Any other function needs a whole group in memory.

mod functions;
mod groups;
mod ranks;

use std::fmt::{self, Display};
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::flattened;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use self::functions::WindowRows;
use self::groups::WholeGroups;
use self::ranks::StreamingRanks;
use super::{OperatorContext, Output, PhysicalOperator, positions_of};

/// Gives its input's columns, and then one for each of the window's calls.
#[derive(Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) spec: firesteel_plan::Window,
    pub(crate) input: Vec<Attribute>,
}

impl PhysicalOperator for Window {
    fn name(&self) -> &'static str {
        "Window"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let input = context.input(0)?;
        if let Some(mut ranks) = StreamingRanks::new(&self) {
            return Ok(Output::Batches(Box::new(input.map(move |batch| ranks.add_ranks(&batch?)))));
        }
        let groups = WholeGroups::new(input, positions_of(&self.spec.partition, &self.input));
        let computed = groups.map(move |batches| WindowRows::new(&self, &batches?)?.with_results());
        Ok(Output::Batches(flattened(computed)))
    }
}

impl Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = self.spec.calls.iter().map(|call| {
            format!("{:?}{} AS {}", call.function, abbreviated_list(&call.args), call.output)
        });
        let partition = abbreviated_list(&self.spec.partition);
        let order = abbreviated_list(&self.spec.order);
        write!(out, "Window {}, {partition}, {order}", abbreviated_list(calls))
    }
}
