//! Making, reading and dropping views.
//!
//! A view of a DataFrame is that DataFrame. A view of SQL text is resolved again at each use, so
//! it follows the tables, views, functions and files beneath it, and draws new random numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use firesteel_functions::coercion::{Text, is_assignable};
use firesteel_parser::ast::Mode;
use firesteel_parser::command::{CreateView, Lifetime, SaveMode};
use firesteel_plan::{Operator, Reuse};
use firesteel_resolver::{Column, ResolveContext, Resolver};
use firesteel_tables::ViewDefinition;
use firesteel_types::{Field, Result, Type, analysis, quote_all};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::names::GLOBAL_VIEWS;
use crate::{Relation, Request};

const DEEPEST_NESTING: usize = 100;

/// The keys are the views' names in lower case.
pub(crate) type TemporaryViews = BTreeMap<String, TemporaryView>;

/// A view of a session, or a global one of the application.
#[derive(Clone)]
pub(crate) struct TemporaryView {
    /// Its name as it was written.
    pub(crate) name: String,
    body: ViewBody,
}

#[derive(Clone)]
enum ViewBody {
    Frame(Arc<Relation>),
    Text(Arc<ViewDefinition>),
}

/// Where a session stands when it is resolving the query of a view.
#[derive(Clone, Default)]
pub(crate) struct WithinViews {
    /// The full names of the views, with the innermost last.
    names: Vec<Vec<String>>,
    /// The temporary views that the query may read. `None` stands for all.
    visible: Option<BTreeSet<String>>,
    /// Those that it has read.
    read: BTreeSet<String>,
    /// The views that have been resolved since the outermost one was entered, by their full names.
    /// Without these, views that each read the one before twice would take time that doubles.
    resolved: Arc<Mutex<HashMap<Vec<String>, Relation>>>,
}

impl WithinViews {
    /// Whether the query may read this temporary view, which is then noted.
    pub(crate) fn may_read(&mut self, view: &str) -> bool {
        let is_visible = self.visible.as_ref().is_none_or(|visible| visible.contains(view));
        if is_visible && !self.names.is_empty() {
            self.read.insert(view.to_owned());
        }
        is_visible
    }
}

impl Request<'_> {
    pub(crate) fn create_catalog_view(&self, view: &CreateView) -> Result<()> {
        let name = self.qualify_table(&view.name);
        let definition = self.define(view, &name.parts())?;
        name.catalog.create_view(self, &name.identifier, definition, view.mode)
    }

    /// Without a `fixed` relation, the view keeps its query.
    pub(crate) fn create_temporary_view(
        &self,
        view: &CreateView,
        fixed: Option<Relation>,
    ) -> Result<()> {
        let [name] = &view.name[..] else {
            return Err(analysis!(
                "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
                "A temporary view is in no database."
            ));
        };
        let key = name.to_lowercase();
        let body = match (fixed, view.lifetime) {
            (Some(relation), _) => ViewBody::Frame(Arc::new(relation)),
            (None, Lifetime::Application) => {
                ViewBody::Text(self.define(view, &[GLOBAL_VIEWS.to_owned(), key.clone()])?)
            }
            (None, _) => ViewBody::Text(self.define(view, std::slice::from_ref(&key))?),
        };
        self.with_views(view.lifetime, |views| match (views.contains_key(&key), view.mode) {
            (true, SaveMode::Error) => {
                let name = quote_all(&view.name);
                Err(analysis!(
                    "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS",
                    "{name} exists. Add OR REPLACE."
                )
                .with("relationName", name))
            }
            (true, SaveMode::Ignore | SaveMode::Append) => Ok(()),
            (true, SaveMode::Overwrite) | (false, _) => {
                views.insert(key, TemporaryView { name: name.clone(), body });
                Ok(())
            }
        })
    }

    pub(crate) fn rename_temporary_view(&self, old_name: &str, new_name: String) {
        let views = &mut self.session.state.lock().views;
        if let Some(view) = views.remove(&old_name.to_lowercase()) {
            views.insert(new_name.to_lowercase(), TemporaryView { name: new_name, ..view });
        }
    }

    /// Says whether there was one.
    pub(crate) fn drop_temporary_view(&self, lifetime: Lifetime, name: &str) -> bool {
        let Some(view) = self.with_views(lifetime, |views| views.remove(&name.to_lowercase()))
        else {
            return false;
        };
        // A view whose query no longer resolves has no cache that a query could read.
        if let Ok(relation) = self.read_temporary_view(&view, &[name.to_owned()]) {
            self.session.application.uncache(&relation);
        }
        true
    }

    pub(crate) fn read_temporary_view(
        &self,
        view: &TemporaryView,
        name: &[String],
    ) -> Result<Relation> {
        match &view.body {
            ViewBody::Frame(relation) => Ok(relation.read_again(Reuse::Recomputed)),
            ViewBody::Text(definition) => {
                // A global view's full name has its namespace, but not the catalog.
                let parts = &name[name.len().saturating_sub(2)..];
                let full_name: Vec<String> = parts.iter().map(|part| part.to_lowercase()).collect();
                self.read_view(&full_name, definition)
            }
        }
    }

    pub(crate) fn read_view(
        &self,
        name: &[String],
        definition: &ViewDefinition,
    ) -> Result<Relation> {
        let resolved = {
            let within = &self.session.state.lock().within_views;
            (!within.names.is_empty()).then(|| within.resolved.clone())
        };
        let Some(resolved) = resolved else { return self.resolve_view(name, definition) };
        if let Some(known) = resolved.lock().get(name) {
            return Ok(known.twin());
        }
        let relation = self.resolve_view(name, definition)?;
        // Each use of a view draws its own random numbers.
        if relation.plan.has(|op| op.is_volatile() || matches!(op, Operator::Sample(_))) {
            return Ok(relation);
        }
        let first_use = relation.twin();
        resolved.lock().insert(name.to_vec(), first_use.clone());
        Ok(first_use)
    }

    /// The view's columns are found among its query's by name, and keep the types that they had.
    fn resolve_view(&self, name: &[String], definition: &ViewDefinition) -> Result<Relation> {
        let visible = Some(definition.temporary_views.clone());
        let (query, _) = self.resolve_within(name, definition, visible)?;

        // A query may have several columns of one name, which are then told apart by their order.
        let settings = self.builder.settings();
        let mut namesakes: HashMap<String, Namesakes<'_>> = HashMap::default();
        for column in &query.scope.columns {
            namesakes.entry(settings.folded(&column.name)).or_default().found.push(column);
        }
        for wanted in &definition.query_columns {
            namesakes.entry(settings.folded(wanted)).or_default().expected += 1;
        }

        let mut columns = Vec::new();
        let mut values = Vec::new();
        for (field, wanted) in definition.fields.iter().zip(&definition.query_columns) {
            let group = namesakes.entry(settings.folded(wanted)).or_default();
            if group.found.len() != group.expected {
                return Err(analysis!(
                    "INCOMPATIBLE_VIEW_SCHEMA_CHANGE",
                    "The query of the view {} now has {} columns called `{wanted}`. Make the view \
                     again with CREATE OR REPLACE.",
                    quote_all(name),
                    group.found.len()
                ));
            }
            let column = group.found[group.taken];
            group.taken += 1;
            let ty = self.type_in_view(&column.attr.ty, field, definition)?;
            values.push(self.builder.with_mode(Mode::Ansi).cast(column.expr(), &ty)?);
            columns.push(column.renamed(&field.name));
        }
        Ok(Relation::new(query.plan, columns).with_values(values))
    }

    /// A catalog's view casts whatever it finds. A temporary one accepts only a narrower type.
    fn type_in_view(
        &self,
        found: &Type,
        field: &Field,
        definition: &ViewDefinition,
    ) -> Result<Type> {
        let wanted = field.ty.relaxed();
        if found.relaxed() == wanted {
            return Ok(found.clone());
        }
        let widest = self.builder.common_type([found, &wanted].into_iter(), Text::Refused);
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

    /// Checks a view's query, and records what gives its names their meanings now.
    fn define(&self, view: &CreateView, full_name: &[String]) -> Result<Arc<ViewDefinition>> {
        let (catalog, namespace) = self.current_namespace();
        let mut definition = ViewDefinition {
            text: view.text.clone(),
            query: view.query.clone(),
            catalog,
            namespace,
            settings: self.session.all_chosen(),
            temporary_views: BTreeSet::new(),
            query_columns: Vec::new(),
            fields: Vec::new(),
            is_temporary: view.lifetime != Lifetime::Lasting,
        };
        let (relation, views_read) = self.resolve_within(full_name, &definition, None)?;
        if !definition.is_temporary
            && let Some(temporary) = views_read.first()
        {
            return Err(analysis!(
                "INVALID_TEMP_OBJ_REFERENCE",
                "A lasting view cannot read the temporary view `{temporary}`. Add TEMPORARY."
            ));
        }
        definition.temporary_views = views_read;
        definition.fields = relation.fields();
        definition.query_columns =
            definition.fields.iter().map(|field| field.name.clone()).collect();

        let name_count = view.columns.len();
        let column_count = definition.fields.len();
        if name_count != 0 && name_count != column_count {
            let cause = if name_count < column_count { "TOO_MANY" } else { "NOT_ENOUGH" };
            return Err(analysis!(
                &format!("CREATE_VIEW_COLUMN_ARITY_MISMATCH.{cause}_DATA_COLUMNS"),
                "The view has {name_count} names, and its query has {column_count} columns."
            ));
        }
        for (field, name) in definition.fields.iter_mut().zip(&view.columns) {
            field.name.clone_from(name);
        }
        self.builder
            .settings()
            .check_distinct(definition.fields.iter().map(|field| &field.name))?;
        Ok(Arc::new(definition))
    }

    /// Resolves a view's query in a copy of this session that has the view's own settings and
    /// namespace. It also gives the temporary views that the query itself reads.
    fn resolve_within(
        &self,
        full_name: &[String],
        definition: &ViewDefinition,
        visible: Option<BTreeSet<String>>,
    ) -> Result<(Relation, BTreeSet<String>)> {
        let mut session = self.session.copy();
        let state = session.state.get_mut();
        let mut names = std::mem::take(&mut state.within_views.names);
        if names.iter().any(|name| name == full_name) || names.len() == DEEPEST_NESTING {
            return Err(analysis!(
                "RECURSIVE_VIEW",
                "The view {} reads itself, or is more than {DEEPEST_NESTING} views deep.",
                quote_all(full_name)
            ));
        }
        let is_outermost = names.is_empty();
        let resolved =
            if is_outermost { Arc::default() } else { state.within_views.resolved.clone() };
        names.push(full_name.to_vec());
        state.within_views = WithinViews { names, visible, read: BTreeSet::new(), resolved };
        state.catalog.clone_from(&definition.catalog);
        state.namespace.clone_from(&definition.namespace);
        state.settings.clone_from(&definition.settings);

        let relation =
            self.in_session(&session, |request| Resolver::new(request).query(&definition.query))?;
        Ok((relation, session.state.into_inner().within_views.read))
    }

    fn with_views<T>(&self, lifetime: Lifetime, work: impl FnOnce(&mut TemporaryViews) -> T) -> T {
        match lifetime {
            Lifetime::Application => work(&mut self.session.application.global_views.lock()),
            Lifetime::Session | Lifetime::Lasting => work(&mut self.session.state.lock().views),
        }
    }
}

/// The columns of a view's query that have one name.
#[derive(Default)]
struct Namesakes<'a> {
    found: Vec<&'a Column>,
    /// How many there were when the view was made.
    expected: usize,
    taken: usize,
}
