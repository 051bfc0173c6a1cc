//! Executor processes on this machine.
//!
//! Each leads a process group, so that what its tasks start ends with it. Invariant: a group is
//! signalled only while its leader is unreaped, which keeps the id from being reused.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::{env, fs};

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgrp, getpid, kill_current_process_group, kill_process,
    kill_process_group, waitid,
};

use crate::invitation::Invitation;

/// On Linux this is the running binary even after a rebuild has replaced its file.
const RUNNING_BINARY: &str = "/proc/self/exe";

const LAST_WORDS_BYTES: u64 = 2000;
const BUSY_RETRIES: usize = 50;

/// How to start an executor process.
#[derive(Clone, Debug)]
pub struct Program {
    /// The file to run.
    pub path: PathBuf,
    /// Its arguments, without the program's name.
    pub arguments: Vec<OsString>,
    /// Variables to set on top of this process's own.
    pub environment: Vec<(OsString, OsString)>,
}

impl Program {
    /// The running binary, with no arguments.
    pub fn this_program() -> io::Result<Self> {
        let path =
            if cfg!(target_os = "linux") { RUNNING_BINARY.into() } else { env::current_exe()? };
        Ok(Self { path, arguments: Vec::new(), environment: Vec::new() })
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(self.name()).args(&self.arguments).envs(self.environment.iter().cloned());
        command
    }

    /// What `ps` and error messages call it.
    fn name(&self) -> PathBuf {
        let is_this_program = self.path == Path::new(RUNNING_BINARY);
        is_this_program.then(env::current_exe).and_then(Result::ok).unwrap_or(self.path.clone())
    }
}

/// A child process that has been invited to be an executor. Dropping it kills and reaps it.
#[derive(Debug)]
pub struct ExecutorProcess {
    pid: Pid,
    /// `None` once it has been reaped.
    child: Mutex<Option<Child>>,
    ending: OnceLock<String>,
}

impl ExecutorProcess {
    /// Starts `program` in a process group of its own, with this process's standard output,
    /// standard error and working folder.
    pub fn start(program: &Program, invitation: &Invitation) -> io::Result<Self> {
        Self::spawn(program, program.command(), invitation)
    }

    /// The same in `folder`, with its output in `log`.
    pub(crate) fn start_in(
        program: &Program,
        invitation: &Invitation,
        folder: &Path,
        log: fs::File,
    ) -> io::Result<Self> {
        let mut command = program.command();
        command.current_dir(folder).stdout(log.try_clone()?).stderr(log);
        Self::spawn(program, command, invitation)
    }

    fn spawn(program: &Program, mut command: Command, invitation: &Invitation) -> io::Result<Self> {
        invitation.attach(command.process_group(0))?;
        let mut child = command.spawn();
        // A binary that has just been written is busy until other threads' children have let go.
        for _ in 0..BUSY_RETRIES {
            if child.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy)
            {
                std::thread::sleep(crate::patience::TICK);
                child = command.spawn();
            }
        }
        let context = format!("cannot start {} as an executor", program.name().display());
        let child = child.map_err(crate::because(context))?;
        let pid = Pid::from_child(&child);
        Ok(Self { pid, child: Mutex::new(Some(child)), ending: OnceLock::new() })
    }

    /// Its process id, which is also that of its group.
    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// Blocks until it exits, kills what is left of its group, and says how it ended, as in
    /// "exited with status 3". Any number of threads may call this, at any time.
    pub fn wait(&self) -> String {
        self.ending.get_or_init(|| self.reap().map_or("exited".to_owned(), describe_ending)).clone()
    }

    /// Sends SIGKILL to its group, unless it has been reaped. It does not wait.
    pub fn kill(&self) {
        let child = self.child.lock();
        if child.is_some() {
            // These fail only if nothing is left. The second is for a leader that left its group.
            let _ = kill_process_group(self.pid, Signal::KILL);
            let _ = kill_process(self.pid, Signal::KILL);
        }
    }

    /// Gives nothing if another part of the program, or an ignored SIGCHLD, reaped it first.
    fn reap(&self) -> Option<ExitStatus> {
        let leave_unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let is_ours = retry_on_intr(|| waitid(WaitId::Pid(self.pid), leave_unreaped)).is_ok();
        if is_ours {
            self.kill();
        }
        let child = self.child.lock().take();
        child.filter(|_| is_ours)?.wait().ok()
    }
}

impl Drop for ExecutorProcess {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}

/// Ends this executor and everything that it started, at once and without running destructors.
pub fn exit_with_group() -> ! {
    // Any other group belongs to whoever started this process.
    if Invitation::was_received() || getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
    process::exit(1)
}

/// Linux names a process after the path it was started by, so `top` would show executors as "exe".
pub(crate) fn restore_name() {
    const NAME: &str = "/proc/self/comm";
    if fs::read(NAME).is_ok_and(|name| name == b"exe\n")
        && let Ok(binary) = env::current_exe()
        && let Some(name) = binary.file_name()
    {
        let _ = fs::write(NAME, name.as_encoded_bytes());
    }
}

/// The end of a log, which often says why its process ended.
pub fn last_words(log: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (fs::File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_WORDS_BYTES)))?;
    file.take(LAST_WORDS_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// How a process ended, as in "was killed by signal 11 (SIGSEGV)".
pub fn describe_ending(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => match signal_name(signal) {
            Some(name) => format!("was killed by signal {signal} ({name})"),
            None => format!("was killed by signal {signal}"),
        },
        (None, None) => format!("ended with {status}"),
    }
}

fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match Signal::from_named_raw(signal)? {
        Signal::ABORT => "SIGABRT",
        Signal::ALARM => "SIGALRM",
        Signal::BUS => "SIGBUS",
        Signal::FPE => "SIGFPE",
        Signal::HUP => "SIGHUP",
        Signal::ILL => "SIGILL",
        Signal::INT => "SIGINT",
        Signal::KILL => "SIGKILL",
        Signal::PIPE => "SIGPIPE",
        Signal::QUIT => "SIGQUIT",
        Signal::SEGV => "SIGSEGV",
        Signal::SYS => "SIGSYS",
        Signal::TERM => "SIGTERM",
        Signal::TRAP => "SIGTRAP",
        Signal::XCPU => "SIGXCPU",
        Signal::XFSZ => "SIGXFSZ",
        _ => return None,
    })
}
