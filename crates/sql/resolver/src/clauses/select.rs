//! A `SELECT`, from its items to its `ORDER BY`.
//!
//! All its clauses are resolved first, since any of them may add an aggregate. The operators then
//! go in, in SQL's order: the aggregate, `HAVING`, windows, `QUALIFY`, `DISTINCT` and the sort.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Grouping, Select};
use firesteel_plan::{Operator, Plan, SortKey, ids};
use firesteel_types::{Result, analysis, with_stack};

use super::Aggregation;
use crate::expressions::ExprContext;
use crate::hoist::Hoisted;
use crate::{Column, Relation, Resolver, Scope};

/// The clauses of a `SELECT`, before any operator has been placed.
struct Clauses {
    columns: Vec<Column>,
    having: Option<Expr>,
    qualify: Option<Expr>,
    order: Vec<SortKey>,
    hoisted: Hoisted,
    /// This is `None` if the query does not aggregate.
    aggregation: Option<Aggregation>,
}

impl Resolver<'_> {
    /// `SELECT items FROM input`.
    pub(crate) fn project(&mut self, input: Relation, items: Vec<ast::Expr>) -> Result<Relation> {
        self.select(input, &Select::new(ast::Rel::OneRow.into(), items))
    }

    /// `SELECT keys, aggregates FROM input GROUP BY keys`.
    pub(crate) fn group(
        &mut self,
        input: Relation,
        keys: Vec<ast::Expr>,
        aggregates: Vec<ast::Expr>,
    ) -> Result<Relation> {
        let select = Select::new(ast::Rel::OneRow.into(), [keys.clone(), aggregates].concat());
        self.select(input, &Select { grouping: Some(Grouping::Keys(keys)), ..select })
    }

    /// Resolves `select`, whose own input has been resolved to `input`.
    pub(crate) fn select(&mut self, input: Relation, select: &Select) -> Result<Relation> {
        let Relation { mut plan, mut scope } = input;
        let Clauses { columns, mut having, mut qualify, order, mut hoisted, aggregation } =
            self.clauses(&scope, select)?;

        let is_aggregated = aggregation.is_some();
        if let Some(aggregation) = aggregation {
            let sort_columns = order.iter().map(|key| key.attr.expr());
            let mut results: Vec<Expr> =
                columns.iter().map(Column::expr).chain(sort_columns).collect();
            let readers = results.iter_mut().chain(&mut having).chain(&mut qualify).collect();
            plan = self.aggregate(plan, aggregation, &mut hoisted, readers, &scope)?;
        }
        if let Some(having) = having {
            // Only what the condition needs is computed before it, since it may guard the rest.
            plan = self.place(plan, hoisted.take_needed_by(ids(&having.attrs())))?;
            plan = plan.then(Operator::Filter(having.conjuncts()));
        }
        if let Some(qualify) = qualify {
            plan = self.place(plan, std::mem::take(&mut hoisted))?;
            plan = plan.then(Operator::Filter(qualify.conjuncts()));
        }

        scope.show(columns);
        if is_aggregated {
            scope.seal();
        }
        let mut relation = Relation { plan, scope };
        if select.distinct {
            let for_items = hoisted.take_needed_by(ids(&relation.attrs()));
            relation.plan = self.place(relation.plan, for_items)?;
            relation = self.distinct(relation)?;
            check_order_after_distinct(&relation.plan, &hoisted, &order)?;
        }
        relation.plan = self.place(relation.plan, hoisted)?;
        if !order.is_empty() {
            relation = relation.then(Operator::Sort { keys: order, is_global: true });
        }
        Ok(relation)
    }

    fn clauses(&mut self, input: &Scope, select: &Select) -> Result<Clauses> {
        let has_grouping_sets = select.grouping.as_ref().is_some_and(Grouping::has_sets);
        let rolled_up;
        let mut context =
            ExprContext { windows: &select.windows, ..ExprContext::allowing_aggregates(input) };
        self.group_by(&mut context, select)?;
        if has_grouping_sets {
            rolled_up = context.scope_with_nullable_keys();
            context.scope = &rolled_up;
        }
        let mut columns = self.select_items(&mut context, &select.items)?;

        // The later clauses see every item, and before the input's columns.
        let item_names: foldhash::HashSet<_> = columns.iter().map(|column| &column.name).collect();
        context.aliases.retain(|alias| !item_names.contains(&alias.name));
        context.aliases.extend(columns.iter().cloned());
        context.prefers_aliases = true;
        let having =
            select.having.as_ref().map(|having| self.having(&mut context, having)).transpose()?;
        let qualify = select
            .qualify
            .as_ref()
            .map(|qualify| self.condition(&mut context, qualify))
            .transpose()?;
        let order = self.order_by(&mut context, &select.order, &columns)?;

        if has_grouping_sets {
            // A key that is rolled up is no longer the column that a DataFrame had.
            let of_frames = columns.iter_mut().filter(|column| column.first_frame.is_some());
            of_frames.for_each(Column::renew_identity);
        }
        let aggregation = context.aggregation.filter(|aggregation| {
            aggregation.has_calls() || select.grouping.is_some() || select.having.is_some()
        });
        Ok(Clauses { columns, having, qualify, order, hoisted: context.hoisted, aggregation })
    }

    /// An item may read the aliases of those before it.
    fn select_items(
        &mut self,
        context: &mut ExprContext<'_>,
        items: &[ast::Expr],
    ) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for item in items {
            context.takes_the_left_side = self.escapes_ambiguity_check(context.scope, item);
            for resolved in self.item(context, item)? {
                let column = context.column(context.nullable_if_rolled_up(resolved));
                if let ast::Expr::Alias(..) = item {
                    context.aliases.push(column.clone());
                }
                columns.push(column);
            }
        }
        Ok(columns)
    }

    /// A name means a column if it stands for a key of `GROUP BY` or within one. Otherwise it means
    /// an alias first, then a column.
    fn having(&mut self, context: &mut ExprContext<'_>, condition: &ast::Expr) -> Result<Expr> {
        let within_keys = self.names_within_keys(context, condition);
        let mut other_aliases = context.aliases.clone();
        other_aliases.retain(|alias| {
            !within_keys.iter().any(|name| self.settings().same_name(name, &alias.name))
        });
        let all_aliases = std::mem::replace(&mut context.aliases, other_aliases);
        let resolved = self.condition(context, condition);
        context.aliases = all_aliases;
        resolved
    }

    /// The names of the columns in those parts of `condition` that repeat a key of `GROUP BY`.
    fn names_within_keys(&self, context: &ExprContext<'_>, condition: &ast::Expr) -> Vec<String> {
        let keys =
            context.aggregation.as_ref().map_or(&[][..], |aggregation| &aggregation.written_keys);
        let mut names = Vec::new();
        let mut note_column = |part: &ast::Expr| {
            if let ast::Expr::Column(name, _) = part
                && let Ok(Some(_)) = context.scope.find(name, self.settings())
            {
                names.extend(name.last().cloned());
            }
            false
        };
        condition.any(&mut |part| {
            let is_a_key = keys.iter().any(|key| self.is_written_alike(key, part));
            is_a_key && part.any(&mut note_column)
        });
        names
    }

    /// Whether two expressions are the same but for their columns' qualifiers.
    fn is_written_alike(&self, first: &ast::Expr, second: &ast::Expr) -> bool {
        use ast::Expr::{Call, Cast, Column, Literal};
        with_stack(|| match (first, second) {
            (Column(first, _), Column(second, _)) => {
                self.settings().same_name(&first[first.len() - 1], &second[second.len() - 1])
            }
            (Literal(first, _), Literal(second, _)) => first == second,
            (Cast(first, first_type, _), Cast(second, second_type, _)) => {
                first_type == second_type && self.is_written_alike(first, second)
            }
            (Call(first), Call(second)) => {
                let mut args = first.args.iter().zip(&second.args);
                first.name.eq_ignore_ascii_case(&second.name)
                    && first.args.len() == second.args.len()
                    && args.all(|(first, second)| self.is_written_alike(first, second))
            }
            _ => false,
        })
    }
}

/// `DISTINCT` leaves only the selected columns, so the sort must be computed from those.
fn check_order_after_distinct(
    distinct: &Plan,
    for_order: &Hoisted,
    order: &[SortKey],
) -> Result<()> {
    let available = &distinct.output() | &for_order.defined();
    let read_by_keys = for_order.pending().iter().flat_map(|pending| pending.reads());
    let mut read = read_by_keys.chain(order.iter().map(|key| key.attr.clone()));
    match read.find(|attr| !available.contains(&attr.id)) {
        Some(stray) => Err(analysis!(
            "UNRESOLVED_COLUMN.WITH_SUGGESTION",
            "After SELECT DISTINCT, ORDER BY cannot read `{}`. Select it too.",
            stray.name
        )),
        None => Ok(()),
    }
}
