//! Weighted shortest paths, by relaxing the edges of whichever vertices have come nearer.

use firesteel::{Record, Result};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::{Edge, Graph, Min, Pregel, Vertex, VertexId, VertexProgram, invalid};

const NAME: &str = "shortest paths";

/// How a vertex is reached from the nearest source.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// The sum of the weights on the way.
    pub distance: f64,
    /// The vertex before it, unless it is a source.
    pub previous: Option<VertexId>,
}

impl<V: Record> Graph<V, f64> {
    /// The shortest way along the edges to each vertex from any of `sources`, if there is one.
    ///
    /// Weights must be finite, and 0 or more. To count hops, `map_edges(|_| 1.0)` first.
    ///
    /// ```
    /// use firesteel_graph::{Edge, Graph};
    ///
    /// let cx = firesteel::Context::local(2)?;
    /// let roads = cx.parallelize([(1, 2, 4.0), (1, 3, 1.0), (3, 2, 2.0)].map(Edge::from), 2);
    /// let routes = Graph::from_edges(&roads, 2)?.shortest_paths([1])?;
    /// let to_two = routes.vertices().lookup(&2)?[0].unwrap();
    /// assert_eq!((to_two.distance, to_two.previous), (3.0, Some(3)));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn shortest_paths(
        &self,
        sources: impl IntoIterator<Item = VertexId>,
    ) -> Result<Graph<Option<Route>, f64>> {
        self.refuse_if_empty(NAME)?;
        let sources: Vec<_> = sources.into_iter().collect();
        if sources.is_empty() {
            return Err(invalid(format_args!("{NAME}: there must be at least one source")));
        }
        self.refuse_strangers(NAME, sources.clone())?;
        let unusable = self.edges().filter(|edge| !(0.0..f64::INFINITY).contains(&edge.value));
        if let Some(Edge { source, target, value }) = unusable.first()? {
            let kind = if value < 0.0 { "negative weight" } else { "weight" };
            return Err(invalid(format_args!(
                "{NAME}: the edge from {source} to {target} has the {kind} {value}; weights must be \
                 finite, and 0 or more"
            )));
        }
        let relax = Relax { sources: sources.into_iter().collect() };
        Ok(Pregel::new(relax).run(&self.map_vertices(|_, _| None))?.graph)
    }
}

#[derive(Serialize, Deserialize)]
struct Relax {
    sources: HashSet<VertexId>,
}

impl VertexProgram<f64> for Relax {
    type Value = Option<Route>;
    /// A distance, and the vertex that offers it.
    type Message = Min<(f64, VertexId)>;
    type Aggregate = ();

    fn compute(&self, vertex: &mut Vertex<'_, Self, f64>, offer: Option<Self::Message>) {
        vertex.vote_to_halt();
        let id = vertex.id();
        let route = match offer.and_then(Min::get) {
            Some((distance, from)) => Route { distance, previous: Some(from) },
            None if self.sources.contains(&id) => Route { distance: 0.0, previous: None },
            None => return,
        };
        // An equal offer is passed over, or a cycle of weight 0 could become its own way home.
        if vertex.value().is_none_or(|known| route.distance < known.distance) {
            vertex.set_value(Some(route));
            vertex.send_along_edges(|_, weight| Some(Min::of((route.distance + weight, id))));
        }
    }
}
