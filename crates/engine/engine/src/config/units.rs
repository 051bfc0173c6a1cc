//! Sizes and durations as Spark's settings spell them: a whole number and a unit, in either case.

use std::time::Duration;

/// Longer waits are as good as endless, and adding them to a time cannot overflow.
pub(super) const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

/// The bytes in a size such as `512m`. A bare number counts units of `bare_unit` bytes.
///
/// ```
/// use firesteel_engine::config::parse_size;
///
/// assert_eq!(parse_size("10MB", 1), Some(10 << 20));
/// assert_eq!(parse_size("2", 1 << 20), Some(2 << 20));
/// assert_eq!(parse_size("1.5g", 1), None);
/// ```
pub fn parse_size(text: &str, bare_unit: u64) -> Option<u64> {
    let (number, unit) = number_and_unit(text)?;
    let unit_bytes = match unit.as_str() {
        "" => bare_unit,
        "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        "t" | "tb" | "tib" => 1 << 40,
        "p" | "pb" | "pib" => 1 << 50,
        _ => return None,
    };
    number.checked_mul(unit_bytes)
}

/// A duration such as `3s` or `5min`. A bare number counts units of `bare_unit`.
pub fn parse_duration(text: &str, bare_unit: Duration) -> Option<Duration> {
    let (number, unit) = number_and_unit(text)?;
    let unit_micros = match unit.as_str() {
        "" => bare_unit.as_micros() as u64,
        "us" => 1,
        "ms" => 1_000,
        "s" => 1_000_000,
        "m" | "min" => 60_000_000,
        "h" => 3_600_000_000,
        "d" => 86_400_000_000,
        _ => return None,
    };
    Some(Duration::from_micros(number.saturating_mul(unit_micros)).min(LONGEST))
}

fn number_and_unit(text: &str) -> Option<(u64, String)> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    Some((text[..digits].parse().ok()?, text[digits..].trim().to_ascii_lowercase()))
}
