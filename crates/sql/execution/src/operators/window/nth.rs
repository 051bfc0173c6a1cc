//! The functions that give another row's value: `first`, `last`, `nth_value`, `lag` and `lead`.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::Array;
use arrow::buffer::NullBuffer;
use firesteel_types::Result;

use super::buffer::{Block, RowBuffer};
use super::frames::Frames;
use super::{Picks, Results, WindowEvaluator};

/// Picks the nth row of each frame.
pub(super) struct Nth {
    frames: Frames,
    /// The column that it gives.
    values: usize,
    /// The column that stands in for it when the frame has no such row. Without one, null does.
    defaults: Option<usize>,
    place: Place,
    /// With `IGNORE NULLS`, only the rows that have a value are counted.
    valid_rows: Option<ValidRows>,
    /// No later frame's pick is before this row.
    earliest_pick: usize,
}

/// Which of a frame's rows is wanted. Both count from 1.
#[derive(Clone, Copy)]
pub(super) enum Place {
    FromStart(usize),
    FromEnd(usize),
}

/// The rows with a value that may yet be picked. It holds at most as many as the place counts.
#[derive(Default)]
struct ValidRows {
    rows: VecDeque<usize>,
    /// The next row to look at.
    cursor: usize,
    /// The rows and the nulls of the block that the cursor was last in.
    block: (Range<usize>, Option<NullBuffer>),
}

impl Nth {
    pub(super) fn new(
        frames: Frames,
        arguments: &[usize],
        place: Place,
        skips_nulls: bool,
    ) -> Self {
        Self {
            frames,
            values: arguments[0],
            defaults: arguments.get(1).copied(),
            place,
            valid_rows: skips_nulls.then(ValidRows::default),
            earliest_pick: 0,
        }
    }
}

impl WindowEvaluator for Nth {
    fn evaluate(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Results> {
        let mut rows = Vec::with_capacity(block.rows.len());
        for frame in self.frames.of(buffer, block)? {
            let picked = match (&mut self.valid_rows, self.place) {
                (Some(valid), place) => valid.pick(buffer, self.values, &frame, place)?,
                (None, Place::FromStart(nth)) => frame.clone().nth(nth - 1),
                (None, Place::FromEnd(nth)) => frame.clone().nth_back(nth - 1),
            };
            self.earliest_pick = picked.unwrap_or(frame.start);
            rows.push(picked);
        }
        Ok(Results::Picked(Picks { column: self.values, defaults: self.defaults, rows }))
    }

    fn first_row_needed(&self) -> usize {
        let first_candidate = match &self.valid_rows {
            Some(valid) => valid.rows.front().copied().unwrap_or(valid.cursor),
            None => self.earliest_pick,
        };
        first_candidate.min(self.frames.first_row_searched())
    }
}

impl ValidRows {
    fn pick(
        &mut self,
        buffer: &mut RowBuffer,
        column: usize,
        frame: &Range<usize>,
        place: Place,
    ) -> Result<Option<usize>> {
        while self.rows.pop_front_if(|row| *row < frame.start).is_some() {}
        self.cursor = self.cursor.max(frame.start);
        while self.cursor < frame.end {
            if matches!(place, Place::FromStart(nth) if self.rows.len() == nth) {
                break;
            }
            if !self.block.0.contains(&self.cursor) {
                let block = buffer.block(self.cursor)?;
                self.block = (block.rows, block.batch.column(column).nulls().cloned());
            }
            let (rows, nulls) = &self.block;
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(self.cursor - rows.start)) {
                self.rows.push_back(self.cursor);
            }
            if matches!(place, Place::FromEnd(nth) if self.rows.len() > nth) {
                self.rows.pop_front();
            }
            self.cursor += 1;
        }
        Ok(match place {
            Place::FromStart(nth) => self.rows.get(nth - 1).copied(),
            Place::FromEnd(nth) => self.rows.front().copied().filter(|_| self.rows.len() == nth),
        })
    }
}
