//! Whether a superstep costs the same late in a run as early, and on a large graph as on a small.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use firesteel::{Config, Context};
use firesteel_graph::{Edge, Graph, Pregel, Vertex, VertexProgram};
use serde::{Deserialize, Serialize};

use crate::process;

const READINGS: u64 = 10;
const LARGE_PATH: u64 = 2_000_000;
/// Timings on a shared machine vary by about this much.
const SLOWEST: f64 = 1.5;
const RUNS: usize = 3;
const SLACK_MIB: f64 = 8.0;
/// A run makes its first copy of all values only after thousands of supersteps, and holds up to three.
const BYTES_OF_COPIES: f64 = 3.0 * size_of::<u64>() as f64;

/// Passes a count of hops from vertex 0 down the path.
#[derive(Serialize, Deserialize)]
struct Relay;

impl VertexProgram for Relay {
    type Value = u64;
    type Message = u64;
    type Aggregate = ();

    fn compute(&self, vertex: &mut Vertex<Self>, hops: Option<u64>) {
        if let Some(hops) = hops.or((vertex.id() == 0).then_some(0)) {
            vertex.set_value(hops);
            vertex.send_to_neighbours(hops + 1);
        }
        vertex.vote_to_halt();
    }
}

pub fn run(supersteps: u64) -> Result<()> {
    ensure!(supersteps >= 100 * READINGS, "it takes {} supersteps to tell", 100 * READINGS);
    println!(
        "| master | vertices | first tenth, µs | last tenth, µs | MiB then | MiB at the end |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for master in ["local[2]", "local-cluster[2,1,1024]"] {
        for vertices in [supersteps, LARGE_PATH.max(supersteps)] {
            let runs = (0..RUNS).map(|_| measure(master, vertices, supersteps));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let time = |tenth: usize| median(runs.iter().map(|run| run[tenth].0).collect());
            let (first, last) = (time(0), time(READINGS as usize - 1));
            // The allocator keeps what an earlier run has freed, which could hide a later's growth.
            let (before, after) = (runs[0][0].1, runs[0][READINGS as usize - 1].1);
            println!(
                "| `{master}` | {vertices} | {first:.0} | {last:.0} | {before:.1} | {after:.1} |"
            );
            let room = SLACK_MIB + BYTES_OF_COPIES * vertices as f64 / f64::from(1 << 20);
            ensure!(last < SLOWEST * first, "supersteps have slowed: {runs:.0?}");
            ensure!(after < before + room, "memory has grown: {runs:.0?}");
        }
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// For each tenth of the run, a superstep's mean microseconds and then all processes' memory.
fn measure(master: &str, vertices: u64, supersteps: u64) -> Result<Vec<(f64, f64)>> {
    let cx = Context::new(Config::new().master(master))?;
    let edges = cx.range(1..vertices as i64, 2).map(|to| Edge::from((to as u64 - 1, to as u64)));
    let graph = Graph::from_edges(&edges, 2)?.map_vertices(|_, ()| 0);
    let executors = cx.executors().into_iter().map(|executor| executor.process_id);
    let processes: BTreeSet<_> = executors.chain([std::process::id()]).collect();
    let (mut readings, mut since) = (Vec::new(), (0, Instant::now()));
    let pregel = Pregel::new(Relay).max_supersteps(supersteps).watch(|progress| {
        let done = progress.superstep + 1;
        if done.is_multiple_of(supersteps / READINGS) {
            let micros = since.1.elapsed().as_secs_f64() * 1e6 / (done - since.0) as f64;
            let memory = processes.iter().map(|id| process::mebibytes(*id, "VmRSS"));
            readings.push(memory.sum::<Result<f64>>().map(|memory| (micros, memory)));
        }
        // Every vertex runs in the first superstep, so it is left out.
        if done == 1 || done.is_multiple_of(supersteps / READINGS) {
            since = (done, Instant::now());
        }
    });
    let hops = pregel.run(&graph)?.graph.vertices().values().sum()?;
    ensure!(hops == supersteps * (supersteps - 1) / 2, "the run gave a wrong answer");
    readings.into_iter().collect()
}
