//! Settings, under Spark's names.

mod fleet;
mod keys;
mod pools;
mod settings;
mod topology;
mod ui;
mod units;
mod values;

use std::collections::BTreeMap;
use std::env;
use std::fmt::Display;

pub(crate) use self::fleet::{Fleet, Network, Shape};
pub use self::keys::{KEYS, Key, is_refused};
pub(crate) use self::settings::{ExecutorSettings, Settings};
pub(crate) use self::topology::Topology;
pub use self::units::{parse_duration, parse_size};
use self::values::Parse;
use crate::{Error, ErrorKind, Result};

/// The master and the settings of an application. Keys and their meanings are Spark's.
///
/// Values are checked when a context starts, and a malformed one is reported with its key.
#[derive(Clone, Default)]
pub struct Config {
    values: BTreeMap<String, String>,
}

impl std::fmt::Debug for Config {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_map().entries(self.entries().map(|(key, it)| (key, redacted(key, it)))).finish()
    }
}

/// `value`, unless it or its key looks secret.
pub fn redacted<'a>(key: &str, value: &'a str) -> &'a str {
    let both = format!("{key}={value}").to_ascii_lowercase();
    let words = ["secret", "password", "passwd", "token", "credential", "private"];
    let key = key.to_ascii_lowercase();
    let is_key =
        key.split(['.', '_', '-']).any(|word| word.ends_with("key") && word != "secretkeyref");
    let has_login = value.split_once("://").is_some_and(|(_, rest)| {
        rest.split('/')
            .next()
            .and_then(|it| it.split_once('@'))
            .is_some_and(|it| it.0.contains(':'))
    });
    let is_secret = is_key || has_login || words.iter().any(|word| both.contains(word));
    if is_secret { "*********(redacted)" } else { value }
}

impl Config {
    /// Every setting at its default, on `local[*]`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the master from `FIRESTEEL_MASTER`, and settings from `FIRESTEEL_CONF`, which holds
    /// one `key=value` on each line.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).map(|text| text.to_string_lossy().into_owned());
        let mut config = Self::new();
        let settings = variable("FIRESTEEL_CONF").unwrap_or_default();
        for line in settings.lines().filter(|line| !line.trim().is_empty()) {
            let (key, value) = line.split_once('=').ok_or_else(|| {
                Error::new(
                    ErrorKind::Config,
                    format_args!("FIRESTEEL_CONF: {line:?} is not key=value"),
                )
            })?;
            config = config.set(key.trim(), value.trim());
        }
        Ok(match variable("FIRESTEEL_MASTER").filter(|master| !master.is_empty()) {
            Some(master) => config.master(master),
            None => config,
        })
    }

    /// Sets the master, such as `local[4]` or `local-cluster[2,1,1024]`.
    #[must_use]
    pub fn master(self, master: impl Display) -> Self {
        self.set("spark.master", master)
    }

    /// Sets one key, such as `spark.locality.wait` to `500ms`.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Display) -> Self {
        self.values.insert(key.into(), value.to_string());
        self
    }

    /// The value of a key, or its default if it has a fixed one.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).or_else(|| Key::find(key)?.default)
    }

    /// The value of one of Firesteel's keys that is true or false.
    #[doc(hidden)]
    pub fn flag(&self, key: &str) -> Result<bool> {
        self.value(key, values::flag)
    }

    /// The keys that are set and look like Spark's, but mean nothing to Firesteel. A program's own,
    /// such as `spark.shop.currency`, are not among them, nor are those that `firesteel submit` has
    /// reported already.
    pub fn unknown_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.values.keys().map(String::as_str);
        let reported = env::var("FIRESTEEL_SUBMITTED").unwrap_or_default();
        keys.filter(|key| Key::is_in_sparks_namespace(key) && Key::find(key).is_none())
            .filter(move |key| !reported.split(',').any(|reported| reported == *key))
    }

    /// Every key that is set, with its value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The keys that start with `prefix`, without it.
    pub(crate) fn under(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        self.entries()
            .filter_map(move |(key, it)| Some((key.strip_prefix(prefix)?.into(), it.into())))
    }

    /// Every key that is set or has a fixed default.
    pub(crate) fn with_defaults(&self) -> BTreeMap<String, String> {
        let defaults = Key::all().filter_map(|key| Some((key.name, key.default?)));
        let defaults = defaults.filter(|(key, _)| !key.starts_with("spark.hadoop."));
        defaults.chain(self.entries()).map(|(key, value)| (key.into(), value.into())).collect()
    }

    /// The master that is set.
    #[doc(hidden)]
    pub fn parsed_master(&self) -> Result<firesteel_cluster::Master> {
        let master = self.value("spark.master", values::text)?;
        master.parse().map_err(|error| Error::new(ErrorKind::Config, error))
    }

    /// A size such as `4g` in MiB, which is also the unit of a bare number.
    #[doc(hidden)]
    pub fn mebibytes(text: &str) -> Result<u64> {
        let bytes = values::mebibytes(text.trim());
        Ok(bytes
            .map_err(|it| Error::new(ErrorKind::Config, format_args!("{text:?} is not {it}")))?
            >> 20)
    }

    /// The value of a key that has no fixed default.
    fn optional<T>(&self, key: &str, parse: Parse<T>) -> Result<Option<T>> {
        debug_assert!(Key::find(key).is_some(), "{key} is not in the table of keys");
        let parsed = self.get(key).map(|text| {
            parse(text.trim())
                .map_err(|expected| invalid(key, format_args!("{text:?} is not {expected}")))
        });
        parsed.transpose()
    }

    fn value<T>(&self, key: &str, parse: Parse<T>) -> Result<T> {
        self.optional(key, parse)?.ok_or_else(|| invalid(key, "it has no value"))
    }
}

fn invalid(key: &str, why: impl Display) -> Error {
    Error::new(ErrorKind::Config, format_args!("invalid setting {key}: {why}"))
}
