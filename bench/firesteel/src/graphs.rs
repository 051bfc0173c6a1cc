//! PageRank and connected components from `firesteel-graph`.

use std::path::Path;

use firesteel::{Context, Result};
use firesteel_graph::{Graph, PageRank};

/// Gives the number of pages and a weighted sum of their ranks, scaled to a mean of 1.
pub fn page_rank(cx: &Context, input: &Path, iterations: usize) -> Result<(u64, f64)> {
    let graph = Graph::from_edge_list(cx, input)?;
    let ranks = PageRank::new().rounds(iterations as u64).run(&graph)?.graph.vertices();
    let weighted = ranks.map(|(page, rank)| rank * (page % 1000 + 1) as f64).sum()?;
    Ok((graph.num_vertices(), weighted * graph.num_vertices() as f64))
}

/// Gives the number of components, and the sum over all pages of their component's least id.
pub fn components(cx: &Context, input: &Path) -> Result<(u64, u64)> {
    let labels = Graph::from_edge_list(cx, input)?.connected_components()?.vertices();
    let each = labels.map(|(page, least)| (u64::from(page == least), least));
    each.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}
