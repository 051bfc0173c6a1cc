//! Statements, and the commands about sessions and databases.

use std::sync::Arc;

use firesteel_types::{Result, analysis, unsupported};

use super::Parser;
use super::queries::with;
use crate::ast::{Query, Rel};
use crate::command::{Command, ExplainMode, Listing, StorageLevel};
use crate::lexer::Token;

const ONLY_CATALOG: &str = "spark_catalog";
const DATABASE: &str = "database schema namespace";

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Query> {
        let tables = self.common_tables()?;
        if self.eat("insert") {
            let mut insert = self.insert()?;
            insert.query = with(tables, insert.query);
            return Ok(Arc::new(Rel::Command(Box::new(Command::Insert(Box::new(insert))))));
        }
        match if tables.is_none() { self.command()? } else { None } {
            Some(command) => Ok(Arc::new(Rel::Command(Box::new(command)))),
            None => Ok(with(tables, self.query()?)),
        }
    }

    fn command(&mut self) -> Result<Option<Command>> {
        let missing =
            "merge update delete load add list declare execute begin call comment grant revoke";
        if let Some(word) = self.eat_one_of(missing) {
            return Err(unsupported!("{} statements", word.to_uppercase()));
        }
        let words = "explain set reset use create drop alter truncate cache uncache clear refresh analyze msck repair show describe desc";
        let Some(word) = self.eat_one_of(words) else { return Ok(None) };
        Ok(Some(match word {
            "explain" => {
                let mode = match self.eat_one_of("extended codegen cost formatted analyze") {
                    Some("extended") => ExplainMode::Extended,
                    Some("codegen") => ExplainMode::Codegen,
                    Some("cost") => ExplainMode::Cost,
                    Some("formatted") => ExplainMode::Formatted,
                    Some(_) => ExplainMode::Analyze,
                    None => ExplainMode::Simple,
                };
                Command::Explain(mode, self.nested(Self::statement)?)
            }
            "set" => self.set()?,
            "reset" => {
                Command::Reset(Some(self.rest().replace('`', "")).filter(|key| !key.is_empty()))
            }
            "use" => {
                if self.is_identifier(1) {
                    self.eat_one_of(DATABASE);
                }
                Command::Use(self.name()?)
            }
            "create" if self.eat_one_of(DATABASE).is_some() => self.create_database()?,
            "create" => self.create()?,
            "drop" => self.drop()?,
            "alter" => self.alter()?,
            "truncate" => {
                self.expect("table")?;
                Command::Truncate(self.name()?, self.partition_values()?)
            }
            "cache" => self.cache()?,
            "uncache" => {
                self.expect("table")?;
                Command::Uncache { if_exists: self.eat("if exists"), name: self.name()? }
            }
            "clear" => self.expect("cache").map(|()| Command::ClearCache)?,
            "refresh" if self.sees_text() => Command::RefreshPath(self.text()?),
            "refresh" => {
                self.eat("table");
                Command::Refresh(self.name()?)
            }
            "analyze" => self.analyse()?,
            "msck" => self.expect("repair").and_then(|()| self.repair())?,
            "repair" => self.repair()?,
            "show" => self.show()?,
            _ => self.describe()?,
        }))
    }

    /// The remaining text, as it was written.
    pub(super) fn rest(&mut self) -> &str {
        let start = self.position();
        self.at = self.lexemes.len() - 1;
        self.sql[start..].trim_end_matches(|it: char| it == ';' || it.is_whitespace())
    }

    fn set(&mut self) -> Result<Command> {
        if self.eat("time zone") {
            let key = Some("spark.sql.session.timeZone".to_owned());
            return Ok(if self.eat("local") {
                Command::Reset(key)
            } else {
                Command::Set(key, Some(self.text()?))
            });
        }
        if self.sees_one_of(0, "var variable") && self.is_identifier(1) {
            return Err(unsupported!("SQL variables"));
        }
        if self.sees("role") {
            return Err(self.error("INVALID_STATEMENT_OR_CLAUSE", "SET ROLE is not supported."));
        }
        // `SET path=3` is a setting like any other.
        if self.sees("path =") && self.is_identifier(2) {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.SET_PATH_WHEN_DISABLED",
                "SET PATH is not supported. Choose a database with USE."
            ));
        }
        let names_a_catalog = self.is_identifier(1) || matches!(self.peek(1), Token::Text(_));
        if names_a_catalog && self.eat("catalog") {
            let catalog = if self.sees_text() { self.text()? } else { self.identifier()? };
            if !catalog.eq_ignore_ascii_case(ONLY_CATALOG) {
                return Err(analysis!(
                    "CATALOG_NOT_FOUND",
                    "There is no catalog `{catalog}`; {ONLY_CATALOG} is the only one."
                ));
            }
            return Ok(Command::Use(vec![ONLY_CATALOG.into()]));
        }

        let invalid = self.error(
            "INVALID_SET_SYNTAX",
            "Write SET, SET key or SET key=value. Put a key with other characters in backticks.",
        );
        let rest = self.rest();
        if ["", "-v"].contains(&rest) {
            return Ok(Command::Set(None, None));
        }
        let (key, value) = match rest.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim().trim_matches('`').to_owned())),
            None => (rest, None),
        };
        let is_quoted = key.len() > 2 && key.starts_with('`') && key.ends_with('`');
        let is_plain = key.chars().all(|it| it.is_ascii_alphanumeric() || "_.:\\".contains(it));
        if key.is_empty() || !(is_quoted || is_plain) {
            return Err(invalid);
        }
        Ok(Command::Set(Some(key.trim_matches('`').to_owned()), value))
    }

    fn create_database(&mut self) -> Result<Command> {
        let (if_absent, name) = (self.eat("if not exists"), self.name()?);
        let (mut comment, mut location) = (None, None);
        while let Some(clause) = self.eat_one_of("comment location with") {
            match clause {
                "comment" => comment = Some(self.text()?),
                "location" => location = Some(self.text()?),
                _ => return Err(unsupported!("properties of databases")),
            }
        }
        Ok(Command::CreateDatabase { name, if_absent, comment, location })
    }

    fn drop(&mut self) -> Result<Command> {
        if self.eat_one_of(DATABASE).is_some() {
            let (if_exists, name) = (self.eat("if exists"), self.name()?);
            return Ok(Command::DropDatabase {
                name,
                if_exists,
                cascade: self.eat_one_of("cascade restrict") == Some("cascade"),
            });
        }
        let kind = self
            .eat_one_of("table view")
            .ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let (if_exists, name) = (self.eat("if exists"), self.name()?);
        self.eat("purge");
        Ok(Command::Drop { name, is_view: kind == "view", if_exists })
    }

    fn cache(&mut self) -> Result<Command> {
        let is_lazy = self.eat("lazy");
        self.expect("table")?;
        let name = self.name()?;
        let options = self.after("options", Self::options)?.unwrap_or_default();
        let level = options.get("storagelevel").map(|level| level.to_uppercase()).map(|level| {
            StorageLevel {
                disk: level.contains("DISK"),
                memory: level.contains("MEMORY"),
                deserialized: level.contains("MEMORY") && !level.contains("SER"),
                replicas: level
                    .rsplit('_')
                    .next()
                    .and_then(|count| count.parse().ok())
                    .unwrap_or(1),
            }
        });
        if level.is_some_and(|level| !level.disk && !level.memory) {
            return Err(self.expected("a storage level such as MEMORY_AND_DISK"));
        }
        let has_query = self.eat("as") || self.starts_a_query(0) || self.sees("(");
        Ok(Command::Cache {
            name,
            query: has_query.then(|| self.query()).transpose()?,
            is_lazy,
            level,
        })
    }

    fn show(&mut self) -> Result<Command> {
        self.eat_one_of("all system");
        let words = "catalogs databases schemas namespaces tables views functions columns partitions tblproperties create";
        let listing = match self.eat_one_of(words) {
            Some("catalogs") => Listing::Catalogs,
            Some("tables") => Listing::Tables,
            Some("views") => Listing::Views,
            Some("functions") => Listing::Functions,
            Some("columns") => Listing::Columns,
            Some("partitions") => Listing::Partitions,
            Some("tblproperties") => Listing::Properties,
            Some("create") => self.expect("table").map(|()| Listing::CreateTable)?,
            Some(_) => Listing::Databases,
            None => return Err(unsupported!("SHOW {}", self.rest())),
        };
        let is_of_a_table =
            matches!(listing, Listing::Partitions | Listing::Properties | Listing::CreateTable);
        let name = if is_of_a_table || self.eat_one_of("from in").is_some() {
            self.name()?
        } else {
            Vec::new()
        };
        let has_pattern = self.eat("like") || self.sees_text();
        Ok(Command::Show(listing, name, has_pattern.then(|| self.text()).transpose()?))
    }

    fn describe(&mut self) -> Result<Command> {
        let has_more =
            |parser: &Self| !matches!(parser.peek(1), Token::End | Token::Symbol(";" | "."));
        if has_more(self) && (self.eat("query") || self.sees_one_of(0, "select with values from")) {
            return Ok(Command::DescribeQuery(self.query()?));
        }
        let kind = if has_more(self) {
            self.eat_one_of("table function database schema namespace")
        } else {
            None
        };
        let is_extended = has_more(self) && self.eat_one_of("extended formatted").is_some();
        match kind {
            None | Some("table") => match (self.name()?, self.peek(0)) {
                (name, Token::End | Token::Symbol(";")) => {
                    Ok(Command::Describe { name, is_extended })
                }
                _ => Err(unsupported!("DESCRIBE of a column or a partition, or AS JSON")),
            },
            Some("function") => Err(unsupported!("DESCRIBE FUNCTION")),
            Some(_) => Ok(Command::DescribeDatabase(self.name()?)),
        }
    }
}
