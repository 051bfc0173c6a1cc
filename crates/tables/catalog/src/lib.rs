//! The session's catalog, `spark_catalog`.
//!
//! As in Spark, its databases, tables and views last as long as the application, and their files
//! stay. Under `enableHiveSupport()` they are kept in a journal in the warehouse's folder, which
//! several processes can share.
//!
//! A managed table's folder is in its database's, and goes when the table does. An external table's
//! files are never removed, except by a write that replaces them.
//!
//! This crate is internal: programs use `firesteel`.

mod alter;
mod by_path;
mod create;
mod journal;
mod keeper;
mod partitions;
mod records;
mod state;
mod stored;

use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_parser::command::SaveMode;
use firesteel_tables::{
    Catalog, CatalogEntry, DEFAULT_NAMESPACE, Identifier, Namespace, NewTable, PartitionSpec,
    SESSION_CATALOG, Table, TableChange, TableContext, TableWrite, ViewDefinition,
};
use firesteel_types::{Error, Result, analysis};

pub use self::by_path::PathCatalog;
use self::keeper::Keeper;
use self::state::{Databases, Edit, database_name};
use self::stored::{Stored, StoredTable};

/// The catalog that every session starts in.
#[derive(Default)]
pub struct SessionCatalog {
    keeper: Keeper,
}

impl SessionCatalog {
    fn find(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<Stored>> {
        let database = database_name(&name.namespace)?;
        let found = self.keeper.read(context, |databases| {
            Ok(databases.0.get(database).and_then(|it| it.entries.get(&name.name)).cloned())
        })?;
        match found {
            Some(Stored::Table(table)) if table.moving_from.is_some() => {
                alter::finish_move(self, context, name, table).map(Some)
            }
            settled => Ok(settled),
        }
    }

    fn get(&self, context: &dyn TableContext, name: &Identifier) -> Result<Stored> {
        self.find(context, name)?.ok_or_else(|| just_dropped(name))
    }

    fn table(&self, context: &dyn TableContext, name: &Identifier) -> Result<StoredTable> {
        self.get(context, name)?.into_table(name)
    }
}

/// What is stored under a name that the session has found a moment ago.
fn stored_as(databases: &Databases, name: &Identifier) -> Result<Stored> {
    let stored = databases.named(&name.namespace)?.entries.get(&name.name);
    stored.cloned().ok_or_else(|| just_dropped(name))
}

fn just_dropped(name: &Identifier) -> Error {
    analysis!("TABLE_OR_VIEW_NOT_FOUND", "{name} has just been dropped.")
}

fn check_folder_name(name: &str) -> Result<()> {
    if !firesteel_tables::is_plain_name(name) {
        return Err(analysis!(
            "INVALID_SCHEMA_OR_RELATION_NAME",
            "`{name}` must have only letters, digits and underscores, since it names a folder."
        ));
    }
    Ok(())
}

impl Catalog for SessionCatalog {
    fn name(&self) -> &str {
        SESSION_CATALOG
    }

    fn namespaces(&self, context: &dyn TableContext) -> Result<Vec<Vec<String>>> {
        self.keeper.read(context, |databases| {
            Ok(databases.0.keys().map(|name| vec![name.clone()]).collect())
        })
    }

    fn namespace(&self, context: &dyn TableContext, name: &[String]) -> Result<Namespace> {
        self.keeper.read(context, |databases| {
            let database = databases.named(name)?;
            Ok(Namespace {
                comment: database.comment.clone(),
                location: Some(database.location.clone()),
            })
        })
    }

    fn list(&self, context: &dyn TableContext, namespace: &[String]) -> Result<Vec<String>> {
        self.keeper.read(context, |databases| {
            Ok(databases.named(namespace)?.entries.keys().cloned().collect())
        })
    }

    fn entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<CatalogEntry>> {
        Ok(self.find(context, name)?.map(|stored| match stored {
            Stored::Table(table) => CatalogEntry::Table(table.current_definition(context)),
            Stored::View(view, properties) => CatalogEntry::View(view, properties),
        }))
    }

    fn open_table(&self, context: &dyn TableContext, name: &Identifier) -> Result<Arc<dyn Table>> {
        self.table(context, name)?.open(context)
    }

    fn create_namespace(
        &self,
        context: &dyn TableContext,
        name: &[String],
        namespace: Namespace,
    ) -> Result<bool> {
        let name = database_name(name)?;
        check_folder_name(name)?;
        let mut is_new = false;
        self.keeper.update(context, |databases| {
            is_new = !databases.0.contains_key(name);
            let warehouse = &databases.0[DEFAULT_NAMESPACE].location;
            let location = namespace.location.clone();
            let edit = Edit::AddDatabase {
                name: name.to_owned(),
                comment: namespace.comment.clone(),
                location: location.unwrap_or_else(|| warehouse.join(format!("{name}.db"))),
            };
            Ok(Vec::from_iter(is_new.then_some(edit)))
        })?;
        Ok(is_new)
    }

    /// Its folder goes only if it is empty, since it may hold files that are not its tables'.
    fn drop_namespace(&self, context: &dyn TableContext, name: &[String]) -> Result<()> {
        let name = database_name(name)?;
        let mut location = None;
        self.keeper.update(context, |databases| {
            let Some(database) = databases.0.get(name) else { return Ok(Vec::new()) };
            if !database.entries.is_empty() {
                return Err(analysis!("SCHEMA_NOT_EMPTY", "`{name}` has just been given a table."));
            }
            location = Some(database.location.clone());
            Ok(vec![Edit::DropDatabase { name: name.to_owned() }])
        })?;
        let Some(location) = location else { return Ok(()) };
        let storage = context.storage();
        let is_folder = matches!(storage.inspect(&location), Ok(None));
        if is_folder && matches!(storage.has_entries(&location), Ok(false)) {
            // An empty folder that is left behind does no harm.
            let _ = storage.remove_tree(&location);
        }
        Ok(())
    }

    fn create_table(&self, context: &dyn TableContext, table: NewTable) -> Result<()> {
        create::create_table(self, context, table)
    }

    fn create_table_as(
        self: Arc<Self>,
        context: &dyn TableContext,
        table: NewTable,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        create::create_table_as(self, context, table)
    }

    fn create_view(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        view: Arc<ViewDefinition>,
        mode: SaveMode,
    ) -> Result<()> {
        self.keeper.update(context, |databases| {
            match (databases.named(&name.namespace)?.entries.get(&name.name), mode) {
                (Some(Stored::Table(_)), _) => Err(analysis!(
                    "EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE",
                    "`{}` is a table, which a view cannot replace.",
                    name.name
                )),
                (Some(Stored::View(..)), SaveMode::Error) => {
                    Err(analysis!("TABLE_OR_VIEW_ALREADY_EXISTS", "{name} exists. Add OR REPLACE.")
                        .with("relationName", name))
                }
                (Some(Stored::View(..)), SaveMode::Ignore | SaveMode::Append) => Ok(Vec::new()),
                (Some(Stored::View(..)), SaveMode::Overwrite) | (None, _) => {
                    Ok(vec![Edit::put(name, Stored::View(view.clone(), Options::new()))])
                }
            }
        })
    }

    fn alter(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        change: TableChange,
    ) -> Result<()> {
        alter::alter(self, context, name, change)
    }

    /// The name goes first, so that a kill cannot leave a table with only some of its files.
    fn drop_entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<()> {
        let mut dropped = self.get(context, name)?;
        self.keeper.update(context, |databases| {
            dropped = stored_as(databases, name)?;
            Ok(vec![Edit::remove(name)])
        })?;
        match dropped {
            Stored::Table(table) => table.release_files(context),
            Stored::View(..) => Ok(()),
        }
    }

    fn partitions(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        spec: &PartitionSpec,
    ) -> Result<Vec<String>> {
        if let Some(table) = self.table(context, name)?.versioned(context)? {
            return table.partition_names(context);
        }
        partitions::Partitions::of(self, context, name)?.list(spec)
    }
}
