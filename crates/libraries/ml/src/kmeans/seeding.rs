//! k-means‖, by Bahmani and others.
//!
//! A few passes each draw about 2k candidates, favouring rows that are far from those drawn so far.
//! The driver then clusters the candidates, each weighted by the rows that are nearest to it.

use std::collections::HashSet;
use std::sync::Arc;

use firesteel::{Rdd, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::NAME;
use super::centres::{Centres, Totals, squared_distance};
use crate::block::{Block, MOST_ROWS, add_into, sum_of};
use crate::{Dataset, KEPT, invalid};

const PASSES: u64 = 3;
/// More are run while there are fewer than k candidates.
const MOST_PASSES: u64 = 100;
const ITERATIONS_ON_THE_DRIVER: usize = 30;

/// For each row of a block, the squared distance to its nearest candidate, and which that is.
type Nearest = Arc<(Vec<f64>, Vec<u32>)>;

pub(super) fn pick(data: &Dataset, k: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut drawn = vec![any_row(data, random.random())?];
    let (mut candidates, mut seen) = (Vec::new(), HashSet::new());
    let mut nearest = data
        .blocks
        .map_ref(|block| Arc::new((vec![f64::INFINITY; block.rows], vec![0_u32; block.rows])));
    for pass in 0.. {
        // Adding 0 makes the two zeros one.
        drawn
            .retain(|row| seen.insert(row.iter().map(|x| (x + 0.0).to_bits()).collect::<Vec<_>>()));
        let earlier = nearest.clone();
        if !drawn.is_empty() {
            nearest = with_candidates(data, &earlier, &drawn, candidates.len()).persist(KEPT);
        }
        let cost: f64 = nearest.map_ref(|block| sum_of(&block.0, |distance| distance)).sum()?;
        if !drawn.is_empty() {
            earlier.unpersist();
        }
        candidates.append(&mut drawn);
        if cost == 0.0 || pass == MOST_PASSES || (pass >= PASSES && candidates.len() >= k) {
            break;
        }
        drawn = draw(data, &nearest, 2.0 * k as f64 / cost, random.random())?;
    }
    if candidates.len() < k {
        let why = format!("k is {k}, but there are only {} different points", candidates.len());
        return Err(invalid(NAME, why));
    }
    let weights = nearest.aggregate(
        vec![0.0; candidates.len()],
        |weights, block| block.1.iter().for_each(|candidate| weights[*candidate as usize] += 1.0),
        add_into,
    )?;
    Ok(refine(spread_out(&candidates, &weights, k, &mut random), &candidates, &weights))
}

fn generator(seed: u64, block: &Block) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed ^ block.id)
}

fn any_row(data: &Dataset, seed: u64) -> Result<Vec<f64>> {
    // The least of these draws falls to a block in proportion to its rows.
    let draws = data.blocks.with(seed).map_ref(|seed, block| {
        let mut random = generator(*seed, block);
        let wait = -(1.0 - random.random::<f64>()).ln() / block.rows as f64;
        (wait, block.id, random.random_range(0..block.rows))
    });
    let (_, id, row) = draws.min()?.expect("a dataset has rows");
    let rows = data.blocks.with((id, row)).flat_map_ref(|(id, row), block, rows| {
        rows.extend((block.id == *id && *row < block.rows).then(|| block.row(*row)));
    });
    rows.first()?.ok_or_else(|| invalid(NAME, "the rows changed when they were computed again"))
}

/// `before` is the number of the first of `added`.
fn with_candidates(
    data: &Dataset,
    nearest: &Rdd<Nearest>,
    added: &[Vec<f64>],
    before: usize,
) -> Rdd<Nearest> {
    let blocks = data.blocks.zip(nearest).with((Centres::new(added), before));
    blocks.map(|(added, before), (block, nearest)| {
        let (mut least, mut owners) = Arc::unwrap_or_clone(nearest);
        let rivals = added.nearest(&block);
        for (row, distance) in added.distances(&block, &rivals).into_iter().enumerate() {
            if distance < least[row] {
                (least[row], owners[row]) = (distance, (before + rivals[row]) as u32);
            }
        }
        Arc::new((least, owners))
    })
}

/// Each row, with a probability of `scale` times its squared distance.
fn draw(data: &Dataset, nearest: &Rdd<Nearest>, scale: f64, seed: u64) -> Result<Vec<Vec<f64>>> {
    let blocks = data.blocks.zip(nearest).with((scale, seed));
    let drawn = blocks.flat_map_ref(|(scale, seed), (block, nearest), drawn| {
        let mut random = generator(*seed, block);
        let rows = (0..block.rows).filter(|row| random.random::<f64>() < scale * nearest.0[*row]);
        drawn.extend(rows.map(|row| block.row(row)));
    });
    drawn.collect()
}

/// Greedy k-means++: each centre is the best of a few draws.
fn spread_out(
    candidates: &[Vec<f64>],
    weights: &[f64],
    k: usize,
    random: &mut Xoshiro256PlusPlus,
) -> Vec<Vec<f64>> {
    let mut centres = Vec::new();
    // Each candidate's weight times its squared distance to the nearest centre.
    let mut costs = vec![f64::INFINITY; candidates.len()];
    while centres.len() < k {
        let chances = if centres.is_empty() { weights } else { &costs };
        let tries = (0..2 + k.ilog2()).map(|_| {
            let centre = &candidates[weighted_draw(chances, random)];
            let each = candidates.iter().zip(weights).zip(&costs);
            let lowered =
                each.map(|((row, weight), old)| old.min(weight * squared_distance(row, centre)));
            let lowered: Vec<_> = lowered.collect();
            (lowered.iter().sum::<f64>(), centre, lowered)
        });
        let (_, centre, lowered) =
            tries.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are tries");
        centres.push(centre.clone());
        costs = lowered;
    }
    centres
}

fn weighted_draw(chances: &[f64], random: &mut Xoshiro256PlusPlus) -> usize {
    let mut left = random.random::<f64>() * chances.iter().sum::<f64>();
    let found = chances.iter().position(|chance| {
        left -= chance;
        left < 0.0
    });
    found.or(chances.iter().rposition(|chance| *chance > 0.0)).unwrap_or(0)
}

/// Lloyd's iterations on the weighted candidates.
fn refine(mut centres: Vec<Vec<f64>>, candidates: &[Vec<f64>], weights: &[f64]) -> Vec<Vec<f64>> {
    let pack = |(rows, weights): (&[Vec<f64>], &[f64])| {
        Block::pack(0, weights.to_vec(), &rows.iter().collect::<Vec<_>>())
    };
    let blocks: Vec<_> =
        candidates.chunks(MOST_ROWS).zip(weights.chunks(MOST_ROWS)).map(pack).collect();
    for _ in 0..ITERATIONS_ON_THE_DRIVER {
        let (prepared, mut totals) = (Centres::new(&centres), Totals::default());
        blocks
            .iter()
            .for_each(|block| totals.add_weighted(&prepared, block, |at| block.labels[at]));
        if totals.move_centres(&mut centres) == 0.0 {
            break;
        }
    }
    centres
}
