//! A Python process that runs tasks' programs.
//!
//! A program is a pickled list of steps. Each step is a [`Source`](source::Source) that pulls one
//! record at a time from the step before it, and calls the user's function if it has one.

mod counting;
mod deal;
mod group;
mod keyed;
mod link;
mod memory;
mod order;
mod sort;
mod source;
mod steps;

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use firesteel_engine::{Error, ErrorKind, panic_message};
use foldhash::HashMap;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;

use self::counting::Counted;
use self::deal::Dealer;
pub use self::group::ResultIterable;
use self::source::{Boxed, Delivered};
use crate::chunk::{CHUNK_BYTES, Encoder};
use crate::object::{Attached, Buffer, Obj, adopt_socket, py};
use crate::wire::{Answer, Facts, Id, Inlet, Pulled, Question, ToWorker};

/// What a program gives.
enum Stream {
    Records(Boxed),
    Dealt(Dealer),
}

#[derive(Default)]
struct State {
    task: u64,
    streams: HashMap<Id, Stream>,
    /// An error of the engine's, which fails the task even if the user's code has caught it.
    fault: Option<Error>,
}

/// Never held while Python code runs.
fn with_state<R>(work: impl FnOnce(&mut State) -> R) -> R {
    static STATE: PyOnceLock<Attached<RefCell<State>>> = PyOnceLock::new();
    work(&mut STATE.get_or_init(py(), || Attached(RefCell::default())).0.borrow_mut())
}

/// Fails the task, and gives the exception that unwinds it.
fn fail(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let exception = PyRuntimeError::new_err(error.to_string());
    with_state(|state| _ = state.fault.get_or_insert(error));
    exception
}

fn has_failed() -> bool {
    with_state(|state| state.fault.is_some())
}

/// The package's half of a worker.
fn hooks() -> PyResult<&'static Obj> {
    static HOOKS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let import = || py().import("firesteel._worker").map(|module| module.into_any().unbind());
    Ok(HOOKS.get_or_try_init(py(), import)?.bind(py()))
}

/// Runs tasks for the executor at the other end of a socket, until that goes.
#[pyfunction]
pub fn serve_as_worker(socket: i32) -> PyResult<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))
        .map_err(std::io::Error::from)?;
    crate::freed::keep_for_a_worker();
    link::serve(adopt_socket(socket))
}

#[pyfunction]
pub fn fetch_broadcast(id: u64) -> PyResult<Py<PyAny>> {
    Ok(link::ask(Question::Broadcast(id), &[])?.1.object().clone().unbind())
}

#[pyfunction]
pub fn all_gather<'py>(py: Python<'py>, message: &[u8]) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let (Answer::Messages(messages), _) = link::ask(Question::AllGather, message)? else {
        unreachable!("a gathering is answered by its messages")
    };
    Ok(messages.iter().map(|message| PyBytes::new(py, message)).collect())
}

fn begin(facts: Facts) {
    let Facts { stage, partition, partitions, attempt, task, cpus, is_barrier, .. } = facts;
    with_state(|state| (state.task, state.fault) = (task, None));
    let numbers = (stage, partition, partitions, attempt, task, cpus);
    let arguments = (numbers, is_barrier, facts.properties, facts.dropped_broadcasts);
    if let Err(exception) = hooks().and_then(|hooks| hooks.call_method1("begin", arguments)) {
        fail(describe(exception));
    }
}

/// Gives the reply to an order, and its payload.
fn obey(order: ToWorker, payload: &Buffer) -> Result<(Pulled, Vec<Vec<u8>>), Error> {
    let is_end = matches!(order, ToWorker::End);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| match order {
        ToWorker::Open { stream, partition, inputs } => open(stream, partition, inputs, payload),
        ToWorker::Pull(stream) => pull(stream),
        ToWorker::End => end(),
        ToWorker::Begin(_) | ToWorker::Answer(_) => unreachable!("these need no reply"),
    }));
    let records_read = counting::take_count();
    let outcome = outcome.map_err(|panic| Error::other(panic_message(&*panic)))?;
    let outcome = outcome.map(|(pulled, chunks)| (Pulled { records_read, ..pulled }, chunks));
    match with_state(|state| state.fault.clone()) {
        Some(fault) if !is_end => Err(fault),
        _ => outcome.map_err(describe),
    }
}

fn describe(exception: PyErr) -> Error {
    let text =
        hooks().and_then(|hooks| hooks.call_method1("describe", (exception.clone_ref(py()),)));
    let text = text.and_then(|text| text.extract()).unwrap_or_else(|_| exception.to_string());
    Error::new(ErrorKind::Traceback, text)
}

fn take_stream(id: Id) -> Stream {
    with_state(|state| state.streams.remove(&id)).expect("the executor names only open streams")
}

fn open(
    id: Id,
    partition: usize,
    inputs: Vec<Inlet>,
    program: &Buffer,
) -> PyResult<(Pulled, Vec<Vec<u8>>)> {
    let input = |inlet| match inlet {
        Inlet::Executor { id, is_counted: true } => Box::new(Counted(Delivered::new(id))) as Boxed,
        Inlet::Executor { id, is_counted: false } => Box::new(Delivered::new(id)),
        Inlet::Worker(id) => match take_stream(id) {
            Stream::Records(records) => records,
            Stream::Dealt(_) => unreachable!("only a shuffle reads what is dealt"),
        },
    };
    let inputs = inputs.into_iter().map(input).collect();
    let stream =
        steps::start(&hooks()?.call_method1("load", (program.object(),))?, partition, inputs)?;
    with_state(|state| state.streams.insert(id, stream));
    Ok(Default::default())
}

fn pull(id: Id) -> PyResult<(Pulled, Vec<Vec<u8>>)> {
    let mut stream = take_stream(id);
    let (pulled, chunks) = match &mut stream {
        Stream::Dealt(dealer) => dealer.pull()?,
        Stream::Records(records) => {
            let (mut encoder, mut pulled) =
                (Encoder::default(), Pulled { more: true, ..Pulled::default() });
            while pulled.more && encoder.len() < CHUNK_BYTES {
                pulled.more = records.encode_next(&mut encoder)?;
            }
            (pulled, vec![encoder.finish()?])
        }
    };
    if pulled.more {
        with_state(|state| state.streams.insert(id, stream));
    }
    Ok((pulled, chunks))
}

fn end() -> PyResult<(Pulled, Vec<Vec<u8>>)> {
    drop(with_state(|state| std::mem::take(&mut state.streams)));
    let added = hooks()?.call_method0("end")?;
    Ok((Pulled::default(), vec![added.cast::<PyBytes>()?.as_bytes().to_vec()]))
}
