//! Gathers decoded records into batches, and tells the user of those that were probably misread.

use std::collections::VecDeque;
use std::iter;

use arrow::array::RecordBatch;
use firesteel_files::Split;
use firesteel_functions::formats::{Conventions, OnMalformed};
use firesteel_functions::{build, nulls};
use firesteel_tables::batches::{BATCH_BYTES, BATCH_ROWS, Batches, new_batch};
use firesteel_tables::{FileSchema, NotesId, SchemaOrigin};
use firesteel_types::{Result, Type, Value};

use super::records::Record;
use super::{DecodeRequest, RecordDecoder, Syntax, advice};

/// Sends remarks on one file's records to the driver.
pub(crate) struct Reporter {
    /// The file's path, and the query's notes. Records from a column get no remarks.
    destination: Option<(String, NotesId)>,
    on_malformed: OnMalformed,
    /// Whether the schema has a column that shows malformed records.
    shows_corrupt_records: bool,
    /// Whether the user has heard of a fault that leaves other records malformed too.
    pub(crate) is_explained: bool,
}

impl Reporter {
    pub(crate) fn note(&self, remark: &str, record: &str) {
        if let Some((path, notes)) = &self.destination {
            notes.add(remark, || format!("{path}: {record:.200}"));
        }
    }

    /// A user who has a column for corrupt records, or who gets an error, needs no note.
    pub(crate) fn note_malformed(&self, cause: impl Fn() -> String, record: &str) {
        let outcome = match self.on_malformed {
            _ if self.destination.is_none() => return,
            OnMalformed::Drop => "were dropped as malformed",
            OnMalformed::Keep if !self.shows_corrupt_records && !self.is_explained => {
                "did not fit the schema"
            }
            OnMalformed::Keep | OnMalformed::Fail => return,
        };
        self.note(&format!("{outcome}; {}", cause()), record);
    }
}

/// Decodes records, and builds batches of their rows.
pub(super) struct RowBuilder<S: Syntax> {
    decoder: S::Decoder,
    conventions: Option<Conventions>,
    reporter: Reporter,
    wanted: Type,
    /// The values of the batch that is being filled.
    columns: Vec<Vec<Value>>,
    rows: usize,
    bytes: usize,
    finished: VecDeque<RecordBatch>,
}

impl<S: Syntax> RowBuilder<S> {
    /// `file` is the range that the records come from, and where remarks on them go.
    pub(super) fn new(
        syntax: S,
        schema: &FileSchema,
        wanted: Type,
        file: Option<(&Split, NotesId)>,
    ) -> Result<Self> {
        let conventions = syntax.conventions().cloned();
        let corrupt_column = conventions.as_ref().map(|conventions| &conventions.corrupt_column);
        let reporter = Reporter {
            destination: file.map(|(range, notes)| (range.file.path.display().to_string(), notes)),
            on_malformed: conventions
                .as_ref()
                .map_or(OnMalformed::Keep, |conventions| conventions.on_malformed),
            shows_corrupt_records: schema
                .fields
                .iter()
                .any(|field| Some(&field.name) == corrupt_column),
            is_explained: schema.origin == SchemaOrigin::InferredWithWarning,
        };
        let request =
            DecodeRequest { schema, wanted: &wanted, range: file.map(|(range, _)| range) };
        Ok(Self {
            decoder: syntax.decoder(&request)?,
            conventions,
            reporter,
            columns: vec![Vec::new(); wanted.fields().len()],
            wanted,
            rows: 0,
            bytes: 0,
            finished: VecDeque::new(),
        })
    }

    pub(super) fn add(&mut self, mut record: Record<'_>) -> Result<()> {
        let Some(parsed) = self.decoder.decode(&mut record, &mut self.reporter)? else {
            return Ok(());
        };
        let text = record.text;
        if !self.reporter.is_explained
            && !text.is_ascii()
            && text.contains(char::REPLACEMENT_CHARACTER)
        {
            self.reporter.note(advice::INVALID_BYTES, text);
        }
        let rows = match &self.conventions {
            Some(conventions) => conventions.settle(text, &self.wanted, parsed)?,
            None => parsed.rows,
        };
        let row_bytes = text.len() / rows.len().max(1);
        rows.into_iter().try_for_each(|row| self.push(row, row_bytes))
    }

    /// The batches of the records that `fill` adds. It is called until it says there are no more.
    pub(super) fn into_batches(
        mut self,
        mut fill: impl FnMut(&mut Self) -> Result<bool> + 'static,
    ) -> Batches {
        let mut has_more = true;
        let mut failure = None;
        Box::new(iter::from_fn(move || {
            if has_more && self.finished.is_empty() {
                // The rows before a failure still count if corrupt files are being skipped.
                let filled = fill(&mut self);
                let flushed = self.flush();
                has_more = matches!(filled, Ok(true)) && flushed.is_ok();
                failure = filled.and(flushed).err();
                if has_more && self.finished.is_empty() {
                    // An empty batch lets the task be cancelled while it passes over skipped records.
                    return Some(Ok(self.empty_batch()));
                }
            }
            match self.finished.pop_front() {
                Some(batch) => Some(Ok(batch)),
                None => failure.take().map(Err),
            }
        }))
    }

    fn push(&mut self, row: Vec<Value>, bytes: usize) -> Result<()> {
        for (column, value) in self.columns.iter_mut().zip(row) {
            column.push(value);
        }
        self.rows += 1;
        self.bytes += bytes;
        if self.rows == BATCH_ROWS || self.bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// Ends the current batch, if it has rows.
    fn flush(&mut self) -> Result<()> {
        if self.rows > 0 {
            let columns = self.wanted.fields().iter().zip(&mut self.columns);
            let arrays = columns.map(|(field, values)| build(&field.ty, std::mem::take(values)));
            self.finished.push_back(new_batch(arrays.collect::<Result<_>>()?, self.rows));
        }
        self.rows = 0;
        self.bytes = 0;
        Ok(())
    }

    fn empty_batch(&self) -> RecordBatch {
        new_batch(self.wanted.fields().iter().map(|field| nulls(&field.ty, 0)).collect(), 0)
    }
}
