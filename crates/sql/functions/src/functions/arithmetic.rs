//! `+ - * / % div`: what they mean for each pair of types, and the types of their results.
//!
//! Their kernels are in [`operators`](super::operators).

use arrow::array::{Array, AsArray};
use arrow::compute::kernels::numeric::neg_wrapping;
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, Result, Type, Value, analysis, invalid, runtime};

use super::operators::{add, divide, divide_whole, multiply, remainder, signed};
use crate::arrays::record;
use crate::coercion::Text;
use crate::decimal::adjusted;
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

    r.typed("__+", "any, any", sum_type, add::<1>)
        .strict()
        .fails(Failure::OnOverflow)
        .costs(Cost::Low);
    r.typed("__-", "any, any", sum_type, add::<-1>)
        .strict()
        .fails(Failure::OnOverflow)
        .costs(Cost::Low);
    r.typed(
        "__*",
        "any, any",
        |_, args| Ok(result_type(args, |p, s, q, t| adjusted(p + q + 1, s + t))),
        multiply,
    )
    .strict()
    .fails(Failure::OnOverflow)
    .costs(Cost::Low);
    r.typed("__/", "any, any -> ?", |_, args| Ok(result_type(args, quotient_type)), divide)
        .strict()
        .fails(Failure::OnOverflowOrZero);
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
        let parts = c.args[0].as_struct().columns().iter().map(|part| neg_wrapping(part));
        record(parts.collect::<Result<_, _>>()?, c.args[0].nulls().cloned(), c.rows)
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

/// The same, with the expression, and the message parameters that Spark gives an operator's overflow.
#[cold]
fn operator_overflow(c: &Call<'_>) -> Error {
    let error = overflow(c.ty);
    let Some((call, _)) = c.site.filter(|_| c.env.mode == Mode::Ansi) else { return error };
    let message = format!("{} The expression is {:.200}.", error.message(), call.to_string());
    let error = Error::new(error.kind(), error.class(), message);
    if error.class() != "ARITHMETIC_OVERFLOW" {
        return error;
    }
    let tolerant = match call.function() {
        "__+" | "__total" => "try_add",
        "__-" => "try_subtract",
        "__*" => "try_multiply",
        "__div" => "try_divide",
        _ => return error.with("message", "overflow").with("alternative", ""),
    };
    let alternative = format_args!(" `{tolerant}` gives null instead.");
    error.with("message", "overflow").with("alternative", alternative)
}

#[cold]
pub(super) fn divided_by_zero() -> Error {
    invalid!("DIVIDE_BY_ZERO", "Division by zero. Use try_divide to get null instead.")
}

/// The width of the integer in which a value of this type must fit.
pub(super) fn stored_bits(ty: &Type) -> u32 {
    ty.bits().unwrap_or(if matches!(ty, Type::YearMonth(..)) { 32 } else { 64 })
}

/// Fits an exact result into the call's type. Integers wrap around if ANSI mode is off.
#[inline]
pub(super) fn fitter<'a>(c: &'a Call<'_>) -> impl Fn(i128) -> Result<i64> + 'a {
    let spare_bits = 128 - stored_bits(c.ty);
    let greatest = i128::MAX >> spare_bits;
    let wraps = c.is_legacy() && c.ty.is_integral();
    move |number| match number {
        _ if (-greatest - 1..=greatest).contains(&number) => Ok(number as i64),
        _ if wraps => Ok((number << spare_bits >> spare_bits) as i64),
        _ => Err(operator_overflow(c)),
    }
}
