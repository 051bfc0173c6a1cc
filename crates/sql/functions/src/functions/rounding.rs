//! `round`, `bround`, `ceil` and `floor`.

use arrow::array::ArrayRef;
use firesteel_types::{Result, Type, runtime};

use super::arithmetic::{fitter, overflow};
use crate::decimal::{self, Rounding, bounded};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.typed("round", "numeric, int=0 -> ?", rounded_type, |c| round(c, Rounding::HalfUp));
    r.typed("bround", "numeric, int=0 -> ?", rounded_type, |c| round(c, Rounding::HalfEven));
    r.typed("ceil ceiling", "numeric -> ?", whole_type, |c| whole(c, Rounding::Ceiling, f64::ceil));
    r.typed("floor", "numeric -> ?", whole_type, |c| whole(c, Rounding::Floor, f64::floor));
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

fn whole(c: &Call<'_>, rounding: Rounding, of_double: fn(f64) -> f64) -> Result<ArrayRef> {
    match c.types[0] {
        Type::Decimal(_, scale) => c.map(|x: i128| decimal::shift(x, -i64::from(*scale), rounding)),
        Type::Float | Type::Double => c.map(|x: f64| match of_double(x) {
            whole if whole.abs() > i64::MAX as f64 && !c.is_legacy() => Err(overflow(c.ty)),
            whole => Ok(whole as i64),
        }),
        _ => c.map(|x: i64| x),
    }
}

fn round(c: &Call<'_>, rounding: Rounding) -> Result<ArrayRef> {
    let (fit, own) = (fitter(c), i64::from(c.types[0].scale()));
    let exact = |x: i128, places: i64| {
        decimal::shift(
            decimal::shift(x, places.min(own) - own, rounding)?,
            (-places).max(0),
            rounding,
        )
    };
    match c.ty {
        Type::Float | Type::Double => {
            c.map(|x: f64, places: i64| match decimal::from_double(x, places, rounding) {
                Some(digits) if (0..=22).contains(&places) => {
                    decimal::to_double(digits, places as u8)
                }
                Some(digits) => format!("{digits}e{}", -places).parse().unwrap_or(x),
                None => x,
            })
        }
        Type::Decimal(precision, _) => c.map(|x: i128, places: i64| {
            exact(x, places).and_then(|it| decimal::within(it, *precision)).ok_or_else(|| {
                runtime!(
                    "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
                    "A rounded value does not fit {}.",
                    c.ty.sql()
                )
            })
        }),
        _ => c.map(|x: i64, places: i64| fit(exact(x.into(), places).unwrap_or(0))),
    }
}
