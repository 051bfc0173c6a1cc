//! The catalog that a session has without Hive. As in Spark, its databases, tables and views last
//! as long as the application, and their files stay.
//!
//! A managed table's folder is in its database's, and goes when the table does. An external table's
//! files are never removed, except by a write that replaces them.
//!
//! This crate is internal: programs use `firesteel`.

mod alter;
mod create;
mod partitions;
mod stored;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_parser::command::SaveMode;
use firesteel_tables::{
    Catalog, CatalogEntry, DEFAULT_NAMESPACE, Identifier, Namespace, NewTable, PartitionSpec,
    SESSION_CATALOG, Table, TableChange, TableContext, TableWrite, ViewDefinition,
};
use firesteel_types::{Result, analysis, nearest, quote_all};
use parking_lot::Mutex;

use self::stored::{Stored, StoredTable};

/// Keeps its databases in the driver's memory.
#[derive(Default)]
pub struct MemoryCatalog {
    databases: Mutex<Databases>,
}

type Databases = BTreeMap<String, Database>;

struct Database {
    comment: String,
    location: PathBuf,
    entries: BTreeMap<String, Stored>,
}

impl MemoryCatalog {
    /// The default database is put in the warehouse of the first session that needs it.
    fn with_databases<T>(
        &self,
        context: &dyn TableContext,
        work: impl FnOnce(&mut Databases) -> Result<T>,
    ) -> Result<T> {
        let mut databases = self.databases.lock();
        if databases.is_empty() {
            let location =
                context.absolute_path(&context.settings().text("spark.sql.warehouse.dir"))?;
            let comment = "default database".to_owned();
            databases.insert(
                DEFAULT_NAMESPACE.to_owned(),
                Database { comment, location, entries: BTreeMap::new() },
            );
        }
        work(&mut databases)
    }

    fn with_database<T>(
        &self,
        context: &dyn TableContext,
        namespace: &[String],
        work: impl FnOnce(&mut Database) -> Result<T>,
    ) -> Result<T> {
        let name = database_name(namespace)?;
        self.with_databases(context, |databases| match databases.get_mut(name) {
            Some(database) => work(database),
            None => {
                let suggestion = nearest(name, databases.keys());
                Err(analysis!(
                    "SCHEMA_NOT_FOUND",
                    "There is no database called `{name}`.{suggestion}"
                )
                .with("schemaName", quote_all(&[SESSION_CATALOG.to_owned(), name.to_owned()])))
            }
        })
    }

    fn find(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<Stored>> {
        let database = database_name(&name.namespace)?;
        self.with_databases(context, |databases| {
            Ok(databases
                .get(database)
                .and_then(|database| database.entries.get(&name.name))
                .cloned())
        })
    }

    /// The session has found it a moment ago, so it is missing only if another has dropped it since.
    fn get(&self, context: &dyn TableContext, name: &Identifier) -> Result<Stored> {
        self.find(context, name)?
            .ok_or_else(|| analysis!("TABLE_OR_VIEW_NOT_FOUND", "{name} has just been dropped."))
    }

    fn table(&self, context: &dyn TableContext, name: &Identifier) -> Result<StoredTable> {
        match self.get(context, name)? {
            Stored::Table(table) => Ok(table),
            Stored::View(..) => Err(analysis!(
                "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                "{name} is a view, and this needs a table."
            )),
        }
    }
}

/// Namespaces do not nest here.
fn database_name(namespace: &[String]) -> Result<&str> {
    match namespace {
        [name] => Ok(name),
        _ => Err(analysis!(
            "REQUIRES_SINGLE_PART_NAMESPACE",
            "{} is not in {SESSION_CATALOG}, whose databases have names of one part, and does not \
             start with the name of another catalog.",
            quote_all(namespace)
        )),
    }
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

impl Catalog for MemoryCatalog {
    fn name(&self) -> &str {
        SESSION_CATALOG
    }

    fn namespaces(&self, context: &dyn TableContext) -> Result<Vec<Vec<String>>> {
        self.with_databases(context, |databases| {
            Ok(databases.keys().map(|name| vec![name.clone()]).collect())
        })
    }

    fn namespace(&self, context: &dyn TableContext, name: &[String]) -> Result<Namespace> {
        self.with_database(context, name, |database| {
            Ok(Namespace {
                comment: database.comment.clone(),
                location: Some(database.location.clone()),
            })
        })
    }

    fn list(&self, context: &dyn TableContext, namespace: &[String]) -> Result<Vec<String>> {
        self.with_database(context, namespace, |database| {
            Ok(database.entries.keys().cloned().collect())
        })
    }

    fn entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<CatalogEntry>> {
        Ok(self.find(context, name)?.map(|stored| match stored {
            Stored::Table(table) => CatalogEntry::Table(table.definition),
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
        self.with_databases(context, |databases| {
            if databases.contains_key(name) {
                return Ok(false);
            }
            let warehouse = &databases[DEFAULT_NAMESPACE].location;
            let location =
                namespace.location.unwrap_or_else(|| warehouse.join(format!("{name}.db")));
            let database =
                Database { comment: namespace.comment, location, entries: BTreeMap::new() };
            databases.insert(name.to_owned(), database);
            Ok(true)
        })
    }

    /// Its folder goes only if it is empty, since it may hold files that are not its tables'.
    fn drop_namespace(&self, context: &dyn TableContext, name: &[String]) -> Result<()> {
        let name = database_name(name)?;
        let Some(database) =
            self.with_databases(context, |databases| Ok(databases.remove(name)))?
        else {
            return Ok(());
        };
        let storage = context.storage();
        let is_folder = matches!(storage.inspect(&database.location), Ok(None));
        if is_folder && matches!(storage.has_entries(&database.location), Ok(false)) {
            // An empty folder that is left behind does no harm.
            let _ = storage.remove_tree(&database.location);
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
        self.with_database(context, &name.namespace, |database| {
            match (database.entries.get(&name.name), mode) {
                (Some(Stored::Table(_)), _) => Err(analysis!(
                    "EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE",
                    "`{}` is a table, which a view cannot replace.",
                    name.name
                )),
                (Some(Stored::View(..)), SaveMode::Error) => {
                    Err(analysis!("TABLE_OR_VIEW_ALREADY_EXISTS", "{name} exists. Add OR REPLACE.")
                        .with("relationName", name))
                }
                (Some(Stored::View(..)), SaveMode::Ignore | SaveMode::Append) => Ok(()),
                (Some(Stored::View(..)), SaveMode::Overwrite) | (None, _) => {
                    database.entries.insert(name.name.clone(), Stored::View(view, Options::new()));
                    Ok(())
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

    fn drop_entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<()> {
        if let Stored::Table(table) = self.get(context, name)? {
            table.release_files(context)?;
        }
        self.with_database(context, &name.namespace, |database| {
            database.entries.remove(&name.name);
            Ok(())
        })
    }

    fn partitions(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        spec: &PartitionSpec,
    ) -> Result<Vec<String>> {
        partitions::Partitions::of(self, context, name)?.list(spec)
    }
}
