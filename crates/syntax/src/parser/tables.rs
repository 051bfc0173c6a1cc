//! The commands that create, change and fill tables and views.

use super::Parser;
use crate::ast::Options;
use crate::command::{
    Alteration, Command, CreateTable, CreateView, Insert, Lifetime, PartitionSpec, SaveMode,
};
use crate::lexer::Token;
use crate::{Result, Type, unsupported};

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Command> {
        let replaces = self.eat("or replace");
        let is_global = self.eat("global");
        let is_temporary = self.eat_one_of("temporary temp").is_some();
        self.eat("external");
        if self.sees("function") {
            return Err(unsupported!(
                "CREATE FUNCTION; register a Python function with spark.udf.register"
            ));
        }
        let kind = self
            .eat_one_of("table view")
            .ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let mode = match self.eat("if not exists") {
            true => SaveMode::Ignore,
            false if replaces => SaveMode::Overwrite,
            false => SaveMode::Error,
        };
        let name = self.name()?;
        if kind == "table"
            || self.sees("using")
            || (self.sees("(") && self.is_identifier(2) && !self.is_at(2, "comment"))
        {
            return self.create_table(CreateTable { is_temporary, ..CreateTable::new(name, mode) });
        }
        let column = |parser: &mut Self| {
            let name = parser.identifier()?;
            parser.after("comment", Self::text).map(|_| name)
        };
        let columns = if self.sees("(") { self.bracketed(column)? } else { Vec::new() };
        self.after("comment", Self::text)?;
        self.expect("as")?;
        let start = self.position();
        let query = self.query()?;
        let text = self.sql[start..self.position()].trim().to_owned();
        let lifetime = match (is_temporary, is_global) {
            (true, true) => Lifetime::Application,
            (true, false) => Lifetime::Session,
            (false, _) => Lifetime::Lasting,
        };
        Ok(Command::CreateView(Box::new(CreateView { name, lifetime, mode, columns, query, text })))
    }

    fn create_table(&mut self, mut table: CreateTable) -> Result<Command> {
        let has_columns = self.sees("(") && !self.starts_a_query(1);
        let mut fields = if has_columns { self.bracketed(Self::field)? } else { Vec::new() };
        let clauses = "using stored options partitioned location comment tblproperties clustered cluster row like";
        while let Some(clause) = self.eat_one_of(clauses) {
            match clause {
                "using" | "stored" => {
                    self.eat("as");
                    table.format = Some(self.name()?.join("."));
                }
                "options" => table.options.extend(self.options()?),
                "partitioned" => {
                    self.expect("by")?;
                    table.partition_by = self.bracketed(|parser| {
                        let name = parser.identifier()?;
                        if !parser.sees_one_of(0, ", )") {
                            fields.push(parser.typed_field(name.clone())?);
                        }
                        Ok(name)
                    })?;
                }
                "location" => _ = table.options.insert("path".into(), self.text()?),
                "comment" => table.comment = Some(self.text()?),
                "tblproperties" => table.properties = self.properties()?,
                "row" => return Err(unsupported!("Hive's row formats")),
                "like" => return Err(unsupported!("CREATE TABLE LIKE")),
                _ => return Err(unsupported!("bucketed and clustered tables")),
            }
        }
        table.schema = has_columns.then(|| Type::record(fields));
        if self.eat("as") || self.starts_a_query(0) || self.sees("(") {
            table.query = Some(self.query()?);
        }
        Ok(Command::CreateTable(Box::new(table)))
    }

    pub(super) fn options(&mut self) -> Result<Options> {
        Ok(self.properties()?.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
    }

    fn property_name(&mut self) -> Result<String> {
        if self.sees_text() { self.property_value() } else { Ok(self.name()?.join(".")) }
    }

    fn property_value(&mut self) -> Result<String> {
        let (Token::Text(value) | Token::Word(value) | Token::Number(value, _)) =
            self.peek(0).clone()
        else {
            return Err(self.expected("a value"));
        };
        self.at += 1;
        Ok(value)
    }

    fn properties(&mut self) -> Result<Options> {
        let pairs = self.bracketed(|parser| {
            let key = parser.property_name()?;
            parser.eat("=");
            Ok((key, parser.property_value()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        let column =
            |parser: &mut Self| Ok((parser.identifier()?, parser.after("=", Self::value)?));
        Ok(self.after("partition", |parser| parser.bracketed(column))?.unwrap_or_default())
    }

    pub(super) fn insert(&mut self) -> Result<Insert> {
        let overwrite = self.eat("overwrite");
        if !overwrite {
            self.expect("into")?;
        }
        if self.sees_one_of(0, "directory local") && overwrite {
            return Err(unsupported!("INSERT OVERWRITE DIRECTORY; use DataFrame.write"));
        }
        self.eat("table");
        let (table, partition, by_name) =
            (self.name()?, self.partition_spec()?, self.eat("by name"));
        let columns = if self.is_identifier(1) && !self.starts_a_query(1) {
            self.names()?
        } else {
            Vec::new()
        };
        Ok(Insert { partition, columns, by_name, ..Insert::new(table, self.query()?, overwrite) })
    }

    pub(super) fn alter(&mut self) -> Result<Command> {
        if self.eat_one_of("table view").is_none() {
            return Err(unsupported!("ALTER {}", self.rest()));
        }
        let name = self.name()?;
        let alteration = if self.eat("rename to") {
            Alteration::Rename(self.name()?)
        } else if self.eat("add columns") || self.eat("add column") {
            Alteration::AddColumns(if self.sees("(") {
                self.bracketed(Self::field)?
            } else {
                self.list(Self::field)?
            })
        } else if self.eat("set tblproperties") {
            Alteration::SetProperties(self.properties()?)
        } else if self.eat("unset tblproperties") {
            self.eat("if exists");
            Alteration::UnsetProperties(self.bracketed(Self::property_name)?)
        } else if self.eat("recover partitions") {
            return Ok(Command::Repair(name));
        } else if self.sees_one_of(0, "add drop") && self.sees_one_of(1, "if partition") {
            let is_added = self.eat_one_of("add drop") == Some("add");
            let if_exists = self.eat("if not exists") || self.eat("if exists");
            let mut specs = Vec::new();
            while self.sees("partition") {
                specs.push(self.partition_spec()?);
                self.eat(",");
            }
            if self.sees("location") {
                return Err(unsupported!("partitions outside their table's folder"));
            }
            if is_added {
                Alteration::AddPartitions(specs)
            } else {
                Alteration::DropPartitions { specs, if_exists }
            }
        } else {
            return Err(unsupported!("ALTER … {}", self.rest()));
        };
        Ok(Command::Alter(name, alteration))
    }
}
