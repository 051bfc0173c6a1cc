//! Turns a written expression into a typed one, and gives it the name that Spark would.

mod arguments;
mod calls;
mod columns;
mod context;
mod items;
mod keys;
pub(crate) mod names;
mod special_calls;
mod subqueries;
mod windows;

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Mode};
use firesteel_types::{Result, Type, Value, analysis, with_stack};

pub(crate) use self::context::{ExprContext, Resolved, texts};
pub use self::special_calls::missing_function;
pub(crate) use self::subqueries::gives_one_row;
use crate::{Resolver, Scope};

impl Resolver<'_> {
    /// Resolves an expression that must give one value.
    pub(crate) fn expr(
        &mut self,
        context: &mut ExprContext<'_>,
        expr: &ast::Expr,
    ) -> Result<Resolved> {
        let resolved = with_stack(|| self.by_kind(context, expr))?;
        Ok(context.nullable_if_rolled_up(resolved))
    }

    /// The same, where its name does not matter.
    pub(crate) fn value(
        &mut self,
        context: &mut ExprContext<'_>,
        expr: &ast::Expr,
    ) -> Result<Expr> {
        Ok(self.expr(context, expr)?.expr)
    }

    /// The same, where it must be a boolean.
    pub(crate) fn condition(
        &mut self,
        context: &mut ExprContext<'_>,
        expr: &ast::Expr,
    ) -> Result<Expr> {
        let Resolved { expr, text, .. } = self.expr(context, expr)?;
        if !matches!(expr.ty, Type::Boolean | Type::Null) {
            return Err(analysis!(
                "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN",
                "The condition {text} is {}, not BOOLEAN.",
                expr.ty.sql()
            ));
        }
        self.builder.cast(expr, &Type::Boolean)
    }

    /// Computes an expression that reads no column, and gives its value as a literal.
    pub fn constant(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let expr = self.value(&mut ExprContext::new(&Scope::default()), expr)?;
        Ok(Expr::literal(self.builder.constant("This value", &expr)?, expr.ty))
    }

    /// Computes a number of rows or partitions. An error calls it `what`.
    pub(crate) fn count(&mut self, what: &str, expr: &ast::Expr) -> Result<usize> {
        let count = self.constant(expr)?;
        let number = count.value().and_then(Value::int).filter(|_| count.ty.is_integral());
        number.and_then(|number| usize::try_from(number).ok()).ok_or_else(|| {
            analysis!(
                "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE",
                "{what} must be a whole number of 0 or more, not {count}."
            )
        })
    }

    fn by_kind(&mut self, context: &mut ExprContext<'_>, expr: &ast::Expr) -> Result<Resolved> {
        match expr {
            ast::Expr::Literal(value, ty) => self.literal(Expr::literal(value.clone(), ty.clone())),
            ast::Expr::Typed(ty, text) => self.literal(self.builder.typed_literal(ty, text)?),
            ast::Expr::Column(parts, frame) => self.column(context, parts, *frame),
            ast::Expr::Position(position) => match context.scope.columns.get(*position) {
                Some(column) => Ok(Resolved::of(column)),
                None => Err(analysis!(
                    "ORDER_BY_POS_OUT_OF_RANGE",
                    "There is no column number {}.",
                    position + 1
                )),
            },
            ast::Expr::Call(call) if !self.is_generator(call) => self.call(context, call),
            ast::Expr::Alias(inner, names, metadata) if names.len() == 1 => {
                Ok(self.expr(context, inner)?.aliased(&names[0], metadata.as_deref()))
            }
            ast::Expr::Cast(inner, ty, mode) => {
                let inner = self.expr(context, inner)?;
                self.cast(inner, ty, *mode)
            }
            ast::Expr::Extract(whole, key) => {
                let whole = self.expr(context, whole)?;
                let key = self.expr(context, key)?;
                self.extract(whole, key)
            }
            ast::Expr::UpdateField(whole, path, value) => {
                self.update_field(context, whole, path, value.as_deref())
            }
            ast::Expr::Subquery(kind, query) => self.subquery(context, kind, query),
            ast::Expr::Parameter(name) => self.parameter(name),
            ast::Expr::Ordered(order) => self.expr(context, &order.expr),
            ast::Expr::Named(name, _) => Err(analysis!(
                "NAMED_PARAMETERS_NOT_SUPPORTED",
                "Pass the argument `{name}` by its position."
            )),
            ast::Expr::Lambda(..) => Err(analysis!(
                "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                "A lambda must be an argument of a function such as transform."
            )),
            star_or_generator => {
                match <[Resolved; 1]>::try_from(self.item(context, star_or_generator)?) {
                    Ok([only]) => Ok(only),
                    Err(all) => Err(analysis!(
                        "INVALID_USAGE_OF_STAR_OR_REGEX",
                        "One value is needed here, and this gives {}.",
                        all.len()
                    )),
                }
            }
        }
    }

    fn literal(&self, literal: Expr) -> Result<Resolved> {
        let value = literal.value().unwrap_or(&Value::Null);
        let text = names::literal(value, &literal.ty, &self.builder.env)?;
        Ok(Resolved::new(literal, text))
    }

    /// A cast of a column keeps the column's name.
    fn cast(&self, inner: Resolved, ty: &Type, mode: Option<Mode>) -> Result<Resolved> {
        let text = match mode {
            _ if ty.is_nested() => inner.text,
            Some(Mode::Try) => format!("TRY_CAST({} AS {})", inner.text, ty.sql()),
            _ => format!("CAST({} AS {})", inner.text, ty.sql()),
        };
        // A cast cannot promise that the elements or fields which it makes are not null.
        let ty = if inner.expr.ty == *ty { ty.clone() } else { ty.relaxed() };
        let builder = self.builder.with_mode(mode.unwrap_or(self.builder.env.mode));
        Ok(Resolved::new(builder.cast(inner.expr, &ty)?, text).named(inner.name))
    }

    /// A struct's field, an array's element or a map's value.
    fn extract(&self, whole: Resolved, key: Resolved) -> Result<Resolved> {
        let is_a_field = key.expr.ty == Type::String && !matches!(whole.expr.ty, Type::Map(..));
        let text = if is_a_field {
            format!("{}.{}", whole.text, key.text)
        } else {
            format!("{}[{}]", whole.text, key.text)
        };
        Ok(Resolved::new(self.builder.extract(whole.expr, key.expr)?, text))
    }

    /// `withField`, or `dropFields` if there is no value.
    fn update_field(
        &mut self,
        context: &mut ExprContext<'_>,
        whole: &ast::Expr,
        path: &[String],
        value: Option<&ast::Expr>,
    ) -> Result<Resolved> {
        let is_chained = matches!(whole, ast::Expr::UpdateField(..));
        let whole = self.expr(context, whole)?;
        let value = value.map(|value| self.expr(context, value)).transpose()?;
        let value_text = value.as_ref().map(|value| value.text.as_str());
        let text = names::field_update(&whole.text, is_chained, path, value_text);
        let updated = self.builder.with_field(whole.expr, path, value.map(|value| value.expr))?;
        Ok(Resolved::new(updated, text))
    }

    fn parameter(&mut self, name: &str) -> Result<Resolved> {
        match self.parameters.iter().find(|(known, _)| known == name).cloned() {
            Some((_, value)) => self.expr(&mut ExprContext::new(&Scope::default()), &value),
            None => Err(analysis!(
                "UNBOUND_SQL_PARAMETER",
                "The parameter {name} has no value. Pass one in `args`."
            )),
        }
    }
}
