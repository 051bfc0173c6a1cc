//! Numbers in records, which Spark reads by Java's rules and not by those of its own casts.

use firesteel_types::{MAX_PRECISION, Type};

use crate::cast::parse;
use crate::decimal;

/// Java allows white space around a double, but only its own spellings of NaN and infinity.
#[inline]
pub(super) fn double(text: &str, is_single: bool) -> Option<f64> {
    if let [b'0'..=b'9' | b'-', .., b'0'..=b'9'] = text.as_bytes() {
        return parse::double(text, is_single);
    }
    let text = text.trim_matches(|it| it <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_word = unsigned.starts_with(|it: char| it.is_ascii_alphabetic());
    if is_word && unsigned != "NaN" && unsigned != "Infinity" {
        return None;
    }
    parse::double(text, is_single)
}

/// Ignores commas, and rounds half up to the scale. None if the precision is too small, or there
/// is white space.
#[inline]
pub(super) fn decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let without_commas = || parse::decimal(&text.replace(',', ""), precision, scale);
    parse::decimal(text, precision, scale).or_else(without_commas)
}

/// How many significant digits a number has, and how many of them follow the point. The scale of
/// `1e3` is negative, and that of `0.001` is more than its precision.
pub(super) fn precision_and_scale(text: &str) -> Option<(i64, i64)> {
    let (digits, scale) = decimal::digits_of(text)?;
    let precision = digits.to_string().trim_start_matches('-').len();
    Some((precision as i64, scale))
}

/// The decimal type with exactly the number's digits, if there is one.
pub(super) fn decimal_type(text: &str) -> Option<Type> {
    let (precision, scale) = precision_and_scale(text)?;
    let is_legal = precision <= MAX_PRECISION.into() && (0..=precision).contains(&scale);
    is_legal.then_some(Type::Decimal(precision as u8, scale as u8))
}
