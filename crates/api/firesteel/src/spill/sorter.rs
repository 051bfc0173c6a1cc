//! A stable sort by key: in memory if the records fit, otherwise by merging sorted runs.

use std::any::TypeId;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

use firesteel_engine::{Scope, Task};

use super::unsorted::{Objects, Packed, Unsorted};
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
    match TypeId::of::<K>() == TypeId::of::<String>() {
        true => sort_in(Packed::default(), scope, input, descending),
        false => sort_in(Objects::default(), scope, input, descending),
    }
}

fn sort_in<K: SortKey, V: Record>(
    mut held: impl Unsorted<(K, V)>,
    scope: &Scope,
    input: Stream<(K, V)>,
    descending: bool,
) -> Result<Stream<(K, V)>> {
    let task = scope.task();
    let (mut reservation, mut runs) = (task.reservation(), Vec::new());
    input.for_each_batch(|batch| {
        held.add(batch)?;
        if !reservation.try_resize(held.bytes()) {
            runs.push(write_run(task, mem::take(&mut held).sorted(descending))?);
        }
        Ok(())
    })?;
    if runs.is_empty() {
        // The records take their memory until they have been read.
        return Ok(stream(scope, held.sorted(descending).inspect(move |_| _ = &reservation)));
    }
    runs.push(write_run(task, held.sorted(descending))?);
    drop(reservation);
    while runs.len() > WIDEST_MERGE {
        let merge = |runs: &[Run]| write_run(task, Merged::<K, V>::new(runs, descending)?);
        runs = runs.chunks(WIDEST_MERGE).map(merge).collect::<Result<_>>()?;
    }
    Ok(stream(scope, Merged::new(&runs, descending)?))
}

fn stream<T: Record>(
    scope: &Scope,
    records: impl Iterator<Item = Result<T>> + 'static,
) -> Stream<T> {
    Stream::from_iter(scope, records.map(|record| record.unwrap_or_else(|error| unwind(error))))
}

fn write_run<T: Record>(task: &Task, records: impl Iterator<Item = Result<T>>) -> Result<Run> {
    let mut writer = RunWriter::new(&task.spill_file()?);
    for record in records {
        task.check()?;
        writer.push(&record?)?;
    }
    writer.finish()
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
