//! Gives a cache the node that keeps its rows, and learns its size as tasks fill it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use firesteel_engine::{AccumulatorCell, Driver, Node, NodeBuilder, StorageLevel};
use firesteel_parser::command;
use firesteel_plan::{Cache, CachedRows};
use firesteel_types::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::lineage::Lineage;
use crate::operators::cache::{MeasureCache, PartitionSize, PartitionSizes, columnar_format};
use crate::physical::PhysicalPlan;

/// Has the engine keep the batches of `node`.
pub fn persist(driver: &Driver, node: &Node, level: command::StorageLevel) {
    let level = StorageLevel::new(level.memory, level.disk, false).replicated(level.replicas);
    driver.persist(node, level, columnar_format());
}

/// Makes `plan` the one that `cache` keeps, unless another query has got there first.
pub(super) fn define_cache(
    lineage: &Lineage<'_>,
    cache: &Arc<Cache>,
    plan: &PhysicalPlan,
) -> Result<CachedRows> {
    let driver = lineage.context.driver();
    let mut kept = cache.rows.lock();
    if let Some(rows) = &*kept {
        return Ok(rows.clone());
    }
    let is_complete = Arc::<AtomicBool>::default();
    let size = Arc::new(CacheSize {
        cache: Arc::downgrade(cache),
        partitions: plan.partitions(),
        measured: Mutex::default(),
        is_complete: is_complete.clone(),
    });
    let measure =
        MeasureCache { accumulator: driver.register_accumulator(Arc::downgrade(&size) as _) };
    let builder = lineage.builder_over(plan, &measure, None)?;
    // Later queries may fill the rest, so the accumulator lives as long as the node.
    let operator = builder.operator.map(|operator| operator.retaining(size));
    let node = driver.define(NodeBuilder { operator, ..builder });
    node.set_name(cache.name.clone());
    persist(driver, &node, cache.level);
    Ok(kept
        .insert(CachedRows { node, partitioning: plan.partitioning.clone(), is_complete })
        .clone())
}

/// Tells a cache its size once every partition has been computed.
struct CacheSize {
    cache: Weak<Cache>,
    partitions: usize,
    /// A partition that is computed again after a loss still counts once.
    measured: Mutex<HashMap<usize, PartitionSize>>,
    is_complete: Arc<AtomicBool>,
}

impl AccumulatorCell for CacheSize {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        let PartitionSizes(sizes) = firesteel_codec::decode(update)?;
        let mut measured = self.measured.lock();
        measured.extend(sizes.into_iter().map(|size| (size.partition, size)));
        if measured.len() == self.partitions
            && !self.is_complete.swap(true, Ordering::Relaxed)
            && let Some(cache) = self.cache.upgrade()
        {
            let rows = measured.values().map(|size| size.rows).sum();
            let bytes = measured.values().map(|size| size.bytes).sum();
            cache.record_size(rows, bytes);
        }
        Ok(())
    }
}
