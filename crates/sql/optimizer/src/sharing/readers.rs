//! What a shared plan must compute for its readers: the union of their columns, for the rows that
//! any of them wants.
//!
//! That is more than any one reader asked for, which is harmless unless a column can fail. If one
//! reader wants `cast(s AS int)` where `s` is numeric, and another wants other columns of all the
//! rows, the cast must not see those rows. Such readers get a copy of the plan each.

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{ColumnSet, NewIds, Operator, Plan, SharedColumn, SharedPlan, ids, renumber};
use firesteel_types::with_stack;
use foldhash::HashMap;

/// What one leaf wants of a shared plan, in that plan's own ids.
pub(super) struct Reader {
    columns: ColumnSet,
    /// It has no use for a row that fails one of these. None of them can fail.
    conditions: Vec<Expr>,
}

/// The columns of each shared plan that may fail to be computed.
pub(super) type FallibleColumns = HashMap<*const SharedPlan, ColumnSet>;

impl Reader {
    /// A leaf that reads `columns`, and has a filter of these conditions just above it.
    pub(super) fn new(columns: &[SharedColumn], filter: &[Expr]) -> Self {
        let source_ids: NewIds =
            columns.iter().map(|column| (column.attr.id, column.source.id)).collect();
        let mut conditions = Vec::new();
        if !filter.iter().any(Expr::is_volatile) {
            for condition in filter {
                let mut condition = condition.clone();
                condition.rename(&mut |attr| renumber(attr, &source_ids));
                conditions.push(if condition.may_fail() {
                    condition.advisory()
                } else {
                    condition
                });
            }
        }
        Self { columns: source_ids.into_values().collect(), conditions }
    }
}

/// Divides readers into groups, each of which can safely read one result. It gives their positions.
pub(super) fn group(
    shared: &SharedPlan,
    readers: &[&Reader],
    fallible: &ColumnSet,
) -> Vec<Vec<usize>> {
    let want_the_same_rows =
        readers.iter().all(|reader| reader.conditions == readers[0].conditions);
    let is_safe = |column| {
        let wanting = || readers.iter().filter(|reader| reader.columns.contains(column));
        let count = wanting().count();
        count == 0 || count == readers.len() || wanting().any(|reader| reader.conditions.is_empty())
    };
    // The readers of a volatile plan must see the same rows, whatever else they want.
    if want_the_same_rows
        || fallible.iter().all(is_safe)
        || shared.plan().has(Operator::is_volatile)
    {
        return vec![(0..readers.len()).collect()];
    }

    let mut groups: Vec<(ColumnSet, Vec<usize>)> = Vec::new();
    for (position, reader) in readers.iter().enumerate() {
        let risked = &reader.columns & fallible;
        match groups.iter_mut().find(|(columns, _)| *columns == risked) {
            Some((_, members)) => members.push(position),
            None => groups.push((risked, vec![position])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

/// The plan that serves all these readers, and the columns that it must give.
pub(super) fn plan_for(shared: &SharedPlan, readers: &[&Reader]) -> (Plan, Vec<Attribute>) {
    let is_wanted =
        |attr: &&Attribute| readers.iter().any(|reader| reader.columns.contains(&attr.id));
    let columns = shared.columns().iter().filter(is_wanted).cloned().collect();

    let mut alternatives = Vec::new();
    for reader in readers {
        if reader.conditions.is_empty() {
            return (shared.plan().clone(), columns);
        }
        let alternative = Expr::all(reader.conditions.iter().cloned());
        if !alternatives.contains(&alternative) {
            alternatives.push(alternative);
        }
    }
    let filter = Operator::Filter(Expr::any(alternatives).conjuncts());
    (shared.plan().clone().then_from(filter, &shared.plan().origin), columns)
}

/// The columns of `plan` that can fail, or that are computed from one that can. `known` must have
/// the shared plans that it reads.
pub(super) fn fallible_columns(plan: &Plan, known: &FallibleColumns) -> ColumnSet {
    let mut fallible = ColumnSet::default();
    add_fallible_columns(plan, known, &mut fallible);
    fallible
}

fn add_fallible_columns(plan: &Plan, known: &FallibleColumns, fallible: &mut ColumnSet) {
    for input in &plan.inputs {
        with_stack(|| add_fallible_columns(input, known, fallible));
    }
    match &plan.op {
        Operator::Shared { plan: shared, columns } => {
            let sources = &known[&std::sync::Arc::as_ptr(shared)];
            let read = columns.iter().filter(|column| sources.contains(&column.source.id));
            fallible.extend(read.map(|column| column.attr.id));
        }
        Operator::Project(columns) => {
            for (attr, expr) in columns {
                if expr.may_fail() || expr.reads(|read| fallible.contains(&read.id)) {
                    fallible.insert(attr.id);
                }
            }
        }
        Operator::Aggregate { calls, .. } => {
            for call in calls {
                if !ids(call.args.iter().chain(&call.filter)).is_disjoint(fallible) {
                    fallible.insert(call.output.id);
                }
            }
        }
        Operator::Union { output, sources } => {
            for (position, attr) in output.iter().enumerate() {
                if sources.iter().any(|source| fallible.contains(&source[position].id)) {
                    fallible.insert(attr.id);
                }
            }
        }
        op => {
            let mut can_fail =
                matches!(op, Operator::Python { .. }) || op.exprs().into_iter().any(Expr::may_fail);
            op.each_read(&mut |read| can_fail |= fallible.contains(&read.id));
            if can_fail {
                fallible.extend(ids(op.defined()));
            }
        }
    }
}
