//! Reads a Parquet file's footer, mends what other writers got wrong in it, and caches it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use firesteel_files::InputFile;
use firesteel_types::{OrFail, Result, runtime};
use lru::LruCache;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{
    FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescriptor;

use super::calendars::VERSION_KEY;
use super::layout::{self, Group};
use super::ranges::Chunks;
use super::thrift::{Node, ids};

const CACHED_BYTES: usize = 32 << 20;
/// A file ends with the length of its footer, and then the magic number.
pub(super) const TAIL_BYTES: usize = 8;
pub(super) const MAGIC: &[u8] = b"PAR1";

pub(super) struct Footer {
    /// Its schema has no annotations, so the reader gives values as they are stored.
    pub(super) reader: ArrowReaderMetadata,
    /// The schema with what the annotations said.
    pub(super) columns: Group,
    /// About what it takes in memory.
    bytes: usize,
}

/// The footers that this process has used last, each with the version of the file that it is from.
struct Cache {
    footers: LruCache<PathBuf, (InputFile, Arc<Footer>)>,
    bytes: usize,
}

impl Cache {
    /// A footer serves only the very version of the file that it came from.
    fn get(&mut self, file: &InputFile) -> Option<Arc<Footer>> {
        let (version, footer) = self.footers.get(&file.path)?;
        (version == file).then(|| footer.clone())
    }

    /// The newest footer stays even if it alone is too large, since its file is about to be read.
    fn insert(&mut self, file: &InputFile, footer: Arc<Footer>) {
        self.bytes += footer.bytes;
        if let Some((_, outdated)) = self.footers.put(file.path.clone(), (file.clone(), footer)) {
            self.bytes -= outdated.bytes;
        }
        while self.bytes > CACHED_BYTES
            && self.footers.len() > 1
            && let Some((_, (_, evicted))) = self.footers.pop_lru()
        {
            self.bytes -= evicted.bytes;
        }
    }
}

impl Footer {
    pub(super) fn of(file: &InputFile) -> Result<Arc<Self>> {
        static CACHE: LazyLock<Mutex<Cache>> =
            LazyLock::new(|| Mutex::new(Cache { footers: LruCache::unbounded(), bytes: 0 }));
        if let Some(footer) = CACHE.lock().get(file) {
            return Ok(footer);
        }
        let footer = Arc::new(Self::read(file)?);
        CACHE.lock().insert(file, footer.clone());
        Ok(footer)
    }

    pub(super) fn is_from_firesteel(&self) -> bool {
        self.writer().starts_with("parquet-rs") && self.note(VERSION_KEY).is_some()
    }

    pub(super) fn metadata(&self) -> &ParquetMetaData {
        self.reader.metadata()
    }

    /// The value of one of the writer's own keys.
    pub(super) fn note(&self, key: &str) -> Option<&str> {
        let notes = self.metadata().file_metadata().key_value_metadata()?;
        let found = notes.iter().find(|note| note.key == key)?;
        Some(found.value.as_deref().unwrap_or(""))
    }

    /// Such as `parquet-mr version 1.8.2`.
    pub(super) fn writer(&self) -> &str {
        self.metadata().file_metadata().created_by().unwrap_or("")
    }

    fn read(file: &InputFile) -> Result<Self> {
        let input = Chunks::open(file, Vec::new())?;
        let encoded = encoded_footer(&input)?;
        let annotated = ParquetMetaDataReader::decode_schema(&encoded).or_fail()?;
        let bare = layout::without_annotations(annotated.root_schema()).or_fail()?;
        let options =
            ParquetMetaDataOptions::new().with_schema(Arc::new(SchemaDescriptor::new(bare)));
        let decode = |bytes: &[u8]| {
            ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options))
        };
        let metadata = decode(&encoded).or_else(|error| match without_hints(&encoded) {
            Some(plain) => decode(&plain),
            None => Err(error),
        });
        let metadata = with_page_index(mended(metadata.or_fail()?)?, &input);
        let reader = arrow_metadata(Arc::new(metadata)).or_fail()?;
        let columns = Group::of_file(reader.schema().fields(), &annotated);
        let bytes = reader.metadata().memory_size();
        Ok(Self { reader, columns, bytes })
    }
}

fn encoded_footer(input: &Chunks) -> Result<bytes::Bytes> {
    let not_parquet = || runtime!("", "It is not a Parquet file, or it was cut short.");
    let tail_start = input.len().checked_sub(TAIL_BYTES as u64).ok_or_else(not_parquet)?;
    let tail = input.get_bytes(tail_start, TAIL_BYTES).or_fail()?;
    let length = match tail.split_first_chunk() {
        Some((length, MAGIC)) => u32::from_le_bytes(*length),
        Some((_, b"PARE")) => return Err(firesteel_types::unsupported!("encrypted Parquet")),
        _ => return Err(not_parquet()),
    };
    let start = tail_start.checked_sub(length.into()).ok_or_else(not_parquet)?;
    input.get_bytes(start, length as usize).or_fail()
}

/// The footer without its chunks' statistics and indexes. Writers have put negative counts there,
/// and fields of their own, and no value depends on any of it.
fn without_hints(encoded: &[u8]) -> Option<Vec<u8>> {
    let mut footer = Node::decode(encoded)?;
    for group in footer.items_of(ids::FILE_ROW_GROUPS) {
        for chunk in group.items_of(ids::GROUP_CHUNKS) {
            chunk.retain_fields(|id| id <= ids::CHUNK_METADATA);
            chunk.field(ids::CHUNK_METADATA)?.retain_fields(|id| id < ids::CHUNK_STATISTICS);
        }
    }
    let mut plain = Vec::new();
    footer.encode(&mut plain);
    Some(plain)
}

/// Like Spark, this believes the row groups and not the total, and takes a dictionary's offset only
/// if it lies between the magic number and the data.
fn mended(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let file = metadata.file_metadata().clone();
    let mut groups = metadata.into_builder().take_row_groups();
    let mut rows = 0_i64;
    for group in &mut groups {
        rows = rows.saturating_add(group.num_rows());
        let has_negative_size = group.num_rows() < 0
            || group
                .columns()
                .iter()
                .any(|chunk| chunk.data_page_offset().min(chunk.compressed_size()) < 0);
        if has_negative_size {
            return Err(runtime!("", "Its footer is damaged: it has a negative size."));
        }
        for chunk in group.columns_mut() {
            // A chunk with no values may have a dictionary, and 0 for the offset of its data.
            let data =
                Some(chunk.data_page_offset()).filter(|offset| *offset > 0).unwrap_or(i64::MAX);
            if chunk.dictionary_page_offset().is_some_and(|offset| offset <= 0 || offset >= data) {
                let builder = chunk.clone().into_builder();
                *chunk = builder.set_dictionary_page_offset(None).build().or_fail()?;
            }
        }
    }
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, groups))
}

/// An index that cannot be read only means that no page is skipped.
fn with_page_index(metadata: ParquetMetaData, input: &Chunks) -> ParquetMetaData {
    let mut reader = ParquetMetaDataReader::new_with_metadata(metadata.clone())
        .with_page_index_policy(PageIndexPolicy::Optional);
    reader.read_page_indexes(input).and_then(|()| reader.finish()).unwrap_or(metadata)
}

fn arrow_metadata(metadata: Arc<ParquetMetaData>) -> parquet::errors::Result<ArrowReaderMetadata> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::try_new(metadata.clone(), options())?;
    if plain.parquet_schema().columns().iter().all(|leaf| leaf.physical_type() != Physical::INT96) {
        return Ok(plain);
    }
    let fields: Vec<FieldRef> = plain.schema().fields().iter().map(with_int96_in_micros).collect();
    ArrowReaderMetadata::try_new(metadata, options().with_schema(Schema::new(fields).into()))
}

/// In nanoseconds, an INT96 would overflow outside the years 1677 to 2262.
fn with_int96_in_micros(field: &FieldRef) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(with_int96_in_micros).collect())
        }
        DataType::List(element) => DataType::List(with_int96_in_micros(element)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_int96_in_micros(entry), *is_sorted),
        // Without annotations, nothing else is a timestamp.
        DataType::Timestamp(..) => DataType::Timestamp(TimeUnit::Microsecond, None),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}
