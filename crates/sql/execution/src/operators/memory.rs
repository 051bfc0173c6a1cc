//! An operator's share of the executor's memory budget.

use std::iter;

use firesteel_engine::Task;
use firesteel_store::Reservation;
use firesteel_tables::batches::Batches;

/// An operator may always have this much, or it could not make progress by spilling either.
const GUARANTEED_BYTES: usize = 16 << 20;
/// A sort holds each column in one array, whose offsets have 32 bits.
const MAX_SPILLING_BYTES: usize = 1800 << 20;

/// What an operator does when the budget has no more for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnRefusal {
    /// It moves its rows to disk.
    Spill,
    /// It goes on, because its caller has already seen to it that the rows fit.
    Continue,
}

/// The bytes that one operator holds. They are released on drop.
pub(super) struct OperatorMemory {
    reservation: Reservation,
    bytes: usize,
    guaranteed_bytes: usize,
    max_bytes: usize,
}

impl OperatorMemory {
    /// An operator that can spill takes at most half of its task's share, so that the task's other
    /// operators get some.
    pub(super) fn new(task: &Task, on_refusal: OnRefusal) -> Self {
        let memory = Self::up_to(task, MAX_SPILLING_BYTES.min(task.share_of_budget() / 2));
        match on_refusal {
            OnRefusal::Spill => memory,
            OnRefusal::Continue => {
                Self { guaranteed_bytes: usize::MAX, max_bytes: usize::MAX, ..memory }
            }
        }
    }

    /// Memory that is refused beyond `max_bytes`, or sooner if the budget is short.
    pub(super) fn up_to(task: &Task, max_bytes: usize) -> Self {
        let reservation = task.reservation();
        Self { reservation, bytes: 0, guaranteed_bytes: GUARANTEED_BYTES, max_bytes }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Asks for `more`. False means that nothing has changed.
    #[must_use = "false means that the operator must spill"]
    pub(super) fn try_grow(&mut self, more: usize) -> bool {
        self.try_resize(self.bytes + more)
    }

    /// Asks to hold `wanted` bytes in all. False means that nothing has changed.
    #[must_use = "false means that the operator must spill"]
    pub(super) fn try_resize(&mut self, wanted: usize) -> bool {
        let is_granted = self.reserve(wanted) || wanted <= self.guaranteed_bytes;
        if is_granted {
            self.bytes = wanted;
        }
        is_granted
    }

    /// Records what the operator holds already, whether or not the budget has room for it.
    pub(super) fn resize(&mut self, bytes: usize) {
        self.reserve(bytes);
        self.bytes = bytes;
    }

    /// Keeps this memory reserved until `batches`, which hold it, have ended or are dropped.
    pub(super) fn held_until_the_end_of(self, batches: Batches) -> Batches {
        let mut held = Some((batches, self));
        Box::new(iter::from_fn(move || {
            let batch = held.as_mut()?.0.next();
            held.take_if(|_| batch.is_none());
            batch
        }))
    }

    fn reserve(&mut self, bytes: usize) -> bool {
        bytes <= self.max_bytes && self.reservation.try_resize(bytes)
    }
}
