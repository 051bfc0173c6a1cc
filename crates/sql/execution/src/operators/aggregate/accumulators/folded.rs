//! Holds a [`Fold`]'s state for each group, in one array.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int64Type};
use firesteel_functions::Primitive;
use firesteel_functions::layouts::to_standard;
use firesteel_types::Result;

use super::{Accumulator, GroupedRows};
use crate::operators::aggregate::folds::{Fold, FoldUser};

pub(super) struct MakeFolded {
    pub(super) primitive: Primitive,
    /// The layout of the results.
    pub(super) layout: DataType,
}

impl FoldUser for MakeFolded {
    type Made = Box<dyn Accumulator>;

    fn make<F: Fold>(self, fold: F) -> Box<dyn Accumulator> {
        Box::new(Folded {
            fold,
            reads_values: self.primitive != Primitive::Count,
            layout: self.layout,
            states: Vec::new(),
            has_rows: Vec::new(),
            groups_with_rows: 0,
        })
    }
}

/// A state travels as one column for each of its 64-bit words. The first is null if it has no rows.
struct Folded<F: Fold> {
    fold: F,
    /// Whether it needs more of its arguments than their nulls.
    reads_values: bool,
    layout: DataType,
    states: Vec<F::State>,
    /// The groups before this one have all had a row. While no row is skipped, that is every group,
    /// and nothing needs to be noted for each row.
    groups_with_rows: usize,
    /// Whether each group has had a row, once some row has been skipped.
    has_rows: Vec<bool>,
}

impl<F: Fold> Folded<F> {
    const WORDS: usize = size_of::<F::State>() / size_of::<i64>();

    /// Applies `change` to the state of each row's group, unless the row has a null in `columns`.
    #[inline]
    fn apply(
        &mut self,
        columns: &[ArrayRef],
        rows: GroupedRows<'_>,
        change: impl Fn(&mut F::State, usize),
    ) {
        let mask = rows.mask_without_nulls(columns);
        let rows = GroupedRows { mask: mask.as_ref(), ..rows };
        if rows.groups.is_none() {
            // A local state stays in registers.
            let mut state = self.states[0];
            rows.for_each(|row, _| change(&mut state, row));
            self.states[0] = state;
            if rows.mask.map_or(rows.len, |mask| mask.count_set_bits()) > 0 {
                self.groups_with_rows = 1;
            }
            return;
        }

        let states = &mut self.states[..];
        if mask.is_none() && self.has_rows.is_empty() {
            rows.for_each(|row, group| change(&mut states[group], row));
            self.groups_with_rows = states.len();
        } else {
            self.has_rows.resize(states.len(), false);
            let has_rows = &mut self.has_rows[..];
            rows.for_each(|row, group| {
                change(&mut states[group], row);
                has_rows[group] = true;
            });
        }
    }

    fn has_rows(&self, group: usize) -> bool {
        group < self.groups_with_rows || self.has_rows.get(group) == Some(&true)
    }
}

impl<F: Fold> Accumulator for Folded<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups, F::EMPTY);
    }

    fn update(&mut self, arguments: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let arguments = match self.reads_values {
            true => arguments.iter().map(to_standard).collect::<Result<_>>()?,
            false => arguments.to_vec(),
        };
        let input = F::reader(&arguments);
        self.apply(&arguments, rows, |state, row| F::add(state, input(row)));
        Ok(())
    }

    fn merge(&mut self, states: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let mut later = vec![F::EMPTY; rows.len];
        let words: &mut [i64] = bytemuck::cast_slice_mut(&mut later);
        for (position, column) in states.iter().enumerate() {
            let values = column.as_primitive::<Int64Type>().values();
            for (state, value) in words.chunks_exact_mut(Self::WORDS).zip(values) {
                state[position] = *value;
            }
        }
        self.apply(&states[..1], rows, |state, row| F::merge(state, later[row]));
        Ok(())
    }

    fn state_width(&self) -> usize {
        Self::WORDS
    }

    fn states(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let words: &[i64] = bytemuck::cast_slice(&self.states[groups.clone()]);
        let mut nulls: Option<NullBuffer> = (groups.end > self.groups_with_rows)
            .then(|| groups.map(|group| self.has_rows(group)).collect());
        let column = |position: usize| {
            let values = words.chunks_exact(Self::WORDS).map(|state| state[position]);
            Arc::new(Int64Array::new(values.collect(), nulls.take())) as ArrayRef
        };
        Ok((0..Self::WORDS).map(column).collect())
    }

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef> {
        let states = groups.map(|group| self.has_rows(group).then(|| self.states[group]));
        Ok(self.fold.results(states, &self.layout))
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.has_rows.capacity()
    }
}
