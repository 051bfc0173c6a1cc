//! Items that can stand for several columns: stars, patterns of names, and generators.

use firesteel_functions::{Attribute, compile_regex};
use firesteel_parser::ast::{self, Call, PlanId};
use firesteel_plan::{ColumnSet, Operator};
use firesteel_types::{Result, Type, analysis, quote_all};

use super::{ExprContext, Resolved};
use crate::{Column, Resolver};

impl Resolver<'_> {
    pub(crate) fn items(
        &mut self,
        context: &mut ExprContext<'_>,
        items: &[ast::Expr],
    ) -> Result<Vec<Resolved>> {
        let mut resolved = Vec::new();
        for item in items {
            resolved.extend(self.item(context, item)?);
        }
        Ok(resolved)
    }

    /// Resolves an item of a `SELECT` or an argument, which may give any number of columns.
    pub(crate) fn item(
        &mut self,
        context: &mut ExprContext<'_>,
        item: &ast::Expr,
    ) -> Result<Vec<Resolved>> {
        let is_generator =
            |expr: &ast::Expr| matches!(expr, ast::Expr::Call(call) if self.is_generator(call));
        match item {
            ast::Expr::Star { plan: Some(frame), .. } => self.star_of_frame(context, *frame),
            ast::Expr::Star { target, except, .. } => self.star(context, target, except),
            ast::Expr::Regex(pattern) => self.columns_matching(context, pattern),
            ast::Expr::Call(call) if is_generator(item) => self.generate(context, call),
            ast::Expr::Alias(inner, names, metadata) if names.len() > 1 || is_generator(inner) => {
                let columns = self.item(context, inner)?;
                if columns.len() != names.len() {
                    return Err(analysis!(
                        "UDTF_ALIAS_NUMBER_MISMATCH",
                        "{} names were given for {} columns.",
                        names.len(),
                        columns.len()
                    ));
                }
                let pairs = columns.into_iter().zip(names);
                Ok(pairs.map(|(column, name)| column.aliased(name, metadata.as_deref())).collect())
            }
            single => Ok(vec![self.expr(context, single)?]),
        }
    }

    fn star_of_frame(&self, context: &ExprContext<'_>, id: PlanId) -> Result<Vec<Resolved>> {
        if let Some(frame) = self.session.frame(id) {
            return Ok(self.columns_of_frame(context, &frame)?.iter().map(Resolved::of).collect());
        }
        let columns = context.scope.tagged_columns(id, None, false, self.settings())?;
        Ok(columns.into_iter().map(Resolved::of).collect())
    }

    fn columns_matching(&self, context: &ExprContext<'_>, pattern: &str) -> Result<Vec<Resolved>> {
        let flags = if self.settings().is_case_sensitive { "" } else { "(?i)" };
        let regex = compile_regex(&format!("{flags}^(?:{pattern})$"))?;
        let matches = |column: &&Column| regex.is_match(&column.name).unwrap_or(false);
        Ok(context.scope.columns.iter().filter(matches).map(Resolved::of).collect())
    }

    /// `target.* EXCEPT (…)`, where the target is a table, a struct or nothing.
    fn star(
        &mut self,
        context: &mut ExprContext<'_>,
        target: &[String],
        except: &[ast::Name],
    ) -> Result<Vec<Resolved>> {
        let mut items = if target.is_empty() {
            context.scope.columns.iter().map(Resolved::of).collect()
        } else {
            self.columns_of_target(context, target)?
        };
        for name in except {
            let qualified =
                if target.is_empty() { context.scope.find(name, self.settings())? } else { None };
            let (column_name, fields) =
                name.split_at(qualified.map_or(1, |found| found.parts_used));
            let column_name = &column_name[column_name.len() - 1];
            let position = items
                .iter()
                .position(|item| self.settings().same_name(item.name(), column_name))
                .ok_or_else(|| context.unknown_column(name))?;
            if fields.is_empty() {
                items.remove(position);
            } else {
                let item = &mut items[position];
                item.expr = self.builder.with_field(item.expr.clone(), fields, None)?;
                item.column = None;
            }
        }
        Ok(items)
    }

    /// A table's columns, with the keys that `USING` has hidden, or else a struct's fields.
    fn columns_of_target(
        &mut self,
        context: &mut ExprContext<'_>,
        target: &[String],
    ) -> Result<Vec<Resolved>> {
        let keys = context.scope.hidden().filter(|column| !column.is_file_metadata());
        let mut seen = ColumnSet::default();
        let of_table: Vec<Resolved> = keys
            .chain(&context.scope.columns)
            .filter(|column| column.is_in(target, self.settings()) && seen.insert(column.identity))
            .map(Resolved::of)
            .collect();
        if !of_table.is_empty() {
            return Ok(of_table);
        }

        let whole = self.column(context, target, None)?.expr;
        let Type::Struct(fields) = &whole.ty else {
            return Err(analysis!(
                "CANNOT_RESOLVE_STAR_EXPAND",
                "{} is neither a table nor a struct.",
                quote_all(target)
            ));
        };
        let mut items = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            let value = self.builder.field(whole.clone(), position)?;
            items.push(Resolved::new(value, field.name.clone()).named(Some(field.name.clone())));
        }
        Ok(items)
    }

    /// A call such as `explode`. It gives an array of structs, which an operator turns into rows.
    pub(crate) fn generate(
        &mut self,
        context: &mut ExprContext<'_>,
        call: &Call,
    ) -> Result<Vec<Resolved>> {
        let name = call.name.to_lowercase();
        context.check_outside_lambda(&name)?;
        let rows = self.built_in(context, &name, call)?.expr;
        let fields = rows.ty.element().fields().to_vec();
        let keeps_empty = name.ends_with("_outer");
        let may_pad_with_nulls = keeps_empty || rows.ty.has_nulls();

        // `window(…)` among the items means the one that is a key of `GROUP BY`.
        let is_unnest = |op: &Operator| matches!(op, Operator::Unnest { .. });
        let hoisted = match &mut context.aggregation {
            Some(aggregation) if name == "window" && aggregation.below.has(is_unnest) => {
                &mut aggregation.below
            }
            _ => context.hoisted_here(),
        };
        let list = hoisted.column(&name, rows);
        let new_attrs =
            fields.iter().map(|field| Attribute::new(&field.name, field.ty.clone())).collect();
        let attrs = hoisted.add(Operator::Unnest { list, fields: new_attrs, keeps_empty });

        let columns = fields.iter().zip(attrs).map(|(field, attr)| {
            Resolved::of(&Column::new(&field.name, attr, field.nullable || may_pad_with_nulls))
        });
        Ok(columns.collect())
    }
}
