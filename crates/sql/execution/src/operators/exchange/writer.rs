//! The map side of a shuffle, and the sizes that it reports.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Task, Update};
use firesteel_store::OutputWriter;
use firesteel_tables::batches::{BATCH_BYTES, BATCH_ROWS, coalesced, size};
use firesteel_types::{OrFail, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Partitioner;
use super::dealing::Dealt;
use super::frames::encode_frame;
use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::{OperatorContext, Output, PhysicalOperator};

const MAX_FRAME_ROWS: usize = BATCH_ROWS * 2;
/// Much smaller frames spend more time on their headers than on their rows.
const WORTHWHILE_FRAME_BYTES: usize = 128 << 10;
const MAX_DEALT_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct ShuffleWrite {
    pub(crate) partitioner: Partitioner,
    /// The id of the [`ShuffleSizeCounter`] in the driver.
    pub(crate) size_counter: u64,
}

impl PhysicalOperator for ShuffleWrite {
    fn name(&self) -> &'static str {
        "Exchange"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let task = context.scope.task();
        let (output, buckets) = context.scope.write_shuffle();
        let written = ShuffleSize { rows: 0, bucket_bytes: vec![0; buckets] };
        let mut writer = BucketWriter { output, written };
        let own_bucket = context.partition() * buckets / task.partitions();
        let mut input = coalesced(context.count_rows(context.input(0)?)).fuse();

        if matches!(self.partitioner, Partitioner::InOrder) {
            for batch in input {
                writer.push(own_bucket, batch?)?;
            }
        } else {
            // Rows are dealt many at a time, so that each bucket's frame is worth its header.
            let wanted = (buckets * WORTHWHILE_FRAME_BYTES).clamp(BATCH_BYTES, MAX_DEALT_BYTES);
            let max_bytes = wanted.min(task.share_of_budget() / 16);
            let mut memory = OperatorMemory::new(task, OnRefusal::Continue);
            while let Some(rows) = gather(&mut input, BATCH_ROWS * buckets, max_bytes)? {
                // Dealing copies the rows.
                memory.resize(2 * size(&rows));
                let first_turn = own_bucket + writer.written.rows as usize;
                writer.deal(&rows, &self.partitioner.assign(&rows, buckets, first_turn)?)?;
            }
        }
        Task::update_accumulator(self.size_counter, |total: &mut ShuffleSize| {
            total.add(&writer.written)
        });
        Ok(Output::Shuffle(writer.output))
    }
}

impl Display for ShuffleWrite {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Joins the next batches into one, until it has reached either limit.
fn gather(
    input: &mut impl Iterator<Item = Result<RecordBatch>>,
    max_rows: usize,
    max_bytes: usize,
) -> Result<Option<RecordBatch>> {
    let mut batches = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    while let Some(batch) = input.next().transpose()? {
        rows += batch.num_rows();
        bytes += size(&batch);
        batches.push(batch);
        if rows >= max_rows || bytes >= max_bytes {
            break;
        }
    }
    if batches.len() > 1 {
        return Ok(Some(concat_batches(batches[0].schema_ref(), &batches)?));
    }
    Ok(batches.pop())
}

struct BucketWriter {
    output: OutputWriter,
    written: ShuffleSize,
}

impl BucketWriter {
    /// Sends each row to the bucket that `assigned` has for it.
    fn deal(&mut self, batch: &RecordBatch, assigned: &[u32]) -> Result<()> {
        let buckets = self.written.bucket_bytes.len();
        let dealt = Dealt::new(batch, assigned, buckets)?;
        for bucket in 0..buckets {
            let places = dealt.places_of(bucket);
            for start in places.clone().step_by(MAX_FRAME_ROWS) {
                self.push(bucket, dealt.rows_at(start..places.end.min(start + MAX_FRAME_ROWS))?)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, bucket: usize, batch: RecordBatch) -> Result<()> {
        self.written.rows += batch.num_rows() as u64;
        // Rows without columns take no room, but still take work.
        self.written.bucket_bytes[bucket] += size(&batch).max(batch.num_rows()) as u64;
        self.output.push(bucket, encode_frame(&batch)?).or_fail()
    }
}

/// How much a shuffle holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ShuffleSize {
    pub(crate) rows: u64,
    pub(crate) bucket_bytes: Vec<u64>,
}

impl ShuffleSize {
    pub(crate) fn bytes(&self) -> u64 {
        self.bucket_bytes.iter().sum()
    }

    fn add(&mut self, more: &Self) {
        self.rows += more.rows;
        self.bucket_bytes.resize(more.bucket_bytes.len(), 0);
        for (total, bytes) in self.bucket_bytes.iter_mut().zip(&more.bucket_bytes) {
            *total += bytes;
        }
    }
}

impl Update for ShuffleSize {
    fn encode(&self) -> firesteel_engine::Result<Bytes> {
        Ok(firesteel_codec::encode(self)?.into())
    }
}

/// Adds up what the map tasks have written, in the driver.
pub(crate) struct ShuffleSizeCounter(Mutex<ShuffleSize>);

impl ShuffleSizeCounter {
    /// Also gives the id of its accumulator.
    pub(crate) fn register(driver: &Driver, buckets: usize) -> (Arc<Self>, u64) {
        let empty = ShuffleSize { rows: 0, bucket_bytes: vec![0; buckets] };
        let counter = Arc::new(Self(Mutex::new(empty)));
        let id = driver.register_accumulator(Arc::downgrade(&counter) as _);
        (counter, id)
    }

    pub(crate) fn total(&self) -> ShuffleSize {
        self.0.lock().clone()
    }
}

impl AccumulatorCell for ShuffleSizeCounter {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        self.0.lock().add(&firesteel_codec::decode(update)?);
        Ok(())
    }
}
