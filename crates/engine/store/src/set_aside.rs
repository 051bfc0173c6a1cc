//! Memory for a value that belongs to no task and cannot be evicted, such as a broadcast's copy.

use crate::Store;

/// A part of the budget that nothing else may use. It is given back on drop.
///
/// The value exists whether or not there is room for it, so this is never refused. It takes what
/// eviction can free, but nothing that tasks hold or have been promised.
pub struct SetAside {
    store: Store,
    wanted: u64,
    held: u64,
}

impl Store {
    /// Starts to set memory aside, with none so far.
    pub fn set_aside(&self) -> SetAside {
        SetAside { store: self.clone(), wanted: 0, held: 0 }
    }
}

impl SetAside {
    /// Holds `bytes` in all, or as many of them as can be had now. This may evict cached blocks.
    pub fn resize(&mut self, bytes: u64) {
        self.wanted = bytes;
        if bytes < self.held {
            self.store.lock().ledger.give_back(self.held - bytes);
            self.held = bytes;
        }
        self.top_up();
    }

    /// Asks again for whatever could not be had before.
    pub fn top_up(&mut self) {
        let missing = self.wanted - self.held;
        if missing > 0 {
            self.held += self.store.claim(|ledger| ledger.set_aside(missing)).unwrap_or(0);
        }
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        self.resize(0);
    }
}
