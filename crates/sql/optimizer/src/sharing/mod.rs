//! Computes a subplan once if a query uses it several times.
//!
//! It does not matter how the repeats came about. A CTE, a view, a DataFrame that is used twice
//! and a subquery that was written twice all have equal fingerprints.
//!
//! - [`choose`] counts the uses of each subplan, and decides which to share.
//! - [`rebuild`] gives the plan in which exactly those are shared.
//! - [`query`] optimizes each shared plan for its readers, as [`readers`] groups them.

mod choose;
mod query;
mod readers;
mod rebuild;

use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_plan::{NodeId, Operator, Plan, PlanIndex, SharedPlan, Summary};
use foldhash::HashMap;

pub(crate) use self::choose::Sharing;
pub(crate) use self::query::Query;

/// Shares the subplans that are worth it, and puts a copy in the place of any other shared plan.
pub(crate) fn find_shared_subplans(plan: Plan, output: &[Attribute], sharing: Sharing) -> Plan {
    let may_repeat =
        |node: &Plan| node.inputs.len() > 1 || matches!(node.op, Operator::Shared { .. });
    if !plan.nodes().any(may_repeat) {
        return plan;
    }
    let root = Place::root_of(PlanIndex::new(&plan, output.iter().map(|attr| attr.id)));
    let mut indexes = Indexes::default();
    let chosen = choose::choose(root.clone(), &mut indexes, sharing);
    rebuild::rebuild(&root, indexes, chosen)
}

/// A node of the main plan, or of a plan that the resolver shared.
#[derive(Clone)]
struct Place<'a> {
    index: Rc<PlanIndex<'a>>,
    node: NodeId,
}

impl<'a> Place<'a> {
    fn root_of(index: PlanIndex<'a>) -> Self {
        Self { node: index.root(), index: Rc::new(index) }
    }

    fn plan(&self) -> &'a Plan {
        self.index.plan(self.node)
    }

    fn summary(&self) -> Summary {
        self.index.summary(self.node)
    }

    fn inputs(&self) -> impl Iterator<Item = Self> {
        let inputs = self.index.inputs(self.node).iter();
        inputs.map(|node| Self { index: self.index.clone(), node: *node })
    }
}

/// The shared plans that have been indexed, by their addresses.
#[derive(Default)]
struct Indexes<'a>(HashMap<*const SharedPlan, Place<'a>>);

impl<'a> Indexes<'a> {
    fn root_of(&mut self, shared: &'a Arc<SharedPlan>) -> Place<'a> {
        let index = || {
            let output = shared.columns().iter().map(|attr| attr.id);
            Place::root_of(PlanIndex::new(shared.plan(), output))
        };
        self.0.entry(Arc::as_ptr(shared)).or_insert_with(index).clone()
    }

    /// The operator that `place` stands for, which is another if it reads a shared plan.
    fn resolve(&mut self, mut place: Place<'a>) -> Place<'a> {
        while let Operator::Shared { plan: shared, .. } = &place.plan().op {
            place = self.root_of(shared);
        }
        place
    }
}
