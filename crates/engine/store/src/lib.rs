//! One executor's memory budget, and the cached blocks, shuffle output and spill files that share it.
//!
//! The [`Ledger`] makes every decision about memory and does no I/O. The [`Store`] holds the data, carries those
//! decisions out, and hands tasks their [`Reservation`]s. Nothing here knows about jobs or record types.
//!
//! Invariants:
//! - Stored plus reserved bytes never exceed the budget, and asking for memory never waits for another task.
//! - Encoded bytes are verified against their checksum before anyone sees them.
//! - No user code, callback or file operation runs under the store's lock.
//! - A scratch file is deleted as soon as nothing refers to it, and is open only while it is written or read.

mod block;
mod block_writer;
mod error;
mod evict;
mod frame;
mod key;
mod ledger;
mod lru;
mod output;
mod reservation;
mod scratch;
mod set_aside;
mod spill;
mod store;

pub use block::{Block, Content, Level, Piece};
pub use block_writer::{BlockWriter, Unstored, Written};
pub use error::Error;
pub use frame::{Frame, checksum};
pub use key::{BlockKey, OutputKey};
pub use ledger::{Answer, EntryId, Item, Ledger, Purpose, TaskId, Victim};
pub use output::{OutputSummary, OutputWriter};
pub use reservation::{Reservation, TaskMemory};
pub use scratch::Extent;
pub use set_aside::SetAside;
pub use spill::SpillFile;
pub use store::{Settings, Store, Usage};
