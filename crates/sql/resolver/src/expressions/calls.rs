//! Calls of built-in functions. The registry types them, and this decides where they are computed.

use firesteel_functions::Expr;
use firesteel_functions::registry::{self, Role};
use firesteel_parser::ast::{self, Call};
use firesteel_parser::parse_type;
use firesteel_plan::direction_text;
use firesteel_types::{Field, Result, Type, Value, analysis, unsupported};

use super::{ExprContext, Resolved, names, texts};
use crate::Resolver;

impl Resolver<'_> {
    /// What kind of function it calls. This is `None` if that is neither Python's nor the registry's.
    fn role(&self, call: &Call) -> Option<Role> {
        match self.python_function(call) {
            Some(function) if crate::python::is_aggregate(&function) => Some(Role::Aggregate),
            Some(_) => Some(Role::Scalar),
            None => registry::role(&call.name.to_lowercase()),
        }
    }

    pub(crate) fn is_generator(&self, call: &Call) -> bool {
        self.role(call) == Some(Role::Generator)
    }

    /// Whether it aggregates a group's rows, and not a window's.
    pub(crate) fn is_aggregate(&self, call: &Call) -> bool {
        call.over.is_none()
            && (self.role(call) == Some(Role::Aggregate)
                || matches!(call.name.to_lowercase().as_str(), "grouping" | "grouping_id"))
    }

    pub(crate) fn has_aggregate(&self, expr: &ast::Expr) -> bool {
        expr.any(&mut |part| matches!(part, ast::Expr::Call(call) if self.is_aggregate(call)))
    }

    pub(super) fn call(&mut self, context: &mut ExprContext<'_>, call: &Call) -> Result<Resolved> {
        let name = call.name.to_lowercase();
        let Some(role) = self.role(call) else { return self.special_call(context, &name, call) };
        check_clauses(&name, role, call)?;
        let is_grouped = role == Role::Aggregate && call.over.is_none();
        if is_grouped && (context.is_below_aggregate || context.aggregation.is_none()) {
            return self
                .outer_aggregate(context, call)
                .ok_or_else(|| misplaced_aggregate(context, &name));
        }
        if call.over.is_some() && context.is_below_aggregate {
            return Err(analysis!(
                "WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE",
                "A window cannot be within an aggregate or a key. Compute it in a subquery."
            ));
        }

        // An aggregate's arguments are computed below it. `hoist_aggregates` comes back up.
        context.is_below_aggregate |= is_grouped;
        if let Some(function) = self.python_function(call) {
            return self.call_python(context, call, &function);
        }
        let mut resolved = self.built_in(context, &name, call)?;
        let mut filter = None;
        if let Some(written) = &call.filter {
            let condition = self.expr(context, written)?;
            resolved.text += &format!(" FILTER (WHERE {})", condition.text);
            filter = Some(self.builder.cast(condition.expr, &Type::Boolean)?);
        }
        if let Some(window) = &call.over {
            return self.over_window(context, resolved, call, window, filter);
        }
        if is_grouped {
            resolved.expr = self.hoist_aggregates(context, resolved.expr, call.distinct, filter)?;
        }
        Ok(resolved)
    }

    /// Calls a function of the registry. The result may still contain aggregates or rankings.
    pub(super) fn built_in(
        &mut self,
        context: &mut ExprContext<'_>,
        name: &str,
        call: &Call,
    ) -> Result<Resolved> {
        let args = match (name, &call.args[..]) {
            ("count", [ast::Expr::Star { target, .. }]) if target.is_empty() && !call.distinct => {
                vec![Resolved::new(Expr::boolean(true), "1".into())]
            }
            _ => self.arguments(context, name, &call.args)?,
        };
        let mut shown_args = texts(&args);
        for default in registry::shown_defaults(name, args.len()) {
            shown_args.push(self.expr(context, default)?.text);
        }
        let mut text = names::call(name, &shown_args, call.distinct);

        let arg_names: Vec<Option<String>> = args.iter().map(|arg| arg.name.clone()).collect();
        let mut values = self.argument_values(name, args)?;
        if call.ignore_nulls {
            add_ignore_nulls_flag(name, &mut values)?;
        }
        if name == "nth_value" && values.get(2).and_then(Expr::value).is_some_and(Value::is_true) {
            text += " ignore nulls";
        }
        let expr = match name {
            "struct" => {
                let field_names =
                    field_names(&arg_names, |position| format!("col{}", position + 1));
                self.builder.record(field_names.zip(values))?
            }
            "arrays_zip" => self.arrays_zip(values, &arg_names)?,
            _ if call.within_group.is_empty() => self.builder.call(name, values)?,
            _ => self.within_group(context, name, call, values, &mut text)?,
        };

        // The likes of `int(x)` are casts, and keep a column's name.
        let is_cast = call.args.len() == 1 && !expr.ty.is_nested() && parse_type(name).is_ok();
        let kept_name = arg_names.into_iter().next().flatten().filter(|_| is_cast);
        Ok(Resolved::new(expr, text).named(kept_name))
    }

    /// Its structs' fields are named after its arguments.
    fn arrays_zip(&self, arrays: Vec<Expr>, arg_names: &[Option<String>]) -> Result<Expr> {
        let zipped = self.builder.call("arrays_zip", arrays)?;
        let element = zipped.ty.element();
        let names = field_names(arg_names, |position| position.to_string());
        let fields =
            element.fields().iter().zip(names).map(|(field, name)| Field { name, ..field.clone() });
        Ok(Expr { ty: Type::array(Type::record(fields), false), ..zipped })
    }

    /// An aggregate with `WITHIN GROUP (ORDER BY …)`. It adds that clause to `text`.
    fn within_group(
        &mut self,
        context: &mut ExprContext<'_>,
        name: &str,
        call: &Call,
        args: Vec<Expr>,
        text: &mut String,
    ) -> Result<Expr> {
        let mut keys = Vec::new();
        let mut key_texts = Vec::new();
        for ast::Order { expr, direction } in &call.within_group {
            let key = self.expr(context, expr)?;
            key_texts.push(if name.ends_with("agg") {
                format!("{} {}", key.text, direction_text(*direction))
            } else if direction.descending {
                format!("{} DESC", key.text)
            } else {
                key.text
            });
            keys.push((key.expr, *direction));
        }
        if name == "string_agg" {
            *text = text.replacen(name, "listagg", 1);
        }
        *text += &format!(" WITHIN GROUP (ORDER BY {})", key_texts.join(", "));
        self.builder.call_in_order(name, args, keys)
    }
}

/// Checks that a function of this role may have the call's `DISTINCT`, `FILTER` and `OVER`.
fn check_clauses(name: &str, role: Role, call: &Call) -> Result<()> {
    let has_stray_window = call.over.is_some() && role != Role::Window;
    if role != Role::Aggregate && (call.distinct || call.filter.is_some() || has_stray_window) {
        return Err(analysis!(
            "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
            "`{name}` is not an aggregate, so it takes no DISTINCT, FILTER or OVER."
        ));
    }
    if role == Role::Window && call.over.is_none() {
        return Err(analysis!(
            "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE",
            "`{name}` needs a window. Add OVER (…)."
        ));
    }
    Ok(())
}

fn misplaced_aggregate(context: &ExprContext<'_>, name: &str) -> firesteel_types::Error {
    let class = if context.is_below_aggregate {
        "NESTED_AGGREGATE_FUNCTION"
    } else {
        "INVALID_WHERE_CONDITION"
    };
    analysis!(
        class,
        "The aggregate `{name}` cannot be used here. Compute it in a subquery, or filter with HAVING."
    )
}

/// The registry takes `IGNORE NULLS` as a last argument, after any that have defaults.
fn add_ignore_nulls_flag(name: &str, args: &mut Vec<Expr>) -> Result<()> {
    let flag_position: usize = match name {
        "first" | "last" | "first_value" | "last_value" | "any_value" => 1,
        "nth_value" => 2,
        "lag" | "lead" => 3,
        _ => return Err(unsupported!("IGNORE NULLS in `{name}`")),
    };
    let offset_and_default = [Expr::int(1), Expr::null(Type::Null)];
    let missing = offset_and_default.into_iter().skip(args.len().saturating_sub(1));
    args.extend(missing.take(flag_position.saturating_sub(args.len())));
    args.push(Expr::boolean(true));
    Ok(())
}

/// Each argument's own name, or else the one that `unnamed` makes of its position.
fn field_names(
    arg_names: &[Option<String>],
    unnamed: fn(usize) -> String,
) -> impl Iterator<Item = String> {
    let names = arg_names.iter().enumerate();
    names.map(move |(position, name)| name.clone().unwrap_or_else(|| unnamed(position)))
}
