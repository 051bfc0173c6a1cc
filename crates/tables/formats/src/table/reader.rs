//! Reads a split's files in a task, and adds the columns that are not stored in them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use firesteel_functions::sizes::is_variable;
use firesteel_functions::{Attribute, build, layouts, repeat};
use firesteel_tables::batches::{Batches, flattened, new_batch};
use firesteel_tables::{FileReader, FileScan, Portable, ReadContext, ScanRequest, SplitReader};
use firesteel_types::{Field, OrFail, Result, Type, Value};
use serde::{Deserialize, Serialize};

use super::{BadFilePolicy, FileRange};

/// Where a column's values come from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ColumnSource {
    /// The column at this position of the files' schema.
    File(usize),
    /// The partition column at this position, whose value is in the name of a folder.
    Partition(usize),
    /// The hidden column `_metadata`.
    Metadata,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FilesReader {
    pub(super) file_reader: Portable<dyn FileReader>,
    pub(super) bad_files: BadFilePolicy,
    /// One for each of the request's columns.
    pub(super) sources: Vec<ColumnSource>,
    /// Those of the request's columns that are in the files.
    pub(super) fields: Vec<Field>,
    pub(super) attrs: Vec<Attribute>,
}

impl SplitReader for FilesReader {
    fn read(
        self: Arc<Self>,
        split: Bytes,
        request: Arc<ScanRequest>,
        context: ReadContext,
    ) -> Result<Batches> {
        let ranges: Vec<FileRange> = firesteel_codec::decode(&split).or_fail()?;
        let file_reader = self.file_reader.get()?;
        Ok(flattened(ranges.into_iter().map(move |range| {
            let scan = FileScan {
                fields: &self.fields,
                attrs: &self.attrs,
                filters: &request.filters,
                wants_only_bounds: request.wants_only_bounds,
                wants_positions: false,
                context: &context,
            };
            let opened = file_reader.read(&range.range, &scan);
            let stored = self.bad_files.guard(&range.range.file, context.notes, opened)?;
            let reader = self.clone();
            let request = request.clone();
            let batches = stored.map(move |batch| reader.complete(&batch?, &range, &request));
            Ok(Box::new(batches) as Batches)
        })))
    }
}

impl FilesReader {
    /// Puts the partition's values and the file's metadata among the columns that were read.
    fn complete(
        &self,
        stored: &RecordBatch,
        range: &FileRange,
        request: &ScanRequest,
    ) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let mut stored_columns = stored.columns().iter();
        let mut columns = Vec::with_capacity(self.sources.len());
        for (source, column) in self.sources.iter().zip(&request.columns) {
            let ty = &column.attr.ty;
            let constant = |value| constant_column(value, ty, rows);
            columns.push(match *source {
                ColumnSource::File(_) => {
                    stored_columns.next().expect("the format gives every column").clone()
                }
                ColumnSource::Partition(position) => constant(range.details[position].clone())?,
                ColumnSource::Metadata => constant(metadata_value(&range.range, ty.fields()))?,
            });
        }
        Ok(new_batch(columns, rows))
    }
}

/// A column that has one value in all its rows.
pub fn constant_column(value: Value, ty: &Type, rows: usize) -> Result<ArrayRef> {
    let value = build(ty, vec![value])?;
    // A number costs less to repeat than to decode later.
    if is_variable(value.data_type()) {
        layouts::constant(value, rows)
    } else {
        repeat(&value, rows)
    }
}

/// The hidden column `_metadata`.
pub fn metadata_field() -> Field {
    let fields = [
        Field::new("file_path", Type::String, false),
        Field::new("file_name", Type::String, false),
        Field::new("file_size", Type::Long, false),
        Field::new("file_block_start", Type::Long, false),
        Field::new("file_block_length", Type::Long, false),
        Field::new("file_modification_time", Type::Timestamp, false),
    ];
    Field::new("_metadata", Type::record(fields), false)
}

/// The value of that column for a range of a file. `wanted` are some of its fields.
pub fn metadata_value(range: &firesteel_files::Split, wanted: &[Field]) -> Value {
    let uri = firesteel_files::escaped_uri(&range.file.path);
    let name = uri.rsplit('/').next().unwrap_or_default().to_owned();
    let values = [
        Value::Text(uri),
        Value::Text(name),
        Value::Int(range.file.len as i64),
        Value::Int(range.start as i64),
        Value::Int((range.end - range.start) as i64),
        Value::Int(range.file.modified_micros()),
    ];
    let all = metadata_field();
    let is_wanted = |field: &Field| wanted.iter().any(|wanted| wanted.name == field.name);
    all.ty
        .fields()
        .iter()
        .zip(values)
        .filter(|(field, _)| is_wanted(field))
        .map(|(_, value)| value)
        .collect()
}
