//! `firesteel worker`: offers this machine to drivers.

use std::net::IpAddr;
use std::path::PathBuf;

use firesteel_cluster::{Worker, WorkerOptions, resolve};
use firesteel_engine::Config;

use crate::{Outcome, serve_until_stopped};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The secret that drivers must have
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// The address to listen on [default: all with a secret, else loopback]
    #[arg(long)]
    host: Option<String>,
    /// 0 picks a free one
    #[arg(long, default_value_t = firesteel_cluster::WORKER_PORT)]
    port: u16,
    /// The cores to offer [default: all]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=4096))]
    cores: Option<u16>,
    /// The memory to offer, such as 60g [default: seven eighths of the machine's]
    #[arg(long)]
    memory: Option<String>,
    /// For programs, scratch files and logs [default: under ~/.firesteel]
    #[arg(long, value_name = "FOLDER")]
    work_dir: Option<PathBuf>,
}

pub(crate) fn run(flags: Flags, python: Option<String>) -> Outcome {
    let address = |host: String| {
        host.parse::<IpAddr>().or_else(|_| resolve(&format!("{host}:0")).map(|it| it.ip()))
    };
    let worker = Worker::start(WorkerOptions {
        host: flags.host.map(address).transpose()?,
        port: flags.port,
        cores: flags.cores.map(usize::from),
        memory_mib: flags.memory.as_deref().map(Config::mebibytes).transpose()?,
        secret_file: flags.secret_file,
        folder: flags.work_dir,
        python,
    })?;
    let (address, size, logs) = (worker.address(), worker.size(), worker.logs());
    serve_until_stopped(&format!(
        "Listening on {address} with {size}; logs are in {}",
        logs.display()
    ))
}
