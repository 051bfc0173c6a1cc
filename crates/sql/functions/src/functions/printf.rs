//! `format_string` and `format_number`, by Java's rules.

use firesteel_types::{Result, Type, Value, unsupported};

use super::bad_argument;
use crate::cast::Printer;
use crate::decimal::{self, Rounding};
use crate::registry::Registry;
use crate::sizes::check_bytes;

const MOST_PLACES: usize = 10_000;

pub(super) fn register(r: &mut Registry) {
    r.add("format_string printf", "string, any... -> string", |c| {
        let printer = Printer::new(c.env.zone()?);
        c.map_all(|all| {
            all[0]
                .text()
                .map(|format| printf(format, &all[1..], &c.types[1..], &printer))
                .transpose()
                .map(Value::from)
        })
    });
    r.add("format_number", "numeric, int -> string?", |c| {
        c.map(|x: Value, places: i64| {
            Some(places as usize)
                .filter(|it| *it <= MOST_PLACES)
                .map(|places| grouped(&fixed(&x, c.types[0], places, Rounding::HalfEven)))
        })
    });
    r.add("format_number", "numeric, string -> string?", |c| {
        c.map(|x: Value, pattern: &str| {
            if pattern.contains(|it| !"#0,.".contains(it)) {
                return Err(unsupported!(
                    "the number pattern '{pattern}'; use only #, 0, a comma and a point"
                ));
            }
            let (whole, fraction) = pattern.split_once('.').unwrap_or((pattern, ""));
            let text = fixed(&x, c.types[0], fraction.len(), Rounding::HalfEven);
            let spare = text
                .bytes()
                .rev()
                .take(fraction.matches('#').count())
                .take_while(|it| *it == b'0')
                .count();
            let (sign, digits) = text[..text.len() - spare]
                .trim_end_matches('.')
                .split_at(usize::from(text.starts_with('-')));
            let zeros =
                whole.matches('0').count().saturating_sub(digits.find('.').unwrap_or(digits.len()));
            let omits_zero = !whole.contains('0') && fraction.contains('0');
            let digits = digits.strip_prefix('0').filter(|_| omits_zero).unwrap_or(digits);
            let text = format!("{sign}{}{digits}", "0".repeat(zeros));
            Ok(if whole.contains(',') || pattern.is_empty() { grouped(&text) } else { text })
        })
    });
}

/// `%f` rounds a double as its shortest text reads, and `format_number` by its exact value.
fn fixed(value: &Value, ty: &Type, places: usize, rounding: Rounding) -> String {
    let kept = places.min(38);
    let digits = match *value {
        Value::Float(x) if x.is_nan() => return "NaN".into(),
        Value::Float(x) if x.is_infinite() => return if x > 0.0 { "∞" } else { "-∞" }.into(),
        Value::Float(x) if rounding == Rounding::HalfEven && x.abs() < 1e15 => {
            return format!("{x:.places$}");
        }
        Value::Float(x) => match decimal::from_double(x.abs(), kept as i64, rounding) {
            Some(digits) => format!(
                "{}{}",
                if x.is_sign_negative() { "-" } else { "" },
                decimal::plain_text(digits, kept as u8)
            ),
            None => x.to_string(),
        },
        Value::Decimal(x) => {
            let scale = ty.scale().min(kept as u8);
            let size = decimal::shift(x.abs(), i64::from(scale) - i64::from(ty.scale()), rounding);
            format!(
                "{}{}",
                if x < 0 { "-" } else { "" },
                decimal::plain_text(size.unwrap_or(x.abs()), scale)
            )
        }
        _ => value.int().unwrap_or(0).to_string(),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    if places == 0 { whole.to_owned() } else { format!("{whole}.{fraction:0<places$.places$}") }
}

fn grouped(number: &str) -> String {
    let (start, end) =
        (usize::from(number.starts_with('-')), number.find('.').unwrap_or(number.len()));
    let mut text = number.to_owned();
    if number.is_ascii() && number != "NaN" {
        (start + 1..end).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    text
}

fn printf(format: &str, values: &[Value], types: &[&Type], printer: &Printer) -> Result<String> {
    let malformed =
        |why: &str| bad_argument("format_string", format_args!("the format '{format}' {why}"));
    let (mut out, mut rest, mut next) = (String::new(), format, 0..);
    while let Some((plain, after)) = rest.split_once('%') {
        out += plain;
        check_bytes("format_string", out.len())?;
        let end = after
            .find(|it: char| it.is_ascii_alphabetic() || it == '%')
            .ok_or_else(|| malformed("ends too soon"))?;
        let (spec, conversion) = (&after[..end], after.as_bytes()[end]);
        rest = &after[end + 1..];
        if let b'%' | b'n' = conversion {
            out.push(if conversion == b'n' { '\n' } else { '%' });
            continue;
        }
        let (index, spec) =
            spec.split_once('$').map_or((None, spec), |(index, spec)| (Some(index), spec));
        let at =
            index.map_or_else(|| next.next(), |index| index.parse::<usize>().ok()?.checked_sub(1));
        let at = at
            .filter(|at| *at < values.len())
            .ok_or_else(|| malformed("names an argument that is not there"))?;
        let (spec, places) = spec
            .split_once('.')
            .map_or((spec, None), |(spec, places)| (spec, places.parse::<usize>().ok()));
        let (flags, width) = spec.split_at(
            spec.len() - spec.trim_start_matches(['-', '+', ' ', '0', ',', '(', '#']).len(),
        );
        let width = if width.is_empty() {
            0
        } else {
            width.parse().map_err(|_| malformed("has an unknown flag"))?
        };
        if width.max(places.unwrap_or(0)) > MOST_PLACES {
            return Err(malformed("asks for more than 10,000 characters"));
        }
        let (value, ty) = (&values[at], types[at]);
        let bits = || value.int().map(|it| it as u64 & u64::MAX >> (64 - ty.bits().unwrap_or(64)));
        let mut text = match (conversion.to_ascii_lowercase(), value) {
            (b'b', _) => (!matches!(value, Value::Null | Value::Bool(false))).to_string(),
            (b's', _) | (_, Value::Null) => {
                printer.text(value, ty).chars().take(places.unwrap_or(usize::MAX)).collect()
            }
            (b'd', Value::Int(x)) => x.to_string(),
            (b'c', Value::Int(x)) => char::from_u32(*x as u32).unwrap_or('?').into(),
            (b'x', Value::Int(_)) => {
                format!("{}{:x}", if flags.contains('#') { "0x" } else { "" }, bits().unwrap_or(0))
            }
            (b'o', Value::Int(_)) => format!("{:o}", bits().unwrap_or(0)),
            (b'f' | b'e', Value::Float(x)) if !x.is_finite() => printer.text(value, ty),
            (b'f', Value::Float(_) | Value::Decimal(_)) => {
                fixed(value, ty, places.unwrap_or(6), Rounding::HalfUp)
            }
            (b'e', Value::Float(x)) => {
                let text = format!("{x:.*e}", places.unwrap_or(6));
                let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
                format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
            }
            (b'g' | b'a' | b't' | b'h', _) => {
                return Err(unsupported!("%{} in format_string", char::from(conversion)));
            }
            _ => {
                return Err(malformed(&format!(
                    "cannot write {} with %{}",
                    ty.sql(),
                    char::from(conversion)
                )));
            }
        };
        if b"dfeE".contains(&conversion) && !value.is_null() {
            text = if flags.contains(',') { grouped(&text) } else { text };
            text = match (text.strip_prefix('-'), flags.chars().find(|it| "+ ".contains(*it))) {
                (Some(magnitude), _) if flags.contains('(') => format!("({magnitude})"),
                (None, Some(sign)) => format!("{sign}{text}"),
                _ => text,
            };
        }
        if flags.contains('0') && !value.is_null() {
            text.insert_str(
                usize::from(text.starts_with(['-', '+', ' ', '('])),
                &"0".repeat(width.saturating_sub(text.len())),
            );
        }
        text = if conversion.is_ascii_uppercase() { text.to_uppercase() } else { text };
        let padding = " ".repeat(width.saturating_sub(text.encode_utf16().count()));
        out += &if flags.contains('-') { text + &padding } else { padding + &text };
    }
    Ok(out + rest)
}
