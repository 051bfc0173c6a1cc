//! An operation is one `ExecutePlan` request. It queues responses between the thread that makes them
//! and the stream that sends them.
//!
//! A response is first *unsent*, then *sent*, and at last *released*. A client whose stream broke may
//! reattach and ask for the sent ones again, so they are kept until it releases them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use firesteel_types::{Error, Result, runtime};
use parking_lot::{Condvar, Mutex};
use prost::Message;
use tokio::sync::{mpsc, watch};
use tonic::Status;

use crate::connections::Origin;
use crate::proto::ExecutePlanResponse as Response;

/// With so many responses unsent, or so many bytes, the query waits for its client.
const MOST_UNSENT: usize = 8;
const MOST_UNSENT_BYTES: usize = 32 << 20;
/// Of the responses that were sent but not released, the latest are kept up to this size.
const MOST_KEPT_BYTES: usize = 32 << 20;
/// A client whose connection has closed is back within this time, unless it was killed.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(5);
/// One that only closed its stream asks again when it wants the next row. This is Spark's limit.
const TIME_TO_REATTACH: Duration = Duration::from_secs(300);
/// A finished answer up to this size outlives its client, since it may be the news of a write.
const SMALL_ANSWER_BYTES: usize = 64 << 10;

pub(crate) struct Operation {
    pub(crate) id: String,
    /// The tags by which the client may interrupt it.
    pub(crate) tags: Vec<String>,
    /// Whether the client releases responses itself, and comes back if its stream breaks.
    pub(crate) is_reattachable: bool,
    pub(crate) is_cancelled: AtomicBool,
    queue: Mutex<Queue>,
    readers: Mutex<Readers>,
    /// Wakes the query's thread when the queue may have room.
    has_room: Condvar,
    /// Wakes the streams when there is a new response, or an outcome.
    changes: watch::Sender<()>,
}

/// The responses that have not been released. They are numbered from 0, and that is their id.
#[derive(Default)]
struct Queue {
    kept: VecDeque<Response>,
    /// How many have been released, which is the number of the first in `kept`.
    released: usize,
    /// How many have been sent, including the released ones.
    sent: usize,
    /// The size of those that have been sent and are still kept.
    sent_bytes: usize,
    /// How the query ended, once it has.
    outcome: Option<Result<(), Status>>,
    /// Whether the responses were dropped because the client had gone.
    is_abandoned: bool,
}

/// The streams that send an operation's responses.
#[derive(Default)]
struct Readers {
    count: usize,
    /// When a stream last ended.
    last_left: Option<Instant>,
    /// The connection of the latest stream, if it was a remote one.
    last_origin: Option<Origin>,
}

/// Counts as one of the operation's readers until it is dropped.
pub(crate) struct Attachment(Arc<Operation>);

impl Attachment {
    /// Sends the responses from the number `first` on, until they end or the stream is closed.
    pub(crate) async fn forward(
        self,
        first: usize,
        stream: &mpsc::Sender<Result<Response, Status>>,
    ) {
        let operation = &self.0;
        for number in first.. {
            let next = tokio::select! {
                next = operation.response(number) => next,
                () = stream.closed() => None,
            };
            let Some(response) = next else { return };
            if !operation.is_reattachable {
                operation.release_through(number);
            }
            let is_error = response.is_err();
            if stream.send(response).await.is_err() || is_error {
                return;
            }
        }
    }
}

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
        self.sent_bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.encoded_len());
        self.released += 1;
    }

    /// Takes the response with this number to be sent. It is `None` if that has yet to be made.
    fn send(&mut self, number: usize) -> Option<Result<Response, Status>> {
        if self.is_abandoned {
            return Some(Err(Status::internal(
                "[INVALID_HANDLE.OPERATION_ABANDONED] The query was stopped, because its client \
                 had gone. Run it again, after checking what it may have written.",
            )));
        }
        let Some(index) = number.checked_sub(self.released) else {
            return Some(Err(Status::internal(
                "[INVALID_CURSOR.POSITION_NOT_AVAILABLE] That response has been released.",
            )));
        };
        let response = self.kept.get(index)?.clone();
        while self.sent <= number {
            self.sent_bytes += self.kept[self.kept_and_sent()].encoded_len();
            self.sent += 1;
        }
        self.release_excess();
        Some(Ok(response))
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

pub(crate) fn cancellation_error() -> Error {
    runtime!("OPERATION_CANCELED", "The query was cancelled.")
}

impl Operation {
    pub(crate) fn new(id: String, tags: Vec<String>, is_reattachable: bool) -> Self {
        Self {
            id,
            tags,
            is_reattachable,
            is_cancelled: AtomicBool::new(false),
            queue: Mutex::default(),
            readers: Mutex::default(),
            has_room: Condvar::new(),
            changes: watch::Sender::new(()),
        }
    }

    /// Queues a response, once there is room. It fails if nobody wants the responses any more.
    pub(crate) fn push(&self, response: Response) -> Result<()> {
        let is_cancelled = || self.is_cancelled.load(Ordering::Relaxed);
        let mut queue = self.queue.lock();
        self.has_room.wait_while(&mut queue, |queue| queue.is_full() && !is_cancelled());
        if is_cancelled() || queue.is_abandoned {
            return Err(cancellation_error());
        }
        let response_id = (queue.released + queue.kept.len()).to_string();
        queue.kept.push_back(Response { operation_id: self.id.clone(), response_id, ..response });
        self.changes.send_replace(());
        Ok(())
    }

    /// Records how the query ended. A stream reports that after the last response.
    pub(crate) fn finish(&self, outcome: Result<(), Status>) {
        self.queue.lock().outcome = Some(outcome);
        self.changes.send_replace(());
    }

    /// Asks the query to stop, and says whether it was still running and not yet cancelled.
    pub(crate) fn cancel(&self) -> bool {
        let queue = self.queue.lock();
        self.has_room.notify_all();
        queue.outcome.is_none() && !self.is_cancelled.swap(true, Ordering::Relaxed)
    }

    /// Whether it succeeded, or `None` while it runs.
    pub(crate) fn succeeded(&self) -> Option<bool> {
        self.queue.lock().outcome.as_ref().map(Result::is_ok)
    }

    /// Adds a reader, whose request came over the connection `origin`.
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
        if readers.count > 0 || readers.last_left.is_none_or(|left| left.elapsed() < patience) {
            return false;
        }
        let mut queue = self.queue.lock();
        if queue.outcome.is_some() && bytes_of(queue.kept.iter()) <= SMALL_ANSWER_BYTES {
            return false;
        }
        *queue = Queue { is_abandoned: true, outcome: queue.outcome.take(), ..Queue::default() };
        true
    }

    /// Drops the responses up to and including this number, as far as they have been sent.
    pub(crate) fn release_through(&self, number: usize) {
        let mut queue = self.queue.lock();
        while queue.released <= number && queue.kept_and_sent() > 0 {
            queue.release_oldest();
        }
    }

    /// Waits for the response with this number. After the last comes the query's error, or `None`.
    async fn response(&self, number: usize) -> Option<Result<Response, Status>> {
        let mut changes = self.changes.subscribe();
        loop {
            {
                let mut queue = self.queue.lock();
                if let Some(response) = queue.send(number) {
                    self.has_room.notify_all();
                    return Some(response);
                }
                match &queue.outcome {
                    Some(Ok(())) => return None,
                    Some(Err(status)) => return Some(Err(status.clone())),
                    None => {}
                }
            }
            changes.changed().await.ok()?;
        }
    }
}
