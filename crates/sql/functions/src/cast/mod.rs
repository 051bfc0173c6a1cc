//! Spark's casts.

pub(crate) mod parse;
mod print;

use std::fmt::Display;

use arrow::array::{Array, ArrayRef};
use firesteel_parser::ast::Mode;
use firesteel_types::interval::{DAY_TIME_SIZES, SECOND};
use firesteel_types::{Error, ErrorKind, Result, Type, Value, invalid};

pub use self::print::Printer;
pub(crate) use self::print::double_text;
use crate::arrays::{child, record};
use crate::calendar::overflow;
use crate::decimal::{self, Rounding, out_of_range};
use crate::formats::variant;
use crate::kernel::Call;
use crate::{Env, Flat, nulls, physical};

/// Whether every value survives it.
pub fn is_widening(from: &Type, to: &Type) -> bool {
    match (from.digits(), to) {
        _ if from == to || *from == Type::Null => true,
        _ if from.is_integral() && to.is_integral() => from.bits() <= to.bits(),
        (Some((p, s)), Type::Decimal(q, t)) => s <= *t && p - s <= q - t,
        (_, Type::Double) => from.is_numeric(),
        _ => *to == Type::String,
    }
}

/// Whether some value makes it raise an error.
pub(crate) fn may_fail(from: &Type, to: &Type, mode: Mode) -> bool {
    let reads_bytes_as_text = from.holds(|ty| *ty == Type::Binary) && from != to;
    reads_bytes_as_text || (mode == Mode::Ansi && !is_widening(from, to))
}

pub(crate) fn is_allowed(from: &Type, to: &Type, mode: Mode) -> bool {
    let is_exact = |ty: &Type| ty.digits().is_some();
    match (from, to) {
        (Type::Null | Type::Variant, _) | (_, Type::String) => true,
        (Type::Array(from, _), Type::Array(to, _)) => is_allowed(from, to, mode),
        (Type::Map(a, b, _), Type::Map(c, d, _)) => {
            let keeps_keys = mode == Mode::Ansi || a == c || !gives_nulls(a, c, mode);
            keeps_keys && is_allowed(a, c, mode) && is_allowed(b, d, mode)
        }
        (Type::Struct(from), Type::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| is_allowed(&from.ty, &to.ty, mode))
        }
        (_, Type::Variant) => !from.holds(|ty| {
            matches!(ty, Type::Struct(_) | Type::Map(..) | Type::Interval) || ty.is_span()
        }),
        (Type::String, _) => !to.is_nested() && *to != Type::Null,
        (Type::YearMonth(..), Type::YearMonth(..)) | (Type::DayTime(..), Type::DayTime(..)) => true,
        (Type::Boolean | Type::Timestamp, other) | (other, Type::Boolean | Type::Timestamp)
            if other.is_numeric() =>
        {
            true
        }
        _ if (from.is_span() && is_exact(to)) || (is_exact(from) && to.is_span()) => true,
        (Type::Date | Type::Timestamp, Type::Boolean) | (Type::Boolean, Type::Timestamp) => {
            mode == Mode::Legacy
        }
        (Type::Date, _) if to.is_numeric() => mode == Mode::Legacy,
        (_, Type::Binary) if from.is_integral() => mode == Mode::Legacy,
        _ => {
            from == to
                || (from.is_numeric() && to.is_numeric())
                || (from.is_datetime() && to.is_datetime())
        }
    }
}

/// Whether a schema calls the result nullable, though the argument is not.
pub(crate) fn gives_nulls(from: &Type, to: &Type, mode: Mode) -> bool {
    match (from, to) {
        (Type::Variant, _) | (Type::Timestamp, Type::Byte | Type::Short | Type::Int) => true,
        (_, Type::String | Type::Binary)
        | (Type::Timestamp, Type::Date)
        | (Type::Date, Type::Timestamp) => false,
        (Type::String | Type::Date, _)
        | (_, Type::Date)
        | (Type::Float | Type::Double, Type::Timestamp) => true,
        (_, Type::Decimal(..)) => !is_widening(from, to),
        // These overflow to null, where integers wrap around.
        _ if from.is_span() != to.is_span() => mode == Mode::Legacy,
        _ => to.is_integral() && (from.is_floating() || from.is_decimal()),
    }
}

pub fn cast(array: &ArrayRef, from: &Type, to: &Type, env: &Env) -> Result<ArrayRef> {
    let call = Call {
        args: vec![array.clone()],
        types: vec![from],
        ty: to,
        rows: array.len(),
        env,
        site: None,
    };
    match (from, to) {
        _ if from == to => Ok(array.clone()),
        (Type::Null, _) => Ok(nulls(to, array.len())),
        (Type::Variant, _) => {
            let zone = env.zone()?;
            call.map(|value: Value| variant::to_typed(&variant::decode(&value)?, to, env, &zone))
        }
        (_, Type::Variant) => {
            call.map(|value: Value| variant::encode(&variant::from_typed(value, from)?))
        }
        (Type::Array(..), Type::Array(..)) | (Type::Map(..), Type::Map(..)) => {
            let flat = Flat::new(array)?;
            Ok(flat.with(cast(&flat.values, &from.element(), &to.element(), env)?))
        }
        (Type::Struct(from), Type::Struct(to)) => {
            let field = |at: usize| cast(&child(array, at)?, &from[at].ty, &to[at].ty, env);
            record(
                (0..to.len()).map(field).collect::<Result<_>>()?,
                array.nulls().cloned(),
                array.len(),
            )
        }
        (_, Type::String) => {
            let printer = Printer::new(env.zone()?).in_mode(env.mode);
            let has_bytes = from.holds(|ty| *ty == Type::Binary);
            call.map(|value: Value| {
                if has_bytes {
                    check_utf8(&value, from)?;
                }
                Ok(printer.text(&value, from))
            })
        }
        (Type::String, _) => {
            let zone = env.zone()?;
            call.map(|text: &str| {
                parse::parse(text, to, &zone, call.is_legacy()).map_err(|error| {
                    with_parameters(&call, error, "expression", format_args!("'{text}'"))
                })
            })
        }
        _ if from.is_datetime() && to.is_datetime() => {
            let (before, after) = (call.zone_for(from)?, call.zone_for(to)?);
            call.map(|value: i64| match (from, to) {
                (Type::Date, _) => after.start_of(value),
                (_, Type::Date) => Ok(before.day_of(value)),
                _ => Ok(after.instant(before.local(value))),
            })
        }
        (Type::Date, _) => Ok(nulls(to, array.len())),
        // An interval that ends in seconds keeps their fraction.
        (Type::DayTime(..), Type::DayTime(..)) if unit(to) == SECOND => Ok(array.clone()),
        _ if from.is_span() && to.is_span() => call.map(|span: i64| span - span % unit(to)),
        (_, Type::Binary) => call.map(|number: i64| {
            number.to_be_bytes()[8 - from.bits().unwrap_or(64) as usize / 8..].to_vec()
        }),
        (Type::Boolean, Type::Timestamp) => call.map(|flag: bool| i64::from(flag)),
        (Type::Boolean, _) => {
            cast(&arrow::compute::cast(array, &physical(&Type::Int))?, &Type::Byte, to, env)
        }
        (Type::Float | Type::Double, _) => from_double(&call),
        (Type::Decimal(_, scale), _) => from_decimal(&call, *scale),
        _ => from_integer(&call),
    }
}

/// Spark's strings may hold any bytes, and ours may not. Replacing bytes would make different
/// values equal, and a null would lose them, so this fails even in `try_cast`.
fn check_utf8(value: &Value, ty: &Type) -> Result<()> {
    match (value, ty) {
        (Value::Bytes(bytes), _) => str::from_utf8(bytes).map(drop).map_err(|cause| {
            let message = format_args!(
                "A BINARY value is not valid UTF-8 ({cause}), and a STRING in Firesteel cannot hold such bytes. Keep it as BINARY, or convert it with decode(value, charset), make_valid_utf8 or try_validate_utf8."
            );
            Error::new(ErrorKind::Unsupported, "INVALID_UTF8_STRING", message)
        }),
        (_, Type::Array(..) | Type::Map(..)) => {
            let element = ty.element();
            value.items().iter().try_for_each(|item| check_utf8(item, &element))
        }
        _ => value.items().iter().zip(ty.fields()).try_for_each(|(item, field)| check_utf8(item, &field.ty)),
    }
}

/// What one of an interval's last unit is stored as.
fn unit(ty: &Type) -> i64 {
    match ty {
        Type::YearMonth(_, 0) => 12,
        Type::DayTime(_, last) => DAY_TIME_SIZES[usize::from(*last)],
        Type::Timestamp => SECOND,
        _ => 1,
    }
}

/// Adds Spark's message parameters, unless the error is about to become a null.
#[cold]
fn with_parameters(
    call: &Call<'_>,
    error: Error,
    name: &'static str,
    value: impl Display,
) -> Error {
    if call.env.mode != Mode::Ansi || !error.class().starts_with("CAST_") {
        return error;
    }
    error
        .with(name, value)
        .with("sourceType", format_args!("\"{}\"", call.types[0].sql()))
        .with("targetType", format_args!("\"{}\"", call.ty.sql()))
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

fn from_integer(call: &Call<'_>) -> Result<ArrayRef> {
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

fn from_double(call: &Call<'_>) -> Result<ArrayRef> {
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

fn from_decimal(call: &Call<'_>, own: u8) -> Result<ArrayRef> {
    let shift = |number, scale: u8| {
        decimal::shift(number, i64::from(scale) - i64::from(own), Rounding::HalfUp)
    };
    match call.ty {
        Type::Boolean => call.map(|number: i128| number != 0),
        Type::Float | Type::Double => call.map(|number: i128| decimal::to_double(number, own)),
        Type::Decimal(_, scale) if *scale == own && is_widening(call.types[0], call.ty) => {
            crate::relaid_decimals(&call.args[0], call.ty)
        }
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
