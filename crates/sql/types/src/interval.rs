//! Reads intervals from text.

use crate::types::{DAY_TIME_UNITS, YEAR_MONTH_UNITS};
use crate::{Type, Value};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// The microseconds in each unit of [`Type::DayTime`].
pub const DAY_TIME_SIZES: [i64; 4] = [DAY, HOUR, MINUTE, SECOND];

/// A sum of amounts with units, such as `1 day 2 hours`.
#[derive(Clone, Copy, Default)]
pub struct Units {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
    year_month: Option<(u8, u8)>,
    day_time: Option<(u8, u8)>,
}

impl Units {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace("- ", "-").replace("+ ", "+");
        let words: Vec<_> = text.trim().trim_start_matches("interval").split_whitespace().collect();
        let mut units = Self::default();
        for pair in words.chunks(2) {
            units.add(pair[0], pair.get(1)?)?;
        }
        (!words.is_empty()).then_some(units)
    }

    pub fn is_unit(word: &str) -> bool {
        Self::default().add("0", word).is_some()
    }

    pub fn add(&mut self, amount: &str, unit: &str) -> Option<()> {
        let unit = unit.to_lowercase();
        let whole = || amount.trim().parse::<i64>().ok();
        let (total, range, at, added) = match unit.strip_suffix('s').unwrap_or(&unit) {
            "year" => (&mut self.months, &mut self.year_month, 0, whole()?.checked_mul(12)?),
            "month" => (&mut self.months, &mut self.year_month, 1, whole()?),
            "week" => (&mut self.days, &mut self.day_time, 0, whole()?.checked_mul(7)?),
            "day" => (&mut self.days, &mut self.day_time, 0, whole()?),
            "hour" => (&mut self.micros, &mut self.day_time, 1, whole()?.checked_mul(HOUR)?),
            "minute" => (&mut self.micros, &mut self.day_time, 2, whole()?.checked_mul(MINUTE)?),
            "second" => (&mut self.micros, &mut self.day_time, 3, seconds(amount.trim())?),
            "millisecond" => (&mut self.micros, &mut self.day_time, 3, whole()?.checked_mul(1000)?),
            "microsecond" => (&mut self.micros, &mut self.day_time, 3, whole()?),
            _ => return None,
        };
        *total = total.checked_add(added)?;
        *range = Some(range.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
        Some(())
    }

    /// The days and microseconds together.
    pub fn duration(&self) -> Option<i64> {
        self.days.checked_mul(DAY)?.checked_add(self.micros)
    }

    /// None if it mixes months with days, or is too long.
    pub fn literal(&self) -> Option<(Value, Type)> {
        match (self.year_month, self.day_time) {
            (Some((first, last)), None) => {
                Some((i32::try_from(self.months).ok()?.into(), Type::YearMonth(first, last)))
            }
            (None, Some((first, last))) => {
                Some((self.duration()?.into(), Type::DayTime(first, last)))
            }
            _ => None,
        }
    }
}

fn seconds(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = fraction.bytes().all(|it| it.is_ascii_digit()) && fraction.len() <= 9;
    (is_digits && !text.is_empty()).then_some(())?;
    format!("{whole}{fraction:0<6.6}").parse().ok()
}

pub fn span_type(first: &str, last: &str) -> Option<Type> {
    let range = |units: &[&str]| {
        let at = |name: &str| {
            units.iter().position(|unit| unit.eq_ignore_ascii_case(name)).map(|at| at as u8)
        };
        at(first).zip(at(last)).filter(|(first, last)| first <= last)
    };
    let year_month = range(&YEAR_MONTH_UNITS).map(|(first, last)| Type::YearMonth(first, last));
    year_month.or_else(|| range(&DAY_TIME_UNITS).map(|(first, last)| Type::DayTime(first, last)))
}

/// Reads the likes of `-1-2` and `3 04:05:06.7`, with just the units of `ty`.
pub fn parse_span(text: &str, ty: &Type) -> Option<i64> {
    let text = text.trim();
    let (sign, text) = text
        .strip_prefix('-')
        .map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let (sizes, separators): (&[i64], &[char]) = match *ty {
        Type::YearMonth(first, last) => (&[12, 1][first as usize..=last as usize], &['-']),
        Type::DayTime(first, last) => {
            (&DAY_TIME_SIZES[first as usize..=last as usize], &[' ', ':'])
        }
        _ => return None,
    };
    let parts: Vec<_> = text.split(separators).collect();
    (parts.len() == sizes.len()).then_some(())?;
    let mut total = 0_i64;
    for (at, (part, size)) in parts.iter().zip(sizes).enumerate() {
        part.starts_with(|it: char| it.is_ascii_digit()).then_some(())?;
        let amount = if *size == SECOND {
            seconds(part)?
        } else {
            part.parse::<i64>().ok()?.checked_mul(*size)?
        };
        (at == 0 || amount < sizes[at - 1]).then_some(())?;
        total = total.checked_add(sign * amount)?;
    }
    (matches!(ty, Type::DayTime(..)) || i32::try_from(total).is_ok()).then_some(total)
}
