//! Subqueries within expressions, and `WHERE`. Each becomes a join.

use firesteel_functions::{Attribute, Expr, Primitive};
use firesteel_parser::ast::{self, Call, JoinKind, Query, Rel, Step, Subquery};
use firesteel_plan::{AggregateCall, Operator, Plan, Reuse, renumber};
use firesteel_types::{Result, Type, analysis};

use super::expressions::{Context, Resolved};
use super::{Column, Relation, Resolver};

fn call(primitive: Primitive, arg: &Attribute, ty: Type) -> AggregateCall {
    AggregateCall {
        output: Attribute::new("subquery", ty),
        primitive,
        args: vec![arg.clone()],
        filter: None,
    }
}

pub(super) fn is_one_row(plan: &Plan) -> bool {
    match &plan.op {
        Operator::Project(_) => is_one_row(&plan.inputs[0]),
        Operator::Shared { plan, .. } => is_one_row(plan.plan()),
        other => matches!(other, Operator::Aggregate { keys, .. } if keys.is_empty()),
    }
}

fn conjuncts<'a>(condition: &'a ast::Expr, all: &mut Vec<&'a ast::Expr>) {
    match condition {
        ast::Expr::Call(call) if call.name == "and" => {
            call.args.iter().for_each(|arg| firesteel_types::with_stack(|| conjuncts(arg, all)))
        }
        single => all.push(single),
    }
}

/// The conditions of a subquery's WHERE clauses.
fn where_conditions(query: &Query) -> Vec<&ast::Expr> {
    firesteel_types::with_stack(|| match &**query {
        Rel::Then(input, Step::Filter(condition)) => {
            [vec![condition], where_conditions(input)].concat()
        }
        Rel::Then(input, _) | Rel::With { body: input, .. } => where_conditions(input),
        Rel::Select(select) => where_conditions(&select.input),
        Rel::Set { left, right, .. } => [where_conditions(left), where_conditions(right)].concat(),
        _ => Vec::new(),
    })
}

/// The name of the hidden column through which a subquery reads an outer query's aggregate.
fn outer_aggregate_name(call: &Call) -> String {
    format!("{call:?}")
}

impl Resolver<'_> {
    /// In `HAVING EXISTS (SELECT … WHERE x = max(t.y))`, the aggregate belongs to the outer query.
    /// This computes each such aggregate there, and gives the hidden columns that hold them.
    fn aggregates_for(&mut self, cx: &mut Context<'_>, subquery: &Query) -> Vec<Column> {
        if cx.aggregation.is_none() || cx.is_below {
            return Vec::new();
        }
        let mut calls = Vec::new();
        for condition in where_conditions(subquery) {
            condition.any(&mut |part| {
                if let ast::Expr::Call(call) = part
                    && self.is_aggregate(call)
                {
                    calls.push(call.clone());
                }
                false
            });
        }
        let mut columns = Vec::<Column>::new();
        for call in calls {
            let name = outer_aggregate_name(&call);
            if columns.iter().any(|known| *known.name == name) {
                continue;
            }
            // One that reads the subquery's own columns is refused when the subquery is resolved.
            if let Ok(Resolved { expr, .. }) = self.call(cx, &call) {
                let nullable = expr.nullable;
                columns.push(Column::new(&name, cx.steps().column("aggregate", expr), nullable));
            }
            cx.is_below = false;
        }
        columns
    }

    /// Finds what [`Self::aggregates_for`] computed, unless the call reads this query's columns.
    pub(super) fn outer_aggregate(&self, cx: &Context<'_>, call: &Call) -> Option<Resolved> {
        let is_local = |part: &ast::Expr| matches!(part, ast::Expr::Column(name, _) if !matches!(cx.scope.find(name, self.settings()), Ok(None)));
        if call.args.iter().any(|arg| arg.any(&mut |part| is_local(part))) {
            return None;
        }
        let name = outer_aggregate_name(call);
        let column = self.outer.last()?.hidden.iter().find(|column| *column.name == name)?;
        Some(Resolved::new(column.expr(), call.name.clone()))
    }

    pub(super) fn filter(&mut self, input: Relation, condition: &ast::Expr) -> Result<Relation> {
        let (Relation { mut plan, scope }, mut all) = (input, Vec::new());
        conjuncts(condition, &mut all);
        let (nested, plain): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|it| it.any(&mut |part| matches!(part, ast::Expr::Subquery(..))));
        for group in [&plain[..]].into_iter().chain(nested.chunks(1)) {
            let mut cx = Context { sees_dropped: true, ..Context::new(&scope) };
            let mut conditions = Vec::new();
            for condition in group {
                match (condition, negated(condition)) {
                    (
                        ast::Expr::Subquery(kind @ (Subquery::Exists | Subquery::In(_)), query),
                        _,
                    ) => self.keep_matches(&mut cx, kind, query, JoinKind::Semi)?,
                    (_, Some(ast::Expr::Subquery(kind @ Subquery::Exists, query))) => {
                        self.keep_matches(&mut cx, kind, query, JoinKind::Anti)?
                    }
                    _ => conditions.extend(self.condition(&mut cx, condition)?.conjuncts()),
                }
            }
            if cx.hoisted.has(|op| matches!(op, Operator::Window(_) | Operator::Unnest { .. })) {
                return Err(analysis!(
                    "WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE",
                    "A filter cannot have a window or a generator. Make a column of it first."
                ));
            }
            plan = self.place(plan, cx.hoisted)?.then(Operator::Filter(conditions));
        }
        Ok(Relation { plan, scope })
    }

    pub(super) fn nested(&mut self, scope: &super::Scope, query: &Query) -> Result<Relation> {
        self.outer.push(scope.clone());
        let relation = self.query(query);
        self.outer.pop();
        // An outer column that it selects needs a copy, which is null where it has no row.
        let Relation { plan, mut scope } = relation?;
        let own = plan.output();
        let outer = scope.columns.iter_mut().filter(|column| !own.contains(&column.attr.id));
        let copies: Vec<_> = outer
            .map(|column| {
                let value = column.expr();
                column.attr = column.attr.twin();
                (column.attr.clone(), value)
            })
            .collect();
        Ok(Relation { plan: plan.then(Operator::Project(copies)), scope })
    }

    /// The subquery, and for `IN` each value's equality with its column.
    fn with_equalities(
        &mut self,
        cx: &mut Context<'_>,
        kind: &Subquery,
        query: &Query,
    ) -> Result<(Relation, Vec<Expr>, String)> {
        cx.check_outside_lambda("a subquery")?;
        let mut scope = cx.scope.clone();
        scope.hidden.extend(self.aggregates_for(cx, query));
        let relation = self.nested(&scope, query)?;
        let Subquery::In(values) = kind else {
            return Ok((relation, Vec::new(), "exists()".into()));
        };
        let (values, columns) = (self.items(cx, values)?, &relation.scope.columns);
        if values.len() != columns.len() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
                "IN compares {} values with {} columns.",
                values.len(),
                columns.len()
            ));
        }
        let text = format!(
            "({} IN (listquery()))",
            Vec::from_iter(values.iter().map(|it| &*it.text)).join(", ")
        );
        let equalities = values
            .into_iter()
            .zip(columns)
            .map(|(value, column)| self.b.call("=", [value.expr, column.expr()]))
            .collect::<Result<_>>()?;
        Ok((relation, equalities, text))
    }

    fn keep_matches(
        &mut self,
        cx: &mut Context<'_>,
        subquery: &Subquery,
        query: &Query,
        kind: JoinKind,
    ) -> Result<()> {
        let (relation, conditions, _) = self.with_equalities(cx, subquery, query)?;
        cx.steps().add_subquery(Operator::Join { kind, conditions, mark: None }, relation.plan);
        Ok(())
    }

    pub(super) fn subquery(
        &mut self,
        cx: &mut Context<'_>,
        kind: &Subquery,
        query: &Query,
    ) -> Result<Resolved> {
        let (relation, equalities, text) = self.with_equalities(cx, kind, query)?;
        let mut exists = |plan: Plan, conditions: Vec<Expr>| {
            let mark = Attribute::new("exists", Type::Boolean);
            cx.steps().add_subquery(
                Operator::Join { kind: JoinKind::Semi, conditions, mark: Some(mark.clone()) },
                plan,
            );
            mark.expr().nullable(false)
        };
        let expr = match (kind, &equalities[..]) {
            (Subquery::Table, _) => {
                return Err(analysis!(
                    "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY",
                    "A table can be an argument only of a table function."
                ));
            }
            (Subquery::Scalar, _) => {
                return Ok(Resolved::new(self.scalar(cx, relation)?, "scalarsubquery()".into()));
            }
            _ if !equalities.iter().any(|it| it.nullable) => exists(relation.plan, equalities),
            // Without a match it is unknown if either side has a null, unless the subquery is empty.
            (_, [equality]) => {
                let (copy, found) = (relation.twin(), exists(relation.plan, equalities.clone()));
                let (always, column) =
                    (Attribute::new("constant", Type::Boolean), &copy.scope.columns[0].attr);
                let calls = vec![
                    call(Primitive::Count, &always, Type::Long),
                    call(Primitive::Count, column, Type::Long),
                ];
                let parts = [
                    found,
                    calls[0].output.expr(),
                    calls[1].output.expr(),
                    equality.args[0].clone(),
                ];
                let counts = copy
                    .plan
                    .then(Operator::Project(vec![(always, Expr::boolean(true))]))
                    .then(Operator::Aggregate { keys: Vec::new(), calls });
                cx.steps().add_subquery(
                    Operator::Join { kind: JoinKind::Left, conditions: Vec::new(), mark: None },
                    counts,
                );
                self.b
                    .expand("a or (coalesce(b, 0) > 0 and (d is null or b > c) and null)", &parts)?
            }
            _ => {
                let ((copy, new_ids), mut possible) = (
                    relation.plan.read_again(relation.attrs(), Reuse::Recomputed),
                    self.b.expand("coalesce(a, true)", &[Expr::all(equalities.clone())])?,
                );
                possible.rename(&mut |attr| renumber(attr, &new_ids));
                let parts = [exists(relation.plan, equalities), exists(copy, vec![possible])];
                self.b.expand("a or (b and null)", &parts)?
            }
        };
        Ok(Resolved::new(expr, text))
    }

    fn scalar(&mut self, cx: &mut Context<'_>, relation: Relation) -> Result<Expr> {
        let [column] = &relation.scope.columns[..] else {
            let count = relation.scope.columns.len();
            return Err(analysis!(
                "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
                "A subquery that is a value has {count} columns."
            ));
        };
        let (mut plan, mut value) = (relation.plan, column.attr.expr());
        if !is_one_row(&plan) {
            let always = Attribute::new("constant", Type::Boolean);
            let calls = vec![
                call(Primitive::Count, &always, Type::Long),
                call(Primitive::First { skips_nulls: false }, &column.attr, value.ty.clone()),
            ];
            let template = "if(a > 1, __fail('SCALAR_SUBQUERY_TOO_MANY_ROWS', 'A subquery that is a value gave more than one row.'), b)";
            value = self.b.expand(template, &[calls[0].output.expr(), calls[1].output.expr()])?;
            plan = plan
                .then(Operator::Project(vec![(always, Expr::boolean(true))]))
                .then(Operator::Aggregate { keys: Vec::new(), calls });
        }
        cx.steps().add_subquery(
            Operator::Join { kind: JoinKind::Left, conditions: Vec::new(), mark: None },
            plan,
        );
        Ok(value.nullable(true))
    }
}

fn negated(condition: &ast::Expr) -> Option<&ast::Expr> {
    if let ast::Expr::Call(call) = condition {
        call.args.first().filter(|_| call.name == "not")
    } else {
        None
    }
}
