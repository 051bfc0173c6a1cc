//! `SELECT DISTINCT`, and aggregates of distinct values. Both become plain aggregates.

use firesteel_functions::{Attribute, Expr, Primitive};
use firesteel_plan::{AggregateCall, Operator, Plan};
use firesteel_types::{Result, Type};

use crate::expressions::{ExprContext, Resolved};
use crate::hoist::Hoisted;
use crate::{Relation, Resolver};

/// The number of the copy of each row that the plain calls read. Those for distinct calls follow.
const PLAIN_COPY: usize = 0;

/// The columns that a call reads. Calls that read the same can share their distinct rows.
fn columns_read(call: &AggregateCall) -> Vec<Attribute> {
    call.args.iter().chain(&call.filter).cloned().collect()
}

/// What whole rows are compared by.
pub(super) struct RowKeys {
    pub(super) keys: Vec<Attribute>,
    /// Gives each column its key's value, so that -0.0 comes out as 0.0, as it does in Spark.
    pub(super) restored: Operator,
}

impl Resolver<'_> {
    /// Adds a key for each of the relation's columns to its plan.
    pub(super) fn row_keys(&self, relation: &mut Relation) -> Result<RowKeys> {
        let mut context = ExprContext::new(&relation.scope);
        let mut keys = Vec::new();
        let mut restored = Vec::new();
        for column in &relation.scope.columns {
            let key = self.key(&mut context, Resolved::of(column))?;
            if key != column.attr {
                restored.push((column.attr.clone(), key.expr()));
            }
            keys.push(key);
        }
        relation.plan = self.place(relation.plan.take(), context.hoisted)?;
        Ok(RowKeys { keys, restored: Operator::Project(restored) })
    }

    /// One of each row.
    pub(crate) fn distinct(&self, mut relation: Relation) -> Result<Relation> {
        let RowKeys { keys, restored } = self.row_keys(&mut relation)?;
        relation.plan = if keys.is_empty() {
            // An aggregate without keys would give a row even if there were none.
            relation.plan.then(Operator::limit(1))
        } else {
            relation.plan.distinct_on(keys).then(restored)
        };
        relation.scope.seal();
        Ok(relation)
    }

    /// Aggregates `plan` by `keys`. If there are distinct calls, a first aggregate makes their
    /// arguments unique within each group, and a second computes them.
    pub(super) fn aggregate_with_distinct(
        &self,
        plan: Plan,
        keys: Vec<Attribute>,
        mut plain: Vec<AggregateCall>,
        distinct: Vec<AggregateCall>,
    ) -> Result<Plan> {
        let mut argument_lists = Vec::new();
        for columns in distinct.iter().map(columns_read) {
            if !argument_lists.contains(&columns) {
                argument_lists.push(columns);
            }
        }
        let combiners: Option<Vec<Primitive>> =
            plain.iter().map(|call| call.primitive.combiner()).collect();
        match (&argument_lists[..], combiners) {
            ([], _) => Ok(plan.then(Operator::Aggregate { keys, calls: plain })),
            // The first aggregate also starts the plain calls, and the second combines their results.
            ([arguments], Some(combiners)) => {
                let steps = plain.iter_mut().zip(combiners);
                let calls = steps.map(|(call, it)| call.split_off_first_step(it)).collect();
                let unique = plan.grouped_by([&keys[..], arguments].concat(), calls);
                Ok(unique.then(Operator::Aggregate { keys, calls: [distinct, plain].concat() }))
            }
            _ => self.aggregate_copies(plan, keys, plain, distinct, &argument_lists),
        }
    }

    /// Each list of arguments must be made unique by itself, so it gets its own copy of each row,
    /// in which the other lists are null. The plain calls get a copy too. The first aggregate
    /// computes those, and the second only passes their results on.
    fn aggregate_copies(
        &self,
        plan: Plan,
        keys: Vec<Attribute>,
        plain: Vec<AggregateCall>,
        distinct: Vec<AggregateCall>,
        argument_lists: &[Vec<Attribute>],
    ) -> Result<Plan> {
        let copy_number = Attribute::new("group", Type::Int);
        let copied_lists: Vec<Vec<Attribute>> =
            argument_lists.iter().map(|list| list.iter().map(Attribute::twin).collect()).collect();
        let added = [vec![copy_number.clone()], copied_lists.concat()].concat();
        let first_copy = if plain.is_empty() { PLAIN_COPY + 1 } else { PLAIN_COPY };
        let rows = (first_copy..=argument_lists.len())
            .map(|copy| values_in_copy(copy, argument_lists))
            .collect();
        let expanded = plan.then(Operator::Expand { output: added.clone(), rows });

        // The column that picks one copy's rows, of those that pass the call's own filter.
        let filter_for =
            |hoisted: &mut Hoisted, copy: usize, own: Option<&Attribute>| -> Result<_> {
                let is_that_copy =
                    self.builder.call("=", [copy_number.expr(), Expr::int(copy as i64)])?;
                let conditions = std::iter::once(is_that_copy).chain(own.map(Attribute::expr));
                Ok(Some(hoisted.argument(Expr::all(conditions))))
            };
        let mut before_first = Hoisted::default();
        let mut before_second = Hoisted::default();
        let mut first_calls = Vec::new();
        let mut second_calls = Vec::new();
        for call in distinct {
            let list = argument_lists.iter().position(|list| *list == columns_read(&call));
            let list = list.expect("each call's arguments were listed");
            let (args, own_filter) = copied_lists[list].split_at(call.args.len());
            let filter = filter_for(&mut before_second, list + 1, own_filter.first())?;
            second_calls.push(AggregateCall { args: args.to_vec(), filter, ..call });
        }
        for call in plain {
            let early_result = call.output.twin();
            let filter = filter_for(&mut before_first, PLAIN_COPY, call.filter.as_ref())?;
            second_calls.push(AggregateCall {
                output: call.output.clone(),
                primitive: Primitive::First { skips_nulls: true },
                args: vec![early_result.clone()],
                filter: filter_for(&mut before_second, PLAIN_COPY, None)?,
            });
            first_calls.push(AggregateCall { output: early_result, filter, ..call });
        }

        let first = Operator::Aggregate { keys: [&keys[..], &added].concat(), calls: first_calls };
        let unique = self.place(expanded, before_first)?.then(first);
        Ok(self
            .place(unique, before_second)?
            .then(Operator::Aggregate { keys, calls: second_calls }))
    }
}

/// The copy's number, and then every list of arguments, which are null unless they are its own.
fn values_in_copy(copy: usize, argument_lists: &[Vec<Attribute>]) -> Vec<Expr> {
    let mut values = vec![Expr::int(copy as i64)];
    for (list, owner) in argument_lists.iter().zip(PLAIN_COPY + 1..) {
        let value = |attr: &Attribute| {
            if owner == copy { attr.expr() } else { Expr::null(attr.ty.clone()) }
        };
        values.extend(list.iter().map(value));
    }
    values
}
