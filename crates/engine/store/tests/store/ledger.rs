//! The ledger keeps its rules under random use, checked against a plain list of what it should hold.

use firesteel_store::{Answer, EntryId, Item, Ledger, Purpose, TaskId};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::{block, output};

const BUDGET: u64 = 1200;
const PROTECTED: u64 = 600;
const SLOTS: usize = 3;
const FLOOR: u64 = 100;

#[derive(Clone, Copy)]
struct Held {
    entry: EntryId,
    item: Item,
    bytes: u64,
    pinned: bool,
}

struct Model {
    ledger: Ledger,
    random: SmallRng,
    /// Least recently used first.
    held: Vec<Held>,
    /// Each task with its two reservations.
    tasks: Vec<(TaskId, [u64; 2])>,
}

impl Model {
    /// Makes a request, checking each victim. `may_evict` says which blocks the requester is allowed to displace.
    fn ask(
        &mut self,
        may_evict: impl Fn(u64) -> bool,
        request: impl Fn(&mut Ledger) -> Answer,
    ) -> Option<u64> {
        let victims = match request(&mut self.ledger) {
            Answer::Granted(bytes) => return Some(bytes),
            Answer::Refused => return None,
            Answer::Evict(victims) => victims,
        };
        for victim in victims {
            let oldest = self.held.iter().position(|held| match (held.item, victim.item) {
                (Item::Block(key), Item::Block(_)) => !held.pinned && may_evict(key.dataset),
                (Item::Output(_), Item::Output(_)) => !held.pinned,
                _ => false,
            });
            assert_eq!(oldest.map(|index| self.held.remove(index).entry), Some(victim.entry));
            assert!(self.ledger.evict(victim.entry));
        }
        let Answer::Granted(bytes) = request(&mut self.ledger) else { panic!("evicted in vain") };
        Some(bytes)
    }

    fn store(&mut self, item: Item) {
        let (entry, bytes) = (self.ledger.open(item), self.random.random_range(1..300));
        let may_evict = |dataset| matches!(item, Item::Block(key) if key.dataset != dataset);
        if self.ask(may_evict, |ledger| ledger.grow(entry, bytes, 2 * bytes)).is_some() {
            self.ledger.shrink(entry, bytes);
            self.ledger.store(entry);
            self.held.push(Held { entry, item, bytes, pinned: false });
        }
        self.ledger.unpin(entry);
    }

    fn reserve(&mut self, task: usize, slot: usize, purpose: Purpose, needed: u64) -> bool {
        let (id, held) = (self.tasks[task].0, self.tasks[task].1[slot]);
        let cache_is_protected = self.ledger.cached_bytes() <= PROTECTED;
        let may_evict = |_| purpose == Purpose::Operator && !cache_is_protected;
        let granted =
            self.ask(may_evict, |ledger| ledger.reserve(id, purpose, held, needed, 2 * needed));
        self.tasks[task].1[slot] = granted.unwrap_or(held);
        if granted > Some(held) {
            assert!(self.tasks[task].1.iter().sum::<u64>() <= BUDGET / self.tasks.len() as u64);
        }
        granted.is_some()
    }

    fn start_task(&mut self) {
        self.tasks.push((self.ledger.start_task(), [0, 0]));
        if self.held.iter().all(|held| !held.pinned) {
            assert!(
                self.reserve(self.tasks.len() - 1, 0, Purpose::Operator, FLOOR * 2 / 3),
                "a newcomer starved"
            );
        }
    }

    fn step(&mut self) {
        let entry = self.random.random_range(0..self.held.len().max(1));
        let task = self.random.random_range(0..self.tasks.len().max(1));
        let (slot, dataset) = (self.random.random_range(0..2), self.random.random_range(0..3));
        match self.random.random_range(0..12) {
            0 | 1 => self.store(Item::Block(block(dataset, 0))),
            2 => self.store(Item::Output(output(0))),
            3 | 4 if !self.held.is_empty() => {
                let mut held = self.held.remove(entry);
                if !held.pinned {
                    self.ledger.pin(held.entry);
                }
                held.pinned = !held.pinned && self.random.random_bool(0.2);
                if !held.pinned {
                    self.ledger.unpin(held.entry);
                }
                self.held.push(held);
            }
            5 if !self.held.is_empty() => self.remove(entry),
            6 if self.tasks.len() < SLOTS => self.start_task(),
            7 if !self.tasks.is_empty() => self.ledger.end_task(self.tasks.remove(task).0),
            8 if !self.tasks.is_empty() => {
                self.ledger
                    .release(self.tasks[task].0, std::mem::take(&mut self.tasks[task].1[slot]));
            }
            9.. if !self.tasks.is_empty() => {
                let purpose = if dataset == 0 { Purpose::Output } else { Purpose::Operator };
                let needed = self.random.random_range(0..600);
                self.reserve(task, slot, purpose, needed);
            }
            _ => {}
        }
    }

    fn remove(&mut self, index: usize) {
        let held = self.held.remove(index);
        self.ledger.remove(held.entry);
        if held.pinned {
            self.ledger.unpin(held.entry);
        }
    }

    fn check(&self) {
        let stored: u64 = self.held.iter().map(|held| held.bytes).sum();
        let reserved: u64 = self.tasks.iter().flat_map(|(_, reservations)| reservations).sum();
        assert_eq!(self.ledger.cached_bytes() + self.ledger.shuffle_bytes(), stored);
        assert_eq!(self.ledger.reserved_bytes(), reserved);
        assert!(stored + reserved <= BUDGET);
    }
}

#[test]
fn random_use_never_breaks_a_rule() {
    for seed in 0..500 {
        println!("seed {seed}");
        let (ledger, random) = (Ledger::new(BUDGET, 0.5, SLOTS), SmallRng::seed_from_u64(seed));
        let mut model = Model { ledger, random, held: Vec::new(), tasks: Vec::new() };
        for _ in 0..1000 {
            model.step();
            model.check();
        }
        (0..model.held.len()).rev().for_each(|index| model.remove(index));
        model.tasks.drain(..).for_each(|(task, _)| model.ledger.end_task(task));
        model.check();
    }
}

/// Each request here has 100,000 older blocks to skip. Scanning them would take minutes.
#[test]
fn choosing_a_victim_does_not_scan_the_blocks_it_must_spare() {
    let mut ledger = Ledger::new(200_000, 0.5, 1);
    let mut evicted = 0;
    for (dataset, partition) in
        [1, 2, 1, 1].into_iter().flat_map(|dataset| (0..100_000).map(move |n| (dataset, n)))
    {
        let entry = ledger.open(Item::Block(block(dataset, partition)));
        while let Answer::Evict(victims) = ledger.grow(entry, 1, 1) {
            evicted += victims.iter().filter(|victim| ledger.evict(victim.entry)).count();
        }
        ledger.store(entry);
        ledger.unpin(entry);
    }
    assert_eq!(evicted, 100_000);
}
