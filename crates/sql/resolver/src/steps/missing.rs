//! `DataFrame.na`, for which NaN is missing too.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Mode};
use firesteel_parser::parse_name;
use firesteel_plan::Operator;
use firesteel_types::{Result, Type};

use crate::expressions::ExprContext;
use crate::{Relation, Resolver};

/// Whether a value that the user gave for every column is meant for one of this type.
fn applies_to(value: &Type, column: &Type) -> bool {
    column == value || (column.is_numeric() && value.is_numeric())
}

impl Resolver<'_> {
    /// The named columns, or all of them if there are no names.
    fn chosen_columns(&mut self, input: &Relation, names: &[String]) -> Result<Vec<Expr>> {
        if names.is_empty() {
            return Ok(input.exprs());
        }
        let column = |name: &String| {
            self.value(
                &mut ExprContext::new(&input.scope),
                &ast::Expr::Column(parse_name(name)?, None),
            )
        };
        names.iter().map(column).collect()
    }

    fn null_if_nan(&self, value: Expr) -> Result<Expr> {
        if value.ty.is_floating() {
            self.builder.expand("if(isnan(a), null, a)", &[value])
        } else {
            Ok(value)
        }
    }

    /// One value fills the columns of its kind, and several fill a column each.
    pub(super) fn fill_nulls(
        &mut self,
        input: Relation,
        names: &[String],
        fills: &[ast::Expr],
    ) -> Result<Relation> {
        let chosen = self.chosen_columns(&input, names)?;
        let fills = fills.iter().map(|fill| self.constant(fill)).collect::<Result<Vec<_>>>()?;
        let mut values = input.exprs();
        for value in &mut values {
            let Some(position) = chosen.iter().position(|column| column == value) else { continue };
            let fill = match &fills[..] {
                [only] if !applies_to(&only.ty, &value.ty) => continue,
                _ => fills[position.min(fills.len() - 1)].clone(),
            };
            let fill = self.builder.cast(fill, &value.ty)?.nullable(false);
            *value = self.builder.call("coalesce", [self.null_if_nan(value.clone())?, fill])?;
        }
        Ok(input.with_replacements(values))
    }

    /// Keeps the rows that have at least `least_present` of the columns, or else all of them.
    pub(super) fn drop_nulls(
        &mut self,
        input: Relation,
        names: &[String],
        least_present: Option<usize>,
    ) -> Result<Relation> {
        let mut are_present = Vec::new();
        for column in self.chosen_columns(&input, names)? {
            are_present.push(self.builder.call("isnotnull", [self.null_if_nan(column)?])?);
        }
        let condition = match least_present {
            None => Expr::all(are_present),
            Some(1) => Expr::any(are_present),
            Some(least) => {
                let mut count = Expr::int(0);
                for is_present in are_present {
                    count = self
                        .builder
                        .call("+", [count, self.builder.cast(is_present, &Type::Int)?])?;
                }
                self.builder.call(">=", [count, Expr::int(least as i64)])?
            }
        };
        Ok(input.then(Operator::Filter(condition.conjuncts())))
    }

    /// Each change is an old value and a new one.
    pub(super) fn replace(
        &mut self,
        input: Relation,
        names: &[String],
        changes: &[(ast::Expr, ast::Expr)],
    ) -> Result<Relation> {
        let chosen = self.chosen_columns(&input, if names == ["*"] { &[] } else { names })?;
        let changes =
            changes.iter().map(|(old, new)| Ok((self.constant(old)?, self.constant(new)?)));
        let changes = changes.collect::<Result<Vec<_>>>()?;
        let mut values = input.exprs();
        for value in values.iter_mut().filter(|value| chosen.contains(value)) {
            let mut branches = Vec::new();
            for (old, new) in changes.iter().filter(|(old, _)| applies_to(&old.ty, &value.ty)) {
                branches.push(self.builder.call("=", [value.clone(), old.clone()])?);
                branches.push(self.builder.with_mode(Mode::Legacy).cast(new.clone(), &value.ty)?);
            }
            if !branches.is_empty() {
                branches.push(value.clone());
                *value = self.builder.call("when", branches)?;
            }
        }
        Ok(input.with_replacements(values))
    }
}
