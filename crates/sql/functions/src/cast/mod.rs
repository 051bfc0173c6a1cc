//! Spark's casts: which are allowed, and how each is computed.

mod numbers;
pub(crate) mod parse;
pub(crate) mod print;

use std::fmt::Display;

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_parser::ast::Mode;
use firesteel_types::interval::SECOND;
use firesteel_types::{Error, ErrorKind, Result, Type, Value};

use self::numbers::{from_decimal, from_double, from_integer, unit};
pub use self::print::Printer;
pub(crate) use self::print::double_text;
use crate::arrays::{child, record};
use crate::formats::variant;
use crate::kernel::{Call, Output, Reader};
use crate::{Env, Flat, nulls, physical};

/// Whether every value of `from` survives a cast to `to`.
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

/// Whether Spark has such a cast at all.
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

/// Converts a column. The mode of `env` says whether a bad value is an error or becomes null.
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
        (_, Type::String) => to_text(&call),
        (Type::String, _) => from_text(&call),
        _ if from.is_datetime() && to.is_datetime() => {
            let (before, after) = (call.zone_for(from)?, call.zone_for(to)?);
            match (from, to) {
                (Type::Date, _) => call.map(|days: i64| after.start_of(days)),
                (_, Type::Date) => call.map(|instant: i64| before.day_of(instant)),
                _ => call.map(|instant: i64| after.instant(before.local(instant))),
            }
        }
        (Type::Date, _) => Ok(nulls(to, array.len())),
        // An interval that ends in seconds keeps their fraction.
        (Type::DayTime(..), Type::DayTime(..)) if unit(to) == SECOND => Ok(array.clone()),
        _ if from.is_span() && to.is_span() => call.map(|span: i64| span - span % unit(to)),
        (_, Type::Binary) => {
            let unused_bytes = 8 - from.bits().unwrap_or(64) as usize / 8;
            call.write(|out: &mut Vec<u8>, number: i64| {
                out.extend_from_slice(&number.to_be_bytes()[unused_bytes..]);
            })
        }
        (Type::Boolean, Type::Timestamp) => call.map(|flag: bool| i64::from(flag)),
        (Type::Boolean, _) => {
            cast(&arrow::compute::cast(array, &physical(&Type::Int))?, &Type::Byte, to, env)
        }
        _ => numbers::vectorized(&call).unwrap_or_else(|| match from {
            Type::Float | Type::Double => from_double(&call),
            Type::Decimal(_, scale) => from_decimal(&call, *scale),
            _ => from_integer(&call),
        }),
    }
}

fn to_text(call: &Call<'_>) -> Result<ArrayRef> {
    let (column, from) = (&call.args[0], call.types[0]);
    if from.holds(|ty| *ty == Type::Binary) {
        if let Some(binary) = column.as_binary_opt::<i32>()
            && let Ok(texts) = crate::checked_text(binary.clone())
        {
            return Ok(texts);
        }
        check_utf8(column, from)?;
    }
    let printer = Printer::new(call.env.zone()?).in_mode(call.env.mode);
    match from {
        Type::Float | Type::Double => call.write(|out: &mut Vec<u8>, number: f64| {
            print::write_double(out, number, *from == Type::Float);
        }),
        Type::Decimal(_, scale) => {
            call.write(|out: &mut Vec<u8>, number: i128| printer.write_decimal(out, number, *scale))
        }
        _ if from.is_integral() || from.is_datetime() => {
            call.write(|out: &mut Vec<u8>, number: i64| printer.write_integer(out, number, from))
        }
        _ => call.write_rows(|row, out| {
            column.is_valid(row).then(|| printer.write_cell(out, column, row, from))
        }),
    }
}

/// Spark's strings may hold any bytes, and ours may not. Replacing bytes would make different
/// values equal, and a null would lose them, so this fails even in `try_cast`.
fn check_utf8(column: &ArrayRef, ty: &Type) -> Result<()> {
    match ty {
        Type::Binary => {
            let values = Reader::<&[u8]>::new(column);
            let mut present = (0..column.len()).filter_map(|row| values.get(row));
            let Some(cause) = present.find_map(|bytes| str::from_utf8(bytes).err()) else {
                return Ok(());
            };
            let message = format_args!(
                "A BINARY value is not valid UTF-8 ({cause}), and a STRING in Firesteel cannot hold such bytes. Keep it as BINARY, or convert it with decode(value, charset), make_valid_utf8 or try_validate_utf8."
            );
            Err(Error::new(ErrorKind::Unsupported, "INVALID_UTF8_STRING", message))
        }
        Type::Array(..) | Type::Map(..) => check_utf8(&Flat::new(column)?.values, &ty.element()),
        _ => {
            let mut fields = ty.fields().iter().enumerate();
            fields.try_for_each(|(at, field)| check_utf8(&child(column, at)?, &field.ty))
        }
    }
}

fn from_text(call: &Call<'_>) -> Result<ArrayRef> {
    /// Casts each row with `read`, which gets trimmed text.
    fn read_each<T: Output>(call: &Call<'_>, read: impl Fn(&str) -> Option<T>) -> Result<ArrayRef> {
        call.map(|text: &str| {
            call.valid_or(read(parse::trim(text)), || {
                let error = parse::malformed(text, call.ty);
                with_parameters(call, error, "expression", format_args!("'{text}'"))
            })
        })
    }
    let (to, zone, is_legacy) = (call.ty, call.env.zone()?, call.is_legacy());
    match to {
        Type::Binary => Ok(arrow::compute::cast(&call.args[0], &physical(to))?),
        Type::Boolean => read_each(call, parse::boolean),
        Type::Float | Type::Double => {
            read_each(call, |text| parse::double(text, *to == Type::Float))
        }
        Type::Decimal(precision, scale) => {
            read_each(call, |text| parse::decimal(text, *precision, *scale))
        }
        Type::Interval => read_each(call, |text| parse::parse(text, to, &zone, is_legacy).ok()),
        _ => read_each(call, |text| parse::stored_integer(text, to, &zone, is_legacy)),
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
