//! Splits a CSV record into cells as Spark does, which is not as RFC 4180 says.
//!
//! Almost every cell is plain, or is quoted with nothing to unescape, and [`CellSplitter`] finds
//! those. Here are Spark's rules for the irregular cells that it leaves. The worst of them go
//! through [`QuotedCell`].

use firesteel_files::{CellSplitter, SplitStop};
use firesteel_types::Result;

use super::cells::{CellBuffer, Cells, Flaw};
use super::quoted::{OnStrayQuote, QuotedCell};

/// How far past a bare `\n` the end of an unquoted cell is looked for.
const LOOKAHEAD_BYTES: usize = 64 << 10;

/// Spark turns a quote or an escape character off by making it this one.
pub(super) const NO_CHARACTER: char = '\0';

/// The characters that have a meaning in a file. None turns one off.
#[derive(Clone)]
pub struct Dialect {
    /// What comes between cells.
    pub separator: String,
    /// What encloses a cell that has special characters.
    pub quote: Option<char>,
    /// What makes a quote stand for itself.
    pub escape: Option<char>,
    /// What makes the escape character stand for itself.
    pub(super) escape_escape: Option<char>,
    /// What starts a line that is skipped.
    pub comment: Option<char>,
    /// Whether white space before a cell is dropped.
    pub trims_start: bool,
    pub(super) trims_end: bool,
    pub(super) on_stray_quote: OnStrayQuote,
    /// What an empty quoted cell reads as.
    pub(super) empty: String,
    /// None if the separator is too unusual for it, so that every cell is irregular.
    pub(super) splitter: Option<CellSplitter>,
}

/// What ends a record.
#[derive(Clone, Copy)]
pub struct LineEnd<'a> {
    /// Its characters.
    pub text: &'a str,
    /// Whether it becomes `\n` inside quotes.
    pub(super) is_normalised: bool,
    /// Whether a `\n` that is no part of it ends a record too.
    pub(super) includes_line_feed: bool,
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
    pub(super) cells: &'d mut CellBuffer,
    pub(super) flaw: Option<Flaw>,
    needs_more: bool,
}

impl LineEnd<'static> {
    /// A line feed.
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

pub(super) fn first_byte(character: char) -> u8 {
    character.encode_utf8(&mut [0; 4]).as_bytes()[0]
}

impl Dialect {
    /// Splits the record at the start of `text`.
    #[inline]
    pub fn split<'a>(
        &self,
        text: &'a str,
        line_end: LineEnd<'_>,
        buffer: &'a mut CellBuffer,
    ) -> Result<Cells<'a>> {
        buffer.clear();
        let mut tokenizer = Tokenizer {
            dialect: self,
            line_end,
            rest: text,
            cells: buffer,
            flaw: None,
            needs_more: false,
        };
        if !text.is_empty() {
            while !tokenizer.regular_cells(text) && tokenizer.cell()? == Boundary::Separator {}
        }
        let Tokenizer { rest, flaw, needs_more, .. } = tokenizer;
        let length = text.len() - rest.len();
        Ok(Cells { text, buffer, flaw, length, needs_more: needs_more || rest.is_empty() })
    }

    /// The splitter for the cells to which none of Spark's special rules applies.
    pub(super) fn regular_splitter(&self) -> Option<CellSplitter> {
        let &[separator] = self.separator.as_bytes() else { return None };
        let quote = self.quote.unwrap_or(NO_CHARACTER);
        let escapes = [quote, self.escape.unwrap_or(NO_CHARACTER)].map(|it| Some(first_byte(it)));
        if escapes.contains(&Some(separator)) || separator == b'\n' || separator == b'\r' {
            return None;
        }
        let is_quote_regular = self.has_usual_escapes() && quote.is_ascii() && !is_blank(quote);
        Some(CellSplitter {
            separator,
            quote: is_quote_regular.then_some(quote as u8),
            escapes,
            stops_at_padding: self.trims_start || self.trims_end,
        })
    }

    /// With other escapes, what Spark makes of a quoted cell depends on what follows it.
    fn has_usual_escapes(&self) -> bool {
        self.quote.is_some()
            && self.escape.is_some()
            && (self.escape_escape.is_none() || self.escape_escape == self.escape)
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

    /// Reads cells of the record that starts `text` up to an irregular one, and says whether the
    /// record has ended instead.
    #[inline]
    fn regular_cells(&mut self, text: &'a str) -> bool {
        let Self { dialect, cells, .. } = self;
        let Some(splitter) = &dialect.splitter else { return false };
        let line_end = self.line_end.text.as_bytes();
        let start = text.len() - self.rest.len();
        let may_be_blank_line = start == 0 && text.as_bytes()[0] == line_end[0];
        if may_be_blank_line || line_end[0] == splitter.separator {
            return false;
        }
        let stop = splitter.split(text.as_bytes(), start, line_end, |content, is_quoted| {
            match (content.is_empty(), is_quoted) {
                (false, _) => cells.push_in_record(content),
                (true, false) => cells.push_absent(),
                (true, true) => cells.push_copy(&dialect.empty),
            }
        });
        let (SplitStop::RecordEnd(end) | SplitStop::IrregularCell(end)) = stop;
        self.rest = &text[end..];
        matches!(stop, SplitStop::RecordEnd(_))
    }

    /// Reads one cell of any kind, and what follows it.
    fn cell(&mut self) -> Result<Boundary> {
        let dialect = self.dialect;
        let quote = dialect.quote.unwrap_or(NO_CHARACTER);
        // A quote is never white space, even if it is a control character.
        while dialect.trims_start
            && self.rest.starts_with(|first| is_blank(first) && first != quote)
            && self.boundary(self.rest).is_none()
        {
            self.rest = &self.rest[1..];
        }
        if let Some(boundary) = self.take_boundary() {
            let is_blank_line = boundary == Boundary::Line && self.cells.is_empty();
            if !is_blank_line {
                self.cells.push_absent();
            }
            return Ok(boundary);
        }
        if !self.rest.starts_with(quote) {
            return Ok(self.unquoted());
        }
        self.rest = &self.rest[quote.len_utf8()..];
        match self.well_escaped().or_else(|| self.simply_quoted(quote)) {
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
            "" if is_simple && boundary != Boundary::Text => self.cells.push_absent(),
            // It also repeats a quote that such a cell ends with.
            _ if !is_simple && boundary == Boundary::Text => match self.dialect.quote {
                Some(quote) if text.ends_with(quote) => self.push(&format!("{text}{quote}")),
                _ => self.push(text),
            },
            _ => self.push(text),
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
        self.needs_more |= end.is_none() && visible.len() == text.len();
        end.unwrap_or(0)
    }

    /// Takes a quoted cell in which each quote is escaped, and each escape character has a purpose.
    /// The opening quote has been read. A cell with a control character, such as a line end, is left.
    fn well_escaped(&mut self) -> Option<Boundary> {
        let CellSplitter { quote: Some(quote), escapes: [_, Some(escape)], .. } =
            self.dialect.splitter?
        else {
            return None;
        };
        if !escape.is_ascii() || escape <= b' ' {
            return None;
        }
        let text = self.rest;
        let bytes = text.as_bytes();
        let mut value = std::mem::take(&mut self.cells.scratch);
        let mut run_start = 0;
        let mut at = 0;
        let ending = loop {
            match bytes[at..] {
                [byte, ..] if byte != quote && byte != escape && byte >= b' ' => at += 1,
                [first, second, ..] if first == escape && (second == quote || second == escape) => {
                    value += &text[run_start..at];
                    run_start = at + 1;
                    at += 2;
                }
                [byte, ..] if byte == quote => break self.boundary(&text[at + 1..]),
                _ => break None,
            }
        };
        if let Some((_, length)) = ending {
            value += &text[run_start..at];
            self.push(&value);
            self.rest = &text[at + 1 + length..];
        }
        value.clear();
        self.cells.scratch = value;
        ending.map(|(boundary, _)| boundary)
    }

    /// Takes a quoted cell whose content stands for itself. The opening quote has been read.
    fn simply_quoted(&mut self, quote: char) -> Option<Boundary> {
        let dialect = self.dialect;
        let (content, after) = self.rest.split_once(quote)?;
        let (boundary, length) = self.boundary(after)?;
        let escape_escape = dialect.escape_escape.unwrap_or(NO_CHARACTER);
        let mut escaped = content.split(dialect.escape.unwrap_or(NO_CHARACTER)).skip(1);
        let has_escape = escaped.any(|text| text.is_empty() || text.starts_with(escape_escape));
        let is_followed_plainly = dialect.has_simple_separator()
            && (boundary == Boundary::Separator
                || (boundary == Boundary::Line
                    && length == 1
                    && (after.starts_with('\n') || !self.line_end.includes_line_feed)));
        let line_end = self.line_end.text.as_bytes()[0];
        let has_line_end = self.line_end.is_normalised
            && memchr::memchr(line_end, content.as_bytes()).is_some()
            && content.contains(self.line_end.text);
        if has_escape || has_line_end || !(dialect.has_usual_escapes() || is_followed_plainly) {
            return None;
        }
        self.push(content);
        self.rest = &after[length..];
        Some(boundary)
    }

    pub(super) fn push(&mut self, text: &str) {
        self.cells.push_copy(if text.is_empty() { &self.dialect.empty } else { text });
    }
}
