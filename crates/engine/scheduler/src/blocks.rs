//! Which executors hold which cached partitions.
//!
//! This is a hint and never a promise: reports of a store and of its eviction can cross, so a task
//! must be able to compute a block that is listed here.

use std::collections::BTreeSet;

use crate::{Block, Command, ExecutorId, Map, NodeId, Scheduler};

#[derive(Default)]
pub(crate) struct Blocks {
    /// For each cached node, the holders of each partition that has any.
    by_node: Map<NodeId, Map<usize, Vec<ExecutorId>>>,
    by_executor: BTreeSet<(ExecutorId, NodeId, usize)>,
}

impl Blocks {
    pub fn is_cached(&self, node: NodeId) -> bool {
        self.by_node.contains_key(&node)
    }

    /// `None` if the node is not cached.
    pub fn partitions_held(&self, node: NodeId) -> Option<usize> {
        self.by_node.get(&node).map(Map::len)
    }

    pub fn holders(&self, node: NodeId, partition: usize) -> &[ExecutorId] {
        self.by_node.get(&node).and_then(|held| held.get(&partition)).map_or(&[], Vec::as_slice)
    }

    pub fn len(&self) -> usize {
        self.by_executor.len()
    }

    /// Forgets a node's blocks, and says whether it was cached.
    pub fn uncache(&mut self, node: NodeId) -> bool {
        let Some(held) = self.by_node.remove(&node) else { return false };
        for (partition, holders) in held {
            for executor in holders {
                self.by_executor.remove(&(executor, node, partition));
            }
        }
        true
    }

    pub fn any_on(&self, executor: ExecutorId) -> bool {
        self.by_executor.range((executor, NodeId(0), 0)..).next().is_some_and(|it| it.0 == executor)
    }

    pub fn remove_executor(&mut self, executor: ExecutorId) {
        let all = (executor, NodeId(0), 0)..=(executor, NodeId(u64::MAX), usize::MAX);
        while let Some(&(_, node, partition)) = self.by_executor.range(all.clone()).next() {
            self.remove(executor, node, partition);
        }
    }

    fn cache(&mut self, node: NodeId) {
        self.by_node.entry(node).or_default();
    }

    fn insert(&mut self, executor: ExecutorId, node: NodeId, partition: usize) {
        if self.by_executor.insert((executor, node, partition)) {
            self.by_node.entry(node).or_default().entry(partition).or_default().push(executor);
        }
    }

    fn remove(&mut self, executor: ExecutorId, node: NodeId, partition: usize) {
        self.by_executor.remove(&(executor, node, partition));
        let Some(held) = self.by_node.get_mut(&node) else { return };
        let Some(holders) = held.get_mut(&partition) else { return };
        holders.retain(|&holder| holder != executor);
        if holders.is_empty() {
            held.remove(&partition);
        }
    }
}

impl Scheduler {
    pub(crate) fn set_cached(&mut self, node: NodeId, cached: bool) {
        if !cached {
            self.end_epoch(node);
        } else if self.graph.get(node).is_some() {
            self.blocks.cache(node);
        }
    }

    /// Drops a node's blocks. If it is cached, it stays so.
    pub(crate) fn invalidate_blocks(&mut self, node: NodeId) {
        if self.end_epoch(node) {
            self.blocks.cache(node);
        }
    }

    pub(crate) fn store_block(&mut self, executor: ExecutorId, block: Block) {
        if self.cluster.hear(executor, self.now).is_none() {
            return;
        }
        let node = self.graph.get(block.node);
        if self.cache_epoch(block.node) != Some(block.epoch) {
            // It may have been stored after the executor obeyed the first `DropBlocks`.
            let before_epoch = node.map_or(u64::MAX, |node| node.epoch);
            self.commands.push_back(Command::DropBlocks { node: block.node, before_epoch });
        } else if node.is_some_and(|node| block.partition < node.partitions) {
            self.blocks.insert(executor, block.node, block.partition);
        }
    }

    pub(crate) fn drop_block(&mut self, executor: ExecutorId, block: Block) {
        self.cluster.hear(executor, self.now);
        if self.cache_epoch(block.node) == Some(block.epoch) {
            self.blocks.remove(executor, block.node, block.partition);
        }
    }

    /// Stops caching a node and makes its blocks stale. False if it was not cached.
    fn end_epoch(&mut self, id: NodeId) -> bool {
        let was_cached = self.blocks.uncache(id);
        if was_cached && let Some(node) = self.graph.get_mut(id) {
            node.epoch += 1;
            self.commands.push_back(Command::DropBlocks { node: id, before_epoch: node.epoch });
        }
        was_cached
    }
}
