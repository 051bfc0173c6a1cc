//! An aggregate's groups in memory: their keys, and each call's state for them.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use firesteel_functions::layouts::to_standard;
use firesteel_functions::physical;
use firesteel_tables::batches::{Batches, check_cancelled, new_batch};
use firesteel_types::Result;

use super::accumulators::{Accumulator, GroupedRows, accumulator};
use super::groups::GroupTable;
use super::{Form, Positions};
use crate::operators::columns_at;
use crate::operators::memory::OperatorMemory;
use crate::operators::widths::rows_of_width;

pub(super) struct AggregateTable {
    positions: Arc<Positions>,
    keys: Keys,
    accumulators: Vec<Box<dyn Accumulator>>,
    /// How many rows or states it has taken in.
    pub(super) rows: usize,
}

enum Keys {
    /// There is one group, even of no rows.
    None,
    Hashed(GroupTable),
    /// Each row of one batch is a group of its own, though its key may be another's too.
    Unmerged(Vec<ArrayRef>),
}

impl AggregateTable {
    pub(super) fn new(positions: &Arc<Positions>) -> Result<Self> {
        let keys = match &positions.aggregate.keys[..] {
            [] => Keys::None,
            keys => Keys::Hashed(GroupTable::new(keys.iter().map(|key| physical(&key.ty)))?),
        };
        Ok(Self::with_keys(positions, keys))
    }

    /// A table for one batch of rows, which makes a state of each without looking at its key.
    pub(super) fn unmerged(positions: &Arc<Positions>) -> Self {
        Self::with_keys(positions, Keys::Unmerged(Vec::new()))
    }

    fn with_keys(positions: &Arc<Positions>, keys: Keys) -> Self {
        let calls = positions.aggregate.calls.iter();
        let accumulators =
            calls.map(|call| accumulator(call.primitive, &call.args, &call.output)).collect();
        let mut table = Self { positions: positions.clone(), keys, accumulators, rows: 0 };
        table.grow();
        table
    }

    pub(super) fn groups(&self) -> usize {
        match &self.keys {
            Keys::None => 1,
            Keys::Hashed(table) => table.len(),
            Keys::Unmerged(_) => self.rows,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let key_bytes = if let Keys::Hashed(table) = &self.keys { table.bytes() } else { 0 };
        key_bytes + self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum::<usize>()
    }

    fn grow(&mut self) {
        let groups = self.groups();
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(groups));
    }

    /// Takes in a batch of rows, which may have any layouts, or a batch of states.
    pub(super) fn add(&mut self, batch: &RecordBatch, form: Form) -> Result<()> {
        let key_count = self.positions.keys.len();
        let keys = match form {
            Form::Values => columns_at(batch, &self.positions.keys),
            Form::States => batch.columns()[..key_count].to_vec(),
        };
        let groups = match &mut self.keys {
            Keys::None => None,
            Keys::Hashed(table) => Some(table.assign(&keys)?),
            Keys::Unmerged(held) => {
                *held = keys.iter().map(to_standard).collect::<Result<_>>()?;
                Some((0..batch.num_rows() as u32).collect())
            }
        };
        self.rows += batch.num_rows();
        self.grow();

        let rows = GroupedRows { len: batch.num_rows(), groups: groups.as_deref(), mask: None };
        if form == Form::States {
            let mut columns = &batch.columns()[key_count..];
            for accumulator in &mut self.accumulators {
                let states;
                (states, columns) = columns.split_at(accumulator.state_width());
                accumulator.merge(states, rows)?;
            }
            return Ok(());
        }
        for (accumulator, call) in self.accumulators.iter_mut().zip(&self.positions.calls) {
            let mask = call.filter.map(|position| true_rows(batch.column(position))).transpose()?;
            let arguments = columns_at(batch, &call.arguments);
            accumulator.update(&arguments, GroupedRows { mask: mask.as_ref(), ..rows })?;
        }
        Ok(())
    }

    /// Each group's key, and then its results or its states. The table and `memory` are freed as
    /// soon as the last batch has been made.
    pub(super) fn drain(self, form: Form, memory: Option<OperatorMemory>) -> Batches {
        let mut held = (self.groups() > 0).then_some((self, memory));
        let mut start = 0;
        Box::new(iter::from_fn(move || {
            let (table, _) = held.as_mut()?;
            let groups = start..table.batch_end(start);
            let batch = check_cancelled().and_then(|()| table.batch(groups.clone(), form));
            start = groups.end;
            if start == table.groups() {
                held = None;
            }
            Some(batch)
        }))
    }

    fn batch_end(&mut self, start: usize) -> usize {
        let key_width = if let Keys::Hashed(table) = &self.keys { table.widest_key() } else { 0 };
        let end = self.groups().min(start + rows_of_width(key_width));
        self.accumulators.iter_mut().fold(end, |end, accumulator| accumulator.batch_end(start..end))
    }

    fn batch(&mut self, groups: Range<usize>, form: Form) -> Result<RecordBatch> {
        let mut columns = match &self.keys {
            Keys::None => Vec::new(),
            Keys::Hashed(table) => table.keys(groups.clone())?,
            Keys::Unmerged(keys) => {
                keys.iter().map(|key| key.slice(groups.start, groups.len())).collect()
            }
        };
        for accumulator in &mut self.accumulators {
            match form {
                Form::Values => columns.push(accumulator.results(groups.clone())?),
                Form::States => columns.extend(accumulator.states(groups.clone())?),
            }
        }
        Ok(new_batch(columns, groups.len()))
    }
}

/// The rows in which a condition is true, and so neither false nor null.
fn true_rows(condition: &ArrayRef) -> Result<BooleanBuffer> {
    let condition = to_standard(condition)?;
    let values = condition.as_boolean().values();
    Ok(condition.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner()))
}
