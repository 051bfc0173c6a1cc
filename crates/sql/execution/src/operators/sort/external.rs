//! Sorts more rows than fit in memory, as runs on disk that are then merged.
//!
//! DataFusion sorts and merges, but does not spill: once its sorter is refused memory it asks for
//! more in order to write, and fails.

use arrow::datatypes::SchemaRef;
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use firesteel_engine::Scope;
use firesteel_engine::algorithms::{Destination, ExternalSort, Load, sort_externally};
use firesteel_store::{Extent, SpillFile};
use firesteel_tables::batches::{BATCH_BYTES, Batches, decode, encode, flattened, listed, size};
use firesteel_types::{Error, OrFail, Result};

use crate::operators::datafusion;
use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::widths::{rows_of_width, widest_row};

/// A run is written in pieces of about this size, and a merge holds one piece of each run.
const PIECE_BYTES: usize = 256 << 10;
/// Sorting holds a copy of the rows' keys beside the rows.
const MEMORY_PER_BYTE: usize = 2;

pub(super) struct ExternalSorter {
    pub(super) scope: Scope,
    pub(super) schema: SchemaRef,
    pub(super) order: LexOrdering,
}

/// Sorted rows on disk.
struct SortedRun {
    file: SpillFile,
    /// Which of the sort's files that is, from 1.
    file_number: usize,
    pieces: Vec<Extent>,
    largest_piece: usize,
}

/// One sort, and what it has learnt of its rows.
struct Sorting<'a> {
    sorter: &'a ExternalSorter,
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
        let ExternalSorter { scope, schema, order } = self.sorter;
        let mut memory = OperatorMemory::new(scope.task(), OnRefusal::Spill);
        let mut batches = Vec::new();
        let mut volume = Volume::default();
        let mut is_last = true;
        for batch in self.input.iter_mut().flatten() {
            let batch = batch?;
            let bytes = size(&batch);
            volume.add(Volume { rows: batch.num_rows(), bytes, widest_row: widest_row(&batch) });
            batches.push(batch);
            if !memory.try_grow(bytes * MEMORY_PER_BYTE) {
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

        // DataFusion reserves for the rows again as it takes them.
        drop(memory);
        let batch_rows = volume.rows_in(if is_whole_input { BATCH_BYTES } else { PIECE_BYTES });
        let plan =
            SortExec::new(order.clone(), datafusion::input(listed(batches), schema.clone())?);
        Ok(Load { sorted: datafusion::run(scope, plan, OnRefusal::Continue, batch_rows)?, is_last })
    }

    fn write_run(&mut self, sorted: Batches) -> Result<SortedRun> {
        let task = self.sorter.scope.task();
        let file = match &self.file {
            Some(file) => file.clone(),
            None => {
                self.files_made += 1;
                self.file.insert(task.spill_file().or_fail()?).clone()
            }
        };
        let mut run =
            SortedRun { file, file_number: self.files_made, pieces: Vec::new(), largest_piece: 0 };
        for batch in sorted {
            task.check().or_fail()?;
            let piece = encode(&[batch?])?;
            run.largest_piece = run.largest_piece.max(piece.len());
            run.pieces.push(run.file.append(&piece).or_fail()?);
        }
        Ok(run)
    }

    fn merge(&mut self, runs: Vec<SortedRun>, destination: Destination) -> Result<Batches> {
        let ExternalSorter { scope, schema, order } = self.sorter;
        // A file is deleted once all its runs have been merged, so each pass writes a new one.
        if runs.iter().any(|run| run.file_number == self.files_made) {
            self.file = None;
        }
        let batch_bytes = match destination {
            Destination::Run => PIECE_BYTES,
            Destination::Output => BATCH_BYTES.min(self.largest_load / 4),
        };
        let runs = runs.into_iter().map(|run| self.sorter.read_run(run));
        let input = datafusion::partitioned_input(runs, schema.clone())?;
        let plan = SortPreservingMergeExec::new(order.clone(), input);
        datafusion::run(scope, plan, OnRefusal::Continue, self.total.rows_in(batch_bytes))
    }

    fn fan_in(&self, runs: &[SortedRun]) -> usize {
        self.largest_load / runs.iter().map(|run| run.largest_piece).fold(1, usize::max)
    }
}

impl ExternalSorter {
    pub(super) fn sort(&self, input: Batches) -> Result<Batches> {
        let total = Volume::default();
        sort_externally(Sorting {
            sorter: self,
            input: Some(input),
            total,
            largest_load: 0,
            file: None,
            files_made: 0,
        })
    }

    fn read_run(&self, run: SortedRun) -> Batches {
        let task = self.scope.task().clone();
        flattened(run.pieces.into_iter().map(move |piece| {
            let bytes = run.file.read(piece).map_err(|error| task.block_lost(error)).or_fail()?;
            let (_, batches) = decode(bytes)?;
            Ok(listed(batches))
        }))
    }
}
