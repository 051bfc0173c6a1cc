//! The hybrid calendar of Spark 2 and Hive: Julian before 15 October 1582, and Gregorian after.
//!
//! A value that is converted keeps its year, month, day and time, and so changes its number.

use firesteel_types::interval::{DAY, SECOND};

use crate::calendar::{Date, Zone};

/// 15 October 1582. From then on, the calendars give days the same numbers.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// From this instant on, they also agree on every zone's offset.
pub const START_OF_1900: i64 = -25_567 * DAY;
const DAYS_IN_4_YEARS: i64 = 1461;
/// From 1 March of the Julian year 0, which puts leap days at the end of a year.
const DAYS_TO_1970: i64 = 719_470;

/// A Julian leap day that the Gregorian calendar lacks becomes 1 March.
pub fn days_from_hybrid(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let cycle = (days + DAYS_TO_1970).div_euclid(DAYS_IN_4_YEARS);
    let day_of_cycle = (days + DAYS_TO_1970).rem_euclid(DAYS_IN_4_YEARS);
    let year_of_cycle = (day_of_cycle / 365).min(3);
    let days_since_march = day_of_cycle - 365 * year_of_cycle;
    Date { year: 4 * cycle + year_of_cycle, month: 3, day: 1 }.days() + days_since_march
}

/// The ten days that the hybrid calendar skips become 15 October 1582.
pub fn days_to_hybrid(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let date = Date::of(days);
    let year = date.year - i64::from(date.month <= 2);
    let days_since_march = days - Date { year, month: 3, day: 1 }.days();
    let julian = 365 * year + year.div_euclid(4) + days_since_march - DAYS_TO_1970;
    julian.min(FIRST_GREGORIAN_DAY)
}

/// A zone as Java's old classes see it. Before 1900 they give it today's standard offset, where it
/// really had local mean time.
pub struct HybridZone {
    zone: Zone,
    standard_offset: i64,
}

impl HybridZone {
    /// The old view of `zone`.
    pub fn new(zone: Zone) -> Self {
        let offset_in = |month| zone.offset_at(Date { year: 2037, month, day: 1 }.days() * DAY);
        let standard_offset = offset_in(1).min(offset_in(7)) * SECOND;
        Self { zone, standard_offset }
    }

    /// The instant that a stored one stands for.
    pub fn read(&self, stored: i64) -> i64 {
        if stored >= START_OF_1900 {
            return stored;
        }
        let local = stored.saturating_add(self.standard_offset);
        self.zone.instant(on_day(local, days_from_hybrid))
    }

    /// What is stored for an instant.
    pub fn write(&self, instant: i64) -> i64 {
        if instant >= START_OF_1900 {
            return instant;
        }
        on_day(self.zone.local(instant), days_to_hybrid).saturating_sub(self.standard_offset)
    }
}

fn on_day(local: i64, convert: fn(i64) -> i64) -> i64 {
    convert(local.div_euclid(DAY)).saturating_mul(DAY).saturating_add(local.rem_euclid(DAY))
}

/// The instant at which the zone's clock shows `local`. Impala stores timestamps by the clock.
pub fn instant_of_local_time(zone: &Zone, local: i64) -> i64 {
    zone.instant(local)
}
