//! Joins: a probe of the right side's table, or else every pairing of a cogroup's two groups.

use super::group::Groups;
use super::probe::Meeting;
use crate::closure::closure;
use crate::group::Cursor;
use crate::rdd::Step;
use crate::stream::Stream;
use crate::{Group, GroupIntoIter, Key, Rdd, Record};

/// A full outer join's values.
type Either<V, W> = (Option<V>, Option<W>);

impl<K: Key, V: Record> Rdd<(K, V)> {
    /// Pairs each value with each of the other dataset's under the same key.
    ///
    /// An input that already has the partitioner is not shuffled, so a join of co-partitioned
    /// datasets moves nothing. It is quickest with the smaller dataset as `other`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a'), (2, 'b')], 2), cx.parallelize([(2, 0.5)], 2));
    /// assert_eq!(left.join(&right).collect()?, [(2, ('b', 0.5))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))> {
        self.probed(Step::here("join"), other, |left, right| Some((left, right?)))
    }

    /// [`join`](Self::join), keeping this dataset's pairs that have no match.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a')], 2), cx.parallelize([(2, 0.5)], 2));
    /// assert_eq!(left.left_outer_join(&right).collect()?, [(1, ('a', None))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn left_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Option<W>))> {
        self.probed(Step::here("left_outer_join"), other, |left, right| Some((left, right)))
    }

    /// [`join`](Self::join), keeping the other dataset's pairs that have no match.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a')], 2), cx.parallelize([(2, 0.5)], 2));
    /// assert_eq!(left.right_outer_join(&right).collect()?, [(2, (None, 0.5))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn right_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, W))> {
        self.joined(Step::here("right_outer_join"), other, |left, right| Some((left, right?)))
    }

    /// [`join`](Self::join), keeping the pairs of both datasets that have no match.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a')], 2), cx.parallelize([(2, 5)], 2));
    /// let mut both = left.full_outer_join(&right).collect()?;
    /// both.sort();
    /// assert_eq!(both, [(1, (Some('a'), None)), (2, (None, Some(5)))]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn full_outer_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, Either<V, W>)> {
        self.joined(Step::here("full_outer_join"), other, |left, right| Some((left, right)))
    }

    /// Pairs each value with all of the other dataset's under the same key, which may be none.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a'), (2, 'b')], 2), cx.parallelize([(2, 5), (2, 6)], 2));
    /// let mut counts = left.group_join(&right).values().map(|(l, r)| (l, r.len())).collect()?;
    /// counts.sort();
    /// assert_eq!(counts, [('a', 0), ('b', 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn group_join<W: Record>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Group<W>))> {
        let step = Step::here("group_join");
        let groups = self.cogrouped(step.inner(), other);
        groups.with(()).flat_map_as(step.keeping_keys(), |(), (key, (left, right))| {
            let copies = std::iter::repeat_n((key, right), left.len());
            copies.zip(left).map(|((key, right), left)| (key, (left, right)))
        })
    }

    /// The pairs whose key the other dataset does not have.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let (left, right) = (cx.parallelize([(1, 'a'), (2, 'b')], 2), cx.parallelize([(2, 0.5)], 2));
    /// assert_eq!(left.subtract_by_key(&right).collect()?, [(1, 'a')]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_by_key<W: Record>(&self, other: &Rdd<(K, W)>) -> Self {
        let step = Step::here("subtract_by_key");
        let keys = other.with(()).map_as(step.inner().keeping_keys(), |(), (key, _)| (key, ()));
        self.without_keys(step, &keys)
    }

    #[track_caller]
    pub(crate) fn without_keys(&self, step: Step, keys: &Rdd<(K, ())>) -> Self {
        let groups = self.cogrouped(step.inner(), keys);
        groups.with(()).flat_map_as(step.keeping_keys(), |(), (key, (values, matches))| {
            std::iter::repeat_n(key, if matches.is_empty() { values.len() } else { 0 }).zip(values)
        })
    }

    /// `pair` says what becomes of a match, or of a value without one.
    #[track_caller]
    fn joined<W, J, F>(&self, step: Step, other: &Rdd<(K, W)>, pair: F) -> Rdd<(K, J)>
    where
        W: Record,
        J: Record,
        F: Fn(Option<V>, Option<W>) -> Option<J> + Sync + 'static,
    {
        no_captures!(pair: F);
        let groups = self.cogrouped(step.inner(), other);
        groups.with(()).flat_map_as(step.keeping_keys(), |(), key| pairs(key, closure::<F>()))
    }

    /// [`joined`](Self::joined), for joins that leave out right values without a match.
    #[track_caller]
    fn probed<W, J, F>(&self, step: Step, other: &Rdd<(K, W)>, pair: F) -> Rdd<(K, J)>
    where
        W: Record,
        J: Record,
        F: Fn(V, Option<W>) -> Option<J> + Sync + 'static,
    {
        no_captures!(pair: F);
        self.copartitioned(step, other, |_, scope| match Meeting::open(scope)? {
            Meeting::Streaming(mut probe) => {
                Ok(Stream::from_fn(scope, move |limit| probe.read(limit, closure::<F>())))
            }
            Meeting::Cogrouped(groups) => {
                let pair = |left: Option<V>, right| closure::<F>()(left?, right);
                let joined = groups.into_records().flat_map(move |key| pairs(key, pair));
                Ok(Stream::from_iter(scope, joined))
            }
        })
    }
}

#[inline]
fn pairs<K: Key, V: Record, W: Record, J>(
    (key, (left, right)): (K, Groups<V, W>),
    pair: impl Fn(Option<V>, Option<W>) -> Option<J>,
) -> impl Iterator<Item = (K, J)> {
    let pairings = Pairings::new(left, right);
    let keys = std::iter::repeat_n(key, pairings.len);
    pairings.map_while(move |(left, right)| pair(left, right)).zip(keys).map(|(j, key)| (key, j))
}

/// Every left value with every right one. If a side is empty, the other's values come alone.
///
/// A value is moved into its last pairing, so the usual one-to-one match clones nothing.
struct Pairings<V, W> {
    len: usize,
    lefts: GroupIntoIter<V>,
    left: Option<V>,
    right: Group<W>,
    pass: Pass<W>,
}

/// One trip over the right values.
enum Pass<W> {
    Copying(Cursor<W>),
    Last(GroupIntoIter<W>),
}

impl<V: Record, W: Record> Pairings<V, W> {
    #[inline]
    fn new(left: Group<V>, mut right: Group<W>) -> Self {
        let len = left.len().max(1).saturating_mul(right.len().max(1));
        let mut lefts = left.into_iter();
        let left = lefts.next();
        Self { len, left, pass: Pass::new(&mut right, lefts.len()), lefts, right }
    }
}

impl<W: Record> Pass<W> {
    #[inline]
    fn new(right: &mut Group<W>, later_passes: usize) -> Self {
        match later_passes {
            0 => Self::Last(std::mem::replace(right, Group::from_iter([])).into_iter()),
            _ => Self::Copying(Cursor::new(right)),
        }
    }
}

impl<V: Record, W: Record> Iterator for Pairings<V, W> {
    type Item = Either<V, W>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.len = self.len.checked_sub(1)?;
        let (right, remaining) = match &mut self.pass {
            Pass::Copying(cursor) => (cursor.next(&self.right), cursor.remaining),
            Pass::Last(values) => (values.next(), values.len()),
        };
        if remaining > 0 {
            return Some((self.left.clone(), right));
        }
        let left = std::mem::replace(&mut self.left, self.lefts.next());
        if self.left.is_some() {
            self.pass = Pass::new(&mut self.right, self.lefts.len());
        }
        Some((left, right))
    }
}
