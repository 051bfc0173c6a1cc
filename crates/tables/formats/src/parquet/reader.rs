//! Reads a range of a Parquet file: chooses its row groups, pages and rows, and then decodes those.

use std::ops::Range;
use std::vec;

use arrow::array::RecordBatch;
use firesteel_files::{InputFile, Split};
use firesteel_functions::formats::parquet_field_id;
use firesteel_functions::{Attribute, Env, Expr};
use firesteel_tables::batches::Batches;
use firesteel_tables::{FileReader, FileScan, Statistics, counts};
use firesteel_types::{Field, Result, runtime};
use parquet::arrow::arrow_reader::RowSelection;
use parquet::file::metadata::RowGroupMetaData;
use serde::{Deserialize, Serialize};

use super::batch_reader::{BatchReader, SelectedRows};
use super::bloom::Lookup;
use super::decoding::Decoder;
use super::footer::Footer;
use super::positions::Positions;
use super::prefilter::Prefilter;
use super::projection::WantedColumn;
use super::ranges::Chunks;
use super::statistics::{self, ColumnBounds};
use super::summary::summary;
use super::{Settings, estimates};

#[derive(Serialize, Deserialize)]
pub(super) struct ParquetReader {
    pub(super) settings: Settings,
    pub(super) env: Env,
}

impl FileReader for ParquetReader {
    fn can_split(&self, _: &InputFile) -> Result<bool> {
        Ok(true)
    }

    fn useful_bytes(
        &self,
        file: &InputFile,
        columns: &[(&Attribute, &Field)],
        filters: &[Expr],
    ) -> Option<Range<u64>> {
        if filters.is_empty() {
            return None;
        }
        let footer = Footer::of(file).ok()?;
        let decoder = Decoder::new(&footer, self).ok()?;
        let filtered_columns =
            filtered_bounds(&footer, &decoder, columns.iter().copied(), filters).ok()?;
        let groups = footer.metadata().row_groups();
        let mut passing = Vec::from_iter(0..groups.len());
        statistics::keep_passing_groups(&mut passing, &filtered_columns, filters);
        if passing.len() == groups.len() {
            return None;
        }
        let parts = passing.iter().map(|number| bytes_of(&groups[*number], file));
        Some(parts.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0))
    }

    fn read(&self, range: &Split, scan: &FileScan<'_>) -> Result<Batches> {
        RangeReader::open(self, range, scan)
    }

    fn statistics(&self, file: &InputFile, fields: &[Field]) -> Option<Statistics> {
        let footer = Footer::of(file).ok()?;
        let decoder = Decoder::new(&footer, self).ok()?;
        Some(estimates::of_file(file, &footer, &decoder, fields))
    }
}

struct RangeReader {
    reader: BatchReader,
    /// It is dropped the first time that it does not pay.
    prefilter: Option<Prefilter>,
    unread: vec::IntoIter<SelectedRows>,
    /// It is there only if the scan wants them.
    positions: Option<Positions>,
}

impl RangeReader {
    fn open(reader: &ParquetReader, range: &Split, scan: &FileScan<'_>) -> Result<Batches> {
        let footer = Footer::of(&range.file)?;
        let decoder = Decoder::new(&footer, reader)?;
        check_field_ids(&footer, scan.fields, &reader.settings)?;
        let mut columns = Vec::new();
        let mut lookups = Vec::new();
        for (attr, field) in scan.attrs.iter().zip(scan.fields) {
            let position = decoder.position(&footer.columns, field)?;
            let is_filtered = is_read_by(scan.filters, attr);
            let may_be_dropped = !is_filtered && !scan.filters.is_empty();
            columns.push(WantedColumn { ty: attr.ty.clone(), position, may_be_dropped });
            if let Some(position) = position.filter(|_| is_filtered) {
                lookups.extend(Lookup::new(&footer, position, attr, scan.filters));
            }
        }

        let mut row_groups = row_groups_in(range, footer.metadata().row_groups());
        let own_count = row_groups.len();
        let count = &scan.context.count;
        count(counts::ROW_GROUPS, own_count as u64);
        if scan.wants_only_bounds
            && let Some(rows) = summary(&footer, &decoder, &columns, &row_groups)
        {
            count(counts::ROW_GROUPS_SUMMARIZED, own_count as u64);
            return Ok(rows);
        }
        let scanned = scan.attrs.iter().zip(scan.fields);
        let filtered_columns = filtered_bounds(&footer, &decoder, scanned, scan.filters)?;
        statistics::keep_passing_groups(&mut row_groups, &filtered_columns, scan.filters);
        if !lookups.is_empty() && !row_groups.is_empty() {
            let input = Chunks::open(&range.file, Vec::new())?;
            row_groups
                .retain(|group| lookups.iter().all(|it| it.may_be_in(&footer, *group, &input)));
        }
        let mut selection =
            statistics::passing_pages(&footer, &row_groups, &filtered_columns, scan.filters);
        let skipped_rows = selection.as_ref().map_or(0, RowSelection::skipped_row_count);
        count(counts::ROW_GROUPS_PRUNED, (own_count - row_groups.len()) as u64);
        count(counts::ROWS_IN_PRUNED_PAGES, skipped_rows as u64);

        let reader_of = |columns| {
            let (decoder, notes) = (Decoder::new(&footer, reader)?, scan.context.notes);
            BatchReader::new(&range.file, &footer, decoder, columns, &row_groups, notes)
        };
        let select = |row_group: &usize| {
            let rows = footer.metadata().row_group(*row_group).num_rows() as usize;
            let selection = selection.as_mut().map(|rest| rest.split_off(rows));
            SelectedRows { row_group: *row_group, selection }
        };
        let unread: Vec<SelectedRows> = row_groups.iter().map(select).collect();
        let prefilter_of = |conditions: Vec<Expr>| {
            let (attrs, early_columns): (Vec<_>, Vec<_>) = (scan.attrs.iter().zip(&columns))
                .filter(|(attr, _)| is_read_by(&conditions, attr))
                .map(|(attr, column)| (attr.clone(), column.clone()))
                .unzip();
            Ok(Prefilter::new(reader_of(early_columns)?, attrs, conditions))
        };
        let all_columns = reader_of(columns.clone())?;
        let prefilter = match unread.first() {
            Some(first_rows) => Prefilter::choose(scan, first_rows, &all_columns, &prefilter_of)?,
            None => None,
        };
        Ok(Box::new(Self {
            reader: all_columns,
            prefilter,
            unread: unread.into_iter(),
            positions: scan.wants_positions.then(|| Positions::new(footer.metadata().row_groups())),
        }))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.reader.next_batch()? {
                return Ok(Some(match &mut self.positions {
                    Some(positions) => positions.append_to(&batch),
                    None => batch,
                }));
            }
            let Some(mut rows) = self.unread.next() else { return Ok(None) };
            if let Some(prefilter) = &mut self.prefilter {
                match prefilter.narrow(&rows, &self.reader)? {
                    Some(passing) => rows.selection = Some(passing),
                    None => self.prefilter = None,
                }
            }
            if rows.selection.as_ref().is_none_or(RowSelection::selects_any) {
                if let Some(positions) = &mut self.positions {
                    positions.start(&rows);
                }
                self.reader.start(rows)?;
            }
        }
    }
}

impl Iterator for RangeReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// The bounds that the file has for the columns that `filters` read.
fn filtered_bounds<'a>(
    footer: &'a Footer,
    decoder: &'a Decoder,
    columns: impl Iterator<Item = (&'a Attribute, &'a Field)>,
    filters: &[Expr],
) -> Result<Vec<(&'a Attribute, ColumnBounds<'a>)>> {
    let mut found = Vec::new();
    for (attr, field) in columns.filter(|(attr, _)| is_read_by(filters, attr)) {
        if let Some(position) = decoder.position(&footer.columns, field)?
            && let Some(bounds) = ColumnBounds::new(footer, decoder, &attr.ty, position)
        {
            found.push((attr, bounds));
        }
    }
    Ok(found)
}

fn is_read_by(filters: &[Expr], column: &Attribute) -> bool {
    filters.iter().any(|filter| filter.reads(|read| read == column))
}

/// Where a row group is. A damaged footer cannot put it outside the file.
fn bytes_of(group: &RowGroupMetaData, file: &InputFile) -> Range<u64> {
    let start = group.columns().first().map_or(0, |first| first.byte_range().0).min(file.len);
    start..start.saturating_add(group.compressed_size() as u64).min(file.len)
}

/// A range has the row groups whose middles are in it, so that each is read by one task.
fn row_groups_in(range: &Split, all: &[RowGroupMetaData]) -> Vec<usize> {
    let middle = |group: &RowGroupMetaData| {
        let bytes = bytes_of(group, &range.file);
        bytes.start.midpoint(bytes.end).min(range.file.len - 1)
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
