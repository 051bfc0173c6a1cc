//! Actions: operators that run a job.

mod collect;
mod count;
mod fold;
mod for_each;
mod numbers;
mod order;
mod save;
mod search;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use bytes::Bytes;
pub use collect::LocalIter;
use firesteel_codec::Encoder;
use firesteel_engine::{Code, JobResults, NodeBuilder, Scope, Site};
pub use numbers::Stats;

use crate::rdd::ship;
use crate::stream::Stream;
use crate::{Error, ErrorKind, Rdd, Record, Result, Shared};

/// A job over a dataset, not yet run.
pub(crate) struct Job<'a, T> {
    rdd: &'a Rdd<T>,
    site: Site,
    partitions: Option<Vec<usize>>,
    side_effects: bool,
}

type Compute<S, T, R> = fn(&Arc<S>, &Scope, Stream<T>) -> Result<R>;
type Emit<S, T, R> = fn(&Arc<S>, &Scope, Stream<T>, &mut Results<R>) -> Result<()>;

/// What a task sends to the driver.
pub(crate) struct Results<R>(Encoder<R>);

impl<R: Shared> Results<R> {
    pub(crate) fn send<'a>(
        &mut self,
        scope: &Scope,
        mut each: impl Iterator<Item = &'a R>,
    ) -> Result<()> {
        each.try_for_each(|result| self.0.push(result))?;
        scope.task().check_result_size(self.0.len())
    }
}

impl<T: Record> Rdd<T> {
    pub(crate) fn job(&self, site: Site) -> Job<'_, T> {
        Job { rdd: self, site, partitions: None, side_effects: false }
    }
}

impl<T: Record> Job<'_, T> {
    pub(crate) fn on(self, partitions: Vec<usize>) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    fn with_side_effects(self) -> Self {
        Self { side_effects: true, ..self }
    }

    /// One result for each partition.
    pub(crate) fn run<S: Shared, R: Shared>(
        self,
        state: S,
        compute: Compute<S, T, R>,
    ) -> Result<Vec<R>> {
        let state = (Arc::new(state), Code(compute));
        let (results, _) = self.gather(state, |shipped, scope, input, results| {
            let (state, Code(compute)) = &**shipped;
            results.send(scope, [&compute(state, scope, input)?].into_iter())
        })?;
        Ok(results)
    }

    /// Any number of results for each partition, in order, and the job's generation.
    fn gather<S: Shared, R: Shared>(self, state: S, emit: Emit<S, T, R>) -> Result<(Vec<R>, u64)> {
        let operator = ship((Arc::new(state), Code(emit)), |shipped, scope| {
            let (state, Code(emit)) = &**shipped;
            let mut results = Results(Encoder::new());
            emit(state, scope, Stream::input(scope)?, &mut results)?;
            Ok(Bytes::from(results.0.take()))
        });
        let driver = self.rdd.cx.driver();
        let root = driver.define(NodeBuilder::after(&self.rdd.node, self.site, operator));
        let partitions = self.partitions.unwrap_or_else(|| (0..root.partitions()).collect());
        let job = firesteel_engine::Job { root, partitions, side_effects: self.side_effects };
        let JobResults { partitions, generation } = driver.run(job)?;
        let mut results = Vec::new();
        for chunk in partitions {
            firesteel_codec::decode_chunk(&chunk, &mut results)?;
        }
        Ok((results, generation))
    }

    /// The number of records in each partition.
    pub(crate) fn sizes(self) -> Result<Vec<u64>> {
        self.run((), |_, _, input| {
            let mut count = 0;
            input.for_each_batch(|batch| {
                count += batch.len() as u64;
                Ok(())
            })?;
            Ok(count)
        })
    }
}

/// Runs user code on the driver, so that a panic there fails the job as it would in a task.
pub(crate) fn guarded<R>(what: impl std::fmt::Display, work: impl FnOnce() -> R) -> Result<R> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = firesteel_engine::panic_message(&*payload);
        Error::new(ErrorKind::TaskFailed, format_args!("{what} panicked on the driver: {text}"))
    })
}
