//! How Firesteel treats each setting that Spark knows.
//!
//! `spark_defaults.txt` is Spark's own list. `general.txt` and `files.txt` declare each key in it
//! to be implemented, ignored or refused, and a test checks that none is left out.

use std::sync::LazyLock;

use firesteel_functions::calendar::Zone;
use foldhash::HashMap;

const PREFIX: &str = "spark.sql.";
const SPARKS_DEFAULTS: &str = include_str!("spark_defaults.txt");
const DECLARATIONS: [&str; 2] = [include_str!("general.txt"), include_str!("files.txt")];

/// Settings of Spark's Connect server, which every client asks for.
const FOR_CONNECT_CLIENTS: [(&str, &str); 3] = [
    ("spark.connect.session.planCompression.threshold", "-1"),
    ("spark.connect.session.planCompression.defaultAlgorithm", "NONE"),
    ("spark.sql.connect.serverStacktrace.enabled", "false"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    Implemented,
    /// It cannot change an answer.
    Ignored,
    /// Another value than the default would change answers, and is not implemented.
    Refused,
}

pub(super) struct Setting {
    pub(super) treatment: Treatment,
    pub(super) default: Option<String>,
    /// The values of a refused setting that mean the same here as its default does.
    pub(super) also_accepted: Vec<&'static str>,
}

/// A line of `general.txt` or `files.txt`.
struct Declaration {
    pattern: &'static str,
    treatment: Treatment,
    value: Option<&'static str>,
}

impl Declaration {
    fn matches(&self, key: &str) -> bool {
        let key = key.strip_prefix(PREFIX).unwrap_or(key);
        match self.pattern.strip_suffix('*') {
            Some(start) => key.starts_with(start),
            None => key == self.pattern,
        }
    }
}

/// Each line that is not a comment, as a key and the value after its `=`.
fn entries(text: &'static str) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| match line.split_once('=') {
        Some((key, value)) => (key, Some(value)),
        None => (line, None),
    })
}

fn declarations() -> Vec<Declaration> {
    let mut all = Vec::new();
    let mut treatment = Treatment::Refused;
    for (pattern, value) in DECLARATIONS.into_iter().flat_map(entries) {
        match pattern {
            "[implemented]" => treatment = Treatment::Implemented,
            "[ignored]" => treatment = Treatment::Ignored,
            "[refused]" => treatment = Treatment::Refused,
            _ => all.push(Declaration { pattern, treatment, value }),
        }
    }
    all
}

fn declaration_of<'a>(key: &str, all: &'a [Declaration]) -> Option<&'a Declaration> {
    all.iter()
        .filter(|declaration| declaration.matches(key))
        .max_by_key(|declaration| declaration.pattern.len())
}

static SETTINGS: LazyLock<HashMap<&'static str, Setting>> = LazyLock::new(|| {
    let declarations = declarations();
    let mut settings = HashMap::default();
    for (key, sparks_default) in entries(SPARKS_DEFAULTS) {
        let declared = declaration_of(key, &declarations);
        let treatment = declared.map_or(Treatment::Refused, |declaration| declaration.treatment);
        let value = declared.and_then(|declaration| declaration.value);
        let (default, also_accepted) = match treatment {
            Treatment::Refused => (sparks_default, value.unwrap_or_default()),
            _ => (value.or(sparks_default), ""),
        };
        let default = match key {
            super::ZONE => Some(Zone::system_name()),
            _ => default.map(str::to_owned),
        };
        let also_accepted = also_accepted.split_whitespace().collect();
        settings.insert(key, Setting { treatment, default, also_accepted });
    }
    for (key, default) in FOR_CONNECT_CLIENTS {
        let default = Some(default.to_owned());
        let setting = Setting { treatment: Treatment::Ignored, default, also_accepted: Vec::new() };
        settings.insert(key, setting);
    }
    settings
});

/// None for a key that Spark does not know either, such as a program's own.
pub(super) fn find(key: &str) -> Option<&'static Setting> {
    SETTINGS.get(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_that_spark_knows_is_declared() {
        let declarations = declarations();
        let keys = entries(SPARKS_DEFAULTS).map(|(key, _)| key);
        let undeclared = keys.filter(|key| declaration_of(key, &declarations).is_none());
        assert_eq!(undeclared.collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn every_declaration_names_a_key_that_spark_knows() {
        let is_used = |declaration: &Declaration| {
            entries(SPARKS_DEFAULTS).any(|(key, _)| declaration.matches(key))
        };
        let unused = declarations()
            .into_iter()
            .filter(|declaration| !is_used(declaration))
            .map(|declaration| declaration.pattern);
        assert_eq!(unused.collect::<Vec<_>>(), [""; 0]);
    }
}
