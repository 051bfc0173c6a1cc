//! `+ - * / % div`, and what they mean for each pair of types.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal64Type, Decimal128Type, i256};
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, MAX_PRECISION, Result, Type, Value, analysis, invalid, runtime};

use crate::arrays::{narrow_decimals, physical, wide_decimals};
use crate::coercion::Text;
use crate::decimal::{self, Rounding, adjusted, out_of_range, power};
use crate::kernel::Call;
use crate::properties::{Cost, Failure};
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.rule("+", "any, any", |b, args| operate(b, "+", args));
    r.rule("-", "any, any", |b, args| operate(b, "-", args));
    r.rule("*", "any, any", |b, args| operate(b, "*", args));
    r.rule("/", "any, any", |b, args| operate(b, "/", args));
    r.rule("% mod", "any, any", |b, args| operate(b, "%", args));
    r.rule("div", "any, any", |b, args| operate(b, "div", args));
    r.rule("pmod", "any, any", |b, args| operate(b, "pmod", args));
    r.rule("try_add", "any, any -> ?", |b, args| operate(&b.with_mode(Mode::Try), "+", args));
    r.rule("try_subtract", "any, any -> ?", |b, args| operate(&b.with_mode(Mode::Try), "-", args));
    r.rule("try_multiply", "any, any -> ?", |b, args| operate(&b.with_mode(Mode::Try), "*", args));
    r.rule("try_divide", "any, any -> ?", |b, args| operate(&b.with_mode(Mode::Try), "/", args));
    r.tries("try_mod");

    r.typed("__+", "any, any", sum_type, |c| add(c, 1))
        .strict()
        .fails(Failure::UnlessFloating)
        .costs(Cost::Low);
    r.typed("__-", "any, any", sum_type, |c| add(c, -1))
        .strict()
        .fails(Failure::UnlessFloating)
        .costs(Cost::Low);
    r.typed(
        "__*",
        "any, any",
        |_, args| Ok(result_type(args, |p, s, q, t| adjusted(p + q + 1, s + t))),
        multiply,
    )
    .strict()
    .fails(Failure::UnlessFloating)
    .costs(Cost::Low);
    r.typed("__/", "any, any -> ?", |_, args| Ok(result_type(args, quotient_type)), divide)
        .strict();
    r.typed("__%", "any, any -> ?", remainder_type, |c| remainder(c, false));
    r.typed("__pmod", "any, any -> ?", remainder_type, |c| remainder(c, true));
    r.add("__div", "any, any -> long?", divide_whole);

    // The edge of a RANGE frame is only compared, so it may lie past the largest decimal.
    r.add("__frame_edge", "decimal, decimal -> $0", |c| {
        c.map(|key: i128, offset: i128| key.saturating_add(offset))
    });

    for signature in ["numeric -> $0", "months -> $0", "duration -> $0"] {
        r.add("negative -", signature, |c| signed(c, |_| true));
        r.add("abs", signature, |c| signed(c, |is_negative| is_negative));
        r.define("positive +", signature, "a");
    }
    r.add("negative -", "interval -> $0", |c| {
        c.map(|parts: Vec<Value>| {
            Value::from_iter(parts.iter().map(|it| it.int().map(i64::wrapping_neg)))
        })
    });
}

fn operate(b: &Builder, operator: &str, mut args: Vec<Expr>) -> Result<Expr> {
    let is_temporal = |ty: &Type| ty.is_datetime() || ty.is_span() || *ty == Type::Interval;
    if args.iter().any(|arg| is_temporal(&arg.ty)) {
        return super::intervals::operate(b, operator, args);
    }
    let types = [args[0].ty.clone(), args[1].ty.clone()];
    let mismatch = || mismatch(operator, &types);
    let is_ansi = b.settings().ansi;
    let mut ty = match &types {
        [Type::String, Type::String | Type::Null] | [Type::Null, Type::String] if is_ansi => {
            return Err(mismatch());
        }
        [Type::String, other] | [other, Type::String]
            if !is_ansi && (other.is_numeric() || matches!(other, Type::String | Type::Null)) =>
        {
            Type::Double
        }
        [Type::Null, Type::Null] => {
            if operator == "div" {
                Type::Long
            } else {
                Type::Double
            }
        }
        _ => b
            .common_type(types.iter(), Text::Promoted)
            .filter(Type::is_numeric)
            .ok_or_else(mismatch)?,
    };
    if ty.is_decimal() {
        for arg in &mut args {
            b.recast(arg, &own_decimal(arg).unwrap_or_else(|| ty.clone()))?;
        }
    } else {
        match operator {
            "/" if ty.is_integral() && types.contains(&Type::String) => {
                b.unify(operator, &mut args, Text::Promoted).map(|_| ty = Type::Double)?
            }
            "/" => ty = Type::Double,
            "div" if ty.is_floating() => return Err(mismatch()),
            _ => {}
        }
        args.iter_mut().try_for_each(|arg| b.recast(arg, &ty))?;
    }
    let result = b.call(&format!("__{operator}"), args)?;
    Ok(Expr {
        nullable: result.nullable || (ty.is_decimal() && b.env.mode != Mode::Ansi),
        ..result
    })
}

pub(super) fn mismatch(operator: &str, types: &[Type]) -> Error {
    analysis!(
        "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
        "`{operator}` cannot take {} and {}. Cast one of them.",
        types[0].sql(),
        types[1].sql()
    )
}

/// An integer literal needs only its own digits. The resolver hides a constant that was not written
/// as a literal, such as `CAST(3 AS INT)`, behind a cast.
pub(super) fn own_decimal(arg: &Expr) -> Option<Type> {
    match arg
        .value()
        .and_then(Value::int)
        .filter(|_| matches!(arg.ty, Type::Short | Type::Int | Type::Long))
    {
        Some(number) => Some(Type::Decimal(number.unsigned_abs().to_string().len() as u8, 0)),
        None => arg.ty.digits().map(|(precision, scale)| Type::Decimal(precision, scale)),
    }
}

fn result_type(args: &[Expr], of_decimals: fn(u8, u8, u8, u8) -> Type) -> Type {
    match (&args[0].ty, &args[1].ty) {
        (Type::Decimal(p, s), Type::Decimal(q, t)) => of_decimals(*p, *s, *q, *t),
        (same, _) => same.clone(),
    }
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn sum_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(result_type(args, |p, s, q, t| adjusted((p - s).max(q - t) + s.max(t) + 1, s.max(t))))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn remainder_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    Ok(result_type(args, |p, s, q, t| adjusted(((p - s).min(q - t) + s.max(t)).max(1), s.max(t))))
}

fn quotient_type(p: u8, s: u8, q: u8, t: u8) -> Type {
    let scale = (s + q + 1).max(6);
    adjusted(p - s + t + scale, scale)
}

#[cold]
pub(super) fn overflow(ty: &Type) -> Error {
    match ty {
        Type::Byte | Type::Short => runtime!(
            "BINARY_ARITHMETIC_OVERFLOW",
            "A result does not fit {}. Use a wider type.",
            ty.sql()
        ),
        _ if ty.is_span() => runtime!(
            "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION",
            "A result does not fit {}.",
            ty.sql()
        ),
        _ => runtime!(
            "ARITHMETIC_OVERFLOW",
            "A result does not fit {}. Use a wider type, or a try_ function to get null.",
            ty.sql()
        ),
    }
}

/// The same, with the message parameters that Spark gives an operator's overflow.
#[cold]
fn operator_overflow(c: &Call<'_>) -> Error {
    let error = overflow(c.ty);
    if c.env.mode != Mode::Ansi || error.class() != "ARITHMETIC_OVERFLOW" {
        return error;
    }
    let tolerant = match c.site.map(|(call, _)| call.function()) {
        Some("__+" | "__total") => "try_add",
        Some("__-") => "try_subtract",
        Some("__*") => "try_multiply",
        Some("__div") => "try_divide",
        _ => return error.with("message", "overflow").with("alternative", ""),
    };
    let alternative = format_args!(" `{tolerant}` gives null instead.");
    error.with("message", "overflow").with("alternative", alternative)
}

#[cold]
pub(super) fn divided_by_zero() -> Error {
    invalid!("DIVIDE_BY_ZERO", "Division by zero. Use try_divide to get null instead.")
}

/// Integers wrap around if ANSI mode is off.
#[inline]
pub(super) fn fitter<'a>(c: &'a Call<'_>) -> impl Fn(i128) -> Result<i64> + 'a {
    let spare =
        128 - c.ty.bits().unwrap_or(if matches!(c.ty, Type::YearMonth(..)) { 32 } else { 64 });
    let (wraps, most) = (c.is_legacy() && c.ty.is_integral(), i128::MAX >> spare);
    move |number| match number {
        _ if (-most - 1..=most).contains(&number) => Ok(number as i64),
        _ if wraps => Ok((number << spare >> spare) as i64),
        _ => Err(operator_overflow(c)),
    }
}

fn signed(c: &Call<'_>, flips: fn(bool) -> bool) -> Result<ArrayRef> {
    let fit = fitter(c);
    match c.ty {
        Type::Float | Type::Double => {
            c.map(|x: f64| if flips(x.is_sign_negative()) { -x } else { x })
        }
        Type::Decimal(..) => c.map(|x: i128| if flips(x < 0) { -x } else { x }),
        _ => c.map(|x: i64| fit(if flips(x < 0) { -i128::from(x) } else { x.into() })),
    }
}

fn fit_decimal(c: &Call<'_>, number: Option<i256>, scale: i64) -> Result<i128> {
    let (precision, wanted) = c.ty.digits().expect("the result is a decimal");
    let shifted =
        number.and_then(|it| decimal::shift_wide(it, i64::from(wanted) - scale, Rounding::HalfUp));
    shifted.and_then(|it| decimal::within(it, precision)).ok_or_else(|| out_of_range(c.ty))
}

/// Both, at the larger of their scales.
fn aligned(c: &Call<'_>, x: i128, y: i128) -> (i256, i256, i64) {
    let (s, t) = (c.types[0].scale(), c.types[1].scale());
    let widen = |number, own: u8| i256::from_i128(number) * i256::from_i128(power(s.max(t) - own));
    (widen(x, s), widen(y, t), s.max(t).into())
}

/// Computes decimals that fit 64 bits, as most do, and then need no checks. None if some do not fit.
fn small_decimals(c: &Call<'_>, operation: impl Fn(i64, i64) -> i128) -> Option<ArrayRef> {
    let (left, right) = (&c.args[0], &c.args[1]);
    let is_null_constant = |arg: &ArrayRef| arg.len() != c.rows && arg.null_count() > 0;
    if is_null_constant(left) || is_null_constant(right) {
        return None;
    }
    let nulls = [left, right].map(|arg| arg.nulls().filter(|nulls| nulls.null_count() > 0));
    let nulls = NullBuffer::union(nulls[0], nulls[1]);
    let (left, right) = (as_longs(left)?, as_longs(right)?);
    if let DataType::Decimal64(..) = physical(c.ty) {
        // The result's type has room for every digit that the operands' types can give.
        let results = combine(&left, &right, |x, y| operation(x, y) as i64);
        return Some(narrow_decimals(results.into(), nulls, c.ty));
    }
    wide_decimals(combine(&left, &right, operation).into(), nulls, c.ty).ok()
}

/// A column's unscaled values, if each fits 64 bits.
fn as_longs(decimals: &ArrayRef) -> Option<Cow<'_, [i64]>> {
    if let Some(narrow) = decimals.as_primitive_opt::<Decimal64Type>() {
        return Some(Cow::Borrowed(narrow.values()));
    }
    let wide = decimals.as_primitive::<Decimal128Type>().values();
    // It does not stop early, so that the compiler can vectorize it.
    let all_fit =
        wide.iter().fold(true, |all_fit, value| all_fit & (*value == i128::from(*value as i64)));
    all_fit.then(|| wide.iter().map(|value| *value as i64).collect())
}

/// Applies `operation` to each pair. An operand with one value is a constant.
fn combine<T>(left: &[i64], right: &[i64], operation: impl Fn(i64, i64) -> T) -> Vec<T> {
    match (left, right) {
        ([x], all) => all.iter().map(|y| operation(*x, *y)).collect(),
        (all, [y]) => all.iter().map(|x| operation(*x, *y)).collect(),
        _ => left.iter().zip(right).map(|(x, y)| operation(*x, *y)).collect(),
    }
}

fn add(c: &Call<'_>, sign: i64) -> Result<ArrayRef> {
    let fit = fitter(c);
    match c.ty {
        Type::Float | Type::Double => c.map(|x: f64, y: f64| if sign < 0 { x - y } else { x + y }),
        Type::Decimal(_, scale) => {
            let [s, t] = [0, 1].map(|at| c.types[at].scale());
            let is_plain = *scale == s.max(t) && s.abs_diff(t) <= 18;
            let (f, g) = if is_plain {
                (power(scale - s) as i64, sign * power(scale - t) as i64)
            } else {
                (0, 0)
            };
            let quick = is_plain.then(|| {
                small_decimals(c, |x, y| {
                    i128::from(x) * i128::from(f) + i128::from(y) * i128::from(g)
                })
            });
            quick.flatten().map(Ok).unwrap_or_else(|| {
                c.map(|x: i128, y: i128| {
                    let (x, y, scale) = aligned(c, x, y * i128::from(sign));
                    fit_decimal(c, x.checked_add(y), scale)
                })
            })
        }
        _ => c.map(|x: i64, y: i64| fit(i128::from(x) + i128::from(y) * i128::from(sign))),
    }
}

fn multiply(c: &Call<'_>) -> Result<ArrayRef> {
    let (fit, own) = (fitter(c), c.types[0].scale() + c.types[1].scale());
    match c.ty {
        Type::Float | Type::Double => c.map(|x: f64, y: f64| x * y),
        Type::Decimal(_, scale) => {
            // Two 64-bit numbers have a product of at most 38 digits.
            let quick =
                (*scale == own).then(|| small_decimals(c, |x, y| i128::from(x) * i128::from(y)));
            let exact = || {
                c.map(|x: i128, y: i128| {
                    fit_decimal(c, i256::from_i128(x).checked_mul(i256::from_i128(y)), own.into())
                })
            };
            quick.flatten().map_or_else(exact, Ok)
        }
        _ => c.map(|x: i64, y: i64| fit(i128::from(x) * i128::from(y))),
    }
}

fn divide(c: &Call<'_>) -> Result<ArrayRef> {
    let Type::Decimal(_, scale) = *c.ty else {
        return c.map(|x: f64, y: f64| if y == 0.0 { Err(divided_by_zero()) } else { Ok(x / y) });
    };
    let digits = i32::from(scale) + i32::from(c.types[1].scale()) - i32::from(c.types[0].scale());
    let (up, down) =
        (decimal::wide_power(digits.max(0) as u32), decimal::wide_power((-digits).max(0) as u32));
    c.map(|x: i128, y: i128| {
        (y != 0).then_some(()).ok_or_else(divided_by_zero)?;
        let quotient = || {
            Some(decimal::divide(
                i256::from_i128(x).checked_mul(up?)?,
                i256::from_i128(y).checked_mul(down?)?,
                Rounding::HalfUp,
            ))
        };
        fit_decimal(c, quotient(), scale.into())
    })
}

fn divide_whole(c: &Call<'_>) -> Result<ArrayRef> {
    let fit = fitter(c);
    if !c.types[0].is_decimal() {
        return c.map(|x: i64, y: i64| {
            fit(i128::from(x).checked_div(y.into()).ok_or_else(divided_by_zero)?)
        });
    }
    c.map(|x: i128, y: i128| {
        let (x, y, _) = aligned(c, x, y);
        let quotient = x.checked_div(y).ok_or_else(divided_by_zero)?.to_i128();
        let quotient = quotient.and_then(|it| decimal::within(it, MAX_PRECISION));
        // Spark keeps the low 64 bits, in ANSI mode too.
        quotient.map(|it| it as i64).ok_or_else(|| out_of_range(c.ty))
    })
}

fn remainder(c: &Call<'_>, is_positive: bool) -> Result<ArrayRef> {
    let by_zero =
        || invalid!("REMAINDER_BY_ZERO", "Remainder by zero. Use try_mod to get null instead.");
    match c.ty {
        Type::Float | Type::Double => c.map(|x: f64, y: f64| match x % y {
            _ if y == 0.0 => Err(by_zero()),
            rest if is_positive && rest < 0.0 => Ok((rest + y) % y),
            rest => Ok(rest),
        }),
        Type::Decimal(..) => c.map(|x: i128, y: i128| {
            let (x, y, scale) = aligned(c, x, y);
            let rest = x.checked_rem(y).ok_or_else(by_zero)?;
            fit_decimal(
                c,
                Some(if is_positive && rest.is_negative() { (rest + y) % y } else { rest }),
                scale,
            )
        }),
        _ => c.map(|x: i64, y: i64| {
            match (y != 0).then(|| x.wrapping_rem(y)).ok_or_else(by_zero)? {
                rest if is_positive && rest < 0 && *c.ty == Type::Long => {
                    Ok(rest.wrapping_add(y).wrapping_rem(y))
                }
                rest if is_positive && rest < 0 => Ok(i64::from((rest + y) as i32).wrapping_rem(y)),
                rest => Ok::<_, Error>(rest),
            }
        }),
    }
}
