//! Shuffles: running their map sides, and reading them in parts of a good size.

use std::ops::Range;
use std::sync::Arc;

use firesteel_engine::{Input, Job, Mapping, NodeBuilder};
use firesteel_functions::Attribute;
use firesteel_optimizer::row_bytes;
use firesteel_plan::ids;
use firesteel_tables::abbreviated_list as listed;
use firesteel_types::Result;

use super::{Dataset, Picture, Planner, Purpose, Step};
use crate::Session;
use crate::operators::{Counters, Operation, Route, Share, Work};

const LEAST_PARTITION_BYTES: u64 = 1 << 20;
const MOST_BUCKETS: usize = 4096;

/// What the settings and the executors' memory make of "small" and "large".
pub(super) struct Sizes {
    pub(super) slots: usize,
    /// The memory of one task.
    pub(super) memory: u64,
    pub(super) partition: u64,
    /// None if nothing is broadcast unasked.
    pub(super) broadcast: Option<u64>,
    chosen_buckets: Option<usize>,
    merges: bool,
}

impl Sizes {
    pub(super) fn new(session: &Session) -> Result<Self> {
        let (driver, is_on) = (&session.application.driver, |key| session.flag(key));
        let memory = driver.memory_of_a_task();
        let chosen = session
            .chosen("spark.sql.shuffle.partitions")
            .map(|_| session.number("spark.sql.shuffle.partitions"));
        Ok(Self {
            slots: driver.default_parallelism(),
            memory,
            partition: session
                .bytes("spark.sql.adaptive.advisoryPartitionSizeInBytes")?
                .unwrap_or(0)
                .min(memory / 8)
                .max(1),
            broadcast: session
                .bytes("spark.sql.autoBroadcastJoinThreshold")?
                .map(|bytes| bytes.min(memory / 8)),
            chosen_buckets: chosen.transpose()?.map(|count| count.max(1)),
            merges: is_on("spark.sql.adaptive.enabled")?
                && is_on("spark.sql.adaptive.coalescePartitions.enabled")?,
        })
    }

    /// Several to a partition, so that a guess which is too low does little harm.
    pub(super) fn buckets(&self, bytes: f64) -> usize {
        let needed = (bytes * 4.0 / self.partition as f64).min(MOST_BUCKETS as f64) as usize;
        self.chosen_buckets.unwrap_or(needed.max(self.slots * 4))
    }

    /// How much one task should read, of `total`.
    pub(super) fn target(&self, total: u64) -> u64 {
        let waves = total.div_ceil(self.partition * self.slots as u64).max(1);
        (total / (waves * self.slots as u64)).max(LEAST_PARTITION_BYTES.min(self.partition))
    }

    /// Runs of neighbours, each of about the target size.
    pub(super) fn groups(&self, bytes: &[u64]) -> Vec<Range<usize>> {
        let (target, mut groups, mut held) =
            (self.target(bytes.iter().sum()), Vec::<Range<usize>>::new(), 0);
        for (at, size) in bytes.iter().enumerate() {
            match groups.last_mut() {
                Some(last) if self.merges && held + size / 2 <= target => {
                    (last.end, held) = (at + 1, held + size)
                }
                _ => {
                    groups.push(at..at + 1);
                    held = *size;
                }
            }
        }
        groups
    }
}

/// A shuffle whose map side has run.
pub(super) struct Shuffled {
    /// Its partitions are the buckets, as encoded frames.
    pub(super) buckets: Dataset,
    pub(super) rows: u64,
    pub(super) bytes: Vec<u64>,
}

impl Shuffled {
    pub(super) fn total(&self) -> u64 {
        self.bytes.iter().sum()
    }
}

impl Planner<'_> {
    /// `rows` is a guess, for when nothing runs.
    pub(super) fn shuffle(
        &self,
        input: Dataset,
        route: Route,
        buckets: usize,
        rows: f64,
    ) -> Result<Shuffled> {
        let (driver, tally) = (self.run.driver(), Counters::new(self.run.driver()));
        let (clustered, how) = match &route {
            Route::Hashed(keys) => {
                let keys = Vec::from_iter(keys.iter().map(|at| &input.columns[*at]));
                (
                    vec![ids(keys.iter().copied())],
                    format!("hashpartitioning({}, {buckets})", listed(keys)),
                )
            }
            Route::InOrder if buckets == 1 => (Vec::new(), "SinglePartition".to_owned()),
            other => (Vec::new(), format!("{}({buckets})", other.name())),
        };
        let write = Operation::plain(Work::Write { route, tally: tally.id }).ship();
        let writer = driver.define(NodeBuilder {
            reducers: Some(buckets),
            ..NodeBuilder::after(&input.node, Self::site("Exchange"), write)
        });
        let reader = |work: Work| {
            let builder = NodeBuilder::source(
                Self::site(work.name()),
                buckets,
                Operation::plain(work).ship(),
            );
            driver.define(NodeBuilder { inputs: vec![Input::Shuffle(writer.clone())], ..builder })
        };
        let (rows, bytes) = if self.purpose == Purpose::Explaining {
            (
                rows as u64,
                vec![(rows * row_bytes(&input.columns)).min(1e15) as u64 / buckets as u64; buckets],
            )
        } else {
            self.run.job(Job {
                root: reader(Work::Await),
                partitions: vec![0],
                side_effects: false,
            })?;
            let mut counts = tally.counts();
            counts.resize(buckets + 1, 0);
            (counts.remove(0), counts)
        };
        let total: u64 = bytes.iter().sum();
        let picture = Picture::of_exchange(
            self,
            &|| format!("Exchange {how}, rows={rows}, bytes={total}"),
            input.picture,
        );
        Ok(Shuffled {
            buckets: Dataset {
                node: reader(Work::Fetch),
                columns: input.columns,
                clustered,
                picture,
            },
            rows,
            bytes,
        })
    }

    pub(super) fn read(&self, shuffled: &Shuffled, parts: Vec<(Range<usize>, Share)>) -> Dataset {
        let (groups, shares): (Vec<Vec<usize>>, Vec<Share>) =
            parts.into_iter().map(|(buckets, share)| (buckets.collect(), share)).unzip();
        let (partitions, split) =
            (groups.len(), shares.iter().filter(|share| share.of > 1).count());
        let mut step =
            Step { partitions, ..Step::after(shuffled.buckets.clone(), Work::Read(shares), []) };
        step.inputs[0].1 = Mapping::Groups(Arc::from(groups));
        step.clustered.retain(|_| split == 0);
        let buckets = shuffled.bytes.len();
        if split > 0 {
            self.adapted(format_args!("Skewed shuffle partitions were split into {split} parts."));
        } else if partitions < buckets {
            self.adapted(format_args!(
                "{buckets} shuffle partitions, of {} bytes in all, were merged into {partitions}.",
                shuffled.total()
            ));
        }
        let skew = if split > 0 {
            format!(", {split} of them parts of skewed ones")
        } else {
            String::new()
        };
        self.add(step, None, &|| {
            format!("ShuffleRead {partitions} partitions from {}{skew}", shuffled.bytes.len())
        })
    }

    pub(super) fn read_each(&self, shuffled: &Shuffled) -> Dataset {
        self.read(shuffled, (0..shuffled.bytes.len()).map(|at| (at..at + 1, Share::ALL)).collect())
    }

    pub(super) fn read_whole(&self, shuffled: &Shuffled) -> Dataset {
        self.read(shuffled, vec![(0..shuffled.bytes.len(), Share::ALL)])
    }

    pub(super) fn read_merged(&self, shuffled: &Shuffled) -> Dataset {
        self.read(
            shuffled,
            self.sizes
                .groups(&shuffled.bytes)
                .into_iter()
                .map(|group| (group, Share::ALL))
                .collect(),
        )
    }

    /// With each key's rows in one partition.
    pub(super) fn clustered(
        &self,
        input: Dataset,
        keys: &[Attribute],
        rows: f64,
    ) -> Result<Dataset> {
        if input.is_clustered_by(keys) {
            return Ok(input);
        }
        let buckets =
            if keys.is_empty() { 1 } else { self.sizes.buckets(rows * row_bytes(&input.columns)) };
        let route =
            if keys.is_empty() { Route::InOrder } else { Route::Hashed(input.positions(keys)) };
        Ok(self.read_merged(&self.shuffle(input, route, buckets, rows)?))
    }

    /// Computed once and kept in order, to be measured and read again.
    pub(super) fn held(&self, input: Dataset, rows: f64) -> Result<Shuffled> {
        let buckets = input.node.partitions().min(self.sizes.slots * 16);
        self.shuffle(input, Route::InOrder, buckets, rows)
    }
}
