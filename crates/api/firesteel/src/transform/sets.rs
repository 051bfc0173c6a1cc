//! Operators that treat datasets as sets.

use crate::rdd::Step;
use crate::{Key, Rdd};

impl<T: Key> Rdd<T> {
    /// One of each record, in no set order.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let mut unique = cx.parallelize([1, 2, 1, 1], 2).distinct().collect()?;
    /// unique.sort();
    /// assert_eq!(unique, [1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct(&self) -> Self {
        let step = Step::here("distinct");
        let keys = self.as_keys(&step).with(());
        keys.combine(step.inner(), |(), ()| (), |(), (), ()| (), |(), (), ()| ()).only_keys(step)
    }

    /// One of each record that both datasets have.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let common = cx.parallelize([1, 2, 2], 2).intersection(&cx.parallelize([2, 3], 2));
    /// assert_eq!(common.collect()?, [2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self {
        let step = Step::here("intersection");
        let groups = self.as_keys(&step).cogrouped(step.inner(), &other.as_keys(&step));
        groups.with(()).flat_map_as(step, |(), (record, (left, right))| {
            (!left.is_empty() && !right.is_empty()).then_some(record)
        })
    }

    /// The records that the other dataset does not have, repeats included.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let rest = cx.parallelize([1, 1, 2], 2).subtract(&cx.parallelize([2, 3], 2));
    /// assert_eq!(rest.collect()?, [1, 1]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self {
        let step = Step::here("subtract");
        self.as_keys(&step).without_keys(step.inner(), &other.as_keys(&step)).only_keys(step)
    }

    fn as_keys(&self, step: &Step) -> Rdd<(T, ())> {
        self.with(()).map_as(step.inner(), |(), record| (record, ())).wishing(self.wished_count())
    }
}

impl<T: Key> Rdd<(T, ())> {
    fn only_keys(&self, step: Step) -> Rdd<T> {
        self.with(()).map_as(step, |(), (record, ())| record)
    }
}
