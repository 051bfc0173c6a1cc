//! A stage attempt's plan: the nodes that its tasks may compute, in a flat list.
//!
//! It stops at shuffles and travels once per executor, not once per task.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_scheduler::{
    AttemptId, ExecutorId, JobId, MapOutput, Mapping, NodeId, Scheduler, StageId,
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::lineage::Body;
use crate::{Format, Input, Node, Operator, Properties, Result, Shipped, Site, StorageLevel};

/// Above this total, a source's slices stay in the driver and each task asks for its own.
const INLINE_SLICE_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) header: Header,
    /// Whether its tasks all run at the same time.
    pub(crate) barrier: bool,
    /// The root comes first.
    pub(crate) nodes: Vec<PlanNode>,
    pub(crate) shuffles: Vec<PlanShuffle>,
    pub(crate) addresses: HashMap<ExecutorId, SocketAddr>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) attempt: AttemptId,
    pub(crate) stage: StageId,
    pub(crate) number: u32,
    pub(crate) job: JobId,
    pub(crate) wants_sizes: bool,
    pub(crate) properties: Arc<Properties>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlanNode {
    pub(crate) id: NodeId,
    pub(crate) site: Site,
    pub(crate) partitions: usize,
    pub(crate) reducers: Option<usize>,
    pub(crate) operator: Result<Shipped<dyn Operator>>,
    pub(crate) inputs: Vec<PlanInput>,
    pub(crate) slices: Option<Arc<[Bytes]>>,
    pub(crate) sizes: Arc<[u64]>,
    pub(crate) cache: Option<PlanCache>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum PlanInput {
    /// An index into the plan's nodes.
    Narrow(usize, Mapping),
    /// An index into the plan's shuffles.
    Shuffle(usize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlanCache {
    pub(crate) epoch: u64,
    pub(crate) level: StorageLevel,
    pub(crate) format: Shipped<dyn Format>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlanShuffle {
    pub(crate) writer: NodeId,
    pub(crate) outputs: Vec<Option<MapOutput>>,
}

impl Plan {
    /// Also returns each node's body, which keeps alive all that the plan refers to.
    pub(crate) fn new(
        header: Header,
        root: &Arc<Node>,
        scheduler: &Scheduler,
        address_of: impl Fn(ExecutorId) -> Option<SocketAddr>,
    ) -> (Self, Vec<Arc<Body>>) {
        let addresses = HashMap::default();
        let mut plan =
            Self { header, barrier: false, nodes: Vec::new(), shuffles: Vec::new(), addresses };
        let mut bodies = Vec::new();
        let mut index_of = HashMap::default();
        let mut found = vec![root.clone()];
        while let Some(node) = found.get(plan.nodes.len()).cloned() {
            let (body, cache) = {
                let state = node.state.lock();
                (state.body.clone(), state.cache.clone())
            };
            let inputs = body.inputs.iter().map(|input| match input {
                Input::Narrow(parent, mapping) => {
                    let index = *index_of.entry(parent.id).or_insert_with(|| {
                        found.push(parent.clone());
                        found.len() - 1
                    });
                    PlanInput::Narrow(index, mapping.clone())
                }
                Input::Shuffle(writer) => {
                    let outputs = scheduler.map_outputs(writer.id).to_vec();
                    for MapOutput { executor, .. } in outputs.iter().flatten() {
                        plan.addresses.extend(address_of(*executor).map(|at| (*executor, at)));
                    }
                    plan.shuffles.push(PlanShuffle { writer: writer.id, outputs });
                    PlanInput::Shuffle(plan.shuffles.len() - 1)
                }
            });
            let inputs = inputs.collect();
            let inline = body.slices.iter().map(Bytes::len).sum::<usize>() <= INLINE_SLICE_BYTES;
            let epoch = scheduler.cache_epoch(node.id);
            plan.nodes.push(PlanNode {
                id: node.id,
                site: node.site.clone(),
                partitions: node.partitions,
                reducers: node.reducers,
                operator: body.operator.clone(),
                inputs,
                slices: inline.then(|| body.slices.clone()),
                sizes: body.sizes.clone(),
                cache: cache.zip(epoch).map(|((level, format), epoch)| PlanCache {
                    epoch,
                    level,
                    format,
                }),
            });
            plan.barrier |= node.barrier;
            bodies.push(body);
        }
        (plan, bodies)
    }
}
