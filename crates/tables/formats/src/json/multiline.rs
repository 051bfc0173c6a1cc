//! Finds the records of JSON under the option `multiLine`, without holding a large file in memory.
//!
//! To Spark the whole file is one record, so a fault anywhere in it changes all its rows. A large
//! array is therefore checked to its end first. If it is sound, it is read again as a series of
//! shorter arrays, which give the same rows. Any other file is read whole.

use std::collections::VecDeque;
use std::ops::Range;

use firesteel_files::InputFile;
use firesteel_functions::formats::json::{AfterRun, Input, Json, JsonReader};
use firesteel_functions::formats::{ColumnBuilder, Fit, OnMalformed};
use firesteel_tables::batches::check_cancelled;
use firesteel_types::{Field, Result, Type, runtime};

use crate::text::Charset;
use crate::text::records::{Record, Records, Visit};
use crate::text::window::TextWindow;

/// A file that is no larger is read whole, which takes one pass.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// A large array, read as a series of shorter ones.
pub(super) struct ArrayRuns {
    window: TextWindow,
    /// Where each unread run of objects is, counted from the end of the one before.
    runs: VecDeque<Range<usize>>,
    /// The current run in brackets, kept for its capacity.
    array: String,
}

impl ArrayRuns {
    /// None if the file must be read whole. `wanted` is the columns that will be read.
    pub(super) fn open(
        file: &InputFile,
        charset: Charset,
        json: &Json,
        input: Input,
        wanted: &[Field],
    ) -> Result<Option<Self>> {
        if file.len <= SMALL_FILE_BYTES {
            return Ok(None);
        }
        // Values that do not fit matter to other rows only if those are dropped or marked with them.
        let conventions = &json.conventions;
        let is_all_or_nothing = conventions.on_malformed == OnMalformed::Drop
            || conventions.corrupt_position(wanted).is_some();
        let schema = Type::record(wanted.to_vec());
        let mut reader = is_all_or_nothing.then(|| JsonReader::new(json.clone(), &schema));
        let fits = |objects: &str| {
            reader.as_mut().is_none_or(|reader| {
                let mut rows = ColumnBuilder::new(&schema);
                reader.read_record(&format!("[{objects}]"), input, &mut rows) == Fit::Whole
            })
        };
        let window = TextWindow::open(file, charset)?;
        let Some(runs) = find_runs(window, json, fits)? else { return Ok(None) };
        Ok(Some(Self { window: TextWindow::open(file, charset)?, runs, array: String::new() }))
    }
}

/// None unless the text is one well-formed array of objects, and each run of those `fits`.
fn find_runs(
    mut window: TextWindow,
    json: &Json,
    mut fits: impl FnMut(&str) -> bool,
) -> Result<Option<VecDeque<Range<usize>>>> {
    let mut runs = VecDeque::new();
    loop {
        check_cancelled()?;
        let run = json.array_run(window.text(), runs.is_empty());
        if run.next == AfterRun::Other || !window.was_valid() {
            return Ok(None);
        }
        if let Some(objects) = run.objects {
            if !fits(&window.text()[objects.clone()]) {
                return Ok(None);
            }
            window.consume(objects.end);
            runs.push_back(objects);
        }
        if !window.has_more() {
            return Ok((run.next == AfterRun::EndOfArray).then_some(runs));
        }
        window.extend()?;
    }
}

impl Records for ArrayRuns {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        let Some(run) = self.runs.pop_front() else { return Ok(false) };
        while self.window.has_more() && self.window.text().len() < run.end {
            self.window.extend()?;
        }
        let objects = self.window.text().get(run.clone()).ok_or_else(|| {
            runtime!(
                "FAILED_READ_FILE.NO_HINT",
                "A JSON file changed while it was being read. Run the query again."
            )
        })?;
        self.array.clear();
        self.array.extend(["[", objects, "]"]);
        visit(Record::new(&self.array, true))?;
        self.window.consume(run.end);
        Ok(true)
    }
}
