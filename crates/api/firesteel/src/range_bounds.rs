//! Finds the bounds of a range partitioner by sampling keys.

use firesteel_codec::total_cmp;
use firesteel_engine::Site;
use firesteel_engine::algorithms::{partition_sample_size, range_bounds, sample_size};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::partitioner::{Router, ShippedRouter};
use crate::stream::{BATCH_RECORDS, Stream};
use crate::text_key::{prefix, text};
use crate::{Rdd, Record, Result, SortKey};

/// Some keys of a partition, and how many records it has.
type Sample<K> = (Vec<K>, u64);

pub(crate) fn router<K: SortKey, V: Record>(
    site: &Site,
    pairs: &Rdd<(K, V)>,
    partitions: usize,
    descending: bool,
) -> Result<ShippedRouter> {
    let bounds = if partitions > 1 { bounds(site, pairs, partitions)? } else { Vec::new() };
    let prefixes: Vec<_> = bounds.iter().filter_map(text).map(prefix).collect();
    Router::ship((bounds, prefixes, descending), |(bounds, prefixes, descending), key| {
        let range = bounds_below::<K>(bounds, prefixes, key);
        if *descending { bounds.len() - range } else { range }
    })
}

/// `prefixes` are those of the bounds, if they are text.
#[inline]
fn bounds_below<K: SortKey>(bounds: &[K], prefixes: &[u64], key: &K) -> usize {
    if let Some(prefix) = text(key).map(prefix) {
        let below = prefixes.partition_point(|bound| *bound < prefix);
        if prefixes.get(below) != Some(&prefix) {
            return below;
        }
    }
    bounds.partition_point(|bound| total_cmp(bound, key).is_lt())
}

fn bounds<K: SortKey, V: Record>(
    site: &Site,
    pairs: &Rdd<(K, V)>,
    ranges: usize,
) -> Result<Vec<K>> {
    let wanted = sample_size(ranges);
    let all: Vec<_> = (0..pairs.num_partitions()).collect();
    let each = partition_sample_size(ranges, all.len());
    let mut samples = sample(site, pairs, all.clone(), vec![each; all.len()])?;

    let records: u64 = samples.iter().map(|(_, records)| records).sum();
    let share = |(_, held): &Sample<K>| (wanted as f64 * *held as f64 / records as f64) as usize;
    let shares: Vec<_> = samples.iter().map(share).collect();
    let undersampled = |&at: &usize| shares[at] > each && samples[at].1 > each as u64;
    let again: Vec<_> = all.into_iter().filter(undersampled).collect();
    if !again.is_empty() {
        for (at, sample) in again.iter().zip(sample(site, pairs, again.clone(), shares)?) {
            samples[*at] = sample;
        }
    }

    let weigh = |(keys, records): Sample<K>| {
        let weight = records as f64 / keys.len() as f64;
        keys.into_iter().map(move |key| (key, weight))
    };
    Ok(range_bounds(samples.into_iter().flat_map(weigh).collect(), ranges, total_cmp))
}

/// Draws `sizes[p]` keys from each listed partition `p`, the same ones on every run.
fn sample<K: SortKey, V: Record>(
    site: &Site,
    pairs: &Rdd<(K, V)>,
    partitions: Vec<usize>,
    sizes: Vec<usize>,
) -> Result<Vec<Sample<K>>> {
    // A `map` that adds to an accumulator must run on all records, as in Spark. Running it on
    // just the sampled ones would add an amount that means nothing.
    let may_skip = !pairs.context().driver().has_accumulators();
    let job = pairs.job(site.clone()).on(partitions);
    job.run((sizes, may_skip), |state, scope, input: Stream<(K, V)>| {
        let (sizes, may_skip) = &**state;
        draw(input, sizes[scope.partition()], scope.partition() as u64, *may_skip)
    })
}

/// Li's Algorithm L: it draws the gap to the next key that it takes, so the records between need
/// not be made.
fn draw<K: Record, V: Record>(
    mut input: Stream<(K, V)>,
    size: usize,
    seed: u64,
    may_skip: bool,
) -> Result<Sample<K>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (mut keys, mut seen, mut gap, mut chance) = (Vec::new(), 0, 0, 1.0_f64);
    loop {
        let skipped = if gap > 0 && may_skip { input.skip(gap)? } else { 0 };
        (seen, gap) = (seen + skipped as u64, gap - skipped);
        if skipped > 0 {
            continue;
        }
        let Some(batch) = input.next(gap.clamp(1, BATCH_RECORDS))? else { return Ok((keys, seen)) };
        seen += batch.len() as u64;
        for (key, _) in batch.iter() {
            if gap > 0 {
                gap -= 1;
                continue;
            }
            match keys.len() < size {
                true => keys.push(key.clone()),
                false => keys[random.random_range(0..size)].clone_from(key),
            }
            if keys.len() == size {
                chance *= random.sample::<f64, _>(Open01).powf(1.0 / size as f64);
                gap = (random.sample::<f64, _>(Open01).ln() / (-chance).ln_1p()) as usize;
            }
        }
    }
}
