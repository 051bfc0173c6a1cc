//! The operators that end a job: their tasks' results go to the driver.

use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_tables::batches::{coalesced, encode, size};
use firesteel_tables::{PartitionWriter, Portable};
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// Sends a partition's rows to the driver, as one Arrow stream.
#[derive(Serialize, Deserialize)]
pub(crate) struct Collect;

impl PhysicalOperator for Collect {
    fn name(&self) -> &'static str {
        "Collect"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let mut batches = Vec::new();
        let mut bytes = 0;
        for batch in coalesced(context.input(0)?) {
            let batch = batch?;
            bytes += size(&batch);
            context.scope.task().check_result_size(bytes).or_fail()?;
            batches.push(batch);
        }
        encode(&batches).map(Output::Result)
    }
}

impl Display for Collect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Computes a partition's rows and keeps none.
#[derive(Serialize, Deserialize)]
pub(crate) struct Discard;

impl PhysicalOperator for Discard {
    fn name(&self) -> &'static str {
        "Compute"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        for batch in context.input_in_any_layout(0)? {
            batch?;
        }
        Ok(Output::Result(Bytes::new()))
    }
}

impl Display for Discard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Stages a partition's rows in a table, and tells the driver what there is to commit.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteRows(pub(crate) Portable<dyn PartitionWriter>);

impl PhysicalOperator for WriteRows {
    fn name(&self) -> &'static str {
        "Write"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let rows = context.count_rows(context.input(0)?);
        self.0.get()?.write(&context.scope, rows).map(Output::Result)
    }
}

impl Display for WriteRows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
