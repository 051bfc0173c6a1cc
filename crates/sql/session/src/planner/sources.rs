//! The leaves of a plan, and recursion, whose steps each read the one before.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::{Node, StorageLevel};
use firesteel_functions::Attribute;
use firesteel_parser::ast::JoinKind;
use firesteel_parser::command;
use firesteel_plan::{ColumnSet, Operator, Plan, SharedColumn, SharedPlan, Stored};
use firesteel_tables::{PlannedScan, counts, plan_scan};
use firesteel_types::{Result, runtime};

use super::{Dataset, Picture, Planner, Purpose, Step, only_wanted};
use crate::encode;
use crate::operators::{Work, batches};

impl Planner<'_> {
    pub(super) fn source(&self, op: Operator, wanted: &ColumnSet) -> Result<Dataset> {
        let columns = Vec::from_iter(op.defined().into_iter().cloned());
        let mut listing: Option<[usize; 2]> = None;
        let step = match &op {
            &Operator::Range { start, end, step, partitions, .. } => {
                Step::source(Work::Range { start, end, step, partitions }, columns, partitions)
            }
            Operator::Scan(scan) => {
                let kept = only_wanted(&columns, wanted);
                let PlannedScan { splits, task, counts: found } =
                    plan_scan(&*scan.table, self.run, scan.request(), kept.clone())?;
                let count = |name| Some(found.iter().find(|(known, _)| *known == name)?.1 as usize);
                listing =
                    count(counts::FILES_READ).zip(count(counts::PARTITIONS_PRUNED)).map(Into::into);
                Step {
                    slices: splits.iter().map(|split| split.description.clone()).collect(),
                    sizes: splits.iter().map(|split| split.size_bytes).collect(),
                    hosts: splits.iter().map(|split| split.preferred_hosts.clone()).collect(),
                    ..Step::source(Work::Scan(Box::new(task)), kept, splits.len())
                }
            }
            Operator::Shared { plan, columns: read } => {
                let position = |column: &SharedColumn| {
                    plan.columns().iter().position(|it| *it == column.source).expect("it is kept")
                };
                let (node, picture) = self.node_of_shared(plan)?;
                let input = Dataset { node, columns: Vec::new(), clustered: Vec::new(), picture };
                Step::after(input, Work::Pick(read.iter().map(position).collect()), columns)
            }
            Operator::Stored { data: stored, columns: read } => {
                let positions = Vec::from_iter(read.iter().map(|column| column.position));
                match &**stored {
                    Stored::Local(batch) => {
                        let (batch, count) = (
                            batch.project(&positions)?,
                            batch.num_rows().clamp(1, self.sizes.slots),
                        );
                        let start = |at: usize| at * batch.num_rows() / count;
                        self.literal_rows(
                            &Vec::from_iter(
                                (0..count).map(|at| {
                                    vec![batch.slice(start(at), start(at + 1) - start(at))]
                                }),
                            ),
                            columns,
                        )?
                    }
                    other => {
                        let (node, picture) = self.node_of(other)?;
                        Step::after(
                            Dataset { node, columns: Vec::new(), clustered: Vec::new(), picture },
                            Work::Pick(positions),
                            columns,
                        )
                    }
                }
            }
            _ => unreachable!("it is a leaf"),
        };
        let note = listing
            .map(|[files, skipped]| format!(", files={files}, partitions skipped={skipped}"))
            .unwrap_or_default();
        let mut dataset = self.add(step, Some(wanted), &|| format!("{op}{note}"));
        Arc::get_mut(&mut dataset.picture).expect("it is new").listing = listing;
        Ok(dataset)
    }

    pub(super) fn literal_rows(
        &self,
        partitions: &[Vec<RecordBatch>],
        columns: Vec<Attribute>,
    ) -> Result<Step> {
        let slices = partitions.iter().map(|batches| encode(batches)).collect::<Result<_>>()?;
        Ok(Step { slices, ..Step::source(Work::Slice, columns, partitions.len()) })
    }

    fn node_of_shared(&self, shared: &Arc<SharedPlan>) -> Result<(Arc<Node>, Arc<Picture>)> {
        if let Some(node) = self.shared.borrow().get(shared) {
            return Ok((node.clone(), Picture::new(self, &String::new, Vec::new())));
        }
        let dataset = self.own_node(self.plan(shared.plan().clone(), shared.columns())?);
        let level =
            command::StorageLevel { disk: true, memory: true, deserialized: true, replicas: 1 };
        self.persist(&dataset.node, level);
        self.shared.borrow_mut().insert(shared.clone(), dataset.node.clone());
        Ok((dataset.node, dataset.picture))
    }

    fn node_of(&self, stored: &Stored) -> Result<(Arc<Node>, Arc<Picture>)> {
        let blank = Picture::new(self, &String::new, Vec::new());
        let cache = match stored {
            Stored::Cached(cache) => &**cache,
            Stored::Node(node) => return Ok((node.clone(), blank)),
            Stored::Local(_) => unreachable!("its rows are sent"),
        };
        let firesteel_plan::Cache { plan, columns, level, node, .. } = cache;
        let mut known = node.lock();
        if let Some(node) = &*known {
            return Ok((node.clone(), blank));
        }
        let dataset = self
            .own_node(self.plan(self.run.optimise(plan.clone(), columns, Some(cache))?, columns)?);
        if self.purpose != Purpose::Explaining {
            self.persist(&dataset.node, *level);
            *known = Some(dataset.node.clone());
        }
        Ok((dataset.node, dataset.picture))
    }

    /// A node that nothing else reads, to be kept.
    pub(crate) fn own_node(&self, input: Dataset) -> Dataset {
        self.add(Step::after(input, Work::Concatenate, []), None, &|| "InMemoryRelation".into())
    }

    pub(crate) fn persist(&self, node: &Node, level: command::StorageLevel) {
        self.run.driver().persist(
            node,
            StorageLevel::new(level.memory, level.disk, false).replicated(level.replicas),
            batches::format(),
        );
    }

    pub(super) fn recursive(&self, plan: Plan) -> Result<Dataset> {
        self.recursive_up_to(plan, usize::MAX)
    }

    /// Stops at the level that brings the rows to `enough`, so that a limit ends an endless one.
    pub(super) fn recursive_up_to(&self, plan: Plan, enough: usize) -> Result<Dataset> {
        let Plan {
            op: Operator::Recursive { output, anchor_columns, step_columns, is_distinct },
            mut inputs,
            ..
        } = plan
        else {
            unreachable!("it is a recursion")
        };
        let (step, mut next, mut columns) = (inputs.remove(1), inputs.remove(0), anchor_columns);
        let (most, mut levels) =
            (self.run.session.number("spark.sql.cteRecursionLevelLimit")?, Vec::<Dataset>::new());
        let mut rows = 0;
        loop {
            if is_distinct {
                next = self.only_new(next, &columns, &levels)?;
            }
            let level = self.held(self.plan(next, &columns)?, 1.0)?;
            levels.push(self.read_merged(&level));
            rows += level.rows as usize;
            if level.rows == 0 || rows >= enough || self.purpose == Purpose::Explaining {
                return Ok(self.concatenated(levels, output));
            }
            if levels.len() > most {
                return Err(runtime!(
                    "RECURSION_LEVEL_LIMIT_EXCEEDED",
                    "A recursion has not ended after {most} levels. Raise spark.sql.cteRecursionLevelLimit."
                ));
            }
            (next, columns) = (step.clone(), step_columns.clone());
            next.walk_mut(&mut |op| match op {
                Operator::WorkingTable { recursion: marker, columns: read }
                    if *marker == output[0] =>
                {
                    *op = Stored::Node(levels[levels.len() - 1].node.clone()).plan(read).op
                }
                _ => {
                    let level = levels.len() as i64 - 1;
                    op.exprs_mut().into_iter().for_each(|expr| expr.shift_seeds(level));
                }
            });
        }
    }

    fn only_new(&self, plan: Plan, columns: &[Attribute], levels: &[Dataset]) -> Result<Plan> {
        let distinct = plan.distinct_on(columns.to_vec());
        if levels.is_empty() {
            return Ok(distinct);
        }
        let old = Vec::from_iter(columns.iter().map(Attribute::twin));
        let same = columns
            .iter()
            .zip(&old)
            .map(|(a, b)| self.run.builder.call("<=>", [a.expr(), b.expr()]))
            .collect::<Result<_>>()?;
        Ok(distinct.join(
            Stored::Node(self.concatenated(levels.to_vec(), old.clone()).node).plan(&old),
            JoinKind::Anti,
            same,
        ))
    }
}
