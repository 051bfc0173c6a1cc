//! Splits a CSV record into cells as Spark does, which is not as RFC 4180 says.
//!
//! Almost every cell is plain, or is quoted with nothing to unescape. Those are found with `memchr`
//! and borrowed. The rest go through [`QuotedCell`] a character at a time.

use std::borrow::Cow;

use firesteel_types::Result;

use super::quoted::{OnStrayQuote, QuotedCell};

/// How far past a bare `\n` the end of an unquoted cell is looked for.
const LOOKAHEAD_BYTES: usize = 64 << 10;

/// Spark turns a quote or an escape character off by making it this one.
pub(super) const NO_CHARACTER: char = '\0';

/// None is an empty cell without quotes.
pub type Cell<'a> = Option<Cow<'a, str>>;

/// The characters that have a meaning in a file. None turns one off.
#[derive(Clone)]
pub struct Dialect {
    pub separator: String,
    pub quote: Option<char>,
    pub escape: Option<char>,
    /// What makes the escape character stand for itself.
    pub(super) escape_escape: Option<char>,
    pub comment: Option<char>,
    pub trims_start: bool,
    pub(super) trims_end: bool,
    pub(super) on_stray_quote: OnStrayQuote,
    /// What an empty quoted cell reads as.
    pub(super) empty: String,
}

/// What ends a record.
#[derive(Clone, Copy)]
pub struct LineEnd<'a> {
    pub text: &'a str,
    /// Whether it becomes `\n` inside quotes.
    pub(super) is_normalised: bool,
    /// Whether a `\n` that is no part of it ends a record too.
    pub(super) includes_line_feed: bool,
}

/// A sign that the file's quoting is not what the options say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// The text ended inside quotes.
    OpenQuote,
    /// Two quotes in a row, though the escape character is another.
    DoubledQuote,
    StrayQuote,
}

#[derive(Default)]
pub struct Cells<'a> {
    /// A blank line has none.
    pub cells: Vec<Cell<'a>>,
    pub flaw: Option<Flaw>,
    /// The bytes that the record took, with its line end.
    pub length: usize,
    /// Whether more text could have changed the record.
    pub needs_more: bool,
}

/// What follows a cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Boundary {
    Separator,
    Line,
    Text,
}

pub(super) struct Tokenizer<'a, 'd> {
    pub(super) dialect: &'d Dialect,
    pub(super) line_end: LineEnd<'d>,
    pub(super) rest: &'a str,
    pub(super) record: Cells<'a>,
}

impl LineEnd<'static> {
    pub const PLAIN: Self = Self { text: "\n", is_normalised: true, includes_line_feed: true };

    /// The first line end in `text`, which Spark takes for that of the whole file.
    pub fn detect(text: &str) -> Self {
        let text = match text.find(['\n', '\r']).map(|at| &text.as_bytes()[at..]) {
            Some([b'\r', b'\n', ..]) => "\r\n",
            Some([b'\r', ..]) => "\r",
            _ => "\n",
        };
        Self { text, ..Self::PLAIN }
    }
}

impl<'a> LineEnd<'a> {
    /// The option `lineSep`, for records that may span lines.
    pub fn chosen(text: &'a str) -> Self {
        Self { text, is_normalised: false, includes_line_feed: text.chars().count() > 1 }
    }

    /// The same, for a record that has been cut out at it already.
    pub(super) fn only(text: &'a str) -> Self {
        Self { text, is_normalised: false, includes_line_feed: false }
    }
}

/// Spark counts every control character as white space.
pub(super) fn is_blank(character: char) -> bool {
    character <= ' '
}

impl Dialect {
    /// Splits the record at the start of `text`.
    pub fn split<'a>(&self, text: &'a str, line_end: LineEnd<'_>) -> Result<Cells<'a>> {
        let mut tokenizer =
            Tokenizer { dialect: self, line_end, rest: text, record: Cells::default() };
        if !text.is_empty() {
            while tokenizer.cell()? == Boundary::Separator {}
        }
        let mut record = tokenizer.record;
        record.length = text.len() - tokenizer.rest.len();
        record.needs_more |= tokenizer.rest.is_empty();
        Ok(record)
    }

    fn has_simple_separator(&self) -> bool {
        self.separator.len() == 1 || self.separator.chars().count() == 1
    }
}

impl<'a> Tokenizer<'a, '_> {
    /// What `text` starts with, and its length, if that ends a cell.
    #[inline]
    pub(super) fn boundary(&self, text: &str) -> Option<(Boundary, usize)> {
        let Some(first) = text.as_bytes().first() else { return Some((Boundary::Text, 0)) };
        let starts_with = |mark: &str| {
            *first == mark.as_bytes()[0] && (mark.len() == 1 || text.starts_with(mark))
        };
        if starts_with(&self.dialect.separator) {
            Some((Boundary::Separator, self.dialect.separator.len()))
        } else if starts_with(self.line_end.text) {
            Some((Boundary::Line, self.line_end.text.len()))
        } else {
            (*first == b'\n' && self.line_end.includes_line_feed).then_some((Boundary::Line, 1))
        }
    }

    #[inline]
    pub(super) fn take_boundary(&mut self) -> Option<Boundary> {
        let (boundary, length) = self.boundary(self.rest)?;
        self.rest = &self.rest[length..];
        Some(boundary)
    }

    /// Reads one cell, and what follows it.
    fn cell(&mut self) -> Result<Boundary> {
        let dialect = self.dialect;
        while dialect.trims_start
            && self.rest.starts_with(is_blank)
            && self.boundary(self.rest).is_none()
        {
            self.rest = &self.rest[1..];
        }
        if let Some(boundary) = self.take_boundary() {
            let is_blank_line = boundary == Boundary::Line && self.record.cells.is_empty();
            if !is_blank_line {
                self.record.cells.push(None);
            }
            return Ok(boundary);
        }
        let quote = dialect.quote.unwrap_or(NO_CHARACTER);
        if !self.rest.starts_with(quote) {
            return Ok(self.unquoted());
        }
        self.rest = &self.rest[quote.len_utf8()..];
        match self.simply_quoted(quote) {
            Some(boundary) => Ok(boundary),
            None => QuotedCell::read(self, quote),
        }
    }

    /// Where the first boundary in `text` is.
    #[inline]
    fn find_boundary(&self, text: &str) -> usize {
        let separator = self.dialect.separator.as_bytes()[0];
        let line_end = self.line_end.text.as_bytes()[0];
        let mut marks = memchr::memchr3_iter(separator, line_end, b'\n', text.as_bytes());
        marks.find(|at| self.boundary(&text[*at..]).is_some()).unwrap_or(text.len())
    }

    fn unquoted(&mut self) -> Boundary {
        let mut length = self.find_boundary(self.rest);
        let rest = &self.rest[length..];
        if rest.starts_with('\n') && !rest.starts_with(self.line_end.text) {
            length += self.past_bare_line_feeds(rest);
        }
        let (mut text, rest) = self.rest.split_at(length);
        self.rest = rest;
        let boundary = self.take_boundary().unwrap_or(Boundary::Text);
        let is_simple = self.dialect.has_simple_separator();
        // Spark does not trim the last cell of a text if the separator has several characters.
        if self.dialect.trims_end && (is_simple || boundary != Boundary::Text) {
            text = text.trim_end_matches(is_blank);
        }
        match text {
            "" if is_simple && boundary != Boundary::Text => self.record.cells.push(None),
            // It also repeats a quote that such a cell ends with.
            _ if !is_simple && boundary == Boundary::Text => match self.dialect.quote {
                Some(quote) if text.ends_with(quote) => self.push(format!("{text}{quote}").into()),
                _ => self.push(text.into()),
            },
            _ => self.push(text.into()),
        }
        boundary
    }

    /// In a file whose lines end otherwise, Spark lets an unquoted cell run over `\n`, as long as a
    /// separator or a real line end is in sight.
    fn past_bare_line_feeds(&mut self, text: &str) -> usize {
        if !self.dialect.has_simple_separator() {
            return 0;
        }
        let visible = &text[..text.floor_char_boundary(LOOKAHEAD_BYTES)];
        let separator = visible.find(&self.dialect.separator);
        let line_end = visible.find(self.line_end.text).filter(|at| at + 1 < text.len());
        let end = separator.into_iter().chain(line_end).min();
        self.record.needs_more |= end.is_none() && visible.len() == text.len();
        end.unwrap_or(0)
    }

    /// Takes a quoted cell whose content stands for itself. The opening quote has been read.
    fn simply_quoted(&mut self, quote: char) -> Option<Boundary> {
        let dialect = self.dialect;
        let (content, after) = self.rest.split_once(quote)?;
        let (boundary, length) = self.boundary(after)?;
        let escape_escape = dialect.escape_escape.unwrap_or(NO_CHARACTER);
        let mut escaped = content.split(dialect.escape.unwrap_or(NO_CHARACTER)).skip(1);
        let has_escape = escaped.any(|text| text.is_empty() || text.starts_with(escape_escape));
        // With unusual escapes, Spark's answer depends on what follows the cell.
        let has_usual_escapes = dialect.quote.is_some()
            && dialect.escape.is_some()
            && (dialect.escape_escape.is_none() || dialect.escape_escape == dialect.escape);
        let is_followed_plainly = dialect.has_simple_separator()
            && (boundary == Boundary::Separator
                || (boundary == Boundary::Line
                    && length == 1
                    && (after.starts_with('\n') || !self.line_end.includes_line_feed)));
        let line_end = self.line_end.text.as_bytes()[0];
        let has_line_end = self.line_end.is_normalised
            && memchr::memchr(line_end, content.as_bytes()).is_some()
            && content.contains(self.line_end.text);
        if has_escape || has_line_end || !(has_usual_escapes || is_followed_plainly) {
            return None;
        }
        self.push(content.into());
        self.rest = &after[length..];
        Some(boundary)
    }

    pub(super) fn push(&mut self, text: Cow<'a, str>) {
        let is_replaced = text.is_empty() && !self.dialect.empty.is_empty();
        let cell = if is_replaced { self.dialect.empty.clone().into() } else { text };
        self.record.cells.push(Some(cell));
    }
}
