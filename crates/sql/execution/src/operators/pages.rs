//! Keeps a result in the executors as small pages, which the driver fetches as its reader wants them.
//!
//! The pages are the buckets of a shuffle, so they are inside the memory budget, spill to disk, and
//! are computed again if their executor is lost. Each map task has a range of buckets to itself.

use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_tables::batches::{coalesced, encode_to_vec, size};
use firesteel_types::{OrFail, Result, runtime};
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// How many buckets each map task has. It fills them in order, and the rest stay empty.
pub(crate) const PAGES_PER_PARTITION: usize = 1024;
const FIRST_PAGE_BYTES: usize = 4 << 20;
/// Pages double in size after each so many, so that a partition may have about 15 GiB.
const PAGES_OF_EACH_SIZE: usize = 256;

/// Cuts a partition into pages, each of which is one Arrow stream.
#[derive(Serialize, Deserialize)]
pub(crate) struct WritePages;

impl PhysicalOperator for WritePages {
    fn name(&self) -> &'static str {
        "Collect"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let (mut output, _) = context.scope.write_shuffle();
        let first_bucket = context.partition() * PAGES_PER_PARTITION;
        let mut input = coalesced(context.input(0)?).fuse();
        for page in 0..PAGES_PER_PARTITION {
            let page_bytes = FIRST_PAGE_BYTES << (page / PAGES_OF_EACH_SIZE);
            let mut batches = Vec::new();
            let mut bytes = 0;
            while bytes < page_bytes
                && let Some(batch) = input.next().transpose()?
            {
                bytes += size(&batch);
                batches.push(batch);
            }
            if batches.is_empty() {
                return Ok(Output::Shuffle(output));
            }
            let stored = output.push(first_bucket + page, encode_to_vec(&batches)?);
            stored.map_err(firesteel_engine::Error::from).or_fail()?;
        }
        Err(runtime!("", "A partition is too large to iterate over. Call repartition first."))
    }
}

impl Display for WritePages {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Sends one page to the driver. After a partition's last page there are no bytes.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchPage;

impl PhysicalOperator for FetchPage {
    fn name(&self) -> &'static str {
        "Fetch"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let frames = context.scope.read_shuffle(0).map(|frame| frame.or_fail());
        let page: Option<Bytes> = frames.collect::<Result<Vec<_>>>()?.pop();
        Ok(Output::Result(page.unwrap_or_default()))
    }
}

impl Display for FetchPage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
