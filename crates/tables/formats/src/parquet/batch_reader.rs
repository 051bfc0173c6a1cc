//! Decodes some columns of a Parquet file, one row group at a time.
//!
//! Each row group has a reader of its own, so that no batch has to merge two dictionaries.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use firesteel_files::InputFile;
use firesteel_functions::nulls;
use firesteel_functions::sizes::{bytes_in, is_too_large, too_large};
use firesteel_tables::NotesId;
use firesteel_tables::batches::new_batch;
use firesteel_types::{Error, OrFail, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::batch_size;
use super::decoding::{Decoder, MAX_UNCOPIED_BYTES};
use super::footer::Footer;
use super::projection::{WantedColumn, leaves_of, with_cheap_strings};
use super::ranges::Chunks;

/// By how much a batch shrinks after its strings have overflowed.
const OVERFLOW_DIVISOR: usize = 64;
const INVALID_TEXT_REMARK: &str = "had strings that are not UTF-8, whose bad bytes became U+FFFD; \
                                   to keep them, give a schema with binary";

/// Some rows of one row group.
#[derive(Clone)]
pub(super) struct SelectedRows {
    pub(super) row_group: usize,
    /// `None` stands for all its rows.
    pub(super) selection: Option<RowSelection>,
}

pub(super) struct BatchReader {
    file: InputFile,
    input: Chunks,
    footer: Arc<Footer>,
    /// The footer's, with the layouts that strings are read in.
    metadata: ArrowReaderMetadata,
    decoder: Decoder,
    columns: Vec<WantedColumn>,
    projection: ProjectionMask,
    /// The positions of the file's columns that are read, in order.
    roots: Vec<usize>,
    notes: NotesId,
    batch_rows: usize,
    current: Option<Progress>,
}

/// The row group that is being read.
struct Progress {
    rows: SelectedRows,
    rows_read: usize,
    batches: ParquetRecordBatchReader,
}

impl BatchReader {
    /// Prepares to read any of `row_groups`, in their order.
    pub(super) fn new(
        file: &InputFile,
        footer: &Arc<Footer>,
        decoder: Decoder,
        columns: Vec<WantedColumn>,
        row_groups: &[usize],
        notes: NotesId,
    ) -> Result<Self> {
        let mut roots: Vec<usize> = columns.iter().filter_map(|column| column.position).collect();
        roots.sort_unstable();
        roots.dedup();
        let projection = leaves_of(footer, &decoder, &columns)?;
        let groups = row_groups.iter().map(|number| footer.metadata().row_group(*number));
        let byte_ranges = |group: &RowGroupMetaData| {
            let ranges = chunks_of(group, &projection).map(ColumnChunkMetaData::byte_range);
            ranges.map(|(start, length)| start..start.saturating_add(length)).collect()
        };
        let input = Chunks::open(file, groups.clone().map(byte_ranges).collect())?;
        Ok(Self {
            file: file.clone(),
            footer: footer.clone(),
            metadata: with_cheap_strings(footer, &columns, row_groups)?,
            batch_rows: batch_size::batch_rows(groups, &projection, &input),
            input,
            decoder,
            columns,
            projection,
            roots,
            notes,
            current: None,
        })
    }

    /// How much there is to decode in a row group, once it is decompressed.
    pub(super) fn bytes_in(&self, row_group: usize) -> i64 {
        let chunks = chunks_of(self.footer.metadata().row_group(row_group), &self.projection);
        chunks.map(ColumnChunkMetaData::uncompressed_size).fold(0, i64::saturating_add)
    }

    pub(super) fn start(&mut self, rows: SelectedRows) -> Result<()> {
        self.resume(rows, 0)
    }

    fn resume(&mut self, rows: SelectedRows, rows_read: usize) -> Result<()> {
        let (input, metadata) = (self.input.clone(), self.metadata.clone());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(input, metadata)
            .with_projection(self.projection.clone())
            .with_batch_size(self.batch_rows)
            .with_row_groups(vec![rows.row_group]);
        if let Some(selection) = &rows.selection {
            builder = builder.with_row_selection(selection.clone());
        }
        if rows_read > 0 {
            builder = builder.with_offset(rows_read);
        }
        self.current = Some(Progress { rows, rows_read, batches: builder.build().or_fail()? });
        Ok(())
    }

    /// The next batch of the rows that were last started on.
    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(mut progress) = self.current.take() {
            let Some(stored) = progress.batches.next() else { break };
            match stored.map_err(Error::from).and_then(|stored| self.decode(&stored)) {
                Ok(batch) => {
                    progress.rows_read += batch.num_rows();
                    self.current = Some(progress);
                    return Ok(Some(batch));
                }
                Err(error) => {
                    self.adapt_to(error)?;
                    self.resume(progress.rows, progress.rows_read)?;
                }
            }
        }
        Ok(None)
    }

    /// Changes how it reads so that `error` may not recur, or else gives the error back.
    fn adapt_to(&mut self, error: Error) -> Result<()> {
        let has_overflowed = is_too_large(&error) || error.to_string().contains("overflow");
        if has_overflowed && self.batch_rows > 1 {
            // The footer gave no sign that some rows are far wider than the rest.
            self.batch_rows = self.batch_rows.div_ceil(OVERFLOW_DIVISOR);
        } else if self.reads_text() {
            // Text must be UTF-8, and only strings that are read as bytes can be repaired.
            self.metadata = self.footer.reader.clone();
        } else {
            return Err(error);
        }
        Ok(())
    }

    fn reads_text(&self) -> bool {
        self.metadata.schema().fields().iter().any(|field| field.data_type().is_string())
    }

    fn decode(&self, stored: &RecordBatch) -> Result<RecordBatch> {
        let has_too_much_text = |column: &ArrayRef| {
            *column.data_type() == DataType::Utf8View
                && bytes_in(column, 0..column.len()) > MAX_UNCOPIED_BYTES
        };
        if stored.num_rows() > 1 && stored.columns().iter().any(has_too_much_text) {
            return Err(too_large());
        }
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

fn chunks_of<'a>(
    group: &'a RowGroupMetaData,
    projection: &'a ProjectionMask,
) -> impl Iterator<Item = &'a ColumnChunkMetaData> {
    let is_read = |(leaf, _): &(usize, _)| projection.leaf_included(*leaf);
    group.columns().iter().enumerate().filter(is_read).map(|(_, chunk)| chunk)
}
