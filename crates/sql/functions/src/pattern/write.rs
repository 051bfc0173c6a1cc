//! Writes a timestamp by a pattern.

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};

use super::{Pattern, Piece, name_for};
use crate::buffer::{TextBuffer, text_of};
use crate::calendar::{Date, MONTHS, WEEKDAYS, Zone, weekday};

const QUARTERS: [&str; 4] = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];

impl Pattern {
    /// What [`write`](Self::write) appends.
    pub(crate) fn format(&self, instant: i64, zone: &Zone) -> String {
        text_of(|out| self.write(out, instant, zone))
    }

    /// Appends an instant as the clocks of `zone` show it.
    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>, instant: i64, zone: &Zone) {
        let local = zone.local(instant);
        let fixed = self.fixed.write(out, Date::of(local.div_euclid(DAY)), local.rem_euclid(DAY));
        let written = fixed.map_or(0, |()| self.fixed.pieces);
        if written < self.pieces.len() {
            self.write_from(out, written, instant, zone);
        }
    }

    /// Appends the pieces from the one numbered `first` on.
    #[inline(never)]
    fn write_from(&self, out: &mut Vec<u8>, first: usize, instant: i64, zone: &Zone) {
        let local = zone.local(instant);
        let (days, time) = (local.div_euclid(DAY), local.rem_euclid(DAY));
        let date = Date::of(days);
        for piece in &self.pieces[first..] {
            match *piece {
                Piece::Byte(byte) => out.push(byte),
                Piece::Text(ref text) => out.push_str(text),
                Piece::Optional(ref inner) => inner.write(out, instant, zone),
                Piece::Field(letter, count) => match letter {
                    b'y' => self.write_year(out, date.year, count),
                    b'M' | b'L' if count <= 2 => out.push_padded(date.month, count),
                    b'd' => out.push_padded(date.day, count),
                    b'H' => out.push_padded(time / HOUR, count),
                    b'm' => out.push_padded(time / MINUTE % 60, count),
                    b's' => out.push_padded(time / SECOND % 60, count),
                    b'V' | b'z' | b'O' | b'X' | b'x' | b'Z' => {
                        write_zone(out, letter, count, instant, zone);
                    }
                    _ => write_rarer_field(out, letter, count, days, time),
                },
            }
        }
    }

    #[inline]
    fn write_year(&self, out: &mut Vec<u8>, year: i64, count: usize) {
        if count == 2 {
            return out.push_padded(year.abs() % 100, 2);
        }
        let is_era = |piece: &Piece| matches!(piece, Piece::Field(b'G', _));
        let year = if year <= 0 && self.pieces.iter().any(is_era) { 1 - year } else { year };
        if year < 0 {
            out.push(b'-');
        } else if year > 9999 && count >= 4 && year >= 10_i64.pow(count as u32) {
            out.push(b'+');
        }
        out.push_padded(year.abs(), count);
    }
}

/// It is kept apart so that the loop over the usual fields computes nothing for these.
#[inline(never)]
fn write_rarer_field(out: &mut Vec<u8>, letter: u8, count: usize, days: i64, time: i64) {
    let (date, hour) = (Date::of(days), time / HOUR);
    let quarter = (date.month + 2) / 3;
    match (letter, count) {
        (b'G', 4) => out.push_str(if date.year > 0 { "Anno Domini" } else { "Before Christ" }),
        (b'G', _) => out.push_str(if date.year > 0 { "AD" } else { "BC" }),
        (b'M' | b'L', _) => out.push_str(name_for(count, MONTHS[date.month as usize - 1])),
        (b'E', _) => out.push_str(name_for(count, WEEKDAYS[weekday(days) as usize])),
        (b'Q' | b'q', 3) => out.extend_from_slice(&[b'Q', b'0' + quarter as u8]),
        (b'Q' | b'q', 4) => out.push_str(QUARTERS[quarter as usize - 1]),
        (b'Q' | b'q', _) => out.push_padded(quarter, count),
        (b'a', _) => out.push_str(if hour < 12 { "AM" } else { "PM" }),
        (b'S', _) => {
            let end = out.len() + count;
            out.push_padded(time % SECOND, 6);
            out.resize(end, b'0');
        }
        (b'D', _) => out.push_padded(date.day_of_year(), count),
        (b'F', _) => out.push_padded((date.day - 1) % 7 + 1, count),
        (b'k', _) => out.push_padded((hour + 23) % 24 + 1, count),
        (b'K', _) => out.push_padded(hour % 12, count),
        (b'h', _) => out.push_padded((hour + 11) % 12 + 1, count),
        _ => unreachable!("a pattern has only the letters that were checked"),
    }
}

#[inline(never)]
fn write_zone(out: &mut Vec<u8>, letter: u8, count: usize, instant: i64, zone: &Zone) {
    let offset = zone.offset_at(instant);
    let sign = if offset < 0 { b'-' } else { b'+' };
    let (hours, minutes, seconds) =
        (offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60);
    let write_hours = |out: &mut Vec<u8>, width: usize| {
        out.push(sign);
        out.push_padded(hours, width);
    };
    let write_offset = |out: &mut Vec<u8>, separator: &str, shows_seconds: bool| {
        write_hours(out, 2);
        out.push_str(separator);
        out.push_padded(minutes, 2);
        if shows_seconds && seconds > 0 {
            out.push_str(separator);
            out.push_padded(seconds, 2);
        }
    };
    match (letter, count, zone) {
        (b'V', _, Zone::Named(region)) => out.push_str(region.name()),
        (b'V' | b'z', ..) => match zone.abbreviation_at(instant) {
            Some(name) => out.push_str(&name),
            None => write_offset(out, ":", true),
        },
        (b'O', ..) | (b'Z', 4, _) if offset == 0 => out.push_str("GMT"),
        (b'O', 1, _) => {
            out.push_str("GMT");
            write_hours(out, 1);
            if minutes > 0 {
                out.push(b':');
                out.push_padded(minutes, 2);
            }
        }
        (b'O', ..) | (b'Z', 4, _) => {
            out.push_str("GMT");
            write_offset(out, ":", true);
        }
        (b'X', ..) | (b'Z', 5, _) if offset == 0 => out.push(b'Z'),
        (b'X' | b'x', 1, _) if minutes == 0 => write_hours(out, 2),
        (b'X' | b'x', 3, _) | (_, 5, _) => write_offset(out, ":", count == 5),
        _ => write_offset(out, "", count == 4),
    }
}
