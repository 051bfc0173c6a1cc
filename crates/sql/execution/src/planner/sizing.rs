//! What the settings and the executors' memory make of "small" and "large".

use std::ops::Range;

use firesteel_types::Result;

use crate::QueryContext;

/// A task that reads less than this is hardly worth starting.
const MIN_PARTITION_BYTES: u64 = 1 << 20;
const MAX_BUCKETS: usize = 4096;
/// A partition gets about this many buckets, so that an estimate which is too low does little harm.
const BUCKETS_PER_PARTITION: usize = 4;
/// More buckets make smaller frames, so a large shuffle has at most this many beyond two for each.
const MAX_SPARE_BUCKETS: usize = 32;
/// A partition, or a broadcast that nobody asked for, takes at most this part of a task's memory.
const MEMORY_PARTS: u64 = 8;
/// A hash table takes up to about this many times its rows' bytes.
const HASH_TABLE_OVERHEAD: u64 = 4;
/// Each column of a hash table is one array, whose offsets have 32 bits.
const MAX_HASHED_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Sizing {
    /// How many tasks can run at once.
    pub(super) slots: usize,
    /// The most that a task should read from a shuffle.
    pub(super) partition_bytes: u64,
    /// The most that a task should build a join's table from.
    hashed_bytes: u64,
    /// The most that is broadcast without a hint, if anything is.
    broadcast_bytes: Option<u64>,
    /// `spark.sql.shuffle.partitions`, if the user has set it.
    chosen_buckets: Option<usize>,
    /// Whether small buckets may be read by one task.
    pub(super) merges_buckets: bool,
}

impl Sizing {
    pub(super) fn new(context: &dyn QueryContext) -> Result<Self> {
        const SHUFFLE_PARTITIONS: &str = "spark.sql.shuffle.partitions";
        let settings = context.settings();
        let task_memory = context.driver().memory_of_a_task();
        let within_memory = |bytes: u64| bytes.min(task_memory / MEMORY_PARTS);
        let advised_bytes = settings.bytes("spark.sql.adaptive.advisoryPartitionSizeInBytes")?;
        let chosen_buckets = match settings.chosen(SHUFFLE_PARTITIONS) {
            Some(_) => Some(settings.number(SHUFFLE_PARTITIONS)?.max(1)),
            None => None,
        };
        Ok(Self {
            slots: context.slots(),
            partition_bytes: within_memory(advised_bytes.unwrap_or(0)).max(1),
            hashed_bytes: MAX_HASHED_BYTES.min(task_memory / HASH_TABLE_OVERHEAD),
            broadcast_bytes: settings
                .bytes("spark.sql.autoBroadcastJoinThreshold")?
                .map(within_memory),
            chosen_buckets,
            merges_buckets: settings.flag("spark.sql.adaptive.enabled")?
                && settings.flag("spark.sql.adaptive.coalescePartitions.enabled")?,
        })
    }

    /// Whether a side of this size may be broadcast.
    pub(super) fn fits_a_broadcast(&self, bytes: f64, is_hinted: bool) -> bool {
        let limit = if is_hinted { Some(self.hashed_bytes) } else { self.broadcast_bytes };
        limit.is_some_and(|limit| bytes <= limit.min(MAX_HASHED_BYTES) as f64)
    }

    /// How many buckets a shuffle of about this size should have.
    pub(super) fn buckets(&self, bytes: f64) -> usize {
        let partitions = bytes / self.partition_bytes as f64;
        let generous = partitions * BUCKETS_PER_PARTITION as f64;
        let needed = generous.min(partitions * 2.0 + MAX_SPARE_BUCKETS as f64) as usize;
        let needed = needed.min(MAX_BUCKETS);
        self.chosen_buckets.unwrap_or(needed.max(self.slots * BUCKETS_PER_PARTITION))
    }

    /// How much of `total` one task should read, so that the tasks fill the slots in whole waves.
    pub(super) fn task_bytes(&self, total: u64) -> u64 {
        let slots = self.slots as u64;
        let waves = total.div_ceil(self.partition_bytes * slots).max(1);
        (total / (waves * slots)).max(MIN_PARTITION_BYTES.min(self.partition_bytes))
    }

    /// Whether `partitions` tasks are near enough to the number that `bytes` should have.
    pub(super) fn are_enough_partitions(&self, partitions: usize, bytes: f64) -> bool {
        let total = bytes.min(1e18) as u64;
        partitions as u64 * 2 > total / self.task_bytes(total)
    }

    /// Runs of neighbouring buckets, each of about the size that one task should read.
    pub(super) fn group_buckets(&self, bucket_bytes: &[u64]) -> Vec<Range<usize>> {
        let target = self.task_bytes(bucket_bytes.iter().sum());
        let mut groups: Vec<Range<usize>> = Vec::new();
        let mut group_bytes = 0;
        for (bucket, bytes) in bucket_bytes.iter().enumerate() {
            match groups.last_mut() {
                Some(group) if self.merges_buckets && group_bytes + bytes / 2 <= target => {
                    group.end = bucket + 1;
                    group_bytes += bytes;
                }
                _ => {
                    groups.push(bucket..bucket + 1);
                    group_bytes = *bytes;
                }
            }
        }
        groups
    }
}
