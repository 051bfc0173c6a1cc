//! Actions that look for a record, or for a difference.

use firesteel_engine::Site;

use crate::closure::closure;
use crate::{Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// Whether `holds` is true of any record. It reads partitions only until it finds one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..i64::MAX, 100).any(|n| *n == 7)?);
    /// assert!(!cx.range(0..7, 2).any(|n| *n == 7)?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn any<F: Fn(&T) -> bool + Sync>(&self, holds: F) -> Result<bool> {
        no_captures!(holds: F);
        Ok(!self.filter(holds).is_empty()?)
    }

    /// Whether `holds` is true of every record, as it is when there are none.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..7, 2).all(|n| *n < 7)?);
    /// assert!(!cx.range(0..8, 2).all(|n| *n < 7)?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn all<F: Fn(&T) -> bool + Sync>(&self, holds: F) -> Result<bool> {
        no_captures!(holds: F);
        self.filter(|record| !closure::<F>()(record)).is_empty()
    }

    /// Whether any record equals `wanted`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..7, 2).contains(&6)? && !cx.range(0..7, 2).contains(&7)?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn contains(&self, wanted: &T) -> Result<bool>
    where
        T: PartialEq,
    {
        Ok(!self.with(wanted.clone()).filter(|wanted, record| record == wanted).is_empty()?)
    }

    /// The last record, if there is one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 3).filter(|n| *n < 5).last()?, Some(4));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn last(&self) -> Result<Option<T>> {
        let lasts = self.job(Site::here("last")).run((), |_, _, input| {
            let mut last = None;
            input.for_each_batch(|batch| {
                last = batch.iter().last().cloned().or(last.take());
                Ok(())
            })?;
            Ok(last)
        })?;
        Ok(lasts.into_iter().flatten().next_back())
    }

    /// Whether the other dataset has equal records in the same order, however each is partitioned.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..9, 2).sequence_equal(&cx.range(0..9, 4))?);
    /// assert!(!cx.range(0..9, 2).sequence_equal(&cx.range(0..8, 2))?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sequence_equal(&self, other: &Self) -> Result<bool>
    where
        T: PartialEq,
    {
        let ours = self.zip_with_index().map(|(record, at)| (at, record));
        let theirs = other.zip_with_index().map(|(record, at)| (at, record));
        ours.full_outer_join(&theirs).all(|(_, (ours, theirs))| ours == theirs)
    }
}
