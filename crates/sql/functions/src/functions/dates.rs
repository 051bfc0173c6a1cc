//! Dates and their fields.

use firesteel_types::interval::{DAY, HOUR, MINUTE, SECOND};
use firesteel_types::{Result, Type, Value, analysis, invalid};

use crate::calendar::{Date, MONTHS, WEEKDAYS, add_months, overflow, weekday};
use crate::kernel::Memo;
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.add("year", "date -> int", |c| c.map(|days: i64| Date::of(days).year)).strict().infallible();
    r.add("quarter", "date -> int", |c| c.map(|days: i64| (Date::of(days).month + 2) / 3));
    r.add("month", "date -> int", |c| c.map(|days: i64| Date::of(days).month))
        .strict()
        .infallible();
    r.add("day dayofmonth", "date -> int", |c| c.map(|days: i64| Date::of(days).day))
        .strict()
        .infallible();
    r.add("dayofyear", "date -> int", |c| c.map(|days: i64| Date::of(days).day_of_year()));
    r.add("dayofweek", "date -> int", |c| c.map(|days: i64| (weekday(days) + 1) % 7 + 1));
    r.add("weekday", "date -> int", |c| c.map(weekday));
    r.add("weekofyear", "date -> int", |c| {
        c.map(|days: i64| (thursday(days).day_of_year() + 6) / 7)
    });
    r.add("__year_of_week", "date -> int", |c| c.map(|days: i64| thursday(days).year));
    r.add("dayname", "date -> string", |c| {
        c.map(|days: i64| &WEEKDAYS[weekday(days) as usize][..3])
    });
    r.add("monthname", "date -> string", |c| {
        c.map(|days: i64| &MONTHS[Date::of(days).month as usize - 1][..3])
    });
    r.rule("extract date_part datepart", "string, any", extract);

    r.add("date_add dateadd", "date, int -> date", |c| c.map(|days: i64, more: i64| days + more));
    r.add("date_sub", "date, int -> date", |c| c.map(|days: i64, less: i64| days - less));
    r.add("datediff date_diff", "date, date -> int", |c| c.map(|end: i64, start: i64| end - start));
    r.add("add_months", "date, int -> date", |c| {
        c.map(|days: i64, months: i64| {
            i32::try_from(add_months(days, months)).map(i64::from).map_err(|_| overflow())
        })
    });
    r.add("last_day", "date -> date", |c| {
        c.map(|days: i64| days + Date::of(days).month_length() - Date::of(days).day)
    });
    r.add("next_day", "date, string -> date?", |c| {
        let mut weekdays = Memo::new(weekday_named);
        c.map(|days: i64, name: &str| {
            weekdays.get(name).map(|wanted| days + 1 + (wanted - weekday(days + 1)).rem_euclid(7))
        })
    });
    r.rule("trunc", "date, string -> date?", |b, args| {
        match args[1].value().and_then(Value::text) {
            // Spark then does not compute the date.
            Some(unit) if Period::named(unit).is_none() => Ok(Expr::null(Type::Date)),
            _ => b.call("__trunc", args),
        }
    });
    r.add("__trunc", "date, string -> date?", |c| {
        let mut periods = Memo::new(|name| Ok(Period::named(name)));
        c.map(|days: i64, name: &str| Ok(periods.get(name)?.map(|period| period.first_day(days))))
    });
    r.add("make_date", "int, int, int -> date", |c| c.map(make_date));
    r.add("unix_date", "date -> int", |c| Ok(c.args[0].clone()));
    r.add("date_from_unix_date", "int -> date", |c| Ok(c.args[0].clone()));
    r.add("__span_field", "any, long, long -> long", |c| {
        c.map(
            |span: i64, size: i64, cycle: i64| {
                if cycle > 0 { span / size % cycle } else { span / size }
            },
        )
    });
    r.add("__seconds", "long -> decimal(8,6)", |c| {
        c.map(|micros: i64| i128::from(micros % MINUTE))
    });
}

/// A week belongs to the year of its Thursday.
fn thursday(days: i64) -> Date {
    Date::of(days - weekday(days) + 3)
}

pub(super) fn make_date(year: i64, month: i64, day: i64) -> Result<i64> {
    Date::checked(year, month, day).ok_or_else(|| {
        invalid!(
            "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION",
            "There is no date {year}-{month}-{day}."
        )
    })
}

/// From 0 for Monday. The name may be cut to two or three letters.
fn weekday_named(name: &str) -> Result<i64> {
    let is_named =
        |full: &&str| [&full[..2], &full[..3], full].iter().any(|it| it.eq_ignore_ascii_case(name));
    let position = WEEKDAYS.iter().position(is_named).map(|position| position as i64);
    position.ok_or_else(|| invalid!("ILLEGAL_DAY_OF_WEEK", "'{name}' is not a day of the week."))
}

/// What a date can be truncated to.
#[derive(Clone, Copy)]
pub(super) enum Period {
    Week,
    Month,
    Quarter,
    Year,
}

impl Period {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match &*name.to_ascii_uppercase() {
            "WEEK" => Self::Week,
            "MONTH" | "MON" | "MM" => Self::Month,
            "QUARTER" => Self::Quarter,
            "YEAR" | "YYYY" | "YY" => Self::Year,
            _ => return None,
        })
    }

    /// The first day of the period that a day is in.
    #[inline]
    pub(super) fn first_day(self, days: i64) -> i64 {
        let start_of = |first_month: fn(i64) -> i64| {
            let date = Date::of(days);
            Date { year: date.year, month: first_month(date.month), day: 1 }.days()
        };
        match self {
            Self::Week => days - weekday(days),
            Self::Month => days - Date::of(days).day + 1,
            Self::Quarter => start_of(|month| (month - 1) / 3 * 3 + 1),
            Self::Year => start_of(|_| 1),
        }
    }
}

fn extract(b: &Builder, args: Vec<Expr>) -> Result<Expr> {
    let Some(name) = b.constant("The field", &args[0])?.text().map(str::to_uppercase) else {
        return Ok(Expr::null(Type::Double));
    };
    let unit = match &*name {
        "Y" | "YEARS" | "YR" | "YRS" => "YEAR",
        "MON" | "MONS" | "MONTHS" => "MONTH",
        "D" | "DAYS" => "DAY",
        "H" | "HOURS" | "HR" | "HRS" => "HOUR",
        "M" | "MIN" | "MINS" | "MINUTES" => "MINUTE",
        "S" | "SEC" | "SECONDS" | "SECS" => "SECOND",
        other => other,
    };
    let unknown =
        || analysis!("INVALID_EXTRACT_FIELD", "{} has no field {name}.", args[1].ty.sql());
    let source = args[1].clone();
    if !source.ty.is_span() && source.ty != Type::Interval {
        let template = match unit {
            "YEAR" => "year(a)",
            "YEAROFWEEK" => "__year_of_week(a)",
            "QUARTER" | "QTR" => "quarter(a)",
            "MONTH" => "month(a)",
            "WEEK" | "W" | "WEEKS" => "weekofyear(a)",
            "DAY" => "day(a)",
            "DAYOFWEEK" | "DOW" => "dayofweek(a)",
            "DAYOFWEEK_ISO" | "DOW_ISO" => "weekday(a) + 1",
            "DOY" => "dayofyear(a)",
            "HOUR" => "hour(a)",
            "MINUTE" => "minute(a)",
            "SECOND" => "__seconds(__time_of_day(a))",
            _ => return Err(unknown()),
        };
        return b.expand(template, &[source]);
    }
    let (part, size, cycle) = match (unit, &source.ty) {
        ("YEAR", Type::YearMonth(0, _) | Type::Interval) => (0, 12, 0),
        ("MONTH", Type::YearMonth(_, 1) | Type::Interval) => (0, 1, 12),
        ("DAY", Type::Interval) => (1, 1, 0),
        ("DAY", Type::DayTime(0, _)) => (1, DAY, 0),
        ("HOUR", Type::DayTime(..=1, 1..) | Type::Interval) => (2, HOUR, 24),
        ("MINUTE", Type::DayTime(..=2, 2..) | Type::Interval) => (2, MINUTE, 60),
        ("SECOND", Type::DayTime(_, 3) | Type::Interval) => (2, SECOND, 60),
        _ => return Err(unknown()),
    };
    let stored = if source.ty == Type::Interval { b.field(source, part)? } else { source };
    let template = match (size, cycle) {
        (SECOND, _) => "__seconds(__stored(a))",
        (_, 0) => "cast(__span_field(a, b, c) as int)",
        _ => "cast(__span_field(a, b, c) as tinyint)",
    };
    b.expand(template, &[stored, Expr::literal(size, Type::Long), Expr::int(cycle)])
}
