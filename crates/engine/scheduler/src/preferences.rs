//! Finds where a partition's data is: in a cache, at its source, or in a shuffle's map outputs.

use crate::graph::Node;
use crate::topology::{HostId, Place, Topology};
use crate::{Dependency, ExecutorId, Mapping, NodeId, Scheduler, Set};

/// A reducer prefers the host of an executor that holds at least one part in this many of its input.
const REDUCER_SHARE_DIVISOR: f64 = 5.0;

/// Working space, kept from one partition to the next.
#[derive(Default)]
pub(crate) struct Search {
    stack: Vec<(NodeId, usize)>,
    visited: Set<(NodeId, usize)>,
    bytes: Vec<(ExecutorId, f64)>,
    places: Vec<Place>,
}

impl Search {
    /// The places that a partition prefers, with their hosts and racks. `None` if there are none.
    ///
    /// The first preference found wins, going depth first through narrow dependencies.
    pub fn places(
        &mut self,
        scheduler: &Scheduler,
        root: NodeId,
        partition: usize,
    ) -> Option<&mut Vec<Place>> {
        let Scheduler { graph, blocks, cluster, .. } = scheduler;
        self.places.clear();
        self.visited.clear();
        self.stack.clear();
        self.stack.push((root, partition));
        let mut branched = false;
        while let Some((id, partition)) = self.stack.pop() {
            // Until the path has forked there is no way to come to a partition twice.
            branched |= !self.stack.is_empty();
            if branched && !self.visited.insert((id, partition)) {
                continue;
            }
            let Some(node) = graph.get(id) else { continue };
            for holder in blocks.holders(id, partition).iter().filter_map(|&id| cluster.get(id)) {
                self.places.extend(cluster.topology.places(holder.site));
            }
            if self.places.is_empty() {
                for &host in node.preferred_hosts.get(partition).into_iter().flatten() {
                    self.prefer_host(host, &cluster.topology);
                }
            }
            if self.places.is_empty() {
                self.prefer_map_outputs(scheduler, node, partition);
            }
            if !self.places.is_empty() {
                self.places.sort_unstable();
                self.places.dedup();
                return Some(&mut self.places);
            }
            let first_parent = self.stack.len();
            for dependency in &node.dependencies {
                if let Dependency::Narrow { parent, mapping } = dependency {
                    // A partition that every task reads would draw all of them to one place.
                    if matches!(mapping, Mapping::Remainder(1)) && node.partitions > 1 {
                        continue;
                    }
                    self.stack
                        .extend(mapping.parents(partition).map(|partition| (*parent, partition)));
                }
            }
            self.stack[first_parent..].reverse();
        }
        None
    }

    fn prefer_host(&mut self, host: HostId, topology: &Topology) {
        self.places.push(Place::Host(host));
        self.places.extend(topology.rack_of(host).map(Place::Rack));
    }

    fn prefer_map_outputs(&mut self, scheduler: &Scheduler, node: &Node, reducer: usize) {
        let Scheduler { graph, stages, cluster, .. } = scheduler;
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        for dependency in &node.dependencies {
            if let Dependency::Shuffle { writer } = dependency
                && let Some(stage) = graph.stage_of(*writer)
            {
                let shuffle = stages.shuffle(stage);
                if !shuffle.wants_sizes() {
                    return;
                }
                bytes.extend(shuffle.bytes_for(reducer));
            }
        }
        let total: f64 = bytes.iter().map(|(_, held)| held).sum();
        bytes.sort_unstable_by_key(|&(executor, _)| executor);
        for shares in bytes.chunk_by(|a, b| a.0 == b.0) {
            let held: f64 = shares.iter().map(|(_, held)| held).sum();
            if held > 0.0
                && held * REDUCER_SHARE_DIVISOR >= total
                && let Some(holder) = cluster.get(shares[0].0)
            {
                self.prefer_host(holder.site.host, &cluster.topology);
            }
        }
        self.bytes = bytes;
    }
}
