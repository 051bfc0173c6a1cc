//! Arrays whose length is an argument. Each is measured before it is made.

use std::iter;

use arrow::array::{Array, ArrayRef, UInt32Array};
use firesteel_types::interval::DAY;
use firesteel_types::{Result, Type, analysis};

use super::bad_argument;
use crate::arrays::lists_of_lengths;
use crate::calendar::Zone;
use crate::coercion::Text;
use crate::kernel::{Call, Native, Reader};
use crate::registry::Registry;
use crate::sizes::{self, bytes_in, check_bytes, check_column, checked_elements};
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.add("array_repeat", "T, int -> array<T>", repeat);
    for signature in ["any, any", "any, any, any"] {
        r.typed("sequence", signature, sequence_type, |c| {
            if c.types[0].is_integral() { integers(c) } else { times(c) }
        });
    }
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
    Ok(lists_of_lengths(&lengths, sizes::take(items, &indices, c.rows)?))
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
    let distance = i128::from(stop) - i128::from(start);
    let steps = if step == 1 { distance } else { distance / step };
    checked_elements("sequence", i64::try_from(steps + 1).unwrap_or(i64::MAX))
}

fn integers(c: &Call<'_>) -> Result<ArrayRef> {
    let push_sequence = |out: &mut Vec<i64>, start: i64, stop: i64, step: i64| {
        let length = length_of(start, stop, step.into())?;
        check_column((out.len() + length) * size_of::<i64>(), c.rows)?;
        out.extend((0..length as i64).map(|n| start.wrapping_add(n.wrapping_mul(step))));
        Ok(())
    };
    let numbers = match c.args.len() {
        3 => c.append(push_sequence)?,
        _ => c.append(|out: &mut Vec<i64>, start: i64, stop: i64| {
            push_sequence(out, start, stop, direction(start, stop))
        })?,
    };
    numbers.into_lists(|numbers| i64::into_array(numbers, None, c.types[0]))
}

/// Of dates or timestamps.
fn times(c: &Call<'_>) -> Result<ArrayRef> {
    const DAYS_IN_THE_SHORTEST_MONTH: i64 = 28;
    let ty = c.types[0];
    let zone = if *ty == Type::Timestamp { c.env.zone()? } else { Zone::UTC };
    let unit = if *ty == Type::Date { DAY } else { 1 };
    let push_sequence = |out: &mut Vec<i64>, start: i64, stop: i64, step: [i64; 3]| {
        let [months, days, micros] = step;
        let sign = direction(start, stop);
        let (start, stop) = (start.saturating_mul(unit), stop.saturating_mul(unit));
        let least_days = months * DAYS_IN_THE_SHORTEST_MONTH + days;
        let least_step = i128::from(least_days) * i128::from(DAY) + i128::from(micros);
        // A day on which the clocks go forward is short, so one more element may fit.
        let most = length_of(start, stop, least_step)? + usize::from(start != stop);
        let instants = (0..most as i64).map(|n| zone.add(start, n * months, n * days, n * micros));
        let is_within = |instant: &i64| if sign > 0 { *instant <= stop } else { *instant >= stop };
        let within = instants.map_while(Result::ok).take_while(is_within);
        out.extend(within.map(|instant| instant.div_euclid(unit)));
        Ok(())
    };
    let times = match c.args.len() {
        3 => c.append(push_sequence)?,
        _ => c.append(|out: &mut Vec<i64>, start: i64, stop: i64| {
            push_sequence(out, start, stop, [0, direction(start, stop), 0])
        })?,
    };
    times.into_lists(|times| i64::into_array(times, None, ty))
}
