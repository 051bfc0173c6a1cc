//! Chooses how to join.
//!
//! The side that looks smaller is shuffled first, and measured. If it proves small it is broadcast,
//! and the other side stays where it is. Otherwise the two sides are brought to the same partitions,
//! which moves only a side that is not partitioned by the keys already.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use firesteel_engine::Mapping;
use firesteel_functions::Attribute;
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{BucketFunction, BucketLayout, Operator, Partitioning, Side, ids};
use firesteel_tables::abbreviated_list;
use firesteel_types::Type;

use super::exchanges::{Exchange, Portion, merged_to, shares};
use super::graph::{JoinNode, NodeKind, QueryNode};
use super::operators::project;
use super::placeholders::MAX_FILTER_KEYS;
use super::{PhysicalPlanner, Planned, Role, Stall};
use crate::operators::exchange::{Partitioner, Share};
use crate::operators::join::{Join, JoinAlgorithm, JoinSpec, Sides};
use crate::physical::{Label, PhysicalPlan};

/// A side that is expected to be this many times too large for a broadcast is not waited for.
const HOPELESS_BROADCAST_FACTOR: f64 = 4.0;
/// A partitioned side is still shuffled, for its keys, if the other has this many times its rows.
const STRONG_FILTER_FACTOR: f64 = 10.0;

/// The side of a join that runs first.
pub(super) enum FirstSide {
    Shuffled(Box<Exchange>),
    /// It is too large to broadcast, and it or the other side is partitioned by the keys already.
    /// A shuffle just to measure it would then be wasted.
    Unmeasured(Rc<PhysicalPlan>),
}

/// Where one side's rows are, in terms of a join's keys.
#[derive(Clone, PartialEq)]
struct Placement {
    /// The numbers of the join's keys that decide a row's bucket, in the order that they are used.
    keys: Vec<usize>,
    layout: BucketLayout,
}

impl Placement {
    fn of(plan: &PhysicalPlan, join_keys: &[Attribute]) -> Option<Self> {
        let layout = plan.partitioning.layout.clone()?;
        let number_of = |column: &Attribute| join_keys.iter().position(|key| key == column);
        let keys = plan
            .partitioning
            .key_lists
            .iter()
            .find_map(|list| list.iter().map(number_of).collect())?;
        Some(Self { keys, layout })
    }

    fn columns(&self, join_keys: &[Attribute]) -> Vec<Attribute> {
        self.keys.iter().map(|number| join_keys[*number].clone()).collect()
    }
}

impl PhysicalPlanner<'_> {
    pub(super) fn plan_join(&mut self, node: &QueryNode, join: &JoinNode) -> Planned<PhysicalPlan> {
        let first_side = join.first_side;
        let second_side = first_side.opposite();
        if !join.spec.has_keys() {
            return self.plan_nested_loop(node, join);
        }
        let residual = self.find_placeholders(&join.spec.residual);
        let second = self.plan(node.inputs[second_side.index()]);
        let first = self.first_side(node, join);
        if let Ok(second) = &second
            && !self.may_be_broadcast(node, join, HOPELESS_BROADCAST_FACTOR)
            && matches!(first, Err(Stall::Waiting))
            && Placement::of(second, &join.spec.keys[second_side]).is_none()
            && self.settled.contains_key(&node.inputs[first_side.index()])
        {
            // Both sides will be shuffled whatever their sizes, so the two stages can run together.
            self.shuffled_side(node, join, second_side)?;
        }
        let (first, second) = (first?, second?);
        residual?;

        let plan = match &first {
            _ if self.is_side_shuffled(node, join, second_side, &second) => {
                self.join_after_shuffling(node, join)?
            }
            FirstSide::Shuffled(exchange) if self.can_broadcast(join, first_side, exchange) => {
                self.broadcast_join(node, join, first_side, exchange, second)
            }
            _ => match self.join_in_place(node, join, &first, &second)? {
                Some(plan) => plan,
                None => self.join_after_shuffling(node, join)?,
            },
        };
        let filter_note = match &first {
            FirstSide::Shuffled(exchange)
                if exchange.is_measured() && self.is_filter_useful(node, join, exchange) =>
            {
                let keys = abbreviated_list(&join.spec.keys[second_side]);
                Some(format!("The keys of {} rows became a filter on {keys}.", exchange.size.rows))
            }
            _ => None,
        };
        Ok(plan.adapted(filter_note))
    }

    pub(super) fn first_side(&mut self, node: &QueryNode, join: &JoinNode) -> Planned<FirstSide> {
        let side = join.first_side;
        let plan = self.plan(node.inputs[side.index()])?;
        let rows = |side: Side| self.side_node(node, side).estimated_rows;
        let may_be_far_smaller = rows(side) * STRONG_FILTER_FACTOR < rows(side.opposite())
            || self.ends_in_having(self.side_node(node, side));
        let has_strong_filter = join.has_runtime_filter && may_be_far_smaller;
        let other = side.opposite();
        let is_either_partitioned = Placement::of(&plan, &join.spec.keys[side]).is_some()
            || self.is_repartitioned_by(node.inputs[other.index()], &join.spec.keys[other]);
        if is_either_partitioned && !self.may_be_broadcast(node, join, 1.0) && !has_strong_filter {
            return Ok(FirstSide::Unmeasured(plan));
        }
        Ok(FirstSide::Shuffled(Box::new(self.shuffled_side(node, join, side)?)))
    }

    /// Whether the keys of the first side, now that it is measured, are worth filtering by.
    pub(super) fn is_filter_useful(
        &self,
        node: &QueryNode,
        join: &JoinNode,
        first: &Exchange,
    ) -> bool {
        let other_rows = self.side_node(node, join.first_side.opposite()).estimated_rows;
        join.has_runtime_filter
            && first.size.rows <= MAX_FILTER_KEYS
            && (self.can_broadcast(join, join.first_side, first)
                || (first.size.rows as f64) < other_rows)
    }

    /// Whether it is a filter on an aggregate's results, which have no statistics to estimate it by.
    fn ends_in_having(&self, node: &QueryNode) -> bool {
        let chain = iter::successors(Some(node), |node| Some(&self.graph[*node.inputs.first()?]));
        let mut steps = chain
            .map(|node| &node.kind)
            .filter(|kind| !matches!(kind, NodeKind::Logical(Operator::Project(_))));
        matches!(steps.next(), Some(NodeKind::Logical(Operator::Filter(_))))
            && matches!(steps.next(), Some(NodeKind::Logical(Operator::Aggregate { .. })))
    }

    fn side_node(&self, node: &QueryNode, side: Side) -> &QueryNode {
        &self.graph[node.inputs[side.index()]]
    }

    /// Whether the first side would be broadcast if it came to its estimate divided by `error`.
    fn may_be_broadcast(&self, node: &QueryNode, join: &JoinNode, error: f64) -> bool {
        let bytes = self.side_node(node, join.first_side).estimated_bytes() / error;
        join.spec.can_replicate(join.first_side)
            && (join.is_hinted || self.sizing.fits_a_broadcast(bytes, false))
    }

    fn can_broadcast(&self, join: &JoinNode, side: Side, rows: &Exchange) -> bool {
        let is_hinted = join.is_hinted && side == join.first_side;
        join.spec.can_replicate(side)
            && self.sizing.fits_a_broadcast(rows.size.bytes() as f64, is_hinted)
    }

    fn shuffled_side(
        &mut self,
        node: &QueryNode,
        join: &JoinNode,
        side: Side,
    ) -> Planned<Exchange> {
        self.hashed(node.inputs[side.index()], &join.spec.keys[side], self.join_buckets(node))
    }

    /// Whether a stage that shuffles this side has been asked for, so that it should not run again.
    fn is_side_shuffled(
        &self,
        node: &QueryNode,
        join: &JoinNode,
        side: Side,
        plan: &PhysicalPlan,
    ) -> bool {
        let role = Role::Hashed {
            keys: plan.positions(&join.spec.keys[side]),
            buckets: self.join_buckets(node),
        };
        self.stages.contains_key(&(self.side_node(node, side).class, role))
    }

    fn join_buckets(&self, node: &QueryNode) -> usize {
        self.sizing
            .buckets(node.inputs.iter().map(|input| self.graph[*input].estimated_bytes()).sum())
    }

    /// Each executor reads the small side from the executors that made it, and not from the driver.
    fn broadcast_join(
        &self,
        node: &QueryNode,
        join: &JoinNode,
        build_side: Side,
        small: &Exchange,
        probe: Rc<PhysicalPlan>,
    ) -> PhysicalPlan {
        let note = format!(
            "A side of a join came to {} rows and {} bytes, and was broadcast.",
            small.size.rows,
            small.size.bytes()
        );
        let partitioning = probe.partitioning.clone();
        let inputs = Sides::with(
            build_side,
            (broadcast(small), Mapping::Remainder(1)),
            (probe, Mapping::OneToOne),
        );
        self.join_operator(node, join, JoinAlgorithm::Broadcast(build_side), inputs, partitioning)
            .adapted(small.is_measured().then_some(note))
    }

    /// Joins where a side's rows are already, if one is partitioned by the keys and finely enough.
    fn join_in_place(
        &mut self,
        node: &QueryNode,
        join: &JoinNode,
        first: &FirstSide,
        second: &Rc<PhysicalPlan>,
    ) -> Planned<Option<PhysicalPlan>> {
        let first_side = join.first_side;
        let second_side = first_side.opposite();
        let keys = &join.spec.keys;
        let (first_bytes, first_placement) = match first {
            FirstSide::Shuffled(exchange) => (exchange.size.bytes() as f64, None),
            FirstSide::Unmeasured(plan) => (
                self.side_node(node, first_side).estimated_bytes(),
                Placement::of(plan, &keys[first_side]),
            ),
        };
        let second_bytes = self.side_node(node, second_side).estimated_bytes();
        let second_placement = Placement::of(second, &keys[second_side]);

        // A side that stays has enough partitions for itself. They must be enough for the other too.
        let sizing = &self.sizing;
        let suits = |bytes: f64| {
            move |placement: &Placement| {
                sizing.are_enough_partitions(placement.layout.groups.len(), bytes)
            }
        };
        let common = first_placement
            .as_ref()
            .zip(second_placement.as_ref())
            .and_then(|(a, b)| common_placement(a, b));
        let most_partitions = first_placement
            .iter()
            .chain(&second_placement)
            .map(|known| known.layout.groups.len())
            .max();
        let common = common.filter(|common| Some(common.layout.groups.len() * 2) > most_partitions);
        let placement = common
            .or(second_placement.filter(suits(first_bytes)))
            .or(first_placement.filter(suits(second_bytes)));
        let Some(placement) = placement else { return Ok(None) };

        let first = match first {
            FirstSide::Unmeasured(plan) => {
                self.placed(node, join, first_side, plan.clone(), &placement)
            }
            FirstSide::Shuffled(exchange) => {
                let read = match exchange.buckets() == placement.layout.buckets() {
                    true => exchange.read_groups(placement.layout.groups.iter().cloned()),
                    false => self.read_merged(exchange),
                };
                self.placed(node, join, first_side, Rc::new(read), &placement)
            }
        };
        let second = self.placed(node, join, second_side, second.clone(), &placement);
        let build_side = if first_bytes <= second_bytes { first_side } else { second_side };
        let inputs = Sides::with(first_side, first?, second?);
        Ok(Some(self.partitioned_join(node, join, JoinAlgorithm::Partitioned(build_side), inputs)))
    }

    /// One side with its rows where `target` has them. It is shuffled only if they are elsewhere.
    fn placed(
        &mut self,
        node: &QueryNode,
        join: &JoinNode,
        side: Side,
        plan: Rc<PhysicalPlan>,
        target: &Placement,
    ) -> Planned<Rc<PhysicalPlan>> {
        let keys = target.columns(&join.spec.keys[side]);
        if let Some(own) = Placement::of(&plan, &join.spec.keys[side])
            && common_placement(&own, target).as_ref() == Some(target)
        {
            return Ok(merged_to(plan, &own.layout, &target.layout));
        }
        let layout = &target.layout;
        let (input, partitioner) = match layout.function.expression_for(&keys) {
            None => (plan.clone(), Partitioner::Hash(plan.positions(&keys))),
            Some(bucket) => {
                let number = Attribute::new("partition", Type::Int);
                let columns = [&plan.columns[..], std::slice::from_ref(&number)].concat();
                (
                    Rc::new(project(&plan, vec![(number, bucket)], &columns)),
                    Partitioner::Numbered(plan.columns.len()),
                )
            }
        };
        let buckets = layout.buckets();
        let is_hashed = layout.function == BucketFunction::Hash;
        let role = Role::Aligned { side, keys: target.keys.clone(), buckets, is_hashed };
        let mut exchange = self.shuffle(node, role, &input, partitioner, buckets)?;
        exchange.bucketing = Some((keys, layout.function.clone()));
        Ok(Rc::new(exchange.read_groups(layout.groups.iter().cloned()).selecting(&plan.columns)))
    }

    fn join_after_shuffling(&mut self, node: &QueryNode, join: &JoinNode) -> Planned<PhysicalPlan> {
        let sides = Sides::from_fn(|side| self.shuffled_side(node, join, side))
            .try_map(|_, exchange| exchange)?;
        let bytes = Sides::from_fn(|side| sides[side].size.bytes());
        let smaller = if bytes.right <= bytes.left { Side::Right } else { Side::Left };
        let candidates = [join.first_side, smaller];
        if let Some(side) =
            candidates.into_iter().find(|side| self.can_broadcast(join, *side, &sides[*side]))
        {
            let probe = Rc::new(self.read_evenly(&sides[side.opposite()]));
            return Ok(self.broadcast_join(node, join, side, &sides[side], probe));
        }

        let portions = self.matching_portions(&join.spec, &sides);
        let largest_portion = |side: Side| {
            let bytes =
                |(buckets, share): &Portion| sides[side].bytes_in(buckets) / share.parts as u64;
            portions[side].iter().map(bytes).max().unwrap_or(0)
        };
        let build_side = if largest_portion(Side::Right) <= largest_portion(Side::Left) {
            Side::Right
        } else {
            Side::Left
        };
        let inputs = Sides::from_fn(|side| Rc::new(sides[side].read(portions[side].clone())));
        Ok(self.partitioned_join(node, join, JoinAlgorithm::Partitioned(build_side), inputs))
    }

    /// What each task reads of each side. Where one side is skewed, several tasks take a share of it
    /// each, and all of the other.
    fn matching_portions(&self, spec: &JoinSpec, sides: &Sides<Exchange>) -> Sides<Vec<Portion>> {
        let bucket_pairs = sides.left.size.bucket_bytes.iter().zip(&sides.right.size.bucket_bytes);
        let combined: Vec<u64> = bucket_pairs.map(|(left, right)| left + right).collect();
        let task_bytes = self.sizing.task_bytes(combined.iter().sum());

        let mut portions = Sides::<Vec<Portion>>::default();
        for group in self.sizing.group_buckets(&combined) {
            let bytes = Sides::from_fn(|side| sides[side].bytes_in(&group));
            let heavy = if bytes.right > bytes.left { Side::Right } else { Side::Left };
            let light = heavy.opposite();
            let divisible_bytes = if spec.can_replicate(light) { bytes[heavy] } else { 0 };
            for share in shares(divisible_bytes, task_bytes.max(bytes[light])) {
                portions[heavy].push((group.clone(), share));
                portions[light].push((group.clone(), Share::WHOLE));
            }
        }
        portions
    }

    /// Joins each partition of one side with the same partition of the other.
    fn partitioned_join(
        &self,
        node: &QueryNode,
        join: &JoinNode,
        algorithm: JoinAlgorithm,
        inputs: Sides<Rc<PhysicalPlan>>,
    ) -> PhysicalPlan {
        let mut partitioning = inputs.left.partitioning.clone();
        // A side that was split, or read twice, has lost its layout, and then so has the result.
        // An outer join gives nulls for a side's keys in any partition.
        if join.spec.kind == JoinKind::Full
            || inputs.right.partitioning.layout.is_none()
            || partitioning.layout.is_none()
        {
            partitioning = Partitioning::unknown(partitioning.count);
        } else if join.spec.kind == JoinKind::Inner {
            partitioning.key_lists.extend(inputs.right.partitioning.key_lists.iter().cloned());
        }
        let inputs = Sides::from_fn(|side| (inputs[side].clone(), Mapping::OneToOne));
        self.join_operator(node, join, algorithm, inputs, partitioning)
    }

    /// Every task meets all of one side.
    fn plan_nested_loop(&mut self, node: &QueryNode, join: &JoinNode) -> Planned<PhysicalPlan> {
        let residual = self.find_placeholders(&join.spec.residual);
        let whole_side =
            if join.spec.can_replicate(join.first_side) { join.first_side } else { Side::Right };
        let whole = self.materialized(node.inputs[whole_side.index()]);
        let mut divided = self.plan(node.inputs[whole_side.opposite().index()])?;
        if join.spec.kind == JoinKind::Full {
            divided = self.in_one_partition(node, divided)?;
        }
        let whole = whole?;
        residual?;
        // If that side is large, each task holds its own part of the other side instead.
        let algorithm = match whole.size.bytes() <= self.sizing.partition_bytes {
            true => JoinAlgorithm::Broadcast(whole_side),
            false => JoinAlgorithm::Partitioned(whole_side.opposite()),
        };
        let partitioning = Partitioning::unknown(divided.partitions());
        let inputs = Sides::with(
            whole_side,
            (broadcast(&whole), Mapping::Remainder(1)),
            (divided, Mapping::OneToOne),
        );
        Ok(self.join_operator(node, join, algorithm, inputs, partitioning))
    }

    fn join_operator(
        &self,
        node: &QueryNode,
        join: &JoinNode,
        algorithm: JoinAlgorithm,
        inputs: Sides<(Rc<PhysicalPlan>, Mapping)>,
        partitioning: Partitioning,
    ) -> PhysicalPlan {
        let mut spec = join.spec.clone();
        spec.residual.iter_mut().for_each(|residual| self.substitute(residual));
        let input_columns = Sides::from_fn(|side| inputs[side].0.columns.clone());
        let operator = Join::new(spec, algorithm, input_columns, node.columns.clone());
        let leaf = PhysicalPlan::leaf(operator.into(), node.columns.clone(), partitioning.count);
        let mut plan =
            PhysicalPlan { inputs: vec![inputs.left, inputs.right], partitioning, ..leaf };
        plan.forget_properties_beyond(&ids(&node.columns));
        plan
    }
}

/// All of a shuffle as one partition, which every task of a join reads.
fn broadcast(rows: &Exchange) -> Rc<PhysicalPlan> {
    let mut whole = rows.read_whole().labelled(Label::Text("BroadcastExchange".to_owned()));
    whole.description.adaptations.clear();
    Rc::new(whole)
}

/// The finest placement that both can reach by only merging neighbouring partitions, if there is one.
fn common_placement(first: &Placement, second: &Placement) -> Option<Placement> {
    let has_same_buckets = first.keys == second.keys
        && first.layout.function == second.layout.function
        && first.layout.buckets() == second.layout.buckets();
    if !has_same_buckets {
        return None;
    }
    let mut groups: Vec<Range<usize>> = Vec::new();
    for group in first.layout.groups.iter() {
        if second.layout.groups.binary_search_by_key(&group.end, |other| other.end).is_ok() {
            groups.push(groups.last().map_or(0, |previous| previous.end)..group.end);
        }
    }
    let layout = BucketLayout { function: first.layout.function.clone(), groups: groups.into() };
    Some(Placement { keys: first.keys.clone(), layout })
}
