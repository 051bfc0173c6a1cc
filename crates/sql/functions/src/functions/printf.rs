//! `format_string` and `format_number`, by Java's rules.
//!
//! A format is parsed once. Each field is then written straight into the column, and its commas,
//! sign and padding are put in where it lies.

use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef};
use firesteel_types::{Error, Result, Type, Value, unsupported};

use super::bad_argument;
use super::strings::byte_position;
use crate::buffer::TextBuffer;
use crate::cast::Printer;
use crate::decimal::{self, Rounding};
use crate::kernel::{Call, Memo, Reader};
use crate::registry::Registry;
use crate::sizes::check_bytes;
use crate::value_at;

const MOST_PLACES: usize = 10_000;
/// The places of `%f` and `%e`, unless the format gives them.
const DEFAULT_PLACES: usize = 6;

pub(super) fn register(r: &mut Registry) {
    r.add("format_string printf", "string, any... -> string", format_string);
    r.add("format_number", "numeric, int -> string?", |c| {
        c.write(|out: &mut Vec<u8>, number: Value, places: i64| {
            let places = usize::try_from(places).ok().filter(|places| *places <= MOST_PLACES)?;
            let start = out.len();
            write_fixed(out, &number, c.types[0], places, Rounding::HalfEven);
            group_thousands(out, start);
            Some(())
        })
    });
    r.add("format_number", "numeric, string -> string?", |c| {
        let mut patterns = Memo::new(NumberPattern::new);
        c.write(|out: &mut Vec<u8>, number: Value, pattern: &str| {
            patterns.get(pattern).map(|pattern| pattern.write(out, &number, c.types[0]))
        })
    });
}

/// Appends a number with this many places after its point.
///
/// `%f` rounds a double as its shortest text reads, and `format_number` by its exact value.
fn write_fixed(out: &mut Vec<u8>, number: &Value, ty: &Type, places: usize, rounding: Rounding) {
    let most_scale = places.min(38) as u8;
    let (is_negative, digits, scale) = match *number {
        Value::Float(x) if x.is_nan() => return out.push_str("NaN"),
        Value::Float(x) if x.is_infinite() => {
            return out.push_str(if x > 0.0 { "∞" } else { "-∞" });
        }
        Value::Float(x) if rounding == Rounding::HalfEven && x.abs() < 1e15 => {
            // The two ways differ only in a tie, and then the next double rounds the other way.
            let nearest = |x: f64| decimal::nearest_to_double(x, places as i64, Rounding::HalfUp);
            match nearest(x.abs()).filter(|digits| Some(*digits) == nearest(x.abs().next_down())) {
                Some(digits) => (x.is_sign_negative(), digits.into(), most_scale),
                None => return out.push_display(format_args!("{x:.places$}")),
            }
        }
        Value::Float(x) => match decimal::from_double(x.abs(), most_scale.into(), rounding) {
            Some(digits) => (x.is_sign_negative(), digits, most_scale),
            None => {
                let start = out.len();
                out.push_display(x);
                let point = point_in(out, start);
                out.resize(out.len().max(point + 1), b'.');
                return out.resize(point + places + usize::from(places > 0), b'0');
            }
        },
        Value::Decimal(x) => {
            let scale = ty.scale().min(most_scale);
            let digits =
                decimal::shift(x.abs(), i64::from(scale) - i64::from(ty.scale()), rounding);
            (x < 0, digits.unwrap_or(x.abs()), scale)
        }
        _ => (number.int() < Some(0), i128::from(number.int().unwrap_or(0)).abs(), 0),
    };
    if is_negative {
        out.push(b'-');
    }
    decimal::write_plain(out, digits, scale);
    if scale == 0 && places > 0 {
        out.push(b'.');
    }
    out.push_repeated(b'0', places - usize::from(scale));
}

/// Where the point is in the number that lies from `start` on, or else where that ends.
fn point_in(out: &[u8], start: usize) -> usize {
    start + out[start..].iter().take_while(|byte| **byte != b'.').count()
}

/// Where the digits start in the number that lies from `start` on.
fn after_sign(out: &[u8], start: usize) -> usize {
    start + usize::from(matches!(out.get(start), Some(b'-' | b'+' | b' ' | b'(')))
}

/// Puts commas into the number that lies from `start` on.
fn group_thousands(out: &mut Vec<u8>, start: usize) {
    let first = after_sign(out, start);
    if out.get(first).is_some_and(u8::is_ascii_digit) {
        (first + 1..point_in(out, first))
            .rev()
            .skip(2)
            .step_by(3)
            .for_each(|at| out.insert(at, b','));
    }
}

fn insert_repeated(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    if count > 0 {
        out.extend(repeat_n(byte, count));
        out[at..].rotate_right(count);
    }
}

/// A pattern such as `#,##0.0#`.
struct NumberPattern {
    least_whole_digits: usize,
    places: usize,
    /// How many of the last places are left out if they are zero.
    optional_places: usize,
    /// Whether a number below one starts with its point.
    omits_zero: bool,
    is_grouped: bool,
}

impl NumberPattern {
    fn new(pattern: &str) -> Result<Self> {
        if pattern.contains(|character| !"#0,.".contains(character)) {
            return Err(unsupported!(
                "the number pattern '{pattern}'; use only #, 0, a comma and a point"
            ));
        }
        let (whole, fraction) = pattern.split_once('.').unwrap_or((pattern, ""));
        Ok(Self {
            least_whole_digits: whole.matches('0').count(),
            places: fraction.len(),
            optional_places: fraction.matches('#').count(),
            omits_zero: !whole.contains('0') && fraction.contains('0'),
            is_grouped: whole.contains(',') || pattern.is_empty(),
        })
    }

    fn write(&self, out: &mut Vec<u8>, number: &Value, ty: &Type) {
        let start = out.len();
        write_fixed(out, number, ty, self.places, Rounding::HalfEven);
        let zeros = out.iter().rev().take(self.optional_places).take_while(|digit| **digit == b'0');
        out.truncate(out.len() - zeros.count());
        out.pop_if(|last| *last == b'.');
        let first = after_sign(out, start);
        let whole_digits = point_in(out, first) - first;
        if self.omits_zero && out[first] == b'0' {
            out.remove(first);
        }
        insert_repeated(out, first, b'0', self.least_whole_digits.saturating_sub(whole_digits));
        if self.is_grouped {
            group_thousands(out, start);
        }
    }
}

fn format_string(c: &Call<'_>) -> Result<ArrayRef> {
    let printer = Printer::new(c.env.zone()?);
    let (texts, mut formats) = (Reader::<&str>::new(&c.args[0]), Memo::new(parse_format));
    let mut write_row = |row: usize, out: &mut Vec<u8>, format: &str| {
        let start = out.len();
        for part in formats.get(format)? {
            check_bytes("format_string", out.len() - start)?;
            let field = match part {
                Part::Text(text) => {
                    out.push_short(text.as_bytes());
                    continue;
                }
                Part::Field(field) => field,
            };
            let at = field.argument.filter(|at| (1..c.args.len()).contains(at));
            let at = at.ok_or_else(|| malformed(format, "names an argument that is not there"))?;
            let cell =
                Cell { column: &c.args[at], row: row.min(c.args[at].len() - 1), ty: c.types[at] };
            field.write(out, &cell, &printer, format)?;
        }
        Ok(())
    };
    c.write_rows(|row, out| Some(write_row(row, out, texts.get(row)?)))
}

#[cold]
fn malformed(format: &str, why: &str) -> Error {
    bad_argument("format_string", format_args!("the format '{format}' {why}"))
}

enum Part {
    Text(String),
    Field(Field),
}

/// `%argument$flags width.places conversion`.
struct Field {
    /// From 1. None if it is not a number.
    argument: Option<usize>,
    flags: String,
    width: usize,
    places: Option<usize>,
    conversion: u8,
}

/// The value that a field shows.
struct Cell<'a> {
    column: &'a ArrayRef,
    row: usize,
    ty: &'a Type,
}

fn parse_format(format: &str) -> Result<Vec<Part>> {
    let (mut parts, mut rest) = (Vec::new(), format);
    let mut unnumbered = 1..;
    while let Some((plain, after)) = rest.split_once('%') {
        parts.push(Part::Text(plain.to_owned()));
        let end = after.find(|character: char| character.is_ascii_alphabetic() || character == '%');
        let end = end.ok_or_else(|| malformed(format, "ends too soon"))?;
        let (spec, conversion) = (&after[..end], after.as_bytes()[end]);
        rest = &after[end + 1..];
        if let b'%' | b'n' = conversion {
            parts.push(Part::Text(if conversion == b'n' { "\n" } else { "%" }.to_owned()));
            continue;
        }
        let (argument, spec) = match spec.split_once('$') {
            Some((number, spec)) => (number.parse().ok(), spec),
            None => (unnumbered.next(), spec),
        };
        let (spec, places) = spec.split_once('.').unwrap_or((spec, ""));
        let places = places.parse().ok();
        let digits = spec.trim_start_matches(['-', '+', ' ', '0', ',', '(', '#']);
        let flags = spec[..spec.len() - digits.len()].to_owned();
        let width = match digits {
            "" => 0,
            _ => digits.parse().map_err(|_| malformed(format, "has an unknown flag"))?,
        };
        if width.max(places.unwrap_or(0)) > MOST_PLACES {
            return Err(malformed(format, "asks for more than 10,000 characters"));
        }
        parts.push(Part::Field(Field { argument, flags, width, places, conversion }));
    }
    parts.push(Part::Text(rest.to_owned()));
    Ok(parts)
}

impl Field {
    fn has(&self, flag: u8) -> bool {
        self.flags.bytes().any(|own| own == flag)
    }

    fn write(
        &self,
        out: &mut Vec<u8>,
        cell: &Cell<'_>,
        printer: &Printer,
        format: &str,
    ) -> Result<()> {
        let start = out.len();
        self.write_bare(out, cell, printer, format)?;
        let is_present = cell.column.is_valid(cell.row);
        if is_present && b"dfeE".contains(&self.conversion) {
            self.decorate_number(out, start);
        }
        if is_present && self.has(b'0') {
            let missing = self.width.saturating_sub(out.len() - start);
            let first_digit = after_sign(out, start);
            insert_repeated(out, first_digit, b'0', missing);
        }
        if self.conversion.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
            if !out[start..].is_ascii() {
                let capitals = String::from_utf8_lossy(&out.split_off(start)).to_uppercase();
                out.push_str(&capitals);
            }
        }
        if self.width > 0 {
            let length = String::from_utf8_lossy(&out[start..]).encode_utf16().count();
            let side = if self.has(b'-') { out.len() } else { start };
            insert_repeated(out, side, b' ', self.width.saturating_sub(length));
        }
        Ok(())
    }

    /// Appends the value with none of the flags' effects.
    fn write_bare(
        &self,
        out: &mut Vec<u8>,
        cell: &Cell<'_>,
        printer: &Printer,
        format: &str,
    ) -> Result<()> {
        let (start, conversion) = (out.len(), self.conversion.to_ascii_lowercase());
        if conversion == b's' || (conversion != b'b' && cell.column.is_null(cell.row)) {
            printer.write_cell(out, cell.column, cell.row, cell.ty);
            if let Some(most) = self.places {
                let length = byte_position(&String::from_utf8_lossy(&out[start..]), most);
                out.truncate(start + length);
            }
            return Ok(());
        }
        let value = value_at(cell.column, cell.row);
        let bits_of = |number: i64| number as u64 & u64::MAX >> (64 - cell.ty.bits().unwrap_or(64));
        let places = self.places.unwrap_or(DEFAULT_PLACES);
        match (conversion, &value) {
            (b'b', Value::Null | Value::Bool(false)) => out.push_str("false"),
            (b'b', _) => out.push_str("true"),
            (b'd', Value::Int(x)) => out.push_integer(*x),
            (b'c', Value::Int(x)) => out.push_char(char::from_u32(*x as u32).unwrap_or('?')),
            (b'x', Value::Int(x)) => {
                out.push_str(if self.has(b'#') { "0x" } else { "" });
                out.push_display(format_args!("{:x}", bits_of(*x)));
            }
            (b'o', Value::Int(x)) => out.push_display(format_args!("{:o}", bits_of(*x))),
            (b'f' | b'e', Value::Float(x)) if !x.is_finite() => {
                printer.write_value(out, &value, cell.ty)
            }
            (b'f', Value::Float(_) | Value::Decimal(_)) => {
                write_fixed(out, &value, cell.ty, places, Rounding::HalfUp);
            }
            (b'e', Value::Float(x)) => write_exponential(out, *x, places),
            (b'g' | b'a' | b't' | b'h', _) => {
                return Err(unsupported!("%{} in format_string", char::from(self.conversion)));
            }
            _ => {
                let why =
                    format!("cannot write {} with %{}", cell.ty.sql(), char::from(self.conversion));
                return Err(malformed(format, &why));
            }
        }
        Ok(())
    }

    /// Gives the number that lies from `start` on its commas and its sign.
    fn decorate_number(&self, out: &mut Vec<u8>, start: usize) {
        if self.has(b',') {
            group_thousands(out, start);
        }
        if out[start] != b'-' {
            if let Some(sign) = self.flags.bytes().find(|flag| matches!(flag, b'+' | b' ')) {
                out.insert(start, sign);
            }
        } else if self.has(b'(') {
            out[start] = b'(';
            out.push(b')');
        }
    }
}

/// Appends a double in the form `1.50e+03`.
fn write_exponential(out: &mut Vec<u8>, number: f64, places: usize) {
    out.push_display(format_args!("{number:.places$e}"));
    let sign = out.len() - out.iter().rev().take_while(|byte| **byte != b'e').count();
    if out[sign] != b'-' {
        out.insert(sign, b'+');
    }
    if out.len() == sign + 2 {
        out.insert(sign + 1, b'0');
    }
}
