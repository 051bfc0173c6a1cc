//! What a front end implements: how to compute a partition, and how to store its records.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_store::{OutputWriter, Piece};

use crate::{Result, Scope};

/// A lazy stream of one partition's records. Only its producer and consumer know its type.
pub type Records = Box<dyn Any>;

/// Computes the partitions of one node. Built once per executor and stage attempt.
pub trait Operator: Send + Sync {
    /// Starts on the partition that `scope` names.
    fn compute(&self, scope: &Scope) -> Result<Computed>;
}

/// What an [`Operator`] gives.
pub enum Computed {
    /// A dataset gives its records.
    Records(Records),
    /// The map side of a shuffle gives the writer that it filled.
    Shuffle(OutputWriter),
    /// An action gives the bytes that go to the driver.
    Result(Bytes),
}

/// Turns records into what the store and checkpoint files hold, and back.
pub trait Format: Send + Sync {
    /// Gathers records into pieces of about a megabyte.
    fn pieces(&self, records: Records) -> Pieces;
    /// Encodes one of this format's pieces in a way that later releases can read.
    fn encode_durably(&self, piece: &dyn Piece) -> Result<Vec<u8>>;
    /// Streams the records of stored parts.
    fn records(&self, scope: &Scope, parts: Parts) -> Records;
}

/// A partition on its way into the store.
pub type Pieces = Box<dyn Iterator<Item = Result<Arc<dyn Piece>>>>;

/// A partition on its way out of the store.
pub type Parts = Box<dyn Iterator<Item = Result<Part>>>;

/// Some stored records.
pub enum Part {
    /// As the format made them.
    Objects(Arc<dyn Piece>),
    /// As the piece encoded itself, with the checksum already verified.
    Encoded(Bytes),
}
