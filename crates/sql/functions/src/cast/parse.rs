//! Text into other types, as leniently as Spark's casts read it.

use firesteel_parser::{ast, parse_expression};
use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND, Units, parse_span};
use firesteel_types::{Error, Result, Type, Value, invalid};

use crate::calendar::{Date, Zone};
use crate::decimal::{self, Rounding};

#[cold]
pub(crate) fn malformed(text: &str, ty: &Type) -> Error {
    invalid!(
        "CAST_INVALID_INPUT",
        "The value '{text:.200}' cannot be cast to {}. Correct it, or use try_cast to get null.",
        ty.sql()
    )
}

/// With `is_legacy`, an integer may have a fraction, which is dropped.
pub(crate) fn parse(original: &str, ty: &Type, zone: &Zone, is_legacy: bool) -> Result<Value> {
    let text = original.trim_matches(|it: char| it <= ' ' || it == '\x7f');
    let value = match ty {
        Type::String => Some(original.into()),
        Type::Binary => Some(original.as_bytes().to_vec().into()),
        Type::Boolean => match &*text.to_ascii_lowercase() {
            "t" | "true" | "y" | "yes" | "1" => Some(true.into()),
            "f" | "false" | "n" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        Type::Float | Type::Double => double(text, *ty == Type::Float).map(Value::Float),
        Type::Decimal(precision, scale) => {
            let (digits, own) = decimal::digits_of(text).ok_or_else(|| malformed(original, ty))?;
            let number = decimal::shift_wide(digits, i64::from(*scale) - own, Rounding::HalfUp);
            Some(
                number
                    .and_then(|it| decimal::within(it, *precision))
                    .ok_or_else(|| decimal::out_of_range(ty))?
                    .into(),
            )
        }
        Type::Date => date(text).map(|(days, _)| days.into()),
        Type::Timestamp => timestamp(text, zone)
            .map(|(local, own)| own.as_ref().unwrap_or(zone).instant(local).into()),
        Type::TimestampNtz => {
            date(text).and_then(|_| timestamp(text, zone)).map(|(local, _)| local.into())
        }
        Type::Interval => Units::parse(text)
            .map(|units| Value::from_iter([units.months, units.days, units.micros])),
        Type::YearMonth(..) | Type::DayTime(..) => {
            match parse_span(text, ty).ok_or_else(|| parse_expression(text)) {
                Ok(span) => Some(span.into()),
                Err(Ok(ast::Expr::Literal(span, found))) if found == *ty => Some(span),
                Err(_) => None,
            }
        }
        _ => match text
            .split_once('.')
            .filter(|(_, fraction)| is_legacy && fraction.bytes().all(|it| it.is_ascii_digit()))
        {
            Some(("" | "+" | "-", fraction)) if !fraction.is_empty() => Some(0.into()),
            found => integer(found.map_or(text, |(whole, _)| whole), ty).map(Value::Int),
        },
    };
    value.ok_or_else(|| malformed(original, ty))
}

pub(crate) fn integer(text: &str, ty: &Type) -> Option<i64> {
    text.parse().ok().filter(|number| ty.fits(*number))
}

pub(crate) fn double(text: &str, is_single: bool) -> Option<f64> {
    let is_suffixed = text.ends_with(['d', 'D', 'f', 'F'])
        && text[..text.len() - 1].ends_with(|it: char| it.is_ascii_digit() || it == '.');
    let text = &text[..text.len() - usize::from(is_suffixed)];
    if is_single { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

/// A number of as many digits as `lengths` allows, and the rest of the text.
fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<(i64, &str)> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    Some((text[..length].parse().ok().filter(|_| lengths.contains(&length))?, &text[length..]))
}

/// Also gives what follows the space or `T` after a whole date.
pub(crate) fn date(text: &str) -> Option<(i64, Option<&str>)> {
    let (year, mut rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text), 4..=7)?;
    let mut parts = Vec::new();
    while let Some(more) = rest.strip_prefix('-').filter(|_| parts.len() < 2) {
        let (number, after) = digits(more, 1..=2)?;
        parts.push(number);
        rest = after;
    }
    let time = if rest.is_empty() {
        None
    } else {
        Some(rest.strip_prefix([' ', 'T']).filter(|_| parts.len() == 2)?)
    };
    let part = |at: usize| parts.get(at).copied().unwrap_or(1);
    Some((Date::checked(if text.starts_with('-') { -year } else { year }, part(0), part(1))?, time))
}

/// The local time, and the zone if the text has one. A time alone is today's in `zone`.
pub(crate) fn timestamp(text: &str, zone: &Zone) -> Option<(i64, Option<Zone>)> {
    let (days, time) = match date(text) {
        Some((days, time)) => (Some(days), time),
        None if text.starts_with('T') || text.contains(':') => {
            (None, Some(text.strip_prefix('T').unwrap_or(text)))
        }
        None => return None,
    };
    let (mut micros, mut own) = (0, None);
    if let Some(time) = time {
        let mut rest = time;
        for (at, (size, limit)) in [(HOUR, 24), (MINUTE, 60), (SECOND, 60)].into_iter().enumerate()
        {
            let (number, after) =
                digits(if at == 0 { rest } else { rest.strip_prefix(':')? }, 1..=2)
                    .filter(|(it, _)| *it < limit)?;
            (micros, rest) = (micros + number * size, after);
            if rest.is_empty() {
                break;
            }
        }
        if let Some(fraction) = rest.strip_prefix('.') {
            rest = fraction.trim_start_matches(|it: char| it.is_ascii_digit());
            micros += format!("{:0<6.6}", &fraction[..fraction.len() - rest.len()])
                .parse::<i64>()
                .ok()?;
        }
        own = if rest.is_empty() { None } else { Some(Zone::new(rest.trim()).ok()?) };
    }
    let days = days.unwrap_or_else(|| {
        own.as_ref().unwrap_or(zone).day_of(jiff::Timestamp::now().as_microsecond())
    });
    Some((days.checked_mul(DAY)?.checked_add(micros)?, own))
}
