//! Reads intervals from text.

use crate::types::{DAY_TIME_UNITS, YEAR_MONTH_UNITS};
use crate::{Type, Value};

/// A second, in microseconds.
pub const SECOND: i64 = 1_000_000;
/// A minute, in microseconds.
pub const MINUTE: i64 = 60 * SECOND;
/// An hour, in microseconds.
pub const HOUR: i64 = 60 * MINUTE;
/// A day of 24 hours, in microseconds.
pub const DAY: i64 = 24 * HOUR;
/// The microseconds in each unit of [`Type::DayTime`].
pub const DAY_TIME_SIZES: [i64; 4] = [DAY, HOUR, MINUTE, SECOND];
/// The months in each unit of [`Type::YearMonth`].
const YEAR_MONTH_SIZES: [i64; 2] = [12, 1];

/// A sum of amounts with units, such as `1 day 2 hours`.
#[derive(Clone, Copy, Default)]
pub struct Units {
    /// The years and months, in months.
    pub months: i64,
    /// The weeks and days, in days.
    pub days: i64,
    /// The smaller units, in microseconds.
    pub micros: i64,
    /// The first and last units that were named of each kind, which decide a literal's type.
    year_month: Option<(u8, u8)>,
    day_time: Option<(u8, u8)>,
}

impl Units {
    /// Reads amounts and units in turn, after an optional word `interval`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace("- ", "-").replace("+ ", "+");
        let words: Vec<_> = text.trim().trim_start_matches("interval").split_whitespace().collect();
        let mut units = Self::default();
        for pair in words.chunks(2) {
            let [amount, unit] = pair else { return None };
            units.add(amount, unit)?;
        }
        (!words.is_empty()).then_some(units)
    }

    /// Whether `word` is a unit's name, in the singular or the plural.
    pub fn is_unit(word: &str) -> bool {
        Self::default().add("0", word).is_some()
    }

    /// Adds an amount of a unit. It gives `None` if either is malformed, or if the sum overflows.
    pub fn add(&mut self, amount: &str, unit: &str) -> Option<()> {
        let amount = amount.trim();
        let times = |size: i64| amount.parse::<i64>().ok()?.checked_mul(size);
        let unit = unit.to_lowercase();
        let (total, named_units, unit_number, added) = match unit.strip_suffix('s').unwrap_or(&unit)
        {
            "year" => (&mut self.months, &mut self.year_month, 0, times(12)?),
            "month" => (&mut self.months, &mut self.year_month, 1, times(1)?),
            "week" => (&mut self.days, &mut self.day_time, 0, times(7)?),
            "day" => (&mut self.days, &mut self.day_time, 0, times(1)?),
            "hour" => (&mut self.micros, &mut self.day_time, 1, times(HOUR)?),
            "minute" => (&mut self.micros, &mut self.day_time, 2, times(MINUTE)?),
            "second" => (&mut self.micros, &mut self.day_time, 3, parse_seconds(amount)?),
            "millisecond" => (&mut self.micros, &mut self.day_time, 3, times(1000)?),
            "microsecond" => (&mut self.micros, &mut self.day_time, 3, times(1)?),
            _ => return None,
        };
        *total = total.checked_add(added)?;
        let (first, last) = named_units.unwrap_or((unit_number, unit_number));
        *named_units = Some((first.min(unit_number), last.max(unit_number)));
        Some(())
    }

    /// The days and microseconds together, in microseconds.
    pub fn duration(&self) -> Option<i64> {
        self.days.checked_mul(DAY)?.checked_add(self.micros)
    }

    /// The sum as a literal. It gives `None` if it mixes months with days, or is too long.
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

/// Reads seconds with up to nine digits after the point, as microseconds.
fn parse_seconds(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_valid_fraction =
        fraction.len() <= 9 && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if text.is_empty() || !is_valid_fraction {
        return None;
    }
    format!("{whole}{fraction:0<6.6}").parse().ok()
}

/// The type of an interval from the unit `first` to the unit `last`, as in `DAY TO SECOND`.
pub fn span_type(first: &str, last: &str) -> Option<Type> {
    let range_among = |units: &[&str]| {
        let number = |name: &str| units.iter().position(|unit| unit.eq_ignore_ascii_case(name));
        let (first, last) = (number(first)? as u8, number(last)? as u8);
        (first <= last).then_some((first, last))
    };
    match range_among(&YEAR_MONTH_UNITS) {
        Some((first, last)) => Some(Type::YearMonth(first, last)),
        None => range_among(&DAY_TIME_UNITS).map(|(first, last)| Type::DayTime(first, last)),
    }
}

/// Reads the likes of `-1-2` and `3 04:05:06.7`, with just the units of `ty`.
pub fn parse_span(text: &str, ty: &Type) -> Option<i64> {
    let text = text.trim();
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (sizes, separators): (&[i64], &[char]) = match *ty {
        Type::YearMonth(first, last) => (&YEAR_MONTH_SIZES[first as usize..=last as usize], &['-']),
        Type::DayTime(first, last) => {
            (&DAY_TIME_SIZES[first as usize..=last as usize], &[' ', ':'])
        }
        _ => return None,
    };
    let parts: Vec<&str> = unsigned.split(separators).collect();
    if parts.len() != sizes.len() {
        return None;
    }

    let mut total = 0_i64;
    for (index, (part, size)) in parts.iter().zip(sizes).enumerate() {
        if !part.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let amount = match *size {
            SECOND => parse_seconds(part)?,
            _ => part.parse::<i64>().ok()?.checked_mul(*size)?,
        };
        // Only the first part may reach the next unit up: there is no minute 60.
        if index > 0 && amount >= sizes[index - 1] {
            return None;
        }
        total = total.checked_add(sign * amount)?;
    }
    let fits = matches!(ty, Type::DayTime(..)) || i32::try_from(total).is_ok();
    fits.then_some(total)
}
