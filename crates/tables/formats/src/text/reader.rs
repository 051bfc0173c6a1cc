//! Reads the records of text files, or of a column, as rows.

use std::marker::PhantomData;
use std::sync::OnceLock;

use arrow::array::AsArray;
use firesteel_files::{Compression, DelimitedReader, InputFile, Split};
use firesteel_tables::batches::Batches;
use firesteel_tables::{FileReader, FileScan, FileSchema, FormatOptions, RecordParser, Statistics};
use firesteel_types::{Field, OrFail, Result, Type, analysis};
use serde::{Deserialize, Serialize};

use super::records::{self, Record};
use super::rows::RowBuilder;
use super::{Charset, Syntax};

/// How much of a file is read to estimate the length of its lines.
const SAMPLED_BYTES: u64 = 16 << 10;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct TextReader<S> {
    options: FormatOptions,
    schema: FileSchema,
    is_by_lines: bool,
    corrupt_column: Option<String>,
    /// Measured on the first file that is asked about, and taken to hold for the others.
    #[serde(skip)]
    bytes_in_a_line: OnceLock<Option<f64>>,
    #[serde(skip)]
    syntax: PhantomData<fn() -> S>,
}

impl<S: Syntax> TextReader<S> {
    pub(super) fn new(syntax: &S, options: FormatOptions, schema: FileSchema) -> Self {
        Self {
            options,
            schema,
            is_by_lines: syntax.is_by_lines(),
            corrupt_column: syntax
                .conventions()
                .map(|conventions| conventions.corrupt_column.clone()),
            bytes_in_a_line: OnceLock::new(),
            syntax: PhantomData,
        }
    }

    fn measure_lines(&self, file: &InputFile) -> Result<f64> {
        let start = Split { file: file.clone(), start: 0, end: file.len.min(SAMPLED_BYTES) };
        let mut records = records::open(&S::new(&self.options)?, &self.options, &start, &[])?;
        let mut count = 0_usize;
        let mut bytes = 0;
        records.read(&mut |record| {
            count += 1;
            bytes += record.text.len() + 1;
            Ok(())
        })?;
        Ok(bytes.max(1) as f64 / count.max(1) as f64)
    }
}

impl<S: Syntax> FileReader for TextReader<S> {
    fn can_split(&self, file: &InputFile) -> Result<bool> {
        let encoding = Charset::new(self.options.chosen())?.encoding;
        let line_end = self.options.chosen().text("lineSep");
        Ok(self.is_by_lines
            && line_end.is_none_or(|line_end| DelimitedReader::can_split(encoding, line_end))
            && Compression::of(&file.path).or_fail()? == Compression::None)
    }

    /// A record is corrupt only as far as the columns that are read, so with no others none would be.
    fn check_columns(&self, fields: &[Field]) -> Result<()> {
        match fields {
            [only] if Some(&only.name) == self.corrupt_column.as_ref() => Err(analysis!(
                "UNSUPPORTED_FEATURE.QUERY_ONLY_CORRUPT_RECORD_COLUMN",
                "A query reads only `{}` from its files. Cache them first. If that is their only \
                 column, no record could be parsed: JSON that spans lines needs multiLine=true.",
                only.name
            )),
            _ => Ok(()),
        }
    }

    fn read(&self, range: &Split, scan: &FileScan<'_>) -> Result<Batches> {
        let syntax = S::new(&self.options)?;
        let mut records = records::open(&syntax, &self.options, range, scan.fields)?;
        let wanted = Type::record(scan.fields.to_vec());
        let rows =
            RowBuilder::new(syntax, &self.schema, wanted, Some((range, scan.context.notes)))?;
        Ok(rows.into_batches(move |rows| records.read(&mut |record| rows.add(record))))
    }

    /// The size of a file says how many lines it has only if it could be split at them.
    fn statistics(&self, file: &InputFile, _: &[Field]) -> Option<Statistics> {
        if !self.can_split(file).ok()? {
            return None;
        }
        let bytes_in_a_line =
            (*self.bytes_in_a_line.get_or_init(|| self.measure_lines(file).ok()))?;
        Some(Statistics { rows: Some(file.len as f64 / bytes_in_a_line), ..Statistics::default() })
    }
}

/// Parses a column whose values are records.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct ColumnParser<S> {
    options: FormatOptions,
    schema: FileSchema,
    header_line: Option<String>,
    #[serde(skip)]
    syntax: PhantomData<fn() -> S>,
}

impl<S> ColumnParser<S> {
    pub(super) fn new(
        options: FormatOptions,
        schema: FileSchema,
        header_line: Option<String>,
    ) -> Self {
        Self { options, schema, header_line, syntax: PhantomData }
    }
}

impl<S: Syntax> RecordParser for ColumnParser<S> {
    fn parse(&self, mut input: Batches, position: usize) -> Result<Batches> {
        let wanted = Type::record(self.schema.fields.clone());
        let rows = RowBuilder::new(S::new(&self.options)?, &self.schema, wanted, None)?;
        let header_line = self.header_line.clone();
        Ok(rows.into_batches(move |rows| {
            let Some(batch) = input.next().transpose()? else { return Ok(false) };
            for text in batch.column(position).as_string::<i32>().iter().flatten() {
                if header_line.as_deref() != Some(text) {
                    rows.add(Record::new(text, true))?;
                }
            }
            Ok(true)
        }))
    }
}
