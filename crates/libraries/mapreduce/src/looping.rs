//! HaLoop: a job that is repeated on its own output, beside inputs that do not change.

use std::cmp::Ordering;

use firesteel::{Error, ErrorKind, Key, Partitioner, Rdd, Record, Result, SortKey, StorageLevel};

/// Repeats a step on a dataset of pairs, until it settles or for a number of rounds.
///
/// The pairs and the loop's [invariant](Self::invariant) inputs share a partitioner, so joining them
/// moves nothing. Old rounds are freed, and lineage is cut, by [`firesteel::Context::iterate`].
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// let rounds = firesteel_mapreduce::Loop::new(2, 100);
/// let children = rounds.invariant(&cx.parallelize([(1, 2), (2, 3), (7, 8)], 2));
/// let family = rounds.to_fixed_point(&cx.parallelize([(1, ())], 1), |known| {
///     let next = known.join(&children).map(|(_, ((), child))| (child, ()));
///     known.union(&next).reduce_by_key(|(), ()| ())
/// })?;
/// assert_eq!(family.pairs.sort_by_key().keys().collect()?, [1, 2, 3]);
/// assert_eq!((family.rounds, family.converged), (3, true));
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    partitions: usize,
    max_rounds: u64,
}

/// How a [`Loop`] ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<K, V> {
    /// What the last round gave.
    pub pairs: Rdd<(K, V)>,
    /// How many rounds ran.
    pub rounds: u64,
    /// False if the rounds ran out before it settled, which it says on standard error too.
    pub converged: bool,
}

impl Loop {
    /// A loop over data in this many partitions, which stops after `max_rounds` at the latest.
    pub fn new(partitions: usize, max_rounds: u64) -> Self {
        Self { partitions, max_rounds }
    }

    /// The loop's partitioner. A step that ends in it saves a shuffle.
    pub fn partitioner<K: Key>(&self) -> Partitioner<K> {
        Partitioner::hash(self.partitions)
    }

    /// An input that every round reads. It is computed, partitioned and cached once.
    #[track_caller]
    pub fn invariant<K: Key, W: Record>(&self, input: &Rdd<(K, W)>) -> Rdd<(K, W)> {
        // The filter gives a dataset of the loop's own, should `input` be partitioned already.
        let placed = input.partition_by(&self.partitioner()).filter(|_| true);
        placed.persist(StorageLevel::MEMORY_AND_DISK)
    }

    /// Runs all the rounds.
    pub fn repeat<K: Key, V: Record>(
        &self,
        start: &Rdd<(K, V)>,
        step: impl FnMut(&Rdd<(K, V)>) -> Rdd<(K, V)>,
    ) -> Result<Rdd<(K, V)>> {
        Ok(self.run(start, step, |_, new| new.count().map(|_| false))?.pairs)
    }

    /// Runs until a round gives the pairs that it was given, in any order.
    pub fn to_fixed_point<K: Key, V: SortKey>(
        &self,
        start: &Rdd<(K, V)>,
        step: impl FnMut(&Rdd<(K, V)>) -> Rdd<(K, V)>,
    ) -> Result<Outcome<K, V>> {
        self.to_tolerance(start, step, 0.0, |old, new| f64::from(sorted(old) != sorted(new)))
    }

    /// Runs until the sum over all keys of `distance` is at most `tolerance`.
    ///
    /// `distance` is given a key's values before and after a round. Either may be none.
    pub fn to_tolerance<K: Key, V: Record, F>(
        &self,
        start: &Rdd<(K, V)>,
        step: impl FnMut(&Rdd<(K, V)>) -> Rdd<(K, V)>,
        tolerance: f64,
        distance: F,
    ) -> Result<Outcome<K, V>>
    where
        F: Fn(Vec<V>, Vec<V>) -> f64 + Copy + Sync,
    {
        if tolerance.is_nan() || tolerance < 0.0 {
            return Err(invalid(format!("the tolerance must be 0 or more, not {tolerance}")));
        }
        let outcome = self.run(start, step, |old, new| {
            let both = old.cogroup(new);
            let total = both.map(move |(_, (a, b))| distance(a.into_vec(), b.into_vec())).sum()?;
            if total.is_nan() {
                return Err(invalid("the distance between two rounds is NaN".into()));
            }
            Ok(total <= tolerance)
        })?;
        if !outcome.converged {
            let rounds = outcome.rounds;
            firesteel::warn(format_args!(
                "a loop has not converged by round {rounds}; allow more rounds"
            ));
        }
        Ok(outcome)
    }

    fn run<K: Key, V: Record>(
        &self,
        start: &Rdd<(K, V)>,
        mut step: impl FnMut(&Rdd<(K, V)>) -> Rdd<(K, V)>,
        has_settled: impl Fn(&Rdd<(K, V)>, &Rdd<(K, V)>) -> Result<bool>,
    ) -> Result<Outcome<K, V>> {
        let partitioner = self.partitioner();
        start.context().iterate(|kept| {
            let mut pairs = kept.advance(&start.partition_by(&partitioner));
            let (mut rounds, mut converged) = (0, false);
            while rounds < self.max_rounds && !converged {
                let next = kept.advance(&step(&pairs).partition_by(&partitioner));
                converged = has_settled(&pairs, &next)?;
                (pairs, rounds) = (next, rounds + 1);
            }
            Ok(Outcome { pairs: kept.finish(&pairs)?, rounds, converged })
        })
    }
}

fn invalid(why: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, format_args!("loop: {why}"))
}

/// A value that holds NaN equals nothing, so it need only stay out of the others' way.
fn sorted<V: PartialOrd>(values: Vec<V>) -> Vec<V> {
    let (mut ordered, odd): (Vec<_>, Vec<_>) =
        values.into_iter().partition(|value| value.partial_cmp(value).is_some());
    ordered.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
    ordered.extend(odd);
    ordered
}
