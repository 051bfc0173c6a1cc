//! CSV records, with the quoting rules of Spark's reader, which are not RFC 4180's.

use std::borrow::Cow;

use firesteel_syntax::ast::{self, Options};
use firesteel_syntax::{Field, Result, Type, Value, analysis};

use super::{Chosen, Conventions, Parsed};
use crate::Env;

/// None is an empty cell without quotes.
pub type Cell<'a> = Option<Cow<'a, str>>;

#[derive(Clone)]
pub struct Csv {
    pub conventions: Conventions,
    pub separator: String,
    quote: Option<char>,
    escape: Option<char>,
    comment: Option<char>,
    pub has_header: bool,
    null: String,
    empty: Option<String>,
    /// How NaN and the two infinities are written.
    non_numbers: [String; 3],
    /// At the start and at the end. The defaults for reading and writing differ.
    trims: [Option<bool>; 2],
    prefers_dates: bool,
    quotes_all: bool,
    escapes_quotes: bool,
}

impl Csv {
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        let options = Chosen(options);
        options.refuse(
            "charToEscapeQuoteEscaping unescapedQuoteHandling=STOP_AT_DELIMITER enforceSchema=true",
        )?;
        let text = |name, default: &str| options.text(name).unwrap_or(default).to_owned();
        let separator = match text("sep delimiter", ",") {
            backslash if backslash == "\\" || backslash == "\\\\" => "\\".to_owned(),
            other => {
                other.replace("\\t", "\t").replace("\\u0001", "\u{1}").replace("\\u0000", "\0")
            }
        };
        if separator.is_empty() {
            return Err(analysis!(
                "INVALID_DELIMITER_VALUE.EMPTY_STRING",
                "The option sep must not be empty."
            ));
        }
        let trim = |name| options.parsed(name, "true or false");
        Ok(Self {
            conventions: Conventions::new(options, env)?,
            separator,
            quote: options.character("quote", Some('"'))?,
            escape: options.character("escape", Some('\\'))?,
            comment: options.character("comment", None)?,
            has_header: options.flag("header", false)?,
            null: text("nullValue", ""),
            empty: options.text("emptyValue").map(str::to_owned),
            non_numbers: [
                text("nanValue", "NaN"),
                text("positiveInf", "Inf"),
                text("negativeInf", "-Inf"),
            ],
            trims: [trim("ignoreLeadingWhiteSpace")?, trim("ignoreTrailingWhiteSpace")?],
            prefers_dates: options.flag("preferDate", true)?,
            quotes_all: options.flag("quoteAll", false)?,
            escapes_quotes: options.flag("escapeQuotes", true)?,
        })
    }

    /// Whether a line is blank or a comment.
    pub fn skips(&self, line: &str) -> bool {
        line.bytes().all(|it| it <= b' ') || self.comment.is_some_and(|mark| line.starts_with(mark))
    }

    pub fn has_quote(&self, line: &str) -> bool {
        self.quote.is_some_and(|quote| line.contains(quote))
    }

    fn trimmed<'a>(&self, mut text: &'a str, by_default: bool) -> &'a str {
        if self.trims[0].unwrap_or(by_default) {
            text = text.trim_start_matches(|it| it <= ' ');
        }
        if self.trims[1].unwrap_or(by_default) {
            text.trim_end_matches(|it| it <= ' ')
        } else {
            text
        }
    }

    /// How far it is to the next separator or line end.
    fn cell_length(&self, text: &str) -> usize {
        let first = self.separator.as_bytes()[0];
        let mut marks = memchr::memchr2_iter(first, b'\n', text.as_bytes());
        marks
            .find(|at| text.as_bytes()[*at] == b'\n' || text[*at..].starts_with(&self.separator))
            .unwrap_or(text.len())
    }

    /// Splits the record at the start of `text`. Also says whether a quotation was left open.
    pub fn split<'a>(&self, mut text: &'a str) -> (Vec<Cell<'a>>, bool) {
        let (mut cells, mut is_open) = (Vec::new(), false);
        loop {
            let padding = if self.trims[0] == Some(true) {
                text.bytes().take_while(|it| *it == b' ' && self.separator != " ").count()
            } else {
                0
            };
            text = &text[padding..];
            if let Some(quote) = self.quote.filter(|quote| text.starts_with(*quote)) {
                let (content, rest) = self.quoted(&text[quote.len_utf8()..], quote);
                cells.push(Some(
                    if content.is_empty() {
                        self.empty.clone().unwrap_or_default()
                    } else {
                        content
                    }
                    .into(),
                ));
                (is_open, text) = (rest.is_none(), rest.unwrap_or(""));
            } else {
                let (cell, rest) = text.split_at(self.cell_length(text));
                cells.push(
                    Some(self.trimmed(cell, false)).filter(|it| !it.is_empty()).map(Cow::Borrowed),
                );
                text = rest;
            }
            match text.strip_prefix(&self.separator) {
                Some(rest) => text = rest,
                None => return (cells, is_open),
            }
        }
    }

    /// A quote that neither ends the cell nor is escaped makes it an unquoted cell after all.
    fn quoted<'a>(&self, text: &'a str, quote: char) -> (String, Option<&'a str>) {
        let (mut content, mut rest) = (String::new(), text.chars());
        while let Some(character) = rest.next() {
            let after = rest.as_str();
            if Some(character) == self.escape && after.starts_with([quote, character]) {
                content.extend(rest.next());
            } else if character == quote {
                let (tail, after) = after.split_at(self.cell_length(after));
                let is_closed = tail.bytes().all(|it| it <= b' ');
                return (
                    if is_closed { content } else { format!("{quote}{content}{quote}{tail}") },
                    Some(after),
                );
            } else {
                content.push(character);
            }
        }
        (content, None)
    }

    fn present<'a>(&self, cell: &'a Cell<'_>) -> Option<&'a str> {
        cell.as_deref().filter(|text| *text != self.null)
    }

    /// The columns' names, given the first record.
    pub fn names(&self, cells: &[Cell<'_>]) -> Vec<String> {
        let fold = |name: &str| self.conventions.env.settings.folded(name);
        let mut counts = foldhash::HashMap::<String, usize>::default();
        cells.iter().flatten().for_each(|name| *counts.entry(fold(name)).or_default() += 1);
        let name = |(at, cell)| match self
            .present(cell)
            .filter(|name| self.has_header && !name.is_empty())
        {
            Some(name) if counts[&fold(name)] > 1 => format!("{name}{at}"),
            Some(name) => name.to_owned(),
            None => format!("_c{at}"),
        };
        cells.iter().enumerate().map(name).collect()
    }

    /// Widens `known` until it holds the cell too.
    pub fn widen(&self, known: &Type, cell: &Cell<'_>) -> Type {
        let Some(text) =
            self.present(cell).filter(|text| !text.is_empty() && *known != Type::String)
        else {
            return known.clone();
        };
        let is_date = self.prefers_dates
            && (self.conventions.patterns[0].1
                || (text.len() == 10 && text.split('-').count() == 3));
        let whole = match ast::Expr::decimal(text) {
            Some(ast::Expr::Literal(_, ty @ Type::Decimal(_, 0))) if !text.contains(['e', 'E']) => {
                Some(ty)
            }
            _ => None,
        };
        let candidates = [
            Some(Type::Int),
            Some(Type::Long),
            whole,
            Some(Type::Double),
            is_date.then_some(Type::Date),
            Some(Type::Timestamp),
            Some(Type::Boolean),
        ];
        let found = candidates.into_iter().flatten().find(|ty| self.convert(text, ty).is_some());
        self.merge(known, &found.unwrap_or(Type::String))
    }

    pub fn merge(&self, a: &Type, b: &Type) -> Type {
        let has_own_patterns = self.conventions.patterns.iter().any(|(_, is_chosen)| *is_chosen);
        if a != b && a.is_datetime() && b.is_datetime() && has_own_patterns {
            Type::String
        } else {
            super::merge_types(a, b, &Type::String)
        }
    }

    fn convert(&self, text: &str, ty: &Type) -> Option<Value> {
        match self.non_numbers.iter().position(|it| ty.is_floating() && it == text) {
            Some(at) => Some([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][at].into()),
            None if *ty == Type::String => Some(text.into()),
            None => self.conventions.read(text, ty),
        }
    }

    /// Which cell each of `wanted` is, and how many a record of `schema` has.
    pub fn positions(&self, schema: &[Field], wanted: &[Field]) -> (Vec<Option<usize>>, usize) {
        let stored: Vec<_> =
            schema.iter().filter(|it| it.name != self.conventions.corrupt_column).collect();
        (
            wanted.iter().map(|field| stored.iter().position(|it| it.name == field.name)).collect(),
            stored.len(),
        )
    }

    /// As in Spark, a missing or spare cell matters only if every column is wanted.
    pub fn read(
        &self,
        cells: &[Cell<'_>],
        wanted: &[Field],
        (positions, width): &(Vec<Option<usize>>, usize),
    ) -> Parsed {
        let mut is_malformed =
            cells.len() != *width && positions.iter().flatten().count() == *width;
        let value = |(field, at): (&Field, &Option<usize>)| {
            let value = self.convert(self.present(cells.get((*at)?)?)?, &field.ty);
            is_malformed |= value.is_none();
            value
        };
        Parsed {
            rows: vec![wanted.iter().zip(positions).map(value).map(Value::from).collect()],
            is_malformed,
        }
    }

    pub fn write(&self, values: &[Value], fields: &[Field]) -> String {
        let cell = |(at, (value, field)): (usize, (&Value, &Field))| {
            let whole = self.conventions.write(value, &field.ty);
            let text = if value.is_null() { &self.null } else { self.trimmed(&whole, true) };
            // A line break that is trimmed from the end still makes Spark quote the cell.
            let with_end = match value.is_null() || text.len() == whole.len() {
                true => text,
                false => &whole[whole.find(text).unwrap_or(0)..],
            };
            let Some(quote) = self.quote else { return text.to_owned() };
            if text.is_empty() && !value.is_null() {
                return self.empty.clone().unwrap_or_else(|| format!("{quote}{quote}"));
            }
            let has_quotes =
                if self.escapes_quotes { text.contains(quote) } else { text.starts_with(quote) };
            let is_a_comment = at == 0 && text.starts_with(self.comment.unwrap_or('#'));
            if !(self.quotes_all
                || has_quotes
                || is_a_comment
                || with_end.contains(&self.separator)
                || with_end.contains(['\n', '\r']))
            {
                return text.to_owned();
            }
            let escaped = text
                .chars()
                .flat_map(|it| {
                    [self.escape.filter(|escape| it == quote || it == *escape), Some(it)]
                })
                .flatten();
            format!("{quote}{}{quote}", String::from_iter(escaped))
        };
        Vec::from_iter(values.iter().zip(fields).enumerate().map(cell)).join(&self.separator)
    }
}
