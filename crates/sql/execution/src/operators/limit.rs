//! Keeps a run of a partition's rows.

use std::fmt::{self, Display};
use std::iter;
use std::sync::Arc;

use firesteel_tables::batches::Batches;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) offset: usize,
    /// `None` keeps all the rows after the offset.
    pub(crate) count: Option<usize>,
}

impl Limit {
    /// Keeps the first `count` rows.
    pub(crate) fn first(count: usize) -> Self {
        Self { offset: 0, count: Some(count) }
    }

    /// How many rows it reads, if it does not read them all.
    pub(crate) fn end(self) -> Option<usize> {
        self.count.map(|count| count.saturating_add(self.offset))
    }

    /// It asks its input for no batch that it does not need.
    pub(super) fn apply(self, mut input: Batches) -> Batches {
        let mut rows_to_skip = self.offset;
        let mut rows_to_keep = self.count.unwrap_or(usize::MAX);
        Box::new(iter::from_fn(move || {
            if rows_to_keep == 0 {
                return None;
            }
            Some(input.next()?.map(|batch| {
                let skipped = rows_to_skip.min(batch.num_rows());
                let kept = rows_to_keep.min(batch.num_rows() - skipped);
                rows_to_skip -= skipped;
                rows_to_keep -= kept;
                batch.slice(skipped, kept)
            }))
        }))
    }
}

impl PhysicalOperator for Limit {
    fn name(&self) -> &'static str {
        "Limit"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        Ok(Output::Batches(self.apply(context.input_in_any_layout(0)?)))
    }
}

impl Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            Some(count) => write!(out, "Limit {count}, offset={}", self.offset),
            None => write!(out, "Offset {}", self.offset),
        }
    }
}
