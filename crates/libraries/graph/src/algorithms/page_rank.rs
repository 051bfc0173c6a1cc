//! PageRank by power iteration.

use firesteel::{Record, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{Graph, Pregel, Vertex, VertexId, VertexProgram, invalid};

/// The share of its time that a random walk spends at each vertex. Ranks sum to 1.
///
/// At each step the walk follows an edge with probability `damping`, and otherwise jumps. It always
/// jumps from a vertex that has no edges. An edge that is repeated is that much more likely.
#[derive(Clone, Debug)]
#[must_use = "call `run` on it"]
pub struct PageRank {
    damping: f64,
    max_rounds: u64,
    tolerance: Option<f64>,
    jumps: Option<Vec<(VertexId, f64)>>,
}

/// The outcome of [`PageRank`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Ranks<E> {
    /// The graph, with each vertex's rank.
    pub graph: Graph<f64, E>,
    /// How many rounds ran.
    pub rounds: u64,
    /// By how much the last round changed the ranks, summed over all vertices.
    pub change: f64,
    /// False if there was a tolerance, and the rounds ran out before it was met.
    pub converged: bool,
}

impl Default for PageRank {
    fn default() -> Self {
        Self::new()
    }
}

impl PageRank {
    /// With a damping of 0.85, a tolerance of 1e-6 and at most 200 rounds.
    pub fn new() -> Self {
        Self { damping: 0.85, max_rounds: 200, tolerance: Some(1e-6), jumps: None }
    }

    /// Sets the probability of following an edge.
    pub fn damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// Runs exactly this many rounds, from equal ranks.
    pub fn rounds(self, rounds: u64) -> Self {
        Self { max_rounds: rounds, tolerance: None, ..self }
    }

    /// Runs until a round's [`change`](Ranks::change) is at most `tolerance`, or for `max_rounds`.
    pub fn tolerance(self, tolerance: f64, max_rounds: u64) -> Self {
        Self { max_rounds, tolerance: Some(tolerance), ..self }
    }

    /// Has jumps land only on these vertices, in proportion to their weights.
    pub fn personalised(self, weights: impl IntoIterator<Item = (VertexId, f64)>) -> Self {
        Self { jumps: Some(weights.into_iter().collect()), ..self }
    }

    /// Ranks the vertices of `graph`. If it does not converge, it says so on standard error too.
    pub fn run<V: Record, E: Record>(&self, graph: &Graph<V, E>) -> Result<Ranks<E>> {
        let Self { damping, max_rounds, tolerance, .. } = *self;
        graph.refuse_if_empty("PageRank")?;
        if !(0.0..=1.0).contains(&damping) {
            return refuse(format!("the damping must be from 0 to 1, not {damping}"));
        }
        if let Some(bad) = tolerance.filter(|tolerance| tolerance.is_nan() || *tolerance < 0.0) {
            return refuse(format!("the tolerance must be 0 or more, not {bad}"));
        }
        if max_rounds == 0 {
            return refuse("it needs 1 round or more".into());
        }
        let jumps = self.jumps.as_ref().map(|weights| shares(graph, weights)).transpose()?;
        let even = 1.0 / graph.num_vertices() as f64;
        let walk = Walk { damping, max_rounds, tolerance, even, jumps };
        let run = Pregel::new(walk).run(&graph.map_vertices(|_, _| 0.0))?;
        let (rounds, change) = (run.supersteps - 1, run.aggregate.1);
        let converged = tolerance.is_none_or(|tolerance| change <= tolerance);
        if !converged {
            firesteel::warn(format_args!(
                "PageRank has not converged: round {rounds} changed the ranks by \
                 {change:.1e}; allow more rounds, or a larger tolerance"
            ));
        }
        Ok(Ranks { graph: run.graph, rounds, change, converged })
    }
}

fn refuse<T>(why: String) -> Result<T> {
    Err(invalid(format_args!("PageRank: {why}")))
}

fn shares<V: Record, E: Record>(
    graph: &Graph<V, E>,
    weights: &[(VertexId, f64)],
) -> Result<HashMap<VertexId, f64>> {
    if let Some((id, bad)) = weights.iter().find(|(_, w)| !(0.0..f64::INFINITY).contains(w)) {
        return refuse(format!(
            "vertex {id} has the weight {bad}; it must be finite, and 0 or more"
        ));
    }
    let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
    if !total.is_normal() {
        return refuse(format!("the personalised weights sum to {total}, so no jump can land"));
    }
    graph.refuse_strangers("PageRank", weights.iter().map(|(id, _)| *id).collect())?;
    let mut shares = HashMap::default();
    weights.iter().for_each(|(id, weight)| *shares.entry(*id).or_default() += weight / total);
    Ok(shares)
}

#[derive(Serialize, Deserialize)]
struct Walk {
    damping: f64,
    max_rounds: u64,
    tolerance: Option<f64>,
    /// One over the number of vertices.
    even: f64,
    jumps: Option<HashMap<VertexId, f64>>,
}

impl<E: Record> VertexProgram<E> for Walk {
    type Value = f64;
    type Message = f64;
    /// The rank of the vertices that have no edges, and the change in all ranks.
    type Aggregate = (f64, f64);

    #[inline]
    fn compute(&self, vertex: &mut Vertex<'_, Self, E>, arrived: Option<f64>) {
        let rank = if vertex.superstep() == 0 {
            self.even
        } else {
            let jumping = 1.0 - self.damping + self.damping * vertex.aggregated().0;
            let landing = match &self.jumps {
                Some(jumps) => jumps.get(&vertex.id()).copied().unwrap_or(0.0),
                None => self.even,
            };
            self.damping * arrived.unwrap_or(0.0) + jumping * landing
        };
        let degree = vertex.out_degree();
        vertex.aggregate((if degree == 0 { rank } else { 0.0 }, (rank - vertex.value()).abs()));
        vertex.set_value(rank);
        if vertex.superstep() == self.max_rounds {
            vertex.vote_to_halt();
        } else {
            vertex.send_to_neighbours(rank / degree as f64);
        }
    }

    fn is_done(&self, superstep: u64, (_, change): &(f64, f64)) -> bool {
        superstep > 0 && self.tolerance.is_some_and(|tolerance| *change <= tolerance)
    }
}
