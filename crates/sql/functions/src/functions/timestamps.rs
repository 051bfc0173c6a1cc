//! Timestamps, with and without a zone.

use arrow::array::ArrayRef;
use firesteel_parser::ast::Mode;
use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};
use firesteel_types::{Result, Type, invalid, runtime};

use super::bad_argument;
use super::dates::{Period, make_date};
use crate::Expr;
use crate::calendar::{Date, Zone, overflow};
use crate::kernel::{Call, Memo};
use crate::pattern::Pattern;
use crate::properties::Meaning;
use crate::registry::Registry;

pub(super) fn register(r: &mut Registry) {
    // The optimiser gives all of a query's calls one value.
    r.add("now current_timestamp", "-> timestamp!", |c| {
        c.fill(|_| Some(jiff::Timestamp::now().as_microsecond()))
    })
    .means(Meaning::CurrentTime);
    r.define("current_date curdate", "-> !", "date(now())");
    r.define("localtimestamp", "-> !", "cast(now() as timestamp_ntz)");
    r.rule("current_timezone", "", |b, _| Ok(Expr::text(&b.settings().zone)));
    r.add("hour", "stamp -> int", |c| of_time(c, |time| time / HOUR));
    r.add("minute", "stamp -> int", |c| of_time(c, |time| time / MINUTE % 60));
    r.add("second", "stamp -> int", |c| of_time(c, |time| time / SECOND % 60));
    r.add("__time_of_day", "stamp -> long", |c| of_time(c, |time| time));

    r.add("unix_micros", "timestamp -> long", |c| Ok(c.args[0].clone()));
    r.add("unix_millis", "timestamp -> long", |c| c.map(|micros: i64| micros.div_euclid(1000)));
    r.add("unix_seconds", "timestamp -> long", |c| c.map(|micros: i64| micros.div_euclid(SECOND)));
    r.add("timestamp_micros", "long -> timestamp", |c| Ok(c.args[0].clone()));
    r.add("timestamp_millis", "long -> timestamp", |c| {
        c.map(|millis: i64| millis.checked_mul(1000).ok_or_else(overflow))
    });
    r.rule("timestamp_seconds", "numeric", |b, args| match args[0].ty {
        Type::Float | Type::Double => {
            b.with_mode(Mode::Legacy).expand("cast(a as timestamp)", &args)
        }
        _ => b
            .with_mode(Mode::Ansi)
            .expand("timestamp_micros(cast(cast(a as decimal(25,6)) * 1000000 as long))", &args),
    });

    r.add("from_utc_timestamp", "timestamp, string -> timestamp", |c| in_zone(c, Zone::local));
    r.add("to_utc_timestamp", "timestamp, string -> timestamp", |c| in_zone(c, Zone::instant));
    r.define(
        "convert_timezone",
        "string, timestamp_ntz",
        "convert_timezone(current_timezone(), a, b)",
    );
    r.add("convert_timezone", "string, string, timestamp_ntz -> timestamp_ntz", |c| {
        let (mut sources, mut targets) = (Memo::new(Zone::new), Memo::new(Zone::new));
        c.map(|from: &str, to: &str, local: i64| {
            Ok(targets.get(to)?.local(sources.get(from)?.instant(local)))
        })
    });
    register_text(r);
    register_arithmetic(r);
    register_makers(r);
}

fn register_text(r: &mut Registry) {
    r.add("date_format", "timestamp, string -> string", |c| {
        let (zone, mut pattern) = (c.env.zone()?, Memo::new(Pattern::new));
        c.write(|out: &mut Vec<u8>, instant: i64, text: &str| {
            pattern.get(text).map(|pattern| pattern.write(out, instant, &zone))
        })
    });
    r.define(
        "from_unixtime",
        "long, string='yyyy-MM-dd HH:mm:ss' -> ?",
        "date_format(timestamp_seconds(a), b)",
    );
    r.add("__parse", "string, string -> timestamp?", parse);
    r.add("__parse_local", "string, string -> timestamp_ntz?", parse);
    r.define("to_date", "any", "cast(a as date)");
    r.define("to_date", "any, string", "cast(to_timestamp(a, b) as date)");
    r.define("to_timestamp to_timestamp_ltz", "any", "cast(a as timestamp)");
    r.rule("to_timestamp to_timestamp_ltz", "any, string", |b, args| {
        b.expand(
            if args[0].ty.is_datetime() { "cast(a as timestamp)" } else { "__parse(a, b)" },
            &args,
        )
    });
    r.define("to_timestamp_ntz", "any", "cast(a as timestamp_ntz)");
    r.rule("to_timestamp_ntz", "any, string", |b, args| {
        b.expand(
            if args[0].ty.is_datetime() {
                "cast(a as timestamp_ntz)"
            } else {
                "__parse_local(a, b)"
            },
            &args,
        )
    });
    r.define("unix_timestamp", "", "unix_seconds(now())");
    r.define(
        "unix_timestamp to_unix_timestamp",
        "any, string='yyyy-MM-dd HH:mm:ss'",
        "unix_micros(to_timestamp(a, b)) div 1000000",
    );
    r.tries("try_to_date try_to_timestamp");
}

fn register_arithmetic(r: &mut Registry) {
    r.add("date_trunc", "string, timestamp -> timestamp?", truncate);
    r.add("months_between", "timestamp, timestamp, boolean=true -> double", |c| {
        let zone = c.env.zone()?;
        c.map(|end: i64, start: i64, rounds: bool| {
            let months = months_between(&zone, start, end);
            if rounds { (months * 1e8 + 0.5).floor() / 1e8 } else { months }
        })
    });
    r.add("timestampadd", "string, long, stamp -> $2", |c| {
        let (zone, mut units) = (c.zone_for(c.ty)?, Memo::new(Unit::known));
        c.map(|name: &str, count: i64, instant: i64| match *units.get(name)? {
            Unit::Months(months) => {
                i32::try_from(count).map_err(|_| overflow())?;
                zone.add(instant, count * months, 0, 0)
            }
            Unit::Micros(size) => {
                let micros = count.checked_mul(size).ok_or_else(overflow)?;
                zone.add(instant, 0, micros / DAY, micros % DAY)
            }
        })
    });
    r.add("timestampdiff", "string, timestamp, timestamp -> long", |c| {
        let (zone, mut units) = (c.env.zone()?, Memo::new(Unit::known));
        c.map(|name: &str, start: i64, end: i64| {
            units.get(name).map(|unit| unit.count_between(zone.local(start), zone.local(end)))
        })
    });
    for signature in ["duration, stamp", "months, stamp"] {
        r.define("time_bucket", signature, "time_bucket(a, b, __epoch(b))");
    }
    r.rule("__epoch", "stamp", |b, args| b.typed_literal(&args[0].ty, "1970-01-01"));
    for signature in ["duration, stamp, stamp -> $1", "months, stamp, stamp -> $1"] {
        r.add("time_bucket", signature, bucket);
    }
    r.define("window_time", "struct", "a.end - interval 1 microsecond");
}

fn register_makers(r: &mut Registry) {
    r.add("make_timestamp_ntz", "int, int, int, int, int, decimal(16,6) -> timestamp_ntz", |c| {
        c.map(|year: i64, month: i64, day: i64, hour: i64, minute: i64, micros: i128| {
            if !(0..24).contains(&hour)
                || !(0..60).contains(&minute)
                || !(0..=i128::from(MINUTE)).contains(&micros)
            {
                return Err(invalid!(
                    "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION",
                    "There is no time {hour}:{minute}:{}.",
                    micros as f64 / 1e6
                ));
            }
            make_date(year, month, day)?
                .checked_mul(DAY)
                .and_then(|start| start.checked_add(hour * HOUR + minute * MINUTE + micros as i64))
                .ok_or_else(overflow)
        })
    });
    r.define("make_timestamp make_timestamp_ltz", "date", "cast(a as timestamp)");
    r.define(
        "make_timestamp make_timestamp_ltz",
        "int, int, int, int, int, any",
        "make_timestamp(a, b, c, d, e, f, current_timezone())",
    );
    r.define(
        "make_timestamp make_timestamp_ltz",
        "int, int, int, int, int, any, string",
        "to_utc_timestamp(timestamp_micros(__stored(make_timestamp_ntz(a, b, c, d, e, f))), g)",
    );
    r.tries("try_make_timestamp try_make_timestamp_ltz try_make_timestamp_ntz");
}

fn of_time(c: &Call<'_>, field: impl Fn(i64) -> i64) -> Result<ArrayRef> {
    let zone = c.zone_for(c.types[0])?;
    c.map(|instant: i64| field(zone.local(instant).rem_euclid(DAY)))
}

fn in_zone(c: &Call<'_>, convert: impl Fn(&Zone, i64) -> i64) -> Result<ArrayRef> {
    let mut zone = Memo::new(Zone::new);
    c.map(|micros: i64, name: &str| Ok(convert(zone.get(name)?, micros)))
}

fn parse(c: &Call<'_>) -> Result<ArrayRef> {
    let (zone, mut pattern) = (c.env.zone()?, Memo::new(Pattern::for_reading));
    let has_zone = *c.ty == Type::Timestamp;
    c.map(|text: &str, format: &str| {
        let parsed = match pattern.get(format)?.parse(text) {
            Some((local, own)) if has_zone => Some(own.as_ref().unwrap_or(&zone).instant(local)),
            Some((local, None)) => Some(local),
            _ => None,
        };
        c.valid_or(parsed, || {
            invalid!(
                "CANNOT_PARSE_TIMESTAMP",
                "'{text:.200}' does not match the pattern '{format}'. Use try_to_timestamp to get null instead."
            )
        })
    })
}

/// `date_trunc`, which gives null for a unit that it does not know.
fn truncate(c: &Call<'_>) -> Result<ArrayRef> {
    enum Target {
        /// A day or less, in microseconds.
        Time(i64),
        Period(Period),
    }
    let mut targets = Memo::new(|name| {
        Ok(match Unit::named(name) {
            Some(Unit::Micros(size)) if size < DAY => Some(Target::Time(size)),
            _ if ["DAY", "DD"].iter().any(|day| day.eq_ignore_ascii_case(name)) => {
                Some(Target::Time(DAY))
            }
            _ => Period::named(name).map(Target::Period),
        })
    });
    let zone = c.env.zone()?;
    c.map(|name: &str, instant: i64| {
        let local = zone.local(instant);
        Ok(targets.get(name)?.as_ref().map(|target| match target {
            // Where the clock shows that time twice, the instant keeps its own offset.
            Target::Time(size) => {
                let start = local.checked_sub(local.rem_euclid(*size)).ok_or_else(overflow)?;
                Ok(zone.instant_near(start, instant))
            }
            Target::Period(period) => zone.start_of(period.first_day(local.div_euclid(DAY))),
        }))
    })
}

/// It is whole between the same days of two months, and between their last days. Otherwise every
/// month is taken to have 31 days.
fn months_between(zone: &Zone, start: i64, end: i64) -> f64 {
    const DAY_SECONDS: i64 = DAY / SECOND;
    let [from, to] = [start, end].map(|instant| Date::of(zone.day_of(instant)));
    let whole_months = (to.months() - from.months()) as f64;
    let is_last_day = |date: Date| date.day == date.month_length();
    if from.day == to.day || (is_last_day(from) && is_last_day(to)) {
        return whole_months;
    }
    let second_of_day = |instant| (instant - zone.instant(zone.day_of(instant) * DAY)) / SECOND;
    let seconds = (to.day - from.day) * DAY_SECONDS + second_of_day(end) - second_of_day(start);
    whole_months + seconds as f64 / (31 * DAY_SECONDS) as f64
}

/// A unit of time, by its size.
#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Micros(i64),
}

impl Unit {
    fn named(name: &str) -> Option<Self> {
        Some(match &*name.to_ascii_uppercase() {
            "YEAR" => Self::Months(12),
            "QUARTER" => Self::Months(3),
            "MONTH" => Self::Months(1),
            "WEEK" => Self::Micros(7 * DAY),
            "DAY" | "DAYOFYEAR" => Self::Micros(DAY),
            "HOUR" => Self::Micros(HOUR),
            "MINUTE" => Self::Micros(MINUTE),
            "SECOND" => Self::Micros(SECOND),
            "MILLISECOND" => Self::Micros(1000),
            "MICROSECOND" => Self::Micros(1),
            _ => return None,
        })
    }

    fn known(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| {
            runtime!(
                "INVALID_PARAMETER_VALUE.DATETIME_UNIT",
                "'{name}' is not a unit of time, such as YEAR, DAY or SECOND."
            )
        })
    }

    /// How many whole units lie between two local times.
    #[inline]
    fn count_between(self, start: i64, end: i64) -> i64 {
        match self {
            Self::Micros(size) => ((i128::from(end) - i128::from(start)) / i128::from(size)) as i64,
            Self::Months(size) => {
                let [(start_month, start_within), (end_month, end_within)] =
                    [start, end].map(|local| {
                        let date = Date::of(local.div_euclid(DAY));
                        (date.months(), date.day * DAY + local.rem_euclid(DAY))
                    });
                let months = end_month - start_month;
                let last_is_partial = (end_within - start_within).signum() == -months.signum();
                (months - if last_is_partial { months.signum() } else { 0 }) / size
            }
        }
    }
}

fn bucket(c: &Call<'_>) -> Result<ArrayRef> {
    let (zone, is_monthly) = (c.zone_for(c.ty)?, matches!(c.types[0], Type::YearMonth(..)));
    c.map(|size: i64, instant: i64, origin: i64| {
        if size <= 0 {
            return Err(bad_argument("time_bucket", "the size must be positive"));
        }
        let start = |count: i64| {
            let span = count.checked_mul(size).ok_or_else(overflow)?;
            if is_monthly {
                zone.add(origin, span, 0, 0)
            } else if size < DAY {
                origin.checked_add(span).ok_or_else(overflow)
            } else {
                zone.add(origin, 0, span / DAY, span % DAY)
            }
        };
        let months = |it| Date::of(zone.day_of(it)).months();
        let mut count = if is_monthly {
            months(instant) - months(origin)
        } else {
            instant.checked_sub(origin).ok_or_else(overflow)?
        }
        .div_euclid(size)
            + 1;
        while start(count)? > instant {
            count -= 1;
        }
        start(count)
    })
}
