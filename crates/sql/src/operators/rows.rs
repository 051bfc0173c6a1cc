//! Operators that hold one batch at a time.

use std::cell::Cell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{FilterBuilder, take};
use firesteel_scalar::random::XorShift;
use firesteel_scalar::{Attr, Expr, Flat, Frame, Kind, Place};
use firesteel_syntax::Result;
use firesteel_syntax::ast::Sample;

use super::batches::{BATCH_BYTES, BATCH_ROWS, Batches, coalesced, flattened, new_batch, size};
use super::{Operation, Work};

/// A filter from a join's keys is dropped once it has passed nearly all of this many rows.
const TRIAL_ROWS: usize = 50_000;
/// Expressions may make huge values, so they are tried on a few rows before they get whole batches.
const FIRST_ROWS: usize = 128;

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

/// Applies a list of conditions, and learns which of the optional ones are of no use.
pub(crate) struct Conditions {
    /// How many rows each has seen and passed.
    counts: Vec<(usize, usize)>,
}

impl Conditions {
    pub(crate) fn new(count: usize) -> Self {
        Self { counts: vec![(0, 0); count] }
    }

    /// The rows that pass, with the columns of `kept`.
    pub(crate) fn apply(
        &mut self,
        conditions: &[Expr],
        columns: &[Attr],
        batch: &RecordBatch,
        kept: &[Attr],
        place: &Place,
    ) -> Result<RecordBatch> {
        let (mut arrays, mut rows) = (batch.columns().to_vec(), batch.num_rows());
        let mut passed = None::<arrow::buffer::BooleanBuffer>;
        for (condition, (seen, let_through)) in conditions.iter().zip(&mut self.counts) {
            if matches!(&condition.kind, Kind::In(keys) if keys.is_optional)
                && *seen >= TRIAL_ROWS
                && *let_through > *seen / 10 * 9
            {
                continue;
            }
            // What could fail or costs much sees only the rows that are left.
            let is_dear = |left: usize| {
                condition.may_fail()
                    || (left < rows / 4
                        && condition.reads(|attr| attr.ty == firesteel_syntax::Type::String))
            };
            if let Some(mask) = passed.take_if(|mask| is_dear(mask.count_set_bits())) {
                (arrays, rows) = filtered(&arrays, mask)?;
            }
            let mask = Frame::new(columns, &arrays, rows, place).matches(condition)?;
            (*seen, *let_through) = (*seen + rows, *let_through + mask.count_set_bits());
            passed = Some(passed.map_or(mask.clone(), |before| &before & &mask));
        }
        let frame = Frame::new(columns, &arrays, rows, place);
        let arrays = Vec::from_iter(kept.iter().map(|attr| frame.get(attr).clone()));
        let (arrays, rows) =
            passed.map_or(Ok((arrays.clone(), rows)), |mask| filtered(&arrays, mask))?;
        Ok(new_batch(arrays, rows))
    }
}

fn filtered(
    arrays: &[ArrayRef],
    mask: arrow::buffer::BooleanBuffer,
) -> Result<(Vec<ArrayRef>, usize)> {
    let filter = FilterBuilder::new(&BooleanArray::new(mask, None));
    let filter = if arrays.len() > 1 { filter.optimize() } else { filter }.build();
    Ok((arrays.iter().map(|it| filter.filter(it)).collect::<Result<_, _>>()?, filter.count()))
}

/// The expressions stay in the operation, since a volatile one's state goes by its address.
pub(super) fn evaluate(operation: Arc<Operation>, input: Batches, partition: usize) -> Batches {
    let place = Place::new(partition);
    if let Work::Filter(conditions, _) = &operation.work {
        let mut state = Conditions::new(conditions.len());
        return coalesced(Box::new(input.map(move |batch| {
            let Work::Filter(conditions, kept) = &operation.work else {
                unreachable!("it is a filter")
            };
            state.apply(conditions, &operation.inputs[0], &batch?, kept, &place)
        })));
    }
    let copies = if let Work::Expand(rows) = &operation.work { rows.len() } else { 1 };
    let most_rows = Rc::new(Cell::new(FIRST_ROWS));
    let each_copy = sliced(input, most_rows.clone())
        .flat_map(move |batch| (0..copies).map(move |copy| (batch.clone(), copy)));
    Box::new(each_copy.map(move |(batch, copy)| {
        let batch = batch?;
        let mut frame = Frame::new(&operation.inputs[0], batch.columns(), batch.num_rows(), &place);
        let columns = match &operation.work {
            Work::Expand(rows) => batch
                .columns()
                .iter()
                .cloned()
                .map(Ok)
                .chain(rows[copy].iter().map(|it| frame.column(it)))
                .collect::<Result<_>>()?,
            Work::Compute(computed, output) => {
                for (attr, expr) in computed {
                    frame.insert(attr, frame.column(expr)?);
                }
                output.iter().map(|attr| frame.get(attr).clone()).collect()
            }
            _ => unreachable!("it has expressions"),
        };
        let result = new_batch(columns, batch.num_rows());
        let growth = size(&result).saturating_sub(size(&batch)).max(1);
        most_rows.set((BATCH_BYTES * batch.num_rows() / growth).max(1));
        Ok(result)
    }))
}

/// In pieces no longer than their reader asks for at the time.
fn sliced(mut input: Batches, most_rows: Rc<Cell<usize>>) -> Batches {
    let mut rest = None;
    Box::new(iter::from_fn(move || {
        let batch = rest.take().map(Ok).or_else(|| input.next())?;
        Some(batch.map(|batch: RecordBatch| match (batch.num_rows(), most_rows.get()) {
            (rows, most) if rows > most => {
                rest = Some(batch.slice(most, rows - most));
                batch.slice(0, most)
            }
            _ => batch,
        }))
    }))
}

fn taken(batch: &RecordBatch, rows: &UInt32Array) -> Result<Vec<ArrayRef>> {
    Ok(batch.columns().iter().map(|column| take(column, rows, None)).collect::<Result<_, _>>()?)
}

pub(super) fn unnest(input: Batches, list: usize, kept: Vec<usize>, keeps_empty: bool) -> Batches {
    flattened(input.map(move |batch| {
        let batch = batch?;
        let (flat, passed) = (Flat::new(batch.column(list))?, batch.project(&kept)?);
        let elements = |(row, ends): (u32, &[i32])| {
            let padding = (keeps_empty && ends[0] == ends[1]).then_some(None);
            (ends[0] as u32..ends[1] as u32)
                .map(Some)
                .chain(padding)
                .map(move |element| (row, element))
        };
        let pairs = Vec::from_iter((0..).zip(flat.offsets.windows(2)).flat_map(elements));
        let slices = (0..pairs.len()).step_by(BATCH_ROWS).map(move |start| {
            let (rows, elements): (Vec<u32>, Vec<Option<u32>>) =
                pairs[start..].iter().take(BATCH_ROWS).copied().unzip();
            let structs = match flat.values.is_empty() {
                true => arrow::array::new_null_array(flat.values.data_type(), rows.len()),
                false => take(&flat.values, &UInt32Array::from(elements), None)?,
            };
            let (count, fields) = (
                rows.len(),
                (0..structs.as_struct().num_columns())
                    .map(|at| firesteel_scalar::child(&structs, at)),
            );
            Ok(new_batch(
                taken(&passed, &rows.into())?
                    .into_iter()
                    .map(Ok)
                    .chain(fields)
                    .collect::<Result<_>>()?,
                count,
            ))
        });
        Ok(Box::new(slices) as Batches)
    }))
}

/// Gives each row as many times as `copies` says.
fn repeated(input: Batches, mut copies: impl FnMut() -> usize + 'static) -> Batches {
    coalesced(Box::new(input.map(move |batch| {
        let batch = batch?;
        let rows = UInt32Array::from_iter_values(Vec::from_iter(
            (0..batch.num_rows() as u32).flat_map(|row| iter::repeat_n(row, copies())),
        ));
        Ok(new_batch(taken(&batch, &rows)?, rows.len()))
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
