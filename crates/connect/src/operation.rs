//! The responses to one request, between the thread that makes them and the stream that sends them.
//! A client whose stream broke may ask for them again, until it has released them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use firesteel_syntax::{Error, Result, runtime};
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;
use tonic::Status;

use crate::proto::ExecutePlanResponse as Response;

/// With so many unsent, the query waits for its client.
const MOST_UNSENT: usize = 8;

pub(crate) struct Operation {
    pub(crate) id: String,
    pub(crate) tags: Vec<String>,
    pub(crate) is_reattachable: bool,
    pub(crate) is_cancelled: AtomicBool,
    queue: Mutex<Queue>,
    has_room: Condvar,
    changes: watch::Sender<()>,
}

/// A response's id is its number.
#[derive(Default)]
struct Queue {
    kept: VecDeque<Response>,
    released: usize,
    sent: usize,
    outcome: Option<Result<(), Status>>,
}

pub(crate) fn cancelled() -> Error {
    runtime!("OPERATION_CANCELED", "The query was cancelled.")
}

impl Operation {
    pub(crate) fn new(id: String, tags: Vec<String>, is_reattachable: bool) -> Self {
        let (is_cancelled, queue, has_room) = Default::default();
        Self {
            id,
            tags,
            is_reattachable,
            is_cancelled,
            queue,
            has_room,
            changes: watch::Sender::new(()),
        }
    }

    pub(crate) fn push(&self, response: Response) -> Result<()> {
        let (mut queue, is_cancelled) =
            (self.queue.lock(), || self.is_cancelled.load(Ordering::Relaxed));
        self.has_room.wait_while(&mut queue, |it| {
            it.released + it.kept.len() >= it.sent + MOST_UNSENT && !is_cancelled()
        });
        if is_cancelled() {
            return Err(cancelled());
        }
        let response_id = (queue.released + queue.kept.len()).to_string();
        queue.kept.push_back(Response { operation_id: self.id.clone(), response_id, ..response });
        self.changes.send_replace(());
        Ok(())
    }

    pub(crate) fn finish(&self, outcome: Result<(), Status>) {
        self.queue.lock().outcome = Some(outcome);
        self.changes.send_replace(());
    }

    /// Says whether it was still running.
    pub(crate) fn cancel(&self) -> bool {
        let queue = self.queue.lock();
        self.has_room.notify_all();
        queue.outcome.is_none() && !self.is_cancelled.swap(true, Ordering::Relaxed)
    }

    /// Whether it succeeded, once it is over.
    pub(crate) fn succeeded(&self) -> Option<bool> {
        self.queue.lock().outcome.as_ref().map(Result::is_ok)
    }

    /// Whether a stream is waiting for it.
    pub(crate) fn is_awaited(&self) -> bool {
        self.changes.receiver_count() > 0
    }

    pub(crate) fn release_through(&self, number: usize) {
        let mut queue = self.queue.lock();
        while queue.released <= number
            && queue.released < queue.sent
            && queue.kept.pop_front().is_some()
        {
            queue.released += 1;
        }
    }

    /// None after the last.
    pub(crate) async fn response(&self, number: usize) -> Option<Result<Response, Status>> {
        let mut changes = self.changes.subscribe();
        loop {
            {
                let mut queue = self.queue.lock();
                let Some(at) = number.checked_sub(queue.released) else {
                    return Some(Err(Status::internal(
                        "[INVALID_CURSOR.POSITION_NOT_AVAILABLE] That response has been released.",
                    )));
                };
                if let Some(response) = queue.kept.get(at).cloned() {
                    queue.sent = queue.sent.max(number + 1);
                    self.has_room.notify_all();
                    return Some(Ok(response));
                }
                if let Some(outcome) = &queue.outcome {
                    return outcome.clone().err().map(Err);
                }
            }
            changes.changed().await.ok()?;
        }
    }
}
