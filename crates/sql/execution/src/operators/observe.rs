//! Measures rows as they pass, and reports to the driver through an accumulator.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Error, Scope, Task, Update};
use firesteel_tables::batches::{decode, encode, listed, new_batch, size};
use firesteel_types::{OrFail, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::aggregate::{AggregateMode, HashAggregate};
use super::{OperatorContext, Output, PhysicalOperator, columns_at};

/// A pass's states are merged whenever they have doubled, and grown by this much besides.
const UNMERGED_BYTES: usize = 256 << 10;

/// Passes its rows on, and does the partial part of its metrics' first aggregate.
#[derive(Serialize, Deserialize)]
pub(crate) struct Observe {
    pub(crate) name: String,
    /// The id of the [`ObservedStates`] in the driver.
    pub(crate) accumulator: u64,
    /// Where the input has the aggregate's columns.
    pub(crate) argument_positions: Vec<usize>,
    pub(crate) aggregate: HashAggregate,
}

impl PhysicalOperator for Observe {
    fn name(&self) -> &'static str {
        "CollectMetrics"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let input = context.input(0)?;
        let mut observer = Observer::start(self, context.scope.clone());
        // Each batch is reported before it goes on, since a limit may never ask for the next.
        Ok(Output::Batches(Box::new(input.map(move |batch| {
            let batch = batch?;
            observer.measure(&batch)?;
            Ok(batch)
        }))))
    }
}

impl Display for Observe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "CollectMetrics {}", self.name)
    }
}

/// What one reading of one partition has measured.
#[derive(Default)]
struct Pass {
    partition: usize,
    rows: u64,
    /// The aggregate's partial states.
    states: Vec<RecordBatch>,
}

/// A task's passes. It has several if it reads several partitions, or one of them twice.
#[derive(Default)]
struct Passes(Vec<Pass>);

/// Fills in one [`Pass`], which is kept among its task's accumulator updates.
struct Observer {
    operator: Arc<Observe>,
    scope: Scope,
    pass_index: usize,
    state_bytes: usize,
    /// The size of the states when they were last merged.
    merged_bytes: usize,
}

impl Observer {
    fn start(operator: Arc<Observe>, scope: Scope) -> Self {
        let mut pass_index = 0;
        Task::update_accumulator(operator.accumulator, |passes: &mut Passes| {
            pass_index = passes.0.len();
            passes.0.push(Pass { partition: scope.partition(), ..Pass::default() });
        });
        Self { operator, scope, pass_index, state_bytes: 0, merged_bytes: 0 }
    }

    fn measure(&mut self, batch: &RecordBatch) -> Result<()> {
        let arguments = columns_at(batch, &self.operator.argument_positions);
        let arguments = new_batch(arguments, batch.num_rows());
        let states = self.aggregate(vec![arguments], AggregateMode::Partial)?;
        self.state_bytes += states.iter().map(size).sum::<usize>();
        self.update_pass(|pass| {
            pass.rows += batch.num_rows() as u64;
            pass.states.extend(states);
        });
        if self.state_bytes > 2 * self.merged_bytes + UNMERGED_BYTES {
            self.merge_states()?;
        }
        Ok(())
    }

    fn merge_states(&mut self) -> Result<()> {
        let mut states = Vec::new();
        self.update_pass(|pass| states = mem::take(&mut pass.states));
        let merged = self.aggregate(states, AggregateMode::Merge)?;
        self.merged_bytes = merged.iter().map(size).sum();
        self.state_bytes = self.merged_bytes;
        self.scope.task().check_result_size(self.state_bytes).or_fail()?;
        self.update_pass(|pass| pass.states = merged);
        Ok(())
    }

    fn aggregate(&self, input: Vec<RecordBatch>, mode: AggregateMode) -> Result<Vec<RecordBatch>> {
        let aggregate = &self.operator.aggregate;
        if aggregate.keys.is_empty() && aggregate.calls.is_empty() {
            return Ok(Vec::new());
        }
        aggregate.in_mode(mode).aggregate(&self.scope, listed(input)).collect()
    }

    fn update_pass(&self, change: impl FnOnce(&mut Pass)) {
        Task::update_accumulator(self.operator.accumulator, |passes: &mut Passes| {
            change(&mut passes.0[self.pass_index]);
        });
    }
}

/// A pass on its way to the driver, with its states as an Arrow stream.
#[derive(Serialize, Deserialize)]
struct EncodedPass {
    partition: usize,
    rows: u64,
    states: Bytes,
}

impl Update for Passes {
    fn encode(&self) -> firesteel_engine::Result<Bytes> {
        let mut encoded = Vec::new();
        for Pass { partition, rows, states } in &self.0 {
            let joined = states.first().map(|first| concat_batches(first.schema_ref(), states));
            let joined = joined.transpose().map_err(Error::other)?;
            let states = encode(joined.as_slice()).map_err(Error::other)?;
            encoded.push(EncodedPass { partition: *partition, rows: *rows, states });
        }
        Ok(firesteel_codec::encode(&encoded)?.into())
    }
}

/// The driver's side. A partition that was read more than once counts once, by its longest pass.
#[derive(Default)]
pub(crate) struct ObservedStates(Mutex<BTreeMap<usize, Pass>>);

impl ObservedStates {
    /// Also gives the id of its accumulator.
    pub(crate) fn register(driver: &Driver) -> (Arc<Self>, u64) {
        let states = Arc::<Self>::default();
        let id = driver.register_accumulator(Arc::downgrade(&states) as _);
        (states, id)
    }

    /// How many rows have been measured.
    pub(crate) fn rows(&self) -> u64 {
        self.0.lock().values().map(|pass| pass.rows).sum()
    }

    /// The partial states, in the order of the partitions.
    pub(crate) fn batches(&self) -> Vec<RecordBatch> {
        self.0.lock().values().flat_map(|pass| pass.states.clone()).collect()
    }
}

impl AccumulatorCell for ObservedStates {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        for EncodedPass { partition, rows, states } in firesteel_codec::decode::<Vec<_>>(update)? {
            let (_, states) = decode(states).map_err(Error::other)?;
            let mut passes = self.0.lock();
            let longest = passes.entry(partition).or_default();
            if rows > longest.rows {
                *longest = Pass { partition, rows, states };
            }
        }
        Ok(())
    }
}
