//! Sorts more records than fit in memory, as sorted runs on disk that are then merged.
//!
//! Runs stay in the order of the input through every pass. So the sort is stable if the front end's
//! own sort is, and its merge gives ties to the earlier run.

/// The most runs that are merged at once, unless the front end knows better. Each has a chunk in memory.
const DEFAULT_FAN_IN: usize = 64;

/// As much of the input as fitted in memory, sorted.
pub struct Load<S> {
    /// The records.
    pub sorted: S,
    /// Whether the input has ended.
    pub is_last: bool,
}

/// Where the records of a merge go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Into a longer run, which a later pass merges.
    Run,
    /// To the sort's consumer.
    Output,
}

/// How one front end sorts, writes and merges its records.
pub trait ExternalSort {
    /// A stream of records in order.
    type Sorted;
    /// Sorted records on disk.
    type Run;
    /// The front end's error.
    type Error;

    /// Reads the input until it ends or memory is refused, and sorts what was read. The memory
    /// should stay reserved for as long as the result lives.
    fn sort_next_load(&mut self) -> Result<Load<Self::Sorted>, Self::Error>;

    /// Writes records to a scratch file.
    fn write_run(&mut self, sorted: Self::Sorted) -> Result<Self::Run, Self::Error>;

    /// Merges some runs, which are given in the order of the input.
    fn merge(
        &mut self,
        runs: Vec<Self::Run>,
        destination: Destination,
    ) -> Result<Self::Sorted, Self::Error>;

    /// How many of `runs` there is memory to merge at once.
    fn fan_in(&self, _runs: &[Self::Run]) -> usize {
        DEFAULT_FAN_IN
    }
}

/// Sorts the whole input of `sorter`. If that fits in memory, no file is touched.
pub fn sort_externally<S: ExternalSort>(mut sorter: S) -> Result<S::Sorted, S::Error> {
    let mut runs = Vec::new();
    loop {
        let Load { sorted, is_last } = sorter.sort_next_load()?;
        if is_last && runs.is_empty() {
            return Ok(sorted);
        }
        runs.push(sorter.write_run(sorted)?);
        if is_last {
            break;
        }
    }
    loop {
        let fan_in = sorter.fan_in(&runs).max(2);
        if runs.len() <= fan_in {
            return sorter.merge(runs, Destination::Output);
        }
        let mut unmerged = std::mem::take(&mut runs).into_iter();
        while unmerged.len() > 1 {
            let group = unmerged.by_ref().take(fan_in).collect();
            let merged = sorter.merge(group, Destination::Run)?;
            runs.push(sorter.write_run(merged)?);
        }
        runs.extend(unmerged);
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::vec;

    use super::*;
    use crate::algorithms::{KWayMerge, SortedRun};

    /// A key, and the record's place in the input.
    type Record = (u8, usize);

    struct TinySorter {
        input: vec::IntoIter<Record>,
        memory: usize,
        fan_in: usize,
    }

    impl SortedRun for vec::IntoIter<Record> {
        type Record = Record;
        type Error = Infallible;

        fn next_record(&mut self) -> Result<Option<Record>, Infallible> {
            Ok(self.next())
        }

        fn is_before(&self, first: &Record, second: &Record) -> Result<bool, Infallible> {
            Ok(first.0 < second.0)
        }
    }

    impl ExternalSort for TinySorter {
        type Sorted = Vec<Record>;
        type Run = vec::IntoIter<Record>;
        type Error = Infallible;

        fn sort_next_load(&mut self) -> Result<Load<Vec<Record>>, Infallible> {
            let mut sorted: Vec<Record> = self.input.by_ref().take(self.memory).collect();
            sorted.sort_by_key(|(key, _)| *key);
            Ok(Load { is_last: sorted.len() < self.memory, sorted })
        }

        fn write_run(&mut self, sorted: Vec<Record>) -> Result<Self::Run, Infallible> {
            Ok(sorted.into_iter())
        }

        fn merge(
            &mut self,
            runs: Vec<Self::Run>,
            _: Destination,
        ) -> Result<Vec<Record>, Infallible> {
            assert!(runs.len() <= self.fan_in);
            KWayMerge::new(runs)?.collect()
        }

        fn fan_in(&self, _: &[Self::Run]) -> usize {
            self.fan_in
        }
    }

    #[test]
    fn any_memory_and_fan_in_give_a_stable_sort() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut records: Vec<Record> =
                (0..random.usize(..300)).map(|place| (random.u8(..20), place)).collect();
            let sorter = TinySorter {
                input: records.clone().into_iter(),
                memory: random.usize(1..40),
                fan_in: random.usize(2..12),
            };
            records.sort_by_key(|(key, _)| *key);
            assert_eq!(sort_externally(sorter), Ok(records), "seed {seed}");
        }
    }
}
