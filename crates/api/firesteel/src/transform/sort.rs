//! Operators that sort.

use crate::closure::closure;
use crate::rdd::Step;
use crate::spill::sort;
use crate::stream::Stream;
use crate::{Partitioner, Rdd, Record, Shared, SortKey, With};

impl<T: Record> Rdd<T> {
    /// Sorts by a key made from each record. Wrap the key in `Reverse` to sort downwards.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// use std::cmp::Reverse;
    ///
    /// let prices = cx.parallelize([2.5, 9.0, 0.5], 2);
    /// assert_eq!(prices.sort_by(|price| Reverse(*price)).collect()?, [9.0, 2.5, 0.5]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by<K: SortKey, F: Fn(&T) -> K + Sync>(&self, key: F) -> Self {
        no_captures!(key: F);
        self.with(()).sort_by(|(), record| closure::<F>()(record))
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::sort_by`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let nearest = cx.range(0..4, 2).with(3).sort_by(|target, n| n.abs_diff(*target));
    /// assert_eq!(nearest.collect()?, [3, 2, 1, 0]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by<K: SortKey, F: Fn(&S, &T) -> K + Sync>(&self, key: F) -> Rdd<T> {
        no_captures!(key: F);
        let step = Step::here("sort_by");
        let keyed = self.key_by_as(step.inner(), key).wishing(self.rdd.wished_count());
        keyed.sorted(step.inner(), false).with(()).map_as(step, |(), (_, record)| record)
    }
}

impl<K: SortKey, V: Record> Rdd<(K, V)> {
    /// Sorts by key, across partitions. Equal keys keep their order.
    ///
    /// The first job reads the input twice, once to sample its keys. That pass may run a `map` on
    /// only the records that it samples, unless the program has an accumulator. As in Spark, one
    /// in an uncached input then counts both passes.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sorted = cx.parallelize([(3, 'c'), (1, 'a'), (2, 'b')], 2).sort_by_key();
    /// assert_eq!(sorted.values().collect()?, ['a', 'b', 'c']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key(&self) -> Self {
        self.sorted(Step::here("sort_by_key"), false)
    }

    /// [`sort_by_key`](Self::sort_by_key), greatest first.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sorted = cx.parallelize([(3, 'c'), (1, 'a'), (2, 'b')], 2).sort_by_key_descending();
    /// assert_eq!(sorted.values().collect()?, ['c', 'b', 'a']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key_descending(&self) -> Self {
        self.sorted(Step::here("sort_by_key_descending"), true)
    }

    /// Moves each pair to its key's partition, and sorts each partition by key.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let by_user = firesteel::Partitioner::custom(2, |(user, _time): &(usize, u8)| *user);
    /// let events = cx.parallelize([((1, 9), 'd'), ((0, 5), 'b'), ((1, 2), 'c'), ((0, 1), 'a')], 2);
    /// let sorted = events.repartition_and_sort_within_partitions(&by_user);
    /// assert_eq!(sorted.values().glom().collect()?, [['a', 'b'], ['c', 'd']]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition_and_sort_within_partitions(&self, partitioner: &Partitioner<K>) -> Self {
        self.sorted_within(Step::here("repartition_and_sort_within_partitions"), partitioner, false)
    }

    /// Sorts each partition by key, where it is. Equal keys keep their order. Keeps the partitioner.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let pairs = cx.parallelize([(4, 'd'), (3, 'c'), (2, 'b'), (1, 'a')], 2);
    /// assert_eq!(pairs.sort_within_partitions().values().collect()?, ['c', 'd', 'a', 'b']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_within_partitions(&self) -> Self {
        self.sorted_in_place(Step::here("sort_within_partitions"), false)
    }

    pub(super) fn sorted(&self, step: Step, descending: bool) -> Self {
        let partitions =
            self.wish.as_ref().map_or(self.num_partitions().max(1), |w| w.partitions());
        let ranges = Partitioner::ordered(step.site.clone(), self, partitions, descending);
        self.sorted_within(step, &ranges, descending)
    }

    fn sorted_within(&self, step: Step, partitioner: &Partitioner<K>, descending: bool) -> Self {
        self.placed_by(step.inner(), partitioner).sorted_in_place(step, descending)
    }

    fn sorted_in_place(&self, step: Step, descending: bool) -> Self {
        self.derive(step.keeping_keys(), descending, |descending, scope| {
            sort(scope, Stream::<(K, V)>::input(scope)?, **descending)
        })
    }
}
