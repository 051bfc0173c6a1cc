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
        let settings = Settings::new(context.settings(), options.chosen())?;
        let reader = ParquetReader { settings, env: options.env.clone() };
        Portable::<dyn FileReader>::new(reader, |reader| Arc::new(reader))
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
        let writer = ParquetWriter::new(context.settings(), options, fields)?;
        Portable::<dyn FileWriter>::new(writer, |writer| Arc::new(writer))
    }
}
