//! Gathers the cells of a row, and reads the irregular ones that the splitter leaves.

use super::DELIMITERS;
use super::options::Dialect;
use super::splitter::{CellSplitter, SplitStop};
use crate::error::{Problem, excerpt};

const QUOTE_HINT: &str = "close the quote, and double any quote inside a cell; if quotes are \
                          ordinary text in this file, set `quote(None)`";

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub is_quoted: bool,
}

/// The cells of one row. It is reused, so that rows allocate nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    text: String,
    /// Where each cell ends in `text`, and whether it was quoted.
    cells: Vec<(usize, bool)>,
    is_in_quotes: bool,
}

impl Row {
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        self.is_in_quotes = false;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells, not counting empty ones at the end.
    #[inline]
    pub fn width(&self) -> usize {
        let before_last_text = self.cells.iter().rposition(|&(end, _)| end < self.text.len());
        if self.text.is_empty() { 0 } else { before_last_text.map_or(1, |index| index + 2) }
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.cells.len()
    }

    #[inline]
    pub fn has_text(&self) -> bool {
        !self.text.is_empty()
    }

    #[inline]
    pub fn cell(&self, index: usize) -> Cell<'_> {
        let start = index.checked_sub(1).map_or(0, |previous| self.cells[previous].0);
        let (end, is_quoted) = self.cells[index];
        Cell { text: &self.text[start..end], is_quoted }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|index| self.cell(index))
    }

    #[inline]
    pub fn push(&mut self, text: &str, is_quoted: bool) {
        self.text.push_str(text);
        self.cells.push((self.text.len(), is_quoted));
    }

    /// Adds the cells of `line`, which has its end. Gives false if a quoted cell goes on past it.
    pub fn feed(&mut self, line: &str, dialect: Dialect) -> Result<bool, Problem> {
        // Files that were joined end to end have byte-order marks in the middle.
        let mut rest = if self.is_in_quotes { line } else { line.trim_start_matches('\u{feff}') };
        loop {
            if !self.is_in_quotes {
                let Some(irregular) = self.push_regular_cells(rest, dialect) else {
                    return Ok(true);
                };
                rest = irregular;
                let unpadded = skip_padding(rest, dialect);
                if dialect.quote.is_some() && unpadded.bytes().next() == dialect.quote {
                    self.is_in_quotes = true;
                    rest = &unpadded[1..];
                } else {
                    let end = rest.bytes().position(|byte| byte == dialect.delimiter);
                    let text = end.map_or_else(|| without_line_end(rest), |end| &rest[..end]);
                    self.push(if dialect.trim { text.trim_ascii() } else { text }, false);
                    let Some(end) = end else { return Ok(true) };
                    rest = &rest[end + 1..];
                    continue;
                }
            }
            let Some(after) = self.read_quoted(rest, dialect) else { return Ok(false) };
            rest = skip_padding(after, dialect);
            match rest.bytes().next() {
                None | Some(b'\n' | b'\r') => return Ok(true),
                Some(byte) if byte == dialect.delimiter => rest = &rest[1..],
                Some(_) => return Err(self.text_after_quote(rest)),
            }
        }
    }

    /// Gives the rest of the line from its first irregular cell, if it has one.
    #[inline]
    fn push_regular_cells<'a>(&mut self, line: &'a str, dialect: Dialect) -> Option<&'a str> {
        let splitter = CellSplitter {
            separator: dialect.delimiter,
            quote: dialect.quote,
            escapes: [None; 2],
            stops_at_padding: dialect.trim,
        };
        let text = without_line_end(line).as_bytes();
        match splitter.split(text, 0, &[], |cell, is_quoted| self.push(&line[cell], is_quoted)) {
            SplitStop::RecordEnd(_) => None,
            SplitStop::IrregularCell(start) => Some(&line[start..]),
        }
    }

    /// Reads to the closing quote, and gives what follows it.
    fn read_quoted<'a>(&mut self, mut rest: &'a str, dialect: Dialect) -> Option<&'a str> {
        while let Some(end) = dialect.quote.and_then(|quote| memchr::memchr(quote, rest.as_bytes()))
        {
            if rest.as_bytes().get(end + 1).copied() != dialect.quote {
                self.push(&rest[..end], true);
                self.is_in_quotes = false;
                return Some(&rest[end + 1..]);
            }
            self.text.push_str(&rest[..=end]);
            rest = &rest[end + 2..];
        }
        self.text.push_str(rest);
        None
    }

    #[cold]
    fn text_after_quote(&self, rest: &str) -> Problem {
        let (cell, rest) =
            (excerpt(self.cell(self.len() - 1).text), excerpt(without_line_end(rest)));
        let cause = format!("the quoted cell {cell:?} is followed by {rest:?}, not by a separator");
        Problem::new(cause, QUOTE_HINT).within(format_args!("column {}", self.len()))
    }

    #[cold]
    pub fn unclosed_quote(&self) -> Problem {
        let start = self.cells.last().map_or(0, |&(end, _)| end);
        let cell = excerpt(self.text[start..].lines().next().unwrap_or_default());
        Problem::new(format!("the quote before {cell:?} is never closed"), QUOTE_HINT)
            .within(format_args!("column {}", self.len() + 1))
    }
}

#[inline]
fn skip_padding(text: &str, dialect: Dialect) -> &str {
    let is_padding = |byte: &u8| matches!(byte, b' ' | b'\t') && *byte != dialect.delimiter;
    &text[text.bytes().take_while(is_padding).count()..]
}

pub(super) fn without_line_end(line: &str) -> &str {
    line.trim_end_matches(['\n', '\r'])
}

/// Whether the reader might tidy `text`, or take part of it for a separator, whatever the dialect.
pub(super) fn needs_quotes(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'\n' | b'\r') || DELIMITERS.contains(&byte))
        || text.len() != text.trim_ascii().len()
        || text.starts_with('\u{feff}')
        || text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("sep="))
}
