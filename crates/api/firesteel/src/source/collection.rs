//! Datasets from the driver's own values.

use std::iter;
use std::ops::Range;

use bytes::Bytes;
use firesteel_codec::Encoder;
use firesteel_engine::{NodeBuilder, Site};

use crate::partitioner::check_partitions;
use crate::rdd::{invalid, ship};
use crate::stream::{Decoded, Stream};
use crate::{Context, Rdd, Record, Result};

impl Context {
    /// Cuts a collection into `partitions` runs of nearly equal length.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([1, 2, 3], 2).glom().collect()?, [vec![1], vec![2, 3]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize<T: Record>(
        &self,
        records: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Rdd<T> {
        let site = Site::here("parallelize");
        let slices = match check_partitions(partitions) {
            Ok(partitions) => slices(records.into_iter().collect(), partitions),
            Err(why) => Err(invalid(&site, why)),
        };
        let builder = match slices {
            Ok(slices) => {
                let operator = ship((), |_, scope| {
                    let mut records = Decoded::<T, _>::new(iter::once(scope.slice()));
                    Ok(Stream::counted(scope, move |limit| records.read(limit)))
                });
                NodeBuilder { slices, ..NodeBuilder::source(site, partitions, operator) }
            }
            Err(error) => NodeBuilder::source(site, 1, Err(error)),
        };
        Rdd::define(self, builder)
    }

    /// The numbers of `range`, made in the tasks, in `partitions` runs of nearly equal length.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..1_000_000, 8).sum()?, 499_999_500_000);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn range(&self, range: Range<i64>, partitions: usize) -> Rdd<i64> {
        let site = Site::here("range");
        if let Err(why) = check_partitions(partitions) {
            return Rdd::refused(self, site, why);
        }
        let operator = ship((range, partitions), |shipped, scope| {
            let (range, partitions) = &**shipped;
            let len = (i128::from(range.end) - i128::from(range.start)).max(0);
            let cut = |at: usize| i128::from(range.start) + at as i128 * len / *partitions as i128;
            let mut rest = cut(scope.partition()) as i64..cut(scope.partition() + 1) as i64;
            Ok(Stream::counted(scope, move |limit| {
                let batch = rest.start..rest.start.saturating_add(limit as i64).min(rest.end);
                rest.start = batch.end;
                Ok((!batch.is_empty()).then(|| batch.collect::<Vec<_>>()))
            }))
        });
        Rdd::define(self, NodeBuilder::source(site, partitions, operator))
    }
}

fn slices<T: Record>(records: Vec<T>, partitions: usize) -> Result<Vec<Bytes>> {
    let (len, mut records, mut encoder) = (records.len(), records.into_iter(), Encoder::new());
    let slice = |at| {
        let mut slice = records.by_ref().take((at + 1) * len / partitions - at * len / partitions);
        slice.try_for_each(|record| encoder.push(&record))?;
        Ok(encoder.take().into())
    };
    (0..partitions).map(slice).collect()
}
