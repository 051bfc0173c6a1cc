//! Writes CSV records, with the quoting rules of Spark's writer.

use firesteel_types::{Field, Result, Value};

use super::Csv;
use super::tokenizer::{NO_CHARACTER, is_blank};
use crate::formats::Chosen;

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

impl Csv {
    /// None for a record that would be an empty line, which Spark leaves out.
    pub fn write(&self, values: &[Value], fields: &[Field]) -> Option<String> {
        let mut line = String::new();
        for (at, (value, field)) in values.iter().zip(fields).enumerate() {
            if at > 0 {
                line += &self.dialect.separator;
            }
            let text = (!value.is_null()).then(|| self.conventions.write(value, &field.ty));
            self.write_cell(&mut line, text.as_deref(), at == 0);
        }
        Some(line).filter(|line| !line.is_empty())
    }

    fn write_cell(&self, line: &mut String, value: Option<&str>, is_first: bool) {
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
            *line += whole;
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
            *line += text;
        }
    }

    fn write_quoted(&self, line: &mut String, text: &str, quote: char) {
        line.push(quote);
        for character in text.chars() {
            if character == '\n' && self.style.line_end.chars().count() > 1 {
                *line += &self.style.line_end;
                continue;
            }
            if character == quote {
                line.push(self.dialect.escape.unwrap_or(NO_CHARACTER));
            } else if Some(character) == self.dialect.escape {
                line.extend(self.dialect.escape_escape);
            }
            line.push(character);
        }
        line.push(quote);
    }
}
