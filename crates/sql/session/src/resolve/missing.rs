//! `DataFrame.na`. NaN counts as missing.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Mode};
use firesteel_parser::parse_name;
use firesteel_plan::Operator;
use firesteel_types::{Result, Type};

use super::expressions::Context;
use super::{Column, Relation, Resolver};

fn is_of_the_kind(column: &Type, value: &Type) -> bool {
    column == value || (column.is_numeric() && value.is_numeric())
}

impl Resolver<'_> {
    /// All columns if there are no names.
    fn chosen(&mut self, input: &Relation, names: &[String]) -> Result<Vec<Expr>> {
        if names.is_empty() {
            return Ok(input.scope.columns.iter().map(Column::expr).collect());
        }
        names
            .iter()
            .map(|name| {
                self.value(
                    &mut Context::new(&input.scope),
                    &ast::Expr::Column(parse_name(name)?, None),
                )
            })
            .collect()
    }

    fn present(&self, value: Expr) -> Result<Expr> {
        if value.ty.is_floating() {
            self.b.expand("if(isnan(a), null, a)", &[value])
        } else {
            Ok(value)
        }
    }

    /// One value fills the columns of its kind, and several fill a column each.
    pub(super) fn fill_nulls(
        &mut self,
        input: Relation,
        names: &[String],
        values: &[ast::Expr],
    ) -> Result<Relation> {
        let (chosen, fills) = (
            self.chosen(&input, names)?,
            values.iter().map(|it| self.constant(it)).collect::<Result<Vec<_>>>()?,
        );
        let filled =
            |column: &Column| match (chosen.iter().position(|it| *it == column.expr()), &fills[..])
            {
                (Some(_), [only]) if !is_of_the_kind(&column.attr.ty, &only.ty) => {
                    Ok(column.expr())
                }
                (Some(at), _) => self.b.call(
                    "coalesce",
                    [
                        self.present(column.expr())?,
                        self.b
                            .cast(fills[at.min(fills.len() - 1)].clone(), &column.attr.ty)?
                            .nullable(false),
                    ],
                ),
                (None, _) => Ok(column.expr()),
            };
        let values = input.scope.columns.iter().map(filled).collect::<Result<_>>()?;
        Ok(input.with_replacements(values))
    }

    pub(super) fn drop_nulls(
        &mut self,
        input: Relation,
        names: &[String],
        least: Option<usize>,
    ) -> Result<Relation> {
        let flags = self
            .chosen(&input, names)?
            .into_iter()
            .map(|it| self.b.call("isnotnull", [self.present(it)?]))
            .collect::<Result<Vec<_>>>()?;
        let condition = match least {
            None => Expr::all(flags),
            Some(1) => Expr::any(flags),
            Some(least) => {
                let count = flags.into_iter().try_fold(Expr::int(0), |count, flag| {
                    self.b.call("+", [count, self.b.cast(flag, &Type::Int)?])
                })?;
                self.b.call(">=", [count, Expr::int(least as i64)])?
            }
        };
        Ok(input.then(Operator::Filter(condition.conjuncts())))
    }

    pub(super) fn replace(
        &mut self,
        input: Relation,
        names: &[String],
        changes: &[(ast::Expr, ast::Expr)],
    ) -> Result<Relation> {
        let chosen = self.chosen(&input, if names == ["*"] { &[] } else { names })?;
        let changes = changes
            .iter()
            .map(|(old, new)| Ok([self.constant(old)?, self.constant(new)?]))
            .collect::<Result<Vec<_>>>()?;
        let replaced = |column: &Column| {
            let mut branches = Vec::new();
            for [old, new] in changes.iter().filter(|[old, _]| {
                chosen.contains(&column.expr()) && is_of_the_kind(&column.attr.ty, &old.ty)
            }) {
                branches.extend([
                    self.b.call("=", [column.expr(), old.clone()])?,
                    self.b.with_mode(Mode::Legacy).cast(new.clone(), &column.attr.ty)?,
                ]);
            }
            if branches.is_empty() {
                Ok(column.expr())
            } else {
                self.b.call("when", [branches, vec![column.expr()]].concat())
            }
        };
        let values = input.scope.columns.iter().map(replaced).collect::<Result<_>>()?;
        Ok(input.with_replacements(values))
    }
}
