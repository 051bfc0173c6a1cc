//! A graph gives back the vertices and edges that it was made from.

use firesteel::Context;
use firesteel_graph::{Edge, Graph};

use crate::support::{assert_fails, by_id, on_both_masters, random_edges};

fn sorted_edges(graph: &Graph<String, usize>) -> Vec<Edge<usize>> {
    sorted(graph.edges().collect().unwrap())
}

fn sorted(edges: impl IntoIterator<Item = Edge<usize>>) -> Vec<Edge<usize>> {
    let mut edges: Vec<_> = edges.into_iter().collect();
    edges.sort();
    edges
}

#[test]
fn values_stay_with_their_vertices_and_edges() {
    on_both_masters(|cx| {
        for (seed, partitions) in [(0, 1), (1, 3), (2, 4)] {
            let ends = random_edges(seed, 40, 150);
            let edges = sorted(ends.iter().zip(0..).map(|((a, b), at)| Edge::from((*a, *b, at))));
            let mut ids: Vec<_> = ends.iter().flat_map(|(a, b)| [*a, *b]).chain([404]).collect();
            ids.sort_unstable();
            ids.dedup();
            let named: Vec<_> = ids.iter().map(|id| (*id, id.to_string())).collect();
            let shuffled = cx.parallelize(edges.clone(), 2).repartition(3);
            let graph =
                Graph::new(&cx.parallelize(named.clone(), 2), &shuffled, partitions).unwrap();
            assert_eq!((graph.num_vertices(), graph.num_edges()), (ids.len() as u64, 150));
            assert_eq!(
                (by_id(&graph.vertices()), sorted_edges(&graph)),
                (named.clone(), edges.clone())
            );

            let triplets = graph.triplets().collect().unwrap();
            assert_eq!(sorted(triplets.iter().map(|triplet| triplet.edge)), edges);
            for triplet in triplets {
                assert_eq!(triplet.source, triplet.edge.source.to_string());
                assert_eq!(triplet.target, triplet.edge.target.to_string());
            }

            let degrees = |end: fn(&(u64, u64)) -> u64| {
                let count = |id: u64| ends.iter().filter(|edge| end(edge) == id).count() as u64;
                ids.iter().map(|id| (*id, count(*id))).collect::<Vec<_>>()
            };
            assert_eq!(by_id(&graph.out_degrees().vertices()), degrees(|edge| edge.0));
            assert_eq!(by_id(&graph.in_degrees().vertices()), degrees(|edge| edge.1));

            let turned =
                edges.iter().map(|edge| Edge::from((edge.target, edge.source, edge.value)));
            let (reversed, undirected) = (graph.reversed().unwrap(), graph.undirected().unwrap());
            assert_eq!(sorted_edges(&reversed), sorted(turned.clone()));
            let back = turned.filter(|edge| edge.source != edge.target);
            assert_eq!(sorted_edges(&undirected), sorted(back.chain(edges.clone())));
            assert_eq!(by_id(&reversed.vertices()), named);

            let doubled =
                graph.map_edges(|edge| edge.value * 2 + usize::from(edge.source > edge.target));
            let expected = edges.iter().map(|edge| Edge {
                value: edge.value * 2 + usize::from(edge.source > edge.target),
                ..*edge
            });
            assert_eq!(sorted_edges(&doubled), sorted(expected));

            let others = cx.parallelize([(404, "lost".to_owned()), (405, "none".to_owned())], 2);
            let joined = by_id(&graph.join_vertices(&others).unwrap().vertices());
            let matched: Vec<_> = joined.iter().filter(|(_, both)| both.1.is_some()).collect();
            assert_eq!(matched, [&(404, ("404".into(), Some("lost".into())))]);
            assert_eq!(joined.len(), ids.len());
        }
    });
}

#[test]
fn vertices_that_are_missing_or_repeated_are_named() {
    let cx = Context::local(2).unwrap();
    let edges = cx.parallelize([Edge::from((1, 2, 0_usize))], 1);
    let listed = |ids: &[u64]| cx.parallelize(ids.iter().map(|id| (*id, String::new())), 2);
    assert_fails(Graph::new(&listed(&[1]), &edges, 2), "vertex 2, which is not listed");
    assert_fails(Graph::new(&listed(&[1, 2, 1]), &edges, 2), "vertex 1 is listed twice");
    assert_fails(Graph::new(&listed(&[1, 2]), &edges, 0), "partitions must be from 1");
    let graph = Graph::new(&listed(&[1, 2]), &edges, 2).unwrap();
    assert_fails(graph.join_vertices(&listed(&[2, 2])), "vertex 2 is listed twice");
}
