//! Drops the columns that nothing reads.

use firesteel_functions::Attribute;

use super::{ColumnSet, Operator, Plan, ids};

impl Plan {
    /// Makes the top operator compute only what is `wanted`, and gives what it needs of each input.
    ///
    /// A join's inputs are both asked for everything, and each gives what it has.
    pub(crate) fn narrow(&mut self, mut wanted: ColumnSet) -> Vec<ColumnSet> {
        let is_wanted = |attr: &Attribute| wanted.contains(&attr.id);
        match &mut self.op {
            Operator::Project(columns) => {
                columns.reverse();
                columns.retain(|(attr, expr)| {
                    let is_wanted = wanted.remove(&attr.id);
                    if is_wanted {
                        expr.each_attr(&mut |read| _ = wanted.insert(read.id));
                    }
                    is_wanted
                });
                columns.reverse();
                return vec![wanted];
            }
            Operator::Scan(scan) => {
                scan.filters
                    .iter()
                    .for_each(|filter| filter.each_attr(&mut |read| _ = wanted.insert(read.id)));
                scan.columns.retain(|column| wanted.contains(&column.attr.id));
            }
            Operator::Stored(_, columns) => columns.retain(|(attr, _)| is_wanted(attr)),
            Operator::Window(window) => window.calls.retain(|call| is_wanted(&call.output)),
            Operator::Aggregate { calls, .. } => calls.retain(|call| is_wanted(&call.output)),
            Operator::Expand(output, rows) => keep_positions(output, rows, &wanted),
            Operator::Union(output, sources) => {
                keep_positions(output, sources, &wanted);
                return sources.iter().map(ids).collect();
            }
            Operator::Recursive { sources, .. } => return sources.iter().map(ids).collect(),
            _ => {}
        }
        if matches!(
            self.op,
            Operator::Aggregate { .. }
                | Operator::Parse { .. }
                | Operator::Python { keeps_input: false, .. }
        ) {
            wanted.clear();
        }
        self.op.defined().iter().for_each(|attr| _ = wanted.remove(&attr.id));
        self.op.each_read(&mut |attr| _ = wanted.insert(attr.id));
        vec![wanted; self.inputs.len()]
    }

    /// Whether the top operator changes nothing that is `wanted`.
    pub(crate) fn is_idle(&self, wanted: &ColumnSet) -> bool {
        let only_adds = match &self.op {
            Operator::Python { call, keeps_input, .. } => *keeps_input && call.keeps_rows(),
            other => matches!(other, Operator::Project(_) | Operator::Window(_)),
        };
        only_adds && !self.op.defined().iter().any(|attr| wanted.contains(&attr.id))
    }
}

fn keep_positions<T>(output: &mut Vec<Attribute>, lists: &mut [Vec<T>], wanted: &ColumnSet) {
    for list in lists {
        let mut attrs = output.iter();
        list.retain(|_| attrs.next().is_some_and(|attr| wanted.contains(&attr.id)));
    }
    output.retain(|attr| wanted.contains(&attr.id));
}
