//! The one place that knows which cluster managers were compiled in.

#![cfg_attr(not(all(feature = "kubernetes", feature = "yarn")), allow(unused_variables))]

use std::collections::BTreeMap;
use std::{io, process};

use firesteel_cluster::{Cluster, Janitor, Master, Size, Submission, Submitted, Workers};

use crate::config::{Network, Shape};
use crate::{Config, Error, Result};

/// A cluster, and the sizes of its listed workers.
type Reached = (Box<dyn Cluster>, Vec<Option<Size>>);

pub(crate) fn reach(config: &Config, master: &Master, network: &Network) -> io::Result<Reached> {
    match master {
        Master::Hosts(addresses) => {
            let workers =
                Workers::call(addresses, network.secret_file.as_deref(), network.timeout)?;
            let sizes = workers.sizes();
            Ok((Box::new(workers), sizes))
        }
        #[cfg(feature = "kubernetes")]
        Master::Kubernetes(server) => {
            let cluster = firesteel_kubernetes::Kubernetes::reach(
                server.as_deref(),
                &config.with_defaults(),
            )?;
            Ok((Box::new(cluster), Vec::new()))
        }
        #[cfg(feature = "yarn")]
        Master::Yarn => {
            Ok((Box::new(firesteel_yarn::Yarn::reach(&config.with_defaults())?), Vec::new()))
        }
        _ => Err(not_compiled(master)),
    }
}

/// What [`submit`] runs.
pub struct Launch {
    /// The program and its arguments. It starts in the folder that has `files`.
    pub command: Vec<String>,
    /// Makes a process of the same program, or of the same Python, that takes a role.
    pub role_command: Vec<String>,
    /// Files of this machine, by the names that they get there.
    pub files: BTreeMap<String, std::path::PathBuf>,
    /// Its variables, which carry its settings.
    pub environment: BTreeMap<String, String>,
    /// Python needs more room beside its memory.
    pub is_python: bool,
}

/// Starts a driver inside the cluster of `config`.
pub fn submit(config: &Config, launch: Launch) -> Result<Box<dyn Submitted>> {
    let Launch { command, role_command, files, environment, is_python } = launch;
    let submission = Submission {
        name: config.get("spark.app.name").unwrap_or("firesteel").to_owned(),
        command,
        role_command,
        files,
        environment,
        size: Shape::of_driver(config, is_python)?.size(),
        patience: Network::new(config)?.resource_timeout,
    };
    let (settings, id) =
        (config.with_defaults(), format!("{:016x}", getrandom::u64().map_err(Error::other)?));
    let submitted = match config.parsed_master()? {
        #[cfg(feature = "kubernetes")]
        Master::Kubernetes(server) => {
            firesteel_kubernetes::submit(server.as_deref(), &settings, &id, &submission)
        }
        #[cfg(feature = "yarn")]
        Master::Yarn => firesteel_yarn::submit(&settings, &submission),
        other => Err(io::Error::other(format!(
            "{other} cannot run a driver; only Kubernetes and YARN can\nhint: leave out --deploy-mode cluster"
        ))),
    };
    submitted.map_err(Error::of_cluster)
}

/// What a janitor needs in order to release `leftovers`.
pub(crate) fn janitors_note(config: &Config, leftovers: &str) -> String {
    serde_json::json!([config.with_defaults(), leftovers]).to_string()
}

/// If this process is a janitor, or is to report a driver's end to YARN, does that and exits.
pub(crate) fn run_errand_if_given() {
    let cleared = Janitor::await_note().map(|note| clear_up(&note?));
    let Some(outcome) =
        cleared.or_else(|| firesteel_cluster::role("yarn-finish").map(|it| finish(&it)))
    else {
        return;
    };
    process::exit(outcome.inspect_err(|error| eprintln!("firesteel: {error}")).is_err().into());
}

fn clear_up(note: &str) -> io::Result<()> {
    let (settings, leftovers): (BTreeMap<String, String>, String) = serde_json::from_str(note)?;
    match settings["spark.master"].parse().map_err(io::Error::other)? {
        #[cfg(feature = "kubernetes")]
        Master::Kubernetes(server) => {
            firesteel_kubernetes::clear_up(server.as_deref(), &settings, &leftovers)
        }
        #[cfg(feature = "yarn")]
        Master::Yarn => firesteel_yarn::clear_up(&settings, &leftovers),
        other => Err(not_compiled(&other)),
    }
}

fn finish(status: &str) -> io::Result<()> {
    let settings = Config::from_env().map_err(io::Error::other)?.with_defaults();
    #[cfg(feature = "yarn")]
    return firesteel_yarn::finish_after_driver(&settings, status);
    #[cfg(not(feature = "yarn"))]
    Err(not_compiled(&Master::Yarn))
}

fn not_compiled(master: &Master) -> io::Error {
    let feature = if *master == Master::Yarn { "yarn" } else { "kubernetes" };
    io::Error::other(format!(
        "this program was built without support for {master}\n\
         hint: turn on the `{feature}` feature of the firesteel crate"
    ))
}
