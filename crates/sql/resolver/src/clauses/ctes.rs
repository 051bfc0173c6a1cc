//! `WITH`, and `WITH RECURSIVE`.

use firesteel_functions::Attribute;
use firesteel_parser::ast::{Query, Rel, SetOperator, Step};
use firesteel_plan::{Operator, Plan, Reuse};
use firesteel_types::{Result, analysis};

use crate::scope::attrs;
use crate::{Column, Relation, Resolver};

impl Resolver<'_> {
    /// Resolves `body`, in which each of `ctes` can be read by its name.
    pub(crate) fn with(
        &mut self,
        ctes: &[(String, Query)],
        is_recursive: bool,
        body: &Query,
    ) -> Result<Relation> {
        let outer_count = self.ctes.len();
        for (name, query) in ctes {
            let relation =
                if is_recursive { self.recursive(name, query, &[])? } else { self.query(query)? };
            // Each use of it will be a copy of this one leaf.
            self.ctes.push((name.clone(), relation.read_again(Reuse::SameRows)));
        }
        let relation = self.query(body);
        self.ctes.truncate(outer_count);
        relation
    }

    /// A CTE that may read itself. If it does, it is a union of an anchor and a step.
    fn recursive(
        &mut self,
        name: &str,
        query: &Query,
        column_names: &[String],
    ) -> Result<Relation> {
        let named = |relation: Relation| {
            if column_names.is_empty() { Ok(relation) } else { relation.with_names(column_names) }
        };
        let (keeps_copies, anchor, step) = match &**query {
            Rel::Then(inner, Step::Names(names)) => return self.recursive(name, inner, names),
            Rel::Set { operator: SetOperator::Union, all, left, right } => (*all, left, right),
            _ => return named(self.query(query)?),
        };
        let anchor = named(self.query(anchor)?)?;
        let output = columns_like(&anchor);
        let Some(recursion) = output.first().map(|column| column.attr.clone()) else {
            return Err(analysis!("INVALID_RECURSIVE_CTE", "A recursive table needs a column."));
        };

        let working = columns_like(&anchor);
        let working_table =
            Operator::WorkingTable { recursion: recursion.clone(), columns: attrs(&working) };
        self.ctes.push((name.to_owned(), Relation::new(Plan::leaf(working_table), working)));
        let step = self.query(step);
        self.ctes.pop();
        let step = step?;
        let reads_itself = |node: &Plan| matches!(&node.op, Operator::WorkingTable { recursion: read, .. } if *read == recursion);
        if !step.plan.nodes().any(reads_itself) {
            return self.set_operation(SetOperator::Union, keeps_copies, anchor, step);
        }

        // The step has been resolved with the anchor's types, so those cannot be widened.
        let anchor_types = anchor.schema().relaxed();
        let (anchor, step) = self.with_common_types(anchor, step)?;
        if anchor.schema().relaxed() != anchor_types {
            return Err(analysis!(
                "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
                "`{name}` starts as {anchor_types}, and its step gives {}. Cast the start.",
                step.schema()
            ));
        }
        let op = Operator::Recursive {
            output: attrs(&output),
            anchor_columns: anchor.attrs(),
            step_columns: step.attrs(),
            is_distinct: !keeps_copies,
        };
        Ok(Relation::new(Plan::new(op, vec![anchor.plan, step.plan]), output))
    }
}

/// New columns like the anchor's. A later level may have nulls, at any depth, where it has none.
fn columns_like(anchor: &Relation) -> Vec<Column> {
    let relaxed = |column: &Column| {
        Column::new(&column.name, Attribute::new(&column.name, column.attr.ty.relaxed()), true)
    };
    anchor.scope.columns.iter().map(relaxed).collect()
}
