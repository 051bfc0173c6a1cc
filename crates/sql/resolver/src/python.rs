//! Calls of Python functions. `firesteel/sql/_functions.py` is the other half.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Call, JoinKind, PythonFunction, Query, Subquery};
use firesteel_plan::{Bound, CallShape, Operator, Plan, PythonCall, SortKey};
use firesteel_types::{Field, Result, Type, Value, analysis, unsupported};

use crate::clauses::union_all;
use crate::expressions::{ExprContext, Resolved, names, texts};
use crate::hoist::Hoisted;
use crate::scope::attrs;
use crate::{Column, Relation, Resolver, Scope};

/// PySpark's numbers for the calling conventions of functions that take a group's columns.
const AGGREGATE_CONVENTIONS: [i32; 4] = [202, 217, 252, 254];
/// Its numbers for those of table functions.
const TABLE_CONVENTIONS: std::ops::RangeInclusive<i32> = 300..=302;

pub(crate) fn is_aggregate(function: &PythonFunction) -> bool {
    AGGREGATE_CONVENTIONS.contains(&function.convention)
}

#[derive(Default)]
struct Arguments {
    values: Vec<Resolved>,
    /// The keyword of each value that has one.
    keywords: Vec<Option<String>>,
}

impl Resolver<'_> {
    /// The function that `call` carries, or that the session has registered under its name.
    pub(crate) fn python_function(&self, call: &Call) -> Option<Arc<PythonFunction>> {
        call.python.clone().or_else(|| self.session.python_function(&call.name))
    }

    fn python_arguments(
        &mut self,
        context: &mut ExprContext<'_>,
        args: &[ast::Expr],
    ) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for arg in args {
            let (keyword, value) = match arg {
                ast::Expr::Named(keyword, value) => (Some(keyword), &**value),
                positional => (None, positional),
            };
            for mut resolved in self.item(context, value)? {
                if let Some(keyword) = keyword {
                    resolved.text = format!("{keyword} => {}", resolved.text);
                }
                arguments.values.push(resolved);
                arguments.keywords.push(keyword.cloned());
            }
        }
        Ok(arguments)
    }

    /// A call within an expression, which gives one value for each row, group or window.
    pub(crate) fn call_python(
        &mut self,
        context: &mut ExprContext<'_>,
        call: &Call,
        function: &Arc<PythonFunction>,
    ) -> Result<Resolved> {
        context.check_outside_lambda("a Python function")?;
        if TABLE_CONVENTIONS.contains(&function.convention)
            || call.distinct
            || call.filter.is_some()
        {
            return Err(unsupported!(
                "`{}` here; a table function goes in FROM, and no Python function takes DISTINCT or FILTER",
                call.name
            ));
        }
        let Arguments { values, keywords } = self.python_arguments(context, &call.args)?;
        let mut text = names::call(&function.name, &texts(&values), false);
        let values: Vec<Expr> = values.into_iter().map(|value| value.expr).collect();
        let (shape, sent) = match &call.over {
            _ if !is_aggregate(function) => (CallShape::Rows, values),
            None => {
                let group = self.hoist_aggregates(context, self.collected(values)?, false, None)?;
                (CallShape::Aggregate, vec![group])
            }
            Some(window) => self.python_window(context, window, values, &mut text)?,
        };

        let python_call = PythonCall { keywords, ..PythonCall::new(function.clone(), shape) };
        let output = vec![Attribute::new(&function.name, function.returns.clone())];
        let operator = |hoisted: &mut Hoisted| Operator::Python {
            call: python_call.clone(),
            arguments: sent.iter().map(|value| hoisted.argument(value.clone())).collect(),
            output: output.clone(),
            keeps_input: true,
        };
        // The same call may be a key of `GROUP BY`.
        let as_a_key = context
            .aggregation
            .as_ref()
            .map(|aggregation| &aggregation.below)
            .filter(|below| below.has(|op| matches!(op, Operator::Python { .. })))
            .and_then(|below| below.find(&operator(&mut below.scratch_copy())));
        let results = as_a_key.unwrap_or_else(|| {
            let op = operator(context.hoisted_here());
            context.hoisted_here().add(op)
        });
        Ok(Resolved::new(results[0].expr(), text))
    }

    /// The aggregate that gathers rows of these values into an array.
    fn collected(&self, values: Vec<Expr>) -> Result<Expr> {
        self.builder.call("collect_list", [self.builder.call("struct", values)?])
    }

    /// What to send to an aggregate function that is called over a window. It adds `OVER` to `text`.
    fn python_window(
        &mut self,
        context: &mut ExprContext<'_>,
        window: &ast::Window,
        mut values: Vec<Expr>,
        text: &mut String,
    ) -> Result<(CallShape, Vec<Expr>)> {
        let mut spec = self.window_spec(context, window, None)?;
        *text += &format!(" OVER ({})", spec.text);
        if spec.frame != [Bound::Unbounded, Bound::Unbounded] {
            let mut frames = self.collected(values)?;
            self.hoist_window_calls(context, &mut frames, &spec, None)?;
            return Ok((CallShape::Lists, vec![frames]));
        }
        // A key of its own keeps this window just below the call, which needs its order.
        let unique_constant = Expr::literal(Attribute::new_id() as i64, Type::Long);
        spec.order.push(SortKey::ascending(context.hoisted_here().argument(unique_constant)));
        let mut row_number = self.builder.call("row_number", [])?;
        self.hoist_window_calls(context, &mut row_number, &spec, None)?;
        values.push(row_number);
        Ok((CallShape::Window, values))
    }

    /// The rows that a table function makes of each row of `plan`. Only their columns show.
    pub(crate) fn python_rows(
        &mut self,
        mut plan: Plan,
        scope: &Scope,
        call: &Call,
        function: &Arc<PythonFunction>,
        keeps_empty: bool,
    ) -> Result<Relation> {
        let Type::Struct(fields) = &function.returns else {
            return Err(unsupported!("`{}` as a table function without a fixed schema", call.name));
        };
        // An argument that is a table is joined in, and passed a row at a time as a struct.
        let mut args = call.args.clone();
        let mut scope = scope.clone();
        for arg in &mut args {
            let arg = if let ast::Expr::Named(_, value) = arg { &mut **value } else { arg };
            if let ast::Expr::Subquery(Subquery::Table, query) = arg {
                let table = self.query(query)?;
                let rows =
                    self.project(table, vec![ast::Expr::call("struct", [ast::Expr::star()])])?;
                *arg = ast::Expr::Position(scope.columns.len());
                scope.columns.extend(rows.scope.columns);
                plan = plan.join(rows.plan, JoinKind::Inner, Vec::new());
            }
        }

        let mut context = ExprContext::new(&scope);
        let Arguments { values, keywords } = self.python_arguments(&mut context, &args)?;
        let columns: Vec<Column> =
            fields.iter().map(|field| Column { nullable: true, ..Column::of(field) }).collect();
        let shape = if keeps_empty { CallShape::OuterTable } else { CallShape::Table };
        let op = Operator::Python {
            call: PythonCall { keywords, ..PythonCall::new(function.clone(), shape) },
            arguments: values
                .into_iter()
                .map(|value| context.hoisted.argument(value.expr))
                .collect(),
            output: attrs(&columns),
            keeps_input: true,
        };
        Ok(Relation::new(self.place(plan, context.hoisted)?.then(op), columns))
    }

    /// `mapInPandas` and its kin or, given keys, `applyInPandas`.
    pub(crate) fn python_map(
        &mut self,
        input: Relation,
        keys: Option<&[ast::Expr]>,
        function: &Arc<PythonFunction>,
        is_barrier: bool,
    ) -> Result<Relation> {
        let names = vec![field_names(&input.fields())];
        let Some(keys) = keys else {
            let call = PythonCall {
                names,
                is_barrier,
                ..PythonCall::new(function.clone(), CallShape::Partitions)
            };
            return replace_rows(input.attrs(), input.plan, call);
        };
        let keyed = self.project(input, [keys, &[ast::Expr::star()]].concat())?;
        let key_count = keyed.scope.columns.len() - names[0].len();
        self.apply_to_groups(keyed, key_count, names, function)
    }

    /// The sides become one table: the keys, each side's columns, and whether a row is the left's.
    pub(crate) fn cogroup(
        &mut self,
        [(left, left_keys), (right, right_keys)]: &[(Query, Vec<ast::Expr>); 2],
        function: &Arc<PythonFunction>,
    ) -> Result<Relation> {
        let left = self.query(left)?;
        let right = self.query(right)?;
        let left_fields = left.fields();
        let right_fields = right.fields();
        let own = |fields: &[Field]| (0..fields.len()).map(ast::Expr::Position).collect();
        let nulls = |fields: &[Field]| {
            fields.iter().map(|field| ast::Expr::Literal(Value::Null, field.ty.clone())).collect()
        };
        let is_left = |flag| vec![ast::Expr::boolean(flag)];
        let left = self.project(
            left,
            [left_keys.clone(), own(&left_fields), nulls(&right_fields), is_left(true)].concat(),
        )?;
        let right = self.project(
            right,
            [right_keys.clone(), nulls(&left_fields), own(&right_fields), is_left(false)].concat(),
        )?;

        let types = |side: &Relation| side.attrs().into_iter().map(|attr| attr.ty);
        if types(&left).ne(types(&right)) {
            return Err(analysis!(
                "INCOMPATIBLE_COLUMN_TYPE",
                "Both sides of a cogroup need keys of the same number and types."
            ));
        }
        let key_count = left.scope.columns.len() - left_fields.len() - right_fields.len() - 1;
        let names = vec![field_names(&left_fields), field_names(&right_fields)];
        self.apply_to_groups(union_all(left, right), key_count, names, function)
    }

    /// The first columns of `input` are the keys. Each group's rows are sent together and numbered,
    /// so that the worker can tell where the next group starts.
    fn apply_to_groups(
        &mut self,
        input: Relation,
        key_count: usize,
        names: Vec<Vec<String>>,
        function: &Arc<PythonFunction>,
    ) -> Result<Relation> {
        let mut arguments = input.attrs();
        let mut context = ExprContext::new(&input.scope);
        let keys: Vec<ast::Expr> = (0..key_count).map(ast::Expr::Position).collect();
        let partition = self.keys(&mut context, &keys)?;
        let (plan, row_number) =
            self.place(input.plan, context.hoisted)?.numbered(partition, Vec::new());
        arguments.push(row_number);
        let call = PythonCall {
            names,
            keys: key_count,
            ..PythonCall::new(function.clone(), CallShape::Groups)
        };
        replace_rows(arguments, plan, call)
    }
}

fn field_names(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|field| field.name.clone()).collect()
}

/// The rows that `call` gives in place of those of `plan`.
fn replace_rows(arguments: Vec<Attribute>, plan: Plan, call: PythonCall) -> Result<Relation> {
    let Type::Struct(fields) = &call.function.returns else {
        return Err(analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "The schema must be a struct, not {}.",
            call.function.returns.sql()
        ));
    };
    let columns: Vec<Column> = fields.iter().map(Column::of).collect();
    let op = Operator::Python { call, arguments, output: attrs(&columns), keeps_input: false };
    Ok(Relation::new(plan.then(op), columns))
}
