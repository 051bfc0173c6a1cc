//! A session's `spark.sql.*` settings.

mod declared;

use std::collections::BTreeMap;

use firesteel_engine::config::{self, parse_size};
use firesteel_functions::Settings;
use firesteel_functions::calendar::Zone;
use firesteel_tables::SessionSettings;
use firesteel_types::{Error, Result, analysis, unsupported};

use self::declared::Treatment;
use crate::Session;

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

/// The settings that Python workers read.
const FOR_PYTHON_WORKERS: [&str; 7] = [
    "spark.sql.execution.arrow.maxRecordsPerBatch",
    "spark.sql.execution.pandas.convertToArrowArraySafely",
    "spark.sql.execution.pyspark.binaryAsBytes",
    "spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled",
    "spark.sql.execution.pythonUDF.pandas.preferIntExtensionDtype",
    "spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName",
    ZONE,
];

/// Gives `None` for what is not a size, and `Some(None)` for a negative one, which means no limit.
fn parse_bytes(text: &str) -> Option<Option<u64>> {
    let text = text.trim();
    match text.strip_prefix('-') {
        Some(magnitude) => parse_size(magnitude, 1).map(|_| None),
        None => parse_size(text, 1).map(Some),
    }
}

/// Fails for a value that is malformed, or that would change answers and is not implemented.
pub(crate) fn check_setting(key: &str, value: &str) -> Result<()> {
    let is = |wanted: &str| value.trim().eq_ignore_ascii_case(wanted);
    let refusal =
        || unsupported!("the setting {key}={value}, which changes answers. Leave it unset");
    if config::is_refused(key, value) {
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
    /// Gives a setting a value, which it checks first.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        check_setting(key, value)?;
        if Self::is_the_engines(key) && self.setting(key).as_deref() != Some(value) {
            return Err(analysis!(
                "CANNOT_MODIFY_CONFIG",
                "{key} cannot change while the engine runs. Set it before the first session starts."
            ));
        }
        let hadoop_key = key.strip_prefix("spark.hadoop.").unwrap_or(key);
        if hadoop_key.starts_with("fs.") || hadoop_key.starts_with("dfs.") {
            self.application.driver.storage().set(hadoop_key, value);
        }
        self.state.lock().settings.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// Whether a setting was read once and for all when the engine started.
    pub fn is_the_engines(key: &str) -> bool {
        !["spark.app.name", "spark.checkpoint.dir"].contains(&key)
            && !key.starts_with("spark.hadoop.fs.")
            && config::Key::all().any(|known| known.name == key)
    }

    /// Gives a setting its default again.
    pub fn unset(&self, key: &str) {
        self.state.lock().settings.remove(key);
    }

    /// A setting's value, or `None` if it has been left to its default.
    pub fn chosen(&self, key: &str) -> Option<String> {
        let settings = &self.state.lock().settings;
        let old_name = OLD_NAMES.iter().find(|(new, _)| *new == key).map(|(_, old)| *old);
        settings.get(key).or_else(|| settings.get(old_name?)).cloned()
    }

    /// Every setting that has been given a value.
    pub fn all_chosen(&self) -> BTreeMap<String, String> {
        self.state.lock().settings.clone()
    }

    /// A setting's value, or else its default, if it has one.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.chosen(key).or_else(|| default_of(key))
    }

    /// Puts a setting's value in place of each `${key}` in SQL text, or nothing if it has none.
    pub fn substituted(&self, text: &str) -> String {
        if !text.contains("${") || matches!(self.flag("spark.sql.variable.substitute"), Ok(false)) {
            return text.to_owned();
        }
        let mut substituted = String::new();
        let mut rest = text;
        while let Some((before, after_opening)) = rest.split_once("${") {
            substituted += before;
            let ends_name =
                |character: char| matches!(character, '}' | '$') || character.is_whitespace();
            let (name, after_name) =
                after_opening.split_at(after_opening.find(ends_name).unwrap_or(0));
            match after_name.strip_prefix('}') {
                Some(after_closing) if !name.is_empty() => {
                    substituted += &self.variable(name).unwrap_or_default();
                    rest = after_closing;
                }
                _ => {
                    substituted += "${";
                    rest = after_opening;
                }
            }
        }
        substituted + rest
    }

    fn variable(&self, name: &str) -> Option<String> {
        match name.split_once(':') {
            None => self.setting(name),
            Some(("spark" | "sparkconf" | "hivevar" | "hiveconf", key)) => self.setting(key),
            Some(("env", variable)) => std::env::var(variable).ok(),
            Some(_) => None,
        }
    }

    /// Whether `key` is one of Spark's SQL settings, which a session may change.
    pub fn is_modifiable(key: &str) -> bool {
        declared::find(key).is_some()
    }

    pub(crate) fn settings_for_python(&self) -> BTreeMap<String, String> {
        FOR_PYTHON_WORKERS.into_iter().map(|key| (key.to_owned(), self.text(key))).collect()
    }

    fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text(key);
        parse(text.to_lowercase().trim()).ok_or_else(|| bad_value(key, &text))
    }

    /// The settings that expressions depend on. It also checks the settings that the application started with.
    pub(crate) fn for_expressions(&self) -> Result<Settings> {
        self.all_chosen()
            .iter()
            .filter(|(key, _)| key.starts_with("spark.sql."))
            .try_for_each(|(key, value)| check_setting(key, value))?;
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

impl SessionSettings for Session {
    fn chosen(&self, key: &str) -> Option<String> {
        Session::chosen(self, key)
    }

    fn text(&self, key: &str) -> String {
        self.setting(key).unwrap_or_else(|| panic!("{key} has no default"))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.parsed(key, |text| text.parse().ok())
    }

    fn number(&self, key: &str) -> Result<usize> {
        self.parsed(key, |text| text.parse().ok())
    }

    fn bytes(&self, key: &str) -> Result<Option<u64>> {
        self.parsed(key, parse_bytes)
    }
}
