//! Timestamps, with and without a zone.

use arrow::array::ArrayRef;
use firesteel_parser::ast::Mode;
use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};
use firesteel_types::{Result, Type, Value, invalid, runtime};

use super::bad_argument;
use super::dates::{make_date, truncated};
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
        c.map(|instant: i64, text: &str| Ok(pattern.get(text)?.format(instant, &zone)))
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
    r.add("date_trunc", "string, timestamp -> timestamp?", |c| {
        let zone = c.env.zone()?;
        c.map(|unit: &str, instant: i64| {
            let local = zone.local(instant);
            match unit_size(unit).filter(|(months, size)| *months == 0 && *size < DAY) {
                Some((_, size)) => {
                    Some(Ok(zone.instant_near(local - local.rem_euclid(size), instant)))
                }
                None if ["DAY", "DD"].contains(&&*unit.to_ascii_uppercase()) => {
                    // Where midnight comes twice, the instant keeps its own offset.
                    let midnight = local.div_euclid(DAY).checked_mul(DAY).ok_or_else(overflow);
                    Some(midnight.map(|midnight| zone.instant_near(midnight, instant)))
                }
                None => truncated(local.div_euclid(DAY), unit).map(|days| zone.start_of(days)),
            }
        })
    });
    r.add("months_between", "timestamp, timestamp, boolean=true -> double", |c| {
        let zone = c.env.zone()?;
        c.map(|end: i64, start: i64, rounds: bool| {
            let [(a, x), (b, y)] = [end, start].map(|it| {
                (Date::of(zone.day_of(it)), (it - zone.instant(zone.day_of(it) * DAY)) / SECOND)
            });
            let is_whole =
                a.day == b.day || (a.day == a.month_length() && b.day == b.month_length());
            let months = (a.months() - b.months()) as f64
                + if is_whole {
                    0.0
                } else {
                    ((a.day - b.day) * 86_400 + x - y) as f64 / (31.0 * 86_400.0)
                };
            if rounds { (months * 1e8 + 0.5).floor() / 1e8 } else { months }
        })
    });
    r.add("timestampadd", "string, long, stamp -> $2", |c| {
        let zone = c.zone_for(c.ty)?;
        c.map(|unit: &str, count: i64, instant: i64| {
            let (months, size) = known_unit(unit)?;
            let micros = count
                .checked_mul(size)
                .filter(|_| months == 0 || i32::try_from(count).is_ok())
                .ok_or_else(overflow)?;
            zone.add(instant, count * months, micros / DAY, micros % DAY)
        })
    });
    r.add("timestampdiff", "string, timestamp, timestamp -> long", |c| {
        let zone = c.env.zone()?;
        c.map(|unit: &str, start: i64, end: i64| {
            let (start, end) = (zone.local(start), zone.local(end));
            let place = |local: i64| {
                (
                    Date::of(local.div_euclid(DAY)).months(),
                    Date::of(local.div_euclid(DAY)).day * DAY + local.rem_euclid(DAY),
                )
            };
            known_unit(unit).map(|unit| match (unit, place(start), place(end)) {
                ((0, size), ..) => {
                    ((i128::from(end) - i128::from(start)) / i128::from(size)) as i64
                }
                ((months, _), (a, x), (b, y)) => {
                    (b - a - i64::from(b > a && y < x) + i64::from(b < a && y > x)) / months
                }
            })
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

fn of_time(c: &Call<'_>, field: fn(i64) -> i64) -> Result<ArrayRef> {
    let zone = c.zone_for(c.types[0])?;
    c.map(|instant: i64| field(zone.local(instant).rem_euclid(DAY)))
}

fn in_zone(c: &Call<'_>, convert: fn(&Zone, i64) -> i64) -> Result<ArrayRef> {
    let mut zone = Memo::new(Zone::new);
    c.map(|micros: i64, name: &str| Ok(convert(zone.get(name)?, micros)))
}

fn parse(c: &Call<'_>) -> Result<ArrayRef> {
    let (zone, mut pattern) = (c.env.zone()?, Memo::new(Pattern::for_reading));
    c.map(|text: &str, format: &str| match pattern.get(format)?.parse(text) {
        Some((local, own)) if *c.ty == Type::Timestamp => Ok(Value::Int(own.as_ref().unwrap_or(&zone).instant(local))),
        Some((local, None)) => Ok(Value::Int(local)),
        _ => Err(invalid!("CANNOT_PARSE_TIMESTAMP", "'{text:.200}' does not match the pattern '{format}'. Use try_to_timestamp to get null instead.")),
    })
}

/// In months, or else in microseconds.
fn unit_size(unit: &str) -> Option<(i64, i64)> {
    Some(match &*unit.to_ascii_uppercase() {
        "YEAR" => (12, 0),
        "QUARTER" => (3, 0),
        "MONTH" => (1, 0),
        "WEEK" => (0, 7 * DAY),
        "DAY" | "DAYOFYEAR" => (0, DAY),
        "HOUR" => (0, HOUR),
        "MINUTE" => (0, MINUTE),
        "SECOND" => (0, SECOND),
        "MILLISECOND" => (0, 1000),
        "MICROSECOND" => (0, 1),
        _ => return None,
    })
}

fn known_unit(unit: &str) -> Result<(i64, i64)> {
    unit_size(unit).ok_or_else(|| {
        runtime!(
            "INVALID_PARAMETER_VALUE.DATETIME_UNIT",
            "'{unit}' is not a unit of time, such as YEAR, DAY or SECOND."
        )
    })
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
