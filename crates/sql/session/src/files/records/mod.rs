//! Reads the formats that are text: first into records, and those into rows.

mod advice;
mod charset;
mod evidence;
mod findings;
mod inference;
mod rows;
mod sources;
mod spellings;

use std::iter;

use arrow::array::{AsArray, RecordBatch};
use firesteel_files::{Compression, Split};
use firesteel_functions::build;
use firesteel_functions::formats::csv::Csv;
use firesteel_functions::formats::json::{Input, Json};
use firesteel_functions::formats::xml::Xml;
use firesteel_functions::formats::{Chosen, Conventions};
use firesteel_types::{Field, OrFail, Result, Type, Value};

pub(super) use self::charset::Charset;
use self::rows::{Origin, RowParser};
use self::sources::Record;
use super::{Format, Reading};
use firesteel_tables::batches::{Batches, listed, new_batch};

#[derive(Clone)]
pub(super) enum Parser {
    Csv(Csv),
    Json(Json),
    Xml(Xml),
    /// A record is a row's one value.
    Plain,
}

impl Parser {
    pub(super) fn new(reading: &Reading) -> Result<Self> {
        Ok(match reading.format {
            Format::Csv => Self::Csv(Csv::new(&reading.options, &reading.env)?),
            Format::Json => Self::Json(Json::new(&reading.options, &reading.env)?),
            Format::Xml => Self::Xml(Xml::new(&reading.options, &reading.env)?),
            _ => Self::Plain,
        })
    }

    pub(super) fn conventions(&self) -> Option<&Conventions> {
        match self {
            Self::Csv(csv) => Some(&csv.conventions),
            Self::Json(json) => Some(&json.conventions),
            Self::Xml(xml) => Some(&xml.conventions),
            Self::Plain => None,
        }
    }
}

/// Batches of the rows that `fill` adds to `parser`. It says whether there may be more.
fn batches(
    mut parser: RowParser,
    mut fill: impl FnMut(&mut RowParser) -> Result<bool> + 'static,
) -> Batches {
    let mut has_more = true;
    let mut failure = None;
    Box::new(iter::from_fn(move || {
        if has_more && !parser.has_full_batch() {
            // The rows before a failure still count if corrupt files are being skipped.
            let filled = fill(&mut parser);
            has_more = matches!(filled, Ok(true));
            let flushed = parser.flush();
            failure = filled.and(flushed).err();
            has_more &= failure.is_none();
            if has_more && !parser.has_full_batch() {
                // An empty batch lets the task be cancelled while it passes over skipped records.
                return Some(Ok(parser.empty_batch()));
            }
        }
        parser.next_full_batch().map(Ok).or_else(|| failure.take().map(Err))
    }))
}

impl Reading {
    pub(super) fn read(
        &self,
        split: &Split,
        wanted: Vec<Field>,
        notes: firesteel_tables::NotesId,
    ) -> Result<Batches> {
        let batches = match self.format {
            Format::BinaryFile => binary_file(split, &wanted).map(|it| listed(vec![it])),
            _ => self.read_text(split, wanted, notes),
        };
        self.guarded(&split.file, notes, batches)
    }

    fn read_text(
        &self,
        split: &Split,
        wanted: Vec<Field>,
        notes: firesteel_tables::NotesId,
    ) -> Result<Batches> {
        let parser = Parser::new(self)?;
        let mut records = sources::open(self, &parser, split)?;
        let path = split.file.path.display().to_string();
        let json_input = self.json_input(split)?;
        let origin = Origin { path, notes, is_at_start: split.start == 0, json_input };
        let parser = RowParser::new(self, parser, Type::record(wanted), Some(origin));
        Ok(batches(parser, move |parser| records.read(&mut |record| parser.add(record))))
    }

    /// Spark parses bytes, unless it is given an encoding or a stream that it cannot go back in.
    fn json_input(&self, split: &Split) -> Result<Input> {
        let is_seekable = Compression::of(&split.file.path).or_fail()? == Compression::None;
        let is_decoded = Chosen(&self.options).text("encoding charset").is_some();
        let has_bytes = !is_decoded && (is_seekable || self.is_by_lines()?);
        Ok(if has_bytes { Input::Bytes } else { Input::Characters })
    }

    /// Parses the records in one column of `input`. With `infers`, it gives what they show of their schema.
    pub(crate) fn parse_column(
        &self,
        mut input: Batches,
        column: usize,
        infers: bool,
    ) -> Result<Batches> {
        if infers {
            return self.infer_column(input, column);
        }
        let parser = RowParser::new(self, Parser::new(self)?, self.schema.clone(), None);
        let header = self.header.clone();
        Ok(batches(parser, move |parser| {
            let Some(batch) = input.next().transpose()? else { return Ok(false) };
            for text in batch.column(column).as_string::<i32>().iter().flatten() {
                if header.as_deref() != Some(text) {
                    parser.add(Record::of(text, true))?;
                }
            }
            Ok(true)
        }))
    }
}

fn binary_file(split: &Split, wanted: &[Field]) -> Result<RecordBatch> {
    let file = &split.file;
    let value = |field: &Field| match &*field.name {
        "path" => Ok(firesteel_files::uri(&file.path).into()),
        "modificationTime" => Ok(file.modified_micros().into()),
        "length" => Ok((file.len as i64).into()),
        _ => firesteel_files::read_bytes(file).or_fail().map(Value::Bytes),
    };
    let columns = wanted.iter().map(|it| build(&it.ty, vec![value(it)?]));
    Ok(new_batch(columns.collect::<Result<_>>()?, 1))
}
