//! Reads and writes Parquet files.

mod batch_size;
mod calendars;
mod decoding;
mod footer;
mod layout;
mod schema;
mod settings;
mod statistics;
mod thrift;
mod writer;

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_files::{InputFile, Split};
use firesteel_functions::formats::parquet_field_id;
use firesteel_functions::{Attribute, nulls};
use firesteel_types::{Field, OrFail, Result, Type, runtime};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::file::metadata::RowGroupMetaData;

use self::decoding::Decoder;
use self::footer::Footer;
pub(super) use self::schema::{merge_schemas, schema};
pub(super) use self::settings::Settings;
pub(super) use self::writer::Writer;
use super::Scanning;
use super::ranges::Chunks;
use super::scan::Ranges;
use super::scan::Scan;
use firesteel_tables::batches::{Batches, new_batch};
use firesteel_tables::{NotesId, ReadContext, counts};

/// Where Spark keeps its own schema.
const SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
/// By how much a batch shrinks after its strings have overflowed.
const OVERFLOW_DIVISOR: usize = 64;

/// Whether Firesteel wrote the file.
fn is_ours(footer: &Footer) -> bool {
    footer.writer().starts_with("parquet-rs") && footer.note(calendars::VERSION_KEY).is_some()
}

/// A file's rows, and the ranges of the scan's columns, for the optimiser's estimates.
pub(super) fn measure(file: &InputFile, scan: &Scan) -> Result<(f64, Ranges)> {
    let footer = Footer::of(file)?;
    let decoder = Decoder::new(&footer, &scan.source.reading)?;
    let range = |(attr, field): &(Attribute, Field)| {
        let position = decoder.position(&footer.columns, field).ok()??;
        let groups = statistics::Column::new(&footer, &decoder, attr, position)?.of_groups()?;
        let low = groups.iter().map(|it| &it.low).min()?;
        let high = groups.iter().map(|it| &it.high).max()?;
        Some((attr.clone(), low.clone(), high.clone()))
    };
    let stored = scan.work().stored();
    let ranges = stored.iter().filter(|(attr, _)| attr.ty != Type::String).filter_map(range);
    Ok((footer.metadata().file_metadata().num_rows() as f64, ranges.collect()))
}

pub(super) fn read(split: &Split, scanning: &Scanning, context: &ReadContext) -> Result<Batches> {
    let reader = SplitReader::open(split, scanning, context);
    scanning.reading.guarded(&split.file, context.notes, reader.map(|it| Box::new(it) as Batches))
}

struct SplitReader {
    file: InputFile,
    footer: Arc<Footer>,
    decoder: Decoder,
    /// The type of each wanted column, and its position in the file if it is there.
    columns: Vec<(Type, Option<usize>)>,
    /// The positions of the columns that are read, in order.
    roots: Vec<usize>,
    groups: Vec<usize>,
    selection: Option<RowSelection>,
    notes: NotesId,
    batches: Option<ParquetRecordBatchReader>,
    batch_rows: usize,
    rows_read: usize,
}

impl SplitReader {
    fn open(split: &Split, scanning: &Scanning, context: &ReadContext) -> Result<Self> {
        let footer = Footer::of(&split.file)?;
        let decoder = Decoder::new(&footer, &scanning.reading)?;
        let stored = scanning.stored();
        check_field_ids(&footer, &stored, &scanning.reading.parquet)?;
        let mut columns = Vec::new();
        let mut filtered = Vec::new();
        for (attr, field) in &stored {
            let position = decoder.position(&footer.columns, field)?;
            columns.push((attr.ty.clone(), position));
            if scanning.filters.iter().any(|it| it.reads(|read| read == attr)) {
                filtered.extend(
                    position.and_then(|at| statistics::Column::new(&footer, &decoder, attr, at)),
                );
            }
        }

        let own = groups_of(split, footer.metadata().row_groups());
        let own_count = own.len();
        let (groups, selection) = statistics::choose(&footer, own, &filtered, &scanning.filters);
        let skipped_rows = selection.as_ref().map_or(0, RowSelection::skipped_row_count);
        (context.count)(counts::ROW_GROUPS, own_count as u64);
        (context.count)(counts::ROW_GROUPS_PRUNED, (own_count - groups.len()) as u64);
        (context.count)(counts::ROWS_IN_PRUNED_PAGES, skipped_rows as u64);

        let mut roots = Vec::from_iter(columns.iter().filter_map(|(_, position)| *position));
        roots.sort_unstable();
        roots.dedup();
        let mut reader = Self {
            file: split.file.clone(),
            footer,
            decoder,
            columns,
            roots,
            groups,
            selection,
            notes: context.notes,
            batches: None,
            batch_rows: usize::MAX,
            rows_read: 0,
        };
        reader.start()?;
        Ok(reader)
    }

    /// Starts decoding after the rows that have been read.
    fn start(&mut self) -> Result<()> {
        let metadata = self.footer.metadata();
        let projection =
            ProjectionMask::roots(self.footer.reader.parquet_schema(), self.roots.clone());
        let groups = self.groups.iter().map(|at| metadata.row_group(*at));
        let byte_ranges = |group: &RowGroupMetaData| {
            let read = (0..group.num_columns()).filter(|at| projection.leaf_included(*at));
            let ranges = read.map(|at| group.column(at).byte_range());
            ranges.map(|(start, length)| start..start.saturating_add(length)).collect()
        };
        let input = Chunks::open(&self.file, groups.clone().map(byte_ranges).collect())?;
        self.batch_rows = self.batch_rows.min(batch_size::batch_rows(groups, &projection, &input));

        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(input, self.footer.reader.clone())
                .with_projection(projection)
                .with_batch_size(self.batch_rows)
                .with_row_groups(self.groups.clone());
        if let Some(selection) = &self.selection {
            builder = builder.with_row_selection(selection.clone());
        }
        if self.rows_read > 0 {
            builder = builder.with_offset(self.rows_read);
        }
        self.batches = Some(builder.build().or_fail()?);
        Ok(())
    }

    fn next_stored(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            match self.batches.as_mut().and_then(Iterator::next).transpose() {
                // The footer gave no sign that some rows are far wider than the rest.
                Err(error) if self.batch_rows > 1 && error.to_string().contains("overflow") => {
                    self.batches = None;
                    self.batch_rows = self.batch_rows.div_ceil(OVERFLOW_DIVISOR);
                    self.start()?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn decode(&mut self, stored: &RecordBatch) -> Result<RecordBatch> {
        self.rows_read += stored.num_rows();
        let column = |(ty, position): &(Type, Option<usize>)| {
            let Some(position) = position else { return Ok(nulls(ty, stored.num_rows())) };
            let array = stored.column(self.roots.partition_point(|it| it < position));
            self.decoder.column(array, &self.footer.columns.members[*position].layout, ty)
        };
        let columns = self.columns.iter().map(column).collect::<Result<_>>()?;
        for (text, bytes) in self.decoder.take_repairs() {
            self.notes.add_repair(&text, &bytes);
        }
        for example in self.decoder.take_invalid_text() {
            self.notes.add(
                "had strings that are not UTF-8, whose bad bytes became U+FFFD; to keep them, give a schema with binary",
                || format!("{}: {example}", self.file.path.display()),
            );
        }
        Ok(new_batch(columns, stored.num_rows()))
    }
}

impl Iterator for SplitReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let stored = self.next_stored().transpose()?;
        Some(stored.and_then(|batch| self.decode(&batch)))
    }
}

/// A split has the row groups whose middles are in it.
fn groups_of(split: &Split, all: &[RowGroupMetaData]) -> Vec<usize> {
    let middle = |group: &RowGroupMetaData| {
        let start = group.columns().first().map_or(0, |first| first.byte_range().0);
        start.saturating_add(group.compressed_size() as u64 / 2).min(split.file.len - 1)
    };
    (0..all.len()).filter(|at| (split.start..split.end).contains(&middle(&all[*at]))).collect()
}

/// Matching by id in a file that has no ids would give nothing but nulls.
fn check_field_ids(
    footer: &Footer,
    wanted: &[(Attribute, Field)],
    settings: &Settings,
) -> Result<()> {
    let is_matched_by_id = settings.reads_field_ids
        && !settings.ignores_missing_field_ids
        && wanted.iter().any(|(_, field)| parquet_field_id(field).is_some());
    if is_matched_by_id && footer.columns.members.iter().all(|it| it.id.is_none()) {
        return Err(runtime!(
            "PARQUET_FIELD_IDS_MISSING",
            "The schema has field ids, but the file has none. Remove them, or set spark.sql.parquet.fieldId.read.ignoreMissing to get nulls."
        ));
    }
    Ok(())
}
