//! Plans sorts and limits.

use std::rc::Rc;

use firesteel_functions::sizes::is_variable;
use firesteel_functions::{Attribute, Expr, physical};
use firesteel_parser::ast;
use firesteel_plan::SortKey;
use firesteel_types::Type;

use super::exchanges::Exchange;
use super::graph::{MAX_TOP_ROWS, QueryNode};
use super::operators::project;
use super::{PhysicalPlanner, Planned, Role, collected_rows};
use crate::operators::exchange::{Partitioner, RangeBounds};
use crate::operators::limit::Limit;
use crate::operators::sample::Sample;
use crate::operators::sort::Sort;
use crate::physical::{Label, PhysicalPlan, StageKind};

const SAMPLED_KEYS_PER_RANGE: f64 = 100.0;
const LEAST_SAMPLED_KEYS_PER_RANGE: f64 = 2.0;
/// The driver holds the sample, so it is cut down if its keys could come to more than this.
const MAX_SAMPLE_BYTES: f64 = (16 << 20) as f64;
const MAX_BOUND_LENGTH: i64 = 4096;

impl PhysicalPlanner<'_> {
    /// A global sort first measures its input, to see how many ranges of keys it is worth.
    pub(super) fn plan_sort(
        &mut self,
        node: &QueryNode,
        keys: &[SortKey],
        is_global: bool,
    ) -> Planned<PhysicalPlan> {
        let mut input = self.plan(node.inputs[0])?;
        if is_global && input.partitions() > 1 {
            let materialized = self.materialized(node.inputs[0])?;
            let bytes = materialized.size.bytes();
            let ranges = bytes.div_ceil(self.sizing.task_bytes(bytes)) as usize;
            input = Rc::new(match ranges {
                0 | 1 => materialized.read_whole(),
                _ => self.by_ranges(node, &materialized, keys, ranges)?.read_each_bucket(),
            });
        }
        Ok(sorted(&input, keys, None))
    }

    /// Shuffles rows into `ranges` buckets of about one size, whose bounds come from a sample.
    pub(super) fn by_ranges(
        &mut self,
        node: &QueryNode,
        rows: &Exchange,
        keys: &[SortKey],
        ranges: usize,
    ) -> Planned<Exchange> {
        let key_columns: Vec<Attribute> = keys.iter().map(|key| key.attr.clone()).collect();
        let sample = self.stage(node, Role::Sample, |planner| {
            let all_keys = Rc::new(planner.read_merged(rows).selecting(&key_columns));
            let fraction = sampled_fraction(rows, keys, ranges);
            let sample = Sample(ast::Sample {
                low: 0.0,
                high: fraction,
                with_replacement: false,
                seed: Some(0),
                sorts_first: false,
            });
            let sampled = Rc::new(PhysicalPlan::extending(&all_keys, sample, &[]));
            Ok((planner.with_short_values(sampled)?, StageKind::Collect { limit: None }))
        })?;
        let stage = self.stage(node, Role::Exchange, |planner| {
            let input = Rc::new(planner.read_merged(rows));
            let bounds = RangeBounds::from_sample(
                collected_rows(&sample).unwrap_or_default(),
                keys,
                ranges,
            )?;
            let partitioner = Partitioner::Range(input.positions(&key_columns), bounds);
            Ok((input, StageKind::Shuffle { partitioner, buckets: ranges }))
        })?;
        Ok(Exchange::new(stage, &rows.columns, node))
    }

    /// Cuts long text and binary keys short. Any value can bound a range, and the driver and every
    /// task hold all the bounds.
    fn with_short_values(&self, keys: Rc<PhysicalPlan>) -> Planned<Rc<PhysicalPlan>> {
        let mut columns = keys.columns.clone();
        let mut shortened = Vec::new();
        for column in columns.iter_mut().filter(|it| matches!(it.ty, Type::String | Type::Binary)) {
            let arguments = [column.expr(), Expr::int(MAX_BOUND_LENGTH)];
            *column = column.twin();
            shortened.push((column.clone(), self.context.builder().call("left", arguments)?));
        }
        Ok(if shortened.is_empty() { keys } else { Rc::new(project(&keys, shortened, &columns)) })
    }

    /// Each partition keeps its best rows, and one task picks the best of those.
    pub(super) fn plan_top_rows(
        &mut self,
        node: &QueryNode,
        keys: &[SortKey],
        limit: Limit,
    ) -> Planned<PhysicalPlan> {
        let best_of = |input: &Rc<PhysicalPlan>| {
            Rc::new(PhysicalPlan {
                origin: node.origin.clone(),
                ..sorted(input, keys, limit.end())
            })
        };
        let mut best = best_of(&self.plan(node.inputs[0])?);
        if best.partitions() > 1 {
            best = best_of(&self.in_one_partition(node, best)?);
        }
        Ok(PhysicalPlan::extending(&best, limit, &[]))
    }

    pub(super) fn plan_limit(&mut self, node: &QueryNode, limit: Limit) -> Planned<PhysicalPlan> {
        let mut input = self.plan(node.inputs[0])?;
        if input.partitions() > 1 {
            input = match limit.end() {
                None => self.in_one_partition(node, input)?,
                Some(end) => {
                    let first_rows =
                        Rc::new(PhysicalPlan::extending(&input, Limit::first(end), &[]));
                    if end <= MAX_TOP_ROWS {
                        self.through_the_driver(node, first_rows, end)?
                    } else {
                        self.in_one_partition(node, first_rows)?
                    }
                }
            };
        }
        Ok(PhysicalPlan::extending(&input, limit, &[]))
    }

    /// Collects the first `count` rows, which runs no more partitions than it must.
    fn through_the_driver(
        &mut self,
        node: &QueryNode,
        input: Rc<PhysicalPlan>,
        count: usize,
    ) -> Planned<Rc<PhysicalPlan>> {
        let columns = input.columns.clone();
        let stage = self.stage(node, Role::Exchange, |_| {
            Ok((input, StageKind::Collect { limit: Some(count) }))
        })?;
        let batches = collected_rows(&stage).unwrap_or_default().to_vec();
        let mut rows = PhysicalPlan::local(&[batches], columns)?.labelled(Label::Hidden);
        rows.description.sources.push(stage);
        Ok(Rc::new(rows))
    }
}

/// The share of `rows` whose keys decide the bounds of `ranges` ranges.
fn sampled_fraction(rows: &Exchange, keys: &[SortKey], ranges: usize) -> f64 {
    let for_each_range = |keys: f64| keys * ranges as f64 / rows.size.rows.max(1) as f64;
    let wanted = for_each_range(SAMPLED_KEYS_PER_RANGE);
    if !keys.iter().any(|key| is_variable(&physical(&key.attr.ty))) {
        return wanted;
    }
    // Such keys may be nearly all of the rows' bytes.
    let affordable = MAX_SAMPLE_BYTES / rows.size.bytes().max(1) as f64;
    wanted.min(affordable).max(for_each_range(LEAST_SAMPLED_KEYS_PER_RANGE))
}

/// Each partition of `input` in the order of `keys`, with ties in the order that they had. With a
/// `limit`, only that many of each partition's first rows need be there.
pub(super) fn sorted(
    input: &Rc<PhysicalPlan>,
    keys: &[SortKey],
    limit: Option<usize>,
) -> PhysicalPlan {
    if input.ordering.starts_with(keys) {
        return match limit {
            Some(limit) => PhysicalPlan::extending(input, Limit::first(limit), &[]),
            None => PhysicalPlan::passing(input),
        };
    }
    let sort = Sort { keys: keys.to_vec(), input: input.columns.clone(), limit };
    PhysicalPlan { ordering: keys.to_vec(), ..PhysicalPlan::extending(input, sort, &[]) }
}
