//! The parts of expressions that need operators of their own, and the order in which those go in.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_plan::{ColumnSet, Operator, Plan, ids};
use firesteel_types::Result;
use foldhash::HashMap;

use super::Resolver;

/// Operators that wait for their input. Each comes after those whose columns it reads.
#[derive(Default)]
pub(super) struct Hoisted {
    pending: Vec<Pending>,
    computed: HashMap<Expr, Attribute>,
}

pub(super) struct Pending {
    pub(super) op: Operator,
    /// The right side, if it is a join.
    subquery: Option<Plan>,
}

impl Pending {
    pub(super) fn reads(&self) -> Vec<Attribute> {
        let mut attrs = self.subquery.as_ref().map(Plan::outer_references).unwrap_or_default();
        self.op.each_read(&mut |attr| attrs.push(attr.clone()));
        attrs
    }

    pub(super) fn defined(&self) -> ColumnSet {
        let mut defined = self.subquery.as_ref().map(Plan::output).unwrap_or_default();
        defined.extend(ids(self.op.defined()));
        defined
    }
}

impl Hoisted {
    /// A column with the value of `expr`.
    pub(super) fn column(&mut self, name: &str, expr: Expr) -> Attribute {
        if let Some(attr) =
            expr.attr().filter(|attr| attr.ty == expr.ty).or_else(|| self.computed.get(&expr))
        {
            return attr.clone();
        }
        let attr = Attribute::new(name, expr.ty.clone());
        self.computed.insert(expr.clone(), attr.clone());
        self.pending
            .push(Pending { op: Operator::Project(vec![(attr.clone(), expr)]), subquery: None });
        attr
    }

    /// A copy that knows the same columns, to try something out on.
    pub(super) fn only_columns(&self) -> Self {
        Self { pending: Vec::new(), computed: self.computed.clone() }
    }

    /// The columns of an operator that is here already and differs from `op` only in those.
    pub(super) fn find(&self, op: &Operator) -> Option<Vec<Attribute>> {
        let own = op.defined();
        self.pending
            .iter()
            .filter(|it| std::mem::discriminant(&it.op) == std::mem::discriminant(op))
            .find_map(|known| {
                let (theirs, mut copy) = (known.op.defined(), op.clone());
                copy.rename(&mut |attr| {
                    attr.id = own
                        .iter()
                        .position(|it| *it == attr)
                        .and_then(|at| theirs.get(at))
                        .map_or(attr.id, |it| it.id)
                });
                (copy == known.op && !op.is_volatile())
                    .then(|| theirs.into_iter().cloned().collect())
            })
    }

    pub(super) fn add(&mut self, op: Operator) -> Vec<Attribute> {
        self.find(&op).unwrap_or_else(|| {
            let defined = op.defined().into_iter().cloned().collect();
            self.pending.push(Pending { op, subquery: None });
            defined
        })
    }

    pub(super) fn add_subquery(&mut self, join: Operator, subquery: Plan) {
        self.pending.push(Pending { op: join, subquery: Some(subquery) });
    }

    pub(super) fn pending_mut(&mut self) -> &mut [Pending] {
        &mut self.pending
    }

    pub(super) fn defined(&self) -> ColumnSet {
        self.pending.iter().flat_map(Pending::defined).collect()
    }

    pub(super) fn has(&self, test: fn(&Operator) -> bool) -> bool {
        self.pending.iter().any(|it| test(&it.op))
    }

    /// Takes those that `wanted` depends on.
    pub(super) fn needed_by(&mut self, mut wanted: ColumnSet) -> Self {
        let (mut taken, mut left) = (Vec::new(), Vec::new());
        for pending in self.pending.drain(..).rev() {
            if pending.defined().is_disjoint(&wanted) {
                left.push(pending);
            } else {
                wanted.extend(ids(&pending.reads()));
                taken.push(pending);
            }
        }
        self.pending.extend(left.into_iter().rev());
        Self { pending: taken.into_iter().rev().collect(), computed: HashMap::default() }
    }

    /// Makes a column of an aggregate's or window's argument.
    pub(super) fn argument(&mut self, expr: Expr) -> Attribute {
        let name = if matches!(expr.kind, ExprKind::Literal(_)) { "constant" } else { "argument" };
        self.column(name, expr)
    }
}

impl Resolver<'_> {
    pub(super) fn place(&self, plan: Plan, mut hoisted: Hoisted) -> Result<Plan> {
        // What multiplies rows goes first, so that each new row draws its own random numbers.
        let generated = hoisted
            .pending
            .iter()
            .filter(|it| matches!(it.op, Operator::Unnest { .. }))
            .flat_map(Pending::defined)
            .collect();
        let first = hoisted.needed_by(generated);
        [first, hoisted]
            .into_iter()
            .try_fold(plan, |plan, hoisted| self.place_in_order(plan, hoisted))
    }

    fn place_in_order(&self, mut plan: Plan, hoisted: Hoisted) -> Result<Plan> {
        let (mut awaited, mut pending) = (hoisted.defined(), hoisted.pending);
        let is_ready = |it: &Pending, awaited: &ColumnSet| {
            ids(&it.reads()).intersection(awaited).all(|id| it.defined().contains(id))
        };
        while !pending.is_empty() {
            let mut columns = Vec::new();
            pending.retain_mut(|it| match (is_ready(it, &awaited), &mut it.op) {
                (true, Operator::Project(own)) => {
                    own.iter().for_each(|(attr, _)| _ = awaited.remove(&attr.id));
                    columns.append(own);
                    false
                }
                _ => true,
            });
            plan = plan.then(Operator::Project(columns));
            if pending.is_empty() {
                break;
            }
            let mut next = pending.remove(0);
            if let Operator::Window(window) = &mut next.op {
                pending.retain_mut(|it| match (is_ready(it, &awaited), &mut it.op) {
                    (true, Operator::Window(other))
                        if (&other.partition, &other.order)
                            == (&window.partition, &window.order) =>
                    {
                        window.calls.append(&mut other.calls);
                        false
                    }
                    _ => true,
                });
            }
            next.defined().iter().for_each(|id| _ = awaited.remove(id));
            plan = match next.subquery {
                Some(subquery) => self.join_dependent(plan, subquery, next.op)?,
                None => plan.then(next.op),
            };
        }
        Ok(plan)
    }
}
