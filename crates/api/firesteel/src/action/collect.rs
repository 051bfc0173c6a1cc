//! Actions that bring records to the driver.

use std::collections::BTreeMap;
use std::vec;

use firesteel_engine::Site;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Job;
use crate::rdd::invalid;
use crate::stream::{BATCH_RECORDS, Stream};
use crate::{Error, ErrorKind, Rdd, Record, Result};

/// Each round of a `take` reads at most this many times the partitions read so far.
const SCALE_UP: usize = 4;
/// A shuffle that keeps changing under a `take` ends it after this many fresh starts.
const MOST_RESTARTS: usize = 4;
/// The driver holds a position for each record of a sample.
const LARGEST_SAMPLE: usize = 1 << 28;

impl<T: Record> Rdd<T> {
    /// All the records, in order. They must fit `spark.driver.maxResultSize`.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..3, 2).collect()?, [0, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        Ok(self.job(Site::here("collect")).first_records(usize::MAX)?.0)
    }

    /// The first `count` records. It reads one partition, and more only as it needs them.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..i64::MAX, 100).take(3)?, [0, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        self.take_at(&Site::here("take"), count)
    }

    /// The first record, if there is one.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(5..9, 2).first()?, Some(5));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn first(&self) -> Result<Option<T>> {
        Ok(self.take_at(&Site::here("first"), 1)?.pop())
    }

    /// Whether it has no records.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert!(cx.range(0..9, 2).filter(|n| *n > 9).is_empty()?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.take_at(&Site::here("is_empty"), 1)?.is_empty())
    }

    /// `count` different records, or all if there are fewer, chosen evenly and in random order.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let hand = cx.range(0..52, 4).take_sample(5, 7)?;
    /// assert_eq!(hand.iter().collect::<std::collections::HashSet<_>>().len(), 5);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn take_sample(&self, count: usize, seed: u64) -> Result<Vec<T>> {
        self.take_positions(&Site::here("take_sample"), count, false, seed)
    }

    /// `count` records, each chosen evenly from all of them.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// assert_eq!(cx.range(0..1, 2).take_sample_with_replacement(3, 7)?, [0, 0, 0]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn take_sample_with_replacement(&self, count: usize, seed: u64) -> Result<Vec<T>> {
        self.take_positions(&Site::here("take_sample_with_replacement"), count, true, seed)
    }

    /// The records in order, with one job for each partition, so the driver holds one at a time.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let total: firesteel::Result<i64> = cx.range(0..100, 4).to_local_iter().sum();
    /// assert_eq!(total?, 4950);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn to_local_iter(&self) -> LocalIter<T> {
        LocalIter {
            rdd: self.clone(),
            site: Site::here("to_local_iter"),
            next_partition: 0,
            generation: None,
            records: vec::IntoIter::default(),
        }
    }

    fn take_at(&self, site: &Site, count: usize) -> Result<Vec<T>> {
        let (mut records, mut scanned, mut seen, mut restarts) = (Vec::new(), 0, None, 0);
        while records.len() < count && scanned < self.num_partitions() {
            let missing = count - records.len();
            let likely = missing.saturating_mul(scanned).div_ceil(records.len().max(1));
            let most = (scanned * SCALE_UP).max(1);
            let more = if records.is_empty() { most } else { likely.clamp(1, most) };
            let end = (scanned + more).min(self.num_partitions());
            let job = self.job(site.clone()).on((scanned..end).collect());
            let (found, generation) = job.first_records(missing)?;
            if seen.replace(generation).is_none_or(|seen| seen == generation) {
                records.extend(found.into_iter().take(missing));
                scanned = end;
            } else if restarts < MOST_RESTARTS {
                (records, scanned, restarts) = (Vec::new(), 0, restarts + 1);
            } else {
                return Err(changed(site));
            }
        }
        Ok(records)
    }

    fn take_positions(
        &self,
        site: &Site,
        count: usize,
        replace: bool,
        seed: u64,
    ) -> Result<Vec<T>> {
        let mut ends = self.job(site.clone()).sizes()?;
        (1..ends.len()).for_each(|at| ends[at] += ends[at - 1]);
        let total = ends.last().map_or(0, |total| *total as usize);
        let count = if replace && total > 0 { count } else { count.min(total) };
        if count > LARGEST_SAMPLE {
            return Err(invalid(
                site,
                format_args!("a sample holds at most {LARGEST_SAMPLE} records"),
            ));
        }
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let positions = match replace {
            true => (0..count).map(|_| random.random_range(0..total)).collect(),
            false => rand::seq::index::sample(&mut random, total, count).into_vec(),
        };
        // For each partition, the positions in it and their places in the sample.
        let mut wanted = BTreeMap::<usize, Vec<(u64, usize)>>::new();
        for (place, position) in positions.into_iter().enumerate() {
            let partition = ends.partition_point(|end| *end <= position as u64);
            let start = partition.checked_sub(1).map_or(0, |before| ends[before]);
            wanted.entry(partition).or_default().push((position as u64 - start, place));
        }
        wanted.values_mut().for_each(|positions| positions.sort_unstable());
        let job = self.job(site.clone()).on(wanted.keys().copied().collect());
        let (mut placed, _) = job.gather(wanted, |wanted, scope, input: Stream<T>, results| {
            let (mut wanted, mut position) = (wanted[&scope.partition()].iter().peekable(), 0);
            input.for_each_batch(|batch| {
                for record in batch.iter() {
                    while let Some((_, place)) = wanted.next_if(|(at, _)| *at == position) {
                        results.send(scope, [&(*place, record.clone())].into_iter())?;
                    }
                    position += 1;
                }
                Ok(())
            })
        })?;
        if placed.len() != count {
            return Err(changed(site));
        }
        placed.sort_unstable_by_key(|(place, _)| *place);
        Ok(placed.into_iter().map(|(_, record)| record).collect())
    }
}

impl<K: Record + PartialEq, V: Record> Rdd<(K, V)> {
    /// The values of one key. If the dataset has a partitioner, this runs one task.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let sums = cx.range(0..10, 4).map(|n| (n % 2, n)).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.lookup(&1)?, [25]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>> {
        let mut job = self.job(Site::here("lookup"));
        if let Some(partitioner) = self.partitioner() {
            job = job.on(vec![partitioner.partition_of(key)?]);
        }
        let found = job.gather(key.clone(), |wanted, scope, input, results| {
            input.for_each_batch(|batch| {
                let matches = batch.iter().filter(|(key, _)| *key == **wanted);
                results.send(scope, matches.map(|(_, value)| value))
            })
        });
        Ok(found?.0)
    }
}

impl<T: Record> Job<'_, T> {
    /// Up to `count` records of each partition.
    pub(super) fn first_records(self, count: usize) -> Result<(Vec<T>, u64)> {
        self.gather(count, |count, scope, mut input, results| {
            let (mut missing, mut least) = (**count, 1);
            while missing > 0
                && let Some(batch) = input.next(missing.max(least).min(BATCH_RECORDS))?
            {
                results.send(scope, batch.iter().take(missing))?;
                missing = missing.saturating_sub(batch.len());
                // Behind a strict filter, asking only for what is missing would crawl.
                least = BATCH_RECORDS.min(least * 2);
            }
            Ok(())
        })
    }
}

fn changed(site: &Site) -> Error {
    let message = format!(
        "{site} was aborted: the dataset came out differently when part of it was computed again\n\
         hint: checkpoint it first, or make the operators before its shuffles deterministic"
    );
    Error::new(ErrorKind::Aborted, message)
}

/// The records of a dataset, fetched a partition at a time. It ends after its first error.
pub struct LocalIter<T> {
    rdd: Rdd<T>,
    site: Site,
    next_partition: usize,
    generation: Option<u64>,
    records: vec::IntoIter<T>,
}

impl<T: Record> LocalIter<T> {
    fn fetch(&mut self) -> Result<()> {
        self.records = vec::IntoIter::default();
        let job = self.rdd.job(self.site.clone()).on(vec![self.next_partition]);
        let (records, generation) = job.first_records(usize::MAX)?;
        // Records that were handed over cannot be taken back.
        if *self.generation.get_or_insert(generation) != generation {
            return Err(changed(&self.site));
        }
        (self.records, self.next_partition) = (records.into_iter(), self.next_partition + 1);
        Ok(())
    }
}

impl<T: Record> Iterator for LocalIter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while self.records.len() == 0 && self.next_partition < self.rdd.num_partitions() {
            if let Err(error) = self.fetch() {
                self.next_partition = usize::MAX;
                return Some(Err(error));
            }
        }
        self.records.next().map(Ok)
    }
}
