//! Merges sorted runs a record at a time, with a tree of losers.
//!
//! A record costs one comparison for each level of the tree, half of what a heap needs. A comparison
//! may fail, since it may be the user's Python code. An unsound order loses no record.

use std::mem;

/// One input of a [`KWayMerge`].
pub trait SortedRun {
    /// What it holds.
    type Record;
    /// What reading or comparing can fail with.
    type Error;

    /// The next record, or `None` at the end.
    fn next_record(&mut self) -> Result<Option<Self::Record>, Self::Error>;

    /// Whether `first` sorts strictly before `second`. All runs of a merge must agree.
    fn is_before(&self, first: &Self::Record, second: &Self::Record) -> Result<bool, Self::Error>;
}

/// The records of several runs in order. Of equal records, the earlier run's come first.
pub struct KWayMerge<R: SortedRun> {
    runs: Vec<R>,
    /// Each run's next record.
    heads: Vec<Option<R::Record>>,
    /// For each inner node, the run that lost there. The children of node `n` are `2n` and `2n + 1`,
    /// the root is node 1, and the leaf of run `r` is node `runs.len() + r`.
    losers: Vec<usize>,
    /// The run whose head comes next.
    winner: usize,
}

impl<R: SortedRun> KWayMerge<R> {
    /// Reads the first record of each run.
    pub fn new(mut runs: Vec<R>) -> Result<Self, R::Error> {
        let count = runs.len();
        let heads = runs.iter_mut().map(R::next_record).collect::<Result<_, _>>()?;
        let mut merge = Self { runs, heads, losers: vec![0; count], winner: 0 };

        let mut winners = vec![0; count];
        winners.extend(0..count);
        for node in (1..count).rev() {
            let (mut winner, mut loser) = (winners[2 * node], winners[2 * node + 1]);
            if merge.beats(loser, winner)? {
                mem::swap(&mut winner, &mut loser);
            }
            winners[node] = winner;
            merge.losers[node] = loser;
        }
        merge.winner = winners.get(1).copied().unwrap_or(0);
        Ok(merge)
    }

    /// The next record, or `None` once every run has ended.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<R::Record>, R::Error> {
        let run = self.winner;
        let Some(record) = self.heads.get_mut(run).and_then(Option::take) else { return Ok(None) };
        self.heads[run] = self.runs[run].next_record()?;

        // Only the matches on the way from this run's leaf to the root need to be played again.
        let mut node = (self.runs.len() + run) / 2;
        while node > 0 {
            if self.beats(self.losers[node], self.winner)? {
                mem::swap(&mut self.losers[node], &mut self.winner);
            }
            node /= 2;
        }
        Ok(Some(record))
    }

    /// Whether the head of `run` comes before that of `rival`. A run that has ended always loses.
    #[inline]
    fn beats(&self, run: usize, rival: usize) -> Result<bool, R::Error> {
        let order = &self.runs[run];
        match (&self.heads[run], &self.heads[rival]) {
            (None, _) => Ok(false),
            (_, None) => Ok(true),
            (Some(own), Some(other)) if run < rival => Ok(!order.is_before(other, own)?),
            (Some(own), Some(other)) => order.is_before(own, other),
        }
    }
}

impl<R: SortedRun> Iterator for KWayMerge<R> {
    type Item = Result<R::Record, R::Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
