//! One job: map, combine, partition, sort and reduce.

use std::sync::Arc;

use firesteel::{Key, Partitioner, Rdd, Record, Shared, SortKey};

use crate::values::{Values, groups};

type Stage<K, V> = Box<dyn Fn(&Rdd<(K, V)>) -> Rdd<(K, V)> + Send + Sync>;

/// A job that has its mapper, and waits for its reducer.
#[must_use = "call `reduce` on it"]
pub struct MapReduce<K, V> {
    pairs: Rdd<(K, V)>,
    partitioner: Option<Partitioner<K>>,
    combine: Option<Stage<K, V>>,
    sort: Stage<K, V>,
}

/// Starts a job in which `mapper` appends any number of keys and values for each record.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// let lines = cx.parallelize(["to be or", "not to be"].map(String::from), 2);
/// let counts = firesteel_mapreduce::map_reduce(&lines, |line, pairs| {
///     pairs.extend(line.split(' ').map(|word| (word.to_owned(), 1)));
/// })
/// .combiner(|a, b| a + b)
/// .partitioner(&firesteel::Partitioner::hash(1))
/// .reduce(|word, counts| [format!("{word} {}", counts.sum::<u64>())]);
/// assert_eq!(counts.collect()?, ["be 2", "not 1", "or 1", "to 2"]);
/// # Ok::<(), firesteel::Error>(())
/// ```
#[track_caller]
pub fn map_reduce<T, K, V, F>(input: &Rdd<T>, mapper: F) -> MapReduce<K, V>
where
    T: Record,
    K: Key + Ord,
    V: Record,
    F: Fn(&T, &mut Vec<(K, V)>) + Sync,
{
    MapReduce::from_pairs(&input.flat_map_ref(mapper))
}

impl<K: Key + Ord, V: Record> MapReduce<K, V> {
    /// Starts a job from pairs that any operators have made, such as a join.
    pub fn from_pairs(pairs: &Rdd<(K, V)>) -> Self {
        let sort = Box::new(Rdd::sort_within_partitions);
        Self { pairs: pairs.clone(), partitioner: None, combine: None, sort }
    }

    /// Merges a key's values in each map task, so that less is shuffled, and again before the
    /// reducer. `merge` must be associative and commutative.
    pub fn combiner<F>(self, merge: F) -> Self
    where
        F: Fn(V, V) -> V + Copy + Send + Sync + 'static,
    {
        Self { combine: Some(Box::new(move |pairs| pairs.reduce_by_key(merge))), ..self }
    }

    /// Chooses each key's reducer. Otherwise that is as the pairs are partitioned already, or by
    /// hash among as many reducers as there are mappers.
    pub fn partitioner(self, partitioner: &Partitioner<K>) -> Self {
        Self { partitioner: Some(partitioner.clone()), ..self }
    }

    /// Gives the reducer each key's values in the order of `rank`, and otherwise in that of the
    /// input. Wrap the rank in `Reverse` to sort downwards.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// use firesteel_mapreduce::MapReduce;
    ///
    /// let clicks = cx.parallelize([(7, (30, 'c')), (7, (10, 'a')), (7, (20, 'b'))], 2);
    /// let paths = MapReduce::from_pairs(&clicks)
    ///     .secondary_sort(|(time, _)| *time)
    ///     .reduce(|_, clicks| [clicks.map(|(_, page)| page).collect::<String>()]);
    /// assert_eq!(paths.collect()?, ["abc"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn secondary_sort<S, F>(self, rank: F) -> Self
    where
        S: SortKey,
        F: Fn(&V) -> S + Copy + Send + Sync + 'static,
    {
        let sort = move |placed: &Rdd<(K, V)>| {
            let ranked = placed.map(move |(key, value)| ((key, rank(&value)), value));
            ranked.sort_within_partitions().map(|((key, _), value)| (key, value))
        };
        Self { sort: Box::new(sort), ..self }
    }

    /// What `reducer` gives for each key and its values. Each partition takes its keys in order.
    ///
    /// Values stream from a sort that spills, and output is made as it is read, so neither has to
    /// fit in memory.
    #[track_caller]
    pub fn reduce<I, F>(self, reducer: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static> + 'static,
        F: Fn(K, Values<K, V>) -> I + Copy + Sync + 'static,
    {
        self.reduce_with((), move |(), key, values| reducer(key, values))
    }

    /// [`reduce`](Self::reduce), with a value for the closure.
    #[track_caller]
    pub fn reduce_with<S, I, F>(self, value: S, reducer: F) -> Rdd<I::Item>
    where
        S: Shared,
        I: IntoIterator<Item: Record, IntoIter: 'static> + 'static,
        F: Fn(&S, K, Values<K, V>) -> I + Copy + Sync + 'static,
    {
        let Self { pairs, partitioner, combine, sort } = self;
        let by_hash = || Partitioner::hash(pairs.num_partitions().max(1));
        let partitioner = partitioner.or(pairs.partitioner()).unwrap_or_else(by_hash);
        let placed = match combine {
            Some(combine) => combine(&pairs.shuffle_by(&partitioner)),
            None => pairs.partition_by(&partitioner),
        };
        sort(&placed).with(value).map_partitions(move |value: Arc<S>, sorted| {
            groups(sorted).flat_map(move |(key, values)| reducer(&value, key, values))
        })
    }
}
