//! A node of the plan, and the ways to build and to walk one.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, Ranking};
use firesteel_parser::ast::JoinKind;
use firesteel_types::{Origin, Type, with_stack};
use foldhash::HashSet;

use crate::{
    AggregateCall, Bound, ColumnSet, Inputs, Operator, SortKey, Stored, Window, WindowCall,
    WindowFunction,
};

/// An operator and its inputs.
#[derive(Clone, PartialEq)]
pub struct Plan {
    /// What it does.
    pub op: Operator,
    /// What it does that to.
    pub inputs: Inputs,
    /// How many operators it had when it was made. A shared plan counts as one.
    pub size: usize,
    /// The call in the user's program that made it.
    pub origin: Origin,
}

impl Plan {
    /// A node whose origin is not known yet.
    pub fn new(op: Operator, inputs: impl Into<Inputs>) -> Self {
        let inputs = inputs.into();
        let size = 1 + inputs.iter().map(|input| input.size).sum::<usize>();
        Self { op, inputs, size, origin: Origin::UNKNOWN }
    }

    /// A node without inputs.
    pub fn leaf(op: Operator) -> Self {
        Self::new(op, Vec::new())
    }

    /// One row with no columns, which is what `SELECT` reads when it has no `FROM`.
    pub fn one_row() -> Self {
        Stored::rows(&[], vec![Vec::new()]).expect("there is no column to build")
    }

    /// The same node, with another origin.
    pub fn with_origin(self, origin: &Origin) -> Self {
        Self { origin: origin.clone(), ..self }
    }

    /// Gives `origin` to the top nodes that have none, which are those that the latest step made.
    pub fn adopt_origin(&mut self, origin: &Origin) {
        if self.origin.site().is_some() || origin.site().is_none() {
            return;
        }
        self.origin = origin.clone();
        if self.inputs.iter().any(|input| input.origin.site().is_none()) {
            with_stack(|| self.inputs.iter_mut().for_each(|input| input.adopt_origin(origin)));
        }
    }

    /// Puts `op` on top, unless it is a projection or a filter with nothing to do.
    pub fn then(self, op: Operator) -> Self {
        self.then_from(op, &Origin::UNKNOWN)
    }

    /// The same, for a rule that makes `op` out of a node which had this origin.
    pub fn then_from(self, op: Operator, origin: &Origin) -> Self {
        match &op {
            Operator::Project(columns) if columns.is_empty() => self,
            Operator::Filter(conditions) if conditions.is_empty() => self,
            _ => Self::new(op, vec![self]).with_origin(origin),
        }
    }

    /// Joins it with `right`. A right join becomes a left join with its inputs swapped.
    pub fn join(self, right: Self, kind: JoinKind, conditions: Vec<Expr>) -> Self {
        match kind {
            JoinKind::Right => right.join(self, JoinKind::Left, conditions),
            _ => Self::new(Operator::join(kind, conditions), vec![self, right]),
        }
    }

    /// One row for each combination of `keys`, with only those columns.
    pub fn distinct_on(self, keys: Vec<Attribute>) -> Self {
        self.grouped_by(keys, Vec::new())
    }

    /// One row for each combination of `keys`, which may repeat a column, with the results of `calls`.
    pub fn grouped_by(self, mut keys: Vec<Attribute>, calls: Vec<AggregateCall>) -> Self {
        let mut seen = ColumnSet::default();
        keys.retain(|key| seen.insert(key.id));
        self.then(Operator::Aggregate { keys, calls })
    }

    /// Numbers the rows of each partition from 1, and also gives the column of numbers.
    pub fn numbered(self, partition: Vec<Attribute>, order: Vec<SortKey>) -> (Self, Attribute) {
        let number = Attribute::new("row_number", Type::Int);
        let call = WindowCall {
            output: number.clone(),
            function: WindowFunction::Ranking(Ranking::RowNumber),
            args: Vec::new(),
            frame: [Bound::Unbounded, Bound::Rows(0)],
            last_step: None,
        };
        let window = Window { partition, order, calls: vec![call], rank_limit: None };
        (self.then(Operator::Window(window)), number)
    }

    /// Moves the plan out. What stays behind is a placeholder, which the caller must replace.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::leaf(Operator::BroadcastHint))
    }

    /// Drops the top operator, which must have one input.
    pub fn into_input(mut self) -> Self {
        self.inputs.remove(0)
    }

    /// The top operator, and its only input.
    pub fn pop(mut self) -> (Operator, Self) {
        (self.op, self.inputs.remove(0))
    }

    /// Visits every operator that it may run, from the top down. It enters each shared plan once.
    pub fn walk(&self, visit: &mut dyn FnMut(&Operator)) {
        let mut entered = HashSet::default();
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            visit(&plan.op);
            pending.extend(plan.inputs.iter().rev());
            if let Operator::Shared { plan: shared, .. } = &plan.op
                && entered.insert(Arc::as_ptr(shared))
            {
                pending.push(shared.plan());
            }
        }
    }

    /// Whether an operator that it may run passes `test`.
    pub fn has(&self, test: impl Fn(&Operator) -> bool) -> bool {
        let mut is_found = false;
        self.walk(&mut |op| is_found = is_found || test(op));
        is_found
    }

    /// Its nodes from the top down, without those of shared plans.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let plan = pending.pop()?;
            pending.extend(plan.inputs.iter().rev());
            Some(plan)
        })
    }

    /// Changes its operators from the leaves up, without entering shared plans.
    pub fn walk_mut(&mut self, change: &mut dyn FnMut(&mut Operator)) {
        self.rewrite_up(&mut |plan| change(&mut plan.op));
    }

    /// Changes its nodes from the leaves up, without entering shared plans.
    pub fn rewrite_up(&mut self, change: &mut dyn FnMut(&mut Self)) {
        with_stack(|| self.inputs.iter_mut().for_each(|input| input.rewrite_up(change)));
        change(self);
    }
}
