//! The lineage graph and the walks over it. Every walk is iterative and visits a node once.

use std::collections::BTreeSet;

use crate::blocks::Blocks;
use crate::shuffle::Shuffle;
use crate::stage::Work;
use crate::topology::HostId;
use crate::{Command, Dependency, Map, NodeId, NodeSpec, Scheduler, StageId};

pub(crate) struct Node {
    pub partitions: usize,
    pub dependencies: Vec<Dependency>,
    pub preferred_hosts: Vec<Vec<HostId>>,
    /// Its stage, if it is the map side of a shuffle.
    pub stage: Option<StageId>,
    /// Whether it, or a node that runs in the same task, is a barrier.
    pub barrier: bool,
    declared_barrier: bool,
    pub epoch: u64,
    pub generation: u64,
    /// The last walk that came here. Cheaper than a visited set for each walk.
    walk: u64,
}

/// What the tasks of one stage read.
#[derive(Default)]
pub(crate) struct Inputs {
    /// The map stages of their shuffles, in order of id.
    pub shuffles: Vec<StageId>,
    /// Whether they read a cached block or a source that prefers hosts.
    pub located: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    nodes: Map<NodeId, Node>,
    /// Parent, then child.
    edges: BTreeSet<(NodeId, NodeId)>,
    walks: u64,
    stack: Vec<NodeId>,
}

fn parent_of(dependency: &Dependency) -> NodeId {
    match *dependency {
        Dependency::Narrow { parent, .. } => parent,
        Dependency::Shuffle { writer } => writer,
    }
}

impl Graph {
    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id)
    }

    pub fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.nodes.get_mut(&id)
    }

    pub fn stage_of(&self, writer: NodeId) -> Option<StageId> {
        self.get(writer)?.stage
    }

    pub fn is_barrier(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(|node| node.barrier)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// Walks back from `root` to its shuffles. Given `blocks`, it stops at fully cached nodes.
    pub fn inputs(&mut self, root: NodeId, blocks: Option<&Blocks>) -> Inputs {
        self.walks += 1;
        let mut inputs = Inputs::default();
        self.stack.push(root);
        while let Some(id) = self.stack.pop() {
            let Some(node) = self.nodes.get_mut(&id).filter(|node| node.walk != self.walks) else {
                continue;
            };
            node.walk = self.walks;
            if id != root
                && let Some(stage) = node.stage
            {
                inputs.shuffles.push(stage);
                continue;
            }
            let cached = blocks.and_then(|blocks| blocks.partitions_held(id));
            inputs.located |=
                !node.preferred_hosts.is_empty() || cached.is_some_and(|held| held > 0);
            if cached != Some(node.partitions) {
                self.stack.extend(node.dependencies.iter().map(parent_of));
            }
        }
        inputs.shuffles.sort_unstable();
        inputs
    }

    /// Every node that is computed from `origin`, however indirectly, in order of id.
    pub fn descendants(&self, origin: NodeId) -> BTreeSet<NodeId> {
        let mut found = BTreeSet::new();
        let mut stack = vec![origin];
        while let Some(id) = stack.pop() {
            stack.extend(self.children(id).filter(|&child| found.insert(child)));
        }
        found
    }

    fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.edges.range((id, NodeId(0))..=(id, NodeId(u64::MAX))).map(|&(_, child)| child)
    }

    fn reads_barrier(&self, dependencies: &[Dependency]) -> bool {
        dependencies.iter().any(|dependency| {
            matches!(dependency, Dependency::Narrow { parent, .. } if self.is_barrier(*parent))
        })
    }

    fn unlink(&mut self, id: NodeId, dependencies: &[Dependency]) {
        for dependency in dependencies {
            self.edges.remove(&(parent_of(dependency), id));
        }
    }

    fn cut(&mut self, id: NodeId) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        node.preferred_hosts = Vec::new();
        node.declared_barrier = false;
        let dependencies = std::mem::take(&mut node.dependencies);
        self.unlink(id, &dependencies);

        // Reading a checkpoint needs no gang. Parents have lower ids, so they are decided first.
        let mut doubtful = BTreeSet::from([id]);
        while let Some(id) = doubtful.pop_first() {
            let inherited = self.get(id).is_some_and(|node| self.reads_barrier(&node.dependencies));
            if let Some(node) = self.nodes.get_mut(&id)
                && node.barrier
                && !node.declared_barrier
                && !inherited
            {
                node.barrier = false;
                doubtful.extend(self.children(id));
            }
        }
    }
}

impl Scheduler {
    pub(crate) fn define(&mut self, spec: NodeSpec) {
        let NodeSpec { id, partitions, dependencies, preferred_hosts, reducers, barrier } = spec;
        let stage = reducers.map(|reducers| {
            let shuffle = Shuffle::new(partitions, reducers, self.settings.reduce_locality);
            self.stages.insert(id, Work::Map(shuffle))
        });
        let topology = &mut self.cluster.topology;
        let preferred_hosts = preferred_hosts
            .iter()
            .map(|hosts| hosts.iter().map(|host| topology.host_id(host)).collect())
            .collect();
        self.graph.edges.extend(dependencies.iter().map(|dependency| (parent_of(dependency), id)));
        let node = Node {
            partitions,
            barrier: barrier || self.graph.reads_barrier(&dependencies),
            declared_barrier: barrier,
            dependencies,
            preferred_hosts,
            stage,
            epoch: 0,
            generation: 0,
            walk: 0,
        };
        self.graph.nodes.insert(id, node);
    }

    pub(crate) fn cut(&mut self, node: NodeId) {
        self.graph.cut(node);
        // A gang that is still waiting for its slots need not be one any more.
        for id in self.active_attempts() {
            let attempt = &self.attempts[&id];
            if attempt.barrier && !attempt.launched && !self.graph.is_barrier(attempt.root) {
                self.interrupt(attempt.stage, crate::recovery::Setback::Blameless);
            }
        }
        // A job that waits for a stage behind the cut must let go of it before it is forgotten.
        self.replan_all_jobs();
    }

    pub(crate) fn forget(&mut self, id: NodeId) {
        let Some(node) = self.graph.nodes.remove(&id) else { return };
        self.graph.unlink(id, &node.dependencies);
        // A running task may have stored a block since an unpersist, and not yet have said so.
        if self.blocks.uncache(id) || node.epoch > 0 {
            self.commands.push_back(Command::DropBlocks { node: id, before_epoch: u64::MAX });
        }
        if let Some(stage) = node.stage {
            self.stand_down(stage);
            for holder in self.stages.shuffle(stage).holders() {
                self.cluster.set_holds_output(holder, stage, false);
            }
            if self.stages[stage].attempts > 0 {
                self.commands.push_back(Command::DropShuffle { writer: id });
            }
            self.stages.remove(stage);
        }
    }
}
