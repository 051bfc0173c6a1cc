//! What each task of a write does with its rows.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int32Type, Int64Type};
use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_files::Staging;
use firesteel_tables::batches::{Batches, new_batch};
use firesteel_tables::{PartitionWriter, RowChange};
use firesteel_types::{OrFail, Result};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::files::{FileKind, TaskFiles, WrittenFile};

/// The memory of the changed rows' positions is counted again after this many changes.
const CHANGES_BETWEEN_COUNTS: usize = 1 << 20;

/// What the rows of a write are.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Input {
    /// New rows of the table.
    Rows,
    /// [Changes](firesteel_tables::Edit::write). If none has values, the columns for those may be left out.
    Changes,
    /// Old rows, and then the kind of change that the feed is to show them with.
    Feed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct DeltaWriter {
    pub(super) input: Input,
    pub(super) staging: Staging,
    pub(super) checks: Checks,
    pub(super) data_files: Option<FileKind>,
    pub(super) feed_files: Option<FileKind>,
}

/// What tasks have done.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) files: Vec<WrittenFile>,
    /// The old rows that changes have named, by the numbers of their files.
    pub(super) touched: BTreeMap<i64, TouchedRows>,
    /// Whether two changes have named one row.
    pub(super) has_repeats: bool,
}

/// The positions of some of one file's rows.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TouchedRows {
    /// All that have been named, whether or not they change.
    named: RoaringTreemap,
    pub(super) updated: RoaringTreemap,
    pub(super) deleted: RoaringTreemap,
}

impl Outcome {
    pub(super) fn of_tasks(staged: &[Bytes]) -> Result<Self> {
        let mut all = Self::default();
        for encoded in staged {
            let task: Self = firesteel_codec::decode(encoded).or_fail()?;
            all.files.extend(task.files);
            all.has_repeats |= task.has_repeats;
            for (file, rows) in task.touched {
                let known = all.touched.entry(file).or_default();
                all.has_repeats |= !known.named.is_disjoint(&rows.named);
                known.named |= rows.named;
                known.updated |= rows.updated;
                known.deleted |= rows.deleted;
            }
        }
        Ok(all)
    }

    /// Notes the old rows that a batch of changes names, and gives the kind of each change.
    fn note_changes(&mut self, batch: &RecordBatch) -> Vec<RowChange> {
        let [.., files, positions, kinds] = batch.columns() else {
            unreachable!("a change has those")
        };
        let kinds = kinds.as_primitive::<Int32Type>().values().iter();
        let kinds: Vec<RowChange> = kinds.map(|number| RowChange::ALL[*number as usize]).collect();
        let files = files.as_primitive::<Int64Type>().values();
        let positions = positions.as_primitive::<Int64Type>().values();
        for ((kind, file), position) in kinds.iter().zip(files).zip(positions) {
            if *kind == RowChange::Insert {
                continue;
            }
            let (rows, position) = (self.touched.entry(*file).or_default(), *position as u64);
            self.has_repeats |= !rows.named.insert(position);
            if *kind == RowChange::Update {
                rows.updated.insert(position);
            } else if *kind == RowChange::Delete {
                rows.deleted.insert(position);
            }
        }
        kinds
    }

    fn bytes_of_positions(&self) -> usize {
        let bitmaps =
            self.touched.values().flat_map(|rows| [&rows.named, &rows.updated, &rows.deleted]);
        bitmaps.map(RoaringTreemap::serialized_size).sum()
    }
}

impl PartitionWriter for DeltaWriter {
    fn write(&self, scope: &Scope, batches: Batches) -> Result<Bytes> {
        let files_of = |kind| TaskFiles::new(kind, &self.staging, scope);
        let mut data_files = self.data_files.as_ref().map(files_of);
        let mut feed_files = self.feed_files.as_ref().map(files_of);
        let mut outcome = Outcome::default();
        let mut reservation = scope.task().reservation();
        let mut uncounted_changes = 0;
        for batch in batches {
            let mut batch = batch?;
            let mut kinds = Vec::new();
            if self.input == Input::Changes {
                kinds = outcome.note_changes(&batch);
                uncounted_changes += kinds.len();
                batch = new_values(&batch, &kinds)?;
                kinds.retain(|kind| kind.has_values());
            }
            if uncounted_changes >= CHANGES_BETWEEN_COUNTS {
                uncounted_changes = 0;
                // They take a few bits for each row, so there is no other place to keep them.
                if !reservation.try_resize(outcome.bytes_of_positions()) {
                    scope.task().check_result_size(outcome.bytes_of_positions()).or_fail()?;
                }
            }
            if batch.num_rows() == 0 {
                continue;
            }
            self.checks.apply(&batch)?;
            if let Some(files) = &mut data_files {
                files.write(&batch)?;
            }
            if let Some(files) = &mut feed_files {
                files.write(&if self.input == Input::Feed {
                    batch
                } else {
                    with_change_types(&batch, &kinds)
                })?;
            }
        }
        for files in data_files.into_iter().chain(feed_files) {
            outcome.files.extend(files.finish()?);
        }
        Ok(firesteel_codec::encode(&outcome).or_fail()?.into())
    }
}

/// The rows that changes insert, and the new values of those that they update.
fn new_values(changes: &RecordBatch, kinds: &[RowChange]) -> Result<RecordBatch> {
    let values =
        new_batch(changes.columns()[..changes.num_columns() - 3].to_vec(), changes.num_rows());
    let has_values: Vec<bool> = kinds.iter().map(|kind| kind.has_values()).collect();
    Ok(filter_record_batch(&values, &BooleanArray::from(has_values))?)
}

/// Adds the feed's name for each new row. A row that `kinds` does not reach is an insert.
fn with_change_types(rows: &RecordBatch, kinds: &[RowChange]) -> RecordBatch {
    let name = |row| {
        if kinds.get(row) == Some(&RowChange::Update) { "update_postimage" } else { "insert" }
    };
    let names: ArrayRef =
        std::sync::Arc::new(StringArray::from_iter_values((0..rows.num_rows()).map(name)));
    new_batch([rows.columns(), &[names]].concat(), rows.num_rows())
}
