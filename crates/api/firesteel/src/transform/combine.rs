//! Operators that boil each key's values down to one, first within each map task.

use std::sync::Arc;

use firesteel_engine::{Code, Scope};
use serde::{Deserialize, Serialize};

use crate::closure::closure;
use crate::rdd::Step;
use crate::spill::{Combiner, Merge, Table};
use crate::stream::{BATCH_RECORDS, Batch, Stream};
use crate::{Key, Rdd, Record, Result, Shared, With};

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// Merges the values of each key with `merge`, giving one pair per key, in no set order.
    ///
    /// `merge` must be associative and commutative. This shuffles unless the input is already
    /// partitioned by key.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let hits = cx.parallelize([(404, 1), (200, 5), (404, 2)], 2);
    /// let mut totals = hits.reduce_by_key(|a, b| a + b).collect()?;
    /// totals.sort();
    /// assert_eq!(totals, [(200, 5), (404, 3)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key<F: Fn(V, V) -> V + Sync>(&self, merge: F) -> Self {
        no_captures!(merge: F);
        self.with(()).reduce_by_key(|(), a, b| closure::<F>()(a, b))
    }

    /// [`reduce_by_key`](Self::reduce_by_key) from `zero`, which must change nothing when it is
    /// merged, since each map task starts from it.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let products = cx.parallelize([('a', 2), ('a', 5)], 2).fold_by_key(1, |a, b| a * b);
    /// assert_eq!(products.collect()?, [('a', 10)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by_key<F: Fn(V, V) -> V + Sync>(&self, zero: V, merge: F) -> Self {
        no_captures!(merge: F);
        self.with(zero).combine(
            Step::here("fold_by_key"),
            |zero, value| closure::<F>()(zero.clone(), value),
            |_, a, b| closure::<F>()(a, b),
            |_, a, b| closure::<F>()(a, b),
        )
    }

    /// Totals each key's values in a type of its own, starting from copies of `zero`.
    ///
    /// `add` puts a value into a total, and `merge` puts one total into another.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sums_and_counts = cx.parallelize([('a', 2), ('a', 4)], 2).aggregate_by_key(
    ///     (0, 0),
    ///     |total, n| *total = (total.0 + n, total.1 + 1),
    ///     |total, other| *total = (total.0 + other.0, total.1 + other.1),
    /// );
    /// assert_eq!(sums_and_counts.collect()?, [('a', (6, 2))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_by_key<C, A, M>(&self, zero: C, add: A, merge: M) -> Rdd<(K, C)>
    where
        C: Record,
        A: Fn(&mut C, V) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(add: A, merge: M);
        self.with(zero).combine(
            Step::here("aggregate_by_key"),
            |zero, value| changed(zero.clone(), |total| closure::<A>()(total, value)),
            |_, total, value| changed(total, |total| closure::<A>()(total, value)),
            |_, total, other| changed(total, |total| closure::<M>()(total, other)),
        )
    }

    /// [`aggregate_by_key`](Self::aggregate_by_key), with each total made from a first value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let ranges = cx.parallelize([('a', 7), ('a', 2), ('a', 4)], 2).combine_by_key(
    ///     |n| (n, n),
    ///     |range, n| *range = (range.0.min(n), range.1.max(n)),
    ///     |range, other| *range = (range.0.min(other.0), range.1.max(other.1)),
    /// );
    /// assert_eq!(ranges.collect()?, [('a', (2, 7))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key<C, N, A, M>(&self, create: N, add: A, merge: M) -> Rdd<(K, C)>
    where
        C: Record,
        N: Fn(V) -> C + Sync,
        A: Fn(&mut C, V) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(create: N, add: A, merge: M);
        self.with(()).combine_by_key(
            |(), value| closure::<N>()(value),
            |(), total, value| closure::<A>()(total, value),
            |(), total, other| closure::<M>()(total, other),
        )
    }
}

impl<K: Key, V: Record, S: Shared> With<(K, V), S> {
    /// [`Rdd::reduce_by_key`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let pairs = cx.parallelize([('a', 5), ('a', 4)], 2);
    /// let sums = pairs.with(7).reduce_by_key(|modulus, a, b| (a + b) % modulus);
    /// assert_eq!(sums.collect()?, [('a', 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key<F: Fn(&S, V, V) -> V + Sync>(&self, merge: F) -> Rdd<(K, V)> {
        no_captures!(merge: F);
        let merge = |state: &S, a, b| closure::<F>()(state, a, b);
        self.combine(Step::here("reduce_by_key"), |_, value| value, merge, merge)
    }

    /// [`Rdd::combine_by_key`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let histograms = cx.parallelize([('a', 0), ('a', 2), ('a', 2)], 2).with(3).combine_by_key(
    ///     |bins, n| (0..*bins).map(|bin| u32::from(bin == n)).collect::<Vec<_>>(),
    ///     |_, counts, n| counts[n] += 1,
    ///     |_, counts, more| counts.iter_mut().zip(more).for_each(|(count, n)| *count += n),
    /// );
    /// assert_eq!(histograms.collect()?, [('a', vec![1, 0, 2])]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key<C, N, A, M>(&self, create: N, add: A, merge: M) -> Rdd<(K, C)>
    where
        C: Record,
        N: Fn(&S, V) -> C + Sync,
        A: Fn(&S, &mut C, V) + Sync,
        M: Fn(&S, &mut C, C) + Sync,
    {
        no_captures!(create: N, add: A, merge: M);
        self.combine(
            Step::here("combine_by_key"),
            create,
            |state, total, value| changed(total, |total| closure::<A>()(state, total, value)),
            |state, total, other| changed(total, |total| closure::<M>()(state, total, other)),
        )
    }

    #[track_caller]
    pub(crate) fn combine<C, N, A, M>(&self, step: Step, create: N, add: A, merge: M) -> Rdd<(K, C)>
    where
        C: Record,
        N: Fn(&S, V) -> C + Sync,
        A: Fn(&S, C, V) -> C + Sync,
        M: Fn(&S, C, C) -> C + Sync,
    {
        no_captures!(create: N, add: A, merge: M);
        let add: AddKernel<S, K, V, C> = |state, table, batch| {
            let create = |value| closure::<N>()(state, value);
            let add = |total, value| closure::<A>()(state, total, value);
            table.update(batch.into_vec(), create, add);
        };
        let merge: fn(&S, C, C) -> C = |state, a, b| closure::<M>()(state, a, b);
        self.combine_with(step, Code(add), Merger { state: self.state.clone(), merge: Code(merge) })
    }

    #[track_caller]
    fn combine_with<C: Record>(
        &self,
        step: Step,
        add: Code<AddKernel<S, K, V, C>>,
        merger: Merger<S, C>,
    ) -> Rdd<(K, C)> {
        let (input, step) = (&self.rdd, step.keeping_keys());
        let partitioner = input.grouping(input);
        if input.layout.as_ref() == Some(&partitioner.layout) {
            return input.derive(step, (merger, add), |shipped, scope| {
                let (merger, Code(add)) = &**shipped;
                merger.combine(scope, |combiner, batch| {
                    combiner.update(|table| add(&merger.state, table, batch))
                })
            });
        }
        input
            .derive(step.inner(), (self.state.clone(), add), combine_on_map_side)
            .placed_by(step.inner(), &partitioner)
            .derive(step, merger, |merger, scope| {
                merger.combine(scope, |combiner, batch| combiner.merge_all(batch.into_vec()))
            })
    }
}

#[inline]
fn changed<C>(mut total: C, change: impl FnOnce(&mut C)) -> C {
    change(&mut total);
    total
}

type AddKernel<S, K, V, C> = fn(&S, &mut Table<K, C>, Batch<'_, (K, V)>);
type MapSide<S, K, V, C> = (Arc<S>, Code<AddKernel<S, K, V, C>>);

/// Never spills: when memory runs out, the totals so far go on to the shuffle.
fn combine_on_map_side<S: Shared, K: Key, V: Record, C: Record>(
    shipped: &Arc<MapSide<S, K, V, C>>,
    scope: &Scope,
) -> Result<Stream<(K, C)>> {
    let (state, Code(add)) = (shipped.0.clone(), shipped.1);
    let (mut input, mut reservation) = (Stream::input(scope)?, scope.task().reservation());
    let mut table = Table::new();
    let mut ready = table.take();
    Ok(Stream::from_fn(scope, move |limit| {
        if let Some(totals) = ready.read(limit) {
            return Ok(Some(totals));
        }
        reservation.clear();
        while let Some(batch) = input.next(BATCH_RECORDS)? {
            add(&state, &mut table, batch);
            if !table.fits(&mut reservation) {
                break;
            }
        }
        ready = table.take();
        Ok(ready.read(limit))
    }))
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "S: Shared")]
struct Merger<S, C> {
    state: Arc<S>,
    merge: Code<fn(&S, C, C) -> C>,
}

impl<S: Shared, C: Record> Merger<S, C> {
    fn combine<K: Key, T: Record>(
        &self,
        scope: &Scope,
        mut feed: impl FnMut(&mut Combiner<K, C, Self>, Batch<'_, T>) -> Result<()>,
    ) -> Result<Stream<(K, C)>> {
        let merger = Self { state: self.state.clone(), merge: self.merge };
        let mut combiner = Combiner::new(scope.task(), merger);
        Stream::input(scope)?.for_each_batch(|batch| feed(&mut combiner, batch))?;
        Ok(Stream::from_fn(scope, move |limit| combiner.read(limit)))
    }
}

impl<S, C> Merge<C> for Merger<S, C> {
    #[inline]
    fn merge(&self, first: C, second: C) -> C {
        (self.merge.0)(&self.state, first, second)
    }
}
