//! A `SELECT`, from its items to its `ORDER BY`.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Grouping, Select};
use firesteel_plan::{Operator, Plan, SortKey, ids};
use firesteel_types::{Result, Type, analysis, with_stack};

use super::expressions::{Context, Resolved};
use super::grouping::Aggregation;
use super::hoist::Hoisted;
use super::{Column, Relation, Resolver};

impl Resolver<'_> {
    pub(super) fn project(&mut self, input: Relation, items: Vec<ast::Expr>) -> Result<Relation> {
        self.select(input, &Select::new(ast::Rel::OneRow.into(), items))
    }

    /// Its items are the keys and then the aggregates.
    pub(super) fn group(
        &mut self,
        input: Relation,
        keys: Vec<ast::Expr>,
        aggregates: Vec<ast::Expr>,
    ) -> Result<Relation> {
        let select = Select::new(ast::Rel::OneRow.into(), [keys.clone(), aggregates].concat());
        self.select(input, &Select { grouping: Some(Grouping::Keys(keys)), ..select })
    }

    pub(super) fn select(&mut self, input: Relation, select: &Select) -> Result<Relation> {
        let Relation { mut plan, mut scope } = input;
        let rolled_up;
        let mut cx = Context {
            windows: &select.windows,
            aggregation: Some(Aggregation::default()),
            ..Context::new(&scope)
        };
        self.group_by(&mut cx, select)?;
        if select.grouping.as_ref().is_some_and(Grouping::has_sets) {
            rolled_up = cx.scope_with_nullable_keys();
            cx.scope = &rolled_up;
        }
        let mut columns = Vec::new();
        for item in &select.items {
            cx.takes_the_left_side = self.escapes_ambiguity_check(cx.scope, item);
            for resolved in self.item(&mut cx, item)? {
                let resolved = cx.nullable_if_rolled_up(resolved);
                columns.push(cx.column(resolved));
                cx.aliases.extend(
                    matches!(item, ast::Expr::Alias(..))
                        .then(|| columns[columns.len() - 1].clone()),
                );
            }
        }
        cx.aliases.retain(|alias| !columns.iter().any(|it| it.name == alias.name));
        cx.aliases.extend(columns.iter().cloned());
        cx.prefers_aliases = true;
        let mut having = select.having.as_ref().map(|it| self.having(&mut cx, it)).transpose()?;
        let mut qualify =
            select.qualify.as_ref().map(|it| self.condition(&mut cx, it)).transpose()?;
        let order = self.order_by(&mut cx, &select.order, &columns)?;

        let Context { mut hoisted, aggregation, .. } = cx;
        let is_aggregating = |it: &Aggregation| {
            it.has_calls() || select.grouping.is_some() || select.having.is_some()
        };
        let aggregation = aggregation.filter(is_aggregating);
        let is_aggregated = aggregation.is_some();
        if let Some(aggregation) = aggregation {
            let mut passed = Vec::from_iter(
                columns.iter().map(Column::expr).chain(order.iter().map(|key| key.attr.expr())),
            );
            let exprs = passed.iter_mut().chain(&mut having).chain(&mut qualify).collect();
            plan = self.aggregate(
                plan,
                aggregation,
                &mut hoisted,
                exprs,
                &Vec::from_iter(scope.columns.iter().chain(&scope.hidden)),
            )?;
        }
        plan = self.filtered(plan, &mut hoisted, having)?;
        if qualify.is_some() {
            plan = self.place(plan, std::mem::take(&mut hoisted))?;
            plan = self.filtered(plan, &mut hoisted, qualify)?;
        }
        if select.grouping.as_ref().is_some_and(Grouping::has_sets) {
            // A key that is rolled up is no longer the column that a DataFrame had.
            columns.iter_mut().filter(|it| it.origin.is_some()).for_each(Column::renew);
        }
        scope.show(columns);
        if is_aggregated {
            scope.seal();
        }
        let mut relation = Relation { plan, scope };
        if select.distinct {
            relation.plan = self.place(
                relation.plan,
                hoisted.needed_by(ids(relation.scope.columns.iter().map(|it| &it.attr))),
            )?;
            relation = self.distinct(relation)?;
            let available = &relation.plan.output() | &hoisted.defined();
            let mut read = hoisted
                .pending_mut()
                .iter()
                .flat_map(|it| it.reads())
                .chain(order.iter().map(|key| key.attr.clone()));
            if let Some(stray) = read.find(|attr| !available.contains(&attr.id)) {
                return Err(analysis!(
                    "UNRESOLVED_COLUMN.WITH_SUGGESTION",
                    "After SELECT DISTINCT, ORDER BY cannot read `{}`. Select it too.",
                    stray.name
                ));
            }
        }
        relation.plan = self.place(relation.plan, hoisted)?;
        Ok(if order.is_empty() {
            relation
        } else {
            relation.then(Operator::Sort { keys: order, is_global: true })
        })
    }

    /// A name means a column if it stands for a key of `GROUP BY` or within one. Otherwise it means
    /// an alias first, then a column.
    fn having(&mut self, cx: &mut Context<'_>, condition: &ast::Expr) -> Result<Expr> {
        let keys = cx.aggregation.as_ref().map_or(&[][..], Aggregation::written_keys);
        let mut within_keys = Vec::new();
        condition.any(&mut |part| {
            if keys.iter().any(|key| self.is_written_alike(key, part)) {
                part.any(&mut |part| {
                    if let ast::Expr::Column(name, _) = part
                        && matches!(cx.scope.find(name, self.settings()), Ok(Some(_)))
                    {
                        within_keys.extend(name.last().cloned());
                    }
                    false
                });
            }
            false
        });
        let is_a_key = |alias: &Column| {
            within_keys.iter().any(|name| self.settings().same_name(name, &alias.name))
        };
        let others = cx.aliases.iter().filter(|alias| !is_a_key(alias)).cloned().collect();
        let all = std::mem::replace(&mut cx.aliases, others);
        let condition = self.condition(cx, condition);
        cx.aliases = all;
        condition
    }

    /// Whether two expressions are the same but for their columns' qualifiers.
    fn is_written_alike(&self, a: &ast::Expr, b: &ast::Expr) -> bool {
        use ast::Expr::{Call, Cast, Column, Literal};
        with_stack(|| match (a, b) {
            (Column(a, _), Column(b, _)) => {
                self.settings().same_name(&a[a.len() - 1], &b[b.len() - 1])
            }
            (Literal(a, _), Literal(b, _)) => a == b,
            (Cast(a, a_type, _), Cast(b, b_type, _)) => {
                a_type == b_type && self.is_written_alike(a, b)
            }
            (Call(a), Call(b)) => {
                a.name.eq_ignore_ascii_case(&b.name)
                    && a.args.len() == b.args.len()
                    && a.args.iter().zip(&b.args).all(|(a, b)| self.is_written_alike(a, b))
            }
            _ => false,
        })
    }

    /// Only what the condition needs is computed before it, since it may guard the rest.
    fn filtered(&self, plan: Plan, hoisted: &mut Hoisted, condition: Option<Expr>) -> Result<Plan> {
        let Some(condition) = condition else { return Ok(plan) };
        Ok(self
            .place(plan, hoisted.needed_by(ids(&condition.attrs())))?
            .then(Operator::Filter(condition.conjuncts())))
    }

    /// A key may be a column's number, or `ALL`.
    pub(super) fn order_by(
        &mut self,
        cx: &mut Context<'_>,
        order: &[ast::Order],
        columns: &[Column],
    ) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for one in order {
            let chosen = match &one.expr {
                ast::Expr::Literal(number, Type::Int) => {
                    let at = number.int().and_then(|number| usize::try_from(number - 1).ok());
                    at.and_then(|at| columns.get(at..=at)).ok_or_else(|| {
                        analysis!(
                            "ORDER_BY_POS_OUT_OF_RANGE",
                            "ORDER BY names a position outside the {} columns.",
                            columns.len()
                        )
                    })?
                }
                ast::Expr::Column(name, None)
                    if name[0].eq_ignore_ascii_case("all") && self.expr(cx, &one.expr).is_err() =>
                {
                    columns
                }
                _ => {
                    keys.push(self.sort_key(cx, one)?);
                    continue;
                }
            };
            for column in chosen {
                keys.push(self.directed(cx, Resolved::of(column, &column.name), one.direction)?);
            }
        }
        Ok(keys)
    }
}
