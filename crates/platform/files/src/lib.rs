//! Lists, splits, reads and publishes files for Firesteel.
//!
//! To read, the driver calls [`Storage::list`] and then [`split`] or [`group`], and each task opens its
//! share with a [`LineReader`], [`CsvReader`] or [`JsonLinesReader`]. To save, the driver begins an
//! [`Output`], each task writes a part through its [`Staging`], and the driver commits the winners.
//!
//! Only [`Storage`], [`TransientDir`] and the `input`, `output`, `commit`, `identity`, `immutable` and
//! `remote` modules touch a file system. The formats see streams of bytes. Nothing here knows about jobs.
//!
//! This crate is internal: programs use `firesteel`, which exports [`Compression`] and [`CsvOptions`].

mod commit;
mod compression;
mod csv;
mod delimited;
mod error;
mod fixed;
mod identity;
mod immutable;
mod input;
mod json;
mod line_buffer;
mod output;
mod parallel;
mod path_serde;
mod remote;
mod sequence;
mod splits;
mod storage;
mod text;
mod transient;

pub use compression::{Compression, Encoder};
pub use csv::{CellSplitter, CsvOptions, CsvReader, CsvWriter, SplitStop};
pub use delimited::{DelimitedReader, transcode};
pub use error::Error;
pub use fixed::FixedReader;
pub use identity::{is_same_place, may_contain, may_overlap};
pub use immutable::FileStatus;
pub use input::{Entry, Glob, InputFile, Opened, Snapshot, decompress};
pub use json::{JsonLinesReader, JsonLinesWriter};
pub use output::{
    Output, PartWriter, Publication, StagedFile, StagedPart, StagedWriter, Staging, TreeOutput,
};
pub use parallel::map_in_parallel;
pub use remote::{Fetch, RemoteFile, escaped_uri, is_remote, uri};
pub use sequence::{SequenceCodec, SequenceReader, SequenceWriter, read_vlong, write_vlong};
pub use splits::{Split, group, preferred_hosts, split, whole};
pub use storage::Storage;
pub use text::{LineReader, decode_utf8, read_bytes, read_text};
pub use transient::TransientDir;

/// A typed reader ends a batch after this much input, so that large records make short batches.
const BATCH_BYTES: usize = 1024 * 1024;
