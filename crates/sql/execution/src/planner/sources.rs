//! Plans the leaves of a query: tables, local rows, caches and shared plans.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Cache, CachedRows, Operator, Scan, Stored};
use firesteel_tables::{abbreviated_list, plan_scan};
use firesteel_types::{Error, Result};

use super::graph::QueryNode;
use super::operators::union;
use super::placeholders::has_placeholder;
use super::{Mode, PhysicalPlanner, Planned, Role, is_true};
use crate::operators::sources::{Range, TableScan};
use crate::physical::{Label, PhysicalPlan, StageKind, StageOutput, Work};

impl PhysicalPlanner<'_> {
    pub(super) fn plan_source(&mut self, node: &QueryNode, op: &Operator) -> Planned<PhysicalPlan> {
        let plan = match op {
            Operator::Scan(scan) => return Ok(self.plan_table_scan(node, scan)?),
            Operator::Range { id, start, end, step, partitions } => {
                let range =
                    Range { start: *start, end: *end, step: *step, partitions: *partitions };
                PhysicalPlan::leaf(range.into(), vec![id.clone()], *partitions)
            }
            Operator::Stored { data, columns } => {
                let positions: Vec<usize> = columns.iter().map(|column| column.position).collect();
                let columns = columns.iter().map(|column| column.attr.clone()).collect();
                match &**data {
                    Stored::Local(batch) => {
                        let batch = batch.project(&positions).map_err(Error::from)?;
                        PhysicalPlan::local(&self.divide_among_slots(&batch), columns)?
                    }
                    Stored::Node(existing) => {
                        let work = Work::Existing(existing.clone());
                        let all =
                            Rc::new(PhysicalPlan::leaf(work, Vec::new(), existing.partitions()));
                        PhysicalPlan {
                            projection: Some(positions),
                            columns,
                            ..PhysicalPlan::passing(&all)
                        }
                    }
                    Stored::Cached(_) => {
                        unreachable!("the query graph has a node of its own for a cache")
                    }
                }
            }
            other => unreachable!("{other} is not a leaf"),
        };
        Ok(plan.labelled(Label::Text(op.to_string())))
    }

    fn divide_among_slots(&self, batch: &RecordBatch) -> Vec<Vec<RecordBatch>> {
        let partitions = batch.num_rows().clamp(1, self.sizing.slots);
        let start = |partition: usize| partition * batch.num_rows() / partitions;
        let rows = |partition: usize| {
            vec![batch.slice(start(partition), start(partition + 1) - start(partition))]
        };
        (0..partitions).map(rows).collect()
    }

    fn plan_table_scan(&self, node: &QueryNode, scan: &Scan) -> Result<PhysicalPlan> {
        let mut request = scan.request();
        request.filters.retain(|filter| !is_true(filter));
        let label = Label::Text(scan.table.describe_scan(&request));
        if self.mode == Mode::Previewing {
            return Ok(PhysicalPlan::leaf(
                Work::Unplanned,
                node.columns.clone(),
                self.sizing.slots,
            )
            .labelled(label));
        }
        // `EXPLAIN` runs no stage, so it does not know what a placeholder stands for.
        request.filters.retain(|filter: &Expr| !has_placeholder(filter));

        let planned = plan_scan(&*scan.table, self.context, request, node.columns.clone())?;
        let mut plan = PhysicalPlan::leaf(
            TableScan(planned.task).into(),
            node.columns.clone(),
            planned.splits.len(),
        );
        plan.splits = planned.splits;
        plan.description.counts = planned.counts;
        Ok(plan.labelled(label))
    }

    /// Each input runs once, as a stage of its own, and is read back from the shuffle.
    pub(super) fn plan_shared(
        &mut self,
        node: &QueryNode,
        sources: &[Vec<Attribute>],
    ) -> Planned<PhysicalPlan> {
        let exchanges: Vec<_> = node.inputs.iter().map(|input| self.materialized(*input)).collect();
        let mut parts = Vec::new();
        for ((exchange, input), columns) in exchanges.into_iter().zip(&node.inputs).zip(sources) {
            let exchange = exchange?;
            let original = self.plan(*input)?;
            // Partitions are kept as they are, since `coalesce` or `spark_partition_id` may see them.
            let mut read = exchange.read_each_bucket();
            if read.partitions() == original.partitions() {
                read.partitioning = original.partitioning.clone();
            }
            parts.push(renamed(read.selecting(columns), &node.columns));
        }
        Ok(match parts.len() {
            1 => parts.remove(0),
            _ => union(parts.into_iter().map(Rc::new).collect(), &node.columns),
        })
    }

    /// `rows` is what the cache had when the query started.
    pub(super) fn plan_cached(
        &mut self,
        node: &QueryNode,
        cache: &Arc<Cache>,
        mut rows: Option<CachedRows>,
        sources: &[Attribute],
    ) -> Planned<PhysicalPlan> {
        let address = Arc::as_ptr(cache).addr();
        let mut definition = None;
        if let Some(&query) = node.inputs.first() {
            let stage =
                self.stage(&self.graph[query].clone(), Role::DefinedCache(address), |planner| {
                    let plan = PhysicalPlan::select(&planner.plan(query)?, &cache.columns);
                    Ok((plan, StageKind::DefineCache(cache.clone())))
                })?;
            if let Some(StageOutput::Cache(defined)) = stage.output.get() {
                rows = Some(defined.clone());
            }
            definition = Some(stage);
        }
        let (work, partitioning) = match (&rows, &definition) {
            (Some(rows), _) => (Work::Existing(rows.node.clone()), rows.partitioning.clone()),
            (None, Some(stage)) => (Work::Unplanned, stage.plan.partitioning.clone()),
            (None, None) => unreachable!("an empty cache has its query for an input"),
        };
        let all_columns = PhysicalPlan::leaf(work, cache.columns.clone(), partitioning.count);
        let all_columns = Rc::new(PhysicalPlan { partitioning, ..all_columns });

        // Readers that ran together on different executors would each compute the missing partitions.
        let is_complete = rows.is_none_or(|rows| rows.is_complete.load(Ordering::Relaxed));
        if !is_complete
            && self.graph.readers_of(cache) > 1
            && !self.cache_fills.contains_key(&address)
        {
            let fill = self.new_stage(all_columns.clone(), StageKind::FillCache, &node.origin);
            self.cache_fills.insert(address, fill);
        }
        if let Some(fill) = self.cache_fills.get(&address).cloned() {
            self.when_ended(fill)?;
        }

        let mut scan =
            renamed(PhysicalPlan::passing(&all_columns).selecting(sources), &node.columns);
        scan.description.sources.extend(definition);
        Ok(scan.labelled(Label::Text(format!(
            "InMemoryTableScan {}",
            abbreviated_list(&node.columns)
        ))))
    }
}

/// The same plan, for a reader that has other names for its columns.
fn renamed(plan: PhysicalPlan, columns: &[Attribute]) -> PhysicalPlan {
    let partitioning = plan.partitioning.renamed(&plan.columns, columns);
    PhysicalPlan { columns: columns.to_vec(), partitioning, ordering: Vec::new(), ..plan }
}
