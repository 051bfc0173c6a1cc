//! The proleptic Gregorian calendar, over the whole range of Spark's dates, and time zones.

mod zone;

use firesteel_types::{Error, runtime};

pub use self::zone::Zone;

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
const DAYS_IN_4_YEARS: u32 = 1461;
const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of the year 0, which puts leap days at the end of a year.
const DAYS_TO_1970: i64 = 719_468;
/// Adding this many 400-year cycles makes any date's number positive, which is quicker to divide.
const CYCLES_ADDED: i64 = 1 << 28;

/// A day by its fields. The month and the day count from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Date {
    pub(crate) year: i64,
    pub(crate) month: i64,
    pub(crate) day: i64,
}

impl Date {
    /// The date that is this many days after 1 January 1970.
    #[inline]
    pub(crate) fn of(days: i64) -> Self {
        // Counting in quarters of a day makes the average lengths of centuries and years whole.
        let quarters = (days + DAYS_TO_1970 + CYCLES_ADDED * DAYS_IN_400_YEARS) as u64 * 4 + 3;
        let century = (quarters / DAYS_IN_400_YEARS as u64) as i64 - 4 * CYCLES_ADDED;
        let quarters_of_century = (quarters % DAYS_IN_400_YEARS as u64) as u32 | 3;
        let year_of_century = quarters_of_century / DAYS_IN_4_YEARS;
        let days_from_march = quarters_of_century % DAYS_IN_4_YEARS / 4;
        // From March on, every five months have 153 days.
        let months_from_march = (5 * days_from_march + 2) / 153;
        let is_next_year = months_from_march >= 10;
        Self {
            year: century * 100 + i64::from(year_of_century) + i64::from(is_next_year),
            month: i64::from(months_from_march) + 3 - 12 * i64::from(is_next_year),
            day: i64::from(days_from_march - (153 * months_from_march + 2) / 5) + 1,
        }
    }

    /// How many days it is after 1 January 1970.
    #[inline]
    pub(crate) fn days(self) -> i64 {
        let is_before_march = i64::from(self.month <= 2);
        let year = (self.year - is_before_march + 400 * CYCLES_ADDED) as u64;
        let months_from_march = (self.month - 3 + 12 * is_before_march) as u64;
        let leap_days = year / 4 - year / 100 + year / 400;
        let days_to_month = 365 * year + leap_days + (153 * months_from_march + 2) / 5;
        days_to_month as i64 + self.day - 1 - DAYS_TO_1970 - CYCLES_ADDED * DAYS_IN_400_YEARS
    }

    /// None unless the date exists and a DATE can hold it.
    #[inline]
    pub(crate) fn checked(year: i64, month: i64, day: i64) -> Option<i64> {
        let date = Self { year, month, day };
        let exists = year.abs() < 1 << 31
            && (1..=12).contains(&month)
            && (1..=date.month_length()).contains(&day);
        exists.then(|| date.days()).filter(|days| i32::try_from(*days).is_ok())
    }

    /// How many days its month has.
    #[inline]
    pub(crate) fn month_length(self) -> i64 {
        if self.month == 2 {
            let is_leap = self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
            return 28 + i64::from(is_leap);
        }
        // The long months are the odd ones until July, and the even ones from August.
        30 + (self.month + self.month / 8) % 2
    }

    /// From 1 for 1 January.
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

#[cold]
pub(crate) fn overflow() -> Error {
    runtime!("DATETIME_OVERFLOW", "A date or time is outside the range of its type.")
}
