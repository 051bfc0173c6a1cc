//! Sorts more rows than fit in memory, as runs on disk that are then merged.
//!
//! DataFusion sorts and merges, but does not spill: once its sorter is refused memory it asks for
//! more in order to write, and fails.

use std::mem;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use firesteel_engine::Scope;
use firesteel_store::{Extent, SpillFile};
use firesteel_tables::batches::{BATCH_BYTES, Batches, decode, encode, flattened, listed, size};
use firesteel_types::{OrFail, Result};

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
    pieces: Vec<Extent>,
    largest_piece: usize,
}

/// As many of the input's rows as the task may hold at once.
struct Load {
    batches: Vec<RecordBatch>,
    volume: Volume,
    is_last: bool,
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

impl ExternalSorter {
    pub(super) fn sort(&self, mut input: Batches) -> Result<Batches> {
        let mut load = self.load(&mut input)?;
        if load.is_last {
            return self.sort_in_memory(load.batches, load.volume.rows_in(BATCH_BYTES));
        }

        let file = self.new_file()?;
        let mut runs = Vec::new();
        let mut total = Volume::default();
        let mut largest_load = 0;
        while !load.batches.is_empty() {
            total.add(load.volume);
            largest_load = largest_load.max(load.volume.bytes);
            let batches = mem::take(&mut load.batches);
            let sorted = self.sort_in_memory(batches, load.volume.rows_in(PIECE_BYTES))?;
            runs.push(self.write_run(&file, sorted)?);
            if !load.is_last {
                load = self.load(&mut input)?;
            }
        }
        drop((input, file));
        self.merge_all(runs, total, largest_load)
    }

    fn load(&self, input: &mut Batches) -> Result<Load> {
        let mut memory = OperatorMemory::new(self.scope.task(), OnRefusal::Spill);
        let mut batches = Vec::new();
        let mut volume = Volume::default();
        for batch in input {
            let batch = batch?;
            let bytes = size(&batch);
            volume.add(Volume { rows: batch.num_rows(), bytes, widest_row: widest_row(&batch) });
            batches.push(batch);
            if !memory.try_grow(bytes * MEMORY_PER_BYTE) {
                return Ok(Load { batches, volume, is_last: false });
            }
        }
        Ok(Load { batches, volume, is_last: true })
    }

    /// Merges in several passes if a piece of each run would not fit in `memory_bytes`.
    fn merge_all(
        &self,
        mut runs: Vec<SortedRun>,
        total: Volume,
        memory_bytes: usize,
    ) -> Result<Batches> {
        loop {
            let largest_piece = runs.iter().map(|run| run.largest_piece).fold(1, usize::max);
            let fan_in = (memory_bytes / largest_piece).max(2);
            if runs.len() <= fan_in {
                return self.merge(runs, total.rows_in(BATCH_BYTES.min(memory_bytes / 4)));
            }
            let file = self.new_file()?;
            let mut short_runs = mem::take(&mut runs);
            while !short_runs.is_empty() {
                let group = short_runs.split_off(short_runs.len().saturating_sub(fan_in));
                let merged = self.merge(group, total.rows_in(PIECE_BYTES))?;
                runs.push(self.write_run(&file, merged)?);
            }
        }
    }

    fn sort_in_memory(&self, batches: Vec<RecordBatch>, batch_rows: usize) -> Result<Batches> {
        let input = datafusion::input(listed(batches), self.schema.clone())?;
        let plan = SortExec::new(self.order.clone(), input);
        datafusion::run(&self.scope, plan, OnRefusal::Continue, batch_rows)
    }

    fn merge(&self, runs: Vec<SortedRun>, batch_rows: usize) -> Result<Batches> {
        let runs = runs.into_iter().map(|run| self.read_run(run));
        let input = datafusion::partitioned_input(runs, self.schema.clone())?;
        let plan = SortPreservingMergeExec::new(self.order.clone(), input);
        datafusion::run(&self.scope, plan, OnRefusal::Continue, batch_rows)
    }

    fn new_file(&self) -> Result<SpillFile> {
        self.scope.task().spill_file().or_fail()
    }

    fn write_run(&self, file: &SpillFile, rows: Batches) -> Result<SortedRun> {
        let mut run = SortedRun { file: file.clone(), pieces: Vec::new(), largest_piece: 0 };
        for batch in rows {
            self.scope.task().check().or_fail()?;
            let piece = encode(&[batch?])?;
            run.largest_piece = run.largest_piece.max(piece.len());
            run.pieces.push(file.append(&piece).or_fail()?);
        }
        Ok(run)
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
