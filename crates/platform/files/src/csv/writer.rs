//! Writes a serde type as CSV, quoting whatever the reader would otherwise take for something else.

use std::borrow::Cow;
use std::marker::PhantomData;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde::Serialize;

use super::cells::Cells;
use super::header::is_total_label;
use super::options::{CsvOptions, Dialect};
use super::row::{Cell, needs_quotes};
use crate::error::{Error, Problem, excerpt};
use crate::output::{PartWriter, StagedPart};

/// Writes records that a [`CsvReader`](super::CsvReader) with the same options reads back equal.
///
/// A record for which CSV cannot promise that, such as one with a list in a field, is an error.
/// Tuples within tuples are flattened. A file without records has no header either.
pub struct CsvWriter<T> {
    part: PartWriter,
    options: CsvOptions,
    cells: Cells,
    /// Made for the first record, so that bad options fail a write.
    table: Option<Table>,
    count: u64,
    record: PhantomData<fn(&T)>,
}

impl<T: Serialize> CsvWriter<T> {
    /// Writes to `part`.
    pub fn new(part: PartWriter, options: &CsvOptions) -> Self {
        let (options, cells) = (options.clone(), Cells::default());
        Self { part, options, cells, table: None, count: 0, record: PhantomData }
    }

    /// Writes one record, after the header if it is the first.
    pub fn write(&mut self, record: &T) -> Result<(), Error> {
        self.count += 1;
        let bytes = self.cells.fill(record, self.options.decimal_comma).and_then(|()| {
            let table = match &mut self.table {
                Some(table) => table,
                none => none.insert(Table::new(&self.cells, &self.options)?),
            };
            table.encode(&self.cells)
        });
        let bytes = bytes.map_err(|problem| {
            Error::invalid(self.part.path(), problem.within(format_args!("record {}", self.count)))
        })?;
        self.part.append(&bytes)
    }

    /// Completes the file.
    pub fn finish(self) -> Result<StagedPart, Error> {
        self.part.finish()
    }
}

struct Table {
    dialect: Dialect,
    encoding: &'static Encoding,
    single_line: bool,
    /// Empty if there is no header.
    columns: Vec<String>,
    /// What goes before the first record, until that has been written.
    preamble: String,
    line: String,
}

impl Table {
    fn new(first: &Cells, options: &CsvOptions) -> Result<Self, Problem> {
        let columns = match (options.header, first.names.is_empty()) {
            (true, true) => (1..=first.row.len()).map(|number| format!("_{number}")).collect(),
            (true, false) => first.names.iter().map(|name| name.to_string()).collect(),
            (false, _) if first.is_map => {
                let cause = "a map or a flattened struct needs a header";
                return Err(Problem::new(cause, "set `header(true)`, or use a plain struct"));
            }
            (false, _) => Vec::new(),
        };
        let mut table = Self {
            dialect: options.dialect()?,
            encoding: options.text_encoding()?,
            single_line: options.single_line,
            columns: Vec::new(),
            preamble: String::new(),
            line: String::new(),
        };
        if [UTF_16LE, UTF_16BE].contains(&table.encoding) {
            table.line.push('\u{feff}');
        }
        table.line += &"\n".repeat(options.skip_lines);
        for (index, text) in columns.iter().enumerate() {
            table.push(Cell { text, is_quoted: needs_quotes(text) }, index + 1 == columns.len())?;
        }
        Ok(Self { columns, preamble: table.line.clone(), ..table })
    }

    fn encode(&mut self, cells: &Cells) -> Result<Cow<'_, [u8]>, Problem> {
        let (row, has_header) = (&cells.row, !self.columns.is_empty());
        if has_header && row.len() != self.columns.len() {
            let cause =
                format!("it has {} values, but the header has {}", row.len(), self.columns.len());
            return Err(Problem::new(
                cause,
                "give every record the same columns, or use JSON Lines",
            ));
        }
        self.line.clone_from(&self.preamble);
        for column in 0..row.len() {
            let mut cell = row.cell(if cells.is_map { self.find(column, cells)? } else { column });
            // Unquoted, the row could pass for an empty one, a total or a repeated header.
            cell.is_quoted |= column == 0
                && (!row.has_text()
                    || is_total_label(cell.text)
                    || self.columns.iter().any(|name| name.eq_ignore_ascii_case(cell.text)));
            self.push(cell, column + 1 == row.len())?;
        }
        let bytes = transcode(&self.line, self.encoding)?;
        self.preamble.clear();
        Ok(bytes)
    }

    /// Which entry of a map belongs in `column`.
    fn find(&self, column: usize, cells: &Cells) -> Result<usize, Problem> {
        let key = &self.columns[column];
        if cells.names[column] == *key {
            return Ok(column);
        }
        cells.names.iter().position(|name| name == key).ok_or_else(|| {
            let cause = format!("it lacks the key {key:?}, which the first record has");
            Problem::new(cause, "give every record the same keys, or use JSON Lines")
        })
    }

    fn push(&mut self, Cell { text, is_quoted }: Cell, is_last: bool) -> Result<(), Problem> {
        let delimiter = char::from(self.dialect.delimiter);
        let refuse = |why, hint| Err(Problem::new(format!("{:?} {why}", excerpt(text)), hint));
        if self.single_line && text.contains(['\n', '\r']) {
            return refuse("holds a line break", "turn `single_line` off");
        }
        match self.dialect.quote.map(char::from) {
            Some(quote) if is_quoted || text.contains([delimiter, quote]) => {
                self.line.push(quote);
                for piece in text.split_inclusive(quote) {
                    self.line += piece;
                    self.line.extend(piece.ends_with(quote).then_some(quote));
                }
                self.line.push(quote);
            }
            None if text.contains([delimiter, '\n', '\r'])
                || (self.dialect.trim && text != text.trim_ascii())
                || (is_quoted && text.is_empty()) =>
            {
                return refuse("would not read back without quotes", "set a `quote` character");
            }
            _ => self.line += text,
        }
        self.line.push(if is_last { '\n' } else { delimiter });
        Ok(())
    }
}

fn transcode<'a>(line: &'a str, encoding: &'static Encoding) -> Result<Cow<'a, [u8]>, Problem> {
    // encoding_rs reads UTF-16, but does not write it.
    if encoding == UTF_16LE {
        return Ok(line.encode_utf16().flat_map(u16::to_le_bytes).collect());
    }
    if encoding == UTF_16BE {
        return Ok(line.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    match encoding.encode(line) {
        (bytes, _, false) => Ok(bytes),
        _ => {
            let cause = format!("{} cannot hold {:?}", encoding.name(), excerpt(line.trim_end()));
            Err(Problem::new(cause, "save as UTF-8, which is the default"))
        }
    }
}
