//! Cuts a split of a text file into records: lines, CSV records that span lines, or documents.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use firesteel_files::{DelimitedReader, LineReader, Split, decode_utf8, transcode};
use firesteel_functions::formats::Chosen;
use firesteel_functions::formats::csv::{Cells, Csv, LineEnd};
use firesteel_functions::formats::json::Input;
use firesteel_functions::formats::xml::Xml;
use firesteel_types::{OrFail, Result, analysis};

use super::{Charset, Parser};
use crate::files::Reading;
use firesteel_tables::batches::BATCH_ROWS;

/// About how much text one call of [`Records::read`] goes through.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Record<'a> {
    pub(super) text: &'a str,
    /// False if bytes that were not valid have become U+FFFD.
    pub(super) is_valid: bool,
    /// The cells of a CSV record that had to be split in order to find its end.
    pub(super) cells: Option<Cells<'a>>,
}

pub(super) type Visit<'v> = &'v mut dyn FnMut(Record<'_>) -> Result<()>;

pub(super) trait Records {
    /// Visits the next few records. False if there are no more.
    fn read(&mut self, visit: Visit<'_>) -> Result<bool>;
}

impl<'a> Record<'a> {
    pub(super) fn of(text: &'a str, is_valid: bool) -> Self {
        Self { text, is_valid, cells: None }
    }

    /// None for a blank line or a comment.
    pub(super) fn take_cells(&mut self, csv: &Csv) -> Result<Option<Cells<'a>>> {
        match self.cells.take() {
            Some(cells) => Ok(Some(cells)),
            None if csv.skips(self.text) => Ok(None),
            None => csv.split(self.text).map(Some),
        }
    }
}

/// Blank lines, comments and a header are among the lines that it gives.
pub(super) fn open(reading: &Reading, parser: &Parser, split: &Split) -> Result<Box<dyn Records>> {
    let options = Chosen(&reading.options);
    let charset = reading.charset()?;
    let line_end = options.text("lineSep");
    if reading.is_by_lines()? {
        return Ok(match line_end {
            None => {
                Box::new(Lines(LineReader::open_as(split, charset.encoding).or_fail()?, charset))
            }
            Some(end) => {
                let reader = DelimitedReader::open(split, charset.encoding, end);
                Box::new(Delimited(reader.or_fail()?, charset))
            }
        });
    }
    // Spark leaves the mark in a whole text, and in the text of a corrupt JSON document.
    let keeps_mark = match parser {
        Parser::Json(_) => reading.json_input(split)? == Input::Bytes,
        other => matches!(other, Parser::Plain),
    };
    let input = transcode(&split.file, charset.encoding, keeps_mark).or_fail()?;
    Ok(match parser {
        Parser::Csv(csv) => Box::new(MultilineCsv {
            csv: csv.clone(),
            input: Some(input),
            charset,
            detected_line_end: None,
            pending: String::new(),
        }),
        Parser::Xml(_) if options.text("rowTag").is_none() => {
            return Err(analysis!("XML_ROW_TAG_MISSING", "XML files need the option rowTag."));
        }
        Parser::Xml(xml) => {
            Box::new(Document { input: Some(input), charset, xml: Some(xml.clone()) })
        }
        _ => Box::new(Document { input: Some(input), charset, xml: None }),
    })
}

/// Lines that end in `\n`, `\r\n` or `\r`.
struct Lines(LineReader, Charset);

impl Records for Lines {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Self(reader, charset) = self;
        let mut outcome = Ok(());
        let has_more = reader.read_checked_lines(BATCH_ROWS, |line, is_valid| {
            if outcome.is_ok() {
                outcome = visit(Record::of(&charset.corrected(line), is_valid));
            }
        });
        outcome.and(has_more.or_fail())
    }
}

/// Lines that end in the option `lineSep`, and in nothing else.
struct Delimited(DelimitedReader, Charset);

impl Records for Delimited {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Self(reader, charset) = self;
        let mut bytes_read = 0;
        while bytes_read < CHUNK_BYTES {
            let Some(bytes) = reader.next_record().or_fail()? else { return Ok(false) };
            bytes_read += bytes.len() + 1;
            let text = decode_utf8(bytes);
            visit(Record::of(&charset.corrected(&text), matches!(text, Cow::Borrowed(_))))?;
        }
        Ok(true)
    }
}

/// A whole file, or the rows of an XML document.
struct Document {
    input: Option<Box<dyn BufRead>>,
    charset: Charset,
    xml: Option<Xml>,
}

impl Records for Document {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Some(mut input) = self.input.take() else { return Ok(false) };
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let decoded = decode_utf8(&bytes);
        let is_valid = matches!(decoded, Cow::Borrowed(_));
        let text = self.charset.corrected(&decoded);
        let records = match &self.xml {
            Some(xml) => xml.records(&text)?,
            None => vec![&*text],
        };
        for record in records {
            visit(Record::of(record, is_valid || !record.contains(char::REPLACEMENT_CHARACTER)))?;
        }
        Ok(false)
    }
}

/// CSV whose quoted cells may have line breaks, so that only splitting a record finds its end.
struct MultilineCsv {
    csv: Csv,
    /// None once all of it has been read.
    input: Option<Box<dyn BufRead>>,
    charset: Charset,
    detected_line_end: Option<LineEnd<'static>>,
    /// Text that starts with the next record.
    pending: String,
}

impl MultilineCsv {
    /// What is pending at least doubles, so that a long record is not split over and over.
    fn fill(&mut self) -> Result<()> {
        let Some(input) = &mut self.input else { return Ok(()) };
        let mut bytes = Vec::new();
        let wanted = CHUNK_BYTES.max(self.pending.len());
        input.take(wanted as u64).read_to_end(&mut bytes)?;
        // A chunk must end neither inside a character nor inside `\r\n`.
        loop {
            match input.fill_buf()?.first().copied() {
                None => {
                    self.input = None;
                    break;
                }
                Some(next @ 0x80..0xC0) => bytes.push(next),
                Some(b'\n') if bytes.ends_with(b"\r") => bytes.push(b'\n'),
                Some(_) => break,
            }
            input.consume(1);
        }
        self.pending += &self.charset.corrected(&decode_utf8(&bytes));
        Ok(())
    }
}

impl Records for MultilineCsv {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        self.fill()?;
        let has_more = self.input.is_some();
        let line_end = match &self.csv.line_end {
            Some(text) => LineEnd::chosen(text),
            None if has_more
                && self.detected_line_end.is_none()
                && !self.pending.contains(['\n', '\r']) =>
            {
                return Ok(true);
            }
            None => *self.detected_line_end.get_or_insert_with(|| LineEnd::detect(&self.pending)),
        };
        let mut rest = &*self.pending;
        while !rest.is_empty() {
            if self.csv.is_comment(rest) {
                match rest.split_once(line_end.text) {
                    Some((_, after)) => rest = after,
                    None if has_more => break,
                    None => rest = "",
                }
                continue;
            }
            let record = self.csv.dialect.split(rest, line_end)?;
            if record.needs_more && has_more {
                break;
            }
            let (text, after) = rest.split_at(record.length);
            rest = after;
            if !record.cells.is_empty() {
                self.csv.check_limits(&record.cells)?;

                visit(Record { text, is_valid: true, cells: Some(record) })?;
            }
        }
        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        Ok(has_more)
    }
}
