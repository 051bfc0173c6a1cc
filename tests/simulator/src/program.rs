//! The driver's own copy of the lineage graph, with the reference counts that decide what to forget.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use firesteel_scheduler::{Dependency, NodeId, NodeSpec};

use crate::compute::Value;

/// What a partition does every time that it is computed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Poison {
    Fails,
    FailsForGood,
    Crashes,
}

pub(crate) struct Node {
    /// As it was defined. Attempts that started before a checkpoint still follow its dependencies.
    pub spec: NodeSpec,
    pub hosts: Vec<Vec<usize>>,
    pub nondeterministic: bool,
    pub poison: Option<(usize, Poison)>,
    pub cached: bool,
    pub ever_cached: bool,
    pub checkpoint: Option<Vec<Rc<Value>>>,
    /// From handles, children, jobs and attempts. The node is forgotten when none is left.
    pub references: usize,
}

impl Node {
    pub fn dependencies(&self) -> &[Dependency] {
        if self.checkpoint.is_some() { &[] } else { &self.spec.dependencies }
    }

    pub fn parents(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.dependencies().iter().map(|dependency| match *dependency {
            Dependency::Narrow { parent, .. } => parent,
            Dependency::Shuffle { writer } => writer,
        })
    }

    pub fn is_writer(&self) -> bool {
        self.spec.reducers.is_some()
    }
}

/// The nodes that run in one task, and the shuffles that they read.
#[derive(Default)]
pub(crate) struct Pipeline {
    pub nodes: BTreeSet<NodeId>,
    pub writers: BTreeSet<NodeId>,
}

#[derive(Default)]
pub(crate) struct Program {
    nodes: Vec<Node>,
    /// Nodes that the scheduler is yet to be told to forget, children first.
    pub unreferenced: Vec<NodeId>,
}

impl Program {
    pub fn next_id(&self) -> NodeId {
        NodeId(self.nodes.len() as u64)
    }

    pub fn add(&mut self, node: Node) {
        for parent in node.parents() {
            self.retain(parent);
        }
        self.nodes.push(node);
    }

    pub fn live(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.references > 0)
    }

    pub fn retain(&mut self, id: NodeId) {
        self[id].references += 1;
    }

    pub fn release(&mut self, id: NodeId) {
        let mut released = vec![id];
        while let Some(id) = released.pop() {
            self[id].references -= 1;
            if self[id].references == 0 {
                self.unreferenced.push(id);
                released.extend(self[id].parents());
            }
        }
    }

    /// Goes back from `root` to its shuffles, but not behind a node that is `opaque`.
    pub fn pipeline(&self, root: NodeId, opaque: impl Fn(&Node) -> bool) -> Pipeline {
        let mut pipeline = Pipeline::default();
        let mut stack = vec![root];
        while let Some(id) = stack.pop() {
            if id != root && self[id].is_writer() {
                pipeline.writers.insert(id);
            } else if pipeline.nodes.insert(id) && !opaque(&self[id]) {
                stack.extend(self[id].parents());
            }
        }
        pipeline
    }

    pub fn is_barrier(&self, root: NodeId) -> bool {
        let nodes = self.pipeline(root, |_| false).nodes;
        nodes.iter().any(|&id| self[id].spec.barrier && self[id].checkpoint.is_none())
    }

    pub fn depends_on(&self, node: NodeId, ancestor: NodeId) -> bool {
        let mut seen = BTreeSet::new();
        let mut stack = vec![node];
        while let Some(id) = stack.pop() {
            stack.extend(self[id].parents().filter(|&parent| seen.insert(parent)));
        }
        seen.contains(&ancestor)
    }
}

impl Index<NodeId> for Program {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Program {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }
}
