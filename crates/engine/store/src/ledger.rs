//! Decides who gets memory and what is evicted for it.
//!
//! Nothing here touches a file, lock or clock, so the same calls always give the same answers.

use std::collections::BTreeMap;

use crate::lru::Lru;
use crate::{BlockKey, OutputKey};

/// Accounts for one executor's memory: cached blocks, shuffle output, and the reservations of running tasks.
///
/// Storing something takes four calls: [`open`](Self::open), [`grow`](Self::grow), [`store`](Self::store) and
/// [`unpin`](Self::unpin). A request may be answered with victims; pass each to [`evict`](Self::evict) and ask again.
///
/// - Stored plus reserved bytes never exceed the budget.
/// - Shuffle output is evicted first, then the least recently used blocks, but never a pinned one and never for a
///   block of its own dataset. If that cannot free enough, nothing is evicted.
/// - Shuffle output displaces only other shuffle output. Operators also displace the cache, down to the storage
///   fraction. Nothing displaces a reservation.
/// - Each of N tasks may reserve 1/N of what the protected cache leaves. Every slot has a floor that other tasks
///   cannot take, and that the cache can only borrow.
/// - Memory that is set aside comes out of the protected cache first, and never out of the floors.
///
/// ```
/// use firesteel_store::{Answer, BlockKey, Item, Ledger};
///
/// let mut ledger = Ledger::new(100, 0.5, 2);
/// let mut evicted = Vec::new();
/// let block = |dataset| Item::Block(BlockKey { dataset, epoch: 0, partition: 0 });
/// for dataset in [1, 2] {
///     let entry = ledger.open(block(dataset));
///     while let Answer::Evict(victims) = ledger.grow(entry, 60, 60) {
///         evicted.extend(victims.iter().filter(|v| ledger.evict(v.entry)).map(|v| v.item));
///     }
///     ledger.store(entry);
///     ledger.unpin(entry);
/// }
/// assert_eq!((evicted, ledger.cached_bytes()), (vec![block(1)], 60));
/// ```
#[derive(Clone, Debug)]
pub struct Ledger {
    total_budget: u64,
    /// The storage fraction of the budget.
    storage_share: u64,
    /// The bytes of values that cannot be evicted, and belong to no task.
    set_aside: u64,
    slots: usize,
    floor: u64,
    entries: BTreeMap<EntryId, Entry>,
    blocks: Pool,
    outputs: Pool,
    tasks: BTreeMap<TaskId, u64>,
    reserved: u64,
    /// The source of ids and of the order of use.
    last_tick: u64,
}

/// Names the memory of one block or map output in a [`Ledger`], until it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(u64);

/// Names a running task in a [`Ledger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// A cached partition.
    Block(BlockKey),
    /// A map task's output.
    Output(OutputKey),
}

/// What a task wants memory for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Combining, sorting and the like, which may evict cached blocks.
    Operator,
    /// Holding map output while it is written, which may not.
    Output,
}

/// The answer to a request for memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer {
    /// The entry or reservation now holds this many bytes in all.
    Granted(u64),
    /// Nothing is granted yet. Pass every one of these to [`Ledger::evict`], then ask again.
    Evict(Vec<Victim>),
    /// There is no room, and nothing has changed.
    Refused,
}

/// An entry chosen for eviction. Its bytes count until [`Ledger::evict`], which leaves time to write it to disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Victim {
    /// The entry.
    pub entry: EntryId,
    /// What it holds.
    pub item: Item,
}

#[derive(Clone, Debug)]
struct Entry {
    item: Item,
    bytes: u64,
    pins: usize,
    stored: bool,
    /// Chosen as a victim, and not yet evicted.
    leaving: bool,
    /// Its place in the eviction order, while it is a candidate.
    tick: Option<u64>,
}

#[derive(Clone, Debug)]
struct Pool {
    bytes: u64,
    leaving_bytes: u64,
    candidates: Lru<EntryId>,
}

impl Ledger {
    /// A ledger of `budget` bytes for an executor that runs `slots` tasks at a time.
    pub fn new(budget: u64, storage_fraction: f64, slots: usize) -> Self {
        // Leaves sums of a few sizes, each within the budget, no way to overflow.
        let budget = budget.min(u64::MAX / 8);
        let slots = slots.max(1);
        let protected = ((budget as f64 * storage_fraction) as u64).min(budget);
        let pool = Pool { bytes: 0, leaving_bytes: 0, candidates: Lru::new() };
        Self {
            total_budget: budget,
            storage_share: protected,
            set_aside: 0,
            slots,
            floor: (budget - protected) / (2 * slots as u64),
            entries: BTreeMap::new(),
            blocks: pool.clone(),
            outputs: pool,
            tasks: BTreeMap::new(),
            reserved: 0,
            last_tick: 0,
        }
    }

    /// The bytes that cached blocks hold, including those being written.
    pub fn cached_bytes(&self) -> u64 {
        self.blocks.bytes
    }

    /// The bytes that finished map outputs hold.
    pub fn shuffle_bytes(&self) -> u64 {
        self.outputs.bytes
    }

    /// The bytes that tasks have reserved.
    pub fn reserved_bytes(&self) -> u64 {
        self.reserved
    }

    /// The bytes that have been set aside.
    pub fn set_aside_bytes(&self) -> u64 {
        self.set_aside
    }

    /// Takes up to `bytes` out of the budget, evicting whatever it must. It is granted as many as tasks neither hold
    /// nor have been promised, which may be none.
    pub fn set_aside(&mut self, bytes: u64) -> Answer {
        let evictable = self.outputs.candidates.bytes_outside(None)
            + self.blocks.candidates.bytes_outside(None);
        let unpromised = self.budget().saturating_sub(self.promised());
        let granted = bytes.min(unpromised).min(self.free() + evictable);
        self.make_room(granted, 0, u64::MAX, None).unwrap_or_else(|| {
            self.set_aside += granted;
            Answer::Granted(granted)
        })
    }

    /// Returns `bytes` of what was set aside to the budget.
    pub fn give_back(&mut self, bytes: u64) {
        self.set_aside -= bytes;
    }

    /// Starts an entry of no bytes, pinned once. Unless it is [stored](Self::store), it goes with its last pin.
    pub fn open(&mut self, item: Item) -> EntryId {
        let id = EntryId(self.tick());
        self.entries.insert(
            id,
            Entry { item, bytes: 0, pins: 1, stored: false, leaving: false, tick: None },
        );
        id
    }

    /// Asks that a pinned entry hold `needed` bytes in all, and up to `wanted` if the rest is free.
    pub fn grow(&mut self, id: EntryId, needed: u64, wanted: u64) -> Answer {
        let Entry { item, bytes: held, .. } = self.entries[&id];
        if needed <= held {
            return Answer::Granted(held);
        }
        if needed > self.budget() {
            return Answer::Refused;
        }
        let extra = needed - held;
        let (room, answer) = match item {
            Item::Output(_) => (self.free(), self.make_room(extra, 0, 0, None)),
            Item::Block(key) => {
                let limit = self.cache_limit();
                let excess = (self.blocks.bytes + extra).saturating_sub(limit);
                let room = self.free().min(limit.saturating_sub(self.blocks.bytes));
                (room, self.make_room(extra, excess, u64::MAX, Some(key.dataset)))
            }
        };
        answer.unwrap_or_else(|| {
            let granted = wanted.clamp(needed, held + room);
            self.update(id, |entry| entry.bytes = granted);
            Answer::Granted(granted)
        })
    }

    /// Gives back whatever an entry holds beyond `bytes`.
    pub fn shrink(&mut self, id: EntryId, bytes: u64) {
        self.update(id, |entry| entry.bytes = entry.bytes.min(bytes));
    }

    /// Makes an entry outlive its pins, until it is evicted or removed.
    pub fn store(&mut self, id: EntryId) {
        self.update(id, |entry| entry.stored = true);
    }

    /// Frees an entry, at once or when its last pin goes.
    pub fn remove(&mut self, id: EntryId) {
        self.update(id, |entry| entry.stored = false);
    }

    /// Keeps an entry from eviction until a matching [`unpin`](Self::unpin).
    pub fn pin(&mut self, id: EntryId) {
        self.update(id, |entry| entry.pins += 1);
    }

    /// Ends one pin, which counts as a use of the entry.
    pub fn unpin(&mut self, id: EntryId) {
        self.update(id, |entry| entry.pins -= 1);
    }

    /// Frees a [`Victim`] and returns true, unless it was pinned or removed since it was chosen.
    pub fn evict(&mut self, id: EntryId) -> bool {
        self.update(id, |entry| {
            let evicted = entry.stored && entry.pins == 0;
            entry.leaving = false;
            entry.stored &= !evicted;
            evicted
        })
    }

    /// Counts one more running task.
    pub fn start_task(&mut self) -> TaskId {
        let id = TaskId(self.tick());
        self.tasks.insert(id, 0);
        id
    }

    /// Forgets a task and frees whatever it still holds.
    pub fn end_task(&mut self, task: TaskId) {
        self.reserved -= self.tasks.remove(&task).unwrap_or(0);
    }

    /// Asks that one of a task's reservations, which now has `held` bytes, have `needed`, and up to `wanted` if the
    /// rest is free.
    ///
    /// It gets at most two thirds of what the task's other reservations leave, so the next operator is not starved.
    pub fn reserve(
        &mut self,
        task: TaskId,
        purpose: Purpose,
        held: u64,
        needed: u64,
        wanted: u64,
    ) -> Answer {
        if needed <= held {
            return Answer::Granted(held);
        }
        let others = self.tasks[&task] - held;
        let limit = self.task_limit(task).saturating_sub(others) * 2 / 3;
        if needed > limit {
            return Answer::Refused;
        }
        let borrowed_by_cache = match purpose {
            Purpose::Operator => {
                (self.blocks.bytes - self.blocks.leaving_bytes).saturating_sub(self.protected())
            }
            Purpose::Output => 0,
        };
        self.make_room(needed - held, 0, borrowed_by_cache, None).unwrap_or_else(|| {
            let granted = wanted.clamp(needed, limit.min(held + self.free()));
            self.tasks.insert(task, others + granted);
            self.reserved += granted - held;
            Answer::Granted(granted)
        })
    }

    /// Gives back `bytes` of what a task has reserved.
    pub fn release(&mut self, task: TaskId, bytes: u64) {
        self.tasks.insert(task, self.tasks[&task] - bytes);
        self.reserved -= bytes;
    }

    fn tick(&mut self) -> u64 {
        self.last_tick += 1;
        self.last_tick
    }

    /// What the cache, shuffle output and tasks share.
    fn budget(&self) -> u64 {
        self.total_budget - self.set_aside
    }

    /// The cache that operators may not evict.
    fn protected(&self) -> u64 {
        self.storage_share.saturating_sub(self.set_aside)
    }

    fn free(&self) -> u64 {
        self.budget() - self.blocks.bytes - self.outputs.bytes - self.reserved
    }

    /// What tasks hold, with each task and each idle slot counted as holding at least its floor.
    fn promised(&self) -> u64 {
        let idle_slots = self.slots.saturating_sub(self.tasks.len()) as u64;
        self.tasks
            .values()
            .fold(idle_slots * self.floor, |sum, held| sum.saturating_add(self.floor.max(*held)))
    }

    fn task_limit(&self, task: TaskId) -> u64 {
        let pool = self.budget() - self.blocks.bytes.min(self.protected());
        let promised_to_others = self.promised() - self.tasks[&task].max(self.floor);
        let left = pool.saturating_sub(promised_to_others).max(self.floor);
        left.min(pool / self.tasks.len() as u64)
    }

    /// The cache may borrow the floors only with bytes that it can be made to give back: those beyond the protected.
    fn cache_limit(&self) -> u64 {
        let unpromised = self.budget().saturating_sub(self.promised());
        if unpromised >= self.protected() { self.budget() } else { unpromised }
    }

    /// Gives `None` if `bytes` are free already. Otherwise picks victims, to free from `least_cache` to `most_cache`
    /// bytes from blocks outside the `spared` dataset and the rest from shuffle output.
    fn make_room(
        &mut self,
        bytes: u64,
        least_cache: u64,
        most_cache: u64,
        spared: Option<u64>,
    ) -> Option<Answer> {
        let short = bytes.saturating_sub(self.free());
        if short == 0 && least_cache == 0 {
            return None;
        }
        let from_blocks =
            short.saturating_sub(self.outputs.candidates.bytes_outside(None)).max(least_cache);
        if from_blocks > most_cache.min(self.blocks.candidates.bytes_outside(spared)) {
            return Some(Answer::Refused);
        }
        let mut victims = Vec::new();
        self.choose(short.saturating_sub(from_blocks), &mut victims, |ledger| {
            ledger.outputs.candidates.oldest_outside(None)
        });
        self.choose(from_blocks, &mut victims, |ledger| {
            ledger.blocks.candidates.oldest_outside(spared)
        });
        Some(Answer::Evict(victims))
    }

    fn choose(
        &mut self,
        mut bytes: u64,
        victims: &mut Vec<Victim>,
        oldest: impl Fn(&Self) -> Option<EntryId>,
    ) {
        while bytes > 0 {
            let id = oldest(self).expect("the candidates' sizes were counted");
            self.update(id, |entry| {
                entry.leaving = true;
                bytes = bytes.saturating_sub(entry.bytes);
                victims.push(Victim { entry: id, item: entry.item });
            });
        }
    }

    /// Changes an entry, then brings the totals and the eviction order into line and frees it if nothing holds it.
    fn update<T>(&mut self, id: EntryId, change: impl FnOnce(&mut Entry) -> T) -> T {
        let tick = self.tick();
        let entry = self.entries.get_mut(&id).expect("an entry is not used after it is freed");
        let (pool, group) = match entry.item {
            Item::Block(key) => (&mut self.blocks, key.dataset),
            Item::Output(_) => (&mut self.outputs, 0),
        };
        if let Some(tick) = entry.tick.take() {
            pool.candidates.remove(group, tick, entry.bytes);
        }
        pool.bytes -= entry.bytes;
        pool.leaving_bytes -= if entry.leaving { entry.bytes } else { 0 };

        let result = change(entry);

        let idle = entry.pins == 0 && !entry.leaving;
        if idle && !entry.stored {
            self.entries.remove(&id);
            return result;
        }
        pool.bytes += entry.bytes;
        pool.leaving_bytes += if entry.leaving { entry.bytes } else { 0 };
        if idle && entry.bytes > 0 {
            entry.tick = Some(tick);
            pool.candidates.push(group, tick, id, entry.bytes);
        }
        result
    }
}
