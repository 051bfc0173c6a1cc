//! `MERGE`, `UPDATE` and `DELETE`, as one query that gives a row for each change.
//!
//! The target is joined with the source, each row finds the first clause that applies to it, and
//! that clause gives its values. So the source is read once, and every condition is tested once.
//! How the changes are stored is left to the table.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_parser::ast::{self, Join, JoinKind, JoinOn, Name};
use firesteel_parser::command::{Assignments, EditAction, EditClause, EditRows, Matching};
use firesteel_plan::{Operator, Plan, Write};
use firesteel_tables::{EditRequest, RowChange, Table};
use firesteel_types::{Field, Result, Type, analysis, quote_all, unsupported};

use crate::expressions::ExprContext;
use crate::{Column, Relation, Resolver, Scope, Statement, as_versioned};

const EVOLVES_BY_DEFAULT: &str = "spark.databricks.delta.schema.autoMerge.enabled";
/// Stands for a matched row to which no clause applies.
const NO_CLAUSE: i64 = -1;

/// The rows that may change, and the names that their columns have.
struct Candidates {
    plan: Plan,
    /// All the target's columns, with any that it is to gain.
    target: Scope,
    source: Scope,
    /// What a `MATCHED` clause can name.
    both: Scope,
    /// The target's columns that exist already, which is what a `BY SOURCE` clause can name.
    old_target: Scope,
    evolves_schema: bool,
}

impl Candidates {
    fn scope_of(&self, clause: &EditClause) -> Scope {
        match clause.matching {
            Matching::Both => self.both.clone(),
            Matching::SourceOnly => self.source.clone(),
            Matching::TargetOnly => self.old_target.clone(),
        }
    }

    /// Computes a value for each row, and gives the expression that reads it.
    fn add_column(&mut self, name: &str, value: Expr) -> Attribute {
        let attr = Attribute::new(name, value.ty.clone());
        self.plan = self.plan.take().then(Operator::Project(vec![(attr.clone(), value)]));
        attr
    }
}

impl Resolver<'_> {
    pub(super) fn edit(&mut self, edit: &EditRows) -> Result<Statement> {
        check_reachable(&edit.clauses)?;
        let operation = match (&edit.source, &edit.clauses[0].action) {
            (Some(_), _) => "MERGE",
            (None, EditAction::Delete) => "DELETE",
            (None, _) => "UPDATE",
        };
        let named = self.query(&edit.target)?;
        let table = self.table_behind(&named, operation)?;
        let source = edit.source.as_ref().map(|(query, _)| self.query(query)).transpose()?;
        let by_default = self.session.settings().chosen(EVOLVES_BY_DEFAULT);
        let evolves_schema =
            edit.evolves_schema || by_default.is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let new_fields = match &source {
            Some(source) if evolves_schema => {
                self.assigned_source_fields(edit, &source.scope, &named.scope)
            }
            _ => Vec::new(),
        };
        // It does not matter which of several rows of the source deletes a row.
        let mut matched = edit.clauses.iter().filter(|clause| clause.matching == Matching::Both);
        let allows_repeats = matched
            .all(|clause| clause.condition.is_none() && change_of(clause) == RowChange::Delete);
        let changes = edit.clauses.iter().map(change_of).collect();
        let request = EditRequest { operation, changes, allows_repeats, new_fields };
        let checked = as_versioned(&*table, operation)?.edit(self.session, request)?;

        let mut target = Relation::scan(checked.rows).with_padded_chars(&self.builder)?;
        let identifiers = target.scope.columns.split_off(target.scope.columns.len() - 2);
        let fields = target.fields();
        let target = named_like(target, &named);
        let old_count = named.scope.columns.len();
        let (mut rows, clause_number) = match source {
            Some(source) => {
                let sides =
                    Sides { target, old_count, source, target_marker: identifiers[0].expr() };
                self.merged_rows(edit, sides, evolves_schema, allows_repeats)?
            }
            None => (self.filtered_rows(target, &edit.clauses[0])?, Expr::int(0)),
        };

        // For each column, the value that each clause gives it.
        let mut choices: Vec<Vec<(Expr, Expr)>> = vec![Vec::new(); fields.len()];
        let mut changes = Vec::new();
        for (number, clause) in edit.clauses.iter().enumerate() {
            let applies =
                self.builder.call("=", [clause_number.clone(), Expr::int(number as i64)])?;
            changes.push((applies.clone(), Expr::int(change_of(clause) as i64)));
            for (column, value) in
                choices.iter_mut().zip(self.new_values(&mut rows, clause, &fields)?)
            {
                column.push((applies.clone(), value));
            }
        }
        let mut computed = Vec::new();
        for (field, column) in fields.iter().zip(choices) {
            let ty = field.ty.relaxed();
            computed
                .push((Attribute::new(&field.name, ty.clone()), first_of(column, Expr::null(ty))));
        }
        let mut columns: Vec<Attribute> = computed.iter().map(|(attr, _)| attr.clone()).collect();
        rows.plan = rows.plan.then(Operator::Project(computed));
        columns.extend(identifiers.into_iter().map(|column| column.attr));
        columns
            .push(rows.add_column("change", first_of(changes, Expr::int(RowChange::Keep as i64))));

        let write = rows.plan.then(Operator::Write(Write { target: checked.write, columns }));
        let write = Relation::new(write, Vec::new());
        Ok(Statement::Edit { write, counts: checked.counts, is_merge: edit.source.is_some() })
    }

    /// The table that `target` is all of. A view or a DataFrame may stand for it.
    fn table_behind(&self, target: &Relation, operation: &str) -> Result<Arc<dyn Table>> {
        let mut found = None;
        target.plan.walk(&mut |op| {
            if let Operator::Scan(scan) = op {
                found = Some(scan.table.clone());
            }
        });
        if let Some(table) = found {
            let whole = Relation::scan(table.clone());
            let is_padded_whole = || {
                Ok::<_, firesteel_types::Error>(
                    whole.clone().with_padded_chars(&self.builder)?.same_semantics(target),
                )
            };
            if whole.same_semantics(target) || is_padded_whole()? {
                return Ok(table);
            }
        }
        Err(unsupported!("{operation} of a view or a query that is not the whole of one table"))
    }

    /// The source's columns that some clause stores under their own names.
    fn assigned_source_fields(
        &self,
        edit: &EditRows,
        source: &Scope,
        target: &Scope,
    ) -> Vec<Field> {
        let is_field = |name: &[String]| {
            self.assigned_place(target, name).is_ok_and(|(_, within)| !within.is_empty())
        };
        let is_assigned = |column: &&Column| {
            edit.clauses.iter().any(|clause| match &clause.action {
                EditAction::Delete => false,
                EditAction::Update(Assignments::All) | EditAction::Insert(Assignments::All) => true,
                EditAction::Update(Assignments::Listed(listed))
                | EditAction::Insert(Assignments::Listed(listed)) => {
                    let columns = listed.iter().filter(|(name, _)| !is_field(name));
                    let mut last_parts = columns.filter_map(|(name, _)| name.last());
                    last_parts.any(|part| self.settings().same_name(part, &column.name))
                }
            })
        };
        source.columns.iter().filter(is_assigned).map(Column::field).collect()
    }

    /// The rows that an `UPDATE` or a `DELETE` changes.
    fn filtered_rows(&mut self, mut target: Relation, clause: &EditClause) -> Result<Candidates> {
        if let Some(condition) = &clause.condition {
            target = self.filter(target, condition)?;
        }
        Ok(Candidates {
            plan: target.plan,
            source: Scope::default(),
            both: target.scope.clone(),
            old_target: target.scope.clone(),
            target: target.scope,
            evolves_schema: false,
        })
    }

    /// The rows that a `MERGE` must report, and the number of the clause that applies to each.
    fn merged_rows(
        &mut self,
        edit: &EditRows,
        sides: Sides,
        evolves_schema: bool,
        allows_repeats: bool,
    ) -> Result<(Candidates, Expr)> {
        let Sides { mut target, old_count, source, target_marker } = sides;
        let (source_query, condition) = edit.source.clone().expect("a MERGE has a source");
        let has = |matching| edit.clauses.iter().any(|clause| clause.matching == matching);
        let kind = match (has(Matching::TargetOnly), has(Matching::SourceOnly)) {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };
        let on = JoinOn::Condition(Some(condition));
        let join =
            Join { left: edit.target.clone(), right: source_query, kind, on, is_lateral: false };
        let source_marker = Attribute::new("from_source", Type::Boolean);
        let source =
            source.then(Operator::Project(vec![(source_marker.clone(), Expr::boolean(true))]));
        let whole_target = target.scope.clone();
        target.scope.columns.truncate(old_count);
        let Relation { plan, scope: both } = self.join_resolved(&join, target, source)?;
        let part = |columns: &[Column]| Scope { columns: columns.to_vec(), ..both.clone() };
        let mut rows = Candidates {
            plan,
            target: whole_target,
            old_target: part(&both.columns[..old_count]),
            source: part(&both.columns[old_count..]),
            both,
            evolves_schema,
        };

        let mut choose = |matching, otherwise| -> Result<Expr> {
            let mut choices = Vec::new();
            for (number, clause) in
                edit.clauses.iter().enumerate().filter(|(_, it)| it.matching == matching)
            {
                let condition = clause.condition.clone().unwrap_or(ast::Expr::boolean(true));
                let scope = rows.scope_of(clause);
                let mut context = ExprContext::new(&scope);
                choices.push((self.condition(&mut context, &condition)?, Expr::int(number as i64)));
                rows.plan = self.place(rows.plan.take(), context.hoisted)?;
            }
            Ok(first_of(choices, otherwise))
        };
        let unreported = Expr::null(Type::Int);
        let unchanged = if allows_repeats { unreported.clone() } else { Expr::int(NO_CLAUSE) };
        let for_both = choose(Matching::Both, unchanged)?;
        let for_source = choose(Matching::SourceOnly, unreported.clone())?;
        let for_target = choose(Matching::TargetOnly, unreported)?;
        let is_absent = |marker: Expr| self.builder.call("isnull", [marker.nullable(true)]);
        let by_side = vec![
            (is_absent(target_marker)?, for_source),
            (is_absent(source_marker.expr())?, for_target),
        ];
        let number = rows.add_column("clause", first_of(by_side, for_both)).expr();
        let is_reported = self.builder.call("isnotnull", [number.clone()])?;
        rows.plan = rows.plan.then(Operator::Filter(vec![is_reported]));
        Ok((rows, number))
    }

    /// What a clause gives each of the target's columns. A delete gives nothing.
    fn new_values(
        &mut self,
        rows: &mut Candidates,
        clause: &EditClause,
        fields: &[Field],
    ) -> Result<Vec<Expr>> {
        let (assignments, mut values): (_, Vec<Expr>) = match &clause.action {
            EditAction::Delete => return Ok(Vec::new()),
            EditAction::Update(assignments) => {
                (assignments, rows.target.columns.iter().map(|it| it.attr.expr()).collect())
            }
            EditAction::Insert(assignments) => {
                (assignments, fields.iter().map(|it| Expr::null(it.ty.relaxed())).collect())
            }
        };
        let Assignments::Listed(listed) = assignments else {
            for (value, field) in values.iter_mut().zip(fields) {
                match rows.source.find(std::slice::from_ref(&field.name), self.settings())? {
                    Some(found) => *value = self.stored_as(found.column.expr(), field)?,
                    None if rows.evolves_schema => {}
                    None => {
                        return Err(analysis!(
                            "DELTA_MERGE_UNRESOLVED_EXPRESSION",
                            "* takes `{}` from the source, which has no such column. List the columns.",
                            field.name
                        ));
                    }
                }
            }
            return Ok(values);
        };

        let scope = rows.scope_of(clause);
        let mut assigned: Vec<Name> = Vec::new();
        for (name, written) in listed {
            let (position, path) = self.assigned_place(&rows.target, name)?;
            let place: Name = [&fields[position].name]
                .into_iter()
                .chain(path)
                .map(|it| self.settings().folded(it))
                .collect();
            if assigned
                .iter()
                .any(|earlier| earlier.starts_with(&place) || place.starts_with(earlier))
            {
                return Err(analysis!(
                    "DELTA_CONFLICT_SET_COLUMN",
                    "{} is given two values.",
                    quote_all(name)
                ));
            }
            assigned.push(place);
            let mut context = ExprContext::new(&scope);
            let value = self.value(&mut context, written)?;
            rows.plan = self.place(rows.plan.take(), context.hoisted)?;
            values[position] =
                self.with_assigned(values[position].clone(), &fields[position], path, value)?;
        }
        Ok(values)
    }

    /// The position of the column that a name starts with, and the fields within it that follow.
    fn assigned_place<'n>(
        &self,
        target: &Scope,
        name: &'n [String],
    ) -> Result<(usize, &'n [String])> {
        let found = target.find(name, self.settings())?;
        let place = found.and_then(|found| {
            let position =
                target.columns.iter().position(|column| column.attr == found.column.attr)?;
            Some((position, &name[found.parts_used..]))
        });
        place.ok_or_else(|| ExprContext::new(target).unknown_column(name))
    }

    /// `whole`, with `value` at `path` within it. A null struct gains the one field.
    fn with_assigned(
        &self,
        whole: Expr,
        field: &Field,
        path: &[String],
        value: Expr,
    ) -> Result<Expr> {
        let Some((first, rest)) = path.split_first() else { return self.stored_as(value, field) };
        let inner_fields = field.ty.fields();
        let Some(changed) =
            inner_fields.iter().position(|it| self.settings().same_name(&it.name, first))
        else {
            return Err(analysis!("FIELD_NOT_FOUND", "`{}` has no field `{first}`.", field.name));
        };
        let mut parts = Vec::new();
        for (position, inner) in inner_fields.iter().enumerate() {
            let mut part = self.builder.field(whole.clone(), position)?;
            if position == changed {
                part = self.with_assigned(part, inner, rest, value.clone())?;
            }
            parts.push((inner.name.clone(), part));
        }
        self.converted(self.builder.record(parts)?, field)
    }

    /// The fields of structs are matched by name.
    fn stored_as(&self, value: Expr, field: &Field) -> Result<Expr> {
        self.converted(self.builder.rearranged(value, &field.ty, false)?, field)
    }
}

/// The inputs of a `MERGE`.
struct Sides {
    target: Relation,
    /// How many of the target's columns exist already.
    old_count: usize,
    source: Relation,
    /// It is null only in a row that has no part from the target.
    target_marker: Expr,
}

fn change_of(clause: &EditClause) -> RowChange {
    match clause.action {
        EditAction::Delete => RowChange::Delete,
        EditAction::Update(_) => RowChange::Update,
        EditAction::Insert(_) => RowChange::Insert,
    }
}

/// Gives the columns of `rows` the names, aliases and DataFrames by which the statement knows them.
fn named_like(rows: Relation, named: &Relation) -> Relation {
    let qualifier = named.scope.columns[0].qualifier.clone();
    let mut rows = rows.qualified(&qualifier).standing_for(named);
    rows.scope.tags = named.scope.tags.clone();
    rows
}

/// The value beside the first condition that holds. Later values are not computed for that row.
fn first_of(choices: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if choices.is_empty() {
        return otherwise;
    }
    let ty = otherwise.ty.clone();
    let args =
        choices.into_iter().flat_map(|(condition, value)| [condition, value]).chain([otherwise]);
    Expr::new(ExprKind::Case, args.collect(), ty).nullable(true)
}

/// A clause with no condition leaves no rows for a later one of its kind.
fn check_reachable(clauses: &[EditClause]) -> Result<()> {
    if clauses.is_empty() {
        return Err(analysis!("MERGE_WITHOUT_WHEN", "A MERGE needs a WHEN clause."));
    }
    for (position, clause) in clauses.iter().enumerate() {
        let has_later =
            clauses[position + 1..].iter().any(|later| later.matching == clause.matching);
        if clause.condition.is_none() && has_later {
            let kind = match clause.matching {
                Matching::Both => "MATCHED",
                Matching::SourceOnly => "NOT_MATCHED_BY_TARGET",
                Matching::TargetOnly => "NOT_MATCHED_BY_SOURCE",
            };
            return Err(analysis!(
                &format!("NON_LAST_{kind}_CLAUSE_OMIT_CONDITION"),
                "Of several clauses of one kind, only the last may have no condition."
            ));
        }
    }
    Ok(())
}
