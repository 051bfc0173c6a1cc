//! Builds the graphs that the tests run.

use super::*;

impl Sim {
    pub fn define(
        &mut self,
        name: &str,
        partitions: usize,
        change: impl FnOnce(&mut NodeSpec),
    ) -> NodeId {
        let id = NodeId(self.nodes.len() as u64);
        let (dependencies, preferred_hosts) = (Vec::new(), Vec::new());
        let mut spec = NodeSpec {
            id,
            partitions,
            dependencies,
            preferred_hosts,
            reducers: None,
            barrier: false,
        };
        change(&mut spec);
        self.nodes.push((name.to_owned(), spec.clone()));
        self.send(Event::Define(spec));
        id
    }

    pub fn source(&mut self, name: &str, partitions: usize) -> NodeId {
        self.define(name, partitions, |_| {})
    }

    /// One partition for each host. An empty name means no preference.
    pub fn source_on(&mut self, name: &str, hosts: &[&str]) -> NodeId {
        let preferred = |host: &&str| host.split_whitespace().map(str::to_owned).collect();
        self.define(name, hosts.len(), |spec| {
            spec.preferred_hosts = hosts.iter().map(preferred).collect()
        })
    }

    pub fn child(&mut self, name: &str, parent: NodeId) -> NodeId {
        self.define(name, self.width(parent), |spec| spec.dependencies = vec![narrow(parent)])
    }

    /// Returns the map side and the reduce side.
    pub fn shuffle(
        &mut self,
        parent: NodeId,
        [map, reduce]: [&str; 2],
        reducers: usize,
    ) -> (NodeId, NodeId) {
        let writer = self.define(map, self.width(parent), |spec| {
            (spec.dependencies, spec.reducers) = (vec![narrow(parent)], Some(reducers));
        });
        (writer, self.reader(reduce, writer))
    }

    pub fn reader(&mut self, name: &str, writer: NodeId) -> NodeId {
        let reducers = self.nodes[writer.0 as usize].1.reducers.unwrap();
        self.define(name, reducers, |spec| spec.dependencies = vec![Dependency::Shuffle { writer }])
    }

    /// A "map" on each of `hosts`, and "reduce".
    pub fn map_reduce(&mut self, hosts: &[&str], reducers: usize) -> (NodeId, NodeId) {
        let input = self.source_on("input", hosts);
        self.shuffle(input, ["map", "reduce"], reducers)
    }

    /// Marks a node as cached, with partition `p` held by executor `holders[p]`.
    pub fn cache(&mut self, node: NodeId, holders: &[u64]) {
        self.send(Event::SetCached { node, cached: true });
        for (partition, &holder) in holders.iter().enumerate() {
            let block = self.block(node, partition);
            self.send(Event::BlockStored { executor: ExecutorId(holder), block });
        }
    }

    pub fn block(&self, node: NodeId, partition: usize) -> Block {
        Block { node, epoch: self.scheduler.cache_epoch(node).unwrap(), partition }
    }

    pub fn forget_all(&mut self) {
        (0..self.nodes.len() as u64)
            .rev()
            .for_each(|id| drop(self.send(Event::Forget { node: NodeId(id) })));
    }

    pub(super) fn width(&self, node: NodeId) -> usize {
        self.nodes[node.0 as usize].1.partitions
    }
}
