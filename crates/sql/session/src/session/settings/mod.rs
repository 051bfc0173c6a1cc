//! A session's `spark.sql.*` settings.

mod declared;

use std::collections::BTreeMap;

use firesteel_functions::Settings;
use firesteel_functions::calendar::Zone;
use firesteel_types::{Error, Result, analysis, unsupported};

use self::declared::Treatment;
use super::Session;

const ZONE: &str = "spark.sql.session.timeZone";
const MAP_KEY_POLICY: &str = "spark.sql.mapKeyDedupPolicy";

/// Old names that Spark still reads, each after the name that replaced it.
const OLD_NAMES: [(&str, &str); 3] = [
    ("spark.sql.execution.arrow.pyspark.enabled", "spark.sql.execution.arrow.enabled"),
    (
        "spark.sql.execution.arrow.pyspark.fallback.enabled",
        "spark.sql.execution.arrow.fallback.enabled",
    ),
    (
        "spark.sql.parquet.datetimeRebaseModeInRead",
        "spark.sql.legacy.parquet.datetimeRebaseModeInRead",
    ),
];

/// None for a negative size.
fn parse_bytes(text: &str) -> Option<Option<u64>> {
    let text = text.trim().to_lowercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g", "t"]
        .iter()
        .position(|it| *it == text[digits.len()..].trim_end_matches('b'))?;
    Some(
        u64::try_from(digits.parse::<i64>().ok()?)
            .ok()
            .map(|count| count.saturating_mul(1 << (10 * unit))),
    )
}

/// Fails for a value that is malformed, or that would change answers and is not implemented.
pub(crate) fn check(key: &str, value: &str) -> Result<()> {
    let is = |wanted: &str| value.trim().eq_ignore_ascii_case(wanted);
    let refusal =
        || unsupported!("the setting {key}={value}, which changes answers. Leave it unset");
    if firesteel_engine::config::is_refused(key, value) {
        return Err(refusal());
    }
    let current_name = OLD_NAMES.iter().find(|(_, old)| *old == key).map_or(key, |(new, _)| new);
    let Some(setting) = declared::find(current_name) else { return Ok(()) };
    let default = setting.default.as_deref();
    let is_valid = match (default, setting.treatment) {
        (Some("true" | "false"), _) => is("true") || is("false"),
        (_, Treatment::Ignored | Treatment::Refused) => true,
        _ if key == ZONE => Zone::new(value).is_ok(),
        (Some("STATIC"), _) => is("static") || is("dynamic"),
        _ if key == MAP_KEY_POLICY => is("exception") || is("last_win"),
        (Some(default), _) if parse_bytes(default).is_some() => parse_bytes(value).is_some(),
        _ => true,
    };
    if !is_valid {
        return Err(bad_value(key, value));
    }
    let mut accepted = default.into_iter().chain(setting.also_accepted.iter().copied());
    if setting.treatment == Treatment::Refused && !accepted.any(is) {
        return Err(refusal());
    }
    Ok(())
}

fn default_of(key: &str) -> Option<String> {
    declared::find(key)?.default.clone()
}

fn bad_value(key: &str, value: &str) -> Error {
    let default = default_of(key).unwrap_or_default();
    analysis!(
        "INVALID_CONF_VALUE",
        "'{value}' is not a value of {key}, whose default is {default}."
    )
}

impl Session {
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        check(key, value)?;
        if Self::is_the_engines(key) && self.setting(key).as_deref() != Some(value) {
            return Err(analysis!(
                "CANNOT_MODIFY_CONFIG",
                "{key} cannot change while the engine runs. Set it before the first session starts."
            ));
        }
        let hadoops = key.strip_prefix("spark.hadoop.").unwrap_or(key);
        if hadoops.starts_with("fs.") || hadoops.starts_with("dfs.") {
            self.application.driver.storage().set(hadoops, value);
        }
        self.state.lock().settings.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// Whether it was read once and for all when the engine started.
    pub fn is_the_engines(key: &str) -> bool {
        !["spark.app.name", "spark.checkpoint.dir"].contains(&key)
            && !key.starts_with("spark.hadoop.fs.")
            && firesteel_engine::config::Key::all().any(|it| it.name == key)
    }

    pub fn unset(&self, key: &str) {
        self.state.lock().settings.remove(key);
    }

    /// None if it has been left to its default.
    pub fn chosen(&self, key: &str) -> Option<String> {
        let settings = &self.state.lock().settings;
        let old_name = OLD_NAMES.iter().find(|(new, _)| *new == key).map(|(_, old)| *old);
        settings.get(key).or_else(|| settings.get(old_name?)).cloned()
    }

    pub fn all_chosen(&self) -> BTreeMap<String, String> {
        self.state.lock().settings.clone()
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        self.chosen(key).or_else(|| default_of(key))
    }

    /// Puts a setting's value in place of each `${key}` in SQL text, or nothing if it has none.
    pub fn substituted(&self, mut text: &str) -> String {
        let mut whole = String::new();
        let is_on =
            text.contains("${") && self.flag("spark.sql.variable.substitute").unwrap_or(true);
        while is_on && let Some((before, rest)) = text.split_once("${") {
            let (name, end) = rest.split_at(
                rest.find(|it: char| "}$".contains(it) || it.is_whitespace()).unwrap_or(0),
            );
            let Some(after) = end.strip_prefix('}').filter(|_| !name.is_empty()) else {
                whole.extend([before, "${"]);
                text = rest;
                continue;
            };
            let value = match name.split_once(':') {
                None => self.setting(name),
                Some(("spark" | "sparkconf" | "hivevar" | "hiveconf", key)) => self.setting(key),
                Some(("env", variable)) => std::env::var(variable).ok(),
                Some(_) => None,
            };
            whole.extend([before, &value.unwrap_or_default()]);
            text = after;
        }
        whole + text
    }

    pub fn is_modifiable(key: &str) -> bool {
        declared::find(key).is_some()
    }

    pub(crate) fn text(&self, key: &str) -> String {
        self.setting(key).unwrap_or_else(|| panic!("{key} has no default"))
    }

    fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text(key);
        parse(text.to_lowercase().trim()).ok_or_else(|| bad_value(key, &text))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<bool> {
        self.parsed(key, |text| text.parse().ok())
    }

    pub(crate) fn number(&self, key: &str) -> Result<usize> {
        self.parsed(key, |text| text.parse().ok())
    }

    pub(crate) fn bytes(&self, key: &str) -> Result<Option<u64>> {
        self.parsed(key, parse_bytes)
    }

    /// It also checks the settings that the application started with.
    pub(super) fn for_expressions(&self) -> Result<Settings> {
        self.all_chosen()
            .iter()
            .filter(|(key, _)| key.starts_with("spark.sql."))
            .try_for_each(|(key, value)| check(key, value))?;
        let ansi = self.flag("spark.sql.ansi.enabled")?;
        Ok(Settings {
            ansi,
            zone: self.text(ZONE),
            is_case_sensitive: self.flag("spark.sql.caseSensitive")?,
            last_key_wins: self.text(MAP_KEY_POLICY).eq_ignore_ascii_case("last_win"),
            null_has_a_size: !ansi && self.flag("spark.sql.legacy.sizeOfNull")?,
            corrupt_record_column: self.text("spark.sql.columnNameOfCorruptRecord"),
            ignores_null_fields: self.flag("spark.sql.jsonGenerator.ignoreNullFields")?,
        })
    }
}
