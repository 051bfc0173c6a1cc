//! Edge lists as people save them.

use std::fs;

use firesteel::{Compression, Config, Context, Result};
use firesteel_graph::{Edge, Graph, read_edge_list, read_weighted_edge_list};

use crate::support::assert_fails;

const EDGES: [(u64, u64, f64); 3] = [(0, 1, 0.5), (1, 20, 2.0), (20, 0, 30.0)];

/// With so many cores, even these files are cut between most lines.
fn context() -> Context {
    Context::new(Config::new().master("local[2]").set("spark.default.parallelism", 7)).unwrap()
}

fn read<E>(text: &str, reader: impl Fn(&std::path::Path) -> Result<E>) -> Result<E> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("edges.txt"), text).unwrap();
    reader(folder.path())
}

fn plain(cx: &Context, text: &str) -> Result<Vec<Edge>> {
    read(text, |path| read_edge_list(cx, path)?.collect())
}

fn weighted(cx: &Context, text: &str) -> Result<Vec<Edge<f64>>> {
    read(text, |path| read_weighted_edge_list(cx, path)?.collect())
}

#[test]
fn every_way_to_save_the_edges_gives_the_same_ones() {
    let cx = context();
    let ends = EDGES.map(|(source, target, _)| Edge::from((source, target)));
    for text in [
        "0 1\n1 20\n20 0\n",
        "# Directed graph: a.txt\r\n# Nodes: 3 Edges: 3\r\n# FromNodeId\tToNodeId\r\n0\t1\r\n1\t20\r\n20\t0",
        "\u{feff}node_1,node_2\n0,1\n1,20\n,\n20,0\n",
        "% asym unweighted\n% 3 3 3\n  0   1 \n\n\n1 \t20\t\n20 0 # the last\n",
        "Links between our pages, March 2024\n\nSource Node,Target Node\n0, 1\n1, 20\n20, 0\n",
        "\"from\";\"to\"\n\"0\";\"1\"\n\"1\";\"20\"\n\"20\";\"0\"\n",
        "Target,Source\n1,0\n20,1\n0,20\n",
        ",a,b\n0,0,1\n1,1,20\n2,20,0\n",
        "\tsource\ttarget\n0\t0\t1\n1\t1\t20\n2\t20\t0\n",
        "0 1 {}\n1 20 {'weight': 2, 'colour': 'red'}\n20 0 {}\n",
        "0.0,1.0\n1.0,20.0\n20.0,0.0\n",
        "0 1 1082040961\n1 20 1082155839\n20 0 1082414391\n",
        "\u{feff}src dst\n0 1\n\u{feff}src dst\n1 20\n20 0\n",
    ] {
        assert_eq!(plain(&cx, text).expect(text), ends, "{text}");
    }
    for text in [
        "0 1 0.5\n1 20 2\n20 0 3e1\n",
        "0,1,.5,1289241911.7\r\n1,20,2,1289241941.5\r\n20,0,30,1289243140.3\r\n",
        "Source,Target,Type,Weight\n0,1,Directed,0.5\n1,20,Directed,2\n20,0,Directed,30\n",
    ] {
        assert_eq!(weighted(&cx, text).expect(text), EDGES.map(Edge::from), "{text}");
    }
    let greatest = plain(&cx, "18446744073709551615 0\n").unwrap();
    assert_eq!(greatest, [Edge::from((u64::MAX, 0))]);
}

#[test]
fn compressed_files_may_each_have_the_header() {
    let (cx, folder) = (context(), tempfile::tempdir().unwrap());
    let lines = cx.parallelize(["a,b,w", "0,1,1", "a,b,w", "1,2,1"].map(String::from), 2);
    let path = folder.path().join("edges");
    lines.save_as_compressed_text_file(&path, Compression::Gzip).unwrap();
    let graph = Graph::from_edge_list(&cx, &path).unwrap();
    assert_eq!((graph.num_vertices(), graph.num_edges()), (3, 2));
    assert_eq!(Graph::from_weighted_edge_list(&cx, &path).unwrap().num_edges(), 2);
}

#[test]
fn what_is_not_an_edge_list_is_refused_with_the_cause() {
    let cx = context();
    for (text, cause) in [
        ("", "it is empty"),
        ("# Nodes: 0\n\n", "it is empty"),
        ("ann bob\nbob cy\n", "vertex ids must be whole numbers"),
        ("0 1\n1 x\n", "the line \"1 x\" is not an edge: \"x\" is not a whole number"),
        ("x 1\n1 2\n", "the line \"x 1\" is not an edge"),
        ("0 1\nfrom to\n", "the line \"from to\" is not an edge"),
        ("0 1\n-1 2\n", "\"-1\" is not a whole number"),
        ("0 1\n1.5 2\n", "\"1.5\" is not a whole number"),
        ("0 18446744073709551616\n", "is not a whole number from 0 to 2^64 - 1"),
        ("0 1\n2\n", "the first edge has 2 cells, but it has 1"),
        ("0 1 2 3\n1 2\n", "the first edge has 4 cells, but it has 2"),
        ("3\n0 1\n", "if that line is a count"),
        ("source target\n1 5 6\n2 6 7\n", "its header names 2 columns, but its edges have 3"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1.0\n", "Matrix Market"),
    ] {
        assert_fails(plain(&cx, text), cause);
    }
    assert_fails(weighted(&cx, "0 1\n"), "no column of weights");
    assert_fails(weighted(&cx, "0 1 nan\n"), "its weight is NaN");
    assert_fails(weighted(&cx, "0\t1\t0,5\n"), "write 0,5 as 0.5");
    assert_fails(weighted(&cx, "0;1;0,5\n"), "write 0,5 as 0.5");
    assert_fails(weighted(&cx, "0 1 heavy\n"), "\"heavy\" is not a number");
}
