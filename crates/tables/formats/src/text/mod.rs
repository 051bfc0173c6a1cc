//! What the formats that are text have in common.
//!
//! A file is decoded (`charset`) and cut into records (`records`). The format's [`Syntax`] turns
//! each record into rows, straight in the columns of a batch (`rows`). To infer a schema, tasks fold
//! records into findings instead (`inference`).

pub(crate) mod advice;
mod charset;
pub(crate) mod documents;
pub(crate) mod evidence;
pub(crate) mod inference;
mod reader;
pub(crate) mod records;
pub(crate) mod rows;
pub(crate) mod spellings;
pub(crate) mod window;
mod writer;

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::StructArray;
use firesteel_files::{InputFile, Split};
use firesteel_functions::formats::{ColumnBuilder, Conventions, Fit};
use firesteel_tables::{
    FileFormat, FileReader, FileSchema, FileWriter, FormatOptions, FoundFiles, ParsedText,
    Portable, RecordParser, TableContext, TextInput,
};
use firesteel_types::{Field, Result, Type, analysis, unsupported};

pub(crate) use self::charset::Charset;
use self::inference::Sample;
use self::reader::{ColumnParser, TextReader};
use self::records::{Record, Records};
use self::rows::Reporter;
pub(crate) use self::writer::LineWriter;
use self::writer::TextWriter;

/// The rules of one text format, under the user's options.
pub(crate) trait Syntax: Sized + 'static {
    /// The name that users write.
    const NAME: &'static str;

    /// Turns this format's records into rows.
    type Decoder: RecordDecoder;

    /// Checks the options that are the format's own.
    fn new(options: &FormatOptions) -> Result<Self>;

    /// How it deals with malformed records, if it can have any.
    fn conventions(&self) -> Option<&Conventions>;

    /// Fails if the format cannot hold these columns.
    fn check_fields(&self, _fields: &[Field]) -> Result<()> {
        Ok(())
    }

    /// Whether each record is one line, so that a file can be split.
    fn is_by_lines(&self) -> bool;

    /// Cuts a whole file into records that are not lines. `wanted` is the columns that will be read.
    fn open_document(
        &self,
        file: &InputFile,
        charset: Charset,
        wanted: &[Field],
    ) -> Result<Box<dyn Records>>;

    /// Prepares to read one range of a file, or one partition of a column.
    fn decoder(self, request: &DecodeRequest<'_>) -> Result<Self::Decoder>;

    /// Finds the schema of some records, and warns of what looked wrong with them.
    fn infer(&self, sample: &Sample<'_>) -> Result<FileSchema>;

    /// In a column of records, the text that is a header wherever it appears.
    fn header_line(&self, _sample: &Sample<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    /// The end of a file's name, before that of its compression.
    fn extension(&self) -> Result<String> {
        Ok(Self::NAME.to_owned())
    }

    /// What is written before the rows.
    fn first_line(&self, _fields: &[Field]) -> Option<String> {
        None
    }

    /// Writes the rows of a batch, which are structs of `schema`.
    fn encode(&self, rows: &StructArray, schema: &Type, lines: &mut LineWriter) -> Result<()>;

    /// What is written after the rows.
    fn last_line(&self) -> Option<String> {
        None
    }
}

/// What a [`RecordDecoder`] is to read.
pub(crate) struct DecodeRequest<'a> {
    /// All the columns that the records have.
    pub(crate) schema: &'a FileSchema,
    /// The struct of the columns to give.
    pub(crate) wanted: &'a Type,
    /// `None` for records that come from a column.
    pub(crate) range: Option<&'a Split>,
}

/// Turns records into rows, one after another.
pub(crate) trait RecordDecoder: 'static {
    /// Adds a record's rows, of which one such as a header has none. It may trim the record's text
    /// to what the user should see of it.
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        rows: &mut ColumnBuilder,
        reporter: &mut Reporter,
    ) -> Result<Fit>;
}

/// The [`FileFormat`] of a [`Syntax`].
pub(crate) struct TextFormat<S>(PhantomData<fn() -> S>);

impl<S: Syntax> TextFormat<S> {
    pub(crate) const NEW: Self = Self(PhantomData);

    /// Fails for bad options, or for columns that the format cannot hold.
    fn checked_syntax(options: &FormatOptions, fields: &[Field]) -> Result<S> {
        if options.chosen().text("lineSep") == Some("") {
            return Err(analysis!("INVALID_OPTIONS", "The option lineSep must not be empty."));
        }
        Charset::new(options.chosen())?;
        let syntax = S::new(options)?;
        syntax.check_fields(fields)?;
        let corrupt_column = syntax.conventions().map(|conventions| &conventions.corrupt_column);
        let is_misfit =
            |field: &&Field| Some(&field.name) == corrupt_column && field.ty != Type::String;
        if let Some(field) = fields.iter().find(is_misfit) {
            return Err(analysis!(
                "INVALID_CORRUPT_RECORD_TYPE",
                "`{}` is for corrupt records, so it must be a string. Rename it, or set the option \
                 columnNameOfCorruptRecord.",
                field.name
            ));
        }
        Ok(syntax)
    }
}

/// Fills in the options whose defaults are the session's settings.
fn with_defaults(context: &dyn TableContext, options: &FormatOptions) -> Result<FormatOptions> {
    let settings = context.settings();
    let mut options = options.clone();
    options
        .values
        .entry("columnnameofcorruptrecord".into())
        .or_insert_with(|| settings.text("spark.sql.columnNameOfCorruptRecord"));
    if !settings.flag("spark.sql.csv.parser.columnPruning.enabled")? {
        options.values.entry("columnpruning".into()).or_insert("false".into());
    }
    Ok(options)
}

/// The error for a column whose type `S` cannot hold.
pub(crate) fn unfit_column<S: Syntax>(field: &Field) -> firesteel_types::Error {
    analysis!(
        "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
        "{} cannot hold `{}`, which is {}.",
        S::NAME,
        field.name,
        field.ty.sql()
    )
}

impl<S: Syntax> FileFormat for TextFormat<S> {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn infer(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        files: &FoundFiles,
    ) -> Result<FileSchema> {
        let options = with_defaults(context, options)?;
        S::new(&options)?.infer(&Sample::of_files(context, &options, files))
    }

    fn reader(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        schema: &FileSchema,
    ) -> Result<Portable<dyn FileReader>> {
        let options = with_defaults(context, options)?;
        let syntax = Self::checked_syntax(&options, &schema.fields)?;
        let reader = TextReader::new(&syntax, options, schema.clone());
        Portable::<dyn FileReader>::new(reader, |reader| Arc::new(reader))
    }

    fn writer(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        fields: &[Field],
    ) -> Result<Portable<dyn FileWriter>> {
        let options = with_defaults(context, options)?;
        let syntax = Self::checked_syntax(&options, fields)?;
        let encoding = Charset::new(options.chosen())?.encoding;
        if encoding.output_encoding() != encoding {
            return Err(unsupported!("writing text as UTF-16"));
        }
        let writer = TextWriter::new(&syntax, options, fields)?;
        Portable::<dyn FileWriter>::new(writer, |writer| Arc::new(writer))
    }

    fn parse_text(
        &self,
        context: &dyn TableContext,
        options: &FormatOptions,
        schema: Option<&Type>,
        input: &dyn TextInput,
    ) -> Result<ParsedText> {
        let mut options = with_defaults(context, options)?;
        // Each value is one record, whatever it holds.
        options.values.remove("multiline");
        let given_fields = schema.map(|schema| schema.relaxed().fields().to_vec());
        let syntax = Self::checked_syntax(&options, given_fields.as_deref().unwrap_or_default())?;
        let sample = Sample::of_column(context, &options, input);
        let schema = match given_fields {
            Some(fields) => FileSchema::given(fields),
            None => syntax.infer(&sample)?,
        };
        let fields = schema.fields.clone();
        let header_line = syntax.header_line(&sample)?;
        let parser = ColumnParser::<S>::new(options.clone(), schema, header_line);
        let parser = Portable::<dyn RecordParser>::new(parser, |parser| Arc::new(parser))?;
        Ok(ParsedText { fields, parser })
    }
}
