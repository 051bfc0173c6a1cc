//! Sorts as many rows as fit in memory at a time, and merges the sorted runs if there are several.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use firesteel_engine::Task;
use firesteel_engine::algorithms::{Destination, ExternalSort, Load, sort_externally};
use firesteel_store::SpillFile;
use firesteel_tables::batches::{BATCH_BYTES, Batches, check_cancelled, listed, new_batch, size};
use firesteel_types::{Error, OrFail, Result};

use super::order::{ORDER_BYTES_PER_ROW, sorted_order};
use super::{Order, merge};
use crate::operators::columns::concatenate;
use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::spill::SpilledBatches;
use crate::operators::widths::{rows_of_width, widest_row};

/// A run is written in pieces of about this size, and a merge holds one piece of each run.
const PIECE_BYTES: usize = 256 << 10;

/// What sorting takes for rows of this size. A column is held twice while its pieces are joined.
pub(super) fn memory_to_sort(bytes: usize, rows: usize) -> usize {
    bytes + bytes.max(rows * ORDER_BYTES_PER_ROW)
}

/// Sorts rows that the caller has reserved memory for.
pub(super) fn sort_in_memory(order: &Order, batches: Vec<RecordBatch>) -> Result<Batches> {
    let mut volume = Volume::default();
    batches.iter().for_each(|batch| volume.add(Volume::of(batch)));
    sort_load(order, batches, volume.rows_in(BATCH_BYTES))
}

/// Sorts any number of rows.
pub(super) fn sort_spilling(task: &Task, order: &Order, input: Batches) -> Result<Batches> {
    sort_externally(Sorting {
        task,
        order,
        input: Some(input),
        total: Volume::default(),
        largest_load: 0,
        file: None,
        files_made: 0,
    })
}

fn sort_load(order: &Order, batches: Vec<RecordBatch>, batch_rows: usize) -> Result<Batches> {
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    if rows == 0 {
        return Ok(listed(Vec::new()));
    }
    let columns = concatenate(batches)?;
    let keys: Vec<_> = order.keys_of(&columns).collect();
    let sorted_rows = UInt32Array::from(sorted_order(&keys, rows)?);
    Ok(Box::new((0..rows).step_by(batch_rows).map(move |start| {
        check_cancelled()?;
        let picks = sorted_rows.slice(start, batch_rows.min(rows - start));
        Ok(new_batch(take_arrays(&columns, &picks, None)?, picks.len()))
    })))
}

/// Sorted rows on disk.
struct SortedRun {
    pieces: SpilledBatches,
    /// Which of the sort's files has them, from 1.
    file_number: usize,
}

/// One sort, and what it has learnt of its rows.
struct Sorting<'a> {
    task: &'a Task,
    order: &'a Order,
    /// `None` once it has ended, so that its memory is free for the merge.
    input: Option<Batches>,
    total: Volume,
    /// The most bytes that one load has held, and so the memory that a merge may count on.
    largest_load: usize,
    /// The file that runs are being added to.
    file: Option<SpillFile>,
    files_made: usize,
}

/// How much room some rows take.
#[derive(Clone, Copy, Default)]
struct Volume {
    rows: usize,
    bytes: usize,
    widest_row: usize,
}

impl Volume {
    fn of(batch: &RecordBatch) -> Self {
        Self { rows: batch.num_rows(), bytes: size(batch), widest_row: widest_row(batch) }
    }

    fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.bytes += more.bytes;
        self.widest_row = self.widest_row.max(more.widest_row);
    }

    /// How many such rows make a batch of about `bytes`.
    fn rows_in(self, bytes: usize) -> usize {
        let average_row = self.bytes.div_ceil(self.rows.max(1)).max(1);
        // Sorting may bring the widest rows together.
        (bytes / average_row).clamp(1, rows_of_width(self.widest_row))
    }
}

impl ExternalSort for Sorting<'_> {
    type Sorted = Batches;
    type Run = SortedRun;
    type Error = Error;

    fn sort_next_load(&mut self) -> Result<Load<Batches>> {
        let mut memory = OperatorMemory::new(self.task, OnRefusal::Spill);
        let mut batches = Vec::new();
        let mut volume = Volume::default();
        let mut is_last = true;
        for batch in self.input.iter_mut().flatten() {
            let batch = batch?;
            volume.add(Volume::of(&batch));
            batches.push(batch);
            if !memory.try_resize(memory_to_sort(volume.bytes, volume.rows)) {
                is_last = false;
                break;
            }
        }
        if is_last {
            self.input = None;
        }
        let is_whole_input = is_last && self.total.rows == 0;
        self.total.add(volume);
        self.largest_load = self.largest_load.max(volume.bytes);

        let batch_rows = volume.rows_in(if is_whole_input { BATCH_BYTES } else { PIECE_BYTES });
        let sorted = sort_load(self.order, batches, batch_rows)?;
        memory.resize(volume.bytes + volume.rows * size_of::<u32>());
        Ok(Load { sorted: memory.held_until_the_end_of(sorted), is_last })
    }

    fn write_run(&mut self, sorted: Batches) -> Result<SortedRun> {
        let file = match &self.file {
            Some(file) => file.clone(),
            None => {
                self.files_made += 1;
                self.file.insert(self.task.spill_file().or_fail()?).clone()
            }
        };
        let mut pieces = SpilledBatches::in_file(self.task, file);
        pieces.push_all(sorted)?;
        Ok(SortedRun { pieces, file_number: self.files_made })
    }

    fn merge(&mut self, runs: Vec<SortedRun>, destination: Destination) -> Result<Batches> {
        // A file is deleted once all its runs have been merged, so each pass writes a new one.
        if runs.iter().any(|run| run.file_number == self.files_made) {
            self.file = None;
        }
        let batch_bytes = match destination {
            Destination::Run => PIECE_BYTES,
            Destination::Output => BATCH_BYTES.min(self.largest_load / 4),
        };
        let mut memory = OperatorMemory::new(self.task, OnRefusal::Continue);
        memory.resize(runs.iter().map(|run| 2 * run.pieces.largest_bytes()).sum());
        let runs = runs.into_iter().map(|run| run.pieces.read()).collect();
        let merged = merge::merge(self.order, runs, self.total.rows_in(batch_bytes))?;
        Ok(memory.held_until_the_end_of(merged))
    }

    fn fan_in(&self, runs: &[SortedRun]) -> usize {
        self.largest_load / runs.iter().map(|run| run.pieces.largest_bytes()).fold(1, usize::max)
    }
}
