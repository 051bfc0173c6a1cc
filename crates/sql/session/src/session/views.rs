//! Making, reading and dropping views.
//!
//! A view of a DataFrame is that DataFrame. A view of SQL text is resolved again at each use, so
//! it follows the tables, views, functions and files beneath it, and draws new random numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_functions::coercion::is_assignable;
use firesteel_parser::ast::{Mode, Query};
use firesteel_parser::command::{CreateView, Lifetime, SaveMode};
use firesteel_types::{Field, Result, Type, analysis, quote_all};

use super::catalog::{Content, Table};
use super::commands::Resolve;
use crate::{Relation, Request};

const DEEPEST_NESTING: usize = 100;

/// A temporary one.
#[derive(Clone)]
pub(super) struct View {
    pub(super) name: String,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    Frame(Arc<Relation>),
    Text(Arc<Definition>),
}

/// A view's query, and what gave its names their meanings when it was made.
pub(super) struct Definition {
    pub(super) text: String,
    query: Query,
    database: String,
    settings: BTreeMap<String, String>,
    /// The temporary views that it read. One that was made later does not hide a table from it.
    temporary_views: BTreeSet<String>,
    /// The query's columns, by whose names they are found again.
    query_columns: Vec<String>,
    /// The view's columns.
    fields: Vec<Field>,
    is_temporary: bool,
}

/// Where a session stands when it is resolving the query of a view.
#[derive(Clone, Default)]
pub(super) struct WithinViews {
    /// The full names of the views, with the innermost last.
    names: Vec<Vec<String>>,
    /// None if it sees every temporary view.
    visible: Option<BTreeSet<String>>,
    read: BTreeSet<String>,
}

impl WithinViews {
    /// Whether the query may read this temporary view, which is then noted.
    pub(super) fn reads(&mut self, view: &str) -> bool {
        let is_visible = self.visible.as_ref().is_none_or(|visible| visible.contains(view));
        if is_visible && !self.names.is_empty() {
            self.read.insert(view.to_owned());
        }
        is_visible
    }
}

impl Request<'_> {
    /// With `is_text`, the view keeps its query rather than what that resolves to now.
    pub(super) fn create_view(
        &self,
        view: &CreateView,
        is_text: bool,
        resolve: Resolve<'_>,
    ) -> Result<()> {
        let [database, own] = self.full_name(&view.name)?;
        let goes_ahead = |exists: bool, class| match view.mode {
            SaveMode::Error if exists => {
                let name = quote_all(&view.name);
                Err(analysis!(class, "{name} exists. Add OR REPLACE.").with("relationName", name))
            }
            mode => Ok(!exists || mode == SaveMode::Overwrite),
        };
        if view.lifetime == Lifetime::Lasting {
            let definition = self.define(view, &[database.clone(), own.clone()])?;
            return self.with_database(&database, |database| {
                if let Some(Content::Files(_)) = database.tables.get(&own).map(|it| &it.content) {
                    return Err(analysis!(
                        "EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE",
                        "`{own}` is a table, which a view cannot replace."
                    ));
                }
                let table = Table {
                    fields: definition.fields.clone(),
                    comment: None,
                    properties: BTreeMap::new(),
                    content: Content::View(definition),
                };
                if goes_ahead(database.tables.contains_key(&own), "TABLE_OR_VIEW_ALREADY_EXISTS")? {
                    database.tables.insert(own, table);
                }
                Ok(())
            });
        }
        let [name] = &view.name[..] else {
            return Err(analysis!(
                "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
                "A temporary view is in no database."
            ));
        };
        let body = if is_text {
            let is_global = view.lifetime == Lifetime::Application;
            let qualifier = is_global.then(|| super::catalog::GLOBAL.to_owned());
            let full_name = Vec::from_iter(qualifier.into_iter().chain([own.clone()]));
            Body::Text(self.define(view, &full_name)?)
        } else {
            let mut relation = resolve(&view.query)?;
            if !view.columns.is_empty() {
                relation = relation.with_names(&view.columns)?;
            }
            Body::Frame(Arc::new(relation))
        };
        self.with_views(view.lifetime, |views| {
            if goes_ahead(views.contains_key(&own), "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS")? {
                views.insert(own, View { name: name.clone(), body });
            }
            Ok(())
        })
    }

    fn define(&self, view: &CreateView, full_name: &[String]) -> Result<Arc<Definition>> {
        let is_temporary = view.lifetime != Lifetime::Lasting;
        let mut definition = Definition {
            text: view.text.clone(),
            query: view.query.clone(),
            database: self.session.database(),
            settings: self.session.all_chosen(),
            temporary_views: BTreeSet::new(),
            query_columns: Vec::new(),
            fields: Vec::new(),
            is_temporary,
        };
        let (relation, read) = self.resolve_within(full_name, &definition, None)?;
        if let Some(temporary) = read.first().filter(|_| !is_temporary) {
            return Err(analysis!(
                "INVALID_TEMP_OBJ_REFERENCE",
                "A lasting view cannot read the temporary view `{temporary}`. Add TEMPORARY."
            ));
        }
        definition.temporary_views = read;
        definition.fields = relation.fields();
        definition.query_columns = definition.fields.iter().map(|it| it.name.clone()).collect();
        let (given, count) = (view.columns.len(), definition.fields.len());
        if given != 0 && given != count {
            let cause = if given < count { "TOO_MANY" } else { "NOT_ENOUGH" };
            return Err(analysis!(
                &format!("CREATE_VIEW_COLUMN_ARITY_MISMATCH.{cause}_DATA_COLUMNS"),
                "The view has {given} names, and its query has {count} columns."
            ));
        }
        for (field, name) in definition.fields.iter_mut().zip(&view.columns) {
            field.name.clone_from(name);
        }
        self.builder.settings().check_distinct(definition.fields.iter().map(|it| &it.name))?;
        Ok(Arc::new(definition))
    }

    /// Also gives the temporary views that the query itself reads.
    fn resolve_within(
        &self,
        full_name: &[String],
        definition: &Definition,
        visible: Option<BTreeSet<String>>,
    ) -> Result<(Relation, BTreeSet<String>)> {
        let session = self.session.copy();
        {
            let mut state = session.state.lock();
            let mut names = std::mem::take(&mut state.within_views.names);
            if names.iter().any(|name| name == full_name) || names.len() == DEEPEST_NESTING {
                return Err(analysis!(
                    "RECURSIVE_VIEW",
                    "The view {} reads itself, or is more than {DEEPEST_NESTING} views deep.",
                    quote_all(full_name)
                ));
            }
            names.push(full_name.to_vec());
            state.within_views = WithinViews { names, visible, read: BTreeSet::new() };
            state.database.clone_from(&definition.database);
            state.settings.clone_from(&definition.settings);
        }
        let relation = self.in_session(&session, |run| run.resolve(&definition.query))?;
        let read = std::mem::take(&mut session.state.lock().within_views.read);
        Ok((relation, read))
    }

    pub(super) fn read_temporary_view(&self, view: &View, name: &[String]) -> Result<Relation> {
        match &view.body {
            Body::Frame(relation) => Ok(relation.with_new_attrs()),
            Body::Text(definition) => {
                // A global view's name has its database, but not the catalog.
                let parts = name.iter().skip(name.len().saturating_sub(2));
                self.read_view(&Vec::from_iter(parts.map(|it| it.to_lowercase())), definition)
            }
        }
    }

    /// The view's columns are found among its query's by name, and keep the types that they had.
    pub(super) fn read_view(&self, name: &[String], definition: &Definition) -> Result<Relation> {
        let visible = Some(definition.temporary_views.clone());
        let (mut relation, _) = self.resolve_within(name, definition, visible)?;
        let same = |a: &str, b: &str| self.builder.settings().same_name(a, b);
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (at, field) in definition.fields.iter().enumerate() {
            let wanted = &definition.query_columns[at];
            let count_in = |names: &[String]| names.iter().filter(|it| same(it, wanted)).count();
            let found = relation.scope.columns.iter().filter(|it| same(&it.name, wanted));
            let found = Vec::from_iter(found);
            if found.len() != count_in(&definition.query_columns) {
                return Err(analysis!(
                    "INCOMPATIBLE_VIEW_SCHEMA_CHANGE",
                    "The query of the view {} now has {} columns called `{wanted}`. Make the view \
                     again with CREATE OR REPLACE.",
                    quote_all(name),
                    found.len()
                ));
            }
            let column = found[count_in(&definition.query_columns[..at])];
            let ty = self.type_in_view(&column.attr.ty, field, definition)?;
            values.push(self.builder.with_mode(Mode::Ansi).cast(column.expr(), &ty)?);
            columns.push(column.renamed(&field.name));
        }
        relation = Relation::new(relation.plan, columns);
        Ok(relation.with_values(values))
    }

    /// A lasting view casts whatever it finds. A temporary one accepts only a narrower type.
    fn type_in_view(&self, found: &Type, field: &Field, definition: &Definition) -> Result<Type> {
        let wanted = field.ty.relaxed();
        if found.relaxed() == wanted {
            return Ok(found.clone());
        }
        let text = firesteel_functions::coercion::Text::Refused;
        let widest = self.builder.common_type([found, &wanted].into_iter(), text);
        let loses_nothing = widest.is_some_and(|widest| widest.relaxed() == wanted)
            || (wanted == Type::String && is_assignable(found, &wanted));
        if definition.is_temporary && !loses_nothing {
            return Err(analysis!(
                "CANNOT_UP_CAST_DATATYPE",
                "`{}` was {} when its view was made, and is now {}. Make the view again with \
                 CREATE OR REPLACE.",
                field.name,
                wanted.sql(),
                found.sql()
            ));
        }
        Ok(wanted)
    }

    pub(super) fn with_views<T>(
        &self,
        lifetime: Lifetime,
        work: impl FnOnce(&mut BTreeMap<String, View>) -> Result<T>,
    ) -> Result<T> {
        if lifetime == Lifetime::Application {
            self.with_catalog(|catalog| work(&mut catalog.global_views))
        } else {
            work(&mut self.session.state.lock().views)
        }
    }

    /// Says whether there was one.
    pub(super) fn drop_view(&self, lifetime: Lifetime, name: &str) -> Result<bool> {
        let view = self.with_views(lifetime, |views| Ok(views.remove(&name.to_lowercase())))?;
        let Some(view) = view else { return Ok(false) };
        // A view whose query no longer resolves has no cache that a query could read.
        if let Ok(relation) = self.read_temporary_view(&view, &[name.to_owned()]) {
            self.session.application.uncache(&relation);
        }
        Ok(true)
    }
}
