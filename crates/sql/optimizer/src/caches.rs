//! Replaces each part of a query that has been cached with a read of that cache.
//!
//! A part matches if it has the cache's fingerprint, and the rest of the query reads none of its
//! columns that the cache left out. This comes before any rule, since a cache is known by its plan
//! as that was resolved.

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId};
use firesteel_plan::{
    Cache, ColumnKey, Fingerprint, NodeId, Operator, Plan, PlanIndex, SharedColumn, SharedPlan,
    Stored, StoredColumn,
};
use firesteel_types::with_stack;
use foldhash::{HashMap, HashSet};

use crate::{Context, Estimator};

pub(crate) fn read_caches(plan: Plan, output: &[Attribute], context: &Context<'_>) -> Plan {
    if context.caches.is_empty() {
        return plan;
    }
    let mut by_fingerprint = HashMap::<_, Vec<_>>::default();
    for (age, cache) in context.caches.iter().enumerate() {
        by_fingerprint.entry(cache.semantics.fingerprint).or_default().push(age);
    }
    let mut reader = CacheReader { context, by_fingerprint, rewritten: HashMap::default() };
    reader.rewrite_tree(&plan, output.iter().map(|attr| attr.id)).unwrap_or(plan)
}

/// A shared plan's address, and the columns that a reader needs of it.
type SharedRead = (*const SharedPlan, Vec<ColumnId>);

struct CacheReader<'a> {
    context: &'a Context<'a>,
    /// Positions among the context's caches.
    by_fingerprint: HashMap<Fingerprint, Vec<usize>>,
    /// What each shared plan has become, or `None` if it reads no cache.
    rewritten: HashMap<SharedRead, Option<Arc<SharedPlan>>>,
}

/// Each method gives `None` if nothing changes, so that what reads no cache is not copied.
impl CacheReader<'_> {
    fn rewrite_tree(
        &mut self,
        plan: &Plan,
        output: impl IntoIterator<Item = ColumnId>,
    ) -> Option<Plan> {
        let index = PlanIndex::new(plan, output);
        self.rewrite(&index, index.root())
    }

    fn rewrite(&mut self, index: &PlanIndex<'_>, node: NodeId) -> Option<Plan> {
        let plan = index.plan(node);
        if let Some(read) = self.read_of_cache(index, node) {
            return Some(Plan::leaf(read).with_origin(&plan.origin));
        }
        if let Operator::Shared { plan: shared, columns } = &plan.op {
            let needed: HashSet<_> = index.needed_columns(node).map(|(_, attr)| attr).collect();
            let read = with_stack(|| self.rewrite_shared(shared, columns, &needed))?;
            return Some(Plan::leaf(read).with_origin(&plan.origin));
        }
        let new_inputs: Vec<Option<Plan>> = index
            .inputs(node)
            .iter()
            .map(|input| with_stack(|| self.rewrite(index, *input)))
            .collect();
        if new_inputs.iter().all(Option::is_none) {
            return None;
        }
        let inputs = new_inputs.into_iter().zip(&plan.inputs);
        let inputs: Vec<Plan> =
            inputs.map(|(new, old)| new.unwrap_or_else(|| old.clone())).collect();
        Some(Plan::new(plan.op.clone(), inputs).with_origin(&plan.origin))
    }

    fn rewrite_shared(
        &mut self,
        shared: &Arc<SharedPlan>,
        columns: &[SharedColumn],
        needed: &HashSet<&Attribute>,
    ) -> Option<Operator> {
        let needed = columns.iter().filter(|column| needed.contains(&column.attr));
        let read: SharedRead =
            (Arc::as_ptr(shared), needed.map(|column| column.source.id).collect());
        if !self.rewritten.contains_key(&read) {
            let rewritten = self.rewrite_tree(shared.plan(), read.1.iter().copied()).map(|plan| {
                let available = plan.output();
                let kept = shared.columns().iter().filter(|attr| available.contains(&attr.id));
                SharedPlan::new(plan, kept.cloned().collect(), shared.reuse())
            });
            self.rewritten.insert(read.clone(), rewritten);
        }
        let plan = self.rewritten[&read].clone()?;
        let kept: HashSet<&Attribute> = plan.columns().iter().collect();
        let columns =
            columns.iter().filter(|column| kept.contains(&column.source)).cloned().collect();
        Some(Operator::Shared { plan, columns })
    }

    fn read_of_cache(&self, index: &PlanIndex<'_>, node: NodeId) -> Option<Operator> {
        let candidates = self.by_fingerprint.get(&index.summary(node).fingerprint)?;
        let age = candidates.iter().copied().find(|age| {
            let kept: HashSet<_> = self.context.caches[*age].semantics.columns.iter().collect();
            index.needed_columns(node).all(|(key, _)| kept.contains(&key))
        })?;
        self.estimate(age);

        // Every read lists all the cache's columns, so that equal subplans above it stay equal.
        let cache = &self.context.caches[age];
        let own: HashMap<ColumnKey, &Attribute> = index.columns(node).collect();
        let mut listed = HashSet::default();
        let mut columns = Vec::new();
        for (position, key) in cache.semantics.columns.iter().enumerate() {
            if listed.insert(key) {
                let attr =
                    own.get(key).map_or_else(|| cache.columns[position].twin(), |&own| own.clone());
                columns.push(StoredColumn { attr, position });
            }
        }
        Some(Operator::Stored { data: Arc::new(Stored::Cached(cache.clone())), columns })
    }

    /// Gives a cache its statistics, the first time that a query reads it.
    fn estimate(&self, age: usize) {
        let cache: &Cache = &self.context.caches[age];
        if cache.statistics().is_none() {
            let older = Context { caches: &self.context.caches[..age], ..self.context.clone() };
            let plan = with_stack(|| crate::optimize(cache.plan.clone(), &cache.columns, &older));
            cache.record_estimate(Estimator::default().statistics(&plan, &cache.columns));
        }
    }
}
