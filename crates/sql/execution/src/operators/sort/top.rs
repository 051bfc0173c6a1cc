//! Finds the first rows of a sort, without holding the others.
//!
//! It gathers rows, and now and then sorts them and keeps the best. The worst of those is then a
//! *threshold*, and a later row is not even copied unless it comes before that.

use arrow::array::{BooleanArray, RecordBatch, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use firesteel_engine::Task;
use firesteel_functions::layouts::to_standard;
use firesteel_tables::batches::{Batches, listed, size, standardize, standardized};
use firesteel_types::Result;

use super::Order;
use super::external::{memory_to_sort, sort_in_memory, sort_spilling};
use crate::operators::limit::Limit;
use crate::operators::memory::{OnRefusal, OperatorMemory};

/// Fewer rows than this are not worth a sort of their own.
const LEAST_ROWS_TO_SORT: usize = 256;

/// The first `limit` rows of `input`, which may have any layouts.
pub(super) fn top_rows(
    task: &Task,
    order: &Order,
    mut input: Batches,
    limit: usize,
) -> Result<Batches> {
    let mut memory = OperatorMemory::new(task, OnRefusal::Spill);
    let mut held = Vec::new();
    let mut threshold: Option<RecordBatch> = None;
    let mut new_rows = 0;
    while let Some(mut batch) = input.next().transpose()? {
        if let Some(threshold) = &threshold {
            batch = rows_before(order, &batch, threshold)?;
        }
        if batch.num_rows() == 0 {
            continue;
        }
        let batch = standardize(batch)?;
        let has_room = memory.try_grow(memory_to_sort(size(&batch), batch.num_rows()));
        new_rows += batch.num_rows();
        held.push(batch);
        if has_room && new_rows < limit.max(LEAST_ROWS_TO_SORT) {
            continue;
        }

        held = Limit::first(limit).apply(sort_in_memory(order, held)?).collect::<Result<_>>()?;
        new_rows = 0;
        let rows: usize = held.iter().map(RecordBatch::num_rows).sum();
        if rows == limit {
            threshold = held.last().map(|last| last.slice(last.num_rows() - 1, 1));
        }
        // Unless as many rows again would fit, it would have to sort them after every batch.
        let held_bytes = memory_to_sort(held.iter().map(size).sum(), rows);
        if !memory.try_resize(2 * held_bytes) {
            drop(memory);
            let all_rows = Box::new(listed(held).chain(standardized(input)));
            return Ok(Limit::first(limit).apply(sort_spilling(task, order, all_rows)?));
        }
        memory.resize(held_bytes);
    }
    Ok(Limit::first(limit).apply(sort_in_memory(order, held)?))
}

/// The rows of `batch` that sort before the only row of `threshold`. A tie came later, and loses.
fn rows_before(order: &Order, batch: &RecordBatch, threshold: &RecordBatch) -> Result<RecordBatch> {
    let mut is_before = vec![false; batch.num_rows()];
    let mut tied_rows: Vec<usize> = (0..batch.num_rows()).collect();
    let keys = order.keys_of(batch.columns()).zip(order.keys_of(threshold.columns()));
    for ((column, options), (bound, _)) in keys {
        let compare = make_comparator(&to_standard(&column)?, &bound, options)?;
        tied_rows.retain(|row| {
            let ordering = compare(*row, 0);
            is_before[*row] = ordering.is_lt();
            ordering.is_eq()
        });
        if tied_rows.is_empty() {
            break;
        }
    }
    Ok(filter_record_batch(batch, &BooleanArray::new(BooleanBuffer::from(is_before), None))?)
}
