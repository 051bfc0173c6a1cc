//! PageRank, joining the ranks with cached links that share their partitioner.

use std::num::ParseIntError;

use firesteel::{Group, Partitioner, Rdd, Result};

/// Gives the number of pages and a weighted sum of their ranks.
pub fn run(lines: &Rdd<String>, iterations: usize, mut lap: impl FnMut()) -> Result<(u64, f64)> {
    let by_page = Partitioner::hash(lines.num_partitions());
    let edges = lines.try_map_ref(|line| parse(line));
    let links = edges.shuffle_by(&by_page).group_by_key().map_values(Group::into_vec).cache();
    let mut ranks = links.map_values(|_| 1.0);
    let mut pages = 0;
    for _ in 0..iterations {
        let shares = links.join(&ranks).flat_map(|(_, (targets, rank))| {
            let share = rank / targets.len() as f64;
            targets.into_iter().map(move |target| (target, share))
        });
        let received = shares.shuffle_by(&by_page).reduce_by_key(|a, b| a + b);
        let next = received.map_values(|total| 0.15 + 0.85 * total).cache();
        pages = next.count()?;
        ranks.unpersist();
        ranks = next;
        lap();
    }
    Ok((pages, ranks.map(|(page, rank)| rank * f64::from(page % 1000 + 1)).sum()?))
}

fn parse(line: &str) -> Result<(u32, u32), ParseIntError> {
    let (source, target) = line.split_once(' ').unwrap_or_default();
    Ok((source.parse()?, target.parse()?))
}
