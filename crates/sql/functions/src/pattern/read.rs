//! Reads a timestamp by a pattern.

use std::ops::RangeInclusive;

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};

use super::{Pattern, Piece, name_for};
use crate::calendar::{Date, MONTHS, Zone};
use crate::cast::parse::fraction_micros;

/// A number with no fixed width has at most this many digits.
const MOST_DIGITS: usize = 10;

/// What a number in the text says.
#[derive(Clone, Copy)]
pub(super) enum Field {
    /// 0 before the year 1, and 1 from then on.
    Era,
    Year,
    Month,
    Day,
    DayOfYear,
    /// 0 before noon, and 1 from then on.
    HalfOfDay,
    Hour0To23,
    Hour1To24,
    Hour0To11,
    Hour1To12,
    Minute,
    Second,
    Micros,
}

/// How one piece of a pattern is read.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// Exactly this byte, which is not a letter.
    Separator(u8),
    /// Exactly two digits. Most of a usual pattern is these and separators.
    TwoDigits(Field),
    /// From `least` to `most` digits. The last `reserved` of a run belong to the fields after it.
    Digits { field: Field, least: usize, most: usize, reserved: usize },
    /// The piece itself says how.
    Other,
}

/// What has been read so far.
#[derive(Clone, Default)]
struct Fields {
    numbers: [i64; Field::Micros as usize + 1],
    /// A bit for each of the numbers that the text has given.
    given: u16,
    zone: Option<Zone>,
}

/// Decides how each piece is read.
pub(super) fn steps(pieces: &[Piece]) -> Vec<Step> {
    let mut steps = Vec::with_capacity(pieces.len());
    // Fields of a fixed width that follow with no separator keep their digits.
    let mut reserved = 0;
    for piece in pieces.iter().rev() {
        let number = match *piece {
            Piece::Field(letter, count) => numeric_field(letter, count).zip(Some(count)),
            _ => None,
        };
        let digits = |field, least, most| Step::Digits { field, least, most, reserved };
        steps.push(match (number, piece) {
            (None, Piece::Byte(byte)) if !byte.is_ascii_alphabetic() => Step::Separator(*byte),
            (None, _) => Step::Other,
            (Some((Field::Micros, count)), _) => digits(Field::Micros, 1, count),
            (Some((field, count @ 1) | (field @ Field::Year, count @ 3)), _) => {
                digits(field, count, MOST_DIGITS)
            }
            (Some((Field::DayOfYear, 2)), _) => digits(Field::DayOfYear, 2, MOST_DIGITS),
            (Some((Field::Year, 2)), _) => digits(Field::Year, 2, 2),
            (Some((field, 2)), _) => Step::TwoDigits(field),
            (Some((field, count)), _) => digits(field, count, count),
        });
        reserved = match number {
            Some((_, count @ 2..)) => reserved + count,
            _ => 0,
        };
    }
    steps.reverse();
    steps
}

/// The field that a letter stands for, if it is written in digits.
fn numeric_field(letter: u8, count: usize) -> Option<Field> {
    Some(match letter {
        b'y' => Field::Year,
        b'M' | b'L' if count <= 2 => Field::Month,
        b'd' => Field::Day,
        b'D' => Field::DayOfYear,
        b'H' => Field::Hour0To23,
        b'k' => Field::Hour1To24,
        b'K' => Field::Hour0To11,
        b'h' => Field::Hour1To12,
        b'm' => Field::Minute,
        b's' => Field::Second,
        b'S' => Field::Micros,
        _ => return None,
    })
}

impl Pattern {
    /// The local time, and the zone if the text has one. None if the text does not match.
    #[inline]
    pub(crate) fn parse(&self, text: &str) -> Option<(i64, Option<Zone>)> {
        if self.fixed.pieces == self.pieces.len()
            && let Some(local) = self.fixed.read(text.as_bytes())
        {
            return Some((local, None));
        }
        self.parse_piece_by_piece(text)
    }

    fn parse_piece_by_piece(&self, text: &str) -> Option<(i64, Option<Zone>)> {
        let mut fields = Fields::default();
        if !self.read(text.as_bytes(), &mut fields)?.is_empty() {
            return None;
        }
        let local = fields.days()?.checked_mul(DAY)?.checked_add(fields.time()?)?;
        Some((local, fields.zone))
    }

    /// Reads the start of the text, and gives the rest.
    fn read<'a>(&self, mut text: &'a [u8], fields: &mut Fields) -> Option<&'a [u8]> {
        for (step, piece) in self.steps.iter().zip(&self.pieces) {
            text = match (*step, text) {
                (Step::Separator(wanted), [byte, rest @ ..]) if *byte == wanted => rest,
                (Step::TwoDigits(field), [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..]) => {
                    fields.set(field, i64::from((tens - b'0') * 10 + (ones - b'0')));
                    rest
                }
                (Step::Separator(_) | Step::TwoDigits(_), _) => return None,
                (Step::Digits { field, least, most, reserved }, _) => {
                    read_digits(text, field, least..=most, reserved, fields)?
                }
                (Step::Other, _) => read_other(text, piece, fields)?,
            };
        }
        Some(text)
    }
}

#[inline]
fn read_digits<'a>(
    text: &'a [u8],
    field: Field,
    lengths: RangeInclusive<usize>,
    reserved: usize,
    fields: &mut Fields,
) -> Option<&'a [u8]> {
    let is_short_year = matches!(field, Field::Year) && *lengths.end() == 2;
    let is_negative = matches!(field, Field::Year) && !is_short_year && text.starts_with(b"-");
    let text = &text[usize::from(is_negative)..];
    let available = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let length = available.saturating_sub(reserved).min(*lengths.end()).max(*lengths.start());
    if length > available {
        return None;
    }
    let (digits, rest) = text.split_at(length);
    let number = digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
    let value = match field {
        Field::Micros => fraction_micros(digits),
        _ if is_short_year => 2000 + number,
        _ if is_negative => -number,
        _ => number,
    };
    fields.set(field, value);
    Some(rest)
}

/// Reads a word, a zone or an optional section.
fn read_other<'a>(text: &'a [u8], piece: &Piece, fields: &mut Fields) -> Option<&'a [u8]> {
    let mut read_name = |field: Field, first: i64, names: &[&str]| {
        let mut numbered = names.iter().zip(first..);
        let (rest, number) =
            numbered.find_map(|(name, number)| Some((after(text, name.as_bytes())?, number)))?;
        fields.set(field, number);
        Some(rest)
    };
    match *piece {
        Piece::Byte(byte) => after(text, &[byte]),
        Piece::Text(ref literal) => after(text, literal.as_bytes()),
        Piece::Field(b'M' | b'L', count) => {
            read_name(Field::Month, 1, &MONTHS.map(|name| name_for(count, name)))
        }
        Piece::Field(b'a', _) => read_name(Field::HalfOfDay, 0, &["AM", "PM"]),
        Piece::Field(b'G', _) => read_name(Field::Era, 0, &["BC", "AD"]),
        Piece::Field(b'E' | b'F' | b'Q' | b'q', _) => None,
        Piece::Field(letter, count) => {
            let (zone, rest) = read_zone(str::from_utf8(text).ok()?, letter, count)?;
            fields.zone = Some(zone);
            Some(rest.as_bytes())
        }
        Piece::Optional(ref inner) => {
            let mut attempt = fields.clone();
            let Some(rest) = inner.read(text, &mut attempt) else { return Some(text) };
            *fields = attempt;
            Some(rest)
        }
    }
}

fn read_zone(text: &str, letter: u8, count: usize) -> Option<(Zone, &str)> {
    let ends_name = |character: char| !character.is_alphanumeric() && !"+-:/_".contains(character);
    let (name, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
    let has_colon = name.contains(':');
    let fits = match (letter, count) {
        (b'X', _) if name == "Z" => true,
        (b'X' | b'x', 3 | 5) | (b'Z', 5) => has_colon || name == "Z",
        (b'X' | b'x', _) | (b'Z', ..=3) => name.starts_with(['+', '-']) && !has_colon,
        _ => true,
    };
    if fits { Some((Zone::new(name).ok()?, rest)) } else { None }
}

/// What follows `prefix`, whose letters may be in either case.
fn after<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl Fields {
    /// If a field comes twice, the first counts.
    #[inline]
    fn set(&mut self, field: Field, number: i64) {
        if self.get(field).is_none() {
            self.numbers[field as usize] = number;
            self.given |= 1 << field as u16;
        }
    }

    #[inline]
    fn get(&self, field: Field) -> Option<i64> {
        (self.given >> field as u16 & 1 == 1).then_some(self.numbers[field as usize])
    }

    /// The date, if there is such a one. What was not given is that of 1 January 1970.
    #[inline]
    fn days(&self) -> Option<i64> {
        let year = match (self.get(Field::Year), self.get(Field::Era)) {
            (None, _) => 1970,
            (Some(year), Some(0)) => 1 - year,
            (Some(year), _) => year,
        };
        if let Some(day) = self.get(Field::DayOfYear) {
            let days = Date::checked(year, 1, 1)? + day - 1;
            return (Date::of(days).year == year).then_some(days);
        }
        Date::checked(year, self.get(Field::Month).unwrap_or(1), self.get(Field::Day).unwrap_or(1))
    }

    /// The microseconds since midnight, if the fields are in range and agree.
    #[inline]
    fn time(&self) -> Option<i64> {
        let is_within = |field, range: RangeInclusive<i64>| {
            self.get(field).is_none_or(|number| range.contains(&number))
        };
        let are_in_range = is_within(Field::Hour0To23, 0..=23)
            && is_within(Field::Hour1To24, 1..=24)
            && is_within(Field::Hour0To11, 0..=11)
            && is_within(Field::Hour1To12, 1..=12)
            && is_within(Field::Minute, 0..=59)
            && is_within(Field::Second, 0..=59);
        let or_zero = |field: Field| self.numbers[field as usize];
        let hour = match (self.get(Field::Hour0To23), self.get(Field::Hour1To24)) {
            (Some(hour), _) => hour,
            (None, Some(hour)) => hour % 24,
            (None, None) => {
                let on_clock = self.get(Field::Hour0To11).unwrap_or(or_zero(Field::Hour1To12));
                on_clock % 12 + 12 * or_zero(Field::HalfOfDay)
            }
        };
        if !are_in_range || self.get(Field::HalfOfDay).is_some_and(|half| half != hour / 12) {
            return None;
        }
        let minutes_and_seconds = or_zero(Field::Minute) * MINUTE + or_zero(Field::Second) * SECOND;
        Some(hour * HOUR + minutes_and_seconds + or_zero(Field::Micros))
    }
}
