//! Joins, and the columns that they show.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{Join, JoinKind, JoinOn, Query, Rel, Step};
use firesteel_plan::{Operator, Plan, ids};
use firesteel_types::{Result, analysis, nearest, unsupported};

use crate::expressions::ExprContext;
use crate::frames::Ancestry;
use crate::hoist::Hoisted;
use crate::scope::find_among;
use crate::{Column, Relation, Resolver, Scope};

/// The columns that one name of `USING` means.
struct UsingKey {
    left: Column,
    right: Column,
}

/// Where the left side's columns end in the scope of a join.
struct Boundary {
    shown: usize,
    hidden: usize,
}

impl Resolver<'_> {
    pub(crate) fn join(&mut self, join: &Join) -> Result<Relation> {
        let mut left = self.query(&join.left)?;
        if join.is_lateral
            && matches!(join.on, JoinOn::Condition(None))
            && self.is_generated(&join.right)
        {
            let generated = self.generated(&mut left, &join.right, join.kind == JoinKind::Left)?;
            left.scope.columns.extend(generated.scope.columns);
            left.scope.tags.extend(generated.scope.tags);
            return Ok(Relation { plan: generated.plan, scope: left.scope });
        }
        let right = if join.is_lateral {
            self.nested_query(left.scope.clone(), &join.right)?
        } else {
            self.query(&join.right)?
        };
        self.join_resolved(join, left, right)
    }

    /// The same, for sides that have been resolved.
    pub(crate) fn join_resolved(
        &mut self,
        join: &Join,
        left: Relation,
        mut right: Relation,
    ) -> Result<Relation> {
        let mut written_condition = match &join.on {
            JoinOn::Condition(condition) => condition.clone(),
            JoinOn::Using(_) | JoinOn::Natural => None,
        };
        if let Some(condition) = &mut written_condition {
            self.settle_self_join(condition, &left.scope, &right.scope)?;
        }
        right.scope.separate_from(&left.scope);
        right.scope.dropped.clear();
        right.forget_unnamed_shared_columns();
        let using = self.using_keys(&join.on, &left.scope, &right.scope)?;
        let equalities =
            using.iter().map(|key| self.builder.call("=", [key.left.expr(), key.right.expr()]));
        let mut conditions = equalities.collect::<Result<Vec<_>>>()?;

        let left_ancestry = left.scope.ancestry.clone();
        let (mut scope, boundary) = side_by_side(left.scope, right.scope);
        let mut hoisted = Hoisted::default();
        if let Some(condition) = &written_condition {
            let mut context = ExprContext { is_join_condition: true, ..ExprContext::new(&scope) };
            conditions = self.condition(&mut context, condition)?.conjuncts();
            hoisted = context.hoisted;
        }
        let plan = self.join_plans(join, left.plan, right.plan, conditions, hoisted)?;

        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            scope.columns.truncate(boundary.shown);
            scope.hidden.truncate(boundary.hidden);
            scope.ancestry = Ancestry::of_join(left_ancestry, None);
        }
        allow_padding(&mut scope, &boundary, join.kind);
        self.merge_using_keys(Relation { plan, scope }, using, join.kind)
    }

    fn using_keys(&self, on: &JoinOn, left: &Scope, right: &Scope) -> Result<Vec<UsingKey>> {
        let names = match on {
            JoinOn::Condition(_) => Vec::new(),
            JoinOn::Using(names) => names.clone(),
            JoinOn::Natural => {
                let is_in_right = |name: &String| {
                    right.columns.iter().any(|column| self.settings().same_name(&column.name, name))
                };
                left.columns
                    .iter()
                    .map(|column| column.name.to_string())
                    .filter(is_in_right)
                    .collect()
            }
        };
        let key = |name: &String| {
            Ok(UsingKey {
                left: self.using_column(name, left, "left")?,
                right: self.using_column(name, right, "right")?,
            })
        };
        names.iter().map(key).collect()
    }

    fn using_column(&self, name: &str, scope: &Scope, side: &str) -> Result<Column> {
        if let Some(found) = find_among(scope.columns.iter(), &[name.to_owned()], self.settings())?
        {
            return Ok(found.column.clone());
        }
        let suggestion = nearest(name, scope.columns.iter().map(|column| &column.name));
        Err(analysis!(
            "UNRESOLVED_USING_COLUMN_FOR_JOIN",
            "The {side} side of the join has no column `{name}`.{suggestion}"
        ))
    }

    /// A subquery or a Python function in a condition runs on the side that it reads. One that
    /// reads both runs after an inner join, with the conditions that need it.
    fn join_plans(
        &self,
        join: &Join,
        mut left: Plan,
        mut right: Plan,
        mut conditions: Vec<Expr>,
        mut hoisted: Hoisted,
    ) -> Result<Plan> {
        if !hoisted.is_empty() {
            left = self.place(left, take_independent_of(&right, &mut hoisted))?;
            right = self.place(right, take_independent_of(&left, &mut hoisted))?;
        }
        if !hoisted.is_empty() && join.kind != JoinKind::Inner {
            return Err(unsupported!(
                "a subquery or Python function that reads both sides of an outer, semi or anti join"
            ));
        }
        let late_columns = hoisted.defined();
        let is_late =
            |condition: &mut Expr| condition.reads(|attr| late_columns.contains(&attr.id));
        let late_conditions = conditions.extract_if(.., is_late).collect();

        let joined = match join.kind {
            kind if !join.is_lateral => left.join(right, kind, conditions),
            kind @ (JoinKind::Inner | JoinKind::Left) => {
                self.dependent_join(left, right, Operator::join(kind, conditions))?
            }
            _ => {
                return Err(analysis!(
                    "INVALID_LATERAL_JOIN_TYPE",
                    "A lateral join must be an inner, cross or left join."
                ));
            }
        };
        Ok(self.place(joined, hoisted)?.then(Operator::Filter(late_conditions)))
    }

    /// Each key of `USING` shows once, and first. Each side's own is hidden.
    fn merge_using_keys(
        &self,
        mut relation: Relation,
        using: Vec<UsingKey>,
        kind: JoinKind,
    ) -> Result<Relation> {
        let scope = &mut relation.scope;
        let mut shown = Vec::new();
        let mut computed = Vec::new();
        for key in using {
            let left = hide(scope, &key.left);
            let right = hide(scope, &key.right);
            shown.extend(match (kind, left, right) {
                (JoinKind::Full, Some(left), Some(right)) => {
                    let value = self.builder.call("coalesce", [left.expr(), right.expr()])?;
                    let attr = Attribute::new(&left.name, value.ty.clone());
                    computed.push((attr.clone(), value));
                    Some(Column::new(&left.name, attr, true))
                }
                (JoinKind::Right, _, right) => right,
                (_, left, _) => left,
            });
        }
        scope.columns.splice(..0, shown);
        Ok(relation.then(Operator::Project(computed)))
    }

    /// Whether it is a call that makes rows of each of another table's, with at most new names.
    fn is_generated(&self, query: &Query) -> bool {
        match &**query {
            Rel::Frame(_, inner) | Rel::Then(inner, Step::Alias(_) | Step::Names(_)) => {
                self.is_generated(inner)
            }
            Rel::Function(call) => self.is_generator(call) || self.python_function(call).is_some(),
            _ => false,
        }
    }

    /// Resolves such a query on top of the plan of `left`, which it takes. Only its own columns show.
    fn generated(
        &mut self,
        left: &mut Relation,
        query: &Query,
        keeps_empty: bool,
    ) -> Result<Relation> {
        match &**query {
            Rel::Frame(id, inner) => {
                let mut relation = self.generated(left, inner, keeps_empty)?;
                self.tag(&mut relation, *id);
                Ok(relation)
            }
            Rel::Then(inner, step) => {
                let relation = self.generated(left, inner, keeps_empty)?;
                self.step(relation, step)
            }
            Rel::Function(call) => {
                self.rows_of_call(left.plan.take(), &left.scope, call, keeps_empty)
            }
            _ => unreachable!("`is_generated` allows nothing else"),
        }
    }
}

fn side_by_side(mut left: Scope, right: Scope) -> (Scope, Boundary) {
    let boundary = Boundary { shown: left.columns.len(), hidden: left.hidden.len() };
    left.ancestry = Ancestry::of_join(left.ancestry.take(), right.ancestry);
    left.columns.extend(right.columns);
    left.hidden.extend(right.hidden);
    left.tags.extend(right.tags);
    left.dropped.clear();
    (left, boundary)
}

/// Makes nullable the columns of each side that an outer join pads with nulls.
fn allow_padding(scope: &mut Scope, boundary: &Boundary, kind: JoinKind) {
    let (shown, hidden) = match kind {
        JoinKind::Left => {
            (&mut scope.columns[boundary.shown..], &mut scope.hidden[boundary.hidden..])
        }
        JoinKind::Right => {
            (&mut scope.columns[..boundary.shown], &mut scope.hidden[..boundary.hidden])
        }
        JoinKind::Full => (&mut scope.columns[..], &mut scope.hidden[..]),
        JoinKind::Inner | JoinKind::Semi | JoinKind::Anti => return,
    };
    let hidden = hidden.iter_mut().filter(|column| !column.nullable).map(Arc::make_mut);
    shown.iter_mut().chain(hidden).for_each(|column| column.nullable = true);
}

/// Takes the operators that read no column of `other`, directly or through each other.
fn take_independent_of(other: &Plan, hoisted: &mut Hoisted) -> Hoisted {
    let mut dependent = other.output();
    for pending in hoisted.pending() {
        if !ids(&pending.reads()).is_disjoint(&dependent) {
            dependent.extend(pending.defined());
        }
    }
    hoisted.take_needed_by(&hoisted.defined() - &dependent)
}

/// Hides the column that has the identity of `key` and gives it, if it shows.
fn hide(scope: &mut Scope, key: &Column) -> Option<Column> {
    let position = scope.columns.iter().position(|column| column.identity == key.identity)?;
    let column = scope.columns.remove(position);
    // In a chain of joins on one key, the first table's is hidden each time.
    if !scope.hidden().any(|known| known.identity == column.identity) {
        scope.hidden.push(Arc::new(column.clone()));
    }
    Some(column)
}
