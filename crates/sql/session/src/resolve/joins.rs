//! Joins, and the columns that they show.

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Join, JoinKind, JoinOn, Rel, Step};
use firesteel_plan::{Operator, Plan, ids};
use firesteel_types::{Result, analysis, nearest, unsupported};

use super::expressions::Context;
use super::frames::Ancestry;
use super::scope::find;
use super::{Column, Relation, Resolver, Scope};

impl Resolver<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Relation> {
        let mut left = self.query(&join.left)?;
        if join.is_lateral
            && matches!(join.on, JoinOn::Condition(None))
            && self.is_generated(&join.right)
        {
            let generated = self.generated(&mut left, &join.right, join.kind == JoinKind::Left)?;
            left.scope.columns.extend(generated.scope.columns);
            left.scope.frames.extend(generated.scope.frames);
            return Ok(Relation { plan: generated.plan, scope: left.scope });
        }
        let right = if join.is_lateral {
            self.nested(&left.scope, &join.right)?
        } else {
            self.query(&join.right)?
        };
        let (mut plans, mut scopes) = ([left.plan, right.plan], [left.scope, right.scope]);
        let mut condition = match &join.on {
            JoinOn::Condition(condition) => condition.clone(),
            _ => None,
        };
        if let Some(condition) = &mut condition {
            self.settle_self_join(condition, &scopes)?;
        }
        let [left_scope, right_scope] = &mut scopes;
        right_scope.separate_from(left_scope);
        let names = match &join.on {
            JoinOn::Condition(_) => Vec::new(),
            JoinOn::Using(names) => names.clone(),
            JoinOn::Natural => {
                let is_shared = |column: &&Column| {
                    scopes[1]
                        .columns
                        .iter()
                        .any(|it| self.settings().same_name(&it.name, &column.name))
                };
                scopes[0].columns.iter().filter(is_shared).map(|it| it.name.to_string()).collect()
            }
        };
        let pairs = names
            .iter()
            .map(|name| {
                Ok([self.using(name, &scopes[0], "left")?, self.using(name, &scopes[1], "right")?])
            })
            .collect::<Result<Vec<_>>>()?;
        let mut conditions = pairs
            .iter()
            .map(|[a, b]| self.b.call("=", [a.expr(), b.expr()]))
            .collect::<Result<Vec<_>>>()?;
        let mut after = None;
        if let Some(condition) = &condition {
            let both = merged(scopes.clone());
            let mut cx = Context { is_join_condition: true, ..Context::new(&both) };
            conditions = self.condition(&mut cx, condition)?.conjuncts();
            if cx.hoisted.has(|_| true) {
                after =
                    self.hoist_out_of_join(&mut plans, cx.hoisted, &mut conditions, join.kind)?;
            }
        }
        let [left, right] = plans;
        let mut plan = match (join.is_lateral, join.kind) {
            (false, kind) => left.join(right, kind, conditions),
            (true, kind @ (JoinKind::Inner | JoinKind::Left)) => {
                self.join_dependent(left, right, Operator::Join { kind, conditions, mark: None })?
            }
            _ => {
                return Err(analysis!(
                    "INVALID_LATERAL_JOIN_TYPE",
                    "A lateral join must be an inner, cross or left join."
                ));
            }
        };
        if let Some((hoisted, conditions)) = after {
            plan = self.place(plan, hoisted)?.then(Operator::Filter(conditions));
        }
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            scopes[1] = Scope { frames: std::mem::take(&mut scopes[1].frames), ..Scope::default() };
        }
        let pads = [
            matches!(join.kind, JoinKind::Right | JoinKind::Full),
            matches!(join.kind, JoinKind::Left | JoinKind::Full),
        ];
        scopes
            .iter_mut()
            .zip(pads)
            .filter(|(_, pads)| *pads)
            .for_each(|(scope, _)| scope.allow_nulls());
        self.merge_keys(Relation { plan, scope: merged(scopes) }, pairs, join.kind)
    }

    fn using(&self, name: &str, scope: &Scope, side: &str) -> Result<Column> {
        find(scope.columns.iter(), &[name.to_owned()], self.settings())?
            .map(|(column, _)| column.clone())
            .ok_or_else(|| {
                let suggestion = nearest(name, scope.columns.iter().map(|it| &it.name));
                analysis!(
                    "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                    "The {side} side of the join has no column `{name}`.{suggestion}"
                )
            })
    }

    /// A subquery or Python function in a condition runs on the side that it reads. One that reads
    /// both runs after an inner join, with the conditions that need it.
    fn hoist_out_of_join(
        &self,
        plans: &mut [Plan; 2],
        mut hoisted: super::hoist::Hoisted,
        conditions: &mut Vec<Expr>,
        kind: JoinKind,
    ) -> Result<Option<(super::hoist::Hoisted, Vec<Expr>)>> {
        for side in [0, 1] {
            let mut foreign = plans[1 - side].output();
            for pending in hoisted.pending_mut() {
                if !ids(&pending.reads()).is_disjoint(&foreign) {
                    foreign.extend(pending.defined());
                }
            }
            plans[side] =
                self.place(plans[side].take(), hoisted.needed_by(&hoisted.defined() - &foreign))?;
        }
        let late = hoisted.defined();
        let conditions = Vec::from_iter(
            conditions.extract_if(.., |it| it.reads(|attr| late.contains(&attr.id))),
        );
        match kind {
            _ if late.is_empty() => Ok(None),
            JoinKind::Inner => Ok(Some((hoisted, conditions))),
            _ => Err(unsupported!(
                "a subquery or Python function that reads both sides of an outer, semi or anti join"
            )),
        }
    }

    /// Each pair of `USING` keys shows once, and first.
    fn merge_keys(
        &self,
        mut relation: Relation,
        pairs: Vec<[Column; 2]>,
        kind: JoinKind,
    ) -> Result<Relation> {
        let (mut keys, mut computed, scope) = (Vec::new(), Vec::new(), &mut relation.scope);
        for pair in pairs {
            let mut both = pair.map(|key| {
                scope
                    .columns
                    .iter()
                    .position(|it| it.identity == key.identity)
                    .map(|at| scope.columns.remove(at))
            });
            keys.extend(match (kind, &both) {
                (JoinKind::Full, [Some(left), Some(right)]) => {
                    let value = self.b.call("coalesce", [left.expr(), right.expr()])?;
                    let attr = Attribute::new(&left.name, value.ty.clone());
                    computed.push((attr.clone(), value));
                    Some(Column::new(&left.name, attr, true))
                }
                _ => both[usize::from(kind == JoinKind::Right)].clone(),
            });
            scope.hidden.extend(both.iter_mut().filter_map(Option::take));
        }
        scope.columns.splice(..0, keys);
        Ok(relation.then(Operator::Project(computed)))
    }

    /// Whether it is a call that makes rows of each of another table's, with at most new names.
    fn is_generated(&self, query: &ast::Query) -> bool {
        match &**query {
            Rel::Frame(_, inner) | Rel::Then(inner, Step::Alias(_) | Step::Names(_)) => {
                self.is_generated(inner)
            }
            Rel::Function(call) => self.is_generator(call) || self.python_function(call).is_some(),
            _ => false,
        }
    }

    /// Takes the plan of `left`. Only the new columns show.
    fn generated(
        &mut self,
        left: &mut Relation,
        query: &ast::Query,
        keeps_empty: bool,
    ) -> Result<Relation> {
        match &**query {
            Rel::Frame(id, inner) => {
                let mut relation = self.generated(left, inner, keeps_empty)?;
                relation.scope.tag(
                    *id,
                    self.named.get(id).map_or(&[], Vec::as_slice),
                    self.b.settings(),
                );
                Ok(relation)
            }
            Rel::Then(inner, step) => {
                let relation = self.generated(left, inner, keeps_empty)?;
                self.step(relation, step)
            }
            Rel::Function(call) => {
                self.rows_of_call(left.plan.take(), &left.scope, call, keeps_empty)
            }
            _ => unreachable!("it was checked"),
        }
    }
}

fn merged([mut left, right]: [Scope; 2]) -> Scope {
    left.ancestry = Ancestry::of_join(&left, &right);
    left.columns.extend(right.columns);
    left.hidden.extend(right.hidden);
    left.frames.extend(right.frames);
    Scope { dropped: Vec::new(), ..left }
}
