//! Spark's master strings, which say where an application runs.

use std::fmt;
use std::str::FromStr;
use std::thread;

use crate::hosts::list;

// Above these a count is a typing mistake that would exhaust the machine.
const MAX_THREADS: u64 = 4096;
const MAX_EXECUTORS: u64 = 1024;
const MAX_FAILURES: u64 = 1_000_000;
const MAX_MEMORY_MIB: u64 = 1 << 26;

/// Where an application runs. Parsed from, and displayed as, a master string such as `local[4]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Master {
    /// Threads of the driver's own process: `local`, `local[N]` or `local[N,F]`.
    Local {
        /// How many tasks run at once.
        threads: usize,
        /// How many times a task may fail before its job does.
        max_failures: u32,
    },
    /// Executor processes on this machine: `local-cluster[W,C,MiB]`.
    LocalCluster {
        /// How many processes there are.
        executors: usize,
        /// How many tasks each runs at once.
        cores: usize,
        /// How much memory each may use.
        memory_mib: u64,
    },
    /// Workers, each as `host:port`: `hosts://a,b:7079` or `hosts-file://PATH`.
    Hosts(Vec<String>),
    /// `k8s://` and the API server's URL, which may be left to the kubeconfig file.
    Kubernetes(Option<String>),
    /// `yarn`.
    Yarn,
}

/// A string that names no [`Master`]. Its text lists the valid forms.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "invalid master {text:?}: {reason}\n\
     hint: the valid forms are\n  \
     local                   one thread\n  \
     local[N]                N threads\n  \
     local[*]                one thread for each core\n  \
     local[N,F], local[*,F]  the same, trying each task up to F times\n  \
     local-cluster[W,C,MiB]  W processes, each with C cores and that much memory\n  \
     hosts://A,B:PORT        machines that run `firesteel worker`\n  \
     hosts-file://PATH       the same, listed in a file\n  \
     k8s://https://HOST:PORT Kubernetes\n  \
     yarn                    the YARN of HADOOP_CONF_DIR"
)]
pub struct MasterError {
    text: String,
    reason: String,
}

impl Master {
    /// Whether its executors may be on other machines.
    pub fn is_remote(&self) -> bool {
        !matches!(self, Self::Local { .. } | Self::LocalCluster { .. })
    }
}

impl FromStr for Master {
    type Err = MasterError;

    fn from_str(text: &str) -> Result<Self, MasterError> {
        parse(text.trim()).map_err(|reason| MasterError { text: text.to_owned(), reason })
    }
}

impl fmt::Display for Master {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local { threads, max_failures: 1 } => write!(out, "local[{threads}]"),
            Self::Local { threads, max_failures } => write!(out, "local[{threads},{max_failures}]"),
            Self::LocalCluster { executors, cores, memory_mib } => {
                write!(out, "local-cluster[{executors},{cores},{memory_mib}]")
            }
            Self::Hosts(addresses) => write!(out, "hosts://{}", addresses.join(",")),
            Self::Kubernetes(server) => write!(out, "k8s://{}", server.as_deref().unwrap_or("")),
            Self::Yarn => out.write_str("yarn"),
        }
    }
}

fn parse(text: &str) -> Result<Master, String> {
    if let Some((scheme, rest)) = text.split_once("://") {
        return parse_url(scheme, rest);
    }
    let (kind, counts) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((kind, counts)) => (kind, counts.split(',').map(str::trim).collect()),
        None => (text, Vec::new()),
    };
    match (kind, counts.as_slice()) {
        ("yarn", []) => Ok(Master::Yarn),
        ("local", []) => local("1", "1"),
        ("local", [threads]) => local(threads, "1"),
        ("local", [threads, max_failures]) => local(threads, max_failures),
        ("local-cluster", [executors, cores, memory]) => Ok(Master::LocalCluster {
            executors: count(executors, "the number of executors", MAX_EXECUTORS)?,
            cores: count(cores, "the number of cores", MAX_THREADS)?,
            memory_mib: count(memory, "the memory in MiB", MAX_MEMORY_MIB)?,
        }),
        _ => Err("it has none of the known forms".to_owned()),
    }
}

fn parse_url(scheme: &str, rest: &str) -> Result<Master, String> {
    match scheme {
        "hosts" => list::parse(rest).map(Master::Hosts),
        "hosts-file" => list::read(rest).map(Master::Hosts),
        "k8s" if rest.is_empty() => Ok(Master::Kubernetes(None)),
        "k8s" if rest.contains("://") => Ok(Master::Kubernetes(Some(rest.to_owned()))),
        "k8s" => Ok(Master::Kubernetes(Some(format!("https://{rest}")))),
        "mesos" => Err("Apache retired Mesos in 2025, and Spark dropped it in 4.0".to_owned()),
        "spark" => Err("Firesteel has no master daemon; list the workers instead".to_owned()),
        _ => Err("it has none of the known forms".to_owned()),
    }
}

fn local(threads: &str, max_failures: &str) -> Result<Master, String> {
    let threads = match threads {
        "*" => thread::available_parallelism().map_or(1, usize::from),
        _ => count(threads, "the number of threads", MAX_THREADS)?,
    };
    let max_failures = count(max_failures, "the number of attempts", MAX_FAILURES)?;
    Ok(Master::Local { threads, max_failures })
}

fn count<N: TryFrom<u64>>(text: &str, what: &str, max: u64) -> Result<N, String> {
    text.parse()
        .ok()
        .filter(|count| (1..=max).contains(count))
        .and_then(|count| N::try_from(count).ok())
        .ok_or_else(|| format!("{what} must be from 1 to {max}, not {text:?}"))
}
