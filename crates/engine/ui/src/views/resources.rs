//! The pages of storage and executors.

use serde_json::{Value, json};

use super::{Parameters, paged};
use crate::model::{Cache, Model};

pub(super) fn storage(model: &Model, given: &Parameters) -> Value {
    let budget: u64 =
        model.executors.values().filter(|it| it.removed.is_none()).map(|it| it.budget).sum();
    let memory: u64 = model.caches.values().map(|cache| cache.size().0).sum();
    let caches =
        paged(model.caches.iter().rev(), given, |(id, cache)| cache_row(model, *id, cache));
    json!({"caches": caches, "budget": budget, "memory": memory})
}

pub(super) fn cache(model: &Model, id: u64, given: &Parameters) -> Option<Value> {
    let cache = model.caches.get(&id)?;
    let holders = Cache::by_executor([cache]).into_iter().map(|(executor, [blocks, memory, disk])| {
        json!({"executor": executor, "host": model.host_of(executor), "blocks": blocks, "memory": memory, "disk": disk})
    });
    let blocks = paged(cache.blocks.iter(), given, |((partition, executor), block)| {
        json!({
            "partition": partition, "executor": executor, "host": model.host_of(*executor),
            "memory": block.memory, "disk": block.disk,
        })
    });
    Some(
        json!({"cache": cache_row(model, id, cache), "holders": Vec::from_iter(holders), "blocks": blocks}),
    )
}

pub(super) fn executors(model: &Model, given: &Parameters) -> Value {
    let held = Cache::by_executor(model.caches.values());
    let executors = paged(model.executors.iter(), given, |(id, it)| {
        let [blocks, memory, disk] = held.get(id).copied().unwrap_or_default();
        let gone = if it.loss.is_some() { "lost" } else { "released" };
        json!({
            "id": id, "host": it.host, "status": if it.removed.is_some() { gone } else { "active" }, "loss": it.loss,
            "slots": it.slots, "counts": it.counts, "taskTime": it.task_time, "budget": it.budget,
            "blocks": blocks, "memory": memory, "disk": disk, "input": it.bytes.input, "spilled": it.bytes.spilled,
            "shuffleRead": it.bytes.shuffle_read, "shuffleWrite": it.bytes.shuffle_written,
        })
    });
    json!({"executors": executors, "slots": model.slots, "busy": model.running.len()})
}

fn cache_row(model: &Model, id: u64, cache: &Cache) -> Value {
    let (memory, disk) = cache.size();
    json!({
        "id": id, "name": model.cache_name(id, cache), "level": cache.level, "persisted": cache.is_persisted,
        "partitions": cache.partitions, "cached": cache.cached_partitions(), "memory": memory, "disk": disk,
        "evicted": cache.evicted, "refused": cache.refused,
    })
}
