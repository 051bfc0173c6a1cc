//! Brings a stage's rows to the driver, a few partitions or a few pages at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::{Driver, Input, Job, JobResults, Mapping, Node, NodeBuilder};
use firesteel_tables::batches::{Batches, decode, flattened, listed};
use firesteel_types::{Origin, Result, runtime, with_stack};

use super::lineage::{Lineage, builder_after};
use crate::operators::pages::{FetchPage, PAGES_PER_PARTITION, WritePages};
use crate::operators::sinks::Collect;
use crate::physical::{PhysicalPlan, Work};

/// Set by a reader that keeps few of the rows, as `toLocalIterator` does. Any other holds the whole
/// result in the end, and so would gain nothing from the further jobs that pages take.
const PAGED_PROPERTY: &str = "firesteel.sql.pagedResult";
/// Each wave has this many times the partitions of the one before, up to its limit.
const WAVE_GROWTH: usize = 4;
/// How many partitions are cut into pages at once.
const PAGED_PARTITIONS: usize = 4;
/// With two, one job finds both the rows and the end of a small partition.
const PAGES_PER_JOB: usize = 2;

/// The jobs that fetch a result in order. Each is run and decoded before the next is asked for.
pub(super) trait ResultJobs {
    /// `None` after the last.
    fn next_job(&mut self) -> Option<Job>;

    /// The rows of the last job.
    fn decode(&mut self, results: JobResults) -> Result<Batches>;
}

/// The jobs for the rows of `plan`. Unless they are paged, each runs `wave` partitions.
pub(super) fn result_jobs(
    lineage: &Lineage<'_>,
    plan: &PhysicalPlan,
    wave: usize,
) -> Result<Box<dyn ResultJobs>> {
    let driver = lineage.context.driver();
    if !driver.local_properties().contains_key(PAGED_PROPERTY) || has_barrier(plan) {
        return Ok(Box::new(Waves::new(lineage.define_over(plan, &Collect)?, wave, wave)));
    }
    Ok(Box::new(Pages {
        driver: driver.clone(),
        rows: lineage.node_of(plan)?,
        origin: plan.origin.clone(),
        fetcher: None,
        partition: 0,
        page: 0,
        generation: Generation::default(),
    }))
}

/// Whether its tasks must all run at the same time.
fn has_barrier(plan: &PhysicalPlan) -> bool {
    matches!(&plan.work, Work::Python { call, .. } if call.is_barrier)
        || with_stack(|| plan.inputs.iter().any(|(input, _)| has_barrier(input)))
}

/// Which outputs of the earlier shuffles the first job saw.
#[derive(Default)]
struct Generation(Option<u64>);

impl Generation {
    /// The rows of a job, unless they might not fit with those that have been delivered.
    fn rows_of(&mut self, results: JobResults) -> Result<Batches> {
        if *self.0.get_or_insert(results.generation) != results.generation {
            return Err(runtime!(
                "",
                "Lost data was rebuilt differently after some rows had been delivered. Run the query again."
            ));
        }
        Ok(flattened(results.partitions.into_iter().map(|encoded| Ok(listed(decode(encoded)?.1)))))
    }
}

/// Computes a few partitions into pages, fetches those, and goes on to the next few.
struct Pages {
    driver: Driver,
    rows: Arc<Node>,
    origin: Origin,
    /// Its partitions are the pages of the current few. Dropping it frees those.
    fetcher: Option<Arc<Node>>,
    /// The partition of `rows` that is being fetched, and its next page.
    partition: usize,
    page: usize,
    generation: Generation,
}

impl Pages {
    /// The node that fetches the pages of the few partitions from the current one on.
    fn define_fetcher(&self) -> Arc<Node> {
        let end = self.rows.partitions().min(self.partition + PAGED_PARTITIONS);
        let partitions = end - self.partition;
        let pages = partitions * PAGES_PER_PARTITION;
        let chosen = Mapping::Groups((self.partition..end).map(|parent| vec![parent]).collect());
        let writer = self.driver.define(NodeBuilder {
            partitions,
            reducers: Some(pages),
            inputs: vec![Input::Narrow(self.rows.clone(), chosen)],
            ..builder_after(&self.rows, &WritePages, &self.origin, None)
        });
        // It reads nothing of `rows`. That input makes the shuffles beneath them count towards its
        // generation.
        let nothing = Mapping::Groups(vec![Vec::new(); pages].into());
        self.driver.define(NodeBuilder {
            partitions: pages,
            inputs: vec![Input::Shuffle(writer), Input::Narrow(self.rows.clone(), nothing)],
            ..builder_after(&self.rows, &FetchPage, &self.origin, None)
        })
    }
}

impl ResultJobs for Pages {
    fn next_job(&mut self) -> Option<Job> {
        if self.partition == self.rows.partitions() {
            return None;
        }
        let position_in_wave = self.partition % PAGED_PARTITIONS;
        if position_in_wave == 0 && self.page == 0 {
            self.fetcher = Some(self.define_fetcher());
        }
        let first = position_in_wave * PAGES_PER_PARTITION + self.page;
        let partitions = (first..first + PAGES_PER_JOB).collect();
        Some(Job { root: self.fetcher.clone()?, partitions, side_effects: false })
    }

    fn decode(&mut self, results: JobResults) -> Result<Batches> {
        if results.partitions.iter().any(|page| page.is_empty()) {
            self.partition += 1;
            self.page = 0;
        } else {
            self.page += PAGES_PER_JOB;
        }
        self.generation.rows_of(results)
    }
}

/// Runs a node's partitions in order, in jobs that grow.
struct Waves {
    root: Arc<Node>,
    next_partition: usize,
    wave: usize,
    max_wave: usize,
    generation: Generation,
}

impl Waves {
    fn new(root: Arc<Node>, first_wave: usize, max_wave: usize) -> Self {
        Self {
            root,
            next_partition: 0,
            wave: first_wave,
            max_wave,
            generation: Generation::default(),
        }
    }
}

impl ResultJobs for Waves {
    fn next_job(&mut self) -> Option<Job> {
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

    fn decode(&mut self, results: JobResults) -> Result<Batches> {
        self.generation.rows_of(results)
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
