//! The store's shared state. The files on blocks, outputs, reservations and spills each add their own methods.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::block::StoredBlock;
use crate::output::StoredOutput;
use crate::scratch::Scratch;
use crate::{BlockKey, EntryId, Item, Ledger, OutputKey};

/// How to set up a [`Store`].
pub struct Settings {
    /// The bytes that cached blocks, shuffle output and operators share.
    pub budget: u64,
    /// The share of the budget below which operators do not evict cached blocks.
    pub storage_fraction: f64,
    /// How many tasks run at a time.
    pub slots: usize,
    /// The first step in which a block that is being written takes free memory.
    pub unroll_threshold: u64,
    /// Gives the scratch folder, which must then exist. Called only when a file is needed.
    pub scratch: Box<dyn Fn() -> io::Result<PathBuf> + Send + Sync>,
    /// Told of each cached block that is evicted for good or discarded as damaged. No lock is held.
    pub on_drop: Box<dyn Fn(BlockKey) + Send + Sync>,
}

/// What a [`Store`] holds at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The memory budget.
    pub budget: u64,
    /// Memory held by cached blocks, including those being written.
    pub cached_bytes: u64,
    /// The number of cached blocks, in memory or on disk.
    pub cached_blocks: u64,
    /// Memory held by finished map outputs.
    pub shuffle_bytes: u64,
    /// The number of map outputs, in memory or on disk.
    pub shuffle_outputs: u64,
    /// Memory reserved by running tasks.
    pub reserved_bytes: u64,
    /// Memory that is set aside.
    pub set_aside_bytes: u64,
    /// The size of all scratch files.
    pub disk_bytes: u64,
}

/// An executor's cached blocks, shuffle output and spill files, under one memory budget. Clones share them.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    state: Mutex<State>,
    pub budget: u64,
    /// What any reservation may use without asking.
    pub allowance: u64,
    pub unroll_threshold: u64,
    pub scratch: Scratch,
    pub on_drop: Box<dyn Fn(BlockKey) + Send + Sync>,
}

/// Whatever is taken out of these tables is dropped after the lock is released: dropping deletes files and runs the
/// destructors of users' records.
pub(crate) struct State {
    pub ledger: Ledger,
    pub blocks: BTreeMap<BlockKey, StoredBlock>,
    pub outputs: BTreeMap<OutputKey, StoredOutput>,
}

impl Store {
    /// An empty store. It touches no file until memory runs short or a level asks for disk.
    pub fn new(settings: Settings) -> Self {
        let Settings { budget, storage_fraction, slots, unroll_threshold, scratch, on_drop } =
            settings;
        let ledger = Ledger::new(budget, storage_fraction, slots);
        let shared = Shared {
            state: Mutex::new(State { ledger, blocks: BTreeMap::new(), outputs: BTreeMap::new() }),
            budget,
            allowance: (budget / 16 / slots.max(1) as u64).min(1 << 20),
            unroll_threshold,
            scratch: Scratch::new(scratch),
            on_drop,
        };
        Self { shared: Arc::new(shared) }
    }

    /// What the store holds now.
    pub fn usage(&self) -> Usage {
        let state = self.lock();
        Usage {
            budget: self.shared.budget,
            cached_bytes: state.ledger.cached_bytes(),
            cached_blocks: state.blocks.len() as u64,
            shuffle_bytes: state.ledger.shuffle_bytes(),
            shuffle_outputs: state.outputs.len() as u64,
            reserved_bytes: state.ledger.reserved_bytes(),
            set_aside_bytes: state.ledger.set_aside_bytes(),
            disk_bytes: self.shared.scratch.disk_bytes(),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }
}

/// One pin on a ledger entry. Dropping it takes the store's lock.
pub(crate) struct Pin {
    store: Store,
    pub entry: EntryId,
}

impl Pin {
    /// Opens a new entry, which goes with this pin unless it is stored.
    pub fn open(store: &Store, item: Item) -> Self {
        Self { store: store.clone(), entry: store.lock().ledger.open(item) }
    }

    pub fn existing(store: &Store, ledger: &mut Ledger, entry: EntryId) -> Self {
        ledger.pin(entry);
        Self { store: store.clone(), entry }
    }

    /// Grows the entry as [`Ledger::grow`] does, evicting as needed, and gives its new size.
    pub fn grow(&self, needed: u64, wanted: u64) -> Option<u64> {
        self.store.claim(|ledger| ledger.grow(self.entry, needed, wanted))
    }

    pub fn shrink(&self, bytes: u64) {
        self.store.lock().ledger.shrink(self.entry, bytes);
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.store.lock().ledger.unpin(self.entry);
    }
}
