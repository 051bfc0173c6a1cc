//! Passes a change to its catalog, after the checks that are the same for every catalog.

use firesteel_parser::command::Lifetime;
use firesteel_tables::{CatalogEntry, DEFAULT_NAMESPACE, Identifier, Namespace, TableContext};
use firesteel_types::{Result, analysis};

use crate::Request;
use crate::names::GLOBAL_VIEWS;
use firesteel_resolver::{CatalogChange, Found, QualifiedName};

impl Request<'_> {
    pub(super) fn change_catalog(&self, change: CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateDatabase { name, if_absent, comment, location } => {
                let location = location.map(|path| self.absolute_path(&path)).transpose()?;
                let namespace = Namespace { comment: comment.unwrap_or_default(), location };
                self.create_database(&name, namespace, if_absent)
            }
            CatalogChange::DropDatabase { name, if_exists, cascade } => {
                self.drop_database(&name, if_exists, cascade)
            }
            CatalogChange::CreateTable(catalog, table) => catalog.create_table(self, *table),
            CatalogChange::CreateView(view) => self.create_catalog_view(&view),
            CatalogChange::Alter(name, change) => {
                name.catalog.alter(self, &name.identifier, change)
            }
            CatalogChange::Drop { name, is_view, if_exists } => {
                self.drop_named(&name, is_view, if_exists)
            }
        }
    }

    fn create_database(
        &self,
        name: &[String],
        namespace: Namespace,
        if_absent: bool,
    ) -> Result<()> {
        let database = self.qualify_namespace(name);
        let is_created = !database.is(GLOBAL_VIEWS)
            && database.catalog.create_namespace(self, &database.parts, namespace)?;
        if !is_created && !if_absent {
            return Err(analysis!(
                "SCHEMA_ALREADY_EXISTS",
                "The database `{}` exists. Add IF NOT EXISTS.",
                database.name()
            ));
        }
        Ok(())
    }

    fn drop_database(&self, name: &[String], if_exists: bool, cascade: bool) -> Result<()> {
        let database = self.qualify_namespace(name);
        if database.is(DEFAULT_NAMESPACE) {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.DROP_DATABASE",
                "The default database cannot be dropped."
            ));
        }
        let names = match database.catalog.list(self, &database.parts) {
            Err(error) if if_exists && error.class() == "SCHEMA_NOT_FOUND" => return Ok(()),
            outcome => outcome?,
        };
        if !cascade && !names.is_empty() {
            return Err(analysis!(
                "SCHEMA_NOT_EMPTY",
                "The database `{}` has tables. Add CASCADE to drop them too.",
                database.name()
            ));
        }
        for name in names {
            let identifier = Identifier { namespace: database.parts.clone(), name };
            if let Some(entry) = database.catalog.entry(self, &identifier)? {
                self.drop_entry(
                    &QualifiedName { catalog: database.catalog.clone(), identifier },
                    &entry,
                )?;
            }
        }
        database.catalog.drop_namespace(self, &database.parts)
    }

    fn drop_named(&self, name: &[String], is_view: bool, if_exists: bool) -> Result<()> {
        match self.find_name(name)? {
            None if if_exists => Ok(()),
            None => Err(self.no_such_table(name)),
            Some(Found::TemporaryView(view)) => {
                let lifetime =
                    if name.len() == 1 { Lifetime::Session } else { Lifetime::Application };
                self.drop_temporary_view(lifetime, &view);
                Ok(())
            }
            Some(Found::Entry(name, entry))
                if matches!(entry, CatalogEntry::View(..)) == is_view =>
            {
                self.drop_entry(&name, &entry)
            }
            Some(Found::Entry(name, _)) => Err(analysis!(
                "WRONG_COMMAND_FOR_OBJECT_TYPE",
                "Use DROP {} for `{}`.",
                if is_view { "TABLE" } else { "VIEW" },
                name.identifier.name
            )),
        }
    }

    fn drop_entry(&self, name: &QualifiedName, entry: &CatalogEntry) -> Result<()> {
        // The caches of a table of files go when the catalog reports that its files have.
        let has_files = matches!(entry, CatalogEntry::Table(table) if table.location.is_some());
        if !has_files && let Ok(relation) = self.read_table(&name.parts()) {
            self.session.application.uncache(&relation);
        }
        name.catalog.drop_entry(self, &name.identifier)
    }
}
