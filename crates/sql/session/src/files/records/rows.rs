//! Parses records into batches of rows, and tells the user of those that were probably misread.

use std::cell::OnceCell;
use std::collections::VecDeque;

use arrow::array::RecordBatch;
use firesteel_functions::formats::csv::{Cells, Csv, Positions};
use firesteel_functions::formats::json::Input;
use firesteel_functions::formats::{Chosen, Conventions, OnMalformed, Parsed};
use firesteel_functions::{build, nulls};
use firesteel_types::{Result, Type, Value, runtime};

use super::sources::Record;
use super::{Parser, advice};
use crate::files::Reading;
use firesteel_tables::NotesId;
use firesteel_tables::batches::{BATCH_BYTES, BATCH_ROWS, new_batch};

/// The file that is being read, and the query's notes.
pub(super) struct Origin {
    pub(super) path: String,
    pub(super) notes: NotesId,
    /// Whether the next record is the file's first.
    pub(super) is_at_start: bool,
    pub(super) json_input: Input,
}

pub(super) struct RowParser {
    reading: Reading,
    parser: Parser,
    wanted: Type,
    positions: Positions,
    /// None for records that come from a column of text.
    origin: Option<Origin>,
    /// Whether the schema has a column that shows malformed records.
    shows_corrupt_records: bool,
    /// Whether the user has heard of a fault that leaves other records malformed too.
    is_explained: bool,
    /// The first kind of fault in quoting that was noted.
    quoting_doubt: OnceCell<String>,
    columns: Vec<Vec<Value>>,
    rows: usize,
    bytes: usize,
    finished: VecDeque<RecordBatch>,
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix(['\n', '\r'])).unwrap_or(text)
}

impl RowParser {
    pub(super) fn new(
        reading: &Reading,
        parser: Parser,
        wanted: Type,
        origin: Option<Origin>,
    ) -> Self {
        let all = reading.schema.fields();
        let positions = match &parser {
            Parser::Csv(csv) => csv.positions(all, wanted.fields()),
            _ => Positions::default(),
        };
        let corrupt_column = parser.conventions().map(|it| &it.corrupt_column);
        Self {
            shows_corrupt_records: all.iter().any(|it| Some(&it.name) == corrupt_column),
            is_explained: reading.provenance.is_explained,
            columns: vec![Vec::new(); wanted.fields().len()],
            reading: reading.clone(),
            parser,
            wanted,
            positions,
            origin,
            quoting_doubt: OnceCell::new(),
            rows: 0,
            bytes: 0,
            finished: VecDeque::new(),
        }
    }

    pub(super) fn has_full_batch(&self) -> bool {
        !self.finished.is_empty()
    }

    pub(super) fn empty_batch(&self) -> RecordBatch {
        new_batch(self.wanted.fields().iter().map(|it| nulls(&it.ty, 0)).collect(), 0)
    }

    pub(super) fn next_full_batch(&mut self) -> Option<RecordBatch> {
        self.finished.pop_front()
    }

    /// Ends the current batch, if it has rows.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.rows > 0 {
            let columns = self.wanted.fields().iter().zip(&mut self.columns);
            let arrays = columns.map(|(field, values)| build(&field.ty, std::mem::take(values)));
            self.finished.push_back(new_batch(arrays.collect::<Result<_>>()?, self.rows));
        }
        self.rows = 0;
        self.bytes = 0;
        Ok(())
    }

    pub(super) fn add(&mut self, mut record: Record<'_>) -> Result<()> {
        let text = match self.parser {
            Parser::Csv(_) => without_line_end(record.text),
            _ => record.text,
        };
        let parsed = match &self.parser {
            Parser::Csv(csv) => {
                let Some(cells) = record.take_cells(csv)? else { return Ok(()) };
                let is_first =
                    self.origin.as_mut().is_some_and(|it| std::mem::take(&mut it.is_at_start));
                if is_first {
                    self.is_explained |= self.check_first_record(csv, &cells, text)?;
                    if csv.has_header {
                        return Ok(());
                    }
                }
                let parsed = csv.read(&cells.cells, self.wanted.fields(), &self.positions);
                self.is_explained |= self.check_csv_record(csv, &cells, text, &parsed);
                parsed
            }
            // Spark's JSON parser refuses bytes that are not UTF-8, where its CSV parser replaces them.
            Parser::Json(json) => {
                let input = self.origin.as_ref().map_or(Input::Characters, |it| it.json_input);
                let parsed = match input {
                    _ if record.is_valid => json.read(text, input, &self.wanted),
                    Input::Characters => Parsed::unreadable(&self.wanted),
                    _ => json.read(text, Input::InvalidBytes, &self.wanted),
                };
                if parsed.has_unread_rest {
                    self.note(advice::unread_json(&self.reading), text);
                } else if parsed.is_malformed && record.is_valid {
                    let cause = || advice::json_misfit(json, &self.reading, text);
                    self.note_malformed(&json.conventions, cause, text);
                }
                parsed
            }
            Parser::Xml(xml) => {
                let parsed = xml.read(text, &self.wanted)?;
                if parsed.is_malformed {
                    self.note_malformed(&xml.conventions, || advice::ANY_MISFIT.into(), text);
                }
                parsed
            }
            Parser::Plain => Parsed::new(vec![vec![text.into()]], false),
        };
        if !self.is_explained && !text.is_ascii() && text.contains(char::REPLACEMENT_CHARACTER) {
            self.note(advice::INVALID_BYTES, text);
        }
        let rows = match self.parser.conventions() {
            Some(conventions) => conventions.settle(text, &self.wanted, parsed)?,
            None => parsed.rows,
        };
        let row_bytes = text.len() / rows.len().max(1);
        rows.into_iter().try_for_each(|row| self.push(row, row_bytes))
    }

    fn push(&mut self, row: Vec<Value>, bytes: usize) -> Result<()> {
        self.columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        self.rows += 1;
        self.bytes += bytes;
        if self.rows == BATCH_ROWS || self.bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn note(&self, what: &str, record: &str) {
        if let Some(Origin { path, notes, .. }) = &self.origin {
            notes.add(what, || format!("{path}: {record:.200}"));
        }
    }

    /// A user who has a column for corrupt records, or who gets an error, needs no note.
    fn note_malformed(&self, conventions: &Conventions, cause: impl Fn() -> String, record: &str) {
        let outcome = match conventions.on_malformed {
            _ if self.origin.is_none() => return,
            OnMalformed::Drop => "were dropped as malformed",
            OnMalformed::Keep if !self.shows_corrupt_records && !self.is_explained => {
                "did not fit the schema"
            }
            _ => return,
        };
        self.note(&format!("{outcome}; {}", cause()), record);
    }

    /// True if it found a fault of the whole file.
    fn check_first_record(&self, csv: &Csv, first: &Cells<'_>, text: &str) -> Result<bool> {
        let stored = self.reading.schema.fields().iter().map(|it| &*it.name);
        let stored = Vec::from_iter(stored.filter(|it| *it != csv.conventions.corrupt_column));
        if csv.has_header && !Chosen(&self.reading.options).flag("enforceSchema", true)? {
            self.check_header(csv, first, &stored, text)?;
        }
        let doubt = if self.is_explained {
            None
        } else if self.reading.provenance.is_inferred {
            advice::other_header(csv, first, &stored, true)
        } else {
            advice::first_line(csv, first, stored.len())
                .or_else(|| {
                    advice::quoting(
                        csv,
                        &self.reading,
                        first.flaw.filter(|_| csv.has_header)?,
                        text,
                    )
                })
                .or_else(|| advice::other_header(csv, first, &stored, false))
        };
        Ok(doubt.inspect(|doubt| self.note(doubt, text)).is_some())
    }

    /// Only the names of the columns that are read are compared.
    fn check_header(
        &self,
        csv: &Csv,
        header: &Cells<'_>,
        stored: &[&str],
        text: &str,
    ) -> Result<()> {
        let is_named = |at: usize| {
            let name = header.cells.get(at).and_then(|it| it.as_deref()).unwrap_or("");
            self.reading.env.settings.same_name(name, stored[at])
        };
        let fits = match self.positions.checks_width {
            true => header.cells.len() == stored.len() && (0..stored.len()).all(is_named),
            false => self.positions.cells.iter().flatten().copied().all(is_named),
        };
        if fits {
            return Ok(());
        }
        Err(runtime!(
            "MALFORMED_CSV_RECORD",
            "The header '{text:.200}' does not match the schema's {}. Correct one, or set the option enforceSchema=true.",
            stored.join(&csv.dialect.separator)
        ))
    }

    /// True if it found a fault that spoils other records too.
    fn check_csv_record(&self, csv: &Csv, cells: &Cells<'_>, text: &str, parsed: &Parsed) -> bool {
        if let Some(doubt) = cells.flaw.and_then(|it| advice::quoting(csv, &self.reading, it, text))
        {
            // The other half of a record that a line break has split has a flaw of its own.
            let is_first_kind = !self.is_explained || self.quoting_doubt.get() == Some(&doubt);
            if is_first_kind {
                self.note(self.quoting_doubt.get_or_init(|| doubt), text);
            }
            return true;
        }
        let cause = || advice::csv_misfit(csv, &cells.cells, self.wanted.fields(), &self.positions);
        let loses_cells = cells.cells.len() != self.positions.width
            && csv.conventions.on_malformed == OnMalformed::Keep;
        if parsed.is_malformed || loses_cells {
            self.note_malformed(&csv.conventions, cause, text);
        } else if !self.is_explained && advice::is_empty_sheet_row(csv, &cells.cells) {
            self.note(advice::EMPTY_SHEET_ROWS, text);
        }
        false
    }
}
