//! Subqueries within expressions, and `WHERE`. Each becomes a join.

use firesteel_scalar::{Attr, Expr, Primitive};
use firesteel_syntax::ast::{self, JoinKind, Query, Subquery};
use firesteel_syntax::{Result, Type, analysis};

use super::expressions::{Context, Resolved};
use super::{Relation, Resolver};
use crate::plan::{AggregateCall, Op, Plan, renumber};

fn call(primitive: Primitive, arg: &Attr, ty: Type) -> AggregateCall {
    AggregateCall {
        output: Attr::new("subquery", ty),
        primitive,
        args: vec![arg.clone()],
        filter: None,
    }
}

pub(super) fn is_one_row(plan: &Plan) -> bool {
    match &plan.op {
        Op::Extend(_) => is_one_row(&plan.inputs[0]),
        other => matches!(other, Op::Aggregate { keys, .. } if keys.is_empty()),
    }
}

fn conjuncts<'a>(condition: &'a ast::Expr, all: &mut Vec<&'a ast::Expr>) {
    match condition {
        ast::Expr::Call(call) if call.name == "and" => {
            call.args.iter().for_each(|arg| firesteel_syntax::with_stack(|| conjuncts(arg, all)))
        }
        single => all.push(single),
    }
}

impl Resolver<'_> {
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
            if cx.hoisted.has(|op| matches!(op, Op::Window(_) | Op::Unnest { .. })) {
                return Err(analysis!(
                    "WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE",
                    "A filter cannot have a window or a generator. Make a column of it first."
                ));
            }
            plan = self.place(plan, cx.hoisted)?.then(Op::Filter(conditions));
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
        Ok(Relation { plan: plan.then(Op::Extend(copies)), scope })
    }

    /// The subquery, and for `IN` each value's equality with its column.
    fn with_equalities(
        &mut self,
        cx: &mut Context<'_>,
        kind: &Subquery,
        query: &Query,
    ) -> Result<(Relation, Vec<Expr>, String)> {
        cx.check_outside_lambda("a subquery")?;
        let relation = self.nested(cx.scope, query)?;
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
        cx.steps().add_subquery(Op::Join { kind, conditions, mark: None }, relation.plan);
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
            let mark = Attr::new("exists", Type::Boolean);
            cx.steps().add_subquery(
                Op::Join { kind: JoinKind::Semi, conditions, mark: Some(mark.clone()) },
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
                    (Attr::new("constant", Type::Boolean), &copy.scope.columns[0].attr);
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
                    .then(Op::Extend(vec![(always, Expr::boolean(true))]))
                    .then(Op::Aggregate { keys: Vec::new(), calls });
                cx.steps().add_subquery(
                    Op::Join { kind: JoinKind::Left, conditions: Vec::new(), mark: None },
                    counts,
                );
                self.b
                    .expand("a or (coalesce(b, 0) > 0 and (d is null or b > c) and null)", &parts)?
            }
            _ => {
                let ((copy, new_ids), mut possible) = (
                    relation.plan.twin(),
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
            let always = Attr::new("constant", Type::Boolean);
            let calls = vec![
                call(Primitive::Count, &always, Type::Long),
                call(Primitive::First { skips_nulls: false }, &column.attr, value.ty.clone()),
            ];
            let template = "if(a > 1, __fail('SCALAR_SUBQUERY_TOO_MANY_ROWS', 'A subquery that is a value gave more than one row.'), b)";
            value = self.b.expand(template, &[calls[0].output.expr(), calls[1].output.expr()])?;
            plan = plan
                .then(Op::Extend(vec![(always, Expr::boolean(true))]))
                .then(Op::Aggregate { keys: Vec::new(), calls });
        }
        cx.steps().add_subquery(
            Op::Join { kind: JoinKind::Left, conditions: Vec::new(), mark: None },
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
