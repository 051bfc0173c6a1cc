//! Unscaled decimals: their precision, rounding and text.
//!
//! A decimal is held as its digits without the point, and its type has the scale. Intermediate
//! results may need 256 bits, but nearly all real values fit 64. So each operation here uses the
//! narrowest integers that hold its operands.

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::i256;
use firesteel_types::{Error, MAX_PRECISION, Type, invalid};

use crate::buffer::{TextBuffer, text_of};

/// Whatever else is lost, a result keeps this many digits after its point.
const LEAST_SCALE: u8 = 6;
/// The most digits that any 64-bit integer holds.
pub(crate) const NARROW_DIGITS: u8 = 18;
/// The greatest power of ten that a double holds exactly.
const MOST_EXACT_EXPONENT: u8 = 22;
/// Digits past this many cannot change a decimal, and would overflow 256 bits.
const MOST_DIGITS_READ: usize = 70;

/// Which way a value goes when it loses digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// To the nearest, and away from zero in a tie.
    HalfUp,
    /// To the nearest, and to the even neighbour in a tie.
    HalfEven,
    Floor,
    Ceiling,
}

/// Ten to the power of `exponent`, which is at most 38.
#[inline]
pub(crate) fn power(exponent: u8) -> i128 {
    static POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut at = 1;
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

/// The same in 64 bits, if it fits.
#[inline]
pub(crate) fn narrow_power(exponent: i64) -> Option<i64> {
    (0..=NARROW_DIGITS.into()).contains(&exponent).then(|| power(exponent as u8) as i64)
}

/// The same in 256 bits, if it fits.
pub(crate) fn wide_power(exponent: u32) -> Option<i256> {
    if exponent <= MAX_PRECISION.into() {
        return Some(i256::from_i128(power(exponent as u8)));
    }
    i256::from_i128(10).checked_pow(exponent)
}

/// The same as a double, if that is exact.
#[inline]
fn exact_power(exponent: i64) -> Option<f64> {
    static POWERS: [f64; MOST_EXACT_EXPONENT as usize + 1] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    ];
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// The type of a result that would need `precision` digits.
pub(crate) fn adjusted(precision: u8, scale: u8) -> Type {
    if precision <= MAX_PRECISION {
        return Type::Decimal(precision, scale);
    }
    let room_after_point = MAX_PRECISION.saturating_sub(precision - scale);
    Type::Decimal(MAX_PRECISION, room_after_point.max(scale.min(LEAST_SCALE)))
}

/// The type with this precision and scale, each cut to the most that is allowed.
pub(crate) fn bounded(precision: u8, scale: u8) -> Type {
    Type::Decimal(precision.min(MAX_PRECISION), scale.min(MAX_PRECISION))
}

/// The decimal that Spark casts a number to, when a function needs one.
pub(crate) fn for_number(ty: &Type) -> Type {
    let (precision, scale) =
        ty.digits().unwrap_or(if *ty == Type::Float { (14, 7) } else { (30, 15) });
    Type::Decimal(precision, scale)
}

/// The number, if it has at most `precision` digits.
#[inline]
pub(crate) fn within(number: i128, precision: u8) -> Option<i128> {
    (number.unsigned_abs() < power(precision) as u128).then_some(number)
}

/// The greatest 64-bit number that has at most `precision` digits.
pub(crate) fn narrow_limit(precision: u8) -> u64 {
    narrow_power(precision.into()).map_or(i64::MAX, |power| power - 1) as u64
}

#[cold]
pub(crate) fn out_of_range(ty: &Type) -> Error {
    invalid!(
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
        "A value does not fit {}. Use a wider type, or try_cast for null.",
        ty.sql()
    )
}

/// The rounded quotient of two integers of any width.
///
/// The divisor is not zero, and the quotient must fit.
#[inline]
pub(crate) fn divide<T: ArrowNativeTypeOp>(dividend: T, divisor: T, rounding: Rounding) -> T {
    let magnitude = |number: T| if number.is_lt(T::ZERO) { number.neg_wrapping() } else { number };
    let quotient = dividend.div_wrapping(divisor);
    let remainder = magnitude(dividend.sub_wrapping(quotient.mul_wrapping(divisor)));
    let shortfall = magnitude(divisor).sub_wrapping(remainder);
    let is_negative = dividend.is_lt(T::ZERO) != divisor.is_lt(T::ZERO);
    // The operators do not short-circuit, since a branch on these would often be mispredicted.
    let goes_outwards = match rounding {
        Rounding::HalfUp => remainder.is_ge(shortfall),
        Rounding::HalfEven => {
            let is_odd = quotient.as_usize() & 1 == 1;
            remainder.is_gt(shortfall) | (remainder.is_eq(shortfall) & is_odd)
        }
        Rounding::Floor => is_negative & !remainder.is_zero(),
        Rounding::Ceiling => !is_negative & !remainder.is_zero(),
    };
    let step = T::usize_as(usize::from(goes_outwards));
    if is_negative { quotient.sub_wrapping(step) } else { quotient.add_wrapping(step) }
}

/// Multiplies by ten to the power of `digits`, which may be negative. None if that overflows.
#[inline]
pub(crate) fn shift(number: i128, digits: i64, rounding: Rounding) -> Option<i128> {
    match (i64::try_from(number), narrow_power(digits.abs())) {
        _ if digits == 0 => Some(number),
        (Ok(narrow), Some(factor)) if digits > 0 => Some(i128::from(narrow) * i128::from(factor)),
        (Ok(narrow), Some(factor)) => Some(divide(narrow, factor, rounding).into()),
        _ => shift_wide(i256::from_i128(number), digits, rounding),
    }
}

/// The same for a number of 256 bits.
pub(crate) fn shift_wide(number: i256, digits: i64, rounding: Rounding) -> Option<i128> {
    if let Some(number) = number.to_i128()
        && digits.abs() <= MAX_PRECISION.into()
    {
        let factor = power(digits.unsigned_abs() as u8);
        return if digits >= 0 {
            number.checked_mul(factor)
        } else {
            Some(divide(number, factor, rounding))
        };
    }
    let factor = u32::try_from(digits.unsigned_abs()).ok().and_then(wide_power);
    match factor {
        _ if number == i256::ZERO => Some(0),
        _ if digits >= 0 => number.checked_mul(factor?)?.to_i128(),
        _ => divide(number, factor.unwrap_or(i256::MAX), rounding).to_i128(),
    }
}

/// The digits of a short number with no exponent, and how many of them are after the point.
#[inline]
pub(crate) fn narrow_digits_of(text: &str) -> Option<(i64, i64)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if unsigned.len() > NARROW_DIGITS.into() {
        return None;
    }
    let mut number = 0;
    let mut point = None;
    for (at, byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => number = number * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let has_digits = unsigned.len() > usize::from(point.is_some());
    let scale = point.map_or(0, |point| unsigned.len() - point - 1);
    let sign = if unsigned.len() < text.len() { -1 } else { 1 };
    has_digits.then_some((sign * number, scale as i64))
}

/// The digits of any number in text, and how many of them are after the point.
pub(crate) fn digits_of(text: &str) -> Option<(i256, i64)> {
    if let Some((number, scale)) = narrow_digits_of(text) {
        return Some((number.into(), scale));
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let mut number = i256::ZERO;
    let mut kept = 0;
    for byte in whole.bytes().chain(fraction.bytes()) {
        let digit = i256::from_i128(char::from(byte).to_digit(10)?.into());
        if kept < MOST_DIGITS_READ {
            number = number.wrapping_mul(i256::from_i128(10)).wrapping_add(digit);
            kept += usize::from(number != i256::ZERO);
        } else {
            scale -= 1;
        }
    }
    Some((if mantissa.starts_with('-') { -number } else { number }, scale))
}

/// The number in `text`, at this scale. None if it is malformed or needs more than 128 bits.
#[inline]
pub(crate) fn from_text(text: &str, scale: i64, rounding: Rounding) -> Option<i128> {
    match narrow_digits_of(text) {
        Some((number, own_scale)) => shift(number.into(), scale - own_scale, rounding),
        None => {
            let (number, own_scale) = digits_of(text)?;
            shift_wide(number, scale - own_scale, rounding)
        }
    }
}

/// Rounds a double as its shortest text reads, as Java's `BigDecimal` does.
#[inline]
pub(crate) fn from_double(number: f64, scale: i64, rounding: Rounding) -> Option<i128> {
    match nearest_to_double(number, scale, rounding) {
        Some(digits) => Some(digits.into()),
        None => from_text(zmij::Buffer::new().format(number), scale, rounding),
    }
}

/// The same without writing the text, for a result of up to 14 digits that goes to the nearest.
///
/// The decimal halfway between the two candidates has at most 15 digits, so it is the shortest
/// text of the double nearest to it. Comparing `number` with that double therefore says on which
/// side its own text lies, or that it is a tie.
#[inline]
pub(crate) fn nearest_to_double(number: f64, scale: i64, rounding: Rounding) -> Option<i64> {
    let factor = exact_power(scale)?;
    let magnitude = number.abs();
    let scaled = Some(magnitude * factor).filter(|scaled| *scaled < 1e14)?;
    let below = scaled as i64;
    let halfway = (below as f64 + 0.5) / factor;
    let goes_up = match rounding {
        Rounding::HalfUp => magnitude >= halfway,
        Rounding::HalfEven => (magnitude > halfway) | ((magnitude == halfway) & (below & 1 == 1)),
        Rounding::Floor | Rounding::Ceiling => return None,
    };
    let rounded = below + i64::from(goes_up);
    Some(if number < 0.0 { -rounded } else { rounded })
}

/// The nearest double, if one division gives it. That is so when both its operands are exact.
#[inline]
pub(crate) fn narrow_to_double(number: i64, scale: i64) -> Option<f64> {
    let factor = exact_power(scale)?;
    (number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS).then(|| number as f64 / factor)
}

/// The nearest double. The scale may be negative.
#[inline]
pub(crate) fn to_double(number: i128, scale: impl Into<i64>) -> f64 {
    let scale = scale.into();
    let quick = i64::try_from(number).ok().and_then(|narrow| narrow_to_double(narrow, scale));
    quick.unwrap_or_else(|| to_double_through_text(number, scale))
}

fn to_double_through_text(number: i128, scale: i64) -> f64 {
    let (mut digits, mut exponent) = (itoa::Buffer::new(), itoa::Buffer::new());
    let mut text = [0; 64];
    let mut length = 0;
    for part in [digits.format(number), "e", exponent.format(-scale)] {
        text[length..length + part.len()].copy_from_slice(part.as_bytes());
        length += part.len();
    }
    fast_float2::parse(&text[..length]).expect("it is a number")
}

/// Appends it with all the digits of its scale, and no exponent.
#[inline]
pub(crate) fn write_plain(out: &mut Vec<u8>, number: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(number.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(number.unsigned_abs()),
    };
    if number < 0 {
        out.push(b'-');
    }
    let scale = usize::from(scale);
    if scale == 0 {
        out.push_str(digits);
    } else if digits.len() > scale {
        let (whole, fraction) = digits.as_bytes().split_at(digits.len() - scale);
        out.extend_from_slice(whole);
        out.push(b'.');
        out.extend_from_slice(fraction);
    } else {
        out.push_str("0.");
        out.push_repeated(b'0', scale - digits.len());
        out.push_str(digits);
    }
}

/// Appends it as `BigDecimal` prints itself: with an exponent if it is below a millionth.
pub(crate) fn write_java(out: &mut Vec<u8>, number: i128, scale: u8) {
    if scale <= 6 {
        return write_plain(out, number, scale);
    }
    let later_digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    let exponent = i64::from(later_digits) - i64::from(scale);
    if exponent >= -6 {
        return write_plain(out, number, scale);
    }
    write_plain(out, number, later_digits);
    out.push(b'E');
    out.push_integer(exponent);
}

/// What [`write_plain`] appends.
pub(crate) fn plain_text(number: i128, scale: u8) -> String {
    text_of(|out| write_plain(out, number, scale))
}

/// What [`write_java`] appends.
pub(crate) fn java_text(number: i128, scale: u8) -> String {
    text_of(|out| write_java(out, number, scale))
}
