//! Steps that add, rename, drop or convert columns.

use firesteel_functions::Expr;
use firesteel_functions::coercion::is_assignable;
use firesteel_parser::ast::{self, Mode};
use firesteel_types::{Field, Result, Type, analysis};

use crate::expressions::ExprContext;
use crate::{Column, Relation, Resolver, Scope};

impl Resolver<'_> {
    /// Each change is an old name and a new one, and sees the changes before it.
    pub(super) fn rename_columns(
        &self,
        mut input: Relation,
        changes: &[(String, String)],
    ) -> Relation {
        let mut columns = input.scope.columns.clone();
        for (old, new) in changes {
            for column in
                columns.iter_mut().filter(|column| self.settings().same_name(&column.name, old))
            {
                *column = column.renamed(new);
            }
        }
        input.scope.show(columns);
        input
    }

    /// A new column takes the place of each one that has its name, or else goes last.
    pub(super) fn with_columns(
        &mut self,
        input: Relation,
        items: &[ast::Expr],
    ) -> Result<Relation> {
        if items.iter().any(|item| self.has_aggregate(item)) {
            return Err(analysis!(
                "MISSING_GROUP_BY",
                "A new column cannot be an aggregate. Give it a window with `over`."
            ));
        }
        let Relation { plan, mut scope } = input;
        let mut context = ExprContext::new(&scope);
        for item in items {
            context.takes_the_left_side = self.escapes_ambiguity_check(context.scope, item);
            let resolved = self.expr(&mut context, item)?;
            let column = context.column(resolved);
            context.aliases.push(column);
        }
        let ExprContext { aliases: new_columns, hoisted, .. } = context;

        let mut replaced = Vec::new();
        for new in new_columns {
            let count_before = replaced.len();
            for old in scope
                .columns
                .iter_mut()
                .filter(|old| self.settings().same_name(&old.name, &new.name))
            {
                replaced.push(std::mem::replace(old, new.clone()));
            }
            if replaced.len() == count_before {
                scope.columns.push(new);
            }
        }
        scope.remember_dropped(replaced);
        Ok(Relation { plan: self.place(plan, hoisted)?, scope })
    }

    /// A name drops every column that has it, and an unknown one drops nothing.
    pub(super) fn drop_columns(
        &mut self,
        mut input: Relation,
        unwanted: &[ast::Expr],
    ) -> Result<Relation> {
        let mut kept = input.scope.columns.clone();
        for item in unwanted {
            if let ast::Expr::Literal(name, _) = item {
                let name = name.text().unwrap_or_default();
                kept.retain(|column| {
                    !self.settings().same_name(&column.name, name)
                        && format!("`{}`", column.name) != name
                });
            } else if let Some(gone) = self.column_to_drop(&input.scope, item)? {
                kept.retain(|column| column.identity != gone.identity);
            }
        }
        input.scope.show(kept);
        Ok(input)
    }

    fn column_to_drop(&mut self, scope: &Scope, item: &ast::Expr) -> Result<Option<Column>> {
        // In a self-join this is the left side's column, whichever DataFrame it was taken from.
        if let Some(column) = self.taken_column(item) {
            return Ok(Some(column));
        }
        match self.expr(&mut ExprContext::new(scope), item) {
            Ok(resolved) => Ok(resolved.column),
            Err(error) if error.class().starts_with("AMBIGUOUS") => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// `DataFrame.to`, which finds columns by name and casts them as an `INSERT` would.
    pub(super) fn conform_to_schema(&self, mut input: Relation, schema: &Type) -> Result<Relation> {
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for field in schema.fields() {
            let value = self.value_for_field(&input.scope, field)?;
            let mut column = Column::of(field);
            let is_unchanged = |old: &&Column| old.name == column.name && old.expr() == value;
            if let Some(old) = input.scope.columns.iter().find(is_unchanged) {
                column.identity = old.identity;
                column.first_frame = old.first_frame;
            }
            columns.push(column);
            values.push(value);
        }
        input.scope.show(columns);
        Ok(input.with_values(values))
    }

    fn value_for_field(&self, scope: &Scope, field: &Field) -> Result<Expr> {
        let name = std::slice::from_ref(&field.name);
        let column = match scope.find(name, self.settings())? {
            Some(found) => found.column,
            None if field.nullable => return Ok(Expr::null(field.ty.clone())),
            None => return Err(ExprContext::new(scope).unknown_column(name)),
        };
        if column.nullable && !field.nullable {
            return Err(analysis!(
                "NULLABLE_COLUMN_OR_FIELD",
                "`{}` may be null, but must not be.",
                field.name
            ));
        }
        let value = self.builder.rearranged(column.expr(), &field.ty, true)?;
        if !is_assignable(&value.ty, &field.ty) {
            return Err(analysis!(
                "INVALID_COLUMN_OR_FIELD_DATA_TYPE",
                "`{}` is {}, and cannot become {}.",
                field.name,
                value.ty.sql(),
                field.ty.sql()
            ));
        }
        self.builder.with_mode(Mode::Ansi).cast(value, &field.ty)
    }
}
