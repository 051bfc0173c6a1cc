//! Chooses how to join.
//!
//! The side that looks smaller runs first. Its keys become a filter that goes down the other side as
//! far as the scans, where it skips partitions, row groups and rows. A side that proves small is
//! broadcast. Otherwise both are shuffled, and joined by hashing if that fits in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::Mapping;
use firesteel_functions::{Attribute, Expr, ExprKind, KeySet, value_at};
use firesteel_optimizer::{push_down_filters as push_down, row_bytes};
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{ColumnSet, JoinSides, Operator, Plan, ids};
use firesteel_tables::abbreviated_list as listed;
use firesteel_types::{OrFail, Result, Type};

use super::exchange::Shuffled;
use super::{Dataset, Planner, Purpose, Step, estimate, only_wanted};
use crate::encode;
use crate::operators::{Algorithm, Joining, Route, Share, Work};

/// The driver gathers at most this many keys for a filter.
const MOST_FILTER_KEYS: u64 = 4_000_000;
/// A hash table takes about this many times its rows' bytes.
const HASH_OVERHEAD: u64 = 4;
/// The side that a hash join holds becomes one batch, whose columns' offsets have 32 bits.
const MOST_HELD_BYTES: u64 = 1 << 30;
/// A bucket is skewed if it has this many times what a task should read.
const SKEW_FACTOR: u64 = 2;

struct Side {
    plan: Plan,
    keys: Vec<Attribute>,
    rows: f64,
    bytes: f64,
    is_hinted: bool,
}

fn is_hinted(plan: &Plan) -> bool {
    match plan.op {
        Operator::BroadcastHint => true,
        Operator::Project(_) | Operator::Filter(_) => is_hinted(&plan.inputs[0]),
        _ => false,
    }
}

impl Joining {
    /// Whether each task may have all of this side, and a part of the other.
    fn can_repeat(&self, side: usize) -> bool {
        self.kind == JoinKind::Inner || (side == 1 && self.kind != JoinKind::Full)
    }

    /// Whether the rows of this side that match nothing make no difference.
    fn can_filter(&self, side: usize) -> bool {
        self.can_repeat(side) || (self.kind == JoinKind::Semi && self.mark.is_none())
    }
}

impl Planner<'_> {
    pub(super) fn join(
        &self,
        plan: Plan,
        wanted: &ColumnSet,
        mut needed: ColumnSet,
    ) -> Result<Dataset> {
        let (mut joining, mut sides) = self.analyse(plan, &mut needed)?;
        let first = self.first_side(&joining, &sides);
        let buckets = if sides[0].keys.is_empty() {
            1
        } else {
            self.sizes.buckets(sides[0].bytes + sides[1].bytes)
        };
        let is_repeatable = !sides[first].plan.has(Operator::is_volatile);
        if sides[0].keys.is_empty() {
            return self.join_without_keys(joining, sides, first, wanted, needed);
        }
        let shuffle = |side: &mut Side| {
            let input = self.build(side.plan.take(), needed.clone())?;
            let route = Route::Hashed(input.positions(&side.keys));
            self.shuffle(input, route, buckets, side.rows)
        };
        let small = shuffle(&mut sides[first])?;
        let is_broadcast =
            joining.can_repeat(first) && self.fits_a_broadcast(&small, sides[first].is_hinted);
        let batches = is_broadcast.then(|| self.gather(self.read_merged(&small))).transpose()?;
        let is_worth_a_filter = !self.run.excluded_rewrites().contains("RuntimeFilters")
            && small.rows <= MOST_FILTER_KEYS
            && (is_broadcast || (is_repeatable && (small.rows as f64) < sides[1 - first].rows));
        if joining.can_filter(1 - first) && is_worth_a_filter && self.purpose != Purpose::Explaining
        {
            let keys = match &batches {
                Some(batches) => batches
                    .iter()
                    .map(|it| it.project(&small.buckets.positions(&sides[first].keys)))
                    .collect::<Result<_, _>>()?,
                None => self.gather(self.arranged(self.read_merged(&small), &sides[first].keys))?,
            };
            let other = &mut sides[1 - first];
            self.adapted(format_args!(
                "The keys of {} rows became a filter on {}.",
                small.rows,
                listed(&other.keys)
            ));
            other.plan = push_down(
                other.plan.take(),
                key_filters(&keys, &other.keys, joining.matches_nulls),
            );
        }
        joining.build = first;
        if let Some(batches) = batches {
            let other = self.build(sides[1 - first].plan.take(), needed)?;
            return self.join_broadcast(joining, &small, &batches, other, wanted);
        }
        let large = shuffle(&mut sides[1 - first])?;
        if joining.can_repeat(1 - first)
            && self.fits_a_broadcast(&large, false)
            && large.total() < small.total()
        {
            joining.build = 1 - first;
            return self.join_broadcast(
                joining,
                &large,
                &self.gather(self.read_merged(&large))?,
                self.read_spread(&small),
                wanted,
            );
        }
        Ok(self.join_shuffled(
            joining,
            if first == 0 { [small, large] } else { [large, small] },
            wanted,
        ))
    }

    /// Gives each side a column for each key.
    fn analyse(&self, plan: Plan, needed: &mut ColumnSet) -> Result<(Joining, [Side; 2])> {
        let outputs = JoinSides::of(&plan);
        let Plan { op: Operator::Join { kind, conditions, mark }, inputs, .. } = plan else {
            unreachable!("it is a join")
        };
        let (mut keys, mut residual) = (Vec::new(), Vec::new());
        for condition in conditions {
            match outputs.key(&condition) {
                Some(key) => keys.push(key),
                None => residual.push(condition),
            }
        }
        let matches_nulls = keys.iter().any(|key| key.matches_nulls);
        let mut sides = Vec::new();
        for (at, plan) in inputs.into_iter().enumerate() {
            let (mut computed, mut attrs) = (Vec::new(), Vec::new());
            for key in &keys {
                let value = self.run.builder.key([&key.left, &key.right][at].clone())?;
                attrs.push(
                    value
                        .attr()
                        .cloned()
                        .unwrap_or_else(|| Attribute::new("key", value.ty.clone())),
                );
                computed.extend(
                    value.attr().is_none().then(|| (attrs[attrs.len() - 1].clone(), value)),
                );
            }
            needed.extend(ids(&attrs));
            let (rows, mut columns) = (estimate(&plan).rows, Vec::new());
            plan.walk(&mut |op| {
                columns.extend(
                    op.defined().into_iter().filter(|attr| needed.contains(&attr.id)).cloned(),
                )
            });
            sides.push(Side {
                is_hinted: is_hinted(&plan),
                plan: plan.then(Operator::Project(computed)),
                keys: attrs,
                rows,
                bytes: rows * row_bytes(&columns),
            });
        }
        let Ok(sides) = <[Side; 2]>::try_from(sides) else { unreachable!("a join has two sides") };
        for (_, key) in
            keys.iter().zip(&sides[0].keys).filter(|(key, _)| matches_nulls && !key.matches_nulls)
        {
            residual.insert(0, self.run.builder.call("isnotnull", [key.expr()])?);
        }
        let (keys, residual) = (
            [sides[0].keys.clone(), sides[1].keys.clone()],
            (!residual.is_empty()).then(|| Expr::all(residual)),
        );
        Ok((
            Joining {
                kind,
                mark,
                keys,
                matches_nulls,
                residual,
                build: 1,
                algorithm: Algorithm::Hash,
                output: Vec::new(),
            },
            sides,
        ))
    }

    fn first_side(&self, joining: &Joining, sides: &[Side; 2]) -> usize {
        let has_a_partition_key = |side: &Side| {
            let mut read = ids(&side.keys);
            if let Operator::Project(computed) = &side.plan.op {
                computed
                    .iter()
                    .filter(|(attr, _)| side.keys.contains(attr))
                    .for_each(|(_, key)| read.extend(ids(&key.attrs())));
            }
            side.plan.has(|op| matches!(op, Operator::Scan(scan) if scan.request().partition_columns(&*scan.table).iter().any(|attr| read.contains(&attr.id))))
        };
        let prunes = |at: usize| {
            joining.can_filter(1 - at)
                && sides[at].bytes <= self.sizes.partition as f64
                && has_a_partition_key(&sides[1 - at])
                && !has_a_partition_key(&sides[at])
        };
        let hinted = [1, 0].into_iter().find(|at| sides[*at].is_hinted && joining.can_repeat(*at));
        // Between small sides the right goes first, so that the rows keep the left's order.
        let is_tiny = sides[1].rows <= 1000.0;
        hinted
            .or([1, 0].into_iter().find(|at| prunes(*at)))
            .unwrap_or(usize::from(is_tiny || sides[1].rows <= sides[0].rows))
    }

    fn fits_a_broadcast(&self, shuffled: &Shuffled, is_hinted: bool) -> bool {
        let limit =
            if is_hinted { Some(self.sizes.memory / HASH_OVERHEAD) } else { self.sizes.broadcast };
        limit.is_some_and(|limit| shuffled.total() <= limit.min(MOST_HELD_BYTES))
    }

    fn join_without_keys(
        &self,
        mut joining: Joining,
        mut sides: [Side; 2],
        first: usize,
        wanted: &ColumnSet,
        needed: ColumnSet,
    ) -> Result<Dataset> {
        let whole = if joining.can_repeat(first) { first } else { 1 };
        let small = self.shuffle(
            self.build(sides[whole].plan.take(), needed.clone())?,
            Route::InOrder,
            1,
            sides[whole].rows,
        )?;
        let mut other = sides[1 - whole].plan.take();
        // One row is a list of constants, with which the condition can go down to the scans.
        if small.rows == 1 && joining.kind == JoinKind::Inner && self.purpose != Purpose::Explaining
        {
            let batch = self.gather(self.read_whole(&small))?.remove(0);
            let constant = |(attr, column): (&Attribute, &arrow::array::ArrayRef)| {
                (attr.clone(), Expr::literal(value_at(column, 0), attr.ty.clone()))
            };
            other = other.then(Operator::Project(
                small.buckets.columns.iter().zip(batch.columns()).map(constant).collect(),
            ));
            let mut dataset = self.build(
                push_down(
                    other.then(Operator::Filter(
                        joining.residual.map(Expr::conjuncts).unwrap_or_default(),
                    )),
                    Vec::new(),
                ),
                wanted.clone(),
            )?;
            dataset.picture = super::Picture::new(
                self,
                &|| "WithConstants".into(),
                vec![dataset.picture, small.buckets.picture],
            );
            return Ok(dataset);
        }
        let mut other = self.build(other, needed)?;
        if joining.kind == JoinKind::Full {
            other = self.clustered(other, &[], sides[0].rows)?;
        }
        let everywhere = Mapping::Groups(vec![vec![0]; other.node.partitions()].into());
        // Either side may be held, since the task has all of one. Holding the left keeps its order.
        let holds_the_whole =
            small.total() <= self.sizes.partition && sides[1 - whole].rows > 1000.0;
        (joining.algorithm, joining.build) = (
            Algorithm::Loop,
            if holds_the_whole {
                whole
            } else if small.total() <= self.sizes.partition {
                0
            } else {
                1 - whole
            },
        );
        let (partitions, mut inputs) = (
            other.node.partitions(),
            [(other, Mapping::OneToOne), (self.read_whole(&small), everywhere)],
        );
        inputs.rotate_left(1 - whole);
        Ok(self.joined(joining, inputs, partitions, Vec::new(), wanted, "NestedLoopJoin"))
    }

    fn join_broadcast(
        &self,
        joining: Joining,
        small: &Shuffled,
        batches: &[RecordBatch],
        other: Dataset,
        wanted: &ColumnSet,
    ) -> Result<Dataset> {
        self.adapted(format_args!(
            "A side of a join came to {} rows and {} bytes, and was broadcast.",
            small.rows,
            small.total()
        ));
        let data = self.run.driver().broadcast(&encode(batches)?).or_fail()?;
        let mut everywhere = self.add_unseen(Step::source(
            Work::Broadcast(data.into()),
            small.buckets.columns.clone(),
            1,
        ));
        everywhere.picture = super::Picture::new(
            self,
            &|| "BroadcastExchange".into(),
            vec![small.buckets.picture.clone()],
        );
        let (partitions, clustered) = (other.node.partitions(), other.clustered.clone());
        let mut inputs = [(other, Mapping::OneToOne), (everywhere, Mapping::Remainder(1))];
        inputs.rotate_left(1 - joining.build);
        Ok(self.joined(joining, inputs, partitions, clustered, wanted, "BroadcastHashJoin"))
    }

    /// In parts of a good size, whatever keys they have.
    fn read_spread(&self, shuffled: &Shuffled) -> Dataset {
        let target = self.sizes.target(shuffled.total());
        let parts = self.sizes.groups(&shuffled.bytes).into_iter().flat_map(|group| {
            shares(shuffled.bytes[group.clone()].iter().sum(), target)
                .map(move |share| (group.clone(), share))
        });
        self.read(shuffled, parts.collect())
    }

    fn join_shuffled(
        &self,
        mut joining: Joining,
        sides: [Shuffled; 2],
        wanted: &ColumnSet,
    ) -> Dataset {
        let both = Vec::from_iter(sides[0].bytes.iter().zip(&sides[1].bytes).map(|(a, b)| a + b));
        let (target, mut parts, mut largest) =
            (self.sizes.target(both.iter().sum()), [Vec::new(), Vec::new()], [0, 0]);
        for group in self.sizes.groups(&both) {
            let bytes = [0, 1].map(|side| sides[side].bytes[group.clone()].iter().sum::<u64>());
            let heavy = usize::from(bytes[1] > bytes[0]);
            for share in shares(
                if joining.can_repeat(1 - heavy) { bytes[heavy] } else { 0 },
                target.max(bytes[1 - heavy]),
            ) {
                parts[heavy].push((group.clone(), share));
                parts[1 - heavy].push((group.clone(), Share::ALL));
                largest[heavy] = largest[heavy].max(bytes[heavy] / share.of as u64);
                largest[1 - heavy] = largest[1 - heavy].max(bytes[1 - heavy]);
            }
        }
        let is_split = parts.iter().flatten().any(|(_, share)| share.of > 1);
        let [left, right] = parts;
        let mut inputs = [self.read(&sides[0], left), self.read(&sides[1], right)];
        joining.build = usize::from(largest[1] <= largest[0]);
        if largest[joining.build] > MOST_HELD_BYTES.min(self.sizes.memory / HASH_OVERHEAD) {
            (joining.algorithm, joining.build) = (Algorithm::Merge, 0);
            self.adapted(format_args!("A join was too large to hash, so both sides were sorted."));
            inputs = [0, 1].map(|side| self.sorted_by(inputs[side].clone(), &joining.keys[side]));
        }
        let known = if is_split || joining.kind == JoinKind::Full {
            0
        } else {
            1 + usize::from(joining.kind == JoinKind::Inner)
        };
        let (clustered, partitions) =
            (joining.keys[..known].iter().map(ids).collect(), inputs[0].node.partitions());
        let name = if joining.algorithm == Algorithm::Merge {
            "SortMergeJoin"
        } else {
            "ShuffledHashJoin"
        };
        self.joined(
            joining,
            inputs.map(|input| (input, Mapping::OneToOne)),
            partitions,
            clustered,
            wanted,
            name,
        )
    }

    fn joined(
        &self,
        mut joining: Joining,
        inputs: [(Dataset, Mapping); 2],
        partitions: usize,
        clustered: Vec<ColumnSet>,
        wanted: &ColumnSet,
        name: &str,
    ) -> Dataset {
        let shown = if matches!(joining.kind, JoinKind::Semi | JoinKind::Anti) {
            &inputs[..1]
        } else {
            &inputs[..]
        };
        let all = shown.iter().flat_map(|(input, _)| &input.columns).chain(&joining.mark);
        joining.output = only_wanted(all, wanted);
        let label = || {
            let (residual, build) = (
                joining.residual.as_ref().map(|it| format!(", {it}")),
                ["BuildLeft", "BuildRight"][joining.build],
            );
            format!(
                "{name} {}, {}, {:?}, {build}{}",
                listed(&joining.keys[0]),
                listed(&joining.keys[1]),
                joining.kind,
                residual.unwrap_or_default()
            )
        };
        let step =
            Step::source(Work::Join(Box::new(joining.clone())), joining.output.clone(), partitions);
        self.add(Step { inputs: inputs.into(), clustered, ..step }, None, &label)
    }
}

fn shares(bytes: u64, target: u64) -> impl Iterator<Item = Share> {
    let of = if bytes >= target * SKEW_FACTOR { (bytes / target) as usize } else { 1 };
    (0..of).map(move |part| Share { part, of })
}

fn key_filters(batches: &[RecordBatch], keys: &[Attribute], matches_nulls: bool) -> Vec<Expr> {
    let filter = |(at, key): (usize, &Attribute)| {
        let columns = Vec::from_iter(batches.iter().map(|batch| batch.column(at).clone()));
        if key.ty.is_nested() || (matches_nulls && columns.iter().any(|it| it.null_count() > 0)) {
            return None;
        }
        Some(Expr::new(
            ExprKind::In(Arc::new(KeySet::of_keys(&columns)?)),
            vec![key.expr()],
            Type::Boolean,
        ))
    };
    keys.iter().enumerate().filter_map(filter).collect()
}
