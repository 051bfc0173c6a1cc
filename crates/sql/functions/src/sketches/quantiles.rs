//! Greenwald and Khanna's summary of a distribution, for `percentile_approx`.
//!
//! It keeps some of the values in order, each with bounds on its rank, and drops a value whenever
//! its neighbours' bounds stay close enough without it. It buffers and compresses at the same points
//! as Spark does, so the same rows in the same partitions give the same answer.

use super::Sketch;

/// Values are sorted and inserted this many at a time.
const BUFFERED_VALUES: usize = 50_000;
/// An insertion is followed by a compression if it leaves at least this many samples.
const COMPRESSED_FROM: usize = 10_000;

/// A value that has been kept.
#[derive(Clone, Copy)]
struct Sample {
    value: i64,
    /// How much its least possible rank exceeds that of the sample before it.
    gap: i64,
    /// How much its greatest possible rank exceeds its least.
    slack: i64,
}

/// A summary from which any quantile can be read, to within a stated error in its rank.
#[derive(Clone)]
pub struct Quantiles {
    relative_error: f64,
    samples: Vec<Sample>,
    /// How many values the samples stand for.
    count: i64,
    buffered: Vec<i64>,
}

impl Quantiles {
    /// An empty summary, whose ranks will be off by at most the count divided by `accuracy`.
    pub fn new(accuracy: u32) -> Self {
        let relative_error = 1.0 / f64::from(accuracy);
        Self { relative_error, samples: Vec::new(), count: 0, buffered: Vec::new() }
    }

    /// The value that about this fraction of the merged values are at or below.
    pub fn quantile(&self, fraction: f64) -> Option<i64> {
        let (first, last) = (self.samples.first()?, self.samples.last()?);
        if fraction <= self.relative_error {
            return Some(first.value);
        }
        if fraction >= 1.0 - self.relative_error {
            return Some(last.value);
        }
        let tolerance = self.samples.iter().map(|sample| sample.gap + sample.slack).max()? / 2;
        let wanted_rank = (fraction * self.count as f64).ceil() as i64;
        let mut least_rank = 0;
        let is_close_enough = |sample: &&Sample| {
            least_rank += sample.gap;
            let greatest_rank = least_rank + sample.slack;
            (greatest_rank - tolerance..=least_rank + tolerance).contains(&wanted_rank)
        };
        Some(self.samples.iter().find(is_close_enough).unwrap_or(last).value)
    }

    /// The most that a sample's gap and slack may come to, among this many values.
    fn allowance(&self, count: i64) -> f64 {
        2.0 * self.relative_error * count as f64
    }

    fn insert_buffered(&mut self) {
        let mut values = std::mem::take(&mut self.buffered);
        values.sort_unstable();
        let mut merged = Vec::with_capacity(self.samples.len() + values.len());
        let mut older = std::mem::take(&mut self.samples).into_iter().peekable();
        for (position, value) in values.iter().copied().enumerate() {
            merged.extend(std::iter::from_fn(|| older.next_if(|sample| sample.value <= value)));
            self.count += 1;
            // The ranks of the least and the greatest value are known exactly.
            let is_greatest = older.peek().is_none() && position + 1 == values.len();
            let is_exact = merged.is_empty() || is_greatest;
            let slack = if is_exact { 0 } else { self.allowance(self.count) as i64 };
            merged.push(Sample { value, gap: 1, slack });
        }
        merged.extend(older);
        self.samples = merged;
    }

    /// From the greatest down, each sample absorbs those before it for as long as it may. The least
    /// always stays.
    fn compress(&mut self) {
        let allowance = self.allowance(self.count);
        let [least, middle @ .., greatest] = &self.samples[..] else { return };
        let mut kept = Vec::new();
        let mut absorber = *greatest;
        for sample in middle.iter().rev() {
            if ((sample.gap + absorber.gap + absorber.slack) as f64) < allowance {
                absorber.gap += sample.gap;
            } else {
                kept.push(std::mem::replace(&mut absorber, *sample));
            }
        }
        kept.extend([absorber, *least]);
        kept.reverse();
        self.samples = kept;
    }
}

impl Sketch for Quantiles {
    #[inline]
    fn add(&mut self, value: i64) {
        self.buffered.push(value);
        if self.buffered.len() == BUFFERED_VALUES {
            self.insert_buffered();
            if self.samples.len() >= COMPRESSED_FROM {
                self.compress();
            }
        }
    }

    fn merge(&mut self, encoded: &[u8]) {
        let (words, _) = encoded.as_chunks();
        let decode = |words: &[[u8; 8]; 3]| {
            let [value, gap, slack] = words.map(i64::from_le_bytes);
            Sample { value, gap, slack }
        };
        let others: Vec<Sample> = words.as_chunks().0.iter().map(decode).collect();
        let other_count: i64 = others.iter().map(|sample| sample.gap).sum();
        if self.count == 0 {
            (self.samples, self.count) = (others, other_count);
            return;
        }

        // A sample that falls among the other summary's takes on that one's doubt about ranks too.
        let extra_slacks = [other_count, self.count].map(|count| self.allowance(count) as i64);
        let sides = [std::mem::take(&mut self.samples), others];
        let mut next = [0, 0];
        while next[0] < sides[0].len() && next[1] < sides[1].len() {
            let side = usize::from(sides[0][next[0]].value >= sides[1][next[1]].value);
            let mut sample = sides[side][next[side]];
            if next[1 - side] > 0 {
                sample.slack += extra_slacks[side];
            }
            self.samples.push(sample);
            next[side] += 1;
        }
        self.samples.extend(&sides[0][next[0]..]);
        self.samples.extend(&sides[1][next[1]..]);
        self.count += other_count;
        self.compress();
    }

    fn encode(mut self, output: &mut Vec<u8>) {
        if !self.buffered.is_empty() {
            self.insert_buffered();
            self.compress();
        }
        for Sample { value, gap, slack } in self.samples {
            output.extend([value, gap, slack].into_iter().flat_map(i64::to_le_bytes));
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.samples.capacity() * size_of::<Sample>() + self.buffered.capacity() * size_of::<i64>()
    }
}
