//! Operators that hold one batch at a time.

mod unnest;

use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::take;
use firesteel_functions::random::XorShift;
use firesteel_functions::sizes::is_too_large;
use firesteel_functions::{Frame, Place};
use firesteel_parser::ast::Sample;
use firesteel_tables::Conditions;
use firesteel_types::Result;

pub(super) use self::unnest::unnest;
use super::batches::widths::{rows_of_width, widest_row};
use super::batches::{
    BATCH_BYTES, BATCH_ROWS, Batches, check_cancelled, coalesced, flattened, new_batch, size,
};
use super::{Operation, Work};

/// Expressions may make huge values, so they are tried on a few rows before they get whole batches.
const FIRST_ROWS: usize = 128;
/// Rows that gave too large a column are tried again in this many parts.
const SHRINKAGE: usize = 8;

pub(super) fn range(
    start: i64,
    end: i64,
    step: i64,
    partition: usize,
    partitions: usize,
) -> Batches {
    let (first, step) = (i128::from(start), i128::from(step));
    let count = ((i128::from(end) - first + step - step.signum()) / step).max(0);
    let [from, to] = [partition, partition + 1].map(|at| at as i128 * count / partitions as i128);
    Box::new((from..to).step_by(BATCH_ROWS).map(move |from| {
        let (rows, first) =
            ((to - from).min(BATCH_ROWS as i128) as i64, (first + from * step) as i64);
        let ids = Int64Array::from_iter_values(
            (0..rows).map(|at| first.wrapping_add(at.wrapping_mul(step as i64))),
        );
        Ok(new_batch(vec![Arc::new(ids)], rows as usize))
    }))
}

/// The expressions stay in the operation, since a volatile one's state goes by its address.
pub(super) fn evaluate(operation: Arc<Operation>, input: Batches, partition: usize) -> Batches {
    let place = Place::new(partition, check_cancelled);
    if let Work::Filter(conditions, _) = &operation.work {
        let mut state = Conditions::new(conditions.len());
        return coalesced(Box::new(input.map(move |batch| {
            let Work::Filter(conditions, kept) = &operation.work else {
                unreachable!("it is a filter")
            };
            state.apply(conditions, &operation.inputs[0], &batch?, kept, &place)
        })));
    }
    let mut projection = Projection {
        operation,
        input,
        place,
        most_rows: FIRST_ROWS,
        ceiling: usize::MAX,
        waiting: Vec::new(),
    };
    Box::new(iter::from_fn(move || projection.next_batch().transpose()))
}

/// Computes new columns, for as many rows at a time as give a batch of a good size.
struct Projection {
    operation: Arc<Operation>,
    input: Batches,
    place: Place,
    most_rows: usize,
    /// Lowered when a value on the way to the result proves too large, which the result may not show.
    ceiling: usize,
    /// Rows to be computed, the next last, each with which of an expansion's copies they are.
    waiting: Vec<(RecordBatch, usize)>,
}

impl Projection {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let Some((batch, copy)) = self.waiting.pop() else {
                let Some(batch) = self.input.next().transpose()? else { return Ok(None) };
                let copies = match &self.operation.work {
                    Work::Expand(rows) => rows.len(),
                    _ => 1,
                };
                self.waiting.extend((0..copies).rev().map(|copy| (batch.clone(), copy)));
                continue;
            };
            let rows = batch.num_rows();
            if rows > self.most_rows {
                self.waiting.push((batch.slice(self.most_rows, rows - self.most_rows), copy));
                self.waiting.push((batch.slice(0, self.most_rows), copy));
                continue;
            }
            match self.compute(&batch, copy) {
                Err(error) if is_too_large(&error) && rows > 1 => {
                    self.ceiling = rows.div_ceil(SHRINKAGE);
                    self.most_rows = self.ceiling;
                    self.waiting.push((batch, copy));
                }
                result => {
                    let result = result?;
                    let growth = size(&result).saturating_sub(size(&batch)).max(1);
                    // It creeps back up, so that one wide row does not slow all that follow.
                    self.ceiling = self.ceiling.saturating_add(self.ceiling / 16 + 1);
                    self.most_rows = (BATCH_BYTES * rows / growth).clamp(1, self.ceiling);
                    return Ok(Some(result));
                }
            }
        }
    }

    fn compute(&self, batch: &RecordBatch, copy: usize) -> Result<RecordBatch> {
        let columns = &self.operation.inputs[0];
        let mut frame = Frame::new(columns, batch.columns(), batch.num_rows(), &self.place);
        let results = match &self.operation.work {
            Work::Expand(rows) => {
                let added = rows[copy].iter().map(|value| frame.column(value));
                batch.columns().iter().cloned().map(Ok).chain(added).collect::<Result<_>>()?
            }
            Work::Compute(computed, output) => {
                frame.extend(computed, output)?;
                output.iter().map(|attr| frame.get(attr).clone()).collect()
            }
            _ => unreachable!("it has expressions"),
        };
        Ok(new_batch(results, batch.num_rows()))
    }
}

fn taken(batch: &RecordBatch, rows: &UInt32Array) -> Result<Vec<ArrayRef>> {
    Ok(batch.columns().iter().map(|column| take(column, rows, None)).collect::<Result<_, _>>()?)
}

/// Gives each row as many times as `copies` says.
fn repeated(input: Batches, mut copies: impl FnMut() -> usize + 'static) -> Batches {
    coalesced(flattened(input.map(move |batch| {
        let batch = batch?;
        let most_rows = rows_of_width(widest_row(&batch));
        let counts = Vec::from_iter((0..batch.num_rows()).map(|_| copies()));
        let mut rows = (0..).zip(counts).flat_map(|(row, count)| iter::repeat_n(row, count));
        Ok(Box::new(iter::from_fn(move || {
            let some = UInt32Array::from(Vec::<u32>::from_iter(rows.by_ref().take(most_rows)));
            (!some.is_empty()).then(|| Ok(new_batch(taken(&batch, &some)?, some.len())))
        })) as Batches)
    })))
}

pub(super) fn sample(input: Batches, sample: Sample, partition: usize) -> Batches {
    let mut random = XorShift::new(sample.seed.unwrap_or(0).wrapping_add(partition as i64));
    repeated(input, move || match sample.with_replacement {
        true => random.poisson(sample.high - sample.low),
        false => usize::from((sample.low..sample.high).contains(&random.double())),
    })
}

pub(super) fn thin(input: Batches, stride: usize) -> Batches {
    let mut random = XorShift::new(0);
    repeated(input, move || usize::from(random.double() * (stride as f64) < 1.0))
}

pub(super) fn limit(mut input: Batches, mut skip: usize, count: Option<usize>) -> Batches {
    let mut missing = count.unwrap_or(usize::MAX);
    Box::new(iter::from_fn(move || {
        Some((missing > 0).then(|| input.next())??.map(|batch| {
            let skipped = skip.min(batch.num_rows());
            let kept = missing.min(batch.num_rows() - skipped);
            (skip, missing) = (skip - skipped, missing - kept);
            batch.slice(skipped, kept)
        }))
    }))
}
