//! Unscaled decimals: their precision, rounding and text.

use arrow::datatypes::i256;
use firesteel_types::{Error, MAX_PRECISION, Type, invalid};

/// Whatever else is lost, a result keeps this many digits after its point.
const LEAST_SCALE: u8 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
}

#[inline]
pub(crate) fn power(exponent: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut at) = ([1; 39], 1);
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// The type of a result that would need `precision` digits.
pub(crate) fn adjusted(precision: u8, scale: u8) -> Type {
    if precision <= MAX_PRECISION {
        return Type::Decimal(precision, scale);
    }
    Type::Decimal(
        MAX_PRECISION,
        MAX_PRECISION.saturating_sub(precision - scale).max(scale.min(LEAST_SCALE)),
    )
}

pub(crate) fn bounded(precision: u8, scale: u8) -> Type {
    Type::Decimal(precision.min(MAX_PRECISION), scale.min(MAX_PRECISION))
}

/// The decimal that Spark casts a number to, when a function needs one.
pub(crate) fn for_number(ty: &Type) -> Type {
    let (precision, scale) =
        ty.digits().unwrap_or(if *ty == Type::Float { (14, 7) } else { (30, 15) });
    Type::Decimal(precision, scale)
}

#[inline]
pub(crate) fn within(number: i128, precision: u8) -> Option<i128> {
    (number.unsigned_abs() < power(precision) as u128).then_some(number)
}

pub(crate) fn out_of_range(ty: &Type) -> Error {
    invalid!(
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
        "A value does not fit {}. Use a wider type, or try_cast for null.",
        ty.sql()
    )
}

pub(crate) fn wide_power(exponent: u32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent)
}

pub(crate) fn divide(dividend: i256, divisor: i256, rounding: Rounding) -> i256 {
    let (quotient, remainder) = (dividend / divisor, (dividend % divisor).wrapping_abs());
    let is_negative = dividend.is_negative() != divisor.is_negative();
    let half = remainder.cmp(&(divisor.wrapping_abs() - remainder));
    let goes_outwards = match rounding {
        _ if remainder == i256::ZERO => false,
        Rounding::HalfUp => half.is_ge(),
        Rounding::HalfEven => half.is_gt() || (half.is_eq() && quotient.as_i128() & 1 == 1),
        Rounding::Floor => is_negative,
        Rounding::Ceiling => !is_negative,
    };
    if goes_outwards {
        quotient + if is_negative { i256::MINUS_ONE } else { i256::ONE }
    } else {
        quotient
    }
}

/// Multiplies by ten to the power of `digits`.
pub(crate) fn shift_wide(number: i256, digits: i64, rounding: Rounding) -> Option<i128> {
    let factor = u32::try_from(digits.unsigned_abs()).ok().and_then(wide_power);
    match factor {
        _ if number == i256::ZERO => Some(0),
        _ if digits >= 0 => number.checked_mul(factor?)?.to_i128(),
        _ => divide(number, factor.unwrap_or(i256::MAX), rounding).to_i128(),
    }
}

#[inline]
pub(crate) fn shift(number: i128, digits: i64, rounding: Rounding) -> Option<i128> {
    match (digits, i64::try_from(number)) {
        (0, _) => Some(number),
        (1..=18, Ok(small)) => Some(i128::from(small) * i128::from(power(digits as u8) as i64)),
        _ => shift_wide(i256::from_i128(number), digits, rounding),
    }
}

/// The digits of a number in text, and how many of them are after the point.
pub(crate) fn digits_of(text: &str) -> Option<(i256, i64)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (mut number, mut kept, mut scale) =
        (i256::ZERO, 0, fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?));
    (whole.len() + fraction.len() > 0).then_some(())?;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = i256::from_i128(digit.to_digit(10)?.into());
        if kept < 70 {
            number = number * i256::from_i128(10) + digit;
            kept += i32::from(number != i256::ZERO);
        } else {
            scale -= 1;
        }
    }
    Some((if mantissa.starts_with('-') { -number } else { number }, scale))
}

/// Rounds a double as its shortest text reads, as Java's `BigDecimal` does.
pub(crate) fn from_double(number: f64, scale: i64, rounding: Rounding) -> Option<i128> {
    let (digits, found) = digits_of(ryu::Buffer::new().format(number))?;
    shift_wide(digits, scale - found, rounding)
}

#[inline]
pub(crate) fn to_double(number: i128, scale: u8) -> f64 {
    match number.unsigned_abs() < 1 << 53 && scale <= 22 {
        true => number as i64 as f64 / power(scale) as f64,
        false => format!("{number}e-{scale}").parse().expect("it is a number"),
    }
}

pub(crate) fn plain_text(number: i128, scale: u8) -> String {
    let digits = format!("{:0>1$}", number.unsigned_abs(), usize::from(scale) + 1);
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
    format!(
        "{}{whole}{}{fraction}",
        if number < 0 { "-" } else { "" },
        if scale > 0 { "." } else { "" }
    )
}

/// As `BigDecimal` prints itself: with an exponent if it is below a millionth.
pub(crate) fn java_text(number: i128, scale: u8) -> String {
    let digits = number.unsigned_abs().to_string();
    let exponent = digits.len() as i32 - 1 - i32::from(scale);
    if exponent >= -6 {
        return plain_text(number, scale);
    }
    format!("{}E{exponent}", plain_text(number, digits.len() as u8 - 1))
}
