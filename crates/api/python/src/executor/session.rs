//! A task's use of a worker, from its first program until the last of its streams is dropped.

use std::cell::{OnceCell, RefCell};
use std::io::{self, ErrorKind, Read, Write};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{mem, thread};

use bytes::Bytes;
use firesteel_engine::{BroadcastReader, Error, Result, Scope, Task, Update};
use firesteel_store::{Reservation, SpillFile};
use foldhash::HashMap;

use super::pool::{Interpreter, Pool, Worker};
use super::{Chunks, Feed};
use crate::sealed::Sealed;
use crate::wire::{
    self, Answer, Facts, Id, Inlet, Payload, Pulled, Question, ToExecutor, ToWorker,
};

/// How long a killed or failed task has to unwind by itself, which saves its worker.
const GRACE: Duration = Duration::from_millis(200);
/// Small chunks are sent together until they come to this much.
const DELIVERY_BYTES: usize = 64 << 10;

thread_local! {
    static CURRENT: RefCell<Weak<Session>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Session {
    task: Task,
    pool: Arc<Pool>,
    reuse: bool,
    /// `None` once it has died.
    worker: RefCell<Option<Worker>>,
    inlets: RefCell<HashMap<Id, Chunks>>,
    reservations: RefCell<HashMap<Id, Reservation>>,
    files: RefCell<HashMap<Id, SpillFile>>,
    /// When the worker was first refused, or the task was seen to have been killed.
    doomed_at: OnceCell<Instant>,
    _worker_memory: Reservation,
}

/// A stream in the worker. It gives each delivery's shares and chunks.
pub struct Held {
    session: Rc<Session>,
    /// `None` once it has ended.
    stream: Option<Id>,
    /// What it reads from the executor. That may hold the session, so the session cannot own it.
    inlets: Vec<Id>,
}

fn new_id() -> Id {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Session {
    pub(super) fn of(task: &Task, interpreter: &Interpreter) -> Result<Rc<Self>> {
        if let Some(session) = CURRENT.with_borrow(Weak::upgrade) {
            return Ok(session);
        }
        crate::shipment::install_for(task)?;
        let pool = task.kept_by_executor::<Pool>();
        let mut worker = pool.take(interpreter)?;
        // Capped, or a large worker would leave its operators nothing and make them spill for ever.
        let mut worker_memory = task.reservation();
        let _ = worker_memory.try_resize(worker.resident_bytes().min(task.share_of_budget() / 4));
        let dropped = worker.broadcasts.extract_if(.., |(_, copy)| copy.strong_count() == 0);
        let facts = Facts {
            stage: task.stage(),
            partition: task.partition(),
            partitions: task.partitions(),
            attempt: task.attempt(),
            task: task.id(),
            cpus: task.cpus(),
            is_barrier: task.is_barrier(),
            properties: task.properties().clone(),
            dropped_broadcasts: dropped.map(|(id, _)| id).collect(),
        };
        let session = Rc::new(Self {
            task: task.clone(),
            pool,
            reuse: interpreter.reuse,
            worker: RefCell::new(Some(worker)),
            inlets: RefCell::default(),
            reservations: RefCell::default(),
            files: RefCell::default(),
            doomed_at: OnceCell::new(),
            _worker_memory: worker_memory,
        });
        session.send(&ToWorker::Begin(facts), &[])?;
        CURRENT.set(Rc::downgrade(&session));
        Ok(session)
    }

    pub(super) fn open(
        self: Rc<Self>,
        program: &[u8],
        partition: usize,
        feeds: Vec<Feed>,
    ) -> Result<Held> {
        let (stream, mut inputs) = (new_id(), Vec::new());
        let mut held = Held { session: self.clone(), stream: Some(stream), inlets: Vec::new() };
        for feed in feeds {
            let is_counted = matches!(feed, Feed::Chunks(_));
            inputs.push(match feed {
                Feed::Held(mut input) => {
                    if input.inlets.len() > held.inlets.len() {
                        mem::swap(&mut input.inlets, &mut held.inlets);
                    }
                    held.inlets.append(&mut input.inlets);
                    Inlet::Worker(input.stream.expect("nothing has read it yet"))
                }
                Feed::Chunks(chunks) | Feed::Computed(chunks) => {
                    let id = new_id();
                    self.inlets.borrow_mut().insert(id, chunks);
                    held.inlets.push(id);
                    Inlet::Executor { id, is_counted }
                }
            });
        }
        self.call(&ToWorker::Open { stream, partition, inputs }, program).map(|_| held)
    }

    fn call(&self, order: &ToWorker, payload: &[u8]) -> Result<(Pulled, Bytes)> {
        self.send(order, &[payload])?;
        loop {
            match self.receive()? {
                (ToExecutor::Reply(reply), payload) => {
                    let pulled = reply?;
                    self.task.count_records(pulled.records_read);
                    return Ok((pulled, payload));
                }
                (ToExecutor::Release(id), _) => {
                    self.reservations.borrow_mut().remove(&id);
                    self.files.borrow_mut().remove(&id);
                }
                (ToExecutor::Ask(question), payload) => {
                    let mut parts = Vec::new();
                    let answer = Scope::with_stack(|| self.answer(question, payload, &mut parts));
                    if let Err(error) = &answer {
                        // The user's code may catch the exception that this becomes. At the end,
                        // only a thread whose records nobody wants is still asking.
                        if !matches!(order, ToWorker::End) {
                            self.task.fail(error.clone());
                        }
                        if self.has_outstayed_its_grace() {
                            self.with_worker(|_| Err(ErrorKind::TimedOut.into()))?;
                        }
                    }
                    let parts: Vec<_> = parts.iter().map(|part| &part[..]).collect();
                    self.send(&ToWorker::Answer(answer), &parts)?;
                }
            }
        }
    }

    fn has_outstayed_its_grace(&self) -> bool {
        self.doomed_at.get_or_init(Instant::now).elapsed() > GRACE
    }

    fn answer(&self, question: Question, payload: Bytes, parts: &mut Vec<Bytes>) -> Result<Answer> {
        self.task.check()?;
        let ended = || Error::other("these records belong to a task that has ended");
        match question {
            Question::Pull(id) => {
                // Reading may call the worker, which may ask for another inlet.
                let mut chunks = self.inlets.borrow_mut().remove(&id).ok_or_else(ended)?;
                let mut bytes = 0;
                while bytes < DELIVERY_BYTES {
                    let Some(chunk) = chunks.next().transpose()? else {
                        return Ok(Answer::Flag(false));
                    };
                    bytes += chunk.len();
                    parts.push(chunk);
                }
                self.inlets.borrow_mut().insert(id, chunks);
            }
            Question::Reserve(id, bytes) => {
                let mut reservations = self.reservations.borrow_mut();
                let reservation = reservations.entry(id).or_insert_with(|| self.task.reservation());
                return Ok(Answer::Flag(reservation.try_resize(bytes)));
            }
            Question::Spill(id) => {
                let known = self.files.borrow().get(&id).cloned();
                let file = known.map_or_else(|| self.task.spill_file(), Ok)?;
                let extent = file.append(&payload)?;
                self.files.borrow_mut().insert(id, file);
                return Ok(Answer::Extent(extent));
            }
            Question::Unspill(id, extent) => {
                let read = self.files.borrow().get(&id).ok_or_else(ended)?.read(extent);
                parts.push(read.map_err(|error| self.task.block_lost(error))?);
            }
            Question::Broadcast(id) => {
                let copy = BroadcastReader::current().ok_or_else(ended)?.get::<Bytes>(id)?;
                if let Some(worker) = &mut *self.worker.borrow_mut() {
                    worker.broadcasts.push((id, Arc::downgrade(&copy)));
                }
                parts.push(Bytes::clone(&copy));
            }
            Question::AllGather => return self.task.all_gather(payload).map(Answer::Messages),
        }
        Ok(Answer::Flag(true))
    }

    fn send(&self, message: &ToWorker, payload: &[&[u8]]) -> Result<()> {
        let sealed = if let [only] = payload { Sealed::behind(only) } else { None };
        self.with_worker(|worker| match sealed {
            Some(sealed) => wire::write_sealed(&mut worker.output, message, &sealed),
            None => wire::write(&mut worker.output, message, payload),
        })
    }

    fn receive(&self) -> Result<(ToExecutor, Bytes)> {
        self.with_worker(|worker| {
            worker.output.flush()?;
            let mut input = Watchful { input: &mut worker.input, session: self };
            let (message, payload) = wire::read(&mut input)?;
            let Payload::Bytes(len) = payload else {
                return Ok((message, worker.input.get_mut().sealed()?.into_bytes()?));
            };
            let mut payload = vec![0; len];
            input.read_exact(&mut payload)?;
            Ok((message, payload.into()))
        })
    }

    /// Any failure is the end of the worker.
    fn with_worker<R>(&self, talk: impl FnOnce(&mut Worker) -> io::Result<R>) -> Result<R> {
        let mut slot = self.worker.borrow_mut();
        let worker = slot.as_mut().ok_or_else(|| Error::other("the Python worker has gone"))?;
        if let Ok(outcome) = talk(worker) {
            return Ok(outcome);
        }
        let error = Error::other(format_args!(
            "the Python worker {}\nhint: look for a crash in native code, a call of os._exit, or \
             a lack of memory",
            self.pool.end(worker),
        ));
        *slot = None;
        self.task.fail(error.clone());
        Err(error)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let ended = (!thread::panicking()).then(|| self.call(&ToWorker::End, &[]));
        let is_sound = matches!(ended, Some(Ok(_)));
        match ended {
            Some(Ok((_, added))) if !added.is_empty() => {
                let id = self.task.properties().get(crate::driver::ACCUMULATOR_PROPERTY);
                let id =
                    id.and_then(|id| id.parse().ok()).expect("every job names its accumulator");
                Task::update_accumulator(id, |all: &mut Added| all.0.push(added));
            }
            Some(Err(error)) => self.task.fail(error),
            _ => {}
        }
        match self.worker.take() {
            Some(worker) if is_sound && self.reuse => self.pool.put_back(worker),
            Some(worker) => drop(self.pool.end(&worker)),
            None => {}
        }
    }
}

/// Pickles of what a task added to accumulators.
#[derive(Default)]
struct Added(Vec<Bytes>);

impl Update for Added {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
    }
}

/// Waits for the worker until its task has been killed for too long.
struct Watchful<'a, R> {
    input: R,
    session: &'a Session,
}

impl<R: Read> Read for Watchful<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.input.read(buffer) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
                {
                    if self.session.task.is_killed() && self.session.has_outstayed_its_grace() {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }
}

impl Iterator for Held {
    type Item = Result<(Vec<(usize, usize)>, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        let (stream, session) = (self.stream.take()?, &self.session);
        let pulled = session.task.check().and_then(|()| session.call(&ToWorker::Pull(stream), &[]));
        Some(pulled.map(|(Pulled { shares, more, .. }, chunks)| {
            self.stream = more.then_some(stream);
            (shares, chunks)
        }))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        for id in &self.inlets {
            let inlet = self.session.inlets.borrow_mut().remove(id);
            Scope::with_stack(|| drop(inlet));
        }
    }
}
