//! Vertex programs behave as they would if one thread ran every vertex in turn.

use std::collections::{BTreeMap, BTreeSet};

use firesteel::{Config, Context};
use firesteel_graph::{Pregel, Vertex, VertexProgram};
use serde::{Deserialize, Serialize};

use crate::support::{assert_fails, by_id, graph, on_both_masters, random_edges};

/// Does a little of everything, as a hash of all that it can see decides. Busy supersteps alternate
/// with spells in which few vertices run.
#[derive(Serialize, Deserialize)]
struct Erratic {
    ids: Vec<u64>,
}

struct Decision {
    value: Option<u64>,
    to_all: Option<u64>,
    to_even_targets: Option<u64>,
    by_id: Option<(u64, u64)>,
    halts: bool,
}

impl Erratic {
    fn decide(&self, superstep: u64, id: u64, seen: [u64; 3]) -> Decision {
        let mix = |hash: u64, more: u64| {
            (hash ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        let hash = seen.into_iter().fold(mix(superstep, id), mix);
        let is_busy = superstep % 20 < 4;
        let one_in = |salt, odds: u64| mix(hash, salt) % if is_busy { 2 } else { odds } == 0;
        Decision {
            value: one_in(1, 2).then_some(hash % 1000),
            to_all: one_in(2, 20).then_some(hash % 7),
            to_even_targets: one_in(3, 20).then_some(hash % 11),
            by_id: one_in(4, 8).then(|| (self.ids[hash as usize % self.ids.len()], hash % 5)),
            halts: id != self.ids[0] && !one_in(5, 8),
        }
    }

    fn run_alone(&self, edges: &[(u64, u64)], supersteps: u64) -> (Vec<(u64, u64)>, u64) {
        let mut values: BTreeMap<_, _> = self.ids.iter().map(|id| (*id, 1)).collect();
        let mut awake: BTreeSet<_> = self.ids.iter().copied().collect();
        let (mut inbox, mut aggregated) = (BTreeMap::<u64, u64>::new(), 0);
        for superstep in 0..supersteps {
            let (mut outbox, mut aggregate) = (BTreeMap::new(), 0);
            awake.extend(inbox.keys());
            awake.retain(|id| {
                let heard = inbox.get(id).map_or(0, |sum| sum + 1);
                let decision = self.decide(superstep, *id, [values[id], heard, aggregated]);
                aggregate += values[id];
                values.extend(decision.value.map(|value| (*id, value)));
                let targets = edges.iter().filter(|edge| edge.0 == *id).map(|edge| edge.1);
                let along = targets.flat_map(|to| {
                    let sent = [decision.to_all, decision.to_even_targets.filter(|_| to % 2 == 0)];
                    sent.into_iter().flatten().map(move |message| (to, message))
                });
                along.chain(decision.by_id).for_each(|(to, n)| *outbox.entry(to).or_default() += n);
                !decision.halts
            });
            (inbox, aggregated) = (outbox, aggregate);
        }
        (values.into_iter().collect(), aggregated)
    }
}

impl VertexProgram for Erratic {
    type Value = u64;
    type Message = u64;
    type Aggregate = u64;

    fn compute(&self, vertex: &mut Vertex<Self>, sum: Option<u64>) {
        let seen = [*vertex.value(), sum.map_or(0, |sum| sum + 1), *vertex.aggregated()];
        let decision = self.decide(vertex.superstep(), vertex.id(), seen);
        vertex.aggregate(seen[0]);
        decision.value.into_iter().for_each(|value| *vertex.value_mut() = value);
        decision.to_all.into_iter().for_each(|message| vertex.send_to_neighbours(message));
        vertex.send_along_edges(|to, ()| decision.to_even_targets.filter(|_| to % 2 == 0));
        decision.by_id.into_iter().for_each(|(to, message)| vertex.send(to, message));
        if decision.halts {
            vertex.vote_to_halt();
        }
    }
}

fn assert_as_if_alone(cx: &Context, edges: &[(u64, u64)], partitions: usize, supersteps: u64) {
    let ids: BTreeSet<_> = edges.iter().flat_map(|(a, b)| [*a, *b]).collect();
    let program = Erratic { ids: ids.into_iter().collect() };
    let expected = program.run_alone(edges, supersteps);
    let graph = graph(cx, edges, partitions).map_vertices(|_, ()| 1);
    let run = Pregel::new(program).max_supersteps(supersteps).run(&graph).unwrap();
    assert_eq!((by_id(&run.graph.vertices()), run.aggregate), expected);
    assert_eq!((run.supersteps, run.converged), (supersteps, false));
    assert!(graph.vertices().values().all(|value| *value == 1).unwrap());
}

#[test]
fn a_program_gives_what_one_thread_would() {
    on_both_masters(|cx| {
        for (seed, partitions) in [(0, 1), (1, 2), (2, 3), (3, 7)] {
            assert_as_if_alone(cx, &random_edges(seed, 300, 900), partitions, 50);
        }
        // Enough for many parcels to each partition, and a vertex whose edges fill several batches.
        let hub = (0..700).map(|target| (7, target));
        let edges: Vec<_> = hub.chain(random_edges(4, 2000, 2500)).collect();
        assert_as_if_alone(cx, &edges, 2, 3);
        assert_as_if_alone(cx, &[(u64::MAX, 0)], 5, 3);
    });
}

#[test]
fn a_graph_that_does_not_fit_in_memory_runs_from_disk() {
    let config = Config::new().master("local[2]").set("spark.driver.memory", "64m");
    let cx = Context::new(config.set("spark.memory.fraction", "0.0002")).unwrap();
    let edges = random_edges(5, 1000, 3000);
    let kept = graph(&cx, &edges, 2);
    assert!(cx.executors()[0].cached_bytes < 4 * kept.num_edges(), "the edges should be on disk");
    assert_as_if_alone(&cx, &edges, 2, 20);
}

#[test]
fn a_message_to_a_missing_vertex_fails_the_run() {
    let cx = Context::local(2).unwrap();
    let graph = graph(&cx, &random_edges(0, 50, 200), 2).map_vertices(|_, ()| 1);
    let lost = || Pregel::new(Erratic { ids: vec![404] });
    assert_fails(lost().run(&graph), "superstep 0 sent a message to vertex 404");
    assert_fails(lost().max_supersteps(0).run(&graph), "must be 1 or more");
}
