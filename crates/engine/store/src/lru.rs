//! The order in which entries are evicted.
//!
//! Entries are queued by group, and the groups by their oldest entry. So finding the oldest entry outside one group
//! takes logarithmic time, however many entries that group has.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug)]
pub(crate) struct Lru<T> {
    groups: BTreeMap<u64, Group<T>>,
    /// The oldest tick of each group, and that group.
    heads: BTreeSet<(u64, u64)>,
    bytes: u64,
}

#[derive(Clone, Debug)]
struct Group<T> {
    by_tick: BTreeMap<u64, T>,
    bytes: u64,
}

impl<T: Copy> Lru<T> {
    pub fn new() -> Self {
        Self { groups: BTreeMap::new(), heads: BTreeSet::new(), bytes: 0 }
    }

    /// Queues `entry` as the youngest. `tick` must be above every earlier one.
    pub fn push(&mut self, group: u64, tick: u64, entry: T, bytes: u64) {
        let queue = self.groups.entry(group).or_insert_with(|| {
            self.heads.insert((tick, group));
            Group { by_tick: BTreeMap::new(), bytes: 0 }
        });
        queue.by_tick.insert(tick, entry);
        queue.bytes += bytes;
        self.bytes += bytes;
    }

    /// Undoes the [`Lru::push`] that had these arguments.
    pub fn remove(&mut self, group: u64, tick: u64, bytes: u64) {
        let queue = self.groups.get_mut(&group).expect("a queued entry has a group");
        queue.by_tick.remove(&tick);
        queue.bytes -= bytes;
        self.bytes -= bytes;
        if self.heads.remove(&(tick, group)) {
            if let Some(next) = queue.by_tick.keys().next() {
                self.heads.insert((*next, group));
            } else {
                self.groups.remove(&group);
            }
        }
    }

    pub fn oldest_outside(&self, spared: Option<u64>) -> Option<T> {
        let (tick, group) = self.heads.iter().find(|(_, group)| Some(*group) != spared)?;
        Some(self.groups[group].by_tick[tick])
    }

    pub fn bytes_outside(&self, spared: Option<u64>) -> u64 {
        self.bytes - spared.and_then(|group| self.groups.get(&group)).map_or(0, |group| group.bytes)
    }
}
