//! A simulated executor's data. The store's real ledger decides what stays in memory, and this
//! keeps a second count of every byte and reader to hold it to.

use std::collections::BTreeMap;
use std::rc::Rc;

use firesteel_scheduler::{Block, NodeId, TaskId};
use firesteel_store::{Answer, BlockKey, EntryId, Item, Ledger, OutputKey, Purpose, Victim};

use crate::compute::Value;
use crate::report::{Verdict, Violation, ensure};

struct Entry {
    bytes: u64,
    readers: usize,
    /// False once it has been dropped, though readers keep its memory.
    stored: bool,
}

struct Held {
    value: Rc<Value>,
    /// `None` for a map output that is on disk.
    entry: Option<EntryId>,
}

struct Reservation {
    task: firesteel_store::TaskId,
    bytes: u64,
    reading: Vec<EntryId>,
}

pub(crate) struct Memory {
    ledger: Ledger,
    budget: u64,
    entries: BTreeMap<EntryId, Entry>,
    blocks: Vec<(Block, Held)>,
    outputs: BTreeMap<TaskId, Held>,
    tasks: BTreeMap<TaskId, Reservation>,
    /// Evictions that the driver is yet to hear of.
    pub evicted: Vec<Block>,
}

impl Memory {
    pub fn new(budget: u64, slots: usize) -> Self {
        Self {
            ledger: Ledger::new(budget, 0.5, slots),
            budget,
            entries: BTreeMap::new(),
            blocks: Vec::new(),
            outputs: BTreeMap::new(),
            tasks: BTreeMap::new(),
            evicted: Vec::new(),
        }
    }

    pub fn check(&self) -> Verdict {
        let stored: u64 = self.entries.values().map(|entry| entry.bytes).sum();
        let reserved: u64 = self.tasks.values().map(|task| task.bytes).sum();
        ensure!(
            Memory,
            stored + reserved <= self.budget,
            "{stored} + {reserved} bytes of {}",
            self.budget
        );
        let ledger = (
            self.ledger.cached_bytes() + self.ledger.shuffle_bytes(),
            self.ledger.reserved_bytes(),
        );
        ensure!(
            Memory,
            ledger == (stored, reserved),
            "the ledger has {ledger:?}, not ({stored}, {reserved})"
        );
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.outputs.is_empty() && self.tasks.is_empty()
    }

    /// Starts a task that would like `needed` bytes to work in, and spills if it is refused.
    pub fn start_task(&mut self, id: TaskId, needed: u64) -> Verdict {
        let task = self.ledger.start_task();
        let granted = self
            .ask(None, |ledger| ledger.reserve(task, Purpose::Operator, 0, needed, 2 * needed))?;
        self.tasks
            .insert(id, Reservation { task, bytes: granted.unwrap_or(0), reading: Vec::new() });
        Ok(())
    }

    pub fn end_task(&mut self, id: TaskId) {
        let Some(reservation) = self.tasks.remove(&id) else { return };
        self.ledger.end_task(reservation.task);
        for entry in reservation.reading {
            self.ledger.unpin(entry);
            self.change(entry, |entry| entry.readers -= 1);
        }
    }

    pub fn block(&self, block: Block) -> Option<Rc<Value>> {
        self.blocks.iter().find(|(held, _)| *held == block).map(|(_, held)| held.value.clone())
    }

    /// Reads a block until the task ends.
    pub fn pin_block(&mut self, task: TaskId, block: Block) -> Option<Rc<Value>> {
        let entry = self.blocks.iter().find(|(held, _)| *held == block)?.1.entry?;
        self.tasks.get_mut(&task)?.reading.push(entry);
        self.ledger.pin(entry);
        self.change(entry, |entry| entry.readers += 1);
        self.block(block)
    }

    pub fn output(&self, task: TaskId) -> Option<Rc<Value>> {
        self.outputs.get(&task).map(|held| held.value.clone())
    }

    pub fn output_tasks(&self) -> impl Iterator<Item = TaskId> + '_ {
        self.outputs.keys().copied()
    }

    pub fn cached(&self) -> impl Iterator<Item = Block> + '_ {
        self.blocks.iter().map(|(block, _)| *block)
    }

    /// False if there was no room.
    pub fn store_block(&mut self, block: Block, value: Rc<Value>) -> Result<bool, Violation> {
        let key =
            BlockKey { dataset: block.node.0, epoch: block.epoch, partition: block.partition };
        let entry = self.store(Item::Block(key), &value)?;
        if entry.is_some() {
            self.blocks.push((block, Held { value, entry }));
        }
        Ok(entry.is_some())
    }

    pub fn store_output(&mut self, task: TaskId, value: Rc<Value>) -> Verdict {
        let entry =
            self.store(Item::Output(OutputKey { shuffle: value.node.0, task: task.0 }), &value)?;
        self.outputs.insert(task, Held { value, entry });
        Ok(())
    }

    pub fn drop_blocks(&mut self, doomed: impl Fn(Block) -> bool) {
        let dropped: Vec<_> = self.blocks.extract_if(.., |(block, _)| doomed(*block)).collect();
        dropped.into_iter().for_each(|(_, held)| self.remove(held));
    }

    pub fn drop_outputs(&mut self, doomed: impl Fn(TaskId, NodeId) -> bool) {
        let dropped: Vec<_> =
            self.outputs.extract_if(.., |&task, held| doomed(task, held.value.node)).collect();
        dropped.into_iter().for_each(|(_, held)| self.remove(held));
    }

    fn remove(&mut self, held: Held) {
        if let Some(entry) = held.entry {
            self.ledger.remove(entry);
            self.change(entry, |entry| entry.stored = false);
        }
    }

    fn store(&mut self, item: Item, value: &Value) -> Result<Option<EntryId>, Violation> {
        let bytes = 10 + value.hash % 50;
        let entry = self.ledger.open(item);
        let granted = self.ask(Some(item), |ledger| ledger.grow(entry, bytes, bytes))?;
        if let Some(bytes) = granted {
            self.ledger.store(entry);
            self.entries.insert(entry, Entry { bytes, readers: 0, stored: true });
        }
        self.ledger.unpin(entry);
        Ok(granted.map(|_| entry))
    }

    fn ask(
        &mut self,
        for_item: Option<Item>,
        request: impl Fn(&mut Ledger) -> Answer,
    ) -> Result<Option<u64>, Violation> {
        loop {
            match request(&mut self.ledger) {
                Answer::Granted(bytes) => return Ok(Some(bytes)),
                Answer::Refused => return Ok(None),
                Answer::Evict(victims) => {
                    ensure!(Memory, !victims.is_empty(), "told to evict nothing and ask again");
                    victims.into_iter().try_for_each(|victim| self.evict(victim, for_item))?;
                }
            }
        }
    }

    fn evict(&mut self, victim: Victim, for_item: Option<Item>) -> Verdict {
        let idle = self.entries.remove(&victim.entry).is_some_and(|entry| entry.readers == 0);
        ensure!(
            Memory,
            idle && self.ledger.evict(victim.entry),
            "{victim:?} is being read, or is not there"
        );
        if let (Item::Block(evicted), Some(Item::Block(stored))) = (victim.item, for_item) {
            ensure!(
                Memory,
                evicted.dataset != stored.dataset,
                "{evicted:?} was evicted for {stored:?}"
            );
        }
        let blocks = self.blocks.extract_if(.., |(_, held)| held.entry == Some(victim.entry));
        self.evicted.extend(blocks.map(|(block, _)| block));
        for held in self.outputs.values_mut() {
            held.entry.take_if(|entry| *entry == victim.entry);
        }
        Ok(())
    }

    fn change(&mut self, id: EntryId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(&id) {
            change(entry);
            if !entry.stored && entry.readers == 0 {
                self.entries.remove(&id);
            }
        }
    }
}
