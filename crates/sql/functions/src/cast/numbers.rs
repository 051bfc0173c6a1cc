//! Casts from numbers, and from the timestamps and intervals that are stored as numbers.

use std::fmt::Display;

use arrow::array::ArrayRef;
use firesteel_types::interval::{DAY_TIME_SIZES, SECOND};
use firesteel_types::{Error, Result, Type, invalid};

use super::{double_text, is_widening, parse, with_parameters};
use crate::calendar::overflow;
use crate::decimal::{self, Rounding, out_of_range};
use crate::kernel::Call;
use crate::physical;

/// What one of an interval's last unit is stored as.
pub(super) fn unit(ty: &Type) -> i64 {
    match ty {
        Type::YearMonth(_, 0) => 12,
        Type::DayTime(_, last) => DAY_TIME_SIZES[usize::from(*last)],
        Type::Timestamp => SECOND,
        _ => 1,
    }
}

#[cold]
fn too_wide(call: &Call<'_>, value: impl Display) -> Error {
    let (from, to) = (call.types[0].sql(), call.ty.sql());
    let error = invalid!(
        "CAST_OVERFLOW",
        "The {from} value {value} does not fit {to}. Use try_cast to get null instead."
    );
    let literal_suffix = match call.types[0] {
        Type::Short => "S",
        Type::Long => "L",
        Type::Double => "D",
        Type::Decimal(..) => "BD",
        _ => "",
    };
    with_parameters(call, error, "value", format_args!("{value}{literal_suffix}"))
}

/// Keeps the low bits if ANSI mode is off.
#[inline]
fn narrow(call: &Call<'_>, number: i128, wraps: bool) -> Result<i64> {
    let spare = 128
        - call.ty.bits().unwrap_or(if matches!(call.ty, Type::YearMonth(..)) { 32 } else { 64 });
    let wrapped = number << spare >> spare;
    if wrapped == number || wraps { Ok(wrapped as i64) } else { Err(too_wide(call, number)) }
}

/// Casts the whole batch at once, if the cast is a usual one and every value is ordinary.
pub(super) fn vectorized(call: &Call<'_>) -> Option<Result<ArrayRef>> {
    let (from, to) = (call.types[0], call.ty);
    let spare_bits = 64 - to.bits().unwrap_or(64);
    let if_it_fits = |number: i64| (number << spare_bits >> spare_bits == number).then_some(number);
    let limit = decimal::narrow_limit(to.digits().map_or(0, |(precision, _)| precision));
    let if_in_precision = |number: i64| (number.unsigned_abs() <= limit).then_some(number);
    let (own_scale, scale) = (i64::from(from.scale()), i64::from(to.scale()));
    match to {
        _ if !from.is_numeric() => None,
        _ if to.is_integral() && from.is_floating() => call.vectorized(|number: f64| {
            if_it_fits(number as i64).filter(|_| number.abs() < i64::MAX as f64)
        }),
        Type::Decimal(..) if from.is_floating() => call.vectorized(|number: f64| {
            if_in_precision(decimal::nearest_to_double(number, scale, Rounding::HalfUp)?)
        }),
        _ if from.is_floating() => None,
        Type::Double if from.is_integral() => call.vectorized(|number: i64| Some(number as f64)),
        Type::Double => call.vectorized(|number: i64| decimal::narrow_to_double(number, own_scale)),
        _ if to.is_integral() && from.is_integral() && !is_widening(from, to) => {
            call.vectorized(if_it_fits)
        }
        _ if to.is_integral() && from.is_decimal() => {
            let divisor = decimal::narrow_power(own_scale)?;
            call.vectorized(|number: i64| if_it_fits(number / divisor))
        }
        Type::Decimal(..) if from.is_decimal() && scale == own_scale && is_widening(from, to) => {
            Some(crate::relaid_decimals(&call.args[0], to))
        }
        Type::Decimal(..) if scale >= own_scale => {
            let factor = decimal::narrow_power(scale - own_scale)?;
            call.vectorized(|number: i64| if_in_precision(number.checked_mul(factor)?))
        }
        Type::Decimal(..) => {
            let divisor = decimal::narrow_power(own_scale - scale)?;
            call.vectorized(|number: i64| {
                if_in_precision(decimal::divide(number, divisor, Rounding::HalfUp))
            })
        }
        _ => None,
    }
}

pub(super) fn from_integer(call: &Call<'_>) -> Result<ArrayRef> {
    let (from, to) = (call.types[0], call.ty);
    let (size, wraps) = (unit(from), call.is_legacy() && from.is_integral() && to.is_integral());
    match to {
        _ if from.is_integral() && !to.is_decimal() && is_widening(from, to) => {
            Ok(arrow::compute::cast(&call.args[0], &physical(to))?)
        }
        Type::Boolean => call.map(|number: i64| number != 0),
        Type::Float if size == 1 => call.map(|number: i64| f64::from(number as f32)),
        Type::Float | Type::Double => call.map(|number: i64| number as f64 / size as f64),
        Type::Decimal(precision, scale) => call.map(|number: i64| {
            let (number, own) = if size == SECOND { (number, 6) } else { (number / size, 0) };
            let shifted = decimal::shift(number.into(), i64::from(*scale) - own, Rounding::HalfUp);
            shifted.and_then(|it| decimal::within(it, *precision)).ok_or_else(|| out_of_range(to))
        }),
        Type::Timestamp => call.map(|seconds: i64| seconds.saturating_mul(SECOND)),
        _ if *from == Type::Timestamp => {
            call.map(|micros: i64| narrow(call, micros.div_euclid(SECOND).into(), false))
        }
        _ => call.map(|number: i64| {
            narrow(call, i128::from(number / size) * i128::from(unit(to)), wraps)
        }),
    }
}

pub(super) fn from_double(call: &Call<'_>) -> Result<ArrayRef> {
    match call.ty {
        Type::Boolean => call.map(|number: f64| number != 0.0),
        Type::Double => Ok(call.args[0].clone()),
        Type::Float => call.map(|number: f64| number),
        Type::Decimal(precision, scale) => call.map(|number: f64| {
            let digits = || {
                decimal::from_double(number, (*scale).into(), Rounding::HalfUp)
                    .and_then(|it| decimal::within(it, *precision))
            };
            number.is_finite().then(|| digits().ok_or_else(|| out_of_range(call.ty)))
        }),
        Type::Timestamp => call.map(|seconds: f64| match seconds * 1e6 {
            _ if !seconds.is_finite() => {
                Err(parse::malformed(&double_text(seconds, false), call.ty))
            }
            micros if micros.abs() > i64::MAX as f64 && !call.is_legacy() => {
                Err(too_wide(call, seconds))
            }
            micros => Ok(micros as i64),
        }),
        _ if call.is_legacy() => call.map(|number: f64| {
            narrow(
                call,
                if *call.ty == Type::Long {
                    (number as i64).into()
                } else {
                    (number as i32).into()
                },
                true,
            )
        }),
        _ => call.map(|number: f64| match number {
            _ if number.is_nan() => Err(too_wide(call, number)),
            _ if number == i64::MAX as f64 => narrow(call, i64::MAX.into(), false),
            _ => narrow(call, number as i128, false)
                .map_err(|_| too_wide(call, double_text(number, false))),
        }),
    }
}

pub(super) fn from_decimal(call: &Call<'_>, own: u8) -> Result<ArrayRef> {
    let shift = |number, scale: u8| {
        decimal::shift(number, i64::from(scale) - i64::from(own), Rounding::HalfUp)
    };
    match call.ty {
        Type::Boolean => call.map(|number: i128| number != 0),
        Type::Float | Type::Double => call.map(|number: i128| decimal::to_double(number, own)),
        Type::Decimal(precision, scale) => call.map(|number: i128| {
            shift(number, *scale)
                .and_then(|it| decimal::within(it, *precision))
                .ok_or_else(|| out_of_range(call.ty))
        }),
        Type::Timestamp => call.map(|seconds: i128| {
            let micros = decimal::shift(
                seconds,
                6 - i64::from(own),
                if seconds < 0 { Rounding::Ceiling } else { Rounding::Floor },
            );
            micros.map(|it| it as i64).ok_or_else(overflow)
        }),
        span if span.is_span() => call.map(|number: i128| {
            let stored = if unit(span) == SECOND {
                shift(number, 6)
            } else {
                shift(number, 0).and_then(|it| it.checked_mul(unit(span).into()))
            };
            narrow(call, stored.unwrap_or(i128::MAX), false)
        }),
        _ => call.map(|number: i128| {
            narrow(call, number / decimal::power(own), call.is_legacy())
                .map_err(|_| too_wide(call, decimal::plain_text(number, own)))
        }),
    }
}
