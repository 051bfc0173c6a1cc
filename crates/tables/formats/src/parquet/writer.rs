//! Writes a Parquet file that Spark and other readers understand.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch, StructArray,
};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field as ArrowField, Int64Type, Schema, SchemaRef, TimeUnit};
use firesteel_files::StagedWriter;
use firesteel_functions::formats::parquet_field_id;
use firesteel_functions::interchange::{arrow_schema, export_batch};
use firesteel_tables::batches::{BATCH_ROWS, size, with_schema};
use firesteel_tables::{FileWriter, FormatOptions, OpenFile, SessionSettings};
use firesteel_types::interval::DAY;
use firesteel_types::{Field, OrFail, Result, SPARK_VERSION, Type, runtime, unsupported};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::{Compression, ConvertedType, Type as Physical};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::{Deserialize, Serialize};

use super::calendars::{self, Direction, Rebase, RebaseMode};
use super::dictionaries::leaves_without_repeats;
use super::footer::{MAGIC, TAIL_BYTES};
use super::settings::TimestampType;
use super::thrift::{Node, ids};
use super::{SCHEMA_KEY, Settings};

/// The Julian day number of 1 January 1970.
const INT96_EPOCH_DAY: i64 = 2_440_588;
const INT96_BYTES: i32 = 12;
const SMALLEST_ROW_GROUP_BYTES: usize = 1 << 20;
const LARGEST_ROW_GROUP_BYTES: usize = 128 << 20;
/// Even an empty dictionary takes about 70 KiB, so more of them would outweigh a row group.
const MOST_LEAVES_WITH_DICTIONARIES: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ParquetWriter {
    fields: Vec<Field>,
    settings: Settings,
    zone: String,
    /// The name of the compression, in lower case.
    codec: String,
    extension: String,
}

impl ParquetWriter {
    pub(super) fn new(
        session: &dyn SessionSettings,
        options: &FormatOptions,
        fields: &[Field],
    ) -> Result<Self> {
        let codec = match options.chosen().text("compression parquet.compression codec") {
            Some(chosen) => chosen.to_lowercase(),
            None => session.text("spark.sql.parquet.compression.codec").to_lowercase(),
        };
        let (_, suffix) = compression_named(&codec)?;
        Ok(Self {
            fields: fields.to_vec(),
            settings: Settings::new(session, options.chosen())?,
            zone: options.env.settings.zone.clone(),
            codec,
            extension: format!("{suffix}.parquet"),
        })
    }
}

/// A compression, and what Spark puts for it in a file's name.
fn compression_named(name: &str) -> Result<(Compression, &'static str)> {
    Ok(match name {
        "none" | "uncompressed" => (Compression::UNCOMPRESSED, ""),
        "snappy" => (Compression::SNAPPY, ".snappy"),
        "gzip" => (Compression::GZIP(Default::default()), ".gz"),
        "zstd" => (Compression::ZSTD(Default::default()), ".zstd"),
        "lz4" => (Compression::LZ4, ".lz4hadoop"),
        "lz4_raw" => (Compression::LZ4_RAW, ".lz4raw"),
        "brotli" => (Compression::BROTLI(Default::default()), ".br"),
        _ => return Err(unsupported!("the compression {name} in Parquet")),
    })
}

impl FileWriter for ParquetWriter {
    fn extension(&self) -> String {
        self.extension.clone()
    }

    fn create(&self, output: StagedWriter, memory_bytes: usize) -> Result<Box<dyn OpenFile>> {
        let row_group_bytes = memory_bytes.clamp(SMALLEST_ROW_GROUP_BYTES, LARGEST_ROW_GROUP_BYTES);
        let writer = self.clone();
        let unstarted =
            Unstarted { output, writer, row_group_bytes, batches: Vec::new(), bytes: 0 };
        Ok(Box::new(SampledFile { unstarted: Some(unstarted), started: None }))
    }
}

/// A file that holds its first rows back, since they decide how its columns are encoded.
struct SampledFile {
    unstarted: Option<Unstarted>,
    started: Option<ParquetFile>,
}

struct Unstarted {
    output: StagedWriter,
    writer: ParquetWriter,
    row_group_bytes: usize,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl SampledFile {
    fn start(&mut self) -> Result<()> {
        if let Some(unstarted) = self.unstarted.take() {
            self.started = Some(ParquetFile::start(unstarted)?);
        }
        Ok(())
    }
}

impl OpenFile for SampledFile {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(unstarted) = &mut self.unstarted else {
            return self.started.as_mut().expect("it has started").write(batch);
        };
        unstarted.bytes += size(batch);
        unstarted.batches.push(batch.clone());
        let rows: usize = unstarted.batches.iter().map(RecordBatch::num_rows).sum();
        if rows >= BATCH_ROWS || unstarted.bytes >= SMALLEST_ROW_GROUP_BYTES {
            self.start()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<StagedWriter> {
        self.start()?;
        self.started.expect("it has started").finish()
    }
}

struct ParquetFile {
    inner: ArrowWriter<Output>,
    encoder: Encoder,
    schema: SchemaRef,
    /// For each leaf, whether it is an INT96. The `parquet` crate cannot write those from Arrow, so
    /// they are written as byte arrays of the same length, and renamed in the footer.
    int96_leaves: Vec<bool>,
}

/// Turns our columns into the arrays that are stored.
struct Encoder {
    fields: Vec<Field>,
    settings: Settings,
    datetime: Rebase,
    int96: Rebase,
}

/// A file whose end can be held back and edited.
struct Output {
    file: StagedWriter,
    held: Option<Vec<u8>>,
}

impl ParquetFile {
    fn start(unstarted: Unstarted) -> Result<Self> {
        let Unstarted { output: file, writer, row_group_bytes, batches, .. } = unstarted;
        let ParquetWriter { fields, zone, .. } = &writer;
        let settings = writer.settings.clone();
        let (compression, _) = compression_named(&writer.codec)?;
        let rebase = |mode, kind| Rebase::new(mode, Direction::Writing, kind, Some(zone));
        let encoder = Encoder {
            fields: as_stored(&Type::record(fields.to_vec())).fields().to_vec(),
            datetime: rebase(settings.datetime_in_write, "datetime"),
            int96: rebase(settings.int96_in_write, "int96"),
            settings,
        };
        let sample = match batches.first() {
            Some(first) => {
                export_batch(&concat_batches(first.schema_ref(), &batches)?, &encoder.fields)?
            }
            None => RecordBatch::new_empty(arrow_schema(&encoder.fields)),
        };
        let (stored, sample_columns) = encoder.batch(&sample)?;
        let schema = Arc::new(Schema::new(stored));
        let descriptor = ArrowSchemaConverter::new().schema_root("spark_schema").convert(&schema);
        let descriptor = descriptor.or_fail()?;

        let mut properties = WriterProperties::builder()
            .set_compression(compression)
            .set_dictionary_enabled(descriptor.num_columns() <= MOST_LEAVES_WITH_DICTIONARIES)
            .set_max_row_group_bytes(Some(row_group_bytes))
            .set_key_value_metadata(Some(notes(fields, &encoder.settings, zone)));
        let mut int96_leaves = Vec::new();
        let lack_repeats = leaves_without_repeats(&sample_columns)?;
        for (leaf, lacks_repeats) in descriptor.columns().iter().zip(lack_repeats) {
            if lacks_repeats {
                properties = properties.set_column_dictionary_enabled(leaf.path().clone(), false);
            }
            let is_int96 = leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY
                && leaf.converted_type() == ConvertedType::NONE;
            int96_leaves.push(is_int96);
            // Bounds that leave out NaN would make other readers skip rows that match.
            if is_int96 || matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE) {
                properties = properties
                    .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(descriptor);
        let output = Output { file, held: None };
        let mut inner =
            ArrowWriter::try_new_with_options(output, schema.clone(), options).or_fail()?;
        inner.write(&with_schema(schema.clone(), sample_columns, sample.num_rows())?).or_fail()?;
        Ok(Self { inner, encoder, schema, int96_leaves })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (_, columns) = self.encoder.batch(&export_batch(batch, &self.encoder.fields)?)?;
        self.inner.write(&with_schema(self.schema.clone(), columns, batch.num_rows())?).or_fail()
    }

    fn finish(mut self) -> Result<StagedWriter> {
        self.inner.flush().or_fail()?;
        self.inner.inner_mut().held = Some(Vec::new());
        let Output { mut file, held } = self.inner.into_inner().or_fail()?;
        let end = with_portable_footer(held.unwrap_or_default(), &self.int96_leaves)
            .ok_or_else(|| runtime!("INTERNAL_ERROR", "A new Parquet footer cannot be decoded."))?;
        file.write_all(&end)?;
        Ok(file)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.held {
            Some(held) => held.write(bytes),
            None => self.file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Spark stores intervals as plain integers.
fn as_stored(ty: &Type) -> Type {
    match ty {
        Type::YearMonth(..) => Type::Int,
        Type::DayTime(..) => Type::Long,
        Type::Array(element, _) => Type::array(as_stored(element), true),
        Type::Map(key, value, _) => Type::map(as_stored(key), as_stored(value), true),
        Type::Struct(fields) => Type::record(
            fields.iter().map(|field| Field { ty: as_stored(&field.ty), ..field.clone() }),
        ),
        other => other.clone(),
    }
}

/// What Spark looks for in a footer: its own schema, and which calendar the values are in.
fn notes(fields: &[Field], settings: &Settings, zone: &str) -> Vec<KeyValue> {
    let note = |key: &str, value: &str| KeyValue::new(key.to_owned(), value.to_owned());
    let mut notes = vec![
        note(SCHEMA_KEY, &Type::record(fields.to_vec()).to_json()),
        note(calendars::VERSION_KEY, SPARK_VERSION),
    ];
    let modes = [
        (calendars::LEGACY_DATETIME_KEY, settings.datetime_in_write),
        (calendars::LEGACY_INT96_KEY, settings.int96_in_write),
    ];
    let legacy: Vec<_> = modes.iter().filter(|(_, mode)| *mode == RebaseMode::Legacy).collect();
    notes.extend(legacy.iter().map(|(key, _)| note(key, "")));
    if !legacy.is_empty() {
        notes.push(note(calendars::ZONE_KEY, zone));
    }
    notes
}

impl Encoder {
    fn batch(&self, exported: &RecordBatch) -> Result<(Vec<ArrowField>, Vec<ArrayRef>)> {
        self.members(exported.schema().fields(), exported.columns(), &self.fields)
    }

    fn members(
        &self,
        exported: &arrow::datatypes::Fields,
        arrays: &[ArrayRef],
        fields: &[Field],
    ) -> Result<(Vec<ArrowField>, Vec<ArrayRef>)> {
        let member = |((exported, array), field): ((&Arc<ArrowField>, _), &Field)| {
            let array = self.column(array, &field.ty)?;
            let mut stored = retyped(exported, &array);
            if let Some(id) = parquet_field_id(field).filter(|_| self.settings.writes_field_ids) {
                let note = (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string());
                stored = stored.with_metadata(HashMap::from([note]));
            }
            Ok((stored, array))
        };
        exported.iter().zip(arrays).zip(fields).map(member).collect()
    }

    fn column(&self, array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
        Ok(match (ty, array.data_type()) {
            (Type::Date, stored) if self.datetime.mode != RebaseMode::Corrected => {
                cast(&self.datetime.days(&cast(array, &DataType::Int32)?)?, stored)?
            }
            (Type::Timestamp, _) => self.timestamps(array)?,
            (Type::Array(element, _), DataType::List(field)) => {
                let list = array.as_list::<i32>();
                let values = self.column(list.values(), element)?;
                let field = retyped(field, &values).into();
                Arc::new(ListArray::try_new(
                    field,
                    list.offsets().clone(),
                    values,
                    list.nulls().cloned(),
                )?)
            }
            (Type::Map(..), _) => {
                let map = array.as_map();
                let entries: ArrayRef = Arc::new(map.entries().clone());
                let entries = self.column(&entries, &ty.element())?;
                // Parquet's specification gives the repeated group this name.
                let field = ArrowField::new("key_value", entries.data_type().clone(), false).into();
                let entries = entries.as_struct().clone();
                let nulls = map.nulls().cloned();
                Arc::new(MapArray::try_new(field, map.offsets().clone(), entries, nulls, false)?)
            }
            (Type::Struct(fields), DataType::Struct(exported)) => {
                let (stored, children) =
                    self.members(exported, array.as_struct().columns(), fields)?;
                let nulls = array.nulls().cloned();
                Arc::new(StructArray::try_new_with_length(
                    stored.into(),
                    children,
                    nulls,
                    array.len(),
                )?)
            }
            _ => array.clone(),
        })
    }

    fn timestamps(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let micros = cast(array, &DataType::Int64)?;
        let instants = |unit| DataType::Timestamp(unit, Some("UTC".into()));
        Ok(match self.settings.timestamp_type {
            TimestampType::Micros => {
                cast(&self.datetime.micros(&micros)?, &instants(TimeUnit::Microsecond))?
            }
            TimestampType::Millis => {
                let micros = self.datetime.micros(&micros)?;
                let millis = micros
                    .as_primitive::<Int64Type>()
                    .unary::<_, Int64Type>(|instant| instant.div_euclid(1000));
                cast(&millis, &instants(TimeUnit::Millisecond))?
            }
            TimestampType::Int96 => {
                let micros = self.int96.micros(&micros)?;
                let values = micros.as_primitive::<Int64Type>().values();
                let bytes = values.iter().flat_map(|instant| int96(*instant)).collect();
                Arc::new(FixedSizeBinaryArray::try_new(INT96_BYTES, bytes, array.nulls().cloned())?)
            }
        })
    }
}

fn retyped(field: &ArrowField, array: &ArrayRef) -> ArrowField {
    field.clone().with_data_type(array.data_type().clone())
}

/// The nanoseconds since midnight, and then the Julian day number.
fn int96(micros: i64) -> impl Iterator<Item = u8> {
    let nanos = micros.rem_euclid(DAY) * 1000;
    let day = (micros.div_euclid(DAY) + INT96_EPOCH_DAY) as i32;
    nanos.to_le_bytes().into_iter().chain(day.to_le_bytes())
}

/// Edits the footer with which `end` ends. The `parquet` crate declares a column order for floats
/// that is so new that Polars 1.41 and DataFusion 50 refuse the whole file.
fn with_portable_footer(mut end: Vec<u8>, int96_leaves: &[bool]) -> Option<Vec<u8>> {
    let tail = end.split_off(end.len().checked_sub(TAIL_BYTES)?);
    let length = u32::from_le_bytes(*tail.first_chunk()?) as usize;
    let mut footer = Node::decode(&end.split_off(end.len().checked_sub(length)?))?;

    for order in footer.items_of(ids::FILE_COLUMN_ORDERS) {
        order.set_variant(ids::TYPE_DEFINED_ORDER);
    }
    let mut is_int96 = int96_leaves.iter();
    for element in footer.items_of(ids::FILE_SCHEMA) {
        // Only leaves have a physical type.
        if let Some(physical) = element.integer(ids::SCHEMA_PHYSICAL_TYPE)
            && *is_int96.next()?
        {
            *physical = ids::INT96;
            element.retain_fields(|id| id != ids::SCHEMA_TYPE_LENGTH);
        }
    }
    for group in footer.items_of(ids::FILE_ROW_GROUPS) {
        for (chunk, is_int96) in group.items_of(ids::GROUP_CHUNKS).iter_mut().zip(int96_leaves) {
            if *is_int96 {
                *chunk.field(ids::CHUNK_METADATA)?.integer(ids::CHUNK_PHYSICAL_TYPE)? = ids::INT96;
            }
        }
    }

    let start = end.len();
    footer.encode(&mut end);
    let length = u32::try_from(end.len() - start).ok()?;
    end.extend(length.to_le_bytes());
    end.extend(MAGIC);
    Some(end)
}
