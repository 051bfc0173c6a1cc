//! Prepares a join: finds its keys, picks the side that runs first, and places runtime filters.
//!
//! The keys of the side that runs first become a filter on the other, which goes down as far as the
//! scans and there skips partitions, row groups and rows. Until those keys are known, a
//! *placeholder* stands for the filter. The one row of a scalar subquery is passed down likewise.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_optimizer::push_down_filters;
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{ColumnSet, JoinKey, JoinSides, Operator, Plan, Side, ids};
use firesteel_types::{Origin, Result, Type};

use super::{Estimated, NodeId, NodeKind, QueryGraph, wanted_once};
use crate::operators::join::{JoinSpec, Sides};

/// A right side of up to this many rows always runs first, so that the result keeps the left's order.
const TINY_SIDE_ROWS: f64 = 1000.0;
/// A side of up to this many rows runs first if it can prune the other's partitions.
const MAX_PRUNING_SIDE_ROWS: f64 = 1e6;
/// A side is negligible beside a scan of this many times the rows that it reads.
const NEGLIGIBLE_FACTOR: f64 = 50.0;
/// No filter is planned from a side that is expected to have more rows than this.
const MAX_FILTER_SIDE_ROWS: f64 = 4e7;

#[derive(Clone)]
pub(in crate::planner) struct JoinNode {
    pub(in crate::planner) spec: JoinSpec,
    /// The side that runs first, and is measured before the rest is decided.
    pub(in crate::planner) first_side: Side,
    /// Whether the user has asked for the first side to be broadcast.
    pub(in crate::planner) is_hinted: bool,
    /// Whether the other side has placeholders for the first side's keys.
    pub(in crate::planner) has_runtime_filter: bool,
}

/// What a placeholder stands for.
#[derive(Clone, Copy)]
pub(in crate::planner) enum Placeholder {
    /// The values that one key has on the first side of a join.
    JoinKeys { join: NodeId, key: usize },
    /// One column of a subquery's only row.
    SubqueryValue { subquery: NodeId, column: usize },
}

impl QueryGraph<'_> {
    pub(super) fn add_join(
        &mut self,
        join: Estimated,
        wanted: ColumnSet,
        origin: Origin,
    ) -> Result<NodeId> {
        let rows = join.rows.own;
        let column_sides = JoinSides::of(&join.plan);
        let (op, mut inputs) = join.split();
        let mut needed = wanted.clone();
        let Operator::Join { kind, conditions, mark } = op else { unreachable!("it is a join") };
        let mut sides = Sides { right: inputs.remove(1), left: inputs.remove(0) };

        let is_scalar =
            |side: &Side| kind == JoinKind::Inner && has_exactly_one_row(&sides[*side].plan);
        if let Some(side) = [Side::Right, Side::Left].into_iter().find(is_scalar)
            && self.may_push_into(&sides[side.opposite()].plan)
        {
            let (subquery, query) = sides.into_pair(side);
            return self.add_scalar_subquery(query, subquery, conditions, wanted, origin);
        }

        let (keys, mut residual) = split_conditions(conditions, &column_sides);
        let mut key_columns = Sides::<Vec<Attribute>>::default();
        sides = sides.try_map(|side, input| {
            self.with_key_columns(input, &keys, side, &mut key_columns[side], &origin)
        })?;
        // A join either matches null keys or does not, so `=` beside `<=>` needs a test of its own.
        let matches_nulls = keys.iter().any(|key| key.matches_nulls);
        for (key, column) in keys.iter().zip(&key_columns.left) {
            if matches_nulls && !key.matches_nulls {
                residual.insert(0, self.context.builder().call("isnotnull", [column.expr()])?);
            }
        }
        let residual = (!residual.is_empty()).then(|| Expr::all(residual));
        needed.extend(residual.iter().flat_map(Expr::attrs).map(|column| column.id));
        let (left, right) = column_sides.split(needed);
        let mut needed = Sides { left, right };
        needed.left.extend(ids(&key_columns.left));
        needed.right.extend(ids(&key_columns.right));
        let spec = JoinSpec { kind, mark, keys: key_columns, matches_nulls, residual };

        let first_side = self.choose_first_side(&spec, &sides);
        let is_hinted = is_hinted(&sides[first_side].plan);
        let has_runtime_filter = self.is_worth_a_filter(&spec, &sides, first_side);
        let (first, mut second) = sides.into_pair(first_side);
        let (first_needed, second_needed) = needed.into_pair(first_side);
        let first = self.add(first, first_needed, &origin)?;

        let mut filter_ids = Vec::new();
        if has_runtime_filter {
            let mut filters = Vec::new();
            for (source, key) in spec.keys[first_side].iter().zip(&spec.keys[first_side.opposite()])
            {
                let id = Attribute::new_id();
                self.classes.note_filter(id, &self.nodes[first.0], source, matches_nulls);
                filter_ids.push(id);
                filters.push(Expr::new(
                    ExprKind::RuntimeFilter(id),
                    vec![key.expr()],
                    Type::Boolean,
                ));
            }
            second = Estimated::new(push_down_filters(second.plan, filters));
        }
        let inputs = Sides::with(first_side, first, self.add(second, second_needed, &origin)?);
        let inputs = vec![inputs.left, inputs.right];
        let visible_inputs =
            if matches!(kind, JoinKind::Semi | JoinKind::Anti) { &inputs[..1] } else { &inputs };
        let columns =
            wanted_once(self.columns_of(visible_inputs).iter().chain(&spec.mark), &wanted);
        let node = JoinNode { spec, first_side, is_hinted, has_runtime_filter };
        let join = self.push(NodeKind::Join(node), inputs, columns, rows, origin);
        for (key, id) in filter_ids.into_iter().enumerate() {
            self.placeholders.insert(id, Placeholder::JoinKeys { join, key });
        }
        Ok(join)
    }

    /// Gives one side a column for each key that is not a column already.
    fn with_key_columns(
        &self,
        input: Estimated,
        keys: &[JoinKey],
        side: Side,
        key_columns: &mut Vec<Attribute>,
        origin: &Origin,
    ) -> Result<Estimated> {
        let mut computed = Vec::new();
        for key in keys {
            let value = self.context.builder().key(key.of(side).clone())?;
            match value.attr() {
                Some(column) => key_columns.push(column.clone()),
                None => {
                    let column = Attribute::new("key", value.ty.clone());
                    key_columns.push(column.clone());
                    computed.push((column, value));
                }
            }
        }
        let rows = input.rows.own;
        Ok(if computed.is_empty() {
            input
        } else {
            input.then(Operator::Project(computed), rows, origin)
        })
    }

    fn choose_first_side(&self, spec: &JoinSpec, sides: &Sides<Estimated>) -> Side {
        let rows = |side: Side| sides[side].rows.own;
        let can_be_pruned = |side: Side| {
            sides[side].plan.size <= self.push_down_budget
                && has_partition_key(&sides[side].plan, &spec.keys[side])
        };
        let prunes_the_other = |side: &Side| {
            spec.ignores_unmatched(side.opposite())
                && rows(*side) <= MAX_PRUNING_SIDE_ROWS
                && can_be_pruned(side.opposite())
                && !can_be_pruned(*side)
        };
        let is_broadcast = |side: &Side| is_hinted(&sides[*side].plan) && spec.can_replicate(*side);
        let is_right_smaller = rows(Side::Right) <= TINY_SIDE_ROWS.max(rows(Side::Left));
        let smaller = if is_right_smaller { Side::Right } else { Side::Left };

        let candidates = [Side::Right, Side::Left].into_iter();
        let hinted = candidates.clone().find(is_broadcast);
        let filters_cheaply = |side: &Side| {
            rows(Side::Right) > TINY_SIDE_ROWS
                && spec.ignores_unmatched(side.opposite())
                && spec.can_replicate(*side)
                && is_negligible(&sides[*side], &sides[side.opposite()])
        };
        hinted
            .or_else(|| candidates.clone().find(prunes_the_other))
            .or_else(|| candidates.clone().find(filters_cheaply))
            .unwrap_or(smaller)
    }

    fn is_worth_a_filter(
        &mut self,
        spec: &JoinSpec,
        sides: &Sides<Estimated>,
        first_side: Side,
    ) -> bool {
        let source = &sides[first_side];
        let target = &sides[first_side.opposite()];
        let target_keys = &spec.keys[first_side.opposite()];
        let is_possible = spec.has_keys()
            && spec.ignores_unmatched(first_side.opposite())
            && source.rows.own <= MAX_FILTER_SIDE_ROWS
            && self.context.uses_runtime_filters();
        if !is_possible || !self.may_push_into(&target.plan) {
            return false;
        }
        // Lost rows are computed again, and must then still be those that the filter was made from.
        if source.plan.has(Operator::is_nondeterministic) {
            return false;
        }
        // The target's stages wait for the filter, where they could have run beside the source.
        // Between sides that look alike, that costs more than it is likely to save.
        let look_alike = source.rows.own == target.rows.own && source.plan.size == target.plan.size;
        (source.rows.own <= target.rows.own && !look_alike)
            || is_negligible(source, target)
            || is_hinted(&source.plan)
            || has_partition_key(&target.plan, target_keys)
    }

    /// Takes the cost of going over `plan` out of the budget, if there is enough left.
    fn may_push_into(&mut self, plan: &Plan) -> bool {
        let Some(left) = self.push_down_budget.checked_sub(plan.size) else { return false };
        self.push_down_budget = left;
        true
    }

    /// One row is a list of constants, with which the join's conditions can go down to the scans.
    fn add_scalar_subquery(
        &mut self,
        query: Estimated,
        subquery: Estimated,
        conditions: Vec<Expr>,
        wanted: ColumnSet,
        origin: Origin,
    ) -> Result<NodeId> {
        let mut needed = wanted.clone();
        needed.extend(conditions.iter().flat_map(Expr::attrs).map(|column| column.id));
        let subquery = self.add(subquery, needed, &origin)?;

        let mut constants = Vec::new();
        for (position, column) in self[subquery].clone().columns.iter().enumerate() {
            let id = Attribute::new_id();
            self.placeholders.insert(id, Placeholder::SubqueryValue { subquery, column: position });
            let value = Expr::new(ExprKind::RuntimeValue(id), Vec::new(), column.ty.clone());
            constants.push((column.clone(), value));
        }
        let with_constants = query.plan.then_from(Operator::Project(constants), &origin);
        let filtered = with_constants.then_from(Operator::Filter(conditions), &origin);
        let query =
            self.add(Estimated::new(push_down_filters(filtered, Vec::new())), wanted, &origin)?;

        let columns = self[query].columns.clone();
        let rows = self[query].estimated_rows;
        Ok(self.push(NodeKind::WithSubquery, vec![query, subquery], columns, rows, origin))
    }
}

/// Whether all of `side` costs next to nothing beside the scan that `other` starts from. It is then
/// worth running first, even if `other` is expected to end with fewer rows, since that is a guess.
fn is_negligible(side: &Estimated, other: &Estimated) -> bool {
    let rows = side.rows.own.max(side.rows.largest_table);
    rows <= MAX_PRUNING_SIDE_ROWS && rows * NEGLIGIBLE_FACTOR <= other.rows.largest_table
}

/// The equalities that a hash table can find, and the other conditions.
fn split_conditions(conditions: Vec<Expr>, sides: &JoinSides) -> (Vec<JoinKey>, Vec<Expr>) {
    let mut keys = Vec::new();
    let mut residual = Vec::new();
    for condition in conditions {
        match sides.key(&condition) {
            Some(key) => keys.push(key),
            None => residual.push(condition),
        }
    }
    (keys, residual)
}

fn has_exactly_one_row(mut plan: &Plan) -> bool {
    while let Operator::Project(_) | Operator::BroadcastHint = plan.op {
        plan = &plan.inputs[0];
    }
    matches!(&plan.op, Operator::Aggregate { keys, .. } if keys.is_empty())
}

fn is_hinted(mut plan: &Plan) -> bool {
    while let Operator::Project(_) | Operator::Filter(_) = plan.op {
        plan = &plan.inputs[0];
    }
    plan.op == Operator::BroadcastHint
}

/// Whether one of `keys` is a table's partition column, or is computed from one for the join.
fn has_partition_key(plan: &Plan, keys: &[Attribute]) -> bool {
    let mut key_sources = ids(keys);
    if let Operator::Project(computed) = &plan.op {
        for (_, value) in computed.iter().filter(|(column, _)| keys.contains(column)) {
            key_sources.extend(ids(&value.attrs()));
        }
    }
    plan.nodes().any(|node| {
        let Operator::Scan(scan) = &node.op else { return false };
        let table_columns = scan.table.columns();
        scan.columns.iter().any(|column| {
            key_sources.contains(&column.attr.id)
                && table_columns[column.position].role == firesteel_tables::ColumnRole::Partition
        })
    })
}
