//! The graph algorithms, on a weighted edge list and a list of all vertices.

use firesteel::{Context, Record, Result};
use firesteel_graph::{Graph, PageRank, read_weighted_edge_list};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Request {
    path: String,
    vertices: Vec<u64>,
    is_directed: bool,
    partitions: usize,
    algorithm: Algorithm,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Algorithm {
    PageRank { damping: f64, tolerance: f64, jumps: Option<Vec<(u64, f64)>> },
    ShortestPaths { sources: Vec<u64> },
    Components,
    Triangles,
    Communities,
}

pub fn answer(cx: &Context, request: &Request) -> Result<Value> {
    let vertices = cx.parallelize(request.vertices.iter().map(|id| (*id, ())), 2);
    let edges = read_weighted_edge_list(cx, &request.path)?;
    let graph = Graph::new(&vertices, &edges, request.partitions)?;
    let walkable = || if request.is_directed { Ok(graph.clone()) } else { graph.undirected() };
    match &request.algorithm {
        Algorithm::PageRank { damping, tolerance, jumps } => {
            let mut page_rank = PageRank::new().damping(*damping).tolerance(*tolerance, 1000);
            if let Some(jumps) = jumps {
                page_rank = page_rank.personalised(jumps.clone());
            }
            values(&page_rank.run(&walkable()?)?.graph)
        }
        Algorithm::ShortestPaths { sources } => {
            values(&walkable()?.shortest_paths(sources.clone())?)
        }
        Algorithm::Components => values(&graph.connected_components()?),
        Algorithm::Triangles => values(&graph.triangle_counts()?),
        Algorithm::Communities => values(&graph.label_propagation(1000)?.graph),
    }
}

fn values<V: Record>(graph: &Graph<V, f64>) -> Result<Value> {
    Ok(json!(graph.vertices().collect()?))
}
