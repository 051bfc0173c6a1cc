//! Works out, from the top of a file, what separates its cells and where its data starts.
//!
//! Every split of a file studies the same lines, so all agree. A line is passed over only if it
//! could not be a record, and a choice that the file leaves open is an error that names the option.

use std::collections::HashSet;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::header::{Header, simplify};
use super::options::{CsvOptions, Dialect};
use super::reader::text_of;
use super::row::{Row, without_line_end};
use super::shape::Shape;
use super::{DELIMITERS, record};
use crate::error::{Error, Problem, excerpt};
use crate::line_buffer::LineBuffer;

/// How far down a header is looked for.
const MAX_LINES: usize = 50;
const MAX_BYTES: usize = 1024 * 1024;

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    pub header: Option<Header>,
    /// Lines that start before this offset are not data.
    pub data_offset: u64,
}

impl Layout {
    /// Reads the first of `lines`, which are those of the whole file.
    pub fn detect<T: DeserializeOwned>(
        mut lines: LineBuffer,
        options: &CsvOptions,
        mut dialect: Dialect,
    ) -> Result<Self, Error> {
        let mut top = read_top(&mut lines, options.skip_lines)?;
        let mut is_settled = options.has_delimiter();
        if let Some(delimiter) = top.first().and_then(|line| announced_delimiter(&line.text)) {
            dialect.delimiter = if is_settled { dialect.delimiter } else { delimiter };
            is_settled = true;
            top.remove(0);
        }
        let others = DELIMITERS.into_iter().filter(|&other| {
            let may_be_in_numbers = other == b',' && options.decimal_comma && !options.header;
            !is_settled
                && !may_be_in_numbers
                && other != dialect.delimiter
                && Some(other) != dialect.quote
        });
        let others = others.map(|delimiter| Dialect { delimiter, ..dialect });
        let dialects = [dialect].into_iter().chain(others).collect();
        let survey = Survey::<T> { top, dialects, options, record: PhantomData };
        survey.layout().map_err(|(line, problem)| lines.error(survey.top[line].offset, problem))
    }
}

struct TopLine {
    text: String,
    offset: u64,
}

/// The first lines after the skipped ones, starting with one that is not blank.
fn read_top(lines: &mut LineBuffer, skip_lines: usize) -> Result<Vec<TopLine>, Error> {
    let (mut top, mut bytes, mut skipped, encoding) = (Vec::new(), 0, 0, lines.encoding());
    while top.len() < MAX_LINES && bytes < MAX_BYTES {
        let Some(line) = lines.next_line()? else { break };
        if skipped < skip_lines {
            skipped += 1;
        } else if !(top.is_empty() && line.bytes.trim_ascii().is_empty()) {
            let (offset, text) = (line.offset, text_of(&line, encoding).map(str::to_owned));
            let text = text.map_err(|problem| lines.error(offset, problem))?;
            bytes += text.len();
            top.push(TopLine { text, offset });
        }
    }
    Ok(top)
}

/// The separator in a line such as `sep=;`, which Excel obeys.
fn announced_delimiter(line: &str) -> Option<u8> {
    let (key, value) = without_line_end(line).split_once('=')?;
    let (&delimiter, padding) = value.as_bytes().split_first()?;
    let is_padding = padding.iter().all(|&byte| byte == delimiter || byte == b' ');
    (key.eq_ignore_ascii_case("sep") && delimiter.is_ascii() && is_padding).then_some(delimiter)
}

/// A problem, and the index of its line.
type Finding = (usize, Problem);

/// One way to read the row that starts at a line.
struct Reading {
    row: Row,
    dialect: Dialect,
    first_line: usize,
    last_line: usize,
}

impl Reading {
    /// A quote in an unquoted cell suggests that the line was cut in the wrong places.
    fn has_stray_quote(&self) -> bool {
        let has_quote = |text: &str| text.bytes().any(|byte| Some(byte) == self.dialect.quote);
        self.row.cells().any(|cell| !cell.is_quoted && has_quote(cell.text))
    }
}

/// Keeps only the good readings, if there are any.
fn prefer(readings: &mut Vec<Reading>, is_good: impl Fn(&Reading) -> bool) {
    if readings.iter().any(&is_good) {
        readings.retain(is_good);
    }
}

struct Survey<'a, T> {
    top: Vec<TopLine>,
    /// The default comes first.
    dialects: Vec<Dialect>,
    options: &'a CsvOptions,
    record: PhantomData<T>,
}

impl<T: DeserializeOwned> Survey<'_, T> {
    fn layout(&self) -> Result<Layout, Finding> {
        let shape = Shape::of::<T>();
        let has_text = |line| self.dialects.iter().all(|&dialect| !self.is_empty(line, dialect));
        let Some(first) = (0..self.top.len()).find(|&line| has_text(line)) else {
            return Ok(self.without_header(self.dialects[0]));
        };
        if !self.options.header {
            let dialect = self.best_reading(first, shape)?.map(|reading| reading.dialect);
            return Ok(self.without_header(dialect.unwrap_or(self.dialects[0])));
        }
        let reading = match shape {
            Shape::Struct(fields) => self.find_named_header(first, fields)?,
            _ => self.find_wide_header(first, shape)?,
        };
        let header = Header::new(&reading.row, shape).map_err(|it| (reading.first_line, it))?;
        self.check_nothing_is_lost(first, &reading, &header)?;
        let data_offset = self.top[reading.last_line].offset + 1;
        Ok(Layout { dialect: reading.dialect, header: Some(header), data_offset })
    }

    fn without_header(&self, dialect: Dialect) -> Layout {
        Layout {
            dialect,
            header: None,
            data_offset: self.top.first().map_or(u64::MAX, |it| it.offset),
        }
    }

    fn read(&self, first_line: usize, dialect: Dialect) -> Result<Reading, Problem> {
        let mut row = Row::default();
        for (last_line, line) in self.top.iter().enumerate().skip(first_line) {
            if row.feed(&line.text, dialect)? {
                return Ok(Reading { row, dialect, first_line, last_line });
            }
        }
        Err(row.unclosed_quote())
    }

    fn readings(&self, line: usize) -> impl Iterator<Item = Reading> {
        self.dialects.iter().filter_map(move |&dialect| self.read(line, dialect).ok())
    }

    fn is_empty(&self, line: usize, dialect: Dialect) -> bool {
        self.read(line, dialect).is_ok_and(|reading| !reading.row.has_text())
    }

    fn is_record(&self, row: &Row, header: Option<&Header>) -> bool {
        record::parse::<T>(row, header, self.options.decimal_comma).is_ok()
    }

    /// Finds the first row that names most of the fields that any row names.
    fn find_named_header(&self, first: usize, fields: &[&str]) -> Result<Reading, Finding> {
        let wanted: HashSet<_> = fields.iter().map(|field| simplify(field)).collect();
        let score = |reading: &Reading| {
            let names = reading.row.cells().map(|cell| simplify(cell.text));
            names.filter(|name| wanted.contains(name)).collect::<HashSet<_>>().len()
        };
        let mut candidates = Vec::new();
        for line in first..self.top.len() {
            let scored = self.readings(line).map(|reading| (score(&reading), reading));
            candidates
                .extend(scored.reduce(|best, next| if next.0 > best.0 { next } else { best }));
            if candidates.last().is_some_and(|(score, _)| score * 2 > wanted.len()) {
                break;
            }
        }
        let best = candidates.iter().map(|(score, _)| *score).max().unwrap_or(0);
        let found = candidates.into_iter().find(|(score, _)| score * 2 > best);
        found.map(|(_, reading)| reading).ok_or_else(|| {
            self.no_header(first, &format!("names any of the fields {}", fields.join(", ")))
        })
    }

    /// Finds the first row with enough cells, for a type that has no names to look for.
    fn find_wide_header(&self, first: usize, shape: Shape) -> Result<Reading, Finding> {
        for line in first..self.top.len() {
            if let Some(reading) = self.best_reading(line, shape)? {
                return Ok(reading);
            }
        }
        Err(self.no_header(first, "has a name for each value of the record type"))
    }

    /// Chooses the separator that gives a line enough cells.
    fn best_reading(&self, line: usize, shape: Shape) -> Result<Option<Reading>, Finding> {
        let count = |row: &Row| if self.options.header { row.width() } else { row.len() };
        let needed = if let Shape::Tuple(len) = shape { len } else { 1 };
        let mut readings: Vec<_> =
            self.readings(line).filter(|it| count(&it.row) >= needed).collect();
        let is_single = matches!(shape, Shape::Scalar | Shape::Tuple(1) | Shape::Struct([_]));
        if is_single || readings.iter().all(|reading| reading.row.len() == 1) {
            return Ok(readings.into_iter().next());
        }
        readings.retain(|reading| reading.row.len() > 1);
        prefer(&mut readings, |reading| !reading.has_stray_quote());
        if !self.options.header {
            prefer(&mut readings, |reading| self.is_record(&reading.row, None));
        }
        if let [one, other, ..] = readings.as_slice() {
            let [one, other] = [one, other].map(|reading| char::from(reading.dialect.delimiter));
            let cause = format!("the cells could be separated by {one:?} or by {other:?}");
            return Err((line, Problem::new(cause, "say which with `delimiter`")));
        }
        Ok(readings.pop())
    }

    fn no_header(&self, first: usize, test: &str) -> Finding {
        if self.readings(first).next().is_none()
            && let Err(problem) = self.read(first, self.dialects[0])
        {
            return (first, problem);
        }
        let line = excerpt(without_line_end(&self.top[first].text));
        let cause = format!("found no header: no line near the top {test}; the first is {line:?}");
        let hint = "set `header(false)` if the file has none; otherwise check the names, or set \
                    `delimiter`, `skip_lines` or `encoding`";
        (first, Problem::new(cause, hint))
    }

    /// Refuses to pass over a row that could be a record, be it a title or the header itself.
    fn check_nothing_is_lost(
        &self,
        first: usize,
        found: &Reading,
        header: &Header,
    ) -> Result<(), Finding> {
        for line in first..found.first_line {
            let Ok(Reading { row, .. }) = self.read(line, found.dialect) else { continue };
            // A spreadsheet pads its title with empty cells, which optional fields would accept.
            let is_title = row.width() < header.names.len().min(2);
            if !is_title && self.is_record(&row, Some(header)) {
                let hint =
                    "pass over titles with `skip_lines`, or set `header(false)` if there is none";
                let cause = "this line could be a record, but a header seems to come after it";
                return Err((line, Problem::new(cause, hint)));
            }
        }
        let is_number = |name: &String| {
            name.bytes().any(|byte| byte.is_ascii_digit())
                && name.replace(',', ".").parse::<f64>().is_ok()
        };
        if header.keys.is_none()
            && header.names.iter().any(is_number)
            && self.is_record(&found.row, None)
        {
            let hint = "set `header(false)`; if it really is a header, add `skip_lines(1)`";
            let problem =
                Problem::new("this line should be the header, but looks like a record", hint);
            return Err((found.first_line, problem));
        }
        Ok(())
    }
}
