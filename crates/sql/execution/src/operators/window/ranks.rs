//! The functions of a row's place in its group, such as `rank` and `ntile`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array};
use firesteel_functions::Ranking;
use firesteel_types::{Result, runtime};

use super::buffer::{Block, RowBuffer, RunKind};
use super::frames::{Runs, WHOLE_RUN};
use super::{Results, WindowEvaluator};

pub(super) struct Ranks {
    ranking: Ranking,
    groups: Runs,
    peers: Runs,
    /// The dense rank of the last row so far.
    dense_rank: usize,
}

impl Ranks {
    pub(super) fn new(ranking: Ranking) -> Self {
        let (groups, peers) = (Runs::new(RunKind::Group), Runs::new(RunKind::Peers));
        Self { ranking, groups, peers, dense_rank: 0 }
    }
}

impl WindowEvaluator for Ranks {
    fn evaluate(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Results> {
        let group_starts = self.groups.starts(buffer, block);
        let peer_starts = self.peers.starts(buffer, block);
        let offsets = 0..block.rows.len();
        let rows_before = |offset: usize| block.rows.start + offset - group_starts[offset];
        let ranked_before = |offset: usize| peer_starts[offset] - group_starts[offset];

        // These three need no row after the current one, and so stream.
        let counts = match self.ranking {
            Ranking::RowNumber => integers(offsets.map(|offset| rows_before(offset) + 1))?,
            Ranking::Rank => integers(offsets.map(|offset| ranked_before(offset) + 1))?,
            Ranking::DenseRank => integers(offsets.map(|offset| {
                let previous = if rows_before(offset) == 0 { 0 } else { self.dense_rank };
                self.dense_rank =
                    previous + usize::from(rows_before(offset) == ranked_before(offset));
                self.dense_rank
            }))?,
            ranking => {
                let group_ends = self.groups.ends(buffer, block, WHOLE_RUN)?;
                let group_rows = |offset: usize| group_ends[offset] - group_starts[offset];
                match ranking {
                    Ranking::Ntile(tiles) => integers(offsets.map(|offset| {
                        tile(rows_before(offset), group_rows(offset), tiles as usize)
                    }))?,
                    Ranking::PercentRank => fractions(
                        offsets.map(|offset| (ranked_before(offset), group_rows(offset) - 1)),
                    ),
                    _ => {
                        let peer_ends = self.peers.ends(buffer, block, WHOLE_RUN)?;
                        fractions(offsets.map(|offset| {
                            (peer_ends[offset] - group_starts[offset], group_rows(offset))
                        }))
                    }
                }
            }
        };
        Ok(Results::Computed(counts))
    }

    fn first_row_needed(&self) -> usize {
        usize::MAX
    }
}

fn integers(counts: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let mut bits_used = 0;
    let values: Vec<i32> = counts.inspect(|count| bits_used |= count).map(|it| it as i32).collect();
    if i32::try_from(bits_used).is_err() {
        return Err(runtime!(
            "ARITHMETIC_OVERFLOW",
            "One key of a window has more rows than an INT can count."
        ));
    }
    Ok(Arc::new(Int32Array::from(values)))
}

/// Each pair is a numerator and a denominator.
fn fractions(pairs: impl Iterator<Item = (usize, usize)>) -> ArrayRef {
    let values = pairs.map(|(part, whole)| part as f64 / whole.max(1) as f64);
    Arc::new(Float64Array::from_iter_values(values))
}

/// Which of `tiles` tiles has row `index` of `rows`, from 1. The first tiles take the extra rows.
fn tile(index: usize, rows: usize, tiles: usize) -> usize {
    let small_size = rows / tiles;
    let large_tiles = rows % tiles;
    if index < large_tiles * (small_size + 1) {
        1 + index / (small_size + 1)
    } else {
        1 + (index - large_tiles) / small_size
    }
}
