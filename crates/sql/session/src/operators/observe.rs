//! Measures rows as they pass, and reports to the driver through an accumulator.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Error, Scope, Task, Update};
use firesteel_functions::Attribute;
use firesteel_plan::AggregateCall;
use firesteel_types::{OrFail, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::aggregate::{self, AggregateMode};
use super::batches::{self, Batches, decode, encode, listed};

/// A pass's states are merged whenever they have doubled, and grown by this much besides.
const UNMERGED_BYTES: usize = 256 << 10;

/// The first aggregate of some metrics.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Observing {
    pub(crate) accumulator: u64,
    /// Where the input has each of `arguments`.
    pub(crate) positions: Vec<usize>,
    pub(crate) arguments: Vec<Attribute>,
    pub(crate) keys: Vec<Attribute>,
    pub(crate) calls: Vec<AggregateCall>,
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

/// The driver's side. A partition that was read more than once counts once, by its longest pass.
#[derive(Default)]
pub(crate) struct PartialMetrics(Mutex<BTreeMap<usize, Pass>>);

impl Observing {
    /// Each batch is reported before it goes on, since a limit may never ask for the next.
    pub(super) fn run(&self, scope: &Scope, input: Batches) -> Batches {
        let (observing, scope) = (self.clone(), scope.clone());
        let mut place = 0;
        Task::update_accumulator(self.accumulator, |passes: &mut Passes| {
            place = passes.0.len();
            passes.0.push(Pass { partition: scope.partition(), ..Pass::default() });
        });
        let (mut bytes, mut merged_bytes) = (0, 0);
        Box::new(input.map(move |batch| {
            let batch = batch?;
            let arguments =
                batches::picked(listed(vec![batch.clone()]), observing.positions.clone());
            let mut states = observing.aggregate(&scope, arguments, AggregateMode::Partial)?;
            bytes += states.iter().map(batches::size).sum::<usize>();
            let needs_merging = bytes > 2 * merged_bytes + UNMERGED_BYTES;
            Task::update_accumulator(observing.accumulator, |passes: &mut Passes| {
                let pass = &mut passes.0[place];
                pass.rows += batch.num_rows() as u64;
                pass.states.append(&mut states);
                if needs_merging {
                    states = std::mem::take(&mut pass.states);
                }
            });
            if needs_merging {
                let unmerged = listed(states);
                let merged = observing.aggregate(&scope, unmerged, AggregateMode::Merge)?;
                merged_bytes = merged.iter().map(batches::size).sum();
                bytes = merged_bytes;
                scope.task().check_result_size(bytes).or_fail()?;
                Task::update_accumulator(observing.accumulator, |passes: &mut Passes| {
                    passes.0[place].states = merged;
                });
            }
            Ok(batch)
        }))
    }

    fn aggregate(
        &self,
        scope: &Scope,
        input: Batches,
        mode: AggregateMode,
    ) -> Result<Vec<RecordBatch>> {
        if self.keys.is_empty() && self.calls.is_empty() {
            return Ok(Vec::new());
        }
        aggregate::run(scope, input, mode, &self.arguments, &self.keys, &self.calls)?.collect()
    }
}

impl Update for Passes {
    fn encode(&self) -> firesteel_engine::Result<Bytes> {
        let mut encoded = Vec::new();
        for Pass { partition, rows, states } in &self.0 {
            let whole = states.first().map(|first| concat_batches(first.schema_ref(), states));
            let whole = whole.transpose().map_err(Error::other)?;
            encoded.push((*partition, *rows, encode(whole.as_slice()).map_err(Error::other)?));
        }
        Ok(firesteel_codec::encode(&encoded)?.into())
    }
}

impl AccumulatorCell for PartialMetrics {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        for (partition, rows, states) in
            firesteel_codec::decode::<Vec<(usize, u64, Bytes)>>(update)?
        {
            let (_, states) = decode(states).map_err(Error::other)?;
            let mut passes = self.0.lock();
            let known = passes.entry(partition).or_default();
            if rows > known.rows {
                *known = Pass { partition, rows, states };
            }
        }
        Ok(())
    }
}

impl PartialMetrics {
    /// Also gives the id of its accumulator.
    pub(crate) fn register(driver: &Driver) -> (Arc<Self>, u64) {
        let metrics = Arc::<Self>::default();
        let id = driver.register_accumulator(Arc::downgrade(&metrics) as _);
        (metrics, id)
    }

    pub(crate) fn rows(&self) -> u64 {
        self.0.lock().values().map(|pass| pass.rows).sum()
    }

    /// In the order of the partitions.
    pub(crate) fn states(&self) -> Vec<RecordBatch> {
        self.0.lock().values().flat_map(|pass| pass.states.clone()).collect()
    }
}
