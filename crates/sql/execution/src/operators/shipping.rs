//! Sends an operator to executors, and runs it there as a node of the engine's lineage graph.
//!
//! What all operators have in common happens here: metering, cancellation between batches, dropping
//! the columns that nothing reads, and naming the user's line in errors.

use std::iter;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::events::MeterId;
use firesteel_engine::{Computed, ErrorKind, Meter, Operator, Scope, Shipped};
use firesteel_tables::batches::{Batches, picked};
use firesteel_types::{Error, OrFail, Origin, on_large_stack};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// An operator of this many bytes may hold expressions too deep to decode on an ordinary stack.
const LARGE_OPERATOR_BYTES: usize = 4096;

/// How an operator fits into its plan.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Wiring {
    /// Which of its columns go on, and in what order, if not all as they are.
    pub(crate) projection: Option<Vec<usize>>,
    pub(crate) meter: Option<MeterId>,
    pub(crate) origin: Origin,
}

/// Encodes an operator for executors. Every operator that derives serde's traits has this.
pub(crate) trait Ship {
    fn ship(&self, wiring: Wiring) -> firesteel_engine::Result<Shipped<dyn Operator>>;
}

impl<T: PhysicalOperator + Serialize + DeserializeOwned + 'static> Ship for T {
    fn ship(&self, wiring: Wiring) -> firesteel_engine::Result<Shipped<dyn Operator>> {
        // It is encoded by itself, so that a large one can be decoded where there is stack for it.
        let encoded = Bytes::from(firesteel_codec::encode(self)?);
        Shipped::<dyn Operator>::new((encoded, wiring), |(encoded, wiring)| {
            let decode = || Ok(Arc::new(firesteel_codec::decode::<T>(&encoded)?) as _);
            let is_large = encoded.len() >= LARGE_OPERATOR_BYTES;
            let operator = if is_large { on_large_stack(decode) } else { decode() };
            Arc::new(Received { operator, wiring })
        })
    }
}

/// An operator that has arrived in an executor.
struct Received {
    operator: firesteel_engine::Result<Arc<dyn PhysicalOperator>>,
    wiring: Wiring,
}

impl Operator for Received {
    fn compute(&self, scope: &Scope) -> firesteel_engine::Result<Computed> {
        let operator = self.operator.clone()?;
        let meter = self.wiring.meter.map(|id| scope.task().meter(id));
        let context = OperatorContext { scope: scope.clone(), meter };
        let output = timed(context.meter.as_ref(), || operator.execute(&context))
            .map_err(|error| to_engine_error(&error.raised_by(&self.wiring.origin)))?;
        Ok(match output {
            Output::Batches(batches) => Computed::Records(Box::new(self.wire(batches, context))),
            Output::Frames(frames) => Computed::Records(Box::new(frames)),
            Output::Shuffle(writer) => Computed::Shuffle(writer),
            Output::Result(bytes) => Computed::Result(bytes),
        })
    }
}

impl Received {
    /// Wraps an operator's output. No empty batch comes out, so no operator need expect one.
    fn wire(&self, batches: Batches, context: OperatorContext) -> Batches {
        let mut batches = match &self.wiring.projection {
            Some(positions) => picked(batches, positions.clone()),
            None => batches,
        };
        let origin = self.wiring.origin.clone();
        let OperatorContext { scope, meter } = context;
        let mut next_batch = move || {
            loop {
                scope.task().check().or_fail()?;
                let next = timed(meter.as_ref(), || Scope::with_stack(|| batches.next()));
                let Some(batch) = next.transpose()? else { return Ok(None) };
                if batch.num_rows() > 0 {
                    if let Some(meter) = &meter {
                        meter.add_rows(batch.num_rows());
                    }
                    return Ok(Some(batch));
                }
            }
        };
        Box::new(iter::from_fn(move || {
            next_batch().map_err(|error: Error| error.raised_by(&origin)).transpose()
        }))
    }
}

fn timed<R>(meter: Option<&Meter>, work: impl FnOnce() -> R) -> R {
    match meter {
        Some(meter) => meter.time(work),
        None => work(),
    }
}

/// Converts an error that a task has met.
///
/// One with a class comes from the data, so another attempt would only repeat it. A file that could
/// not be read is the exception, since its storage may recover.
pub fn to_engine_error(error: &Error) -> firesteel_engine::Error {
    let converted = firesteel_engine::Error::new(ErrorKind::Traceback, error.to_text());
    let may_pass = error.class().is_empty() || error.class().starts_with("FAILED_READ_FILE");
    if may_pass { converted } else { converted.permanent() }
}
