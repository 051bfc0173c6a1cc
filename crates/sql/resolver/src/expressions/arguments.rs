//! A call's arguments: lambdas, and the rules that depend on how an argument was written.

use firesteel_functions::{Attribute, Expr, ExprKind, lambda_parameters};
use firesteel_parser::ast;
use firesteel_types::{Field, Result, Value, analysis};

use super::{ExprContext, Resolved};
use crate::Resolver;

const COMPARISONS: [&str; 11] =
    ["=", "==", "!=", "<>", "<=>", "<", "<=", ">", ">=", "in", "between"];
const ARITHMETIC: [&str; 13] = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "mod",
    "div",
    "pmod",
    "try_add",
    "try_subtract",
    "try_multiply",
    "try_divide",
    "try_mod",
];

impl Resolver<'_> {
    pub(super) fn arguments(
        &mut self,
        context: &mut ExprContext<'_>,
        function: &str,
        args: &[ast::Expr],
    ) -> Result<Vec<Resolved>> {
        let mut resolved = Vec::new();
        for arg in args {
            if let ast::Expr::Lambda(names, body) = arg {
                let lambda = self.lambda(context, function, &resolved, names, body)?;
                resolved.push(lambda);
            } else {
                let items = self.item(context, arg)?;
                resolved.extend(items.into_iter().map(|item| self.as_written(function, arg, item)));
            }
        }
        Ok(resolved)
    }

    /// A lambda's parameters take their types from the arguments that come `earlier`.
    fn lambda(
        &mut self,
        context: &mut ExprContext<'_>,
        function: &str,
        earlier: &[Resolved],
        names: &[String],
        body: &ast::Expr,
    ) -> Result<Resolved> {
        let earlier: Vec<Expr> = earlier.iter().map(|arg| arg.expr.clone()).collect();
        let types = lambda_parameters(&self.builder, function, &earlier)?;
        let leaves_out_the_index = names.len() == 1 && matches!(function, "transform" | "filter");
        if names.len() != types.len() && !leaves_out_the_index {
            return Err(analysis!(
                "INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
                "This lambda of `{function}` must have {} parameters.",
                types.len()
            ));
        }

        let outer_count = context.lambda_parameters.len();
        let mut parameters = Vec::new();
        for (name, (ty, nullable)) in names.iter().zip(types) {
            let parameter = Attribute::new(name, ty);
            context.lambda_parameters.push((name.clone(), parameter.expr().nullable(nullable)));
            parameters.push(parameter);
        }
        let body = self.expr(context, body)?;
        context.lambda_parameters.truncate(outer_count);

        let text = format!(
            "lambdafunction({}{})",
            body.text,
            ", namedlambdavariable()".repeat(names.len())
        );
        let ty = body.expr.ty.clone();
        Ok(Resolved::new(Expr::new(ExprKind::Lambda(parameters), vec![body.expr], ty), text))
    }

    /// Applies the rules that depend on how an argument was written, and not on its value.
    fn as_written(&self, function: &str, written: &ast::Expr, mut arg: Resolved) -> Resolved {
        if matches!(function, "struct" | "arrays_zip") {
            arg.name = field_name(written, arg.name);
        }
        // Beside a decimal, `3` counts as one digit, but `CAST(3 AS INT)` as the ten of its type.
        let is_computed = matches!(written, ast::Expr::Cast(..) | ast::Expr::Call(_));
        let is_whole_literal = arg.expr.value().and_then(Value::int).is_some();
        if is_computed && is_whole_literal && ARITHMETIC.contains(&function) {
            let ty = arg.expr.ty.clone();
            arg.expr = Expr::new(ExprKind::Cast(self.builder.env.clone()), vec![arg.expr], ty);
        }
        arg
    }

    /// The arguments as the registry takes them.
    ///
    /// A `CHAR` column is stored with spaces after it, so what it is compared with gets them too.
    pub(super) fn argument_values(&self, function: &str, args: Vec<Resolved>) -> Result<Vec<Expr>> {
        let compares_chars =
            COMPARISONS.contains(&function) && args.iter().any(|arg| char_length(arg).is_some());
        let lengths: Option<Vec<usize>> =
            if compares_chars { args.iter().map(fixed_length).collect() } else { None };
        let values = args.into_iter().map(|arg| arg.expr);
        let Some(lengths) = lengths else { return Ok(values.collect()) };

        let longest = lengths.iter().copied().max().unwrap_or(0);
        let padded = values.zip(lengths).map(|(value, length)| {
            if length == longest {
                Ok(value)
            } else {
                self.builder.call("rpad", [value, Expr::int(longest as i64)])
            }
        });
        padded.collect()
    }
}

/// The name that `struct` and `arrays_zip` give the field that holds this argument, if it has one.
fn field_name(written: &ast::Expr, resolved_name: Option<String>) -> Option<String> {
    match written {
        // A lambda's parameter has no name as a column.
        ast::Expr::Column(parts, _) => resolved_name.or_else(|| parts.last().cloned()),
        ast::Expr::Extract(_, key) => match &**key {
            ast::Expr::Literal(Value::Text(name), _) => Some(name.clone()),
            _ => None,
        },
        ast::Expr::Cast(..) | ast::Expr::Call(_) => None,
        _ => resolved_name,
    }
}

/// The `n` of a column that was declared as `CHAR(n)`.
fn char_length(arg: &Resolved) -> Option<usize> {
    let declared = arg.column.as_ref()?.field().note(Field::BOUNDED_TEXT)?;
    declared.strip_prefix("char(")?.strip_suffix(')')?.parse().ok()
}

/// The length that an argument has in every row, if it is a literal or a `CHAR` column.
fn fixed_length(arg: &Resolved) -> Option<usize> {
    match arg.expr.value() {
        Some(Value::Null) => Some(0),
        Some(value) => Some(value.text()?.chars().count()),
        None => char_length(arg),
    }
}
