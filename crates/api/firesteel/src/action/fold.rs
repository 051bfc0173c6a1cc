//! Actions that boil a dataset down to one value.
//!
//! Each task totals its partition, and totals are merged in partition order, so a merge need only
//! be associative and a float sum is the same on every run.

use std::sync::Arc;

use firesteel_engine::{Code, Site};
use serde::{Deserialize, Serialize};

use super::guarded;
use crate::closure::closure;
use crate::rdd::{Step, invalid};
use crate::stream::{Batch, Stream};
use crate::{Partitioner, Rdd, Record, Result, Shared, With};

impl<T: Record> Rdd<T> {
    /// Merges all records with `merge`, which must be associative. `None` if there are none.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..5, 2).reduce(|a, b| a * b)?, Some(24));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce<F: Fn(T, T) -> T + Sync>(&self, merge: F) -> Result<Option<T>> {
        no_captures!(merge: F);
        self.with(()).reduce(|(), a, b| closure::<F>()(a, b))
    }

    /// [`reduce`](Self::reduce), merging on the executors in up to `depth` levels, for when the
    /// partitions' results are too many or too large for the driver.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..100, 50).tree_reduce(2, |a, b| a + b)?, Some(4950));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_reduce<F: Fn(T, T) -> T + Sync>(&self, depth: u32, merge: F) -> Result<Option<T>> {
        no_captures!(merge: F);
        self.with(()).reduce_in(Site::here("tree_reduce"), depth, |(), a, b| closure::<F>()(a, b))
    }

    /// [`reduce`](Self::reduce) from `zero`, which must change nothing when it is merged, since each
    /// partition and the driver start from it.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..5, 2).fold(0, |a, b| a + b)?, 10);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn fold<F: Fn(T, T) -> T + Sync>(&self, zero: T, merge: F) -> Result<T> {
        no_captures!(merge: F);
        let (site, with) = (Site::here("fold"), self.with(()));
        let total = with.reduce_from(site, 1, Some(zero), |(), a, b| closure::<F>()(a, b))?;
        Ok(total.expect("a total that starts from a value has one"))
    }

    /// Totals the records in a type of its own, reading them in place.
    ///
    /// Each partition and the driver start from a copy of `zero`. `add` puts a record into a total,
    /// and `merge` puts one total into another.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (sum, count) = cx.range(1..5, 2).aggregate(
    ///     (0, 0),
    ///     |total, n| *total = (total.0 + n, total.1 + 1),
    ///     |total, other| *total = (total.0 + other.0, total.1 + other.1),
    /// )?;
    /// assert_eq!((sum, count), (10, 4));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<C, A, M>(&self, zero: C, add: A, merge: M) -> Result<C>
    where
        C: Record,
        A: Fn(&mut C, &T) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(add: A, merge: M);
        self.with(()).aggregate(zero, |(), total, record| closure::<A>()(total, record), merge)
    }

    /// [`aggregate`](Self::aggregate), merging on the executors in up to `depth` levels.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sum = cx.range(0..100, 50).tree_aggregate(2, 0, |sum, n| *sum += n, |sum, n| *sum += n)?;
    /// assert_eq!(sum, 4950);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate<C, A, M>(&self, depth: u32, zero: C, add: A, merge: M) -> Result<C>
    where
        C: Record,
        A: Fn(&mut C, &T) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(add: A, merge: M);
        let add = |(): &(), total: &mut C, record: &T| closure::<A>()(total, record);
        self.with(()).tree_aggregate(depth, zero, add, merge)
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::reduce`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..5, 2).with(7).reduce(|modulus, a, b| a * b % modulus)?, Some(3));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce<F: Fn(&S, T, T) -> T + Sync>(&self, merge: F) -> Result<Option<T>> {
        no_captures!(merge: F);
        self.reduce_in(Site::here("reduce"), 1, merge)
    }

    /// [`Rdd::aggregate`], with the value for `add`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let points = cx.parallelize([[1.0, 2.0], [3.0, 4.0]], 2).cache();
    /// let score = points.with([0.5, 1.0]).aggregate(
    ///     0.0,
    ///     |weights, score, point| *score += weights[0] * point[0] + weights[1] * point[1],
    ///     |score, other| *score += other,
    /// )?;
    /// assert_eq!(score, 8.0);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<C, A, M>(&self, zero: C, add: A, merge: M) -> Result<C>
    where
        C: Record,
        A: Fn(&S, &mut C, &T) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(add: A, merge: M);
        self.aggregate_in(Site::here("aggregate"), 1, zero, add, merge)
    }

    /// [`Rdd::tree_aggregate`], with the value for `add`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbers = cx.range(0..100, 50).with(2);
    /// let sum = numbers.tree_aggregate(2, 0, |scale, sum, n| *sum += scale * n, |sum, n| *sum += n)?;
    /// assert_eq!(sum, 9900);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate<C, A, M>(&self, depth: u32, zero: C, add: A, merge: M) -> Result<C>
    where
        C: Record,
        A: Fn(&S, &mut C, &T) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        no_captures!(add: A, merge: M);
        self.aggregate_in(Site::here("tree_aggregate"), depth, zero, add, merge)
    }

    pub(super) fn aggregate_in<C, A, M>(
        &self,
        site: Site,
        depth: u32,
        zero: C,
        _: A,
        _: M,
    ) -> Result<C>
    where
        C: Record,
        A: Fn(&S, &mut C, &T) + Sync,
        M: Fn(&mut C, C) + Sync,
    {
        self.total(
            site,
            depth,
            zero,
            |state, total, batch| batch.iter().for_each(|each| closure::<A>()(state, total, each)),
            |_, total, other| closure::<M>()(total, other),
        )
    }

    fn reduce_in<F>(&self, site: Site, depth: u32, merge: F) -> Result<Option<T>>
    where
        F: Fn(&S, T, T) -> T + Sync,
    {
        self.reduce_from(site, depth, None, merge)
    }

    fn reduce_from<F>(&self, site: Site, depth: u32, zero: Option<T>, _: F) -> Result<Option<T>>
    where
        F: Fn(&S, T, T) -> T + Sync,
    {
        fn reduce<S, T, F>(state: &S, total: &mut Option<T>, mut rest: impl Iterator<Item = T>)
        where
            F: Fn(&S, T, T) -> T + Sync,
        {
            let first = total.take().or_else(|| rest.next());
            *total = first.map(|first| rest.fold(first, |a, b| closure::<F>()(state, a, b)));
        }
        self.total(
            site,
            depth,
            zero,
            |state, total, batch| reduce::<S, T, F>(state, total, batch.into_vec().into_iter()),
            |state, total, other| reduce::<S, T, F>(state, total, other.into_iter()),
        )
    }

    pub(super) fn total<C: Record>(
        &self,
        site: Site,
        depth: u32,
        zero: C,
        add: AddKernel<S, T, C>,
        merge: fn(&S, &mut C, C),
    ) -> Result<C> {
        if depth == 0 {
            return Err(invalid(&site, "the depth must be 1 or more"));
        }
        let fold = Fold { state: self.state.clone(), zero: zero.clone(), add: Code(add) };
        let partitions = self.rdd.num_partitions();
        let fan_in = ((partitions as f64).powf(1.0 / f64::from(depth)).ceil() as usize).max(2);
        let worth_a_level = |totals: usize| totals > fan_in + totals.div_ceil(fan_in);
        let totals = if worth_a_level(partitions) {
            let step = Step::at(site.clone()).inner();
            let mut level = self.rdd.derive(step.clone(), (fold, fan_in), |shipped, scope| {
                let total = shipped.0.over(Stream::input(scope)?)?;
                Ok(Stream::from_iter(scope, [(scope.partition() / shipped.1, total)].into_iter()))
            });
            while worth_a_level(level.num_partitions()) {
                let groups = level.num_partitions().div_ceil(fan_in);
                let placed = level.placed_by(step.clone(), &Partitioner::custom(groups, |at| *at));
                let merger = (self.state.clone(), Code(merge), fan_in);
                level = placed.derive(step.inner(), merger, |shipped, scope| {
                    let (state, Code(merge), fan_in) = &**shipped;
                    let totals = Stream::<(usize, C)>::input(scope)?.into_records();
                    let total = totals.map(|(_, total)| total).reduce(|mut total, other| {
                        merge(state, &mut total, other);
                        total
                    });
                    let group = scope.partition() / fan_in;
                    Ok(Stream::from_iter(scope, total.map(|total| (group, total)).into_iter()))
                });
            }
            let totals = level.job(site.clone()).first_records(usize::MAX)?.0;
            totals.into_iter().map(|(_, total)| total).collect()
        } else {
            self.rdd.job(site.clone()).run(fold, |fold, _, input| fold.over(input))?
        };
        guarded(site, || {
            let mut total = zero;
            totals.into_iter().for_each(|other| merge(&self.state, &mut total, other));
            total
        })
    }
}

type AddKernel<S, T, C> = fn(&S, &mut C, Batch<'_, T>);

#[derive(Serialize, Deserialize)]
#[serde(bound = "S: Shared, C: Record")]
struct Fold<S, T, C> {
    state: Arc<S>,
    zero: C,
    add: Code<AddKernel<S, T, C>>,
}

impl<S, T: Record, C: Record> Fold<S, T, C> {
    fn over(&self, input: Stream<T>) -> Result<C> {
        let mut total = self.zero.clone();
        input.for_each_batch(|batch| {
            (self.add.0)(&self.state, &mut total, batch);
            Ok(())
        })?;
        Ok(total)
    }
}
