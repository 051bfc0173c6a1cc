//! Rows that a plan reads from memory or from the lineage graph.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::Node;
use firesteel_functions::{Attribute, build};
use firesteel_parser::command::StorageLevel;
use firesteel_tables::batches::new_batch;
use firesteel_types::{Result, Value};
use parking_lot::Mutex;

use super::{Operator, Plan};

pub(crate) enum Stored {
    /// In the driver.
    Local(RecordBatch),
    /// A node whose records are batches, such as a checkpoint or an RDD's rows.
    Node(Arc<Node>),
    /// Planned when a query first needs it.
    Cached {
        plan: Plan,
        columns: Vec<Attribute>,
        level: StorageLevel,
        node: Mutex<Option<Arc<Node>>>,
    },
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(a), Self::Local(b)) => a == b,
            _ => std::ptr::eq(self, other),
        }
    }
}

impl Stored {
    pub(crate) fn plan(self, columns: &[Attribute]) -> Plan {
        Plan::leaf(Operator::Stored(Arc::new(self), columns.iter().cloned().zip(0..).collect()))
    }

    pub(crate) fn rows(columns: &[Attribute], mut rows: Vec<Vec<Value>>) -> Result<Plan> {
        let column = |(at, attr): (usize, &Attribute)| {
            build(&attr.ty, rows.iter_mut().map(|row| std::mem::take(&mut row[at])).collect())
        };
        let arrays = columns.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(Self::Local(new_batch(arrays, rows.len())).plan(columns))
    }
}
