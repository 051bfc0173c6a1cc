//! The format `binaryFile`, in which each file is one row. It is the smallest example of a format.

use std::sync::Arc;

use firesteel_files::{InputFile, Split};
use firesteel_functions::build;
use firesteel_tables::batches::{Batches, listed, new_batch};
use firesteel_tables::{
    FileFormat, FileReader, FileScan, FileSchema, FormatOptions, FoundFiles, Portable, Statistics,
    TableContext,
};
use firesteel_types::{Field, OrFail, Result, Type, Value};

pub(crate) struct BinaryFile;

impl FileFormat for BinaryFile {
    fn name(&self) -> &'static str {
        "binaryFile"
    }

    fn infer(&self, _: &dyn TableContext, _: &FormatOptions, _: &FoundFiles) -> Result<FileSchema> {
        Ok(FileSchema::given(vec![
            Field::new("path", Type::String, true),
            Field::new("modificationTime", Type::Timestamp, true),
            Field::new("length", Type::Long, true),
            Field::new("content", Type::Binary, true),
        ]))
    }

    fn reader(
        &self,
        _: &dyn TableContext,
        _: &FormatOptions,
        _: &FileSchema,
    ) -> Result<Portable<dyn FileReader>> {
        Portable::<dyn FileReader>::new((), |()| Arc::new(BinaryFile))
    }
}

impl FileReader for BinaryFile {
    fn read(&self, range: &Split, scan: &FileScan<'_>) -> Result<Batches> {
        let mut columns = Vec::new();
        for field in scan.fields {
            columns.push(build(&field.ty, vec![value_of(field, &range.file)?])?);
        }
        Ok(listed(vec![new_batch(columns, 1)]))
    }

    fn statistics(&self, _: &InputFile, _: &[Field]) -> Option<Statistics> {
        Some(Statistics { rows: Some(1.0), ..Statistics::default() })
    }
}

/// The file is opened only for its content.
fn value_of(field: &Field, file: &InputFile) -> Result<Value> {
    Ok(match field.name.as_str() {
        "path" => firesteel_files::uri(&file.path).into(),
        "modificationTime" => file.modified_micros().into(),
        "length" => Value::Int(file.len as i64),
        _ => Value::Bytes(firesteel_files::read_bytes(file).or_fail()?),
    })
}
