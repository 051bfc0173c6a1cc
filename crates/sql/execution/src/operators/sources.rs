//! The operators that read no other operator.

use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::Int64Array;
use firesteel_tables::ScanTask;
use firesteel_tables::batches::{BATCH_ROWS, decode, listed, new_batch};
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// The numbers from `start` up to `end`, divided evenly among the partitions.
#[derive(Serialize, Deserialize)]
pub(crate) struct Range {
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) step: i64,
    pub(crate) partitions: usize,
}

impl PhysicalOperator for Range {
    fn name(&self) -> &'static str {
        "Range"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        // A range of longs can have more members than a long counts.
        let start = i128::from(self.start);
        let step = i128::from(self.step);
        let count = ((i128::from(self.end) - start + step - step.signum()) / step).max(0);
        let boundary = |partition: usize| partition as i128 * count / self.partitions as i128;
        let first_index = boundary(context.partition());
        let end_index = boundary(context.partition() + 1);

        let batches = (first_index..end_index).step_by(BATCH_ROWS).map(move |index| {
            let rows = (end_index - index).min(BATCH_ROWS as i128) as i64;
            let first = (start + index * step) as i64;
            let ids = (0..rows).map(|row| first.wrapping_add(row.wrapping_mul(step as i64)));
            Ok(new_batch(vec![Arc::new(Int64Array::from_iter_values(ids))], rows as usize))
        });
        Ok(Output::Batches(Box::new(batches)))
    }
}

impl Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, end, step, partitions } = self;
        write!(out, "Range ({start}, {end}, step={step}, splits={partitions})")
    }
}

/// Rows from the driver. Each partition's slice is an Arrow stream.
#[derive(Serialize, Deserialize)]
pub(crate) struct LocalScan;

impl PhysicalOperator for LocalScan {
    fn name(&self) -> &'static str {
        "Scan"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let (_, batches) = decode(context.scope.slice().or_fail()?)?;
        Ok(Output::Batches(listed(batches)))
    }
}

impl Display for LocalScan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("LocalTableScan")
    }
}

/// Reads a table. Each partition's slice is one of the table's splits.
#[derive(Serialize, Deserialize)]
pub(crate) struct TableScan(pub(crate) ScanTask);

impl PhysicalOperator for TableScan {
    fn name(&self) -> &'static str {
        "Scan"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let meter = context.meter.clone();
        let count = move |name, amount| {
            if let Some(meter) = &meter {
                meter.count(name, amount);
            }
        };
        self.0.run(&context.scope, Rc::new(count)).map(Output::Batches)
    }
}

impl Display for TableScan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Scan")
    }
}
