//! The threads that run tasks. The scheduler bounds how many run at once.
//!
//! Threads start on demand, so one that is stuck in a killed task is replaced without ceremony.
//! A thread says that it is coming back before it reports its task, so the next task, which that
//! report usually launches, needs no other thread woken.

use std::collections::VecDeque;
use std::sync::Arc;
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

use super::{Task, run};

/// What a program's main thread usually gets.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Slots {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Task>,
    /// Threads that will look at the queue without being asked again.
    coming: usize,
    asleep: usize,
    wake_ups: usize,
    closed: bool,
}

impl Slots {
    pub(super) fn submit(self: &Arc<Self>, task: Task) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.queue.len() >= state.coming {
            if state.asleep > 0 {
                state.asleep -= 1;
                state.wake_ups += 1;
                self.work.notify_one();
            } else {
                let slots = self.clone();
                let thread = thread::Builder::new().name("firesteel-task".into());
                thread.stack_size(STACK_BYTES).spawn(move || slots.serve())?;
            }
            state.coming += 1;
        }
        state.queue.push_back(task);
        Ok(())
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.work.notify_all();
    }

    fn serve(&self) {
        while let Some(task) = self.next() {
            let ended = run::run(task);
            self.state.lock().coming += 1;
            ended.report();
        }
    }

    fn next(&self) -> Option<Task> {
        let mut state = self.state.lock();
        loop {
            state.coming -= 1;
            if let Some(task) = state.queue.pop_front() {
                return Some(task);
            }
            state.asleep += 1;
            self.work.wait_while(&mut state, |state| state.wake_ups == 0 && !state.closed);
            state.wake_ups = state.wake_ups.checked_sub(1)?;
        }
    }
}
