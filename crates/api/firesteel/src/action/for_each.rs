//! Actions that run a closure for what it does.

use std::fmt::Display;
use std::sync::Arc;

use firesteel_engine::{Code, Site};

use crate::closure::closure;
use crate::stream::Stream;
use crate::{Error, Rdd, Record, Records, Result, Shared, With};

impl<T: Record> Rdd<T> {
    /// Calls `visit` on each record, in the executors.
    ///
    /// A task that fails runs again from its start, so `visit` may see a record more than once.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// cx.range(0..3, 2).for_each(|n| println!("{n}"))?;
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each<F: Fn(&T) + Sync>(&self, visit: F) -> Result<()> {
        no_captures!(visit: F);
        self.with(()).for_each(|(), record| closure::<F>()(record))
    }

    /// Calls `visit` on each partition, in the executors, as for writing to a database.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// cx.range(0..6, 2).for_each_partition(|numbers| assert_eq!(numbers.count(), 3))?;
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition<F: Fn(Records<T>) + Sync>(&self, visit: F) -> Result<()> {
        no_captures!(visit: F);
        self.with(()).for_each_partition(|(), records| closure::<F>()(records))
    }

    /// [`for_each_partition`](Self::for_each_partition) with a closure that may fail, which fails
    /// the task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let refused = cx.range(0..6, 2).try_for_each_partition(|_| Err("the database is down"));
    /// assert!(refused.unwrap_err().to_string().contains("the database is down"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E, F>(&self, visit: F) -> Result<()>
    where
        E: Display,
        F: Fn(Records<T>) -> Result<(), E> + Sync,
    {
        no_captures!(visit: F);
        self.with(()).try_for_each_partition(|(), records| closure::<F>()(records))
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::for_each`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sum = cx.accumulator(0);
    /// cx.range(0..4, 2).with(sum.clone()).for_each(|sum, n| sum.add(*n))?;
    /// assert_eq!(sum.value(), 6);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each<F: Fn(&S, &T) + Sync>(&self, visit: F) -> Result<()> {
        no_captures!(visit: F);
        self.visit(Site::here("for_each"), |state, input| {
            input.for_each_batch(|batch| {
                batch.iter().for_each(|record| closure::<F>()(state, record));
                Ok(())
            })
        })
    }

    /// [`Rdd::for_each_partition`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sizes = cx.accumulator(Vec::new());
    /// cx.range(0..6, 2).with(sizes.clone()).for_each_partition(|sizes, numbers| {
    ///     sizes.add(vec![numbers.count()]);
    /// })?;
    /// assert_eq!(sizes.value(), [3, 3]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition<F: Fn(&S, Records<T>) + Sync>(&self, visit: F) -> Result<()> {
        no_captures!(visit: F);
        self.visit(Site::here("for_each_partition"), |state, input| {
            closure::<F>()(state, input.into_records());
            Ok(())
        })
    }

    /// [`Rdd::try_for_each_partition`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("count");
    /// cx.range(0..6, 1).with(path.clone()).try_for_each_partition(|path, numbers| {
    ///     std::fs::write(path, numbers.count().to_string())
    /// })?;
    /// assert_eq!(std::fs::read_to_string(path)?, "6");
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E, F>(&self, visit: F) -> Result<()>
    where
        E: Display,
        F: Fn(&S, Records<T>) -> Result<(), E> + Sync,
    {
        no_captures!(visit: F);
        self.visit(Site::here("try_for_each_partition"), |state, input| {
            closure::<F>()(state, input.into_records()).map_err(Error::other)
        })
    }

    fn visit(&self, site: Site, kernel: fn(&S, Stream<T>) -> Result<()>) -> Result<()> {
        let state: (Arc<S>, _) = (self.state.clone(), Code(kernel));
        let job = self.rdd.job(site).with_side_effects();
        job.run(state, |shipped, _, input| (shipped.1.0)(&shipped.0, input)).map(drop)
    }
}
