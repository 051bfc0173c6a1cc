//! Reads records of a text format from a column, as `spark.read.json(rdd)` does.

use std::fmt::{self, Display};
use std::sync::Arc;

use firesteel_tables::{Portable, RecordParser};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

#[derive(Serialize, Deserialize)]
pub(crate) struct Parse {
    pub(crate) parser: Portable<dyn RecordParser>,
    /// Where the input has the text.
    pub(crate) text: usize,
}

impl PhysicalOperator for Parse {
    fn name(&self) -> &'static str {
        "Parse"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        self.parser.get()?.parse(context.input(0)?, self.text).map(Output::Batches)
    }
}

impl Display for Parse {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
