//! Operators that go by the order of the whole dataset, across its partitions.

use std::collections::VecDeque;
use std::iter;

use firesteel_engine::{NodeBuilder, Operator, Scope, Shipped, Site};

use crate::closure::closure;
use crate::rdd::{Step, not_yet_made, ship};
use crate::stream::Stream;
use crate::{Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// The first `count` records, as a dataset. The first job reads the input twice.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 3).limit(4).collect()?, [0, 1, 2, 3]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn limit(&self, count: u64) -> Self {
        let numbered = self.zip_with_index().with(count);
        numbered.flat_map_as(Step::here("limit"), |end, (record, at)| (at < *end).then_some(record))
    }

    /// All but the first `count` records. The first job reads the input twice.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 3).skip(5).collect()?, [5, 6, 7, 8]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn skip(&self, count: u64) -> Self {
        let numbered = self.zip_with_index().with(count);
        numbered.flat_map_as(Step::here("skip"), |end, (record, at)| (at >= *end).then_some(record))
    }

    /// The records before the first for which `holds` is false. The first job looks for that one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let readings = cx.parallelize([1, 2, 3, 9, 4, 5], 3);
    /// assert_eq!(readings.take_while(|n| *n < 6).collect()?, [1, 2, 3]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn take_while<F: Fn(&T) -> bool + Sync>(&self, holds: F) -> Self {
        no_captures!(holds: F);
        self.split_at_failure(Site::here("take_while"), any_fails::<T, F>, |failing| {
            ship(failing, |failing, scope| {
                if scope.partition() > **failing {
                    return Ok(Stream::from_iter(scope, iter::empty()));
                }
                let holds: fn(&T) -> bool = |record| closure::<F>()(record);
                Ok(Stream::from_iter(scope, Stream::input(scope)?.into_records().take_while(holds)))
            })
        })
    }

    /// The records that [`take_while`](Self::take_while) leaves out.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let readings = cx.parallelize([1, 2, 3, 9, 4, 5], 3);
    /// assert_eq!(readings.skip_while(|n| *n < 6).collect()?, [9, 4, 5]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn skip_while<F: Fn(&T) -> bool + Sync>(&self, holds: F) -> Self {
        no_captures!(holds: F);
        self.split_at_failure(Site::here("skip_while"), any_fails::<T, F>, |failing| {
            ship(failing, |failing, scope| {
                if scope.partition() > **failing {
                    return Stream::input(scope);
                }
                let holds: fn(&T) -> bool = |record| closure::<F>()(record);
                Ok(Stream::from_iter(scope, Stream::input(scope)?.into_records().skip_while(holds)))
            })
        })
    }

    /// The records from last to first. This is a sort, so cache the input.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize(['b', 'c', 'a'], 2).reverse().collect()?, ['a', 'c', 'b']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn reverse(&self) -> Self {
        let step = Step::here("reverse");
        let keyed =
            self.zip_with_index().with(()).map_as(step.inner(), |(), (each, at)| (at, each));
        keyed.sorted(step.inner(), true).with(()).map_as(step, |(), (_, record)| record)
    }

    /// Every run of `width` neighbouring records, across partitions too.
    ///
    /// The first job fetches the first `width - 1` records of each partition.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..4, 3).sliding(3).collect()?, [[0, 1, 2], [1, 2, 3]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sliding(&self, width: usize) -> Rdd<Vec<T>> {
        let site = Site::here("sliding");
        if width == 0 {
            return Rdd::refused(&self.cx, site, "the width must be 1 or more");
        }
        self.after_a_job(site, move |input, site| {
            let heads = input.job(site).run(width - 1, |count, _, records| {
                Ok(records.into_records().take(**count).collect::<Vec<_>>())
            })?;
            ship((width, heads), |shipped, scope| windows(shipped.0, &shipped.1, scope))
        })
    }

    /// `make` is given the first partition for which `fails` is true, or else their number.
    fn split_at_failure(
        &self,
        site: Site,
        fails: fn(&Self, Site) -> Result<Vec<bool>>,
        make: fn(usize) -> Result<Shipped<dyn Operator>>,
    ) -> Self {
        let split = self.after_a_job(site, move |input, site| {
            make(fails(input, site)?.into_iter().take_while(|fails| !fails).count())
        });
        split.laid_out(self.layout.as_ref())
    }

    /// A narrow operator that can be made only once a job has looked at its input.
    fn after_a_job<U: Record>(
        &self,
        site: Site,
        make: impl Fn(&Self, Site) -> Result<Shipped<dyn Operator>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let (input, builder) =
            (self.clone(), NodeBuilder::after(&self.node, site.clone(), not_yet_made()));
        let node = self.cx.driver().define_lazily(builder, move || make(&input, site.clone()));
        Rdd::from_node(&self.cx, node)
    }
}

/// For each partition, whether it has a record for which `F` is false.
fn any_fails<T: Record, F: Fn(&T) -> bool + Sync>(input: &Rdd<T>, site: Site) -> Result<Vec<bool>> {
    input
        .job(site)
        .run((), |_, _, records| Ok(records.into_records().any(|record| !closure::<F>()(&record))))
}

/// The windows that start in this partition.
fn windows<T: Record>(width: usize, heads: &[Vec<T>], scope: &Scope) -> Result<Stream<Vec<T>>> {
    let later = heads[scope.partition() + 1..].iter().flatten();
    let overhang: Vec<T> = later.take(width - 1).cloned().collect();
    let mut window = VecDeque::new();
    let windows = Stream::input(scope)?.into_records().chain(overhang).filter_map(move |record| {
        if window.len() == width {
            window.pop_front();
        }
        window.push_back(record);
        (window.len() == width).then(|| window.iter().cloned().collect())
    });
    Ok(Stream::from_iter(scope, windows))
}
