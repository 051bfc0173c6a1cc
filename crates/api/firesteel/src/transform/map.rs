//! Operators that take one record at a time.

use std::fmt::Display;
use std::sync::Arc;

use firesteel_engine::algorithms::LOOKAHEAD;
use firesteel_engine::{Code, Scope};
use serde::{Deserialize, Serialize};

use crate::closure::closure;
use crate::rdd::Step;
use crate::stream::{Batch, Pace, Producer, Stream};
use crate::{Error, Rdd, Record, Records, Result, Shared, With};

impl<T: Record> Rdd<T> {
    /// Turns each record into another.
    ///
    /// The closure owns the record, so one that comes from the cache or a text file is cloned first.
    /// [`map_ref`](Self::map_ref) saves that.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..4, 2).map(|n| n * n).collect()?, [1, 4, 9]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: Record, F: Fn(T) -> U + Sync>(&self, map: F) -> Rdd<U> {
        no_captures!(map: F);
        self.with(()).map(|(), record| closure::<F>()(record))
    }

    /// Turns each record into another, reading it in place.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let words = cx.parallelize(["fire", "steel"].map(String::from), 2);
    /// assert_eq!(words.map_ref(|word| word.len()).collect()?, [4, 5]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_ref<U: Record, F: Fn(&T) -> U + Sync>(&self, map: F) -> Rdd<U> {
        no_captures!(map: F);
        self.with(()).map_ref(|(), record| closure::<F>()(record))
    }

    /// [`map`](Self::map) with a closure that may fail, which fails the task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let small = |n: i64| u8::try_from(n);
    /// assert_eq!(cx.range(1..3, 2).try_map(small).collect()?, [1, 2]);
    /// let error = cx.range(255..257, 2).try_map(small).collect().unwrap_err();
    /// assert!(error.to_string().contains("failed on partition 1 of 2"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U, E, F>(&self, map: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(T) -> Result<U, E> + Sync,
    {
        no_captures!(map: F);
        self.with(()).try_map(|(), record| closure::<F>()(record))
    }

    /// [`map_ref`](Self::map_ref) with a closure that may fail, which fails the task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["1", "2"].map(String::from), 2);
    /// assert_eq!(lines.try_map_ref(|line| line.parse::<u8>()).collect()?, [1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_ref<U, E, F>(&self, map: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(&T) -> Result<U, E> + Sync,
    {
        no_captures!(map: F);
        self.with(()).try_map_ref(|(), record| closure::<F>()(record))
    }

    /// Keeps the records for which `keep` is true, without cloning any. Keeps the partitioner.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..6, 2).filter(|n| n % 2 == 1).collect()?, [1, 3, 5]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn filter<F: Fn(&T) -> bool + Sync>(&self, keep: F) -> Self {
        no_captures!(keep: F);
        self.with(()).filter(|(), record| closure::<F>()(record))
    }

    /// Turns each record into any number of others, which are produced only as they are read.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..4, 2).flat_map(|n| 0..n).collect()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I, F>(&self, expand: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(T) -> I + Sync,
    {
        no_captures!(expand: F);
        self.with(()).flat_map(|(), record| closure::<F>()(record))
    }

    /// Reads each record in place and appends any number of others to a vector.
    ///
    /// Use it where [`flat_map`](Self::flat_map)'s iterator would have to borrow the record. The
    /// vector may hold earlier records' output, so only append to it.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["to be", "or not"].map(String::from), 2);
    /// let words = lines.flat_map_ref(|line, words| words.extend(line.split(' ').map(String::from)));
    /// assert_eq!(words.collect()?, ["to", "be", "or", "not"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_ref<U: Record, F: Fn(&T, &mut Vec<U>) + Sync>(&self, expand: F) -> Rdd<U> {
        no_captures!(expand: F);
        self.with(()).flat_map_ref(|(), record, output| closure::<F>()(record, output))
    }

    /// [`flat_map_ref`](Self::flat_map_ref) with a closure that may fail, which fails the task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["# sizes", "7"].map(String::from), 2);
    /// let sizes = lines.try_flat_map_ref(|line, sizes| match line.starts_with('#') {
    ///     true => Ok(()),
    ///     false => line.parse::<u8>().map(|size| sizes.push(size)),
    /// });
    /// assert_eq!(sizes.collect()?, [7]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map_ref<U, E, F>(&self, expand: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(&T, &mut Vec<U>) -> Result<(), E> + Sync,
    {
        no_captures!(expand: F);
        self.with(()).try_flat_map_ref(|(), record, output| closure::<F>()(record, output))
    }

    /// Pairs each record with a key made from it.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..3, 2).key_by(|n| n % 2).collect()?, [(1, 1), (0, 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: Record, F: Fn(&T) -> K + Sync>(&self, key: F) -> Rdd<(K, T)> {
        no_captures!(key: F);
        self.with(()).key_by(|(), record| closure::<F>()(record))
    }
}

impl<T: Record, S: Shared> With<T, S> {
    /// [`Rdd::map`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..3, 2).with(10).map(|scale, n| scale * n).collect()?, [10, 20]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: Record, F: Fn(&S, T) -> U + Sync>(&self, map: F) -> Rdd<U> {
        no_captures!(map: F);
        self.map_as::<U, F>(Step::here("map"), map)
    }

    /// [`Rdd::map_ref`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(1..3, 2).with(10).map_ref(|scale, n| scale * n).collect()?, [10, 20]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn map_ref<U: Record, F: Fn(&S, &T) -> U + Sync>(&self, map: F) -> Rdd<U> {
        no_captures!(map: F);
        self.map_batches(Step::here("map_ref"), Yields::One, |state, batch, output| {
            output.extend(batch.iter().map(|record| closure::<F>()(state, record)));
            Ok(())
        })
    }

    /// [`Rdd::try_map`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let shares = cx.range(0..3, 2).with(6_i64).try_map(|sum, n| sum.checked_div(n).ok_or("zero"));
    /// assert!(shares.collect().unwrap_err().to_string().contains("zero"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U, E, F>(&self, map: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(&S, T) -> Result<U, E> + Sync,
    {
        no_captures!(map: F);
        self.map_batches(Step::here("try_map"), Yields::One, |state, batch, output| {
            for record in batch.into_vec() {
                output.push(closure::<F>()(state, record).map_err(Error::other)?);
            }
            Ok(())
        })
    }

    /// [`Rdd::try_map_ref`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["ff"].map(String::from), 1);
    /// let parsed = lines.with(16).try_map_ref(|radix, line| u8::from_str_radix(line, *radix));
    /// assert_eq!(parsed.collect()?, [255]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map_ref<U, E, F>(&self, map: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(&S, &T) -> Result<U, E> + Sync,
    {
        no_captures!(map: F);
        self.map_batches(Step::here("try_map_ref"), Yields::One, |state, batch, output| {
            for record in batch.iter() {
                output.push(closure::<F>()(state, record).map_err(Error::other)?);
            }
            Ok(())
        })
    }

    /// [`Rdd::filter`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..5, 2).with(3).filter(|least, n| n >= least).collect()?, [3, 4]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn filter<F: Fn(&S, &T) -> bool + Sync>(&self, keep: F) -> Rdd<T> {
        no_captures!(keep: F);
        self.filter_batches(Step::here("filter"), |state, batch, picks| {
            // Whether a record is kept is seldom predictable, so it decides no branch.
            picks.resize(batch.len(), 0);
            let mut kept = 0;
            for (at, record) in batch.iter().enumerate() {
                batch.prefetch_text(at + LOOKAHEAD);
                picks[kept] = at as u32;
                kept += usize::from(closure::<F>()(state, record));
            }
            picks.truncate(kept);
        })
    }

    /// [`Rdd::flat_map`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let repeated = cx.range(0..2, 2).with(2).flat_map(|times, n| vec![n; *times]);
    /// assert_eq!(repeated.collect()?, [0, 0, 1, 1]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I, F>(&self, expand: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(&S, T) -> I + Sync,
    {
        no_captures!(expand: F);
        self.flat_map_as::<I, F>(Step::here("flat_map"), expand)
    }

    /// [`Rdd::flat_map_ref`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["a;b"].map(String::from), 1);
    /// let cells = lines.with(';').flat_map_ref(|separator, line, cells| {
    ///     cells.extend(line.split(*separator).map(String::from));
    /// });
    /// assert_eq!(cells.collect()?, ["a", "b"]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_ref<U, F>(&self, expand: F) -> Rdd<U>
    where
        U: Record,
        F: Fn(&S, &T, &mut Vec<U>) + Sync,
    {
        no_captures!(expand: F);
        self.map_batches(Step::here("flat_map_ref"), Yields::Any, |state, batch, output| {
            batch.iter().for_each(|record| closure::<F>()(state, record, output));
            Ok(())
        })
    }

    /// [`Rdd::try_flat_map_ref`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let lines = cx.parallelize(["1;x"].map(String::from), 1);
    /// let cells = lines.with(';').try_flat_map_ref(|separator, line, cells| {
    ///     line.split(*separator).try_for_each(|cell| cell.parse::<u8>().map(|n| cells.push(n)))
    /// });
    /// assert!(cells.collect().unwrap_err().to_string().contains("invalid digit"));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map_ref<U, E, F>(&self, expand: F) -> Rdd<U>
    where
        U: Record,
        E: Display,
        F: Fn(&S, &T, &mut Vec<U>) -> Result<(), E> + Sync,
    {
        no_captures!(expand: F);
        self.map_batches(Step::here("try_flat_map_ref"), Yields::Any, |state, batch, output| {
            let expand = |record| closure::<F>()(state, record, output);
            batch.iter().try_for_each(expand).map_err(Error::other)
        })
    }

    /// [`Rdd::key_by`], with the value.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let keyed = cx.range(1..3, 2).with(2).key_by(|buckets, n| n % buckets);
    /// assert_eq!(keyed.collect()?, [(1, 1), (0, 2)]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: Record, F: Fn(&S, &T) -> K + Sync>(&self, key: F) -> Rdd<(K, T)> {
        no_captures!(key: F);
        self.key_by_as(Step::here("key_by"), key)
    }

    pub(crate) fn key_by_as<K, F>(&self, step: Step, _: F) -> Rdd<(K, T)>
    where
        K: Record,
        F: Fn(&S, &T) -> K + Sync,
    {
        self.map_as(step, |state, record| (closure::<F>()(state, &record), record))
    }

    pub(crate) fn map_as<U: Record, F: Fn(&S, T) -> U + Sync>(&self, step: Step, map: F) -> Rdd<U> {
        no_captures!(map: F);
        self.map_batches(step, Yields::One, |state, batch, output| {
            output.extend(batch.into_vec().into_iter().map(|record| closure::<F>()(state, record)));
            Ok(())
        })
    }

    pub(crate) fn flat_map_as<I, F>(&self, step: Step, expand: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Record, IntoIter: 'static>,
        F: Fn(&S, T) -> I + Sync,
    {
        no_captures!(expand: F);
        self.expand(step, |state, input, current: &mut Option<I::IntoIter>, limit| {
            let mut output = Vec::with_capacity(limit);
            loop {
                if let Some(current) = current {
                    output.extend(current.take(limit - output.len()));
                }
                if output.len() == limit {
                    return Ok(output);
                }
                *current = input.try_next()?.map(|next| closure::<F>()(state, next).into_iter());
                if current.is_none() {
                    return Ok(output);
                }
            }
        })
    }

    fn map_batches<U: Record>(
        &self,
        step: Step,
        yields: Yields,
        kernel: MapKernel<S, T, U>,
    ) -> Rdd<U> {
        self.rdd.derive(step, (self.state.clone(), yields, Code(kernel)), |shipped, scope| {
            let (state, yields, Code(kernel)) = (shipped.0.clone(), shipped.1, shipped.2);
            let (input, pace) = (Stream::input(scope)?, Pace::default());
            Ok(Stream::new(scope, Map { input, state, yields, kernel, pace, made: 0 }))
        })
    }

    fn filter_batches(&self, step: Step, kernel: FilterKernel<S, T>) -> Rdd<T> {
        let step = step.keeping_keys();
        self.rdd.derive(step, (self.state.clone(), Code(kernel)), |shipped, scope| {
            let (state, Code(kernel)): (Arc<S>, _) = (shipped.0.clone(), shipped.1);
            Stream::filtered(scope, move |batch, picks| kernel(&state, batch, picks))
        })
    }

    fn expand<U: Record, I: 'static>(
        &self,
        step: Step,
        kernel: ExpandKernel<S, T, I, U>,
    ) -> Rdd<U> {
        self.rdd.derive(step, (self.state.clone(), Code(kernel)), |shipped, scope| {
            let (state, Code(kernel)) = (shipped.0.clone(), shipped.1);
            let mut input = Stream::input(scope)?.into_records();
            let (mut current, mut pace) = (None, Pace::default());
            Ok(Stream::from_fn(scope, move |limit| {
                let output = kernel(&state, &mut input, &mut current, pace.cap(limit))?;
                pace.observe(output.len(), &output);
                Ok(Some(output).filter(|output| !output.is_empty()))
            }))
        })
    }
}

type MapKernel<S, T, U> = fn(&S, Batch<'_, T>, &mut Vec<U>) -> Result<()>;
/// Lists the positions in the batch of the records to keep.
type FilterKernel<S, T> = fn(&S, &Batch<'_, T>, &mut Vec<u32>);
/// Makes up to so many records, going on with the iterator that it was in the middle of.
type ExpandKernel<S, T, I, U> = fn(&S, &mut Records<T>, &mut Option<I>, usize) -> Result<Vec<U>>;

/// How many records an operator makes of each.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Yields {
    One,
    Any,
}

struct Map<S, T, U> {
    input: Stream<T>,
    state: Arc<S>,
    yields: Yields,
    kernel: MapKernel<S, T, U>,
    pace: Pace,
    /// The length of the last batch.
    made: usize,
}

impl<S, T: Record, U: Record> Producer<U> for Map<S, T, U> {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, U>>> {
        let Some(batch) = self.input.next(self.pace.cap(limit))? else { return Ok(None) };
        let inputs = batch.len();
        let mut output = Vec::with_capacity(inputs.max(self.made + self.made / 8));
        (self.kernel)(&self.state, batch, &mut output)?;
        self.pace.observe(inputs, &output);
        self.made = output.len();
        Ok(Some(Batch::Owned(output)))
    }

    fn skip(&mut self, limit: usize) -> Result<usize> {
        match self.yields {
            Yields::One => self.input.skip(limit),
            Yields::Any => Ok(0),
        }
    }
}

impl<T: Record> Stream<T> {
    /// The records of the node's input at the rising positions that `pick` lists for each batch.
    pub(crate) fn filtered(
        scope: &Scope,
        pick: impl FnMut(&Batch<'_, T>, &mut Vec<u32>) + 'static,
    ) -> Result<Self> {
        Ok(Self::new(scope, Filter { input: Self::input(scope)?, pick, picks: Vec::new() }))
    }
}

struct Filter<T, P> {
    input: Stream<T>,
    pick: P,
    picks: Vec<u32>,
}

impl<T: Record, P: FnMut(&Batch<'_, T>, &mut Vec<u32>)> Producer<T> for Filter<T, P> {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let Some(batch) = self.input.next(limit)? else { return Ok(None) };
        let picks = &mut self.picks;
        picks.clear();
        (self.pick)(&batch, picks);
        Ok(Some(match batch {
            Batch::Owned(mut records) => {
                picks.iter().enumerate().for_each(|(to, &from)| records.swap(to, from as usize));
                records.truncate(picks.len());
                Batch::Owned(records)
            }
            Batch::Lent(records) => Batch::Picked(records, picks),
            Batch::Picked(records, earlier) => {
                picks.iter_mut().for_each(|pick| *pick = earlier[*pick as usize]);
                Batch::Picked(records, picks)
            }
        }))
    }
}
