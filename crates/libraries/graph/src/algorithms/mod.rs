//! Algorithms. Each gives the graph that it was given, with its answer as each vertex's value.

mod communities;
mod components;
mod page_rank;
mod shortest_paths;
mod triangles;

pub use communities::Communities;
pub use page_rank::{PageRank, Ranks};
pub use shortest_paths::Route;
