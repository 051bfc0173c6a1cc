//! Turns a join whose right side reads its left side's columns into ordinary joins.
//!
//! A correlated subquery or a lateral join starts as such a *dependent join*. The conditions that
//! can move up into the join do. If outer columns are still read after that, the right side is
//! computed once for each distinct combination of their values, the *domain*. It gains columns of
//! its own for them, and is joined back on those. This is the method of Neumann and Kemper's
//! "Unnesting Arbitrary Queries".

use firesteel_functions::{Attribute, Builder, Comparison, Expr};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{NewIds, Operator, Plan, Reuse, renumber};
use firesteel_types::{Result, Type, unsupported, with_stack};

use crate::Resolver;
use crate::expressions::gives_one_row;

/// What the right side of a dependent join reads of the left.
struct Correlation<'a> {
    builder: &'a Builder,
    left: &'a Plan,
    outer_columns: Vec<Attribute>,
}

/// A plan that no longer reads the outer columns.
struct Decorrelated {
    plan: Plan,
    /// Its own column for each of them.
    stand_ins: Vec<Attribute>,
}

/// Whether an aggregate without keys must give its row for outer values that have no input rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyGroups {
    Needed,
    /// The join above pads them with nulls, which is what an aggregate of no rows means.
    PaddedAbove,
}

impl Resolver<'_> {
    /// Joins `left` with `right`, which may read its columns.
    pub(crate) fn dependent_join(
        &self,
        left: Plan,
        mut right: Plan,
        join: Operator,
    ) -> Result<Plan> {
        let Operator::Join { mut kind, mut conditions, mark } = join else {
            unreachable!("a subquery comes with a join")
        };
        let mut outer_columns = right.outer_references();
        if !outer_columns.is_empty() {
            // The others belong to a query further out.
            let available = left.output();
            outer_columns.retain(|attr| available.contains(&attr.id));
        }

        // What is computed from an aggregate's one row moves above the join. There it turns a left
        // join's nulls into what the aggregate gives for no rows, such as a count of 0.
        let mut projections = Vec::new();
        let mut empty_groups = EmptyGroups::Needed;
        if gives_one_row(&right)
            && conditions.is_empty()
            && matches!(kind, JoinKind::Left | JoinKind::Inner)
        {
            while let Operator::Project(_) = right.op {
                let (projection, input) = right.pop();
                projections.push(projection);
                right = input;
            }
            kind = if outer_columns.is_empty() { JoinKind::Inner } else { JoinKind::Left };
            empty_groups = EmptyGroups::PaddedAbove;
        }

        let mut correlation = Correlation { builder: &self.builder, left: &left, outer_columns };
        if kind != JoinKind::Full {
            correlation.pull_up_conditions(&mut right, &mut conditions);
        }
        let still_read = right.outer_references();
        correlation.outer_columns.retain(|attr| still_read.contains(attr));
        if !correlation.outer_columns.is_empty() {
            let Decorrelated { plan, stand_ins } = correlation.decorrelate(right, empty_groups)?;
            conditions.extend(correlation.equalities(&correlation.outer_columns, &stand_ins)?);
            right = plan;
        }
        let joined = Plan::new(Operator::Join { kind, conditions, mark }, vec![left, right]);
        Ok(projections.into_iter().rev().fold(joined, Plan::then))
    }
}

impl Correlation<'_> {
    fn is_outer(&self, attr: &Attribute) -> bool {
        self.outer_columns.contains(attr)
    }

    fn is_correlated(&self, plan: &Plan) -> bool {
        plan.nodes().any(|node| {
            let mut reads_outer = false;
            node.op.each_read(&mut |attr| reads_outer |= self.is_outer(attr));
            reads_outer
        })
    }

    /// Moves the correlated conditions that mean the same above `plan` into `pulled`.
    fn pull_up_conditions(&self, plan: &mut Plan, pulled: &mut Vec<Expr>) {
        let passable_inputs = match &mut plan.op {
            op if op.is_volatile() => 0,
            Operator::Filter(conditions)
            | Operator::Join { kind: JoinKind::Inner, conditions, .. } => {
                let is_correlated =
                    |condition: &mut Expr| condition.reads(|attr| self.is_outer(attr));
                pulled.extend(conditions.extract_if(.., is_correlated));
                plan.inputs.len()
            }
            Operator::Join { kind: JoinKind::Left | JoinKind::Semi | JoinKind::Anti, .. }
            | Operator::Project(_)
            | Operator::Sort { .. }
            | Operator::BroadcastHint => 1,
            _ => 0,
        };
        for position in 0..passable_inputs {
            with_stack(|| self.pull_up_conditions(&mut plan.inputs[position], pulled));
        }
    }

    /// Makes `plan` compute its rows for all values of the outer columns at once.
    fn decorrelate(&self, mut plan: Plan, empty_groups: EmptyGroups) -> Result<Decorrelated> {
        if !self.is_correlated(&plan) {
            let domain = self.domain()?;
            let plan = plan.join(domain.plan, JoinKind::Inner, Vec::new());
            return Ok(Decorrelated { plan, stand_ins: domain.stand_ins });
        }
        // A sort is dropped on the way, but a limit above it needs its keys.
        let mut order = match plan.inputs.first().map(|input| &input.op) {
            Some(Operator::Sort { keys, .. }) => keys.clone(),
            _ => Vec::new(),
        };
        let stand_ins = with_stack(|| self.decorrelate_inputs(&mut plan))?;
        let new_ids = self.new_ids(&stand_ins);
        plan.op.rename(&mut |attr| renumber(attr, &new_ids));
        order.iter_mut().for_each(|key| renumber(&mut key.attr, &new_ids));

        // What looked at all rows together must now look at those of each outer value.
        let mut lacks_empty_groups = false;
        match &mut plan.op {
            Operator::Sort { .. } => {
                return Ok(Decorrelated { plan: plan.into_input(), stand_ins });
            }
            &mut Operator::Limit { skip, count } => {
                let (numbered, number) = plan.into_input().numbered(stand_ins.clone(), order);
                let plan = numbered.then(self.row_number_filter(&number, skip, count)?);
                return Ok(Decorrelated { plan, stand_ins });
            }
            Operator::Window(window) => window.partition.extend(stand_ins.clone()),
            Operator::Aggregate { keys, .. } => {
                lacks_empty_groups = keys.is_empty() && empty_groups == EmptyGroups::Needed;
                keys.extend(stand_ins.clone());
            }
            _ => {}
        }
        let plan = Plan::new(plan.op, plan.inputs).with_origin(&plan.origin);
        if !lacks_empty_groups {
            return Ok(Decorrelated { plan, stand_ins });
        }
        let domain = self.domain()?;
        let conditions = self.equalities(&domain.stand_ins, &stand_ins)?;
        Ok(Decorrelated {
            plan: domain.plan.join(plan, JoinKind::Left, conditions),
            stand_ins: domain.stand_ins,
        })
    }

    /// Gives the top operator inputs that have columns for the outer ones, and gives those columns.
    fn decorrelate_inputs(&self, plan: &mut Plan) -> Result<Vec<Attribute>> {
        let Plan { op, inputs, .. } = plan;
        if let Operator::Filter(conditions) = op
            && !self.is_correlated(&inputs[0])
            && let Some(values) = self.equated_values(conditions)
        {
            let stand_ins = self.new_stand_ins();
            let columns = stand_ins.iter().cloned().zip(values).collect();
            inputs[0] = inputs[0].take().then(Operator::Project(columns));
            return Ok(stand_ins);
        }
        match op {
            Operator::Join { kind: JoinKind::Full, .. }
            | Operator::Recursive { .. }
            | Operator::Parse { .. }
            | Operator::Sample(_)
            | Operator::Python { keeps_input: false, .. } => {
                Err(unsupported!("a correlated subquery with this in it: {op}"))
            }
            Operator::Join { kind, conditions, .. } => {
                let [left, right] = &mut inputs[..] else { unreachable!("a join has two inputs") };
                if *kind == JoinKind::Inner && !self.is_correlated(left) {
                    return self.decorrelate_in_place(right);
                }
                let stand_ins = self.decorrelate_in_place(left)?;
                if self.is_correlated(right) {
                    conditions
                        .extend(self.equalities(&stand_ins, &self.decorrelate_in_place(right)?)?);
                }
                Ok(stand_ins)
            }
            Operator::Union { output, sources } => {
                for (input, source) in inputs.iter_mut().zip(sources) {
                    let of_input = self.decorrelate_in_place(input)?;
                    let new_ids = self.new_ids(&of_input);
                    source.iter_mut().for_each(|attr| renumber(attr, &new_ids));
                    source.extend(of_input);
                }
                let stand_ins = self.new_stand_ins();
                output.extend(stand_ins.clone());
                Ok(stand_ins)
            }
            _ => self.decorrelate_in_place(&mut inputs[0]),
        }
    }

    fn decorrelate_in_place(&self, input: &mut Plan) -> Result<Vec<Attribute>> {
        let Decorrelated { plan, stand_ins } =
            self.decorrelate(input.take(), EmptyGroups::Needed)?;
        *input = plan;
        Ok(stand_ins)
    }

    /// The distinct values of the outer columns.
    fn domain(&self) -> Result<Decorrelated> {
        if self.left.has(Operator::is_nondeterministic) {
            return Err(unsupported!(
                "this correlated subquery after a function that is not deterministic; checkpoint first"
            ));
        }
        let (left_again, new_ids) =
            self.left.read_again(self.outer_columns.clone(), Reuse::Recomputed);
        let stand_ins = self.new_stand_ins();
        let mut columns = Vec::new();
        for (stand_in, outer) in stand_ins.iter().zip(&self.outer_columns) {
            let mut source = outer.clone();
            renumber(&mut source, &new_ids);
            columns.push((stand_in.clone(), self.builder.key(source.expr())?));
        }
        let plan = left_again.then(Operator::Project(columns)).distinct_on(stand_ins.clone());
        Ok(Decorrelated { plan, stand_ins })
    }

    /// If each outer column must equal something of the input's, that serves as the domain.
    fn equated_values(&self, conditions: &[Expr]) -> Option<Vec<Expr>> {
        let partner = |outer: &Attribute| {
            let equalities = conditions
                .iter()
                .filter(|condition| condition.comparison() == Some(Comparison::Equal));
            let mut operands = equalities.flat_map(|equality| {
                [(&equality.args[0], &equality.args[1]), (&equality.args[1], &equality.args[0])]
            });
            let (_, value) = operands.find(|(column, value)| {
                column.attr() == Some(outer)
                    && value.ty == outer.ty
                    && !value.reads(|attr| self.is_outer(attr))
            })?;
            self.builder.key(value.clone()).ok()
        };
        self.outer_columns.iter().map(partner).collect()
    }

    /// Keeps the rows that a limit would, by their numbers.
    fn row_number_filter(
        &self,
        number: &Attribute,
        skip: usize,
        count: Option<usize>,
    ) -> Result<Operator> {
        let first_after = Expr::literal(skip as i64, Type::Long);
        let last = Expr::literal(count.map_or(i64::MAX, |count| (count + skip) as i64), Type::Long);
        let is_within =
            self.builder.expand("a > b and a <= c", &[number.expr(), first_after, last])?;
        Ok(Operator::Filter(is_within.conjuncts()))
    }

    fn new_stand_ins(&self) -> Vec<Attribute> {
        self.outer_columns.iter().map(Attribute::twin).collect()
    }

    fn new_ids(&self, stand_ins: &[Attribute]) -> NewIds {
        self.outer_columns
            .iter()
            .zip(stand_ins)
            .map(|(outer, stand_in)| (outer.id, stand_in.id))
            .collect()
    }

    /// An outer value may be null, and must still find its rows.
    fn equalities(&self, left: &[Attribute], right: &[Attribute]) -> Result<Vec<Expr>> {
        left.iter()
            .zip(right)
            .map(|(left, right)| self.builder.call("<=>", [left.expr(), right.expr()]))
            .collect()
    }
}
