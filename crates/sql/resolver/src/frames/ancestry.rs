//! The DataFrames that a relation was made from.

use std::sync::Arc;

use firesteel_parser::ast::PlanId;
use firesteel_types::with_stack;
use foldhash::HashSet;

use crate::Scope;

/// A node in the graph of DataFrames and their inputs.
pub(crate) struct Ancestry {
    /// This is `None` for a join that is not a DataFrame itself.
    frame: Option<PlanId>,
    parents: Vec<Arc<Self>>,
    depth: usize,
}

impl Ancestry {
    pub(super) fn of_frame(frame: PlanId, parents: Vec<Arc<Self>>) -> Arc<Self> {
        Self::new(Some(frame), parents)
    }

    pub(crate) fn of_join(left: Option<Arc<Self>>, right: Option<Arc<Self>>) -> Option<Arc<Self>> {
        let parents: Vec<_> = left.into_iter().chain(right).collect();
        (!parents.is_empty()).then(|| Self::new(None, parents))
    }

    fn new(frame: Option<PlanId>, parents: Vec<Arc<Self>>) -> Arc<Self> {
        let depth = 1 + parents.iter().map(|parent| parent.depth).max().unwrap_or(0);
        Arc::new(Self { frame, parents, depth })
    }

    /// How many steps it is from its furthest source.
    pub(super) fn depth(&self) -> usize {
        self.depth
    }
}

/// A long chain is dropped recursively.
impl Drop for Ancestry {
    fn drop(&mut self) {
        with_stack(|| self.parents.clear());
    }
}

impl Scope {
    /// The DataFrame whose scope this is, if it is one's.
    pub(super) fn frame(&self) -> Option<PlanId> {
        self.ancestry.as_ref()?.frame
    }

    /// That DataFrame, and all that it was made from, leaving out those older than `oldest`.
    ///
    /// Ids are given out in order, so no DataFrame is older than its ancestors.
    pub(super) fn ancestors_since(&self, oldest: PlanId) -> HashSet<PlanId> {
        let mut frames = HashSet::default();
        let mut pending: Vec<&Ancestry> = self.ancestry.as_deref().into_iter().collect();
        while let Some(next) = pending.pop() {
            if next.frame.is_none_or(|id| id >= oldest && frames.insert(id)) {
                pending.extend(next.parents.iter().map(Arc::as_ref));
            }
        }
        frames
    }
}
