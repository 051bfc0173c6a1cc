//! The columns that a name can mean.

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr, Settings};
use firesteel_parser::ast::PlanId;
use firesteel_plan::{Operator, Plan, Reuse, Stored, renumber};
use firesteel_types::{Field, Result, Type, Value, analysis, quote_all};

use super::frames::{Ancestry, FormerIdentity};

/// A resolved query: its plan, and its columns as a user sees them.
#[derive(Clone)]
pub struct Relation {
    pub(crate) plan: Plan,
    pub(crate) scope: Scope,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) name: Arc<str>,
    /// Such as a database and a table.
    pub(crate) qualifier: Arc<[String]>,
    pub(crate) attr: Attribute,
    /// New for each alias, though that moves no data.
    pub(crate) identity: ColumnId,
    /// The first DataFrame that had that identity.
    pub(crate) origin: Option<PlanId>,
    pub(crate) formerly: Vec<FormerIdentity>,
    pub(crate) nullable: bool,
    pub(crate) metadata: Option<Arc<str>>,
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) columns: Vec<Column>,
    /// What `*` leaves out: a file's `_metadata`, and each side's key after `USING`.
    pub(crate) hidden: Vec<Column>,
    /// What each earlier step left out, which a filter or a sort may still read. The latest is last.
    pub(crate) dropped: Vec<Arc<[Column]>>,
    pub(crate) frames: Vec<Tagged>,
    pub(crate) ancestry: Option<Arc<Ancestry>>,
}

/// Some of the columns that a remote client's DataFrame had.
#[derive(Clone)]
pub(crate) struct Tagged {
    id: PlanId,
    columns: Vec<(Arc<str>, ColumnId)>,
    /// Whether nothing has been done to it since.
    is_direct: bool,
}

impl Tagged {
    pub(super) fn renew(&mut self, identities: &foldhash::HashMap<ColumnId, ColumnId>) {
        for (_, identity) in &mut self.columns {
            *identity = identities.get(identity).copied().unwrap_or(*identity);
        }
    }
}

impl Column {
    pub(crate) fn new(name: &str, attr: Attribute, nullable: bool) -> Self {
        Self {
            name: name.into(),
            qualifier: Arc::default(),
            attr,
            identity: Attribute::new_id(),
            origin: None,
            formerly: Vec::new(),
            nullable,
            metadata: None,
        }
    }

    pub(crate) fn of(field: &Field) -> Self {
        Self {
            metadata: field.metadata.clone(),
            ..Self::new(&field.name, Attribute::new(&field.name, field.ty.clone()), field.nullable)
        }
    }

    pub(crate) fn renamed(&self, name: &str) -> Self {
        Self {
            metadata: self.metadata.clone(),
            ..Self::new(name, self.attr.clone(), self.nullable)
        }
    }

    /// From here on, `df.c` of an earlier DataFrame does not mean it.
    pub(super) fn renew(&mut self) {
        (self.identity, self.origin) = (Attribute::new_id(), None);
        self.formerly.clear();
    }

    pub(crate) fn expr(&self) -> Expr {
        self.attr.expr().nullable(self.nullable)
    }

    pub(crate) fn field(&self) -> Field {
        Field {
            metadata: self.metadata.clone(),
            ..Field::new(&*self.name, self.attr.ty.clone(), self.nullable)
        }
    }

    pub(crate) fn is_in(&self, qualifier: &[String], settings: &Settings) -> bool {
        let mut own = self.qualifier.iter().rev();
        qualifier.iter().rev().all(|part| own.next().is_some_and(|it| settings.same_name(it, part)))
    }
}

pub(super) fn attrs(columns: &[Column]) -> Vec<Attribute> {
    columns.iter().map(|column| column.attr.clone()).collect()
}

/// The one column that a dotted name starts with, and how many of its parts that takes.
pub(super) fn find<'a>(
    columns: impl Iterator<Item = &'a Column> + Clone,
    parts: &[String],
    settings: &Settings,
) -> Result<Option<(&'a Column, usize)>> {
    for at in (0..parts.len().min(4)).rev() {
        let mut found = columns.clone().filter(|it| {
            settings.same_name(&it.name, &parts[at]) && it.is_in(&parts[..at], settings)
        });
        let Some(first) = found.next() else { continue };
        if found.any(|other| other.identity != first.identity) {
            let name = quote_all(&parts[..=at]);
            return Err(analysis!(
                "AMBIGUOUS_REFERENCE",
                "Several columns are called {name}. Give each table an alias, and name the one that you mean."
            )
            .with("name", name));
        }
        return Ok(Some((first, at + 1)));
    }
    Ok(None)
}

impl Scope {
    pub(crate) fn of(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub(super) fn find(
        &self,
        parts: &[String],
        settings: &Settings,
    ) -> Result<Option<(&Column, usize)>> {
        if let Some(found) = find(self.columns.iter(), parts, settings)? {
            return Ok(Some(found));
        }
        // The keys that `USING` hides go only by qualified names.
        let is_reachable = |it: &&Column| {
            &*it.name == "_metadata" || !settings.same_name(&it.name, &parts[0]) || parts.len() > 1
        };
        find(self.hidden.iter().filter(is_reachable), parts, settings)
    }

    /// The latest step that left out a column of this name decides, and may find it ambiguous.
    pub(super) fn find_dropped(
        &self,
        parts: &[String],
        settings: &Settings,
    ) -> Option<(&Column, usize)> {
        let mut steps = self.dropped.iter().rev();
        steps.find_map(|step| find(step.iter(), parts, settings).transpose())?.ok()
    }

    /// From the latest step back.
    pub(super) fn all_dropped(&self) -> impl Iterator<Item = &Column> {
        self.dropped.iter().rev().flat_map(|step| step.iter())
    }

    pub(super) fn tag(&mut self, id: PlanId, names: &[Option<String>], settings: &Settings) {
        self.frames.iter_mut().for_each(|frame| frame.is_direct = false);
        let is_named = |column: &&Column| {
            names
                .iter()
                .any(|name| name.as_ref().is_none_or(|name| settings.same_name(name, &column.name)))
        };
        if !names.is_empty() {
            let columns = self
                .columns
                .iter()
                .filter(is_named)
                .map(|it| (it.name.clone(), it.identity))
                .collect();
            self.frames.push(Tagged { id, columns, is_direct: true });
        }
    }

    pub(super) fn has_frame(&self, id: PlanId) -> bool {
        self.frames.iter().any(|frame| frame.id == id)
    }

    /// What is left of a DataFrame's columns, or of those with a given name.
    pub(super) fn of_frame(
        &self,
        id: PlanId,
        name: Option<&str>,
        sees_dropped: bool,
        settings: &Settings,
    ) -> Result<Vec<&Column>> {
        let still = |identity: ColumnId, dropped: bool| {
            self.columns
                .iter()
                .chain(&self.hidden)
                .chain(self.all_dropped().filter(|_| dropped))
                .find(|it| it.identity == identity)
        };
        for dropped in [false, sees_dropped] {
            let left = |frame: &Tagged| {
                let named = frame
                    .columns
                    .iter()
                    .filter(|(own, _)| name.is_none_or(|name| settings.same_name(own, name)));
                (
                    frame.is_direct,
                    Vec::from_iter(named.filter_map(|(_, identity)| still(*identity, dropped))),
                )
            };
            let mut found: Vec<_> = self
                .frames
                .iter()
                .filter(|it| it.id == id)
                .map(left)
                .filter(|(_, columns)| !columns.is_empty())
                .collect();
            found.sort_by_key(|(is_direct, _)| !is_direct);
            match &found[..] {
                [] => {}
                [_] | [(true, _), (false, _), ..] => return Ok(found.remove(0).1),
                _ => {
                    let name = name.unwrap_or("*");
                    return Err(analysis!(
                        "AMBIGUOUS_COLUMN_REFERENCE",
                        "`{name}` comes from a DataFrame that is on both sides of a join. Give each side an alias."
                    ));
                }
            }
        }
        Ok(Vec::new())
    }

    /// Shows other columns, and remembers those that go.
    pub(super) fn show(&mut self, columns: Vec<Column>) {
        let kept = foldhash::HashSet::from_iter(columns.iter().map(|it| it.identity));
        let old = std::mem::replace(&mut self.columns, columns);
        self.leave_out(old.into_iter().filter(|it| !kept.contains(&it.identity)).collect());
    }

    /// Remembers the columns that one step has taken away.
    pub(super) fn leave_out(&mut self, columns: Vec<Column>) {
        if !columns.is_empty() {
            self.dropped.push(columns.into());
        }
    }

    /// After an operator that passes on only the columns that show.
    pub(super) fn seal(&mut self) {
        self.hidden.clear();
        self.dropped.clear();
    }

    pub(super) fn allow_nulls(&mut self) {
        self.columns.iter_mut().chain(&mut self.hidden).for_each(|column| column.nullable = true);
    }
}

impl Relation {
    pub(crate) fn new(plan: Plan, columns: Vec<Column>) -> Self {
        Self { plan, scope: Scope::of(columns) }
    }

    pub(crate) fn one_row() -> Self {
        Self::new(Plan::one_row(), Vec::new())
    }

    /// What a command without results gives.
    pub(crate) fn nothing() -> Self {
        Self::rows(&[], Vec::new()).expect("there is nothing to build")
    }

    pub(crate) fn rows(fields: &[Field], rows: Vec<Vec<Value>>) -> Result<Self> {
        let columns = Vec::from_iter(fields.iter().map(Column::of));
        Ok(Self::new(Stored::rows(&attrs(&columns), rows)?, columns))
    }

    pub(crate) fn stored(stored: Stored, fields: &[Field]) -> Self {
        let columns = Vec::from_iter(fields.iter().map(Column::of));
        Self::new(stored.plan(&attrs(&columns)), columns)
    }

    pub fn fields(&self) -> Vec<Field> {
        self.scope.columns.iter().map(Column::field).collect()
    }

    pub fn schema(&self) -> Type {
        Type::record(self.fields())
    }

    /// Whether its rows are in the driver already.
    pub fn is_local(&self) -> bool {
        matches!(&self.plan.op, Operator::Stored { data, .. } if matches!(**data, Stored::Local(_)))
    }

    pub(crate) fn attrs(&self) -> Vec<Attribute> {
        attrs(&self.scope.columns)
    }

    pub(crate) fn then(self, op: Operator) -> Self {
        Self { plan: self.plan.then(op), ..self }
    }

    /// A copy that may be in one query with the original, and whose columns are new to users too.
    pub(crate) fn twin(&self) -> Self {
        let Self { plan, scope: Scope { mut columns, mut hidden, .. } } = self.with_new_attrs();
        columns.iter_mut().chain(&mut hidden).for_each(Column::renew);
        Self { plan, scope: Scope { columns, hidden, ..Scope::default() } }
    }

    /// A copy that may be in one query with the original, and whose columns keep their identities.
    pub(crate) fn with_new_attrs(&self) -> Self {
        self.read_again(Reuse::Recomputed)
    }

    pub(super) fn read_again(&self, reuse: Reuse) -> Self {
        let Scope { columns, hidden, .. } = &self.scope;
        let named = columns.iter().chain(hidden).chain(self.scope.all_dropped());
        let (plan, new_ids) =
            self.plan.read_again(named.map(|it| it.attr.clone()).collect(), reuse);
        let mut scope = Scope { frames: Vec::new(), ..self.scope.clone() };
        let dropped = scope.dropped.iter_mut().flat_map(Arc::make_mut);
        let columns = scope.columns.iter_mut().chain(&mut scope.hidden).chain(dropped);
        columns.for_each(|column| renumber(&mut column.attr, &new_ids));
        Self { plan, scope }
    }

    /// Gives its columns the identities of those of `original`, which has the same rows or more.
    pub(crate) fn standing_for(mut self, original: &Self) -> Self {
        for (column, old) in self.scope.columns.iter_mut().zip(&original.scope.columns) {
            *column = Column { attr: column.attr.clone(), ..old.clone() };
        }
        self.scope.ancestry = original.scope.ancestry.clone();
        self
    }

    pub(crate) fn qualified(mut self, qualifier: &[String]) -> Self {
        let qualifier: Arc<[String]> = qualifier.into();
        self.scope.hidden.retain(|column| &*column.name == "_metadata");
        self.scope.dropped.clear();
        self.scope
            .columns
            .iter_mut()
            .chain(&mut self.scope.hidden)
            .for_each(|column| column.qualifier = qualifier.clone());
        self
    }

    pub(crate) fn with_names(mut self, names: &[String]) -> Result<Self> {
        let (given, count) = (names.len(), self.scope.columns.len());
        if given != count {
            return Err(analysis!(
                "ASSIGNMENT_ARITY_MISMATCH",
                "{given} names were given for {count} columns."
            ));
        }
        self.scope.show(
            self.scope
                .columns
                .iter()
                .zip(names)
                .map(|(column, name)| column.renamed(name))
                .collect(),
        );
        Ok(self)
    }

    /// Puts a new column in the place of each one whose value changes, as `withColumn` would.
    pub(crate) fn with_replacements(mut self, values: Vec<Expr>) -> Self {
        let mut columns = self.scope.columns.clone();
        for (column, value) in columns.iter_mut().zip(&values) {
            if *value != column.expr() {
                column.renew();
                column.qualifier = Arc::default();
            }
        }
        self.scope.show(columns);
        self.with_values(values)
    }

    /// Gives each column that shows a new value.
    pub(crate) fn with_values(mut self, values: Vec<Expr>) -> Self {
        let mut computed = Vec::new();
        for (column, value) in self
            .scope
            .columns
            .iter_mut()
            .zip(values)
            .filter(|(column, value)| *value != column.expr())
        {
            (column.attr, column.nullable) =
                (Attribute::new(&column.name, value.ty.clone()), value.nullable);
            computed.push((column.attr.clone(), value));
        }
        self.then(Operator::Project(computed))
    }
}
