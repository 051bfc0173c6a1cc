//! Databases, tables and views by name. As in Spark without Hive, they last as long as the
//! application, and their files stay.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_types::{Error, Field, Result, Type, analysis, nearest, quote_all};

use super::views::Definition;
pub(super) use super::views::View;
use crate::files::{Format, PartitionRegistry, Reading, Source, classed};
use crate::{Relation, Request};

pub(super) const CATALOG: &str = "spark_catalog";
pub(super) const DEFAULT: &str = "default";
pub(super) const GLOBAL: &str = "global_temp";

/// All keys are in lower case.
#[derive(Default)]
pub(super) struct Catalog {
    pub(super) databases: BTreeMap<String, Database>,
    pub(super) global_views: BTreeMap<String, View>,
}

#[derive(Clone)]
pub(super) struct Database {
    pub(super) comment: String,
    pub(super) location: PathBuf,
    pub(super) tables: BTreeMap<String, Table>,
}

#[derive(Clone)]
pub(super) struct Table {
    /// Those of partitions come last.
    pub(super) fields: Vec<Field>,
    pub(super) comment: Option<String>,
    pub(super) properties: Options,
    pub(super) content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Files(Files),
    View(Arc<Definition>),
}

#[derive(Clone)]
pub(super) struct Files {
    pub(super) format: Format,
    pub(super) options: Options,
    pub(super) location: PathBuf,
    pub(super) partition_count: usize,
    /// Whether its files go when it does.
    pub(super) is_managed: bool,
    pub(super) partitions: PartitionRegistry,
}

pub(super) enum Found {
    Temporary(View),
    /// With its database and name.
    Lasting(Table, [String; 2]),
}

impl Table {
    /// The columns in its files, and those of its partitions.
    pub(super) fn split(&self) -> (&[Field], &[Field]) {
        self.fields.split_at(
            self.fields.len()
                - if let Content::Files(files) = &self.content { files.partition_count } else { 0 },
        )
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_plain =
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_plain.then_some(()).ok_or_else(|| {
        analysis!(
            "INVALID_SCHEMA_OR_RELATION_NAME",
            "`{name}` must have only letters, digits and underscores, since it names a folder."
        )
    })
}

impl Request<'_> {
    pub fn absolute(&self, path: &str) -> Result<PathBuf> {
        classed(self.storage().resolve(Path::new(path)))
    }

    pub(crate) fn storage(&self) -> &firesteel_files::Storage {
        self.driver().storage()
    }

    pub(super) fn with_catalog<T>(
        &self,
        work: impl FnOnce(&mut Catalog) -> Result<T>,
    ) -> Result<T> {
        let (location, mut catalog) = (
            self.absolute(&self.session.text("spark.sql.warehouse.dir"))?,
            self.session.application.catalog.lock(),
        );
        catalog.databases.entry(DEFAULT.into()).or_insert(Database {
            comment: "default database".into(),
            location,
            tables: BTreeMap::new(),
        });
        work(&mut catalog)
    }

    /// An empty name means the current one.
    pub(super) fn database_name(&self, name: &[String]) -> Result<String> {
        match name {
            [] => Ok(self.session.database()),
            [only] => Ok(only.to_lowercase()),
            [catalog, name] if catalog.eq_ignore_ascii_case(CATALOG) => Ok(name.to_lowercase()),
            _ => Err(analysis!(
                "REQUIRES_SINGLE_PART_NAMESPACE",
                "{} is not in {CATALOG}, which is the only catalog.",
                quote_all(name)
            )),
        }
    }

    pub(super) fn with_database<T>(
        &self,
        name: &str,
        work: impl FnOnce(&mut Database) -> Result<T>,
    ) -> Result<T> {
        self.with_catalog(|catalog| {
            let suggestion = if catalog.databases.contains_key(name) {
                String::new()
            } else {
                nearest(name, catalog.databases.keys())
            };
            work(catalog.databases.get_mut(name).ok_or_else(|| {
                analysis!("SCHEMA_NOT_FOUND", "There is no database called `{name}`.{suggestion}")
                    .with("schemaName", quote_all(&[CATALOG.to_owned(), name.to_owned()]))
            })?)
        })
    }

    pub(super) fn full_name(&self, name: &[String]) -> Result<[String; 2]> {
        let (own, database) = name.split_last().expect("a name has a part");
        Ok([self.database_name(database)?, own.to_lowercase()])
    }

    pub(super) fn find(&self, name: &[String]) -> Result<Option<Found>> {
        let [database, own] = self.full_name(name)?;
        let mut state = self.session.state.lock();
        let view = state.views.get(&own).filter(|_| name.len() == 1).cloned();
        if let Some(view) = view.filter(|_| state.within_views.reads(&own)) {
            return Ok(Some(Found::Temporary(view)));
        }
        drop(state);
        self.with_catalog(|catalog| match &*database {
            GLOBAL => Ok(catalog.global_views.get(&own).cloned().map(Found::Temporary)),
            _ => Ok(catalog
                .databases
                .get(&database)
                .and_then(|it| it.tables.get(&own))
                .map(|table| Found::Lasting(table.clone(), [database.clone(), own.clone()]))),
        })
    }

    pub(super) fn get(&self, name: &[String]) -> Result<Found> {
        self.find(name)?.ok_or_else(|| self.not_found(name))
    }

    pub(super) fn not_found(&self, name: &[String]) -> Error {
        let tables = self.full_name(name).and_then(|[database, _]| {
            self.with_database(&database, |it| Ok(Vec::from_iter(it.tables.keys().cloned())))
        });
        let known = Vec::from_iter(
            self.session.state.lock().views.keys().cloned().chain(tables.unwrap_or_default()),
        );
        let current = [CATALOG.to_owned(), self.session.database()];
        analysis!(
            "TABLE_OR_VIEW_NOT_FOUND",
            "There is no table or view called {}.{}",
            quote_all(name),
            nearest(&name[name.len() - 1], known)
        )
        .with("relationName", quote_all(name))
        .with(
            "searchPath",
            format!("[`system`.`builtin`, `system`.`session`, {}]", quote_all(&current)),
        )
    }

    /// A table of files, which a command wants to change.
    pub(super) fn stored_table(&self, name: &[String]) -> Result<(Table, Files, [String; 2])> {
        match self.get(name)? {
            Found::Lasting(ref table @ Table { content: Content::Files(ref files), .. }, name) => {
                Ok((table.clone(), files.clone(), name))
            }
            _ => Err(analysis!(
                "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                "{} is a view, and this needs a table.",
                quote_all(name)
            )),
        }
    }

    pub(super) fn source(&self, table: &Table, files: &Files) -> Result<Source> {
        let (stored, partitions) = table.split();
        let reading =
            Reading::new(self, files.format, &files.options, Type::record(stored.to_vec()))?;
        let (location, registry) = (files.location.clone(), files.partitions.clone());
        Source::of_table(self, reading, location, partitions.to_vec(), registry)
    }

    pub(crate) fn table(&self, name: &[String]) -> Result<Relation> {
        let (table, [database, own]) = match self.get(name)? {
            Found::Temporary(view) => {
                return Ok(self.read_temporary_view(&view, name)?.qualified(name));
            }
            Found::Lasting(table, name) => (table, name),
        };
        let relation = match &table.content {
            Content::Files(files) => {
                self.pad_on_read(Relation::scan(self.source(&table, files)?.into_table()))?
            }
            Content::View(definition) => {
                self.read_view(&[database.clone(), own.clone()], definition)?
            }
        };
        Ok(relation.qualified(&[CATALOG.into(), database, own]))
    }
}
