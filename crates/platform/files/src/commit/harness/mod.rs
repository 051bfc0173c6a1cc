//! Races writers against each other and against a reader, and kills them, to check that no commit
//! is lost, doubled or seen in part. It is compiled only into this crate's tests.
//!
//! A round gives two to eight writers one save each. They are threads, or processes that run this
//! test program again. Afterwards, and in every listing on the way, the folder must hold what some
//! order of those saves gives.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `COMMIT_ROUNDS`, `COMMIT_SEED` | How many rounds, and the first one's seed |
//! | `COMMIT_ROOT` | A folder or URI to work in. A URI needs the feature `hdfs` or `cloud`. |

mod faults;
mod late_rename;
mod model;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, thread};

use serde::{Deserialize, Serialize};

pub(crate) use self::faults::with_faults;
use self::faults::{Fault, Faults};
use self::model::{Mode, Outcome, PARTITIONS, Save, State};
use super::{MARKER, is_bookkeeping};
use crate::{Entry, Storage, TreeOutput, is_remote};

const WRITER_VARIABLE: &str = "COMMIT_HARNESS_WRITER";
/// A few more than the longest commit here takes, so that some writers get through.
const MOST_STEPS: usize = 70;

#[derive(Serialize, Deserialize)]
struct Writer {
    table: PathBuf,
    save: Save,
    faults: Faults,
}

impl Writer {
    /// Stages its files, calls `when_staged`, and commits.
    fn run(&self, when_staged: impl FnOnce()) -> Outcome {
        self.faults.apply_to_this_thread();
        let target = self.save.target(&self.table);
        let staged = TreeOutput::begin(&Storage::default(), &target, self.save.publication());
        let staged = staged.and_then(|output| {
            let stage = |(number, name): (usize, PathBuf)| {
                let mut file = output.staging().open(&number.to_string(), &name)?;
                file.write_all(b"row\n").expect("the disk has room");
                file.finish()
            };
            let files: Result<Vec<_>, _> =
                self.save.names_in_target().into_iter().enumerate().map(stage).collect();
            Ok((files?, output))
        });
        when_staged();
        match staged.and_then(|(files, output)| output.commit(&files)) {
            Ok(()) => Outcome::Committed,
            Err(error) if error.is_existing_output() => Outcome::Refused,
            Err(error) if error.to_string().contains("have been published") => Outcome::Committed,
            Err(error) if error.to_string().contains("interrupted in its commit") => {
                assert!(self.faults.can_fail(), "{error}");
                Outcome::Unknown
            }
            Err(error) => {
                assert!(self.faults.can_fail(), "{:?} failed: {error}", self.save);
                Outcome::Failed
            }
        }
    }

    fn run_as_a_process(&self, when_staged: impl FnOnce()) -> Outcome {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", "commit::harness::writer_process", "--ignored", "--nocapture"])
            .env(WRITER_VARIABLE, serde_json::to_string(self).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.ends_with("staged"));
        when_staged();
        drop(child.stdin.take());
        let said = lines.filter_map(|line| serde_json::from_str(&line).ok()).last();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(9), "a writer ended with {status}");
        said.unwrap_or(Outcome::Unknown)
    }
}

#[test]
#[ignore = "the other tests run this as a process"]
fn writer_process() {
    let Ok(writer) = env::var(WRITER_VARIABLE) else { return };
    let outcome = serde_json::from_str::<Writer>(&writer).unwrap().run(|| {
        println!("staged");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    });
    println!("{}", serde_json::to_string(&outcome).unwrap());
}

/// The data files under `folder`, relative to `table`, as a reader sees them.
fn read(table: &Path, folder: &Path) -> State {
    let listed = Storage::default().snapshot(|snapshot| {
        let mut entries = match snapshot.expand(folder) {
            Err(error) if error.is_missing_input() => Vec::new(),
            outcome => outcome?,
        };
        let mut files = State::new();
        while let Some(entry) = entries.pop() {
            match entry {
                Entry::File(file) => drop(files.insert(relative(table, &file.path))),
                Entry::Folder(folder) => {
                    entries.extend(snapshot.list_each(&[folder], |name| name != MARKER)?.concat())
                }
            }
        }
        Ok::<_, crate::Error>(files)
    });
    listed.unwrap().unwrap()
}

/// The data files as another tool would see them, if the folder has its marker.
fn read_if_marked(table: &Path) -> Option<State> {
    let found = Storage::default().volume(table).unwrap().walk(table).unwrap();
    let files = found.iter().filter(|it| !it.status.is_folder).map(|it| relative(table, &it.path));
    let mut files = State::from_iter(files.filter(|it| !Path::new(it).iter().any(is_bookkeeping)));
    let is_marked = files.contains(MARKER);
    files.retain(|name| !name.ends_with(MARKER));
    is_marked.then_some(files)
}

fn relative(table: &Path, file: &Path) -> String {
    file.strip_prefix(table).unwrap().to_str().unwrap().to_owned()
}

/// Runs the writers at once, checks every state that is seen, and gives how each writer ended.
fn race(table: &Path, before: &State, writers: &[Writer], are_processes: bool) -> Vec<Outcome> {
    // Only a reader can recover a commit while nobody else is left, so half the rounds have none.
    let has_reader = writers.len().is_multiple_of(2);
    let (start, is_over) = (Barrier::new(writers.len()), AtomicBool::new(false));
    let partition = table.join(PARTITIONS[0]);
    let (outcomes, seen) = thread::scope(|scope| {
        let reader = scope.spawn(|| {
            Faults { fault: Fault::None, ..writers[0].faults }.apply_to_this_thread();
            let mut seen = BTreeSet::new();
            while has_reader && !is_over.load(Ordering::Relaxed) {
                seen.insert(("", read(table, table)));
                seen.insert((PARTITIONS[0], read(table, &partition)));
                thread::sleep(std::time::Duration::from_micros(500));
            }
            seen
        });
        let running = Vec::from_iter(writers.iter().map(|writer| {
            let start = &start;
            scope.spawn(move || match are_processes {
                true => writer.run_as_a_process(|| _ = start.wait()),
                false => writer.run(|| _ = start.wait()),
            })
        }));
        let outcomes = Vec::from_iter(running.into_iter().map(|writer| writer.join()));
        is_over.store(true, Ordering::Relaxed);
        (Vec::from_iter(outcomes.into_iter().map(Result::unwrap)), reader.join().unwrap())
    });

    Faults { fault: Fault::None, ..writers[0].faults }.apply_to_this_thread();
    let saves = Vec::from_iter(writers.iter().map(|it| it.save.clone()).zip(outcomes.clone()));
    let (on_the_way, at_the_end) = model::reachable(before, &saves);
    let story = format!("{} after {saves:?} on {before:?}", table.display());
    for (folder, state) in seen {
        let is_possible = on_the_way.iter().any(|it| model::within(it, folder) == state);
        assert!(is_possible, "a reader of {folder:?} saw {state:?} in {story}");
    }
    // A save into one partition's folder has its own marker, and leaves the table's alone.
    if saves.iter().all(|(save, _)| !save.is_nested())
        && let Some(state) = read_if_marked(table)
    {
        assert!(at_the_end.contains(&state), "the marker is beside {state:?} in {story}");
    }
    let one_partition = read(table, &partition);
    let after = read(table, table);
    assert!(at_the_end.contains(&after), "{after:?} is left in {story}");
    assert_eq!(one_partition, model::within(&after, PARTITIONS[0]), "in {story}");

    // Whatever was left behind must neither block the next save nor be applied after it.
    let last = Save { id: 99, mode: Mode::Append, partitions: vec![0, 1] };
    let expected = last.applied_to(&after);
    let writer =
        Writer { table: table.into(), save: last, faults: Faults::like(&writers[0].faults) };
    assert_eq!(writer.run(|| ()), Outcome::Committed, "in {story}");
    assert_eq!(read_if_marked(table), expected, "in {story}");
    outcomes
}

/// A place for tables, which is removed at the end.
struct Root {
    path: PathBuf,
    _local: Option<tempfile::TempDir>,
}

impl Root {
    fn new() -> Self {
        let given = env::var_os("COMMIT_ROOT").map_or_else(env::temp_dir, PathBuf::from);
        if is_remote(&given) {
            return Self { path: given.join(crate::output::random_id()), _local: None };
        }
        let folder = tempfile::tempdir_in(given).unwrap();
        Self { path: folder.path().canonicalize().unwrap(), _local: Some(folder) }
    }

    /// A table with two files in each partition, or a path with nothing at it.
    fn table(&self, name: &str, exists: bool) -> (PathBuf, State) {
        let table = self.path.join(name).join("table");
        if !exists {
            return (table, State::new());
        }
        let save = Save { id: 0, mode: Mode::New, partitions: vec![0, 1, 2] };
        let state = save.applied_to(&State::new()).unwrap();
        let writer = Writer { table: table.clone(), save, faults: Faults::default() };
        assert_eq!(writer.run(|| ()), Outcome::Committed);
        (table, state)
    }
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn racing_and_killed_writers_lose_and_double_nothing() {
    let (root, first_seed) = (Root::new(), number("COMMIT_SEED", 1));
    let mut counts = std::collections::BTreeMap::<Outcome, usize>::new();
    for seed in first_seed..first_seed + number("COMMIT_ROUNDS", 40) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (table, before) = root.table(&format!("seed-{seed}"), random.u8(..3) > 0);
        let are_processes = random.bool();
        let has_no_locks = random.u8(..4) == 0;
        let writers = Vec::from_iter((1..=random.usize(2..=8)).map(|id| {
            let step = random.usize(..MOST_STEPS);
            let fault = match random.u8(..6) {
                0..=2 if are_processes => Fault::Kill(step),
                3 => Fault::Stall(step),
                _ => Fault::None,
            };
            let save = Save::random(id, !before.is_empty(), &mut random);
            Writer { table: table.clone(), save, faults: Faults { fault, has_no_locks } }
        }));
        for outcome in race(&table, &before, &writers, are_processes) {
            *counts.entry(outcome).or_default() += 1;
        }
        if !is_remote(&table) {
            // The watcher of a killed writer may be removing its folder too.
            let _ = fs::remove_dir_all(table.parent().unwrap());
        }
    }
    println!("how the saves ended (Unknown means killed): {counts:?}");
}

/// Gives one writer of each mode `fault` at its first step, then at its second, and so on.
fn try_each_step(fault: fn(usize) -> Fault, are_processes: bool) {
    let root = Root::new();
    let mut rounds = 0;
    let cases = Mode::ALL.iter().map(|mode| (*mode, *mode != Mode::New));
    for (mode, exists) in cases.chain([(Mode::Append, false)]) {
        for step in 0.. {
            let (table, before) = root.table(&format!("{mode:?}-{exists}-{step}"), exists);
            // The table has partition 0, and lacks partition 3.
            let partitions = if mode == Mode::NewInside { vec![3] } else { vec![0, 3] };
            let save = Save { id: 1, mode, partitions };
            // A new partition's folder is installed with more steps where there are no locks.
            let faults = Faults { fault: fault(step), has_no_locks: mode == Mode::NewInside };
            let writer = Writer { table: table.clone(), save, faults };
            let outcomes = race(&table, &before, &[writer], are_processes);
            rounds += 1;
            let was_struck = outcomes != [Outcome::Committed] || faults::take_has_struck();
            if !was_struck {
                assert!(step > 3, "{mode:?} has only {step} steps");
                break;
            }
        }
    }
    println!("{rounds} rounds");
}

#[test]
fn a_kill_at_any_step_leaves_the_old_state_or_the_new() {
    try_each_step(Fault::Kill, true);
}

#[test]
fn a_save_that_reports_an_error_at_any_step_has_changed_nothing_or_says_so() {
    try_each_step(Fault::Fail, false);
}
