//! Communities, by label propagation.
//!
//! If all vertices change at once, neighbours can swap labels for ever. So they are first coloured,
//! with no two neighbours alike, and each superstep lets one colour change. Every change then puts
//! more edges inside a community, so it must end. This is Cordasco and Gargano's semi-synchronous
//! method. Ties go by a scrambled order of the ids, so the answer depends on the graph alone.

use std::cmp::Reverse;

use firesteel::{Accumulate, Rdd, Record, Result};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::placement::scramble;
use crate::{Graph, Pregel, Vertex, VertexId, VertexProgram, invalid};

/// The outcome of [`Graph::label_propagation`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Communities<E> {
    /// The graph, with each vertex's label, which is the id of the vertex that had it first.
    pub graph: Graph<VertexId, E>,
    /// False if the rounds ran out while some vertex would still have changed its label.
    pub converged: bool,
}

impl<V: Record, E: Record> Graph<V, E> {
    /// Has each vertex take the commonest label among its neighbours, until none would change.
    ///
    /// Each vertex has one turn in each of up to `max_rounds`. Directions, repeated edges and loops
    /// do not count. If it does not converge, it says so on standard error too.
    ///
    /// ```
    /// use firesteel_graph::{Edge, Graph};
    ///
    /// let cx = firesteel::Context::local(2)?;
    /// let edges = cx.parallelize([(1, 2), (2, 3), (1, 3), (4, 5)].map(Edge::from), 2);
    /// let communities = Graph::from_edges(&edges, 2)?.label_propagation(100)?;
    /// assert_eq!(communities.graph.vertices().values().distinct().count()?, 2);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn label_propagation(&self, max_rounds: u64) -> Result<Communities<E>> {
        self.refuse_if_empty("label propagation")?;
        if max_rounds == 0 {
            return Err(invalid("label propagation: it needs 1 round or more"));
        }
        let simple = Graph { structure: self.structure.simplified()?, values: self.values.clone() };
        let blank = simple.map_vertices(|_, _| Colouring::default());
        let coloured = Pregel::new(Colour).run(&blank)?.graph;
        let colours = coloured.vertices().map(|(_, each)| each.colour + 1).max()?.unwrap_or(1);
        let members = coloured.map_vertices(|id, each| Member {
            colour: each.colour,
            label: id,
            wanted: id,
            votes: Vec::new(),
        });
        let last_turn = max_rounds.saturating_mul(colours);
        let run = Pregel::new(Propagate { colours, last_turn }).run(&members)?;
        let converged = run.aggregate == 0;
        if !converged {
            firesteel::warn(format_args!(
                "label propagation has not converged: after round {max_rounds}, {} \
                 vertices would still change; allow more rounds",
                run.aggregate,
            ));
        }
        let labels = run.graph.map_vertices(|_, member| member.label).computed()?;
        [&blank.values, &coloured.values].into_iter().for_each(free);
        [&members.values, &run.graph.values].into_iter().for_each(free);
        simple.structure.free();
        Ok(Communities { graph: self.with_values(labels.values), converged })
    }
}

/// What has been cut from its lineage has to stay, to rebuild the answer after a loss.
fn free<T: Record>(values: &Rdd<T>) {
    if !values.is_checkpointed() {
        values.unpersist();
    }
}

/// Messages that are not combined. One alone needs no allocation.
#[derive(Clone, Serialize, Deserialize)]
struct Each<T>(SmallVec<[T; 1]>);

impl<T> Default for Each<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T: Record> Accumulate for Each<T> {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Colouring {
    /// How many of the neighbours that choose before it have yet to.
    awaited: usize,
    taken: Vec<u64>,
    colour: u64,
}

/// Greedy colouring, with the greatest degrees first.
#[derive(Serialize, Deserialize)]
struct Colour;

impl VertexProgram for Colour {
    type Value = Colouring;
    /// A number and its sender: first degrees, and then colours.
    type Message = Each<(u64, VertexId)>;
    type Aggregate = ();

    fn compute(&self, vertex: &mut Vertex<'_, Self>, heard: Option<Self::Message>) {
        vertex.vote_to_halt();
        let (id, degree) = (vertex.id(), vertex.out_degree() as u64);
        let Some(Each(heard)) = heard else {
            return vertex.send_to_neighbours(Each(smallvec![(degree, id)]));
        };
        if vertex.superstep() == 1 {
            let turn = |(degree, id): (u64, VertexId)| (Reverse(degree), scramble(id));
            let earlier = heard.into_iter().filter(|other| turn(*other) < turn((degree, id)));
            vertex.value_mut().awaited = earlier.count();
        } else if vertex.value().awaited > 0 {
            let own = vertex.value_mut();
            own.awaited -= heard.len();
            own.taken.extend(heard.into_iter().map(|(colour, _)| colour));
            own.taken.sort_unstable();
            own.taken.dedup();
        } else {
            return;
        }
        if vertex.value().awaited == 0 {
            let taken = vertex.value().taken.iter().zip(0..);
            let colour = taken.take_while(|(taken, colour)| *taken == colour).count() as u64;
            vertex.set_value(Colouring { colour, ..Colouring::default() });
            vertex.send_to_neighbours(Each(smallvec![(colour, id)]));
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Member {
    colour: u64,
    label: VertexId,
    /// The label that it will take when its turn comes.
    wanted: VertexId,
    /// How many neighbours have each label, in order of label.
    votes: Vec<(VertexId, i32)>,
}

impl Member {
    fn count(&mut self, changes: impl IntoIterator<Item = (VertexId, i32)>) {
        self.votes.extend(changes);
        self.votes.sort_by_key(|(label, _)| *label);
        self.votes.dedup_by(|later, first| {
            first.1 += if later.0 == first.0 { later.1 } else { 0 };
            later.0 == first.0
        });
        self.votes.retain(|(_, votes)| *votes > 0);
        let merit =
            |&&(label, votes): &&(VertexId, i32)| (votes, label == self.label, scramble(label));
        self.wanted = self.votes.iter().max_by_key(merit).map_or(self.label, |(label, _)| *label);
    }
}

#[derive(Serialize, Deserialize)]
struct Propagate {
    colours: u64,
    last_turn: u64,
}

impl VertexProgram for Propagate {
    type Value = Member;
    /// Changes to the votes for labels.
    type Message = Each<(VertexId, i32)>;
    /// How many vertices are waiting to change.
    type Aggregate = u64;

    fn compute(&self, vertex: &mut Vertex<'_, Self>, changes: Option<Self::Message>) {
        if let Some(Each(changes)) = changes {
            vertex.value_mut().count(changes);
        }
        let (&Member { colour, label, wanted, .. }, turn) = (vertex.value(), vertex.superstep());
        if turn == 0 {
            vertex.send_to_neighbours(Each(smallvec![(label, 1)]));
        } else if wanted != label {
            if turn > self.last_turn || (turn - 1) % self.colours != colour {
                return vertex.aggregate(1);
            }
            vertex.value_mut().label = wanted;
            vertex.send_to_neighbours(Each(smallvec![(label, -1), (wanted, 1)]));
        }
        vertex.vote_to_halt();
    }

    fn is_done(&self, superstep: u64, _: &u64) -> bool {
        superstep > self.last_turn
    }
}
