//! The format `parquet`.
//!
//! Reading takes the `footer`, chooses row groups and pages by their `statistics`, has the `parquet`
//! crate give the stored values (`reader`), and converts those as Spark does (`decoding`).

mod batch_reader;
mod batch_size;
mod bloom;
mod calendars;
mod decoding;
mod dictionaries;
mod estimates;
mod footer;
mod layout;
mod positions;
mod prefilter;
mod projection;
mod ranges;
mod reader;
mod schema;
mod settings;
mod skipping;
mod statistics;
mod summary;
mod thrift;
mod writer;

use std::sync::Arc;

use firesteel_tables::{
    FileFormat, FileReader, FileSchema, FileWriter, FormatOptions, FoundFiles, Portable,
    TableContext,
};
use firesteel_types::{Field, Result};

use self::reader::ParquetReader;
use self::settings::Settings;
pub use self::skipping::{Bounds, may_pass};
use self::writer::ParquetWriter;

/// The key in a footer under which Spark keeps its own schema.
const SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

pub(crate) struct Parquet;

impl FileFormat for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn infer(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        files: &FoundFiles,
    ) -> Result<FileSchema> {
        match schema::infer(context, options, files)? {
            Some(schema) => Ok(FileSchema::given(schema.fields().to_vec())),
            None => Err(FoundFiles::none_to_infer_from(self.name())),
        }
    }

    fn reader(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        _: &FileSchema,
    ) -> Result<Portable<dyn FileReader>> {
        parquet_reader(context, options, None)
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn writer(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        fields: &[Field],
    ) -> Result<Portable<dyn FileWriter>> {
        parquet_writer(context, options, fields)
    }
}

/// How a table's columns are found in its files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnMatching {
    /// By their names.
    ByName,
    /// By the ids in their metadata.
    ById,
}

/// A reader of Parquet files. Without `matching`, the session's settings decide that.
pub fn parquet_reader(
    context: &dyn TableContext,
    options: &FormatOptions,
    matching: Option<ColumnMatching>,
) -> Result<Portable<dyn FileReader>> {
    let mut settings = Settings::new(context.settings(), options.chosen())?;
    if let Some(matching) = matching {
        settings.reads_field_ids = matching == ColumnMatching::ById;
        settings.ignores_missing_field_ids = false;
    }
    let reader = ParquetReader { settings, env: options.env.clone() };
    Portable::<dyn FileReader>::new(reader, |reader| Arc::new(reader))
}

/// A writer of Parquet files that have these columns.
pub fn parquet_writer(
    context: &dyn TableContext,
    options: &FormatOptions,
    fields: &[Field],
) -> Result<Portable<dyn FileWriter>> {
    let writer = ParquetWriter::new(context.settings(), options, fields)?;
    Portable::<dyn FileWriter>::new(writer, |writer| Arc::new(writer))
}
