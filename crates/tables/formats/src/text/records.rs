//! Cuts a range of a text file into records: its lines, or the whole of it.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use firesteel_files::{DelimitedReader, InputFile, LineReader, Split, decode_utf8, transcode};
use firesteel_functions::formats::csv::Cells;
use firesteel_tables::FormatOptions;
use firesteel_tables::batches::BATCH_ROWS;
use firesteel_types::{Field, OrFail, Result};

use super::{Charset, Syntax};

/// About how much text one call of [`Records::read`] goes through.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// The text of one record.
pub(crate) struct Record<'a> {
    pub(crate) text: &'a str,
    /// False if bytes that were not valid have become U+FFFD.
    pub(crate) is_valid: bool,
    /// The cells of a CSV record that had to be split in order to find its end.
    pub(crate) cells: Option<Cells<'a>>,
}

pub(crate) type Visit<'v> = &'v mut dyn FnMut(Record<'_>) -> Result<()>;

/// The records of a range that have not been read yet.
pub(crate) trait Records {
    /// Visits the next few records. False if there are no more.
    fn read(&mut self, visit: Visit<'_>) -> Result<bool>;
}

impl<'a> Record<'a> {
    pub(crate) fn new(text: &'a str, is_valid: bool) -> Self {
        Self { text, is_valid, cells: None }
    }
}

/// Blank lines, comments and a header are among the lines that it gives. `wanted` is the columns
/// that will be read, if any.
pub(crate) fn open(
    syntax: &impl Syntax,
    options: &FormatOptions,
    range: &Split,
    wanted: &[Field],
) -> Result<Box<dyn Records>> {
    let charset = Charset::new(options.chosen())?;
    if !syntax.is_by_lines() {
        return syntax.open_document(&range.file, charset, wanted);
    }
    Ok(match options.chosen().text("lineSep") {
        None => {
            let reader = LineReader::open_as(range, charset.encoding).or_fail()?;
            Box::new(Lines { reader, charset })
        }
        Some(line_end) => {
            let reader = DelimitedReader::open(range, charset.encoding, line_end).or_fail()?;
            Box::new(Delimited { reader, charset })
        }
    })
}

/// Lines that end in `\n`, `\r\n` or `\r`.
struct Lines {
    reader: LineReader,
    charset: Charset,
}

impl Records for Lines {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Self { reader, charset } = self;
        let mut outcome = Ok(());
        let has_more = reader.read_checked_lines(BATCH_ROWS, |line, is_valid| {
            if outcome.is_ok() {
                outcome = visit(Record::new(&charset.corrected(line), is_valid));
            }
        });
        outcome.and(has_more.or_fail())
    }
}

/// Lines that end in the option `lineSep`, and in nothing else.
struct Delimited {
    reader: DelimitedReader,
    charset: Charset,
}

impl Records for Delimited {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Self { reader, charset } = self;
        let mut bytes_read = 0;
        while bytes_read < CHUNK_BYTES {
            let Some(bytes) = reader.next_record().or_fail()? else { return Ok(false) };
            bytes_read += bytes.len() + 1;
            let text = decode_utf8(bytes);
            visit(Record::new(&charset.corrected(&text), matches!(text, Cow::Borrowed(_))))?;
        }
        Ok(true)
    }
}

/// Whether a byte-order mark counts as part of a file's text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrderMark {
    Kept,
    Removed,
}

/// A whole file as one record.
pub(crate) struct Document {
    /// `None` once it has been read.
    input: Option<Box<dyn BufRead>>,
    charset: Charset,
}

impl Document {
    pub(crate) fn open(file: &InputFile, charset: Charset, mark: ByteOrderMark) -> Result<Self> {
        let input = transcode(file, charset.encoding, mark == ByteOrderMark::Kept).or_fail()?;
        Ok(Self { input: Some(input), charset })
    }
}

impl Records for Document {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Some(mut input) = self.input.take() else { return Ok(false) };
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let decoded = decode_utf8(&bytes);
        let is_valid = matches!(decoded, Cow::Borrowed(_));
        visit(Record::new(&self.charset.corrected(&decoded), is_valid))?;
        Ok(false)
    }
}
