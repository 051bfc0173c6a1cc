//! Streams of Arrow batches, which readers give, operators pass on, and writers take.

use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use firesteel_engine::Task;
use firesteel_functions::layouts::{is_standard, to_standard};
use firesteel_functions::sizes::bytes_in;
use firesteel_types::{OrFail, Result};

pub use crate::coalesce::coalesced;

/// The most rows that a batch should have.
pub const BATCH_ROWS: usize = 8192;
/// The most bytes that a batch should have, unless one row is larger.
pub const BATCH_BYTES: usize = 8 << 20;
/// What a batch of very many columns may have for each of them, and in all. The second is
/// within the size of a message that Spark Connect's clients accept.
const BYTES_PER_COLUMN: usize = 1 << 10;
const WIDE_BATCH_BYTES: usize = 64 << 20;
/// About what Arrow's stream format adds for each batch, and for each column of it.
const HEADER_BYTES: usize = 512;

/// Batches whose columns have the engine's [layouts](firesteel_functions::layouts), and are named
/// by their positions.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;
/// Encoded batches. Each item is a whole Arrow stream.
pub type Frames = Box<dyn Iterator<Item = Result<Bytes>>>;

/// The most bytes for a batch of this many columns, where `usual` is the limit for few.
///
/// Each column of a batch takes time, however short it is. With a fixed limit, ten times the columns
/// would also make ten times the batches, and so take a hundred times as long.
pub fn most_bytes(usual: usize, columns: usize) -> usize {
    (columns * BYTES_PER_COLUMN).min(WIDE_BATCH_BYTES).max(usual)
}

/// Fails if this thread's task has been killed. It is for loops that give no batch for a long time.
pub fn check_cancelled() -> Result<()> {
    match Task::current() {
        Some(task) => task.check().or_fail(),
        None => Ok(()),
    }
}

/// A schema whose columns have these layouts.
pub fn schema_of(layouts: impl Iterator<Item = DataType>) -> SchemaRef {
    let fields: Vec<Field> = layouts
        .enumerate()
        .map(|(position, layout)| Field::new(position.to_string(), layout, true))
        .collect();
    Arc::new(Schema::new(fields))
}

/// A batch of a known schema. It has `rows` rows even if it has no column.
pub fn with_schema(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// A batch of these columns, each of which must have `rows` values.
pub fn new_batch(columns: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let schema = schema_of(columns.iter().map(|column| column.data_type().clone()));
    with_schema(schema, columns, rows).expect("the columns are equally long")
}

/// The bytes of a batch's own rows. The buffers that it is a slice of may be larger.
pub fn size(batch: &RecordBatch) -> usize {
    let column_size = |column: &ArrayRef| match is_standard(column.data_type()) {
        true => column.to_data().get_slice_memory_size().unwrap_or(0),
        false => bytes_in(column, 0..column.len()),
    };
    batch.columns().iter().map(column_size).sum()
}

/// The same rows, with each column in its standard layout.
pub fn standardized(input: Batches) -> Batches {
    Box::new(input.map(|batch| standardize(batch?)))
}

/// The same for one batch.
pub fn standardize(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.columns().iter().all(|column| is_standard(column.data_type())) {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(to_standard).collect::<Result<_>>()?;
    Ok(new_batch(columns, batch.num_rows()))
}

/// Encodes batches of one schema as an Arrow stream. No batches give no bytes.
pub fn encode(batches: &[RecordBatch]) -> Result<Bytes> {
    encode_to_vec(batches).map(Bytes::from)
}

/// The same as [`encode`], for a caller that needs a vector.
pub fn encode_to_vec(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let encoded_size = |batch: &RecordBatch| {
        let null_mask_bytes = batch.num_rows() / 8;
        size(batch) + batch.num_columns() * (HEADER_BYTES + null_mask_bytes) + HEADER_BYTES
    };
    let output = Vec::with_capacity(batches.iter().map(encoded_size).sum());
    let mut writer = StreamWriter::try_new(output, first.schema_ref())?;
    for batch in batches {
        writer.write(batch)?;
    }
    Ok(writer.into_inner()?)
}

/// Decodes an Arrow stream. The batches share its bytes where they can.
pub fn decode(bytes: Bytes) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let mut decoder = StreamDecoder::new();
    let mut unread = Buffer::from(bytes);
    let mut batches = Vec::new();
    while !unread.is_empty() {
        batches.extend(decoder.decode(&mut unread)?);
    }
    decoder.finish()?;
    let schema = decoder.schema().unwrap_or_else(|| schema_of(iter::empty()));
    Ok((schema, batches))
}

/// A stream of batches that are in memory already.
pub fn listed(batches: Vec<RecordBatch>) -> Batches {
    Box::new(batches.into_iter().map(Ok))
}

/// A stream that calls `open` when its first batch is asked for.
pub fn lazily(open: impl FnOnce() -> Result<Batches> + 'static) -> Batches {
    flattened(iter::once_with(open))
}

/// One stream after another. Each is opened when its turn comes.
pub fn flattened<T: 'static>(
    streams: impl Iterator<Item = Result<Box<dyn Iterator<Item = Result<T>>>>> + 'static,
) -> Box<dyn Iterator<Item = Result<T>>> {
    Box::new(streams.flat_map(|opened| match opened {
        Ok(stream) => stream,
        Err(error) => Box::new(iter::once(Err(error))),
    }))
}

/// Only the columns at `positions`, in that order.
pub fn picked(input: Batches, positions: Vec<usize>) -> Batches {
    Box::new(input.map(move |batch| {
        let batch = batch?;
        let columns = positions.iter().map(|position| batch.column(*position).clone()).collect();
        Ok(new_batch(columns, batch.num_rows()))
    }))
}
