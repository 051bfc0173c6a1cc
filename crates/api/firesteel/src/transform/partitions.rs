//! Operators that take a whole partition.

use std::iter;
use std::sync::Arc;

use firesteel_engine::{Code, Site};

use crate::closure::closure;
use crate::rdd::{Step, ship};
use crate::stream::Stream;
use crate::{Rdd, Record, Records, Shared, StorageLevel, With};

impl<T: Record> Rdd<T> {
    /// Turns the records of each partition into others, for work with a set-up cost or a state.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sums = cx.range(0..6, 2).map_partitions(|numbers| [numbers.sum::<i64>()]);
    /// assert_eq!(sums.collect()?, [3, 12]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions<I, F>(&self, map: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(Records<T>) -> I + Sync,
    {
        no_captures!(map: F);
        self.with(()).map_partitions(|_, records| closure::<F>()(records))
    }

    /// [`map_partitions`](Self::map_partitions), with the partition's index.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let without_header = cx.range(0..4, 2).map_partitions_with_index(|index, numbers| {
    ///     numbers.skip(usize::from(index == 0))
    /// });
    /// assert_eq!(without_header.collect()?, [1, 2, 3]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_with_index<I, F>(&self, map: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(usize, Records<T>) -> I + Sync,
    {
        no_captures!(map: F);
        self.with(()).map_partitions_with_index(|_, index, records| closure::<F>()(index, records))
    }

    /// Turns each partition, with the same partition of another dataset, into other records.
    ///
    /// The datasets must have as many partitions. Nothing moves, and tasks run where this one is.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.range(0..4, 2), cx.range(0..10, 2));
    /// let sizes = left.zip_partitions(&right, |left, right| [(left.count(), right.count())]);
    /// assert_eq!(sizes.collect()?, [(2, 5), (2, 5)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions<U, I, F>(&self, other: &Rdd<U>, map: F) -> Rdd<I::Item>
    where
        U: Record,
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(Records<T>, Records<U>) -> I + Sync,
    {
        no_captures!(map: F);
        self.with(()).zip_partitions(other, |_, left, right| closure::<F>()(left, right))
    }

    /// Makes two datasets in one pass: `fork` gives each record's part in either, or in both.
    ///
    /// The parts are kept in memory or on disk until both datasets have been dropped.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let cells = cx.parallelize(["1", "x", "3"].map(String::from), 2);
    /// let (good, bad) = cells.fork(|cell| match cell.parse::<u8>() {
    ///     Ok(number) => (Some(number), None),
    ///     Err(_) => (None, Some(cell)),
    /// });
    /// assert_eq!((good.collect()?, bad.count()?), (vec![1, 3], 1));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn fork<A, B, F>(&self, fork: F) -> (Rdd<A>, Rdd<B>)
    where
        A: Record,
        B: Record,
        F: Fn(T) -> (Option<A>, Option<B>) + Sync,
    {
        no_captures!(fork: F);
        let parts = self.with(()).map_as(Step::here("fork"), |(), record| closure::<F>()(record));
        let parts = parts.persist(StorageLevel::MEMORY_AND_DISK);
        let firsts = parts.flat_map_ref(|(first, _), firsts| firsts.extend(first.clone()));
        (firsts, parts.flat_map_ref(|(_, second), seconds| seconds.extend(second.clone())))
    }

    /// Makes each partition one record.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..4, 2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn glom(&self) -> Rdd<Vec<T>> {
        self.with(()).partitions(Step::here("glom"), |_, _, records| iter::once(records.collect()))
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::map_partitions`], with the value in an `Arc` that the returned iterator can own.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let scaled = cx.range(1..3, 2).with(10).map_partitions(|scale, numbers| {
    ///     numbers.map(move |n| *scale * n)
    /// });
    /// assert_eq!(scaled.collect()?, [10, 20]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions<I, F>(&self, map: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(Arc<S>, Records<T>) -> I + Sync,
    {
        no_captures!(map: F);
        self.partitions(Step::here("map_partitions"), |state, _, records| {
            closure::<F>()(state, records).into_iter()
        })
    }

    /// [`Rdd::map_partitions_with_index`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let labels = cx.range(0..2, 2).with(['a', 'b']).map_partitions_with_index(|labels, index, _| {
    ///     [labels[index]]
    /// });
    /// assert_eq!(labels.collect()?, ['a', 'b']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_with_index<I, F>(&self, map: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(Arc<S>, usize, Records<T>) -> I + Sync,
    {
        no_captures!(map: F);
        self.partitions(Step::here("map_partitions_with_index"), |state, index, records| {
            closure::<F>()(state, index, records).into_iter()
        })
    }

    /// [`Rdd::zip_partitions`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let scaled = cx.range(1..3, 2).with(10).zip_partitions(&cx.range(3..5, 2), |scale, a, b| {
    ///     a.chain(b).map(move |n| *scale * n)
    /// });
    /// assert_eq!(scaled.collect()?, [10, 30, 20, 40]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions<U, I, F>(&self, other: &Rdd<U>, map: F) -> Rdd<I::Item>
    where
        U: Record,
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(Arc<S>, Records<T>, Records<U>) -> I + Sync,
    {
        no_captures!(map: F);
        let operator = ship(self.state.clone(), |state, scope| {
            let left = Stream::input(scope)?.into_records();
            let right = Stream::open(scope, 1, scope.partition())?.into_records();
            Ok(Stream::from_iter(scope, closure::<F>()(Arc::clone(state), left, right).into_iter()))
        });
        self.rdd.beside(Site::here("zip_partitions"), other, operator)
    }

    pub(crate) fn partitions<I: Iterator<Item: Record> + 'static>(
        &self,
        step: Step,
        kernel: fn(Arc<S>, usize, Records<T>) -> I,
    ) -> Rdd<I::Item> {
        self.rdd.derive(step, (self.state.clone(), Code(kernel)), |shipped, scope| {
            let (state, Code(kernel)) = (shipped.0.clone(), shipped.1);
            let records = Stream::input(scope)?.into_records();
            Ok(Stream::from_iter(scope, kernel(state, scope.partition(), records)))
        })
    }
}
