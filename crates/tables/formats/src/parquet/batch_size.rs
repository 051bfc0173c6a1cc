//! Chooses how many rows of a Parquet file to decode at a time, so that wide rows make short batches.

use parquet::arrow::ProjectionMask;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;

use super::ranges::Chunks;
use super::thrift::{Node, ids};
use firesteel_tables::batches::{BATCH_BYTES, BATCH_ROWS, most_bytes};

/// No value in a chunk of this size is long enough to make a batch dangerous.
const SMALL_CHUNK_BYTES: i64 = 16 << 10;
const PAGE_HEADER_BYTES: i64 = 64;

/// How many rows of the widest of `groups` make a batch of the usual size.
pub(super) fn batch_rows<'a>(
    groups: impl Iterator<Item = &'a RowGroupMetaData>,
    projection: &ProjectionMask,
    input: &Chunks,
) -> usize {
    let fitting_rows = |group: &RowGroupMetaData| {
        let read =
            group.columns().iter().enumerate().filter(|(leaf, _)| projection.leaf_included(*leaf));
        let bytes = read.clone().map(|(_, chunk)| decoded_bytes(chunk, input));
        let row_bytes = bytes.fold(0, i64::saturating_add) / group.num_rows().max(1);
        most_bytes(BATCH_BYTES, read.count()) / row_bytes.max(1) as usize
    };
    groups.map(fitting_rows).min().unwrap_or(BATCH_ROWS).clamp(1, BATCH_ROWS)
}

/// With a dictionary, a tiny chunk can stand for gigabytes of strings.
fn decoded_bytes(chunk: &ColumnChunkMetaData, input: &Chunks) -> i64 {
    let stored = chunk.uncompressed_size();
    if chunk.column_type() != Physical::BYTE_ARRAY {
        return stored;
    }
    let estimate = || Some(mean_dictionary_entry(chunk, input)?.saturating_mul(chunk.num_values()));
    chunk.unencoded_byte_array_data_bytes().or_else(estimate).unwrap_or(0).max(stored)
}

fn mean_dictionary_entry(chunk: &ColumnChunkMetaData, input: &Chunks) -> Option<i64> {
    if chunk.uncompressed_size() <= SMALL_CHUNK_BYTES {
        return None;
    }
    let dictionary = Dictionary::of(chunk, input)?;
    dictionary.bytes.checked_div(dictionary.entries)
}

/// The size of a column chunk's dictionary.
pub(super) struct Dictionary {
    pub(super) entries: i64,
    pub(super) bytes: i64,
}

impl Dictionary {
    /// It takes a read of the first page's header, which is too slow for a remote file.
    pub(super) fn of(chunk: &ColumnChunkMetaData, input: &Chunks) -> Option<Self> {
        if !matches!(input, Chunks::Local(_)) {
            return None;
        }
        let length = chunk.compressed_size().min(PAGE_HEADER_BYTES) as usize;
        let mut header = Node::decode(&input.get_bytes(chunk.byte_range().0, length).ok()?)?;
        let bytes = *header.integer(ids::PAGE_UNCOMPRESSED_SIZE)?;
        let entries = *header.field(ids::PAGE_DICTIONARY)?.integer(ids::DICTIONARY_LENGTH)?;
        Some(Self { entries, bytes })
    }
}
