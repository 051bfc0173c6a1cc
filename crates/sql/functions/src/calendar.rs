//! The proleptic Gregorian calendar, over the whole range of Spark's dates, and time zones.

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};
use firesteel_types::{Error, Result, runtime};
use jiff::tz::{AmbiguousOffset, TimeZone};

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of the year 0, which puts leap days at the end of a year.
const DAYS_TO_1970: i64 = 719_468;
/// Offsets are looked up no further from 1970 than this, about 7,900 years.
const FURTHEST_SECONDS: i64 = 250_000_000_000;
/// The names that Java accepts, though the time zone database lacks them.
const SHORT_NAMES: [(&str, &str); 12] = [
    ("PST", "America/Los_Angeles"),
    ("CST", "America/Chicago"),
    ("AST", "America/Anchorage"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("CTT", "Asia/Shanghai"),
    ("BST", "Asia/Dhaka"),
    ("ECT", "Europe/Paris"),
    ("AET", "Australia/Sydney"),
    ("NST", "Pacific/Auckland"),
    ("BET", "America/Sao_Paulo"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Date {
    pub(crate) year: i64,
    pub(crate) month: i64,
    pub(crate) day: i64,
}

impl Date {
    #[inline]
    pub(crate) fn of(days: i64) -> Self {
        let (era, day) = (
            (days + DAYS_TO_1970).div_euclid(DAYS_IN_400_YEARS),
            (days + DAYS_TO_1970).rem_euclid(DAYS_IN_400_YEARS),
        );
        let year = (day - day / 1460 + day / 36524 - day / 146_096) / 365;
        let day = day - (365 * year + year / 4 - year / 100);
        let month = (5 * day + 2) / 153;
        Self {
            year: era * 400 + year + i64::from(month >= 10),
            month: (month + 2) % 12 + 1,
            day: day - (153 * month + 2) / 5 + 1,
        }
    }

    pub(crate) fn days(self) -> i64 {
        let (year, month) = (self.year - i64::from(self.month <= 2), (self.month + 9) % 12);
        let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
        era * DAYS_IN_400_YEARS + 365 * year + year / 4 - year / 100
            + (153 * month + 2) / 5
            + self.day
            - 1
            - DAYS_TO_1970
    }

    /// None unless the date exists and a DATE can hold it.
    pub(crate) fn checked(year: i64, month: i64, day: i64) -> Option<i64> {
        let date = Self { year, month, day };
        let exists = year.abs() < 1 << 31
            && (1..=12).contains(&month)
            && (1..=date.month_length()).contains(&day);
        exists.then(|| date.days()).filter(|days| i32::try_from(*days).is_ok())
    }

    pub(crate) fn month_length(self) -> i64 {
        match self.month {
            2 => {
                28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0))
            }
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub(crate) fn day_of_year(self) -> i64 {
        self.days() - Self { month: 1, day: 1, ..self }.days() + 1
    }

    /// Counted from January of the year 0.
    pub(crate) fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }
}

/// From 0 for Monday.
pub(crate) fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// A day past the end of the new month becomes its last.
pub(crate) fn add_months(days: i64, months: i64) -> i64 {
    let date = Date::of(days);
    let months = date.months() + months;
    let moved = Date { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, ..date };
    Date { day: moved.day.min(moved.month_length()), ..moved }.days()
}

pub(crate) fn date_text(days: i64) -> String {
    let Date { year, month, day } = Date::of(days);
    let sign = if year < 0 {
        "-"
    } else if year > 9999 {
        "+"
    } else {
        ""
    };
    format!("{sign}{:04}-{month:02}-{day:02}", year.abs())
}

/// With a point and no trailing zeros, or nothing for a whole second.
pub(crate) fn fraction_text(micros: i64) -> String {
    format!(".{:06}", micros.rem_euclid(SECOND))
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

pub(crate) fn local_text(local: i64) -> String {
    let time = local.rem_euclid(DAY);
    let (hour, minute, second) = (time / HOUR, time / MINUTE % 60, time / SECOND % 60);
    format!(
        "{} {hour:02}:{minute:02}:{second:02}{}",
        date_text(local.div_euclid(DAY)),
        fraction_text(time)
    )
}

pub(crate) fn overflow() -> Error {
    runtime!("DATETIME_OVERFLOW", "A date or time is outside the range of its type.")
}

/// Local times are microseconds since 1970 on the zone's own clock.
#[derive(Clone)]
pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    Named(TimeZone),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn new(name: &str) -> Result<Self> {
        let offset = ["UTC", "GMT", "UT", "Z", "Etc/UTC"].iter().find_map(|prefix| {
            name.strip_prefix(prefix).filter(|rest| !rest.starts_with(char::is_alphabetic))
        });
        let zone = match offset.unwrap_or(name) {
            "" if offset.is_some() => Some(Self::UTC),
            signed if signed.starts_with(['+', '-']) => parse_offset(signed).map(Self::Fixed),
            _ => {
                let full = SHORT_NAMES
                    .iter()
                    .find(|(short, _)| *short == name)
                    .map_or(name, |(_, full)| full);
                TimeZone::get(full)
                    .ok()
                    .filter(|zone| zone.iana_name() == Some(full))
                    .map(Self::Named)
            }
        };
        zone.ok_or_else(|| runtime!("INVALID_TIMEZONE", "'{name}' is not a time zone. Use a name such as Europe/Paris, or an offset such as +01:00."))
    }

    /// The name of this machine's.
    pub fn system_name() -> String {
        TimeZone::system().iana_name().unwrap_or("UTC").to_owned()
    }

    /// In seconds.
    pub(crate) fn offset_at(&self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => *offset,
            Self::Named(zone) => zone.to_offset(moment(instant)).seconds().into(),
        }
    }

    pub(crate) fn abbreviation_at(&self, instant: i64) -> Option<String> {
        match self {
            Self::Fixed(offset) => (*offset == 0).then(|| "UTC".to_owned()),
            Self::Named(zone) => {
                Some(zone.to_offset_info(moment(instant)).abbreviation().to_owned())
            }
        }
    }

    #[inline]
    pub(crate) fn local(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant) * SECOND)
    }

    /// A time that a change of offset skips or repeats has the earlier offset.
    pub(crate) fn instant(&self, local: i64) -> i64 {
        local.saturating_sub(self.offsets_for(local).0 * SECOND)
    }

    /// The same, but a repeated time keeps the offset of `near` if it can.
    pub(crate) fn instant_near(&self, local: i64, near: i64) -> i64 {
        let (earlier, later) = self.offsets_for(local);
        local.saturating_sub(if later == self.offset_at(near) { later } else { earlier } * SECOND)
    }

    fn offsets_for(&self, local: i64) -> (i64, i64) {
        let (earlier, later) = match self {
            Self::Fixed(offset) => return (*offset, *offset),
            Self::Named(zone) => {
                match zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(moment(local))).offset()
                {
                    AmbiguousOffset::Unambiguous { offset }
                    | AmbiguousOffset::Gap { before: offset, .. } => (offset, offset),
                    AmbiguousOffset::Fold { before, after } => (before, after),
                }
            }
        };
        (earlier.seconds().into(), later.seconds().into())
    }

    pub(crate) fn day_of(&self, instant: i64) -> i64 {
        self.local(instant).div_euclid(DAY)
    }

    pub(crate) fn start_of(&self, days: i64) -> Result<i64> {
        Ok(self.instant(days.checked_mul(DAY).ok_or_else(overflow)?))
    }

    /// Months and days move the clock, and microseconds the instant.
    pub(crate) fn add(&self, instant: i64, months: i64, days: i64, micros: i64) -> Result<i64> {
        let local = self.local(instant);
        let day = add_months(local.div_euclid(DAY), months) + days;
        let moved = day.checked_mul(DAY).and_then(|start| start.checked_add(local.rem_euclid(DAY)));
        moved
            .and_then(|local| self.instant_near(local, instant).checked_add(micros))
            .ok_or_else(overflow)
    }
}

fn moment(micros: i64) -> jiff::Timestamp {
    let mut seconds = micros.div_euclid(SECOND).max(-FURTHEST_SECONDS);
    // The calendar, and so a zone's last rule, repeats every 400 years.
    while seconds > FURTHEST_SECONDS {
        seconds -= DAYS_IN_400_YEARS * 86_400;
    }
    jiff::Timestamp::from_second(seconds).expect("it is in range")
}

/// Reads `+h`, `+hh`, `+hhmm`, `+h:m` and the same with seconds.
fn parse_offset(text: &str) -> Option<i64> {
    let digits = &text[1..];
    let parts: Vec<_> = match digits.len() {
        4 | 6 if !digits.contains(':') => {
            (0..digits.len() / 2).map(|at| digits.get(2 * at..2 * at + 2)).collect::<Option<_>>()?
        }
        _ => digits.split(':').collect(),
    };
    let mut seconds = 0;
    for (at, part) in parts.iter().enumerate() {
        let is_plain = part.len() <= 2 && part.bytes().all(|it| it.is_ascii_digit());
        seconds += part.parse::<i64>().ok().filter(|number| is_plain && *number < 60)?
            * [3600, 60, 1].get(at)?;
    }
    (seconds <= 18 * 3600).then_some(if text.starts_with('-') { -seconds } else { seconds })
}
