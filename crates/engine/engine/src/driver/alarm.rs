//! The driver's one background thread: it ticks the scheduler and frees what was dropped.
//!
//! A handle may be dropped anywhere, under the driver's lock too, so a drop only leaves a note.

use std::sync::Arc;
use std::time::Instant;
use std::{io, mem, thread};

use firesteel_scheduler::{Event, NodeId};
use parking_lot::{Condvar, Mutex};

use super::Core;

/// Something that nothing refers to any more.
pub(crate) enum Release {
    Node(NodeId),
    Broadcast(u64),
}

#[derive(Default)]
pub(crate) struct Alarm {
    notes: Mutex<Notes>,
    ring: Condvar,
}

#[derive(Default)]
struct Notes {
    releases: Vec<Release>,
    deadline: Option<Instant>,
    urgent: bool,
    stopped: bool,
}

impl Alarm {
    /// A release that frees no data wakes nobody, and waits for the next that does.
    pub(crate) fn release(&self, release: Release, holds_data: bool) {
        let mut notes = self.notes.lock();
        notes.releases.push(release);
        if holds_data {
            notes.urgent = true;
            self.ring.notify_one();
        }
    }

    pub(super) fn take_releases(&self) -> Vec<Release> {
        mem::take(&mut self.notes.lock().releases)
    }

    pub(super) fn set(&self, deadline: Instant) {
        self.notes.lock().deadline = Some(deadline);
        self.ring.notify_one();
    }

    pub(super) fn stop(&self) {
        self.notes.lock().stopped = true;
        self.ring.notify_one();
    }

    /// Whether the deadline has come, or `None` once the driver has stopped.
    fn wait(&self) -> Option<bool> {
        let mut notes = self.notes.lock();
        while !notes.stopped {
            let due = notes.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some();
            if mem::take(&mut notes.urgent) || due {
                return Some(due);
            }
            match notes.deadline {
                Some(deadline) => drop(self.ring.wait_until(&mut notes, deadline)),
                None => self.ring.wait(&mut notes),
            }
        }
        None
    }
}

pub(super) fn start(core: &Arc<Core>) -> io::Result<()> {
    let core = core.clone();
    let serve = move || {
        while let Some(due) = core.alarm.wait() {
            let mut state = core.state.lock();
            state.release(&core);
            if due {
                state.armed = None;
                state.handle(&core, Event::Tick);
            }
        }
    };
    thread::Builder::new().name("firesteel-alarm".into()).spawn(serve).map(drop)
}
