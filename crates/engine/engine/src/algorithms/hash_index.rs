//! Finds an entry's position from its key's hash.
//!
//! A general hash table hides where a key will be looked for. This one tells, so that the memory
//! of the next lookups can be on its way while the present one is made.

use std::{hint, mem};

const SMALLEST: usize = 16;
/// Below this many slots, growing less often is worth more than the memory.
const SMALL: usize = 1 << 17;

/// Open addressing with linear probing, at most half full. The top bits of a hash pick its slot, so
/// growing reads and writes in order.
#[derive(Default)]
pub struct Index {
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    /// The entry's position plus one, or 0 in a free slot.
    entry: u32,
}

impl Index {
    /// More entries than this cannot be numbered.
    pub const MOST_ENTRIES: usize = 1 << 31;

    /// Makes room for this many entries in all.
    pub fn reserve(&mut self, entries: usize) {
        if entries * 2 <= self.slots.len() {
            return;
        }
        assert!(entries <= Self::MOST_ENTRIES, "a table of {entries} keys is too large");
        let doubled = (entries * 2).next_power_of_two().max(SMALLEST);
        let slots = if doubled < SMALL { doubled * 4 } else { doubled };
        let mut old = mem::replace(&mut self.slots, vec![Slot::default(); slots]);
        // Packs the slots in use without a branch, which would go wrong every other time.
        let mut used = 0;
        for at in 0..old.len() {
            old[used] = old[at];
            used += usize::from(old[at].entry != 0);
        }
        for slot in &old[..used] {
            self.find_or_insert(slot.hash, slot.entry as usize - 1, |_| false);
        }
    }

    /// Starts loading what a lookup of this hash reads first.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        super::prefetch(self.slots.as_ptr().wrapping_add(self.home(hash)));
    }

    /// The entry that most likely has this hash, or else the first.
    #[inline]
    pub fn guess(&self, hash: u32) -> usize {
        let home = self.home(hash);
        let (first, second) = (self.slots[home], self.slots[(home + 1) & (self.slots.len() - 1)]);
        let matching = |slot: Slot| hint::select_unpredictable(slot.hash == hash, slot.entry, 0);
        matching(first).max(matching(second)).saturating_sub(1) as usize
    }

    /// The entry that `is_it` accepts.
    #[inline]
    pub fn find(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots.get(at)?;
            let entry = (slot.entry as usize).checked_sub(1)?;
            if slot.hash == hash && is_it(entry) {
                return Some(entry);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// The entry that `is_it` accepts. If there is none, notes `new` and returns `None`.
    #[inline]
    pub fn find_or_insert(
        &mut self,
        hash: u32,
        new: usize,
        is_it: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let mut at = self.home(hash);
        loop {
            let slot = &mut self.slots[at];
            let Some(entry) = (slot.entry as usize).checked_sub(1) else {
                *slot = Slot { hash, entry: new as u32 + 1 };
                return None;
            };
            if slot.hash == hash && is_it(entry) {
                return Some(entry);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }
}
