//! Reads a range of a Parquet file.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_files::{InputFile, Split};
use firesteel_functions::formats::parquet_field_id;
use firesteel_functions::{Env, nulls};
use firesteel_tables::batches::{Batches, new_batch};
use firesteel_tables::{FileReader, FileScan, NotesId, Statistics, counts};
use firesteel_types::{Field, OrFail, Result, Type, runtime};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::file::metadata::RowGroupMetaData;
use serde::{Deserialize, Serialize};

use super::decoding::Decoder;
use super::footer::Footer;
use super::ranges::Chunks;
use super::statistics::{self, ColumnBounds};
use super::{Settings, batch_size, estimates};

/// By how much a batch shrinks after its strings have overflowed.
const OVERFLOW_DIVISOR: usize = 64;
const INVALID_TEXT_REMARK: &str = "had strings that are not UTF-8, whose bad bytes became U+FFFD; \
                                   to keep them, give a schema with binary";

#[derive(Serialize, Deserialize)]
pub(super) struct ParquetReader {
    pub(super) settings: Settings,
    pub(super) env: Env,
}

impl FileReader for ParquetReader {
    fn can_split(&self, _: &InputFile) -> Result<bool> {
        Ok(true)
    }

    fn read(&self, range: &Split, scan: &FileScan<'_>) -> Result<Batches> {
        Ok(Box::new(RangeReader::open(self, range, scan)?))
    }

    fn statistics(&self, file: &InputFile, fields: &[Field]) -> Option<Statistics> {
        let footer = Footer::of(file).ok()?;
        let decoder = Decoder::new(&footer, self).ok()?;
        Some(estimates::of_file(file, &footer, &decoder, fields))
    }
}

/// A column that the query wants.
struct WantedColumn {
    ty: Type,
    /// Its place among the file's columns, if the file has it.
    position: Option<usize>,
}

struct RangeReader {
    file: InputFile,
    footer: Arc<Footer>,
    decoder: Decoder,
    columns: Vec<WantedColumn>,
    /// The positions of the file's columns that are read, in order.
    roots: Vec<usize>,
    row_groups: Vec<usize>,
    /// The rows of those groups that are in pages worth reading.
    selection: Option<RowSelection>,
    notes: NotesId,
    batches: Option<ParquetRecordBatchReader>,
    batch_rows: usize,
    rows_read: usize,
}

impl RangeReader {
    fn open(reader: &ParquetReader, range: &Split, scan: &FileScan<'_>) -> Result<Self> {
        let footer = Footer::of(&range.file)?;
        let decoder = Decoder::new(&footer, reader)?;
        check_field_ids(&footer, scan.fields, &reader.settings)?;
        let mut columns = Vec::new();
        let mut filtered_columns = Vec::new();
        for (attr, field) in scan.attrs.iter().zip(scan.fields) {
            let position = decoder.position(&footer.columns, field)?;
            columns.push(WantedColumn { ty: attr.ty.clone(), position });
            if let Some(position) = position
                && scan.filters.iter().any(|filter| filter.reads(|read| read == attr))
                && let Some(bounds) = ColumnBounds::new(&footer, &decoder, &attr.ty, position)
            {
                filtered_columns.push((attr, bounds));
            }
        }

        let own_groups = row_groups_in(range, footer.metadata().row_groups());
        let own_count = own_groups.len();
        let (row_groups, selection) =
            statistics::choose(&footer, own_groups, &filtered_columns, scan.filters);
        let skipped_rows = selection.as_ref().map_or(0, RowSelection::skipped_row_count);
        let count = &scan.context.count;
        count(counts::ROW_GROUPS, own_count as u64);
        count(counts::ROW_GROUPS_PRUNED, (own_count - row_groups.len()) as u64);
        count(counts::ROWS_IN_PRUNED_PAGES, skipped_rows as u64);

        let mut roots: Vec<usize> = columns.iter().filter_map(|column| column.position).collect();
        roots.sort_unstable();
        roots.dedup();
        let mut range_reader = Self {
            file: range.file.clone(),
            footer,
            decoder,
            columns,
            roots,
            row_groups,
            selection,
            notes: scan.context.notes,
            batches: None,
            batch_rows: usize::MAX,
            rows_read: 0,
        };
        range_reader.start()?;
        Ok(range_reader)
    }

    /// Starts decoding after the rows that have been read.
    fn start(&mut self) -> Result<()> {
        let metadata = self.footer.metadata();
        let projection =
            ProjectionMask::roots(self.footer.reader.parquet_schema(), self.roots.clone());
        let groups = self.row_groups.iter().map(|number| metadata.row_group(*number));
        let byte_ranges = |group: &RowGroupMetaData| {
            (0..group.num_columns())
                .filter(|leaf| projection.leaf_included(*leaf))
                .map(|leaf| group.column(leaf).byte_range())
                .map(|(start, length)| start..start.saturating_add(length))
                .collect()
        };
        let input = Chunks::open(&self.file, groups.clone().map(byte_ranges).collect())?;
        self.batch_rows = self.batch_rows.min(batch_size::batch_rows(groups, &projection, &input));

        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(input, self.footer.reader.clone())
                .with_projection(projection)
                .with_batch_size(self.batch_rows)
                .with_row_groups(self.row_groups.clone());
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
        let decode_column = |column: &WantedColumn| {
            let Some(position) = column.position else {
                return Ok(nulls(&column.ty, stored.num_rows()));
            };
            let array = stored.column(self.roots.partition_point(|root| *root < position));
            self.decoder.column(array, &self.footer.columns.members[position].layout, &column.ty)
        };
        let columns = self.columns.iter().map(decode_column).collect::<Result<_>>()?;
        for (text, bytes) in self.decoder.take_repairs() {
            self.notes.add_repair(&text, &bytes);
        }
        for example in self.decoder.take_invalid_text() {
            self.notes
                .add(INVALID_TEXT_REMARK, || format!("{}: {example}", self.file.path.display()));
        }
        Ok(new_batch(columns, stored.num_rows()))
    }
}

impl Iterator for RangeReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let stored = self.next_stored().transpose()?;
        Some(stored.and_then(|batch| self.decode(&batch)))
    }
}

/// A range has the row groups whose middles are in it, so that each is read by one task.
fn row_groups_in(range: &Split, all: &[RowGroupMetaData]) -> Vec<usize> {
    let middle = |group: &RowGroupMetaData| {
        let start = group.columns().first().map_or(0, |first| first.byte_range().0);
        start.saturating_add(group.compressed_size() as u64 / 2).min(range.file.len - 1)
    };
    (0..all.len())
        .filter(|number| (range.start..range.end).contains(&middle(&all[*number])))
        .collect()
}

/// Matching by id in a file that has no ids would give nothing but nulls.
fn check_field_ids(footer: &Footer, wanted: &[Field], settings: &Settings) -> Result<()> {
    let is_matched_by_id = settings.reads_field_ids
        && !settings.ignores_missing_field_ids
        && wanted.iter().any(|field| parquet_field_id(field).is_some());
    if is_matched_by_id && footer.columns.members.iter().all(|member| member.id.is_none()) {
        return Err(runtime!(
            "PARQUET_FIELD_IDS_MISSING",
            "The schema has field ids, but the file has none. Remove them, or set \
             spark.sql.parquet.fieldId.read.ignoreMissing to get nulls."
        ));
    }
    Ok(())
}
