//! The pieces of a large broadcast, which an executor passes on to its peers as they arrive.
//!
//! They wait in a scratch file, so that the executor's memory holds only the decoded value.
//!
//! Invariant: a reader never waits for ever. A writer that does not finish abandons the relay.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_store::{Extent, SpillFile, Store};
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct Relay {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pieces: Vec<(SpillFile, Extent)>,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Receiving,
    Complete,
    Abandoned,
}

impl Relay {
    /// Waits for piece number `index`. Returns `None` if the value has fewer pieces.
    pub(super) fn read(&self, index: usize) -> Result<Option<Bytes>, String> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| {
            index >= state.pieces.len() && state.phase == Phase::Receiving
        });
        let Some((file, extent)) = state.pieces.get(index).cloned() else {
            return match state.phase {
                Phase::Complete => Ok(None),
                _ => Err("its holder did not get all of it".to_owned()),
            };
        };
        drop(state);
        file.read(extent).map(Some).map_err(|error| error.to_string())
    }

    /// Only the first end counts.
    fn end(&self, phase: Phase) {
        let mut state = self.state.lock();
        if state.phase == Phase::Receiving {
            state.phase = phase;
        }
        self.changed.notify_all();
    }
}

/// Fills a [`Relay`].
pub(super) struct RelayWriter {
    relay: Arc<Relay>,
    store: Store,
    /// Made for the first piece.
    file: Option<SpillFile>,
}

impl RelayWriter {
    pub(super) fn new(store: &Store) -> Self {
        Self { relay: Arc::default(), store: store.clone(), file: None }
    }

    pub(super) fn reader(&self) -> Arc<Relay> {
        self.relay.clone()
    }

    /// A full disk fails no task here: the peers only have to fetch from someone else.
    pub(super) fn push(&mut self, piece: &[u8]) {
        if self.relay.state.lock().phase == Phase::Abandoned {
            return;
        }
        match self.write(piece) {
            Ok(written) => {
                self.relay.state.lock().pieces.push(written);
                self.relay.changed.notify_all();
            }
            Err(error) => {
                tracing::debug!(%error, "a broadcast cannot be kept for peers");
                self.relay.end(Phase::Abandoned);
            }
        }
    }

    /// Says that every piece has been pushed.
    pub(super) fn finish(self) {
        self.relay.end(Phase::Complete);
    }

    fn write(&mut self, piece: &[u8]) -> Result<(SpillFile, Extent), firesteel_store::Error> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(self.store.spill_file()?),
        };
        Ok((file.clone(), file.append(piece)?))
    }
}

impl Drop for RelayWriter {
    fn drop(&mut self) {
        self.relay.end(Phase::Abandoned);
    }
}
