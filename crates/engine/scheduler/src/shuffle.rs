//! The record of one shuffle's map outputs.
//!
//! It takes a few dozen bytes for each map. Sizes by reducer are kept only for shuffles small enough
//! to place reducers by them, so there is never a large table of maps by reducers.

use std::collections::BTreeSet;

use crate::{AttemptId, ExecutorId, JobId, Map, MapOutput};

/// With this many maps or reducers, a reducer's input is taken to be spread evenly.
const TOO_WIDE_FOR_SIZES: usize = 1000;

/// What is remembered of a map even while its output is lost.
#[derive(Clone, Copy, Default)]
struct Trace {
    fingerprint: Option<u64>,
    counted_by: Option<JobId>,
}

pub(crate) struct Shuffle {
    outputs: Vec<Option<MapOutput>>,
    missing: usize,
    traces: Vec<Trace>,
    by_executor: Map<ExecutorId, Vec<usize>>,
    /// By map, then reducer. Floats halve the table, and never round a block down to nothing.
    sizes: Option<Vec<Box<[f32]>>>,
    /// Attempts with a lower id were planned before the latest output was registered.
    pub current_from: AttemptId,
    /// Whether an attempt has been started on these outputs since they were last rolled back.
    pub consumed: bool,
}

impl Shuffle {
    pub fn new(maps: usize, reducers: usize, reduce_locality: bool) -> Self {
        let wants_sizes = reduce_locality && maps.max(reducers) < TOO_WIDE_FOR_SIZES;
        Self {
            outputs: vec![None; maps],
            missing: maps,
            traces: vec![Trace::default(); maps],
            by_executor: Map::default(),
            sizes: wants_sizes.then(|| vec![Box::default(); maps]),
            current_from: AttemptId(0),
            consumed: false,
        }
    }

    pub fn outputs(&self) -> &[Option<MapOutput>] {
        &self.outputs
    }

    pub fn missing(&self) -> usize {
        self.missing
    }

    pub fn wants_sizes(&self) -> bool {
        self.sizes.is_some()
    }

    pub fn holders(&self) -> impl Iterator<Item = ExecutorId> + '_ {
        self.by_executor.keys().copied()
    }

    pub fn is_held_by(&self, executor: ExecutorId) -> bool {
        self.by_executor.contains_key(&executor)
    }

    /// How many of a reducer's bytes each holder has.
    pub fn bytes_for(&self, reducer: usize) -> impl Iterator<Item = (ExecutorId, f64)> + '_ {
        self.sizes.iter().flat_map(move |sizes| {
            self.by_executor.iter().map(move |(&executor, maps)| {
                let sizes = maps.iter().filter_map(|&map| sizes[map].get(reducer));
                (executor, sizes.map(|&bytes| f64::from(bytes)).sum())
            })
        })
    }

    /// Registers the output of a missing map. True if it differs from the one that it replaces.
    pub fn register(
        &mut self,
        map: usize,
        output: MapOutput,
        fingerprint: u64,
        sizes: &[u64],
    ) -> bool {
        self.outputs[map] = Some(output);
        self.missing -= 1;
        self.by_executor.entry(output.executor).or_default().push(map);
        if let Some(table) = &mut self.sizes {
            table[map] = sizes.iter().map(|&bytes| bytes as f32).collect();
        }
        self.traces[map]
            .fingerprint
            .replace(fingerprint)
            .is_some_and(|former| former != fingerprint)
    }

    /// Gives a map's accumulator updates to `job`, unless some job has had them.
    pub fn count_once(&mut self, map: usize, job: JobId) -> bool {
        let counted_by = &mut self.traces[map].counted_by;
        let first = counted_by.is_none();
        counted_by.get_or_insert(job);
        first
    }

    pub fn unregister(&mut self, map: usize) {
        let Some(output) = self.outputs[map].take() else { return };
        self.missing += 1;
        if let Some(maps) = self.by_executor.get_mut(&output.executor) {
            maps.retain(|&held| held != map);
            if maps.is_empty() {
                self.by_executor.remove(&output.executor);
            }
        }
    }

    /// Unregisters all that an executor holds, and returns it by map.
    pub fn unregister_executor(&mut self, executor: ExecutorId) -> Vec<(usize, MapOutput)> {
        let maps = self.by_executor.remove(&executor).unwrap_or_default();
        self.missing += maps.len();
        maps.into_iter().filter_map(|map| Some((map, self.outputs[map].take()?))).collect()
    }

    /// Forgets what the maps wrote, once all that read it has been rolled back. Returns the jobs
    /// that must give up their accumulator updates; those of ended jobs have been applied for good.
    pub fn start_afresh(&mut self, is_live: impl Fn(JobId) -> bool) -> BTreeSet<JobId> {
        self.consumed = false;
        let mut jobs = BTreeSet::new();
        for trace in &mut self.traces {
            trace.fingerprint = None;
            jobs.extend(trace.counted_by.take_if(|job| is_live(*job)));
        }
        jobs
    }
}
