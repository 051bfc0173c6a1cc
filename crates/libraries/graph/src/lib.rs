//! Property graphs, Pregel and graph algorithms, on Firesteel's public API.
//!
//! ```
//! use firesteel_graph::{Edge, Graph, PageRank};
//!
//! let cx = firesteel::Context::local(2)?;
//! let links = cx.parallelize([(1, 2), (2, 3), (3, 2)].map(Edge::from), 2);
//! let ranks = PageRank::new().run(&Graph::from_edges(&links, 2)?)?;
//! let (_, best) = ranks.graph.vertices().map(|(page, rank)| (rank, page)).max()?.unwrap();
//! assert_eq!((best, ranks.converged), (2, true));
//! # Ok::<(), firesteel::Error>(())
//! ```
//!
//! A [`Graph`] is partitioned once. Each vertex lives with its outgoing edges, and a partition is a
//! few arrays that must fit in an executor's memory. A [`VertexProgram`] then moves only messages.

mod algorithms;
mod batch;
mod blocks;
mod edge_list;
mod graph;
mod ids;
mod numbering;
mod placement;
mod pregel;
mod structure;

pub use algorithms::{Communities, PageRank, Ranks, Route};
pub use edge_list::{read_edge_list, read_weighted_edge_list};
use firesteel::{Error, ErrorKind};
pub use graph::{Edge, Graph, Triplet};
pub use pregel::{Max, Min, Pregel, Progress, Run, Vertex, VertexProgram};

/// The name of a vertex. Ids need not be consecutive.
pub type VertexId = u64;

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, why)
}
