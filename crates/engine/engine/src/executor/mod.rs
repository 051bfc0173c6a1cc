//! An executor: slots that run tasks, and a store that keeps what they leave.
//!
//! The same code serves a `local` master, inside the driver, and an executor process.

mod broadcasts;
mod cache;
mod chores;
mod meters;
mod peers;
mod process;
mod relay;
mod run;
mod scope;
mod server;
mod shuffle;
mod slots;
mod task;

use std::any::Any;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use firesteel_cluster::Credentials;
use firesteel_files::TransientDir;
use firesteel_scheduler::{AttemptId, ExecutorId, Launch, TaskId};
use firesteel_store::Store;
use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::broadcasts::BroadcastReader;
use self::broadcasts::Broadcasts;
use self::cache::Claims;
use self::chores::Errand;
pub use self::meters::Meter;
pub(crate) use self::meters::PROGRESS_INTERVAL;
use self::peers::Peers;
pub(crate) use self::process::{LOCAL_HOST, serve_if_started_as_this_program};
pub use self::process::{STARTS_ITSELF, serve_if_invited};
pub use self::scope::Scope;
use self::scope::Stage;
pub use self::shuffle::ShuffleReader;
use self::slots::Slots;
pub use self::task::{Task, Update};
use crate::config::ExecutorSettings;
use crate::protocol::{Answer, Question, ToDriver, ToExecutor};

/// Delivers a message to the driver. It may block, and may call [`Executor::receive`].
pub(crate) type Uplink = Arc<dyn Fn(ToDriver) + Send + Sync>;

/// How often a wait looks at whether it should give up.
const POLL: Duration = Duration::from_millis(20);

pub(crate) struct Executor {
    id: ExecutorId,
    settings: ExecutorSettings,
    uplink: Uplink,
    /// Whether the process is the executor's own, and so may be replaced.
    own_process: bool,
    store: Store,
    scratch: Arc<Mutex<Option<TransientDir>>>,
    slots: Arc<Slots>,
    errands: mpsc::Sender<Errand>,
    peers: Peers,
    claims: Claims,
    broadcasts: Broadcasts,
    /// What a front end keeps here from task to task, one value of each type.
    kept: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    stages: Mutex<HashMap<AttemptId, Arc<Stage>>>,
    running: Mutex<HashMap<TaskId, Task>>,
    questions: Mutex<HashMap<u64, mpsc::SyncSender<Answer>>>,
    next_question: AtomicU64,
    /// Whether the background thread is due to report the running tasks' readings.
    is_progress_scheduled: AtomicBool,
    stopped: Arc<AtomicBool>,
}

impl Executor {
    /// An executor with `credentials` has a process of its own, and peers.
    pub(crate) fn start(
        id: ExecutorId,
        settings: ExecutorSettings,
        uplink: Uplink,
        credentials: Option<Credentials>,
    ) -> io::Result<Arc<Self>> {
        run::install_panic_hook();
        let scratch = Arc::<Mutex<Option<TransientDir>>>::default();
        let stopped = Arc::<AtomicBool>::default();
        let (folder, path) = (scratch.clone(), settings.scratch_dir(id.0));
        let (driver, too_late) = (uplink.clone(), stopped.clone());
        let store = Store::new(firesteel_store::Settings {
            budget: settings.budget,
            storage_fraction: settings.storage_fraction,
            slots: settings.cores / settings.task_cpus,
            unroll_threshold: settings.unroll_threshold,
            scratch: Box::new(move || {
                let mut folder = folder.lock();
                // Cleaners of the temporary folder do not spare an application that runs for weeks.
                folder.take_if(|folder| !folder.path().exists());
                if folder.is_none() && !too_late.load(Ordering::Relaxed) {
                    let named = |error: io::Error| {
                        io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                    };
                    *folder = Some(TransientDir::create(path.clone()).map_err(named)?);
                }
                Ok(path.clone())
            }),
            on_drop: Box::new(move |key| driver(ToDriver::BlockDropped(key))),
        });
        let (errands, inbox) = mpsc::channel();
        let executor = Arc::new(Self {
            id,
            settings,
            uplink,
            own_process: credentials.is_some(),
            store,
            scratch,
            slots: Arc::default(),
            errands,
            peers: Peers::new(credentials),
            claims: Claims::default(),
            broadcasts: Broadcasts::default(),
            kept: Mutex::default(),
            stages: Mutex::default(),
            running: Mutex::default(),
            questions: Mutex::default(),
            next_question: AtomicU64::new(0),
            is_progress_scheduled: AtomicBool::new(false),
            stopped,
        });
        chores::start(executor.clone(), inbox)?;
        Ok(executor)
    }

    /// Never blocks, runs user code or calls the driver, which may be holding its lock.
    pub(crate) fn receive(self: &Arc<Self>, message: ToExecutor) {
        match message {
            ToExecutor::Plan(plan) => {
                self.stages.lock().insert(plan.header.attempt, Arc::new(Stage::new(plan)));
            }
            ToExecutor::Launch(launch) => self.launch(launch),
            ToExecutor::Kill(task) => {
                if let Some(running) = self.running.lock().get(&task) {
                    running.kill();
                    self.send_errand(Errand::Watch(task));
                }
            }
            ToExecutor::Answer { question, answer } => {
                if let Some(asker) = self.questions.lock().remove(&question) {
                    let _ = asker.try_send(answer);
                }
            }
            ToExecutor::PeerLost(peer) => self.peers.forget(peer),
            ToExecutor::Chore(chore) => self.send_errand(Errand::Chore(chore)),
        }
    }

    /// Ends an executor inside the driver. Its threads follow when their tasks let them.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
        self.running.lock().values().for_each(Task::kill);
        self.slots.close();
        self.send_errand(Errand::Stop);
        self.scratch.lock().take();
        self.kept.lock().clear();
    }

    fn launch(self: &Arc<Self>, launch: Launch) {
        let stage = self.stages.lock()[&launch.attempt].clone();
        let task = Task::new(self.clone(), stage, launch);
        self.running.lock().insert(launch.task, task.clone());
        if let Err(error) = self.slots.submit(task) {
            self.send_errand(Errand::NoThread(launch.task, error));
        }
    }

    fn send_errand(&self, errand: Errand) {
        // Nobody listens once the executor has stopped.
        let _ = self.errands.send(errand);
    }

    fn ask(&self, question: Question) -> Answer {
        self.await_answer(|id| ToDriver::Ask { id, question }, || false)
    }

    fn await_answer(
        &self,
        message: impl FnOnce(u64) -> ToDriver,
        give_up: impl Fn() -> bool,
    ) -> Answer {
        let id = self.next_question.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = mpsc::sync_channel(1);
        self.questions.lock().insert(id, sender);
        (self.uplink)(message(id));
        while !self.stopped.load(Ordering::Relaxed) && !give_up() {
            if let Ok(answer) = answer.recv_timeout(POLL) {
                return answer;
            }
        }
        self.questions.lock().remove(&id);
        Answer::No
    }
}
