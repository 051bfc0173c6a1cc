//! `EXPLAIN`: a statement's plans as text. Only `EXPLAIN ANALYZE` runs anything.

use firesteel_execution::{self as execution, QueryContext};
use firesteel_optimizer::Estimator;
use firesteel_parser::ast::Query;
use firesteel_parser::command::ExplainMode;
use firesteel_plan::draw_tree;
use firesteel_tables::abbreviated_list;
use firesteel_types::Result;

use crate::{Relation, Request};
use firesteel_resolver::Resolver;

const ESTIMATES_NOTE: &str =
    "Sizes are estimates. Joins, partitions and dynamic filters are settled as it runs.\n";

impl Request<'_> {
    /// The plans of a query or a write, in Spark's sections.
    pub fn explain(&self, query: &Query, mode: ExplainMode) -> Result<String> {
        let relation = Resolver::new(self).explained(query, mode)?;
        self.explain_resolved(query, relation, mode)
    }

    pub(crate) fn explain_resolved(
        &self,
        query: &Query,
        relation: Relation,
        mode: ExplainMode,
    ) -> Result<String> {
        let columns = relation.attrs();
        let mut text = String::new();
        if mode == ExplainMode::Extended {
            let parsed = draw_tree(&**query, |query| query.outline());
            let fields: Vec<String> = relation
                .fields()
                .iter()
                .map(|field| format!("{}: {}", field.name, field.ty))
                .collect();
            text += &format!("== Parsed Logical Plan ==\n{parsed}\n");
            text +=
                &format!("== Analyzed Logical Plan ==\n{}\n{}\n", fields.join(", "), relation.plan);
        }
        if matches!(mode, ExplainMode::Extended | ExplainMode::Cost) {
            let optimized = self.optimize(relation.plan.clone(), &columns, None)?;
            let drawn = match mode {
                ExplainMode::Cost => Estimator::default().draw(&optimized),
                _ => optimized.to_string(),
            };
            text += &format!("== Optimized Logical Plan ==\n{drawn}\n");
        }
        let (physical, note) = match mode {
            ExplainMode::Analyze => {
                (execution::explain_analyze(self, relation.plan, &columns)?, "")
            }
            _ => (execution::explain(self, relation.plan, &columns)?, ESTIMATES_NOTE),
        };
        let output = abbreviated_list(columns);
        Ok(format!("{text}== Physical Plan ==\n{physical}Output: {output}\n{note}"))
    }
}
