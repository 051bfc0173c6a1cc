//! The default values of a table's columns.
//!
//! A table keeps each as SQL text, which is resolved again for each insert. So `current_date()`
//! means the day of the insert.

use firesteel_functions::Expr;
use firesteel_functions::cast::is_widening;
use firesteel_parser::ast::{self, Mode, Query, Rel};
use firesteel_parser::parse_expression;
use firesteel_types::{Field, Result, Type, analysis};

use crate::expressions::ExprContext;
use crate::{Resolver, Scope};

impl Resolver<'_> {
    /// What a column gets when an insert gives it nothing.
    pub(super) fn default_value(&mut self, field: &Field) -> Result<Expr> {
        let Some(text) = field.note(Field::DEFAULT) else { return Ok(Expr::null(Type::Null)) };
        let invalid = |cause: &str, reason: &str| {
            analysis!(
                &format!("INVALID_DEFAULT_VALUE.{cause}"),
                "{text} cannot be the default value of `{}`. {reason}",
                field.name
            )
        };
        let no_columns = Scope::default();
        let mut context = ExprContext::new(&no_columns);
        let value = self
            .value(&mut context, &parse_expression(&text)?)
            .map_err(|error| invalid("UNRESOLVED_EXPRESSION", error.message()))?;
        if !context.hoisted.is_empty() || value.is_volatile() {
            return Err(invalid("NOT_CONSTANT", "Use a constant, or the current date or time."));
        }

        let wrong_type = || invalid("DATA_TYPE", &format!("Make it a {}.", field.ty.sql()));
        let is_safe =
            value.ty == field.ty || value.ty == Type::Null || is_widening(&value.ty, &field.ty);
        let involves_a_boolean = value.ty == Type::Boolean || field.ty == Type::Boolean;
        if !is_safe && involves_a_boolean && field.ty != Type::String {
            return Err(wrong_type());
        }
        let value = self.builder.with_mode(Mode::Ansi).cast(value, &field.ty.relaxed());
        let value = value.map_err(|_| wrong_type())?;
        if value.is_constant() {
            self.builder.constant("A default value", &value).map_err(|_| wrong_type())?;
        }
        Ok(value)
    }
}

/// The same `VALUES` list, with each `DEFAULT` replaced. `columns` are those that it fills.
pub(super) fn with_defaults(query: &Query, columns: &[&Field]) -> Result<Query> {
    let Rel::Values(rows) = &**query else { return Ok(query.clone()) };
    if !rows.iter().flatten().any(is_default) {
        return Ok(query.clone());
    }
    let mut rows = rows.clone();
    let cells = rows.iter_mut().flat_map(|row| row.iter_mut().zip(columns));
    for (cell, column) in cells.filter(|(cell, _)| is_default(cell)) {
        *cell = match column.note(Field::DEFAULT) {
            Some(text) => parse_expression(&text)?.cast(column.ty.clone()),
            None => ast::Expr::null(),
        };
    }
    Ok(Rel::Values(rows).into())
}

fn is_default(cell: &ast::Expr) -> bool {
    matches!(cell, ast::Expr::Column(name, None) if name.join(".").eq_ignore_ascii_case("default"))
}
