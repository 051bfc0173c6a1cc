//! Whether a superstep costs the same late in a run as early, and on a large graph as on a small.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use firesteel::{Config, Context};
use firesteel_graph::{Edge, Graph, Pregel, Vertex, VertexProgram};
use serde::{Deserialize, Serialize};

use crate::process;

const READINGS: u64 = 10;
const RUNS: usize = 3;
const LARGE_PATH: u64 = 2_000_000;
/// On the large path, values are folded into a new base every 2,000 supersteps. Memory rises with
/// the first few, so that run is longer, and must be level from its middle on.
const LARGE_PATH_LENGTHENING: u64 = 5;
/// Timings on a shared machine vary by about this much, and the allocator's reserves by that.
const SLOWEST: f64 = 1.5;
const LARGEST: f64 = 1.25;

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
        "| master | vertices | supersteps | first tenth, µs | last, µs | MiB after each tenth |"
    );
    println!("|---|--:|--:|--:|--:|---|");
    let longer = supersteps * LARGE_PATH_LENGTHENING;
    // In this order, since the driver keeps memory that an earlier run has freed.
    for (vertices, supersteps, level_from) in
        [(supersteps, supersteps, 0), (LARGE_PATH.max(longer), longer, READINGS as usize / 2 - 1)]
    {
        for master in ["local-cluster[2,1,1024]", "local[2]"] {
            let runs = (0..RUNS).map(|_| measure(master, vertices, supersteps));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let time = |tenth: usize| median(runs.iter().map(|run| run[tenth].0).collect());
            let memory: Vec<_> = runs[0].iter().map(|(_, memory)| *memory).collect();
            let (first, last) = (time(0), time(memory.len() - 1));
            let times = format!("{first:.0} | {last:.0}");
            println!("| `{master}` | {vertices} | {supersteps} | {times} | {memory:.0?} |");
            ensure!(last < SLOWEST * first, "supersteps have slowed: {runs:.0?}");
            let level = memory[..=level_from].iter().copied().fold(0.0, f64::max);
            ensure!(memory[memory.len() - 1] < LARGEST * level, "memory has grown");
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
