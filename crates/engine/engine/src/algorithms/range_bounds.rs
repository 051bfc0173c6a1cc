//! Chooses the bounds of a range partitioning from a sample of its keys.
//!
//! A key belongs to the first range whose bound is not below it. The last range has no bound.

use std::cmp::Ordering;

const SAMPLES_PER_RANGE: usize = 200;
const MAX_SAMPLES: usize = 1_000_000;
/// A partition's sample allows for its being this many times the average size.
const SKEW_ALLOWED: usize = 3;

/// How many keys are enough to find the bounds of `ranges` ranges.
pub fn sample_size(ranges: usize) -> usize {
    SAMPLES_PER_RANGE.saturating_mul(ranges).min(MAX_SAMPLES)
}

/// How many keys to draw from each of `partitions` partitions, whose sizes are not known yet.
pub fn partition_sample_size(ranges: usize, partitions: usize) -> usize {
    (SKEW_ALLOWED * sample_size(ranges)).div_ceil(partitions.max(1))
}

/// At most `ranges - 1` distinct bounds, in order, with about equally many records between them.
///
/// Each key of `sample` comes with its weight: the number of records that it stands for.
pub fn range_bounds<K: Clone>(
    mut sample: Vec<(K, f64)>,
    ranges: usize,
    compare: impl Fn(&K, &K) -> Ordering,
) -> Vec<K> {
    sample.sort_by(|(first, _), (second, _)| compare(first, second));
    let weights: Vec<f64> = sample.iter().map(|(_, weight)| *weight).collect();
    let mut positions = bound_positions(&weights, ranges);
    positions.dedup_by(|later, earlier| compare(&sample[*earlier].0, &sample[*later].0).is_eq());
    positions.into_iter().map(|position| sample[position].0.clone()).collect()
}

/// For a caller that sorts the sample itself: the positions in it of the `ranges - 1` bounds, given
/// its keys' weights. A heavy key's position is repeated. An empty sample has none.
pub fn bound_positions(weights: &[f64], ranges: usize) -> Vec<usize> {
    let total: f64 = weights.iter().sum();
    let mut positions = Vec::new();
    let mut weight_so_far = 0.0;
    for (position, weight) in weights.iter().enumerate() {
        weight_so_far += weight;
        while positions.len() + 1 < ranges
            && weight_so_far >= total * (positions.len() + 1) as f64 / ranges as f64
        {
            positions.push(position);
        }
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_follow_the_weights_and_are_distinct() {
        let even = (0..100).rev().map(|key| (key, 1.0)).collect();
        assert_eq!(range_bounds(even, 4, i32::cmp), [24, 49, 74]);
        let skewed = vec![(1, 1.0), (2, 20.0), (2, 20.0), (3, 10.0), (4, 9.0)];
        assert_eq!(range_bounds(skewed, 4, i32::cmp), [2, 3]);
        assert_eq!(bound_positions(&[1.0, 1.0], 4), [0, 0, 1]);
        assert!(bound_positions(&[], 4).is_empty());
    }
}
