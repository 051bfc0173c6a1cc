//! What DataFrames and SQL do to one input.

mod columns;
mod missing;
mod observe;
mod partitioning;
mod pivot;
mod reshape;
mod rows;
mod show;
mod statistics;

use firesteel_parser::ast::{self, Grouping, Query, Rel, Select, Step};
use firesteel_plan::Operator;
use firesteel_types::Result;

use crate::expressions::ExprContext;
use crate::{Relation, Resolver};

impl Resolver<'_> {
    /// Resolves `input`, and then `step` on it.
    ///
    /// A filter or a sort that follows a DataFrame's aggregate may use other aggregates, or repeat
    /// a key's expression, as `HAVING` and `ORDER BY` can. It then becomes a clause of that query.
    pub(crate) fn then(&mut self, input: &Query, step: &Step) -> Result<Relation> {
        let has_aggregate = match step {
            Step::Filter(condition) => self.has_aggregate(condition),
            Step::Sort { order, .. } => order.iter().any(|key| self.has_aggregate(&key.expr)),
            _ => return self.step_after(input, step),
        };
        if has_aggregate && let Some(merged) = self.as_clause_of_aggregate(input, step, |_| true) {
            return merged;
        }
        self.step_after(input, step).or_else(|error| {
            let has_plain_keys = |grouping: &Grouping| matches!(grouping, Grouping::Keys(_));
            self.as_clause_of_aggregate(input, step, has_plain_keys)
                .and_then(Result::ok)
                .ok_or(error)
        })
    }

    /// If `input` is an aggregate whose grouping `is_allowed`, resolves it again with `step` in it.
    fn as_clause_of_aggregate(
        &mut self,
        input: &Query,
        step: &Step,
        is_allowed: fn(&Grouping) -> bool,
    ) -> Option<Result<Relation>> {
        let Rel::Frame(id, sent_query) = &**input else { return None };
        let frame = self.session.frame(*id);
        let mut query = match &frame {
            Some(frame) => frame.aggregate.as_ref()?,
            None => sent_query,
        };
        if let Rel::Naming(_, inner) = &**query {
            query = inner;
        }
        let Rel::Select(select) = &**query else { return None };
        if !is_allowed(select.grouping.as_ref()?)
            || select.having.is_some()
            || !select.order.is_empty()
        {
            return None;
        }
        let select = match step {
            Step::Filter(condition) => {
                Select { having: Some(condition.clone()), ..*select.clone() }
            }
            Step::Sort { order, .. } => Select { order: order.clone(), ..*select.clone() },
            _ => return None,
        };

        let outer = self.reopened_aggregate.replace(*id);
        let merged = match &frame {
            Some(frame) => {
                self.query(&select.query()).map(|merged| merged.standing_for(&frame.relation))
            }
            None => self.query(&Rel::Frame(*id, select.query()).into()),
        };
        self.reopened_aggregate = outer;
        Some(merged)
    }

    /// A hint that names tables must be known while its input is resolved.
    fn step_after(&mut self, input: &Query, step: &Step) -> Result<Relation> {
        let outer_count = self.broadcast_tables.len();
        if let Step::Hint(name, arguments) = step
            && partitioning::is_broadcast_hint(name)
        {
            for argument in arguments {
                if let ast::Expr::Column(table, _) = argument {
                    self.broadcast_tables.extend(table.last().cloned());
                }
            }
        }
        let input = self.query(input);
        self.broadcast_tables.truncate(outer_count);
        self.step(input?, step)
    }

    pub(crate) fn step(&mut self, input: Relation, step: &Step) -> Result<Relation> {
        match step {
            Step::Filter(condition) => self.filter(input, condition),
            Step::Sort { order, is_global } => self.sort(input, order, *is_global),
            Step::Limit(count) => self.limit(input, count),
            Step::Offset(skip) => {
                let skip = self.count("An offset", skip)?;
                Ok(input.then(Operator::Limit { skip, count: None }))
            }
            Step::Tail(count) => self.tail(input, *count),
            Step::Distinct(None) => self.distinct(input),
            Step::Distinct(Some(names)) => self.drop_duplicates(input, names),
            Step::Sample(sample) => self.sample(input, *sample),
            Step::Alias(name) => Ok(self.hinted(input.qualified(std::slice::from_ref(name)), name)),
            Step::Names(names) => input.with_names(names),
            Step::Rename(changes) => Ok(self.rename_columns(input, changes)),
            Step::WithColumns(items) => self.with_columns(input, items),
            Step::Drop(columns) => self.drop_columns(input, columns),
            Step::ToSchema(schema) => self.conform_to_schema(input, schema),
            Step::Repartition { count, by } => self.repartition(input, *count, by),
            Step::Coalesce(count) => partitioning::coalesce(input, *count),
            Step::Hint(name, arguments) => self.hint(input, name, arguments),
            Step::Pivot(pivot) => self.pivot(input, pivot),
            Step::Unpivot(unpivot) => self.unpivot(input, unpivot),
            Step::Transpose(index) => self.transpose(input, index.as_ref()),
            Step::FillNulls(names, values) => self.fill_nulls(input, names, values),
            Step::DropNulls(names, least) => self.drop_nulls(input, names, *least),
            Step::Replace(names, changes) => self.replace(input, names, changes),
            Step::Statistic(statistic) => self.statistic(input, statistic),
            Step::Show { rows, width, layout } => self.show(input, *rows, *width, *layout),
            Step::Parse(read) => self.parse(input, read),
            Step::Observe(name, metrics) => self.observe(input, name, metrics),
            Step::Python { keys, function, is_barrier } => {
                self.python_map(input, keys.as_deref(), function, *is_barrier)
            }
        }
    }

    fn sort(&mut self, input: Relation, order: &[ast::Order], is_global: bool) -> Result<Relation> {
        let Relation { plan, scope } = input;
        let mut context = ExprContext::seeing_dropped(&scope);
        let keys = self.order_by(&mut context, order, &scope.columns)?;
        let plan = self.place(plan, context.hoisted)?.then(Operator::Sort { keys, is_global });
        Ok(Relation { plan, scope })
    }
}
