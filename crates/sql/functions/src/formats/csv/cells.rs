//! The cells of one CSV record, which are found without allocating.

use std::borrow::Cow;
use std::ops::Range;

/// A cell by itself. None is an empty cell without quotes.
pub type Cell<'a> = Option<Cow<'a, str>>;

/// A sign that the file's quoting is not what the options say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// The text ended inside quotes.
    OpenQuote,
    /// Two quotes in a row, though the escape character is another.
    DoubledQuote,
    /// A quote that neither is escaped nor ends its cell.
    StrayQuote,
}

/// Holds the cells of one record after another.
#[derive(Default)]
pub struct CellBuffer {
    spans: Vec<Span>,
    /// The text of the irregular cells.
    copies: String,
    /// Where a quoted cell is put together.
    pub(super) scratch: String,
}

/// Where a cell's text is.
enum Span {
    Absent,
    InRecord(Range<usize>),
    Copied(Range<usize>),
}

impl CellBuffer {
    #[inline]
    pub(super) fn clear(&mut self) {
        self.spans.clear();
        self.copies.clear();
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    pub(super) fn push_absent(&mut self) {
        self.spans.push(Span::Absent);
    }

    #[inline]
    pub(super) fn push_in_record(&mut self, content: Range<usize>) {
        self.spans.push(Span::InRecord(content));
    }

    pub(super) fn push_copy(&mut self, text: &str) {
        let start = self.copies.len();
        self.copies += text;
        self.spans.push(Span::Copied(start..self.copies.len()));
    }
}

/// A record that has been split. A blank line has no cells.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub(super) text: &'a str,
    pub(super) buffer: &'a CellBuffer,
    /// The first thing that was wrong with its quoting.
    pub flaw: Option<Flaw>,
    /// The bytes that the record took, with its line end.
    pub length: usize,
    /// Whether more text could have changed the record.
    pub needs_more: bool,
}

impl<'a> Cells<'a> {
    /// How many cells it has.
    #[inline]
    pub fn width(&self) -> usize {
        self.buffer.spans.len()
    }

    /// A cell's text. None if it is empty and has no quotes, or if the record is too short.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<&'a str> {
        match self.buffer.spans.get(position)? {
            Span::Absent => None,
            Span::InRecord(range) => Some(&self.text[range.clone()]),
            Span::Copied(range) => Some(&self.buffer.copies[range.clone()]),
        }
    }

    /// The text of each cell, as [`Self::get`] gives it.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Option<&'a str>> {
        (0..self.width()).map(|position| self.get(position))
    }

    /// The same, as a list.
    pub fn to_vec(self) -> Vec<Cell<'a>> {
        self.iter().map(|cell| cell.map(Cow::Borrowed)).collect()
    }
}
