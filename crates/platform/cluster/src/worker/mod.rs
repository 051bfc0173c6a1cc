//! `firesteel worker`: starts executors for the drivers that know its secret.
//!
//! Invariant: an executor lasts no longer than the connection over which it was ordered.

mod executor;
mod usage;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use crate::connection::Connection;
use crate::hosts::protocol::{self, FromWorker, Offer, ToWorker};
use crate::hosts::secret::{self, HOW_TO_MAKE_ONE, Secret};
use crate::listener::{Listener, Port};
use crate::manager::Size;
use crate::{because, host_name, machine_memory};

const HEARTBEAT: Duration = Duration::from_millis(500);
const LOGS_ARE_KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// How to run a [`Worker`]. What is `None` has the default that is named.
#[derive(Default)]
pub struct WorkerOptions {
    /// Every address if a secret is set up, and otherwise loopback.
    pub host: Option<IpAddr>,
    /// 0 picks a free one.
    pub port: u16,
    /// All the machine's.
    pub cores: Option<usize>,
    /// Seven eighths of the machine's.
    pub memory_mib: Option<u64>,
    /// What `FIRESTEEL_SECRET_FILE` names.
    pub secret_file: Option<PathBuf>,
    /// A folder under `~/.firesteel`.
    pub folder: Option<PathBuf>,
    /// The interpreter of Python applications that choose none; `python3`.
    pub python: Option<String>,
}

/// A running worker. Dropping it ends its executors.
pub struct Worker {
    listener: Listener,
    machine: Arc<Machine>,
    _folder_lock: File,
}

struct Machine {
    name: String,
    total: Size,
    free: Mutex<Size>,
    folder: PathBuf,
    python: String,
}

impl Worker {
    /// Starts to listen.
    pub fn start(options: WorkerOptions) -> io::Result<Self> {
        let Secret { credentials, is_set_up } = Secret::find(options.secret_file.as_deref())?;
        let usual = if is_set_up { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let host = options.host.unwrap_or(usual.into());
        if !is_set_up && !host.is_loopback() {
            return Err(io::Error::other(format!(
                "a worker with no secret listens on loopback only, and {host} is not\n\
                 hint: pass --secret-file FILE; {HOW_TO_MAKE_ONE}"
            )));
        }
        let port = Port::bind(host, options.port, 0)?;
        let name = host_name();
        let folder = match options.folder {
            Some(folder) => std::path::absolute(folder)?,
            // Machines may share their home folders.
            None => secret::home()?.join(format!("worker-{name}-{}", options.port)),
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let total = Size {
            cores: options.cores.unwrap_or(cores),
            memory_mib: options.memory_mib.unwrap_or((machine_memory() >> 20) / 8 * 7),
        };
        let python = options.python.unwrap_or("python3".into());
        let machine = Arc::new(Machine { name, total, free: Mutex::new(total), folder, python });
        let context = format!("cannot work in {}", machine.folder.display());
        let _folder_lock = machine.take_folder().map_err(because(context))?;
        let serving = machine.clone();
        let serve = move |connection| drop(serving.serve(connection));
        Ok(Self { listener: port.serve(&credentials, None, serve)?, machine, _folder_lock })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// What it offers.
    pub fn size(&self) -> Size {
        self.machine.total
    }

    /// The folder with each application's logs.
    pub fn logs(&self) -> PathBuf {
        self.machine.folder.join("logs")
    }
}

impl Machine {
    /// Clears away what a killed worker left.
    fn take_folder(&self) -> io::Result<File> {
        crate::make_private_folder(&self.folder)?;
        let lock = File::create(self.folder.join("lock"))?;
        lock.try_lock().map_err(|_| {
            io::Error::other("another worker does\nhint: give each its own --work-dir")
        })?;
        let _ = fs::remove_dir_all(self.folder.join("executors"));
        Ok(lock)
    }

    fn forget_old_logs(&self) {
        for application in fs::read_dir(self.folder.join("logs")).into_iter().flatten().flatten() {
            let is_old = |log: fs::DirEntry| {
                let age = log.metadata().and_then(|it| it.modified()).map(|at| at.elapsed());
                matches!(age, Ok(Ok(age)) if age > LOGS_ARE_KEPT_FOR)
            };
            let logs =
                Vec::from_iter(fs::read_dir(application.path()).into_iter().flatten().flatten());
            if !logs.is_empty() && logs.into_iter().all(is_old) {
                let _ = fs::remove_dir_all(application.path());
            }
        }
    }

    fn serve(&self, connection: Connection) -> io::Result<()> {
        self.forget_old_logs();
        let (sender, mut receiver) = connection.split();
        // What this driver holds.
        let (sender, held) = (&Mutex::new(sender), &Mutex::new(Size::default()));
        let tell = &|message| protocol::send(&mut sender.lock(), &message);
        thread::scope(|scope| {
            let mut running = Running(BTreeMap::new());
            loop {
                running.0.retain(|_, (_, thread)| !thread.is_finished());
                tell(FromWorker::Offer(self.offer(held)))?;
                let frame = match receiver.receive_within(HEARTBEAT) {
                    Err(error) if error.kind() == ErrorKind::TimedOut => continue,
                    frame => frame?,
                };
                match serde_json::from_slice(&frame)? {
                    ToWorker::Timeout(timeout) => sender.lock().hang_up_after(timeout)?,
                    ToWorker::End(executor) => running.end(executor),
                    ToWorker::Start(order) if !self.reserve(order.size, held) => {
                        tell(FromWorker::NoRoom(order.executor))?;
                    }
                    ToWorker::Start(order) => {
                        let (executor, is_ended) = (order.executor, Arc::<AtomicBool>::default());
                        let watched = is_ended.clone();
                        let thread = scope.spawn(move || {
                            let reason = executor::run(self, &order, &watched);
                            transfer(order.size, held, &self.free);
                            let _ = tell(FromWorker::Ended { executor, reason });
                        });
                        running.0.insert(executor, (is_ended, thread));
                    }
                }
            }
        })
    }

    fn offer(&self, held: &Mutex<Size>) -> Offer {
        let mut available = *self.free.lock();
        let held = *held.lock();
        available.cores += held.cores;
        available.memory_mib += held.memory_mib;
        Offer { host: self.name.clone(), total: self.total, available }
    }

    fn reserve(&self, size: Size, held: &Mutex<Size>) -> bool {
        transfer(size, &self.free, held)
    }
}

/// Moves `size` from one account to another, if the first has that much.
fn transfer(size: Size, from: &Mutex<Size>, to: &Mutex<Size>) -> bool {
    {
        let mut from = from.lock();
        if from.holds(size) == 0 {
            return false;
        }
        from.cores -= size.cores;
        from.memory_mib -= size.memory_mib;
    }
    let mut to = to.lock();
    to.cores += size.cores;
    to.memory_mib += size.memory_mib;
    true
}

/// One driver's executors, each with the flag that ends it. Dropping this ends them all.
struct Running<'scope>(BTreeMap<u64, (Arc<AtomicBool>, ScopedJoinHandle<'scope, ()>)>);

impl Running<'_> {
    fn end(&self, executor: u64) {
        if let Some((is_ended, thread)) = self.0.get(&executor) {
            is_ended.store(true, Ordering::Relaxed);
            thread.thread().unpark();
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.keys().for_each(|executor| self.end(*executor));
    }
}
