//! A part of a query that runs to its end before what reads it is planned.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::Node;
use firesteel_engine::events::MeterId;
use firesteel_plan::{Cache, CachedRows};
use firesteel_types::Origin;

use super::PhysicalPlan;
use crate::operators::exchange::{Partitioner, ShuffleSize};

pub(crate) struct Stage {
    pub(crate) plan: Rc<PhysicalPlan>,
    pub(crate) kind: StageKind,
    /// The call in the user's program that needs the stage.
    pub(crate) origin: Origin,
    /// The runner sets this when the stage has ended.
    pub(crate) output: OnceCell<StageOutput>,
    /// Where the work of writing its output is counted.
    pub(crate) meter: OnceCell<MeterId>,
}

/// Where a stage's rows go.
pub(crate) enum StageKind {
    /// Into a shuffle's buckets, which stay in the executors.
    Shuffle { partitioner: Partitioner, buckets: usize },
    /// To the driver. With a limit, no more partitions run than it takes to get that many rows.
    Collect { limit: Option<usize> },
    /// Nowhere yet: the plan becomes the one that this cache keeps, and runs when it is first read.
    DefineCache(Arc<Cache>),
    /// The plan reads a cache, and runs only to fill it.
    FillCache,
}

/// What a stage has come to.
pub(crate) enum StageOutput {
    Shuffle {
        /// A node whose partitions are the buckets.
        buckets: Arc<Node>,
        size: ShuffleSize,
    },
    Rows(Rc<[RecordBatch]>),
    Cache(CachedRows),
    Done,
}
