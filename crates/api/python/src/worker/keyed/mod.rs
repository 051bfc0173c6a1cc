//! Steps that bring each key's values together, for more keys than fit in memory.
//!
//! A full table is dealt by hash into buckets on disk. Each bucket is then merged on its own, and
//! dealt again with another hash if it is still too large.

pub(super) mod combine;
pub(super) mod join;
mod table;

use std::mem;

use pyo3::prelude::*;

use self::table::{Entries, Table};
use super::memory::{Reservation, Run, RunWriter, SpillFile};
use super::source::Source;
use crate::hash::scramble;
use crate::object::Obj;

const BUCKETS: usize = 32;
/// Keys that are still together after this many deals have equal hashes, and never part.
const DEEPEST: u64 = 8;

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

struct Spiller<T: Totals> {
    table: Table<T>,
    reservation: Reservation,
    /// Empty until the table first spills.
    buckets: Vec<RunWriter>,
    depth: u64,
    pending: Vec<(Run, u64)>,
    ready: Option<Entries<T>>,
}

impl<T: Totals> Spiller<T> {
    fn new() -> Self {
        let (table, reservation) = (Table::default(), Reservation::default());
        Self { table, reservation, buckets: Vec::new(), depth: 0, pending: Vec::new(), ready: None }
    }

    /// Adds every pair of `input`. The closures get each value with its size.
    fn absorb(
        &mut self,
        totals: &T,
        input: &mut dyn Source,
        create: impl Fn(Obj, usize) -> PyResult<T::Total>,
        add: impl Fn(&mut T::Total, Obj, usize) -> PyResult<()>,
    ) -> PyResult<()> {
        while self.table.absorb_some(input, &create, &add)? {
            if self.table.fits(&mut self.reservation)? {
                continue;
            }
            let before = self.table.size();
            self.offload(totals)?;
            // One key cannot be dealt apart, so a total that outgrows memory has to be borne.
            if self.table.size() > before / 2 && self.table.len() > 1 && self.depth < DEEPEST {
                self.spill()?;
            }
        }
        Ok(())
    }

    /// The next key and its total, once everything has been absorbed.
    #[inline]
    fn next(&mut self, totals: &T) -> PyResult<Option<(Obj, T::Total)>> {
        loop {
            match self.ready.as_mut().map(Iterator::next) {
                Some(Some(entry)) => return Ok(Some(entry)),
                Some(None) if !self.merge_a_bucket(totals)? => return Ok(None),
                Some(None) => {}
                None => self.seal(totals)?,
            }
        }
    }

    /// Makes the table's totals ready if they are final. Otherwise its buckets are pending.
    fn seal(&mut self, totals: &T) -> PyResult<()> {
        if !self.buckets.is_empty() {
            self.offload(totals)?;
            self.spill()?;
        }
        for bucket in self.buckets.drain(..) {
            self.pending.push((bucket.finish()?, self.depth + 1));
        }
        self.ready = Some(self.table.take());
        Ok(())
    }

    fn merge_a_bucket(&mut self, totals: &T) -> PyResult<bool> {
        (self.ready, self.reservation) = (Some(Entries::default()), Reservation::default());
        let Some((run, depth)) = self.pending.pop() else { return Ok(false) };
        (self.ready, self.depth) = (None, depth);
        let merge = |total: &mut T::Total, packed, _| totals.merge(total, totals.unpack(packed)?);
        self.absorb(totals, &mut run.read(), |packed, _| totals.unpack(packed), merge)?;
        Ok(true)
    }

    fn offload(&mut self, totals: &T) -> PyResult<()> {
        self.table.totals_mut().try_for_each(|total| totals.offload(total))?;
        self.table.measure();
        Ok(())
    }

    fn spill(&mut self) -> PyResult<()> {
        if self.buckets.is_empty() {
            let file = SpillFile::default();
            self.buckets.resize_with(BUCKETS, || RunWriter::new(&file));
        }
        for (key, total) in self.table.take() {
            let bucket = scramble(key.hash()?, self.depth + 1) as usize % BUCKETS;
            let packed = T::pack(total)?;
            self.buckets[bucket].write(|encoder| encoder.push_pair(&key, &packed))?;
        }
        drop(mem::take(&mut self.reservation));
        Ok(())
    }
}
