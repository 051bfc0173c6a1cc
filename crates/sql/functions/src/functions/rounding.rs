//! `round`, `bround`, `ceil` and `floor`.

use arrow::array::ArrayRef;
use firesteel_types::{Result, Type, runtime};

use super::arithmetic::{fitter, overflow};
use crate::decimal::{self, Rounding, bounded, narrow_power};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.typed("round", "numeric, int=0 -> ?", rounded_type, |c| round(c, Rounding::HalfUp));
    r.typed("bround", "numeric, int=0 -> ?", rounded_type, |c| round(c, Rounding::HalfEven));
    r.typed("ceil ceiling", "numeric -> ?", whole_type, |c| whole(c, Rounding::Ceiling));
    r.typed("floor", "numeric -> ?", whole_type, |c| whole(c, Rounding::Floor));
    r.typed("ceil ceiling", "numeric, int -> ?", as_decimal, |c| round(c, Rounding::Ceiling));
    r.typed("floor", "numeric, int -> ?", as_decimal, |c| round(c, Rounding::Floor));
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn rounded_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let places = b.constant("The number of places", &args[1])?.int().unwrap_or(0).clamp(-100, 100);
    Ok(match args[0].ty {
        Type::Decimal(p, s) if places < 0 => {
            bounded((p - s + 1).max(1 + places.unsigned_abs() as u8), 0)
        }
        Type::Decimal(p, s) => bounded(p - s + 1 + s.min(places as u8), s.min(places as u8)),
        _ => args[0].ty.clone(),
    })
}

fn as_decimal(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let ty = decimal::for_number(&args[0].ty);
    b.recast(&mut args[0], &ty)?;
    rounded_type(b, args)
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn whole_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(if let Type::Decimal(p, s) = args[0].ty {
        bounded(p - s + u8::from(s > 0), 0)
    } else {
        Type::Long
    })
}

/// `ceil` or `floor` to a whole number.
fn whole(c: &Call<'_>, rounding: Rounding) -> Result<ArrayRef> {
    let goes_up = rounding == Rounding::Ceiling;
    match c.types[0] {
        Type::Decimal(_, scale) => {
            let quick = narrow_power((*scale).into())
                .and_then(|unit| c.vectorized(|x: i64| Some(decimal::divide(x, unit, rounding))));
            quick
                .unwrap_or_else(|| c.map(|x: i128| decimal::shift(x, -i64::from(*scale), rounding)))
        }
        Type::Float | Type::Double => c.map(|x: f64| {
            if x.abs() > i64::MAX as f64 && !c.is_legacy() {
                return Err(overflow(c.ty));
            }
            // `f64::floor` is a call into a library on processors that every build must run on.
            let truncated = x as i64;
            Ok(if goes_up {
                truncated.saturating_add((x > truncated as f64).into())
            } else {
                truncated.saturating_sub((x < truncated as f64).into())
            })
        }),
        _ => c.map(|x: i64| x),
    }
}

/// Rounds to a number of places after the point, or before it if that is negative.
fn round(c: &Call<'_>, rounding: Rounding) -> Result<ArrayRef> {
    if let Some(quick) = c.constant(1).int().and_then(|places| round_narrow(c, places, rounding)) {
        return quick;
    }
    let own_scale = i64::from(c.types[0].scale());
    let exact = |x: i128, places: i64| {
        let kept_digits = decimal::shift(x, places.min(own_scale) - own_scale, rounding)?;
        decimal::shift(kept_digits, (-places).max(0), rounding)
    };
    match c.ty {
        Type::Float | Type::Double => c.map(|x: f64, places: i64| {
            let digits = decimal::from_double(x, places, rounding);
            digits.map_or(x, |digits| decimal::to_double(digits, places))
        }),
        Type::Decimal(precision, _) => c.map(|x: i128, places: i64| {
            exact(x, places).and_then(|it| decimal::within(it, *precision)).ok_or_else(|| {
                runtime!(
                    "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
                    "A rounded value does not fit {}.",
                    c.ty.sql()
                )
            })
        }),
        _ => {
            let fit = fitter(c);
            c.map(|x: i64, places: i64| fit(exact(x.into(), places).unwrap_or(0)))
        }
    }
}

/// Rounds the whole batch at once, if its values are of ordinary size.
fn round_narrow(c: &Call<'_>, places: i64, rounding: Rounding) -> Option<Result<ArrayRef>> {
    match c.types[0] {
        Type::Float | Type::Double => c.vectorized(|x: f64| {
            decimal::narrow_to_double(decimal::nearest_to_double(x, places, rounding)?, places)
        }),
        // The result's type has a digit to spare for a carry.
        Type::Decimal(_, scale) if places >= 0 => {
            let unit = narrow_power((i64::from(*scale) - places).max(0))?;
            c.vectorized(|x: i64| Some(decimal::divide(x, unit, rounding)))
        }
        _ => None,
    }
}
