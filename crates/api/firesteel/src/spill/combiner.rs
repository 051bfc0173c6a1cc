//! One total per key, for more keys than fit in memory.
//!
//! Keys need not be ordered, so a full table is dealt by hash into buckets on disk. Each bucket is
//! then merged on its own, and dealt again with another hash if it is still too large.

use std::hash::BuildHasher;

use firesteel_engine::Task;
use firesteel_store::Reservation;
use foldhash::quality::FixedState;

use super::table::{Entries, Table};
use super::{Run, RunWriter};
use crate::stream::BATCH_RECORDS;
use crate::{Key, Record, Result};

const BUCKETS: usize = 32;
/// Keys that are still together after this many deals have equal hashes, and never part.
const DEEPEST: u64 = 8;

pub(crate) trait Merge<C> {
    fn merge(&self, first: C, second: C) -> C;

    /// Moves to disk what it can of totals that are large in themselves.
    fn offload<'a>(&mut self, _totals: impl Iterator<Item = &'a mut C>) -> Result<()>
    where
        C: 'a,
    {
        Ok(())
    }
}

pub(crate) struct Combiner<K, C, M> {
    pub(crate) table: Table<K, C>,
    pub(crate) merge: M,
    task: Task,
    reservation: Reservation,
    /// Empty until the table first spills.
    buckets: Vec<RunWriter<(K, C)>>,
    depth: u64,
    pending: Vec<(Run, u64)>,
    ready: Option<Entries<K, C>>,
}

impl<K: Key, C: Record, M: Merge<C>> Combiner<K, C, M> {
    pub(crate) fn new(task: &Task, merge: M) -> Self {
        Self {
            table: Table::new(),
            merge,
            task: task.clone(),
            reservation: task.reservation(),
            buckets: Vec::new(),
            depth: 0,
            pending: Vec::new(),
            ready: None,
        }
    }

    /// Adds partial totals.
    pub(crate) fn merge_all(&mut self, totals: Vec<(K, C)>) -> Result<()> {
        self.table.update(totals, |total| total, |a, b| self.merge.merge(a, b));
        self.make_room()
    }

    /// To be called after each batch of updates to the table.
    pub(crate) fn make_room(&mut self) -> Result<()> {
        if self.table.fits(&mut self.reservation) {
            return Ok(());
        }
        let before = self.table.size();
        self.merge.offload(self.table.totals_mut())?;
        self.table.measure();
        // One key cannot be dealt apart, so a total that outgrows memory has to be borne.
        if self.table.size() > before / 2 && self.table.len() > 1 && self.depth < DEEPEST {
            self.spill()?;
            self.reservation.clear();
        }
        Ok(())
    }

    /// The next totals, once every update has been made.
    pub(crate) fn read(&mut self, limit: usize) -> Result<Option<Vec<(K, C)>>> {
        loop {
            match &mut self.ready {
                None => self.ready = Some(self.seal()?),
                Some(ready) => {
                    if let Some(totals) = ready.read(limit) {
                        return Ok(Some(totals));
                    }
                    self.reservation.clear();
                    let Some((run, depth)) = self.pending.pop() else { return Ok(None) };
                    (self.ready, self.depth) = (None, depth);
                    let mut bucket = run.batches();
                    while let Some(totals) = bucket.read(BATCH_RECORDS)? {
                        self.task.check()?;
                        self.merge_all(totals)?;
                    }
                }
            }
        }
    }

    /// The table's totals if they are final. Otherwise none, and its buckets are pending.
    fn seal(&mut self) -> Result<Entries<K, C>> {
        if !self.buckets.is_empty() {
            self.merge.offload(self.table.totals_mut())?;
            self.spill()?;
        }
        for bucket in self.buckets.drain(..) {
            self.pending.push((bucket.finish()?, self.depth + 1));
        }
        Ok(self.table.take())
    }

    fn spill(&mut self) -> Result<()> {
        if self.buckets.is_empty() {
            let file = self.task.spill_file()?;
            self.buckets.resize_with(BUCKETS, || RunWriter::new(&file));
        }
        let hasher = FixedState::with_seed(self.depth);
        self.table.take().try_for_each(|entry| {
            self.buckets[hasher.hash_one(&entry.0) as usize % BUCKETS].push(&entry)
        })
    }
}
