//! Windows that only count the rows before each row, and so hold one batch however large a group is.

use std::sync::Arc;

use arrow::array::{Int32Array, RecordBatch};
use arrow::compute::partition;
use firesteel_functions::{Ranking, value_at};
use firesteel_plan::WindowFunction;
use firesteel_tables::batches::new_batch;
use firesteel_types::{Result, Value, runtime};

use super::Window;
use crate::operators::{columns_at, positions_of};

pub(super) struct StreamingRanks {
    /// For each call, which of the counts it gives.
    calls: Vec<fn(&Ranks) -> i32>,
    group_changes: ChangeDetector,
    order_changes: ChangeDetector,
    /// The ranks of the last row so far.
    ranks: Ranks,
}

#[derive(Clone, Copy, Default)]
struct Ranks {
    row_number: i32,
    rank: i32,
    dense_rank: i32,
}

/// Finds where some columns' values change, from one batch to the next too.
struct ChangeDetector {
    positions: Vec<usize>,
    last_values: Option<Vec<Value>>,
}

impl StreamingRanks {
    /// `None` if any of the window's calls needs more than the rows before it.
    pub(super) fn new(window: &Window) -> Option<Self> {
        let count_for = |function| -> Option<fn(&Ranks) -> i32> {
            match function {
                WindowFunction::Ranking(Ranking::RowNumber) => Some(|ranks| ranks.row_number),
                WindowFunction::Ranking(Ranking::Rank) => Some(|ranks| ranks.rank),
                WindowFunction::Ranking(Ranking::DenseRank) => Some(|ranks| ranks.dense_rank),
                _ => None,
            }
        };
        let Window { spec, input } = window;
        let detector = |positions| ChangeDetector { positions, last_values: None };
        Some(Self {
            calls: spec.calls.iter().map(|call| count_for(call.function)).collect::<Option<_>>()?,
            group_changes: detector(positions_of(&spec.partition, input)),
            order_changes: detector(positions_of(spec.order.iter().map(|key| &key.attr), input)),
            ranks: Ranks::default(),
        })
    }

    /// The next batch, with a column for each call.
    pub(super) fn add_ranks(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let starts_group = self.group_changes.changes_in(batch)?;
        let starts_rank = self.order_changes.changes_in(batch)?;
        let mut rows = Vec::with_capacity(batch.num_rows());
        for (starts_group, starts_rank) in starts_group.into_iter().zip(starts_rank) {
            if starts_group {
                self.ranks = Ranks::default();
            }
            self.ranks.row_number = self.ranks.row_number.checked_add(1).ok_or_else(|| {
                runtime!(
                    "ARITHMETIC_OVERFLOW",
                    "One key of a window has more rows than an INT can count."
                )
            })?;
            if starts_group || starts_rank {
                self.ranks.rank = self.ranks.row_number;
                self.ranks.dense_rank += 1;
            }
            rows.push(self.ranks);
        }

        let mut columns = batch.columns().to_vec();
        for count in &self.calls {
            columns.push(Arc::new(Int32Array::from_iter_values(rows.iter().map(count))));
        }
        Ok(new_batch(columns, batch.num_rows()))
    }
}

impl ChangeDetector {
    /// For each row, whether it differs from the row before.
    fn changes_in(&mut self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let columns = columns_at(batch, &self.positions);
        let mut changes = vec![false; batch.num_rows()];
        if !columns.is_empty() {
            for run in partition(&columns)?.ranges() {
                changes[run.start] = true;
            }
        }
        let values_at = |row| Some(columns.iter().map(|column| value_at(column, row)).collect());
        changes[0] = self.last_values != values_at(0);
        self.last_values = values_at(batch.num_rows() - 1);
        Ok(changes)
    }
}
