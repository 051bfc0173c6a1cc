//! Runs one of DataFusion's operators on the task's own thread, with the executor's memory budget
//! and spill files. There is no async runtime: an input is always ready, since reading it blocks.

use std::fmt;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion_common::{DataFusionError, Result as FusionResult};
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::{MemoryPool, MemoryReservation};
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use datafusion_execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use firesteel_engine::{Scope, Task};
use firesteel_functions::{Attribute, physical};
use firesteel_store::{Extent, Reservation};
use firesteel_types::{Error, Result, runtime};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use send_wrapper::SendWrapper;

use super::batches::{Batches, new_batch, schema_of, with_schema};

/// An operator may always have this much, or it could not spill either.
const LEAST_MEMORY: usize = 16 << 20;
/// An aggregate holds all its keys in one array, whose offsets have 32 bits.
const MOST_MEMORY: usize = 1800 << 20;
const SPILL_CHUNK_BYTES: usize = 256 << 10;

pub(super) fn schema(columns: &[Attribute]) -> SchemaRef {
    schema_of(columns.iter().map(|attr| physical(&attr.ty)))
}

pub(super) fn column(columns: &[Attribute], attr: &Attribute) -> Arc<dyn PhysicalExpr> {
    column_at(
        columns
            .iter()
            .position(|it| it == attr)
            .unwrap_or_else(|| panic!("the plan has lost its column {attr}")),
    )
}

pub(super) fn column_at(at: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(datafusion_physical_expr::expressions::Column::new(&at.to_string(), at))
}

pub(super) fn theirs(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(super) fn ours(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(inner) if inner.is::<Error>() => {
            Error::from_text(&inner.to_string())
        }
        DataFusionError::ResourcesExhausted(_) => {
            runtime!(
                "UNABLE_TO_ACQUIRE_MEMORY",
                "One key's rows need more memory than a task has. Give the executors more, or fewer cores each."
            )
        }
        other => Error::from_text(&other.to_string()),
    }
}

struct Input(SchemaRef, Mutex<Option<SendWrapper<Batches>>>);

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, mut batches) = (self.0.clone(), self.1.lock().take());
        let next = move || {
            let batch = batches.as_mut().map_or_else(
                || Some(Err(runtime!("INTERNAL_ERROR", "An input was read twice."))),
                |it| it.next(),
            )?;
            Some(
                batch
                    .and_then(|it| {
                        with_schema(schema.clone(), it.columns().to_vec(), it.num_rows())
                    })
                    .map_err(theirs),
            )
        };
        Box::pin(RecordBatchStreamAdapter::new(
            self.0.clone(),
            futures::stream::iter(std::iter::from_fn(next).fuse()),
        ))
    }
}

pub(super) fn input(batches: Batches, schema: SchemaRef) -> Result<Arc<dyn ExecutionPlan>> {
    inputs([batches], schema)
}

/// Each is a partition of the one plan.
pub(super) fn inputs(
    parts: impl IntoIterator<Item = Batches>,
    schema: SchemaRef,
) -> Result<Arc<dyn ExecutionPlan>> {
    let part = |it| Arc::new(Input(schema.clone(), Mutex::new(Some(SendWrapper::new(it))))) as _;
    let parts = parts.into_iter().map(part).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, parts, None, [], false, None).map_err(ours)?))
}

/// An operator that cannot spill is counted, but never refused: the planner has seen that it fits.
pub(super) fn run(
    scope: &Scope,
    plan: impl ExecutionPlan,
    can_spill: bool,
    batch_rows: usize,
) -> Result<Batches> {
    run_partition(scope, Arc::new(plan), 0, can_spill, batch_rows)
}

pub(super) fn run_partition(
    scope: &Scope,
    plan: Arc<dyn ExecutionPlan>,
    partition: usize,
    can_spill: bool,
    batch_rows: usize,
) -> Result<Batches> {
    let task = scope.task();
    let pool = Pool::new(task, can_spill);
    let disk = DiskManagerBuilder::default()
        .with_mode(DiskManagerMode::Custom(Arc::new(Spills(task.clone()))))
        .with_max_temp_directory_size(u64::MAX);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .with_disk_manager_builder(disk)
        .build_arc()
        .map_err(ours)?;
    let mut config = SessionConfig::new().with_batch_size(batch_rows);
    let options = &mut config.options_mut().execution;
    options.sort_spill_reservation_bytes = 0;
    options.enable_nlj_coordinated_fallback = false;
    let (scalars, lambdas, aggregates, windows) = Default::default();
    let context = TaskContext::new(
        None,
        String::new(),
        config,
        scalars,
        lambdas,
        aggregates,
        windows,
        runtime,
    );
    let mut stream = Some(plan.execute(partition, Arc::new(context)).map_err(ours)?);
    drop(plan);
    Ok(Box::new(std::iter::from_fn(move || {
        let next = pollster::block_on(stream.as_mut()?.next());
        // Its memory is freed as soon as it has ended.
        stream.take_if(|_| next.is_none());
        Some(next?.map(|batch| new_batch(batch.columns().to_vec(), batch.num_rows())).map_err(ours))
    })))
}

pub(super) struct Pool {
    held: Mutex<(Reservation, usize)>,
    least: usize,
    /// So that the task's other operators get some.
    most: usize,
}

impl Pool {
    pub(super) fn new(task: &Task, can_spill: bool) -> Self {
        let least = if can_spill { LEAST_MEMORY } else { usize::MAX };
        let most = least.max(MOST_MEMORY.min(task.share_of_budget() / 2));
        Self { held: Mutex::new((task.reservation(), 0)), least, most }
    }

    pub(super) fn try_add(&self, more: usize) -> bool {
        self.resize(|bytes| bytes + more, true)
    }

    fn resize(&self, change: impl FnOnce(usize) -> usize, may_refuse: bool) -> bool {
        let mut held = self.held.lock();
        let bytes = change(held.1);
        let is_granted =
            (bytes <= self.most && held.0.try_resize(bytes)) || bytes <= self.least || !may_refuse;
        held.1 = if is_granted { bytes } else { held.1 };
        is_granted
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "the executor's budget"
    }

    fn grow(&self, _: &MemoryReservation, more: usize) {
        self.resize(|bytes| bytes + more, false);
    }

    fn shrink(&self, _: &MemoryReservation, less: usize) {
        self.resize(|bytes| bytes - less, false);
    }

    fn try_grow(&self, _: &MemoryReservation, more: usize) -> FusionResult<()> {
        self.try_add(more)
            .then_some(())
            .ok_or_else(|| DataFusionError::ResourcesExhausted(self.name().into()))
    }

    fn reserved(&self) -> usize {
        self.held.lock().1
    }
}

struct Spills(Task);

#[derive(Clone)]
struct Spill {
    task: Task,
    file: firesteel_store::SpillFile,
    /// With their total length.
    extents: Arc<Mutex<(Vec<Extent>, u64)>>,
}

struct Writer(Spill, Vec<u8>);

impl TempFileFactory for Spills {
    fn create_temp_file(&self, _: &str) -> FusionResult<Arc<dyn SpillFile>> {
        let file = self.0.spill_file().map_err(io::Error::other)?;
        Ok(Arc::new(Spill { task: self.0.clone(), file, extents: Arc::default() }))
    }
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        Some(self.extents.lock().1)
    }

    fn read_stream(&self) -> FusionResult<Pin<Box<dyn Stream<Item = FusionResult<Bytes>> + Send>>> {
        let (spill, extents) = (self.clone(), self.extents.lock().0.clone());
        let read = move |extent| {
            Ok(spill
                .file
                .read(extent)
                .map_err(|error| io::Error::other(spill.task.block_lost(error)))?)
        };
        Ok(Box::pin(futures::stream::iter(extents.into_iter().map(read))))
    }

    fn open_writer(&self) -> FusionResult<Box<dyn SpillWriter>> {
        Ok(Box::new(Writer(self.clone(), Vec::new())))
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(SPILL_CHUNK_BYTES - self.1.len());
        self.1.extend_from_slice(&bytes[..taken]);
        if self.1.len() == SPILL_CHUNK_BYTES { self.flush() } else { Ok(()) }.map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.1.is_empty() {
            self.0.task.check().map_err(io::Error::other)?;
            let mut extents = self.0.extents.lock();
            extents.0.push(self.0.file.append(&self.1).map_err(io::Error::other)?);
            extents.1 += self.1.len() as u64;
            self.1.clear();
        }
        Ok(())
    }
}

impl SpillWriter for Writer {
    fn finish(&mut self) -> FusionResult<()> {
        Ok(self.flush()?)
    }
}
