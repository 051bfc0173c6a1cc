//! Carries commands out. Those about settings, databases, views and caches are here.

use std::collections::BTreeMap;

use firesteel_parser::ast::{Query, Read, Rel};
use firesteel_parser::command::{Command, CreateView, Lifetime, SaveMode, StorageLevel};
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value, analysis};

use super::catalog::{CATALOG, Content, DEFAULT, Database, Found, GLOBAL, check_name};
use crate::files::classed;
use crate::{Relation, Request};

/// Resolves a command's query, with whatever parameters the statement has.
pub(super) type Resolve<'a> = &'a mut dyn FnMut(&Query) -> Result<Relation>;

/// `columns` lists names, each with `:` and a type unless it is text.
pub(super) fn answer(
    columns: &str,
    rows: impl IntoIterator<Item = Vec<Value>>,
) -> Result<Relation> {
    let field = |column: &str| {
        column.split_once(':').map_or(Ok(Field::new(column, Type::String, true)), |(name, ty)| {
            firesteel_parser::parse_type(ty).map(|ty| Field::new(name, ty, true))
        })
    };
    Relation::rows(
        &columns.split(' ').map(field).collect::<Result<Vec<_>>>()?,
        rows.into_iter().collect(),
    )
}

impl Request<'_> {
    pub(crate) fn command(&self, command: &Command, resolve: Resolve<'_>) -> Result<Relation> {
        let (session, application) = (self.session, &self.session.application);
        match command {
            Command::Explain(mode, query) => {
                return answer("plan", [vec![self.explain(query, *mode)?.into()]]);
            }
            Command::Set(None, _) => {
                return answer(
                    "key value",
                    session
                        .all_chosen()
                        .into_iter()
                        .map(|(key, value)| vec![key.into(), value.into()]),
                );
            }
            Command::Set(Some(key), value) => {
                value.iter().try_for_each(|value| session.set(key, value))?;
                return answer(
                    "key value",
                    [vec![
                        key.clone().into(),
                        session.setting(key).unwrap_or("<undefined>".into()).into(),
                    ]],
                );
            }
            Command::Reset(Some(key)) => session.unset(key),
            Command::Reset(None) => {
                session.state.lock().settings = application.session("").all_chosen()
            }
            Command::Use(name) if name == &[CATALOG] => {}
            Command::Use(name) => {
                let name = self.database_name(name)?;
                self.with_database(&name, |_| Ok(()))?;
                session.state.lock().database = name;
            }
            Command::CreateDatabase { name, if_absent, comment, location } => {
                self.create_database(&self.database_name(name)?, *if_absent, comment, location)?
            }
            Command::DropDatabase { name, if_exists, cascade } => {
                self.drop_database(&self.database_name(name)?, *if_exists, *cascade)?
            }
            Command::CreateView(view) => self.create_view(view, !view.text.is_empty(), resolve)?,
            Command::CreateTable(table) if table.is_temporary => {
                let read = Read {
                    format: table.format.clone(),
                    paths: Vec::new(),
                    schema: table.schema.clone(),
                    options: table.options.clone(),
                };
                self.create_view(
                    &view(&table.name, table.mode, &Rel::Read(read).into()),
                    false,
                    resolve,
                )?;
            }
            Command::CreateTable(table) => self.create_table(table, resolve)?,
            Command::Drop { name, is_view, if_exists } => {
                self.drop_table(name, *is_view, *if_exists)?
            }
            Command::Insert(insert) => self.insert(insert, resolve(&insert.query)?)?,
            Command::Save(save) => self.save(save, resolve(&save.query)?)?,
            Command::Truncate(name, partition) => self.truncate(name, partition)?,
            Command::Alter(name, alteration) => self.alter(name, alteration)?,
            Command::Cache { name, query, is_lazy, level } => {
                query.iter().try_for_each(|query| {
                    self.create_view(&view(name, SaveMode::Error, query), true, resolve)
                })?;
                application.cache(&self.table(name)?, level.unwrap_or(StorageLevel::DEFAULT));
                if !is_lazy {
                    self.fill_cache(self.table(name)?)?;
                }
            }
            Command::Uncache { name, if_exists } if *if_exists && self.find(name)?.is_none() => {}
            Command::Uncache { name, .. } => application.uncache(&self.table(name)?),
            Command::ClearCache => application.clear_caches(),
            Command::Refresh(name) => self.table(name)?.plan.walk(&mut |op| {
                if let Operator::Scan(scan) = op {
                    scan.table.refresh();
                    scan.table
                        .locations()
                        .iter()
                        .for_each(|root| application.files_changed(root, true));
                }
            }),
            Command::RefreshPath(path) => application.files_changed(&self.absolute(path)?, true),
            Command::Analyse(analysis) => self.analyse(analysis)?,
            Command::AnalyseDatabase(name) => {
                self.with_database(&self.database_name(name)?, |_| Ok(()))?
            }
            Command::Repair(name, repair) => self.repair(name, *repair)?,
            Command::Show(listing, name, pattern) => {
                return self.show(*listing, name, pattern.as_deref());
            }
            Command::Describe { name, is_extended } => return self.describe(name, *is_extended),
            Command::DescribeQuery(query) => {
                return super::descriptions::columns(&resolve(query)?.fields(), Vec::new());
            }
            Command::DescribeDatabase(name) => return self.describe_database(name),
            Command::Ask(question, name, pattern) => {
                return self.ask(*question, name, pattern.as_deref());
            }
        }
        Ok(Relation::nothing())
    }

    fn fill_cache(&self, mut relation: Relation) -> Result<()> {
        relation.scope.columns.clear();
        self.stream(relation, |_| Ok(std::ops::ControlFlow::Continue(())))
    }

    fn create_database(
        &self,
        name: &str,
        if_absent: bool,
        comment: &Option<String>,
        location: &Option<String>,
    ) -> Result<()> {
        check_name(name)?;
        let location = location.as_deref().map(|path| self.absolute(path)).transpose()?;
        self.with_catalog(|catalog| {
            if catalog.databases.contains_key(name) || name == GLOBAL {
                return if_absent.then_some(()).ok_or_else(|| {
                    analysis!(
                        "SCHEMA_ALREADY_EXISTS",
                        "The database `{name}` exists. Add IF NOT EXISTS."
                    )
                });
            }
            let location = location
                .unwrap_or_else(|| catalog.databases[DEFAULT].location.join(format!("{name}.db")));
            catalog.databases.insert(
                name.to_owned(),
                Database {
                    comment: comment.clone().unwrap_or_default(),
                    location,
                    tables: BTreeMap::new(),
                },
            );
            Ok(())
        })
    }

    /// Only its managed tables' files go.
    fn drop_database(&self, name: &str, if_exists: bool, cascade: bool) -> Result<()> {
        let database = match self.with_database(name, |it| Ok(it.clone())) {
            _ if name == DEFAULT => {
                return Err(analysis!(
                    "UNSUPPORTED_FEATURE.DROP_DATABASE",
                    "The default database cannot be dropped."
                ));
            }
            Ok(database) if !cascade && !database.tables.is_empty() => {
                return Err(analysis!(
                    "SCHEMA_NOT_EMPTY",
                    "The database `{name}` has tables. Add CASCADE to drop them too."
                ));
            }
            Err(_) if if_exists => return Ok(()),
            other => other?,
        };
        for (own, table) in &database.tables {
            self.drop_table(
                &[name.to_owned(), own.clone()],
                matches!(table.content, Content::View { .. }),
                true,
            )?;
        }
        let is_folder = matches!(self.storage().inspect(&database.location), Ok(None));
        if is_folder && self.storage().has_entries(&database.location).is_ok_and(|has| !has) {
            let _ = self.storage().remove_tree(&database.location);
        }
        self.with_catalog(|catalog| Ok(catalog.databases.remove(name))).map(drop)
    }

    pub(super) fn drop_table(&self, name: &[String], is_view: bool, if_exists: bool) -> Result<()> {
        let (table, [database, own]) = match self.find(name)? {
            None => return if_exists.then_some(()).ok_or_else(|| self.not_found(name)),
            Some(Found::Temporary(view)) => {
                return self
                    .drop_view(
                        if name.len() == 1 { Lifetime::Session } else { Lifetime::Application },
                        &view.name,
                    )
                    .map(drop);
            }
            Some(Found::Lasting(table, name)) => (table, name),
        };
        match (&table.content, is_view) {
            (Content::View { .. }, true) => self
                .table(name)
                .into_iter()
                .for_each(|view| self.session.application.uncache(&view)),
            (Content::Files(files), false) => {
                self.session.application.files_changed(&files.location, false);
                files
                    .is_managed
                    .then(|| classed(self.storage().remove_tree(&files.location)))
                    .transpose()?;
            }
            _ => {
                return Err(analysis!(
                    "WRONG_COMMAND_FOR_OBJECT_TYPE",
                    "Use DROP {} for `{own}`.",
                    if is_view { "TABLE" } else { "VIEW" }
                ));
            }
        }
        self.with_database(&database, |database| Ok(database.tables.remove(&own))).map(drop)
    }
}

fn view(name: &[String], mode: SaveMode, query: &Query) -> CreateView {
    CreateView {
        name: name.to_vec(),
        lifetime: Lifetime::Session,
        mode,
        columns: Vec::new(),
        query: query.clone(),
        text: String::new(),
    }
}
