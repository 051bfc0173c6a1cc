//! Pregel: a program that runs at each vertex, in supersteps, and talks in messages.
//!
//! A superstep is one job. Its tasks read the graph from the cache, and shuffle only what they send
//! to other partitions. Values are a *base*, with the changes since then laid over it, so a
//! superstep copies only those. Once carrying old changes along has cost as much as a new base
//! would, they are folded into one.

mod extremes;
mod mailbox;
mod positions;
mod program;
mod superstep;

use std::sync::Arc;

pub use extremes::{Max, Min};
use firesteel::{Accumulate, Broadcast, Rdd, Record, Result, Rounds};
pub use program::{Vertex, VertexProgram};
use superstep::{Facts, Superstep, Tally};

use crate::placement::{Blocks, KEPT, deliver, only, paired};
use crate::{Graph, invalid};

/// Runs a [`VertexProgram`], which has an example.
pub struct Pregel<'a, P> {
    program: P,
    max_supersteps: u64,
    watcher: Box<dyn FnMut(Progress) + 'a>,
}

/// What a superstep did, for [`Pregel::watch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Its number, from 0.
    pub superstep: u64,
    /// How many vertices ran in it.
    pub active: u64,
    /// How many messages they sent, once each partition had combined its own.
    pub messages: u64,
}

/// How a vertex program ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run<V, E, A> {
    /// The graph, with the values that the program left.
    pub graph: Graph<V, E>,
    /// How many supersteps ran.
    pub supersteps: u64,
    /// False if it was stopped by [`Pregel::max_supersteps`].
    pub converged: bool,
    /// What the vertices aggregated in the last superstep.
    pub aggregate: A,
}

type Steps<P, E> = Blocks<
    Superstep<
        <P as VertexProgram<E>>::Value,
        <P as VertexProgram<E>>::Message,
        <P as VertexProgram<E>>::Aggregate,
    >,
>;

impl<'a, P> Pregel<'a, P> {
    /// Runs `program` until every vertex has halted and no message is on its way.
    pub fn new(program: P) -> Self {
        Self { program, max_supersteps: u64::MAX, watcher: Box::new(|_| ()) }
    }

    /// Stops after this many supersteps at the latest.
    #[must_use]
    pub fn max_supersteps(self, max_supersteps: u64) -> Self {
        Self { max_supersteps, ..self }
    }

    /// Calls `watcher` on the driver after each superstep.
    #[must_use]
    pub fn watch(self, watcher: impl FnMut(Progress) + 'a) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// Runs the program, starting from the values of `graph`, which stays as it is.
    pub fn run<E: Record>(
        self,
        graph: &Graph<P::Value, E>,
    ) -> Result<Run<P::Value, E, P::Aggregate>>
    where
        P: VertexProgram<E>,
    {
        graph.refuse_if_empty("Pregel")?;
        let Self { program, max_supersteps, mut watcher } = self;
        if max_supersteps == 0 {
            return Err(invalid("Pregel: `max_supersteps` must be 1 or more"));
        }
        let cx = graph.values.context();
        let program = cx.broadcast(program)?;
        cx.iterate(|rounds| {
            let mut state = State::new(graph, &program);
            loop {
                let superstep = state.facts.superstep;
                let Tally { active, awake, messages, aggregate, .. } = state.advance(rounds)?;
                watcher(Progress { superstep, active, messages });
                let converged = awake + messages == 0 || program.is_done(superstep, &aggregate);
                if converged || superstep + 1 == max_supersteps {
                    let graph = graph.with_values(rounds.finish(&state.values())?);
                    return Ok(Run { graph, supersteps: superstep + 1, converged, aggregate });
                }
            }
        })
    }
}

/// All that one superstep leaves for the next.
struct State<'a, P: VertexProgram<E>, E: Record> {
    graph: &'a Graph<P::Value, E>,
    program: &'a Broadcast<P>,
    facts: Facts<P::Aggregate>,
    last: Steps<P, E>,
    base: Blocks<Vec<P::Value>>,
    /// Whether the base is made from earlier supersteps, and so keeps them alive.
    base_has_history: bool,
    /// How many old changes have been copied since the base was made.
    carried: u64,
}

impl<'a, P: VertexProgram<E>, E: Record> State<'a, P, E> {
    fn new(graph: &'a Graph<P::Value, E>, program: &'a Broadcast<P>) -> Self {
        let facts = Facts {
            superstep: 0,
            num_vertices: graph.num_vertices(),
            aggregated: P::Aggregate::default(),
            base_is_new: true,
        };
        let last = graph.structure.vertices.map(|_| Arc::default());
        let base = graph.values.clone();
        Self { graph, program, facts, last, base, base_has_history: false, carried: 0 }
    }

    fn advance(&mut self, rounds: &mut Rounds) -> Result<Tally<P::Aggregate>> {
        let old_base = self.renew_base(rounds);
        self.last = rounds.advance(&self.next_superstep());
        let tally = self.last.aggregate(
            Tally::default(),
            |total, step| total.merge(step.tally.clone()),
            Tally::merge,
        )?;
        old_base.iter().for_each(Rdd::unpersist);
        if let Some(id) = tally.stranger {
            return Err(invalid(format_args!(
                "Pregel: superstep {} sent a message to vertex {id}, which the graph does not have",
                self.facts.superstep - 1,
            )));
        }
        self.carried += tally.carried;
        self.facts.superstep += 1;
        (self.facts.aggregated, self.facts.base_is_new) = (tally.aggregate.clone(), false);
        Ok(tally)
    }

    /// Gives the old base, if it is to be freed once the new one has been computed.
    fn renew_base(&mut self, rounds: &mut Rounds) -> Option<Blocks<Vec<P::Value>>> {
        let is_cutting = self.last.is_checkpointed();
        if self.carried < self.facts.num_vertices && !(is_cutting && self.base_has_history) {
            return None;
        }
        let values = self.values();
        let base = if is_cutting { rounds.cut(&values) } else { values.persist(KEPT) };
        let old = Some(std::mem::replace(&mut self.base, base)).filter(|_| self.base_has_history);
        (self.base_has_history, self.carried, self.facts.base_is_new) = (!is_cutting, 0, true);
        old
    }

    fn next_superstep(&self) -> Steps<P, E> {
        let structure = &self.graph.structure;
        let posted = self.last.flat_map_ref(|step, posted| posted.extend_from_slice(&step.posted));
        let own = paired(&structure.blocks(), &paired(&self.base, &self.last));
        own.with((self.program.clone(), self.facts.clone())).zip_partitions(
            &deliver(&posted, structure.partitions()),
            |shipped, own, received| {
                let (((edges, vertices), (base, last)), (program, facts)) = (only(own), &*shipped);
                [Arc::new(last.next(&**program, facts, &edges, &vertices, &base, received))]
            },
        )
    }

    fn values(&self) -> Blocks<Vec<P::Value>> {
        let own = paired(&self.graph.structure.vertices, &self.base);
        own.zip_partitions(&self.last, |own, last| [Arc::new(only(last).laid_over(&only(own).1))])
    }
}

impl<P: VertexProgram<E>, E: Record> Drop for State<'_, P, E> {
    fn drop(&mut self) {
        if self.base_has_history {
            self.base.unpersist();
        }
    }
}
