//! Subqueries within expressions. Each becomes a join.
//!
//! | Written | Becomes |
//! |---|---|
//! | `WHERE EXISTS …`, `WHERE x IN …` | A semi join |
//! | `WHERE NOT EXISTS …` | An anti join |
//! | `EXISTS` or `IN` anywhere else | A semi join with a mark |
//! | A subquery that is a value | A left join with its one row |

use firesteel_functions::{Attribute, Expr, Primitive};
use firesteel_parser::ast::{self, Call, JoinKind, Query, Rel, Step, Subquery};
use firesteel_plan::{AggregateCall, Operator, Plan, Reuse, renumber};
use firesteel_types::{Result, Type, analysis, with_stack};

use super::{ExprContext, Resolved, texts};
use crate::{Column, Relation, Resolver, Scope};

/// A resolved subquery, with what it is compared with.
struct Compared {
    relation: Relation,
    /// For `IN`, each value's equality with its column.
    equalities: Vec<Expr>,
    /// How the test appears within a column's name.
    text: String,
}

/// Whether the plan is an aggregate without keys, with at most some columns computed from it.
pub(crate) fn gives_one_row(mut plan: &Plan) -> bool {
    loop {
        plan = match &plan.op {
            Operator::Project(_) => &plan.inputs[0],
            Operator::Shared { plan: shared, .. } => shared.plan(),
            other => return matches!(other, Operator::Aggregate { keys, .. } if keys.is_empty()),
        };
    }
}

impl Resolver<'_> {
    pub(super) fn subquery(
        &mut self,
        context: &mut ExprContext<'_>,
        kind: &Subquery,
        query: &Query,
    ) -> Result<Resolved> {
        let Compared { relation, equalities, text } = self.compared(context, kind, query)?;
        let expr = match kind {
            Subquery::Table => {
                return Err(analysis!(
                    "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY",
                    "A table can be an argument only of a table function."
                ));
            }
            Subquery::Scalar => {
                return Ok(Resolved::new(
                    self.scalar(context, relation)?,
                    "scalarsubquery()".into(),
                ));
            }
            _ if !equalities.iter().any(|equality| equality.nullable) => {
                has_match(context, relation.plan, equalities)
            }
            _ if equalities.len() == 1 => self.nullable_value_in(context, relation, equalities)?,
            _ => self.nullable_row_in(context, relation, equalities)?,
        };
        Ok(Resolved::new(expr, text))
    }

    /// Filters the rows by a semi or an anti join, for a subquery that is a whole condition.
    pub(crate) fn filter_by_subquery(
        &mut self,
        context: &mut ExprContext<'_>,
        kind: &Subquery,
        query: &Query,
        join: JoinKind,
    ) -> Result<()> {
        let Compared { relation, equalities, .. } = self.compared(context, kind, query)?;
        context.hoisted_here().add_subquery(Operator::join(join, equalities), relation.plan);
        Ok(())
    }

    /// Resolves a query that may read the columns of `outer`.
    pub(crate) fn nested_query(&mut self, outer: Scope, query: &Query) -> Result<Relation> {
        self.outer_scopes.push(outer);
        let relation = self.query(query);
        self.outer_scopes.pop();
        let mut relation = relation?;

        // An outer column that it selects needs a copy, which is null where it has no row.
        let own = relation.plan.output();
        let mut copies = Vec::new();
        for column in
            relation.scope.columns.iter_mut().filter(|column| !own.contains(&column.attr.id))
        {
            let value = column.expr();
            column.attr = column.attr.twin();
            copies.push((column.attr.clone(), value));
        }
        Ok(relation.then(Operator::Project(copies)))
    }

    fn compared(
        &mut self,
        context: &mut ExprContext<'_>,
        kind: &Subquery,
        query: &Query,
    ) -> Result<Compared> {
        context.check_outside_lambda("a subquery")?;
        let mut outer = context.scope.clone();
        outer.hidden.extend(self.aggregates_read_by(context, query).into_iter().map(Into::into));
        let relation = self.nested_query(outer, query)?;
        let Subquery::In(values) = kind else {
            return Ok(Compared { relation, equalities: Vec::new(), text: "exists()".into() });
        };

        let values = self.items(context, values)?;
        let columns = &relation.scope.columns;
        if values.len() != columns.len() {
            return Err(analysis!(
                "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
                "IN compares {} values with {} columns.",
                values.len(),
                columns.len()
            ));
        }
        let text = format!("({} IN (listquery()))", texts(&values).join(", "));
        let pairs = values.into_iter().zip(columns);
        let equalities =
            pairs.map(|(value, column)| self.builder.call("=", [value.expr, column.expr()]));
        Ok(Compared { equalities: equalities.collect::<Result<_>>()?, relation, text })
    }

    /// `x IN (…)`. Without a match, it is unknown if either side has a null, unless the subquery is
    /// empty. Counting the subquery's rows and values tells which.
    fn nullable_value_in(
        &self,
        context: &mut ExprContext<'_>,
        relation: Relation,
        equalities: Vec<Expr>,
    ) -> Result<Expr> {
        let value = equalities[0].args[0].clone();
        let again = relation.twin();
        let is_found = has_match(context, relation.plan, equalities);
        let value_count = call(Primitive::Count, &again.scope.columns[0].attr, Type::Long);
        let (counts, [row_count, value_count]) = with_row_count(again.plan, value_count);
        context.hoisted_here().add_subquery(Operator::join(JoinKind::Left, Vec::new()), counts);
        self.builder.expand(
            "a or (coalesce(b, 0) > 0 and (d is null or b > c) and null)",
            &[is_found, row_count, value_count, value],
        )
    }

    /// `(x, y) IN (…)`. Without a match, it is unknown if some row differs in none of its values.
    fn nullable_row_in(
        &self,
        context: &mut ExprContext<'_>,
        relation: Relation,
        equalities: Vec<Expr>,
    ) -> Result<Expr> {
        let (again, new_ids) = relation.plan.read_again(relation.attrs(), Reuse::Recomputed);
        let mut may_be_equal =
            self.builder.expand("coalesce(a, true)", &[Expr::all(equalities.clone())])?;
        may_be_equal.rename(&mut |attr| renumber(attr, &new_ids));
        let is_found = has_match(context, relation.plan, equalities);
        let is_possible = has_match(context, again, vec![may_be_equal]);
        self.builder.expand("a or (b and null)", &[is_found, is_possible])
    }

    /// A subquery that is a value. It is null if there is no row, and an error if there are several.
    fn scalar(&mut self, context: &mut ExprContext<'_>, relation: Relation) -> Result<Expr> {
        let [column] = &relation.scope.columns[..] else {
            return Err(analysis!(
                "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
                "A subquery that is a value has {} columns.",
                relation.scope.columns.len()
            ));
        };
        let (plan, value) = if gives_one_row(&relation.plan) {
            (relation.plan, column.attr.expr())
        } else {
            const ONLY_VALUE: &str = "if(a > 1, __fail('SCALAR_SUBQUERY_TOO_MANY_ROWS', \
                'A subquery that is a value gave more than one row.'), b)";
            let first =
                call(Primitive::First { skips_nulls: false }, &column.attr, column.attr.ty.clone());
            let (plan, count_and_first) = with_row_count(relation.plan, first);
            (plan, self.builder.expand(ONLY_VALUE, &count_and_first)?)
        };
        context.hoisted_here().add_subquery(Operator::join(JoinKind::Left, Vec::new()), plan);
        Ok(value.nullable(true))
    }

    /// In `HAVING EXISTS (SELECT … WHERE x = max(t.y))`, the aggregate belongs to the outer query.
    /// This computes each such aggregate there, and gives the hidden columns that hold them.
    fn aggregates_read_by(
        &mut self,
        context: &mut ExprContext<'_>,
        subquery: &Query,
    ) -> Vec<Column> {
        if context.aggregation.is_none() || context.is_below_aggregate {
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
            if let Ok(Resolved { expr, .. }) = self.call(context, &call) {
                let nullable = expr.nullable;
                columns.push(Column::new(
                    &name,
                    context.hoisted_here().column("aggregate", expr),
                    nullable,
                ));
            }
            context.is_below_aggregate = false;
        }
        columns
    }

    /// Finds what [`Self::aggregates_read_by`] computed, unless the call reads this query's columns.
    pub(super) fn outer_aggregate(
        &self,
        context: &ExprContext<'_>,
        call: &Call,
    ) -> Option<Resolved> {
        let mut is_own_column = |part: &ast::Expr| match part {
            ast::Expr::Column(name, _) => {
                !matches!(context.scope.find(name, self.settings()), Ok(None))
            }
            _ => false,
        };
        if call.args.iter().any(|arg| arg.any(&mut is_own_column)) {
            return None;
        }
        let name = outer_aggregate_name(call);
        let column = self.outer_scopes.last()?.hidden().find(|column| *column.name == name)?;
        Some(Resolved::new(column.expr(), call.name.clone()))
    }
}

/// Whether a row of `subquery` meets the conditions.
fn has_match(context: &mut ExprContext<'_>, subquery: Plan, conditions: Vec<Expr>) -> Expr {
    let mark = Attribute::new("exists", Type::Boolean);
    let join = Operator::Join { kind: JoinKind::Semi, conditions, mark: Some(mark.clone()) };
    context.hoisted_here().add_subquery(join, subquery);
    mark.expr().nullable(false)
}

fn call(primitive: Primitive, arg: &Attribute, ty: Type) -> AggregateCall {
    AggregateCall {
        output: Attribute::new("subquery", ty),
        primitive,
        args: vec![arg.clone()],
        filter: None,
    }
}

/// Aggregates `plan` into one row, and gives the values of its row count and of `other`.
fn with_row_count(plan: Plan, other: AggregateCall) -> (Plan, [Expr; 2]) {
    let never_null = Attribute::new("constant", Type::Boolean);
    let row_count = call(Primitive::Count, &never_null, Type::Long);
    let values = [row_count.output.expr(), other.output.expr()];
    let plan = plan
        .then(Operator::Project(vec![(never_null, Expr::boolean(true))]))
        .then(Operator::Aggregate { keys: Vec::new(), calls: vec![row_count, other] });
    (plan, values)
}

/// The conditions of a subquery's `WHERE` clauses.
fn where_conditions(query: &Query) -> Vec<&ast::Expr> {
    with_stack(|| match &**query {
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
