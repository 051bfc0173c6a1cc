//! Values into text.

use arrow::array::{Array, AsArray};
use firesteel_parser::ast::Mode;
use firesteel_types::interval::{DAY, DAY_TIME_SIZES, HOUR, MINUTE, SECOND};
use firesteel_types::{Type, Value};

use crate::buffer::{TextBuffer, text_of};
use crate::calendar::{Date, Zone};
use crate::formats::variant;
use crate::{build, decimal, value_at};

/// Writes values of any type as Spark does.
#[derive(Clone)]
pub struct Printer {
    zone: Zone,
    /// As `show` prints, which differs from a cast for nulls and bytes.
    is_for_people: bool,
    allows_exponents: bool,
}

impl Printer {
    /// A printer that shows timestamps in `zone`.
    pub fn new(zone: Zone) -> Self {
        Self { zone, is_for_people: false, allows_exponents: false }
    }

    /// Without ANSI mode, a very small decimal has an exponent.
    pub(crate) fn in_mode(self, mode: Mode) -> Self {
        Self { allows_exponents: mode != Mode::Ansi, ..self }
    }

    /// A value as `show` prints it.
    pub fn shown(&self, value: &Value, ty: &Type) -> String {
        Self { is_for_people: true, ..self.clone() }.text(value, ty)
    }

    /// A value as a cast to `STRING` gives it.
    pub fn text(&self, value: &Value, ty: &Type) -> String {
        text_of(|out| self.write_value(out, value, ty))
    }

    /// Appends what [`text`](Self::text) gives.
    #[inline]
    pub(crate) fn write_value(&self, out: &mut Vec<u8>, value: &Value, ty: &Type) {
        match value {
            Value::Null => out.push_str(if self.is_for_people { "NULL" } else { "null" }),
            Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Value::Int(number) => self.write_integer(out, *number, ty),
            Value::Float(number) => write_double(out, *number, *ty == Type::Float),
            Value::Decimal(number) => self.write_decimal(out, *number, ty.scale()),
            Value::Text(text) => out.push_str(text),
            Value::Bytes(bytes) => self.write_bytes(out, bytes),
            Value::List(_) if *ty == Type::Variant => match variant::decode(value) {
                Ok(tree) => out.push_str(&variant::text(&tree, &self.zone)),
                Err(error) => out.push_display(error),
            },
            Value::List(_) => match build(ty, vec![value.clone()]) {
                Ok(column) => self.write_cell(out, &column, 0, ty),
                Err(error) => out.push_display(error),
            },
        }
    }

    /// Appends the text of one row of a column.
    pub(crate) fn write_cell(&self, out: &mut Vec<u8>, column: &dyn Array, row: usize, ty: &Type) {
        let elements = || {
            let lists = column.as_list::<i32>();
            let offsets = lists.value_offsets();
            (lists.values(), offsets[row] as usize..offsets[row + 1] as usize)
        };
        match ty {
            _ if column.is_null(row) => self.write_value(out, &Value::Null, ty),
            Type::String => out.push_str(column.as_string::<i32>().value(row)),
            Type::Binary => self.write_bytes(out, column.as_binary::<i32>().value(row)),
            Type::Array(element, _) => {
                let (values, positions) = elements();
                write_list(out, b"[]", positions, |out, at| {
                    self.write_cell(out, values, at, element)
                });
            }
            Type::Map(key, value, _) => {
                let (entries, positions) = elements();
                let entries = entries.as_struct();
                write_list(out, b"{}", positions, |out, at| {
                    self.write_cell(out, entries.column(0), at, key);
                    out.push_str(" -> ");
                    self.write_cell(out, entries.column(1), at, value);
                });
            }
            Type::Struct(fields) => {
                let children = column.as_struct().columns().iter().zip(fields.iter());
                write_list(out, b"{}", children, |out, (child, field)| {
                    self.write_cell(out, child, row, &field.ty);
                });
            }
            Type::Interval => {
                let part = |at| value_at(column.as_struct().column(at), row).int().unwrap_or(0);
                write_interval(out, [0, 1, 2].map(part));
            }
            _ => self.write_value(out, &value_at(column, row), ty),
        }
    }

    /// Appends a value of one of the types that are stored as an integer.
    #[inline]
    pub(super) fn write_integer(&self, out: &mut Vec<u8>, number: i64, ty: &Type) {
        match ty {
            Type::Date => write_date(out, number),
            Type::Timestamp => write_local(out, self.zone.local(number)),
            Type::TimestampNtz => write_local(out, number),
            Type::YearMonth(first, last) => write_span(out, number, &YEAR_MONTH, *first, *last),
            Type::DayTime(first, last) => write_span(out, number, &DAY_TIME, *first, *last),
            _ => out.push_integer(number),
        }
    }

    #[inline]
    pub(super) fn write_decimal(&self, out: &mut Vec<u8>, number: i128, scale: u8) {
        if self.allows_exponents {
            decimal::write_java(out, number, scale);
        } else {
            decimal::write_plain(out, number, scale);
        }
    }

    fn write_bytes(&self, out: &mut Vec<u8>, bytes: &[u8]) {
        if !self.is_for_people {
            return out.push_str(&String::from_utf8_lossy(bytes));
        }
        out.push(b'[');
        for (at, byte) in bytes.iter().enumerate() {
            out.push_display(format_args!("{}{byte:02X}", if at > 0 { " " } else { "" }));
        }
        out.push(b']');
    }
}

/// Appends items between brackets, with commas between them.
fn write_list<T>(
    out: &mut Vec<u8>,
    brackets: &[u8; 2],
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut Vec<u8>, T),
) {
    out.push(brackets[0]);
    for (at, item) in items.enumerate() {
        if at > 0 {
            out.push_str(", ");
        }
        write_item(out, item);
    }
    out.push(brackets[1]);
}

/// Appends a double as Java prints it. With `is_single` it has only the digits of a float.
#[inline]
pub(crate) fn write_double(out: &mut Vec<u8>, number: f64, is_single: bool) {
    if number.is_nan() {
        return out.push_str("NaN");
    }
    if number.is_infinite() {
        return out.push_str(if number > 0.0 { "Infinity" } else { "-Infinity" });
    }
    // Between two texts that are equally near, this picks the even one, as Java does.
    let mut buffer = zmij::Buffer::new();
    let shortest =
        if is_single { buffer.format_finite(number as f32) } else { buffer.format_finite(number) };
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        out.push_str(shortest);
    } else {
        write_scientific(out, number, shortest);
    }
}

/// Rewrites a double's shortest text in the form `1.25E-7`.
fn write_scientific(out: &mut Vec<u8>, number: f64, shortest: &str) {
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let mantissa = mantissa.trim_start_matches('-');
    let from_first_digit = mantissa.trim_start_matches(['0', '.']);
    let (first_digit, later_digits) = from_first_digit.trim_end_matches(['0', '.']).split_at(1);
    if later_digits.is_empty() {
        // Java gives at least two digits, and picks those nearest the true value.
        return out.push_display(format_args!("{number:.1E}"));
    }
    let first = (mantissa.len() - from_first_digit.len()) as i64;
    let point = mantissa.find('.').unwrap_or(mantissa.len()) as i64;
    let first_digits_place = point - first - i64::from(first < point);
    if number < 0.0 {
        out.push(b'-');
    }
    out.push_str(first_digit);
    out.push(b'.');
    out.extend(later_digits.bytes().filter(|byte| *byte != b'.'));
    out.push(b'E');
    out.push_integer(exponent.parse().unwrap_or(0) + first_digits_place);
}

/// What [`write_double`] appends.
pub(crate) fn double_text(number: f64, is_single: bool) -> String {
    text_of(|out| write_double(out, number, is_single))
}

/// Appends a date in the form `2025-01-31`.
#[inline]
pub(crate) fn write_date(out: &mut Vec<u8>, days: i64) {
    let Date { year, month, day } = Date::of(days);
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
    }
    out.push_padded(year.abs(), 4);
    out.push(b'-');
    out.push_padded(month, 2);
    out.push(b'-');
    out.push_padded(day, 2);
}

/// Appends a local time in the form `2025-01-31 23:59:59.5`.
pub(crate) fn write_local(out: &mut Vec<u8>, local: i64) {
    write_date(out, local.div_euclid(DAY));
    let time = local.rem_euclid(DAY);
    out.push(b' ');
    out.push_padded(time / HOUR, 2);
    out.push(b':');
    out.push_padded(time / MINUTE % 60, 2);
    out.push(b':');
    out.push_padded(time / SECOND % 60, 2);
    write_fraction(out, time % SECOND);
}

/// Appends a point and a fraction of a second without its trailing zeros, or nothing for zero.
fn write_fraction(out: &mut Vec<u8>, micros: i64) {
    if micros > 0 {
        out.push(b'.');
        out.push_padded(micros, 6);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// One unit of an interval's text.
struct SpanField {
    name: &'static str,
    /// In months or microseconds.
    size: i64,
    /// What comes before it, unless it is the first.
    separator: u8,
    width: usize,
}

const YEAR_MONTH: [SpanField; 2] = [
    SpanField { name: "YEAR", size: 12, separator: b' ', width: 1 },
    SpanField { name: "MONTH", size: 1, separator: b'-', width: 1 },
];

const DAY_TIME: [SpanField; 4] = [
    SpanField { name: "DAY", size: DAY_TIME_SIZES[0], separator: b' ', width: 1 },
    SpanField { name: "HOUR", size: DAY_TIME_SIZES[1], separator: b' ', width: 2 },
    SpanField { name: "MINUTE", size: DAY_TIME_SIZES[2], separator: b':', width: 2 },
    SpanField { name: "SECOND", size: DAY_TIME_SIZES[3], separator: b':', width: 2 },
];

/// Appends an interval in the form `INTERVAL '1 02' DAY TO HOUR`.
fn write_span(out: &mut Vec<u8>, span: i64, units: &[SpanField], first: u8, last: u8) {
    let fields = &units[usize::from(first)..=usize::from(last)];
    let last_field = &units[usize::from(last)];
    out.push_str(if span < 0 { "INTERVAL '-" } else { "INTERVAL '" });
    let mut rest = span.unsigned_abs();
    for (at, field) in fields.iter().enumerate() {
        if at > 0 {
            out.push(field.separator);
        }
        out.push_padded((rest / field.size as u64) as i64, field.width);
        rest %= field.size as u64;
    }
    if last_field.size == SECOND {
        write_fraction(out, rest as i64);
    }
    out.push_str("' ");
    out.push_str(fields[0].name);
    if first != last {
        out.push_str(" TO ");
        out.push_str(last_field.name);
    }
}

/// Appends a calendar interval in the form `1 years 2 days 3.5 seconds`.
fn write_interval(out: &mut Vec<u8>, [months, days, micros]: [i64; 3]) {
    let start = out.len();
    let whole_units = [
        (months / 12, " years "),
        (months % 12, " months "),
        (days, " days "),
        (micros / HOUR, " hours "),
        (micros % HOUR / MINUTE, " minutes "),
    ];
    for (amount, unit) in whole_units.into_iter().filter(|(amount, _)| *amount != 0) {
        out.push_integer(amount);
        out.push_str(unit);
    }
    let last_micros = micros % MINUTE;
    if last_micros != 0 || out.len() == start {
        out.push_str(if last_micros < 0 { "-" } else { "" });
        out.push_integer(last_micros.abs() / SECOND);
        write_fraction(out, last_micros.abs() % SECOND);
        out.push_str(" seconds ");
    }
    out.pop();
}
