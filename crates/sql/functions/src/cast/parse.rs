//! Text into other types, as leniently as Spark's casts read it.
//!
//! The function for each type takes trimmed text, gives `None` for a bad value, and does not
//! allocate. [`parse`] chooses among them for a single value.

use std::ops::RangeInclusive;

use firesteel_parser::{ast, parse_expression};
use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND, Units, parse_span};
use firesteel_types::{Error, Result, Type, Value, invalid};

use crate::calendar::{Date, Zone};
use crate::decimal::{self, Rounding};

/// The error for text that is not a value of `ty`.
#[cold]
pub(crate) fn malformed(text: &str, ty: &Type) -> Error {
    if ty.is_decimal() && decimal::digits_of(trim(text)).is_some() {
        return decimal::out_of_range(ty);
    }
    invalid!(
        "CAST_INVALID_INPUT",
        "The value '{text:.200}' cannot be cast to {}. Correct it, or use try_cast to get null.",
        ty.sql()
    )
}

/// Without the spaces and control characters at its ends, which a cast ignores.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    let is_blank = |byte: u8| byte <= b' ' || byte == 0x7f;
    match text.as_bytes() {
        [first, .., last] if !is_blank(*first) && !is_blank(*last) => text,
        _ => text.trim_matches(|character: char| character.is_ascii() && is_blank(character as u8)),
    }
}

/// One value of any type. With `is_legacy`, an integer may have a fraction, which is dropped.
pub(crate) fn parse(original: &str, ty: &Type, zone: &Zone, is_legacy: bool) -> Result<Value> {
    let text = trim(original);
    let value = match ty {
        Type::String => Some(original.into()),
        Type::Binary => Some(original.as_bytes().to_vec().into()),
        Type::Boolean => boolean(text).map(Value::Bool),
        Type::Float | Type::Double => double(text, *ty == Type::Float).map(Value::Float),
        Type::Decimal(precision, scale) => decimal(text, *precision, *scale).map(Value::Decimal),
        Type::Interval => Units::parse(text)
            .map(|units| Value::from_iter([units.months, units.days, units.micros])),
        _ => stored_integer(text, ty, zone, is_legacy).map(Value::Int),
    };
    value.ok_or_else(|| malformed(original, ty))
}

/// A value of one of the types that are stored as an integer.
#[inline]
pub(super) fn stored_integer(text: &str, ty: &Type, zone: &Zone, is_legacy: bool) -> Option<i64> {
    match ty {
        Type::Date => date(text).map(|(days, _)| days),
        Type::Timestamp => {
            let (local, own_zone) = timestamp(text, zone)?;
            Some(own_zone.as_ref().unwrap_or(zone).instant(local))
        }
        Type::TimestampNtz => {
            let (days, time) = date(text)?;
            let (micros, _) = time.map_or(Some((0, None)), time_of_day)?;
            days.checked_mul(DAY)?.checked_add(micros)
        }
        Type::YearMonth(..) | Type::DayTime(..) => span(text, ty),
        _ if is_legacy => integer(text, ty).or_else(|| whole_part(text, ty)),
        _ => integer(text, ty),
    }
}

/// Any of the words that Spark takes for true and false, in either case.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_among(["false", "f", "no", "n", "0"]).then_some(false)
}

/// An integer that fits `ty`.
#[inline]
pub(crate) fn integer(text: &str, ty: &Type) -> Option<i64> {
    text.parse().ok().filter(|number| ty.fits(*number))
}

/// What comes before the point of a number with a fraction.
fn whole_part(text: &str, ty: &Type) -> Option<i64> {
    let (whole, fraction) = text.split_once('.')?;
    match whole {
        _ if !fraction.bytes().all(|byte| byte.is_ascii_digit()) => None,
        "" | "+" | "-" if !fraction.is_empty() => Some(0),
        _ => integer(whole, ty),
    }
}

/// A double, or with `is_single` a float. As in Java, it may end in `d` or `f`.
#[inline]
pub(crate) fn double(text: &str, is_single: bool) -> Option<f64> {
    let number = match text.as_bytes() {
        bytes @ [.., b'0'..=b'9' | b'.', b'd' | b'D' | b'f' | b'F'] => &bytes[..bytes.len() - 1],
        bytes => bytes,
    };
    if is_single {
        fast_float2::parse::<f32, _>(number).ok().map(f64::from)
    } else {
        fast_float2::parse(number).ok()
    }
}

/// A decimal's digits at this scale, if they fit this precision.
#[inline]
pub(crate) fn decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    decimal::within(decimal::from_text(text, scale.into(), Rounding::HalfUp)?, precision)
}

/// An interval, either bare or as a whole literal of the same type.
fn span(text: &str, ty: &Type) -> Option<i64> {
    parse_span(text, ty).or_else(|| match parse_expression(text) {
        Ok(ast::Expr::Literal(span, found)) if found == *ty => span.int(),
        _ => None,
    })
}

/// Takes a number from the start of `rest`. It must have as many digits as `lengths` allows.
#[inline(always)]
fn take_digits(rest: &mut &[u8], lengths: RangeInclusive<usize>) -> Option<i64> {
    let mut number = 0_i64;
    let mut length = 0;
    while let Some(digit) = rest.get(length).filter(|byte| byte.is_ascii_digit()) {
        number = number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
        length += 1;
    }
    *rest = &rest[length..];
    lengths.contains(&length).then_some(number)
}

/// Takes `wanted` from the start of `rest`, if it is there.
#[inline(always)]
fn take_byte(rest: &mut &[u8], wanted: u8) -> bool {
    let is_there = rest.first() == Some(&wanted);
    if is_there {
        *rest = &rest[1..];
    }
    is_there
}

/// The microseconds in the digits after a second's point. Further digits are dropped.
#[inline]
pub(crate) fn fraction_micros(digits: &[u8]) -> i64 {
    let digit_at = |at: usize| digits.get(at).map_or(0, |digit| i64::from(digit - b'0'));
    (0..6).fold(0, |micros, at| micros * 10 + digit_at(at))
}

/// The days of a date such as `2025-01-31`, `2025-1` or `2025`, and any text after the space or
/// `T` that may follow a whole date.
#[inline]
pub(crate) fn date(text: &str) -> Option<(i64, Option<&str>)> {
    let mut rest = text.as_bytes();
    let is_negative = !take_byte(&mut rest, b'+') && take_byte(&mut rest, b'-');
    let year = take_digits(&mut rest, 4..=7)?;
    let month = if take_byte(&mut rest, b'-') { take_digits(&mut rest, 1..=2)? } else { 1 };
    let has_day = take_byte(&mut rest, b'-');
    let day = if has_day { take_digits(&mut rest, 1..=2)? } else { 1 };
    let time = match rest {
        [] => None,
        [b' ' | b'T', time @ ..] if has_day => Some(&text[text.len() - time.len()..]),
        _ => return None,
    };
    Some((Date::checked(if is_negative { -year } else { year }, month, day)?, time))
}

/// The microseconds since midnight of a time such as `23:59:59.5`, and any zone that follows it.
#[inline]
fn time_of_day(text: &str) -> Option<(i64, Option<Zone>)> {
    let mut rest = text.as_bytes();
    let mut micros = take_digits(&mut rest, 1..=2).filter(|hour| *hour < 24)? * HOUR;
    for unit in [MINUTE, SECOND] {
        if rest.is_empty() {
            break;
        }
        rest = rest.strip_prefix(b":")?;
        micros += take_digits(&mut rest, 1..=2).filter(|count| *count < 60)? * unit;
    }
    if take_byte(&mut rest, b'.') {
        let length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        micros += fraction_micros(&rest[..length]);
        rest = &rest[length..];
    }
    let zone = match &text[text.len() - rest.len()..] {
        "" => None,
        name => Some(Zone::new(name.trim()).ok()?),
    };
    Some((micros, zone))
}

/// The local time, and the zone if the text has one. A time alone is today's in `zone`.
#[inline]
pub(crate) fn timestamp(text: &str, zone: &Zone) -> Option<(i64, Option<Zone>)> {
    let (days, time) = match date(text) {
        Some((days, time)) => (Some(days), time),
        None if text.starts_with('T') || text.contains(':') => {
            (None, Some(text.strip_prefix('T').unwrap_or(text)))
        }
        None => return None,
    };
    let (micros, own_zone) = time.map_or(Some((0, None)), time_of_day)?;
    let today =
        || own_zone.as_ref().unwrap_or(zone).day_of(jiff::Timestamp::now().as_microsecond());
    let local = days.unwrap_or_else(today).checked_mul(DAY)?.checked_add(micros)?;
    Some((local, own_zone))
}
