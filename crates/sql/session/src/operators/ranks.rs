//! Windows that only count the rows before each row, and so hold one batch however large a key is.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch};
use arrow::compute::partition;
use firesteel_functions::{Attribute, Ranking, value_at};
use firesteel_plan::{Window, WindowFunction};
use firesteel_types::{Result, Value, runtime};

use super::batches::{Batches, new_batch};

const COUNTING: [Ranking; 3] = [Ranking::RowNumber, Ranking::Rank, Ranking::DenseRank];

/// Finds where some columns' values change, from one batch to the next too.
struct Changes {
    positions: Vec<usize>,
    last: Option<Vec<Value>>,
}

impl Changes {
    fn within(&mut self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let keys = Vec::from_iter(self.positions.iter().map(|at| batch.column(*at).clone()));
        let mut changes = vec![false; batch.num_rows()];
        if !keys.is_empty() {
            partition(&keys)?.ranges().iter().for_each(|run| changes[run.start] = true);
        }
        let row = |at| Some(Vec::from_iter(keys.iter().map(|key| value_at(key, at))));
        changes[0] = self.last != row(0);
        self.last = row(batch.num_rows() - 1);
        Ok(changes)
    }
}

/// For each call, which of the three counts it is. None if any is something else.
pub(super) fn counts_of(window: &Window) -> Option<Vec<usize>> {
    let which = |function| COUNTING.iter().position(|it| WindowFunction::Ranking(*it) == function);
    window.calls.iter().map(|call| which(call.function)).collect()
}

pub(super) fn run(
    input: Batches,
    columns: &[Attribute],
    window: &Window,
    wanted: Vec<usize>,
) -> Batches {
    let changes = |keys: &mut dyn Iterator<Item = &Attribute>| Changes {
        positions: keys.filter_map(|key| columns.iter().position(|it| it == key)).collect(),
        last: None,
    };
    let mut keys = changes(&mut window.partition.iter());
    let mut orders = changes(&mut window.order.iter().map(|key| &key.attr));
    let mut counts = [0_i32; 3];
    Box::new(input.map(move |batch| {
        let batch = batch?;
        let mut rows = Vec::with_capacity(batch.num_rows());
        for (is_new_key, is_new_rank) in
            keys.within(&batch)?.into_iter().zip(orders.within(&batch)?)
        {
            let [number, rank, dense] = counts;
            counts = match number.checked_add(1) {
                _ if is_new_key => [1; 3],
                Some(next) if is_new_rank => [next, next, dense + 1],
                Some(next) => [next, rank, dense],
                None => {
                    return Err(runtime!(
                        "ARITHMETIC_OVERFLOW",
                        "One key of a window has more rows than an INT can count."
                    ));
                }
            };
            rows.push(counts);
        }
        let column = |at: &usize| {
            Arc::new(Int32Array::from_iter_values(rows.iter().map(|it| it[*at]))) as ArrayRef
        };
        Ok(new_batch(
            batch.columns().iter().cloned().chain(wanted.iter().map(column)).collect(),
            rows.len(),
        ))
    }))
}
