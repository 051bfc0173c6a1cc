//! What an expression's result depends on besides its arguments.
//!
//! Each call and cast carries these with it, so an executor needs no session to evaluate one.

use std::sync::Arc;

use firesteel_parser::ast::Mode;
use firesteel_types::{Origin, Result, analysis};
use serde::{Deserialize, Serialize};

use crate::calendar::Zone;

/// The session's settings that expressions depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// Whether an overflow or a bad value is an error. Otherwise it wraps around or gives null.
    pub ansi: bool,
    /// The name of the session's time zone.
    pub zone: String,
    /// Whether names that differ only in case are different.
    pub is_case_sensitive: bool,
    /// Whether a map that is given a key twice keeps the last value, and does not fail.
    pub last_key_wins: bool,
    /// Whether `size` gives -1 for null, as it does in Hive.
    pub null_has_a_size: bool,
    /// The column that takes a malformed record's text, unless an option names another.
    pub corrupt_record_column: String,
    /// Whether JSON is written without its null fields, unless an option says otherwise.
    pub ignores_null_fields: bool,
}

/// The circumstances of one call or cast.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Env {
    /// What becomes of its errors. This follows the ANSI setting, except within a `try_` function.
    pub mode: Mode,
    /// The settings when the query was resolved.
    pub settings: Arc<Settings>,
    /// The call in the user's program that an error should name.
    pub origin: Origin,
}

impl Settings {
    /// Whether two names of columns or fields are the same.
    pub fn same_name(&self, a: &str, b: &str) -> bool {
        a == b
            || (!self.is_case_sensitive
                && (a.eq_ignore_ascii_case(b)
                    || (!a.is_ascii() && a.to_lowercase() == b.to_lowercase())))
    }

    /// The one spelling of all the names that are the same.
    pub fn folded(&self, name: &str) -> String {
        if self.is_case_sensitive { name.to_owned() } else { name.to_lowercase() }
    }

    /// Fails if two of these names of columns are the same.
    pub fn check_distinct<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        match names.into_iter().find(|name| !seen.insert(self.folded(name))) {
            Some(name) => Err(analysis!(
                "COLUMN_ALREADY_EXISTS",
                "Two columns are called `{name}`. Rename one."
            )
            .with("columnName", firesteel_types::quote(name))),
            None => Ok(()),
        }
    }
}

impl Env {
    /// The circumstances of an ordinary call under these settings.
    pub fn new(settings: Settings) -> Self {
        Self {
            mode: if settings.ansi { Mode::Ansi } else { Mode::Legacy },
            settings: Arc::new(settings),
            origin: Origin::UNKNOWN,
        }
    }

    /// The same, with errors treated as `mode` says.
    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { mode, ..self.clone() }
    }

    /// The session's time zone. It fails if there is none of that name.
    pub fn zone(&self) -> Result<Zone> {
        Zone::new(&self.settings.zone)
    }
}
