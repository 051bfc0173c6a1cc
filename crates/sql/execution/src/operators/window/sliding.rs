//! Aggregates over frames that slide, in constant time for each row.
//!
//! A frame is kept in two parts. The *back* is one state, which new rows are added to. The *front*
//! has a state for each of its rows, of that row and all after it in the front, so dropping a row
//! costs nothing. When the front runs out, the whole frame becomes the front. Nothing is ever
//! subtracted, so a huge or infinite value leaves no trace once it has gone.
//!
//! Only the first block of the front has a state for each row. The others have one each.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use firesteel_functions::Preference;
use firesteel_types::Result;

use super::buffer::{Block, RowBuffer};
use super::frames::Frames;
use super::{Picks, Results, WindowEvaluator};
use crate::operators::aggregate::folds::{Fold, FoldUser};
use crate::operators::columns::as_bytes;
use crate::operators::columns_at;

/// An aggregate whose states can be merged. A state of `None` has had no rows.
pub(super) trait Mergeable {
    type Input: Clone;
    type State: Clone;

    /// Each row's input, or `None` if the row does not count.
    fn inputs(&self, block: &Block) -> Vec<Option<Self::Input>>;
    fn add(&self, state: &mut Option<Self::State>, input: &Self::Input);
    fn merge(&self, earlier: &Self::State, later: &Self::State) -> Self::State;
    fn results(&self, states: Vec<Option<Self::State>>) -> Results;

    /// The row that a state refers to, if it does.
    fn row_of(_: &Self::State) -> Option<usize> {
        None
    }
}

pub(super) struct Sliding<M: Mergeable> {
    aggregate: M,
    frames: Frames,
    /// The front ends here, and the back starts.
    middle: usize,
    end: usize,
    back: Option<M::State>,
    /// The states of the front's first rows, the last row first.
    front_rows: Vec<Option<M::State>>,
    /// The row after those.
    front_rows_end: usize,
    /// For each later block of the front, the last first: its first row, and that row's state.
    front_blocks: Vec<(usize, Option<M::State>)>,
    back_inputs: Inputs<M>,
    front_inputs: Inputs<M>,
}

/// The inputs of the block that was last read at one place.
struct Inputs<M: Mergeable> {
    rows: Range<usize>,
    values: Vec<Option<M::Input>>,
}

impl<M: Mergeable> Inputs<M> {
    /// Moves to the block that has `row`.
    #[inline]
    fn seek(&mut self, aggregate: &M, buffer: &mut RowBuffer, row: usize) -> Result<()> {
        if !self.rows.contains(&row) {
            let block = buffer.block(row)?;
            *self = Self { values: aggregate.inputs(&block), rows: block.rows };
        }
        Ok(())
    }

    /// Those of `rows` that are in the block.
    fn within(&self, rows: Range<usize>) -> &[Option<M::Input>] {
        let start = rows.start.max(self.rows.start) - self.rows.start;
        &self.values[start..rows.end.min(self.rows.end) - self.rows.start]
    }
}

impl<M: Mergeable> Sliding<M> {
    pub(super) fn new(aggregate: M, frames: Frames) -> Self {
        Self {
            aggregate,
            frames,
            middle: 0,
            end: 0,
            back: None,
            front_rows: Vec::new(),
            front_rows_end: 0,
            front_blocks: Vec::new(),
            back_inputs: Inputs { rows: 0..0, values: Vec::new() },
            front_inputs: Inputs { rows: 0..0, values: Vec::new() },
        }
    }

    fn slide_to(
        &mut self,
        buffer: &mut RowBuffer,
        frame: Range<usize>,
    ) -> Result<Option<M::State>> {
        if frame.start >= self.end {
            (self.middle, self.end, self.back) = (frame.start, frame.start, None);
        } else if frame.start > self.middle {
            (self.middle, self.back) = (self.end, None);
            self.fill_front(buffer, frame.start..self.middle, None)?;
        }
        while self.end < frame.end {
            self.back_inputs.seek(&self.aggregate, buffer, self.end)?;
            for input in self.back_inputs.within(self.end..frame.end).iter().flatten() {
                self.aggregate.add(&mut self.back, input);
            }
            self.end = frame.end.min(self.back_inputs.rows.end);
        }
        if frame.start == self.middle {
            return Ok(self.back.clone());
        }

        if frame.start >= self.front_rows_end {
            while self.front_blocks.pop_if(|(first_row, _)| *first_row <= frame.start).is_some() {}
            let (end, later) = self.front_blocks.last().cloned().unwrap_or((self.middle, None));
            self.fill_front(buffer, frame.start..end, later)?;
        }
        let front = &self.front_rows[self.front_rows_end - 1 - frame.start];
        Ok(self.merged(front, &self.back))
    }

    /// Works back through `rows` of the front. `later` is the state of the front after them.
    fn fill_front(
        &mut self,
        buffer: &mut RowBuffer,
        mut rows: Range<usize>,
        mut later: Option<M::State>,
    ) -> Result<()> {
        if rows.end == self.middle {
            self.front_blocks.clear();
        }
        loop {
            self.front_inputs.seek(&self.aggregate, buffer, rows.end - 1)?;
            self.front_rows.clear();
            self.front_rows_end = rows.end;
            for input in self.front_inputs.within(rows.clone()).iter().rev() {
                if let Some(input) = input {
                    let mut own = None;
                    self.aggregate.add(&mut own, input);
                    later = self.merged(&own, &later);
                }
                self.front_rows.push(later.clone());
            }
            rows.end = self.front_inputs.rows.start;
            if rows.is_empty() {
                return Ok(());
            }
            self.front_blocks.push((rows.end, later.clone()));
        }
    }

    #[inline]
    fn merged(&self, earlier: &Option<M::State>, later: &Option<M::State>) -> Option<M::State> {
        match (earlier, later) {
            (Some(earlier), Some(later)) => Some(self.aggregate.merge(earlier, later)),
            (only, None) | (None, only) => only.clone(),
        }
    }
}

impl<M: Mergeable> WindowEvaluator for Sliding<M> {
    fn evaluate(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Results> {
        let mut states = Vec::with_capacity(block.rows.len());
        for frame in self.frames.of(buffer, block)? {
            states.push(self.slide_to(buffer, frame)?);
        }
        Ok(self.aggregate.results(states))
    }

    fn first_row_needed(&self) -> usize {
        let first_to_read = match self.frames.only_grow() {
            true => self.back.as_ref().and_then(M::row_of).unwrap_or(self.end),
            false => self.frames.first_row(),
        };
        first_to_read.min(self.frames.first_row_searched())
    }
}

/// A [`Fold`] over the columns at `arguments`.
struct Folding<F> {
    fold: F,
    arguments: Vec<usize>,
    layout: DataType,
}

/// Makes the evaluator of whichever fold computes a call.
pub(super) struct MakeSliding {
    pub(super) frames: Frames,
    pub(super) arguments: Vec<usize>,
    /// The layout of the results.
    pub(super) layout: DataType,
}

impl FoldUser for MakeSliding {
    type Made = Box<dyn WindowEvaluator>;

    fn make<F: Fold>(self, fold: F) -> Self::Made {
        let Self { frames, arguments, layout } = self;
        Box::new(Sliding::new(Folding { fold, arguments, layout }, frames))
    }
}

impl<F: Fold> Mergeable for Folding<F> {
    type Input = F::Input;
    type State = F::State;

    fn inputs(&self, block: &Block) -> Vec<Option<F::Input>> {
        let arguments: Vec<ArrayRef> = columns_at(&block.batch, &self.arguments);
        let input = F::reader(&arguments);
        let mut inputs: Vec<_> = (0..block.rows.len()).map(|row| Some(input(row))).collect();
        for nulls in arguments.iter().filter_map(|argument| argument.nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| inputs[row] = None);
        }
        inputs
    }

    #[inline]
    fn add(&self, state: &mut Option<F::State>, input: &F::Input) {
        F::add(state.get_or_insert(F::EMPTY), *input);
    }

    #[inline]
    fn merge(&self, earlier: &F::State, later: &F::State) -> F::State {
        let mut merged = *earlier;
        F::merge(&mut merged, *later);
        merged
    }

    fn results(&self, states: Vec<Option<F::State>>) -> Results {
        Results::Computed(self.fold.results(states.into_iter(), &self.layout))
    }
}

/// The first argument of the row whose last argument, which is text or binary, is the best.
pub(super) struct Best {
    pub(super) preference: Preference,
    pub(super) arguments: Vec<usize>,
}

/// A row, and its key. The key shares its block's memory.
#[derive(Clone)]
pub(super) struct Candidate {
    row: usize,
    key: Buffer,
}

impl Best {
    fn prefers(&self, later: &Candidate, earlier: &Candidate) -> bool {
        self.preference.prefers_later(later.key.as_slice().cmp(&earlier.key))
    }
}

impl Mergeable for Best {
    type Input = Candidate;
    type State = Candidate;

    fn inputs(&self, block: &Block) -> Vec<Option<Candidate>> {
        let keys = as_bytes(block.batch.column(self.arguments[self.arguments.len() - 1]));
        let candidate = |(offset, row): (usize, usize)| {
            let start = keys.value_offsets()[offset] as usize;
            let key = keys.values().slice_with_length(start, keys.value(offset).len());
            keys.is_valid(offset).then_some(Candidate { row, key })
        };
        block.rows.clone().enumerate().map(candidate).collect()
    }

    fn add(&self, best: &mut Option<Candidate>, later: &Candidate) {
        if best.as_ref().is_none_or(|best| self.prefers(later, best)) {
            *best = Some(later.clone());
        }
    }

    fn merge(&self, earlier: &Candidate, later: &Candidate) -> Candidate {
        if self.prefers(later, earlier) { later } else { earlier }.clone()
    }

    fn results(&self, states: Vec<Option<Candidate>>) -> Results {
        let rows = states.into_iter().map(|best| Some(best?.row)).collect();
        Results::Picked(Picks { column: self.arguments[0], defaults: None, rows })
    }

    fn row_of(best: &Candidate) -> Option<usize> {
        Some(best.row)
    }
}
