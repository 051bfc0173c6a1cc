//! What the algorithms refuse and report, and the shapes that are hard for them.

use firesteel::{Context, EventKind};
use firesteel_graph::{Edge, Graph, PageRank};

use crate::support::{assert_fails, by_id, graph, path, random_edges};

fn weighted(cx: &Context, edges: &[(u64, u64, f64)]) -> Graph<(), f64> {
    Graph::from_edges(&cx.parallelize(edges.iter().copied().map(Edge::from), 2), 2).unwrap()
}

#[test]
fn an_empty_graph_is_refused() {
    let cx = Context::local(2).unwrap();
    let empty = graph(&cx, &[], 2);
    assert_fails(PageRank::new().run(&empty), "PageRank: the graph is empty");
    assert_fails(empty.connected_components(), "components: the graph is empty");
    assert_fails(empty.triangle_counts(), "triangle count: the graph is empty");
    assert_fails(empty.label_propagation(9), "propagation: the graph is empty");
    assert_fails(weighted(&cx, &[]).shortest_paths([1]), "paths: the graph is empty");
}

#[test]
fn shortest_paths_refuse_weights_and_sources_that_have_no_answer() {
    let cx = Context::local(2).unwrap();
    let with = |weight| weighted(&cx, &[(1, 2, 1.0), (8, 9, weight)]);
    assert_fails(with(-0.5).shortest_paths([1]), "from 8 to 9 has the negative weight -0.5");
    assert_fails(with(f64::NAN).shortest_paths([1]), "from 8 to 9 has the weight NaN");
    assert_fails(with(f64::INFINITY).shortest_paths([1]), "has the weight inf");
    assert_fails(with(1.0).shortest_paths([1, 3]), "the graph has no vertex 3");
    assert_fails(with(1.0).shortest_paths([]), "at least one source");
}

#[test]
fn routes_lead_home_through_a_cycle_of_weight_zero() {
    let cx = Context::local(2).unwrap();
    let routes =
        weighted(&cx, &[(9, 2, 1.0), (2, 1, 0.0), (1, 2, 0.0), (5, 9, 1.0)]).shortest_paths([9]);
    let previous = by_id(&routes.unwrap().vertices()).into_iter().map(|(_, to)| Some(to?.previous));
    assert!(previous.eq([Some(Some(2)), Some(Some(9)), None, Some(None)]));
}

#[test]
fn page_rank_refuses_bad_settings() {
    let cx = Context::local(2).unwrap();
    let refused = |rank: PageRank, cause| assert_fails(rank.run(&path(&cx, 3)), cause);
    refused(PageRank::new().damping(f64::NAN), "damping must be from 0 to 1, not NaN");
    refused(PageRank::new().tolerance(-1.0, 9), "tolerance must be 0 or more");
    refused(PageRank::new().rounds(0), "1 round or more");
    refused(PageRank::new().personalised([(1, -1.0)]), "vertex 1 has the weight -1");
    refused(PageRank::new().personalised([]), "no jump can land");
    refused(PageRank::new().personalised([(7, 1.0)]), "no vertex 7");
}

#[test]
fn page_rank_runs_the_rounds_that_it_is_given_and_says_if_they_were_too_few() {
    let cx = Context::local(2).unwrap();
    let two = PageRank::new().damping(0.5).rounds(2).run(&path(&cx, 2)).unwrap();
    // Vertex 1 has no edges, so the ranks go from (1/2, 1/2) to (3/8, 5/8) to these.
    assert_eq!(by_id(&two.graph.vertices()), [(0, 13.0 / 32.0), (1, 19.0 / 32.0)]);
    assert_eq!((two.rounds, two.change, two.converged), (2, 1.0 / 16.0, true));
    let short = PageRank::new().tolerance(1e-9, 3).run(&path(&cx, 9)).unwrap();
    assert_eq!((short.rounds, short.converged), (3, false));
}

#[test]
fn label_propagation_settles_on_a_bipartite_graph_and_says_if_it_was_cut_short() {
    let cx = Context::local(2).unwrap();
    let pairs: Vec<_> = (0..16).map(|n| (n / 4, 4 + n % 4)).collect();
    let settled = graph(&cx, &pairs, 2).label_propagation(5).unwrap();
    let labels = by_id(&settled.graph.vertices());
    assert!(settled.converged && labels.iter().all(|(_, label)| *label == labels[0].1));
    let tangle = graph(&cx, &random_edges(0, 200, 600), 2);
    assert!(!tangle.label_propagation(1).unwrap().converged);
    assert_fails(tangle.label_propagation(0), "1 round or more");
}

#[test]
fn the_components_of_long_chains_take_few_jobs() {
    let cx = Context::local(2).unwrap();
    let links: Vec<_> = (0..20_000).filter(|n| n % 10_000 != 0).map(|n| (n - 1, n)).collect();
    let chains = graph(&cx, &links, 16);
    let events = cx.events();
    let labels = by_id(&chains.connected_components().unwrap().vertices());
    assert!(labels.into_iter().eq((0..20_000).map(|id| (id, id / 10_000 * 10_000))));
    let jobs = events.try_iter().filter(|event| matches!(event.kind, EventKind::JobStarted { .. }));
    assert!((8..40).contains(&jobs.count()));
}
