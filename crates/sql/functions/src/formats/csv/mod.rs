//! CSV records: their options, their columns' names, and the values of their cells.

mod cells;
mod inference;
mod quoted;
mod tokenizer;
mod writer;

use firesteel_parser::ast::Options;
use firesteel_types::{Field, Result, Type, Value, analysis, runtime};

pub use self::cells::{Cell, CellBuffer, Cells, Flaw};
use self::quoted::OnStrayQuote;
pub use self::tokenizer::{Dialect, LineEnd};
pub use self::writer::CsvWriter;
use super::{Chosen, ColumnBuilder, Conventions, Fit, Sink, check_options};
use crate::Env;

/// The options for reading and writing CSV.
#[derive(Clone)]
pub struct Csv {
    /// The options that all text formats have.
    pub conventions: Conventions,
    /// How a record is split into cells.
    pub dialect: Dialect,
    /// Whether a file's first record has the columns' names.
    pub has_header: bool,
    /// The option `lineSep`.
    pub line_end: Option<String>,
    null: String,
    /// How NaN and the two infinities are written.
    non_numbers: [String; 3],
    prefers_dates: bool,
    dates_are_timestamps: bool,
    /// Whether a record's width is of no account unless every column is wanted.
    pub prunes_columns: bool,
    most_columns: Option<usize>,
    most_characters: Option<usize>,
    style: writer::Style,
}

/// Where the wanted columns are in a record.
#[derive(Default)]
pub struct Positions {
    /// For each wanted column, its cell. The column for corrupt records has none.
    pub cells: Vec<Option<usize>>,
    /// How many cells a record should have.
    pub width: usize,
    /// Whether a record with another number is malformed.
    pub checks_width: bool,
}

/// The option `sep`, in which a backslash starts an escape.
fn separator(spelled: &str) -> Result<String> {
    let invalid = |kind: &str, why: &str| {
        let class = format!("INVALID_DELIMITER_VALUE.{kind}");
        analysis!(&class, "The option sep {why}.")
    };
    if spelled.is_empty() {
        return Err(invalid("EMPTY_STRING", "must not be empty"));
    }
    let spelled = spelled.replace("\\u0001", "\u{1}").replace("\\u0000", "\0");
    let mut characters = spelled.chars();
    let mut separator = String::new();
    while let Some(character) = characters.next() {
        separator.push(match (character == '\\').then(|| characters.next()) {
            None | Some(None) => character,
            Some(Some('t')) => '\t',
            Some(Some('r')) => '\r',
            Some(Some('b')) => '\x08',
            Some(Some('f')) => '\x0c',
            Some(Some(literal @ ('"' | '\'' | '\\'))) => literal,
            Some(Some(other)) => {
                let why = format!("has the unknown escape \\{other}");
                return Err(invalid("UNSUPPORTED_SPECIAL_CHARACTER", &why));
            }
        });
    }
    Ok(separator)
}

fn dialect(options: Chosen<'_>) -> Result<Dialect> {
    let quote = options.character("quote", Some('"'))?;
    let escape = options.character("escape", Some('\\'))?;
    let escape_escape = options.character("charToEscapeQuoteEscaping", None)?;
    let on_stray_quote = options.text("unescapedQuoteHandling").map(OnStrayQuote::named);
    let dialect = Dialect {
        separator: separator(options.text("sep delimiter").unwrap_or(","))?,
        quote,
        escape,
        escape_escape: escape_escape.or(escape.filter(|_| escape != quote)),
        comment: options.character("comment", None)?,
        trims_start: options.flag("ignoreLeadingWhiteSpace", false)?,
        trims_end: options.flag("ignoreTrailingWhiteSpace", false)?,
        on_stray_quote: on_stray_quote.transpose()?.unwrap_or(OnStrayQuote::StopAtDelimiter),
        empty: options.text("emptyValue").unwrap_or("").to_owned(),
        splitter: None,
    };
    Ok(Dialect { splitter: dialect.regular_splitter(), ..dialect })
}

impl Csv {
    /// Fails for an option that is invalid or not implemented.
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        check_options("csv", options)?;
        let options = Chosen(options);
        let text = |name, default: &str| options.text(name).unwrap_or(default).to_owned();
        // A negative limit is none.
        let limit = |name| -> Result<_> {
            Ok(options.parsed::<i32>(name, "an integer")?.and_then(|it| it.try_into().ok()))
        };
        let prefers_dates = options.flag("preferDate", true)?;
        let mut conventions = Conventions::new(options, env)?;
        if prefers_dates {
            conventions.insist_on_date_pattern();
        }
        Ok(Self {
            conventions,
            dialect: dialect(options)?,
            has_header: options.flag("header", false)?,
            line_end: options.text("lineSep").filter(|it| !it.is_empty()).map(str::to_owned),
            null: text("nullValue", ""),
            non_numbers: [
                text("nanValue", "NaN"),
                text("positiveInf", "Inf"),
                text("negativeInf", "-Inf"),
            ],
            prefers_dates,
            dates_are_timestamps: inference::dates_are_timestamps(
                options.text("dateFormat"),
                options.text("timestampFormat"),
            ),
            prunes_columns: options.flag("columnPruning", !options.flag("multiLine", false)?)?,
            most_columns: limit("maxColumns")?,
            most_characters: limit("maxCharsPerColumn")?,
            style: writer::Style::new(options)?,
        })
    }

    /// Whether a line starts with the option `comment`.
    #[inline]
    pub fn is_comment(&self, line: &str) -> bool {
        self.dialect.comment.is_some_and(|mark| line.starts_with(mark))
    }

    /// Whether a line is blank or a comment.
    #[inline]
    pub fn skips(&self, line: &str) -> bool {
        line.bytes().all(|it| it <= b' ') || self.is_comment(line)
    }

    /// Splits a record that is one line.
    pub fn split<'a>(&self, line: &'a str, buffer: &'a mut CellBuffer) -> Result<Cells<'a>> {
        let line = if self.is_comment(line) { "" } else { line };
        let line_end = self.line_end.as_deref().map_or(LineEnd::PLAIN, LineEnd::only);
        let cells = self.dialect.split(line, line_end, buffer)?;
        self.check_limits(&cells)?;
        Ok(cells)
    }

    /// Fails if a record passes the option `maxColumns` or `maxCharsPerColumn`.
    #[inline]
    pub fn check_limits(&self, cells: &Cells<'_>) -> Result<()> {
        if let Some(most) = self.most_columns.filter(|most| cells.width() > *most) {
            return Err(runtime!(
                "MALFORMED_CSV_RECORD",
                "A record has {} cells, and the option maxColumns is {most}.",
                cells.width()
            ));
        }
        let Some(most) = self.most_characters else { return Ok(()) };
        match cells.iter().flatten().find(|it| it.len() > most && it.encode_utf16().count() > most)
        {
            Some(long) => Err(runtime!(
                "MALFORMED_CSV_RECORD",
                "The cell '{long:.100}' is longer than the option maxCharsPerColumn, which is {most}."
            )),
            None => Ok(()),
        }
    }

    /// The cell's text, unless it stands for null.
    #[inline]
    pub fn present<'a>(&self, cell: Option<&'a str>) -> Option<&'a str> {
        cell.filter(|text| !is_same_text(text, &self.null))
    }

    /// The columns' names, given the first record.
    pub fn names(&self, cells: &[Cell<'_>]) -> Vec<String> {
        let fold = |name: &str| self.conventions.env.settings.folded(name);
        let mut counts = foldhash::HashMap::<String, usize>::default();
        for cell in cells {
            *counts.entry(fold(cell.as_deref().unwrap_or(&self.null))).or_default() += 1;
        }
        let name = |(at, cell): (usize, &Cell<'_>)| match self.present(cell.as_deref()) {
            Some(name) if self.has_header && !name.is_empty() => {
                let is_repeated = counts[&fold(name)] > 1;
                if is_repeated { format!("{name}{at}") } else { name.to_owned() }
            }
            _ => format!("_c{at}"),
        };
        cells.iter().enumerate().map(name).collect()
    }

    /// Gives the sink the value that `text` spells. None if that is not of the type `ty`.
    #[inline(always)]
    fn convert(&self, text: &str, ty: &Type, sink: &mut impl Sink) -> Option<()> {
        if ty.is_floating()
            && let Some(at) = self.non_numbers.iter().position(|word| is_same_text(word, text))
        {
            sink.push_float([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][at]);
            return Some(());
        }
        self.conventions.convert(text, ty, sink)
    }

    /// Whether `text` can be read as that type.
    pub fn fits(&self, text: &str, ty: &Type) -> bool {
        self.convert(text, ty, &mut Value::Null).is_some()
    }

    /// Where the `wanted` columns are in the records of a file that has `schema`.
    pub fn positions(&self, schema: &[Field], wanted: &[Field]) -> Positions {
        let stored = schema.iter().filter(|it| it.name != self.conventions.corrupt_column);
        let mut by_name = foldhash::HashMap::default();
        let mut width = 0;
        for field in stored {
            by_name.entry(&field.name).or_insert(width);
            width += 1;
        }
        let cells = Vec::from_iter(wanted.iter().map(|it| by_name.get(&it.name).copied()));
        let wants_all = cells.iter().flatten().count() == width;
        Positions { cells, width, checks_width: wants_all || !self.prunes_columns }
    }

    /// Adds a record's row, which is a struct of the `wanted` fields. No other cell is converted.
    pub fn read(
        &self,
        cells: &Cells<'_>,
        wanted: &[Field],
        positions: &Positions,
        rows: &mut ColumnBuilder,
    ) -> Fit {
        let mut is_malformed = positions.checks_width && cells.width() != positions.width;
        let row = rows.rows();
        for ((column, field), position) in
            rows.fields().iter_mut().zip(wanted).zip(&positions.cells)
        {
            let Some(text) = self.present(position.and_then(|position| cells.get(position))) else {
                continue;
            };
            if column.rows() < row {
                column.pad(row);
            }
            is_malformed |= self.convert(text, &field.ty, column).is_none();
        }
        rows.end_row();
        if is_malformed { Fit::Malformed } else { Fit::Whole }
    }
}

/// The first bytes nearly always differ, and comparing those needs no call.
#[inline(always)]
fn is_same_text(a: &str, b: &str) -> bool {
    a.as_bytes().first() == b.as_bytes().first() && a == b
}
