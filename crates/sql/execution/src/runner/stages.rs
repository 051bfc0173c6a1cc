//! Submits every stage that is ready, and has the planner go on whenever one ends.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use firesteel_engine::{Job, JobResults, JobSet, JobTicket, Node, Query, Readings};
use firesteel_tables::Transaction;
use firesteel_types::{Error, OrFail, Result};
use foldhash::HashMap;

use super::caches::define_cache;
use super::lineage::Lineage;
use super::results::{FirstRows, result_jobs};
use crate::operators::exchange::ShuffleSizeCounter;
use crate::operators::sinks::{Collect, Discard, WriteRows};
use crate::physical::{Outline, PhysicalPlan, Stage, StageKind, StageOutput, Work};
use crate::planner::{Mode, PhysicalPlanner};

/// A query that ends within this time is shown only once, with its final plan.
const PUBLISHING_INTERVAL: Duration = Duration::from_millis(100);
/// Drawing a plan for the UI takes at most one part in this many of the driver's time.
const PUBLISHING_TIME_PARTS: u32 = 20;
const MAX_PUBLISHED_LINES: usize = 500;
/// Each stage has a task or more, so this many for each slot keep the cluster busy.
const RUNNING_STAGES_PER_SLOT: usize = 8;
/// How many partitions for each slot are in the driver at once, while a result is streamed.
const STREAMED_PARTITIONS_PER_SLOT: usize = 4;

pub(super) struct StageRunner<'a> {
    lineage: Lineage<'a>,
    planner: PhysicalPlanner<'a>,
    query: &'a Query,
    /// Dropping the runner cancels these, so one stage's failure stops the others.
    jobs: JobSet<'a>,
    /// The write that the query's last stage does. It comes after the jobs, so that it is aborted
    /// only once they have been cancelled.
    transaction: Option<Box<dyn Transaction>>,
    queued: VecDeque<Rc<Stage>>,
    running: HashMap<JobTicket, (Rc<Stage>, Progress)>,
    last_stage: Option<Rc<PhysicalPlan>>,
    /// Whether the plan has changed since the UI was last given it.
    is_plan_stale: bool,
    next_publication: Instant,
}

/// What is needed to finish a stage when its job ends.
enum Progress {
    Shuffle { buckets: Arc<Node>, size_counter: Arc<ShuffleSizeCounter> },
    Collect(FirstRows),
    FillCache,
}

impl<'a> StageRunner<'a> {
    pub(super) fn new(
        lineage: Lineage<'a>,
        planner: PhysicalPlanner<'a>,
        query: &'a Query,
        transaction: Option<Box<dyn Transaction>>,
    ) -> Self {
        Self {
            jobs: JobSet::new(lineage.context.driver()),
            lineage,
            planner,
            query,
            transaction,
            queued: VecDeque::new(),
            running: HashMap::default(),
            last_stage: None,
            is_plan_stale: true,
            next_publication: Instant::now() + PUBLISHING_INTERVAL,
        }
    }

    pub(super) fn lineage(&self) -> &Lineage<'a> {
        &self.lineage
    }

    pub(super) fn readings(&self) -> Readings {
        self.query.readings()
    }

    /// Runs every stage that the last one depends on, and gives the plan of the last.
    pub(super) fn run_to_last_stage(&mut self) -> Result<Rc<PhysicalPlan>> {
        loop {
            self.lineage.context.check_cancelled()?;
            let last_stage = self.planner.advance()?;
            self.is_plan_stale = true;
            if let Some(plan) = last_stage {
                self.last_stage = Some(plan.clone());
                return Ok(plan);
            }
            self.queued.extend(self.planner.take_ready_stages());
            if !self.start_queued_stages()? {
                self.finish_some_stages()?;
            }
        }
    }

    /// Says whether any of them has ended at once, without a job.
    fn start_queued_stages(&mut self) -> Result<bool> {
        let max_running = self.lineage.context.slots() * RUNNING_STAGES_PER_SLOT;
        let mut has_one_ended = false;
        while self.running.len() < max_running
            && let Some(stage) = self.queued.pop_front()
        {
            self.start(&stage)?;
            has_one_ended |= stage.output.get().is_some();
        }
        Ok(has_one_ended)
    }

    fn start(&mut self, stage: &Rc<Stage>) -> Result<()> {
        match &stage.kind {
            StageKind::Shuffle { partitioner, buckets } => {
                let nodes = self.lineage.define_shuffle(stage, partitioner, *buckets)?;
                let job = Job { root: nodes.action, partitions: vec![0], side_effects: false };
                self.submit(
                    stage,
                    job,
                    Progress::Shuffle { buckets: nodes.buckets, size_counter: nodes.size_counter },
                )
            }
            StageKind::Collect { limit } => {
                let root = self.lineage.define_over(&stage.plan, &Collect)?;
                self.continue_collecting(
                    stage,
                    FirstRows::new(root, *limit, self.streamed_partitions()),
                )
            }
            StageKind::FillCache => {
                let job = Job::all(self.lineage.define_over(&stage.plan, &Discard)?);
                self.submit(stage, job, Progress::FillCache)
            }
            StageKind::DefineCache(cache) => {
                end(stage, StageOutput::Cache(define_cache(&self.lineage, cache, &stage.plan)?));
                Ok(())
            }
        }
    }

    fn continue_collecting(&mut self, stage: &Rc<Stage>, mut rows: FirstRows) -> Result<()> {
        match rows.next_job() {
            Some(job) => self.submit(stage, job, Progress::Collect(rows)),
            None => {
                end(stage, StageOutput::Rows(rows.into_batches().into()));
                Ok(())
            }
        }
    }

    fn submit(&mut self, stage: &Rc<Stage>, job: Job, progress: Progress) -> Result<()> {
        let ticket = self.submit_job(job)?;
        self.running.insert(ticket, (stage.clone(), progress));
        Ok(())
    }

    fn submit_job(&mut self, job: Job) -> Result<JobTicket> {
        let ticket = self.jobs.submit(job).or_fail()?;
        // A request that is cancelled from now on cancels the job too. This covers one before.
        self.lineage.context.check_cancelled()?;
        Ok(ticket)
    }

    /// Waits for a job, and also takes any others that have ended, so that one pass of the planner
    /// serves them all.
    fn finish_some_stages(&mut self) -> Result<()> {
        let mut ended = Some(self.wait());
        while let Some((ticket, results)) = ended {
            let results = self.checked(results)?;
            let (stage, progress) = self.running.remove(&ticket).expect("each job is a stage's");
            match progress {
                Progress::Shuffle { buckets, size_counter } => {
                    end(&stage, StageOutput::Shuffle { buckets, size: size_counter.total() });
                }
                Progress::Collect(mut rows) => {
                    rows.add(results)?;
                    self.continue_collecting(&stage, rows)?;
                }
                Progress::FillCache => end(&stage, StageOutput::Done),
            }
            self.start_queued_stages()?;
            ended = self.jobs.wait(Duration::ZERO);
        }
        Ok(())
    }

    /// Waits for the next job to end, and meanwhile keeps the UI's plan up to date.
    fn wait(&mut self) -> (JobTicket, firesteel_engine::Result<JobResults>) {
        assert!(!self.jobs.is_empty(), "the planner waits for a stage that is not running");
        loop {
            let now = Instant::now();
            if now >= self.next_publication {
                self.publish_plan();
            }
            let timeout =
                if self.is_plan_stale { self.next_publication - now } else { Duration::MAX };
            if let Some(ended) = self.jobs.wait(timeout) {
                return ended;
            }
        }
    }

    fn checked(&mut self, results: firesteel_engine::Result<JobResults>) -> Result<JobResults> {
        let results = results.map_err(|error| {
            if error.kind() == firesteel_engine::ErrorKind::Cancelled {
                // A job can be cancelled from the UI or by its group, and its request knows nothing of that.
                self.publish_plan();
                self.query.cancel(&error);
            }
            Error::from_text(&error.to_string())
        })?;
        self.lineage.context.check_results()?;
        Ok(results)
    }

    pub(super) fn run_job(&mut self, job: Job) -> Result<JobResults> {
        self.submit_job(job)?;
        let (_, results) = self.wait();
        self.checked(results)
    }

    /// Runs the last stage: it writes and commits, or streams its rows to `sink`.
    pub(super) fn deliver(
        &mut self,
        last_stage: &PhysicalPlan,
        sink: &mut dyn FnMut(RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if let Work::Write = last_stage.work {
            return self.write(last_stage);
        }
        let wave = self.streamed_partitions();
        let mut waves = result_jobs(&self.lineage, last_stage, wave)?;
        while let Some(job) = waves.next_job() {
            let results = self.run_job(job)?;
            for batch in waves.decode(results)? {
                if sink(batch?)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, write: &PhysicalPlan) -> Result<()> {
        let context = self.lineage.context;
        let driver = context.driver();
        let writer = self.transaction.as_ref().expect("a write has begun").writer()?;
        let meter = *write.meter.get_or_init(|| driver.new_meter());
        let rows = self.lineage.node_of(&write.inputs[0].0)?;
        let builder =
            super::lineage::builder_after(&rows, &WriteRows(writer), &write.origin, Some(meter));
        let staged = self.run_job(Job::all(driver.define(builder)))?.partitions;

        // A commit can take long, and this thread cannot show the plan while it does.
        self.publish_plan();
        let transaction = self.transaction.take().expect("a write has begun");
        self.query.time(meter, || transaction.commit(context, staged))
    }

    fn streamed_partitions(&self) -> usize {
        self.lineage.context.slots() * STREAMED_PARTITIONS_PER_SLOT
    }

    /// Gives the UI the plan as it stands, with estimates for the parts that are not settled.
    pub(super) fn publish_plan(&mut self) {
        if !std::mem::take(&mut self.is_plan_stale) {
            return;
        }
        let started = Instant::now();
        // If what is left cannot be planned, the query is about to fail with that error anyway.
        if let Some(plan) =
            self.last_stage.clone().or_else(|| self.planner.predict(Mode::Previewing).ok())
        {
            let outline = Outline::new(&plan, MAX_PUBLISHED_LINES);
            self.query.set_plan(outline.operators(), outline.adaptations);
        }
        let pause = PUBLISHING_INTERVAL.max(started.elapsed() * PUBLISHING_TIME_PARTS);
        self.next_publication = Instant::now() + pause;
    }
}

fn end(stage: &Stage, output: StageOutput) {
    assert!(stage.output.set(output).is_ok(), "a stage ends once");
}
