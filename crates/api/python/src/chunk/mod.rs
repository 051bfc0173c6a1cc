//! Chunks: how Python records are stored and moved.
//!
//! None, booleans, numbers, text, bytes, and tuples, lists and dicts of them have a tag and a few
//! bytes each. All other objects of a chunk are pickled together, with large buffers out of band.
//!
//! A chunk is a header (the records' length as a `u64`, then the number of parts and the version as
//! `u32`s), the records, and the parts: the pickle and its buffers, each after its length as a
//! `u64`. Parts and chunks start at multiples of 16 bytes, and chunks may simply be joined.

#[cfg(feature = "sql")]
mod blobs;
mod decode;
mod encode;

#[cfg(feature = "sql")]
pub use blobs::{of_bytes, to_bytes};
pub use decode::Decoder;
pub use encode::Encoder;

/// The size at which a stream of records is cut into chunks.
pub const CHUNK_BYTES: usize = 256 << 10;
/// Checkpoint files hold chunks, so a change of format needs a new version.
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 16;
const ALIGNMENT: usize = 16;
/// A length of this much or more follows it as a `u64`.
const LONG: u8 = 255;

mod tag {
    pub const NONE: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INT32: u8 = 3;
    pub const INT64: u8 = 4;
    pub const FLOAT: u8 = 5;
    pub const ASCII: u8 = 6;
    pub const LATIN1: u8 = 7;
    pub const UCS2: u8 = 8;
    pub const UCS4: u8 = 9;
    pub const BYTES: u8 = 10;
    pub const TUPLE: u8 = 11;
    pub const LIST: u8 = 12;
    pub const DICT: u8 = 13;
    /// The next of the chunk's pickled objects.
    pub const PICKLED: u8 = 14;
}
