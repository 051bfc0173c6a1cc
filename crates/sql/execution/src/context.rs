//! What running a query needs of the session.

use std::sync::Arc;

use firesteel_engine::{Driver, Node};
use firesteel_functions::Attribute;
use firesteel_plan::{Cache, Plan, PythonCall};
use firesteel_tables::TableContext;
use firesteel_types::{Result, Type};

use crate::Observer;

/// The request that a query belongs to.
pub trait QueryContext: TableContext {
    /// Runs the query's jobs.
    fn driver(&self) -> &Driver;

    /// Optimizes `output` of `plan`. If that is the query of the cache `filling`, it must not come
    /// to read that cache.
    fn optimize(&self, plan: Plan, output: &[Attribute], filling: Option<&Cache>) -> Result<Plan>;

    /// Whether a join's keys may become a filter on its other side.
    fn uses_runtime_filters(&self) -> bool;

    /// A node that runs a Python function. The records of both nodes are
    /// [`Frames`](firesteel_tables::batches::Frames). The input's columns have `types`, and the first
    /// `kept` of them are passed on. The rest are the call's arguments.
    fn call_python(
        &self,
        input: &Arc<Node>,
        call: &PythonCall,
        types: &[Type],
        kept: usize,
    ) -> Result<Arc<Node>>;

    /// Fails if what the last job's tasks have reported makes its results wrong.
    fn check_results(&self) -> Result<()>;

    /// The SQL that the UI should show for the query, if it came from any.
    fn statement_text(&self) -> Option<&str>;

    /// Keeps an `observe` of the query, whose metrics are asked for once the request has run.
    fn add_observer(&self, observer: Observer);
}
