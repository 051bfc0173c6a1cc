//! An executor's background thread: it frees what the driver has released, reports the
//! progress of queries, and keeps an eye on tasks that were killed.

use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use firesteel_scheduler::{Outcome, TaskId};

use super::{Executor, PROGRESS_INTERVAL};
use crate::protocol::{Chore, TaskReport, ToDriver};

pub(super) enum Errand {
    Chore(Chore),
    /// This task has been killed.
    Watch(TaskId),
    NoThread(TaskId, io::Error),
    /// A task has meters, whose readings the driver wants soon.
    ScheduleProgress,
    Stop,
}

/// Something to do at a set time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Press(TaskId, Step),
    ReportProgress,
}

/// What to do about a killed task that is still running.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    FreeItsSlot,
    ReplaceTheProcess,
}

pub(super) fn start(executor: Arc<Executor>, inbox: mpsc::Receiver<Errand>) -> io::Result<()> {
    let thread = thread::Builder::new().name("firesteel-chores".into());
    thread.spawn(move || executor.run_errands(&inbox)).map(drop)
}

impl Executor {
    fn run_errands(&self, inbox: &mpsc::Receiver<Errand>) {
        let mut timers = BTreeSet::<(Instant, Timer)>::new();
        loop {
            let now = Instant::now();
            let wait = timers.first().map_or(Duration::MAX, |(due, _)| *due - now);
            if wait.is_zero() {
                match timers.pop_first() {
                    Some((_, Timer::Press(task, step))) => self.press(task, &step),
                    Some((_, Timer::ReportProgress)) => self.report_progress(),
                    None => {}
                }
                continue;
            }
            match inbox.recv_timeout(wait) {
                // A user's destructor may panic.
                Ok(Errand::Chore(chore)) => {
                    drop(panic::catch_unwind(AssertUnwindSafe(|| self.do_chore(chore))));
                }
                Ok(Errand::Watch(task)) => {
                    let now = Instant::now();
                    let due = now + self.settings.kill_timeout;
                    timers.insert((due, Timer::Press(task, Step::FreeItsSlot)));
                    if self.own_process {
                        let due = now + self.settings.reaper_timeout;
                        timers.insert((due, Timer::Press(task, Step::ReplaceTheProcess)));
                    }
                }
                Ok(Errand::NoThread(task, error)) => {
                    self.running.lock().remove(&task);
                    let message = format!("no thread could be started for the task: {error}");
                    let outcome = Outcome::Failed { message, retry: true };
                    (self.uplink)(ToDriver::TaskEnded(TaskReport::bare(task, outcome, 0)));
                }
                Ok(Errand::ScheduleProgress) => {
                    timers.insert((Instant::now() + PROGRESS_INTERVAL, Timer::ReportProgress));
                }
                Ok(Errand::Stop) => return,
                Err(_) => {}
            }
        }
    }

    fn do_chore(&self, chore: Chore) {
        match chore {
            Chore::EndAttempt(attempt) => {
                let _dropped_outside_the_lock = self.stages.lock().remove(&attempt);
            }
            Chore::DropBlocks { node, before_epoch } => {
                self.store.drop_blocks(node.0, before_epoch)
            }
            Chore::DropOutput(key) => self.store.drop_output(key),
            Chore::DropShuffle(writer) => self.store.drop_shuffle(writer.0),
            Chore::DropBroadcast(id) => self.broadcasts.remove(id),
            Chore::SendLog { request } => {
                (self.uplink)(ToDriver::Log { request, text: end_of_own_log() })
            }
            Chore::ReportUsage { request } => {
                (self.uplink)(ToDriver::Usage { request, usage: self.store.usage() });
            }
        }
    }

    /// A thread cannot be stopped from outside. Its slot is given to a new one, and only later, if
    /// it still runs, is the process given up, since that loses the executor's blocks too.
    fn press(&self, id: TaskId, step: &Step) {
        let Some(task) = self.running.lock().get(&id).cloned() else { return };
        match step {
            Step::FreeItsSlot if !task.0.reported.swap(true, Relaxed) => {
                let report = TaskReport::bare(id, Outcome::Killed, task.0.records.load(Relaxed));
                (self.uplink)(ToDriver::TaskEnded(report));
            }
            Step::FreeItsSlot => {}
            Step::ReplaceTheProcess => (self.uplink)(ToDriver::Stuck(id)),
        }
    }
}

/// Nothing, unless standard error is a file.
fn end_of_own_log() -> Option<String> {
    const MOST_BYTES: u64 = 64 << 10;
    let length = fs::metadata("/dev/stderr").ok().filter(fs::Metadata::is_file)?.len();
    let mut end = vec![0; length.min(MOST_BYTES) as usize];
    fs::File::open("/dev/stderr")
        .ok()?
        .read_exact_at(&mut end, length.saturating_sub(MOST_BYTES))
        .ok()?;
    Some(String::from_utf8_lossy(&end).into_owned())
}
