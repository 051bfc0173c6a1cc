//! Gathers decoded records into batches, and tells the user of those that were probably misread.

use std::collections::VecDeque;
use std::iter;

use arrow::array::{AsArray, RecordBatch};
use firesteel_files::Split;
use firesteel_functions::formats::{ColumnBuilder, Conventions, Fit, OnMalformed};
use firesteel_tables::batches::{
    BATCH_BYTES, BATCH_ROWS, Batches, check_cancelled, most_bytes, new_batch,
};
use firesteel_tables::{FileSchema, NotesId, SchemaOrigin};
use firesteel_types::{Result, Type};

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
    /// The batch that is being filled.
    rows: ColumnBuilder,
    /// How much text its records had.
    text_bytes: usize,
    /// How much text makes a batch.
    batch_bytes: usize,
    /// How many rows make a batch. A row takes room for every column, even if its text is short.
    most_rows: usize,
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
        let batch_bytes = most_bytes(BATCH_BYTES, wanted.fields().len());
        Ok(Self {
            decoder: syntax.decoder(&request)?,
            conventions,
            reporter,
            rows: ColumnBuilder::new(&wanted),
            text_bytes: 0,
            batch_bytes,
            most_rows: (batch_bytes / least_row_bytes(&wanted).max(1)).clamp(1, BATCH_ROWS),
            wanted,
            finished: VecDeque::new(),
        })
    }

    #[inline]
    pub(super) fn add(&mut self, mut record: Record<'_>) -> Result<()> {
        let first_row = self.rows.rows();
        let fit = self.decoder.decode(&mut record, &mut self.rows, &mut self.reporter)?;
        let text = record.text;
        if !self.reporter.is_explained
            && self.rows.rows() > first_row
            && !text.is_ascii()
            && text.contains(char::REPLACEMENT_CHARACTER)
        {
            self.reporter.note(advice::INVALID_BYTES, text);
        }
        if fit == Fit::Malformed
            && let Some(conventions) = &self.conventions
        {
            conventions.settle_malformed(text, &self.wanted, &mut self.rows, first_row)?;
        }
        self.text_bytes += text.len();
        if self.rows.rows() >= self.most_rows || self.text_bytes >= self.batch_bytes {
            self.flush()?;
        }
        Ok(())
    }

    /// The batches of the records that `fill` adds. It is called until it says there are no more.
    pub(super) fn into_batches(
        mut self,
        mut fill: impl FnMut(&mut Self) -> Result<bool> + 'static,
    ) -> Batches {
        let mut has_more = true;
        let mut failure = None;
        Box::new(iter::from_fn(move || {
            while has_more && self.finished.is_empty() {
                let filled = check_cancelled().and_then(|()| fill(&mut self));
                has_more = matches!(filled, Ok(true));
                if !has_more {
                    // The rows before a failure still count if corrupt files are being skipped.
                    failure = filled.and(self.flush()).err();
                }
            }
            match self.finished.pop_front() {
                Some(batch) => Some(Ok(batch)),
                None => failure.take().map(Err),
            }
        }))
    }

    /// Ends the current batch. A record that is an array may have made it long enough for several.
    fn flush(&mut self) -> Result<()> {
        let count = self.rows.rows();
        let text_bytes = std::mem::take(&mut self.text_bytes);
        let rows = self.rows.finish(&self.wanted)?;
        let all = new_batch(rows.as_struct().columns().to_vec(), count);
        let parts = count.div_ceil(BATCH_ROWS).max(text_bytes / self.batch_bytes).max(1);
        let length = count.div_ceil(parts).max(1);
        for start in (0..count).step_by(length) {
            self.finished.push_back(all.slice(start, length.min(count - start)));
        }
        Ok(())
    }
}

/// About how much room a null of that type takes.
fn least_row_bytes(ty: &Type) -> usize {
    match ty {
        Type::Struct(fields) => fields.iter().map(|field| least_row_bytes(&field.ty)).sum(),
        _ => size_of::<i64>(),
    }
}
