//! `to_char` and `to_number`, whose formats look like `$999,990.00`.

use firesteel_types::{MAX_PRECISION, Result, Type, analysis, runtime};

use crate::buffer::TextBuffer;
use crate::decimal::{self, Rounding};
use crate::kernel::Memo;
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.rule("to_char to_varchar", "any, string", to_char);
    r.add("__to_char", "decimal, string -> string", |c| {
        let mut format = Memo::new(Format::new);
        let mut digits = Vec::new();
        c.write(|out: &mut Vec<u8>, number: i128, text: &str| {
            digits.clear();
            decimal::write_plain(&mut digits, number.abs(), c.types[0].scale());
            format.get(text).map(|format| format.write(out, &digits, number < 0))
        })
    });
    let typing = |b: &Builder, args: &mut Vec<Expr>| {
        Ok(Format::new(&b.constant_text("The format", &args[1])?)?.decimal_type())
    };
    r.typed("to_number", "string, string", typing, |c| {
        let mut format = Memo::new(Format::new);
        let mut unspaced = String::new();
        c.map(|s: &str, text: &str| {
            unspaced.clear();
            unspaced.extend(s.split(' '));
            format.get(text)?.read(&mut unspaced).ok_or_else(|| {
                runtime!(
                    "INVALID_FORMAT.MISMATCH_INPUT",
                    "'{s}' does not match the format '{text}'."
                )
            })
        })
    });
    r.tries("try_to_number");
}

fn to_char(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    match &args[0].ty {
        ty if ty.is_datetime() => b.call("date_format", args),
        Type::Binary => match &*b.constant_text("The format", &args[1])?.to_lowercase() {
            "base64" => b.expand("base64(a)", &args),
            "hex" => b.expand("hex(a)", &args),
            "utf-8" => b.expand("decode(a, b)", &args),
            other => Err(analysis!(
                "INVALID_PARAMETER_VALUE.BINARY_FORMAT",
                "Bytes are written as base64, hex or utf-8, not {other}."
            )),
        },
        ty => {
            let ty = decimal::for_number(ty);
            b.recast(&mut args[0], &ty)?;
            b.call("__to_char", args)
        }
    }
}

/// Before and after the digits, `S` is either sign, `M` a minus, and `<` and `>` enclose a negative.
struct Format {
    prefix: String,
    whole: String,
    /// None if there is no point.
    places: Option<usize>,
    suffix: String,
}

impl Format {
    fn new(text: &str) -> Result<Self> {
        let mut plain = text.to_uppercase().replace("MI", "M").replace('G', ",").replace('D', ".");
        if let Some(inner) = plain.strip_suffix("PR") {
            plain = format!("<{inner}>");
        }
        let number = plain.trim_start_matches(['S', 'M', '$', '<']);
        let (prefix, digits) =
            (&plain[..plain.len() - number.len()], number.trim_end_matches(['S', 'M', '>', '$']));
        let (whole, fraction) = digits
            .split_once('.')
            .map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
        let count = digits.matches(['0', '9']).count();
        let is_sound = (1..=usize::from(MAX_PRECISION)).contains(&count)
            && (whole.is_empty()
                || whole
                    .split(',')
                    .all(|group| !group.is_empty() && group.trim_matches(['0', '9']).is_empty()))
            && fraction.unwrap_or("").trim_matches(['0', '9']).is_empty();
        let format = Self {
            prefix: prefix.into(),
            whole: whole.into(),
            places: fraction.map(str::len),
            suffix: number[digits.len()..].into(),
        };
        is_sound.then_some(format).ok_or_else(|| {
            analysis!(
                "INVALID_FORMAT.UNEXPECTED_TOKEN",
                "'{text}' is not a number format. Write one like $999,990.00."
            )
        })
    }

    fn whole_digits(&self) -> usize {
        self.whole.bytes().filter(|slot| *slot != b',').count()
    }

    fn decimal_type(&self) -> Type {
        let places = self.places.unwrap_or(0);
        Type::Decimal((self.whole_digits() + places) as u8, places as u8)
    }

    /// Appends a number, given the plain text of its magnitude. One that does not fit shows `#`s.
    fn write(&self, out: &mut Vec<u8>, magnitude: &[u8], is_negative: bool) {
        let mut halves = magnitude.split(|byte| *byte == b'.');
        let [mut whole, mut fraction] =
            [halves.next(), halves.next()].map(Option::unwrap_or_default);
        whole = whole.strip_prefix(b"0").unwrap_or(whole);
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let fits = whole.len() <= self.whole_digits() && fraction.len() <= self.places.unwrap_or(0);
        let sign_for = |mark: u8| match (mark, is_negative) {
            (b'S' | b'M', true) => b'-',
            (b'S', false) => b'+',
            (b'M' | b'<' | b'>', false) => b' ',
            _ => mark,
        };

        let start = out.len();
        out.extend(self.prefix.bytes().map(sign_for));
        let first_slot = out.len();
        out.push_str(&self.whole);
        let pads = self.whole.starts_with('0');
        let mut digits = if whole.is_empty() { b"0" } else { whole }.iter().rev();
        for slot in out[first_slot..].iter_mut().rev() {
            *slot = match *slot {
                b',' if pads || !fits || digits.len() > 0 => b',',
                b',' => b' ',
                _ if !fits => b'#',
                _ => digits.next().copied().unwrap_or(if pads { b'0' } else { b' ' }),
            };
        }
        // A sign stays beside the digits, but a dollar stays where it is.
        if !self.prefix.ends_with('$') {
            let blanks = out[first_slot..].iter().take_while(|slot| **slot == b' ').count();
            out[start..first_slot + blanks].rotate_right(blanks);
        }
        if let Some(places) = self.places {
            out.push(b'.');
            let end = out.len() + places;
            out.extend_from_slice(if fits { fraction } else { b"" });
            out.resize(end, if fits { b'0' } else { b'#' });
        }
        out.extend(self.suffix.bytes().map(sign_for));
    }

    /// The digits of the number in a text that has no spaces. It uses the text up.
    fn read(&self, text: &mut String) -> Option<i128> {
        let number = text.trim_start_matches(['+', '-', '$', '<']);
        let digits = number.trim_end_matches(['+', '-', '$', '>']);
        let (prefix, suffix) = (&text[..text.len() - number.len()], &number[digits.len()..]);
        let (whole, fraction) = match digits.split_once('.') {
            Some(halves) => self.places.map(|_| halves)?,
            None => (digits, ""),
        };
        let places = self.places.unwrap_or(0);
        let mut slots = whole.bytes().rev().zip(self.whole.bytes().rev());
        let commas_line_up = slots.all(|(found, slot)| (found == b',') == (slot == b','));
        let may_be_shorter = !self.whole.starts_with('0');
        let matches = are_allowed(prefix, &self.prefix)
            && are_allowed(suffix, &self.suffix)
            && commas_line_up
            && fraction.len() <= places
            && (whole.len() == self.whole.len()
                || (may_be_shorter && whole.len() < self.whole.len()))
            && digits.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b',' | b'.'));
        if !matches {
            return None;
        }
        let sign = if text.contains(['-', '<']) { -1 } else { 1 };
        text.retain(|character| character.is_ascii_digit() || character == '.');
        Some(sign * decimal::from_text(text, places as i64, Rounding::HalfUp)?)
    }
}

/// Whether the signs on one side of a number are ones that the format's `marks` there allow.
fn are_allowed(signs: &str, marks: &str) -> bool {
    let is_allowed = |sign: char| match sign {
        '+' => marks.contains('S'),
        '-' => marks.contains(['S', 'M']),
        _ => marks.contains(sign),
    };
    signs.chars().all(is_allowed) && signs.contains('$') == marks.contains('$')
}
