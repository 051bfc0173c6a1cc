//! The kernels of `+ - * / % div`. [`arithmetic`](super::arithmetic) has already given the operands
//! one type, or a decimal type each.
//!
//! Each kernel first tries the whole batch in 64 bits, where nearly all values fit. Only if a row
//! overflows, divides by zero or needs more bits does it go row by row, exactly.

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use firesteel_types::{MAX_PRECISION, Result, Type, invalid};

use super::arithmetic::{divided_by_zero, fitter, stored_bits};
use crate::decimal::{self, NARROW_DIGITS, Rounding, narrow_power, out_of_range, power};
use crate::kernel::Call;

/// Gives a number back if the call's result type, which is stored as an integer, holds it.
fn if_it_fits(c: &Call<'_>) -> impl Fn(i64) -> Option<i64> + use<> {
    let spare_bits = 64 - stored_bits(c.ty);
    move |number| (number << spare_bits >> spare_bits == number).then_some(number)
}

/// The scales of the two operands.
fn scales(c: &Call<'_>) -> [u8; 2] {
    [c.types[0].scale(), c.types[1].scale()]
}

/// What each operand is multiplied by to reach the larger of their scales.
fn alignment(c: &Call<'_>) -> Option<(i64, i64)> {
    let [left, right] = scales(c).map(i64::from);
    narrow_power((right - left).max(0)).zip(narrow_power((left - right).max(0)))
}

/// Both operands at the larger of their scales, and that scale.
fn aligned(c: &Call<'_>, x: i128, y: i128) -> (i256, i256, i64) {
    let [left, right] = scales(c);
    let scale = left.max(right);
    let widen = |number: i128, own_scale: u8| match scale - own_scale {
        0 => i256::from_i128(number),
        digits => i256::from_i128(number).wrapping_mul(i256::from_i128(power(digits))),
    };
    (widen(x, left), widen(y, right), scale.into())
}

/// Rounds an exact result, which has `scale`, to the call's type.
fn fit_decimal(c: &Call<'_>, number: Option<i256>, scale: i64) -> Result<i128> {
    let (precision, wanted) = c.ty.digits().expect("the result is a decimal");
    let shifted =
        number.and_then(|it| decimal::shift_wide(it, i64::from(wanted) - scale, Rounding::HalfUp));
    shifted.and_then(|it| decimal::within(it, precision)).ok_or_else(|| out_of_range(c.ty))
}

/// `abs`, or unary minus. `flips` says whether a number changes sign, given whether it is negative.
pub(super) fn signed(c: &Call<'_>, flips: impl Fn(bool) -> bool) -> Result<ArrayRef> {
    if c.ty.is_floating() {
        return c.map(|x: f64| if flips(x.is_sign_negative()) { -x } else { x });
    }
    let fits = if_it_fits(c);
    let quick = c.vectorized(|x: i64| fits(if flips(x < 0) { x.checked_neg()? } else { x }));
    quick.unwrap_or_else(|| {
        let exact = |x: i128| if flips(x < 0) { -x } else { x };
        let fit = fitter(c);
        if c.ty.is_decimal() { c.map(exact) } else { c.map(|x: i64| fit(exact(x.into()))) }
    })
}

/// `+` if `SIGN` is 1, and `-` if it is -1.
pub(super) fn add<const SIGN: i64>(c: &Call<'_>) -> Result<ArrayRef> {
    match c.ty {
        Type::Float | Type::Double => c.map_doubles(|x, y| if SIGN < 0 { x - y } else { x + y }),
        Type::Decimal(..) => add_narrow_decimals(c, SIGN).unwrap_or_else(|| {
            c.map(|x: i128, y: i128| {
                let (x, y, scale) = aligned(c, x, y * i128::from(SIGN));
                fit_decimal(c, x.checked_add(y), scale)
            })
        }),
        _ => {
            let (fits, fit) = (if_it_fits(c), fitter(c));
            let quick = c.vectorized_pairs(|x: i64, y: i64| {
                fits(if SIGN < 0 { x.checked_sub(y)? } else { x.checked_add(y)? })
            });
            quick.unwrap_or_else(|| {
                c.map(|x: i64, y: i64| fit(i128::from(x) + i128::from(y) * i128::from(SIGN)))
            })
        }
    }
}

/// A result that is not rounded has room for every digit of its operands, so this needs no checks.
fn add_narrow_decimals(c: &Call<'_>, sign: i64) -> Option<Result<ArrayRef>> {
    let (precision, scale) = c.ty.digits()?;
    let (left_factor, right_factor) =
        alignment(c).filter(|_| scales(c).iter().all(|own| *own <= scale))?;
    let right_factor = sign * right_factor;
    if precision <= NARROW_DIGITS {
        return c.vectorized_pairs(|x: i64, y: i64| {
            Some(x.wrapping_mul(left_factor).wrapping_add(y.wrapping_mul(right_factor)))
        });
    }
    c.vectorized_pairs(|x: i64, y: i64| {
        Some(i128::from(x) * i128::from(left_factor) + i128::from(y) * i128::from(right_factor))
    })
}

/// `*`.
pub(super) fn multiply(c: &Call<'_>) -> Result<ArrayRef> {
    match *c.ty {
        Type::Float | Type::Double => c.map_doubles(|x, y| x * y),
        Type::Decimal(precision, scale) => {
            let exact_scale = c.types[0].scale() + c.types[1].scale();
            // Two 64-bit numbers have a product of at most 38 digits.
            let product = |x: i64, y: i64| i128::from(x) * i128::from(y);
            let quick = if scale < exact_scale {
                let digits = i64::from(scale) - i64::from(exact_scale);
                c.vectorized_pairs(|x, y| decimal::shift(product(x, y), digits, Rounding::HalfUp))
            } else if precision <= NARROW_DIGITS {
                c.vectorized_pairs(|x: i64, y: i64| Some(x.wrapping_mul(y)))
            } else {
                c.vectorized_pairs(|x, y| Some(product(x, y)))
            };
            quick.unwrap_or_else(|| {
                c.map(|x: i128, y: i128| {
                    // Two 128-bit numbers cannot overflow 256 bits.
                    let product = i256::from_i128(x).wrapping_mul(i256::from_i128(y));
                    fit_decimal(c, Some(product), exact_scale.into())
                })
            })
        }
        _ => {
            let (fits, fit) = (if_it_fits(c), fitter(c));
            let quick = c.vectorized_pairs(|x: i64, y: i64| fits(x.checked_mul(y)?));
            quick.unwrap_or_else(|| c.map(|x: i64, y: i64| fit(i128::from(x) * i128::from(y))))
        }
    }
}

/// `/`, whose operands are doubles or decimals.
pub(super) fn divide(c: &Call<'_>) -> Result<ArrayRef> {
    let Type::Decimal(precision, scale) = *c.ty else {
        let quotient = |x: f64, y: f64| (y != 0.0).then_some(x / y);
        return c.vectorized_pairs(quotient).unwrap_or_else(|| {
            c.map(|x: f64, y: f64| c.valid_or(quotient(x, y), divided_by_zero))
        });
    };
    // The dividend needs this many more digits for the quotient to have the result's scale.
    let [left, right] = scales(c).map(i64::from);
    let digits = i64::from(scale) + right - left;
    if let Some(quick) = divide_narrow_decimals(c, digits, precision) {
        return quick;
    }
    let dividend_factor = decimal::wide_power(digits.max(0) as u32);
    let divisor_factor = decimal::wide_power((-digits).max(0) as u32);
    let quotient = |x: i128, y: i128| {
        if digits >= 0
            && let Some(dividend) = dividend_factor?.to_i128().and_then(|it| it.checked_mul(x))
        {
            return Some(i256::from_i128(decimal::divide(dividend, y, Rounding::HalfUp)));
        }
        let dividend = i256::from_i128(x).checked_mul(dividend_factor?)?;
        let divisor = i256::from_i128(y).checked_mul(divisor_factor?)?;
        Some(decimal::divide(dividend, divisor, Rounding::HalfUp))
    };
    c.map(|x: i128, y: i128| {
        let divisor = c.valid_or((y != 0).then_some(y), divided_by_zero)?;
        divisor.map(|y| fit_decimal(c, quotient(x, y), scale.into())).transpose()
    })
}

fn divide_narrow_decimals(c: &Call<'_>, digits: i64, precision: u8) -> Option<Result<ArrayRef>> {
    let factor = narrow_power(digits)?;
    let limit = decimal::narrow_limit(precision);
    c.vectorized_pairs(|x: i64, y: i64| {
        let dividend = x.checked_mul(factor)?;
        // The least integer has no magnitude that fits.
        if y == 0 || y == i64::MIN || dividend == i64::MIN {
            return None;
        }
        let quotient = decimal::divide(dividend, y, Rounding::HalfUp);
        (quotient.unsigned_abs() <= limit).then_some(quotient)
    })
}

/// `div`, which drops the quotient's fraction.
pub(super) fn divide_whole(c: &Call<'_>) -> Result<ArrayRef> {
    let quick = alignment(c).and_then(|(left_factor, right_factor)| {
        c.vectorized_pairs(|x: i64, y: i64| {
            x.checked_mul(left_factor)?.checked_div(y.checked_mul(right_factor)?)
        })
    });
    if let Some(quotients) = quick {
        return quotients;
    }
    if !c.types[0].is_decimal() {
        let fit = fitter(c);
        return c.map(|x: i64, y: i64| {
            let quotient = c.valid_or(i128::from(x).checked_div(y.into()), divided_by_zero)?;
            quotient.map(&fit).transpose()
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

/// `%`, or with `is_positive` the function `pmod`, which adds the divisor to a negative remainder.
pub(super) fn remainder(c: &Call<'_>, is_positive: bool) -> Result<ArrayRef> {
    let by_zero =
        || invalid!("REMAINDER_BY_ZERO", "Remainder by zero. Use try_mod to get null instead.");
    if c.ty.is_floating() {
        return c.map(|x: f64, y: f64| {
            let rest = x % y;
            let rest = if is_positive && rest < 0.0 { (rest + y) % y } else { rest };
            c.valid_or((y != 0.0).then_some(rest), by_zero)
        });
    }
    let keeps_its_scale = scales(c).iter().all(|own| *own <= c.ty.scale());
    let quick = alignment(c).filter(|_| keeps_its_scale).and_then(|(left_factor, right_factor)| {
        c.vectorized_pairs(|x: i64, y: i64| {
            let divisor = y.checked_mul(right_factor).filter(|divisor| *divisor > 0)?;
            let rest = x.checked_mul(left_factor)? % divisor;
            let result = if is_positive && rest < 0 { rest + divisor } else { rest };
            // Adding a wide divisor can pass a decimal's precision.
            (result == rest || !c.ty.is_decimal()).then_some(result)
        })
    });
    quick.unwrap_or_else(|| match c.ty {
        Type::Decimal(..) => c.map(|x: i128, y: i128| {
            let (x, y, scale) = aligned(c, x, y);
            let rest = x.checked_rem(y).ok_or_else(by_zero)?;
            let rest = if is_positive && rest.is_negative() { (rest + y) % y } else { rest };
            fit_decimal(c, Some(rest), scale)
        }),
        _ => c.map(|x: i64, y: i64| {
            let rest = c.valid_or((y != 0).then(|| x.wrapping_rem(y)), by_zero)?;
            Ok(rest.map(|rest| match c.ty {
                _ if !is_positive || rest >= 0 => rest,
                Type::Long => rest.wrapping_add(y).wrapping_rem(y),
                _ => i64::from((rest + y) as i32).wrapping_rem(y),
            }))
        }),
    })
}
