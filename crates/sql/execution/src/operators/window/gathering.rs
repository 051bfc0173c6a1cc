//! Aggregates such as `collect_list`, whose states are too large to keep one for each row.
//!
//! Each distinct frame becomes a group of a hash aggregate's accumulator, and is shown all its rows.

use std::ops::Range;
use std::slice;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use firesteel_functions::sizes::widest_value;
use firesteel_functions::{Frame, Place, Primitive};
use firesteel_plan::WindowCall;
use firesteel_tables::batches::{BATCH_BYTES, BATCH_ROWS, check_cancelled};
use firesteel_types::Result;

use super::buffer::{Block, RowBuffer};
use super::frames::Frames;
use super::{Results, WindowEvaluator};
use crate::operators::aggregate::accumulators::{Accumulator, GroupedRows, accumulator};
use crate::operators::widths::rows_of_width;

pub(super) struct Gathering {
    call: WindowCall,
    primitive: Primitive,
    /// The position of its only argument.
    argument: usize,
    frames: Frames,
    /// The frames of the block whose results are going out.
    block_frames: Vec<Range<usize>>,
    /// The last frame that was computed, and its result, since a group may span many blocks.
    last: Option<(Range<usize>, ArrayRef)>,
}

impl Gathering {
    pub(super) fn new(
        call: &WindowCall,
        primitive: Primitive,
        argument: usize,
        frames: Frames,
    ) -> Self {
        Self {
            call: call.clone(),
            primitive,
            argument,
            frames,
            block_frames: Vec::new(),
            last: None,
        }
    }

    /// One result for each of the first of `frames`, and for at least one.
    fn compute(&self, buffer: &mut RowBuffer, frames: &[Range<usize>]) -> Result<ArrayRef> {
        let last_step = self.call.last_step.as_ref();
        let gathered = last_step.map_or(&self.call.output, |step| &step.input);
        let mut accumulator = accumulator(self.primitive, &self.call.args, gathered);
        let mut pending = PendingRows::default();
        let mut groups = 0;
        // Each row of a frame may be copied into its result.
        let mut copied_bytes = 0;
        let row_bytes = buffer.widest_row() + size_of::<i128>();
        while groups < frames.len() && copied_bytes < BATCH_BYTES {
            accumulator.grow(groups + 1);
            for row in frames[groups].clone() {
                if !pending.accepts(row) {
                    pending.flush(&mut *accumulator)?;
                    let block = buffer.block(row)?;
                    pending.source = Some((block.rows, block.batch.column(self.argument).clone()));
                }
                pending.push(row, groups);
            }
            copied_bytes += frames[groups].len() * row_bytes;
            groups += 1;
        }
        pending.flush(&mut *accumulator)?;
        let end = accumulator.batch_end(0..groups);
        let results = accumulator.results(0..end)?;
        let Some(step) = last_step else { return Ok(results) };
        let place = Place::new(0, check_cancelled);
        Frame::new(slice::from_ref(gathered), &[results], end, &place).column(&step.value)
    }
}

impl WindowEvaluator for Gathering {
    fn evaluate(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Results> {
        self.block_frames = self.frames.of(buffer, block)?;
        Ok(Results::Deferred)
    }

    fn first_results(&mut self, buffer: &mut RowBuffer, offsets: Range<usize>) -> Result<ArrayRef> {
        let runs: Vec<&[Range<usize>]> =
            self.block_frames[offsets].chunk_by(|a, b| a == b).collect();
        let distinct_frames: Vec<Range<usize>> = runs.iter().map(|run| run[0].clone()).collect();
        let results = match &self.last {
            Some((frame, result)) if *frame == distinct_frames[0] => result.clone(),
            _ => self.compute(buffer, &distinct_frames)?,
        };
        let repeated = runs.iter().zip(0..results.len() as u32);
        let picks = repeated.flat_map(|(run, number)| std::iter::repeat_n(number, run.len()));
        let picks =
            UInt32Array::from_iter_values(picks.take(rows_of_width(widest_value(&results))));
        let last = picks.value(picks.len() - 1) as usize;
        self.last = Some((distinct_frames[last].clone(), results.slice(last, 1)));
        Ok(take(&results, &picks, None)?)
    }

    fn first_row_needed(&self) -> usize {
        self.frames.first_row().min(self.frames.first_row_searched())
    }
}

/// Rows of one block, each with the frame that it is for, which wait to be shown in one batch.
#[derive(Default)]
struct PendingRows {
    /// The block's rows, and its column of values.
    source: Option<(Range<usize>, ArrayRef)>,
    offsets: Vec<u32>,
    groups: Vec<u32>,
}

impl PendingRows {
    fn accepts(&self, row: usize) -> bool {
        self.offsets.len() < BATCH_ROWS
            && self.source.as_ref().is_some_and(|(rows, _)| rows.contains(&row))
    }

    fn push(&mut self, row: usize, group: usize) {
        let (rows, _) = self.source.as_ref().expect("the row's block has been set");
        self.offsets.push((row - rows.start) as u32);
        self.groups.push(group as u32);
    }

    fn flush(&mut self, accumulator: &mut dyn Accumulator) -> Result<()> {
        let Self { source: Some((_, column)), offsets, groups } = std::mem::take(self) else {
            return Ok(());
        };
        let values = take(&column, &UInt32Array::from(offsets), None)?;
        let rows = GroupedRows { len: groups.len(), groups: Some(&groups), mask: None };
        accumulator.update(&[values], rows)
    }
}
