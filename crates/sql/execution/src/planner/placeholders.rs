//! Replaces placeholders with what the query has found: a join's keys, or a subquery's row.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::{Expr, ExprKind, KeySet, value_at};
use firesteel_optimizer::fold_constants;
use firesteel_plan::Operator;
use firesteel_types::Type;

use super::graph::{NodeId, NodeKind, Placeholder, QueryNode};
use super::joins::FirstSide;
use super::{PhysicalPlanner, Planned, Role, Stall, collected_rows};
use crate::physical::{PhysicalPlan, Stage, StageKind};

/// The driver gathers at most this many keys for a filter.
pub(super) const MAX_FILTER_KEYS: u64 = 4_000_000;

/// What a placeholder has come to.
#[derive(Clone)]
pub(super) enum Value {
    Keys(Arc<KeySet>),
    Constant(firesteel_types::Value),
    /// A filter that would be of no use, and is left out.
    NoFilter,
    /// In a prediction, it has not been found yet.
    Unknown,
}

pub(super) fn has_placeholder(expr: &Expr) -> bool {
    expr.has(&mut |part| placeholder_id(part).is_some())
}

fn placeholder_id(expr: &Expr) -> Option<u64> {
    match expr.kind {
        ExprKind::RuntimeFilter(id) | ExprKind::RuntimeValue(id) => Some(id),
        _ => None,
    }
}

impl PhysicalPlanner<'_> {
    pub(super) fn fill_placeholders<'op>(
        &mut self,
        op: &'op Operator,
    ) -> Planned<Cow<'op, Operator>> {
        if !self.find_placeholders(op.exprs())? {
            return Ok(Cow::Borrowed(op));
        }
        let mut op = op.clone();
        op.exprs_mut().into_iter().for_each(|expr| self.substitute(expr));
        Ok(Cow::Owned(op))
    }

    /// Finds what each placeholder in `exprs` stands for, and says whether there are any.
    pub(super) fn find_placeholders<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Planned<bool> {
        let mut ids = Vec::new();
        if !self.graph.placeholders.is_empty() {
            for expr in exprs {
                expr.has(&mut |part| {
                    ids.extend(placeholder_id(part));
                    false
                });
            }
        }
        let outcomes: Vec<Planned<()>> = ids.iter().map(|id| self.find_placeholder(*id)).collect();
        outcomes.into_iter().collect::<Result<(), Stall>>()?;
        Ok(!ids.is_empty())
    }

    /// Its placeholders must have been found.
    pub(super) fn substitute(&self, expr: &mut Expr) {
        let mut has_new_constant = false;
        expr.replace(&mut |part| match &self.placeholder_values[&placeholder_id(part)?] {
            Value::Keys(keys) => {
                let mut args = part.args.clone();
                args.iter_mut().for_each(|arg| self.substitute(arg));
                Some(Expr::new(ExprKind::In(keys.clone()), args, Type::Boolean))
            }
            Value::Constant(value) => {
                has_new_constant = true;
                Some(Expr::literal(value.clone(), part.ty.clone()))
            }
            Value::NoFilter => Some(Expr::boolean(true)),
            Value::Unknown => None,
        });
        if has_new_constant {
            fold_constants(expr);
        }
    }

    fn find_placeholder(&mut self, id: u64) -> Planned<()> {
        if self.placeholder_values.contains_key(&id) {
            return Ok(());
        }
        let value = match self.graph.placeholders[&id] {
            Placeholder::JoinKeys { join, key } => self.join_keys(join, key)?,
            Placeholder::SubqueryValue { subquery, column } => {
                match collected_rows(&*self.subquery(subquery)?) {
                    Some(batches) => Value::Constant(value_at(batches[0].column(column), 0)),
                    None => Value::Unknown,
                }
            }
        };
        self.placeholder_values.insert(id, value);
        Ok(())
    }

    /// The values of one key on the first side of a join.
    fn join_keys(&mut self, id: NodeId, key: usize) -> Planned<Value> {
        let node = self.graph[id].clone();
        let NodeKind::Join(join) = &node.kind else {
            unreachable!("a join has made the placeholder")
        };
        let keys = &join.spec.keys[join.first_side];
        let FirstSide::Shuffled(exchange) = self.first_side(&node, join)? else {
            return Ok(Value::NoFilter);
        };
        if keys[key].ty.is_nested() || !self.is_filter_useful(&node, join, &exchange) {
            return Ok(Value::NoFilter);
        }
        let stage = self.stage(&node, Role::JoinKeys, |planner| {
            Ok((
                Rc::new(planner.read_merged(&exchange).selecting(keys)),
                StageKind::Collect { limit: None },
            ))
        })?;
        let Some(batches) = collected_rows(&stage) else { return Ok(Value::Unknown) };
        let values: Vec<_> = batches.iter().map(|batch| batch.column(key).clone()).collect();
        // A set of keys passes no null, which this join would have matched.
        if join.spec.matches_nulls && values.iter().any(|values| values.null_count() > 0) {
            return Ok(Value::NoFilter);
        }
        Ok(KeySet::of_keys(&values).map_or(Value::NoFilter, |keys| Value::Keys(Arc::new(keys))))
    }

    fn subquery(&mut self, id: NodeId) -> Planned<Rc<Stage>> {
        self.stage(&self.graph[id].clone(), Role::Collected, |planner| {
            Ok((planner.plan(id)?, StageKind::Collect { limit: None }))
        })
    }

    /// The subquery runs even if nothing reads its row, since it may have an error to raise.
    pub(super) fn plan_with_subquery(&mut self, node: &QueryNode) -> Planned<PhysicalPlan> {
        let subquery = self.subquery(node.inputs[1]);
        let mut plan = PhysicalPlan::passing(&self.plan(node.inputs[0])?);
        plan.description.sources.push(subquery?);
        Ok(plan.labelled(crate::physical::Label::Text("WithSubquery".to_owned())))
    }
}
