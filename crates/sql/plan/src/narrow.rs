//! Finds what an operator must compute, and what it needs of its inputs for that.

use firesteel_functions::{Attribute, Expr};

use crate::{ColumnSet, JoinSides, Operator, Plan, ids};

impl Plan {
    /// Makes the top operator compute only what is `wanted`, and gives what it needs of each input.
    pub fn narrow(&mut self, mut wanted: ColumnSet) -> Vec<ColumnSet> {
        let is_wanted = |attr: &Attribute| wanted.contains(&attr.id);
        match &mut self.op {
            Operator::Project(columns) => {
                narrow_projection(columns, &mut wanted);
                return vec![wanted];
            }
            Operator::Scan(scan) => {
                scan.filters.iter().for_each(|filter| add_reads(filter, &mut wanted));
                scan.columns.retain(|column| wanted.contains(&column.attr.id));
            }
            Operator::Stored { columns, .. } => columns.retain(|column| is_wanted(&column.attr)),
            Operator::Shared { columns, .. } => columns.retain(|column| is_wanted(&column.attr)),
            Operator::Window(window) => window.calls.retain(|call| is_wanted(&call.output)),
            Operator::Aggregate { calls, .. } => calls.retain(|call| is_wanted(&call.output)),
            Operator::Expand { output, rows } => keep_wanted_positions(output, rows, &wanted),
            Operator::Union { output, sources } => {
                keep_wanted_positions(output, sources, &wanted);
                return sources.iter().map(ids).collect();
            }
            Operator::Recursive { anchor_columns, step_columns, .. } => {
                return vec![ids(&*anchor_columns), ids(&*step_columns)];
            }
            _ => {}
        }
        if self.inputs.is_empty() {
            return Vec::new();
        }

        if !self.op.passes_columns_on() {
            wanted.clear();
        }
        for attr in self.op.defined() {
            wanted.remove(&attr.id);
        }
        self.op.each_read(&mut |attr| {
            wanted.insert(attr.id);
        });
        if let Operator::Join { .. } = self.op {
            let (left, right) = JoinSides::of(self).split(wanted);
            return vec![left, right];
        }
        vec![wanted]
    }

    /// Whether the top operator only adds columns, and none of those is `wanted`.
    pub fn is_idle(&self, wanted: &ColumnSet) -> bool {
        let only_adds_columns = match &self.op {
            Operator::Python { call, keeps_input, .. } => *keeps_input && call.keeps_rows(),
            other => matches!(other, Operator::Project(_) | Operator::Window(_)),
        };
        only_adds_columns && !self.op.defined().iter().any(|attr| wanted.contains(&attr.id))
    }
}

fn add_reads(expr: &Expr, columns: &mut ColumnSet) {
    expr.each_attr(&mut |attr| {
        columns.insert(attr.id);
    });
}

/// Keeps the columns that are wanted, or that a kept one reads. `wanted` becomes what those need
/// of the input.
fn narrow_projection(columns: &mut Vec<(Attribute, Expr)>, wanted: &mut ColumnSet) {
    columns.reverse();
    columns.retain(|(attr, expr)| {
        let is_wanted = wanted.remove(&attr.id);
        if is_wanted {
            add_reads(expr, wanted);
        }
        is_wanted
    });
    columns.reverse();
}

/// Drops each unwanted column from `output`, and the item at its position from each of `lists`.
fn keep_wanted_positions<T>(output: &mut Vec<Attribute>, lists: &mut [Vec<T>], wanted: &ColumnSet) {
    for list in lists {
        let mut attrs = output.iter();
        list.retain(|_| attrs.next().is_some_and(|attr| wanted.contains(&attr.id)));
    }
    output.retain(|attr| wanted.contains(&attr.id));
}
