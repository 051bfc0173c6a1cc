//! Values into text.

use firesteel_parser::ast::Mode;
use firesteel_types::interval::{DAY_TIME_SIZES, HOUR, MINUTE, SECOND};
use firesteel_types::{Type, Value};

use crate::calendar::{Zone, date_text, fraction_text, local_text};
use crate::decimal;
use crate::formats::variant;

#[derive(Clone)]
pub struct Printer {
    zone: Zone,
    /// As `show` prints, which differs from a cast for nulls and bytes.
    is_for_people: bool,
    allows_exponents: bool,
}

/// As Java prints it.
pub(crate) fn double_text(number: f64, is_single: bool) -> String {
    if !number.is_finite() {
        return if number.is_nan() {
            "NaN"
        } else if number > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }
        .to_owned();
    }
    // Between two texts that are equally near, this picks the even one, as Java does.
    let mut buffer = ryu::Buffer::new();
    let shortest =
        if is_single { buffer.format_finite(number as f32) } else { buffer.format_finite(number) };
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return shortest.to_owned();
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(number < 0.0));
    let all = mantissa.replace('.', "");
    let (digits, zeros) = (all.trim_matches('0'), all.len() - all.trim_start_matches('0').len());
    // Java gives at least two digits, and picks those nearest the true value.
    if digits.len() == 1 {
        return format!("{number:.1E}");
    }
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let exponent = exponent.parse().unwrap_or(0) + point as i32 - zeros as i32 - 1;
    format!("{sign}{}.{}E{exponent}", &digits[..1], &digits[1..])
}

impl Printer {
    pub fn new(zone: Zone) -> Self {
        Self { zone, is_for_people: false, allows_exponents: false }
    }

    pub(crate) fn in_mode(self, mode: Mode) -> Self {
        Self { allows_exponents: mode != Mode::Ansi, ..self }
    }

    /// As `show` prints it.
    pub fn shown(&self, value: &Value, ty: &Type) -> String {
        Self { is_for_people: true, ..self.clone() }.text(value, ty)
    }

    /// As a cast gives it.
    pub fn text(&self, value: &Value, ty: &Type) -> String {
        let joined = |parts: &mut dyn Iterator<Item = String>| Vec::from_iter(parts).join(", ");
        match (value, ty) {
            (Value::Null, _) => if self.is_for_people { "NULL" } else { "null" }.to_owned(),
            (Value::Bool(flag), _) => flag.to_string(),
            (Value::Int(days), Type::Date) => date_text(*days),
            (Value::Int(instant), Type::Timestamp) => local_text(self.zone.local(*instant)),
            (Value::Int(local), Type::TimestampNtz) => local_text(*local),
            (Value::Int(span), Type::YearMonth(..) | Type::DayTime(..)) => span_text(*span, ty),
            (Value::Int(number), _) => number.to_string(),
            (Value::Float(number), _) => double_text(*number, *ty == Type::Float),
            (Value::Decimal(number), _) if self.allows_exponents => {
                decimal::java_text(*number, ty.scale())
            }
            (Value::Decimal(number), _) => decimal::plain_text(*number, ty.scale()),
            (Value::Text(text), _) => text.clone(),
            (Value::Bytes(bytes), _) if self.is_for_people => {
                format!(
                    "[{}]",
                    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))).join(" ")
                )
            }
            (Value::Bytes(bytes), _) => String::from_utf8_lossy(bytes).into_owned(),
            (Value::List(items), Type::Array(element, _)) => {
                format!("[{}]", joined(&mut items.iter().map(|it| self.text(it, element))))
            }
            (Value::List(entries), Type::Map(keys, values, _)) => {
                let entry = |it: &Value| {
                    format!(
                        "{} -> {}",
                        self.text(&it.items()[0], keys),
                        self.text(&it.items()[1], values)
                    )
                };
                format!("{{{}}}", joined(&mut entries.iter().map(entry)))
            }
            (Value::List(parts), Type::Interval) => {
                interval_text(&Vec::from_iter(parts.iter().filter_map(Value::int)))
            }
            (Value::List(_), Type::Variant) => variant::decode(value)
                .map_or_else(|error| error.to_string(), |tree| variant::text(&tree, &self.zone)),
            (Value::List(items), _) => format!(
                "{{{}}}",
                joined(
                    &mut items.iter().zip(ty.fields()).map(|(it, field)| self.text(it, &field.ty))
                )
            ),
        }
    }
}

fn span_text(span: i64, ty: &Type) -> String {
    let (sizes, first, last): (&[i64], _, _) = match ty {
        Type::YearMonth(first, last) => (&[12, 1], *first, *last),
        Type::DayTime(first, last) => (&DAY_TIME_SIZES, *first, *last),
        _ => unreachable!("it is an interval"),
    };
    let (mut rest, mut text) = (span.unsigned_abs(), String::from(if span < 0 { "-" } else { "" }));
    for at in first..=last {
        let size = sizes[usize::from(at)] as u64;
        let (separator, width) = match (at == first, sizes.len(), at) {
            (true, 2, _) | (true, _, 0) => ("", 1),
            (true, ..) => ("", 2),
            (false, 2, _) => ("-", 1),
            (false, _, 1) => (" ", 2),
            (false, ..) => (":", 2),
        };
        text += &format!("{separator}{:0width$}", rest / size);
        rest %= size;
    }
    let fraction = if last == 3 { fraction_text(rest as i64) } else { String::new() };
    format!("INTERVAL '{text}{fraction}' {}", &ty.sql()["INTERVAL ".len()..])
}

fn interval_text(parts: &[i64]) -> String {
    let [months, days, micros] = parts[..] else { unreachable!("an interval has three parts") };
    let whole = [
        (months / 12, "years"),
        (months % 12, "months"),
        (days, "days"),
        (micros / HOUR, "hours"),
        (micros % HOUR / MINUTE, "minutes"),
    ];
    let mut words: Vec<_> = whole
        .iter()
        .filter(|(amount, _)| *amount != 0)
        .map(|(amount, unit)| format!("{amount} {unit}"))
        .collect();
    let seconds = micros % MINUTE;
    if seconds != 0 || words.is_empty() {
        words.push(format!(
            "{}{}{} seconds",
            if seconds < 0 { "-" } else { "" },
            seconds.abs() / SECOND,
            fraction_text(seconds.abs())
        ));
    }
    words.join(" ")
}
