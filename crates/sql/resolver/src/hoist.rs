//! The parts of expressions that need operators of their own, and the order in which those go in.
//!
//! A window function, a subquery, a generator or a Python call cannot be evaluated within an
//! expression. It is *hoisted*: it becomes an operator that makes a column, and the expression reads
//! that column. The operators wait in a [`Hoisted`] until the whole clause has been resolved.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_plan::{ColumnSet, NewIds, Operator, Plan, Window, ids, renumber};
use firesteel_types::Result;
use foldhash::HashMap;

use crate::Resolver;

/// Operators that wait for their input. Each comes after those whose columns it reads.
#[derive(Default)]
pub(crate) struct Hoisted {
    pending: Vec<Pending>,
    /// The column that has been made for each expression.
    computed: HashMap<Expr, Attribute>,
}

/// An operator that waits for its input.
pub(crate) struct Pending {
    pub(crate) op: Operator,
    /// Its right input, if it is the join that a subquery has become.
    subquery: Option<Plan>,
}

impl Pending {
    pub(crate) fn reads(&self) -> Vec<Attribute> {
        let mut attrs = self.subquery.as_ref().map(Plan::outer_references).unwrap_or_default();
        self.op.each_read(&mut |attr| attrs.push(attr.clone()));
        attrs
    }

    pub(crate) fn defined(&self) -> ColumnSet {
        let mut defined = self.subquery.as_ref().map(Plan::output).unwrap_or_default();
        defined.extend(ids(self.op.defined()));
        defined
    }

    /// Whether it reads none of the `awaited` columns, apart from its own.
    fn is_ready(&self, awaited: &ColumnSet) -> bool {
        ids(&self.reads()).intersection(awaited).all(|id| self.defined().contains(id))
    }
}

impl Hoisted {
    /// A column with the value of `expr`. A new one is called `name`.
    pub(crate) fn column(&mut self, name: &str, expr: Expr) -> Attribute {
        let existing = expr.attr().filter(|attr| attr.ty == expr.ty);
        if let Some(attr) = existing.or_else(|| self.computed.get(&expr)) {
            return attr.clone();
        }
        let attr = Attribute::new(name, expr.ty.clone());
        self.computed.insert(expr.clone(), attr.clone());
        let op = Operator::Project(vec![(attr.clone(), expr)]);
        self.pending.push(Pending { op, subquery: None });
        attr
    }

    /// The same, for an argument of an aggregate, a window function or a Python function.
    pub(crate) fn argument(&mut self, expr: Expr) -> Attribute {
        let name = if matches!(expr.kind, ExprKind::Literal(_)) { "constant" } else { "argument" };
        self.column(name, expr)
    }

    /// Adds `op`, unless one like it is here already, and gives the columns that it makes.
    pub(crate) fn add(&mut self, op: Operator) -> Vec<Attribute> {
        self.find(&op).unwrap_or_else(|| {
            let defined = op.defined().into_iter().cloned().collect();
            self.pending.push(Pending { op, subquery: None });
            defined
        })
    }

    pub(crate) fn add_subquery(&mut self, join: Operator, subquery: Plan) {
        self.pending.push(Pending { op: join, subquery: Some(subquery) });
    }

    /// The columns of an operator that is here already, and differs from `op` only in those.
    pub(crate) fn find(&self, op: &Operator) -> Option<Vec<Attribute>> {
        if op.is_volatile() {
            return None;
        }
        let is_same_kind =
            |known: &&Operator| std::mem::discriminant(*known) == std::mem::discriminant(op);
        self.pending.iter().map(|pending| &pending.op).filter(is_same_kind).find_map(|known| {
            let pairs = op.defined().into_iter().zip(known.defined());
            let new_ids: NewIds = pairs.map(|(ours, theirs)| (ours.id, theirs.id)).collect();
            let mut renamed = op.clone();
            renamed.rename(&mut |attr| renumber(attr, &new_ids));
            (renamed == *known).then(|| known.defined().into_iter().cloned().collect())
        })
    }

    /// A copy that knows the same columns but has no operators, to try something out on.
    pub(crate) fn scratch_copy(&self) -> Self {
        Self { pending: Vec::new(), computed: self.computed.clone() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub(crate) fn has(&self, test: fn(&Operator) -> bool) -> bool {
        self.pending.iter().any(|pending| test(&pending.op))
    }

    pub(crate) fn pending(&self) -> &[Pending] {
        &self.pending
    }

    pub(crate) fn pending_mut(&mut self) -> &mut [Pending] {
        &mut self.pending
    }

    pub(crate) fn defined(&self) -> ColumnSet {
        self.pending.iter().flat_map(Pending::defined).collect()
    }

    /// Takes out the operators that the `wanted` columns depend on.
    pub(crate) fn take_needed_by(&mut self, mut wanted: ColumnSet) -> Self {
        let mut taken = Vec::new();
        let mut others = Vec::new();
        for pending in self.pending.drain(..).rev() {
            if pending.defined().is_disjoint(&wanted) {
                others.push(pending);
            } else {
                wanted.extend(ids(&pending.reads()));
                taken.push(pending);
            }
        }
        self.pending.extend(others.into_iter().rev());
        taken.reverse();
        Self { pending: taken, computed: HashMap::default() }
    }
}

impl Resolver<'_> {
    /// Puts the operators on top of `plan`.
    pub(crate) fn place(&self, plan: Plan, mut hoisted: Hoisted) -> Result<Plan> {
        // What multiplies rows goes first, so that each new row draws its own random numbers.
        let generators =
            hoisted.pending.iter().filter(|pending| matches!(pending.op, Operator::Unnest { .. }));
        let generated = generators.flat_map(Pending::defined).collect();
        let plan = self.place_in_order(plan, hoisted.take_needed_by(generated))?;
        self.place_in_order(plan, hoisted)
    }

    fn place_in_order(&self, mut plan: Plan, hoisted: Hoisted) -> Result<Plan> {
        let mut awaited = hoisted.defined();
        let mut pending = hoisted.pending;
        loop {
            plan = plan.then(Operator::Project(take_ready_columns(&mut pending, &mut awaited)));
            if pending.is_empty() {
                return Ok(plan);
            }
            let mut next = pending.remove(0);
            if let Operator::Window(window) = &mut next.op {
                absorb_ready_windows(window, &mut pending, &awaited);
            }
            for id in next.defined() {
                awaited.remove(&id);
            }
            plan = match next.subquery {
                Some(subquery) => self.dependent_join(plan, subquery, next.op)?,
                None => plan.then(next.op),
            };
        }
    }
}

/// Takes every plain column that can be computed now, so that one projection has them all.
fn take_ready_columns(
    pending: &mut Vec<Pending>,
    awaited: &mut ColumnSet,
) -> Vec<(Attribute, Expr)> {
    let mut ready = Vec::new();
    pending.retain_mut(|candidate| {
        let is_ready = candidate.is_ready(awaited);
        let (true, Operator::Project(columns)) = (is_ready, &mut candidate.op) else { return true };
        for (attr, _) in columns.iter() {
            awaited.remove(&attr.id);
        }
        ready.append(columns);
        false
    });
    ready
}

/// Moves into `window` the calls that can be computed now and need the same partitions and order.
fn absorb_ready_windows(window: &mut Window, pending: &mut Vec<Pending>, awaited: &ColumnSet) {
    pending.retain_mut(|candidate| match (candidate.is_ready(awaited), &mut candidate.op) {
        (true, Operator::Window(other))
            if other.partition == window.partition && other.order == window.order =>
        {
            window.calls.append(&mut other.calls);
            false
        }
        _ => true,
    });
}
