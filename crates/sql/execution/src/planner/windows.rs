//! Plans a window: its rows are brought together by its partition's keys, and sorted.

use std::rc::Rc;

use firesteel_functions::Attribute;
use firesteel_plan::{RankLimit, SortKey};

use super::graph::QueryNode;
use super::operators::sorted_for;
use super::{PhysicalPlanner, Planned, Role};
use crate::operators::exchange::Partitioner;
use crate::operators::window::{RankFilter, Window};
use crate::physical::PhysicalPlan;

impl PhysicalPlanner<'_> {
    pub(super) fn plan_window(
        &mut self,
        node: &QueryNode,
        spec: &firesteel_plan::Window,
        results: &[Attribute],
    ) -> Planned<PhysicalPlan> {
        let clustered = match spec.rank_limit {
            Some(limit) => self.clustered_candidates(node, spec, limit)?,
            None => self.clustered_input(node, &spec.partition)?,
        };
        let by_partition = spec.partition.iter().cloned().map(SortKey::ascending);
        let order: Vec<SortKey> = by_partition.chain(spec.order.clone()).collect();
        let input = sorted_for(node, &clustered, &order);
        let window = Window { spec: spec.clone(), input: input.columns.clone() };
        Ok(PhysicalPlan::extending(&input, window, results))
    }

    /// The rows that may be within `limit`, with each key's in one partition.
    fn clustered_candidates(
        &mut self,
        node: &QueryNode,
        spec: &firesteel_plan::Window,
        limit: RankLimit,
    ) -> Planned<Rc<PhysicalPlan>> {
        let input = self.plan(node.inputs[0])?;
        let filter = RankFilter {
            partition: spec.partition.clone(),
            order: spec.order.clone(),
            limit,
            input: input.columns.clone(),
        };
        let candidates = PhysicalPlan::extending(&input, filter, &[]);
        let candidates = Rc::new(PhysicalPlan { origin: node.origin.clone(), ..candidates });
        if candidates.partitioning.is_clustered_by(&spec.partition) {
            return Ok(candidates);
        }
        if spec.partition.is_empty() {
            return self.in_one_partition(node, candidates);
        }
        let partitioner = Partitioner::Hash(candidates.positions(&spec.partition));
        let buckets = self.sizing.buckets(self.graph[node.inputs[0]].estimated_bytes());
        let exchange = self.shuffle(node, Role::Exchange, &candidates, partitioner, buckets)?;
        Ok(Rc::new(self.read_merged(&exchange)))
    }
}
