//! A live application's model, log, progress bar and server.
//!
//! The driver only appends to a queue. A thread folds that in now and then, and so does whoever
//! looks, so a look is never behind.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{mem, thread};

use firesteel_files::Storage;
use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use crate::events::{Application, Event, EventKind};
use crate::model::Model;
use crate::server::{Applications, Refusal, Server, ServerOptions};
use crate::{api, log, progress, server, views};

const FOLD_EVERY: Duration = Duration::from_millis(100);

/// The little that the UI may ask of a driver.
pub trait Controls: Send + Sync {
    /// Cancels a job, if it is running.
    fn cancel(&self, job: u64);
    /// The end of an executor's output, or else where to find that.
    fn log_of(&self, executor: u64) -> String;
    /// Tells the user.
    fn warn(&self, message: &str);
}

/// What a [`Monitor`] does besides keeping its model.
pub struct MonitorOptions {
    /// Where to serve the UI.
    pub server: Option<ServerOptions>,
    /// The folder for an event log.
    pub log: Option<(Storage, PathBuf)>,
    /// Whether to draw a progress bar, if standard error is a terminal.
    pub shows_progress: bool,
}

/// Watches one application.
pub struct Monitor {
    started: Instant,
    queue: Mutex<Vec<Event>>,
    /// Wakes the thread when the queue stops being empty.
    news: Condvar,
    folded: Mutex<Folded>,
    is_bar_drawn: AtomicBool,
    is_stopped: AtomicBool,
    server: Mutex<Option<Server>>,
    controls: OnceLock<Box<dyn Controls>>,
}

#[derive(Default)]
struct Folded {
    model: Model,
    log: Option<log::Writer>,
    spare: Vec<Event>,
}

impl Monitor {
    /// It does nothing but queue events until it is started.
    pub fn new(started: Instant, application: Application) -> Arc<Self> {
        let first =
            Event { at: Duration::ZERO, kind: EventKind::ApplicationStarted(application.into()) };
        let (news, folded, is_bar_drawn, is_stopped, server, controls) = Default::default();
        Arc::new(Self {
            started,
            queue: Mutex::new(vec![first]),
            news,
            folded,
            is_bar_drawn,
            is_stopped,
            server,
            controls,
        })
    }

    /// Opens the log and the port. `id` is the application's.
    pub fn start(
        self: &Arc<Self>,
        id: &str,
        options: MonitorOptions,
        controls: Box<dyn Controls>,
    ) -> io::Result<()> {
        let controls = self.controls.get_or_init(|| controls);
        if let Some((storage, folder)) = &options.log {
            let log = log::Writer::create(storage, folder, id).map_err(|error| {
                let folder = folder.display();
                io::Error::other(format!(
                    "cannot write an event log in {folder}: {error}\nhint: set spark.eventLog.dir"
                ))
            });
            self.folded.lock().log = Some(log?);
        }
        if let Some(options) = options.server {
            match Server::start(options, Arc::new(Live(Arc::downgrade(self)))) {
                Ok(server) => *self.server.lock() = Some(server),
                Err(error) => controls.warn(&format!("going on without a web UI: {error}")),
            }
        }
        let (monitor, draws) = (self.clone(), options.shows_progress && io::stderr().is_terminal());
        thread::Builder::new()
            .name("firesteel-monitor".into())
            .spawn(move || monitor.run(draws))
            .map(drop)
    }

    /// Never waits for a reader.
    #[inline]
    pub fn record(&self, event: Event) {
        let mut queue = self.queue.lock();
        if queue.is_empty() {
            self.news.notify_one();
        }
        queue.push(event);
    }

    /// The same, for an event that has no time yet.
    pub fn record_now(&self, kind: EventKind) {
        if !self.is_stopped.load(Ordering::Relaxed) {
            self.record(Event { at: self.started.elapsed(), kind });
        }
    }

    /// Looks at the model, as of now.
    pub fn look<T>(&self, see: impl FnOnce(&Model) -> T) -> T {
        let mut folded = self.folded.lock();
        self.catch_up(&mut folded);
        see(&folded.model)
    }

    /// The UI's address, with its token if it has one.
    pub fn url(&self) -> Option<String> {
        self.server.lock().as_ref().map(|server| server.url().to_owned())
    }

    /// A page that draws the lineage of a dataset, and needs nothing else.
    pub fn dag_page(&self, dataset: u64) -> String {
        server::standalone_dag(
            &self.look(|model| views::dag::of_dataset(model, dataset)).unwrap_or_default(),
        )
    }

    /// Takes the progress bar off the terminal, so that what is printed next has the line.
    pub fn clear_progress(&self) {
        if self.is_bar_drawn.load(Ordering::Relaxed) {
            self.look(|_| self.draw(None));
        }
    }

    /// Ends the log, and closes the port.
    pub fn stop(&self) {
        if self.is_stopped.swap(true, Ordering::Relaxed) {
            return;
        }
        self.record(Event { at: self.started.elapsed(), kind: EventKind::ApplicationEnded });
        self.clear_progress();
        drop(self.server.lock().take());
        let mut folded = self.folded.lock();
        if folded.log.is_some() {
            self.catch_up(&mut folded);
            self.flush(&mut folded, true);
            folded.log = None;
        }
    }

    fn run(&self, draws: bool) {
        let mut is_busy = false;
        loop {
            if !is_busy {
                self.news.wait_while(&mut self.queue.lock(), |queue| {
                    queue.is_empty() && !self.is_stopped.load(Ordering::Relaxed)
                });
            }
            thread::sleep(FOLD_EVERY);
            if self.is_stopped.load(Ordering::Relaxed) {
                return;
            }
            let mut folded = self.folded.lock();
            self.catch_up(&mut folded);
            self.flush(&mut folded, false);
            if draws {
                self.draw(folded.model.progress().as_ref());
            }
            is_busy = draws && !folded.model.active_stages.is_empty()
                || folded.log.as_ref().is_some_and(log::Writer::is_behind);
        }
    }

    fn catch_up(&self, folded: &mut Folded) {
        let Folded { model, log, spare } = folded;
        mem::swap(&mut *self.queue.lock(), spare);
        for event in spare.drain(..) {
            if let Some(Err(error)) = log.as_mut().map(|log| log.append(&event)) {
                self.give_up(log, &error);
            }
            model.fold(event);
        }
        spare.shrink_to(1024);
        if !model.has_ended {
            model.now = self.started.elapsed().as_micros() as u64;
        }
    }

    fn flush(&self, folded: &mut Folded, is_last: bool) {
        if let Some(Err(error)) = folded.log.as_mut().map(|log| log.flush(is_last)) {
            self.give_up(&mut folded.log, &error);
        }
    }

    /// A job matters more than its log.
    fn give_up(&self, log: &mut Option<log::Writer>, error: &io::Error) {
        *log = None;
        self.controls.get().inspect(|it| it.warn(&format!("the event log ends here: {error}")));
    }

    /// The caller holds the model.
    fn draw(&self, progress: Option<&(f64, String)>) {
        if self.is_bar_drawn.swap(progress.is_some(), Ordering::Relaxed) || progress.is_some() {
            progress::draw(progress);
        }
    }
}

struct Live(Weak<Monitor>);

impl Live {
    fn monitor(&self) -> Result<Arc<Monitor>, Refusal> {
        self.0.upgrade().ok_or_else(|| Refusal::missing("the application has ended"))
    }
}

impl Applications for Live {
    fn list(&self) -> Result<Vec<[Value; 2]>, Refusal> {
        Ok(vec![self.monitor()?.look(|model| [views::application(model), api::application(model)])])
    }

    fn look(&self, id: &str, see: &mut dyn FnMut(&Model)) -> Result<(), Refusal> {
        let is_ours = |model: &Model| id == server::LIVE || id == model.application.id;
        let seen = self.monitor()?.look(|model| is_ours(model).then(|| see(model)));
        seen.ok_or_else(|| Refusal::missing(format!("there is no application {id}")))
    }

    fn control(&self, act: &mut dyn FnMut(&dyn Controls)) -> bool {
        self.0
            .upgrade()
            .is_some_and(|it| it.controls.get().map(|controls| act(&**controls)).is_some())
    }
}
