//! Statements, and the commands that explain, cache, list and describe.

use firesteel_types::{Result, unsupported};

use super::Parser;
use super::ddl::DATABASE_KEYWORDS;
use crate::ast::Query;
use crate::command::{Analysis, Command, ExplainMode, Listing, Measured, StorageLevel};
use crate::lexer::Token;

/// The first words of Spark's statements that are refused by name.
const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "load", "add", "list", "declare", "execute", "begin", "call", "grant", "revoke", "convert",
    "generate", "reorg",
];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Query> {
        let with = self.with_clause()?;
        if self.eat("insert") {
            let mut insert = self.insert()?;
            insert.query = with.around(insert.query);
            return Ok(Command::Insert(Box::new(insert)).query());
        }
        if let Some(edit) = self.edit()? {
            return Ok(with.around(edit.query()));
        }
        if with.is_empty()
            && let Some(command) = self.command()?
        {
            return Ok(command.query());
        }
        Ok(with.around(self.query()?))
    }

    /// A command that cannot follow `WITH`, if the next word starts one.
    fn command(&mut self) -> Result<Option<Command>> {
        if let Some(keyword) = self.eat_any(UNSUPPORTED_STATEMENTS) {
            return Err(unsupported!("{} statements", keyword.to_uppercase()));
        }
        let Token::Word(keyword) = self.peek(0) else { return Ok(None) };
        // Each rule reads what follows its keyword.
        let rule: fn(&mut Self) -> Result<Command> = match keyword.to_lowercase().as_str() {
            "alter" => Self::alter,
            "analyze" => Self::analyze,
            "cache" => Self::cache,
            "clear" => Self::clear_cache,
            "comment" => Self::comment_on,
            "create" => Self::create,
            "describe" | "desc" => Self::describe,
            "drop" => Self::drop_object,
            "explain" => Self::explain,
            "msck" => Self::msck_repair,
            "optimize" => Self::optimize,
            "refresh" => Self::refresh,
            "repair" => Self::repair,
            "replace" => Self::replace_table,
            "reset" => Self::reset,
            "restore" => Self::restore,
            "set" => Self::set,
            "show" => Self::show,
            "truncate" => Self::truncate,
            "uncache" => Self::uncache,
            "use" => Self::use_database,
            "vacuum" => Self::vacuum,
            _ => return Ok(None),
        };
        self.advance();
        rule(self).map(Some)
    }

    fn explain(&mut self) -> Result<Command> {
        let mode = self.eat_choice(&[
            ("extended", ExplainMode::Extended),
            ("codegen", ExplainMode::Codegen),
            ("cost", ExplainMode::Cost),
            ("formatted", ExplainMode::Formatted),
            ("analyze", ExplainMode::Analyze),
        ]);
        let statement = self.nested(Self::statement)?;
        Ok(Command::Explain(mode.unwrap_or(ExplainMode::Simple), statement))
    }

    /// `CACHE [LAZY] TABLE name [OPTIONS ('storageLevel' = …)] [[AS] query]`.
    fn cache(&mut self) -> Result<Command> {
        let is_lazy = self.eat("lazy");
        self.expect("table")?;
        let name = self.qualified_name()?;
        let options = self.parse_after("options", Self::options)?.unwrap_or_default();
        let level = options.get("storagelevel").map(|name| storage_level_named(name));
        if level.is_some_and(|level| !level.disk && !level.memory) {
            return Err(self.expected("a storage level such as MEMORY_AND_DISK"));
        }
        let query = if self.eat_start_of_as_query() { Some(self.query()?) } else { None };
        Ok(Command::Cache { name, query, is_lazy, level })
    }

    fn uncache(&mut self) -> Result<Command> {
        self.expect("table")?;
        let if_exists = self.eat("if exists");
        Ok(Command::Uncache { name: self.qualified_name()?, if_exists })
    }

    fn clear_cache(&mut self) -> Result<Command> {
        self.expect("cache")?;
        Ok(Command::ClearCache)
    }

    /// `REFRESH [TABLE] name` or `REFRESH 'path'`.
    fn refresh(&mut self) -> Result<Command> {
        if self.sees_string_at(0) {
            return Ok(Command::RefreshPath(self.string_literal()?));
        }
        self.eat("table");
        Ok(Command::Refresh(self.qualified_name()?))
    }

    /// `ANALYZE TABLE name [PARTITION (…)]` or `ANALYZE TABLES [IN database]`, and then
    /// `COMPUTE STATISTICS`.
    fn analyze(&mut self) -> Result<Command> {
        if self.eat("tables") {
            let has_database = self.eat("from") || self.eat("in");
            let database = if has_database { self.qualified_name()? } else { Vec::new() };
            self.expect("compute statistics")?;
            self.optional_noscan()?;
            return Ok(Command::AnalyzeDatabase(database));
        }
        self.expect("table")?;
        let name = self.qualified_name()?;
        let partition = self.partition_spec()?;
        self.expect("compute statistics")?;
        let measured = if self.eat("for all columns") {
            Measured::AllColumns
        } else if self.eat("for columns") {
            Measured::Columns(self.comma_separated(Self::identifier)?)
        } else {
            self.optional_noscan()?;
            Measured::Size
        };
        Ok(Command::Analyze(Analysis { name, partition, measured }))
    }

    /// Spark has an error of its own for any other word in the place of `NOSCAN`.
    fn optional_noscan(&mut self) -> Result<()> {
        if !self.eat("noscan") && self.sees_identifier_at(0) {
            return Err(self.error(
                "INVALID_SQL_SYNTAX.ANALYZE_TABLE_UNEXPECTED_NOSCAN",
                "COMPUTE STATISTICS may be followed by NOSCAN, FOR COLUMNS or FOR ALL COLUMNS.",
            ));
        }
        Ok(())
    }

    /// `SHOW things [IN name] [[LIKE] pattern]`.
    fn show(&mut self) -> Result<Command> {
        self.eat_any(&["all", "system"]);
        let listing = self.eat_choice(&[
            ("catalogs", Listing::Catalogs),
            ("databases", Listing::Databases),
            ("schemas", Listing::Databases),
            ("namespaces", Listing::Databases),
            ("tables", Listing::Tables),
            ("table extended", Listing::TablesInDetail),
            ("views", Listing::Views),
            ("functions", Listing::Functions),
            ("columns", Listing::Columns),
            ("partitions", Listing::Partitions),
            ("tblproperties", Listing::Properties),
            ("create", Listing::CreateTable),
        ]);
        let Some(listing) = listing else {
            return Err(unsupported!("SHOW {}", self.remaining_text()));
        };
        if listing == Listing::CreateTable {
            self.expect("table")?;
        }
        let needs_a_table =
            matches!(listing, Listing::Partitions | Listing::Properties | Listing::CreateTable);
        let has_name = needs_a_table || self.eat("from") || self.eat("in");
        let name = if has_name { self.qualified_name()? } else { Vec::new() };
        let has_pattern = self.eat("like") || self.sees_string_at(0);
        let pattern = if has_pattern { Some(self.string_literal()?) } else { None };
        Ok(Command::Show(listing, name, pattern))
    }

    /// `DESCRIBE [QUERY] query`, or `DESCRIBE [TABLE | DATABASE] [EXTENDED] name`.
    fn describe(&mut self) -> Result<Command> {
        if !self.sees_only_a_name()
            && (self.eat("query") || self.sees_any_at(0, &["select", "with", "values", "from"]))
        {
            return Ok(Command::DescribeQuery(self.query()?));
        }
        if !self.sees_only_a_name() && self.sees_any_at(0, &["history", "detail"]) {
            return self.describe_versions();
        }
        if self.eat_unless_the_name(&["function"]) {
            return Err(unsupported!("DESCRIBE FUNCTION"));
        }
        let is_database = self.eat_unless_the_name(DATABASE_KEYWORDS);
        if !is_database {
            self.eat_unless_the_name(&["table"]);
        }
        let is_extended = self.eat_unless_the_name(&["extended", "formatted"]);
        let name = self.qualified_name()?;
        if is_database {
            return Ok(Command::DescribeDatabase(name));
        }
        if !matches!(self.peek(0), Token::End | Token::Symbol(";")) {
            return Err(unsupported!("DESCRIBE of a column or a partition, or AS JSON"));
        }
        Ok(Command::Describe { name, is_extended })
    }

    /// Whether the next word must begin the name that ends the statement, as in `DESCRIBE query`.
    fn sees_only_a_name(&self) -> bool {
        matches!(self.peek(1), Token::End | Token::Symbol(";" | "."))
    }

    fn eat_unless_the_name(&mut self, keywords: &[&'static str]) -> bool {
        !self.sees_only_a_name() && self.eat_any(keywords).is_some()
    }
}

/// Reads a name such as `MEMORY_AND_DISK_SER_2`.
fn storage_level_named(name: &str) -> StorageLevel {
    let name = name.to_uppercase();
    let memory = name.contains("MEMORY");
    let replicas = name.rsplit('_').next().and_then(|count| count.parse().ok());
    StorageLevel {
        disk: name.contains("DISK"),
        memory,
        deserialized: memory && !name.contains("SER"),
        replicas: replicas.unwrap_or(1),
    }
}
