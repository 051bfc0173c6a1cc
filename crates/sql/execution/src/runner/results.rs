//! Brings a stage's rows to the driver, a few partitions at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::{Job, JobResults, Node};
use firesteel_tables::batches::{Batches, decode, flattened, listed};
use firesteel_types::{Result, runtime};

/// Each wave has this many times the partitions of the one before, up to its limit.
const WAVE_GROWTH: usize = 4;

/// Runs a node's partitions in order, in jobs that grow.
pub(super) struct Waves {
    root: Arc<Node>,
    next_partition: usize,
    wave: usize,
    max_wave: usize,
    /// Which outputs of the earlier shuffles the first wave saw.
    generation: Option<u64>,
}

impl Waves {
    pub(super) fn new(root: Arc<Node>, first_wave: usize, max_wave: usize) -> Self {
        Self { root, next_partition: 0, wave: first_wave, max_wave, generation: None }
    }

    pub(super) fn next_job(&mut self) -> Option<Job> {
        let end = self.next_partition.saturating_add(self.wave).min(self.root.partitions());
        let partitions: Vec<usize> = (self.next_partition..end).collect();
        self.next_partition = end;
        self.wave = self.wave.saturating_mul(WAVE_GROWTH).min(self.max_wave);
        (!partitions.is_empty()).then(|| Job {
            root: self.root.clone(),
            partitions,
            side_effects: false,
        })
    }

    /// The rows of the last job.
    pub(super) fn decode(&mut self, results: JobResults) -> Result<Batches> {
        if *self.generation.get_or_insert(results.generation) != results.generation {
            return Err(runtime!(
                "",
                "Lost data was rebuilt differently after some rows had been delivered. Run the query again."
            ));
        }
        Ok(flattened(results.partitions.into_iter().map(|encoded| Ok(listed(decode(encoded)?.1)))))
    }
}

/// Gathers a node's rows, or with a limit its first ones.
pub(super) struct FirstRows {
    waves: Waves,
    batches: Vec<RecordBatch>,
    missing_rows: usize,
}

impl FirstRows {
    /// With a limit it starts with one partition, since that is often enough.
    pub(super) fn new(root: Arc<Node>, limit: Option<usize>, max_wave: usize) -> Self {
        let first_wave = if limit.is_some() { 1 } else { usize::MAX };
        Self {
            waves: Waves::new(root, first_wave, max_wave),
            batches: Vec::new(),
            missing_rows: limit.unwrap_or(usize::MAX),
        }
    }

    /// `None` once it has all the rows that it needs or can get.
    pub(super) fn next_job(&mut self) -> Option<Job> {
        if self.missing_rows == 0 { None } else { self.waves.next_job() }
    }

    pub(super) fn add(&mut self, results: JobResults) -> Result<()> {
        for batch in self.waves.decode(results)? {
            if self.missing_rows == 0 {
                break;
            }
            let batch = batch?;
            let kept = batch.num_rows().min(self.missing_rows);
            self.missing_rows -= kept;
            self.batches.push(batch.slice(0, kept));
        }
        Ok(())
    }

    pub(super) fn into_batches(self) -> Vec<RecordBatch> {
        self.batches
    }
}
