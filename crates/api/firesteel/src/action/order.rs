//! Actions that find the least or greatest records.

use firesteel_engine::Site;
use serde::{Deserialize, Serialize};

use crate::record::order;
use crate::{Rdd, Result, SortKey};

impl<T: SortKey> Rdd<T> {
    /// The least record, if there is one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([2.5, -1.0, f64::NAN], 2).min()?, Some(-1.0));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self) -> Result<Option<T>> {
        Ok(self.leaders(Site::here("min"), 1, false)?.pop())
    }

    /// The greatest record, if there is one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 2).max()?, Some(8));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self) -> Result<Option<T>> {
        Ok(self.leaders(Site::here("max"), 1, true)?.pop())
    }

    /// The `count` least records, least first. Nothing is shuffled.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([5, 1, 4, 2], 2).take_ordered(3)?, [1, 2, 4]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>> {
        self.leaders(Site::here("take_ordered"), count, false)
    }

    /// The `count` greatest records, greatest first. Nothing is shuffled.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([5, 1, 4, 2], 2).top(3)?, [5, 4, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T>> {
        self.leaders(Site::here("top"), count, true)
    }

    fn leaders(&self, site: Site, count: usize, descending: bool) -> Result<Vec<T>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut leaders = self.with(()).aggregate_in(
            site,
            1,
            Leaders { count, descending, records: Vec::new(), trimmed: false },
            |(), leaders, record| leaders.offer(record),
            |leaders, other| other.records.iter().for_each(|record| leaders.offer(record)),
        )?;
        leaders.trim();
        Ok(leaders.records)
    }
}

/// The first `count` records in some order, among up to twice as many.
#[derive(Clone, Serialize, Deserialize)]
struct Leaders<T> {
    count: usize,
    descending: bool,
    records: Vec<T>,
    /// Whether the first `count` are sorted, so that the last of them is the one to beat.
    trimmed: bool,
}

impl<T: SortKey> Leaders<T> {
    #[inline]
    fn offer(&mut self, record: &T) {
        if self.trimmed && order(record, &self.records[self.count - 1], self.descending).is_ge() {
            return;
        }
        self.records.push(record.clone());
        if self.records.len() / 2 >= self.count {
            self.trim();
            self.trimmed = true;
        }
    }

    fn trim(&mut self) {
        self.records.sort_by(|a, b| order(a, b, self.descending));
        self.records.truncate(self.count);
    }
}
