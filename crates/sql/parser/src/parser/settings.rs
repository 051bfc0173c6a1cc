//! The commands that change a session's settings or its current database: `SET`, `RESET` and `USE`.

use firesteel_types::{Result, analysis, unsupported};

use super::Parser;
use super::ddl::DATABASE_KEYWORDS;
use crate::command::Command;

const ONLY_CATALOG: &str = "spark_catalog";
const TIME_ZONE_KEY: &str = "spark.sql.session.timeZone";

impl Parser<'_> {
    pub(super) fn set(&mut self) -> Result<Command> {
        if self.eat("time zone local") {
            return Ok(Command::Reset(Some(TIME_ZONE_KEY.into())));
        }
        if self.eat("time zone") {
            return Ok(Command::Set(Some(TIME_ZONE_KEY.into()), Some(self.string_literal()?)));
        }
        if self.sees_any_at(0, &["var", "variable"]) && self.sees_identifier_at(1) {
            return Err(unsupported!("SQL variables"));
        }
        if self.sees("role") {
            return Err(self.error("INVALID_STATEMENT_OR_CLAUSE", "SET ROLE is not supported."));
        }
        // `SET path=3` is a setting like any other.
        if self.sees("path =") && self.sees_identifier_at(2) {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.SET_PATH_WHEN_DISABLED",
                "SET PATH is not supported. Choose a database with USE."
            ));
        }
        let is_followed_by_a_name = self.sees_identifier_at(1) || self.sees_string_at(1);
        if is_followed_by_a_name && self.eat("catalog") {
            return self.set_catalog();
        }
        self.set_key_and_value()
    }

    fn set_catalog(&mut self) -> Result<Command> {
        let catalog = self.string_or_identifier()?;
        if !catalog.eq_ignore_ascii_case(ONLY_CATALOG) {
            return Err(analysis!(
                "CATALOG_NOT_FOUND",
                "There is no catalog `{catalog}`; {ONLY_CATALOG} is the only one."
            ));
        }
        Ok(Command::Use(vec![ONLY_CATALOG.into()]))
    }

    /// `[key[=value]]`. It is read as raw text, since a value needs no quotes.
    fn set_key_and_value(&mut self) -> Result<Command> {
        let invalid_key = self.error(
            "INVALID_SET_SYNTAX",
            "Write SET, SET key or SET key=value. Put a key with other characters in backticks.",
        );
        let text = self.remaining_text();
        if text.is_empty() || text == "-v" {
            return Ok(Command::Set(None, None));
        }
        let (key, value) = match text.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim().trim_matches('`').to_owned())),
            None => (text, None),
        };
        if !is_valid_key(key) {
            return Err(invalid_key);
        }
        Ok(Command::Set(Some(key.trim_matches('`').to_owned()), value))
    }

    pub(super) fn reset(&mut self) -> Result<Command> {
        let key = self.remaining_text().replace('`', "");
        Ok(Command::Reset(if key.is_empty() { None } else { Some(key) }))
    }

    /// `USE [DATABASE] name`.
    pub(super) fn use_database(&mut self) -> Result<Command> {
        if self.sees_identifier_at(1) {
            self.eat_any(DATABASE_KEYWORDS);
        }
        Ok(Command::Use(self.qualified_name()?))
    }
}

fn is_valid_key(key: &str) -> bool {
    let is_quoted = key.len() > 2 && key.starts_with('`') && key.ends_with('`');
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:\\".contains(&byte));
    is_quoted || (is_plain && !key.is_empty())
}
