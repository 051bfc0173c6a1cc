//! Finds the nearest centre of every row of a block with a matrix product, and totals the clusters.

use serde::{Deserialize, Serialize};

use crate::block::{Block, Cells, add_into};

/// So many centres' scores for a block fit the processor's cache.
const CENTRES_AT_ONCE: usize = 48;

/// Of two centres, the nearer to x has the lesser |c - m|² - 2 (x - m)·(c - m), whatever m is. With
/// m amid the centres, no digits are lost when the data lie far from the origin.
#[derive(Serialize, Deserialize)]
pub(super) struct Centres {
    width: usize,
    /// One centre after another.
    coordinates: Vec<f64>,
    /// The factors of x in that expression, and the rest of it.
    weights: Vec<f64>,
    offsets: Vec<f64>,
    /// Each centre's squared length.
    norms: Vec<f64>,
}

impl Centres {
    pub(super) fn new(centres: &[Vec<f64>]) -> Self {
        let (width, count) = (centres[0].len(), centres.len() as f64);
        let mut middle = vec![0.0; width];
        for centre in centres {
            middle.iter_mut().zip(centre).for_each(|(m, c)| *m += c / count);
        }
        let (mut weights, mut offsets) = (Vec::new(), Vec::new());
        for centre in centres {
            let pairs = || centre.iter().zip(&middle);
            weights.extend(pairs().map(|(c, m)| -2.0 * (c - m)));
            offsets.push(pairs().map(|(c, m)| (c - m) * (c + m)).sum());
        }
        let norms = centres.iter().map(|centre| centre.iter().map(|c| c * c).sum()).collect();
        Self { width, coordinates: centres.concat(), weights, offsets, norms }
    }

    pub(super) fn nearest(&self, block: &Block) -> Vec<usize> {
        let (mut least, mut nearest) = (vec![f64::INFINITY; block.rows], vec![0; block.rows]);
        let weights = self.weights.chunks(CENTRES_AT_ONCE * self.width);
        let mut centre = 0;
        for (weights, offsets) in weights.zip(self.offsets.chunks(CENTRES_AT_ONCE)) {
            for scores in block.scores(weights, offsets).chunks(block.rows) {
                for ((score, least), nearest) in scores.iter().zip(&mut least).zip(&mut nearest) {
                    // Masks instead of a branch, so that it is vectorised.
                    let is_nearer = usize::from(*score < *least).wrapping_neg();
                    *nearest = (centre & is_nearer) | (*nearest & !is_nearer);
                    *least = if *score < *least { *score } else { *least };
                }
                centre += 1;
            }
        }
        nearest
    }

    /// The squared distance from each row to the centre given for it. It is 0 if they are equal.
    pub(super) fn distances(&self, block: &Block, centres: &[usize]) -> Vec<f64> {
        let mut distances = vec![0.0; block.rows];
        match &block.cells {
            Cells::Dense(cells) => {
                for (column, values) in cells.chunks(block.rows).enumerate() {
                    for ((distance, value), centre) in distances.iter_mut().zip(values).zip(centres)
                    {
                        *distance +=
                            (value - self.coordinates[centre * self.width + column]).powi(2);
                    }
                }
            }
            Cells::Sparse(sparse) => {
                for (row, (distance, centre)) in distances.iter_mut().zip(centres).enumerate() {
                    let mut covered = 0.0;
                    for (column, value) in sparse.row(row) {
                        let coordinate = self.coordinates[centre * self.width + column];
                        *distance += (value - coordinate).powi(2);
                        covered += coordinate * coordinate;
                    }
                    *distance += (self.norms[*centre] - covered).max(0.0);
                }
            }
        }
        distances
    }
}

/// For each cluster, the sum of its rows and their number.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    sums: Vec<f64>,
    counts: Vec<f64>,
}

impl Totals {
    pub(super) fn add(&mut self, centres: &Centres, block: &Block) {
        self.add_weighted(centres, block, |_| 1.0);
    }

    #[inline]
    pub(super) fn add_weighted(
        &mut self,
        centres: &Centres,
        block: &Block,
        weight: impl Fn(usize) -> f64,
    ) {
        let width = centres.width;
        self.sums.resize(centres.coordinates.len(), 0.0);
        self.counts.resize(centres.offsets.len(), 0.0);
        for (row, centre) in centres.nearest(block).into_iter().enumerate() {
            let (sums, weight) = (&mut self.sums[centre * width..][..width], weight(row));
            self.counts[centre] += weight;
            match &block.cells {
                Cells::Dense(cells) => {
                    let each = sums.iter_mut().enumerate();
                    each.for_each(|(column, sum)| {
                        *sum += weight * cells[column * block.rows + row]
                    });
                }
                Cells::Sparse(sparse) => sparse.row(row).for_each(|(at, x)| sums[at] += weight * x),
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        add_into(&mut self.sums, other.sums);
        add_into(&mut self.counts, other.counts);
    }

    /// Moves each centre that has rows to their mean, and gives the sum of the squared moves.
    pub(super) fn move_centres(&self, centres: &mut [Vec<f64>]) -> f64 {
        let totals = self.sums.chunks(centres[0].len()).zip(&self.counts);
        let mut moved = 0.0;
        for (centre, (sums, count)) in centres.iter_mut().zip(totals).filter(|it| *it.1.1 > 0.0) {
            let mean: Vec<_> = sums.iter().map(|sum| sum / count).collect();
            moved += squared_distance(centre, &mean);
            *centre = mean;
        }
        moved
    }
}

pub(super) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}
