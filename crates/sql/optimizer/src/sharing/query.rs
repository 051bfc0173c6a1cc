//! A query as a list of trees: the main plan, and then the shared plans.
//!
//! A shared plan cannot change while leaves refer to it. So the trees are rewritten apart, and the
//! leaves are pointed at the results in the end.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_plan::{Operator, Plan, Reuse, SharedColumn, SharedPlan, renumber};
use firesteel_types::with_stack;
use foldhash::HashMap;

use super::readers::{self, FallibleColumns, Reader};
use crate::{Estimate, Estimator};

/// Applies some rules to a tree, which must still give these columns.
type ApplyRules<'a> = &'a mut dyn FnMut(&mut Plan, &[Attribute]);

/// Each tree comes before those that it reads.
pub(crate) struct Query {
    trees: Vec<Tree>,
}

struct Tree {
    plan: Plan,
    output: Vec<Attribute>,
    reader_count: usize,
    /// The tree that each of its shared leaves reads, from left to right.
    sources: Vec<usize>,
}

/// A leaf whose shared plan has not been rewritten yet.
struct WaitingReader {
    reader: Reader,
    tree: usize,
    /// Its position among that tree's `sources`.
    leaf: usize,
}

/// A finished tree, and how its readers get its rows.
enum Linked {
    Shared(Arc<SharedPlan>),
    Copied(Arc<SharedPlan>),
}

type Waiting = HashMap<*const SharedPlan, Vec<WaitingReader>>;

impl Query {
    /// Applies the rules to the main plan, and to each shared plan once all its readers are known.
    pub(crate) fn rewrite(plan: Plan, output: &[Attribute], apply: ApplyRules<'_>) -> Self {
        let mut shared_plans = Vec::new();
        let mut fallible = FallibleColumns::default();
        list_shared_plans(&plan, &mut shared_plans, &mut fallible);

        let mut query = Self { trees: Vec::new() };
        let mut waiting = Waiting::default();
        query.add(Tree::new(plan, output.to_vec(), 1), apply, &mut waiting);
        for shared in shared_plans.iter().rev() {
            let address = Arc::as_ptr(shared);
            let Some(leaves) = waiting.remove(&address) else { continue };
            let all: Vec<&Reader> = leaves.iter().map(|leaf| &leaf.reader).collect();
            for group in readers::group(shared, &all, &fallible[&address]) {
                let members: Vec<&Reader> = group.iter().map(|position| all[*position]).collect();
                let source = query.trees.len();
                for WaitingReader { tree, leaf, .. } in group.iter().map(|member| &leaves[*member])
                {
                    query.trees[*tree].sources[*leaf] = source;
                }
                let (plan, output) = readers::plan_for(shared, &members);
                query.add(Tree::new(plan, output, members.len()), apply, &mut waiting);
            }
        }
        query
    }

    fn add(&mut self, mut tree: Tree, apply: ApplyRules<'_>, waiting: &mut Waiting) {
        apply(&mut tree.plan, &tree.output);
        let mut filter: &[Expr] = &[];
        for node in tree.plan.nodes() {
            if let Operator::Shared { plan: shared, columns } = &node.op {
                waiting.entry(Arc::as_ptr(shared)).or_default().push(WaitingReader {
                    reader: Reader::new(columns, filter),
                    tree: self.trees.len(),
                    leaf: tree.sources.len(),
                });
                tree.sources.push(usize::MAX);
            }
            // The node that comes after a filter is its input.
            filter = if let Operator::Filter(conditions) = &node.op { conditions } else { &[] };
        }
        self.trees.push(tree);
    }

    /// Joins the trees into one plan. It applies the rules to each, once what it reads is final.
    pub(crate) fn link(mut self, apply: ApplyRules<'_>) -> Plan {
        let mut linked = HashMap::<usize, Linked>::default();
        loop {
            let mut tree = self.trees.pop().expect("the main plan ends the loop");
            let mut sources = tree.sources.iter();
            tree.plan.rewrite_up(&mut |node| {
                let Operator::Shared { plan, columns } = &mut node.op else { return };
                match &linked[sources.next().expect("each leaf has a source")] {
                    Linked::Copied(shared) => *node = inlined(shared, columns),
                    Linked::Shared(shared) => *plan = shared.clone(),
                }
            });
            apply(&mut tree.plan, &tree.output);
            if self.trees.is_empty() {
                return tree.plan;
            }
            let is_copied = tree.reader_count == 1 || is_cheaper_to_repeat(&tree.plan);
            let shared = SharedPlan::new(tree.plan, tree.output, Reuse::SameRows);
            let source = if is_copied { Linked::Copied(shared) } else { Linked::Shared(shared) };
            linked.insert(self.trees.len(), source);
        }
    }
}

impl Tree {
    fn new(plan: Plan, output: Vec<Attribute>, reader_count: usize) -> Self {
        Self { plan, output, reader_count, sources: Vec::new() }
    }
}

/// Lists the shared plans that `plan` reads, each after those that it reads itself.
fn list_shared_plans(
    plan: &Plan,
    listed: &mut Vec<Arc<SharedPlan>>,
    fallible: &mut FallibleColumns,
) {
    for node in plan.nodes() {
        if let Operator::Shared { plan: shared, .. } = &node.op
            && !fallible.contains_key(&Arc::as_ptr(shared))
        {
            with_stack(|| list_shared_plans(shared.plan(), listed, fallible));
            fallible
                .insert(Arc::as_ptr(shared), readers::fallible_columns(shared.plan(), fallible));
            listed.push(shared.clone());
        }
    }
}

/// Whether it is a small plan that makes far more rows than it reads, as a cross join does. Those
/// stream through a copy faster than they could be stored.
fn is_cheaper_to_repeat(plan: &Plan) -> bool {
    const MOST_OPERATORS: usize = 16;
    const LEAST_ROWS: f64 = 1e6;
    const LEAST_GROWTH: f64 = 10.0;
    let must_run_once = |node: &Plan| {
        node.op.is_volatile()
            || matches!(node.op, Operator::Shared { .. } | Operator::Python { .. })
    };
    if plan.nodes().count() > MOST_OPERATORS || plan.nodes().any(must_run_once) {
        return false;
    }
    let estimate = Estimator::default().estimate(plan);
    estimate.rows > LEAST_ROWS.max(LEAST_GROWTH * rows_read(&estimate))
}

fn rows_read(estimate: &Estimate) -> f64 {
    if estimate.inputs.is_empty() {
        estimate.rows
    } else {
        estimate.inputs.iter().map(rows_read).sum()
    }
}

/// A copy of a shared plan, with one reader's columns.
fn inlined(shared: &SharedPlan, columns: &[SharedColumn]) -> Plan {
    let (copy, new_ids) = shared.plan().twin();
    let value = |column: &SharedColumn| {
        let mut source = column.source.clone();
        renumber(&mut source, &new_ids);
        (column.attr.clone(), source.expr())
    };
    copy.then_from(Operator::Project(columns.iter().map(value).collect()), &shared.plan().origin)
}
