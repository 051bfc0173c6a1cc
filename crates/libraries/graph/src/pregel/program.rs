//! What a user writes, and what it sees of its vertex.

use std::borrow::Cow;

use firesteel::{Accumulate, Record, Shared};

use super::mailbox::Mailbox;
use super::superstep::Facts;
use crate::VertexId;
use crate::ids::Ids;

/// What each vertex does in a superstep, on a graph with edges of type `E`.
///
/// Every vertex runs in superstep 0. Later it runs if it has a message, or has not voted to halt. A
/// superstep may be computed again after a loss, so `compute` should depend only on what it is
/// given. The program's fields are sent to each executor once.
///
/// ```
/// use firesteel_graph::{Edge, Graph, Max, Pregel, Vertex, VertexProgram};
///
/// /// Finds the greatest id that can reach each vertex.
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Greatest;
///
/// impl VertexProgram for Greatest {
///     type Value = u64;
///     type Message = Max<u64>;
///     type Aggregate = ();
///
///     fn compute(&self, vertex: &mut Vertex<Self>, message: Option<Max<u64>>) {
///         let heard = message.and_then(Max::get).unwrap_or(vertex.id());
///         if heard > *vertex.value() {
///             vertex.set_value(heard);
///             vertex.send_to_neighbours(Max::of(heard));
///         }
///         vertex.vote_to_halt();
///     }
/// }
///
/// let cx = firesteel::Context::local(2)?;
/// let graph = Graph::from_edges(&cx.parallelize([(3, 1), (1, 2), (2, 4)].map(Edge::from), 2), 2)?;
/// let run = Pregel::new(Greatest).run(&graph.map_vertices(|_, ()| 0))?;
/// assert_eq!(run.graph.vertices().sort_by_key().values().collect()?, [3, 3, 3, 4]);
/// # Ok::<(), firesteel::Error>(())
/// ```
pub trait VertexProgram<E: Record = ()>: Shared + Sized {
    /// What each vertex holds.
    type Value: Record;

    /// What vertices send. Its [`merge`](Accumulate::merge) is the combiner, which runs where
    /// messages are sent and where they arrive: numbers add, [`Min`](crate::Min) and
    /// [`Max`](crate::Max) keep one, and a `Vec` keeps all.
    type Message: Accumulate;

    /// What all vertices total in a superstep, for the next to read. Use a pair for two, and `()`
    /// for none.
    type Aggregate: Accumulate;

    /// Runs one vertex. `message` combines all that the last superstep sent it.
    fn compute(&self, vertex: &mut Vertex<'_, Self, E>, message: Option<Self::Message>);

    /// Whether to stop now, whatever the vertices have voted. Called on the driver after each
    /// superstep.
    fn is_done(&self, _superstep: u64, _aggregate: &Self::Aggregate) -> bool {
        false
    }
}

/// A vertex, while its program runs.
pub struct Vertex<'a, P: VertexProgram<E>, E: Record = ()> {
    pub(super) id: VertexId,
    pub(super) value: Cow<'a, P::Value>,
    pub(super) slots: &'a [u32],
    pub(super) edge_values: &'a [E],
    pub(super) targets: &'a Ids,
    pub(super) facts: &'a Facts<P::Aggregate>,
    pub(super) outbox: &'a mut Outbox<P::Message, P::Aggregate>,
    pub(super) has_halted: bool,
}

/// What the vertices of a partition have sent and aggregated.
pub(super) struct Outbox<M, A> {
    pub(super) by_slot: Mailbox<M>,
    pub(super) by_id: Vec<(VertexId, M)>,
    pub(super) aggregate: A,
}

impl<'a, P: VertexProgram<E>, E: Record> Vertex<'a, P, E> {
    /// Its id.
    pub fn id(&self) -> VertexId {
        self.id
    }

    /// The number of this superstep, from 0.
    pub fn superstep(&self) -> u64 {
        self.facts.superstep
    }

    /// How many vertices the graph has.
    pub fn num_vertices(&self) -> u64 {
        self.facts.num_vertices
    }

    /// Its value.
    pub fn value(&self) -> &P::Value {
        &self.value
    }

    /// Its value, to change. The first call in a superstep clones it.
    pub fn value_mut(&mut self) -> &mut P::Value {
        self.value.to_mut()
    }

    /// Replaces its value.
    pub fn set_value(&mut self, value: P::Value) {
        self.value = Cow::Owned(value);
    }

    /// How many edges leave it.
    pub fn out_degree(&self) -> usize {
        self.slots.len()
    }

    /// The target and the value of each edge that leaves it.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (VertexId, &'a E)> + use<'a, P, E> {
        let targets = self.targets;
        self.slots.iter().map(move |slot| targets.get(*slot as usize)).zip(self.edge_values)
    }

    /// Sends a copy of `message` along each edge that leaves it.
    #[inline]
    pub fn send_to_neighbours(&mut self, message: P::Message) {
        self.outbox.by_slot.put(self.slots.iter().map(|slot| (*slot, message.clone())));
    }

    /// Sends along each edge what `message` makes of its target and value, if anything.
    #[inline]
    pub fn send_along_edges(
        &mut self,
        mut message: impl FnMut(VertexId, &E) -> Option<P::Message>,
    ) {
        let each = self.slots.iter().zip(self.edges());
        let sent =
            each.filter_map(|(slot, (target, value))| Some((*slot, message(target, value)?)));
        self.outbox.by_slot.put(sent);
    }

    /// Sends a message to any vertex. This costs more than one along an edge, and fails the run if
    /// there is no such vertex.
    pub fn send(&mut self, target: VertexId, message: P::Message) {
        self.outbox.by_id.push((target, message));
    }

    /// Adds to this superstep's aggregate.
    #[inline]
    pub fn aggregate(&mut self, value: P::Aggregate) {
        self.outbox.aggregate.merge(value);
    }

    /// The last superstep's aggregate.
    pub fn aggregated(&self) -> &'a P::Aggregate {
        &self.facts.aggregated
    }

    /// Has it rest from the next superstep on, until a message wakes it.
    pub fn vote_to_halt(&mut self) {
        self.has_halted = true;
    }
}
