//! Reads a quoted CSV cell that has escapes, line ends or misplaced quotes.
//!
//! What Spark makes of a badly quoted cell follows no specification, but programs depend on it. So
//! each rule here is one that was observed in Spark, and generated files check them.

use firesteel_types::{Error, Result, analysis, runtime, unsupported};

use super::cells::Flaw;
use super::tokenizer::{Boundary, NO_CHARACTER, Tokenizer, first_byte, is_blank};

/// The option `unescapedQuoteHandling`: what a quote does that neither is escaped nor ends its cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnStrayQuote {
    /// The cell is unquoted after all, so it keeps its quotes and ends at the next separator.
    StopAtDelimiter,
    /// The quote is part of the cell, which goes on.
    StopAtClosingQuote,
    /// Separators that the cell has had so far split it.
    BackToDelimiter,
    SkipValue,
    RaiseError,
}

impl OnStrayQuote {
    pub(super) fn named(name: &str) -> Result<Self> {
        Ok(match &*name.to_uppercase() {
            "STOP_AT_DELIMITER" => Self::StopAtDelimiter,
            "STOP_AT_CLOSING_QUOTE" => Self::StopAtClosingQuote,
            "BACK_TO_DELIMITER" => Self::BackToDelimiter,
            "SKIP_VALUE" => Self::SkipValue,
            "RAISE_ERROR" => Self::RaiseError,
            _ => {
                return Err(analysis!(
                    "INVALID_OPTIONS",
                    "The option unescapedQuoteHandling must be STOP_AT_DELIMITER, STOP_AT_CLOSING_QUOTE, BACK_TO_DELIMITER, SKIP_VALUE or RAISE_ERROR, not '{name}'."
                ));
            }
        })
    }
}

pub(super) struct QuotedCell<'t, 'a, 'd> {
    input: &'t mut Tokenizer<'a, 'd>,
    quote: char,
    escape: char,
    escape_escape: char,
    value: String,
    /// The last character, whose meaning may depend on the next. There is none after a finished escape.
    previous: char,
    has_stray_quote: bool,
    is_skipped: bool,
}

impl<'t, 'a, 'd> QuotedCell<'t, 'a, 'd> {
    /// Adds the cell to the record. Its opening quote has been read.
    pub(super) fn read(input: &'t mut Tokenizer<'a, 'd>, quote: char) -> Result<Boundary> {
        let mut cell = Self {
            escape: input.dialect.escape.unwrap_or(NO_CHARACTER),
            escape_escape: input.dialect.escape_escape.unwrap_or(NO_CHARACTER),
            value: std::mem::take(&mut input.cells.scratch),
            input,
            quote,
            previous: NO_CHARACTER,
            has_stray_quote: false,
            is_skipped: false,
        };
        if cell.input.rest.is_empty() && !cell.follows_quote() {
            cell.value.push(quote);
        }
        let boundary = cell.content()?;
        if cell.is_skipped {
            cell.input.cells.push_absent();
        } else {
            cell.input.push(&cell.value);
        }
        cell.value.clear();
        cell.input.cells.scratch = cell.value;
        Ok(boundary)
    }

    fn next_character(&mut self) -> Option<char> {
        let line_end = self.input.line_end;
        if line_end.is_normalised
            && self.input.rest.as_bytes().first() == line_end.text.as_bytes().first()
            && let Some(rest) = self.input.rest.strip_prefix(line_end.text)
        {
            self.input.rest = rest;
            return Some('\n');
        }
        let mut characters = self.input.rest.chars();
        let next = characters.next();
        self.input.rest = characters.as_str();
        next
    }

    fn is_special(&self, character: char) -> bool {
        character == self.quote || character == self.escape
    }

    fn follows_quote(&self) -> bool {
        self.previous == self.quote
    }

    fn report(&mut self, flaw: Flaw) {
        self.input.flaw.get_or_insert(flaw);
    }

    fn content(&mut self) -> Result<Boundary> {
        let mut follows_special = false;
        loop {
            let may_end = self.follows_quote() || (self.has_stray_quote && follows_special);
            if may_end && let Some(boundary) = self.input.take_boundary() {
                return Ok(boundary);
            }
            let Some(character) = self.next_character() else {
                self.report(Flaw::OpenQuote);
                return Ok(Boundary::Text);
            };
            follows_special = self.is_special(character);
            let end = if self.follows_quote() && is_blank(character) {
                self.padding_after_quote(character)?
            } else if follows_special {
                self.special(character)?;
                None
            } else if self.follows_quote() {
                self.stray_quote(character)?
            } else {
                self.ordinary_run(character);
                None
            };
            if let Some(boundary) = end {
                return Ok(boundary);
            }
        }
    }

    /// Copies characters up to one that may have a meaning, which is left pending.
    fn ordinary_run(&mut self, first: char) {
        if self.previous == self.escape && self.escape != NO_CHARACTER {
            // It escaped nothing, so it stands for itself.
            self.value.push(self.escape);
        }
        let mut next = Some(first);
        while let Some(character) =
            next.filter(|it| !self.is_special(*it) && *it != self.escape_escape)
        {
            self.value.push(character);
            self.copy_plain_text();
            next = self.next_character();
        }
        self.previous = next.unwrap_or(first);
    }

    /// Copies as much as surely has no meaning, in one go.
    fn copy_plain_text(&mut self) {
        let rest = self.input.rest.as_bytes();
        let line_end = self.input.line_end.text.as_bytes()[0];
        let found =
            memchr::memchr3(first_byte(self.quote), first_byte(self.escape), line_end, rest);
        let mut length = found.unwrap_or(rest.len());
        if self.escape_escape != self.escape {
            let found = memchr::memchr(first_byte(self.escape_escape), &rest[..length]);
            length = found.unwrap_or(length);
        }
        let (plain, rest) = self.input.rest.split_at(length);
        self.value += plain;
        self.input.rest = rest;
    }

    /// Reads a quote or an escape character in the light of the one before. False if it is an
    /// escape character straight after a quote, which means nothing.
    fn pair(&mut self, character: char) -> bool {
        let is_quote = character == self.quote;
        let is_escaped_escape = character == self.escape
            && self.previous == self.escape_escape
            && self.escape_escape != NO_CHARACTER;
        // With no escape character, a quote at the very start counts as escaped.
        let follows_escape = self.previous == self.escape;
        if is_escaped_escape || (follows_escape && is_quote) {
            self.value.push(character);
            self.previous = NO_CHARACTER;
            return true;
        }
        if self.follows_quote() && !is_quote && !follows_escape {
            return false;
        }
        if self.follows_quote() {
            self.report(Flaw::DoubledQuote);
        }
        if follows_escape || self.follows_quote() {
            self.value.push(character);
        }
        self.previous = character;
        true
    }

    /// After a quote and then an escape character, Spark reads on to a separator as if there were no
    /// quotes. It drops that separator and returns to the quoted cell.
    fn special(&mut self, character: char) -> Result<()> {
        let mut dropped_separators = 0_usize;
        let mut character = character;
        loop {
            if !self.is_special(character) {
                if self.follows_quote() {
                    self.value.push(self.quote);
                }
                self.value.push(character);
                self.previous = character;
            } else if !self.pair(character) {
                self.report(Flaw::StrayQuote);
                match self.input.dialect.on_stray_quote {
                    OnStrayQuote::RaiseError => return Err(self.stray_quote_error()),
                    OnStrayQuote::SkipValue => {
                        self.skip();
                        self.previous = '\n';
                        return Ok(());
                    }
                    _ => {}
                }
                self.value.push(self.quote);
                self.previous = character;
                dropped_separators += 1;
                continue;
            }
            while dropped_separators > 0 && self.input.take_boundary().is_some() {
                dropped_separators -= 1;
                self.previous = '\n';
            }
            match (dropped_separators > 0).then(|| self.next_character()).flatten() {
                Some(next) => character = next,
                None => return Ok(()),
            }
        }
    }

    /// `character` follows a quote that has turned out not to close the cell.
    fn stray_quote(&mut self, character: char) -> Result<Option<Boundary>> {
        self.has_stray_quote = true;
        self.report(Flaw::StrayQuote);
        match self.input.dialect.on_stray_quote {
            OnStrayQuote::RaiseError => return Err(self.stray_quote_error()),
            OnStrayQuote::SkipValue => return Ok(Some(self.skip())),
            OnStrayQuote::StopAtDelimiter => {
                self.value.extend([self.quote, character]);
                return Ok(Some(self.finish_unquoted()));
            }
            OnStrayQuote::StopAtClosingQuote => {
                self.value.extend([self.quote, character]);
                self.previous = character;
            }
            OnStrayQuote::BackToDelimiter => {
                self.split_value()?;
                self.value.push(character);
                self.previous = NO_CHARACTER;
            }
        }
        Ok(None)
    }

    fn split_value(&mut self) -> Result<()> {
        if self.value.contains('\n') {
            return Err(unsupported!(
                "unescapedQuoteHandling=BACK_TO_DELIMITER for a stray quote after a line break"
            ));
        }
        let separator = &self.input.dialect.separator;
        if let Some((finished, last)) = self.value.rsplit_once(separator) {
            finished.split(separator).for_each(|cell| self.input.cells.push_copy(cell));
            self.value = last.to_owned();
        }
        Ok(())
    }

    /// White space after a closing quote is dropped, unless something other than the end follows it.
    fn padding_after_quote(&mut self, first: char) -> Result<Option<Boundary>> {
        let mut padding = String::from(first);
        let character = loop {
            if let Some(boundary) = self.input.take_boundary() {
                return Ok(Some(boundary));
            }
            match self.next_character() {
                Some(blank) if is_blank(blank) => padding.push(blank),
                Some(other) => break other,
                None => return Ok(Some(Boundary::Text)),
            }
        };
        self.report(Flaw::StrayQuote);
        self.value.push(self.quote);
        self.value += &padding;
        self.previous = character;
        match self.input.dialect.on_stray_quote {
            OnStrayQuote::RaiseError => Err(self.stray_quote_error()),
            OnStrayQuote::SkipValue => Ok(Some(self.skip())),
            OnStrayQuote::StopAtClosingQuote => {
                if !self.is_special(character) {
                    self.value.push(character);
                }
                Ok(None)
            }
            OnStrayQuote::StopAtDelimiter | OnStrayQuote::BackToDelimiter => {
                self.value.push(character);
                let goes_on_with_quote = self.input.rest.starts_with(self.quote);
                let repeats_quote =
                    goes_on_with_quote && !self.follows_quote() && !self.has_stray_quote;
                let boundary = self.copy_to_boundary();
                if repeats_quote && boundary == Boundary::Text {
                    self.value.push(self.quote);
                }
                self.restore_opening_quote();
                Ok(Some(boundary))
            }
        }
    }

    fn finish_unquoted(&mut self) -> Boundary {
        let boundary = self.copy_to_boundary();
        self.restore_opening_quote();
        boundary
    }

    /// The cell is now an unquoted one, and is trimmed like one.
    fn restore_opening_quote(&mut self) {
        self.value.insert(0, self.quote);
        if self.input.dialect.trims_end {
            self.value.truncate(self.value.trim_end_matches(is_blank).len());
        }
    }

    fn copy_to_boundary(&mut self) -> Boundary {
        loop {
            if let Some(boundary) = self.input.take_boundary() {
                return boundary;
            }
            let next = self.next_character();
            self.value.extend(next);
        }
    }

    fn skip(&mut self) -> Boundary {
        self.is_skipped = true;
        self.copy_to_boundary()
    }

    fn stray_quote_error(&self) -> Error {
        runtime!(
            "MALFORMED_CSV_RECORD",
            "A quote after '{:.100}' neither is escaped nor ends its cell. Check the options quote and escape, or change unescapedQuoteHandling.",
            self.value
        )
    }
}
