//! Reads a split's files in a task: drops their deleted rows, and adds the columns that they lack.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use firesteel_formats::{FileRange, constant_column, metadata_value};
use firesteel_functions::Attribute;
use firesteel_tables::batches::{Batches, check_cancelled, flattened, new_batch};
use firesteel_tables::{FileReader, FileScan, Portable, ReadContext, ScanRequest, SplitReader};
use firesteel_types::{Error, Field, OrFail, Result, Value, runtime};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

/// Where a column's values come from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Source {
    /// The data files.
    Stored,
    /// The [constant](FileDetails::constants) at this position.
    Constant(usize),
    /// The same, unless that is null, as `_change_type` is for a file that stores it.
    ConstantOrStored(usize),
    /// Each row's position in its file.
    Position,
    /// The hidden column `_metadata`.
    Metadata,
}

/// Which of a file's rows are read, by their positions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) enum RowChoice {
    #[default]
    All,
    AllBut(RoaringTreemap),
    Only(RoaringTreemap),
}

/// What a task needs to know of a file.
#[derive(Serialize, Deserialize)]
pub(super) struct FileDetails {
    /// Its partition's values, and then any that the scan has attached.
    pub(super) constants: Vec<Value>,
    pub(super) rows: RowChoice,
}

type Range = FileRange<Arc<FileDetails>>;

#[derive(Serialize, Deserialize)]
pub(super) struct DeltaReader {
    pub(super) file_reader: Portable<dyn FileReader>,
    /// One for each of the request's columns.
    pub(super) sources: Vec<Source>,
    /// Those that are read from the files, as the files name them.
    pub(super) fields: Vec<Field>,
    pub(super) attrs: Vec<Attribute>,
}

impl SplitReader for DeltaReader {
    fn read(
        self: Arc<Self>,
        split: Bytes,
        request: Arc<ScanRequest>,
        context: ReadContext,
    ) -> Result<Batches> {
        let ranges: Vec<Range> = firesteel_codec::decode(&split).or_fail()?;
        let file_reader = self.file_reader.get()?;
        Ok(flattened(ranges.into_iter().map(move |mut range| {
            range.range.file = range.range.file.found().map_err(|error| match error.is_missing_input() {
                true => runtime!(
                    "FAILED_READ_FILE.FILE_NOT_EXIST",
                    "The table's log names {}, which is not there. Restore the file. If VACUUM has \
                     removed it, read a later version.",
                    range.range.file.path.display()
                ),
                false => unreadable(&range, &error),
            })?;
            let wants_positions = !matches!(range.details.rows, RowChoice::All) || self.sources.contains(&Source::Position);
            let scan = FileScan {
                fields: &self.fields,
                attrs: &self.attrs,
                filters: &request.filters,
                wants_only_bounds: request.wants_only_bounds && !wants_positions,
                wants_positions,
                context: &context,
            };
            let stored = file_reader.read(&range.range, &scan).map_err(|error| unreadable(&range, &error))?;
            let (reader, request) = (self.clone(), request.clone());
            Ok(Box::new(stored.map(move |batch| {
                let batch = batch.map_err(|error| unreadable(&range, &error))?;
                reader.complete(&chosen_rows(batch, &range.details.rows)?, &range, &request)
            })) as Batches)
        })))
    }
}

impl DeltaReader {
    fn complete(
        &self,
        stored: &RecordBatch,
        range: &Range,
        request: &ScanRequest,
    ) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let mut stored_columns = stored.columns().iter().cloned();
        let mut next_stored = || stored_columns.next().expect("the format gives every column");
        let mut columns = Vec::with_capacity(self.sources.len());
        for (source, column) in self.sources.iter().zip(&request.columns) {
            let ty = &column.attr.ty;
            let constant = |position: usize| {
                constant_column(range.details.constants[position].clone(), ty, rows)
            };
            columns.push(match *source {
                Source::Stored => next_stored(),
                Source::Constant(position) => constant(position)?,
                Source::ConstantOrStored(position) => {
                    let stored = next_stored();
                    if range.details.constants[position].is_null() {
                        stored
                    } else {
                        constant(position)?
                    }
                }
                Source::Position => stored.column(stored.num_columns() - 1).clone(),
                Source::Metadata => {
                    constant_column(metadata_value(&range.range, ty.fields()), ty, rows)?
                }
            });
        }
        Ok(new_batch(columns, rows))
    }
}

/// Unless all the rows are chosen, the batch's last column has their positions, which ascend.
fn chosen_rows(batch: RecordBatch, choice: &RowChoice) -> Result<RecordBatch> {
    let (listed, keeps_listed) = match choice {
        RowChoice::AllBut(listed) => (listed, false),
        RowChoice::Only(listed) => (listed, true),
        RowChoice::All => return Ok(batch),
    };
    let positions = batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values();
    let mut listed = listed.iter();
    listed.advance_to(positions.first().map_or(0, |first| *first as u64));
    let mut next_listed = listed.next();
    let is_kept = BooleanBuffer::collect_bool(positions.len(), |row| {
        let position = positions[row] as u64;
        while next_listed.is_some_and(|next| next < position) {
            next_listed = listed.next();
        }
        (next_listed == Some(position)) == keeps_listed
    });
    Ok(filter_record_batch(&batch, &BooleanArray::new(is_kept, None))?)
}

fn unreadable(range: &Range, cause: &dyn std::fmt::Display) -> Error {
    // A reader that stops because its task was killed has found nothing wrong with the file.
    check_cancelled().err().unwrap_or_else(|| {
        runtime!(
            "FAILED_READ_FILE.NO_HINT",
            "Cannot read {}: {cause}",
            range.range.file.path.display()
        )
    })
}
