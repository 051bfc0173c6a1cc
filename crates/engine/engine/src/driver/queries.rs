//! A query's life on the driver: its plan, the readings of its meters, and how it ended.
//!
//! The engine does not know what a query's operators do. It adds up what tasks measure under each
//! [`MeterId`], and passes the totals on to the UI while the query runs.
//!
//! Invariant: a partition of a stage counts once, for the attempt that the scheduler accepted. Other
//! attempts show only as the progress of a partition that has yet to succeed.

use std::collections::hash_map::Entry;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use firesteel_scheduler::StageId;
use foldhash::{HashMap, HashSet};

use super::commands::State;
use super::{Core, Driver, QUERY_PROPERTY};
use crate::Status;
use crate::events::{EventKind, MeterId, Operator, Reading};
use crate::executor::PROGRESS_INTERVAL;
use crate::protocol::Measurement;

// The UI keeps many queries, so what it is told of each is bounded.
const MAX_OPERATORS: usize = 500;
const MAX_ADAPTATIONS: usize = 100;
const MAX_LABEL_BYTES: usize = 1000;
const MAX_TEXT_BYTES: usize = 20_000;

/// The reading of each meter that has one.
pub type Readings = HashMap<MeterId, Reading>;

/// A running query. If it is dropped before it has been ended, it shows as cancelled.
pub struct Query {
    core: Arc<Core>,
    id: u64,
}

/// While it lives, the jobs that its thread submits belong to a query.
#[must_use = "the thread leaves the query when this is dropped"]
pub struct EnteredQuery<'a> {
    driver: &'a Driver,
    outer_query: Option<String>,
}

/// What the driver knows of a running query.
pub(super) struct QueryState {
    plan: Vec<Operator>,
    adaptations: Vec<String>,
    /// How many plans have been announced.
    revisions: u32,
    stages: HashMap<StageId, StageReadings>,
    /// What was measured on the driver, such as a write's commit.
    driver_readings: Readings,
    /// The meters whose clocks are running on the driver, and since when.
    timing: Vec<(MeterId, Instant)>,
    last_published: Instant,
    has_news: bool,
}

#[derive(Default)]
struct StageReadings {
    /// The sum over the accepted attempts.
    accepted: Readings,
    succeeded_partitions: HashSet<usize>,
    /// For each other partition, the readings of the attempt that has got furthest.
    unfinished: HashMap<usize, Vec<(MeterId, Reading)>>,
}

impl Driver {
    /// Announces a query. `site` is the action and line that asked for it, and `text` its SQL.
    pub fn start_query(&self, site: String, text: Option<&str>) -> Query {
        let core = self.core.clone();
        let id = self.new_query_id();
        let text = text.map(|text| core.fit_to_show(text, MAX_TEXT_BYTES));
        let mut state = core.state.lock();
        state.queries.insert(id, QueryState::new());
        state.announce(&core, EventKind::QueryStarted { query: id, site, text });
        drop(state);
        Query { core, id }
    }

    /// A meter that no other operator has. It holds nothing, so it need not be freed.
    ///
    /// A reading belongs to the query whose job took it. So the operators of a cached plan may keep
    /// their meters, and each query that computes them gets readings of its own.
    pub fn new_meter(&self) -> MeterId {
        MeterId(self.core.next_meter.fetch_add(1, Ordering::Relaxed))
    }

    /// Makes the jobs that this thread submits a part of `query`.
    pub fn enter_query(&self, query: &Query) -> EnteredQuery<'_> {
        let outer_query = self.local_properties().get(QUERY_PROPERTY).cloned();
        self.set_local_property(QUERY_PROPERTY, Some(&query.id.to_string()));
        EnteredQuery { driver: self, outer_query }
    }
}

impl Drop for EnteredQuery<'_> {
    fn drop(&mut self) {
        self.driver.set_local_property(QUERY_PROPERTY, self.outer_query.as_deref());
    }
}

impl Query {
    /// The value of [`QUERY_PROPERTY`] in its jobs.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Announces its plan, or a new plan in place of the last. `adaptations` are all the choices
    /// that have been made from measured sizes so far.
    ///
    /// This removes secrets, shortens what is too long to show, and fills in the readings.
    pub fn set_plan(&self, mut plan: Vec<Operator>, mut adaptations: Vec<String>) {
        plan.truncate(MAX_OPERATORS);
        adaptations.truncate(MAX_ADAPTATIONS);
        for text in plan.iter_mut().map(|operator| &mut operator.label).chain(&mut adaptations) {
            *text = self.core.fit_to_show(text, MAX_LABEL_BYTES);
        }
        self.update(|query| {
            query.plan = plan;
            query.adaptations = adaptations;
            query.revisions += 1;
            Some(EventKind::QueryPlanned {
                query: self.id,
                revision: query.revisions,
                plan: measured(query.plan.clone(), &query.readings_with_progress()),
                adaptations: query.adaptations.clone(),
            })
        });
    }

    /// Runs `work` on the driver, such as a write's commit, and charges its time to `meter`. The UI
    /// shows the time growing meanwhile.
    pub fn time<R>(&self, meter: MeterId, work: impl FnOnce() -> R) -> R {
        let started = Instant::now();
        self.update(|query| {
            query.timing.push((meter, started));
            Some(query.publish(self.id))
        });
        let result = work();
        self.update(|query| {
            query.timing.retain(|clock| *clock != (meter, started));
            query.driver_readings.entry(meter).or_default().add_time(started.elapsed());
            Some(query.publish(self.id))
        });
        result
    }

    /// Adds to `meter` what was measured on the driver.
    pub fn add(&self, meter: MeterId, reading: &Reading) {
        self.update(|query| {
            query.driver_readings.entry(meter).or_default().add(reading);
            query.publish_if_due(self.id)
        });
    }

    /// What the driver and the tasks that have succeeded have measured, each partition once.
    pub fn readings(&self) -> Readings {
        let state = self.core.state.lock();
        state.queries.get(&self.id).map(QueryState::accepted_readings).unwrap_or_default()
    }

    /// Ends it as a success. Only the first way in which a query is ended counts.
    pub fn succeed(&self) {
        self.end(Status::Succeeded, None);
    }

    /// Ends it as a failure.
    pub fn fail(&self, error: &dyn Display) {
        self.end(Status::Failed, Some(error));
    }

    /// Ends it as cancelled. This does not stop its jobs.
    pub fn cancel(&self, reason: &dyn Display) {
        self.end(Status::Cancelled, Some(reason));
    }

    fn end(&self, status: Status, error: Option<&dyn Display>) {
        let error = error.map(|error| self.core.fit_to_show(&error.to_string(), MAX_TEXT_BYTES));
        let mut state = self.core.state.lock();
        let Some(query) = state.queries.remove(&self.id) else { return };
        // Whoever looks at a query that was cut short wants to see how far it got.
        let readings = match status {
            Status::Succeeded => query.accepted_readings(),
            _ => query.readings_with_progress(),
        };
        let ended = EventKind::QueryEnded {
            query: self.id,
            plan: measured(query.plan, &readings),
            adaptations: query.adaptations,
            status: Some(status),
            error,
        };
        state.announce(&self.core, ended);
    }

    fn update(&self, change: impl FnOnce(&mut QueryState) -> Option<EventKind>) {
        let mut state = self.core.state.lock();
        if let Some(event) = state.queries.get_mut(&self.id).and_then(change) {
            state.announce(&self.core, event);
        }
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.fail(&"The driver panicked.");
        } else {
            self.end(Status::Cancelled, None);
        }
    }
}

impl QueryState {
    fn new() -> Self {
        Self {
            plan: Vec::new(),
            adaptations: Vec::new(),
            revisions: 0,
            stages: HashMap::default(),
            driver_readings: Readings::default(),
            timing: Vec::new(),
            last_published: Instant::now(),
            has_news: false,
        }
    }

    fn accepted_readings(&self) -> Readings {
        let mut totals = self.driver_readings.clone();
        for (meter, reading) in self.stages.values().flat_map(|stage| &stage.accepted) {
            totals.entry(*meter).or_default().add(reading);
        }
        totals
    }

    /// The accepted readings, and those of the work that is under way.
    fn readings_with_progress(&self) -> Readings {
        let mut totals = self.accepted_readings();
        let unfinished = self.stages.values().flat_map(|stage| stage.unfinished.values());
        for (meter, reading) in unfinished.flatten() {
            totals.entry(*meter).or_default().add(reading);
        }
        for (meter, since) in &self.timing {
            totals.entry(*meter).or_default().add_time(since.elapsed());
        }
        totals
    }

    fn publish(&mut self, id: u64) -> EventKind {
        self.last_published = Instant::now();
        self.has_news = false;
        EventKind::QueryMeasured {
            query: id,
            readings: self.readings_with_progress().into_iter().collect(),
            timing: self.timing.iter().map(|(meter, _)| *meter).collect(),
        }
    }

    /// However many executors report, the readings are added up only a few times a second.
    fn publish_if_due(&mut self, id: u64) -> Option<EventKind> {
        self.has_news = true;
        let is_due = self.last_published.elapsed() >= PROGRESS_INTERVAL / 2;
        is_due.then(|| self.publish(id))
    }
}

impl StageReadings {
    fn note_progress(&mut self, partition: usize, readings: Vec<(MeterId, Reading)>) {
        let rows = |readings: &[(MeterId, Reading)]| -> u64 {
            readings.iter().map(|(_, reading)| reading.rows).sum()
        };
        if self.succeeded_partitions.contains(&partition) {
            return;
        }
        match self.unfinished.entry(partition) {
            Entry::Occupied(furthest) if rows(furthest.get()) > rows(&readings) => {}
            entry => drop(entry.insert_entry(readings)),
        }
    }
}

impl State {
    /// Notes how far some tasks have got. They are running, or have ended without a result.
    pub(super) fn note_progress(&mut self, core: &Core, measurements: Vec<Measurement>) {
        let mut query_ids = HashSet::default();
        for Measurement { query: id, stage, partition, readings } in measurements {
            if let Some(query) = self.queries.get_mut(&id) {
                query.stages.entry(stage).or_default().note_progress(partition, readings);
                query_ids.insert(id);
            }
        }
        for id in query_ids {
            self.publish_if_due(core, id);
        }
    }

    /// Stops showing the progress of a partition, because an attempt at it has succeeded.
    pub(super) fn note_success(&mut self, measurement: &Measurement) {
        if let Some(query) = self.queries.get_mut(&measurement.query) {
            let stage = query.stages.entry(measurement.stage).or_default();
            stage.unfinished.remove(&measurement.partition);
            stage.succeeded_partitions.insert(measurement.partition);
        }
    }

    /// Counts the readings of the task that has just ended, since the scheduler accepts it.
    pub(super) fn accept_readings(&mut self, core: &Core) {
        let measurement = self.report.as_mut().and_then(|report| report.measurement.take());
        let Some(Measurement { query: id, stage, readings, .. }) = measurement else { return };
        let Some(query) = self.queries.get_mut(&id) else { return };
        let accepted = &mut query.stages.entry(stage).or_default().accepted;
        for (meter, reading) in &readings {
            accepted.entry(*meter).or_default().add(reading);
        }
        self.publish_if_due(core, id);
    }

    /// Forgets the readings of a stage that starts over.
    pub(super) fn roll_back_readings(&mut self, stage: StageId) {
        for query in self.queries.values_mut() {
            query.has_news |= query.stages.remove(&stage).is_some();
        }
    }

    /// Publishes what was held back. It is called when a job ends, since no more reports may come.
    pub(super) fn publish_readings(&mut self, core: &Core) {
        let behind = self.queries.iter_mut().filter(|(_, query)| query.has_news);
        let events: Vec<EventKind> = behind.map(|(id, query)| query.publish(*id)).collect();
        for event in events {
            self.announce(core, event);
        }
    }

    fn publish_if_due(&mut self, core: &Core, id: u64) {
        if let Some(event) = self.queries.get_mut(&id).and_then(|query| query.publish_if_due(id)) {
            self.announce(core, event);
        }
    }
}

impl Core {
    fn fit_to_show(&self, text: &str, max_bytes: usize) -> String {
        let mut text = self.secrets.removed_from(text);
        if text.len() > max_bytes {
            text.truncate(text.floor_char_boundary(max_bytes));
            text.push('…');
        }
        text
    }
}

fn measured(mut plan: Vec<Operator>, readings: &Readings) -> Vec<Operator> {
    for operator in &mut plan {
        if let Some(reading) = operator.meter.and_then(|meter| readings.get(&meter)) {
            operator.set_reading(reading);
        }
    }
    plan
}
