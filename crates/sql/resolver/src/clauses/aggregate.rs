//! Gathers a query's aggregate calls, and puts the aggregate into its plan.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_parser::ast;
use firesteel_plan::{AggregateCall, ColumnSet, Operator, Plan};
use firesteel_types::{Result, Type, analysis, with_stack};

use super::group_by::{GroupingKey, GroupingSets};
use crate::expressions::ExprContext;
use crate::hoist::Hoisted;
use crate::{Resolver, Scope};

/// What a query's clauses have asked of its aggregate.
#[derive(Default)]
pub(crate) struct Aggregation {
    /// The operators that keys and arguments need.
    pub(crate) below: Hoisted,
    pub(super) keys: Vec<GroupingKey>,
    /// The keys as they were written, with numbers and aliases replaced by the items they mean.
    pub(super) written_keys: Vec<ast::Expr>,
    pub(super) sets: Option<GroupingSets>,
    plain_calls: Vec<AggregateCall>,
    distinct_calls: Vec<AggregateCall>,
}

impl Aggregation {
    pub(super) fn has_calls(&self) -> bool {
        !self.plain_calls.is_empty() || !self.distinct_calls.is_empty()
    }

    /// Adds `call`, unless one like it is here already, and gives the column of its results.
    fn add_call(&mut self, call: AggregateCall, is_distinct: bool) -> Attribute {
        let calls = if is_distinct { &mut self.distinct_calls } else { &mut self.plain_calls };
        let is_alike = |known: &&AggregateCall| {
            known.primitive == call.primitive
                && known.args == call.args
                && known.filter == call.filter
                && known.output.ty == call.output.ty
        };
        if let Some(known) = calls.iter().find(is_alike) {
            return known.output.clone();
        }
        let output = call.output.clone();
        calls.push(call);
        output
    }
}

/// The `DISTINCT` and `FILTER` of a call, which apply to each primitive that it is made of.
struct Modifiers {
    is_distinct: bool,
    filter: Option<Attribute>,
}

impl Resolver<'_> {
    /// Makes a column of each primitive aggregate in `expr`. The context is then above the
    /// aggregate again.
    pub(crate) fn hoist_aggregates(
        &self,
        context: &mut ExprContext<'_>,
        mut expr: Expr,
        is_distinct: bool,
        filter: Option<Expr>,
    ) -> Result<Expr> {
        context.is_below_aggregate = false;
        let aggregation = context.aggregation.get_or_insert_default();
        let filter = filter.map(|filter| aggregation.below.argument(filter));
        self.hoist_primitives(aggregation, &mut expr, &Modifiers { is_distinct, filter })?;
        Ok(expr)
    }

    fn hoist_primitives(
        &self,
        aggregation: &mut Aggregation,
        expr: &mut Expr,
        modifiers: &Modifiers,
    ) -> Result<()> {
        let ExprKind::Aggregate { primitive, is_distinct } = expr.kind else {
            let mut args = expr.args.iter_mut();
            return args.try_for_each(|arg| {
                with_stack(|| self.hoist_primitives(aggregation, arg, modifiers))
            });
        };
        let is_distinct = (is_distinct || modifiers.is_distinct) && !primitive.ignores_copies();
        let mut args = Vec::new();
        for mut arg in std::mem::take(&mut expr.args) {
            if is_distinct {
                arg = self.builder.key(arg)?;
            }
            // The rows that `FILTER` drops must not make the argument fail.
            if let Some(filter) = &modifiers.filter
                && arg.may_fail()
            {
                arg = self.builder.expand("if(a, b, null)", &[filter.expr(), arg])?;
            }
            args.push(aggregation.below.argument(arg));
        }
        let output = Attribute::new("aggregate", expr.ty.clone());
        let call = AggregateCall { output, primitive, args, filter: modifiers.filter.clone() };
        *expr = aggregation.add_call(call, is_distinct).expr();
        Ok(())
    }

    /// Puts the aggregate on `plan`, whose columns are those of `input`. Wherever the operators
    /// `above` it or the `readers` compute one of its keys, they read that key's column instead.
    pub(super) fn aggregate(
        &self,
        plan: Plan,
        aggregation: Aggregation,
        above: &mut Hoisted,
        readers: Vec<&mut Expr>,
        input: &Scope,
    ) -> Result<Plan> {
        let Aggregation { below, keys, sets, plain_calls, distinct_calls, .. } = aggregation;
        let mut ungrouped: ColumnSet = below.defined();
        ungrouped.extend(input.shown_and_hidden().map(|column| column.attr.id));
        let mut plan = self.place(plan, below)?;

        let mut key_columns: Vec<Attribute> = keys.iter().map(|key| key.column.clone()).collect();
        let mut restored = Vec::new();
        match sets {
            None => {}
            // One set without keys is a plain aggregate, which has a row even if its input has none.
            Some(GroupingSets { sets, grouping_id }) if keys.is_empty() && sets.len() == 1 => {
                restored.push((grouping_id, Expr::literal(0, Type::Long)));
            }
            Some(sets) => (plan, key_columns) = expand_for_sets(plan, &key_columns, sets),
        }
        // A key that is an input's column keeps its id above the aggregate, where items read it.
        for (key, column) in keys.iter().zip(&key_columns) {
            ungrouped.remove(&column.id);
            if let Some(original) = key.expr.attr().filter(|original| *original != column) {
                ungrouped.remove(&original.id);
                restored.push((original.clone(), column.expr()));
            }
        }

        let mut read = Vec::new();
        for expr in readers {
            read_keys_from_columns(expr, &keys, &key_columns);
            read.extend(expr.attrs());
        }
        for pending in above.pending_mut() {
            for expr in pending.op.exprs_mut() {
                read_keys_from_columns(expr, &keys, &key_columns);
            }
            read.extend(pending.reads());
        }
        if let Some(stray) = read.iter().find(|attr| ungrouped.contains(&attr.id)) {
            let class = if keys.is_empty() { "MISSING_GROUP_BY" } else { "MISSING_AGGREGATION" };
            return Err(analysis!(
                class,
                "`{}` is neither grouped nor aggregated. Add it to GROUP BY, or use any_value.",
                stray.name
            ));
        }
        let plan = self.aggregate_with_distinct(plan, key_columns, plain_calls, distinct_calls)?;
        Ok(plan.then(Operator::Project(restored)))
    }
}

/// Repeats each row for each grouping set, with nulls for the keys that the set lacks.
///
/// It gives the columns to group by: the keys, `grouping_id`, and the set's number, which keeps two
/// equal sets apart.
fn expand_for_sets(plan: Plan, keys: &[Attribute], sets: GroupingSets) -> (Plan, Vec<Attribute>) {
    let mut rows = Vec::new();
    for (number, set) in sets.sets.iter().enumerate() {
        let mut row = Vec::new();
        let mut absent_bits: i64 = 0;
        for (position, key) in keys.iter().enumerate() {
            let is_present = set.contains(&position);
            row.push(if is_present { key.expr() } else { Expr::null(key.ty.clone()) });
            absent_bits = absent_bits << 1 | i64::from(!is_present);
        }
        row.extend([Expr::literal(absent_bits, Type::Long), Expr::int(number as i64)]);
        rows.push(row);
    }
    let mut output: Vec<Attribute> = keys.iter().map(Attribute::twin).collect();
    output.extend([sets.grouping_id, Attribute::new("set", Type::Int)]);
    (plan.then(Operator::Expand { output: output.clone(), rows }), output)
}

/// Replaces each part of `expr` that computes a key with that key's column.
fn read_keys_from_columns(expr: &mut Expr, keys: &[GroupingKey], columns: &[Attribute]) {
    expr.replace(&mut |part| {
        let position =
            keys.iter().position(|key| key.expr.attr().is_none() && key.is_computed_by(part))?;
        Some(Expr { ty: part.ty.clone(), ..columns[position].expr() })
    });
}
