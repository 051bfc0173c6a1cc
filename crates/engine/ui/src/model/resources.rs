//! Executors, and what they cache.

use std::collections::{BTreeMap, BTreeSet};

use super::{Counts, Micros, Model, Status, TaskEnd, forget_oldest};
use crate::events::TaskBytes;

#[derive(Default)]
pub(crate) struct Executor {
    pub host: String,
    pub slots: usize,
    pub budget: u64,
    pub added: Micros,
    pub removed: Option<Micros>,
    /// Why it was lost, if it was.
    pub loss: Option<String>,
    /// The running tasks that went with it.
    pub lost_tasks: usize,
    /// The cached partitions that went with it.
    pub lost_blocks: usize,
    pub counts: Counts,
    pub task_time: Micros,
    pub bytes: TaskBytes,
    pub free_slots: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub name: String,
    pub level: String,
    pub partitions: usize,
    pub is_persisted: bool,
    /// By partition and executor.
    pub blocks: BTreeMap<(usize, u64), Block>,
    /// The partitions that went with a lost executor, and have not been stored since.
    pub lost: BTreeSet<usize>,
    pub evicted: u64,
    pub refused: u64,
}

pub(crate) struct Block {
    pub epoch: u64,
    pub memory: u64,
    pub disk: u64,
}

impl Cache {
    pub(crate) fn cached_partitions(&self) -> usize {
        let mut partitions = Vec::from_iter(self.blocks.keys().map(|(partition, _)| partition));
        partitions.dedup();
        partitions.len()
    }

    /// Forgets the blocks of an executor that has gone, and returns their number.
    fn remove_executor(&mut self, executor: u64, was_lost: bool) -> usize {
        let removed = self.blocks.extract_if(.., |(_, holder), _| *holder == executor);
        let partitions: Vec<usize> = removed.map(|((partition, _), _)| partition).collect();
        for &partition in &partitions {
            let mut replicas = self.blocks.range((partition, 0)..=(partition, u64::MAX));
            if was_lost && replicas.next().is_none() {
                self.lost.insert(partition);
            }
        }
        partitions.len()
    }

    /// For each executor, its blocks and their bytes in memory and on disk.
    pub(crate) fn by_executor<'a>(
        caches: impl IntoIterator<Item = &'a Self>,
    ) -> BTreeMap<u64, [u64; 3]> {
        let mut held = BTreeMap::<_, [u64; 3]>::new();
        for ((_, executor), block) in caches.into_iter().flat_map(|cache| &cache.blocks) {
            let [blocks, memory, disk] = held.entry(*executor).or_default();
            (*blocks, *memory, *disk) = (*blocks + 1, *memory + block.memory, *disk + block.disk);
        }
        held
    }

    /// Its bytes in memory and on disk.
    pub(crate) fn size(&self) -> (u64, u64) {
        self.blocks.values().fold((0, 0), |(memory, disk), it| (memory + it.memory, disk + it.disk))
    }
}

impl Model {
    pub(super) fn add_executor(&mut self, id: u64, host: String, slots: usize, budget: u64) {
        self.count_idle_slots();
        let slots = slots.min(u16::MAX.into());
        let free_slots = (0..slots as u32).rev().collect();
        self.executors.insert(
            id,
            Executor { host, slots, budget, added: self.now, free_slots, ..Executor::default() },
        );
        self.slots += slots;
    }

    pub(super) fn remove_executor(&mut self, id: u64, loss: Option<String>) -> Option<()> {
        let there = self.running.iter().filter(|(_, (_, task))| task.executor == id);
        let tasks = Vec::from_iter(there.map(|(task, _)| *task));
        for task in &tasks {
            let error = format!("executor {id} {}", loss.as_deref().unwrap_or("was released"));
            self.end_task(*task, TaskEnd::unreported(Status::Failed, Some(&error)));
        }
        let caches = self.caches.values_mut();
        let blocks = caches.map(|cache| cache.remove_executor(id, loss.is_some())).sum();
        // One that never came up is still worth showing, for why.
        let executor =
            self.executors.entry(id).or_insert(Executor { added: self.now, ..Executor::default() });
        executor.removed = Some(self.now);
        executor.loss = loss;
        executor.lost_tasks = tasks.len();
        executor.lost_blocks = blocks;
        self.slots = self.slots.saturating_sub(executor.slots);
        let live = self.executors.values().filter(|executor| executor.removed.is_none()).count();
        forget_oldest(&mut self.executors, live + self.limits.executors, |it| it.removed.is_some());
        Some(())
    }

    pub(super) fn persist(&mut self, dataset: u64, level: Option<String>) -> Option<()> {
        let node = self.lineage.get_mut(dataset)?;
        node.is_cached = level.is_some();
        let Some(level) = level else {
            // One that did not fit stays, as the evidence of a finding.
            let cache =
                self.caches.remove(&dataset).filter(|cache| cache.evicted + cache.refused > 0)?;
            self.caches
                .insert(dataset, Cache { is_persisted: false, blocks: BTreeMap::new(), ..cache });
            let limit =
                self.caches.values().filter(|it| it.is_persisted).count() + self.limits.executors;
            forget_oldest(&mut self.caches, limit, |cache| !cache.is_persisted);
            return Some(());
        };
        node.was_cached = true;
        let cache = self.caches.entry(dataset).or_default();
        (cache.name, cache.level, cache.partitions, cache.is_persisted) =
            (node.label(), level, node.partitions, true);
        Some(())
    }

    pub(super) fn store_block(
        &mut self,
        dataset: u64,
        (partition, executor): (usize, u64),
        block: Block,
    ) -> Option<()> {
        let cache = self.caches.get_mut(&dataset).filter(|cache| cache.is_persisted)?;
        cache.blocks.insert((partition, executor), block);
        if cache.lost.remove(&partition) {
            self.note_recovered_partition(partition, executor);
        }
        Some(())
    }

    /// The name that the program gave a cached dataset, or else its operator and line.
    pub(crate) fn cache_name<'a>(&'a self, dataset: u64, cache: &'a Cache) -> &'a str {
        self.lineage.get(dataset).and_then(|node| node.name.as_deref()).unwrap_or(&cache.name)
    }
}
