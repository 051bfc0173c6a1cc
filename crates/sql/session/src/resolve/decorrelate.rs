//! Turns a join whose right side reads its left side's columns into ordinary joins.
//!
//! Conditions that can move up into the join do. For the rest, the right side is computed once for
//! each distinct value of those columns, which it gains as columns of its own.

use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{Operator, Plan, Reuse, renumber};
use firesteel_types::{Result, unsupported, with_stack};

use super::Resolver;
use super::subqueries::is_one_row;

struct Dependence<'a> {
    resolver: &'a Resolver<'a>,
    left: &'a Plan,
    /// The left side's columns that the right side reads.
    outer: Vec<Attribute>,
}

impl Resolver<'_> {
    pub(super) fn join_dependent(
        &self,
        left: Plan,
        mut right: Plan,
        join: Operator,
    ) -> Result<Plan> {
        let Operator::Join { mut kind, mut conditions, mark } = join else {
            unreachable!("a subquery comes with a join")
        };
        let (mut above, mut always_matches) = (Vec::new(), false);
        let mut outer = right.outer_references();
        if !outer.is_empty() {
            let available = left.output();
            outer.retain(|attr| available.contains(&attr.id));
        }
        // An aggregate's one row is what a left join's nulls stand for, once they have been finished.
        if is_one_row(&right)
            && conditions.is_empty()
            && matches!(kind, JoinKind::Left | JoinKind::Inner)
        {
            while matches!(right.op, Operator::Project(_)) {
                let op;
                (op, right) = right.pop();
                above.push(op);
            }
            (kind, always_matches) =
                (if outer.is_empty() { JoinKind::Inner } else { JoinKind::Left }, true);
        }
        let mut dependence = Dependence { resolver: self, left: &left, outer };
        if kind != JoinKind::Full {
            dependence.pull(&mut right, &mut conditions);
        }
        let still_read = right.outer_references();
        dependence.outer.retain(|attr| still_read.contains(attr));
        if !dependence.outer.is_empty() {
            let own;
            (right, own) = dependence.push(right, always_matches)?;
            conditions.extend(dependence.equalities(&dependence.outer, &own)?);
        }
        Ok(above.into_iter().rev().fold(
            Plan::new(Operator::Join { kind, conditions, mark }, vec![left, right]),
            Plan::then,
        ))
    }
}

impl Dependence<'_> {
    fn is_dependent(&self, plan: &Plan) -> bool {
        plan.nodes().any(|node| {
            let mut reads = false;
            node.op.each_read(&mut |attr| reads |= self.outer.contains(attr));
            reads
        })
    }

    fn pull(&self, plan: &mut Plan, pulled: &mut Vec<Expr>) {
        let (is_volatile, mut inputs) = (plan.op.is_volatile(), plan.inputs.len());
        match &mut plan.op {
            _ if is_volatile => return,
            Operator::Filter(conditions)
            | Operator::Join { kind: JoinKind::Inner, conditions, .. } => {
                pulled.extend(
                    conditions.extract_if(.., |it| it.reads(|attr| self.outer.contains(attr))),
                );
            }
            Operator::Join { kind: JoinKind::Left | JoinKind::Semi | JoinKind::Anti, .. } => {
                inputs = 1
            }
            Operator::Project(_) | Operator::Sort { .. } | Operator::BroadcastHint => {}
            _ => return,
        }
        plan.inputs[..inputs].iter_mut().for_each(|input| with_stack(|| self.pull(input, pulled)));
    }

    fn equalities(&self, a: &[Attribute], b: &[Attribute]) -> Result<Vec<Expr>> {
        a.iter().zip(b).map(|(a, b)| self.resolver.b.call("<=>", [a.expr(), b.expr()])).collect()
    }

    /// The distinct values of the outer columns.
    fn domain(&self) -> Result<(Plan, Vec<Attribute>)> {
        if self.left.has(
            |op| matches!(op, Operator::Python { call, .. } if !call.function.is_deterministic),
        ) {
            return Err(unsupported!(
                "this correlated subquery after a function that is not deterministic; checkpoint first"
            ));
        }
        let (copy, new_ids) = self.left.read_again(self.outer.clone(), Reuse::Recomputed);
        let own = Vec::from_iter(self.outer.iter().map(Attribute::twin));
        let value = |attr: &Attribute| {
            let mut attr = attr.clone();
            renumber(&mut attr, &new_ids);
            self.resolver.b.key(attr.expr())
        };
        let columns = own
            .iter()
            .zip(&self.outer)
            .map(|(own, outer)| Ok((own.clone(), value(outer)?)))
            .collect::<Result<_>>()?;
        Ok((copy.then(Operator::Project(columns)).distinct_on(own.clone()), own))
    }

    /// Where each outer column must equal something of the input's, that serves as the domain.
    fn equated(&self, conditions: &[Expr]) -> Option<Vec<Expr>> {
        let partner = |outer: &Attribute| {
            let sides = conditions
                .iter()
                .filter(|it| it.function() == "=")
                .flat_map(|it| [(&it.args[0], &it.args[1]), (&it.args[1], &it.args[0])]);
            let mut partners = sides.filter(|(own, other)| {
                own.attr() == Some(outer)
                    && other.ty == outer.ty
                    && !other.reads(|it| self.outer.contains(it))
            });
            partners.next().and_then(|(_, other)| self.resolver.b.key(other.clone()).ok())
        };
        self.outer.iter().map(partner).collect()
    }

    /// Gives a plan that reads no outer column, and its own columns for them.
    fn push(&self, plan: Plan, may_lack_rows: bool) -> Result<(Plan, Vec<Attribute>)> {
        if !self.is_dependent(&plan) {
            return self
                .domain()
                .map(|(domain, own)| (plan.join(domain, JoinKind::Inner, Vec::new()), own));
        }
        let Plan { mut op, mut inputs, .. } = plan;
        let push = |plan| with_stack(|| self.push(plan, false));
        let mut order = Vec::new();
        let own = match &mut op {
            Operator::Filter(conditions)
                if !self.is_dependent(&inputs[0]) && self.equated(conditions).is_some() =>
            {
                let own = Vec::from_iter(self.outer.iter().map(Attribute::twin));
                inputs[0] = inputs[0].take().then(Operator::Project(
                    own.iter().cloned().zip(self.equated(conditions).unwrap_or_default()).collect(),
                ));
                own
            }
            Operator::Join { kind: JoinKind::Full, .. }
            | Operator::Recursive { .. }
            | Operator::Parse { .. }
            | Operator::Sample(_)
            | Operator::Python { keeps_input: false, .. } => {
                return Err(unsupported!("a correlated subquery with this in it: {op}"));
            }
            Operator::Join { kind, conditions, .. } => {
                let side = usize::from(*kind == JoinKind::Inner && !self.is_dependent(&inputs[0]));
                let own;
                (inputs[side], own) = push(inputs[side].take())?;
                if side == 0 && self.is_dependent(&inputs[1]) {
                    let theirs;
                    (inputs[1], theirs) = push(inputs[1].take())?;
                    conditions.extend(self.equalities(&own, &theirs)?);
                }
                own
            }
            Operator::Union { output, sources } => {
                for (input, source) in inputs.iter_mut().zip(sources) {
                    let own;
                    (*input, own) = push(input.take())?;
                    for attr in source.iter_mut() {
                        attr.id = self
                            .outer
                            .iter()
                            .position(|it| it == attr)
                            .map_or(attr.id, |at| own[at].id);
                    }
                    source.extend(own);
                }
                let own = Vec::from_iter(self.outer.iter().map(Attribute::twin));
                output.extend(own.clone());
                own
            }
            _ => {
                if let (Operator::Limit { .. }, Operator::Sort { keys, .. }) = (&op, &inputs[0].op)
                {
                    order = keys.clone();
                }
                let own;
                (inputs[0], own) = push(inputs[0].take())?;
                own
            }
        };
        let mut rename = |attr: &mut Attribute| {
            attr.id = self.outer.iter().position(|it| it == attr).map_or(attr.id, |at| own[at].id)
        };
        op.rename(&mut rename);
        order.iter_mut().for_each(|key| rename(&mut key.attr));
        let mut needs_every_row = false;
        match &mut op {
            Operator::Sort { .. } => return Ok((inputs.remove(0), own)),
            Operator::Window(window) => window.partition.extend(own.clone()),
            Operator::Aggregate { keys, .. } => {
                needs_every_row = keys.is_empty() && !may_lack_rows;
                keys.extend(own.clone());
            }
            &mut Operator::Limit { skip, count } => {
                let (numbered, number) = inputs.remove(0).numbered(own.clone(), order);
                let ends = [skip, count.map_or(usize::MAX >> 1, |count| count + skip)]
                    .map(|it| Expr::literal(it as i64, firesteel_types::Type::Long));
                let within = self
                    .resolver
                    .b
                    .expand("a > b and a <= c", &[&[number.expr()], &ends[..]].concat())?;
                return Ok((numbered.then(Operator::Filter(within.conjuncts())), own));
            }
            _ => {}
        }
        let plan = Plan::new(op, inputs);
        if !needs_every_row {
            return Ok((plan, own));
        }
        let (domain, all) = self.domain()?;
        Ok((domain.join(plan, JoinKind::Left, self.equalities(&all, &own)?), all))
    }
}
