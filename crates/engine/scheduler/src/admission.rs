//! Which executors a task will accept, given where it has failed and where it is running.
//!
//! Exclusion rules are firm, and can leave a task nowhere to run. The other rules give way when
//! there is no better executor, so they never can.

use crate::cluster::{Cluster, Executor};
use crate::exclusion::StageExclusions;
use crate::stage::History;
use crate::topology::{Place, Site};
use crate::{Exclusion, ExecutorId, Settings};

/// What sets a task apart from one that can run anywhere.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Restriction {
    /// Suspects run apart from each other, so that the next crash points at one of them.
    pub suspect: bool,
    failed_on: Vec<Site>,
    /// For a speculative copy, where the slow task runs.
    original: Option<Site>,
}

impl Restriction {
    pub const NONE: Self = Self { suspect: false, failed_on: Vec::new(), original: None };

    pub fn new(
        history: Option<&History>,
        original: Option<Site>,
        max_failures: u32,
    ) -> Option<Self> {
        if history.is_none() && original.is_none() {
            return None;
        }
        // Most crashes are no task's doing, and keeping their victims apart would slow recovery
        // down to one task an executor. So it takes a second failure, if the limit can spare one.
        let enough = max_failures.saturating_sub(1).min(2);
        let restriction = Self {
            suspect: history.is_some_and(|history| history.crashed && history.failures >= enough),
            failed_on: history.map(|history| history.failed_on.clone()).unwrap_or_default(),
            original,
        };
        (restriction != Self::NONE).then_some(restriction)
    }

    pub fn is_speculative(&self) -> bool {
        self.original.is_some()
    }

    fn failures(&self, counts: impl Fn(&Site) -> bool) -> u32 {
        self.failed_on.iter().filter(|site| counts(site)).count() as u32
    }

    fn failures_on(&self, executor: &Executor) -> u32 {
        self.failures(|site| *site == executor.site)
    }
}

/// The rules as they stand for one attempt.
pub(crate) struct Admission<'a> {
    cluster: &'a Cluster,
    rules: Option<&'a Exclusion>,
    stage: &'a StageExclusions,
}

impl<'a> Admission<'a> {
    pub fn new(cluster: &'a Cluster, settings: &'a Settings, stage: &'a StageExclusions) -> Self {
        Self { cluster, rules: settings.exclusion.as_ref(), stage }
    }

    /// Whether the task may start on the executor at this moment.
    pub fn admits(&self, task: &Restriction, executor: &Executor) -> bool {
        self.suits(task, executor)
            && !(task.suspect && executor.tasks.iter().any(|task| task.suspect))
    }

    /// Whether no exclusion rule keeps the task off the executor.
    pub fn permits(&self, task: &Restriction, executor: &Executor) -> bool {
        executor.is_usable()
            && self.rules.is_none_or(|rules| {
                let on_host = task.failures(|site| site.host == executor.site.host);
                !self.stage.excludes(executor.site)
                    && task.failures_on(executor) < rules.task_attempts_per_executor.max(1)
                    && on_host < rules.task_attempts_per_node.max(1)
            })
    }

    pub fn suits_somewhere_in(&self, task: &Restriction, place: Place) -> bool {
        let suits = |id: &ExecutorId| self.cluster.get(*id).is_some_and(|it| self.suits(task, it));
        match place {
            Place::Executor(executor) => suits(&executor),
            Place::Host(host) => {
                let executors = self.cluster.topology.executors_on(host);
                executors.is_empty() || executors.iter().any(suits)
            }
            Place::Rack(_) => true,
        }
    }

    fn suits(&self, task: &Restriction, executor: &Executor) -> bool {
        self.permits(task, executor)
            && !self.has_failed_less_elsewhere(task, executor)
            && task.original.is_none_or(|original| self.suits_copy(task, original, executor))
    }

    /// An executor that fails every task fast is always free, and must not get every retry.
    fn has_failed_less_elsewhere(&self, task: &Restriction, executor: &Executor) -> bool {
        let here = task.failures_on(executor);
        let better = |other: &Executor| task.failures_on(other) < here && self.permits(task, other);
        here > 0 && self.cluster.executors().any(better)
    }

    /// Another host if one has room, else another executor.
    fn suits_copy(&self, task: &Restriction, original: Site, executor: &Executor) -> bool {
        let mut free = self.cluster.free().iter().filter_map(|&id| self.cluster.get(id));
        executor.site.host != original.host
            || executor.site != original
                && !free.any(|other| other.site.host != original.host && self.suits(task, other))
    }
}
