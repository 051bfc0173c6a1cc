//! Arrays whose length is an argument. Each is measured before it is made.

use std::iter;

use arrow::array::{ArrayRef, Int64Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use firesteel_types::interval::DAY;
use firesteel_types::{Result, Type, Value, analysis};

use super::bad_argument;
use super::intervals::step_parts;
use crate::arrays::list;
use crate::calendar::Zone;
use crate::coercion::Text;
use crate::kernel::{Call, Reader};
use crate::registry::Registry;
use crate::sizes::{self, bytes_in, check_bytes, check_column, checked_elements};
use crate::{Builder, Expr, physical};

pub(super) fn register(r: &mut Registry) {
    r.add("array_repeat", "T, int -> array<T>", repeat);
    for signature in ["any, any", "any, any, any"] {
        r.typed("sequence", signature, sequence_type, |c| {
            if c.types[0].is_integral() { integers(c) } else { times(c) }
        });
    }
}

/// Lists of `values`, with a null list wherever there is no length.
fn lists(lengths: &[Option<usize>], values: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let present = NullBuffer::from_iter(lengths.iter().map(Option::is_some));
    list(offsets, values, Some(present).filter(|present| present.null_count() > 0))
}

fn repeat(c: &Call<'_>) -> Result<ArrayRef> {
    let (items, counts) = (&c.args[0], Reader::<i64>::new(&c.args[1]));
    let item_of = |row: usize| row.min(items.len() - 1);
    let mut lengths = Vec::with_capacity(c.rows);
    let mut total_bytes = 0;
    for row in 0..c.rows {
        let length = counts.get(row).map(|it| checked_elements("array_repeat", it)).transpose()?;
        let item_bytes = bytes_in(items, item_of(row)..item_of(row) + 1).max(1);
        let bytes = item_bytes * length.unwrap_or(0);
        check_bytes("array_repeat", bytes)?;
        total_bytes += bytes;
        lengths.push(length);
    }
    check_column(total_bytes, c.rows)?;
    let copies = |(row, length): (usize, &Option<usize>)| {
        iter::repeat_n(item_of(row) as u32, length.unwrap_or(0))
    };
    let indices = UInt32Array::from(Vec::from_iter(lengths.iter().enumerate().flat_map(copies)));
    Ok(lists(&lengths, sizes::take(items, &indices, c.rows)?))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn sequence_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let is_numeric = args[0].ty.is_numeric() || args[1].ty.is_numeric();
    let alike = if is_numeric { args.len() } else { 2 };
    let ty = b.unify("sequence", &mut args[..alike], Text::Refused)?;
    let is_interval = |ty: &Type| ty.is_span() || matches!(ty, Type::Interval | Type::Null);
    let steps_by_interval = args.get(2).is_none_or(|step| is_interval(&step.ty));
    if ty.is_integral() || (ty.is_datetime() && steps_by_interval) {
        return Ok(Type::array(ty, false));
    }
    Err(analysis!(
        "DATATYPE_MISMATCH.SEQUENCE_WRONG_INPUT_TYPES",
        "`sequence` takes integers, or dates or timestamps and an interval."
    ))
}

fn direction(start: i64, stop: i64) -> i64 {
    if stop < start { -1 } else { 1 }
}

/// How many elements lie from `start` to `stop`.
fn length_of(start: i64, stop: i64, step: i128) -> Result<usize> {
    if start == stop {
        return Ok(1);
    }
    if step.signum() != direction(start, stop).into() {
        return Err(bad_argument("sequence", "the step does not lead from the start to the end"));
    }
    let steps = (i128::from(stop) - i128::from(start)) / step;
    checked_elements("sequence", i64::try_from(steps + 1).unwrap_or(i64::MAX))
}

fn integers(c: &Call<'_>) -> Result<ArrayRef> {
    let [starts, stops] = [0, 1].map(|at| Reader::<i64>::new(&c.args[at]));
    let steps = c.args.get(2).map(Reader::<i64>::new);
    let bounds_and_step = |row: usize| {
        let (start, stop) = (starts.get(row)?, stops.get(row)?);
        let step = steps.as_ref().map_or(Some(direction(start, stop)), |steps| steps.get(row))?;
        Some((start, stop, step))
    };
    let mut numbers = Vec::new();
    let mut lengths = Vec::with_capacity(c.rows);
    for row in 0..c.rows {
        let Some((start, stop, step)) = bounds_and_step(row) else {
            lengths.push(None);
            continue;
        };
        let length = length_of(start, stop, step.into())?;
        check_column((numbers.len() + length) * size_of::<i64>(), c.rows)?;
        numbers.extend((0..length as i64).map(|n| start.wrapping_add(n.wrapping_mul(step))));
        lengths.push(Some(length));
    }
    let values = arrow::compute::cast(&Int64Array::from(numbers), &physical(c.types[0]))?;
    Ok(lists(&lengths, values))
}

/// Of dates or timestamps.
fn times(c: &Call<'_>) -> Result<ArrayRef> {
    const DAYS_IN_THE_SHORTEST_MONTH: i64 = 28;
    let ty = c.types[0];
    let zone = if *ty == Type::Timestamp { c.env.zone()? } else { Zone::UTC };
    let unit = if *ty == Type::Date { DAY } else { 1 };
    let sequence = |start: i64, stop: i64, [months, days, micros]: [i64; 3]| {
        let sign = direction(start, stop);
        let (start, stop) = (start.saturating_mul(unit), stop.saturating_mul(unit));
        let least_days = months * DAYS_IN_THE_SHORTEST_MONTH + days;
        let least_step = i128::from(least_days) * i128::from(DAY) + i128::from(micros);
        // A day on which the clocks go forward is short, so one more element may fit.
        let most = length_of(start, stop, least_step)? + usize::from(start != stop);
        let instants = (0..most as i64).map(|n| zone.add(start, n * months, n * days, n * micros));
        let is_within = |instant: &i64| if sign > 0 { *instant <= stop } else { *instant >= stop };
        let within = instants.map_while(Result::ok).take_while(is_within);
        Ok(Value::from_iter(within.map(|instant| instant.div_euclid(unit))))
    };
    match c.types.get(2) {
        Some(step_type) => c.map(|start: i64, stop: i64, step: Value| {
            sequence(start, stop, step_parts(&step, step_type))
        }),
        None => {
            c.map(|start: i64, stop: i64| sequence(start, stop, [0, direction(start, stop), 0]))
        }
    }
}
