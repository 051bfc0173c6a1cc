//! The live executors and what is in their slots.
//!
//! An executor that is not here is fenced off: nothing that it says finds a task to report on.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::topology::{Place, Site, Topology};
use crate::{AttemptId, ExecutorId, Map, StageId, TaskId};

/// A task in a slot.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub id: TaskId,
    pub attempt: AttemptId,
    pub stage: StageId,
    /// Its position among the stage's partitions.
    pub index: usize,
    pub started: Duration,
    /// As of the last heartbeat.
    pub records: u64,
    /// Whether it may be what crashed earlier executors.
    pub suspect: bool,
}

pub(crate) struct Executor {
    pub site: Site,
    pub slots: usize,
    pub tasks: Vec<Task>,
    pub last_heard: Duration,
    /// When it came, or when a task last left it.
    pub last_busy: Duration,
    /// The map stages for which it holds output.
    pub shuffles: BTreeSet<StageId>,
    excluded: bool,
    /// Its position in `Cluster::free`.
    listed_at: Option<usize>,
}

impl Executor {
    pub fn is_usable(&self) -> bool {
        !self.excluded && self.slots > 0
    }

    pub fn free_slots(&self) -> usize {
        if self.excluded { 0 } else { self.slots - self.tasks.len() }
    }
}

#[derive(Default)]
pub(crate) struct Cluster {
    pub topology: Topology,
    executors: Map<ExecutorId, Executor>,
    /// The executors with a free slot, so that an offer need not look at the busy ones.
    free: Vec<ExecutorId>,
    free_slots: usize,
    slots: usize,
}

impl Cluster {
    pub fn add(&mut self, site: Site, slots: usize, excluded: bool, now: Duration) {
        let executor = Executor {
            site,
            slots,
            tasks: Vec::new(),
            last_heard: now,
            last_busy: now,
            shuffles: BTreeSet::new(),
            excluded: true,
            listed_at: None,
        };
        self.executors.insert(site.executor, executor);
        self.topology.add(site);
        self.slots += slots;
        self.set_excluded(site.executor, excluded);
    }

    pub fn remove(&mut self, id: ExecutorId) -> Option<Executor> {
        self.set_excluded(id, true);
        let executor = self.executors.remove(&id)?;
        self.topology.remove(executor.site);
        self.slots -= executor.slots;
        Some(executor)
    }

    pub fn set_excluded(&mut self, id: ExecutorId, excluded: bool) {
        self.change(id, |executor| executor.excluded = excluded);
    }

    pub fn occupy(&mut self, id: ExecutorId, task: Task) {
        self.change(id, |executor| executor.tasks.push(task));
    }

    /// Frees a task's slot. `None` if it has none: the report is a repeat, or its executor is lost.
    pub fn vacate(&mut self, id: ExecutorId, task: TaskId, now: Duration) -> Option<(Site, Task)> {
        self.change(id, |executor| {
            (executor.last_heard, executor.last_busy) = (now, now);
            let position = executor.tasks.iter().position(|running| running.id == task)?;
            Some((executor.site, executor.tasks.swap_remove(position)))
        })?
    }

    /// Notes that an executor has spoken. `None` if it is not alive.
    pub fn hear(&mut self, id: ExecutorId, now: Duration) -> Option<&mut Executor> {
        let executor = self.executors.get_mut(&id)?;
        executor.last_heard = now;
        Some(executor)
    }

    pub fn set_holds_output(&mut self, id: ExecutorId, stage: StageId, holds: bool) {
        match self.executors.get_mut(&id) {
            Some(executor) if holds => executor.shuffles.insert(stage),
            Some(executor) => executor.shuffles.remove(&stage),
            None => false,
        };
    }

    pub fn get(&self, id: ExecutorId) -> Option<&Executor> {
        self.executors.get(&id)
    }

    pub fn executors(&self) -> impl ExactSizeIterator<Item = &Executor> {
        self.executors.values()
    }

    pub fn free(&self) -> &[ExecutorId] {
        &self.free
    }

    pub fn free_slots(&self) -> usize {
        self.free_slots
    }

    /// All slots, whether free, taken or excluded.
    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn is_live(&self, place: Place) -> bool {
        match place {
            Place::Executor(executor) => self.executors.contains_key(&executor),
            Place::Host(host) => !self.topology.executors_on(host).is_empty(),
            Place::Rack(rack) => self.topology.has_executors_in(rack),
        }
    }

    /// Changes an executor, keeping the record of free slots in step.
    fn change<T>(&mut self, id: ExecutorId, change: impl FnOnce(&mut Executor) -> T) -> Option<T> {
        let executor = self.executors.get_mut(&id)?;
        self.free_slots -= executor.free_slots();
        let result = change(executor);
        self.free_slots += executor.free_slots();
        match (executor.listed_at, executor.free_slots() > 0) {
            (None, true) => {
                executor.listed_at = Some(self.free.len());
                self.free.push(id);
            }
            (Some(position), false) => {
                executor.listed_at = None;
                self.free.swap_remove(position);
                if let Some(moved) =
                    self.free.get(position).and_then(|id| self.executors.get_mut(id))
                {
                    moved.listed_at = Some(position);
                }
            }
            _ => {}
        }
        Some(result)
    }
}
