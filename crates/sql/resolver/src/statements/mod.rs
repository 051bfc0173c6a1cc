//! A resolved statement. Resolving one changes nothing: the session carries it out.

mod alter;
mod bounded_text;
mod defaults;
mod edits;
mod writes;

use std::sync::{Arc, OnceLock};

use firesteel_parser::ast::{Expr, Name, Query, Read, Rel};
use firesteel_parser::command::{
    Analysis, Command, CreateTable, CreateView, ExplainMode, Lifetime, Listing, Maintenance,
    Question, SaveMode, StorageLevel,
};
use firesteel_plan::Reuse;
use firesteel_tables::{Catalog, CatalogEntry, EditCounts, NewTable, Table, TableChange};
use firesteel_types::{Field, Result, Type, analysis};

use crate::{Found, QualifiedName, Relation, Resolver};

/// What some SQL text, or a client's plan, asks for.
pub enum Statement {
    /// Rows, which are computed when they are asked for.
    Query(Relation),
    /// A plan whose root is a write.
    Write(Relation),
    /// A write that changes a table's rows, and answers with how many it has.
    Edit {
        /// A plan whose root is the write.
        write: Relation,
        /// The commit sets this.
        counts: Arc<OnceLock<EditCounts>>,
        /// Whether the answer also counts each kind of change.
        is_merge: bool,
    },
    /// Upkeep of a versioned table.
    Maintain(Arc<dyn Table>, Maintenance),
    /// A question about the session, a catalog or a plan.
    Inspect(Inspection),
    /// A change that every session will see.
    ChangeCatalog(CatalogChange),
    /// A change to the session's settings and views, or to the caches.
    ChangeSession(SessionChange),
    /// Nothing, as for `CREATE TABLE IF NOT EXISTS` of a table that does.
    Nothing,
}

/// A statement that only describes.
pub enum Inspection {
    /// `EXPLAIN`, with the statement as it was parsed and as it was resolved.
    Explain(ExplainMode, Query, Box<Relation>),
    /// `SET` with no value shows one setting, or all that have been set.
    Settings(Option<String>),
    /// `SHOW`, with the table or database that it is about, and a pattern for the names.
    Show(Listing, Name, Option<String>),
    /// The same, as `spark.catalog` asks.
    Ask(Question, Name, Option<String>),
    /// `DESCRIBE TABLE`.
    DescribeTable {
        /// The table or view.
        name: Name,
        /// Whether to give more than the columns.
        is_extended: bool,
    },
    /// `DESCRIBE HISTORY` or `DESCRIBE DETAIL`.
    DescribeVersions(Arc<dyn Table>, Maintenance),
    /// `DESCRIBE QUERY`, with the query's columns.
    DescribeColumns(Vec<Field>),
    /// `DESCRIBE DATABASE`.
    DescribeDatabase(Name),
    /// `ANALYZE TABLE`. Statistics come from the tables themselves, so it only checks.
    Analyze(Analysis),
    /// `ANALYZE TABLES`, of a database.
    AnalyzeDatabase(Name),
}

/// A change to a catalog.
pub enum CatalogChange {
    /// `CREATE DATABASE`.
    CreateDatabase {
        /// Its name.
        name: Name,
        /// Whether it does nothing if there is one.
        if_absent: bool,
        /// What the user wrote about it.
        comment: Option<String>,
        /// The folder for its managed tables.
        location: Option<String>,
    },
    /// `DROP DATABASE`.
    DropDatabase {
        /// Its name.
        name: Name,
        /// Whether it does nothing if there is none.
        if_exists: bool,
        /// Whether its tables and views are dropped too.
        cascade: bool,
    },
    /// `CREATE TABLE` with no query.
    CreateTable(Arc<dyn Catalog>, Box<NewTable>),
    /// `CREATE VIEW`, of one that is not temporary.
    CreateView(Box<CreateView>),
    /// `ALTER`, `TRUNCATE` or `REPAIR`.
    Alter(QualifiedName, TableChange),
    /// `DROP TABLE` or `DROP VIEW`. Either drops a temporary view.
    Drop {
        /// Its name.
        name: Name,
        /// Whether the statement says that it is a view.
        is_view: bool,
        /// Whether it does nothing if there is none.
        if_exists: bool,
    },
}

/// A change to a session, or to the application's caches.
pub enum SessionChange {
    /// Gives a setting a value.
    Set(String, String),
    /// Gives one setting, or all of them, the value that the session started with.
    Reset(Option<String>),
    /// Makes a catalog or a database the current one.
    Use(Name),
    /// Makes a temporary view. With a relation it is that relation, and otherwise its query is
    /// resolved again at each use.
    CreateView(Box<CreateView>, Option<Box<Relation>>),
    /// Gives a temporary view, which is named first, the second name.
    RenameView(String, String),
    /// Drops a temporary view, and answers whether there was one.
    DropView(Lifetime, String),
    /// `CACHE TABLE`.
    Cache {
        /// The table or view.
        name: Name,
        /// The temporary view to make first, if the statement has a query.
        view: Option<Box<CreateView>>,
        /// Whether the first query that reads the cache fills it.
        is_lazy: bool,
        /// Where the rows are kept.
        level: StorageLevel,
    },
    /// `UNCACHE TABLE`.
    Uncache(Name),
    /// `CLEAR CACHE`.
    ClearCache,
    /// `REFRESH TABLE`.
    Refresh(Name),
    /// Refreshes whatever has been cached from a path.
    RefreshPath(String),
}

impl Resolver<'_> {
    /// Resolves a query or a command.
    pub fn statement(&mut self, query: &Query) -> Result<Statement> {
        if !self.is_new_command(query) {
            return self.query(query).map(Statement::Query);
        }
        match &**query {
            Rel::Command(command) => self.command(command),
            Rel::Frame(id, inner) => self.within_frame(*id, |resolver| resolver.statement(inner)),
            Rel::Naming(columns, inner) => {
                self.note_named_columns(columns);
                self.statement(inner)
            }
            Rel::Parameters(parameters, inner) => {
                self.with_parameters(parameters, |resolver| resolver.statement(inner))
            }
            // The tables are DataFrames that were passed to `spark.sql` as arguments.
            Rel::With { tables, body, .. } => {
                for (name, query) in tables {
                    let relation = self.query(query)?.read_again(Reuse::SameRows);
                    self.ctes.push((name.clone(), relation));
                }
                self.statement(body)
            }
            _ => unreachable!("only those can hold a command"),
        }
    }

    /// Whether `query` is a command. A DataFrame that holds a command's answer is not one.
    fn is_new_command(&self, mut query: &Query) -> bool {
        loop {
            query = match &**query {
                Rel::Command(_) => return true,
                Rel::Frame(id, inner) if self.session.frame(*id).is_none() => inner,
                Rel::Naming(_, inner)
                | Rel::Parameters(_, inner)
                | Rel::With { body: inner, .. } => inner,
                _ => return false,
            };
        }
    }

    /// The query or the write that `EXPLAIN` is to show.
    pub fn explained(&mut self, query: &Query, mode: ExplainMode) -> Result<Relation> {
        match self.statement(query)? {
            Statement::Write(_) | Statement::Edit { .. } if mode == ExplainMode::Analyze => {
                Err(analysis!(
                    "UNSUPPORTED_FEATURE",
                    "EXPLAIN ANALYZE would carry the write out. Leave out ANALYZE, or analyze its query."
                ))
            }
            Statement::Query(relation)
            | Statement::Write(relation)
            | Statement::Edit { write: relation, .. } => Ok(relation),
            Statement::Nothing => Ok(Relation::nothing()),
            _ => Err(analysis!(
                "UNSUPPORTED_FEATURE",
                "Firesteel explains queries and writes, not other commands."
            )),
        }
    }

    /// A command that a client has made part of a query. It may only describe.
    pub(crate) fn nested_command(&mut self, command: &Command) -> Result<Relation> {
        match self.command(command)? {
            Statement::Inspect(inspection) => self.session.inspect(inspection),
            _ => Err(analysis!(
                "UNSUPPORTED_FEATURE",
                "A command that changes something cannot be part of a query. Run it by itself."
            )),
        }
    }

    fn command(&mut self, command: &Command) -> Result<Statement> {
        use Statement::{ChangeCatalog, ChangeSession, Inspect};
        Ok(match command.clone() {
            Command::Insert(insert) => self.insert(&insert)?,
            Command::Edit(edit) => self.edit(&edit)?,
            Command::Maintain(name, request) => self.maintain(&name, request)?,
            Command::Save(save) => self.save(&save)?,
            Command::CreateTable(table) if table.is_temporary => self.temporary_table(*table)?,
            Command::CreateTable(table) => self.create_table(&table)?,
            Command::CreateTableLike(table, model) => self.create_table_like(*table, &model)?,
            Command::RedefineView(view) => self.redefine_view(view)?,
            Command::CreateView(view) => self.create_view(view)?,
            Command::Alter(name, alteration) => self.alter(&name, alteration)?,
            Command::Truncate(name, clause) => self.truncate(&name, &clause)?,
            Command::Repair(name, repair) => self.repair(&name, repair)?,
            Command::CreateDatabase { name, if_absent, comment, location } => {
                ChangeCatalog(CatalogChange::CreateDatabase { name, if_absent, comment, location })
            }
            Command::DropDatabase { name, if_exists, cascade } => {
                ChangeCatalog(CatalogChange::DropDatabase { name, if_exists, cascade })
            }
            Command::Drop { name, is_view, if_exists } => {
                ChangeCatalog(CatalogChange::Drop { name, is_view, if_exists })
            }

            Command::Set(Some(key), Some(value)) => ChangeSession(SessionChange::Set(key, value)),
            Command::Reset(key) => ChangeSession(SessionChange::Reset(key)),
            Command::Use(name) => ChangeSession(SessionChange::Use(name)),
            Command::Ask(Question::DropView(lifetime), name, _) => {
                ChangeSession(SessionChange::DropView(lifetime, name.join(".")))
            }
            Command::Cache { name, query, is_lazy, level } => {
                let view = query.map(|query| temporary_view(name.clone(), SaveMode::Error, query));
                let level = level.unwrap_or(StorageLevel::DEFAULT);
                ChangeSession(SessionChange::Cache { name, view, is_lazy, level })
            }
            Command::Uncache { name, if_exists: true } if self.session.find(&name)?.is_none() => {
                Statement::Nothing
            }
            Command::Uncache { name, .. } => ChangeSession(SessionChange::Uncache(name)),
            Command::ClearCache => ChangeSession(SessionChange::ClearCache),
            Command::Refresh(name) => ChangeSession(SessionChange::Refresh(name)),
            Command::RefreshPath(path) => ChangeSession(SessionChange::RefreshPath(path)),

            Command::Explain(mode, query) => {
                let relation = self.explained(&query, mode)?;
                Inspect(Inspection::Explain(mode, query, Box::new(relation)))
            }
            Command::Set(key, _) => Inspect(Inspection::Settings(key)),
            Command::Show(listing, name, pattern) => {
                Inspect(Inspection::Show(listing, name, pattern))
            }
            Command::Ask(question, name, pattern) => {
                Inspect(Inspection::Ask(question, name, pattern))
            }
            Command::Describe { name, is_extended } => {
                Inspect(Inspection::DescribeTable { name, is_extended })
            }
            Command::DescribeQuery(query) => {
                Inspect(Inspection::DescribeColumns(self.query(&query)?.fields()))
            }
            Command::DescribeDatabase(name) => Inspect(Inspection::DescribeDatabase(name)),
            Command::Analyze(analysis) => Inspect(Inspection::Analyze(analysis)),
            Command::AnalyzeDatabase(name) => Inspect(Inspection::AnalyzeDatabase(name)),
        })
    }

    fn maintain(&mut self, name: &[String], request: Maintenance) -> Result<Statement> {
        let table = self.open_named(name)?;
        Ok(match request {
            Maintenance::History(_) => {
                Statement::Inspect(Inspection::DescribeVersions(table, request))
            }
            Maintenance::Detail(_) => {
                let is_path = name.last().is_some_and(|last| last.contains('/'));
                let full_name = (!is_path).then(|| self.session.qualify(name).parts().join("."));
                Statement::Inspect(Inspection::DescribeVersions(
                    table,
                    Maintenance::Detail(full_name),
                ))
            }
            Maintenance::Restore(option, value) => {
                let value = Expr::text(self.option_text(&value)?);
                Statement::Maintain(table, Maintenance::Restore(option, value))
            }
            _ => Statement::Maintain(table, request),
        })
    }

    fn create_view(&mut self, mut view: Box<CreateView>) -> Result<Statement> {
        // A view's query must mean the same when this statement's arguments have gone.
        if !self.parameters.is_empty() {
            view.query = Rel::Parameters(self.parameters.clone(), view.query).into();
        }
        if view.lifetime == Lifetime::Lasting {
            return Ok(Statement::ChangeCatalog(CatalogChange::CreateView(view)));
        }
        // A DataFrame has no text, and text that reads DataFrames cannot be resolved again.
        let is_fixed = view.text.is_empty() || !self.ctes.is_empty();
        let mut fixed = None;
        if is_fixed {
            let mut relation = self.query(&view.query)?;
            if !view.columns.is_empty() {
                relation = relation.with_names(&view.columns)?;
            }
            fixed = Some(Box::new(relation));
        }
        Ok(Statement::ChangeSession(SessionChange::CreateView(view, fixed)))
    }

    fn redefine_view(&mut self, mut view: Box<CreateView>) -> Result<Statement> {
        // A catalog refuses to replace a table with a view.
        if let Found::TemporaryView(name) = self.session.get(&view.name)? {
            view.lifetime =
                if view.name.len() == 1 { Lifetime::Session } else { Lifetime::Application };
            view.name = vec![name];
        }
        self.create_view(view)
    }

    fn create_table_like(&mut self, mut table: CreateTable, model: &[String]) -> Result<Statement> {
        table.schema = Some(self.session.table(model)?.schema());
        if let Found::Entry(_, CatalogEntry::Table(model)) = self.session.get(model)? {
            table.schema = Some(Type::record(model.fields.clone()));
            table.partition_by =
                model.partition_fields().into_iter().map(|field| field.name).collect();
            if table.format.is_none() {
                table.format = Some(model.source);
                table.options = model.options.into_iter().chain(table.options).collect();
            }
        }
        self.create_table(&table)
    }

    /// `CREATE TEMPORARY VIEW ... USING` is a view of what `spark.read` gives.
    fn temporary_table(&mut self, table: CreateTable) -> Result<Statement> {
        let read = Read {
            format: table.format,
            paths: Vec::new(),
            schema: table.schema,
            options: table.options,
        };
        self.create_view(temporary_view(table.name, table.mode, Rel::Read(read).into()))
    }
}

fn temporary_view(name: Name, mode: SaveMode, query: Query) -> Box<CreateView> {
    Box::new(CreateView {
        name,
        lifetime: Lifetime::Session,
        mode,
        columns: Vec::new(),
        query,
        text: String::new(),
    })
}
