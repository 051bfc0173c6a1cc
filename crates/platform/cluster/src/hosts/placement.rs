//! Spreads an application's executors over the workers that have room, and calls back the ones
//! that have gone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use parking_lot::Mutex;

use super::protocol::{self, FromWorker, Offer, Order, ToWorker};
use super::{Caller, Line};
use crate::frames::{Receiver, Sender};
use crate::manager::{Application, Manager, Report};
use crate::short_host_name;

const CALL_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// An executor that ends sooner than this may mean that its worker cannot run any.
const INFANCY: Duration = Duration::from_secs(5);

pub(super) struct Placement(Arc<Mutex<Books>>);

struct Books {
    application: Application,
    workers: Vec<Worker>,
    /// With the host that each would like.
    unplaced: BTreeMap<u64, Option<String>>,
    is_finished: bool,
}

struct Worker {
    address: String,
    line: Result<(Sender, Offer), String>,
    executors: BTreeMap<u64, Instant>,
    early_deaths: u32,
    rests_until: Instant,
}

impl Placement {
    pub(super) fn start(
        application: Application,
        caller: &Caller,
        answers: Vec<(String, io::Result<Line>)>,
    ) -> io::Result<Self> {
        let (workers, unplaced) = (Vec::new(), BTreeMap::new());
        let books =
            Arc::new(Mutex::new(Books { application, workers, unplaced, is_finished: false }));
        for (index, (address, answer)) in answers.into_iter().enumerate() {
            let mut locked = books.lock();
            locked.workers.push(Worker {
                address: address.clone(),
                line: Err(String::new()),
                executors: BTreeMap::new(),
                early_deaths: 0,
                rests_until: Instant::now(),
            });
            let receiver = locked.note_answer(index, answer);
            let (books, caller) = (books.clone(), caller.clone());
            let attend = move || attend(&books, &caller, index, &address, receiver);
            thread::Builder::new().name("firesteel-hosts".into()).spawn(attend)?;
        }
        Ok(Self(books))
    }
}

impl Manager for Placement {
    fn start(&mut self, executor: u64, near: Option<String>) {
        self.0.lock().unplaced.insert(executor, near);
    }

    fn end(&mut self, executor: u64) {
        let mut books = self.0.lock();
        books.unplaced.remove(&executor);
        for worker in books.workers.iter_mut().filter(|it| it.executors.contains_key(&executor)) {
            worker.tell(&ToWorker::End(executor));
        }
    }

    fn poll(&mut self, _: bool) -> io::Result<Duration> {
        let mut books = self.0.lock();
        books.place();
        Ok(Duration::from_millis(if books.unplaced.is_empty() { 1000 } else { 100 }))
    }

    /// A worker ends the executors of a driver that hangs up.
    fn finish(self: Box<Self>, _: Option<String>) -> io::Result<()> {
        let mut books = self.0.lock();
        books.is_finished = true;
        books
            .workers
            .iter()
            .flat_map(|it| &it.line)
            .for_each(|(sender, _)| sender.closer().close());
        Ok(())
    }
}

fn attend(
    books: &Mutex<Books>,
    caller: &Caller,
    index: usize,
    address: &str,
    mut line: Option<Receiver>,
) {
    loop {
        if let Some(mut receiver) = line {
            let error = loop {
                match receiver
                    .receive_within(caller.timeout)
                    .and_then(|it| Ok(serde_json::from_slice(&it)?))
                {
                    Ok(message) => books.lock().hear(index, message),
                    Err(error) => break error,
                }
            };
            receiver.closer().close();
            books.lock().lose(index, &error);
        }
        thread::sleep(CALL_AGAIN_AFTER);
        if books.lock().is_finished {
            return;
        }
        let answer = caller.call(address);
        line = books.lock().note_answer(index, answer);
    }
}

impl Books {
    fn note_answer(&mut self, index: usize, answer: io::Result<Line>) -> Option<Receiver> {
        let (line, receiver) = match answer {
            _ if self.is_finished => return None,
            Ok(Line { sender, receiver, offer }) => (Ok((sender, offer)), Some(receiver)),
            Err(error) => (Err(error.to_string()), None),
        };
        self.workers[index].line = line;
        receiver
    }

    fn hear(&mut self, index: usize, message: FromWorker) {
        let worker = &mut self.workers[index];
        match message {
            FromWorker::Offer(new) => worker.line.iter_mut().for_each(|it| it.1 = new.clone()),
            FromWorker::NoRoom(executor) => {
                worker.rests_until = Instant::now() + CALL_AGAIN_AFTER;
                self.unplaced.extend(worker.executors.remove(&executor).map(|_| (executor, None)));
            }
            FromWorker::Ended { executor, reason } => {
                let started = worker.executors.remove(&executor);
                let was_young = started.is_some_and(|at| at.elapsed() < INFANCY);
                worker.early_deaths = if was_young { worker.early_deaths + 1 } else { 0 };
                let rest = Duration::from_millis(50 << worker.early_deaths.min(8));
                worker.rests_until = Instant::now() + rest;
                (self.application.report)(Report::Ended { executor, reason, crashed: true });
            }
        }
    }

    fn lose(&mut self, index: usize, error: &io::Error) {
        let Worker { address, line, executors, .. } = &mut self.workers[index];
        let reason = format!("lost touch with its worker {address}: {error}");
        *line = Err(format!("worker {address}: {error}"));
        for executor in mem::take(executors).into_keys().filter(|_| !self.is_finished) {
            let reason = reason.clone();
            (self.application.report)(Report::Ended { executor, reason, crashed: true });
        }
    }

    fn place(&mut self) {
        let Application { id, size, payload, environment, driver, credentials, .. } =
            &self.application;
        let now = Instant::now();
        while let Some(next) = self.unplaced.first_entry() {
            let rank = |worker: &Worker| {
                let (_, offer) = worker.line.as_ref().ok().filter(|_| worker.rests_until <= now)?;
                let is_far = next.get().as_ref() != Some(&short_host_name(&offer.host));
                let running = worker.executors.len();
                (running < offer.available.holds(*size)).then_some((is_far, running))
            };
            let ranked = self.workers.iter_mut().filter_map(|it| Some((rank(it)?, it)));
            let Some((_, worker)) = ranked.min_by_key(|(rank, _)| *rank) else { break };
            let (executor, _) = next.remove_entry();
            worker.executors.insert(executor, now);
            worker.tell(&ToWorker::Start(Box::new(Order {
                application: id.clone(),
                executor,
                size: *size,
                payload: payload.clone(),
                environment: environment.clone(),
                driver: driver.clone(),
                secret: credentials.secret,
            })));
        }
        let is_resting = self.workers.iter().any(|worker| worker.rests_until > now);
        let reason = match self.workers.iter().find_map(|worker| worker.line.as_ref().err()) {
            Some(error) => error.clone(),
            None => format!(
                "no worker has {size} free\n\
                 hint: wait for other applications, or cap each with spark.cores.max"
            ),
        };
        let executors = if is_resting { 0 } else { self.unplaced.len() };
        (self.application.report)(Report::Waiting { executors, reason });
    }
}

impl Worker {
    fn tell(&mut self, message: &ToWorker) {
        // A failure closes the connection, which its reader reports.
        self.line.iter_mut().for_each(|(sender, _)| drop(protocol::send(sender, message)));
    }
}
