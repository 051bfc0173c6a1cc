//! Operators that bring each key's values together.

use std::sync::Arc;

use firesteel_engine::{Input, Mapping, NodeBuilder, Scope};

use crate::closure::closure;
use crate::rdd::{Step, ship};
use crate::spill::{Combiner, Gather, Gathered, Values};
use crate::stream::Stream;
use crate::{Group, Key, Rdd, Record, Result, Shared, With};

/// A key's values from each of two datasets.
pub(super) type Groups<V, W> = (Group<V>, Group<W>);

impl<T: Record> Rdd<T> {
    /// Groups the records by a key made from each.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let mut by_parity = cx.range(0..5, 2).group_by(|n| n % 2).map_values(|g| g.len()).collect()?;
    /// by_parity.sort();
    /// assert_eq!(by_parity, [(0, 3), (1, 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by<K: Key, F: Fn(&T) -> K + Sync>(&self, key: F) -> Rdd<(K, Group<T>)> {
        no_captures!(key: F);
        self.with(()).group_by(|(), record| closure::<F>()(record))
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::group_by`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..9, 2).with(3).group_by(|groups, n| n % groups).count()?, 3);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by<K: Key, F: Fn(&S, &T) -> K + Sync>(&self, key: F) -> Rdd<(K, Group<T>)> {
        no_captures!(key: F);
        let step = Step::here("group_by");
        self.key_by_as(step.inner(), key).wishing(self.rdd.wished_count()).grouped(step)
    }
}

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// Gives each key with all its values, in no set order. They may be more than memory holds.
    ///
    /// This shuffles every value. To total them, [`reduce_by_key`](Self::reduce_by_key) moves less.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let groups = cx.parallelize([('a', 1), ('a', 2)], 2).group_by_key();
    /// let sums = groups.map_values(|group| group.into_iter().sum::<i32>());
    /// assert_eq!(sums.collect()?, [('a', 3)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Group<V>)> {
        self.grouped(Step::here("group_by_key"))
    }

    /// Gives each key of either dataset with its values in each.
    ///
    /// An input that already has the partitioner is not shuffled.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a'), (1, 'b')], 2), cx.parallelize([(2, 0.5)], 2));
    /// let mut sizes = left.cogroup(&right).map_values(|(l, r)| (l.len(), r.len())).collect()?;
    /// sizes.sort();
    /// assert_eq!(sizes, [(1, (2, 0)), (2, (0, 1))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, Groups<V, W>)> {
        self.cogrouped(Step::here("cogroup"), other)
    }

    #[track_caller]
    fn grouped(&self, step: Step) -> Rdd<(K, Group<V>)> {
        let placed = self.placed_by(step.inner(), &self.grouping(self));
        placed.derive(step.keeping_keys(), (), |_, scope| {
            let mut combiner =
                Combiner::<K, Values<V>, _>::new(scope.task(), Gather::new(scope.task()));
            gather(&mut combiner, Stream::input(scope)?, |values| values)?;
            Ok(groups(scope, combiner))
        })
    }

    #[track_caller]
    pub(crate) fn cogrouped<W: Record>(
        &self,
        step: Step,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, Groups<V, W>)> {
        self.copartitioned(step, other, |_, scope| {
            let (task, partition) = (scope.task(), scope.partition());
            let mut combiner =
                Combiner::<K, (Values<V>, Values<W>), _>::new(task, Gather::new(task));
            gather(&mut combiner, Stream::open(scope, 0, partition)?, |both| &mut both.0)?;
            gather(&mut combiner, Stream::open(scope, 1, partition)?, |both| &mut both.1)?;
            Ok(groups(scope, combiner))
        })
    }

    /// A node whose two inputs are this dataset and `other`, placed by one partitioner.
    #[track_caller]
    pub(super) fn copartitioned<W: Record, J: Record>(
        &self,
        step: Step,
        other: &Rdd<(K, W)>,
        open: Open<(K, J)>,
    ) -> Rdd<(K, J)> {
        let partitioner = self.grouping(other);
        let left = self.placed_by(step.inner(), &partitioner);
        let right = other.placed_by(step.inner(), &partitioner);
        let mut builder = NodeBuilder::after(&left.node, step.site, ship((), open));
        builder.inputs.push(Input::Narrow(right.node, Mapping::OneToOne));
        builder.hidden = step.hidden;
        Rdd::define(&self.cx, builder).laid_out(Some(&partitioner.layout))
    }
}

type Open<T> = fn(&Arc<()>, &Scope) -> Result<Stream<T>>;

pub(super) fn gather<K: Key, V: Record, C: Gathered>(
    combiner: &mut Combiner<K, C, Gather>,
    input: Stream<(K, V)>,
    side: impl Fn(&mut C) -> &mut Values<V>,
) -> Result<()> {
    let add = |mut gathered, value| {
        side(&mut gathered).held.push(value);
        gathered
    };
    input.for_each_batch(|batch| {
        let create = |value| add(C::default(), value);
        combiner.update(|table| table.update(batch.into_vec(), create, add))
    })
}

pub(super) fn groups<K: Key, C: Gathered<Groups: Record>>(
    scope: &Scope,
    mut combiner: Combiner<K, C, Gather>,
) -> Stream<(K, C::Groups)> {
    Stream::from_fn(scope, move |limit| {
        let Some(batch) = combiner.read(limit)? else { return Ok(None) };
        let finish = |(key, gathered): (K, C)| (key, gathered.into_groups(combiner.merger()));
        Ok(Some(batch.into_iter().map(finish).collect()))
    })
}
