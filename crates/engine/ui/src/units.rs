//! Numbers as people read them.

use crate::model::Micros;

pub(crate) fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let amount = count as f64 / (1_u64 << (10 * power)) as f64;
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{amount:.*} {unit}", usize::from(power > 0))
}

pub(crate) fn time(micros: Micros) -> String {
    match micros as f64 / 1e6 {
        seconds @ ..0.01 => format!("{:.2} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..100.0 => format!("{seconds:.1} s"),
        seconds @ ..6000.0 => format!("{:.1} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A site as Spark writes one, such as `collect at app.py:14`.
pub(crate) fn short_site(site: &str) -> String {
    let Some((what, place)) = site.split_once(" at ") else { return site.to_owned() };
    let what = what.trim_matches('`');
    if place == "SQL:0" { what.to_owned() } else { format!("{what} at {}", file_name(place)) }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
