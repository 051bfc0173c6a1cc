//! Plans that several leaves read.
//!
//! The resolver makes one wherever a CTE, a view or a DataFrame is used again, only to avoid a copy.
//! The optimizer then decides what is worth computing once, and puts the rest back in place. So in
//! an optimized plan, each shared plan has several readers and is run once.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use firesteel_functions::Attribute;

use crate::fingerprint::Signature;
use crate::{ColumnSet, NewIds, Operator, Plan};

/// A plan that can run by itself. Its column ids mean nothing outside it, and it is known by its
/// address.
pub struct SharedPlan {
    plan: Plan,
    columns: Vec<Attribute>,
    reuse: Reuse,
    signature: OnceLock<Signature>,
}

/// What two reads of a plan see if it calls a function that is not deterministic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// Each read calls the function again, as with a DataFrame or a view in Spark.
    Recomputed,
    /// They see the same rows, as with a CTE.
    SameRows,
}

/// A column that is read from a [`SharedPlan`].
#[derive(Clone, PartialEq, Hash)]
pub struct SharedColumn {
    /// What the reader calls it.
    pub attr: Attribute,
    /// What the shared plan calls it.
    pub source: Attribute,
}

impl SharedPlan {
    /// Shares these columns of `plan`, which must be [self-contained](Plan::is_self_contained).
    pub fn new(plan: Plan, mut columns: Vec<Attribute>, reuse: Reuse) -> Arc<Self> {
        let mut seen = ColumnSet::default();
        columns.retain(|attr| seen.insert(attr.id));
        Arc::new(Self { plan, columns, reuse, signature: OnceLock::new() })
    }

    /// What is computed.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The columns that a reader may ask for. None is listed twice.
    pub fn columns(&self) -> &[Attribute] {
        &self.columns
    }

    /// Whether its readers must see the same rows.
    pub fn reuse(&self) -> Reuse {
        self.reuse
    }

    /// Its fingerprint and its columns' keys, which are computed once however many plans read it.
    pub(crate) fn signature(&self) -> &Signature {
        self.signature.get_or_init(|| Signature::of(&self.plan, &self.columns))
    }
}

impl Plan {
    /// A plan that gives these columns of it under new ids, and so may be in one query with it.
    ///
    /// That is a leaf which refers to it, or a copy if it cannot run by itself.
    pub fn read_again(&self, mut columns: Vec<Attribute>, reuse: Reuse) -> (Self, NewIds) {
        // Referring to a leaf would cost as much as copying it, and would hide what it is.
        if self.inputs.is_empty() || !self.is_self_contained() {
            return self.twin();
        }
        let available = self.output();
        columns.retain(|attr| available.contains(&attr.id));
        let shared = SharedPlan::new(self.clone(), columns, reuse);
        let column =
            |source: &Attribute| SharedColumn { attr: source.twin(), source: source.clone() };
        let columns: Vec<SharedColumn> = shared.columns.iter().map(column).collect();
        let new_ids = columns.iter().map(|column| (column.source.id, column.attr.id)).collect();
        (Self::leaf(Operator::Shared { plan: shared, columns }).with_origin(&self.origin), new_ids)
    }
}

impl PartialEq for SharedPlan {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for SharedPlan {}

impl Hash for SharedPlan {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}
