//! `WHERE`, and `DataFrame.filter`.

use firesteel_parser::ast::{self, JoinKind, Query, Subquery};
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Result, analysis, with_stack};

use crate::expressions::ExprContext;
use crate::{Relation, Resolver, Scope};

impl Resolver<'_> {
    /// The conditions without subqueries go first, so that the joins of the others see fewer rows.
    pub(crate) fn filter(&mut self, input: Relation, condition: &ast::Expr) -> Result<Relation> {
        let mut conjuncts = Vec::new();
        split_conjuncts(condition, &mut conjuncts);
        let (with_subqueries, plain): (Vec<_>, Vec<_>) =
            conjuncts.into_iter().partition(|conjunct| {
                conjunct.any(&mut |part| matches!(part, ast::Expr::Subquery(..)))
            });

        let Relation { plan, scope } = input;
        let mut plan = self.apply_conditions(plan, &scope, &plain)?;
        for conjunct in with_subqueries {
            plan = self.apply_conditions(plan, &scope, &[conjunct])?;
        }
        Ok(Relation { plan, scope })
    }

    fn apply_conditions(
        &mut self,
        plan: Plan,
        scope: &Scope,
        written: &[&ast::Expr],
    ) -> Result<Plan> {
        let mut context = ExprContext::seeing_dropped(scope);
        let mut conditions = Vec::new();
        for condition in written {
            match as_join(condition) {
                Some((kind, query, join)) => {
                    self.filter_by_subquery(&mut context, kind, query, join)?
                }
                None => conditions.extend(self.condition(&mut context, condition)?.conjuncts()),
            }
        }
        if context.hoisted.has(|op| matches!(op, Operator::Window(_) | Operator::Unnest { .. })) {
            return Err(analysis!(
                "WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE",
                "A filter cannot have a window or a generator. Make a column of it first."
            ));
        }
        Ok(self.place(plan, context.hoisted)?.then(Operator::Filter(conditions)))
    }
}

fn split_conjuncts<'a>(condition: &'a ast::Expr, conjuncts: &mut Vec<&'a ast::Expr>) {
    match condition {
        ast::Expr::Call(call) if call.name == "and" => {
            call.args.iter().for_each(|arg| with_stack(|| split_conjuncts(arg, conjuncts)));
        }
        single => conjuncts.push(single),
    }
}

/// The subquery and the join, if a join alone can apply the condition. `NOT IN` is no anti join,
/// since a null in the subquery makes it unknown.
fn as_join(condition: &ast::Expr) -> Option<(&Subquery, &Query, JoinKind)> {
    match condition {
        ast::Expr::Subquery(kind @ (Subquery::Exists | Subquery::In(_)), query) => {
            Some((kind, query, JoinKind::Semi))
        }
        ast::Expr::Call(call) if call.name == "not" => match call.args.first()? {
            ast::Expr::Subquery(kind @ Subquery::Exists, query) => {
                Some((kind, query, JoinKind::Anti))
            }
            _ => None,
        },
        _ => None,
    }
}
