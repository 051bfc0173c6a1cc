//! A catalog's databases, and the edits by which they change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use firesteel_tables::{DEFAULT_NAMESPACE, Identifier, SESSION_CATALOG};
use firesteel_types::{Result, analysis, nearest, quote_all};

use crate::stored::Stored;

pub(crate) struct Databases(pub(crate) BTreeMap<String, Database>);

pub(crate) struct Database {
    pub(crate) comment: String,
    pub(crate) location: PathBuf,
    pub(crate) entries: BTreeMap<String, Stored>,
}

/// One step of a change. It has been checked against the state that it is applied to.
pub(crate) enum Edit {
    AddDatabase { name: String, comment: String, location: PathBuf },
    DropDatabase { name: String },
    Put { database: String, name: String, stored: Box<Stored> },
    Remove { database: String, name: String },
}

impl Databases {
    /// Only the default database, whose folder is the warehouse.
    pub(crate) fn new(warehouse: PathBuf) -> Self {
        let mut databases = Self(BTreeMap::new());
        databases.apply(Edit::AddDatabase {
            name: DEFAULT_NAMESPACE.to_owned(),
            comment: "default database".to_owned(),
            location: warehouse,
        });
        databases
    }

    pub(crate) fn named(&self, namespace: &[String]) -> Result<&Database> {
        let name = database_name(namespace)?;
        self.0.get(name).ok_or_else(|| {
            let suggestion = nearest(name, self.0.keys());
            analysis!("SCHEMA_NOT_FOUND", "There is no database called `{name}`.{suggestion}")
                .with("schemaName", quote_all(&[SESSION_CATALOG.to_owned(), name.to_owned()]))
        })
    }

    pub(crate) fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::AddDatabase { name, comment, location } => {
                self.0.insert(name, Database { comment, location, entries: BTreeMap::new() });
            }
            Edit::DropDatabase { name } => {
                self.0.remove(&name);
            }
            Edit::Put { database, name, stored } => {
                if let Some(database) = self.0.get_mut(&database) {
                    database.entries.insert(name, *stored);
                }
            }
            Edit::Remove { database, name } => {
                if let Some(database) = self.0.get_mut(&database) {
                    database.entries.remove(&name);
                }
            }
        }
    }
}

impl Edit {
    pub(crate) fn put(name: &Identifier, stored: Stored) -> Self {
        let database = name.namespace.join(".");
        Self::Put { database, name: name.name.clone(), stored: Box::new(stored) }
    }

    pub(crate) fn remove(name: &Identifier) -> Self {
        Self::Remove { database: name.namespace.join("."), name: name.name.clone() }
    }
}

/// Namespaces do not nest here.
pub(crate) fn database_name(namespace: &[String]) -> Result<&str> {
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
