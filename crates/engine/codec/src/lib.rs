//! Encodes, sizes and orders records of any serde type.
//!
//! Records are appended one at a time to per-reducer buffers and must come back unchanged, `Some(None)` included.
//! No library format does both for every type, so there is one serializer and one deserializer here, with two modes:
//!
//! - **Plain** is bare little-endian values. It is fast, and is used only for types that a probe has shown to read
//!   exactly what they write.
//! - **Tagged** describes itself, so untagged enums, flattened structs and skipped fields work. Its bytes are stable
//!   across versions, which makes it the format of checkpoint files.
//!
//! The mode is chosen here and recorded in the bytes. Callers never name it, except to ask for stable bytes with
//! [`Encoder::tagged`].
//!
//! ```
//! let mut encoder = firesteel_codec::Encoder::new();
//! encoder.push(&("ash".to_owned(), Some(None::<u8>)))?;
//! let mut records: Vec<(String, Option<Option<u8>>)> = Vec::new();
//! firesteel_codec::decode_chunk(&encoder.take(), &mut records)?;
//! assert_eq!(records, [("ash".to_owned(), Some(None))]);
//! # Ok::<(), firesteel_codec::Error>(())
//! ```
//!
//! The probe deserialises a few invented samples of each type, then serialises and drops them. A type whose
//! `Deserialize` or `Drop` has side effects must tolerate that.

mod byte;
mod chunk;
mod error;
mod format;
mod order;
mod probe;
mod read;
mod size;
mod value;
mod write;

pub use chunk::{Decoder, Encoder, decode_chunk};
pub use error::Error;
pub use order::total_cmp;
pub use size::{OPAQUE, heap_size};
pub use value::{Value, ValueCodec, decode, encode};
