//! A format of files. It deals with one file at a time.
//!
//! Listing, partitions, splitting, skipping bad files and committing are the same for every format,
//! so the table of files does those.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_files::{InputFile, StagedWriter};
use firesteel_functions::formats::{Chosen, check_options};
use firesteel_functions::{Attribute, Env, Expr};
use firesteel_parser::ast::Options;
use firesteel_types::{Error, Field, Origin, Result, Type, analysis, unsupported};
use serde::{Deserialize, Serialize};

use crate::batches::Batches;
use crate::{ParsedText, Portable, ReadContext, Statistics, TableContext, TextInput};

/// A format such as Parquet or CSV.
pub trait FileFormat: Send + Sync {
    /// The name that users write.
    fn name(&self) -> &'static str;

    /// Finds the columns of files for which the user gave no schema.
    fn infer(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        files: &FoundFiles,
    ) -> Result<FileSchema>;

    /// Checks the options and the schema, and gives a reader under the settings that are in force.
    fn reader(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        schema: &FileSchema,
    ) -> Result<Portable<dyn FileReader>>;

    /// Whether a table of its files [is columnar](crate::Table::is_columnar).
    fn is_columnar(&self) -> bool {
        false
    }

    /// Checks the options and the columns, and gives a writer.
    fn writer(
        &self,
        _context: &dyn TableContext,
        _options: &FormatOptions,
        _fields: &[Field],
    ) -> Result<Portable<dyn FileWriter>> {
        Err(unsupported!("writing the format {}", self.name()))
    }

    /// Prepares to read records that are in a column of text. Without `schema`, it infers one.
    fn parse_text(
        &self,
        _context: &dyn TableContext,
        _options: &FormatOptions,
        _schema: Option<&Type>,
        _input: &dyn TextInput,
    ) -> Result<ParsedText> {
        Err(unsupported!("reading the format {} from a column of text", self.name()))
    }
}

/// What the user said about a set of files.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FormatOptions {
    /// The options, with their names in lower case.
    pub values: Options,
    /// The time zone, case sensitivity and so on, as they were when the files were opened.
    pub env: Env,
}

impl FormatOptions {
    /// Refuses the options that Spark has for `format` and that Firesteel does not implement.
    pub fn new(
        context: &dyn TableContext,
        format: &dyn FileFormat,
        values: &Options,
    ) -> Result<Self> {
        check_options(format.name(), values)?;
        // Without the user's line, the same read from another line is the same table.
        let mut env = Env { origin: Origin::UNKNOWN, ..context.builder().env.clone() };
        // The option also decides how the name of a partition's folder spells a timestamp.
        if let Some(zone) = Chosen(values).text("timeZone") {
            Arc::make_mut(&mut env.settings).zone = zone.to_owned();
        }
        Ok(Self { values: values.clone(), env })
    }

    /// Reads options by their usual names.
    pub fn chosen(&self) -> Chosen<'_> {
        Chosen(&self.values)
    }
}

/// The files that a schema is inferred from.
#[derive(Clone, Default)]
pub struct FoundFiles {
    /// Those that queries will read.
    pub data: Vec<InputFile>,
    /// Those that lie beside the partitions' folders. As in Spark, they count only for the schema.
    pub strays: Vec<InputFile>,
}

impl FoundFiles {
    /// The error for a format that has found no file to infer a schema from.
    pub fn none_to_infer_from(format: &str) -> Error {
        analysis!(
            "UNABLE_TO_INFER_SCHEMA",
            "There is no {format} file to take a schema from. Give one, or check the path."
        )
    }

    /// Both kinds.
    pub fn all(&self) -> impl Iterator<Item = &InputFile> {
        self.strays.iter().chain(&self.data)
    }
}

/// The columns that are stored in a table's files.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileSchema {
    /// The columns.
    pub fields: Vec<Field>,
    /// How they were found.
    pub origin: SchemaOrigin,
}

impl FileSchema {
    /// A schema that was not guessed from the records.
    pub fn given(fields: Vec<Field>) -> Self {
        Self { fields, origin: SchemaOrigin::Given }
    }
}

/// How a schema was found. It decides which warnings about odd records are of use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SchemaOrigin {
    /// The user, a catalog or the files' own metadata gave it.
    Given,
    /// It was inferred from the files.
    Inferred,
    /// It was inferred, and the user has been told why the records seem to be misread.
    InferredWithWarning,
}

/// Reads files of one format and schema.
pub trait FileReader: Send + Sync {
    /// Whether ranges of this file's bytes can be read by different tasks.
    fn can_split(&self, _file: &InputFile) -> Result<bool> {
        Ok(false)
    }

    /// Fails if these columns cannot be read by themselves. It runs in the driver.
    fn check_columns(&self, _fields: &[Field]) -> Result<()> {
        Ok(())
    }

    /// The part of a file outside which no row passes `filters`, if that is quick to tell. It runs
    /// in the driver, and only decides where the file is cut.
    fn useful_bytes(
        &self,
        _file: &InputFile,
        _columns: &[(&Attribute, &Field)],
        _filters: &[Expr],
    ) -> Option<Range<u64>> {
        None
    }

    /// Gives the rows that belong to a range of a file, with the scan's columns.
    fn read(&self, range: &firesteel_files::Split, scan: &FileScan<'_>) -> Result<Batches>;

    /// Estimates one whole file's rows and the given columns, from a small part of it.
    fn statistics(&self, _file: &InputFile, _fields: &[Field]) -> Option<Statistics> {
        None
    }
}

/// What a query wants of each file.
pub struct FileScan<'a> {
    /// The columns to give, which are some of the schema's.
    pub fields: &'a [Field],
    /// What the filters call each of those columns.
    pub attrs: &'a [Attribute],
    /// A reader may skip rows that it knows to fail these. It need not skip any.
    pub filters: &'a [Expr],
    /// Whether [only bounds](crate::ScanRequest::wants_only_bounds) are needed.
    pub wants_only_bounds: bool,
    /// Whether each batch has a last column with each row's position in its file. Only a
    /// [columnar](FileFormat::is_columnar) format is asked for that.
    pub wants_positions: bool,
    /// Takes its remarks and counts.
    pub context: &'a ReadContext,
}

/// Writes files of one format and schema.
pub trait FileWriter: Send + Sync {
    /// The end of each file's name, such as `.snappy.parquet`.
    fn extension(&self) -> String;

    /// Starts a file, which may hold about `memory_bytes` of rows before it writes them.
    fn create(&self, output: StagedWriter, memory_bytes: usize) -> Result<Box<dyn OpenFile>>;
}

/// A file that is being written.
pub trait OpenFile {
    /// Adds rows.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Writes what is held back and any footer, and returns the output.
    fn finish(self: Box<Self>) -> Result<StagedWriter>;
}
