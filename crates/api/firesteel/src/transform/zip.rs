//! Operators that pair records by their position.

use std::iter;
use std::rc::Rc;

use firesteel_engine::{Input, Mapping, NodeBuilder, Operator, Scope, Shipped, Site};

use crate::group::Cursor;
use crate::partitioner::MOST_PARTITIONS;
use crate::rdd::{not_yet_made, ship};
use crate::spill::{Combiner, Gather, Gathered, Values};
use crate::stream::{Stream, unwind};
use crate::{Error, Group, Rdd, Record, Result};

impl<T: Record> Rdd<T> {
    /// Pairs the records of two datasets that have as many partitions, and as many records in each.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbers = cx.range(1..4, 2);
    /// assert_eq!(numbers.zip(&numbers.map(|n| -n)).collect()?, [(1, -1), (2, -2), (3, -3)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U: Record>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let operator = ship((), |_, scope| {
            let mut left = Stream::<T>::input(scope)?.into_records();
            let mut right = Stream::<U>::open(scope, 1, scope.partition())?.into_records();
            let pairs = iter::from_fn(move || match (left.next(), right.next()) {
                (Some(left), Some(right)) => Some((left, right)),
                (None, None) => None,
                _ => unwind(
                    Error::other(
                        "the two partitions have different numbers of records\n\
                         hint: give both a key with `zip_with_index`, and join them",
                    )
                    .permanent(),
                ),
            });
            Ok(Stream::from_iter(scope, pairs))
        });
        self.beside(Site::here("zip"), other, operator)
    }

    /// A dataset whose partitions each come from the same partition of this one and of `other`.
    pub(super) fn beside<U: Record, R: Record>(
        &self,
        site: Site,
        other: &Rdd<U>,
        operator: Result<Shipped<dyn Operator>>,
    ) -> Rdd<R> {
        let (ours, theirs) = (self.num_partitions(), other.num_partitions());
        if ours != theirs {
            let why =
                format!("the datasets have {ours} and {theirs} partitions, not the same number");
            return Rdd::refused(&self.cx, site, why);
        }
        let mut builder = NodeBuilder::after(&self.node, site, operator);
        builder.inputs.push(Input::Narrow(other.node.clone(), Mapping::OneToOne));
        Rdd::define(&self.cx, builder)
    }

    /// Pairs each record with its position in the whole dataset.
    ///
    /// The first job reads the input twice, once to count each partition.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbered = cx.parallelize(['a', 'b', 'c'], 2).zip_with_index();
    /// assert_eq!(numbered.collect()?, [('a', 0), ('b', 1), ('c', 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let (site, input) = (Site::here("zip_with_index"), self.clone());
        let builder = NodeBuilder::after(&self.node, site.clone(), not_yet_made());
        let node = self.cx.driver().define_lazily(builder, move || {
            // Nothing comes after the last partition, so its size does not matter.
            let counted = (0..input.num_partitions().saturating_sub(1)).collect();
            let mut starts = vec![0];
            for size in input.job(site.clone()).on(counted).sizes()? {
                starts.push(starts[starts.len() - 1] + size);
            }
            ship(starts, |starts, scope| number::<T>(starts, scope))
        });
        Rdd::from_node(&self.cx, node)
    }

    /// Pairs each record with each of the other dataset's. Moves nothing, but computes each
    /// partition once for each of the other's, so cache the inputs.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let pairs = cx.range(0..2, 2).cartesian(&cx.parallelize(['a', 'b'], 1));
    /// assert_eq!(pairs.collect()?, [(0, 'a'), (0, 'b'), (1, 'a'), (1, 'b')]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn cartesian<U: Record>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let (site, across) = (Site::here("cartesian"), other.num_partitions());
        let partitions = self.num_partitions().saturating_mul(across);
        if partitions > MOST_PARTITIONS {
            let why = format!("it would have {partitions} partitions; coalesce its inputs first");
            return Rdd::refused(&self.cx, site, why);
        }
        let operator = ship(across, |across, scope| {
            let right = Stream::<U>::open(scope, 1, scope.partition() % **across)?;
            let right = Rc::new(hold(scope, right)?);
            let left = Stream::<T>::open(scope, 0, scope.partition() / **across)?;
            let pairs = left.into_records().flat_map(move |record| {
                let (right, mut cursor) = (right.clone(), Cursor::new(&right.0));
                iter::repeat_n(record, right.0.len())
                    .zip(iter::from_fn(move || cursor.next(&right.0)))
            });
            Ok(Stream::from_iter(scope, pairs))
        });
        let inputs = vec![
            Input::Narrow(self.node.clone(), Mapping::Divide(across)),
            Input::Narrow(other.node.clone(), Mapping::Remainder(across)),
        ];
        Rdd::define(
            &self.cx,
            NodeBuilder { inputs, ..NodeBuilder::source(site, partitions, operator) },
        )
    }
}

/// Fails rather than give two records one index, should a partition have changed since its count.
fn number<T: Record>(starts: &[u64], scope: &Scope) -> Result<Stream<(T, u64)>> {
    let (mut next, end) = (starts[scope.partition()], starts.get(scope.partition() + 1).copied());
    let mut input = Stream::<T>::input(scope)?;
    Ok(Stream::from_fn(scope, move |limit| {
        let batch = input.next(limit)?.map(|batch| batch.into_vec());
        let first = next;
        next += batch.as_ref().map_or(0, Vec::len) as u64;
        if end.is_some_and(|end| next > end || (batch.is_none() && next < end)) {
            let message = "the partition does not have as many records as when it was counted\n\
                           hint: its input differs from run to run, so checkpoint that first";
            return Err(Error::other(message).permanent());
        }
        Ok(batch.map(|batch| batch.into_iter().zip(first..).collect()))
    }))
}

/// All of a stream as one group, which spills if it must, and the memory that it takes.
fn hold<U: Record>(scope: &Scope, input: Stream<U>) -> Result<(Group<U>, impl Sized + use<U>)> {
    let mut combiner = Combiner::<(), Values<U>, _>::new(scope.task(), Gather::new(scope.task()));
    input.for_each_batch(|batch| {
        combiner.merge_all(vec![((), Values::from_iter(batch.into_vec()))])
    })?;
    let values = combiner.read(1)?.and_then(|mut only| only.pop()).unwrap_or_default().1;
    Ok((values.into_groups(combiner.merger()), combiner))
}
