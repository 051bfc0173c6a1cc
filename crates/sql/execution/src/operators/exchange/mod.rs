//! Both ends of a shuffle.
//!
//! A map task deals its rows into *buckets*, which are the shuffle's partitions in the engine. Once
//! their sizes are known, the planner gives each reading task a run of buckets, or a share of one.

mod dealing;
mod frames;
mod partitioner;
mod writer;

use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_tables::batches::{Frames, coalesced, flattened};
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use self::frames::decode_frame;
pub(crate) use self::partitioner::{Partitioner, RangeBounds};
pub(crate) use self::writer::{ShuffleSize, ShuffleSizeCounter, ShuffleWrite};
use super::{OperatorContext, Output, PhysicalOperator};

/// Gives one bucket's frames, in the order of the map tasks.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchBucket;

impl PhysicalOperator for FetchBucket {
    fn name(&self) -> &'static str {
        "Exchange"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        Ok(Output::Frames(Box::new(context.scope.read_shuffle(0).map(OrFail::or_fail))))
    }
}

impl Display for FetchBucket {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// An action that reads nothing. Running it makes the engine run the map side that it depends on.
#[derive(Serialize, Deserialize)]
pub(crate) struct AwaitShuffle;

impl PhysicalOperator for AwaitShuffle {
    fn name(&self) -> &'static str {
        "Exchange"
    }

    fn execute(self: Arc<Self>, _: &OperatorContext) -> Result<Output> {
        Ok(Output::Result(Bytes::new()))
    }
}

impl Display for AwaitShuffle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// One frame in every `parts`, starting at `index`. Frames always come in the same order, so tasks
/// that take different shares of a skewed bucket read each of its rows once between them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) index: usize,
    pub(crate) parts: usize,
}

impl Share {
    pub(crate) const WHOLE: Self = Self { index: 0, parts: 1 };
}

/// Decodes the buckets that the plan maps to each partition.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShuffleRead {
    /// Each partition's share of its buckets.
    pub(crate) shares: Vec<Share>,
    /// How many buckets the shuffle has.
    pub(crate) buckets: usize,
}

impl PhysicalOperator for ShuffleRead {
    fn name(&self) -> &'static str {
        "Exchange"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let share = self.shares[context.partition()];
        let buckets: Vec<usize> = context.scope.parents(0).collect();
        let task = context.scope.task().clone();
        let context = context.clone();
        let frames =
            flattened(buckets.into_iter().map(move |bucket| context.open::<Frames>(0, bucket)));
        let own_frames = frames
            .enumerate()
            .filter(move |(index, frame)| index % share.parts == share.index || frame.is_err());
        let decoded = own_frames.map(move |(_, frame)| {
            let batch = decode_frame(frame?)?;
            task.count_records(batch.num_rows());
            Ok(batch)
        });
        Ok(Output::Batches(coalesced(Box::new(decoded))))
    }
}

impl Display for ShuffleRead {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "ShuffleRead {} partitions from {}", self.shares.len(), self.buckets)?;
        match self.shares.iter().filter(|share| **share != Share::WHOLE).count() {
            0 => Ok(()),
            split => write!(out, ", {split} of them parts of skewed ones"),
        }
    }
}
