//! The format `csv`.
//!
//! Splitting a record and converting its cells is in `firesteel_functions`, since `from_csv` does
//! the same. Here is what concerns whole files: headers, inference, and advice on the options.

mod advice;
mod decoder;
mod inference;
mod multiline;

use arrow::array::{Array, StructArray};
use firesteel_files::InputFile;
use firesteel_functions::formats::Conventions;
use firesteel_functions::formats::csv::{CellBuffer, Cells, Csv, CsvWriter};
use firesteel_tables::{FileSchema, FormatOptions};
use firesteel_types::{Field, Result, Type, analysis};

use self::decoder::CsvDecoder;
use self::multiline::MultilineRecords;
use crate::text::inference::Sample;
use crate::text::records::{Record, Records};
use crate::text::{Charset, DecodeRequest, LineWriter, Syntax, unfit_column};

pub(crate) struct CsvSyntax {
    csv: Csv,
    options: FormatOptions,
    is_multiline: bool,
}

impl CsvSyntax {
    /// A record's cells. A blank line or a comment has none.
    #[inline]
    fn cells<'a>(
        &self,
        record: &Record<'a>,
        buffer: &'a mut CellBuffer,
    ) -> Result<Option<Cells<'a>>> {
        match record.cells {
            Some(cells) => Ok(Some(cells)),
            None if self.csv.skips(record.text) => Ok(None),
            None => self.csv.split(record.text, buffer).map(Some),
        }
    }
}

impl Syntax for CsvSyntax {
    const NAME: &'static str = "csv";
    type Decoder = CsvDecoder;

    fn new(options: &FormatOptions) -> Result<Self> {
        Ok(Self {
            csv: Csv::new(&options.values, &options.env)?,
            options: options.clone(),
            is_multiline: options.chosen().flag("multiLine", false)?,
        })
    }

    fn conventions(&self) -> Option<&Conventions> {
        Some(&self.csv.conventions)
    }

    fn check_fields(&self, fields: &[Field]) -> Result<()> {
        match fields.iter().find(|field| field.ty.is_nested() || field.ty == Type::Variant) {
            Some(field) => Err(unfit_column::<Self>(field)),
            None => Ok(()),
        }
    }

    fn is_by_lines(&self) -> bool {
        !self.is_multiline
    }

    fn open_document(
        &self,
        file: &InputFile,
        charset: Charset,
        _: &[Field],
    ) -> Result<Box<dyn Records>> {
        Ok(Box::new(MultilineRecords::open(file, charset, self.csv.clone())?))
    }

    fn decoder(self, request: &DecodeRequest<'_>) -> Result<CsvDecoder> {
        Ok(CsvDecoder::new(self, request))
    }

    fn infer(&self, sample: &Sample<'_>) -> Result<FileSchema> {
        inference::infer(self, sample)
    }

    fn header_line(&self, sample: &Sample<'_>) -> Result<Option<String>> {
        if !self.csv.has_header {
            return Ok(None);
        }
        Ok(Some(inference::Head::of(self, sample)?.first_line))
    }

    fn extension(&self) -> Result<String> {
        let extension = self.options.chosen().text("extension").unwrap_or("csv");
        if extension.is_empty() || !extension.chars().all(char::is_alphabetic) {
            return Err(analysis!(
                "INVALID_PARAMETER_VALUE.EXTENSION",
                "The option extension must be letters only, not '{extension}'."
            ));
        }
        Ok(extension.to_owned())
    }

    fn first_line(&self, fields: &[Field]) -> Option<String> {
        self.csv.has_header.then(|| self.csv.header(fields))
    }

    /// As in Spark, a record that would be an empty line is left out.
    fn encode(&self, rows: &StructArray, schema: &Type, lines: &mut LineWriter) -> Result<()> {
        let writer = CsvWriter::new(&self.csv, rows, schema.fields());
        (0..rows.len()).try_for_each(|row| lines.write_with(|out| writer.write(out, row)))
    }
}
