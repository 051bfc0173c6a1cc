//! Intervals, and arithmetic with them and with dates and timestamps.

use arrow::array::ArrayRef;
use firesteel_types::interval::{DAY, HOUR, MINUTE};
use firesteel_types::{Error, Result, Type, invalid, runtime};

use super::arithmetic::{divided_by_zero, fitter, mismatch, overflow};
use crate::coercion::Text;
use crate::decimal::{self, Rounding};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Builder, Expr, calendar};

pub(super) fn register(r: &mut Registry) {
    r.add("make_ym_interval", "int=0, int=0 -> interval year to month", |c| {
        let fit = fitter(c);
        c.map(|years: i64, months: i64| fit((years * 12 + months).into()))
    });
    r.add(
        "make_dt_interval",
        "int=0, int=0, int=0, decimal(18,6)=0.000000 -> interval day to second",
        |c| {
            let fit = fitter(c);
            c.map(|days: i64, hours: i64, minutes: i64, micros: i128| {
                fit(i128::from(days) * i128::from(DAY) + time(hours, minutes, micros))
            })
        },
    );
    r.add(
        "make_interval",
        "int=0, int=0, int=0, int=0, int=0, int=0, decimal(18,6)=0.000000 -> interval",
        |c| {
            c.map(
                |years: i64,
                 months: i64,
                 weeks: i64,
                 days: i64,
                 hours: i64,
                 minutes: i64,
                 micros: i128| {
                    interval([
                        (years * 12 + months).into(),
                        (weeks * 7 + days).into(),
                        time(hours, minutes, micros),
                    ])
                },
            )
        },
    );
    r.tries("try_make_interval");

    r.add("__shift", "stamp, any -> $0", |c| {
        let zone = c.zone_for(c.ty)?;
        c.map(|instant: i64, [months, days, micros]: [i64; 3]| {
            zone.add(instant, months, days, micros)
        })
    });
    r.add("__between", "stamp, stamp -> interval day to second", |c| {
        let zone = c.zone_for(c.types[0])?;
        c.map(|end: i64, start: i64| {
            zone.local(end).checked_sub(zone.local(start)).ok_or_else(calendar::overflow)
        })
    });
    r.add("__days", "int -> interval day", |c| {
        c.map(|days: i64| days.checked_mul(DAY).ok_or_else(|| overflow(c.ty)))
    });
    r.add("__add_intervals", "interval, interval -> interval", |c| {
        c.map(|x: [i64; 3], y: [i64; 3]| {
            interval([0, 1, 2].map(|at| i128::from(x[at]) + i128::from(y[at])))
        })
    });
    r.add("__stretch", "interval, double, boolean -> interval?", |c| {
        c.map(|step: [i64; 3], factor: f64, divides: bool| {
            if divides && factor == 0.0 {
                return Err(divided_by_zero());
            }
            let [months, days, micros] =
                step.map(|it| if divides { it as f64 / factor } else { it as f64 * factor });
            interval([
                months as i128,
                days as i128,
                (micros + days.fract() * DAY as f64).round() as i128,
            ])
        })
    });
    r.typed("__scale", "any, numeric, boolean", |_, args| Ok(whole_span(&args[0].ty)), scale);
}

/// Multiplies an interval of one number by a factor, or divides it if the last argument is true.
fn scale(c: &Call<'_>) -> Result<ArrayRef> {
    let fit = fitter(c);
    if c.types[1].is_floating() {
        return c.map(|span: i64, factor: f64, divides: bool| match factor {
            0.0 if divides => Err(span_divided_by_zero()),
            _ if factor.is_nan() => Err(overflow(c.ty)),
            _ if divides => fit((span as f64 / factor).round() as i128),
            _ => fit((span as f64 * factor).round() as i128),
        });
    }
    let one = decimal::power(c.types[1].scale());
    let exactly = |span: i64, factor: i128, divides: bool| {
        let (multiplier, divisor) = if divides { (one, factor) } else { (factor, one) };
        let product = multiplier.checked_mul(span.into()).ok_or_else(|| overflow(c.ty))?;
        match divisor {
            0 => Err(span_divided_by_zero()),
            1 => fit(product),
            _ => fit(decimal::divide(product, divisor, Rounding::HalfUp)),
        }
    };
    if c.types[1].is_decimal() {
        return c.map(exactly);
    }
    c.map(|span: i64, factor: i64, divides: bool| exactly(span, factor.into(), divides))
}

/// Even when ANSI mode is off.
fn span_divided_by_zero() -> Error {
    runtime!("INTERVAL_DIVIDED_BY_ZERO", "Division by zero. Use try_divide to get null instead.")
}

fn time(hours: i64, minutes: i64, micros: i128) -> i128 {
    i128::from(hours) * i128::from(HOUR) + i128::from(minutes) * i128::from(MINUTE) + micros
}

fn interval([months, days, micros]: [i128; 3]) -> Result<[i64; 3]> {
    match (i32::try_from(months), i32::try_from(days), i64::try_from(micros)) {
        (Ok(months), Ok(days), Ok(micros)) => Ok([months.into(), days.into(), micros]),
        _ => Err(invalid!("ARITHMETIC_OVERFLOW", "An interval is too long.")),
    }
}

pub(super) fn whole_span(ty: &Type) -> Type {
    if matches!(ty, Type::YearMonth(..)) { Type::YearMonth(0, 1) } else { Type::DayTime(0, 3) }
}

pub(super) fn operate(b: &Builder, operator: &str, mut args: Vec<Expr>) -> Result<Expr> {
    let types = [args[0].ty.clone(), args[1].ty.clone()];
    let is_step = |ty: &Type| ty.is_span() || *ty == Type::Interval;
    let is_amount = |ty: &Type| ty.is_numeric() || matches!(ty, Type::Null | Type::String);
    let swaps = match operator {
        "+" => types[1].is_datetime() || (is_step(&types[0]) && types[1] == Type::String),
        "*" => is_amount(&types[0]),
        _ => false,
    };
    if swaps {
        args.swap(0, 1);
    }
    let (x, y) = (args[0].ty.clone(), args[1].ty.clone());
    if operator == "-" && is_step(&y) {
        args[1] = b.call("negative", [args[1].clone()])?;
    }
    let template = match (operator, &x, &y) {
        ("+", Type::Date, Type::Byte | Type::Short | Type::Int | Type::Null) => "date_add(a, b)",
        ("-", Type::Date, Type::Byte | Type::Short | Type::Int) => "date_sub(a, b)",
        ("+" | "-", Type::Date, Type::YearMonth(..)) => "add_months(a, __stored(b))",
        ("+" | "-", Type::Date, Type::DayTime(0, 0)) => "date_add(a, cast(b as int))",
        ("+" | "-", Type::Date, Type::Interval) => "cast(__shift(a, b) as date)",
        ("+" | "-", Type::String, _) if is_step(&y) => "cast(__shift(a, b) as string)",
        ("+" | "-", ..) if x.is_datetime() && is_step(&y) => "__shift(a, b)",
        ("+", _, Type::Null) if x.is_timestamp() => return Ok(Expr::null(x)),
        ("+" | "-", ..) => match b
            .unify(operator, &mut args, Text::Compared)
            .map_err(|_| mismatch(operator, &types))?
        {
            Type::Date if operator == "-" => "__days(datediff(a, b))",
            Type::Timestamp | Type::TimestampNtz if operator == "-" => "__between(a, b)",
            Type::Interval => "__add_intervals(a, b)",
            ty if ty.is_span() => return b.call("__+", args),
            _ => return Err(mismatch(operator, &types)),
        },
        ("*", ..) if x.is_span() && is_amount(&y) => "__scale(a, b, false)",
        ("/", ..) if x.is_span() && is_amount(&y) => "__scale(a, b, true)",
        ("*", Type::Interval, _) if is_amount(&y) => "__stretch(a, b, false)",
        ("/", Type::Interval, _) if is_amount(&y) => "__stretch(a, b, true)",
        ("div", ..) if x.is_span() && whole_span(&x) == whole_span(&y) && y.is_span() => {
            "__stored(a) div __stored(b)"
        }
        _ => return Err(mismatch(operator, &types)),
    };
    b.expand(template, &args)
}
