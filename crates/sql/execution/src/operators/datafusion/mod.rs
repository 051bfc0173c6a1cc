//! Runs one of DataFusion's operators on the task's own thread, with the executor's memory budget
//! and spill files. There is no async runtime: an input is always ready, since reading it blocks.

mod resources;

use std::sync::Arc;
use std::{fmt, iter};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion_common::DataFusionError;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, physical};
use firesteel_tables::batches::{Batches, new_batch, schema_of, with_schema};
use firesteel_types::{Error, Result, runtime};
use futures::StreamExt;
use parking_lot::Mutex;
use send_wrapper::SendWrapper;

use super::memory::OnRefusal;

/// The schema of batches that have these columns.
pub(super) fn schema(columns: &[Attribute]) -> SchemaRef {
    schema_of(columns.iter().map(|column| physical(&column.ty)))
}

/// An expression that reads the column at `position`.
pub(super) fn column(position: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(&position.to_string(), position))
}

/// Wraps an error of ours, so that it comes out of DataFusion unchanged.
pub(super) fn wrap_error(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Converts an error that has come out of DataFusion.
pub(super) fn unwrap_error(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(inner) if inner.is::<Error>() => {
            inner.downcast_ref::<Error>().expect("its type was checked").clone()
        }
        DataFusionError::ResourcesExhausted(_) => runtime!(
            "UNABLE_TO_ACQUIRE_MEMORY",
            "One key's rows need more memory than a task has. Give the executors more, or fewer \
             cores each."
        ),
        other => Error::from_text(&other.to_string()),
    }
}

/// A DataFusion plan of one partition, which gives `batches`.
pub(super) fn input(batches: Batches, schema: SchemaRef) -> Result<Arc<dyn ExecutionPlan>> {
    partitioned_input([batches], schema)
}

/// A DataFusion plan that has a partition for each stream.
pub(super) fn partitioned_input(
    streams: impl IntoIterator<Item = Batches>,
    schema: SchemaRef,
) -> Result<Arc<dyn ExecutionPlan>> {
    let partition = |batches| {
        let batches = Mutex::new(Some(SendWrapper::new(batches)));
        Arc::new(Input { schema: schema.clone(), batches }) as Arc<dyn PartitionStream>
    };
    let partitions = streams.into_iter().map(partition).collect();
    let plan = StreamingTableExec::try_new(schema, partitions, None, [], false, None);
    Ok(Arc::new(plan.map_err(unwrap_error)?))
}

/// The output of `plan`, in batches of at most `batch_rows`.
pub(super) fn run(
    scope: &Scope,
    plan: impl ExecutionPlan,
    on_refusal: OnRefusal,
    batch_rows: usize,
) -> Result<Batches> {
    let mut config = SessionConfig::new().with_batch_size(batch_rows);
    config.options_mut().execution.sort_spill_reservation_bytes = 0;
    let (scalars, lambdas, aggregates, windows) = Default::default();
    let context = TaskContext::new(
        None,
        String::new(),
        config,
        scalars,
        lambdas,
        aggregates,
        windows,
        resources::of_task(scope.task(), on_refusal).map_err(unwrap_error)?,
    );

    let mut stream = Some(plan.execute(0, Arc::new(context)).map_err(unwrap_error)?);
    Ok(Box::new(iter::from_fn(move || {
        let Some(next) = pollster::block_on(stream.as_mut()?.next()) else {
            // The operator's memory is freed as soon as it has ended.
            stream = None;
            return None;
        };
        let renamed = |batch: RecordBatch| new_batch(batch.columns().to_vec(), batch.num_rows());
        Some(next.map(renamed).map_err(unwrap_error))
    })))
}

/// One of our streams, as DataFusion wants an input.
struct Input {
    schema: SchemaRef,
    /// DataFusion demands `Send`, though the stream never leaves the task's thread.
    batches: Mutex<Option<SendWrapper<Batches>>>,
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.fmt(out)
    }
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let mut batches = self.batches.lock().take();
        let next_batch = move || {
            let batch = match &mut batches {
                Some(batches) => batches.next()?,
                None => Err(runtime!("INTERNAL_ERROR", "An input was read twice.")),
            };
            let with_names = |batch: RecordBatch| {
                with_schema(schema.clone(), batch.columns().to_vec(), batch.num_rows())
            };
            Some(batch.and_then(with_names).map_err(wrap_error))
        };
        let stream = futures::stream::iter(iter::from_fn(next_batch).fuse());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream))
    }
}
