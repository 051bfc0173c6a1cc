//! Writes CSV records, with the quoting rules of Spark's writer.

use arrow::array::{Array, StructArray};
use arrow::buffer::NullBuffer;
use firesteel_types::{Field, Result};

use super::Csv;
use super::tokenizer::{NO_CHARACTER, first_byte, is_blank};
use crate::buffer::{TextBuffer, text_of};
use crate::formats::Chosen;
use crate::formats::printer::{ColumnPrinter, all_bytes, is_plain_byte, prints_plainly};

#[derive(Clone)]
pub(super) struct Style {
    trims_start: bool,
    trims_end: bool,
    quotes_all: bool,
    /// Whether a quote in the middle of a cell makes the cell quoted.
    escapes_quotes: bool,
    empty: String,
    line_end: String,
}

impl Style {
    pub(super) fn new(options: Chosen<'_>) -> Result<Self> {
        Ok(Self {
            trims_start: options.flag("ignoreLeadingWhiteSpace", true)?,
            trims_end: options.flag("ignoreTrailingWhiteSpace", true)?,
            quotes_all: options.flag("quoteAll", false)?,
            escapes_quotes: options.flag("escapeQuotes", true)?,
            empty: options.text("emptyValue").unwrap_or("\"\"").to_owned(),
            line_end: options.text("lineSep").unwrap_or("\n").to_owned(),
        })
    }
}

/// Writes the rows of a batch as records.
pub struct CsvWriter<'a> {
    csv: &'a Csv,
    columns: Vec<ColumnWriter<'a>>,
    /// For each byte, whether a cell that has it may need quotes.
    is_special: [bool; 256],
    /// What a comment starts with, which a record must not.
    comment_mark: u8,
}

struct ColumnWriter<'a> {
    printer: ColumnPrinter<'a>,
    nulls: Option<&'a NullBuffer>,
    /// The cell for a null.
    null: Vec<u8>,
    check: Check,
}

/// How much of a value must be looked at to know that it can be written as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Nothing,
    /// No value of the column has a special byte, but one may be empty or padded.
    Ends,
    EveryByte,
}

impl<'a> CsvWriter<'a> {
    /// The columns of `rows` have the standard layouts of `fields`.
    pub fn new(csv: &'a Csv, rows: &'a StructArray, fields: &'a [Field]) -> Self {
        let dialect = &csv.dialect;
        let quote = dialect.quote.unwrap_or(NO_CHARACTER);
        let marks = dialect.separator.chars().take(1).chain([quote, '\n', '\r']);
        let mut specials: Vec<u8> =
            marks.chain(csv.style.line_end.chars()).map(first_byte).collect();
        specials.sort_unstable();
        specials.dedup();
        let comment_mark = first_byte(dialect.comment.unwrap_or('#'));
        let spares_plain_values = !csv.style.quotes_all
            && !specials.iter().chain([&comment_mark]).any(|byte| is_plain_byte(*byte));

        let mut columns = Vec::with_capacity(fields.len());
        for (column, field) in rows.columns().iter().zip(fields) {
            let printer = ColumnPrinter::new(column, &field.ty, &csv.conventions);
            let check = match &printer {
                ColumnPrinter::Texts(texts) if !has_any(all_bytes(texts), &specials) => Check::Ends,
                _ if spares_plain_values && prints_plainly(&field.ty, &csv.conventions) => {
                    Check::Nothing
                }
                _ => Check::EveryByte,
            };
            let mut null = Vec::new();
            csv.write_cell(&mut null, None, columns.is_empty());
            columns.push(ColumnWriter { printer, nulls: column.nulls(), null, check });
        }
        let mut is_special = [false; 256];
        specials.iter().for_each(|byte| is_special[usize::from(*byte)] = true);
        Self { csv, columns, is_special, comment_mark }
    }

    /// Appends a row's record in UTF-8, without a line end. It may be empty.
    pub fn write(&self, out: &mut Vec<u8>, row: usize) {
        for (position, column) in self.columns.iter().enumerate() {
            match self.csv.dialect.separator.as_bytes() {
                _ if position == 0 => {}
                [byte] => out.push(*byte),
                separator => out.extend_from_slice(separator),
            }
            if column.nulls.is_some_and(|nulls| nulls.is_null(row)) {
                out.extend_from_slice(&column.null);
                continue;
            }
            let is_first = position == 0;
            if let ColumnPrinter::Texts(texts) = column.printer {
                let text = texts.value(row);
                if self.is_verbatim(text.as_bytes(), column.check, is_first) {
                    out.push_str(text);
                } else {
                    self.csv.write_cell(out, Some(text), is_first);
                }
                continue;
            }
            let start = out.len();
            column.printer.write(out, row);
            if column.check != Check::Nothing
                && !self.is_verbatim(&out[start..], column.check, is_first)
            {
                let printed = out.split_off(start);
                self.csv.write_cell(out, Some(&String::from_utf8_lossy(&printed)), is_first);
            }
        }
    }

    /// Whether a value surely needs neither quotes nor trimming.
    #[inline(always)]
    fn is_verbatim(&self, value: &[u8], check: Check, is_first: bool) -> bool {
        let (Some(first), Some(last)) = (value.first(), value.last()) else { return false };
        let has_special =
            || value.iter().fold(false, |found, byte| found | self.is_special[usize::from(*byte)]);
        !self.csv.style.quotes_all
            && *first > b' '
            && *last > b' '
            && !(is_first && *first == self.comment_mark)
            && (check == Check::Ends || !has_special())
    }
}

fn has_any(text: &[u8], bytes: &[u8]) -> bool {
    bytes.chunks(3).any(|some| {
        memchr::memchr3(some[0], some[some.len() / 2], some[some.len() - 1], text).is_some()
    })
}

impl Csv {
    /// The record that names these columns.
    pub fn header(&self, fields: &[Field]) -> String {
        text_of(|out| {
            for (position, field) in fields.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { &self.dialect.separator });
                self.write_cell(out, Some(&field.name), position == 0);
            }
        })
    }

    fn write_cell(&self, line: &mut Vec<u8>, value: Option<&str>, is_first: bool) {
        let style = &self.style;
        let quote = self.dialect.quote.unwrap_or(NO_CHARACTER);
        let is_empty = |text: &str| {
            text.is_empty()
                || ((style.trims_start || style.trims_end) && text.chars().all(is_blank))
        };
        let (whole, is_stand_in) = match value {
            None => (&*self.null, true),
            Some(text) if is_empty(text) => (&*style.empty, true),
            Some(text) => (text, false),
        };
        let text = if style.trims_start { whole.trim_start_matches(is_blank) } else { whole };
        if is_stand_in && whole.len() >= 2 && whole.starts_with(quote) && whole.ends_with(quote) {
            line.push_str(whole);
            return;
        }
        // A line break that is about to be trimmed from the end still has the cell quoted.
        let needs_quotes = style.quotes_all
            || text.starts_with(quote)
            || (is_first && whole.starts_with(self.dialect.comment.unwrap_or('#')))
            || (style.escapes_quotes && text.contains(quote))
            || text.contains(&self.dialect.separator)
            || text.contains(|it| it == '\n' || it == '\r' || style.line_end.contains(it));
        let text = if style.trims_end { text.trim_end_matches(is_blank) } else { text };
        if needs_quotes {
            self.write_quoted(line, text, quote);
        } else {
            line.push_str(text);
        }
    }

    fn write_quoted(&self, line: &mut Vec<u8>, text: &str, quote: char) {
        let escape = self.dialect.escape.unwrap_or(NO_CHARACTER);
        let (quote_start, escape_start) = (first_byte(quote), first_byte(escape));
        line.push_char(quote);
        let mut rest = text;
        let is_mark = |byte: u8| byte == quote_start || byte == escape_start || byte == b'\n';
        while let Some(length) = rest.bytes().position(is_mark) {
            line.push_str(&rest[..length]);
            let mut characters = rest[length..].chars();
            let character = characters.next().expect("a character starts there");
            rest = characters.as_str();
            if character == '\n' && self.style.line_end.chars().count() > 1 {
                line.push_str(&self.style.line_end);
                continue;
            }
            if character == quote {
                line.push_char(escape);
            } else if Some(character) == self.dialect.escape
                && let Some(escape_escape) = self.dialect.escape_escape
            {
                line.push_char(escape_escape);
            }
            line.push_char(character);
        }
        line.push_str(rest);
        line.push_char(quote);
    }
}
