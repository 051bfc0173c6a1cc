//! `to_char` and `to_number`, whose formats look like `$999,990.00`.

use firesteel_types::{MAX_PRECISION, Result, Type, analysis, runtime};

use crate::decimal::{self, Rounding};
use crate::kernel::Memo;
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.rule("to_char to_varchar", "any, string", to_char);
    r.add("__to_char", "decimal, string -> string", |c| {
        let mut format = Memo::new(Format::new);
        c.map(|x: i128, text: &str| Ok(format.get(text)?.write(x, c.types[0].scale())))
    });
    let typing = |b: &Builder, args: &mut Vec<Expr>| {
        Ok(Format::new(&b.constant_text("The format", &args[1])?)?.decimal_type())
    };
    r.typed("to_number", "string, string", typing, |c| {
        let mut format = Memo::new(Format::new);
        c.map(|s: &str, text: &str| {
            format.get(text)?.read(s).ok_or_else(|| {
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

    fn decimal_type(&self) -> Type {
        let places = self.places.unwrap_or(0);
        Type::Decimal((self.whole.replace(',', "").len() + places) as u8, places as u8)
    }

    fn write(&self, number: i128, scale: u8) -> String {
        let text = decimal::plain_text(number.abs(), scale);
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let (whole, fraction, places) = (
            whole.trim_start_matches('0'),
            fraction.trim_end_matches('0'),
            self.places.unwrap_or(0),
        );
        let fits = whole.len() <= self.whole.replace(',', "").len() && fraction.len() <= places;
        let mut digits = if whole.is_empty() { "0" } else { whole }.chars().rev().peekable();
        let pads = self.whole.starts_with('0');
        let slot = |slot| match (slot, pads) {
            (',', _) => {
                if pads || !fits || digits.peek().is_some() {
                    ','
                } else {
                    ' '
                }
            }
            _ if !fits => '#',
            _ => digits.next().unwrap_or(if pads { '0' } else { ' ' }),
        };
        let padded =
            String::from_iter(Vec::from_iter(self.whole.chars().rev().map(slot)).into_iter().rev());
        let fraction = self.places.map(|_| {
            if fits { format!(".{fraction:0<places$}") } else { format!(".{}", "#".repeat(places)) }
        });
        let sign = |mark| match (mark, number < 0) {
            ('S' | 'M', true) => '-',
            ('S', false) => '+',
            ('M' | '<' | '>', false) => ' ',
            (other, _) => other,
        };
        let (blanks, digits) = padded.split_at(if self.prefix.ends_with('$') {
            0
        } else {
            padded.len() - padded.trim_start().len()
        });
        let (prefix, suffix) = (
            String::from_iter(self.prefix.chars().map(sign)),
            String::from_iter(self.suffix.chars().map(sign)),
        );
        format!("{blanks}{prefix}{digits}{}{suffix}", fraction.unwrap_or_default())
    }

    fn read(&self, text: &str) -> Option<i128> {
        let text = text.replace(' ', "");
        let number = text.trim_start_matches(['+', '-', '$', '<']);
        let (prefix, digits) =
            (&text[..text.len() - number.len()], number.trim_end_matches(['+', '-', '$', '>']));
        for (found, allowed) in [(prefix, &self.prefix), (&number[digits.len()..], &self.suffix)] {
            let allowed = allowed.replace('S', "+-").replace('M', "-");
            (found.chars().all(|it| allowed.contains(it))
                && found.contains('$') == allowed.contains('$'))
            .then_some(())?;
        }
        let (whole, fraction) = digits
            .split_once('.')
            .map_or(Some((digits, "")), |parts| self.places.map(|_| parts))?;
        let (places, is_whole) = (self.places.unwrap_or(0), whole.len() == self.whole.len());
        let lines_up = whole
            .bytes()
            .rev()
            .zip(self.whole.bytes().rev())
            .all(|(found, slot)| (found == b',') == (slot == b','));
        (lines_up
            && fraction.len() <= places
            && (is_whole || (whole.len() < self.whole.len() && !self.whole.starts_with('0'))))
        .then_some(())?;
        let (unscaled, own) = decimal::digits_of(&digits.replace(',', ""))
            .filter(|_| !digits.contains(['e', 'E']))?;
        Some(
            decimal::shift_wide(unscaled, places as i64 - own, Rounding::HalfUp)?
                * if text.contains(['-', '<']) { -1 } else { 1 },
        )
    }
}
