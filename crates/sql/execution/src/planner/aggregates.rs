//! Plans an aggregate in one step or in two.

use std::rc::Rc;

use firesteel_functions::Attribute;
use firesteel_optimizer::row_bytes;
use firesteel_plan::{AggregateCall, Operator, Partitioning, Stored, ids};

use super::exchanges::merged_to;
use super::graph::{NodeKind, QueryNode};
use super::{PhysicalPlanner, Planned, Role};
use crate::operators::aggregate::{AggregateMode, HashAggregate};
use crate::operators::exchange::Partitioner;
use crate::physical::PhysicalPlan;

const FEW_ROWS: usize = 1000;
/// A bucket of this size is worth a table of its own.
const LARGE_BUCKET_BYTES: u64 = 512 << 10;
/// Looking further from each aggregate of a long chain would take quadratic time.
const MAX_OPERATORS_SEARCHED: usize = 16;

impl PhysicalPlanner<'_> {
    /// If each key's rows are together already, one step does it. Otherwise each partition is
    /// aggregated first, and only the states are shuffled.
    pub(super) fn plan_aggregate(
        &mut self,
        node: &QueryNode,
        keys: &[Attribute],
        calls: &[AggregateCall],
    ) -> Planned<PhysicalPlan> {
        let input = self.plan(node.inputs[0])?;
        let aggregate = HashAggregate {
            mode: AggregateMode::Single,
            row_columns: input.columns.clone(),
            keys: keys.to_vec(),
            calls: calls.to_vec(),
        };
        let output: Vec<Attribute> =
            keys.iter().chain(calls.iter().map(|call| &call.output)).cloned().collect();
        if input.partitioning.is_clustered_by(keys) {
            return Ok(keeping_partitioning(&input, aggregate, output));
        }

        // The states follow the keys. They are not named, since only the final step reads them.
        let partial =
            PhysicalPlan::over(&input, aggregate.in_mode(AggregateMode::Partial), keys.to_vec());
        let partial = Rc::new(PhysicalPlan { origin: node.origin.clone(), ..partial });
        let last_step = aggregate.in_mode(AggregateMode::Final);
        if keys.is_empty() {
            let states = self.in_one_partition(node, partial)?;
            return Ok(keeping_partitioning(&states, last_step, output));
        }
        // A key may be in one partition or in all of them, and this is a guess between the two.
        let copies_of_a_key = (partial.partitions() as f64).sqrt();
        let input_rows = self.graph[node.inputs[0]].estimated_rows;
        let bytes = input_rows.min(node.estimated_rows * copies_of_a_key) * row_bytes(&output);
        // One bucket is quicker for a few rows, and keeps the groups in the order that they came.
        let is_tiny = self.sizing.merges_buckets && self.reads_few_local_rows(node);
        let buckets = if is_tiny { 1 } else { self.sizing.buckets(bytes) };
        let partitioner = Partitioner::Hash((0..keys.len()).collect());
        let exchange = self.shuffle(node, Role::Exchange, &partial, partitioner, buckets)?;

        let merged = Rc::new(self.read_merged(&exchange));
        if exchange.size.bytes() / (exchange.buckets() as u64) < LARGE_BUCKET_BYTES {
            return Ok(keeping_partitioning(&merged, last_step, output));
        }
        // No key is in two buckets, so a task can finish one before it starts on the next. Its table
        // is then smaller, and more of it stays in the processor's cache.
        let buckets = Rc::new(exchange.read_each_bucket());
        let results = keeping_partitioning(&buckets, last_step, output);
        let results = Rc::new(PhysicalPlan { origin: node.origin.clone(), ..results });
        let layout_of =
            |read: &PhysicalPlan| read.partitioning.layout.clone().expect("it is hashed");
        Ok(PhysicalPlan::passing(&merged_to(results, &layout_of(&buckets), &layout_of(&merged))))
    }

    /// Whether `node` is sure to read few rows, because they come from the driver through operators
    /// that add none. An estimate could be far too low.
    fn reads_few_local_rows(&self, node: &QueryNode) -> bool {
        let chain =
            std::iter::successors(Some(node), |node| Some(&self.graph[*node.inputs.first()?]));
        for node in chain.take(MAX_OPERATORS_SEARCHED) {
            let NodeKind::Logical(op) = &node.kind else { return false };
            match op {
                Operator::Project(_) | Operator::Filter(_) | Operator::Aggregate { .. } => {}
                Operator::Stored { data, .. } => {
                    return matches!(&**data, Stored::Local(batch) if batch.num_rows() <= FEW_ROWS);
                }
                _ => return false,
            }
        }
        false
    }
}

fn keeping_partitioning(
    input: &Rc<PhysicalPlan>,
    aggregate: HashAggregate,
    output: Vec<Attribute>,
) -> PhysicalPlan {
    let partitioning: Partitioning = input.partitioning.clone();
    let keys = ids(&aggregate.keys);
    let mut plan = PhysicalPlan { partitioning, ..PhysicalPlan::over(input, aggregate, output) };
    plan.forget_properties_beyond(&keys);
    plan
}
