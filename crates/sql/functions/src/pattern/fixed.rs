//! The start of a pattern in which every field has a fixed position, as in `yyyy-MM-dd HH:mm:ss`.
//!
//! Nearly all patterns in use are like that throughout. Their text is written by filling in a
//! template, and read without looking for where a field ends. Whatever does not fit the template,
//! such as a year of five digits, is left to the general code.

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};

use super::Piece;
use crate::calendar::Date;
use crate::cast::parse::fraction_micros;

/// Where each field's digits start in a text of a fixed length.
#[derive(Clone, Default)]
pub(super) struct FixedLayout {
    /// How many of the pattern's pieces it stands for.
    pub(super) pieces: usize,
    /// The text, with a zero for each digit.
    template: Vec<u8>,
    /// By how much each byte of a text may exceed the template's: 9 for a digit, and otherwise 0.
    tolerances: Vec<u8>,
    year: Option<usize>,
    month: Option<usize>,
    day: Option<usize>,
    hour: Option<usize>,
    minute: Option<usize>,
    second: Option<usize>,
    fraction: Option<usize>,
    fraction_digits: usize,
}

impl FixedLayout {
    /// The layout of as many of the first pieces as have one.
    pub(super) fn new(pieces: &[Piece]) -> Self {
        let mut layout = Self::default();
        layout.pieces = pieces.iter().map_while(|piece| layout.add(piece)).count();
        layout
    }

    fn add(&mut self, piece: &Piece) -> Option<()> {
        let (position, digits) = match *piece {
            Piece::Byte(byte) => {
                self.template.push(byte);
                self.tolerances.push(0);
                return Some(());
            }
            Piece::Field(b'y', 4) => (&mut self.year, 4),
            Piece::Field(b'M', 2) => (&mut self.month, 2),
            Piece::Field(b'd', 2) => (&mut self.day, 2),
            Piece::Field(b'H', 2) => (&mut self.hour, 2),
            Piece::Field(b'm', 2) => (&mut self.minute, 2),
            Piece::Field(b's', 2) => (&mut self.second, 2),
            Piece::Field(b'S', digits @ ..=6) if self.fraction.is_none() => {
                self.fraction_digits = digits;
                (&mut self.fraction, digits)
            }
            _ => return None,
        };
        if position.is_some() {
            return None;
        }
        *position = Some(self.template.len());
        self.template.resize(self.template.len() + digits, b'0');
        self.tolerances.resize(self.template.len(), 9);
        Some(())
    }

    /// Appends a date and a time of day, unless the year does not fit.
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, date: Date, time: i64) -> Option<()> {
        if !(1..=9999).contains(&date.year) {
            return None;
        }
        let start = out.len();
        out.extend_from_slice(&self.template);
        let text = &mut out[start..];
        let mut put_pair = |position: Option<usize>, number: u32| {
            if let Some(at) = position {
                let digits = [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
                text[at..at + 2].copy_from_slice(&digits);
            }
        };
        let seconds = (time as u64 / SECOND as u64) as u32;
        put_pair(self.year, date.year as u32 / 100);
        put_pair(self.year.map(|at| at + 2), date.year as u32 % 100);
        put_pair(self.month, date.month as u32);
        put_pair(self.day, date.day as u32);
        put_pair(self.hour, seconds / 3600);
        put_pair(self.minute, seconds / 60 % 60);
        put_pair(self.second, seconds % 60);
        if let Some(at) = self.fraction {
            let micros = (time % SECOND) as u32;
            let digits = [100_000, 10_000, 1000, 100, 10, 1].map(|unit| (micros / unit % 10) as u8);
            let slots = &mut text[at..at + self.fraction_digits];
            slots.iter_mut().zip(digits).for_each(|(slot, digit)| *slot += digit);
        }
        Some(())
    }

    /// The local time of a text that fits the template and names a real time.
    #[inline]
    pub(super) fn read(&self, text: &[u8]) -> Option<i64> {
        let allowed = self.template.iter().zip(&self.tolerances);
        let fits = text.iter().zip(allowed).fold(true, |fits, (byte, (least, tolerance))| {
            fits & (byte.wrapping_sub(*least) <= *tolerance)
        });
        if !fits || text.len() != self.template.len() {
            return None;
        }
        let pair = |at: usize| i64::from((text[at] - b'0') * 10 + (text[at + 1] - b'0'));
        let year = self.year.map_or(1970, |at| pair(at) * 100 + pair(at + 2));
        let days = Date::checked(year, self.month.map_or(1, pair), self.day.map_or(1, pair))?;
        let hour = self.hour.map_or(0, pair);
        let minute = self.minute.map_or(0, pair);
        let second = self.second.map_or(0, pair);
        let micros =
            self.fraction.map_or(0, |at| fraction_micros(&text[at..at + self.fraction_digits]));
        (hour < 24 && minute < 60 && second < 60)
            .then(|| days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + micros)
    }
}
