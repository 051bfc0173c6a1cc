//! Rows on their way into a cache or a checkpoint, and the form in which they are kept.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::{iter, slice};

use arrow::array::RecordBatch;
use bytes::Bytes;
use firesteel_engine::{Format, Part, Parts, Pieces, Records, Scope, Shipped, Task, Update};
use firesteel_store::Piece;
use firesteel_tables::batches::{
    coalesced, decode, encode_to_vec, flattened, listed, size, standardized,
};
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use super::columns::allocated_bytes;
use super::{OperatorContext, Output, PhysicalOperator, to_engine_error};

/// Passes its rows on, and reports their size when it has seen them all.
#[derive(Serialize, Deserialize)]
pub(crate) struct MeasureCache {
    /// The id of the accumulator that takes [`PartitionSizes`].
    pub(crate) accumulator: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct PartitionSize {
    pub(crate) partition: usize,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
}

/// The partitions that one task has computed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PartitionSizes(pub(crate) Vec<PartitionSize>);

impl Update for PartitionSizes {
    fn encode(&self) -> firesteel_engine::Result<Bytes> {
        Ok(firesteel_codec::encode(self)?.into())
    }
}

impl PhysicalOperator for MeasureCache {
    fn name(&self) -> &'static str {
        "InMemoryRelation"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let mut input = context.input(0)?;
        let mut measured =
            PartitionSize { partition: context.partition(), ..PartitionSize::default() };
        let batches = iter::from_fn(move || {
            let next = input.next();
            match &next {
                Some(Ok(batch)) => {
                    measured.rows += batch.num_rows() as u64;
                    measured.bytes += size(batch) as u64;
                }
                Some(Err(_)) => {}
                None => {
                    Task::update_accumulator(self.accumulator, |sizes: &mut PartitionSizes| {
                        sizes.0.push(measured)
                    });
                }
            }
            next
        });
        Ok(Output::Batches(Box::new(batches.fuse())))
    }
}

impl Display for MeasureCache {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// How the engine keeps a query's rows: as Arrow batches in memory, and as Arrow streams on disk.
pub fn columnar_format() -> Shipped<dyn Format> {
    Shipped::<dyn Format>::new((), |()| Arc::new(Columnar)).expect("there is nothing to encode")
}

struct Columnar;

struct CachedBatch(RecordBatch);

impl Piece for CachedBatch {
    fn memory_size(&self) -> usize {
        allocated_bytes(&self.0)
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        encode_to_vec(slice::from_ref(&self.0)).map_err(|error| error.to_string())
    }
}

impl Format for Columnar {
    fn pieces(&self, records: Records) -> Pieces {
        let batches =
            standardized(coalesced(*records.downcast().expect("only batches are cached")));
        Box::new(batches.map(|batch| {
            let batch = batch.map_err(|error| to_engine_error(&error))?;
            Ok(Arc::new(CachedBatch(batch)) as Arc<dyn Piece>)
        }))
    }

    fn encode_durably(&self, piece: &dyn Piece) -> firesteel_engine::Result<Vec<u8>> {
        piece.encode().map_err(firesteel_engine::Error::other)
    }

    fn records(&self, scope: &Scope, parts: Parts) -> Records {
        let task = scope.task().clone();
        Box::new(flattened(parts.map(move |part| {
            let batches = match part.or_fail()? {
                Part::Encoded(bytes) => decode(bytes)?.1,
                Part::Objects(piece) => {
                    let cached = (&*piece as &dyn Any).downcast_ref::<CachedBatch>();
                    vec![cached.expect("the piece is this format's").0.clone()]
                }
            };
            task.count_records(batches.iter().map(RecordBatch::num_rows).sum());
            Ok(listed(batches))
        })))
    }
}
