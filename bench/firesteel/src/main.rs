//! Runs one workload, and prints the result line that `bench/run.py` expects.

mod clock;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Parser, ValueEnum};
use firesteel::{Config, Context};
use firesteel_bench::{
    graphs, kmeans, learning, logmine, logreg, pagerank, sort, tasks, wordcount,
};
use serde_json::json;

use crate::clock::Clock;

#[derive(Parser)]
struct Arguments {
    workload: Workload,
    #[arg(long)]
    master: String,
    #[arg(long)]
    input: PathBuf,
    #[arg(long)]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    iterations: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    Logreg,
    Kmeans,
    Pagerank,
    Logmine,
    Wordcount,
    Sort,
    Tasks,
    Startup,
    GraphPagerank,
    GraphComponents,
    MlKmeans,
    MlLogreg,
}

fn main() -> Result<()> {
    let Arguments { workload, master, input, output, iterations } = Arguments::parse();
    let cx = Context::new(Config::from_env()?.master(master))?;
    let mut clock = Clock::start();
    let lines = || cx.text_file(&input);
    let check = match workload {
        Workload::Logreg => json!(logreg::run(&lines()?, iterations, || clock.lap())?),
        Workload::Kmeans => json!(kmeans::run(&lines()?, iterations, || clock.lap())?),
        Workload::Pagerank => json!(pagerank::run(&lines()?, iterations, || clock.lap())?),
        Workload::Logmine => json!(logmine::run(&lines()?, iterations, || clock.lap())?),
        Workload::Wordcount => json!(wordcount::run(&lines()?)?),
        Workload::Sort => json!(sort::run(&lines()?, &output.context("sort needs --output")?)?),
        Workload::Tasks => json!(tasks::run(&cx, &input, iterations, || clock.lap())?),
        Workload::Startup => json!([lines()?.try_map_ref(|line| line.parse::<i64>()).sum()?]),
        Workload::GraphPagerank => json!(graphs::page_rank(&cx, &input, iterations)?),
        Workload::GraphComponents => json!(graphs::components(&cx, &input)?),
        Workload::MlKmeans => json!(learning::k_means(&lines()?, iterations)?),
        Workload::MlLogreg => json!([learning::logistic_regression(&lines()?, iterations)?]),
    };
    clock.report(&check);
    Ok(())
}
