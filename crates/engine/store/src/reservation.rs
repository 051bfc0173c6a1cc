//! Memory for running operators.

use std::sync::Arc;

use crate::{Purpose, Store, TaskId};

/// A running task's share of the budget. The task counts as running until every clone and reservation has gone.
#[derive(Clone)]
pub struct TaskMemory(Arc<Task>);

struct Task {
    store: Store,
    id: TaskId,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.store.lock().ledger.end_task(self.id);
    }
}

impl Store {
    /// Registers a running task.
    pub fn task_memory(&self) -> TaskMemory {
        let id = self.lock().ledger.start_task();
        TaskMemory(Arc::new(Task { store: self.clone(), id }))
    }
}

impl TaskMemory {
    /// An empty reservation, for one operator.
    pub fn reservation(&self) -> Reservation {
        self.reservation_for(Purpose::Operator)
    }

    pub(crate) fn reservation_for(&self, purpose: Purpose) -> Reservation {
        Reservation { task: self.0.clone(), purpose, granted: 0 }
    }
}

/// The memory that one operator may use. It is released on drop.
pub struct Reservation {
    task: Arc<Task>,
    purpose: Purpose,
    granted: u64,
}

impl Reservation {
    /// Asks to hold `bytes` in all. False means that nothing has changed and the operator should spill.
    ///
    /// This never waits for another task, though it may write evicted data to disk. It grows and shrinks in steps, so
    /// most calls only compare numbers. Up to a megabyte, or less in a tiny budget, is always granted and not counted.
    #[must_use = "false means that the operator must spill"]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let Task { store, id } = &*self.task;
        let needed = if bytes as u64 <= store.shared.allowance { 0 } else { bytes as u64 };
        let wanted = needed.saturating_add(needed / 4);
        if needed > self.granted {
            let granted = store
                .claim(|ledger| ledger.reserve(*id, self.purpose, self.granted, needed, wanted));
            self.granted = granted.unwrap_or(self.granted);
            return granted.is_some();
        }
        if needed <= self.granted / 2 {
            self.shrink(wanted);
        }
        true
    }

    /// Releases everything.
    pub fn clear(&mut self) {
        self.shrink(0);
    }

    fn shrink(&mut self, bytes: u64) {
        if bytes < self.granted {
            self.task.store.lock().ledger.release(self.task.id, self.granted - bytes);
            self.granted = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.clear();
    }
}
