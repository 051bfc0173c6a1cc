//! Executors, storage and the environment.

use serde_json::{Value, json};

use super::{date, without_nulls};
use crate::model::{Cache, Model};

pub(super) fn executors(model: &Model) -> impl Iterator<Item = Value> {
    let held = Cache::by_executor(model.caches.values());
    model.executors.iter().map(move |(id, it)| {
        let ([blocks, memory, disk], counts) = (held.get(id).copied().unwrap_or_default(), it.counts);
        without_nulls(json!({
            "id": id.to_string(), "hostPort": it.host, "isActive": it.removed.is_none(),
            "rddBlocks": blocks, "memoryUsed": memory, "diskUsed": disk, "maxMemory": it.budget,
            "totalCores": it.slots, "maxTasks": it.slots, "activeTasks": counts.running, "failedTasks": counts.failed,
            "completedTasks": counts.succeeded,
            "totalTasks": counts.running + counts.failed + counts.succeeded + counts.killed,
            "totalDuration": it.task_time / 1000, "totalInputBytes": it.bytes.input,
            "totalShuffleRead": it.bytes.shuffle_read, "totalShuffleWrite": it.bytes.shuffle_written,
            "addTime": date(model, it.added), "removeTime": it.removed.map(|at| date(model, at)), "removeReason": it.loss,
        }))
    })
}

pub(super) fn rdd(model: &Model, id: u64, cache: &Cache) -> Value {
    let ((memory, disk), all) = (cache.size(), Cache::by_executor(model.caches.values()));
    let holder = |(executor, [_, memory, disk]): (u64, [u64; 3])| {
        let it = model.executors.get(&executor)?;
        let remaining = it.budget.saturating_sub(all[&executor][1]);
        Some(
            json!({"address": it.host, "memoryUsed": memory, "memoryRemaining": remaining, "diskUsed": disk}),
        )
    };
    let blocks = Vec::from_iter(&cache.blocks);
    let partitions = blocks.chunk_by(|a, b| a.0.0 == b.0.0).map(|copies| {
        json!({
            "blockName": format!("rdd_{id}_{}", copies[0].0.0), "storageLevel": cache.level,
            "memoryUsed": copies.iter().map(|(_, it)| it.memory).sum::<u64>(),
            "diskUsed": copies.iter().map(|(_, it)| it.disk).sum::<u64>(),
            "executors": Vec::from_iter(copies.iter().map(|((_, executor), _)| executor.to_string())),
        })
    });
    json!({
        "id": id, "name": model.cache_name(id, cache), "numPartitions": cache.partitions,
        "numCachedPartitions": cache.cached_partitions(), "storageLevel": cache.level, "memoryUsed": memory, "diskUsed": disk,
        "dataDistribution": Vec::from_iter(Cache::by_executor([cache]).into_iter().filter_map(holder)),
        "partitions": Vec::from_iter(partitions),
    })
}

pub(super) fn environment(model: &Model) -> Value {
    let it = &model.application;
    let hadoop = it
        .settings
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix("spark.hadoop.")?, value)));
    json!({
        "runtime": {}, "sparkProperties": it.settings, "hadoopProperties": Vec::from_iter(hadoop),
        "systemProperties": it.runtime, "metricsProperties": [], "classpathEntries": [], "resourceProfiles": [],
    })
}
