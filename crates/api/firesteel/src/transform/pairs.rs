//! Operators on pairs that neither combine nor join them.

use firesteel_engine::{NodeBuilder, Scope, Site};

use crate::closure::closure;
use crate::partitioner::{Router, ShippedRouter, Wish};
use crate::rdd::{Step, not_yet_made, ship};
use crate::stream::{Stream, unwind};
use crate::{Error, Partitioner, Rdd, Record, Result, Shared, With};

impl<K: Record, V: Record> Rdd<(K, V)> {
    /// The key of each pair.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([(1, 'a'), (2, 'b')], 2).keys().collect()?, [1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        self.with(()).map_as(Step::here("keys"), |(), (key, _)| key)
    }

    /// The value of each pair.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.parallelize([(1, 'a'), (2, 'b')], 2).values().collect()?, ['a', 'b']);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        self.with(()).map_as(Step::here("values"), |(), (_, value)| value)
    }

    /// Turns each value into another. Keeps the partitioner.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let doubled = cx.parallelize([('a', 1), ('b', 2)], 2).map_values(|n| n * 2);
    /// assert_eq!(doubled.collect()?, [('a', 2), ('b', 4)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_values<U: Record, F: Fn(V) -> U + Sync>(&self, map: F) -> Rdd<(K, U)> {
        no_captures!(map: F);
        self.with(()).map_values(|(), value| closure::<F>()(value))
    }

    /// Turns each value into any number of others under the same key. Keeps the partitioner.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let counted = cx.parallelize([('a', 2), ('b', 0)], 2).flat_map_values(|n| 0..n);
    /// assert_eq!(counted.collect()?, [('a', 0), ('a', 1)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_values<I, F>(&self, expand: F) -> Rdd<(K, I::Item)>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(V) -> I + Sync,
    {
        no_captures!(expand: F);
        self.with(()).flat_map_values(|(), value| closure::<F>()(value))
    }

    /// Moves each pair to its key's partition, unless `partitioner` has placed them already.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let by_parity = firesteel::Partitioner::custom(2, |n: &i64| *n as usize);
    /// let placed = cx.range(0..4, 2).map(|n| (n, ())).partition_by(&by_parity);
    /// assert_eq!(placed.keys().glom().collect()?, [[0, 2], [1, 3]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn partition_by(&self, partitioner: &Partitioner<K>) -> Self {
        self.placed_by(Step::here("partition_by"), partitioner)
    }

    /// Says that `partitioner` has placed its keys, as when a closure has kept them, so that a
    /// later join or group moves nothing. A key in the wrong partition fails the job.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let by_tens = firesteel::Partitioner::custom(2, |n: &i64| *n as usize / 10);
    /// let pairs = |end| cx.range(0..end, 2).map(|n| (n, n)).assume_partitioned_by(&by_tens);
    /// assert_eq!(pairs(20).lookup(&13)?, [13]);
    /// assert!(pairs(10).count().unwrap_err().to_string().contains("belongs in partition 0"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn assume_partitioned_by(&self, partitioner: &Partitioner<K>) -> Self {
        let (site, layout) = (Site::here("assume_partitioned_by"), partitioner.layout.clone());
        let (ours, theirs) = (self.num_partitions(), layout.partitions);
        if ours != theirs {
            let why = format!("the dataset has {ours} partitions, and the partitioner {theirs}");
            return Self::refused(&self.cx, site, why);
        }
        let builder = NodeBuilder::after(&self.node, site, not_yet_made());
        let node = self.cx.driver().define_lazily(builder, move || {
            ship(layout.router()?, |router, scope| check_places::<K, V>(router, scope))
        });
        Self::from_node(&self.cx, node).laid_out(Some(&partitioner.layout))
    }

    /// The partitioner that placed its keys, if one did.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sums = cx.parallelize([(1, 1), (2, 2)], 2).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.partitioner(), Some(firesteel::Partitioner::hash(2)));
    /// assert_eq!(sums.map(|pair| pair).partitioner(), None);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn partitioner(&self) -> Option<Partitioner<K>> {
        self.layout.clone().map(Partitioner::from_layout)
    }

    /// Chooses the partitioner of the next operator, which combines, groups or joins by key.
    ///
    /// Unlike [`partition_by`](Self::partition_by) it moves nothing itself, so values are still
    /// combined before they are shuffled.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let by_parity = firesteel::Partitioner::custom(2, |n: &i64| *n as usize);
    /// let pairs = cx.range(0..4, 3).map(|n| (n % 2, n));
    /// let sums = pairs.shuffle_by(&by_parity).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.glom().collect()?, [[(0, 2)], [(1, 4)]]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn shuffle_by(&self, partitioner: &Partitioner<K>) -> Self {
        self.wishing(Some(Wish::Layout(partitioner.layout.clone())))
    }
}

impl<K: Record, V: Record, S: Shared> With<(K, V), S> {
    /// [`Rdd::map_values`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let scaled = cx.parallelize([('a', 2)], 1).with(10).map_values(|scale, n| scale * n);
    /// assert_eq!(scaled.collect()?, [('a', 20)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_values<U: Record, F: Fn(&S, V) -> U + Sync>(&self, map: F) -> Rdd<(K, U)> {
        no_captures!(map: F);
        let step = Step::here("map_values").keeping_keys();
        self.map_as(step, |state, (key, value)| (key, closure::<F>()(state, value)))
    }

    /// [`Rdd::flat_map_values`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let counted = cx.parallelize([('a', 1)], 1).with(3).flat_map_values(|end, n| n..*end);
    /// assert_eq!(counted.collect()?, [('a', 1), ('a', 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_values<I, F>(&self, expand: F) -> Rdd<(K, I::Item)>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(&S, V) -> I + Sync,
    {
        no_captures!(expand: F);
        self.flat_map_as(Step::here("flat_map_values").keeping_keys(), |state, (key, value)| {
            std::iter::repeat(key).zip(closure::<F>()(state, value))
        })
    }
}

fn check_places<K: Record, V: Record>(
    router: &ShippedRouter,
    scope: &Scope,
) -> Result<Stream<(K, V)>> {
    let (router, here) = (Router::<K>::open(router)?, scope.partition());
    Stream::<(K, V)>::filtered(scope, move |batch, picks| {
        if let Some(home) = batch.iter().map(|(key, _)| router.route(key)).find(|at| *at != here) {
            let message = format!(
                "a key in partition {here} belongs in partition {home}\n\
                 hint: use `partition_by`, which moves it"
            );
            unwind(Error::other(message).permanent());
        }
        picks.extend(0..batch.len() as u32);
    })
}
