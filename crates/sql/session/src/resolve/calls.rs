//! Calls of built-in functions.

use firesteel_functions::registry::{self, Role};
use firesteel_functions::{Attribute, Expr, ExprKind, lambda_parameters};
use firesteel_parser::ast::{self, Call};
use firesteel_parser::parse_type;
use firesteel_plan::Operator;
use firesteel_types::{Error, Field, Result, Type, Value, analysis, nearest, quote, unsupported};

use super::expressions::{Context, Resolved};
use super::{Column, Resolver, names};

/// Functions that ask about the session or the query, and so are not in the registry.
const OF_THE_SESSION: [&str; 11] = [
    "current_database",
    "current_schema",
    "current_catalog",
    "current_path",
    "current_user",
    "session_user",
    "user",
    "input_file_name",
    "input_file_block_start",
    "input_file_block_length",
    "grouping_id",
];
/// Where a function takes `IGNORE NULLS` as an argument.
const NULL_FLAGS: [(&str, usize); 8] = [
    ("first", 1),
    ("last", 1),
    ("first_value", 1),
    ("last_value", 1),
    ("any_value", 1),
    ("nth_value", 2),
    ("lag", 3),
    ("lead", 3),
];
const COMPARISONS: [&str; 11] =
    ["=", "==", "!=", "<>", "<=>", "<", "<=", ">", ">=", "in", "between"];
const ARITHMETIC: &str =
    "+ - * / % mod div pmod try_add try_subtract try_multiply try_divide try_mod";
/// Spark has these, by the start of their names.
const MISSING: &str = "st_ hll_ kll_ theta_ tuple_ approx_top_k count_min_sketch histogram_numeric session_window collat \
    java_method reflect try_reflect from_avro to_avro schema_of_avro from_protobuf to_protobuf time_ to_time make_time \
    try_to_time current_time counter_diff unwrap_udt timestamp_nanos unix_nanos sql_keywords";

/// The refusal of a name that is not in the registry, if Spark has it.
pub(crate) fn missing_function(name: &str) -> Option<Error> {
    let is_missing = MISSING.split(' ').any(|start| name.starts_with(start));
    is_missing.then(|| unsupported!("the function {name}"))
}

/// The name that `struct` and `arrays_zip` give the field that holds this argument, if it has one.
fn field_name(written: &ast::Expr, resolved: Option<String>) -> Option<String> {
    match written {
        // A lambda's parameter has no name as a column.
        ast::Expr::Column(parts, _) => resolved.or_else(|| parts.last().cloned()),
        ast::Expr::Extract(_, key) => match &**key {
            ast::Expr::Literal(Value::Text(name), _) => Some(name.clone()),
            _ => None,
        },
        ast::Expr::Cast(..) | ast::Expr::Call(_) => None,
        _ => resolved,
    }
}

impl Resolver<'_> {
    fn role(&self, call: &Call) -> Option<Role> {
        match self.python_function(call) {
            Some(function) => Some(if super::python::is_aggregate(&function) {
                Role::Aggregate
            } else {
                Role::Scalar
            }),
            None => registry::role(&call.name.to_lowercase()),
        }
    }

    pub(super) fn is_generator(&self, call: &Call) -> bool {
        self.role(call) == Some(Role::Generator)
    }

    /// Whether it aggregates a group's rows, and not a window's.
    pub(super) fn is_aggregate(&self, call: &Call) -> bool {
        call.over.is_none()
            && (self.role(call) == Some(Role::Aggregate)
                || matches!(&*call.name.to_lowercase(), "grouping" | "grouping_id"))
    }

    pub(super) fn has_aggregate(&self, expr: &ast::Expr) -> bool {
        expr.any(&mut |part| matches!(part, ast::Expr::Call(call) if self.is_aggregate(call)))
    }

    pub(super) fn call(&mut self, cx: &mut Context<'_>, call: &Call) -> Result<Resolved> {
        let name = call.name.to_lowercase();
        let Some(role) = self.role(call) else {
            return self.call_outside_the_registry(cx, &name, call);
        };
        let is_grouped = role == Role::Aggregate && call.over.is_none();
        if role != Role::Aggregate
            && (call.distinct
                || call.filter.is_some()
                || (role != Role::Window && call.over.is_some()))
        {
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
        if is_grouped && (cx.is_below || cx.aggregation.is_none()) {
            if let Some(resolved) = self.outer_aggregate(cx, call) {
                return Ok(resolved);
            }
            let class =
                if cx.is_below { "NESTED_AGGREGATE_FUNCTION" } else { "INVALID_WHERE_CONDITION" };
            return Err(analysis!(
                class,
                "The aggregate `{name}` cannot be used here. Compute it in a subquery, or filter with HAVING."
            ));
        }
        if call.over.is_some() && cx.is_below {
            return Err(analysis!(
                "WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE",
                "A window cannot be within an aggregate or a key. Compute it in a subquery."
            ));
        }
        cx.is_below |= is_grouped;
        let mut built = match self.python_function(call) {
            Some(function) => return self.call_python(cx, call, &function),
            None => self.built_in(cx, &name, call)?,
        };
        let filter = call.filter.as_ref().map(|it| self.expr(cx, it)).transpose()?;
        if let Some(filter) = &filter {
            built.text += &format!(" FILTER (WHERE {})", filter.text);
        }
        let filter = filter.map(|it| self.b.cast(it.expr, &Type::Boolean)).transpose()?;
        match &call.over {
            Some(window) => self.over_window(cx, built, call, window, filter),
            None if is_grouped => Ok(Resolved {
                expr: self.aggregated(cx, built.expr, call.distinct, filter)?,
                ..built
            }),
            None => Ok(built),
        }
    }

    /// A `CHAR` column is stored with spaces after it, so what it is compared with gets them too.
    fn pad_chars(&self, args: &mut [Resolved]) -> Result<()> {
        let declared = |arg: &Resolved| {
            let note = arg.column.as_ref()?.field().note(Field::BOUNDED_TEXT)?;
            note.strip_prefix("char(")?.strip_suffix(')')?.parse::<usize>().ok()
        };
        let length = |arg: &Resolved| match arg.expr.value() {
            Some(Value::Null) => Some(0),
            Some(value) => Some(value.text()?.chars().count()),
            None => declared(arg),
        };
        if args.iter().any(|it| declared(it).is_some())
            && let Some(longest) = args.iter().try_fold(0, |most, it| Some(length(it)?.max(most)))
        {
            for arg in args.iter_mut().filter(|it| length(it) != Some(longest)) {
                arg.expr = self.b.call("rpad", [arg.expr.clone(), Expr::int(longest as i64)])?;
            }
        }
        Ok(())
    }

    fn built_in(&mut self, cx: &mut Context<'_>, name: &str, call: &Call) -> Result<Resolved> {
        let mut args = match (name, &call.args[..]) {
            ("count", [ast::Expr::Star { target, .. }]) if target.is_empty() && !call.distinct => {
                vec![Resolved::new(Expr::boolean(true), "1".into())]
            }
            _ => self.arguments(cx, name, &call.args)?,
        };
        let mut texts = Vec::from_iter(args.iter().map(|it| it.text.clone()));
        for default in registry::shown_defaults(name, args.len()) {
            texts.push(self.expr(cx, default)?.text);
        }
        let mut text = names::call(name, &texts, call.distinct);
        if call.ignore_nulls {
            let (_, at) = NULL_FLAGS
                .iter()
                .find(|(known, _)| *known == name)
                .ok_or_else(|| unsupported!("IGNORE NULLS in `{name}`"))?;
            let defaults = [Expr::int(1), Expr::null(Type::Null)]
                .into_iter()
                .skip(args.len().saturating_sub(1))
                .take(at.saturating_sub(args.len()));
            args.extend(Vec::from_iter(
                defaults
                    .chain([Expr::boolean(true)])
                    .map(|expr| Resolved::new(expr, String::new())),
            ));
        }
        if name == "nth_value"
            && args.get(2).is_some_and(|it| it.expr.value().is_some_and(Value::is_true))
        {
            text += " ignore nulls";
        }
        let field_name = |(at, arg): (usize, &Resolved)| {
            arg.name.clone().unwrap_or_else(|| {
                if name == "struct" { format!("col{}", at + 1) } else { at.to_string() }
            })
        };
        let field_names = Vec::from_iter(
            args.iter()
                .enumerate()
                .filter(|_| matches!(name, "struct" | "arrays_zip"))
                .map(field_name),
        );
        let own_name = args.first().and_then(|it| it.name.clone());
        if COMPARISONS.contains(&name) {
            self.pad_chars(&mut args)?;
        }
        let values = Vec::from_iter(args.into_iter().map(|it| it.expr));
        let expr = match name {
            "struct" => self.b.record(field_names.into_iter().zip(values))?,
            "arrays_zip" => {
                let zipped = self.b.call(name, values)?;
                let fields = zipped
                    .ty
                    .element()
                    .fields()
                    .iter()
                    .zip(field_names)
                    .map(|(it, name)| Field { name, ..it.clone() })
                    .collect();
                Expr { ty: Type::array(Type::Struct(fields), false), ..zipped }
            }
            _ if call.within_group.is_empty() => self.b.call(name, values)?,
            _ => {
                let keys = call
                    .within_group
                    .iter()
                    .map(|it| Ok((self.expr(cx, &it.expr)?, it.direction)))
                    .collect::<Result<Vec<_>>>()?;
                let key_text = |(key, direction): &(Resolved, ast::Direction)| match name
                    .ends_with("agg")
                {
                    true => format!("{} {}", key.text, names::direction_text(*direction)),
                    false => {
                        format!("{}{}", key.text, if direction.descending { " DESC" } else { "" })
                    }
                };
                if name == "string_agg" {
                    text = text.replacen(name, "listagg", 1);
                }
                text += &format!(
                    " WITHIN GROUP (ORDER BY {})",
                    Vec::from_iter(keys.iter().map(key_text)).join(", ")
                );
                self.b.call_in_order(
                    name,
                    values,
                    keys.into_iter().map(|(key, direction)| (key.expr, direction)).collect(),
                )?
            }
        };
        // The likes of `int(x)` are casts, and keep a column's name.
        Ok(Resolved {
            name: own_name.filter(|_| {
                call.args.len() == 1 && !expr.ty.is_nested() && parse_type(name).is_ok()
            }),
            ..Resolved::new(expr, text)
        })
    }

    /// Applies the rules that depend on how an argument was written, and not on its value.
    fn as_argument(&self, function: &str, written: &ast::Expr, mut arg: Resolved) -> Resolved {
        if matches!(function, "struct" | "arrays_zip") {
            arg.name = field_name(written, arg.name);
        }
        // Beside a decimal, `3` counts as one digit, but `CAST(3 AS INT)` as the ten of its type.
        let is_computed = matches!(written, ast::Expr::Cast(..) | ast::Expr::Call(_));
        if is_computed
            && arg.expr.value().is_some_and(|value| value.int().is_some())
            && ARITHMETIC.split(' ').any(|name| name == function)
        {
            let ty = arg.expr.ty.clone();
            arg.expr = Expr::new(ExprKind::Cast(self.b.env.clone()), vec![arg.expr], ty);
        }
        arg
    }

    fn arguments(
        &mut self,
        cx: &mut Context<'_>,
        function: &str,
        args: &[ast::Expr],
    ) -> Result<Vec<Resolved>> {
        let mut resolved = Vec::<Resolved>::new();
        for arg in args {
            let ast::Expr::Lambda(names, body) = arg else {
                for item in self.item(cx, arg)? {
                    resolved.push(self.as_argument(function, arg, item));
                }
                continue;
            };
            let types = lambda_parameters(
                &self.b,
                function,
                &Vec::from_iter(resolved.iter().map(|it| it.expr.clone())),
            )?;
            if names.len() != types.len()
                && !(names.len() == 1 && matches!(function, "transform" | "filter"))
            {
                return Err(analysis!(
                    "INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
                    "This lambda of `{function}` must have {} parameters.",
                    types.len()
                ));
            }
            let own = Vec::from_iter(
                names.iter().zip(&types).map(|(name, (ty, _))| Attribute::new(name, ty.clone())),
            );
            cx.lambda_parameters.extend(own.iter().zip(&types).map(|(attr, (_, nullable))| {
                (attr.name.to_string(), attr.expr().nullable(*nullable))
            }));
            let body = self.expr(cx, body)?;
            cx.lambda_parameters.truncate(cx.lambda_parameters.len() - own.len());
            let (text, ty) = (
                format!(
                    "lambdafunction({}{})",
                    body.text,
                    ", namedlambdavariable()".repeat(own.len())
                ),
                body.expr.ty.clone(),
            );
            resolved
                .push(Resolved::new(Expr::new(ExprKind::Lambda(own), vec![body.expr], ty), text));
        }
        Ok(resolved)
    }

    pub(super) fn generate(&mut self, cx: &mut Context<'_>, call: &Call) -> Result<Vec<Resolved>> {
        let name = call.name.to_lowercase();
        cx.check_outside_lambda(&name)?;
        let rows = self.built_in(cx, &name, call)?.expr;
        let is_a_key = name == "window"
            && cx
                .aggregation
                .as_ref()
                .is_some_and(|it| it.below.has(|op| matches!(op, Operator::Unnest { .. })));
        let was_below = cx.is_below;
        cx.is_below |= is_a_key;
        let (fields, keeps_empty) = (rows.ty.element().fields().to_vec(), name.ends_with("_outer"));
        let is_nullable = keeps_empty || rows.ty.has_nulls();
        let list = cx.steps().column(&name, rows);
        let attrs = cx.steps().add(Operator::Unnest {
            list,
            fields: fields.iter().map(|it| Attribute::new(&it.name, it.ty.clone())).collect(),
            keeps_empty,
        });
        cx.is_below = was_below;
        Ok(fields
            .iter()
            .zip(attrs)
            .map(|(field, attr)| {
                Resolved::of(
                    &Column::new(&field.name, attr, field.nullable || is_nullable),
                    &field.name,
                )
            })
            .collect())
    }

    /// `CASE subject WHEN …`, which the parser gives as a call of the subject and the branches.
    fn simple_case(&mut self, cx: &mut Context<'_>, parts: &[ast::Expr]) -> Result<Resolved> {
        let parts = parts.iter().map(|part| self.expr(cx, part)).collect::<Result<Vec<_>>>()?;
        let (texts, values): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.text, part.expr)).unzip();
        Ok(Resolved::new(self.b.simple_case("=", values)?, names::simple_case(&texts)))
    }

    fn call_outside_the_registry(
        &mut self,
        cx: &mut Context<'_>,
        name: &str,
        call: &Call,
    ) -> Result<Resolved> {
        let file = |field: &str, otherwise: Expr| match cx
            .scope
            .hidden
            .iter()
            .filter(|it| &*it.name == "_metadata")
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(otherwise),
            [metadata] => self.b.extract(metadata.expr(), Expr::text(field)),
            _ => Err(analysis!(
                "MULTI_SOURCES_UNSUPPORTED_FOR_EXPRESSION",
                "`{name}` must come before files are joined."
            )),
        };
        let expr = match name {
            "grouping" | "grouping_id" => return self.grouping_function(cx, name, call),
            "case" if call.args.len() > 2 => return self.simple_case(cx, &call.args),
            "current_database" | "current_schema" => {
                Expr::text(&self.session.current_namespace().1.join("."))
            }
            "current_catalog" => Expr::text(&self.session.current_namespace().0),
            "current_path" => {
                let (catalog, namespace) = self.session.current_namespace();
                Expr::text(&format!(
                    "system.builtin,system.session,{catalog}.{}",
                    namespace.join(".")
                ))
            }
            "current_user" | "session_user" | "user" => Expr::text(self.session.user()),
            "input_file_name" => self.b.expand(
                "coalesce(replace(a, 'file:/', 'file:///'), '')",
                &[file("file_path", Expr::text(""))?],
            )?,
            "input_file_block_start" => file("file_block_start", Expr::literal(-1, Type::Long))?,
            "input_file_block_length" => file("file_block_length", Expr::literal(-1, Type::Long))?,
            _ => {
                missing_function(name).map_or(Ok(()), Err)?;
                let known = registry::functions()
                    .map(|(name, _)| name.to_owned())
                    .chain(OF_THE_SESSION.map(str::to_owned))
                    .chain(self.session.python_function_names());
                let (catalog, namespace) = self.session.current_namespace();
                let database = firesteel_types::quote_all(&[vec![catalog], namespace].concat());
                let path = format!("[`system`.`builtin`, `system`.`session`, {database}]");
                return Err(analysis!(
                    "UNRESOLVED_ROUTINE",
                    "There is no function called `{}`.{}",
                    call.name,
                    nearest(name, known)
                )
                .with("routineName", quote(&call.name))
                .with("searchPath", path));
            }
        };
        Ok(Resolved::new(expr, names::call(name, &[], false)))
    }
}
