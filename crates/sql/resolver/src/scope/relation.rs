//! A resolved query: its plan, and its columns as a user sees them.

use std::hash::BuildHasher;
use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Operator, Plan, Reuse, Semantics, Stored, ids, renumber};
use firesteel_types::{Field, Result, Type, Value, analysis};

use super::{Column, Scope, attrs};

/// A resolved query.
#[derive(Clone)]
pub struct Relation {
    /// What it computes. This may have more columns than show.
    pub plan: Plan,
    /// The names of its columns.
    pub scope: Scope,
}

impl Relation {
    /// A relation that shows these columns of `plan`, and can name no others.
    pub fn new(plan: Plan, columns: Vec<Column>) -> Self {
        Self { plan, scope: Scope::of(columns) }
    }

    pub(crate) fn one_row() -> Self {
        Self::new(Plan::one_row(), Vec::new())
    }

    /// No rows and no columns, which is what a command without results gives.
    pub fn nothing() -> Self {
        Self::rows(&[], Vec::new()).expect("there is no column to build")
    }

    /// These rows, each of which has a value for each of `fields`.
    pub fn rows(fields: &[Field], rows: Vec<Vec<Value>>) -> Result<Self> {
        let columns: Vec<Column> = fields.iter().map(Column::of).collect();
        Ok(Self::new(Stored::rows(&attrs(&columns), rows)?, columns))
    }

    /// Stored rows, whose columns are `fields`.
    pub fn stored(stored: Stored, fields: &[Field]) -> Self {
        let columns: Vec<Column> = fields.iter().map(Column::of).collect();
        Self::new(stored.plan(&attrs(&columns)), columns)
    }

    /// The columns that show.
    pub fn fields(&self) -> Vec<Field> {
        self.scope.columns.iter().map(Column::field).collect()
    }

    /// The same, as a struct.
    pub fn schema(&self) -> Type {
        Type::record(self.fields())
    }

    /// The plan's columns behind those that show.
    pub fn attrs(&self) -> Vec<Attribute> {
        attrs(&self.scope.columns)
    }

    /// An expression that reads each of the columns that show.
    pub(crate) fn exprs(&self) -> Vec<Expr> {
        self.scope.columns.iter().map(Column::expr).collect()
    }

    /// Whether its rows are in the driver already.
    pub fn is_local(&self) -> bool {
        matches!(&self.plan.op, Operator::Stored { data, .. } if matches!(**data, Stored::Local(_)))
    }

    /// Identifies its result, whatever its columns are called.
    pub fn semantics(&self) -> Semantics {
        self.plan.semantics(&self.attrs())
    }

    /// Whether both compute the same, whatever their columns are called.
    pub fn same_semantics(&self, other: &Self) -> bool {
        self.semantics() == other.semantics()
    }

    /// A hash that is equal for relations which compute the same.
    pub fn semantic_hash(&self) -> i32 {
        foldhash::fast::FixedState::default().hash_one(self.semantics()) as i32
    }

    /// Puts `op` on top of its plan. The same columns show.
    pub fn then(self, op: Operator) -> Self {
        Self { plan: self.plan.then(op), ..self }
    }

    /// Another use of it, which may be in one query with the first. `df.c` still finds its columns.
    pub fn read_again(&self, reuse: Reuse) -> Self {
        let nameable = self.scope.shown_and_hidden().chain(self.scope.dropped());
        let nameable = nameable.map(|column| column.attr.clone()).collect();
        let (plan, new_ids) = self.plan.read_again(nameable, reuse);

        let mut scope = Scope { tags: Vec::new(), ..self.scope.clone() };
        scope.change_columns(|_| true, |column| renumber(&mut column.attr, &new_ids));
        for column in scope.dropped.iter_mut().flat_map(Arc::make_mut) {
            renumber(&mut column.attr, &new_ids);
        }
        Self { plan, scope }
    }

    /// Another use of it, whose columns have nothing to do with those of the first.
    pub fn twin(&self) -> Self {
        let Self { plan, scope: Scope { columns, hidden, .. } } =
            self.read_again(Reuse::Recomputed);
        let mut scope = Scope { columns, hidden, ..Scope::default() };
        scope.change_columns(|_| true, Column::renew_identity);
        Self { plan, scope }
    }

    /// If it only reads a shared plan, drops the columns of that which no name can reach any more.
    /// A loop of self-joins would otherwise carry every earlier step's hidden keys in each leaf.
    pub(crate) fn forget_unnamed_shared_columns(&mut self) {
        if let Operator::Shared { columns, .. } = &mut self.plan.op {
            let nameable = self.scope.shown_and_hidden().chain(self.scope.dropped());
            let nameable = ids(nameable.map(|column| &column.attr));
            columns.retain(|column| nameable.contains(&column.attr.id));
        }
    }

    /// Gives its columns the names and identities of those of `original`, which has the same rows
    /// or more.
    pub fn standing_for(mut self, original: &Self) -> Self {
        for (column, old) in self.scope.columns.iter_mut().zip(&original.scope.columns) {
            *column = Column { attr: column.attr.clone(), ..old.clone() };
        }
        self.scope.ancestry = original.scope.ancestry.clone();
        self
    }

    /// Forgets the DataFrames that it was made from, as a checkpoint does.
    pub fn without_ancestry(mut self) -> Self {
        self.scope.ancestry = None;
        self
    }

    /// Gives all its columns this qualifier, as a table's alias does.
    pub fn qualified(mut self, qualifier: &[String]) -> Self {
        let qualifier: Arc<[String]> = qualifier.into();
        self.scope.hidden.retain(|column| column.is_file_metadata());
        self.scope.dropped.clear();
        self.scope.change_columns(|_| true, |column| column.qualifier = qualifier.clone());
        self
    }

    /// Gives each of its columns a new name.
    pub fn with_names(mut self, names: &[String]) -> Result<Self> {
        let columns = &self.scope.columns;
        if names.len() != columns.len() {
            return Err(analysis!(
                "ASSIGNMENT_ARITY_MISMATCH",
                "{} names were given for {} columns.",
                names.len(),
                columns.len()
            ));
        }
        let renamed =
            columns.iter().zip(names).map(|(column, name)| column.renamed(name)).collect();
        self.scope.show(renamed);
        Ok(self)
    }

    /// Puts a new column in the place of each one whose value changes, as `withColumn` would.
    pub(crate) fn with_replacements(mut self, values: Vec<Expr>) -> Self {
        let mut columns = self.scope.columns.clone();
        for (column, value) in columns.iter_mut().zip(&values) {
            if *value != column.expr() {
                column.renew_identity();
                column.qualifier = Arc::default();
            }
        }
        self.scope.show(columns);
        self.with_values(values)
    }

    /// Gives each column that shows a new value. It keeps its name and its identity.
    pub fn with_values(mut self, values: Vec<Expr>) -> Self {
        let mut computed = Vec::new();
        for (column, value) in self.scope.columns.iter_mut().zip(values) {
            if value != column.expr() {
                column.attr = Attribute::new(&column.name, value.ty.clone());
                column.nullable = value.nullable;
                computed.push((column.attr.clone(), value));
            }
        }
        self.then(Operator::Project(computed))
    }
}
