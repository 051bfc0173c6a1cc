//! Streams of batches, and how they are encoded and cached.

pub(super) mod widths;

use std::any::Any;
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use firesteel_engine::{Format, Part, Parts, Pieces, Records, Scope, Shipped, Task};
use firesteel_store::Piece;
use firesteel_types::{OrFail, Result};

use super::for_the_engine;

pub(crate) const BATCH_ROWS: usize = 8192;
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// Their columns have our own layouts, and are named by their positions.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;
/// Each is an Arrow stream.
pub type Frames = Box<dyn Iterator<Item = Result<Bytes>>>;

/// Fails if this thread's task has been killed. It is for loops that give no batch for a long time.
pub(crate) fn check_cancelled() -> Result<()> {
    Task::current().map_or(Ok(()), |task| task.check().or_fail())
}

/// Calls `open` when the first batch is asked for.
pub(crate) fn lazily(open: impl FnOnce() -> Result<Batches> + 'static) -> Batches {
    flattened(iter::once_with(open))
}

pub(crate) fn schema_of(layouts: impl Iterator<Item = DataType>) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(
        layouts.enumerate().map(|(at, layout)| Field::new(at.to_string(), layout, true)),
    )))
}

pub(crate) fn with_schema(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema,
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

pub(crate) fn new_batch(columns: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    with_schema(schema_of(columns.iter().map(|it| it.data_type().clone())), columns, rows)
        .expect("the columns are equally long")
}

/// Of the rows that it has, not of the buffers that they are in.
pub(crate) fn size(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

pub fn encode(batches: &[RecordBatch]) -> Result<Bytes> {
    encode_to_vec(batches).map(Bytes::from)
}

pub(crate) fn encode_to_vec(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let room = batches
        .iter()
        .map(|it| size(it) + it.num_columns() * (512 + it.num_rows() / 8) + 512)
        .sum();
    let mut writer = StreamWriter::try_new(Vec::with_capacity(room), first.schema_ref())?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

pub fn decode(bytes: Bytes) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let (mut decoder, mut rest, mut batches) =
        (StreamDecoder::new(), arrow::buffer::Buffer::from(bytes), Vec::new());
    while !rest.is_empty() {
        batches.extend(decoder.decode(&mut rest)?);
    }
    decoder.finish()?;
    Ok((decoder.schema().unwrap_or_else(|| schema_of(iter::empty())), batches))
}

pub(crate) fn open<T: Any>(scope: &Scope, input: usize, partition: usize) -> Result<T> {
    Ok(*scope
        .open(input, partition)
        .or_fail()?
        .downcast()
        .expect("the planner joins nodes that fit"))
}

pub(crate) fn listed(batches: Vec<RecordBatch>) -> Batches {
    Box::new(batches.into_iter().map(Ok))
}

/// Each part is opened when its turn comes.
pub(crate) fn flattened<T: 'static>(
    parts: impl Iterator<Item = Result<Box<dyn Iterator<Item = Result<T>>>>> + 'static,
) -> Box<dyn Iterator<Item = Result<T>>> {
    Box::new(parts.flat_map(|part| part.unwrap_or_else(|error| Box::new(iter::once(Err(error))))))
}

pub(crate) fn picked(input: Batches, positions: Vec<usize>) -> Batches {
    Box::new(input.map(move |batch| {
        batch.map(|it| {
            new_batch(positions.iter().map(|at| it.column(*at).clone()).collect(), it.num_rows())
        })
    }))
}

/// Joins small batches, since every operator pays for each.
pub(crate) fn coalesced(input: Batches) -> Batches {
    let mut input = input.fuse();
    let mut next = move || {
        let (mut held, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < BATCH_ROWS / 2 && bytes < BATCH_BYTES {
            let Some(batch) = input.next().transpose()? else { break };
            rows += batch.num_rows();
            bytes += if rows < BATCH_ROWS / 2 { size(&batch) } else { 0 };
            held.extend((batch.num_rows() > 0).then_some(batch));
        }
        Ok(if held.len() > 1 {
            Some(concat_batches(held[0].schema_ref(), &held)?)
        } else {
            held.pop()
        })
    };
    Box::new(iter::from_fn(move || next().transpose()))
}

pub(crate) fn format() -> Shipped<dyn Format> {
    Shipped::<dyn Format>::new((), |()| Arc::new(Columnar)).expect("there is nothing to encode")
}

struct Columnar;
struct Cached(RecordBatch);

impl Piece for Cached {
    fn memory_size(&self) -> usize {
        datafusion_common::utils::memory::get_record_batch_memory_size(&self.0)
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        encode_to_vec(std::slice::from_ref(&self.0)).map_err(|error| error.to_string())
    }
}

impl Format for Columnar {
    fn pieces(&self, records: Records) -> Pieces {
        let batches = coalesced(*records.downcast().expect("only batches are cached"));
        Box::new(batches.map(|batch| {
            Ok(Arc::new(Cached(batch.map_err(|error| for_the_engine(&error))?)) as Arc<dyn Piece>)
        }))
    }

    fn encode_durably(&self, piece: &dyn Piece) -> firesteel_engine::Result<Vec<u8>> {
        piece.encode().map_err(firesteel_engine::Error::other)
    }

    fn records(&self, _: &Scope, parts: Parts) -> Records {
        Box::new(flattened(parts.map(|part| match part.or_fail()? {
            Part::Encoded(bytes) => Ok(listed(decode(bytes)?.1)),
            Part::Objects(piece) => Ok(listed(vec![
                    (&*piece as &dyn Any)
                        .downcast_ref::<Cached>()
                        .expect("the piece is this format's")
                        .0
                        .clone(),
                ])),
        })))
    }
}
