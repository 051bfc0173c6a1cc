//! Operators that rearrange partitions without looking at their records.

use std::iter;

use firesteel_engine::{Input, Mapping, NodeBuilder, Operator, Scope, Shipped, Site};

use crate::partitioner::{Wish, check_partitions};
use crate::rdd::{Step, ship};
use crate::stream::{Batch, Producer, Stream};
use crate::{Context, Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// This dataset's records and then the other's, repeats included. Moves nothing.
    ///
    /// If both have the same partitioner, their partitions are merged and keep it.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..2, 2).union(&cx.range(1..3, 2)).collect()?, [0, 1, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        self.cx.union([self, other])
    }

    /// Joins neighbouring partitions until at most `partitions` are left, without a shuffle.
    ///
    /// The operators before it then run in that many tasks too.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..4, 4).coalesce(2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        let (site, before) = (Site::here("coalesce"), self.num_partitions());
        let (mapping, after) = match check_partitions(partitions.min(before.max(1))) {
            Ok(after) => Mapping::neighbours(before, after),
            Err(why) => return Self::refused(&self.cx, site, why),
        };
        let inputs = vec![Input::Narrow(self.node.clone(), mapping)];
        let builder = NodeBuilder::source(site, after, concatenate::<T>(1));
        Self::define(&self.cx, NodeBuilder { inputs, ..builder })
    }

    /// Shuffles the records evenly into `partitions`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sizes = cx.range(0..9, 1).repartition(3).map_partitions(|records| [records.count()]);
    /// assert_eq!(sizes.collect()?, [3, 3, 3]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self {
        let step = Step::here("repartition");
        match check_partitions(partitions) {
            Ok(partitions) => self.dealt(step, partitions),
            Err(why) => Self::refused(&self.cx, step.site, why),
        }
    }

    /// Chooses the number of partitions of the next operator, which groups, joins or sorts.
    ///
    /// Otherwise that is `spark.default.parallelism` if set, or the number of its largest input.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 2).shuffle_into(5).distinct().num_partitions(), 5);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn shuffle_into(&self, partitions: usize) -> Self {
        self.wishing(Some(Wish::Partitions(partitions)))
    }

    pub(crate) fn wishing(&self, wish: Option<Wish>) -> Self {
        let mut same = self.clone();
        same.wish = wish;
        same
    }

    /// What is left of its wish when an operator makes keys of its own.
    pub(crate) fn wished_count(&self) -> Option<Wish> {
        self.wish.as_ref().map(|wish| Wish::Partitions(wish.partitions()))
    }
}

impl Context {
    /// [`Rdd::union`] of any number of datasets, in one step.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let days: Vec<_> = (0..3).map(|day| cx.range(day..day + 1, 1)).collect();
    /// assert_eq!(cx.union(&days).collect()?, [0, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn union<'a, T: Record>(&self, datasets: impl IntoIterator<Item = &'a Rdd<T>>) -> Rdd<T> {
        let datasets: Vec<_> = datasets.into_iter().collect();
        let layout = datasets.first().and_then(|first| first.layout.as_ref());
        let layout = layout.filter(|_| datasets.iter().all(|rdd| rdd.layout.as_ref() == layout));
        let mut end = 0;
        let input = |rdd: &&Rdd<T>| {
            let (start, len) = (end, rdd.num_partitions());
            end += len;
            let mapping = layout.map_or(Mapping::Range { start, len }, |_| Mapping::OneToOne);
            Input::Narrow(rdd.node.clone(), mapping)
        };
        let inputs = datasets.iter().map(input).collect();
        let partitions = layout.map_or(end, |layout| layout.partitions);
        let operator = concatenate::<T>(datasets.len());
        let builder = NodeBuilder::source(Site::here("union"), partitions, operator);
        Rdd::define(self, NodeBuilder { inputs, ..builder }).laid_out(layout)
    }
}

/// Reads, one after another, every partition that this one has in each of its inputs.
fn concatenate<T: Record>(inputs: usize) -> Result<Shipped<dyn Operator>> {
    ship(inputs, |inputs, scope| {
        let parents = (0..**inputs).flat_map(|input| iter::repeat(input).zip(scope.parents(input)));
        let mut pending: Vec<_> = parents.collect();
        pending.reverse();
        match pending[..] {
            [(input, partition)] => Stream::<T>::open(scope, input, partition),
            _ => {
                let chain = Chain { scope: scope.clone(), pending, current: None, finished: true };
                Ok(Stream::new(scope, chain))
            }
        }
    })
}

struct Chain<T> {
    scope: Scope,
    /// Inputs and their partitions, last first.
    pending: Vec<(usize, usize)>,
    current: Option<Stream<T>>,
    finished: bool,
}

impl<T: Record> Producer<T> for Chain<T> {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        if self.finished {
            self.current = None;
            let open = |(input, partition)| Stream::open(&self.scope, input, partition);
            self.current = self.pending.pop().map(open).transpose()?;
        }
        let Some(current) = &mut self.current else { return Ok(None) };
        let batch = current.next(limit)?;
        self.finished = batch.is_none();
        Ok(Some(batch.unwrap_or(Batch::Lent(&[]))))
    }
}
