//! Datasets from a source of the user's own.

use std::fmt::Display;

use firesteel_engine::{NodeBuilder, Site};

use super::sliced;
use crate::stream::{Stream, unwind};
use crate::{Context, Error, Rdd, Record, Result, Shared};

/// A place that records come from, such as a database or a queue, for [`Context::source`].
///
/// The source and its partitions are sent to executors. A partition may be read more than once,
/// and should give the same records each time.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// use firesteel::Source;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Serialize, Deserialize)]
/// struct Tables {
///     rows: u32,
/// }
///
/// impl Source for Tables {
///     type Partition = u32;
///     type Record = u32;
///     type Error = std::io::Error;
///
///     fn partitions(&self) -> Result<Vec<u32>, Self::Error> {
///         Ok(vec![2, 3])
///     }
///
///     fn read(
///         &self,
///         table: u32,
///     ) -> Result<impl Iterator<Item = Result<u32, Self::Error>> + 'static, Self::Error> {
///         Ok((1..=self.rows).map(move |row| Ok(row * table)))
///     }
/// }
///
/// assert_eq!(cx.source(Tables { rows: 2 })?.collect()?, [2, 4, 3, 6]);
/// # Ok::<(), firesteel::Error>(())
/// ```
pub trait Source: Shared {
    /// What a task needs to know to read its share, such as a range of keys.
    type Partition: Shared;
    /// What it gives.
    type Record: Record;
    /// What may go wrong.
    type Error: Display;

    /// Lists the partitions. Called once, on the driver.
    fn partitions(&self) -> Result<Vec<Self::Partition>, Self::Error>;

    /// The hosts that hold a partition's data, where its tasks would rather run.
    fn preferred_hosts(&self, _partition: &Self::Partition) -> Vec<String> {
        Vec::new()
    }

    /// Reads one partition, in a task. An error fails the task.
    fn read(
        &self,
        partition: Self::Partition,
    ) -> Result<impl Iterator<Item = Result<Self::Record, Self::Error>> + 'static, Self::Error>;
}

impl Context {
    /// The records of a [`Source`], which has an example.
    #[track_caller]
    pub fn source<S: Source>(&self, source: S) -> Result<Rdd<S::Record>> {
        let partitions = source.partitions().map_err(Error::other)?;
        let preferred_hosts = partitions.iter().map(|each| source.preferred_hosts(each)).collect();
        let builder =
            sliced(Site::here("source"), source, &partitions, |source, partition, scope| {
                let task = scope.task().clone();
                let records = source.read(partition).map_err(Error::other)?.map(move |record| {
                    task.count_records(1);
                    record.unwrap_or_else(|error| unwind(Error::other(error)))
                });
                // Boxed, because the iterator's type names the borrow of the source, though it holds none.
                let records: Box<dyn Iterator<Item = S::Record>> = Box::new(records);
                Ok(Stream::from_iter(scope, records))
            })?;
        Ok(Rdd::define(self, NodeBuilder { preferred_hosts, ..builder }))
    }
}
