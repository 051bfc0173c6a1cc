//! The lineage graph as the driver holds it.
//!
//! A node keeps its parents alive, so a shuffle, cached block or broadcast is freed exactly when
//! the last handle that could need it goes. Walks and drops are iterative.

mod describe;
mod storage_level;

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_scheduler::{Dependency, Mapping, NodeId};
use foldhash::HashSet;
use parking_lot::Mutex;

pub use self::storage_level::StorageLevel;
use crate::checkpoint::Checkpoint;
use crate::driver::{Alarm, Release};
use crate::events::EventKind;
use crate::{Driver, Format, Monitor, Operator, Result, Shipped, Site};

/// How a node reads a parent.
#[derive(Clone)]
pub enum Input {
    /// In the same task.
    Narrow(Arc<Node>, Mapping),
    /// From the output of a shuffle's map side.
    Shuffle(Arc<Node>),
}

impl Input {
    pub(crate) fn parent(&self) -> &Arc<Node> {
        let (Self::Narrow(parent, _) | Self::Shuffle(parent)) = self;
        parent
    }

    pub(crate) fn dependency(&self) -> Dependency {
        match self {
            Self::Narrow(parent, mapping) => {
                Dependency::Narrow { parent: parent.id, mapping: mapping.clone() }
            }
            Self::Shuffle(writer) => Dependency::Shuffle { writer: writer.id },
        }
    }
}

/// A node to be added by [`Driver::define`].
pub struct NodeBuilder {
    /// Where the program asked for it.
    pub site: Site,
    /// How many partitions it has.
    pub partitions: usize,
    /// How to compute them. An error is reported by every job that needs the node.
    pub operator: Result<Shipped<dyn Operator>>,
    /// What it reads.
    pub inputs: Vec<Input>,
    /// What each partition of a source is made from. May be empty.
    pub slices: Vec<Bytes>,
    /// The bytes of input behind each slice. May be empty.
    pub sizes: Vec<u64>,
    /// The hosts that each partition prefers. May be empty.
    pub preferred_hosts: Vec<Vec<String>>,
    /// For the map side of a shuffle, its number of reducers.
    pub reducers: Option<usize>,
    /// Whether its tasks must all run at the same time.
    pub barrier: bool,
    /// True for a step of a larger operator, which pictures of the lineage leave out.
    pub hidden: bool,
    /// The front end's own datasets that run as its first steps, each with a number of its own.
    pub fused: Vec<(u64, Site)>,
}

impl NodeBuilder {
    /// With the hosts that each partition would like, if any would like one.
    #[must_use]
    pub fn near(self, hosts: Vec<Vec<String>>) -> Self {
        Self {
            preferred_hosts: if hosts.iter().all(Vec::is_empty) { Vec::new() } else { hosts },
            ..self
        }
    }

    /// A node that reads nothing.
    pub fn source(site: Site, partitions: usize, operator: Result<Shipped<dyn Operator>>) -> Self {
        Self {
            site,
            partitions,
            operator,
            inputs: Vec::new(),
            slices: Vec::new(),
            preferred_hosts: Vec::new(),
            reducers: None,
            barrier: false,
            hidden: false,
            sizes: Vec::new(),
            fused: Vec::new(),
        }
    }

    /// A node whose partitions each read the same partition of `parent`.
    pub fn after(parent: &Arc<Node>, site: Site, operator: Result<Shipped<dyn Operator>>) -> Self {
        let inputs = vec![Input::Narrow(parent.clone(), Mapping::OneToOne)];
        Self { inputs, ..Self::source(site, parent.partitions, operator) }
    }
}

/// A dataset, the map side of a shuffle, or an action.
pub struct Node {
    pub(crate) id: NodeId,
    pub(crate) site: Site,
    pub(crate) partitions: usize,
    pub(crate) reducers: Option<usize>,
    pub(crate) barrier: bool,
    pub(crate) hidden: bool,
    pub(crate) state: Mutex<NodeState>,
    /// Locked while one runs, so that each runs once however many threads submit jobs.
    pub(crate) preparations: Mutex<VecDeque<Preparation>>,
    pub(crate) alarm: Arc<Alarm>,
    pub(crate) monitor: Weak<Monitor>,
}

/// Work that needs jobs of its own, and is put off until a job first needs the node.
pub(crate) type Preparation = Box<dyn Fn(&Driver, &Arc<Node>) -> Result<()> + Send + Sync>;

pub(crate) struct NodeState {
    pub(crate) body: Arc<Body>,
    pub(crate) name: Option<String>,
    pub(crate) cache: Option<(StorageLevel, Shipped<dyn Format>)>,
    pub(crate) checkpoint: Checkpoint,
}

/// The part of a node that a checkpoint replaces. Running attempts keep the one they started with.
pub(crate) struct Body {
    pub(crate) operator: Result<Shipped<dyn Operator>>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) slices: Arc<[Bytes]>,
    pub(crate) sizes: Arc<[u64]>,
}

impl Node {
    /// Unique within the application.
    pub fn id(&self) -> u64 {
        self.id.0
    }

    /// How many partitions it has.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// The name given by [`Node::set_name`].
    pub fn name(&self) -> Option<String> {
        self.state.lock().name.clone()
    }

    /// Names the node in pictures of the lineage.
    pub fn set_name(&self, name: String) {
        self.state.lock().name = Some(name.clone());
        if let Some(monitor) = self.monitor.upgrade() {
            monitor.record_now(EventKind::DatasetNamed { dataset: self.id(), name });
        }
    }

    /// How its partitions are kept, if they are.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.state.lock().cache.as_ref().map(|(level, _)| *level)
    }

    /// Whether it was made by `driver`.
    pub fn belongs_to(&self, driver: &Driver) -> bool {
        Arc::ptr_eq(&self.alarm, driver.alarm())
    }

    pub(crate) fn body(&self) -> Arc<Body> {
        self.state.lock().body.clone()
    }

    /// The node and all that it depends on, parents before children.
    pub(crate) fn lineage(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let mut seen = HashSet::default();
        let mut nodes = vec![self.clone()];
        let mut next = 0;
        while let Some(node) = nodes.get(next) {
            let body = node.body();
            let parents = body.inputs.iter().map(Input::parent);
            nodes.extend(parents.filter(|parent| seen.insert(parent.id)).cloned());
            next += 1;
        }
        nodes.sort_unstable_by_key(|node| node.id);
        nodes
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let holds_data = self.reducers.is_some() || self.state.get_mut().cache.is_some();
        self.alarm.release(Release::Node(self.id), holds_data);
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        let mut orphans = mem::take(&mut self.inputs);
        while let Some(Input::Narrow(parent, _) | Input::Shuffle(parent)) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(parent)
                && let Some(body) = Arc::get_mut(&mut node.state.get_mut().body)
            {
                orphans.append(&mut body.inputs);
            }
        }
    }
}
