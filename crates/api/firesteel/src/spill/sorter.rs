//! A stable sort by key, which the engine's external sort spills and merges if it must.

use std::any::TypeId;
use std::marker::PhantomData;

use firesteel_engine::Scope;
use firesteel_engine::algorithms::{
    Destination, ExternalSort, KWayMerge, Load, SortedRun, sort_externally,
};

use super::unsorted::{Objects, Packed, Unsorted};
use super::{Run, RunReader, RunWriter};
use crate::record::order;
use crate::stream::{BATCH_RECORDS, Stream, unwind};
use crate::{Error, Record, Result, SortKey};

pub(crate) fn sort<K: SortKey, V: Record>(
    scope: &Scope,
    input: Stream<(K, V)>,
    descending: bool,
) -> Result<Stream<(K, V)>> {
    if TypeId::of::<K>() == TypeId::of::<String>() {
        sort_externally(Sorter::<K, V, Packed<V>>::new(scope, input, descending))
    } else {
        sort_externally(Sorter::<K, V, Objects<(K, V)>>::new(scope, input, descending))
    }
}

/// `U` is the form in which records wait in memory.
struct Sorter<'a, K, V, U> {
    scope: &'a Scope,
    /// `None` once it has ended, so that the memory of the operators before the sort is free.
    input: Option<Stream<(K, V)>>,
    descending: bool,
    form: PhantomData<U>,
}

impl<'a, K: SortKey, V: Record, U> Sorter<'a, K, V, U> {
    fn new(scope: &'a Scope, input: Stream<(K, V)>, descending: bool) -> Self {
        Self { scope, input: Some(input), descending, form: PhantomData }
    }

    fn stream(&self, records: impl Iterator<Item = Result<(K, V)>> + 'static) -> Stream<(K, V)> {
        let records = records.map(|record| record.unwrap_or_else(|error| unwind(error)));
        Stream::from_iter(self.scope, records)
    }
}

impl<K: SortKey, V: Record, U: Unsorted<(K, V)>> ExternalSort for Sorter<'_, K, V, U> {
    type Sorted = Stream<(K, V)>;
    type Run = Run;
    type Error = Error;

    fn sort_next_load(&mut self) -> Result<Load<Self::Sorted>> {
        let mut reservation = self.scope.task().reservation();
        let mut held = U::default();
        while let Some(input) = &mut self.input {
            let Some(batch) = input.next(BATCH_RECORDS)? else {
                self.input = None;
                break;
            };
            held.add(batch)?;
            if !reservation.try_resize(held.bytes()) {
                break;
            }
        }
        // The records take their memory until they have been read.
        let records = held.sorted(self.descending).inspect(move |_| _ = &reservation);
        Ok(Load { sorted: self.stream(records), is_last: self.input.is_none() })
    }

    fn write_run(&mut self, sorted: Self::Sorted) -> Result<Run> {
        let mut writer = RunWriter::new(&self.scope.task().spill_file()?);
        sorted.for_each_batch(|batch| batch.iter().try_for_each(|record| writer.push(record)))?;
        writer.finish()
    }

    fn merge(&mut self, runs: Vec<Run>, _: Destination) -> Result<Self::Sorted> {
        let open = |run: &Run| Pairs { reader: run.records(), descending: self.descending };
        Ok(self.stream(KWayMerge::new(runs.iter().map(open).collect())?))
    }
}

/// A run of pairs that are sorted by key.
struct Pairs<K, V> {
    reader: RunReader<(K, V)>,
    descending: bool,
}

impl<K: SortKey, V: Record> SortedRun for Pairs<K, V> {
    type Record = (K, V);
    type Error = Error;

    #[inline]
    fn next_record(&mut self) -> Result<Option<(K, V)>> {
        self.reader.next()
    }

    #[inline]
    fn is_before(&self, (first, _): &(K, V), (second, _): &(K, V)) -> Result<bool> {
        Ok(order(first, second, self.descending).is_lt())
    }
}
