//! Streams of batches, and how they are encoded and cached.

pub(super) mod widths;

use std::any::Any;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::{Format, Part, Parts, Pieces, Records, Scope, Shipped};
use firesteel_store::Piece;
pub use firesteel_tables::batches::*;
use firesteel_types::{OrFail, Result};

use super::for_the_engine;

pub(crate) fn open<T: Any>(scope: &Scope, input: usize, partition: usize) -> Result<T> {
    Ok(*scope
        .open(input, partition)
        .or_fail()?
        .downcast()
        .expect("the planner joins nodes that fit"))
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
