//! Takes a tree of joins apart into its inputs, and the conditions that connect them.

use firesteel_functions::{ColumnId, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{Operator, Plan, Side};
use firesteel_types::Origin;
use foldhash::HashMap;

use super::Joined;
use crate::estimate::Size;

/// Joins of more inputs than this keep the order that they were written in.
const MOST_INPUTS: usize = 32;

/// Some of a graph's inputs, with a bit for each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct InputSet(u64);

impl InputSet {
    fn only(position: usize) -> Self {
        Self(1 << position)
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Which joins a graph takes in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Movable {
    InnerJoins,
    InnerJoinsAndLookups,
}

impl Movable {
    /// The most that can be reordered of the joins at the top of `plan`, if there is any choice.
    pub(super) fn for_joins_at(plan: &Plan) -> Option<Self> {
        [Self::InnerJoinsAndLookups, Self::InnerJoins]
            .into_iter()
            .find(|movable| (3..=MOST_INPUTS).contains(&movable.count_inputs(plan)))
    }

    fn kind_of(self, plan: &Plan) -> Option<JoinKind> {
        let Operator::Join { kind, conditions, .. } = &plan.op else { return None };
        let is_movable = match kind {
            JoinKind::Inner => true,
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => self == Self::InnerJoinsAndLookups,
            JoinKind::Right | JoinKind::Full => false,
        };
        (is_movable && !conditions.iter().any(Expr::is_volatile)).then_some(*kind)
    }

    /// It stops once there are too many, so that a long chain is not walked from each of its joins.
    fn count_inputs(self, plan: &Plan) -> usize {
        let mut count = 1;
        let mut pending = vec![plan];
        while count <= MOST_INPUTS
            && let Some(plan) = pending.pop()
        {
            let Some(kind) = self.kind_of(plan) else { continue };
            count += 1;
            pending.push(plan.input(Side::Left));
            if kind == JoinKind::Inner {
                pending.push(plan.input(Side::Right));
            }
        }
        count
    }
}

/// What is left to be joined.
pub(super) struct JoinGraph {
    /// The operands of the inner joins.
    pub(super) joined: Vec<Joined>,
    /// The conditions of the inner joins, in the order in which they were written.
    pub(super) conditions: Vec<Condition>,
    pub(super) lookups: Vec<Lookup>,
    /// That of the top join.
    pub(super) origin: Origin,
}

pub(super) struct Condition {
    pub(super) expr: Expr,
    /// It can be applied once these inputs have been joined.
    pub(super) needs: InputSet,
    pub(super) origin: Origin,
}

/// A left, semi or anti join that has its right input, and waits for a left one.
pub(super) struct Lookup {
    pub(super) join: Operator,
    pub(super) right: Joined,
    /// What that left input must contain.
    pub(super) needs: InputSet,
    pub(super) origin: Origin,
}

/// Orders the joins within an input, and gives its size.
type PrepareInput<'a> = &'a mut dyn FnMut(&mut Plan) -> Size;

impl JoinGraph {
    pub(super) fn new(plan: Plan, movable: Movable, prepare: PrepareInput<'_>) -> Self {
        let origin = plan.origin.clone();
        let graph =
            Self { joined: Vec::new(), conditions: Vec::new(), lookups: Vec::new(), origin };
        let mut builder = Builder {
            graph,
            movable,
            half_the_size: plan.size / 2,
            input_of: HashMap::default(),
            unlisted: None,
            linked: Vec::new(),
        };
        builder.add(plan, prepare);
        builder.graph
    }
}

struct Builder {
    graph: JoinGraph,
    movable: Movable,
    half_the_size: usize,
    input_of: HashMap<ColumnId, InputSet>,
    /// An input that is most of the plan. It has every column that is not listed, and listing its
    /// own at each level of a long chain would be quadratic.
    unlisted: Option<InputSet>,
    /// The groups of inputs that the conditions so far have connected.
    linked: Vec<InputSet>,
}

impl Builder {
    /// Adds the joins at the top of `plan`, and gives their inputs.
    fn add(&mut self, mut plan: Plan, prepare: PrepareInput<'_>) -> InputSet {
        let Some(kind) = self.movable.kind_of(&plan) else {
            let input = self.new_input(plan, prepare);
            let inputs = input.inputs;
            self.graph.joined.push(input);
            return inputs;
        };
        let left = self.add(plan.input_mut(Side::Left).take(), prepare);
        let right = plan.input_mut(Side::Right).take();
        if kind != JoinKind::Inner {
            let right = self.new_input(right, prepare);
            let inputs = left.with(right.inputs);
            self.add_lookup(plan, left, right);
            return inputs;
        }

        let inputs = left.with(self.add(right, prepare));
        let Operator::Join { conditions, .. } = plan.op else { unreachable!("it is a join") };
        for expr in conditions {
            let needs = self.needs_of(&expr);
            self.graph.conditions.push(Condition { expr, needs, origin: plan.origin.clone() });
        }
        inputs
    }

    fn new_input(&mut self, mut plan: Plan, prepare: PrepareInput<'_>) -> Joined {
        let inputs = InputSet::only(self.graph.joined.len() + self.graph.lookups.len());
        if self.unlisted.is_none() && plan.size > self.half_the_size {
            self.unlisted = Some(inputs);
        } else {
            self.input_of.extend(plan.output().into_iter().map(|column| (column, inputs)));
        }
        self.linked.push(inputs);
        Joined { size: prepare(&mut plan), plan, inputs }
    }

    fn add_lookup(&mut self, plan: Plan, written_left: InputSet, right: Joined) {
        self.input_of.extend(plan.op.defined().into_iter().map(|mark| (mark.id, right.inputs)));
        let mut needs = InputSet::default();
        for condition in plan.op.exprs() {
            needs = needs.with(self.needs_of(condition));
        }
        needs.0 &= written_left.0;
        if needs == InputSet::default() {
            needs = written_left;
        }
        self.link(needs.with(right.inputs));
        self.graph.lookups.push(Lookup { join: plan.op, right, needs, origin: plan.origin });
    }

    /// A condition needs the inputs that it reads. If it may fail, it also needs all that earlier
    /// conditions have connected to those.
    fn needs_of(&mut self, condition: &Expr) -> InputSet {
        let mut read = InputSet::default();
        condition.each_attr(&mut |attr| {
            let input = self.input_of.get(&attr.id).copied().or(self.unlisted);
            read = read.with(input.expect("a join reads only its inputs' columns"));
        });
        let linked = self.link(read);
        if condition.may_fail() { linked } else { read }
    }

    /// Connects these inputs, and gives the group that they are then in.
    fn link(&mut self, inputs: InputSet) -> InputSet {
        let touched = self.linked.extract_if(.., |group| group.overlaps(inputs));
        let group = touched.fold(inputs, InputSet::with);
        self.linked.push(group);
        group
    }
}
