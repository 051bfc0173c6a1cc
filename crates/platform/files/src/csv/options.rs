//! What a user can say about a CSV file.

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use crate::error::Problem;
use crate::input::InputFile;
use crate::splits::{self, Split};

/// How CSV files are read and written. The defaults suit most files.
///
/// A struct's fields are matched to the header's names, ignoring letter case, spaces and
/// punctuation. The names also show which line is the header and what separates the cells, so a
/// title above the header is passed over. Columns that match no field are ignored. Tuples and
/// `Vec`s take the cells in order.
///
/// Spaces around an unquoted cell are dropped, an empty cell is `None`, and `true` and `false` may
/// be in any letter case. Empty rows and repeated headers are skipped. A row that does not fit is
/// an error that names its line and column. What is saved reads back equal with the same options.
///
/// ```
/// # use firesteel_files::CsvOptions;
/// let german_export = CsvOptions::new().decimal_comma(true).encoding("windows-1252");
/// let huge_table = CsvOptions::new().header(false).delimiter('\t').single_line(true);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct CsvOptions {
    delimiter: Option<char>,
    quote: Option<char>,
    encoding: Option<String>,
    pub(super) header: bool,
    pub(super) skip_lines: usize,
    pub(super) decimal_comma: bool,
    pub(super) single_line: bool,
    pub(super) trim: bool,
    pub(super) allow_missing_columns: bool,
    pub(super) skip_totals: Option<bool>,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: Some('"'),
            encoding: None,
            header: true,
            skip_lines: 0,
            decimal_comma: false,
            single_line: false,
            trim: true,
            allow_missing_columns: false,
            skip_totals: None,
        }
    }
}

impl CsvOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ASCII character between cells.
    ///
    /// By default reading recognises `,`, `;`, tab, `|` and a first line such as `sep=;`. Writing
    /// uses `,`, or `;` with a [decimal comma](Self::decimal_comma).
    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Whether each file has a row of column names. The default is true.
    ///
    /// Without one, a struct takes the cells in the order of its fields. A tuple's columns are
    /// written as `_1`, `_2` and so on.
    pub fn header(self, header: bool) -> Self {
        Self { header, ..self }
    }

    /// How many lines to pass over at the top of each file. Writing leaves that many blank.
    pub fn skip_lines(self, skip_lines: usize) -> Self {
        Self { skip_lines, ..self }
    }

    /// The ASCII character that encloses a cell, and is doubled inside it. The default is `"`.
    /// With `None`, no character is special.
    pub fn quote(self, quote: impl Into<Option<char>>) -> Self {
        Self { quote: quote.into(), ..self }
    }

    /// The text encoding, by a name that browsers know, such as `"windows-1252"` or `"shift_jis"`.
    ///
    /// The default is UTF-8. A byte-order mark overrides it, so UTF-16 seldom needs naming.
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// Whether one and a half is `1,5`. Then `1.5` is refused, as its point could mark thousands.
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        Self { decimal_comma, ..self }
    }

    /// Promises that no cell holds a line break, so that a large file can be read in parallel.
    ///
    /// By default each file is one partition. A broken promise is an error, not a wrong result.
    pub fn single_line(self, single_line: bool) -> Self {
        Self { single_line, ..self }
    }

    /// Whether reading drops the spaces around unquoted text. The default is true.
    pub fn trim(self, trim: bool) -> Self {
        Self { trim, ..self }
    }

    /// Lets an optional field have no column although the file has columns that match no field.
    ///
    /// By default that is an error, since one of those columns may be the field under another name.
    pub fn allow_missing_columns(self, allow_missing_columns: bool) -> Self {
        Self { allow_missing_columns, ..self }
    }

    /// Whether to drop the rows under a header whose first cell is `Total` or the like.
    ///
    /// By default such a row is an error: it may be a spreadsheet's sum, or it may be data.
    pub fn skip_totals(self, skip_totals: bool) -> Self {
        Self { skip_totals: Some(skip_totals), ..self }
    }

    /// Divides `files` among partitions: one each, unless rows are on a [single
    /// line](Self::single_line).
    pub fn splits(&self, files: Vec<InputFile>, min_partitions: usize) -> Vec<Split> {
        if self.single_line && self.text_encoding().is_ok_and(|encoding| encoding == UTF_8) {
            splits::split(files, min_partitions)
        } else {
            files.into_iter().map(splits::whole).collect()
        }
    }

    pub(super) fn text_encoding(&self) -> Result<&'static Encoding, Problem> {
        let Some(name) = &self.encoding else { return Ok(UTF_8) };
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            let hint = "use a name such as utf-8, utf-16le, windows-1252, latin1, shift_jis or gbk";
            Problem::new(format!("{name:?} is not a known encoding"), hint)
        })
    }

    pub(super) fn has_delimiter(&self) -> bool {
        self.delimiter.is_some()
    }

    /// The dialect that is written, and that is read unless the file shows another separator.
    pub(super) fn dialect(&self) -> Result<Dialect, Problem> {
        let ascii = |character: char| match u8::try_from(character) {
            Ok(byte) if byte.is_ascii() && !matches!(byte, b'\n' | b'\r') => Ok(byte),
            _ => Err(Problem::new(
                format!("{character:?} cannot be a CSV delimiter or quote"),
                "use an ASCII character other than a line break",
            )),
        };
        let delimiter =
            ascii(self.delimiter.unwrap_or(if self.decimal_comma { ';' } else { ',' }))?;
        let quote = self.quote.map(ascii).transpose()?;
        if quote == Some(delimiter) {
            return Err(Problem::new(
                "the CSV delimiter and quote are the same",
                "change one of them",
            ));
        }
        Ok(Dialect { delimiter, quote, trim: self.trim })
    }
}

/// How a line is cut into cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub trim: bool,
}
