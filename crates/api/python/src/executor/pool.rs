//! An executor's workers, and the single-threaded Python process that forks them.
//!
//! That parent reads requests on its standard input: a socket to fork a worker for it, with 1 if
//! that is for a query and otherwise 0, or a worker's id to kill and reap it. It answers with the id
//! or the status. When the executor goes, however that happens, it reads the end of its input and
//! kills every worker.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufReader, BufWriter, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::{OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use firesteel_cluster::describe_ending;
use firesteel_engine::{Error, Result};
use parking_lot::Mutex;
use rustix::net::{RecvFlags, sockopt};
use serde::{Deserialize, Serialize};

use crate::wire::{Incoming, send_descriptors};

/// How often a wait for a worker looks at whether its task has been killed.
const POLL: Duration = Duration::from_millis(20);
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
const MEASURE_EVERY: Duration = Duration::from_millis(100);

/// How to start the parent of an application's workers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Interpreter {
    /// `None` where each executor has its own.
    pub command: Option<Vec<OsString>>,
    pub environment: Vec<(OsString, OsString)>,
    pub reuse: bool,
    /// Whether the worker is for a query's function. The parent then imports Arrow and pandas before
    /// it forks, which takes a third of a second that each worker would otherwise spend.
    pub is_for_query: bool,
}

pub(super) static OWN_COMMAND: OnceLock<Vec<OsString>> = OnceLock::new();

impl Interpreter {
    fn command(&self) -> &[OsString] {
        self.command.as_ref().or(OWN_COMMAND.get()).expect("a remote executor has its own")
    }
}

#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<Worker>>,
    parent: Mutex<Option<Parent>>,
}

struct Parent {
    process: Child,
    requests: UnixStream,
}

pub(super) struct Worker {
    id: i64,
    pub(super) input: BufReader<Incoming<UnixStream>>,
    pub(super) output: BufWriter<UnixStream>,
    /// The broadcasts that it has a copy of, each with the executor's own.
    pub(super) broadcasts: Vec<(u64, Weak<Bytes>)>,
    resident: (usize, Instant),
}

impl Pool {
    pub(super) fn take(&self, interpreter: &Interpreter) -> Result<Worker> {
        while let Some(worker) = { self.idle.lock().pop() } {
            let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
            if rustix::net::recv(&worker.input.get_ref().socket, &mut [0], flags).is_err() {
                return Ok(worker);
            }
            self.end(&worker);
        }
        let mut parent = self.parent.lock();
        parent.take_if(|parent| !matches!(parent.process.try_wait(), Ok(None)));
        let forked = match &mut *parent {
            Some(parent) => parent.fork(interpreter),
            None => Parent::start(interpreter).and_then(|new| parent.insert(new).fork(interpreter)),
        };
        forked.map_err(|error| {
            let python = interpreter.command()[0].display();
            Error::other(format_args!(
                "cannot start a Python worker with {python}: {error}\n\
                 hint: PYSPARK_PYTHON must name the same version of Python as the driver's"
            ))
        })
    }

    pub(super) fn put_back(&self, worker: Worker) {
        self.idle.lock().push(worker);
    }

    /// Kills the worker and all that it started, and says how it ended.
    pub(super) fn end(&self, worker: &Worker) -> String {
        let status = self.parent.lock().as_mut().and_then(|parent| parent.ask(worker.id, &[]).ok());
        let status = status.filter(|status| *status >= 0);
        status.map_or("exited".to_owned(), |status| {
            describe_ending(ExitStatus::from_raw(status as i32))
        })
    }
}

impl Parent {
    fn start(interpreter: &Interpreter) -> io::Result<Self> {
        let (command, environment) = (interpreter.command(), &interpreter.environment);
        let (requests, its_end) = UnixStream::pair()?;
        let mut python = Command::new(&command[0]);
        python.args(&command[1..]).envs(environment.iter().cloned());
        // A group of its own keeps Ctrl-C, which is for the driver, away from it.
        python.process_group(0).stdin(OwnedFd::from(its_end)).stdout(io::stderr());
        Ok(Self { process: python.spawn()?, requests })
    }

    fn fork(&mut self, interpreter: &Interpreter) -> io::Result<Worker> {
        let (socket, its_end) = UnixStream::pair()?;
        for end in [&socket, &its_end] {
            // The system's own limit is as good.
            let _ = sockopt::set_socket_send_buffer_size(end, SOCKET_BUFFER_BYTES);
        }
        let id = self.ask(interpreter.is_for_query.into(), &[its_end.as_fd()]).or_else(|_| {
            Err(io::Error::other(format!("it {}", describe_ending(self.process.wait()?))))
        })?;
        socket.set_read_timeout(Some(POLL))?;
        let input = BufReader::new(Incoming::new(socket.try_clone()?));
        let output = BufWriter::new(socket);
        Ok(Worker { id, input, output, broadcasts: Vec::new(), resident: (0, Instant::now()) })
    }

    fn ask(&mut self, request: i64, sockets: &[BorrowedFd<'_>]) -> io::Result<i64> {
        let mut bytes = request.to_le_bytes();
        send_descriptors(&self.requests, &bytes, sockets)?;
        self.requests.read_exact(&mut bytes)?;
        Ok(i64::from_le_bytes(bytes))
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        let _ = self.requests.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

impl Worker {
    /// The memory that it holds between tasks, such as modules and broadcasts.
    pub(super) fn resident_bytes(&mut self) -> usize {
        if self.resident.1.elapsed() > MEASURE_EVERY {
            let sizes = fs::read_to_string(format!("/proc/{}/statm", self.id)).unwrap_or_default();
            let pages =
                |field| sizes.split(' ').nth(field).and_then(|n| n.parse().ok()).unwrap_or(0_usize);
            let (resident, of_files) = (pages(1), pages(2));
            self.resident =
                (resident.saturating_sub(of_files) * rustix::param::page_size(), Instant::now());
        }
        self.resident.0
    }
}
