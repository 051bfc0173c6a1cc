//! Draws random rows.

use std::fmt::{self, Display};
use std::iter;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use firesteel_functions::random::XorShift;
use firesteel_parser::ast;
use firesteel_tables::batches::{Batches, coalesced, flattened, new_batch};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::widths::{rows_of_width, widest_row};
use super::{OperatorContext, Output, PhysicalOperator};

/// Draws as Spark does, so that the same seed gives the same rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sample(pub(crate) ast::Sample);

impl PhysicalOperator for Sample {
    fn name(&self) -> &'static str {
        "Sample"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let sample = self.0;
        let seed = sample.seed.unwrap_or(0).wrapping_add(context.partition() as i64);
        let mut random = XorShift::new(seed);
        let mut draw_copies = move || {
            if sample.with_replacement {
                random.poisson(sample.high - sample.low)
            } else {
                usize::from((sample.low..sample.high).contains(&random.double()))
            }
        };
        let sampled = context.input(0)?.map(move |batch| {
            let batch = batch?;
            let copies = (0..batch.num_rows()).map(|_| draw_copies()).collect();
            Ok(repeat_rows(batch, copies))
        });
        Ok(Output::Batches(coalesced(flattened(sampled))))
    }
}

impl Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ast::Sample { low, high, with_replacement, .. } = self.0;
        write!(out, "Sample {low}, {high}, replacement={with_replacement}")
    }
}

/// Gives each row as many times as `copies` says.
fn repeat_rows(batch: RecordBatch, copies: Vec<usize>) -> Batches {
    let batch_rows = rows_of_width(widest_row(&batch));
    let mut rows = (0..).zip(copies).flat_map(|(row, count)| iter::repeat_n(row, count));
    Box::new(iter::from_fn(move || {
        let indices = UInt32Array::from(rows.by_ref().take(batch_rows).collect::<Vec<u32>>());
        if indices.is_empty() {
            return None;
        }
        let columns = take_arrays(batch.columns(), &indices, None);
        Some(columns.map(|columns| new_batch(columns, indices.len())).map_err(Into::into))
    }))
}
