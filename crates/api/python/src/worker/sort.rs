//! A stable sort of pairs, which the engine's external sort spills and merges if it must.

use firesteel_engine::algorithms::{
    Destination, ExternalSort, KWayMerge, Load, SortedRun, sort_externally,
};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyList};

use super::memory::{Reservation, Run, RunWriter, SpillFile, Unspilled};
use super::order::{Kind, SortKey};
use super::source::{Boxed, Chunked, Pair, Source, from_pairs};
use crate::object::{LOOKAHEAD, Obj, object, prefetch, prefetch_object, py};
use crate::size::size_of_object;

/// A record's places in the two vectors of a sort, which may be half empty.
const RECORD_OVERHEAD: usize = 96;

#[derive(Clone)]
pub(super) struct Order {
    pub(super) function: Option<Obj>,
    pub(super) ascending: bool,
}

type Keyed = (SortKey, Pair);

impl Order {
    pub(super) fn sort(self, input: Boxed) -> PyResult<Boxed> {
        sort_externally(Sorter { order: self, input })
    }

    #[inline]
    fn read(&self, input: &mut dyn Source) -> PyResult<Option<Keyed>> {
        let keyed = |pair: Pair| Ok((SortKey::new(pair.0.clone(), self.function.as_ref())?, pair));
        input.next_pair()?.map(keyed).transpose()
    }

    /// `memory` is kept until the records have been read.
    fn sorted(&self, records: Vec<Keyed>, memory: Reservation) -> PyResult<Boxed> {
        let kind = records.first().map_or(Kind::Other, |(key, _)| key.kind);
        let is_uniform = records.iter().all(|(key, _)| key.kind == kind);
        let flip = if self.ascending { 0 } else { u64::MAX };
        let prefix = |(key, _): &Keyed| if is_uniform { key.prefix ^ flip } else { 0 };
        let mut index: Vec<(u64, usize)> = records.iter().map(prefix).zip(0..).collect();
        index.sort_unstable();
        if !is_uniform || matches!(kind, Kind::Text | Kind::Other) {
            for tied in index.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
                self.break_ties(tied, &records)?;
            }
        }
        let mut pairs: Vec<_> = records.into_iter().map(|(_, pair)| Some(pair)).collect();
        let mut sorted =
            Vec::from_iter(index.into_iter().filter_map(|(_, at)| pairs[at].take())).into_iter();
        Ok(from_pairs(move || {
            let _ = &memory;
            if let Some((key, value)) = sorted.as_slice().get(LOOKAHEAD) {
                prefetch_object(key);
                prefetch_object(value);
                prefetch(value.as_ptr().wrapping_byte_add(120));
            }
            Ok(sorted.next())
        }))
    }

    /// By Python's own sort, which is stable in both directions and survives an unsound order.
    fn break_ties(&self, tied: &mut [(u64, usize)], records: &[Keyed]) -> PyResult<()> {
        let places: Vec<_> = tied.iter().map(|(_, at)| *at).collect();
        let keys = PyList::new(py(), places.iter().map(|at| &records[*at].0.key))?;
        let order = PyList::new(py(), 0..places.len())?;
        let options =
            [("key", keys.getattr("__getitem__")?), ("reverse", object(!self.ascending)?)];
        order.call_method("sort", (), Some(&options.into_py_dict(py())?))?;
        for ((_, at), from) in tied.iter_mut().zip(order) {
            *at = places[from.extract::<usize>()?];
        }
        Ok(())
    }
}

struct Sorter {
    order: Order,
    input: Boxed,
}

impl ExternalSort for Sorter {
    type Sorted = Boxed;
    type Run = Run;
    type Error = PyErr;

    fn sort_next_load(&mut self) -> PyResult<Load<Boxed>> {
        let mut reservation = Reservation::default();
        let mut held = Vec::new();
        let mut bytes = 0;
        let is_last = loop {
            let Some(record) = self.order.read(&mut *self.input)? else { break true };
            let (sort_key, (key, value)) = &record;
            bytes += RECORD_OVERHEAD + size_of_object(key) + size_of_object(value);
            if self.order.function.is_some() {
                bytes += size_of_object(&sort_key.key);
            }
            held.push(record);
            if !reservation.covers(bytes)? {
                break false;
            }
        };
        Ok(Load { sorted: self.order.sorted(held, reservation)?, is_last })
    }

    fn write_run(&mut self, mut sorted: Boxed) -> PyResult<Run> {
        let mut writer = RunWriter::new(&SpillFile::default());
        while let Some((key, value)) = sorted.next_pair()? {
            writer.write(|encoder| encoder.push_pair(&key, &value))?;
        }
        writer.finish()
    }

    fn merge(&mut self, runs: Vec<Run>, _: Destination) -> PyResult<Boxed> {
        let open = |run: Run| Pairs { reader: run.read(), order: self.order.clone() };
        let mut merge = KWayMerge::new(runs.into_iter().map(open).collect())?;
        Ok(from_pairs(move || Ok(merge.next_record()?.map(|(_, pair)| pair))))
    }
}

/// A run of pairs that are sorted by key.
struct Pairs {
    reader: Chunked<Unspilled>,
    order: Order,
}

impl SortedRun for Pairs {
    type Record = Keyed;
    type Error = PyErr;

    #[inline]
    fn next_record(&mut self) -> PyResult<Option<Keyed>> {
        self.order.read(&mut self.reader)
    }

    #[inline]
    fn is_before(&self, (first, _): &Keyed, (second, _): &Keyed) -> PyResult<bool> {
        if self.order.ascending { first.is_before(second) } else { second.is_before(first) }
    }
}
