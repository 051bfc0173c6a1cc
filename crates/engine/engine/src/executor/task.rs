//! One running task, as its operators see it.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firesteel_scheduler::{Launch, Locality, Outcome};
use firesteel_store::{Reservation, SpillFile, TaskMemory};
use parking_lot::Mutex;

use super::meters::TaskMeters;
use super::{Executor, Stage};
use crate::events::TaskBytes;
use crate::protocol::{Answer, Arrival, ToDriver};
use crate::{Error, ErrorKind, Properties, Result};

thread_local! {
    pub(super) static CURRENT: RefCell<Option<Task>> = const { RefCell::new(None) };
}

/// What a task has added to one accumulator.
pub trait Update: Any + Send {
    /// The bytes that the accumulator's cell will merge.
    fn encode(&self) -> Result<Bytes>;
}

/// A handle on a running task.
#[derive(Clone)]
pub struct Task(pub(super) Arc<TaskState>);

pub(super) struct TaskState {
    pub(super) executor: Arc<Executor>,
    pub(super) stage: Arc<Stage>,
    pub(super) launch: Launch,
    /// Given up when the task leaves its slot, however long handles on it live.
    pub(super) memory: Mutex<Option<TaskMemory>>,
    killed: AtomicBool,
    /// Whether the driver has been told that the task ended.
    pub(super) reported: AtomicBool,
    /// The node whose code is running. A failure leaves it at the culprit.
    pub(super) node: AtomicUsize,
    pub(super) records: AtomicU64,
    pub(super) bytes: Mutex<TaskBytes>,
    pub(super) meters: Mutex<TaskMeters>,
    /// Its scratch files add to this.
    spilled: OnceLock<Arc<AtomicU64>>,
    /// Overrides whatever the task returns, since user code may swallow or wrap an error.
    pub(super) fault: Mutex<Option<Fault>>,
    pub(super) panic_site: Mutex<Option<String>>,
    pub(super) updates: Mutex<Vec<(u64, Box<dyn Update>)>>,
}

pub(super) enum Fault {
    /// Stored data is gone, which is not the task's doing.
    Lost(Outcome),
    /// An error had to pass through user code, and the node that raised it.
    Failed(Error, usize),
}

impl Task {
    pub(super) fn new(executor: Arc<Executor>, stage: Arc<Stage>, launch: Launch) -> Self {
        Self(Arc::new(TaskState {
            executor,
            stage,
            launch,
            memory: Mutex::new(None),
            killed: AtomicBool::new(false),
            reported: AtomicBool::new(false),
            node: AtomicUsize::new(0),
            records: AtomicU64::new(0),
            bytes: Mutex::default(),
            meters: Mutex::default(),
            spilled: OnceLock::new(),
            fault: Mutex::new(None),
            panic_site: Mutex::new(None),
            updates: Mutex::default(),
        }))
    }

    /// The task that this thread is running.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// Unique among the application's task attempts.
    pub fn id(&self) -> u64 {
        self.0.launch.task.0
    }

    /// Its partition of the stage's last dataset.
    pub fn partition(&self) -> usize {
        self.0.launch.partition
    }

    /// How many partitions that dataset has.
    pub fn partitions(&self) -> usize {
        self.0.stage.plan.nodes[0].partitions
    }

    /// How many attempts at this partition came before it in this attempt at the stage.
    pub fn attempt(&self) -> u32 {
        self.0.launch.number
    }

    /// Its stage's id.
    pub fn stage(&self) -> u64 {
        self.0.stage.plan.header.stage.0
    }

    /// How many attempts at the stage came before this one.
    pub fn stage_attempt(&self) -> u32 {
        self.0.stage.plan.header.number
    }

    /// Its executor's id.
    pub fn executor(&self) -> u64 {
        self.0.executor.id.0
    }

    /// How near to its data it runs.
    pub fn locality(&self) -> Locality {
        self.0.launch.locality
    }

    /// `spark.task.cpus`.
    pub fn cpus(&self) -> usize {
        self.0.executor.settings.task_cpus
    }

    /// The properties of the thread that submitted its job.
    pub fn properties(&self) -> &Properties {
        &self.0.stage.plan.header.properties
    }

    /// Whether it has been asked to stop.
    pub fn is_killed(&self) -> bool {
        self.0.killed.load(Relaxed)
    }

    /// Fails if the task has been asked to stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_killed() { Err(killed()) } else { Ok(()) }
    }

    /// Counts records that it has read from a source, a shuffle or the cache.
    #[inline]
    pub fn count_records(&self, records: usize) {
        self.0.records.fetch_add(records as u64, Relaxed);
    }

    /// An empty claim on the executor's memory budget.
    pub fn reservation(&self) -> Reservation {
        self.memory().reservation()
    }

    /// The memory budget of one of its executor's slots.
    pub fn share_of_budget(&self) -> usize {
        let settings = &self.0.executor.settings;
        settings.budget as usize / (settings.cores / settings.task_cpus)
    }

    /// The `T` that its executor keeps until it stops, made when a task first asks for it.
    pub fn kept_by_executor<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        let mut kept = self.0.executor.kept.lock();
        kept.iter().find_map(|value| value.clone().downcast().ok()).unwrap_or_else(|| {
            let value = Arc::<T>::default();
            kept.push(value.clone());
            value
        })
    }

    /// Whether all tasks of its stage run at the same time.
    pub fn is_barrier(&self) -> bool {
        self.0.stage.plan.barrier
    }

    /// Waits until every task of its barrier stage has called this, and gives all their messages.
    pub fn all_gather(&self, message: Bytes) -> Result<Vec<Bytes>> {
        if let Answer::Messages(messages) = self.arrive(Some(message)) {
            return Ok(messages);
        }
        self.check()?;
        let message = "another task of this barrier stage finished without coming to this barrier\n\
                       hint: every task must wait at barriers the same number of times";
        Err(Error::other(message).permanent())
    }

    pub(super) fn arrive(&self, message: Option<Bytes>) -> Answer {
        let (attempt, partition) = (self.0.launch.attempt, self.partition());
        let arrival = Arrival { attempt, partition, message };
        self.0.executor.await_answer(|id| ToDriver::Arrive { id, arrival }, || self.is_killed())
    }

    /// A new scratch file.
    pub fn spill_file(&self) -> Result<SpillFile> {
        Ok(self
            .0
            .executor
            .store
            .spill_file()?
            .counting(self.0.spilled.get_or_init(Arc::default).clone()))
    }

    pub(super) fn bytes_moved(&self) -> TaskBytes {
        let spilled = self.0.spilled.get().map_or(0, |spilled| spilled.load(Relaxed));
        TaskBytes { spilled, ..*self.0.bytes.lock() }
    }

    /// Records that stored data went bad under the task, so that it runs again at no cost.
    pub fn block_lost(&self, cause: impl std::fmt::Display) -> Error {
        let message = cause.to_string();
        self.lose(Outcome::BlockLost { message: message.clone() });
        Error::new(ErrorKind::Io, message)
    }

    /// Fails the task with `error`, whatever the code that it now returns to may do.
    pub fn fail(&self, error: Error) {
        self.0.fault.lock().get_or_insert(Fault::Failed(error, self.0.node.load(Relaxed)));
    }

    /// Refuses a result that is already too large for the driver, before more of it is built.
    pub fn check_result_size(&self, bytes: usize) -> Result<()> {
        if bytes as u64 > self.0.executor.settings.max_result_size {
            self.await_room_for_result(bytes)?;
        }
        Ok(())
    }

    /// Changes what this thread's task has added to accumulator `id`. False outside a task.
    pub fn update_accumulator<U: Update + Default>(id: u64, change: impl FnOnce(&mut U)) -> bool {
        CURRENT.with_borrow(|current| {
            let Some(task) = current else { return false };
            let mut updates = task.0.updates.lock();
            let at = updates.iter().position(|(updated, _)| *updated == id).unwrap_or_else(|| {
                updates.push((id, Box::new(U::default())));
                updates.len() - 1
            });
            let update: &mut dyn Any = &mut *updates[at].1;
            change(update.downcast_mut().expect("an accumulator has one type"));
            true
        })
    }

    /// Fails if the task is bound to fail, so that nothing it has computed is kept.
    pub(super) fn check_faults(&self) -> Result<()> {
        if self.0.fault.lock().is_some() {
            return Err(Error::new(ErrorKind::Other, "the task has already failed"));
        }
        self.check()
    }

    pub(super) fn kill(&self) {
        self.0.killed.store(true, Relaxed);
    }

    pub(super) fn lose(&self, outcome: Outcome) {
        self.0.fault.lock().get_or_insert(Fault::Lost(outcome));
    }

    pub(super) fn memory(&self) -> TaskMemory {
        self.0.memory.lock().get_or_insert_with(|| self.0.executor.store.task_memory()).clone()
    }
}

#[cold]
pub(super) fn killed() -> Error {
    Error::new(ErrorKind::Cancelled, "the task was killed")
}
