//! Builds the plan in which exactly the chosen subplans are shared.

use std::rc::Rc;
use std::sync::Arc;

use firesteel_functions::Attribute;
use firesteel_plan::{
    ColumnKey, Fingerprint, NewIds, Operator, Plan, Reuse, SharedColumn, SharedPlan,
};
use firesteel_types::with_stack;
use foldhash::HashMap;

use super::{Indexes, Place};

pub(super) fn rebuild<'a>(
    root: &Place<'a>,
    indexes: Indexes<'a>,
    chosen: HashMap<Fingerprint, Place<'a>>,
) -> Plan {
    let mut builder = Builder { indexes, chosen, built: HashMap::default() };
    builder.copy(root, &mut Renaming::None)
}

struct Builder<'a> {
    indexes: Indexes<'a>,
    chosen: HashMap<Fingerprint, Place<'a>>,
    built: HashMap<Identity, Rc<Built>>,
}

/// What makes two places read one shared plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    /// They compute the same.
    Fingerprint(Fingerprint),
    /// They name one CTE that is not deterministic. Another with the same text has other rows.
    Cte(*const SharedPlan),
}

struct Built {
    plan: Arc<SharedPlan>,
    columns: HashMap<ColumnKey, Attribute>,
}

/// The ids that a tree's columns get in its copy.
enum Renaming {
    /// They keep theirs, as those of the main plan must.
    None,
    /// These have been chosen, and any other gets a new one when it is first met.
    Fresh(NewIds),
}

impl Renaming {
    fn apply(&mut self, attr: &mut Attribute, place: &Place<'_>) {
        if let Self::Fresh(new_ids) = self
            && place.index.defines(attr)
        {
            attr.id = *new_ids.entry(attr.id).or_insert_with(Attribute::new_id);
        }
    }

    fn renamed(&mut self, attr: &Attribute, place: &Place<'_>) -> Attribute {
        let mut attr = attr.clone();
        self.apply(&mut attr, place);
        attr
    }
}

impl<'a> Builder<'a> {
    /// A read of the shared plan for `place` if it has one, and otherwise a copy.
    fn build(&mut self, place: &Place<'a>, renaming: &mut Renaming) -> Plan {
        with_stack(|| {
            self.read_shared(place, renaming).unwrap_or_else(|| self.copy(place, renaming))
        })
    }

    fn copy(&mut self, place: &Place<'a>, renaming: &mut Renaming) -> Plan {
        let plan = place.plan();
        if let Operator::Shared { plan: shared, columns } = &plan.op {
            let new_id = |column: &SharedColumn| {
                (column.source.id, renaming.renamed(&column.attr, place).id)
            };
            let mut inner = Renaming::Fresh(columns.iter().map(new_id).collect());
            let root = self.indexes.root_of(shared);
            return with_stack(|| self.copy(&root, &mut inner));
        }
        let inputs: Vec<Plan> = place.inputs().map(|input| self.build(&input, renaming)).collect();
        let mut op = plan.op.clone();
        if let Renaming::Fresh(_) = renaming {
            op.rename(&mut |attr| renaming.apply(attr, place));
        }
        Plan::new(op, inputs).with_origin(&plan.origin)
    }

    fn read_shared(&mut self, place: &Place<'a>, renaming: &mut Renaming) -> Option<Plan> {
        let built = self.shared_plan_for(place)?;
        // The example may lie within a view that hides a column which this place still reads.
        if !place.index.needed_columns(place.node).all(|(key, _)| built.columns.contains_key(&key))
        {
            return None;
        }
        let mut columns = Vec::new();
        for (key, attr) in place.index.columns(place.node) {
            if let Some(source) = built.columns.get(&key) {
                let attr = renaming.renamed(attr, place);
                columns.push(SharedColumn { attr, source: source.clone() });
            }
        }
        let read = Operator::Shared { plan: built.plan.clone(), columns };
        Some(Plan::leaf(read).with_origin(&place.plan().origin))
    }

    fn shared_plan_for(&mut self, place: &Place<'a>) -> Option<Rc<Built>> {
        let summary = place.summary();
        let (identity, example) = match &place.plan().op {
            Operator::Shared { plan: cte, .. }
                if summary.is_nondeterministic && cte.reuse() == Reuse::SameRows =>
            {
                (Identity::Cte(Arc::as_ptr(cte)), self.indexes.root_of(cte))
            }
            _ => {
                let example = self.chosen.get(&summary.fingerprint)?.clone();
                (Identity::Fingerprint(summary.fingerprint), example)
            }
        };
        if !self.built.contains_key(&identity) {
            let built = self.build_shared(&example);
            self.built.insert(identity, Rc::new(built));
        }
        Some(self.built[&identity].clone())
    }

    fn build_shared(&mut self, example: &Place<'a>) -> Built {
        let mut renaming = Renaming::Fresh(NewIds::default());
        let plan = self.copy(example, &mut renaming);
        let available = plan.output();

        // A column that is defined again above an aggregate keeps its id, and the later one counts.
        let mut latest = HashMap::default();
        for (key, attr) in example.index.columns(example.node) {
            let attr = renaming.renamed(attr, example);
            if available.contains(&attr.id) {
                latest.insert(attr, key);
            }
        }
        let mut visible: Vec<Attribute> = latest.keys().cloned().collect();
        visible.sort_by_key(|attr| attr.id);
        Built {
            plan: SharedPlan::new(plan, visible, Reuse::SameRows),
            columns: latest.into_iter().map(|(attr, key)| (key, attr)).collect(),
        }
    }
}
