//! Operators that take a whole partition.

use std::iter;
use std::sync::Arc;

use firesteel_engine::Code;

use crate::closure::closure;
use crate::rdd::Step;
use crate::stream::Stream;
use crate::{Rdd, Record, Records, Shared, With};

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
