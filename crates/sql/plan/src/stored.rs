//! Rows that a plan reads from the driver, from the lineage graph or from a cache.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::{ArrayData, RecordBatch};
use firesteel_engine::Node;
use firesteel_functions::{Attribute, build};
use firesteel_parser::command::StorageLevel;
use firesteel_tables::Statistics;
use firesteel_tables::batches::new_batch;
use firesteel_types::{Result, Value};
use parking_lot::Mutex;

use crate::{Operator, Partitioning, Plan, Semantics};

/// Rows that are no table's.
pub enum Stored {
    /// They are in the driver.
    Local(RecordBatch),
    /// They are the batches of a node of the lineage graph, such as a checkpoint or an RDD's rows.
    Node(Arc<Node>),
    /// They are the result of a cached query.
    Cached(Arc<Cache>),
}

/// A column that is read from [`Stored`] rows.
#[derive(Clone, PartialEq, Hash)]
pub struct StoredColumn {
    /// What the plan calls it.
    pub attr: Attribute,
    /// Its place among the stored columns.
    pub position: usize,
}

/// A query whose result is kept. It runs when another query first reads it.
pub struct Cache {
    /// What the UI's storage page calls it.
    pub name: String,
    /// The query, as it was resolved.
    pub plan: Plan,
    /// The columns that are kept.
    pub columns: Vec<Attribute>,
    /// What a part of another query must match in order to read it.
    pub semantics: Semantics,
    /// Where the rows are kept.
    pub level: StorageLevel,
    /// The rows, once the query has been planned.
    pub rows: Mutex<Option<CachedRows>>,
    /// What the optimizer has estimated of it, or the runner has measured.
    statistics: Mutex<Option<Statistics>>,
}

/// What a [`Cache`] keeps. Each partition is computed when a task first reads it.
#[derive(Clone)]
pub struct CachedRows {
    /// The node of the lineage graph that keeps them.
    pub node: Arc<Node>,
    /// How they are divided, in terms of the cache's columns.
    pub partitioning: Partitioning,
    /// Whether every partition has been computed.
    pub is_complete: Arc<AtomicBool>,
}

impl Cache {
    /// An empty cache for these columns of `plan`.
    pub fn new(name: String, plan: Plan, columns: Vec<Attribute>, level: StorageLevel) -> Self {
        let semantics = plan.semantics(&columns);
        Self {
            name,
            plan,
            columns,
            semantics,
            level,
            rows: Mutex::default(),
            statistics: Mutex::default(),
        }
    }

    /// What is known of its rows and columns, if anything is yet.
    pub fn statistics(&self) -> Option<Statistics> {
        self.statistics.lock().clone()
    }

    /// Keeps the optimizer's estimate, unless something is known already.
    pub fn record_estimate(&self, estimate: Statistics) {
        self.statistics.lock().get_or_insert(estimate);
    }

    /// Replaces the estimated size with the measured one, once it has been filled.
    pub fn record_size(&self, rows: u64, bytes: u64) {
        let mut known = self.statistics.lock();
        let statistics = known.get_or_insert_default();
        statistics.rows = Some(rows as f64);
        statistics.bytes = Some(bytes as f64);
    }
}

impl Stored {
    /// A plan that reads all of its columns, and calls them `columns`.
    pub fn plan(self, columns: &[Attribute]) -> Plan {
        let columns = columns
            .iter()
            .enumerate()
            .map(|(position, attr)| StoredColumn { attr: attr.clone(), position })
            .collect();
        Plan::leaf(Operator::Stored { data: Arc::new(self), columns })
    }

    /// A plan that gives these rows, each of which has a value for each of `columns`.
    pub fn rows(columns: &[Attribute], mut rows: Vec<Vec<Value>>) -> Result<Plan> {
        let mut arrays = Vec::new();
        for (position, attr) in columns.iter().enumerate() {
            let values = rows.iter_mut().map(|row| std::mem::take(&mut row[position]));
            arrays.push(build(&attr.ty, values.collect())?);
        }
        Ok(Self::Local(new_batch(arrays, rows.len())).plan(columns))
    }
}

/// Local rows are compared by their values, and the others by their identity.
impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(ours), Self::Local(theirs)) => ours == theirs,
            (Self::Node(ours), Self::Node(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Cached(ours), Self::Cached(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

impl Hash for Stored {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(self).hash(hasher);
        match self {
            Self::Local(batch) => {
                (batch.num_rows(), batch.num_columns()).hash(hasher);
                batch.columns().iter().for_each(|column| hash_array(&column.to_data(), hasher));
            }
            Self::Node(node) => Arc::as_ptr(node).hash(hasher),
            Self::Cached(cache) => Arc::as_ptr(cache).hash(hasher),
        }
    }
}

/// Hashes an array's buffers. Equal values in another layout hash differently, which can only miss
/// a match.
fn hash_array(array: &ArrayData, hasher: &mut impl Hasher) {
    (array.data_type(), array.offset(), array.len()).hash(hasher);
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    nulls.map(|nulls| (nulls.offset(), nulls.validity())).hash(hasher);
    array.buffers().iter().for_each(|buffer| buffer.as_slice().hash(hasher));
    array.child_data().iter().for_each(|child| hash_array(child, hasher));
}
