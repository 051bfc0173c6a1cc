//! `CREATE`, `ALTER` and `DROP`, for databases, tables and views.

use firesteel_types::{Field, Result, Type, analysis, unsupported};

use super::Parser;
use crate::ast::{Name, Options};
use crate::command::{Alteration, Command, CreateTable, CreateView, Lifetime, Repair, SaveMode};
use crate::lexer::Token;

/// Spark takes any of these words for a database.
pub(super) const DATABASE_KEYWORDS: &[&str] = &["database", "schema", "namespace"];
/// The first word of each clause of `CREATE TABLE`. The clauses may come in any order.
const TABLE_CLAUSES: &[&str] = &[
    "using",
    "stored",
    "options",
    "partitioned",
    "location",
    "comment",
    "tblproperties",
    "clustered",
    "cluster",
    "row",
];
/// The table properties that Spark sets itself, from other clauses.
const RESERVED_PROPERTIES: [&str; 4] = ["external", "location", "owner", "provider"];

#[derive(Clone, Copy, PartialEq)]
enum ObjectKind {
    Table,
    View,
}

impl Parser<'_> {
    fn table_or_view(&mut self) -> Result<ObjectKind> {
        self.eat_choice(&[("table", ObjectKind::Table), ("view", ObjectKind::View)])
            .ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))
    }

    pub(super) fn create(&mut self) -> Result<Command> {
        if self.eat_any(DATABASE_KEYWORDS).is_some() {
            return self.create_database();
        }
        let is_replacement = self.eat("or replace");
        let is_global = self.eat("global");
        let is_temporary = self.eat("temporary") || self.eat("temp");
        let is_external = self.eat("external");
        if is_external && !self.sees("table") {
            return Err(self.expected("TABLE"));
        }
        if self.sees("function") {
            return Err(unsupported!(
                "CREATE FUNCTION; register a Python function with spark.udf.register"
            ));
        }
        let kind = self.table_or_view()?;
        if is_replacement && kind == ObjectKind::Table && self.sees("if not exists") {
            return Err(self.expected("the table's name"));
        }
        let mode = if self.eat("if not exists") {
            SaveMode::Ignore
        } else if is_replacement {
            SaveMode::Overwrite
        } else {
            SaveMode::Error
        };
        let name = self.qualified_name()?;

        if kind == ObjectKind::Table || self.sees_view_of_files() {
            let table =
                CreateTable { is_temporary, is_replacement, ..CreateTable::new(name, mode) };
            return self.create_table(table, is_external);
        }
        let lifetime = match (is_temporary, is_global) {
            (true, true) => Lifetime::Application,
            (true, false) => Lifetime::Session,
            (false, _) => Lifetime::Lasting,
        };
        self.view_definition(name, lifetime, mode).map(Command::CreateView)
    }

    /// What follows `REPLACE`.
    pub(super) fn replace_table(&mut self) -> Result<Command> {
        self.expect("table")?;
        let table = CreateTable::new(self.qualified_name()?, SaveMode::Overwrite);
        self.create_table(CreateTable { is_replacement: true, must_exist: true, ..table }, false)
    }

    /// `CREATE TEMPORARY VIEW name [(columns with types)] USING format` has a table's clauses.
    fn sees_view_of_files(&self) -> bool {
        let has_typed_columns =
            self.sees("(") && self.sees_identifier_at(2) && !self.sees_at(2, "comment");
        self.sees("using") || has_typed_columns
    }

    fn create_database(&mut self) -> Result<Command> {
        let if_absent = self.eat("if not exists");
        let name = self.qualified_name()?;
        let mut comment = None;
        let mut location = None;
        while let Some(clause) = self.eat_any(&["comment", "location", "with"]) {
            match clause {
                "comment" => comment = Some(self.string_literal()?),
                "location" => location = Some(self.string_literal()?),
                _ => return Err(unsupported!("properties of databases")),
            }
        }
        Ok(Command::CreateDatabase { name, if_absent, comment, location })
    }

    /// `[(columns)] [COMMENT '…'] AS query`. The comments are accepted, but not kept.
    fn view_definition(
        &mut self,
        name: Name,
        lifetime: Lifetime,
        mode: SaveMode,
    ) -> Result<Box<CreateView>> {
        let columns = self.optional_parenthesized_list(|parser| {
            let column = parser.identifier()?;
            parser.parse_after("comment", Self::string_literal)?;
            Ok(column)
        })?;
        self.parse_after("comment", Self::string_literal)?;
        self.expect("as")?;
        let start = self.offset_in_text();
        let query = self.query()?;
        let text = self.sql[start..self.offset_in_text()].trim().to_owned();
        Ok(Box::new(CreateView { name, lifetime, mode, columns, query, text }))
    }

    /// What follows the table's name: `[(columns)] clauses [[AS] query]`.
    fn create_table(&mut self, mut table: CreateTable, is_external: bool) -> Result<Command> {
        if self.sees("clone")
            || self.sees_at(1, "clone") && self.sees_any_at(0, &["shallow", "deep"])
        {
            return Err(unsupported!("CLONE; use CREATE TABLE AS"));
        }
        if let Some(model) = self.parse_after("like", Self::qualified_name)? {
            self.table_clauses(&mut table, &mut Vec::new())?;
            return Ok(Command::CreateTableLike(Box::new(table), model));
        }
        let has_columns = self.sees("(") && !self.sees_query_at(1);
        let mut columns = Vec::new();
        if has_columns {
            columns = self.parenthesized_list(Self::table_column)?;
        }
        self.table_clauses(&mut table, &mut columns)?;
        if is_external && !table.options.contains_key("path") {
            return Err(analysis!(
                "CREATE_EXTERNAL_TABLE_WITHOUT_LOCATION",
                "An external table needs a LOCATION."
            ));
        }
        table.schema = has_columns.then(|| Type::record(columns));
        if self.eat_start_of_as_query() {
            if has_columns {
                let message =
                    "A table made from a query takes its columns from it. Leave the list out.";
                return Err(self.error("PARSE_SYNTAX_ERROR", message));
            }
            table.query = Some(self.query()?);
        }
        Ok(Command::CreateTable(Box::new(table)))
    }

    /// Reads the clauses into `table`. A partition column that has a type is added to `columns`.
    fn table_clauses(&mut self, table: &mut CreateTable, columns: &mut Vec<Field>) -> Result<()> {
        let mut seen_clauses = Vec::new();
        let mut location = None;
        while let Some(clause) = self.eat_any(TABLE_CLAUSES) {
            if seen_clauses.contains(&clause) {
                let message = format!("{} is given twice. Remove one.", clause.to_uppercase());
                return Err(self.error("DUPLICATE_CLAUSES", &message));
            }
            seen_clauses.push(clause);
            match clause {
                "using" | "stored" => {
                    self.eat("as");
                    table.format = Some(self.qualified_name()?.join("."));
                }
                "options" => table.options.extend(self.options()?),
                "partitioned" => table.partition_by = self.partitioned_by(columns)?,
                "location" => location = Some(self.string_literal()?),
                "comment" => table.comment = Some(self.string_literal()?),
                "tblproperties" => table.properties = self.table_properties()?,
                "row" => return Err(unsupported!("Hive's row formats")),
                _ => return Err(unsupported!("bucketed and clustered tables")),
            }
        }
        if let Some(location) = location {
            if table.options.get("path").is_some_and(|path| *path != location) {
                let message = "LOCATION and the option `path` differ. Give only one of them.";
                return Err(self.error("DUPLICATE_CLAUSES", message));
            }
            table.options.insert("path".into(), location);
        }
        Ok(())
    }

    /// `BY (name [type], …)`. Those with a type are new columns, and are added to `columns`.
    fn partitioned_by(&mut self, columns: &mut Vec<Field>) -> Result<Vec<String>> {
        self.expect("by")?;
        self.parenthesized_list(|parser| {
            let name = parser.identifier()?;
            let has_type = !parser.sees_any_at(0, &[",", ")"]);
            if has_type {
                columns.push(parser.column_of_name(name.clone())?);
            }
            Ok(name)
        })
    }

    /// A list of properties whose keys are put in lower case.
    pub(super) fn options(&mut self) -> Result<Options> {
        let properties = self.properties()?;
        Ok(properties.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
    }

    fn table_properties(&mut self) -> Result<Options> {
        let properties = self.properties()?;
        if let Some(key) = properties.keys().find(|key| RESERVED_PROPERTIES.contains(&key.as_str()))
        {
            let message =
                format!("The property `{key}` is reserved. Use LOCATION, USING or EXTERNAL.");
            return Err(self.error("UNSUPPORTED_FEATURE.SET_TABLE_PROPERTY", &message));
        }
        Ok(properties)
    }

    /// `(key [=] value, …)`.
    fn properties(&mut self) -> Result<Options> {
        let pairs = self.parenthesized_list(|parser| {
            let key = parser.property_key()?;
            parser.eat("=");
            Ok((key, parser.property_value()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    fn property_key(&mut self) -> Result<String> {
        // Only one string is read, since the value may be the next one.
        if self.sees_string_at(0) {
            return self.property_value();
        }
        Ok(self.qualified_name()?.join("."))
    }

    fn property_value(&mut self) -> Result<String> {
        let (Token::String(value) | Token::Word(value) | Token::Number(value, _)) =
            self.peek(0).clone()
        else {
            return Err(self.expected("a value"));
        };
        self.advance();
        Ok(value)
    }

    pub(super) fn alter(&mut self) -> Result<Command> {
        let Some(kind) = self.eat_any(&["table", "view"]) else {
            return Err(unsupported!("ALTER {}", self.remaining_text()));
        };
        let name = self.qualified_name()?;
        if kind == "view" && self.sees("as") {
            let view = self.view_definition(name, Lifetime::Lasting, SaveMode::Overwrite)?;
            return Ok(Command::RedefineView(view));
        }
        let is_about_partitions = self.sees_any_at(1, &["if", "partition"]);
        let alteration = if self.eat("rename to") {
            Alteration::Rename(self.qualified_name()?)
        } else if self.eat("set tblproperties") {
            Alteration::SetProperties(self.table_properties()?)
        } else if self.eat("unset tblproperties") {
            self.eat("if exists");
            Alteration::UnsetProperties(self.parenthesized_list(Self::property_key)?)
        } else if self.eat("recover partitions") {
            return Ok(Command::Repair(name, Repair::Add));
        } else if is_about_partitions && self.eat("add") {
            self.add_partitions()?
        } else if is_about_partitions && self.eat("drop") {
            self.drop_partitions()?
        } else if let Some(revision) = self.revision()? {
            Alteration::Revise(revision)
        } else {
            return Err(unsupported!("ALTER … {}", self.remaining_text()));
        };
        Ok(Command::Alter(name, alteration))
    }

    pub(super) fn drop_object(&mut self) -> Result<Command> {
        if self.eat_any(DATABASE_KEYWORDS).is_some() {
            let if_exists = self.eat("if exists");
            let name = self.qualified_name()?;
            let cascade = self.eat_any(&["cascade", "restrict"]) == Some("cascade");
            return Ok(Command::DropDatabase { name, if_exists, cascade });
        }
        let is_view = self.table_or_view()? == ObjectKind::View;
        let if_exists = self.eat("if exists");
        let name = self.qualified_name()?;
        self.eat("purge");
        Ok(Command::Drop { name, is_view, if_exists })
    }
}
