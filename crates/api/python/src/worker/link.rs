//! The worker's end of its socket.
//!
//! During a task it waits with the interpreter's lock held, so a user's threads cannot mix their
//! calls up. They can still call while an order is being served, and that order's reply then waits
//! for any that came after it. Only the wait at a barrier lets other threads run, and holds their
//! calls back.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{process, thread};

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::object::{Buffer, py};
use crate::sealed::{LEAST_BYTES, Sealed};
use crate::wire::{self, Answer, Id, Incoming, Payload, Pulled, Question, ToExecutor, ToWorker};

static INPUT: Mutex<Option<BufReader<Incoming<&UnixStream>>>> = Mutex::new(None);
static OUTPUT: Mutex<Option<BufWriter<&UnixStream>>> = Mutex::new(None);
/// How many orders are being served, one within another.
static DEPTH: AtomicUsize = AtomicUsize::new(0);
static IS_IN_A_TASK: AtomicBool = AtomicBool::new(false);
static IS_AT_A_BARRIER: AtomicBool = AtomicBool::new(false);
/// The process that owns the socket. One that a task forks does not.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub(super) fn serve(socket: UnixStream) -> PyResult<()> {
    OWNER.store(process::id(), Relaxed);
    let socket: &UnixStream = Box::leak(Box::new(socket));
    *OUTPUT.lock() = Some(BufWriter::new(socket));
    *INPUT.lock() = Some(BufReader::new(Incoming::new(socket)));
    loop {
        let (order, payload) = receive();
        serve_order(order, &payload);
    }
}

pub(super) fn ask(question: Question, payload: &[u8]) -> PyResult<(Answer, Buffer)> {
    if OWNER.load(Relaxed) != process::id() {
        return Err(PyRuntimeError::new_err(
            "a process that a task has forked cannot read the task's records; read them first",
        ));
    }
    wait_while(|| IS_AT_A_BARRIER.load(Relaxed));
    if DEPTH.load(Relaxed) == 0 {
        return Err(PyRuntimeError::new_err("this can be done only while its task is running"));
    }
    IS_AT_A_BARRIER.store(matches!(question, Question::AllGather), Relaxed);
    send(&ToExecutor::Ask(question), &[payload]);
    loop {
        match receive() {
            (ToWorker::Answer(answer), payload) => {
                IS_AT_A_BARRIER.store(false, Relaxed);
                return Ok((answer.map_err(super::fail)?, payload));
            }
            (order, payload) => serve_order(order, &payload),
        }
    }
}

pub(super) fn release(id: Id) {
    if OWNER.load(Relaxed) == process::id() {
        send(&ToExecutor::Release(id), &[]);
    }
}

fn wait_while(condition: impl Fn() -> bool) {
    while condition() {
        py().detach(|| thread::sleep(Duration::from_micros(200)));
    }
}

fn serve_order(order: ToWorker, payload: &Buffer) {
    if let ToWorker::Begin(facts) = order {
        IS_IN_A_TASK.store(true, Relaxed);
        return super::begin(facts);
    }
    let is_end = matches!(order, ToWorker::End);
    let depth = DEPTH.fetch_add(1, Relaxed) + 1;
    let reply = super::obey(order, payload);
    wait_while(|| DEPTH.load(Relaxed) > depth || IS_AT_A_BARRIER.load(Relaxed));
    DEPTH.fetch_sub(1, Relaxed);
    IS_IN_A_TASK.store(!is_end, Relaxed);
    match reply {
        Ok((pulled, chunks)) => deliver(pulled, &Vec::from_iter(chunks.iter().map(Vec::as_slice))),
        Err(error) => send(&ToExecutor::Reply(Err(error)), &[]),
    }
}

/// The executor keeps a large chunk of records as it is, whereas it copies a shuffle's shares out.
fn deliver(pulled: Pulled, chunks: &[&[u8]]) {
    let is_large = chunks.iter().map(|chunk| chunk.len()).sum::<usize>() >= LEAST_BYTES;
    let sealed = (is_large && pulled.shares.is_empty()).then(|| Sealed::of(chunks));
    let message = ToExecutor::Reply(Ok(pulled));
    let Some(Ok(sealed)) = sealed else { return send(&message, chunks) };
    if let Some(output) = &mut *OUTPUT.lock() {
        or_exit(wire::write_sealed(output, &message, &sealed));
    }
}

fn send(message: &ToExecutor, payload: &[&[u8]]) {
    if let Some(output) = &mut *OUTPUT.lock() {
        or_exit(wire::write(output, message, payload));
    }
}

fn receive() -> (ToWorker, Buffer) {
    or_exit(OUTPUT.lock().as_mut().map_or(Ok(()), Write::flush));
    let wait = || with_input(|input| wire::read(input));
    let keeps_the_lock = IS_IN_A_TASK.load(Relaxed) && !IS_AT_A_BARRIER.load(Relaxed);
    let (message, payload) = or_exit(if keeps_the_lock { wait() } else { py().detach(wait) });
    let buffer = match payload {
        Payload::Bytes(len) => Buffer::new(len, |bytes| with_input(|it| it.read_exact(bytes))),
        Payload::Sealed => {
            Buffer::mapped(or_exit(with_input(|input| input.get_mut().sealed()?.private_copy())))
        }
    };
    (message, or_exit(buffer.map_err(io::Error::other)))
}

fn with_input<R>(read: impl FnOnce(&mut BufReader<Incoming<&UnixStream>>) -> R) -> R {
    read(INPUT.lock().as_mut().expect("the worker is being served"))
}

/// Without its executor a worker has nothing to do, and nobody to tell.
fn or_exit<T>(outcome: io::Result<T>) -> T {
    outcome.unwrap_or_else(|_| process::exit(1))
}
