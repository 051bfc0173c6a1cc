//! The commands that create, change and fill tables and views.

use firesteel_types::{Result, Type, analysis, unsupported};

use super::Parser;
use crate::ast::{Expr, Options};
use crate::command::{
    Alteration, Analysis, Command, CreateTable, CreateView, Insert, Lifetime, Measured,
    PartitionSpec, Repair, SaveMode,
};
use crate::lexer::Token;

/// Spark sets these itself, from other clauses.
const RESERVED_PROPERTIES: [&str; 4] = ["external", "location", "owner", "provider"];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Command> {
        let replaces = self.eat("or replace");
        let is_global = self.eat("global");
        let is_temporary = self.eat_one_of("temporary temp").is_some();
        let is_external = self.eat("external");
        if is_external && !self.sees("table") {
            return Err(self.expected("TABLE"));
        }
        if self.sees("function") {
            return Err(unsupported!(
                "CREATE FUNCTION; register a Python function with spark.udf.register"
            ));
        }
        let kind = self
            .eat_one_of("table view")
            .ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        if replaces && kind == "table" && self.sees("if not exists") {
            return Err(self.expected("the table's name"));
        }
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
            let table = CreateTable {
                is_temporary,
                is_replacement: replaces,
                ..CreateTable::new(name, mode)
            };
            return self.create_table(table, is_external);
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

    fn create_table(&mut self, mut table: CreateTable, is_external: bool) -> Result<Command> {
        let has_columns = self.sees("(") && !self.starts_a_query(1);
        let mut fields = if has_columns { self.bracketed(Self::field)? } else { Vec::new() };
        let clauses = "using stored options partitioned location comment tblproperties clustered cluster row like";
        let (mut seen, mut location) = (Vec::new(), None);
        while let Some(clause) = self.eat_one_of(clauses) {
            if seen.contains(&clause) {
                let message = format!("{} is given twice. Remove one.", clause.to_uppercase());
                return Err(self.error("DUPLICATE_CLAUSES", &message));
            }
            seen.push(clause);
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
                "location" => location = Some(self.text()?),
                "comment" => table.comment = Some(self.text()?),
                "tblproperties" => table.properties = self.table_properties()?,
                "row" => return Err(unsupported!("Hive's row formats")),
                "like" => return Err(unsupported!("CREATE TABLE LIKE")),
                _ => return Err(unsupported!("bucketed and clustered tables")),
            }
        }
        if let Some(location) = location
            && table
                .options
                .insert("path".into(), location.clone())
                .is_some_and(|it| it != location)
        {
            let message = "LOCATION and the option `path` differ. Give only one of them.";
            return Err(self.error("DUPLICATE_CLAUSES", message));
        }
        if is_external && !table.options.contains_key("path") {
            return Err(analysis!(
                "CREATE_EXTERNAL_TABLE_WITHOUT_LOCATION",
                "An external table needs a LOCATION."
            ));
        }
        table.schema = has_columns.then(|| Type::record(fields));
        if self.eat("as") || self.starts_a_query(0) || self.sees("(") {
            if has_columns {
                let message =
                    "A table made from a query takes its columns from it. Leave the list out.";
                return Err(self.error("PARSE_SYNTAX_ERROR", message));
            }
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

    fn table_properties(&mut self) -> Result<Options> {
        let properties = self.properties()?;
        match properties.keys().find(|key| RESERVED_PROPERTIES.contains(&key.as_str())) {
            Some(key) => Err(self.error(
                "UNSUPPORTED_FEATURE.SET_TABLE_PROPERTY",
                &format!("The property `{key}` is reserved. Use LOCATION, USING or EXTERNAL."),
            )),
            None => Ok(properties),
        }
    }

    /// A `PARTITION` clause, if one comes next. A column need not have a value.
    fn partition_spec(&mut self) -> Result<PartitionSpec> {
        let column = |parser: &mut Self| {
            Ok((parser.identifier()?, parser.after("=", Self::partition_value)?))
        };
        let spec = self.after("partition", |parser| parser.bracketed(column))?.unwrap_or_default();
        for (at, (name, _)) in spec.iter().enumerate() {
            if spec[..at].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return Err(
                    self.error("DUPLICATE_KEY", &format!("PARTITION names `{name}` twice."))
                );
            }
        }
        Ok(spec)
    }

    fn partition_value(&mut self) -> Result<Expr> {
        let start = self.at;
        let value = self.value()?;
        if matches!(value, Expr::Literal(..) | Expr::Typed(..) | Expr::Parameter(_)) {
            return Ok(value);
        }
        self.at = start;
        Err(self.expected("a constant"))
    }

    /// The same, where each column must have a value.
    pub(super) fn partition_values(&mut self) -> Result<PartitionSpec> {
        let spec = self.partition_spec()?;
        match spec.iter().find(|(_, value)| value.is_none()) {
            Some((name, _)) => Err(self.error(
                "INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE",
                &format!("The partition column `{name}` needs a value here."),
            )),
            None => Ok(spec),
        }
    }

    pub(super) fn analyse(&mut self) -> Result<Command> {
        if self.eat("tables") {
            let database = self.eat_one_of("from in").map(|_| self.name()).transpose()?;
            self.expect("compute statistics")?;
            self.no_scan()?;
            return Ok(Command::AnalyseDatabase(database.unwrap_or_default()));
        }
        self.expect("table")?;
        let (name, partition) = (self.name()?, self.partition_spec()?);
        self.expect("compute statistics")?;
        let measured = if self.eat("for all columns") {
            Measured::AllColumns
        } else if self.eat("for columns") {
            Measured::Columns(self.list(Self::identifier)?)
        } else {
            self.no_scan()?;
            Measured::Size
        };
        Ok(Command::Analyse(Analysis { name, partition, measured }))
    }

    fn no_scan(&mut self) -> Result<()> {
        if !self.eat("noscan") && self.is_identifier(0) {
            return Err(self.error(
                "INVALID_SQL_SYNTAX.ANALYZE_TABLE_UNEXPECTED_NOSCAN",
                "COMPUTE STATISTICS may be followed by NOSCAN, FOR COLUMNS or FOR ALL COLUMNS.",
            ));
        }
        Ok(())
    }

    pub(super) fn repair(&mut self) -> Result<Command> {
        self.expect("table")?;
        let name = self.name()?;
        let repair = match self.eat_one_of("add drop sync") {
            None => return Ok(Command::Repair(name, Repair::Add)),
            Some("add") => Repair::Add,
            Some("drop") => Repair::Drop,
            Some(_) => Repair::Sync,
        };
        self.expect("partitions")?;
        Ok(Command::Repair(name, repair))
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
        let (table, partition) = (self.name()?, self.partition_spec()?);
        let has_values = !partition.is_empty() && partition.iter().all(|(_, it)| it.is_some());
        let if_absent = overwrite && has_values && self.eat("if not exists");
        let by_name = self.eat("by name");
        let columns = if self.is_identifier(1) && !self.starts_a_query(1) {
            self.names()?
        } else {
            Vec::new()
        };
        Ok(Insert {
            partition,
            columns,
            by_name,
            if_absent,
            ..Insert::new(table, self.query()?, overwrite)
        })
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
            Alteration::SetProperties(self.table_properties()?)
        } else if self.eat("unset tblproperties") {
            self.eat("if exists");
            Alteration::UnsetProperties(self.bracketed(Self::property_name)?)
        } else if self.eat("recover partitions") {
            return Ok(Command::Repair(name, Repair::Add));
        } else if self.sees_one_of(1, "if partition") && self.eat("add") {
            let if_absent = self.eat("if not exists");
            let mut specs = vec![self.one_partition()?];
            while self.sees("partition") {
                specs.push(self.one_partition()?);
            }
            if self.sees("location") {
                return Err(unsupported!("partitions outside their table's folder"));
            }
            Alteration::AddPartitions { specs, if_absent }
        } else if self.sees_one_of(1, "if partition") && self.eat("drop") {
            let if_exists = self.eat("if exists");
            let specs = self.list(Self::one_partition)?;
            self.eat("purge");
            Alteration::DropPartitions { specs, if_exists }
        } else {
            return Err(unsupported!("ALTER … {}", self.rest()));
        };
        Ok(Command::Alter(name, alteration))
    }

    fn one_partition(&mut self) -> Result<PartitionSpec> {
        if !self.sees("partition") {
            return Err(self.expected("PARTITION"));
        }
        self.partition_values()
    }
}
