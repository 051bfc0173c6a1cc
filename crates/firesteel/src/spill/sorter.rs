//! A stable sort by key: in memory if the records fit, otherwise by merging sorted runs.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::{mem, vec};

use firesteel_codec::heap_size;
use firesteel_engine::{Scope, Task};
use firesteel_index::{LOOKAHEAD, prefetch_whole};

use super::{Run, RunReader, RunWriter};
use crate::record::order;
use crate::stream::{Stream, unwind};
use crate::{Record, Result, SortKey};

/// The most runs that are merged at once, each with a chunk in memory.
const WIDEST_MERGE: usize = 64;

pub(crate) fn sort<K: SortKey, V: Record>(
    scope: &Scope,
    input: Stream<(K, V)>,
    descending: bool,
) -> Result<Stream<(K, V)>> {
    let task = scope.task();
    let mut reservation = task.reservation();
    let (mut held, mut heap, mut runs) = (Vec::new(), 0, Vec::new());
    input.for_each_batch(|batch| {
        let mut records = batch.into_vec();
        heap += records.iter().map(heap_size).sum::<usize>();
        held.append(&mut records);
        // Sorting needs a copy of half the records, or an index of them all.
        let scratch = held.len() * (size_of::<(K, V)>() / 2).max(size_of::<Prefixed>());
        if !reservation.try_resize(held.capacity() * size_of::<(K, V)>() + scratch + heap) {
            runs.push(write_run(task, sorted(mem::take(&mut held), descending).map(Ok))?);
            heap = 0;
        }
        Ok(())
    })?;
    if runs.is_empty() {
        // The records take their memory until they have been read.
        let records = sorted(held, descending).inspect(move |_| _ = &reservation);
        return Ok(Stream::from_iter(scope, records));
    }
    runs.push(write_run(task, sorted(held, descending).map(Ok))?);
    drop(reservation);
    while runs.len() > WIDEST_MERGE {
        let merge = |runs: &[Run]| write_run(task, Merged::<K, V>::new(runs, descending)?);
        runs = runs.chunks(WIDEST_MERGE).map(merge).collect::<Result<_>>()?;
    }
    let merged = Merged::new(&runs, descending)?;
    Ok(Stream::from_iter(scope, merged.map(|record| record.unwrap_or_else(|error| unwind(error)))))
}

fn write_run<T: Record>(task: &Task, records: impl Iterator<Item = Result<T>>) -> Result<Run> {
    let mut writer = RunWriter::new(&task.spill_file()?);
    for record in records {
        task.check()?;
        writer.push(&record?)?;
    }
    writer.finish()
}

/// Eight bytes of a record's key, and the record's index.
type Prefixed = (u64, usize);

enum Sorted<T> {
    InPlace(vec::IntoIter<T>),
    Indexed(Vec<Option<T>>, vec::IntoIter<Prefixed>),
}

impl<K: Any, V: Any> Iterator for Sorted<(K, V)> {
    type Item = (K, V);

    #[inline]
    fn next(&mut self) -> Option<(K, V)> {
        match self {
            Self::InPlace(records) => records.next(),
            Self::Indexed(records, index) => {
                // Sorted records lie all over memory, and so does their text.
                let coming =
                    |ahead: usize| index.as_slice().get(ahead).map(|(_, at)| &records[*at]);
                coming(2 * LOOKAHEAD).into_iter().for_each(prefetch_whole);
                if let Some(Some((key, value))) = coming(LOOKAHEAD) {
                    [text(key), text(value)].into_iter().flatten().for_each(prefetch_whole);
                }
                records[index.next()?.1].take()
            }
        }
    }
}

fn text<T: Any>(value: &T) -> Option<&[u8]> {
    (value as &dyn Any).downcast_ref::<String>().map(String::as_bytes)
}

/// Comparing text means following two pointers, so text keys are first sorted by a prefix.
fn sorted<K: SortKey, V: Record>(mut records: Vec<(K, V)>, descending: bool) -> Sorted<(K, V)> {
    let Some(first) = records.first().and_then(|(key, _)| text(key)) else {
        records.sort_by(|a, b| order(&a.0, &b.0, descending));
        return Sorted::InPlace(records.into_iter());
    };
    let keys = || records.iter().filter_map(|(key, _)| text(key));
    let shared =
        |most, key: &[u8]| first[..most].iter().zip(key).take_while(|(a, b)| a == b).count();
    let common =
        keys().try_fold(first.len(), |most, key| Some(shared(most, key)).filter(|n| *n > 0));
    let common = common.unwrap_or(0);
    let prefix = |key: &[u8]| {
        let rest = &key[common..];
        let bytes = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        if descending { !u64::from_be_bytes(bytes) } else { u64::from_be_bytes(bytes) }
    };
    let mut index: Vec<Prefixed> = Vec::with_capacity(records.len());
    index.extend(keys().map(prefix).zip(0..));
    index.sort_unstable_by_key(|(prefix, _)| *prefix);
    for tied in index.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by(|(_, a), (_, b)| {
            order(&records[*a].0, &records[*b].0, descending).then(a.cmp(b))
        });
    }
    Sorted::Indexed(records.into_iter().map(Some).collect(), index.into_iter())
}

struct Merged<K, V> {
    heads: BinaryHeap<Head<K, V>>,
    runs: Vec<RunReader<(K, V)>>,
}

struct Head<K, V> {
    record: (K, V),
    run: usize,
    descending: bool,
}

impl<K: SortKey, V: Record> Merged<K, V> {
    fn new(runs: &[Run], descending: bool) -> Result<Self> {
        let mut runs: Vec<_> = runs.iter().map(Run::records).collect();
        let mut heads = BinaryHeap::new();
        for (run, reader) in runs.iter_mut().enumerate() {
            heads.extend(reader.next()?.map(|record| Head { record, run, descending }));
        }
        Ok(Self { heads, runs })
    }
}

impl<K: SortKey, V: Record> Iterator for Merged<K, V> {
    type Item = Result<(K, V)>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut least = self.heads.peek_mut()?;
        Some(self.runs[least.run].next().map(|next| match next {
            Some(next) => mem::replace(&mut least.record, next),
            None => PeekMut::pop(least).record,
        }))
    }
}

/// Reversed, because the heap gives its greatest. Ties go to the earlier run.
impl<K: SortKey, V> Ord for Head<K, V> {
    fn cmp(&self, other: &Self) -> Ordering {
        order(&other.record.0, &self.record.0, self.descending).then(other.run.cmp(&self.run))
    }
}

impl<K: SortKey, V> PartialOrd for Head<K, V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: SortKey, V> PartialEq for Head<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: SortKey, V> Eq for Head<K, V> {}
