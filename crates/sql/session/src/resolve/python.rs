//! Calls of Python functions. `firesteel/sql/_functions.py` is the other half.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Call, PythonFunction, Query, Subquery};
use firesteel_plan::{Bound, CallShape, Operator, Plan, PythonCall, SortKey};
use firesteel_types::{Result, Type, analysis, unsupported};

use super::expressions::{Context, Resolved};
use super::hoist::Hoisted;
use super::scope::attrs;
use super::{Column, Relation, Resolver, Scope, names, sets};

/// PySpark's numbers for functions of a group's columns, and for table functions.
const AGGREGATES: [i32; 4] = [202, 217, 252, 254];
const TABLE_FUNCTIONS: std::ops::RangeInclusive<i32> = 300..=302;

pub(super) fn is_aggregate(function: &PythonFunction) -> bool {
    AGGREGATES.contains(&function.convention)
}

impl Resolver<'_> {
    pub(super) fn python_function(&self, call: &Call) -> Option<Arc<PythonFunction>> {
        call.python.clone().or_else(|| self.session.python_function(&call.name))
    }

    /// Also gives the keyword of each argument that has one.
    fn python_arguments(
        &mut self,
        cx: &mut Context<'_>,
        args: &[ast::Expr],
    ) -> Result<(Vec<Resolved>, Vec<Option<String>>)> {
        let (mut values, mut keywords) = (Vec::new(), Vec::new());
        for arg in args {
            let (keyword, value) = if let ast::Expr::Named(name, value) = arg {
                (Some(name), &**value)
            } else {
                (None, arg)
            };
            for mut resolved in self.item(cx, value)? {
                resolved.text = keyword
                    .map_or(resolved.text.clone(), |name| format!("{name} => {}", resolved.text));
                values.push(resolved);
                keywords.push(keyword.cloned());
            }
        }
        Ok((values, keywords))
    }

    pub(super) fn call_python(
        &mut self,
        cx: &mut Context<'_>,
        call: &Call,
        function: &Arc<PythonFunction>,
    ) -> Result<Resolved> {
        cx.check_outside_lambda("a Python function")?;
        if TABLE_FUNCTIONS.contains(&function.convention) || call.distinct || call.filter.is_some()
        {
            return Err(unsupported!(
                "`{}` here; a table function goes in FROM, and no Python function takes DISTINCT or FILTER",
                call.name
            ));
        }
        let (args, keywords) = self.python_arguments(cx, &call.args)?;
        let mut text = names::call(
            &function.name,
            &Vec::from_iter(args.iter().map(|it| it.text.clone())),
            false,
        );
        let (mut values, mut shape) =
            (Vec::from_iter(args.into_iter().map(|it| it.expr)), CallShape::Rows);
        if is_aggregate(function) {
            let mut lists =
                self.b.call("collect_list", [self.b.call("struct", values.clone())?])?;
            shape = CallShape::Lists;
            match call
                .over
                .as_ref()
                .map(|window| self.specification(cx, window, None))
                .transpose()?
            {
                None => {
                    values = vec![self.aggregated(cx, lists, false, None)?];
                    shape = CallShape::Aggregate;
                }
                Some(mut window) => {
                    text += &format!(" OVER ({})", window.text);
                    if window.frame == [Bound::Unbounded, Bound::Unbounded] {
                        (lists, shape) = (self.b.call("row_number", [])?, CallShape::Window);
                        // A key of its own keeps this window just below the call, which needs its order.
                        window.order.push(SortKey::ascending(
                            cx.steps()
                                .argument(Expr::literal(Attribute::new_id() as i64, Type::Long)),
                        ));
                    } else {
                        values.clear();
                    }
                    self.hoist_windows(cx, &mut lists, &window, None)?;
                    values.push(lists);
                }
            }
        }
        let output = vec![Attribute::new(&function.name, function.returns.clone())];
        let python = |steps: &mut Hoisted| {
            let arguments = values.iter().map(|value| steps.argument(value.clone())).collect();
            Operator::Python {
                call: PythonCall {
                    keywords: keywords.clone(),
                    ..PythonCall::new(function.clone(), shape)
                },
                arguments,
                output: output.clone(),
                keeps_input: true,
            }
        };
        // The same call may be a key of GROUP BY.
        let grouped = cx
            .aggregation
            .as_mut()
            .filter(|it| it.below.has(|op| matches!(op, Operator::Python { .. })));
        let as_a_key = grouped.and_then(|it| it.below.find(&python(&mut it.below.only_columns())));
        let attrs = as_a_key.unwrap_or_else(|| {
            let op = python(cx.steps());
            cx.steps().add(op)
        });
        Ok(Resolved::new(attrs[0].expr(), text))
    }

    pub(super) fn python_rows(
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
        let (mut args, mut scope) = (call.args.clone(), scope.clone());
        for arg in &mut args {
            let arg = if let ast::Expr::Named(_, value) = arg { &mut **value } else { arg };
            if let ast::Expr::Subquery(Subquery::Table, query) = arg {
                let table = self.query(query)?;
                let table =
                    self.project(table, vec![ast::Expr::call("struct", [ast::Expr::star()])])?;
                *arg = ast::Expr::Position(scope.columns.len());
                scope.columns.extend(table.scope.columns);
                plan = plan.join(table.plan, ast::JoinKind::Inner, Vec::new());
            }
        }
        let mut cx = Context::new(&scope);
        let (values, keywords) = self.python_arguments(&mut cx, &args)?;
        let arguments = values.into_iter().map(|it| cx.hoisted.argument(it.expr)).collect();
        let columns = Vec::from_iter(
            fields.iter().map(|field| Column { nullable: true, ..Column::of(field) }),
        );
        let call = PythonCall {
            keywords,
            ..PythonCall::new(
                function.clone(),
                if keeps_empty { CallShape::OuterTable } else { CallShape::Table },
            )
        };
        let op = Operator::Python { call, arguments, output: attrs(&columns), keeps_input: true };
        Ok(Relation::new(self.place(plan, cx.hoisted)?.then(op), columns))
    }

    pub(super) fn python_map(
        &mut self,
        input: Relation,
        keys: Option<&[ast::Expr]>,
        function: &Arc<PythonFunction>,
        is_barrier: bool,
    ) -> Result<Relation> {
        let names = vec![Vec::from_iter(input.scope.columns.iter().map(|it| it.name.to_string()))];
        let Some(keys) = keys else {
            return mapped(
                input.attrs(),
                input.plan,
                PythonCall {
                    names,
                    is_barrier,
                    ..PythonCall::new(function.clone(), CallShape::Partitions)
                },
            );
        };
        let input = self.project(input, [keys, &[ast::Expr::star()]].concat())?;
        self.by_groups(
            input,
            PythonCall { names, ..PythonCall::new(function.clone(), CallShape::Groups) },
            0,
        )
    }

    /// The sides become one table: keys, each side's columns, and which side a row is from.
    pub(super) fn cogroup(
        &mut self,
        sides: &[(Query, Vec<ast::Expr>); 2],
        function: &Arc<PythonFunction>,
    ) -> Result<Relation> {
        let inputs = [self.query(&sides[0].0)?, self.query(&sides[1].0)?];
        let fields = [inputs[0].fields(), inputs[1].fields()];
        let mut padded = Vec::new();
        for (side, input) in inputs.into_iter().enumerate() {
            let columns = |of: usize| {
                fields[of].iter().enumerate().map(move |(at, it)| {
                    if of == side {
                        ast::Expr::Position(at)
                    } else {
                        ast::Expr::Literal(Default::default(), it.ty.clone())
                    }
                })
            };
            let items = sides[side]
                .1
                .iter()
                .cloned()
                .chain(columns(0))
                .chain(columns(1))
                .chain([ast::Expr::boolean(side == 0)]);
            padded.push(self.project(input, items.collect())?);
        }
        let (right, left) = (padded.remove(1), padded.remove(0));
        if left.attrs().iter().map(|it| &it.ty).ne(right.attrs().iter().map(|it| &it.ty)) {
            return Err(analysis!(
                "INCOMPATIBLE_COLUMN_TYPE",
                "Both sides of a cogroup need keys of the same number and types."
            ));
        }
        let names =
            fields.iter().map(|side| side.iter().map(|it| it.name.clone()).collect()).collect();
        self.by_groups(
            sets::union(left, right),
            PythonCall { names, ..PythonCall::new(function.clone(), CallShape::Groups) },
            1,
        )
    }

    /// The keys come first, and `more` columns follow the function's own. A row number is added.
    fn by_groups(&mut self, input: Relation, call: PythonCall, more: usize) -> Result<Relation> {
        let (mut arguments, keys) =
            (input.attrs(), input.scope.columns.len() - call.names.concat().len() - more);
        let mut cx = Context::new(&input.scope);
        let partition = self.keys(&mut cx, &Vec::from_iter((0..keys).map(ast::Expr::Position)))?;
        let (plan, number) = self.place(input.plan, cx.hoisted)?.numbered(partition, Vec::new());
        arguments.push(number);
        mapped(arguments, plan, PythonCall { keys, ..call })
    }
}

fn mapped(arguments: Vec<Attribute>, plan: Plan, call: PythonCall) -> Result<Relation> {
    let Type::Struct(fields) = &call.function.returns else {
        return Err(analysis!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "The schema must be a struct, not {}.",
            call.function.returns.sql()
        ));
    };
    let columns = Vec::from_iter(fields.iter().map(Column::of));
    let output = attrs(&columns);
    Ok(Relation::new(
        plan.then(Operator::Python { call, arguments, output, keeps_input: false }),
        columns,
    ))
}
