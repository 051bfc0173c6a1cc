//! How settings spell numbers, sizes and durations. An error says what was expected.

use std::path::PathBuf;
use std::time::Duration;

use super::units::{LONGEST, parse_duration, parse_size};

pub(super) type Parse<T> = fn(&str) -> Result<T, &'static str>;

const MIB: u64 = 1 << 20;

pub(super) fn text(text: &str) -> Result<String, &'static str> {
    Ok(text.to_owned())
}

pub(super) fn path(text: &str) -> Result<PathBuf, &'static str> {
    let local = text.strip_prefix("file://").or(text.strip_prefix("file:")).unwrap_or(text);
    if local.contains("://") {
        return Err("a local path");
    }
    std::path::absolute(local).map_err(|_| "a path")
}

pub(super) fn address(text: &str) -> Result<std::net::IpAddr, &'static str> {
    let named = || firesteel_cluster::resolve(&format!("{text}:0")).map(|found| found.ip());
    text.parse().or_else(|_| named()).map_err(|_| "an address of this machine")
}

pub(super) fn port(text: &str) -> Result<u16, &'static str> {
    text.parse().map_err(|_| "a whole number up to 65535")
}

pub(super) fn flag(text: &str) -> Result<bool, &'static str> {
    text.to_ascii_lowercase().parse().map_err(|_| "true or false")
}

pub(super) fn count(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "a whole number")
}

pub(super) fn positive(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&n| n > 0).ok_or("a whole number above zero")
}

/// A count for which a negative number means no limit.
pub(super) fn limit(text: &str) -> Result<u32, &'static str> {
    let number: i64 = text.parse().map_err(|_| "a whole number, or -1 for no limit")?;
    Ok(number.try_into().unwrap_or(u32::MAX))
}

pub(super) fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("a number from 0 to 1")
}

pub(super) fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1e6).contains(x)).ok_or("a number from 0 to a million")
}

/// A size whose bare number counts bytes.
pub(super) fn bytes(text: &str) -> Result<u64, &'static str> {
    size(text, 1)
}

/// A size whose bare number counts MiB.
pub(super) fn mebibytes(text: &str) -> Result<u64, &'static str> {
    size(text, MIB)
}

/// A duration whose bare number counts milliseconds.
pub(super) fn millis(text: &str) -> Result<Duration, &'static str> {
    duration(text, Duration::from_millis(1))
}

/// A duration whose bare number counts seconds.
pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    duration(text, Duration::from_secs(1))
}

/// The time between two things that recur, in milliseconds if bare.
pub(super) fn period(text: &str) -> Result<Duration, &'static str> {
    millis(text).ok().filter(|time| !time.is_zero()).ok_or("a duration above zero, such as 10s")
}

/// A duration for which -1 means never.
pub(super) fn timeout(text: &str) -> Result<Duration, &'static str> {
    if text == "-1" { Ok(LONGEST) } else { millis(text) }
}

fn size(text: &str, bare_unit: u64) -> Result<u64, &'static str> {
    parse_size(text, bare_unit)
        .ok_or("a size: a whole number and one of b, k, m, g or t, such as 512m")
}

fn duration(text: &str, bare_unit: Duration) -> Result<Duration, &'static str> {
    parse_duration(text, bare_unit)
        .ok_or("a duration: a whole number and one of us, ms, s, min, h or d, such as 3s")
}
