//! The responses to one request, between the thread that makes them and the stream that sends them.
//! A client whose stream broke may ask for them again, until it has released them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use firesteel_types::{Error, Result, runtime};
use parking_lot::{Condvar, Mutex};
use prost::Message;
use tokio::sync::watch;
use tonic::Status;

use crate::connections::Origin;
use crate::proto::ExecutePlanResponse as Response;

/// With so many responses unsent, or so many bytes, the query waits for its client.
const MOST_UNSENT: usize = 8;
const MOST_UNSENT_BYTES: usize = 32 << 20;
/// Of the responses that were sent but not released, the latest are kept up to this size.
const MOST_KEPT_BYTES: usize = 64 << 20;
/// A client whose connection has closed is back within this time, unless it was killed.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(5);
/// One that only closed its stream asks again when it wants the next row. This is Spark's limit.
const TIME_TO_REATTACH: Duration = Duration::from_secs(300);
/// A finished answer up to this size outlives its client, since it may be the news of a write.
const SMALL_ANSWER_BYTES: usize = 64 << 10;

pub(crate) struct Operation {
    pub(crate) id: String,
    pub(crate) tags: Vec<String>,
    pub(crate) is_reattachable: bool,
    pub(crate) is_cancelled: AtomicBool,
    queue: Mutex<Queue>,
    readers: Mutex<Readers>,
    has_room: Condvar,
    changes: watch::Sender<()>,
}

/// A response's id is its number.
#[derive(Default)]
struct Queue {
    kept: VecDeque<Response>,
    released: usize,
    sent: usize,
    /// Of those that have been sent and are still kept.
    sent_bytes: usize,
    outcome: Option<Result<(), Status>>,
    is_abandoned: bool,
}

/// The streams that send its responses.
#[derive(Default)]
struct Readers {
    count: usize,
    last_left: Option<Instant>,
    last_origin: Option<Origin>,
}

/// Counts as a reader for as long as it lives.
pub(crate) struct Attachment(Arc<Operation>);

impl Drop for Attachment {
    fn drop(&mut self) {
        let mut readers = self.0.readers.lock();
        readers.count -= 1;
        readers.last_left = Some(Instant::now());
    }
}

impl Queue {
    /// How many of those that it keeps have been sent.
    fn kept_and_sent(&self) -> usize {
        self.sent - self.released
    }

    fn is_full(&self) -> bool {
        let unsent = self.kept.iter().skip(self.kept_and_sent());
        unsent.len() >= MOST_UNSENT || bytes_of(unsent) >= MOST_UNSENT_BYTES
    }

    fn release_oldest(&mut self) {
        self.sent_bytes -= self.kept.pop_front().map_or(0, |it| it.encoded_len());
        self.released += 1;
    }

    /// Bounds what a client that never releases its responses can make the server hold.
    fn release_excess(&mut self) {
        while self.sent_bytes > MOST_KEPT_BYTES && self.kept_and_sent() > 1 {
            self.release_oldest();
        }
    }
}

fn bytes_of<'a>(responses: impl Iterator<Item = &'a Response>) -> usize {
    responses.map(Message::encoded_len).sum()
}

pub(crate) fn cancelled() -> Error {
    runtime!("OPERATION_CANCELED", "The query was cancelled.")
}

impl Operation {
    pub(crate) fn new(id: String, tags: Vec<String>, is_reattachable: bool) -> Self {
        let (is_cancelled, queue, readers, has_room) = Default::default();
        Self {
            id,
            tags,
            is_reattachable,
            is_cancelled,
            queue,
            readers,
            has_room,
            changes: watch::Sender::new(()),
        }
    }

    pub(crate) fn push(&self, response: Response) -> Result<()> {
        let (mut queue, is_cancelled) =
            (self.queue.lock(), || self.is_cancelled.load(Ordering::Relaxed));
        self.has_room.wait_while(&mut queue, |it| it.is_full() && !is_cancelled());
        if is_cancelled() || queue.is_abandoned {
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

    pub(crate) fn attach(self: &Arc<Self>, origin: Option<Origin>) -> Attachment {
        let mut readers = self.readers.lock();
        readers.count += 1;
        readers.last_origin = origin;
        Attachment(self.clone())
    }

    pub(crate) fn has_a_reader(&self) -> bool {
        self.readers.lock().count > 0
    }

    /// Frees its responses if its client has gone, and says whether it did.
    ///
    /// The operation itself must stay known. A client that came back to find none would send the
    /// request again, and so might write twice.
    pub(crate) fn give_up_if_abandoned(&self) -> bool {
        let readers = self.readers.lock();
        let is_disconnected = readers.last_origin.as_ref().is_some_and(Origin::is_closed);
        let patience = if is_disconnected { TIME_TO_RECONNECT } else { TIME_TO_REATTACH };
        if readers.count > 0 || readers.last_left.is_none_or(|it| it.elapsed() < patience) {
            return false;
        }
        let mut queue = self.queue.lock();
        if queue.outcome.is_some() && bytes_of(queue.kept.iter()) <= SMALL_ANSWER_BYTES {
            return false;
        }
        *queue = Queue { is_abandoned: true, outcome: queue.outcome.take(), ..Queue::default() };
        true
    }

    pub(crate) fn release_through(&self, number: usize) {
        let mut queue = self.queue.lock();
        while queue.released <= number && queue.kept_and_sent() > 0 {
            queue.release_oldest();
        }
    }

    /// None after the last.
    pub(crate) async fn response(&self, number: usize) -> Option<Result<Response, Status>> {
        let mut changes = self.changes.subscribe();
        loop {
            {
                let mut queue = self.queue.lock();
                if queue.is_abandoned {
                    return Some(Err(Status::internal(
                        "[INVALID_HANDLE.OPERATION_ABANDONED] The query was stopped, because its client had gone. Run it again, after checking what it may have written.",
                    )));
                }
                let Some(at) = number.checked_sub(queue.released) else {
                    return Some(Err(Status::internal(
                        "[INVALID_CURSOR.POSITION_NOT_AVAILABLE] That response has been released.",
                    )));
                };
                if let Some(response) = queue.kept.get(at).cloned() {
                    while queue.sent <= number {
                        queue.sent_bytes += queue.kept[queue.kept_and_sent()].encoded_len();
                        queue.sent += 1;
                    }
                    queue.release_excess();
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
