//! Actions that count.

use std::collections::HashMap;

use firesteel_engine::Site;

use crate::rdd::Step;
use crate::{Key, Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// How many records it has.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..10, 3).count()?, 10);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        Ok(self.job(Site::here("count")).sizes()?.into_iter().sum())
    }

    /// How often each record occurs.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize(['a', 'b', 'a'], 2).count_by_value()?, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>>
    where
        T: Key,
    {
        let step = Step::here("count_by_value");
        self.with(()).map_as(step.inner(), |(), record| (record, ())).count_keys(step)
    }
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// How many pairs each key has.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let pairs = cx.parallelize([('a', 0.5), ('b', 1.5), ('a', 2.5)], 2);
    /// assert_eq!(pairs.count_by_key()?, [('a', 2), ('b', 1)].into());
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        self.count_keys(Step::here("count_by_key"))
    }

    fn count_keys(&self, step: Step) -> Result<HashMap<K, u64>> {
        let counts =
            self.with(()).combine(step.inner(), |(), _| 1, |(), n, _| n + 1, |(), a, b| a + b);
        Ok(counts.job(step.site).first_records(usize::MAX)?.0.into_iter().collect())
    }
}
