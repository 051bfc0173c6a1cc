//! Time zones.

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use firesteel_types::interval::{DAY, SECOND};
use firesteel_types::{Result, runtime};
use foldhash::HashMap;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::{DAYS_IN_400_YEARS, add_months, overflow};

/// A zone's table of offsets starts in 1900 and ends in 2100.
const TABLE_SECONDS: std::ops::Range<i64> = -2_208_988_800..4_102_444_800;
/// The table is indexed by spans of this many seconds, about 48 days.
const SPAN_SECONDS: usize = 1 << 22;
/// No offset is as large as this.
const DAY_SECONDS: i64 = DAY / SECOND;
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

/// A time zone.
///
/// An *instant* is in microseconds since 1970 in UTC. A *local* time is in microseconds since 1970
/// on the zone's own clock.
#[derive(Clone)]
pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    /// A region of the time zone database, whose offset changes.
    Named(Arc<Region>),
}

/// A region's rules, with a table that gives the offset at a usual time without a search.
pub struct Region {
    rules: TimeZone,
    periods: Vec<Period>,
    /// For each span of the table, the period in which it starts.
    first_periods: Vec<u16>,
}

/// A stretch of time with one offset. All are in seconds.
struct Period {
    start: i64,
    end: i64,
    offset: i64,
}

impl Region {
    /// Each is made once for a process. The database has about 600, of some 10 KB each.
    fn named(name: &str) -> Option<Arc<Self>> {
        static KNOWN: LazyLock<RwLock<HashMap<String, Arc<Region>>>> =
            LazyLock::new(RwLock::default);
        if let Some(known) = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Some(known.clone());
        }
        let rules = TimeZone::get(name).ok().filter(|rules| rules.iana_name() == Some(name))?;
        let region = Arc::new(Self::new(rules));
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        known.insert(name.to_owned(), region.clone());
        Some(region)
    }

    fn new(rules: TimeZone) -> Self {
        let changes = rules.following(moment(TABLE_SECONDS.start * SECOND));
        let changes = changes.map(|change| change.timestamp().as_second());
        let mut periods = Vec::new();
        let mut start = TABLE_SECONDS.start;
        for end in changes.take_while(|at| *at < TABLE_SECONDS.end).chain([TABLE_SECONDS.end]) {
            let offset = rules.to_offset(moment(start * SECOND)).seconds().into();
            periods.push(Period { start, end, offset });
            start = end;
        }
        let period_at = |second| periods.partition_point(|period| period.end <= second) as u16;
        let first_periods = TABLE_SECONDS.step_by(SPAN_SECONDS).map(period_at).collect();
        Self { rules, periods, first_periods }
    }

    /// None outside the table.
    #[inline]
    fn period_at(&self, second: i64) -> Option<&Period> {
        let span = usize::try_from(second - TABLE_SECONDS.start).ok()? / SPAN_SECONDS;
        let first = usize::from(*self.first_periods.get(span)?);
        self.periods[first..].iter().find(|period| second < period.end)
    }

    fn offset_at(&self, instant: i64) -> i64 {
        match self.period_at(instant.div_euclid(SECOND)) {
            Some(period) => period.offset,
            None => self.rules.to_offset(moment(instant)).seconds().into(),
        }
    }

    /// The earlier and the later offset of a local time. They differ only if it comes twice.
    fn offsets_for(&self, local: i64) -> (i64, i64) {
        let second = local.div_euclid(SECOND);
        // More than a day from any change, it does not matter that a local time is no instant.
        if let Some(period) = self.period_at(second)
            && (period.start + DAY_SECONDS..period.end - DAY_SECONDS).contains(&second)
        {
            return (period.offset, period.offset);
        }
        let fields = TimeZone::UTC.to_datetime(moment(local));
        let (earlier, later) = match self.rules.to_ambiguous_timestamp(fields).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. } => (offset, offset),
            AmbiguousOffset::Fold { before, after } => (before, after),
        };
        (earlier.seconds().into(), later.seconds().into())
    }

    /// Its name in the database, such as `Europe/Paris`.
    pub(crate) fn name(&self) -> &str {
        self.rules.iana_name().unwrap_or_default()
    }
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self::Fixed(0);

    /// The zone with a name such as `Europe/Paris`, `PST`, `+01:00` or `GMT+1`.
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
                Region::named(full).map(Self::Named)
            }
        };
        zone.ok_or_else(|| runtime!("INVALID_TIMEZONE", "'{name}' is not a time zone. Use a name such as Europe/Paris, or an offset such as +01:00."))
    }

    /// The name of this machine's zone.
    pub fn system_name() -> String {
        TimeZone::system().iana_name().unwrap_or("UTC").to_owned()
    }

    /// How many seconds its clocks are ahead of UTC at an instant.
    #[inline]
    pub(crate) fn offset_at(&self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => *offset,
            Self::Named(region) => region.offset_at(instant),
        }
    }

    /// Its short name at an instant, such as `CEST`. A bare offset has none.
    pub(crate) fn abbreviation_at(&self, instant: i64) -> Option<String> {
        match self {
            Self::Fixed(offset) => (*offset == 0).then(|| "UTC".to_owned()),
            Self::Named(region) => {
                Some(region.rules.to_offset_info(moment(instant)).abbreviation().to_owned())
            }
        }
    }

    /// What its clocks show at an instant.
    #[inline]
    pub(crate) fn local(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant) * SECOND)
    }

    /// When its clocks show a local time. One that is skipped or repeated has the earlier offset.
    #[inline]
    pub(crate) fn instant(&self, local: i64) -> i64 {
        local.saturating_sub(self.offsets_for(local).0 * SECOND)
    }

    /// The same, but a repeated time keeps the offset of `near` if it can.
    #[inline]
    pub(crate) fn instant_near(&self, local: i64, near: i64) -> i64 {
        let (earlier, later) = self.offsets_for(local);
        local.saturating_sub(if later == self.offset_at(near) { later } else { earlier } * SECOND)
    }

    #[inline]
    fn offsets_for(&self, local: i64) -> (i64, i64) {
        match self {
            Self::Fixed(offset) => (*offset, *offset),
            Self::Named(region) => region.offsets_for(local),
        }
    }

    /// The date on its clocks at an instant, in days since 1970.
    #[inline]
    pub(crate) fn day_of(&self, instant: i64) -> i64 {
        self.local(instant).div_euclid(DAY)
    }

    /// The first instant of a date.
    #[inline]
    pub(crate) fn start_of(&self, days: i64) -> Result<i64> {
        Ok(self.instant(days.checked_mul(DAY).ok_or_else(overflow)?))
    }

    /// Months and days move the clock, and microseconds the instant.
    pub(crate) fn add(&self, instant: i64, months: i64, days: i64, micros: i64) -> Result<i64> {
        let local = self.local(instant);
        let today = local.div_euclid(DAY);
        let day = if months == 0 { today } else { add_months(today, months) } + days;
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
