//! Steps that bring each key's values together, in a table that the engine can spill.

pub(super) mod combine;
pub(super) mod join;
mod probe;
mod table;

use firesteel_engine::algorithms::{SpillableTable, SpillingTable};
use pyo3::prelude::*;

use self::table::{Entries, Table};
use super::memory::{Reservation, RunWriter, SpillFile, Unspilled};
use super::source::{Chunked, Source};
use crate::hash::scramble;
use crate::object::Obj;

/// What is kept for each key.
trait Totals {
    type Total;

    fn size(total: &Self::Total) -> usize;
    fn prefetch(total: &Self::Total);
    /// As a record for a spill file.
    fn pack(total: Self::Total) -> PyResult<Obj>;
    fn unpack(&self, packed: Obj) -> PyResult<Self::Total>;
    fn merge(&self, total: &mut Self::Total, later: Self::Total) -> PyResult<()>;

    /// Moves to disk what it can of a total that is large in itself.
    fn offload(&self, _total: &mut Self::Total) -> PyResult<()> {
        Ok(())
    }
}

/// One total for each key, for more keys than fit in memory.
struct Combiner<T: Totals> {
    spilling: SpillingTable<InMemory<T>>,
    /// Final totals that have yet to be read.
    ready: Entries<T>,
}

struct InMemory<T: Totals> {
    table: Table<T>,
    totals: T,
    reservation: Reservation,
}

impl<T: Totals> Combiner<T> {
    fn new(totals: T) -> Self {
        let in_memory =
            InMemory { table: Table::default(), totals, reservation: Reservation::default() };
        Self { spilling: SpillingTable::new(in_memory), ready: Entries::default() }
    }

    /// Adds every pair of `input`. The closures get each value with its size.
    fn absorb(
        &mut self,
        input: &mut dyn Source,
        create: impl Fn(&T, Obj, usize) -> PyResult<T::Total>,
        add: impl Fn(&T, &mut T::Total, Obj, usize) -> PyResult<()>,
    ) -> PyResult<()> {
        loop {
            let InMemory { table, totals, .. } = &mut self.spilling.table;
            let create = |value, bytes| create(totals, value, bytes);
            let add = |total: &mut T::Total, value, bytes| add(totals, total, value, bytes);
            if !table.absorb_some(input, create, add)? {
                return Ok(());
            }
            self.spilling.make_room()?;
        }
    }

    /// The next key and its total, once everything has been absorbed.
    #[inline]
    fn next(&mut self) -> PyResult<Option<(Obj, T::Total)>> {
        loop {
            if let Some(entry) = self.ready.next() {
                return Ok(Some(entry));
            }
            self.ready = Entries::default();
            let Some(entries) = self.spilling.next_entries()? else { return Ok(None) };
            self.ready = entries;
        }
    }
}

impl<T: Totals> SpillableTable for InMemory<T> {
    type Entries = Entries<T>;
    type Writer = RunWriter;
    type Reader = Chunked<Unspilled>;
    type Error = PyErr;

    fn key_count(&self) -> usize {
        self.table.len()
    }

    fn bytes(&self) -> usize {
        self.table.size()
    }

    #[inline]
    fn try_reserve(&mut self) -> PyResult<bool> {
        self.table.fits(&mut self.reservation)
    }

    fn release_memory(&mut self) {
        self.reservation = Reservation::default();
    }

    fn offload_large_totals(&mut self) -> PyResult<()> {
        self.table.totals_mut().try_for_each(|total| self.totals.offload(total))?;
        self.table.measure();
        Ok(())
    }

    fn take_entries(&mut self) -> Entries<T> {
        self.table.take()
    }

    fn create_buckets(&mut self, count: usize) -> PyResult<Vec<RunWriter>> {
        let file = SpillFile::default();
        Ok((0..count).map(|_| RunWriter::new(&file)).collect())
    }

    fn write_entries(&mut self, buckets: &mut [RunWriter], seed: u64) -> PyResult<()> {
        for (key, total) in self.table.take() {
            let bucket = scramble(key.hash()?, seed) as usize % buckets.len();
            let packed = T::pack(total)?;
            buckets[bucket].write(|encoder| encoder.push_pair(&key, &packed))?;
        }
        Ok(())
    }

    fn finish_bucket(bucket: RunWriter) -> PyResult<Self::Reader> {
        Ok(bucket.finish()?.read())
    }

    fn merge_batch(&mut self, bucket: &mut Self::Reader) -> PyResult<bool> {
        let totals = &self.totals;
        let merge = |total: &mut T::Total, packed, _| totals.merge(total, totals.unpack(packed)?);
        self.table.absorb_some(bucket, |packed, _| totals.unpack(packed), merge)
    }
}
