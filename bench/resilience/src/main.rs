//! Measures what `docs/fault-tolerance.md` reports, and fails if a promise is broken.

mod overflow;
mod paper;
mod plot;
mod process;
mod soak;
mod supersteps;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Experiment {
    /// The RDD paper's two experiments: k-means with a loss, and regression with too little memory.
    Paper {
        /// Where the plots go.
        #[arg(default_value = "docs/plots")]
        plots: PathBuf,
    },
    /// Shuffle jobs while a random executor is killed about every second.
    Soak {
        #[arg(default_value_t = 200)]
        jobs: i64,
    },
    /// Memory, disk and descriptors over many jobs.
    Steady {
        #[arg(default_value_t = 10_000)]
        jobs: i64,
    },
    /// The time and memory of each of many supersteps, as a message goes down a path graph.
    Supersteps {
        #[arg(default_value_t = 5000)]
        supersteps: u64,
    },
    /// A sort and a group with one hot key, each of ten times two executors' memory.
    Overflow {
        /// Each executor's memory.
        #[arg(default_value_t = 256)]
        mebibytes: u64,
    },
}

fn main() -> Result<()> {
    match Experiment::parse() {
        Experiment::Paper { plots } => paper::run(&plots),
        Experiment::Soak { jobs } => soak::with_kills(jobs),
        Experiment::Steady { jobs } => soak::steady(jobs),
        Experiment::Supersteps { supersteps } => supersteps::run(supersteps),
        Experiment::Overflow { mebibytes } => overflow::run(mebibytes),
    }
}
