//! Runs one task to its report, whatever its code does.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::{env, mem};

use bytes::Bytes;
use firesteel_scheduler::Outcome;
use firesteel_store::OutputKey;

use super::task::{CURRENT, Fault, killed};
use super::{Executor, Scope, Task};
use crate::events::TaskBytes;
use crate::protocol::{Answer, Question, TaskReport, ToDriver};
use crate::{Computed, Error, ErrorKind, Result};

/// A task that has stopped running, and has yet to say so.
pub(super) struct Ended(Arc<Executor>, Option<TaskReport>);

impl Ended {
    pub(super) fn report(self) {
        if let Some(report) = self.1 {
            (self.0.uplink)(ToDriver::TaskEnded(report));
        }
    }
}

/// A panic in a task becomes its job's error, so it is noted and not printed as well.
pub(super) fn install_panic_hook() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let wants_backtrace = env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let task = Task::current();
            if let Some(task) = &task {
                let site = info.location().map(|at| format!("{}:{}", at.file(), at.line()));
                *task.0.panic_site.lock() = site;
            }
            if task.is_none() || wants_backtrace || cfg!(panic = "abort") {
                previous(info);
            }
        }));
    });
}

pub(super) fn run(task: Task) -> Ended {
    let state = &task.0;
    CURRENT.set(Some(task.clone()));
    let computed = panic::catch_unwind(AssertUnwindSafe(|| task.compute()));
    CURRENT.set(None);
    state.memory.lock().take();

    let computed = computed.unwrap_or_else(|payload| Err(task.panic_error(&*payload)));
    let bare = |outcome| TaskReport {
        bytes: task.bytes_moved(),
        measurement: task.measurement(),
        ..TaskReport::bare(state.launch.task, outcome, state.records.load(Relaxed))
    };
    let report = match (state.fault.lock().take(), computed) {
        _ if task.is_killed() => bare(Outcome::Killed),
        (Some(Fault::Lost(outcome)), _) => bare(outcome),
        (Some(Fault::Failed(error, node)), _) => bare(task.failure(&error, node)),
        (None, Err(error)) => bare(task.failure(&error, state.node.load(Relaxed))),
        (None, Ok(report)) => report,
    };
    state.executor.running.lock().remove(&state.launch.task);
    let report = (!state.reported.swap(true, Relaxed)).then_some(report);
    let delivers_output =
        matches!(report, Some(TaskReport { outcome: Outcome::MapOutput { .. }, .. }));
    if state.stage.plan.nodes[0].reducers.is_some() && !delivers_output {
        state.executor.store.drop_output(task.output_key());
    }
    Ended(state.executor.clone(), report)
}

impl Task {
    fn compute(&self) -> Result<TaskReport> {
        let state = &self.0;
        let (outcome, result) = match Scope::root(self.clone()).compute()? {
            Computed::Shuffle(writer) => {
                let summary = writer.finish(state.stage.plan.header.wants_sizes)?;
                state.bytes.lock().shuffle_written = summary.bytes;
                let (fingerprint, sizes) = (summary.fingerprint, summary.sizes);
                (Outcome::MapOutput { fingerprint, sizes }, Bytes::new())
            }
            Computed::Result(result) => {
                self.check_result_size(result.len())?;
                if result.len() as u64 > state.executor.settings.max_direct_result_size {
                    self.await_room_for_result(result.len())?;
                }
                (Outcome::Result, result)
            }
            Computed::Records(_) => unreachable!("a stage ends in a shuffle or an action"),
        };
        if self.is_barrier() && self.check_faults().is_ok() {
            self.arrive(None);
        }
        let updates = mem::take(&mut *state.updates.lock());
        let updates = updates.iter().map(|(id, update)| Ok((*id, update.encode()?)));
        Ok(TaskReport {
            task: state.launch.task,
            outcome,
            records: state.records.load(Relaxed),
            bytes: TaskBytes { result: result.len() as u64, ..self.bytes_moved() },
            result,
            updates: updates.collect::<Result<_>>()?,
            measurement: self.measurement(),
        })
    }

    /// The driver refuses only by ending the job.
    pub(super) fn await_room_for_result(&self, bytes: usize) -> Result<()> {
        let (attempt, partition) = (self.0.launch.attempt, self.partition());
        let question = Question::Deliver { attempt, partition, bytes: bytes as u64 };
        if let Answer::Yes = self.0.executor.ask(question) {
            return Ok(());
        }
        self.kill();
        Err(killed())
    }

    pub(super) fn output_key(&self) -> OutputKey {
        OutputKey { shuffle: self.0.stage.plan.nodes[0].id.0, task: self.id() }
    }

    fn panic_error(&self, payload: &(dyn Any + Send)) -> Error {
        let text = crate::panic_message(payload);
        let site = self.0.panic_site.lock().take().map(|site| format!(" at {site}"));
        Error::new(ErrorKind::Other, format_args!("panicked{}: {text}", site.unwrap_or_default()))
    }

    fn failure(&self, error: &Error, node: usize) -> Outcome {
        let site = &self.0.stage.plan.nodes[node].site;
        let (partition, partitions) = (self.partition(), self.partitions());
        let place = format!("{site} failed on partition {partition} of {partitions}");
        let message = match error.kind() {
            ErrorKind::Traceback => format!("{error}\n{place}"),
            _ => format!("{place}\n  {error}"),
        };
        Outcome::Failed { message, retry: !error.is_permanent() }
    }
}
