//! Finds the table or view that a name stands for.
//!
//! A name of one part is a temporary view if there is one. Otherwise a name is completed with the
//! current catalog and namespace, and its first part may choose another catalog. A name such as
//! ``delta.`/data/events` `` is the versioned table at that path.

use std::sync::Arc;

use firesteel_catalog::PathCatalog;
use firesteel_tables::{Catalog, CatalogEntry, Identifier, SESSION_CATALOG};
use firesteel_types::{Error, Result, analysis, nearest, quote_all};

use crate::views::TemporaryView;
use crate::{Relation, Request};
use firesteel_resolver::{Found, QualifiedName, ResolveContext};

/// The namespace of the temporary views that all sessions share.
pub(crate) const GLOBAL_VIEWS: &str = "global_temp";

/// The full name of a database.
pub(crate) struct QualifiedNamespace {
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) parts: Vec<String>,
}

impl QualifiedNamespace {
    /// Whether it is the session catalog's namespace of this name.
    pub(crate) fn is(&self, name: &str) -> bool {
        self.catalog.name() == SESSION_CATALOG && self.parts == [name]
    }

    /// Its name within its catalog, as listings show it.
    pub(crate) fn name(&self) -> String {
        self.parts.join(".")
    }
}

impl Request<'_> {
    /// An empty name means the current namespace.
    pub(crate) fn qualify_namespace(&self, name: &[String]) -> QualifiedNamespace {
        let application = &self.session.application;
        let mut parts: Vec<String> = name.iter().map(|part| part.to_lowercase()).collect();
        // The session catalog always needs a database, so by itself its name may be a database's.
        if parts != [SESSION_CATALOG]
            && let Some(catalog) = parts.first().and_then(|first| application.catalog(first))
        {
            return QualifiedNamespace { catalog, parts: parts.split_off(1) };
        }
        let (catalog, current) = self.current_namespace();
        QualifiedNamespace {
            catalog: application.catalog(&catalog).expect("a catalog is never removed"),
            parts: if parts.is_empty() { current } else { parts },
        }
    }

    pub(crate) fn qualify_table(&self, name: &[String]) -> QualifiedName {
        let (last, qualifier) = name.split_last().expect("a name has a part");
        if let [source] = qualifier
            && last.contains('/')
            && let Ok(source) = self.session.application.source(source)
            && let Some(format) = source.table_format()
        {
            return QualifiedName {
                catalog: Arc::new(PathCatalog { source: source.name().to_owned(), format }),
                identifier: Identifier { namespace: Vec::new(), name: last.clone() },
            };
        }
        let QualifiedNamespace { catalog, parts } = self.qualify_namespace(qualifier);
        QualifiedName {
            catalog,
            identifier: Identifier { namespace: parts, name: last.to_lowercase() },
        }
    }

    fn temporary_view(&self, name: &[String]) -> Option<TemporaryView> {
        let (last, qualifier) = name.split_last()?;
        let key = last.to_lowercase();
        if qualifier.is_empty() {
            let mut state = self.session.state.lock();
            let view = state.views.get(&key).cloned()?;
            return state.within_views.may_read(&key).then_some(view);
        }
        if self.qualify_namespace(qualifier).is(GLOBAL_VIEWS) {
            return self.session.application.global_views.lock().get(&key).cloned();
        }
        None
    }

    pub(crate) fn find_name(&self, name: &[String]) -> Result<Option<Found>> {
        if let Some(view) = self.temporary_view(name) {
            return Ok(Some(Found::TemporaryView(view.name)));
        }
        let qualified = self.qualify_table(name);
        let entry = qualified.catalog.entry(self, &qualified.identifier)?;
        Ok(entry.map(|entry| Found::Entry(qualified, entry)))
    }

    /// The rows of a table or a view.
    pub(crate) fn read_table(&self, name: &[String]) -> Result<Relation> {
        if let Some(view) = self.temporary_view(name) {
            return Ok(self.read_temporary_view(&view, name)?.qualified(name));
        }
        let qualified = self.qualify_table(name);
        let QualifiedName { catalog, identifier } = &qualified;
        let relation = match catalog.entry(self, identifier)? {
            None => return Err(self.no_such_table(name)),
            Some(CatalogEntry::Table(_)) => Relation::scan(catalog.open_table(self, identifier)?)
                .with_padded_chars(&self.builder)?,
            Some(CatalogEntry::View(view, _)) => self.read_view(&qualified.parts(), &view)?,
        };
        Ok(relation.qualified(&qualified.parts()))
    }

    pub(crate) fn no_such_table(&self, name: &[String]) -> Error {
        let QualifiedName { catalog, identifier } = self.qualify_table(name);
        let mut known = catalog.list(self, &identifier.namespace).unwrap_or_default();
        known.extend(self.session.state.lock().views.keys().cloned());
        let (current_catalog, mut search_path) = self.current_namespace();
        search_path.insert(0, current_catalog);
        analysis!(
            "TABLE_OR_VIEW_NOT_FOUND",
            "There is no table or view called {}.{}",
            quote_all(name),
            nearest(&identifier.name, known)
        )
        .with("relationName", quote_all(name))
        .with(
            "searchPath",
            format!("[`system`.`builtin`, `system`.`session`, {}]", quote_all(&search_path)),
        )
    }
}
