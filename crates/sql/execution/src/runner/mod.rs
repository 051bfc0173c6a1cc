//! The ways to run a query: for its rows, for a node that an RDD or a checkpoint reads, or for its plan.

mod caches;
mod lineage;
mod observe;
mod results;
mod stages;

use std::any::Any;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::{Driver, Job, Node, NodeBuilder, Readings, SITE_PROPERTY};
use firesteel_functions::Attribute;
use firesteel_plan::{Operator, Plan};
use firesteel_types::{Origin, Result, Type};

pub use self::caches::persist;
use self::lineage::Lineage;
pub use self::observe::{Observed, Observer};
use self::stages::StageRunner;
use crate::QueryContext;
use crate::operators::interchange::{Export, Import};
use crate::operators::sinks::Discard;
use crate::operators::union::Concatenate;
use crate::physical::{Outline, PhysicalPlan};
use crate::planner::{Mode, PhysicalPlanner};

/// Runs `plan`, and gives `sink` its `columns` in batches until the sink breaks off. Only a few
/// partitions at a time are in the driver. A write gives no rows, and has committed on return.
pub fn stream(
    context: &dyn QueryContext,
    plan: Plan,
    columns: &[Attribute],
    mut sink: impl FnMut(RecordBatch) -> Result<ControlFlow<()>>,
) -> Result<()> {
    run(context, plan, columns, |runner, last_stage| runner.deliver(last_stage, &mut sink))
}

/// Computes `columns` of `plan`, and keeps none of them.
pub fn discard(context: &dyn QueryContext, plan: Plan, columns: &[Attribute]) -> Result<()> {
    run(context, plan, columns, |runner, last_stage| {
        let root = runner.lineage().define_over(last_stage, &Discard)?;
        runner.run_job(Job::all(root)).map(drop)
    })
}

/// Runs all but the last stage of `plan`, and gives a new node whose records are its batches.
pub fn to_node(context: &dyn QueryContext, plan: Plan, columns: &[Attribute]) -> Result<Arc<Node>> {
    run(context, plan, columns, |runner, last_stage| {
        runner.lineage().define_over(last_stage, &Concatenate { inputs: 1 })
    })
}

/// The same, for a node whose records are frames of Arrow's own types. It keeps `guard` alive.
pub fn export(
    context: &dyn QueryContext,
    plan: Plan,
    columns: &[Attribute],
    guard: Arc<dyn Any + Send + Sync>,
) -> Result<Arc<Node>> {
    let types = columns.iter().map(|column| column.ty.clone()).collect();
    run(context, plan, columns, |runner, last_stage| {
        let builder = runner.lineage().builder_over(last_stage, &Export(types), None)?;
        let operator = builder.operator.map(|operator| operator.retaining(guard));
        Ok(context.driver().define(NodeBuilder { operator, ..builder }))
    })
}

/// The reverse of [`export`]: a node of batches, from one of frames whose columns have `types`.
pub fn import(context: &dyn QueryContext, frames: &Arc<Node>, types: Vec<Type>) -> Arc<Node> {
    context.driver().define(lineage::builder_after(
        frames,
        &Import(types),
        &calling_origin(context.driver()),
        None,
    ))
}

/// The physical plan that the estimates give. Nothing runs.
pub fn explain(context: &dyn QueryContext, plan: Plan, columns: &[Attribute]) -> Result<String> {
    let plan = context.optimize(plan, columns, None)?;
    let planner = PhysicalPlanner::new(context, plan, columns, &Origin::UNKNOWN)?;
    let predicted = planner.predict(Mode::Explaining)?;
    Ok(Outline::new(&predicted, usize::MAX).draw(&Readings::default()))
}

/// Runs `plan`, and gives the physical plan that it came to, with each operator's rows and time.
pub fn explain_analyze(
    context: &dyn QueryContext,
    plan: Plan,
    columns: &[Attribute],
) -> Result<String> {
    run(context, plan, columns, |runner, last_stage| {
        runner.deliver(last_stage, &mut |_| Ok(ControlFlow::Continue(())))?;
        Ok(Outline::new(last_stage, usize::MAX).draw(&runner.readings()))
    })
}

/// Shows a query in the UI from its start to its end, runs its stages, and has `finish` do the last.
fn run<T>(
    context: &dyn QueryContext,
    plan: Plan,
    columns: &[Attribute],
    finish: impl FnOnce(&mut StageRunner<'_>, &Rc<PhysicalPlan>) -> Result<T>,
) -> Result<T> {
    let driver = context.driver();
    let origin = calling_origin(context.driver());
    let site = origin.site().map_or_else(|| "A client's query".to_owned(), |_| origin.to_string());
    let query = driver.start_query(site, context.statement_text());
    let _entered = driver.enter_query(&query);

    let outcome = (|| {
        // A write that must be refused, as one to a path that exists, is refused before any work.
        let transaction = match &plan.op {
            Operator::Write(write) => Some(write.target.clone().begin(context)?),
            _ => None,
        };
        let plan = context.optimize(plan, columns, None)?;
        let planner = PhysicalPlanner::new(context, plan, columns, &origin)?;
        let mut runner = StageRunner::new(Lineage::new(context), planner, &query, transaction);
        let outcome =
            runner.run_to_last_stage().and_then(|last_stage| finish(&mut runner, &last_stage));
        runner.publish_plan();
        outcome
    })();
    match &outcome {
        Ok(_) => query.succeed(),
        Err(error) if context.check_cancelled().is_err() => query.cancel(error),
        Err(error) => query.fail(error),
    }
    outcome
}

/// The call in the user's program that this thread is working for, as the front end has noted it.
pub fn calling_origin(driver: &Driver) -> Origin {
    let properties = driver.local_properties();
    properties.get(SITE_PROPERTY).map(|site| Origin::parse(site)).unwrap_or_default()
}
