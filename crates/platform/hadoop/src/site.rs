//! Hadoop's `*-site.xml` files.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::{env, io};

use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;

/// Hadoop's own limit, which ends a value that refers to itself.
const MOST_SUBSTITUTIONS: usize = 20;

/// The folder that `HADOOP_CONF_DIR` or `YARN_CONF_DIR` names.
pub fn conf_dir() -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|folder| !folder.is_empty());
    named("HADOOP_CONF_DIR").or(named("YARN_CONF_DIR")).map(PathBuf::from)
}

/// Hadoop's settings, with each `${other.key}` filled in.
#[derive(Clone, Debug, Default)]
pub struct Site(pub BTreeMap<String, String>);

impl Site {
    /// The files in [`conf_dir`], if there is one, with `overrides` on top.
    pub fn load(overrides: impl IntoIterator<Item = (String, String)>) -> io::Result<Self> {
        let mut raw = BTreeMap::from([("user.name".to_owned(), user())]);
        if let Some(folder) = conf_dir() {
            let folder = folder.display().to_string();
            let files = Configuration::new(Some(folder.clone()), None).map_err(|error| {
                io::Error::other(format!("cannot read Hadoop's settings in {folder}: {error}"))
            })?;
            raw.extend(files.iter().map(|(key, value)| (key.trim().into(), value.trim().into())));
        }
        raw.extend(overrides);
        Ok(Self(raw.iter().map(|(key, value)| (key.clone(), expand(value, &raw))).collect()))
    }

    /// A value that is not empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The items of a comma list.
    pub fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).into_iter().flat_map(|list| list.split(',')).map(str::trim).collect()
    }

    /// Whether servers want Kerberos.
    pub fn is_kerberised(&self) -> bool {
        self.get("hadoop.security.authentication")
            .is_some_and(|it| !it.eq_ignore_ascii_case("simple"))
    }

    /// Whom to act as. With Kerberos the ticket says that.
    pub fn user(&self) -> Option<&str> {
        self.get("user.name").filter(|_| !self.is_kerberised())
    }

    pub(crate) fn native(&self) -> io::Result<Configuration> {
        let values = HashMap::from_iter(self.0.clone());
        Configuration::new(None, Some(values)).map_err(io::Error::other)
    }
}

fn user() -> String {
    User::get_user_info(None, false).effective_user.unwrap_or_default()
}

fn expand(value: &str, all: &BTreeMap<String, String>) -> String {
    let mut value = value.to_owned();
    for _ in 0..MOST_SUBSTITUTIONS {
        let Some((before, rest)) = value.split_once("${") else { break };
        let Some((name, after)) = rest.split_once('}') else { break };
        let from_environment = || env::var(name.strip_prefix("env.")?).ok();
        let Some(found) = all.get(name).cloned().or_else(from_environment) else { break };
        value = format!("{before}{found}{after}");
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_followed_and_unknown_or_circular_ones_stay() {
        let all = [("a", "${b}:8032"), ("b", "h1"), ("loop", "${loop}")];
        let all = BTreeMap::from(all.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let expanded = ["${a}/${b}", "${none}", "${loop}"].map(|value| expand(value, &all));
        assert_eq!(expanded, ["h1:8032/h1", "${none}", "${loop}"]);
    }
}
