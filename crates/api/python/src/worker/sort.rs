//! A stable sort of pairs: in memory if they fit, otherwise by merging sorted runs.

use std::mem;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyList};

use super::memory::{Reservation, Run, RunWriter, SpillFile};
use super::order::{Kind, SortKey, count_before};
use super::source::{Boxed, Pair, Source, from_pairs};
use crate::object::{LOOKAHEAD, Obj, object, prefetch, prefetch_object, py};
use crate::size::size_of_object;

/// The most runs that are merged at once, each with a chunk in memory.
const WIDEST_MERGE: usize = 64;
/// A record's places in the two vectors of a sort, which may be half empty.
const RECORD_OVERHEAD: usize = 96;

#[derive(Clone)]
pub(super) struct Order {
    pub(super) function: Option<Obj>,
    pub(super) ascending: bool,
}

type Keyed = (SortKey, Pair);

impl Order {
    pub(super) fn sort(self, mut input: Boxed) -> PyResult<Boxed> {
        let (mut held, mut bytes, mut runs) = (Vec::new(), 0, Vec::new());
        let mut reservation = Reservation::default();
        while let Some(record) = self.read(&mut *input)? {
            let (key, (first, second)) = &record;
            bytes += RECORD_OVERHEAD + size_of_object(first) + size_of_object(second);
            bytes += self.function.as_ref().map_or(0, |_| size_of_object(&key.key));
            held.push(record);
            if !reservation.covers(bytes)? {
                runs.push(write_run(self.sorted(mem::take(&mut held), ())?)?);
                bytes = 0;
            }
        }
        if runs.is_empty() {
            return self.sorted(held, reservation);
        }
        runs.push(write_run(self.sorted(held, reservation)?)?);
        while runs.len() > WIDEST_MERGE {
            let merge = |runs: &[Run]| write_run(self.clone().merged(runs)?);
            runs = runs.chunks(WIDEST_MERGE).map(merge).collect::<PyResult<_>>()?;
        }
        self.merged(&runs)
    }

    #[inline]
    fn read(&self, input: &mut dyn Source) -> PyResult<Option<Keyed>> {
        let keyed = |pair: Pair| Ok((SortKey::new(pair.0.clone(), self.function.as_ref())?, pair));
        input.next_pair()?.map(keyed).transpose()
    }

    /// `memory` is kept until the records have been read.
    fn sorted(&self, records: Vec<Keyed>, memory: impl Sized + 'static) -> PyResult<Boxed> {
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

    fn merged(self, runs: &[Run]) -> PyResult<Boxed> {
        let mut runs: Vec<_> = runs.iter().cloned().map(Run::read).collect();
        // Each run's next record, with the one to go next at the end. Ties go to the earlier run.
        let mut heads: Vec<(Keyed, usize)> = Vec::new();
        let mut to_refill: Vec<_> = (0..runs.len()).collect();
        Ok(from_pairs(move || {
            while let Some(run) = to_refill.pop() {
                let Some(new) = self.read(&mut runs[run])? else { continue };
                let leads = |a: &SortKey, b: &SortKey| {
                    if self.ascending { a.is_before(b) } else { b.is_before(a) }
                };
                let goes_later = |((key, _), other): &(Keyed, usize)| match *other < run {
                    true => leads(&new.0, key),
                    false => leads(key, &new.0).map(|leads| !leads),
                };
                heads.insert(count_before(&heads, goes_later)?, (new, run));
            }
            Ok(heads.pop().map(|((_, pair), run)| {
                to_refill.push(run);
                pair
            }))
        }))
    }
}

fn write_run(mut pairs: Boxed) -> PyResult<Run> {
    let mut writer = RunWriter::new(&SpillFile::default());
    while let Some((key, value)) = pairs.next_pair()? {
        writer.write(|encoder| encoder.push_pair(&key, &value))?;
    }
    writer.finish()
}
