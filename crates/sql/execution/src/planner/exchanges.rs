//! Shuffles: asking for their stages, and reading them in partitions of a good size.

use std::ops::Range;
use std::rc::Rc;

use firesteel_engine::Mapping;
use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{BucketFunction, BucketLayout, Distribution, Operator, Partitioning};

use super::graph::{NodeId, NodeKind, QueryNode};
use super::operators::regrouped;
use super::{PhysicalPlanner, Planned, Role};
use crate::operators::exchange::{Partitioner, Share, ShuffleRead, ShuffleSize};
use crate::operators::positions_of;
use crate::physical::{Label, PhysicalPlan, Stage, StageKind, StageOutput, Work};

/// A bucket is skewed if it has this many times what a task should read.
const SKEW_FACTOR: u64 = 2;
/// Rows that are only kept for later get at most this many buckets for each slot.
const MATERIALIZED_BUCKETS_PER_SLOT: usize = 16;

/// A shuffle whose map side has run, as one reader sees it.
#[derive(Clone)]
pub(super) struct Exchange {
    stage: Rc<Stage>,
    /// What this reader calls the columns.
    pub(super) columns: Vec<Attribute>,
    /// As measured, or in a prediction as estimated.
    pub(super) size: ShuffleSize,
    /// The columns that decide a row's bucket and how, if any do.
    pub(super) bucketing: Option<(Vec<Attribute>, BucketFunction)>,
}

/// What one task reads of a shuffle.
pub(super) type Portion = (Range<usize>, Share);

impl Exchange {
    /// `estimate` is the node whose size stands in for a stage that has not ended.
    pub(super) fn new(stage: Rc<Stage>, columns: &[Attribute], estimate: &QueryNode) -> Self {
        let StageKind::Shuffle { partitioner, buckets } = &stage.kind else {
            unreachable!("it is a shuffle")
        };
        let size = match stage.output.get() {
            Some(StageOutput::Shuffle { size, .. }) => size.clone(),
            _ => {
                let bucket_bytes = estimate.estimated_bytes().min(1e15) as u64 / *buckets as u64;
                ShuffleSize {
                    rows: estimate.estimated_rows as u64,
                    bucket_bytes: vec![bucket_bytes; *buckets],
                }
            }
        };
        let bucketing = match partitioner {
            Partitioner::Hash(keys) => {
                Some((keys.iter().map(|at| columns[*at].clone()).collect(), BucketFunction::Hash))
            }
            _ => None,
        };
        Self { columns: columns.to_vec(), size, bucketing, stage }
    }

    pub(super) fn buckets(&self) -> usize {
        self.size.bucket_bytes.len()
    }

    pub(super) fn bytes_in(&self, buckets: &Range<usize>) -> u64 {
        self.size.bucket_bytes[buckets.clone()].iter().sum()
    }

    /// Reads one portion in each task.
    pub(super) fn read(&self, portions: Vec<Portion>) -> PhysicalPlan {
        let (groups, shares): (Vec<Range<usize>>, Vec<Share>) = portions.into_iter().unzip();
        let buckets = self.buckets();
        let partitions = groups.len();
        let split_parts = shares.iter().filter(|share| **share != Share::WHOLE).count();
        let mapping = Mapping::Groups(groups.iter().map(|group| group.clone().collect()).collect());

        let mut partitioning = Partitioning::unknown(partitions);
        let has_each_bucket_once =
            split_parts == 0 && groups.iter().map(Range::len).sum::<usize>() == buckets;
        if let Some((keys, function)) = self.bucketing.clone().filter(|_| has_each_bucket_once) {
            partitioning.key_lists.push(keys);
            partitioning.layout = Some(BucketLayout { function, groups: groups.into() });
        }
        let adaptation = if split_parts > 0 {
            Some(format!("Skewed shuffle partitions were split into {split_parts} parts."))
        } else if partitions < buckets {
            let bytes = self.size.bytes();
            Some(format!(
                "{buckets} shuffle partitions, of {bytes} bytes in all, were merged into {partitions}."
            ))
        } else {
            None
        };

        let source = PhysicalPlan::leaf(Work::Buckets(self.stage.clone()), Vec::new(), buckets);
        let read = PhysicalPlan::leaf(
            ShuffleRead { shares, buckets }.into(),
            self.columns.clone(),
            partitions,
        );
        let origin = self.stage.origin.clone();
        PhysicalPlan { inputs: vec![(Rc::new(source), mapping)], partitioning, origin, ..read }
            .adapted(adaptation.filter(|_| self.is_measured()))
    }

    /// Whether its size is a fact, and not an estimate.
    pub(super) fn is_measured(&self) -> bool {
        self.stage.output.get().is_some()
    }

    /// Reads each of these runs of buckets in one task.
    pub(super) fn read_groups(
        &self,
        groups: impl IntoIterator<Item = Range<usize>>,
    ) -> PhysicalPlan {
        self.read(groups.into_iter().map(|group| (group, Share::WHOLE)).collect())
    }

    pub(super) fn read_each_bucket(&self) -> PhysicalPlan {
        self.read_groups((0..self.buckets()).map(|bucket| bucket..bucket + 1))
    }

    pub(super) fn read_whole(&self) -> PhysicalPlan {
        self.read_groups(std::iter::once(0..self.buckets()))
    }
}

/// The shares in which to read `bytes`: several if they are skewed, and otherwise one.
pub(super) fn shares(bytes: u64, task_bytes: u64) -> impl Iterator<Item = Share> {
    let parts = if bytes >= task_bytes * SKEW_FACTOR { (bytes / task_bytes) as usize } else { 1 };
    (0..parts).map(move |index| Share { index, parts })
}

/// Merges neighbouring partitions of `plan`, which has the layout `own`, until it has `target`.
pub(super) fn merged_to(
    plan: Rc<PhysicalPlan>,
    own: &BucketLayout,
    target: &BucketLayout,
) -> Rc<PhysicalPlan> {
    if own == target {
        return plan;
    }
    let partition_at = |bucket: usize| own.groups.partition_point(|group| group.end <= bucket);
    let members =
        |group: &Range<usize>| (partition_at(group.start)..partition_at(group.end)).collect();
    let count = target.groups.len();
    let partitioning =
        Partitioning { count, layout: Some(target.clone()), ..plan.partitioning.clone() };
    let merged =
        regrouped(&plan, Mapping::Groups(target.groups.iter().map(members).collect()), count);
    Rc::new(
        PhysicalPlan { partitioning, ..merged }.labelled(Label::Text(format!("Coalesce {count}"))),
    )
}

impl PhysicalPlanner<'_> {
    /// Shuffles `input`, which is a part of the plan of `node`.
    pub(super) fn shuffle(
        &mut self,
        node: &QueryNode,
        role: Role,
        input: &Rc<PhysicalPlan>,
        partitioner: Partitioner,
        buckets: usize,
    ) -> Planned<Exchange> {
        let stage = self.stage(node, role, |_| {
            Ok((input.clone(), StageKind::Shuffle { partitioner, buckets }))
        })?;
        Ok(Exchange::new(stage, &input.columns, node))
    }

    /// The rows of a node, hashed by `keys`. Whoever needs the same shares the stage.
    pub(super) fn hashed(
        &mut self,
        id: NodeId,
        keys: &[Attribute],
        buckets: usize,
    ) -> Planned<Exchange> {
        let input = self.plan(id)?;
        let keys = input.positions(keys);
        let role = Role::Hashed { keys: keys.clone(), buckets };
        self.shuffle(&self.graph[id].clone(), role, &input, Partitioner::Hash(keys), buckets)
    }

    /// The rows of a node, computed once and kept in order, to be measured or read again.
    pub(super) fn materialized(&mut self, id: NodeId) -> Planned<Exchange> {
        let input = self.plan(id)?;
        let buckets = input.partitions().min(self.sizing.slots * MATERIALIZED_BUCKETS_PER_SLOT);
        self.shuffle(
            &self.graph[id].clone(),
            Role::Materialized,
            &input,
            Partitioner::InOrder,
            buckets,
        )
    }

    /// All the rows of `input`, which is a part of the plan of `node`, in one partition.
    pub(super) fn in_one_partition(
        &mut self,
        node: &QueryNode,
        input: Rc<PhysicalPlan>,
    ) -> Planned<Rc<PhysicalPlan>> {
        if input.partitions() == 1 {
            return Ok(input);
        }
        Ok(Rc::new(
            self.shuffle(node, Role::Exchange, &input, Partitioner::InOrder, 1)?.read_whole(),
        ))
    }

    /// The input of `node`, with each key's rows in one partition. It is shuffled only if need be.
    pub(super) fn clustered_input(
        &mut self,
        node: &QueryNode,
        keys: &[Attribute],
    ) -> Planned<Rc<PhysicalPlan>> {
        let id = node.inputs[0];
        let input = self.plan(id)?;
        if input.partitioning.is_clustered_by(keys) {
            return Ok(input);
        }
        if keys.is_empty() {
            return self.in_one_partition(node, input);
        }
        let exchange =
            self.hashed(id, keys, self.sizing.buckets(self.graph[id].estimated_bytes()))?;
        Ok(Rc::new(self.read_merged(&exchange)))
    }

    /// Reads neighbouring buckets together where they are small.
    pub(super) fn read_merged(&self, exchange: &Exchange) -> PhysicalPlan {
        exchange.read_groups(self.sizing.group_buckets(&exchange.size.bucket_bytes))
    }

    /// The same, but also splits large buckets, for a reader that needs no key to stay together.
    pub(super) fn read_evenly(&self, exchange: &Exchange) -> PhysicalPlan {
        let task_bytes = self.sizing.task_bytes(exchange.size.bytes());
        let mut portions = Vec::new();
        for group in self.sizing.group_buckets(&exchange.size.bucket_bytes) {
            portions.extend(
                shares(exchange.bytes_in(&group), task_bytes).map(|share| (group.clone(), share)),
            );
        }
        exchange.read(portions)
    }

    /// With a `count` there are exactly that many partitions. Otherwise their sizes decide.
    pub(super) fn plan_repartition(
        &mut self,
        node: &QueryNode,
        count: Option<usize>,
        distribution: &Distribution,
    ) -> Planned<PhysicalPlan> {
        let input = self.plan(node.inputs[0])?;
        let buckets = count.unwrap_or_else(|| self.sizing.buckets(node.estimated_bytes()));
        let exchange = match distribution {
            Distribution::Hash(keys) => {
                return Ok(PhysicalPlan::passing(&self.clustered_input(node, keys)?));
            }
            Distribution::RoundRobin => {
                self.shuffle(node, Role::Exchange, &input, Partitioner::RoundRobin, buckets)?
            }
            Distribution::Numbered(number) => {
                let partitioner = Partitioner::Numbered(positions_of([number], &input.columns)[0]);
                let exchange = self.shuffle(node, Role::Exchange, &input, partitioner, buckets)?;
                Exchange { bucketing: self.bucketing_behind(node.inputs[0], number), ..exchange }
            }
            Distribution::Range(keys) => {
                let materialized = self.materialized(node.inputs[0])?;
                self.by_ranges(node, &materialized, keys, buckets)?
            }
        };
        Ok(if count.is_some() { exchange.read_each_bucket() } else { self.read_merged(&exchange) })
    }

    /// Whether the user has had a node's rows partitioned by some of `keys`. This can be told before
    /// any of the node's stages has run.
    pub(super) fn is_repartitioned_by(&self, mut id: NodeId, keys: &[Attribute]) -> bool {
        while let NodeKind::Logical(Operator::Project(_) | Operator::Filter(_)) =
            self.graph[id].kind
        {
            id = self.graph[id].inputs[0];
        }
        let node = &self.graph[id];
        let are_among_keys = |own: &[Attribute]| own.iter().all(|key| keys.contains(key));
        match &node.kind {
            NodeKind::Logical(Operator::Repartition { distribution, .. }) => match distribution {
                Distribution::Hash(own) => are_among_keys(own),
                Distribution::Numbered(number) => self
                    .bucketing_behind(node.inputs[0], number)
                    .is_some_and(|(own, _)| are_among_keys(&own)),
                Distribution::RoundRobin | Distribution::Range(_) => false,
            },
            NodeKind::Cached { rows: Some(rows), sources, .. } => {
                let Partitioning { layout, key_lists, .. } =
                    rows.partitioning.renamed(sources, &node.columns);
                layout.is_some() && key_lists.iter().any(|own| are_among_keys(own))
            }
            _ => false,
        }
    }

    /// The keys that a node computes its column of bucket numbers from, and how.
    fn bucketing_behind(
        &self,
        id: NodeId,
        number: &Attribute,
    ) -> Option<(Vec<Attribute>, BucketFunction)> {
        let NodeKind::Logical(op @ Operator::Project(computed)) = &self.graph[id].kind else {
            return None;
        };
        let (_, bucket) = computed.iter().rfind(|(column, _)| column == number)?;
        let (function, keys) = BucketFunction::of_expression(bucket);
        let is_function_of_keys =
            !op.is_volatile() && is_spark_hash(bucket, &keys) && !keys.is_empty();
        is_function_of_keys.then_some((keys, function))
    }
}

/// Whether `bucket` reads `keys` only through Spark's `hash`. Any other expression might fail on
/// the rows of another input.
fn is_spark_hash(bucket: &Expr, keys: &[Attribute]) -> bool {
    let mut hashes_keys = false;
    let mut without_hash = bucket.clone();
    without_hash.replace(&mut |part| {
        let is_hash = part.function() == "hash" && part.args.iter().all(|arg| arg.attr().is_some());
        hashes_keys |= is_hash;
        is_hash.then(|| Expr::int(0))
    });
    hashes_keys && !without_hash.reads(|column| keys.contains(column))
}
