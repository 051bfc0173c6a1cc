//! Contexts, signals, and a way for tasks in any process to leave marks.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{env, thread};

use firesteel::{Config, Context, Event, EventKind, Rdd, Record, Result, TaskContext};
use rustix::process::{Pid, Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

pub const CLUSTER: &str = "local-cluster[2,1,1024]";
pub const MASTERS: [&str; 2] = ["local[2]", CLUSTER];

pub fn start(master: &str, settings: &[(&str, &str)]) -> Context {
    let set = |config: Config, (key, value): &(&str, &str)| config.set(*key, value);
    Context::new(settings.iter().fold(Config::new().master(master), set)).unwrap()
}

pub fn cluster() -> Context {
    start(CLUSTER, &[])
}

pub fn on_both_masters(test: impl Fn(&Context)) {
    MASTERS.iter().for_each(|master| test(&start(master, &[])));
}

pub fn task() -> TaskContext {
    TaskContext::get().unwrap()
}

pub fn sorted<T: Record + Ord>(rdd: &Rdd<T>) -> Vec<T> {
    let mut records = rdd.collect().unwrap();
    records.sort();
    records
}

/// Returns the whole message.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, parts: &[&str]) -> String {
    let message = outcome.err().expect("it should have failed").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
    message
}

#[track_caller]
pub fn assert_usable(cx: &Context) {
    assert_eq!(cx.range(0..10, 4).repartition(2).sum().unwrap(), 45);
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// Ends the calling executor.
pub fn die() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    hang()
}

pub fn hang() -> ! {
    loop {
        thread::park();
    }
}

/// Kills an executor, and waits for its replacement.
pub fn replace_executor(cx: &Context, id: u64) {
    let before = cx.executors();
    signal(before.iter().find(|executor| executor.id == id).unwrap().process_id, Signal::KILL);
    eventually("the executor is replaced", || {
        let now = cx.executors();
        now.len() == before.len() && now.iter().all(|executor| executor.id != id)
    });
}

pub fn is_running(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn drain(events: &Receiver<Event>) -> Vec<EventKind> {
    events.try_iter().map(|event| event.kind).collect()
}

/// The partition and executor of each task that started since the last call.
pub fn launches(events: &Receiver<Event>) -> Vec<(usize, u64)> {
    let launch = |kind| match kind {
        EventKind::TaskStarted { partition, executor, .. } => Some((partition, executor)),
        _ => None,
    };
    drain(events).into_iter().filter_map(launch).collect()
}

/// Every file under `folder`.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn flip_a_bit(file: &Path) {
    use std::os::unix::fs::FileExt;
    let file = File::options().read(true).write(true).open(file).unwrap();
    let (mut byte, at) = ([0], file.metadata().unwrap().len() / 2);
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[byte[0] ^ 1], at).unwrap();
}

/// A folder in which tasks and their test leave notes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Marks(pub PathBuf);

impl Marks {
    pub fn new() -> (TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let marks = Self(folder.path().to_owned());
        (folder, marks)
    }

    pub fn note(&self, name: &str, value: impl ToString) {
        let mut file = File::options().create(true).append(true).open(self.0.join(name)).unwrap();
        file.write_all((value.to_string() + "\n").as_bytes()).unwrap();
    }

    /// In order of size.
    pub fn notes(&self, name: &str) -> Vec<u64> {
        let text = fs::read_to_string(self.0.join(name)).unwrap_or_default();
        let mut notes: Vec<_> = text.lines().map(|line| line.parse().unwrap()).collect();
        notes.sort_unstable();
        notes
    }

    /// The same, and forgets them.
    pub fn take(&self, name: &str) -> Vec<u64> {
        let notes = self.notes(name);
        File::create(self.0.join(name)).unwrap();
        notes
    }

    /// True for one caller only.
    pub fn first(&self, name: &str) -> bool {
        File::create_new(self.0.join(name)).is_ok()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, notes: usize) {
        eventually(name, || self.notes(name).len() >= notes);
    }

    /// Notes each partition of `rdd` under "computed" whenever it is computed.
    pub fn watch<T: Record>(&self, rdd: &Rdd<T>) -> Rdd<T> {
        rdd.with(self.clone()).map_partitions_with_index(|marks, partition, records| {
            marks.note("computed", partition);
            records
        })
    }
}

const ROLE_FOLDER: &str = "FIRESTEEL_TEST_ROLE_FOLDER";

/// Runs `role` as a driver in a process of its own, by running the calling test again.
pub fn spawn_driver(role: impl FnOnce(&Marks)) -> (TempDir, Marks, Child) {
    if let Some(folder) = env::var_os(ROLE_FOLDER) {
        role(&Marks(folder.into()));
        std::process::exit(0);
    }
    let (folder, marks) = Marks::new();
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &test, "--nocapture"]).env(ROLE_FOLDER, &marks.0);
    (folder, marks, command.stdout(Stdio::null()).spawn().unwrap())
}
