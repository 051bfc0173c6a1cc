//! Plans a recursive union, one level at a time. Each level is a stage that reads the one before.

use firesteel_functions::Attribute;
use firesteel_parser::ast::JoinKind;
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Result, runtime};

use super::graph::{NodeId, QueryNode, RecursiveNode, Selection};
use super::operators::union;
use super::{PhysicalPlanner, Planned};
use crate::physical::{Label, PhysicalPlan};

impl PhysicalPlanner<'_> {
    pub(super) fn plan_recursion(
        &mut self,
        id: NodeId,
        node: &QueryNode,
        recursion: &RecursiveNode,
    ) -> Planned<PhysicalPlan> {
        let max_levels = self.context.settings().number("spark.sql.cteRecursionLevelLimit")?;
        let mut finished = Vec::new();
        let mut rows = 0;
        loop {
            let (level, columns) = self.level(id, node, recursion, finished.len())?;
            let exchange = self.materialized(level)?;
            rows += exchange.size.rows as usize;
            let is_last = exchange.size.rows == 0
                || recursion.enough_rows.is_some_and(|enough| rows >= enough)
                || !exchange.is_measured();
            finished.push((exchange, columns));
            if is_last {
                break;
            }
            if finished.len() > max_levels {
                return Err(runtime!(
                    "RECURSION_LEVEL_LIMIT_EXCEEDED",
                    "A recursion has not ended after {max_levels} levels. Raise spark.sql.cteRecursionLevelLimit."
                )
                .into());
            }
        }
        let parts = finished
            .iter()
            .map(|(exchange, columns)| self.read_merged(exchange).selecting(columns).into());
        Ok(union(parts.collect(), &recursion.output).labelled(Label::Text("UnionLoop".to_owned())))
    }

    /// The node of a level, which is added to the graph when it is first needed.
    fn level(
        &mut self,
        id: NodeId,
        node: &QueryNode,
        recursion: &RecursiveNode,
        number: usize,
    ) -> Result<Selection> {
        let earlier = self.recursion_levels.entry(id).or_default();
        if let Some(level) = earlier.get(number) {
            return Ok(level.clone());
        }
        let earlier = earlier.clone();
        let (mut plan, columns) = match earlier.last() {
            None => (recursion.anchor.clone(), &recursion.anchor_columns),
            Some(previous) => {
                self.graph.working_tables.insert(recursion.output[0].id, vec![previous.clone()]);
                let mut step = recursion.step.clone();
                step.walk_mut(&mut |op| {
                    op.exprs_mut().into_iter().for_each(|expr| expr.shift_seeds(number as i64 - 1));
                });
                (step, &recursion.step_columns)
            }
        };
        if recursion.is_distinct {
            plan = self.without_rows_of(earlier, plan.distinct_on(columns.clone()), columns)?;
        }
        let level = (self.graph.add_query(plan, columns, &node.origin)?, columns.clone());
        self.recursion_levels.entry(id).or_default().push(level.clone());
        Ok(level)
    }

    fn without_rows_of(
        &mut self,
        levels: Vec<Selection>,
        plan: Plan,
        columns: &[Attribute],
    ) -> Result<Plan> {
        if levels.is_empty() {
            return Ok(plan);
        }
        let seen: Vec<Attribute> = columns.iter().map(Attribute::twin).collect();
        let is_same = |(new, old): (&Attribute, &Attribute)| {
            self.context.builder().call("<=>", [new.expr(), old.expr()])
        };
        let conditions = columns.iter().zip(&seen).map(is_same).collect::<Result<_>>()?;
        self.graph.working_tables.insert(seen[0].id, levels);
        let seen_rows =
            Plan::leaf(Operator::WorkingTable { recursion: seen[0].clone(), columns: seen });
        Ok(plan.join(seen_rows, JoinKind::Anti, conditions))
    }
}
