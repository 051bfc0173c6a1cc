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
use firesteel_types::{OrFail, Result};

use super::batches::widths::{rows_of_width, widest_row};
use super::batches::{BATCH_BYTES, Batches, decode, encode, flattened, listed, size};
use super::datafusion::{self, Pool};

/// A merge holds a piece of each run.
const PIECE_BYTES: usize = 256 << 10;
/// Sorting and merging hold a copy of the rows' keys beside the rows.
const COPIES: usize = 2;

pub(super) struct Sorter {
    pub(super) scope: Scope,
    pub(super) schema: SchemaRef,
    pub(super) order: LexOrdering,
}

struct Run {
    file: SpillFile,
    pieces: Vec<Extent>,
    largest_piece: usize,
}

/// Of some rows.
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

    fn rows_in(self, bytes: usize) -> usize {
        let average_row = self.bytes.div_ceil(self.rows.max(1)).max(1);
        // Sorting may bring the widest rows together.
        (bytes / average_row).clamp(1, rows_of_width(self.widest_row))
    }
}

impl Sorter {
    pub(super) fn sort(&self, mut input: Batches) -> Result<Batches> {
        let (mut held, volume, mut has_more) = self.gather(&mut input)?;
        if !has_more {
            return self.sorted(held, volume.rows_in(BATCH_BYTES));
        }
        let (file, mut runs) = (self.new_file()?, Vec::new());
        let (mut all, mut last, mut memory) = (Volume::default(), volume, 0);
        while !held.is_empty() {
            all.add(last);
            memory = memory.max(last.bytes);
            let rows = self.sorted(mem::take(&mut held), last.rows_in(PIECE_BYTES))?;
            runs.push(self.write(&file, rows)?);
            if has_more {
                (held, last, has_more) = self.gather(&mut input)?;
            }
        }
        drop((input, file));
        loop {
            let largest = runs.iter().map(|run| run.largest_piece).fold(1, usize::max);
            let at_once = (memory / largest).max(2);
            if runs.len() <= at_once {
                return self.merged(runs, all.rows_in(BATCH_BYTES.min(memory / 4)));
            }
            let (file, mut shorter) = (self.new_file()?, mem::take(&mut runs));
            while !shorter.is_empty() {
                let some = shorter.split_off(shorter.len().saturating_sub(at_once));
                runs.push(self.write(&file, self.merged(some, all.rows_in(PIECE_BYTES))?)?);
            }
        }
    }

    /// As many batches as the task may hold, and whether there may be more.
    fn gather(&self, input: &mut Batches) -> Result<(Vec<RecordBatch>, Volume, bool)> {
        let pool = Pool::new(self.scope.task(), true);
        let (mut held, mut volume) = (Vec::new(), Volume::default());
        for batch in input {
            let batch = batch?;
            let bytes = size(&batch);
            volume.add(Volume { rows: batch.num_rows(), bytes, widest_row: widest_row(&batch) });
            held.push(batch);
            if !pool.try_add(bytes * COPIES) {
                return Ok((held, volume, true));
            }
        }
        Ok((held, volume, false))
    }

    fn sorted(&self, held: Vec<RecordBatch>, batch_rows: usize) -> Result<Batches> {
        let input = datafusion::input(listed(held), self.schema.clone())?;
        let plan = SortExec::new(self.order.clone(), input);
        datafusion::run(&self.scope, plan, false, batch_rows)
    }

    fn merged(&self, runs: Vec<Run>, batch_rows: usize) -> Result<Batches> {
        let runs = runs.into_iter().map(|run| self.read(run));
        let inputs = datafusion::inputs(runs, self.schema.clone())?;
        let plan = SortPreservingMergeExec::new(self.order.clone(), inputs);
        datafusion::run(&self.scope, plan, false, batch_rows)
    }

    fn new_file(&self) -> Result<SpillFile> {
        self.scope.task().spill_file().or_fail()
    }

    fn write(&self, file: &SpillFile, rows: Batches) -> Result<Run> {
        let mut run = Run { file: file.clone(), pieces: Vec::new(), largest_piece: 0 };
        for batch in rows {
            self.scope.task().check().or_fail()?;
            let bytes = encode(&[batch?])?;
            run.largest_piece = run.largest_piece.max(bytes.len());
            run.pieces.push(file.append(&bytes).or_fail()?);
        }
        Ok(run)
    }

    fn read(&self, run: Run) -> Batches {
        let task = self.scope.task().clone();
        flattened(run.pieces.into_iter().map(move |piece| {
            let bytes = run.file.read(piece).map_err(|error| task.block_lost(error)).or_fail()?;
            Ok(listed(decode(bytes)?.1))
        }))
    }
}
