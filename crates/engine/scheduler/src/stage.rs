//! The one record of each stage's partitions, which all its attempts share.
//!
//! A partition is known by its index: its position among the partitions that the stage computes.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use crate::recovery::Setback;
use crate::shuffle::Shuffle;
use crate::topology::Site;
use crate::{AttemptId, ExecutorId, JobId, Map, NodeId, StageId, TaskId};

pub(crate) struct Stage {
    pub root: NodeId,
    pub work: Work,
    /// How many attempts have been started.
    pub attempts: u32,
    /// Attempts that no longer count, because jobs have already failed on account of them.
    pub attempts_forgiven: u32,
    /// The last planning pass that came here.
    pub pass: u64,
    pub run: Run,
}

pub(crate) enum Work {
    Map(Shuffle),
    Result(Results),
}

pub(crate) struct Results {
    pub job: JobId,
    /// In rising order.
    pub partitions: Vec<usize>,
    pub accepted: Vec<bool>,
    pub missing: usize,
    pub side_effects: bool,
}

impl Results {
    pub fn any_accepted(&self) -> bool {
        self.missing < self.partitions.len()
    }
}

/// What lasts from when a job first needs the stage until it is complete or no job needs it.
#[derive(Default)]
pub(crate) struct Run {
    pub jobs: BTreeSet<JobId>,
    /// The attempt that may launch tasks.
    pub active: Option<AttemptId>,
    pub waiting_on: BTreeSet<StageId>,
    /// May name stages that have stopped waiting.
    pub waiters: BTreeSet<StageId>,
    /// Shuffles that a task turned out to read, so that no cache may be trusted to hide them.
    pub required: BTreeSet<StageId>,
    /// The tasks whose reports count, by index.
    pub running: Map<usize, Copies>,
    pub histories: Map<usize, History>,
    /// What ended the last attempt, until it has been counted.
    pub setback: Option<Setback>,
    /// Attempts that ended in a fetch failure or in a barrier task's failure.
    pub strikes: u32,
    /// Attempts in a row that lost their input with an executor and had achieved nothing.
    pub fruitless: u32,
    /// Whether a partition has come nearer to its end since the last attempt started.
    pub progressed: bool,
}

/// The tasks that are running one partition: the first, and perhaps a speculative copy.
#[derive(Clone, Copy)]
pub(crate) struct Copies {
    pub first: (TaskId, ExecutorId),
    pub second: Option<(TaskId, ExecutorId)>,
}

/// What has gone wrong with an unfinished partition.
#[derive(Default)]
pub(crate) struct History {
    /// Counted against `spark.task.maxFailures`.
    pub failures: u32,
    /// Those of `failures` that cost an executor, and so are kept for the next stage attempt. Losing
    /// the executor often ends the attempt, so otherwise the limit would never be reached.
    pub lasting: u32,
    pub crashed: bool,
    pub blocks_lost: u32,
    /// Where its own code failed in this attempt, sorted, with repeats.
    pub failed_on: Vec<Site>,
    pub last_message: String,
}

impl Run {
    pub fn add_running(&mut self, index: usize, task: TaskId, executor: ExecutorId) {
        self.running
            .entry(index)
            .and_modify(|copies| copies.second = Some((task, executor)))
            .or_insert(Copies { first: (task, executor), second: None });
    }

    /// Takes a task off the list. False if it was not on it, so that its report does not count.
    pub fn remove_running(&mut self, index: usize, task: TaskId) -> bool {
        let Some(copies) = self.running.get_mut(&index) else { return false };
        if copies.first.0 != task {
            return copies.second.take_if(|second| second.0 == task).is_some();
        }
        match copies.second.take() {
            Some(second) => copies.first = second,
            None => drop(self.running.remove(&index)),
        }
        true
    }
}

impl Stage {
    /// How many partitions it computes.
    pub fn width(&self) -> usize {
        match &self.work {
            Work::Map(shuffle) => shuffle.outputs().len(),
            Work::Result(results) => results.partitions.len(),
        }
    }

    pub fn missing(&self) -> usize {
        match &self.work {
            Work::Map(shuffle) => shuffle.missing(),
            Work::Result(results) => results.missing,
        }
    }

    pub fn partition(&self, index: usize) -> usize {
        match &self.work {
            Work::Map(_) => index,
            Work::Result(results) => results.partitions[index],
        }
    }

    /// Whether a partition is neither finished nor running.
    pub fn needs_task(&self, index: usize) -> bool {
        let finished = match &self.work {
            Work::Map(shuffle) => shuffle.outputs()[index].is_some(),
            Work::Result(results) => results.accepted[index],
        };
        !finished && !self.run.running.contains_key(&index)
    }

    /// Whether running it again from the start would repeat something that the user can see.
    pub fn has_visible_effects(&self) -> bool {
        matches!(&self.work, Work::Result(results) if results.side_effects && results.any_accepted())
    }
}

/// A map stage lives as long as its shuffle, and a result stage as long as its job.
#[derive(Default)]
pub(crate) struct Stages {
    stages: Map<StageId, Box<Stage>>,
    next: u64,
    passes: u64,
}

impl Stages {
    pub fn insert(&mut self, root: NodeId, work: Work) -> StageId {
        let id = StageId(self.next);
        self.next += 1;
        let stage =
            Stage { root, work, attempts: 0, attempts_forgiven: 0, pass: 0, run: Run::default() };
        self.stages.insert(id, Box::new(stage));
        id
    }

    pub fn remove(&mut self, id: StageId) {
        self.stages.remove(&id);
    }

    pub fn get_mut(&mut self, id: StageId) -> Option<&mut Stage> {
        self.stages.get_mut(&id).map(|stage| &mut **stage)
    }

    pub fn len(&self) -> usize {
        self.stages.len()
    }

    pub fn next_pass(&mut self) -> u64 {
        self.passes += 1;
        self.passes
    }

    pub fn shuffle(&self, id: StageId) -> &Shuffle {
        match &self[id].work {
            Work::Map(shuffle) => shuffle,
            Work::Result(_) => unreachable!("stage {id} writes no shuffle"),
        }
    }

    pub fn shuffle_mut(&mut self, id: StageId) -> &mut Shuffle {
        match &mut self[id].work {
            Work::Map(shuffle) => shuffle,
            Work::Result(_) => unreachable!("stage {id} writes no shuffle"),
        }
    }
}

impl Index<StageId> for Stages {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self.stages[&id]
    }
}

impl IndexMut<StageId> for Stages {
    fn index_mut(&mut self, id: StageId) -> &mut Stage {
        self.get_mut(id).expect("a stage outlives whatever names it")
    }
}
