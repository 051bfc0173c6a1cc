//! Contexts, graphs and signals.

use std::thread;
use std::time::{Duration, Instant};

use firesteel::{Config, Context, Rdd, Record, Result};
use firesteel_graph::{Edge, Graph};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};

pub const CLUSTER: &str = "local-cluster[2,1,1024]";

pub fn start(master: &str) -> Context {
    Context::new(Config::new().master(master)).unwrap()
}

pub fn on_both_masters(test: impl Fn(&Context)) {
    ["local[2]", CLUSTER].into_iter().for_each(|master| test(&start(master)));
}

pub fn graph(cx: &Context, edges: &[(u64, u64)], partitions: usize) -> Graph {
    Graph::from_edges(&cx.parallelize(edges.iter().copied().map(Edge::from), 3), partitions)
        .unwrap()
}

pub fn path(cx: &Context, vertices: u64) -> Graph {
    graph(cx, &(1..vertices).map(|to| (to - 1, to)).collect::<Vec<_>>(), 2)
}

/// With loops and repeats, in no order. An odd seed spreads the ids over all 64 bits.
pub fn random_edges(seed: u64, vertices: u64, edges: usize) -> Vec<(u64, u64)> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let step = if seed % 2 == 1 { u64::MAX / (vertices - 1) } else { 1 };
    let mut id = || random.random_range(0..vertices) * step;
    (0..edges).map(|_| (id(), id())).collect()
}

pub fn by_id<V: Record>(vertices: &Rdd<(u64, V)>) -> Vec<(u64, V)> {
    let mut vertices = vertices.collect().unwrap();
    vertices.sort_by_key(|(id, _)| *id);
    vertices
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it should have failed").to_string();
    assert!(message.contains(cause), "{cause:?} is not in:\n{message}");
}

/// Kills the `count` oldest executors at once, and waits for their replacements.
pub fn replace_executors(cx: &Context, count: usize) {
    let mut before = cx.executors();
    before.sort_by_key(|executor| executor.id);
    for executor in &before[..count] {
        kill_process(Pid::from_raw(executor.process_id as i32).unwrap(), Signal::KILL).unwrap();
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let now = cx.executors();
        if now.len() == before.len() && now.iter().all(|it| it.id > before[count - 1].id) {
            return;
        }
        assert!(Instant::now() < deadline, "the executors were not replaced");
        thread::sleep(Duration::from_millis(5));
    }
}
