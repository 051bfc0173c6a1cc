//! Actions on numbers.

use std::iter::{self, Sum};
use std::mem;

use firesteel_engine::Site;
use num_traits::AsPrimitive;
use serde::{Deserialize, Serialize};

use crate::{Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// The sum of the records, which overflows as [`Iterator::sum`] does.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([0.5, 1.0, 2.0], 2).sum()?, 3.5);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<T>
    where
        T: Sum,
    {
        fn add<T: Sum>(total: &mut T, more: impl IntoIterator<Item = T>) {
            *total = iter::once(mem::replace(total, iter::empty().sum())).chain(more).sum();
        }
        self.with(()).total(
            Site::here("sum"),
            1,
            iter::empty().sum(),
            |(), total, batch| add(total, batch.into_vec()),
            |(), total, other| add(total, [other]),
        )
    }

    /// The count, mean, variance and extremes of the records, in one pass.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let stats = cx.parallelize([2, 4, 4, 4, 5, 5, 7, 9], 2).stats()?;
    /// assert_eq!((stats.count(), stats.mean(), stats.stdev(), stats.max()), (8, 5.0, 2.0, 9.0));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn stats(&self) -> Result<Stats>
    where
        T: AsPrimitive<f64>,
    {
        let add = |(): &(), stats: &mut Stats, number: &T| stats.merge(Stats::of(number.as_()));
        self.with(()).aggregate_in(Site::here("stats"), 1, Stats::EMPTY, add, Stats::merge)
    }
}

/// A summary of some numbers, from [`Rdd::stats`]. Figures that they do not define are NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    count: u64,
    sum: f64,
    mean: f64,
    /// Of the distances from the mean. Summing the numbers' own squares would lose digits.
    squares: f64,
    min: f64,
    max: f64,
}

impl Stats {
    const EMPTY: Self = Self { count: 0, sum: 0.0, squares: f64::NAN, ..Self::of(f64::NAN) };

    const fn of(number: f64) -> Self {
        Self { count: 1, sum: number, mean: number, squares: 0.0, min: number, max: number }
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            let gap = other.mean - self.mean;
            let share = other.count as f64 / (self.count + other.count) as f64;
            self.squares += other.squares + gap * gap * self.count as f64 * share;
            self.mean += gap * share;
            self.count += other.count;
            self.sum += other.sum;
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The least that is not NaN.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The greatest that is not NaN.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// Their variance as a whole population.
    pub fn variance(&self) -> f64 {
        self.squares / self.count as f64
    }

    /// Their variance as a sample of a population.
    pub fn sample_variance(&self) -> f64 {
        self.squares / (self.count as f64 - 1.0)
    }

    /// The square root of [`variance`](Self::variance).
    pub fn stdev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The square root of [`sample_variance`](Self::sample_variance).
    pub fn sample_stdev(&self) -> f64 {
        self.sample_variance().sqrt()
    }
}
