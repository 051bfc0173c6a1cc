//! Reads the rows of a split into a serde type.

use std::marker::PhantomData;

use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;

use super::header::{Header, Repeat};
use super::layout::Layout;
use super::options::CsvOptions;
use super::record;
use super::row::Row;
use super::shape::Shape;
use crate::BATCH_BYTES;
use crate::error::{Error, Problem, excerpt};
use crate::line_buffer::{Line, LineBuffer};
use crate::splits::{Split, whole};

/// A quote that is still open after this much is taken for a mistake, before it fills the memory.
const MAX_OPEN_ROW_BYTES: usize = 256 * 1024 * 1024;
const ENCODING_HINT: &str =
    "name the file's encoding, as in `encoding(\"windows-1252\")`, or save it as UTF-8";

/// Reads records from a split made by [`CsvOptions::splits`].
pub struct CsvReader<T> {
    lines: LineBuffer,
    layout: Layout,
    options: CsvOptions,
    row: Row,
    has_checked_columns: bool,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> CsvReader<T> {
    /// Opens `split`, and finds the header at the top of its file.
    pub fn open(split: &Split, options: &CsvOptions) -> Result<Self, Error> {
        let invalid = |problem| Error::invalid(&split.file.path, problem);
        let encoding = options.text_encoding().map_err(invalid)?;
        let dialect = options.dialect().map_err(invalid)?;
        let top = LineBuffer::open(&whole(split.file.clone()), encoding)?;
        // Part of a file can be read rightly only if no row spans lines.
        let is_partial = split.start > 0 || split.end < split.file.len;
        Ok(Self {
            layout: Layout::detect::<T>(top, options, dialect)?,
            lines: LineBuffer::open(split, encoding)?,
            options: options.clone().single_line(options.single_line || is_partial),
            row: Row::default(),
            has_checked_columns: options.allow_missing_columns,
            record: PhantomData,
        })
    }

    /// Appends up to `limit` records, and fewer if they are large.
    ///
    /// Gives false once the split is finished and nothing was appended.
    pub fn read(&mut self, limit: usize, out: &mut Vec<T>) -> Result<bool, Error> {
        let (mut records, mut bytes) = (0, 0);
        while records < limit && bytes < BATCH_BYTES {
            let Some(offset) = self.next_row()? else { return Ok(records > 0) };
            if let Some(record) =
                self.parse().map_err(|problem| self.lines.error(offset, problem))?
            {
                out.push(record);
                records += 1;
                bytes += self.row.bytes();
            }
        }
        Ok(true)
    }

    /// Fills `self.row`, and gives the offset at which it starts.
    fn next_row(&mut self) -> Result<Option<u64>, Error> {
        self.row.clear();
        let (mut start, encoding) = (None, self.lines.encoding());
        while let Some(line) = self.lines.next_line()? {
            if line.offset < self.layout.data_offset {
                continue;
            }
            let offset = *start.get_or_insert(line.offset);
            let fed =
                text_of(&line, encoding).and_then(|it| self.row.feed(it, self.layout.dialect));
            if fed.map_err(|problem| self.lines.error(offset, problem))? {
                return Ok(start);
            }
            if self.options.single_line {
                let cause = "a quoted cell goes on past the end of the line";
                let hint = "close the quote; if cells do hold line breaks, turn `single_line` off";
                return Err(self.lines.error(offset, Problem::new(cause, hint)));
            }
            if self.row.bytes() > MAX_OPEN_ROW_BYTES {
                break;
            }
        }
        start.map_or(Ok(None), |offset| Err(self.lines.error(offset, self.row.unclosed_quote())))
    }

    /// Gives nothing for a row that is not data.
    fn parse(&mut self) -> Result<Option<T>, Problem> {
        let (row, header) = (&self.row, self.layout.header.as_ref());
        // A row of nothing is a record only if it goes out of its way to quote a cell.
        let quotes_all = header.is_some_and(|header| header.quotes_all);
        let is_blank = row.cells().all(|cell| match cell.is_quoted {
            true => quotes_all && cell.text.is_empty(),
            false => cell.text.trim_ascii().is_empty(),
        });
        if is_blank {
            return Ok(None);
        }
        let record = record::parse(row, header, self.options.decimal_comma);
        let Some(header) = header else { return record.map(Some) };
        match header.repeat(row) {
            // A list of words may well hold the name of its only column.
            Some(Repeat::Same) if header.names.len() > 1 || record.is_err() => return Ok(None),
            Some(Repeat::Reordered) => {
                let cause = "this is a second header, with the columns in another order";
                return Err(Problem::new(cause, "keep each table in a file of its own"));
            }
            _ => {}
        }
        match self.options.skip_totals {
            Some(true) if header.is_total(row) => return Ok(None),
            None if header.is_total(row) => {
                let cause =
                    format!("the row labelled {:?} may be a sum of others", row.cell(0).text);
                let hint = "set `skip_totals(true)` to drop such rows, or `skip_totals(false)` to \
                            keep them";
                return Err(Problem::new(cause, hint));
            }
            _ => {}
        }
        let record = record?;
        if !self.has_checked_columns {
            self.check_columns(header)?;
            self.has_checked_columns = true;
        }
        Ok(Some(record))
    }

    /// Refuses to leave a field empty while a column that might be meant for it goes unread.
    #[cold]
    fn check_columns(&self, header: &Header) -> Result<(), Problem> {
        let Shape::Struct(fields) = Shape::of::<T>() else { return Ok(()) };
        let unused = header.unused_columns();
        let is_missing = |field: &&&'static str| {
            !header.has_column_for(field)
                && !record::is_alias::<T>(field, &self.row, header, self.options.decimal_comma)
        };
        match fields.iter().find(is_missing) {
            Some(field) if !unused.is_empty() => Err(Problem::new(
                format!(
                    "the header has no column for the field `{field}`, and these match no \
                     field: {}",
                    excerpt(&unused.join(", "))
                ),
                "if one of them is that field, give it `#[serde(rename = \"...\")]`; if none is, \
                 set `allow_missing_columns(true)`",
            )),
            _ => Ok(()),
        }
    }
}

/// The text of a line of a file that was in `encoding`.
pub(super) fn text_of<'a>(
    line: &Line<'a>,
    encoding: &'static Encoding,
) -> Result<&'a str, Problem> {
    let text = line.text(ENCODING_HINT)?;
    // Transcoding leaves this character in place of bytes that make no sense.
    if encoding != UTF_8 && text.contains(char::REPLACEMENT_CHARACTER) {
        let cause =
            format!("the line is not valid {}: {}", encoding.name(), excerpt(text.trim_end()));
        return Err(Problem::new(cause, ENCODING_HINT));
    }
    Ok(text)
}
