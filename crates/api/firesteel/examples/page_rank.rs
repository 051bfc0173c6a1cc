//! Ranks pages by the links between them.
//!
//! Each line is a page and a page that it links to. Lines that start with `#` are comments.
//!
//!     cargo run --release --example page_rank [-- links.txt]

mod support;

use firesteel::{Group, Partitioner};

const ITERATIONS: usize = 20;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let edges = support::input(&cx, include_str!("data/links.txt"))?
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .try_map_ref(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [source, target] => Ok((source.to_owned(), target.to_owned())),
            _ => Err(format!("{line:?} is not two pages")),
        });

    // Links and ranks share a partitioner, so their join moves nothing.
    let by_page = Partitioner::hash(cx.default_parallelism());
    let links = edges.shuffle_by(&by_page).group_by_key().map_values(Group::into_vec).cache();
    let mut ranks = links.map_values(|_| 1.0);
    for _ in 0..ITERATIONS {
        let shares = links.join(&ranks).flat_map(|(page, (targets, rank))| {
            let share = rank / targets.len() as f64;
            // The empty share keeps a page that nothing links to.
            targets.into_iter().map(move |target| (target, share)).chain([(page, 0.0)])
        });
        let received = shares.shuffle_by(&by_page).reduce_by_key(|a, b| a + b);
        ranks = received.map_values(|total| 0.15 + 0.85 * total);
    }
    for (rank, page) in ranks.map(|(page, rank)| (rank, page)).top(10)? {
        println!("{rank:>10.3} {page}");
    }
    Ok(())
}
