//! One total for each key, for more keys than fit in memory: a [`Table`] that the engine can spill.

use std::hash::BuildHasher;

use firesteel_engine::Task;
use firesteel_engine::algorithms::{SpillableTable, SpillingTable};
use firesteel_store::Reservation;
use foldhash::quality::FixedState;

use super::table::{Entries, Table};
use super::{Chunks, RunWriter};
use crate::stream::{BATCH_RECORDS, Decoded};
use crate::{Error, Key, Record, Result};

/// How two totals of one key become one.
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

pub(crate) struct Combiner<K: Key, C: Record, M: Merge<C>> {
    spilling: SpillingTable<InMemory<K, C, M>>,
    /// Final totals that have yet to be read.
    ready: Entries<K, C>,
}

struct InMemory<K, C, M> {
    table: Table<K, C>,
    merge: M,
    task: Task,
    reservation: Reservation,
}

impl<K: Key, C: Record, M: Merge<C>> Combiner<K, C, M> {
    pub(crate) fn new(task: &Task, merge: M) -> Self {
        let reservation = task.reservation();
        let in_memory = InMemory { table: Table::new(), merge, task: task.clone(), reservation };
        Self { spilling: SpillingTable::new(in_memory), ready: Entries::default() }
    }

    pub(crate) fn merger(&self) -> &M {
        &self.spilling.table.merge
    }

    /// Lets `add_batch` change the table, and then makes room for the next batch.
    #[inline]
    pub(crate) fn update(&mut self, add_batch: impl FnOnce(&mut Table<K, C>)) -> Result<()> {
        add_batch(&mut self.spilling.table.table);
        self.spilling.make_room()
    }

    /// Adds partial totals.
    pub(crate) fn merge_all(&mut self, totals: Vec<(K, C)>) -> Result<()> {
        self.spilling.table.merge_all(totals);
        self.spilling.make_room()
    }

    /// The next totals, once every update has been made.
    pub(crate) fn read(&mut self, limit: usize) -> Result<Option<Vec<(K, C)>>> {
        loop {
            if let Some(totals) = self.ready.read(limit) {
                return Ok(Some(totals));
            }
            let Some(entries) = self.spilling.next_entries()? else { return Ok(None) };
            self.ready = entries;
        }
    }
}

impl<K: Key, C: Record, M: Merge<C>> InMemory<K, C, M> {
    fn merge_all(&mut self, totals: Vec<(K, C)>) {
        self.table.update(totals, |total| total, |first, second| self.merge.merge(first, second));
    }
}

impl<K: Key, C: Record, M: Merge<C>> SpillableTable for InMemory<K, C, M> {
    type Entries = Entries<K, C>;
    type Writer = RunWriter<(K, C)>;
    type Reader = Decoded<(K, C), Chunks>;
    type Error = Error;

    fn key_count(&self) -> usize {
        self.table.len()
    }

    fn bytes(&self) -> usize {
        self.table.size()
    }

    fn try_reserve(&mut self) -> Result<bool> {
        Ok(self.table.fits(&mut self.reservation))
    }

    fn release_memory(&mut self) {
        self.reservation.clear();
    }

    fn offload_large_totals(&mut self) -> Result<()> {
        self.merge.offload(self.table.totals_mut())?;
        self.table.measure();
        Ok(())
    }

    fn take_entries(&mut self) -> Entries<K, C> {
        self.table.take()
    }

    fn create_buckets(&mut self, count: usize) -> Result<Vec<Self::Writer>> {
        let file = self.task.spill_file()?;
        Ok((0..count).map(|_| RunWriter::new(&file)).collect())
    }

    fn write_entries(&mut self, buckets: &mut [Self::Writer], seed: u64) -> Result<()> {
        let hasher = FixedState::with_seed(seed);
        for entry in self.table.take() {
            let bucket = hasher.hash_one(&entry.0) as usize % buckets.len();
            buckets[bucket].push(&entry)?;
        }
        Ok(())
    }

    fn finish_bucket(bucket: Self::Writer) -> Result<Self::Reader> {
        Ok(bucket.finish()?.batches())
    }

    fn merge_batch(&mut self, bucket: &mut Self::Reader) -> Result<bool> {
        self.task.check()?;
        let Some(totals) = bucket.read(BATCH_RECORDS)? else { return Ok(false) };
        self.merge_all(totals);
        Ok(true)
    }
}
